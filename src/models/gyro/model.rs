//! The model, its first states and its step.

use std::f64::consts::TAU;

use commlayer::simd::{Cpu, dispatch};
use commlayer::{Buffer, Comm, Options, ProcessGrid, Report, TransposeAlgorithm};

use super::collisions::Collisions;
use super::field::{Bessel, Field, add_moment, surface_mean};
use super::grid::Grid;
use super::layouts::{self, Blocks, RoundTrip};
use super::linear::{Linear, Scratch, Stage};
use super::nonlinear::Nonlinear;
use super::parameters::ZONAL_TIMES;
use super::{Case, Parameters};
use crate::Result;

/// The size of the noise from which turbulence grows.
const NOISE: f64 = 0.02;
/// A linear mode that grows past this power of two is divided by it, so that it never overflows.
const RESCALE: f64 = (1_u128 << 100) as f64;

/// A gyrokinetic simulation, on one rank of a process grid.
#[derive(Debug)]
pub struct Gyro {
    pub(super) comm: Comm,
    pub(super) grid: Grid,
    pub(super) blocks: Blocks,
    pub(super) dt: f64,
    pub(super) steps: u64,
    pub(super) bessel: Bessel,
    /// Between steps, it belongs to `g`.
    pub(super) field: Field,
    /// The distribution function, in the home layout.
    pub(super) g: Buffer<f64>,
    /// The outputs of the two stages.
    pub(super) stages: [Buffer<f64>; 2],
    linear: Linear,
    scratch: Vec<Scratch>,
    pub(super) remote: Option<Remote>,
    pub(super) zonal: ZonalMean,
}

/// The terms that need another layout. Only turbulence has them.
#[derive(Debug)]
pub(super) struct Remote {
    /// Holds the array in either of the other layouts.
    room: Buffer<f64>,
    collisions: Collisions,
    nonlinear: Nonlinear,
    to_collisions: RoundTrip,
    to_nonlinear: RoundTrip,
}

/// The first [phi] of the case `zonal`, then its sum over the steps that are averaged, and their
/// count.
pub(super) type ZonalMean = [f64; 3];

impl Gyro {
    /// Collective; the arguments must be the same on all ranks. Starts from the case's first state.
    /// `algorithm` and `options` say how the distribution function is redistributed.
    pub fn new(
        ranks: &ProcessGrid,
        parameters: &Parameters,
        algorithm: TransposeAlgorithm,
        options: impl Into<Options>,
    ) -> Result<Self> {
        let (comm, options) = (ranks.comm(), options.into());
        comm.require_same("the parameters of gyro", parameters)?;
        let dt = parameters.time_step()?;
        parameters.check_grid(ranks.shape())?;
        let (grid, home) = (Grid::new(parameters), layouts::home(ranks, parameters.size));
        let blocks = Blocks::of(&home);
        let array = || comm.agree(Buffer::new(home.len()));
        let (g, stages) = (array()?, [array()?, array()?]);
        let bessel = Bessel::new(comm, &grid, &blocks)?;
        let field = comm.agree(Field::new(ranks.column(), &grid, &blocks, &bessel, options))?;
        let linear = Linear::new(&grid, &blocks);
        let scratch = (0..comm.threads().count()).map(|_| linear.scratch(grid.size)).collect();
        let remote = || Remote::new(ranks, &grid, dt, (algorithm, options));
        let mut model = Self {
            comm: comm.clone(),
            scratch: comm.agree(scratch)?,
            remote: (parameters.case == Case::Turbulence).then(remote).transpose()?,
            grid,
            blocks,
            dt,
            steps: 0,
            bessel,
            field,
            g,
            stages,
            linear,
            zonal: [0.0; 3],
        };
        model.set_first_state();
        model.solve_field()?;
        if parameters.case == Case::Zonal {
            model.zonal[0] = surface_mean(&model.grid, &model.field.potential, 0);
        }
        Ok(model)
    }

