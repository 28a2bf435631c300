//! One live job, and the samples taken of it.

mod calibration;

use commlayer::measure::{Calibration, Lap, Sample, Stopwatch, steady_estimate};
use commlayer::{Comm, ProfileMode};

use super::{Bench, Experiment};
use crate::error::{Error, Result, agree};
use crate::metrics::{self, Mean, Phases};
use crate::workloads::{Buffers, Common, Flow, Job, Length, Outcome, Timing};

/// A sample lasts at least this many seconds: long beside the clock's step and the barrier's
/// skew, and short beside the drift of a shared machine.
const SAMPLE_SECONDS: f64 = 0.002;
/// A simulation pauses about this often, so that it sees a signal soon.
const PAUSE_SECONDS: f64 = 0.1;
/// Steps of a simulation after which its data is back in the caches.
const LONGEST_LEAD_IN: u64 = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Running,
    /// A signal has asked to end the sweep.
    Stopped,
    Broken(Error),
}

/// Every method that takes the bench is collective, and fails only on a fatal error.
pub struct Trial {
    pub experiment: Experiment,
    pub state: State,
    pub samples: Vec<Sample>,
    job: Box<dyn Job>,
    comm: Comm,
    length: Length,
    cold: bool,
    put_threads: usize,
    /// The fraction by which runs are slowed on purpose.
    handicap: f64,
    mode: ProfileMode,
    /// Operations done, warm-up too.
    done: u64,
    calibration: Calibration,
    stopwatch: Stopwatch,
    /// The sum of the samples.
    sampled: Lap,
    /// The latest estimate of the wall time of an operation, the same on every rank.
    pace: f64,
    /// The wall time of the latest pause, likewise.
    pause: f64,
    /// The wall time of the first set-up, likewise.
    set_up: f64,
    totals: Totals,
}

/// What came of a trial.
pub struct Measured {
    pub experiment: Experiment,
    /// The job's metrics and notes, or why it broke.
    pub outcome: Result<Outcome>,
    pub samples: Vec<Sample>,
    /// Whether a signal ended it before its last step.
    pub stopped: bool,
}

/// This rank's sums over the samples.
#[derive(Default)]
struct Totals {
    operations: u64,
    seconds: f64,
    messages: u64,
    internode_messages: u64,
    bytes: u64,
    phases: Phases,
    /// The time in the transport of the rank that spent least there in each run. The other ranks
    /// wait for that one, so this is what communication costs without their idling.
    least_wait: f64,
}

/// One or more timed runs, on the slowest rank.
#[derive(Clone, Copy, Default)]
struct Stretch {
    operations: u64,
    /// The time that the job reports.
    seconds: f64,
    /// The time by the clock.
    lap: Lap,
    /// The time spent flushing the caches.
    flush: f64,
}

/// Holds the place of a job that is being replaced.
struct Retired;

impl Job for Retired {
    fn run(&mut self, _: u64) -> Result<()> {
        Err(Error::failed("the job was retired"))
    }

    fn finish(&mut self, _: &Timing, _: &mut Outcome) -> Result<()> {
        self.run(0)
    }
}

/// Collective: the largest of each value over the ranks.
fn largest<const N: usize>(comm: &Comm, own: [f64; N]) -> Result<[f64; N]> {
    let all = comm.reduce_each(&own, f64::max)?;
    Ok(std::array::from_fn(|index| all[index]))
}

impl Trial {
    /// Sets the job up. Fails on every rank alike if it cannot be.
    pub fn new(bench: &Bench, experiment: &Experiment) -> Result<Self> {
        let (config, workload) = (&experiment.config, experiment.workload);
        let common: Common = config.read()?;
        let context = bench.context(common.replicas, common.threads.unwrap_or(1))?;
        if experiment.uses_shmem() {
            // A job may plan on a part of the ranks, but OpenSHMEM starts only on all.
            bench.session.comm.start_shmem()?;
        }
        let start = bench.elapsed()?;
        let job = agree(&bench.session.comm, workload.set_up(config, &context))?;
        let mode = match (&bench.trace, workload.has_phases) {
            (Some(_), _) => ProfileMode::Trace,
            (None, true) => ProfileMode::Totals,
            (None, false) => ProfileMode::Off,
        };
        let threads = context.comm.threads().clone();
        let stopwatch = Stopwatch::new(&bench.session.comm.with_threads(threads)?);
        Ok(Self {
            experiment: experiment.clone(),
            state: State::Running,
            samples: Vec::new(),
            length: job.length(),
            job,
            comm: context.comm,
            cold: common.buffers == Buffers::Cold,
            put_threads: common.put_threads,
            handicap: common.handicap.unwrap_or(0.0) / 100.0,
            mode,
            done: 0,
            calibration: Calibration::new(SAMPLE_SECONDS),
            stopwatch,
            sampled: Lap::default(),
            pace: f64::INFINITY,
            pause: 0.0,
            set_up: bench.elapsed()? - start,
            totals: Totals::default(),
        })
    }

