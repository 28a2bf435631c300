//! The full step on the D grid, in the winds that the half step gave.

use commlayer::simd::{Vector, dispatch};

use super::ahead::fetch_soon;
use super::field::{Band, GHOST_ROWS, Tile};
use super::flow::{Flow, Fluxes};
use super::fluxes::{Crossing, Points, Profile, largest};
use super::health::Health;
use super::plane::{Rows, Scratch, View, ViewMut, for_vectors};
use super::pressure::{Air, PressureForce, Staggering};
use super::{Equations, Fixed, State};

/// The rows beyond a tile that [`advect`] reads.
pub(super) const REACH: usize = GHOST_ROWS;

/// All of the full step but the pressure force.
///
/// It writes the mass and theta, the tendencies of u and v, and the four sums that move the tracers.
/// These start anew in the `first` small step.
pub(super) fn advect(
    fixed: &Fixed,
    state: &State,
    winds: [View; 2],
    first: bool,
    tile: Tile<8>,
    mut scratch: Scratch,
) -> Health {
    let Tile { level, rows, next, planes: [mut mass, mut theta, du, dv, sums @ ..] } = tile;
    let (mesh, settings) = (&fixed.mesh, &fixed.settings);
    let flow = Flow { mesh, winds, seconds: settings.small_step(), profile: Profile::Parabolic };
    let [old_mass, old_theta, u, v] =
        [&state.mass, &state.theta, &state.u, &state.v].map(|field| field.level(level));
    let around =
        |plane: View, rows: &Rows| plane.addresses(&(rows.start..rows.end + REACH as isize));
    let own = |plane: View| plane.addresses(&rows);
    let later = [
        own(mass.view()),
        around(old_theta, &rows),
        own(theta.view()),
        around(u, &rows),
        around(v, &rows),
        own(du.view()),
        own(dv.view()),
    ];
    let sums_later = sums.iter().map(|sum| own(sum.view()));
    let sooner = [winds[1], old_mass, winds[0]].map(|plane| around(plane, &next));
    fetch_soon(later.into_iter().chain(sums_later).chain(sooner));

    let mut air = Fluxes::around(mesh, &rows, &mut scratch);
    flow.carry(old_mass, winds, &mut air, scratch.lend());
    let thinnest = move_mass(flow, old_mass, &air, &rows, &mut mass);
    if settings.equations == Equations::Hydrostatic {
        let mut scratch = scratch.lend();
        let mut heat = Fluxes::around(mesh, &rows, &mut scratch);
        flow.carry(old_theta, air.views(), &mut heat, scratch);
        move_theta(flow, [old_mass, mass.view(), old_theta], &heat, &rows, &mut theta);
    }
    tendencies(fixed, flow, [u, v], &rows, [du, dv], scratch);
    if settings.tracers > 0 {
        let [east, north] = air.views();
        for (sum, term) in sums.into_iter().zip([winds[0], winds[1], east, north]) {
            accumulate(flow, term, first, &rows, sum);
        }
    }
    Health { courant: air.courant, thinnest }
}

/// Adds the pressure force to the tendencies that [`advect`] wrote, filters them, and steps the winds.
pub(super) fn accelerate(
    fixed: &Fixed,
    air: Air,
    (rows, [mut du, mut dv, mut u, mut v]): (Rows, [Band; 4]),
    mut scratch: Scratch,
) {
    let (Fixed { mesh, settings, filter, .. }, mut scratch) = (fixed, scratch.lend());
    let seconds = settings.small_step();
    let mut force =
        PressureForce::at_ground((mesh, settings), air, Staggering::D, rows.clone(), &mut scratch);
    for k in (0..settings.levels).rev() {
        let now = [&mut u, &mut v].map(|band| band.level(k).addresses(&rows));
        let above = k.saturating_sub(1);
        let next = [&mut du, &mut dv].map(|band| band.level(above).addresses(&rows));
        fetch_soon(now.into_iter().chain(force.addresses(above)).chain(next));

        let (mut du, mut dv) = (du.level(k), dv.level(k));
        force.rise(k);
        force.add(1.0, [&mut du, &mut dv]);
        filter.apply(mesh, &rows, &mut [&mut dv], &mut [&mut du], scratch.lend());
        for (mut wind, tendency, rows) in
            [(u.level(k), du, mesh.edges(rows.clone())), (v.level(k), dv, mesh.faces(rows.clone()))]
        {
            dispatch!(mesh.cpu, V => for j in rows {
                for_vectors!(V, mesh, mut wind = wind.row_mut(j); tendency = tendency.row(j)
                => *wind = tendency.mul_add(V::splat(seconds), *wind));
                wind.wrap(j);
            });
        }
    }
}

/// Gives the least of the new masses.
fn move_mass(
    Flow { mesh, seconds, .. }: Flow,
    old: View,
    air: &Fluxes,
    rows: &Rows,
    new: &mut ViewMut,
) -> f64 {
    let [x, y] = air.views();
    dispatch!(mesh.cpu, V => {
        let mut thinnest = V::splat(f64::INFINITY);
        for j in rows.clone() {
            let divergence = mesh.divergence(j, seconds);
            for_vectors!(V, mesh, mut new = new.row_mut(j); old = old.row(j),
                west = x.row(j), east = x.east(j), south = y.row(j), north = y.row(j + 1)
            => *new = old - divergence.of(west, east, south, north));
            mesh.finish_row(new, j);
            for_vectors!(V, mesh, mut new = new.row_mut(j); => thinnest = thinnest.min(*new));
        }
        -largest(-thinnest)
    })
}

