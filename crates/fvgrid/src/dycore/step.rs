//! The order of a step, and the exchanges between its parts.

use std::mem::swap;

use commlayer::{Overlap, Report, Result};

use super::exchange::Exchange;
use super::field::{GHOST_ROWS, slab};
use super::health::Health;
use super::mesh::At;
use super::plane::Rows;
use super::pressure::Air;
use super::{Dycore, Equations, State, Work, c_grid, d_grid, remap, tracers};

/// The parts of a small step. Each needs ghost rows of what the one before wrote.
#[derive(Clone, Copy)]
enum Stage {
    AdvectC,
    AccelerateC,
    AdvectD { first: bool },
    AccelerateD,
}

impl Stage {
    /// The rows beyond its own that it reads.
    fn reach(self) -> usize {
        match self {
            Self::AdvectC => c_grid::REACH,
            Self::AdvectD { .. } => d_grid::REACH,
            Self::AccelerateC | Self::AccelerateD => 1,
        }
    }
}

impl Dycore {
    /// Advances by one step. Whether it went well, [`check`](Self::check) tells. Collective.
    pub fn step(&mut self) -> Result<()> {
        let settings = self.fixed.settings;
        (0..settings.split).try_for_each(|index| self.small_step(index))?;
        if settings.tracers > 0 {
            self.move_tracers()?;
            self.note_health(settings.split);
        }
        if settings.equations == Equations::Hydrostatic {
            self.remap()?;
            self.close_d_grid_caps();
        }
        self.steps += 1;
        Ok(())
    }

    /// The transport in use, and what this rank sends in a whole step. Not collective.
    pub fn report(&self) -> Report {
        self.halos.report((0..self.fixed.settings.split).flat_map(|index| self.exchanges(index)))
    }

    pub(super) fn small_step(&mut self, index: usize) -> Result<()> {
        let [winds, half_step, c_winds, mass] = self.exchanges(index);
        self.exchange_and_run(winds, Stage::AdvectC)?;
        self.exchange_and_run(half_step, Stage::AccelerateC)?;
        self.close_c_grid_caps();
        self.exchange_and_run(c_winds, Stage::AdvectD { first: index == 0 })?;
        swap(&mut self.state.mass, &mut self.work.mass);
        swap(&mut self.state.theta, &mut self.work.theta);
        self.exchange_and_run(mass, Stage::AccelerateD)?;
        self.close_d_grid_caps();
        self.note_health(index);
        Ok(())
    }

    /// The exchanges of a step's small step `index`.
    fn exchanges(&self, index: usize) -> [Exchange; 4] {
        let settings = &self.fixed.settings;
        let remapped = index == 0 && settings.equations == Equations::Hydrostatic;
        let tracers_follow = index + 1 == settings.split && settings.tracers > 0;
        [
            if remapped { Exchange::State } else { Exchange::Winds },
            Exchange::HalfStep,
            Exchange::CWinds,
            if tracers_follow { Exchange::MassAndTracers } else { Exchange::Mass },
        ]
    }

    /// Runs `stage` on all own rows. With overlap, the inner ones go while the ghost rows travel.
    fn exchange_and_run(&mut self, exchange: Exchange, stage: Stage) -> Result<()> {
        let own = self.state.mass.rows(0);
        // A pole needs no ghost rows.
        let [south, north] = [own.start > 0, own.end <= self.fixed.mesh.last].map(usize::from);
        let rim = self.workers.rim_height(own.len(), south + north, stage.reach());
        let (start, end) = (own.start + (south * rim) as isize, own.end - (north * rim) as isize);
        let overlaps = self.fixed.settings.options.overlap == Overlap::Compute;
        self.halos.start(exchange, &mut self.state, &mut self.work)?;
        if overlaps && start < end && self.cells.comm().size() > 1 {
            self.run(stage, start..end, Some(exchange))?;
            self.halos.finish(exchange, &mut self.state, &mut self.work)?;
            self.run(stage, own.start..start, None)?;
            self.run(stage, end..own.end, None)
        } else {
            self.halos.finish(exchange, &mut self.state, &mut self.work)?;
            self.run(stage, own, None)
        }
    }