    /// Whether a simulation has too few steps left for a whole sample and its lead-in.
    fn is_spent(&self) -> bool {
        self.state == State::Running && self.left() < self.calibration.operations() * 3 / 2
    }

    /// Puts a simulation back at its first step, keeping its samples.
    fn start_again(&mut self, bench: &Bench) -> Result<()> {
        // The old job goes first, since both may not fit in memory.
        self.job = Box::new(Retired);
        match Self::new(bench, &self.experiment) {
            Ok(fresh) => {
                (self.job, self.done) = (fresh.job, 0);
                self.advance(bench, u64::from(self.left() > 1), false)?;
            }
            Err(error) => self.break_off(error)?,
        }
        Ok(())
    }

    /// Verifies the job, and replaces it by a new one in other memory.
    fn renew(&mut self, bench: &Bench) -> Result<()> {
        let fresh = match Self::new(bench, &self.experiment) {
            Ok(fresh) => fresh.job,
            // There is no room for two.
            Err(Error::Skip(_)) => return Ok(()),
            Err(error) => return self.break_off(error),
        };
        let mut old = std::mem::replace(&mut self.job, fresh);
        let timing = Timing { median: self.median() };
        match agree(&bench.session.comm, old.finish(&timing, &mut Outcome::default())) {
            Ok(()) => {
                self.advance(bench, self.calibration.operations().div_ceil(2), false).map(drop)
            }
            Err(error) => self.break_off(error),
        }
    }

    /// Ends the trial with this error, and passes a fatal one on.
    fn break_off(&mut self, error: Error) -> Result<()> {
        if let Error::Fatal(_) = error {
            return Err(error);
        }
        self.state = State::Broken(error);
        Ok(())
    }

    fn median(&self) -> Option<f64> {
        steady_estimate(&self.samples).map(|estimate| estimate.median)
    }

    /// A note, if its ranks and threads outnumber the cores.
    pub fn crowding(&self, bench: &Bench) -> Option<String> {
        bench.session.crowding(self.comm.threads().count().max(self.put_threads))
    }

    /// Whether it is a simulation, whose samples are the parts of one run.
    pub fn is_simulation(&self) -> bool {
        matches!(self.length, Length::Steps(_))
    }

    /// The operations that may still be done.
    pub fn left(&self) -> u64 {
        match self.length {
            _ if self.state != State::Running => 0,
            Length::Steps(steps) => steps - self.done,
            Length::Open | Length::Batches(_) => u64::MAX,
        }
    }

    fn needs_lead_in(&self) -> bool {
        !self.cold && self.calibration.lead_in(self.pace) > 0
    }

    /// How many samples its steps are good for: of six steps each, or of two if that makes few.
    pub fn room_for_samples(&self) -> usize {
        let limited = self.state == State::Running && self.needs_lead_in();
        if limited { (self.left() / 6).max((self.left() / 2).min(15)) as usize } else { usize::MAX }
    }

    /// Takes one of the `remaining` samples. Those of a simulation use up its steps.
    pub fn sample(&mut self, bench: &Bench, remaining: usize) -> Result<()> {
        let Length::Steps(_) = self.length else { return self.brief_sample(bench) };
        let steps = self.left().div_ceil(remaining as u64);
        let lead_in = if self.needs_lead_in() { ((steps + 1) / 3).min(LONGEST_LEAD_IN) } else { 0 };
        self.time(bench, lead_in, steps - lead_in).map(|stretch| self.keep(stretch))
    }