fn move_theta(
    Flow { mesh, seconds, .. }: Flow,
    [old_mass, new_mass, old]: [View; 3],
    heat: &Fluxes,
    rows: &Rows,
    new: &mut ViewMut,
) {
    let [x, y] = heat.views();
    dispatch!(mesh.cpu, V => for j in rows.clone() {
        let convergence = mesh.divergence(j, -seconds);
        for_vectors!(V, mesh, mut new = new.row_mut(j);
            old = old.row(j), old_mass = old_mass.row(j), new_mass = new_mass.row(j),
            west = x.row(j), east = x.east(j), south = y.row(j), north = y.row(j + 1)
        => *new = old_mass.mul_add(old, convergence.of(west, east, south, north)) / new_mass);
        mesh.finish_row(new, j);
    });
}

fn accumulate(Flow { mesh, .. }: Flow, term: View, first: bool, rows: &Rows, mut sum: ViewMut) {
    dispatch!(mesh.cpu, V => for j in rows.clone() {
        if first {
            for_vectors!(V, mesh, mut sum = sum.row_mut(j); term = term.row(j) => *sum = term);
        } else {
            for_vectors!(V, mesh, mut sum = sum.row_mut(j); term = term.row(j) => *sum = *sum + term);
        }
        sum.wrap(j);
    });
}

/// The flux of absolute vorticity, less the gradient of the kinetic energy.
fn tendencies(
    fixed: &Fixed,
    flow: Flow,
    [u, v]: [View; 2],
    rows: &Rows,
    [mut du, mut dv]: [ViewMut; 2],
    mut scratch: Scratch,
) {
    let mesh = flow.mesh;
    let mut fluxes = Fluxes::around(mesh, rows, &mut scratch).without_last_edge();
    {
        let mut scratch = scratch.lend();
        let vorticity = vorticity(fixed, [u, v], rows.start - 3..rows.end + 2, &mut scratch);
        flow.carry(vorticity.view(), flow.winds, &mut fluxes, scratch);
    }
    let energy = kinetic_energy(fixed, flow, [u, v], rows.start..rows.end + 1, &mut scratch);
    dispatch!(mesh.cpu, V => {
        for j in mesh.edges(rows.clone()) {
            let per_dx = V::splat(mesh.row(j).per_edge_dx);
            for_vectors!(V, mesh, mut du = du.row_mut(j);
                flux = fluxes.north.row(j), west = energy.row(j), east = energy.east(j)
            => *du = (west - east).mul_add(per_dx, flux));
        }
        let per_dy = V::splat(1.0 / mesh.dy);
        for j in mesh.faces(rows.clone()) {
            for_vectors!(V, mesh, mut dv = dv.row_mut(j);
                flux = fluxes.east.row(j), south = energy.row(j), north = energy.row(j + 1)
            => *dv = (south - north).mul_add(per_dy, -flux));
        }
    });
}

/// The absolute vorticity at centres: the circulation around each cell, over its area.
fn vorticity<'a>(
    fixed: &Fixed,
    [u, v]: [View; 2],
    rows: Rows,
    scratch: &mut Scratch<'a>,
) -> ViewMut<'a> {
    let (mesh, coriolis, mut out) = (&fixed.mesh, fixed.coriolis.level(0), scratch.plane(&rows));
    dispatch!(mesh.cpu, V => for j in mesh.cells(rows) {
        // The curl of (u, v) is the divergence of (v, -u), and so minus that of (-v, u).
        let convergence = mesh.divergence(j, -1.0);
        for_vectors!(V, mesh, mut out = out.row_mut(j); f = coriolis.row(j),
            west = v.row(j), east = v.east(j), south = u.row(j), north = u.row(j + 1)
        => *out = f + convergence.of(east, west, south, north));
        mesh.finish_row(&mut out, j);
    });
    out
}

/// The upwind kinetic energy at corners, less the term whose gradient damps the divergence.
fn kinetic_energy<'a>(
    fixed: &Fixed,
    Flow { mesh, winds: [uc, vc], seconds, profile }: Flow,
    [u, v]: [View; 2],
    rows: Rows,
    scratch: &mut Scratch<'a>,
) -> ViewMut<'a> {
    let mut out = scratch.plane(&rows);
    let mut scratch = scratch.lend();
    let ([mut ub, mut vb, mut northward], rows) =
        ([(); 3].map(|()| scratch.plane(&rows)), mesh.edges(rows));
    dispatch!(mesh.cpu, V => for j in rows.clone() {
        for_vectors!(V, mesh, mut ub = ub.row_mut(j), mut vb = vb.row_mut(j);
            south = uc.row(j - 1), north = uc.row(j), west = vc.west(j), east = vc.row(j)
        => (*ub, *vb) = ((south + north) * 0.5, (west + east) * 0.5));
    });
    let method = (profile, Points::CORNERS);
    Crossing::by(ub.view(), seconds).zonal(mesh, method, u, rows.clone(), &mut out, scratch);
    Crossing::by(vb.view(), seconds).meridional(mesh, profile, v, rows.clone(), &mut northward);

    let damping = fixed.settings.damping * fixed.settings.radius * mesh.dlon * mesh.dy / seconds;
    dispatch!(mesh.cpu, V => for j in rows {
        let (row, per_dy) = (mesh.row(j), damping / (mesh.row(j).edge_cos * mesh.dy));
        let per_dx = V::splat(damping * row.per_edge_dx);
        let (below, above) = (V::splat(mesh.row(j - 1).cos * per_dy), row.cos * per_dy);
        for_vectors!(V, mesh, mut out = out.row_mut(j); northward = northward.row(j),
            west = u.west(j), east = u.row(j), south = v.row(j - 1), north = v.row(j)
        => {
            let divergence = (east - west).mul_add(per_dx, south.neg_mul_add(below, north * above));
            *out = (*out + northward) * 0.5 - divergence;
        });
        out.wrap(j);
    });
    out
}
