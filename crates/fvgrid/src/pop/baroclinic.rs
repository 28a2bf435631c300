//! The baroclinic phase: one leapfrog step of velocity, temperature and salinity.
//!
//! A block is stepped in place, in one sweep from the top down and one back up. The way down adds up
//! the pressure and the vertical flow, finds each level's explicit change, and eliminates the level
//! from the tridiagonal systems of the vertical mixing. The way up solves those systems.

use std::array::from_fn;

use commlayer::Threads;
use commlayer::simd::{Cpu, Vector, dispatch};
use ndarray::{ArrayViewMut3, Axis};

use super::level::{Column, Flow, Level, accelerate, add_pressure};
use super::mesh::{Mesh, Metrics, Physics};
use super::span::if_sea;
use super::state::{SALINITY, State, TEMPERATURE, U, V};
use super::{FILTER, IMPLICIT, planes, planes_mut};

/// One block's part of the [`State`].
struct BlockState<'a> {
    metrics: &'a Metrics,
    now: [ArrayViewMut3<'a, f64>; 4],
    past: [ArrayViewMut3<'a, f64>; 4],
    swell: [&'a mut [f64]; 2],
    transport: [&'a mut [f64]; 2],
    surface: [&'a [f64]; 2],
    correction: [&'a [f64]; 2],
}

/// What one thread needs to step a block.
pub(super) struct Scratch {
    /// The level that is being stepped, and the one below it.
    levels: [Level; 2],
    flow: Flow,
    /// The pressure over the reference density, in the middle and at the bottom of the level.
    pressure: [Vec<f64>; 2],
    /// The forces on the cells around the corners.
    forces: [Vec<f64>; 2],
    /// For u and v, and for temperature and salinity.
    columns: [Column; 2],
}

impl Scratch {
    pub fn new(mesh: &Mesh) -> Self {
        let (len, levels) = (mesh.plane_len(), mesh.physics.thicknesses.len());
        Self {
            levels: from_fn(|_| Level::new(len)),
            flow: Flow::new(len),
            pressure: from_fn(|_| vec![0.0; len]),
            forces: from_fn(|_| vec![0.0; len]),
            columns: from_fn(|_| Column::new(len, levels)),
        }
    }
}

/// Steps this rank's blocks. Afterwards the ghost cells of `now`, of the swell and of the transport
/// are stale, and u, v and the transport lack the implicit part of the surface's slope.
pub(super) fn step(mesh: &Mesh, state: &mut State, threads: &Threads, scratch: &mut [Scratch]) {
    let mut now = state.now.each_mut().map(|field| field.axis_iter_mut(Axis(1)));
    let mut past = state.past.each_mut().map(|field| field.axis_iter_mut(Axis(1)));
    let mut swell = state.swell.each_mut().map(planes_mut);
    let mut transport = state.transport.each_mut().map(planes_mut);
    let mut surface = state.surface.each_ref().map(planes);
    let mut correction = state.correction.each_ref().map(planes);
    let blocks = mesh.metrics.iter().map(|metrics| BlockState {
        metrics,
        now: super::next_of(&mut now),
        past: super::next_of(&mut past),
        swell: super::next_of(&mut swell),
        transport: super::next_of(&mut transport),
        surface: super::next_of(&mut surface),
        correction: super::next_of(&mut correction),
    });
    let physics = &mesh.physics;
    threads.for_each_with(scratch, blocks, |scratch, mut block| {
        dispatch!(Cpu::detect(), W => {
            sweep_down::<W>(physics, &mut block, scratch);
            sweep_up::<W>(physics, &mut block, scratch);
        });
    });
}

fn plane<'a>(field: &'a mut ArrayViewMut3<f64>, level: usize) -> &'a mut [f64] {
    field.index_axis_mut(Axis(0), level).into_slice().expect("made in row-major order")
}

#[inline(always)]
fn sweep_down<W: Vector>(physics: &Physics, block: &mut BlockState, scratch: &mut Scratch) {
    let Scratch { levels: [this, below], flow, pressure, forces, columns } = scratch;
    let metrics = block.metrics;
    // Each pass of the loop reads one level and steps the one above it.
    for next in 0..=metrics.levels {
        std::mem::swap(this, below);
        match next < metrics.levels {
            true => read::<W>(physics, block, next, below),
            false => below.clear(),
        }
        let Some(level) = next.checked_sub(1) else {
            start::<W>(physics, block, below, flow, &mut pressure[1], columns);
            continue;
        };
        let [momentum, tracers] = columns;
        flow.descend::<W>(metrics, [&this.now[U], &this.now[V]], physics.thicknesses[level]);
        add_pressure::<W>(physics, metrics, level, this, pressure);
        accelerate::<W>(metrics, this, &pressure[0], forces);
        momentum.couple_momentum::<W>(physics, metrics, level, flow);
        tracers.couple_tracers::<W>(physics, metrics, level, flow, [this, below]);
        for field in [U, V, TEMPERATURE, SALINITY] {
            let (column, cells, force) = match field {
                U | V => (&mut *momentum, &metrics.corners, Some(&forces[field][..])),
                _ => (&mut *tracers, &metrics.centres, None),
            };
            let levels = [&*this, &*below];
            column.eliminate::<W>(physics, (metrics, cells), level, field, levels, force);
            let own = metrics.own_range();
            plane(&mut block.now[field], level)[own.clone()]
                .copy_from_slice(&this.past[field][own]);
        }
    }
}

/// Copies a level of the state, ends the filter of its past, and begins the filter of its present.
#[inline(always)]
fn read<W: Vector>(physics: &Physics, block: &mut BlockState, level: usize, to: &mut Level) {
    let all = block.metrics.all_from::<W>(0);
    for field in [U, V, TEMPERATURE, SALINITY] {
        let stored = all.of(plane(&mut block.now[field], level));
        let partial = all.of_mut(plane(&mut block.past[field], level));
        let (now, past) = (all.of_mut(&mut to.now[field]), all.of_mut(&mut to.past[field]));
        if matches!(field, U | V) {
            let levels = all.of(&block.metrics.corners.levels);
            let correction = all.of(block.correction[field]);
            for i in 0..all.len {
                now[i] = stored[i] + if_sea(level, levels[i], correction[i]);
                past[i] = filter(now[i], &mut partial[i]);
            }
        } else if level > 0 {
            for i in 0..all.len {
                now[i] = stored[i];
                past[i] = filter(now[i], &mut partial[i]);
            }
        } else {
            let (swell, past_swell) = (all.of(block.swell[0]), all.of(block.swell[1]));
            let top = physics.thicknesses[0];
            for i in 0..all.len {
                now[i] = stored[i];
                let content = filter(now[i] * (swell[i] / top + 1.0), &mut partial[i]);
                past[i] = content / ((past_swell[i] + swell[i] * FILTER) / top + 1.0);
            }
        }
    }
}

/// Gives the filtered value of the step before, and leaves the `partial` filter of `now` in its place.
#[inline(always)]
fn filter<W: Vector>(now: W, partial: &mut W) -> W {
    let past = *partial + now * FILTER;
    *partial = now + (past - now * 2.0) * FILTER;
    past
}

/// Steps the thickness of the `top` level, and sets what enters that level from above.
#[inline(always)]
fn start<W: Vector>(
    physics: &Physics,
    block: &mut BlockState,
    top: &Level,
    flow: &mut Flow,
    pressure: &mut [f64],
    [momentum, tracers]: &mut [Column; 2],
) {
    let (metrics, leap) = (block.metrics, 2.0 * physics.dt);
    let (all, own) = (metrics.all_from::<W>(0), metrics.own::<W>());
    let (now, past, pressure) =
        (all.of(block.surface[0]), all.of(block.surface[1]), all.of_mut(pressure));
    for i in 0..all.len {
        pressure[i] = (now[i] * (1.0 - 2.0 * IMPLICIT) + past[i] * IMPLICIT) * physics.gravity;
    }
    // What converges in the whole column lifts the surface.
    flow.upward.fill(0.0);
    flow.descend::<W>(metrics, [block.transport[0], block.transport[1]], -1.0);

    let [swell, past_swell] = &mut block.swell;
    let (now, partial) = (all.of_mut(swell), all.of_mut(past_swell));
    for i in 0..all.len {
        now[i] = filter(now[i], &mut partial[i]);
    }
    let (upward, around) = (own.of(&flow.upward), own.centres_around(&flow.upward));
    let (swell, per_area) = (own.of_mut(swell), own.of(&metrics.centres.inverse_area));
    let levels = own.of(&metrics.centres.levels);
    for i in 0..own.len {
        swell[i] = if_sea(0, levels[i], swell[i] + upward[i] * per_area[i] * leap);
    }
    own.of_mut(&mut tracers.diagonal).copy_from_slice(swell);
    momentum.diagonal.fill(0.0);
    for n in 0..2 {
        // The systems are for the change of a tracer, and the new water dilutes its past value.
        let (past, carried) =
            (own.of(&top.past[TEMPERATURE + n]), own.of_mut(&mut tracers.carried[n]));
        for i in 0..own.len {
            carried[i] = upward[i] * per_area[i] * past[i] * -leap;
        }
        let (now, carried) = (own.of(&top.now[U + n]), own.of_mut(&mut momentum.carried[n]));
        let (wind, per_area) = (own.of(&metrics.wind[n]), own.of(&metrics.corners.inverse_area));
        for i in 0..own.len {
            carried[i] = (wind[i] - around.mean(i) * per_area[i] * now[i]) * leap;
        }
    }
}

/// Adds each level's change to its past value, and integrates u and v.
#[inline(always)]
fn sweep_up<W: Vector>(physics: &Physics, block: &mut BlockState, scratch: &mut Scratch) {
    let own = block.metrics.own::<W>();
    for field in [U, V, TEMPERATURE, SALINITY] {
        let Column { ratios, changes, carried, .. } = &mut scratch.columns[field / 2];
        let change = own.of_mut(&mut carried[0]);
        change.fill(W::zero());
        if let Some(transport) = block.transport.get_mut(field) {
            transport.fill(0.0);
        }
        for level in (0..block.metrics.levels).rev() {
            let (ratio, partial) = (own.of(&ratios[level]), own.of(&changes[field % 2][level]));
            let values = own.of_mut(plane(&mut block.now[field], level));
            for i in 0..own.len {
                change[i] = partial[i] + ratio[i] * change[i];
                values[i] = values[i] + change[i];
            }
            if let Some(transport) = block.transport.get_mut(field) {
                let transport = own.of_mut(transport);
                for i in 0..own.len {
                    transport[i] = transport[i] + values[i] * physics.thicknesses[level];
                }
            }
        }
    }
}