    fn run(&mut self, stage: Stage, rows: Rows, in_flight: Option<Exchange>) -> Result<()> {
        let Self { fixed, state, work, workers, halos, .. } = self;
        let Work { mass, theta, c_winds, tendencies, sums, .. } = work;
        let mut progress = in_flight.map(|exchange| move || halos.progress(exchange));
        let progress = progress.as_mut().map(|call| call as &mut dyn FnMut() -> Result<()>);
        let all = state.mass.rows(GHOST_ROWS).len();
        let surface_geopotential = fixed.surface_geopotential.level(0);
        match stage {
            Stage::AdvectC => {
                let [u, v] = c_winds;
                let slab = slab([mass, theta, u, v], rows);
                workers.run_tiles("c-grid", (slab, all), progress, |tile, scratch| {
                    c_grid::advect(fixed, state, tile, scratch);
                    Health::GOOD
                })
            }
            Stage::AccelerateC => {
                let air = Air { mass, theta, surface_geopotential };
                let slab = slab(c_winds.each_mut(), rows);
                workers.run_bands("c-pressure", slab, progress, |band, scratch| {
                    c_grid::accelerate(fixed, air, band, scratch);
                })
            }
            Stage::AdvectD { first } => {
                let ([du, dv], [a, b, c, d]) = (tendencies, sums);
                let slab = slab([mass, theta, du, dv, a, b, c, d], rows);
                workers.run_tiles("d-grid", (slab, all), progress, |tile, scratch| {
                    let winds = c_winds.each_ref().map(|wind| wind.level(tile.level));
                    d_grid::advect(fixed, state, winds, first, tile, scratch)
                })
            }
            Stage::AccelerateD => {
                let (State { mass, theta, u, v, .. }, [du, dv]) = (state, tendencies);
                let air = Air { mass, theta, surface_geopotential };
                let slab = slab([du, dv, u, v], rows);
                workers.run_bands("d-pressure", slab, progress, |band, scratch| {
                    d_grid::accelerate(fixed, air, band, scratch);
                })
            }
        }
    }

    pub(super) fn move_tracers(&mut self) -> Result<()> {
        let Self { fixed, state, work: Work { tracers, sums, .. }, workers, .. } = self;
        let all = state.mass.rows(GHOST_ROWS).len();
        let slab = slab([&mut *tracers], state.mass.rows(0));
        workers.run_tiles("tracers", (slab, all), None, |tile, scratch| {
            tracers::advect(fixed, state, sums, tile, scratch)
        })?;
        swap(&mut state.tracers, tracers);
        Ok(())
    }

    fn remap(&mut self) -> Result<()> {
        let Self { fixed, state: State { mass, theta, u, v, tracers }, work, workers, .. } = self;
        let slab = slab([&mut work.mass, theta, tracers, u, v], mass.rows(0));
        workers.run_bands("remap", slab, None, |band, scratch| {
            remap::remap(&fixed.mesh, mass, band, scratch);
        })?;
        swap(mass, &mut work.mass);
        Ok(())
    }

    /// Gives v its values on the caps, and in the two rows beyond each.
    pub(super) fn close_d_grid_caps(&mut self) {
        let (mesh, State { u, v, .. }) = (&self.fixed.mesh, &mut self.state);
        for (cap, away) in mesh.caps(u.rows(0)) {
            for k in 0..u.levels() {
                let wind = mesh.pole_wind_of_d_grid((cap, away), u.level(k), v.level(k));
                let mut v = v.level_mut(k);
                wind.northward(At::Faces, v.row_mut(cap));
                v.wrap(cap);
                for distance in [away, 2 * away] {
                    v.mirror(cap - distance, cap + distance, -1.0);
                }
            }
        }
    }

    /// Gives the C grid's u its values on the caps.
    fn close_c_grid_caps(&mut self) {
        let (mesh, [u, v]) = (&self.fixed.mesh, &mut self.work.c_winds);
        for cap in mesh.caps(u.rows(0)) {
            for k in 0..u.levels() {
                let wind = mesh.pole_wind_of_c_grid(cap, u.level(k), v.level(k));
                let mut u = u.level_mut(k);
                wind.eastward(At::Faces, u.row_mut(cap.0));
                u.wrap(cap.0);
            }
        }
    }
}
