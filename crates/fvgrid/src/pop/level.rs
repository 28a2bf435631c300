//! The terms of the equations on one level of one block.

use std::array::from_fn;

use commlayer::simd::Vector;

use super::DENSITY;
use super::mesh::{Cells, Metrics, Physics};
use super::span::if_sea;
use super::state::{SALINITY, TEMPERATURE, U, V};

/// u, v, temperature and salinity. Advection and forces take them `now`, and mixing takes the `past`,
/// since a leapfrog step of diffusion is unstable.
pub(super) struct Level {
    pub now: [Vec<f64>; 4],
    pub past: [Vec<f64>; 4],
}

impl Level {
    pub fn new(len: usize) -> Self {
        Self { now: from_fn(|_| vec![0.0; len]), past: from_fn(|_| vec![0.0; len]) }
    }

    pub fn clear(&mut self) {
        self.now.iter_mut().chain(&mut self.past).for_each(|plane| plane.fill(0.0));
    }
}

/// The water that crosses the faces of the cells around the centres.
pub(super) struct Flow {
    /// Through the eastern and the northern face, in m²/s.
    pub faces: [Vec<f64>; 2],
    /// Through the bottom, in m³/s.
    pub upward: Vec<f64>,
}

impl Flow {
    pub fn new(len: usize) -> Self {
        Self { faces: from_fn(|_| vec![0.0; len]), upward: vec![0.0; len] }
    }

    /// Goes down through a level with the velocity `[u, v]`.
    #[inline(always)]
    pub fn descend<W: Vector>(&mut self, metrics: &Metrics, [u, v]: [&[f64]; 2], thickness: f64) {
        let (span, width) = (metrics.all_from::<W>(metrics.stride), &metrics.half_width[0]);
        let (ends, widths) = ([span.of(u), span.south(u)], [span.of(width), span.south(width)]);
        let east = span.of_mut(&mut self.faces[0]);
        for i in 0..span.len {
            east[i] = ends[0][i] * widths[0][i] + ends[1][i] * widths[1][i];
        }
        let (span, width) = (metrics.all_from::<W>(1), &metrics.half_width[1]);
        let (ends, widths) = ([span.of(v), span.west(v)], [span.of(width), span.west(width)]);
        let north = span.of_mut(&mut self.faces[1]);
        for i in 0..span.len {
            north[i] = ends[0][i] * widths[0][i] + ends[1][i] * widths[1][i];
        }
        let span = metrics.all_from::<W>(metrics.stride + 1);
        let (faces, upward) = (span.faces(&self.faces), span.of_mut(&mut self.upward));
        for i in 0..span.len {
            let outflow = (faces.east[i] - faces.west[i]) + (faces.north[i] - faces.south[i]);
            upward[i] = upward[i] + outflow * thickness;
        }
    }
}

/// Adds the weight of a level to the pressure, which comes in at the level's top.
#[inline(always)]
pub(super) fn add_pressure<W: Vector>(
    physics: &Physics,
    metrics: &Metrics,
    level: usize,
    water: &Level,
    [middle, bottom]: &mut [Vec<f64>; 2],
) {
    let all = metrics.all_from::<W>(0);
    let (t, s) = (all.of(&water.now[TEMPERATURE]), all.of(&water.now[SALINITY]));
    let (middle, bottom) = (all.of_mut(middle), all.of_mut(bottom));
    let (equation, pressure) = (physics.equation, physics.pressure(physics.middle(level)));
    let half = physics.gravity / DENSITY * physics.thicknesses[level] / 2.0;
    for i in 0..all.len {
        let weight = equation.anomaly(t[i], s[i], pressure) * half;
        middle[i] = bottom[i] + weight;
        bottom[i] = middle[i] + weight;
    }
}

/// The pressure gradient, the Coriolis force, and the terms that the grid's curvature adds to
/// advection and to viscosity.
#[inline(always)]
pub(super) fn accelerate<W: Vector>(
    metrics: &Metrics,
    water: &Level,
    pressure: &[f64],
    [along_x, along_y]: &mut [Vec<f64>; 2],
) {
    let own = metrics.own::<W>();
    let (u, v) = (own.of(&water.now[U]), own.of(&water.now[V]));
    let (past_u, past_v) = (own.of(&water.past[U]), own.of(&water.past[V]));
    let (near_u, near_v) = (own.neighbours(&water.past[U]), own.neighbours(&water.past[V]));
    let (kx, ky) = (own.of(&metrics.curvature[0]), own.of(&metrics.curvature[1]));
    let (half_dy, half_dx) = (own.of(&metrics.half_width[0]), own.of(&metrics.half_width[1]));
    let (coriolis, viscosity) = (own.of(&metrics.coriolis), own.of(&metrics.viscosity));
    let (pressure, per_area) =
        (own.centres_around(pressure), own.of(&metrics.corners.inverse_area));
    let (along_x, along_y) = (own.of_mut(along_x), own.of_mut(along_y));
    for i in 0..own.len {
        let turning = coriolis[i] + (v[i] * kx[i] - u[i] * ky[i]);
        // The inverses of twice the distances between the corners.
        let (per_dx, per_dy) = (half_dy[i] * per_area[i], half_dx[i] * per_area[i]);
        let (twist_x, twist_y) = (ky[i] * per_dx * 2.0, kx[i] * per_dy * 2.0);
        let bend = kx[i] * kx[i] + ky[i] * ky[i];
        let friction_x = twist_x * (near_v.east[i] - near_v.west[i])
            - twist_y * (near_v.north[i] - near_v.south[i])
            - bend * past_u[i];
        let friction_y = twist_y * (near_u.north[i] - near_u.south[i])
            - twist_x * (near_u.east[i] - near_u.west[i])
            - bend * past_v[i];
        along_x[i] = viscosity[i] * friction_x + turning * v[i] - pressure.along_x(i) * per_dx;
        along_y[i] = viscosity[i] * friction_y - turning * u[i] - pressure.along_y(i) * per_dy;
    }
}

