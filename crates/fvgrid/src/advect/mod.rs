//! Tracer transport on the sphere by the flux-form semi-Lagrangian scheme of Lin and Rood (1996).
//!
//! Fluxes are piecewise parabolic, with linear advective inner operators. Zonal Courant numbers
//! may be far above 1, so the grid is decomposed by latitude only, with three ghost rows. Each
//! level carries its own air mass. The result has the same bits for any ranks, threads and
//! transport.
//!
//! ```
//! use fvgrid::advect::{Advection, Settings};
//!
//! let mut bell = Advection::new(&fvgrid::commlayer::Comm::solo(), Settings::new(128, 64, 1))?;
//! for _ in 0..bell.steps_per_period() {
//!     bell.step()?;
//! }
//! let errors = bell.diagnostics()?.errors.expect("solid rotation has an exact solution");
//! assert!(errors.l2 < 0.1);
//! # Ok::<(), fvgrid::Error>(())
//! ```

mod bounds;
mod case;
mod diagnostics;
mod mesh;
#[cfg(test)]
mod reference;
mod settings;
mod sweep;
mod winds;
mod zonal;

use std::fmt;
use std::ops::Range;

use commlayer::simd::Cpu;
use commlayer::{Buffer, Comm, Overlap, Report, Result};
use ndarray::{Array3, ArrayView3, ArrayViewMut3, Axis, s};

pub use self::case::Case;
pub use self::diagnostics::{Diagnostics, ErrorNorms};
use self::mesh::Mesh;
pub use self::settings::Settings;
use self::sweep::Band;
use self::winds::Winds;
pub use crate::transport::ppm::Limiter;
use crate::{Decomposition, Ghosts, Grid, Halo};

/// A face's flux needs the parabola of the cell beyond it, and that needs two more cells.
const GHOST_ROWS: usize = 3;
const GHOSTS: Ghosts = Ghosts::north_south(GHOST_ROWS);

/// Levels that each thread steps between two calls that let the ghost rows advance.
const LEVELS_PER_PROGRESS: usize = 8;

/// A tracer being carried around the sphere.
pub struct Advection {
    settings: Settings,
    mesh: Mesh,
    cells: Decomposition,
    halo: Halo<f64>,
    winds: Winds,
    /// The air mass and the mixing ratio, `[level, lat, lon]` with ghost rows.
    now: [Array3<f64>; 2],
    next: [Array3<f64>; 2],
    /// Each thread's working rows.
    scratch: Vec<Buffer<f64>>,
    cpu: Cpu,
    steps_taken: usize,
    /// The first mass of the tracer, and of its absolute value.
    initial_mass: [f64; 2],
    /// Whether the tracer is the case's own, whose exact solution is known.
    standard: bool,
}

impl Advection {
    /// Sets up the case on bands of latitude. Collective: the settings must agree on all ranks.
    pub fn new(comm: &Comm, settings: Settings) -> Result<Self> {
        comm.require_same("the advection settings", &settings)?;
        settings.check(comm.size())?;
        let Settings { nlon, nlat, levels, .. } = settings;
        let cells = Decomposition::by_latitude(comm, Grid::sphere(nlon, nlat))?;
        let field = |value| cells.filled(levels, GHOSTS, value);
        let (now, next) = ([field(1.0)?, field(0.0)?], [field(1.0)?, field(0.0)?]);
        let halo = Halo::new(&cells, GHOSTS, &[&now[0], &now[1]], settings.options)?;
        let (mesh, flow) = (Mesh { nlon, nlat }, settings.flow());
        let scratch = (0..comm.threads().count()).map(|_| Buffer::new(sweep::scratch_len(nlon)));
        let mut advection = Self {
            winds: Winds::new(
                &mesh,
                &flow,
                1.0 / settings.steps_per_period() as f64,
                &cells.share().lat,
            ),
            scratch: comm.agree(scratch.collect::<Result<_>>())?,
            settings,
            mesh,
            cells,
            halo,
            now,
            next,
            cpu: Cpu::detect(),
            steps_taken: 0,
            initial_mass: [0.0; 2],
            standard: true,
        };
        advection.fill(|lon, lat| flow.tracer(lon, lat, 0.0))?;
        Ok(advection)
    }

    /// Replaces the mixing ratio of every level by a function of longitude and latitude, in
    /// radians. The diagnostics then have no errors to report. Collective.
    pub fn set_tracer(&mut self, tracer: impl Fn(f64, f64) -> f64) -> Result<()> {
        self.standard = false;
        self.fill(tracer)
    }

    /// Advances all levels by one step. Collective.
    pub fn step(&mut self) -> Result<()> {
        self.halo.start(&[&self.now[0], &self.now[1]])?;
        let flow = self.settings.flow();
        if !flow.is_steady() {
            let _span = self.cells.comm().profiler().span("advect");
            let middle = (self.steps_taken as f64 + 0.5) / self.steps_per_period() as f64;
            self.winds.update(&self.mesh, &flow, middle, self.cells.comm().threads());
        }
        if self.settings.options.overlap == Overlap::Compute {
            self.sweep(self.halo.interior().lat, true)?;
            self.finish_ghosting()?;
            self.halo.rim().try_for_each(|side| self.sweep(side.lat, false))?;
        } else {
            self.finish_ghosting()?;
            self.sweep(self.halo.owned().lat, false)?;
        }
        std::mem::swap(&mut self.now, &mut self.next);
        self.steps_taken += 1;
        Ok(())
    }

