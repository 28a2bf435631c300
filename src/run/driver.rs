//! The run loop: a model's steps, and what falls due between them.

use std::fs::Permissions;
use std::time::Instant;

use super::backups::{NewRun, claim};
use super::interval::{record_due, steps_until_due};
use super::output::{Output, plot};
use super::{Options, Simulation, StopRequests, on_root, restart, spell_time, state};
use crate::io::checkpoint::Summary;
use crate::io::files::permissions;
use crate::io::{Date, Description, Header, Lock};
use crate::{Error, Result};

/// [`Run::to_end`] looks for a signal about this often.
const PAUSE_SECONDS: f64 = 0.1;

/// Whether a run goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// No signal has come.
    Continue,
    /// A signal has asked the run to stop, and its state is saved.
    Stop,
}

/// A model with its files. The methods that return a `Result` are collective, and fail on all
/// ranks or on none.
///
/// [`Self::to_end`] is the whole loop. A program with a loop of its own steps [`Self::model_mut`]
/// at most [`Self::until_pause`] times, calls [`Self::pause`], and ends with [`Self::finish`].
pub struct Run<S> {
    model: S,
    options: Options,
    description: Description,
    summary: Summary,
    output: Option<Output>,
    /// The step of the checkpoint that this run wrote last.
    saved: Option<u64>,
    /// The step whose state was last found fit to be written.
    verified: u64,
    /// How many values of the first state are not finite, as those under a mask may be.
    masked: u64,
    /// Those of the checkpoint that was there at the start, which may have become a backup.
    permissions: Option<Permissions>,
    signals: Option<StopRequests>,
    locks: Vec<Lock>,
}

impl<S: Simulation> Run<S> {
    /// Gives the model its first state, from a checkpoint or from files if `options` name any, and
    /// begins the output. On rank 0, `say` gets each line that the user should see.
    pub fn start(mut model: S, mut options: Options, mut say: impl FnMut(&str)) -> Result<Self> {
        let (comm, mut description) = (model.comm().clone(), model.describe());
        let say = &mut |line: &str| {
            if comm.rank() == 0 {
                say(line);
            }
        };
        let Options { steps, output_every, checkpoint_every, plot_field, .. } = &options;
        let has_files = [&options.restart, &options.output, &options.plot, &options.checkpoint]
            .map(Option::is_some);
        let plan = (steps, output_every, checkpoint_every, plot_field, has_files, description.dt);
        comm.require_same("the options of a run", &plan)?;
        options.check()?;
        check(&description, &options)?;
        let signals = options.checkpoint.as_ref().map(|_| StopRequests::listen()).transpose();
        let signals = comm.agree(signals)?;
        let locks = on_root(&comm, || claim(&options, say))?.unwrap_or_default();

        let (mut summary, changes_parameters) =
            first_state(&mut model, &description, &options, say)?;
        (description.origin, description.levels) = (summary.origin.clone(), summary.levels.clone());
        let (dt, step) = (description.dt, summary.step);
        let was_off_schedule = summary.output_every.is_some_and(|old| !record_due(step, dt, old));
        summary.output_every = options.output_every.or(summary.output_every);
        summary.checkpoint_every = options.checkpoint_every.or(summary.checkpoint_every);
        options.output_every = options.output.as_ref().and(summary.output_every);
        options.checkpoint_every = options.checkpoint.as_ref().and(summary.checkpoint_every);
        model.check()?;
        model.verify()?;
        let masked = state::non_finite_values(&mut model)?;
        let header = Header {
            description: description.clone(),
            start: summary.start,
            settings: serde_json::json!(summary.settings).to_string(),
            simulation_id: summary.id.clone(),
        };
        let [output_permissions, permissions] = [&options.output, &options.checkpoint]
            .map(|path| path.as_deref().filter(|_| comm.rank() == 0).and_then(permissions));
        let new_run = NewRun {
            options: &options,
            summary: &summary,
            header: &header,
            changes_parameters,
            was_off_schedule,
        };
        let kept = on_root(&comm, || new_run.make_room(say))?.unwrap_or_default();
        let kept = comm.broadcast(0, &kept)?;
        let open = |path| Output::open(&comm, path, &header, &kept, output_permissions);
        let output = options.output.as_deref().map(open).transpose()?;

        let is_uneven = |every: &f64| (every / dt - (every / dt).round()).abs() > 1e-6;
        if let Some(every) = options.output_every.filter(is_uneven) {
            say(&format!(
                "note: dt = {dt} s does not divide output-every = {every} s, so each record comes \
                 at the first step after its time; for even records, choose a step that divides it"
            ));
        }
        let mut run = Self {
            model,
            options,
            description,
            summary,
            output,
            saved: None,
            verified: step,
            masked,
            permissions,
            signals,
            locks,
        };
        // The last run may have been killed between its checkpoint and the record of that step.
        if kept.is_empty() || run.is_due(run.options.output_every) {
            run.record()?;
        }
        Ok(run)
    }

