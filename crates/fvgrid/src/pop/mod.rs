//! An ocean model with the equations and the two phases of the Parallel Ocean Program (POP).
//!
//! It solves the hydrostatic Boussinesq equations on a B grid with fixed levels, by the scheme of
//! Dukowicz and Smith (1994). The *baroclinic* phase is an explicit leapfrog step of the 3-D fields,
//! with one halo update. The *barotropic* phase finds the free surface by conjugate gradients, and is
//! bound by the latency of halo updates and global sums. The result has the same bits for any ranks,
//! blocks, threads, transport, sum algorithm and vector width.
//!
//! Describe your basin as an [`Ocean`], and step it with a [`Pop`]. `docs/pop.md` has an example.

// Loops index many slices of one length alike.
#![allow(clippy::needless_range_loop)]

mod baroclinic;
mod barotropic;
mod diagnostics;
mod level;
mod mesh;
mod ocean;
mod operator;
mod settings;
mod span;
mod state;

use std::fmt;
use std::slice::{ChunksExact, ChunksExactMut};
use std::time::Instant;

use commlayer::{Overlap, ProcessGrid, Report, Result};
use ndarray::{Array4, ArrayViewMut4};

use self::baroclinic::Scratch;
use self::barotropic::Barotropic;
pub use self::diagnostics::{Diagnostics, Variable};
use self::mesh::Mesh;
pub use self::ocean::{DENSITY, EquationOfState, Mixing, Ocean};
pub use self::settings::{LandBlocks, Settings, Solver};
use self::state::{Halos, State};
use crate::{Blocks, Ghosts};

const GHOSTS: Ghosts = Ghosts::all(1).with_corners();
/// The strength of the Robert-Asselin filter. A power of two keeps its weights exact.
const FILTER: f64 = 0.125;
/// The weight of the new surface in the pressure gradient, and that of the past one.
const IMPLICIT: f64 = 1.0 / 3.0;

/// What one step took on this rank.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The solver's iterations; the same on all ranks.
    pub iterations: usize,
    /// The seconds of the 3-D phase, communication included.
    pub baroclinic_seconds: f64,
    /// The seconds of the solve, communication included.
    pub barotropic_seconds: f64,
}

/// An [`Ocean`] in motion, on blocks that the ranks share by their work.
pub struct Pop {
    settings: Settings,
    mesh: Mesh,
    state: State,
    halos: Halos,
    /// For each thread.
    scratch: Vec<Scratch>,
    barotropic: Barotropic,
    first_contents: [[f64; 2]; 2],
    steps: u64,
}

impl Pop {
    /// Sets up the ocean at rest, and refuses a step that is too long for it. Collective: the ocean
    /// and the settings must agree on all ranks.
    pub fn new(processes: &ProcessGrid, ocean: &dyn Ocean, settings: Settings) -> Result<Self> {
        let comm = processes.comm();
        comm.require_same("the settings of pop", &settings)?;
        let mesh = Mesh::new(processes, ocean, &settings)?;
        let mut state = State::new(&mesh, ocean)?;
        let mut halos = Halos::new(&mesh, &state, settings.options)?;
        halos.update_all(&mut state)?;
        let threads = comm.threads().count().min(mesh.metrics.len()).max(1);
        let mut pop = Self {
            settings,
            scratch: (0..threads).map(|_| Scratch::new(&mesh)).collect(),
            barotropic: Barotropic::new(&mesh, &settings)?,
            mesh,
            state,
            halos,
            first_contents: [[0.0; 2]; 2],
            steps: 0,
        };
        pop.check_step()?;
        pop.first_contents = pop.contents()?;
        Ok(pop)
    }

    /// Runs both phases once. Collective.
    pub fn step(&mut self) -> Result<Step> {
        let Self { mesh, state, halos, .. } = self;
        let comm = mesh.blocks.comm();
        let overlaps = self.settings.options.overlap == Overlap::Compute;
        let finish = |halos: &mut Halos, state: &mut State| {
            let [u, v, t, s] = &mut state.now;
            halos.fields.finish(&mut [u, v, t, s, &mut state.swell[0]])
        };

        let (start, span) = (Instant::now(), comm.profiler().span("baroclinic"));
        baroclinic::step(mesh, state, comm.threads(), &mut self.scratch);
        let [u, v, t, s] = &state.now;
        halos.fields.start(&[u, v, t, s, &state.swell[0]])?;
        if !overlaps {
            finish(halos, state)?;
        }
        drop(span);

        let (middle, span) = (Instant::now(), comm.profiler().span("barotropic"));
        let is_finite = self.barotropic.step(mesh, state, halos);
        let barotropic_seconds = middle.elapsed().as_secs_f64();
        drop(span);
        if overlaps {
            let _span = comm.profiler().span("baroclinic");
            finish(halos, state)?;
        }
        self.steps += 1;
        if !is_finite? {
            return Err(self.blew_up());
        }
        Ok(Step {
            iterations: self.barotropic.iterations,
            baroclinic_seconds: start.elapsed().as_secs_f64() - barotropic_seconds,
            barotropic_seconds,
        })
    }

    /// The steps since the first state. Not collective.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The blocks that have sea, and their ranks. Not collective.
    pub fn blocks(&self) -> &Blocks {
        &self.mesh.blocks
    }

    /// The share of the grid's blocks that is left out, from 0 to 1. Not collective.
    pub fn land_share(&self) -> f64 {
        self.mesh.left_out
    }

    /// The transport in use, and what the solver's halo update sends. Not collective.
    pub fn report(&self) -> &Report {
        self.halos.scalar.report()
    }

    /// All that the next step reads, to save it or to load it: `[level, block, lat, lon]` arrays
    /// without ghost cells, which are zero on land. After loading, call [`Self::resume`]. Not
    /// collective.
    pub fn state(&mut self) -> impl Iterator<Item = ArrayViewMut4<'_, f64>> {
        let room = self.mesh.room;
        self.state.arrays().map(move |array| room.owned_mut(array))
    }

    /// Continues from a [state](Self::state) that was saved after so many `steps`. Collective.
    pub fn resume(&mut self, steps: u64) -> Result<()> {
        self.steps = steps;
        self.halos.update_all(&mut self.state)
    }
}

impl fmt::Debug for Pop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pop({:?} at step {})", self.settings, self.steps)
    }
}

#[inline]
fn flat(array: &Array4<f64>) -> &[f64] {
    array.as_slice().expect("made in row-major order")
}

/// The plane of each block of a 2-D field.
fn planes(array: &Array4<f64>) -> ChunksExact<'_, f64> {
    flat(array).chunks_exact(array.dim().2 * array.dim().3)
}

fn planes_mut(array: &mut Array4<f64>) -> ChunksExactMut<'_, f64> {
    let len = array.dim().2 * array.dim().3;
    array.as_slice_mut().expect("made in row-major order").chunks_exact_mut(len)
}

/// The next block of each of several fields.
fn next_of<I: Iterator, const N: usize>(fields: &mut [I; N]) -> [I::Item; N] {
    fields.each_mut().map(|blocks| blocks.next().expect("every field has every block"))
}
