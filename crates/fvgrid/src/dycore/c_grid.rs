//! The half step on the C grid, which gives the winds that carry the full step.

use commlayer::simd::{Vector, dispatch};

use super::ahead::fetch_soon;
use super::field::{Band, Tile};
use super::flow::{Flow, Fluxes};
use super::fluxes::{Crossing, Points, Profile, upwind};
use super::mesh::{At, Mesh};
use super::plane::{Rows, Scratch, View, ViewMut, for_vectors};
use super::pressure::{Air, PressureForce, Staggering};
use super::{Equations, Fixed, State};

/// The rows beyond a tile that [`advect`] reads.
pub(super) const REACH: usize = 2;

/// The D grid's winds, averaged to other points.
struct Winds<'a> {
    /// At centres.
    ua: ViewMut<'a>,
    va: ViewMut<'a>,
    /// On faces and on edges.
    uc: ViewMut<'a>,
    vc: ViewMut<'a>,
}

/// All of the half step but the pressure force. It writes the mass, theta, and the two winds.
pub(super) fn advect(fixed: &Fixed, state: &State, tile: Tile<4>, mut scratch: Scratch) {
    let Tile { level, rows, next, planes: [mut new_mass, mut new_theta, mut new_u, mut new_v] } =
        tile;
    let (mesh, seconds) = (&fixed.mesh, fixed.settings.small_step() / 2.0);
    let (u, v) = (state.u.level(level), state.v.level(level));
    let old = [state.mass.level(level), state.theta.level(level)];
    let later = [new_mass.view(), old[1], new_theta.view(), new_u.view(), new_v.view()];
    let first = [v, u, old[0]].map(|plane| plane.addresses(&(next.start - 1..next.end + 1)));
    fetch_soon(later.iter().map(|plane| plane.addresses(&rows)).chain(first));

    let winds = Winds::from_d_grid(mesh, u, v, &rows, &mut scratch);
    let carriers = [winds.uc.view(), winds.vc.view()];
    let flow = Flow { mesh, winds: carriers, seconds, profile: Profile::Constant };
    transport(fixed, flow, old, &rows, [&mut new_mass, &mut new_theta], scratch.lend());

    let vorticity = winds.vorticity(fixed, &rows, &mut scratch);
    let mut energy = winds.kinetic_energy(mesh, seconds, &rows, &mut scratch);
    for cap in mesh.caps(rows.start - 1..rows.end) {
        energy.fill(cap.0, mesh.pole_wind_of_d_grid(cap, u, v).kinetic_energy());
    }
    let (mut flux, edges) = (scratch.plane(&rows), mesh.edges(rows.clone()));
    let method = (Profile::Constant, Points::EDGES);
    Crossing::by(u, seconds).zonal(
        mesh,
        method,
        vorticity.view(),
        edges.clone(),
        &mut flux,
        scratch,
    );
    dispatch!(mesh.cpu, V => {
        let (time, per_dy) = (V::splat(seconds), V::splat(1.0 / mesh.dy));
        for j in mesh.faces(rows) {
            let per_dx = V::splat(mesh.row(j).per_dx);
            for_vectors!(V, mesh, mut new = new_u.row_mut(j); old = winds.uc.row(j), v = v.row(j),
                south = vorticity.row(j), north = vorticity.row(j + 1),
                west = energy.west(j), east = energy.row(j)
            => *new = (west - east).mul_add(per_dx, v * upwind(v, south, north)).mul_add(time, old));
        }
        for j in edges {
            for_vectors!(V, mesh, mut new = new_v.row_mut(j); old = winds.vc.row(j), flux = flux.row(j),
                south = energy.row(j - 1), north = energy.row(j)
            => *new = (north - south).mul_add(per_dy, flux).neg_mul_add(time, old));
        }
    });
}

/// Adds the pressure force to the winds that [`advect`] wrote, and filters them.
pub(super) fn accelerate(
    fixed: &Fixed,
    air: Air,
    (rows, [mut u, mut v]): (Rows, [Band; 2]),
    mut scratch: Scratch,
) {
    let (Fixed { mesh, settings, filter, .. }, mut scratch) = (fixed, scratch.lend());
    let mut force =
        PressureForce::at_ground((mesh, settings), air, Staggering::C, rows.clone(), &mut scratch);
    for k in (0..settings.levels).rev() {
        if let Some(above) = k.checked_sub(1) {
            let winds = [u.level(above).addresses(&rows), v.level(above).addresses(&rows)];
            fetch_soon(force.addresses(above).into_iter().chain(winds));
        }
        let (mut u, mut v) = (u.level(k), v.level(k));
        force.rise(k);
        force.add(settings.small_step() / 2.0, [&mut u, &mut v]);
        filter.apply(mesh, &rows, &mut [&mut u], &mut [&mut v], scratch.lend());
        for j in rows.clone() {
            u.wrap(j);
            v.wrap(j);
        }
    }
}