    /// Steps the model until its last step or a signal, and finishes. It gives [`Flow::Stop`] if a
    /// signal ended it.
    pub fn to_end(&mut self) -> Result<Flow> {
        let (mut flow, mut most) = (Flow::Continue, 1);
        while flow == Flow::Continue && self.steps_left() > 0 {
            let (steps, start) = (self.until_pause().min(most), Instant::now());
            (0..steps).try_for_each(|_| self.model.step())?;
            let seconds = self.model.comm().reduce(start.elapsed().as_secs_f64(), f64::max)?;
            most =
                ((steps as f64 * PAUSE_SECONDS / seconds) as u64).clamp(1, 10 * most.min(1 << 30));
            flow = self.pause()?;
        }
        self.finish().map(|()| flow)
    }

    /// The model.
    pub fn model(&self) -> &S {
        &self.model
    }

    /// The model, to step it or to ask for its diagnostics.
    pub fn model_mut(&mut self) -> &mut S {
        &mut self.model
    }

    /// What the model said of itself, with the origin and the levels of the files that it read.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The options that it started with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The steps until the end.
    pub fn steps_left(&self) -> u64 {
        self.options.steps.saturating_sub(self.model.steps())
    }

    /// How many steps may be taken before the next [`Self::pause`].
    pub fn until_pause(&self) -> u64 {
        let (step, dt) = (self.model.steps(), self.description.dt);
        let intervals = [self.options.output_every, self.options.checkpoint_every];
        let until_due =
            intervals.into_iter().flatten().map(|every| steps_until_due(step, dt, every));
        until_due.fold(self.steps_left(), u64::min)
    }

    /// Checks the model, writes what is due, and saves the state if any rank has had a signal.
    pub fn pause(&mut self) -> Result<Flow> {
        self.model.check()?;
        let stops = self.is_asked_to_stop()?;
        // The checkpoint goes first: after SIGTERM there may be only a second left.
        if stops || self.is_due(self.options.checkpoint_every) {
            self.save()?;
        }
        if self.is_due(self.options.output_every) {
            self.record()?;
        }
        Ok(if stops { Flow::Stop } else { Flow::Continue })
    }

    /// Writes the last checkpoint, the last record and the map, and lets go of the files.
    ///
    /// A run that a signal has stopped adds no record, so that its restart gives the same output as
    /// a run that never stopped.
    pub fn finish(&mut self) -> Result<()> {
        self.model.check()?;
        self.verify()?;
        self.save()?;
        if self.steps_left() == 0 || !self.is_asked_to_stop()? {
            self.record()?;
        }
        if let Some(output) = self.output.take() {
            output.close(self.model.comm())?;
        }
        if let Some(path) = &self.options.plot {
            let name = self.options.plot_field.as_ref().unwrap_or(&self.description.fields[0].name);
            plot(path, name, &mut self.model, &self.description)?;
        }
        self.locks.clear();
        self.signals = None;
        Ok(())
    }

    fn is_due(&self, every: Option<f64>) -> bool {
        every.is_some_and(|every| record_due(self.model.steps(), self.description.dt, every))
    }

    fn is_asked_to_stop(&self) -> Result<bool> {
        self.signals.as_ref().map_or(Ok(false), |signals| signals.agreed(self.model.comm()))
    }