/// The advection and mixing of two fields that lie at the same points.
///
/// Their changes over a leap of two steps solve a tridiagonal system in each column. Each row of it
/// is multiplied by its level's thickness, so the coefficients are lengths.
pub(super) struct Column {
    /// Of the eastern and northern faces on this level: half the flow, and the conductance.
    half_flow: [Vec<f64>; 2],
    conductance: [Vec<f64>; 2],
    /// Of this level's bottom: half the distance that the water rises in a leap, and the coupling
    /// with the level below.
    half_rise: Vec<f64>,
    coupling: Vec<f64>,
    /// The inverse of this level's pivot, and zero in the ground.
    inverse_pivot: Vec<f64>,
    /// What the levels above add to the next level's diagonal, and to each field's right-hand side.
    pub diagonal: Vec<f64>,
    pub carried: [Vec<f64>; 2],
    /// By level: a field's change is its entry of `changes`, plus `ratios` times the change below.
    pub ratios: Vec<Vec<f64>>,
    pub changes: [Vec<Vec<f64>>; 2],
}

impl Column {
    pub fn new(len: usize, levels: usize) -> Self {
        let plane = || vec![0.0; len];
        Self {
            half_flow: from_fn(|_| plane()),
            conductance: from_fn(|_| plane()),
            half_rise: plane(),
            coupling: plane(),
            inverse_pivot: plane(),
            diagonal: plane(),
            carried: from_fn(|_| plane()),
            ratios: vec![plane(); levels],
            changes: from_fn(|_| vec![plane(); levels]),
        }
    }

    /// Sets a level's coefficients for u and v. The flow through a face of a cell around a corner is
    /// the mean of the four nearest flows, so those cells keep their volume too. Land has the velocity
    /// zero, which makes walls no-slip. The ground exerts no drag.
    #[inline(always)]
    pub fn couple_momentum<W: Vector>(
        &mut self,
        physics: &Physics,
        metrics: &Metrics,
        level: usize,
        flow: &Flow,
    ) {
        let (span, cells) = (metrics.own_from::<W>(1), &metrics.corners);
        for axis in 0..2 {
            let around = span.centres_around(&flow.faces[axis]);
            for (i, half_flow) in span.of_mut(&mut self.half_flow[axis]).iter_mut().enumerate() {
                *half_flow = around.mean(i) * 0.5;
            }
            if level == 0 {
                self.conductance[axis].copy_from_slice(&cells.conductance[axis]);
            }
        }
        let (own, reach) = (metrics.own::<W>(), physics.reach(level));
        let (upward, per_area) = (own.centres_around(&flow.upward), own.of(&cells.inverse_area));
        let (levels, viscosity) = (own.of(&cells.levels), own.of(&cells.vertical_mixing));
        let (half_rise, coupling) =
            (own.of_mut(&mut self.half_rise), own.of_mut(&mut self.coupling));
        for i in 0..own.len {
            half_rise[i] = upward.mean(i) * per_area[i] * physics.dt;
            coupling[i] = if_sea(level + 1, levels[i], viscosity[i] * reach);
        }
        self.pivot::<W>(physics, (metrics, cells), level);
    }

