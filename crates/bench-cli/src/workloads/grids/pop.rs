//! The stand-in for POP.

use commlayer::measure::median;
use commlayer::{Overlap, Shape, SumAlgorithm};
use fvgrid::pop::{self, Solver, Step};

use super::size::Size;
use crate::workloads::prelude::*;

settings! {
    pub struct Pop {
        /// Longitudes, latitudes and levels; 128x64 is one level
        size: Size = parsed(Size::LOOKS, canonical::<Size>).default("320x384x40"),
        /// Steps, each with both phases
        steps: u64 = count().default("20"),
        /// Conjugate gradients with two global sums an iteration, or with one
        solver: Solver = choice(Solver::ALL).default("cg").method(),
        /// The algorithm of the solver's global sums
        sum: SumAlgorithm = choice(SumAlgorithm::ALL).default("allreduce").method(),
        /// The residual to reach, relative to the right-hand side
        tolerance: f64 = number().default("1e-10"),
        common: Common,
    }
}

impl Workload for Pop {
    const NAME: &str = "pop";
    const ABOUT: &str = "A stand-in for the ocean model POP: a 3-D stencil, then a 2-D solve";
    const OPERATION: &str = "step";
    const COLUMNS: &[&str] =
        &["baroclinic_seconds", "barotropic_seconds", "iterations", "communication_share"];
    const HAS_PHASES: bool = true;

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        self.common.no_reuse();
        let settings = self.settings();
        settings.check(Shape::new(1, 1)).map_err(Error::input)?;
        let shape = super::choose_grid(&mut self.common, site, |shape| settings.check(shape))?;
        let [own, ghosts] = self.size.level_bytes(shape, [1, 1]);
        // Two states and the closed form with its square, and the solver's planes.
        Ok(((4.0 * self.size.levels as f64 + 12.0) * (own + 2.0 * ghosts)) as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        Ok(Box::new(Ocean {
            pop: pop::Pop::new(&self.common.process_grid(&context.comm)?, self.settings())?,
            comm: context.comm.clone(),
            overlap: self.common.overlap,
            length: self.steps,
            steps: Vec::new(),
        }))
    }
}

impl Pop {
    /// The library's form of these settings.
    fn settings(&self) -> pop::Settings {
        let mut settings = pop::Settings::new(self.size.nlon, self.size.nlat, self.size.levels);
        settings.solver = self.solver;
        settings.sum = self.sum;
        settings.tolerance = self.tolerance;
        settings.options = self.common.options();
        settings
    }
}

struct Ocean {
    pop: pop::Pop,
    comm: Comm,
    overlap: Overlap,
    length: u64,
    steps: Vec<Step>,
}

impl Ocean {
    /// The median over the steps but the first, which warms up, on the slowest rank. Collective.
    fn typical(&self, seconds: fn(&Step) -> f64) -> Result<f64> {
        let all: Vec<_> =
            self.steps.iter().skip(usize::from(self.steps.len() > 1)).map(seconds).collect();
        Ok(self.comm.reduce(median(&all).unwrap_or(0.0), f64::max)?)
    }
}

impl Job for Ocean {
    fn length(&self) -> Length {
        Length::Steps(self.length)
    }

    fn run(&mut self, operations: u64) -> Result<()> {
        for _ in 0..operations {
            self.steps.push(self.pop.step()?);
        }
        Ok(())
    }

    fn finish(&mut self, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        let state = self.pop.diagnostics()?;
        if !state.correct {
            return Err(Error::failed(format!(
                "wrong answer: the 3-D field is off by {:.1e} and the solution by {:.1e}",
                state.temperature_error, state.solution_error
            )));
        }
        outcome.metric("iterations", self.steps.last().map(|step| step.iterations));
        outcome.metric("residual", state.residual);
        outcome.metric("solution_error", state.solution_error);
        outcome.metric("baroclinic_seconds", self.typical(|step| step.baroclinic_seconds)?);
        outcome.metric("barotropic_seconds", self.typical(|step| step.barotropic_seconds)?);
        outcome.metric("checksum", format!("{:016x}", state.checksum));
        outcome.transport(self.pop.report(), self.overlap);
        Ok(())
    }
}