    /// Does the steps of a simulation that its samples have left. So the sampler decides only which
    /// steps are timed, and never which are done.
    pub fn complete(&mut self, bench: &Bench) -> Result<()> {
        let steps = if self.is_simulation() { self.left() } else { 0 };
        self.advance(bench, steps, false).map(drop)
    }

    /// Takes a sample of the calibrated length. A simulation that has used up its steps starts again.
    pub fn brief_sample(&mut self, bench: &Bench) -> Result<()> {
        let is_due = self.calibration.is_renewal_due(self.samples.len(), self.pace, self.set_up);
        if is_due && self.length == Length::Open && self.job.is_renewable() && self.left() > 0 {
            self.renew(bench)?;
        }
        loop {
            if self.is_spent() {
                self.start_again(bench)?;
            }
            let operations = self.calibration.operations();
            let lead_in = match self.length {
                Length::Batches(_) => 0,
                _ if !self.needs_lead_in() || self.left() < 2 => 0,
                Length::Steps(_) => operations.min(self.left()).div_ceil(2),
                Length::Open => self.calibration.lead_in(self.pace),
            };
            let stretch = self.time(bench, lead_in, operations)?;
            if self.calibrate(stretch) || self.state != State::Running {
                self.keep(stretch);
                return Ok(());
            }
        }
    }

    fn keep(&mut self, Stretch { operations, seconds, lap, .. }: Stretch) {
        if operations > 0 {
            let (seconds, disturbed) = (seconds / operations as f64, lap.is_disturbed());
            self.samples.push(Sample { seconds, disturbed });
            self.sampled += lap;
        }
    }

    /// The untimed `lead_in` brings back into the caches what other trials pushed out.
    fn time(&mut self, bench: &Bench, lead_in: u64, operations: u64) -> Result<Stretch> {
        let (period, left) = (self.job.period(), self.left());
        let (lead_in, operations) = match left - left % period {
            _ if period == 1 => (lead_in, operations),
            // A part of a period is timed only if there is nothing better.
            0 if self.samples.is_empty() => (0, left),
            0 => (left, 0),
            whole => {
                let operations = operations.next_multiple_of(period).min(whole);
                (lead_in.min(left - operations), operations)
            }
        };
        self.advance(bench, lead_in, false)?;
        self.advance(bench, operations, true)
    }

    /// Does up to this many operations, pausing where the job needs it.
    fn advance(&mut self, bench: &Bench, operations: u64, counted: bool) -> Result<Stretch> {
        let end = self.done + operations.min(self.left());
        let mut sum = Stretch::default();
        while self.done < end && self.state == State::Running {
            let longest = match self.length {
                _ if self.cold => 1,
                Length::Steps(_) => (PAUSE_SECONDS / self.pace) as u64,
                Length::Open | Length::Batches(_) => u64::MAX,
            };
            let run = (end - self.done).min(longest).min(self.job.until_pause()).max(1);
            match self.run(bench, run, counted) {
                Ok(Stretch { operations, seconds, lap, flush }) => {
                    sum.operations += operations;
                    sum.seconds += seconds;
                    sum.lap += lap;
                    sum.flush += flush;
                }
                Err(error) => self.break_off(error)?,
            }
        }
        Ok(sum)
    }

