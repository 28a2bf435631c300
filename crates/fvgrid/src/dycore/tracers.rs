//! The transport of tracers, once a step, by the sums of the small steps' winds and fluxes of air.

use commlayer::simd::dispatch;

use super::ahead::fetch_soon;
use super::field::{Field, Tile};
use super::flow::{Flow, Fluxes};
use super::fluxes::Profile;
use super::health::Health;
use super::plane::{Scratch, for_vectors};
use super::{Fixed, State};

/// Writes one level of one tracer. The state's mass is already the new one.
pub(super) fn advect(
    fixed: &Fixed,
    state: &State,
    sums: &[Field; 4],
    tile: Tile<1>,
    mut scratch: Scratch,
) -> Health {
    let Tile { level, rows, next, planes: [mut new] } = tile;
    let (mesh, seconds, k) =
        (&fixed.mesh, fixed.settings.small_step(), level % fixed.settings.levels);
    let [u, v, air_x, air_y] = sums.each_ref().map(|sum| sum.level(k));
    let (old, mass) = (state.tracers.level(level), state.mass.level(k));
    let sooner = [v, old, u, air_x].map(|plane| plane.addresses(&next));
    fetch_soon([air_y, mass, new.view()].iter().map(|plane| plane.addresses(&rows)).chain(sooner));
    let mut fluxes = Fluxes::around(mesh, &rows, &mut scratch);
    let flow = Flow { mesh, winds: [u, v], seconds, profile: Profile::Parabolic };
    flow.carry(old, [air_x, air_y], &mut fluxes, scratch);
    let [x, y] = fluxes.views();
    dispatch!(mesh.cpu, V => for j in rows {
        let divergence = mesh.divergence(j, seconds);
        for_vectors!(V, mesh, mut new = new.row_mut(j); old = old.row(j), mass = mass.row(j),
            west = x.row(j), east = x.east(j), south = y.row(j), north = y.row(j + 1),
            air_west = air_x.row(j), air_east = air_x.east(j), air_south = air_y.row(j), air_north = air_y.row(j + 1)
        => {
            // The old mass is the new one plus the air that left. So only what differs from the
            // cell's own mixing ratio changes it, and a constant tracer keeps its bits.
            let (west, east) = (west - air_west * old, east - air_east * old);
            let (south, north) = (south - air_south * old, north - air_north * old);
            *new = old - divergence.of(west, east, south, north) / mass;
        });
        mesh.finish_row(&mut new, j);
    });
    Health { courant: fluxes.courant, ..Health::GOOD }
}