    /// The steps so far. Not collective.
    pub fn steps(&self) -> u64 {
        self.steps_taken as u64
    }

    /// The steps after which the flow has brought the tracer back. Not collective.
    pub fn steps_per_period(&self) -> usize {
        self.settings.steps_per_period()
    }

    /// This rank's mixing ratio, `[level, lat, lon]`. Not collective.
    pub fn tracer(&self) -> ArrayView3<'_, f64> {
        GHOSTS.owned(&self.now[1])
    }

    /// This rank's air mass per unit area, which starts at 1. Not collective.
    pub fn air(&self) -> ArrayView3<'_, f64> {
        GHOSTS.owned(&self.now[0])
    }

    /// This rank's [`Self::air`] and [`Self::tracer`], to restore them. Not collective.
    pub fn air_and_tracer_mut(&mut self) -> [ArrayViewMut3<'_, f64>; 2] {
        self.now.each_mut().map(|field| GHOSTS.owned_mut(field))
    }

    /// Says how far a restored state has come. Not collective, but all ranks must say the same.
    pub fn set_steps(&mut self, steps: u64) {
        self.steps_taken = steps as usize;
    }

    /// The bands of latitude, to gather or write the fields with. Not collective.
    pub fn decomposition(&self) -> &Decomposition {
        &self.cells
    }

    /// The longitudes of all cell centres, eastwards. Not collective.
    pub fn longitudes_in_degrees(&self) -> Vec<f64> {
        (0..self.mesh.nlon).map(|i| (i as f64 + 0.5) * 360.0 / self.mesh.nlon as f64).collect()
    }

    /// The latitudes of all cell centres, from south to north. Not collective.
    pub fn latitudes_in_degrees(&self) -> Vec<f64> {
        (0..self.mesh.nlat)
            .map(|j| (j as f64 + 0.5) * 180.0 / self.mesh.nlat as f64 - 90.0)
            .collect()
    }

    /// The transport in use, and what a step sends. Not collective.
    pub fn report(&self) -> &Report {
        self.halo.report()
    }

    fn fill(&mut self, tracer: impl Fn(f64, f64) -> f64) -> Result<()> {
        let plane = self.sample(tracer);
        GHOSTS.owned_mut(&mut self.now[1]).assign(&plane);
        self.initial_mass = [self.mass(|ratio| ratio)?, self.mass(f64::abs)?];
        Ok(())
    }

    fn finish_ghosting(&mut self) -> Result<()> {
        let [air, tracer] = &mut self.now;
        self.halo.finish(&mut [air, tracer])
    }

    /// Steps `rows` of every level. Threads take a level each, or bands of one if levels are few.
    fn sweep(&mut self, rows: Range<usize>, ghosts_in_flight: bool) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let Self { now, next: [air, tracer], winds, scratch, cpu, .. } = self;
        let (comm, nlon, levels) = (self.cells.comm(), self.mesh.nlon, self.settings.levels);
        let (winds, limited) = (&winds.rows[..], self.settings.limiter == Limiter::Monotone);
        let band = rows.len().div_ceil(scratch.len().div_ceil(levels)).max(2 * GHOST_ROWS);
        let (air, tracer) =
            (air.slice_mut(s![.., rows.clone(), ..]), tracer.slice_mut(s![.., rows.clone(), ..]));
        let mut tasks = bands(air, band).zip(bands(tracer, band)).peekable();
        while tasks.peek().is_some() {
            let span = comm.profiler().span("advect");
            let count =
                if ghosts_in_flight { LEVELS_PER_PROGRESS * scratch.len() } else { usize::MAX };
            comm.threads().for_each_with(scratch, tasks.by_ref().take(count), |scratch, task| {
                let ((level, first, air), (.., tracer)) = task;
                let plane = |field: usize| now[field].index_axis(Axis(0), level).to_slice();
                let (first, old) =
                    (rows.start + first, [0, 1].map(|k| plane(k).expect(CONTIGUOUS)));
                let rows = first..first + air.len() / nlon;
                Band { rows, old, new: [air, tracer], winds, limited, scratch }.step(*cpu);
            });
            drop(span);
            if ghosts_in_flight {
                self.halo.progress()?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Advection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Advection({:?} at step {})", self.settings, self.steps_taken)
    }
}

const CONTIGUOUS: &str = "whole rows of one level are contiguous";

/// Each level cut into bands of `rows`: the level, the band's first row and its cells.
fn bands(
    field: ArrayViewMut3<'_, f64>,
    rows: usize,
) -> impl Iterator<Item = (usize, usize, &mut [f64])> + Send {
    let nlon = field.len_of(Axis(2));
    field.into_outer_iter_mut().enumerate().flat_map(move |(level, plane)| {
        let bands = plane.into_slice().expect(CONTIGUOUS).chunks_mut(rows * nlon);
        bands.enumerate().map(move |(band, cells)| (level, band * rows, cells))
    })
}