    /// One timed run and the pause after it.
    fn run(&mut self, bench: &Bench, operations: u64, counted: bool) -> Result<Stretch> {
        let (world, now, profiler) =
            (&bench.session.comm, &bench.clock, self.comm.profiler().clone());
        let flush_start = now();
        if self.cold {
            bench.flush_caches(self.comm.threads());
        }
        let flush = now() - flush_start;
        let sent = profiler.traffic();
        self.stopwatch.start()?;
        profiler.set_mode(self.mode);
        let start = now();
        let result = self.job.run(operations);
        let worked = now() - start;
        let mut measured = worked;
        while measured < worked * (1.0 + self.handicap) {
            measured = now() - start;
        }
        let waited = (bench.waited)(&self.stopwatch);
        let profile = profiler.take();
        profiler.set_mode(ProfileMode::Off);
        agree(world, result)?;

        if counted {
            let (totals, traffic) = (&mut self.totals, profiler.traffic());
            totals.operations += operations;
            totals.seconds += measured;
            totals.messages += traffic.messages - sent.messages;
            totals.internode_messages += traffic.internode_messages - sent.internode_messages;
            totals.bytes += traffic.bytes - sent.bytes;
            profile.totals.iter().for_each(|(name, seconds)| totals.phases.add(name, *seconds));
        }
        let is_traced = counted || matches!(self.length, Length::Steps(_));
        if let Some(trace) = bench.trace.as_ref().filter(|_| is_traced) {
            trace.borrow_mut().add(self.experiment.index, start, measured, &profile);
        }
        let stretch = if measured > worked { measured / worked } else { 1.0 };
        let own = [
            self.job.seconds(worked) * stretch,
            measured,
            waited,
            flush,
            -profile.seconds(Phases::WAIT),
        ];
        let [seconds, measured, waited, flush, least_wait] = largest(world, own)?;
        self.totals.least_wait -= if counted { least_wait } else { 0.0 };
        self.done += operations;
        self.pace = (measured + flush) / operations as f64;
        let pause_start = now();
        let flow = agree(world, self.job.pause())?;
        // Ranks may see a signal at different pauses.
        let stops = flow == Flow::Stop || bench.stops_trials && bench.signals.received().is_some();
        let [pause, stop] = largest(world, [now() - pause_start, f64::from(stops)])?;
        self.pause = pause;
        if stop > 0.0 {
            self.state = State::Stopped;
        }
        Ok(Stretch { operations, seconds, lap: Lap::new(measured, waited), flush })
    }

    /// Verifies the job and ends it.
    pub fn finish(mut self, bench: &Bench) -> Result<Measured> {
        let mut outcome = match self.state.clone() {
            State::Broken(error) => Err(error),
            State::Running | State::Stopped => self.outcome(bench),
        };
        match &mut outcome {
            Ok(outcome) => {
                outcome.notes.extend(self.crowding(bench));
                if !self.samples.is_empty() {
                    outcome.set(metrics::DISTURBED_SHARE, self.sampled.disturbed_share());
                }
                if bench.trace.is_some() {
                    outcome.note("tracing was on, which slows short operations");
                }
            }
            Err(fatal @ Error::Fatal(_)) => return Err(fatal.clone()),
            Err(_) => {}
        }
        let stopped = self.state == State::Stopped;
        Ok(Measured { experiment: self.experiment, outcome, samples: self.samples, stopped })
    }

    fn outcome(&mut self, bench: &Bench) -> Result<Outcome> {
        let (world, totals) = (&bench.session.comm, &self.totals);
        let has_phases = self.experiment.workload.has_phases && totals.operations > 0;
        let per_operation = |sum: f64| sum / totals.operations as f64;
        let (timing, mut outcome) = (Timing { median: self.median() }, Outcome::default());
        agree(world, self.job.finish(&timing, &mut outcome))?;
        if totals.operations > 0 {
            let most = |sum| world.reduce(sum, u64::max);
            let traffic = [
                (metrics::MESSAGES, most(totals.messages)?),
                (metrics::BYTES_SENT, most(totals.bytes)?),
                (
                    metrics::INTERNODE_MESSAGES,
                    world.reduce(totals.internode_messages, |a, b| a + b)?,
                ),
            ];
            // A job that bypasses the profiler has set these itself.
            for (metric, sum) in traffic {
                if !outcome.metrics.has(metric) {
                    outcome.set(metric, Mean(per_operation(sum as f64)));
                }
            }
        }
        if has_phases {
            let (mut own, mut phases) = (totals.phases.clone(), Phases::default());
            own.add("other", (totals.seconds - own.total()).max(0.0));
            for (name, seconds) in world.gather_values(0, &own.0)?.unwrap_or_default().concat() {
                phases.add(&name, per_operation(seconds) / world.size() as f64);
            }
            let phases = Phases(world.broadcast_value(0, Some(&phases.0))?);
            let (pack, wait) = (phases.seconds(Phases::PACK), phases.seconds(Phases::WAIT));
            outcome.set(metrics::COMMUNICATION_SHARE, (pack + wait) / phases.total());
            outcome.set(metrics::IDLE_SECONDS, (wait - per_operation(totals.least_wait)).max(0.0));
            outcome.set(metrics::PHASE_SECONDS, phases);
        }
        Ok(outcome)
    }
}
