//! What every model workload shares: the settings of a run, and the job that times it.

mod input;
mod restart;
mod settings;

use halospec::io::checkpoint::Summary;
use halospec::io::files::identity;
use halospec::run::{self, DAY, Run, Simulation};

pub use self::input::InputSettings;
pub use self::restart::{implied, inherit};
pub use self::settings::{RunSettings, step_dividing};
use super::prelude::*;

/// A workload that times the steps of a [`Simulation`], whose description has the workload's name.
///
/// Its `resolve` starts with [`inherit`] and calls [`RunSettings::resolve`]. Its `set_up` is [`job`].
pub trait ModelWorkload: Workload + Clone + 'static {
    type Model: Simulation;

    /// The settings that make a simulation the one that it is. A restart refuses other values.
    const FIXED: &[&str];
    /// The settings that a restart keeps, unless the user gives them.
    const KEPT: &[&str] = &[];
    /// Whether its times are seconds and days. If not, they are plain numbers in a unit of its own.
    const HAS_DAYS: bool = true;

    fn run_settings(&self) -> &RunSettings;

    /// The settings that a checkpoint implies if a program of the user's wrote it, and so stored none.
    fn implied_by(_: &Summary) -> Config {
        Config::default()
    }

    /// What to read from files, if the model can start from them.
    fn input_settings(&self) -> Option<&InputSettings> {
        None
    }

    /// See [`Job::period`].
    fn period(&self) -> u64 {
        1
    }

    /// Collective: the model in the first state of its case.
    fn build(&self, context: &Context) -> Result<Self::Model>;

    /// Collective: verifies the last state, and reports the model's own metrics.
    fn report(&self, model: &mut Self::Model, timing: &Timing, outcome: &mut Outcome)
    -> Result<()>;
}

/// Collective: builds the model, gives it its first state, and begins its files.
pub fn job<W: ModelWorkload>(workload: &W, context: &Context) -> Result<Box<dyn Job>> {
    let (settings, config) = (workload.run_settings(), workload.to_config());
    let mut options = settings.options();
    options.overwrite = context.overwrites;
    options.settings = config.iter().map(|(name, value)| (name.into(), value.clone())).collect();
    // A run that continues in place then saves the same bytes as one that never stopped.
    if options.restart.as_deref().map(identity) == options.checkpoint.as_deref().map(identity) {
        options.settings.shift_remove(key!(RunSettings.restart).name);
    }
    restart::complete(&mut options, context)?;
    if let Some(input) = workload.input_settings() {
        input.add_to(&mut options, settings.planet());
    }
    let run = Run::start(workload.build(context)?, options, |line| context.say(line))?;
    Ok(Box::new(ModelJob { workload: workload.clone(), run }))
}

struct ModelJob<W: ModelWorkload> {
    workload: W,
    run: Run<W::Model>,
}

impl<W: ModelWorkload> Job for ModelJob<W> {
    fn length(&self) -> Length {
        Length::Steps(self.run.steps_left())
    }

    fn period(&self) -> u64 {
        self.workload.period()
    }

    fn run(&mut self, operations: u64) -> Result<()> {
        Ok((0..operations).try_for_each(|_| self.run.model_mut().step())?)
    }

    fn until_pause(&self) -> u64 {
        self.run.until_pause().max(1)
    }

    fn pause(&mut self) -> Result<Flow> {
        Ok(if self.run.pause()? == run::Flow::Stop { Flow::Stop } else { Flow::Continue })
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        self.run.finish()?;
        let (description, step) = (self.run.description(), self.run.model().steps());
        if W::HAS_DAYS {
            if let Some(seconds) = timing.median {
                outcome.set(metrics::DAYS_PER_DAY, description.dt / seconds);
            }
            outcome.set(metrics::DAYS, description.seconds(step) / DAY);
        }
        self.workload.report(self.run.model_mut(), timing, outcome)?;
        outcome.set(metrics::CHECKSUM, format!("{:016x}", self.run.model_mut().checksum()?));
        let run::Options { steps: last, checkpoint, .. } = self.run.options();
        if let Some(path) = checkpoint.as_ref().filter(|_| step < *last) {
            outcome.note(format!(
                "saved at step {step} of {last}; to continue, repeat the command with --restart {}",
                path.display()
            ));
        }
        Ok(())
    }
}