    /// Sets a level's coefficients for temperature and salinity. Nothing crosses a coast or the ground.
    #[inline(always)]
    pub fn couple_tracers<W: Vector>(
        &mut self,
        physics: &Physics,
        metrics: &Metrics,
        level: usize,
        flow: &Flow,
        [this, below]: [&Level; 2],
    ) {
        let (span, cells) = (metrics.own_from::<W>(1), &metrics.centres);
        let levels = span.of(&cells.levels);
        for axis in 0..2 {
            let beyond =
                if axis == 0 { span.east(&cells.levels) } else { span.north(&cells.levels) };
            let (flow, open) = (span.of(&flow.faces[axis]), span.of(&cells.conductance[axis]));
            let half_flow = span.of_mut(&mut self.half_flow[axis]);
            let conductance = span.of_mut(&mut self.conductance[axis]);
            for i in 0..span.len {
                half_flow[i] = flow[i] * 0.5;
                conductance[i] = if_sea(level, levels[i].min(beyond[i]), open[i]);
            }
        }
        let (own, reach) = (metrics.own::<W>(), physics.reach(level));
        let (upward, per_area) = (own.of(&flow.upward), own.of(&cells.inverse_area));
        let (stable, convective) =
            (own.of(&cells.vertical_mixing), own.of(&metrics.convective_mixing));
        let (t, s) = (own.of(&this.past[TEMPERATURE]), own.of(&this.past[SALINITY]));
        let (t_below, s_below) = (own.of(&below.past[TEMPERATURE]), own.of(&below.past[SALINITY]));
        let (half_rise, coupling) =
            (own.of_mut(&mut self.half_rise), own.of_mut(&mut self.coupling));
        let (equation, pressure) = (physics.equation, physics.pressure(physics.tops[level + 1]));
        let levels = own.of(&cells.levels);
        for i in 0..own.len {
            let upper = equation.anomaly(t[i], s[i], pressure);
            let is_unstable = equation.anomaly(t_below[i], s_below[i], pressure).less_than(upper);
            let diffusivity = W::select(is_unstable, convective[i], stable[i]);
            half_rise[i] = if_sea(level + 1, levels[i], upward[i] * per_area[i] * physics.dt);
            coupling[i] = if_sea(level + 1, levels[i], diffusivity * reach);
        }
        self.pivot::<W>(physics, (metrics, cells), level);
    }

    #[inline(always)]
    fn pivot<W: Vector>(
        &mut self,
        physics: &Physics,
        (metrics, cells): (&Metrics, &Cells),
        level: usize,
    ) {
        let (own, thickness) = (metrics.own::<W>(), physics.thicknesses[level]);
        let (levels, coupling) = (own.of(&cells.levels), own.of(&self.coupling));
        let (diagonal, ratio) =
            (own.of_mut(&mut self.diagonal), own.of_mut(&mut self.ratios[level]));
        let inverse = own.of_mut(&mut self.inverse_pivot);
        for i in 0..own.len {
            let pivot = diagonal[i] + coupling[i] + thickness;
            inverse[i] = if_sea(level, levels[i], W::splat(1.0) / pivot);
            ratio[i] = coupling[i] * inverse[i];
            diagonal[i] = coupling[i] - coupling[i] * ratio[i];
        }
    }

    /// Finds a field's explicit change on a level, in flux form, and eliminates the level.
    #[inline(always)]
    pub fn eliminate<W: Vector>(
        &mut self,
        physics: &Physics,
        (metrics, cells): (&Metrics, &Cells),
        level: usize,
        field: usize,
        [this, below]: [&Level; 2],
        force: Option<&[f64]>,
    ) {
        let own = metrics.own::<W>();
        let change = own.of_mut(&mut self.changes[field % 2][level]);
        let (now, past) = (own.of(&this.now[field]), own.of(&this.past[field]));
        let (near, flow) = (own.neighbours(&this.now[field]), own.faces(&self.half_flow));
        for i in 0..own.len {
            change[i] = (flow.west[i] * (near.west[i] + now[i])
                - flow.east[i] * (near.east[i] + now[i]))
                + (flow.south[i] * (near.south[i] + now[i])
                    - flow.north[i] * (near.north[i] + now[i]));
        }
        let (near, open) = (own.neighbours(&this.past[field]), own.faces(&self.conductance));
        let per_area = own.of(&cells.inverse_area);
        for i in 0..own.len {
            let mixing = (open.west[i] * (near.west[i] - past[i])
                + open.east[i] * (near.east[i] - past[i]))
                + (open.south[i] * (near.south[i] - past[i])
                    + open.north[i] * (near.north[i] - past[i]));
            change[i] = (change[i] + mixing) * per_area[i];
        }
        if let Some(force) = force {
            let force = own.of(force);
            for i in 0..own.len {
                change[i] = change[i] + force[i];
            }
        }
        let (now_below, past_below) = (own.of(&below.now[field]), own.of(&below.past[field]));
        let (half_rise, coupling) = (own.of(&self.half_rise), own.of(&self.coupling));
        let (inverse, carried) =
            (own.of(&self.inverse_pivot), own.of_mut(&mut self.carried[field % 2]));
        let weight = 2.0 * physics.dt * physics.thicknesses[level];
        for i in 0..own.len {
            let from_below =
                half_rise[i] * (now[i] + now_below[i]) + coupling[i] * (past_below[i] - past[i]);
            change[i] = (change[i] * weight + (from_below + carried[i])) * inverse[i];
            carried[i] = coupling[i] * change[i] - from_below;
        }
    }
}

impl Physics {
    /// The time of a leap over the distance from the middle of a level to that of the next.
    fn reach(&self, level: usize) -> f64 {
        let below = self.thicknesses.get(level + 1).unwrap_or(&0.0);
        4.0 * self.dt / (self.thicknesses[level] + below)
    }
}