    /// Fails unless the state is fit to be written.
    fn verify(&mut self) -> Result<()> {
        let step = self.model.steps();
        if self.verified == step {
            return Ok(());
        }
        self.model.verify()?;
        if state::non_finite_values(&mut self.model)? > self.masked {
            let Description { model, dt, .. } = &self.description;
            return Err(Error::Failed(format!(
                "{model} blew up: its state is not finite at step {step}; start again with a \
                 smaller dt than {dt} s"
            )));
        }
        self.verified = step;
        Ok(())
    }

    fn record(&mut self) -> Result<()> {
        self.verify()?;
        self.output.iter_mut().try_for_each(|output| output.add(&mut self.model, &self.description))
    }

    fn save(&mut self) -> Result<()> {
        self.verify()?;
        let step = Some(self.model.steps());
        if let Some(path) = self.options.checkpoint.as_ref().filter(|_| self.saved != step) {
            let kept = (self.model.comm().rank() == 0).then(|| permissions(path)).flatten();
            restart::save(path, &mut self.model, &self.summary, kept.or(self.permissions.take()))?;
            self.saved = step;
        }
        Ok(())
    }
}

/// Refuses, before any work, what would otherwise fail only at the end.
fn check(description: &Description, options: &Options) -> Result<()> {
    let Description { model, dt, planet, parameters, fields, .. } = description;
    planet.check()?;
    if !(*dt > 0.0 && parameters.iter().chain([dt]).all(|value| value.is_finite())) {
        return Err(Error::Input(format!("{model} needs a dt above 0 and finite parameters")));
    }
    if fields.is_empty() && (options.output.is_some() || options.plot.is_some()) {
        return Err(Error::Input(format!("{model} describes no fields to write or to plot")));
    }
    let found = options.plot_field.as_deref().map(|name| description.find(name)).transpose();
    found.map(drop).map_err(|why| Error::Input(format!("plot-field: {why}")))
}

/// Collective. Sets the first state. Gives what the run's checkpoints will say, and whether a
/// restart changes the model's parameters.
fn first_state(
    model: &mut impl Simulation,
    description: &Description,
    options: &Options,
    say: &mut dyn FnMut(&str),
) -> Result<(Summary, bool)> {
    let Description { dt, planet, .. } = *description;
    let mut summary = Summary {
        model: description.model.clone(),
        problem: description.problem.clone(),
        step: model.steps(),
        settings: options.settings.clone(),
        planet,
        parameters: Some(description.parameters.clone()),
        origin: description.origin.clone(),
        id: String::new(),
        levels: description.levels.clone(),
        start: Date::default(),
        output_every: None,
        checkpoint_every: None,
        time_unit: description.time_unit.clone(),
    };
    if summary.dt() != Some(dt) {
        summary.settings.insert("dt".into(), dt.into());
    }
    if let Some(path) = &options.restart {
        let saved = restart::load(path, model, options.steps)?;
        let Summary { step, origin, .. } = &saved;
        let time = spell_time(description.seconds(*step), description.time_unit.as_deref());
        say(&format!("continuing {origin} from step {step} ({time}) to step {}", options.steps));
        let mut pairs = saved.parameters.iter().flatten().zip(&description.parameters);
        let changes_parameters = pairs.any(|(old, new)| old != new);
        let Summary { settings, parameters, time_unit, .. } = summary;
        return Ok((Summary { settings, parameters, time_unit, ..saved }, changes_parameters));
    }
    #[cfg(feature = "netcdf")]
    if let Some(request) = &options.initial {
        super::initial::load(request, model, &mut summary, say)?;
    }
    // The id takes a pass over the whole state, so it is made only if a file will hold it.
    if options.output.is_some() || options.checkpoint.is_some() {
        let constants = [dt, planet.radius, planet.rotation, planet.gravity];
        let numbers = constants.iter().chain(&description.parameters);
        let bytes: Vec<u8> = numbers.flat_map(|number| number.to_le_bytes()).collect();
        summary.id = format!("{:016x}{:08x}", state::hash(model)?, crc32fast::hash(&bytes));
    }
    Ok((summary, false))
}