    /// The time step, in R/v_t.
    pub fn dt(&self) -> f64 {
        self.dt
    }

    /// The time since the simulation's very start, in R/v_t.
    pub fn time(&self) -> f64 {
        self.steps as f64 * self.dt
    }

    /// How many redistributions of the distribution function the last step made.
    pub fn redistributions(&self) -> u64 {
        self.remote
            .as_ref()
            .map_or(0, |remote| remote.to_collisions.count + remote.to_nonlinear.count)
    }

    /// What planning made of the redistribution to the collision term, which involves all ranks.
    /// `linear` and `zonal` have none.
    pub fn report(&self) -> Option<&Report> {
        self.remote.as_ref().map(|remote| remote.to_collisions.there.report())
    }

    /// Collective. The collision term, and then the two stages of the midpoint method.
    pub(super) fn advance(&mut self) -> Result<()> {
        if let Some(remote) = &mut self.remote {
            (remote.to_collisions.count, remote.to_nonlinear.count) = (0, 0);
        }
        self.collide()?;
        self.stage(0, 0.5 * self.dt)?;
        self.stage(1, self.dt)?;
        std::mem::swap(&mut self.g, &mut self.stages[1]);
        self.steps += 1;
        // These cases have one mode, so every rank has the same potential.
        let phi = &self.field.potential;
        match self.grid.parameters.case {
            Case::Zonal if (ZONAL_TIMES[0]..=ZONAL_TIMES[1]).contains(&self.time()) => {
                self.zonal[1] += surface_mean(&self.grid, phi, 0);
                self.zonal[2] += 1.0;
            }
            Case::Linear if phi.iter().any(|value| value.abs() > RESCALE) => {
                self.g.iter_mut().for_each(|value| *value /= RESCALE);
                self.solve_field()?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Collective. Leaves g plus `dt` times the rates in `self.stages[stage]`, and its potential in
    /// the field. The first stage takes the rates at g, and the second at the first's output.
    pub(super) fn stage(&mut self, stage: usize, dt: f64) -> Result<()> {
        let Self { comm, grid, blocks, bessel, field, g, stages: [first, second], .. } = self;
        let (state, output) = if stage == 0 { (&*g, first) } else { (&*first, second) };
        if let Some(remote) = &mut self.remote {
            remote.nonlinear_term(grid, state, &field.potential, output)?;
        }
        let potential = &field.potential;
        let stage = Stage { grid, blocks, bessel, potential, state, base: g, dt };
        self.linear.advance(comm, &mut self.scratch, stage, output, &mut field.moments);
        field.solve(grid)
    }

    /// Collective. Scatters h for one step, while the potential stays as it is.
    pub(super) fn collide(&mut self) -> Result<()> {
        let Some(mut remote) = self.remote.take() else { return Ok(()) };
        self.sweep::<false>(1.0);
        let collided = remote.collide(&self.comm, &self.grid, &mut self.g);
        self.remote = Some(remote);
        collided?;
        self.sweep::<true>(-1.0);
        self.field.solve(&self.grid)
    }

    /// Collective. Finds the potential of g.
    pub(super) fn solve_field(&mut self) -> Result<()> {
        self.field.potential.fill(0.0);
        self.sweep::<true>(0.0);
        self.field.solve(&self.grid)
    }

    /// Adds `factor` times J phi to g, and then takes its moments if they are wanted.
    fn sweep<const MOMENTS: bool>(&mut self, factor: f64) {
        let _span = self.comm.profiler().span("field");
        let Self { comm, grid, blocks, bessel, field, g, .. } = self;
        let (row, potential) = (grid.size.row(), &field.potential);
        let all =
            g.chunks_exact_mut(grid.size.block()).zip(field.moments.chunks_exact_mut(2 * row));
        comm.threads().for_each(all.enumerate(), |(block, (g, moments))| {
            let potential = &potential[block / blocks.speeds.len() * 2 * row..];
            dispatch!(Cpu::detect(), _ => {
                for (index, g) in g.chunks_exact_mut(row).enumerate() {
                    let (pitch, part) = (index / 2, index % 2 * row..(index % 2 + 1) * row);
                    let bessel = bessel.row(grid, block, pitch);
                    for ((g, bessel), phi) in
                        g.iter_mut().zip(bessel).zip(&potential[part.clone()])
                    {
                        *g += factor * bessel * phi;
                    }
                    if MOMENTS {
                        add_moment(grid, pitch, bessel, g, &mut moments[part]);
                    }
                }
            });
        });
    }

    /// Every first state is the same at all velocities.
    fn set_first_state(&mut self) {
        let (grid, row) = (&self.grid, self.grid.size.row());
        let per_mode = self.blocks.speeds.len() * grid.size.block();
        for (mode, g) in self.blocks.modes.clone().zip(self.g.chunks_exact_mut(per_mode)) {
            for (index, at) in grid.row().enumerate() {
                [g[index], g[row + index]] = first_value(grid, mode, at);
            }
            for start in (2 * row..per_mode).step_by(2 * row) {
                g.copy_within(..2 * row, start);
            }
        }
    }
}

fn first_value(grid: &Grid, mode: usize, (theta, kx): (usize, usize)) -> [f64; 2] {
    match grid.parameters.case {
        Case::Zonal => [1.0, 0.0],
        Case::Linear => {
            // A bump with both parities, along the field line through all its turns.
            let turn = (kx as f64 - (grid.size.radial / 2) as f64) * grid.shifts[0] as f64;
            let along = grid.theta[theta] + TAU * turn;
            [(1.0 + 0.1 * along) * (-0.25 * along * along).exp(), 0.0]
        }
        Case::Turbulence if mode == 0 || !grid.active.contains(&kx) => [0.0; 2],
        Case::Turbulence => {
            let mut dice = fastrand::Rng::with_seed((mode * grid.size.radial + kx) as u64);
            let size = NOISE * (1.0 + grid.theta[theta].cos()) / (1.0 + grid.kx[kx].powi(4));
            [(); 2].map(|()| size * (dice.f64() - 0.5))
        }
    }
}

impl Remote {
    /// Collective.
    fn new(
        ranks: &ProcessGrid,
        grid: &Grid,
        dt: f64,
        method: (TransposeAlgorithm, Options),
    ) -> Result<Self> {
        let (comm, home) = (ranks.comm(), layouts::home(ranks, grid.size));
        let (velocities, planes) =
            (layouts::velocities(ranks, grid.size), layouts::planes(ranks, grid.size));
        Ok(Self {
            room: comm.agree(Buffer::new(velocities.len().max(planes.len())))?,
            collisions: Collisions::new(comm, grid, dt),
            nonlinear: comm.agree(Nonlinear::new(ranks.row(), grid, &planes, method.1))?,
            to_collisions: RoundTrip::new(ranks, [&home, &velocities], method)?,
            to_nonlinear: RoundTrip::new(ranks, [&home, &planes], method)?,
        })
    }

    /// Collective.
    fn collide(&mut self, comm: &Comm, grid: &Grid, h: &mut [f64]) -> Result<()> {
        let velocities = self.to_collisions.leave(h, &mut self.room)?;
        self.collisions.apply(comm, grid.size.modes * grid.size.energy, velocities);
        self.to_collisions.come_back(velocities, h)
    }

    /// Collective.
    pub(super) fn nonlinear_term(
        &mut self,
        grid: &Grid,
        g: &[f64],
        potential: &[f64],
        term: &mut [f64],
    ) -> Result<()> {
        let planes = self.to_nonlinear.leave(g, &mut self.room)?;
        self.nonlinear.apply(grid, potential, planes)?;
        self.to_nonlinear.come_back(planes, term)
    }
}
