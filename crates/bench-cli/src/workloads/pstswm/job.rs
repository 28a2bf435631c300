//! A running simulation: its steps, what falls due between them, and its metrics.

use std::path::PathBuf;

use spectral::{Diagnostics, Model};

use super::physics::{self, DAY};
use super::records::{self, Records};
use super::restart;
use crate::workloads::prelude::*;
use crate::workloads::stages;
use halospec::io::checkpoint::Summary;
use halospec::io::{StopRequests, record_due, steps_until_due};

pub struct Simulation {
    config: Config,
    model: Model,
    summary: Summary,
    last_step: u64,
    records: Option<Records>,
    output_every: Option<f64>,
    checkpoint: Option<PathBuf>,
    checkpoint_every: Option<f64>,
    /// The step of the checkpoint that this run wrote last.
    saved: Option<u64>,
    signals: Option<StopRequests>,
}

impl Simulation {
    /// Collective: takes a model that has its first state.
    pub fn new(
        config: &Config,
        mut model: Model,
        summary: Summary,
        is_restart: bool,
        signals: Option<StopRequests>,
    ) -> Result<Self> {
        let open = |path: PathBuf| Records::open(&path, is_restart, &mut model, &summary);
        let records = config.optional("output")?.map(open).transpose()?;
        let mut simulation = Self {
            config: config.clone(),
            model,
            summary,
            last_step: config.by_name("steps")?,
            records,
            output_every: config.seconds("output-every")?,
            checkpoint: config.optional("checkpoint")?,
            checkpoint_every: config.seconds("checkpoint-every")?,
            saved: None,
            signals,
        };
        // The last run may have been killed between its checkpoint and the record of that step.
        simulation.record_if_due()?;
        Ok(simulation)
    }

    fn is_due(&self, every: Option<f64>) -> bool {
        every.is_some_and(|every| record_due(self.model.steps(), self.model.parameters().dt, every))
    }

    fn record_if_due(&mut self) -> Result<()> {
        match (self.is_due(self.output_every), &mut self.records) {
            (true, Some(records)) => records.add(&mut self.model),
            _ => Ok(()),
        }
    }

    fn save(&mut self) -> Result<()> {
        let step = Some(self.model.steps());
        if let Some(path) = self.checkpoint.as_ref().filter(|_| self.saved != step) {
            restart::save(path, &mut self.model, &self.summary)?;
            self.saved = step;
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        let dt = self.model.parameters().dt;
        self.model.check().map_err(|error| match error {
            spectral::Error::BlewUp { step } => Error::failed(format!(
                "the model blew up at step {step} (day {:.2}); start again with a smaller dt than {dt} s, such as --dt {}",
                step as f64 * dt / DAY,
                dt / 2.0
            )),
            other => other.into(),
        })
    }

    fn report_state(&mut self, outcome: &mut Outcome) -> Result<()> {
        let state = Diagnostics::combine(&self.model.diagnostics()?);
        outcome.metric("days", self.model.time() / DAY);
        outcome.metric("mean_depth", state.mean_depth);
        outcome.metric("energy", state.energy);
        // Enstrophy divides by the depth, which around the advected bell is zero.
        outcome.metric(
            "enstrophy",
            Some(state.enstrophy).filter(|_| !self.model.parameters().advection_only),
        );
        outcome.metric("height_min", state.height_min);
        outcome.metric("height_max", state.height_max);
        outcome.metric("vorticity_min", state.vorticity_min);
        outcome.metric("vorticity_max", state.vorticity_max);
        outcome.metric("speed_max", state.speed_max);
        if let Some(exact) =
            physics::flow(&self.config)?.and_then(|flow| flow.exact_height(self.model.time()))
        {
            let errors = self.model.height_errors(|_, lon, lat| exact(lon, lat))?;
            outcome.metric("l1_error", errors.l1);
            outcome.metric("l2_error", errors.l2);
            outcome.metric("linf_error", errors.linf);
        }
        outcome.metric("checksum", format!("{:016x}", self.model.checksum()?));
        Ok(())
    }
}

impl Job for Simulation {
    fn length(&self) -> Length {
        Length::Steps(self.last_step.saturating_sub(self.model.steps()))
    }

    fn run(&mut self, operations: u64) -> Result<()> {
        Ok((0..operations).try_for_each(|_| self.model.step())?)
    }

    fn until_pause(&self) -> u64 {
        let (step, dt) = (self.model.steps(), self.model.parameters().dt);
        let intervals = [self.output_every, self.checkpoint_every].into_iter().flatten();
        intervals.map(|every| steps_until_due(step, dt, every)).min().unwrap_or(u64::MAX)
    }

    fn pause(&mut self) -> Result<Flow> {
        self.check()?;
        let comm = self.model.transform().comm();
        let stop = match &self.signals {
            Some(signals) => comm.reduce(u8::from(signals.received()), u8::max)? > 0,
            None => false,
        };
        // The checkpoint goes first: after SIGTERM there may be only a second left.
        if stop || self.is_due(self.checkpoint_every) {
            self.save()?;
        }
        self.record_if_due()?;
        Ok(if stop { Flow::Stop } else { Flow::Continue })
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        self.check()?;
        self.save()?;
        if let Some(mut records) = self.records.take() {
            records.add(&mut self.model)?;
            records.close()?;
        }
        if let Some(seconds) = timing.median {
            outcome.metric("days_per_day", self.model.parameters().dt / seconds);
            outcome.metric("mflops", self.summary.problem.flops_per_step() / seconds / 1e6);
        }
        self.report_state(outcome)?;
        stages::report(self.model.transform(), self.config.by_name("overlap")?, outcome);
        if let Some(path) = self.checkpoint.as_ref().filter(|_| self.model.steps() < self.last_step)
        {
            let (step, last, path) = (self.model.steps(), self.last_step, path.display());
            outcome.note(format!("saved at step {step} of {last}; to continue, repeat the command with --restart {path}"));
        }
        // Last, because rank 0 may fail in it alone.
        let Some(path) = self.config.optional::<PathBuf>("plot")? else { return Ok(()) };
        records::plot(
            &path,
            &self.config.by_name::<String>("plot-field")?,
            &mut self.model,
            &self.summary,
        )
    }
}