/// Moves the mass and theta, with their changes filtered.
fn transport(
    fixed: &Fixed,
    flow: Flow,
    [mass, theta]: [View; 2],
    rows: &Rows,
    [new_mass, new_theta]: [&mut ViewMut; 2],
    mut scratch: Scratch,
) {
    let (mesh, layered) = (&fixed.mesh, fixed.settings.equations == Equations::Hydrostatic);
    let mut air = Fluxes::around(mesh, rows, &mut scratch);
    flow.carry(mass, flow.winds, &mut air, scratch.lend());
    outflow(flow, &air, rows, new_mass);
    if layered {
        let mut heat = Fluxes::around(mesh, rows, &mut scratch);
        flow.carry(theta, air.views(), &mut heat, scratch.lend());
        outflow(flow, &heat, rows, new_theta);
    }
    let outflows = &mut [&mut *new_mass, &mut *new_theta][..1 + usize::from(layered)];
    fixed.filter.apply(mesh, rows, outflows, &mut [], scratch);
    dispatch!(mesh.cpu, V => for j in rows.clone() {
        if layered {
            for_vectors!(V, mesh, mut new_m = new_mass.row_mut(j), mut new_theta = new_theta.row_mut(j);
                m = mass.row(j), theta = theta.row(j)
            => {
                *new_m = m - *new_m;
                *new_theta = m.mul_add(theta, -*new_theta) / *new_m;
            });
        } else {
            for_vectors!(V, mesh, mut new_m = new_mass.row_mut(j); m = mass.row(j) => *new_m = m - *new_m);
        }
    });
}

/// What the cells of `rows` lose by `fluxes`.
fn outflow(Flow { mesh, seconds, .. }: Flow, fluxes: &Fluxes, rows: &Rows, out: &mut ViewMut) {
    let [x, y] = fluxes.views();
    dispatch!(mesh.cpu, V => for j in rows.clone() {
        let divergence = mesh.divergence(j, seconds);
        for_vectors!(V, mesh, mut out = out.row_mut(j);
            west = x.row(j), east = x.east(j), south = y.row(j), north = y.row(j + 1)
        => *out = divergence.of(west, east, south, north));
    });
    mesh.caps(rows.clone()).for_each(|(cap, _)| out.average(cap));
}

impl<'a> Winds<'a> {
    /// The winds in `rows` and in one more row on each side.
    fn from_d_grid(mesh: &Mesh, u: View, v: View, rows: &Rows, scratch: &mut Scratch<'a>) -> Self {
        let (near, far) = (rows.start - 1..rows.end + 1, rows.start - 2..rows.end + 1);
        let [mut ua, mut va, mut uc, mut vc] = [(); 4].map(|()| scratch.plane(&far));
        for cap in mesh.caps(far.clone()) {
            mesh.pole_wind_of_d_grid(cap, u, v).northward(At::Centres, va.row_mut(cap.0));
            va.wrap(cap.0);
            uc.fill(cap.0, 0.0);
        }
        dispatch!(mesh.cpu, V => {
            for j in mesh.faces(far) {
                for_vectors!(V, mesh, mut va = va.row_mut(j); west = v.row(j), east = v.east(j)
                => *va = (west + east) * 0.5);
            }
            for j in mesh.edges(near.clone()) {
                for_vectors!(V, mesh, mut vc = vc.row_mut(j); south = va.row(j - 1), north = va.row(j)
                => *vc = (south + north) * 0.5);
                vc.wrap(j);
            }
            for j in mesh.faces(near) {
                for_vectors!(V, mesh, mut ua = ua.row_mut(j), mut uc = uc.row_mut(j);
                    south = u.row(j), north = u.row(j + 1), south_west = u.west(j), north_west = u.west(j + 1)
                => {
                    *ua = (south + north) * 0.5;
                    *uc = (*ua + (south_west + north_west) * 0.5) * 0.5;
                });
                uc.wrap(j);
            }
        });
        Self { ua, va, uc, vc }
    }

    /// The absolute vorticity at the corners of `rows`.
    fn vorticity(&self, fixed: &Fixed, rows: &Rows, scratch: &mut Scratch<'a>) -> ViewMut<'a> {
        let (mesh, corners) = (&fixed.mesh, rows.start..rows.end + 1);
        let (mut out, coriolis) = (scratch.plane(&corners), fixed.corner_coriolis.level(0));
        dispatch!(mesh.cpu, V => for j in mesh.edges(corners) {
            let (row, per_dy) = (mesh.row(j), 1.0 / (mesh.row(j).edge_cos * mesh.dy));
            let (per_dx, below, above) = (row.per_edge_dx, mesh.row(j - 1).cos * per_dy, row.cos * per_dy);
            for_vectors!(V, mesh, mut out = out.row_mut(j); f = coriolis.row(j),
                west = self.vc.west(j), east = self.vc.row(j), south = self.uc.row(j - 1), north = self.uc.row(j)
            => *out = f + (east - west) * per_dx + (south * below - north * above));
            out.wrap(j);
        });
        out
    }

    /// The upwind kinetic energy at the centres of `rows` and of the row before, but for the caps.
    fn kinetic_energy(
        &self,
        mesh: &Mesh,
        seconds: f64,
        rows: &Rows,
        scratch: &mut Scratch<'a>,
    ) -> ViewMut<'a> {
        let centres = rows.start - 1..rows.end;
        let (mut out, rows) = (scratch.plane(&centres), mesh.faces(centres));
        let (zonal, method) =
            (Crossing::by(self.ua.view(), seconds), (Profile::Constant, Points::CENTRES));
        zonal.zonal(mesh, method, self.uc.view(), rows.clone(), &mut out, scratch.lend());
        dispatch!(mesh.cpu, V => for j in rows {
            for_vectors!(V, mesh, mut out = out.row_mut(j);
                va = self.va.row(j), south = self.vc.row(j), north = self.vc.row(j + 1)
            => *out = va.mul_add(upwind(va, south, north), *out) * 0.5);
            out.wrap(j);
        });
        out
    }
}
