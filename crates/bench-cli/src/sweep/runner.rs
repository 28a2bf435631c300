//! Running a sweep: like with like, in batches that fit in memory, saved as they finish.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use serde_json::json;

use super::plan::{Plan, plan};
use super::{Flags, Request, paths, resume};
use crate::error::{Error, Result};
use crate::files;
use crate::launch::{self, Session};
use crate::measure::{self, Bench, Experiment, State, Trace, Trial};
use crate::results::{Record, ResultFile, Seconds, Sink, Status, groups, sections, table};
use crate::settings::{Role, key};
use crate::units::{counted, format_bytes};
use crate::workloads::RunSettings;

/// The most jobs alive at once. Each holds communicators and windows, of which MPI has few.
const MOST_ALIVE: usize = 48;
/// A batch takes no more jobs once it will last this long.
const BATCH_SECONDS: f64 = 30.0;
/// The samples of a batch are saved this often, for a kill that gives no warning.
const SAMPLES_AT_RISK: Duration = Duration::from_secs(2);
/// The files are rewritten after every batch until they hold this many records.
const ALWAYS_SAVED: usize = 200;
/// From then on, a sweep works at least this many times as long as it saves.
const WORK_PER_SAVE: u32 = 10;

struct Runner<'a> {
    bench: &'a Bench<'a>,
    sink: Sink<'a>,
    /// By the index of their experiments. Those of rank 0 are the ones kept.
    records: BTreeMap<usize, Record>,
    experiments: usize,
    stopped: bool,
    next_save: Instant,
}

/// Collective: runs what `requests` ask for, and gives the exit status.
pub fn run(session: &Session, requests: Result<Vec<Request>>, flags: &Flags) -> Result<u8> {
    let mut _locks = Vec::new();
    let (Plan { experiments, notes }, id, inputs, finished) = session.on_root(|| {
        let requests = requests?;
        let plan = plan(&requests, session)?;
        paths::check_outputs(&plan.experiments, &flags.to, flags.source.as_deref())?;
        if !flags.dry_run {
            _locks = flags.to.lock()?;
        }
        let id = resume::sweep_id(&requests, &session.machine, flags.seed());
        let inputs = flags.to.json.as_ref().map(|_| resume::input_hashes(&plan.experiments));
        let inputs = inputs.unwrap_or_default();
        let finished = match flags.to.json.as_deref().filter(|_| flags.resume) {
            Some(path) => resume::finished(path, &id, &inputs, &plan.experiments)?,
            None => None,
        };
        Ok((plan, id, inputs, finished))
    })?;
    let (resumes, finished) = (finished.is_some(), finished.unwrap_or_default());
    let done = finished.iter().filter(|(_, record)| !record.stopped).count();
    if !finished.is_empty() {
        session.progress.say(&format!(
            "resuming: {done} of {} are done",
            counted(experiments.len(), "experiment")
        ));
    }
    notes.iter().for_each(|note| session.progress.say(&format!("note: {note}")));
    let mut records: BTreeMap<_, _> = finished.into_iter().collect();
    let (skipped, pending): (Vec<_>, Vec<_>) = (experiments.iter())
        .filter(|experiment| records.get(&experiment.index).is_none_or(|record| record.stopped))
        .partition(|experiment| experiment.skip.is_some());
    if flags.dry_run {
        return session.on_root(|| dry_run(&pending, &skipped, !records.is_empty(), flags));
    }
    records
        .extend(skipped.iter().map(|experiment| (experiment.index, Record::planned(experiment))));

    let mut bench = Bench::new(session, flags.seed())?;
    (bench.resumes, bench.overwrites) = (resumes, flags.overwrite);
    bench.trace = flags
        .to
        .trace
        .as_ref()
        .map(|_| RefCell::new(Trace::new(pending.len(), session.comm.size())));
    let file = ResultFile { sweep: id, inputs, ..flags.result_file(&session.machine) };
    let sink = Sink::new(file, &flags.to);
    let mut runner = Runner {
        bench: &bench,
        sink,
        records,
        experiments: experiments.len(),
        stopped: false,
        next_save: Instant::now(),
    };
    if !pending.is_empty() {
        session.warn_of_debug_build();
        runner.save()?;
    }
    let rivals = |experiment: &&Experiment| {
        format!("{} {:?}", Record::planned(experiment).key(&[Role::Problem]), experiment.samples)
    };
    for group in groups(pending, rivals) {
        runner.run_group(group.into())?;
    }
    runner.close(&experiments)
}

impl Runner<'_> {
    fn run_group(&mut self, mut queue: VecDeque<&Experiment>) -> Result<()> {
        let mut timed_apart = false;
        while !queue.is_empty() && !self.stopped {
            let mut trials = self.next_batch(&mut queue)?;
            let passes = trials.first().and_then(|trial| trial.experiment.samples);
            let passes = passes.unwrap_or_else(|| measure::default_samples(&trials));
            let passes = passes - resume::carry_samples(&mut trials, &self.records, passes);
            if let Some(first) = trials.first().filter(|_| !self.stopped) {
                let (name, mut saved) = (first.experiment.workload.name, Instant::now());
                let finished = self.finished() as f64;
                measure::sample(self.bench, &mut trials, passes, &mut |trials, done| {
                    self.report(name, finished + done * trials.len() as f64);
                    if saved.elapsed() > SAMPLES_AT_RISK {
                        self.save_samples(trials);
                        saved = Instant::now();
                    }
                })?;
            }
            self.stopped |= trials.iter().any(|trial| trial.state == State::Stopped);
            if self.stopped {
                // A launcher may kill the ranks before their jobs are verified.
                self.save_samples(&trials);
            }
            timed_apart |=
                queue.iter().any(|next| !paths::writes_files(next)) && !trials.is_empty();
            // After a stop, every job that has something to show gets a row, and stays pending.
            let has_result = |trial: &Trial| match trial.state {
                State::Broken(_) => true,
                State::Stopped if trial.is_simulation() => true,
                State::Stopped | State::Running => !trial.samples.is_empty(),
            };
            for trial in trials.into_iter().filter(|trial| !self.stopped || has_result(trial)) {
                let index = trial.experiment.index;
                let mut record = Record::from(trial.finish(self.bench)?);
                record.stopped = self.stopped && record.status == Status::Ok;
                if timed_apart && record.status == Status::Ok {
                    record.notes.push(
                        "these methods were timed in several batches, so a drift in the \
                         machine's speed may favour one batch"
                            .into(),
                    );
                }
                self.records.insert(index, record);
            }
            self.bench.session.comm.collect()?;
            self.save()?;
            self.stopped |= self.bench.signal()?.is_some();
        }
        Ok(())
    }

    /// Sets up and warms up as many of `queue` as may be alive together.
    fn next_batch(&mut self, queue: &mut VecDeque<&Experiment>) -> Result<Vec<Trial>> {
        let (mut trials, mut retry) = (Vec::<Trial>::new(), Vec::new());
        let (mut memory, mut seconds) = (0, 0.0);
        let most = queue.len().div_ceil(queue.len().div_ceil(MOST_ALIVE));
        while let Some(&experiment) = queue.front() {
            memory += experiment.memory;
            let alone = paths::writes_files(experiment);
            let full = trials.len() == most
                || memory > self.bench.session.memory / 2
                || seconds > BATCH_SECONDS;
            if !trials.is_empty() && (full || alone) {
                break;
            }
            queue.pop_front();
            self.report(experiment.workload.name, self.finished() as f64);
            match Trial::new(self.bench, experiment) {
                Ok(mut trial) => {
                    trial.warm_up(self.bench, experiment.samples.unwrap_or(0))?;
                    seconds += trial.cost(experiment.samples.unwrap_or(measure::FEWEST_SAMPLES));
                    self.stopped = trial.state == State::Stopped;
                    trials.push(trial);
                    if alone || self.stopped {
                        break;
                    }
                }
                Err(fatal @ Error::Fatal(_)) => return Err(fatal),
                // The jobs that are alive may hold what it lacks, such as shared memory.
                Err(Error::Skip(_)) if !trials.is_empty() => retry.push(experiment),
                Err(error) => {
                    drop(self.records.insert(experiment.index, Record::refused(experiment, &error)))
                }
            }
        }
        retry.into_iter().rev().for_each(|experiment| queue.push_front(experiment));
        Ok(trials)
    }

    fn finished(&self) -> usize {
        self.records.values().filter(|record| !record.stopped).count()
    }

    /// `done` is counted in experiments.
    fn report(&self, workload: &str, done: f64) {
        let doing = format!("{workload}, experiment {} of {}", done as usize + 1, self.experiments);
        self.bench.session.progress.update(done / self.experiments as f64, &doing);
    }

    fn update_file(&mut self) {
        self.sink.file.results = self.records.values().cloned().collect();
        self.sink.file.pending = self.experiments - self.finished();
    }

    /// If the files cannot be written, the sweep ends, and still shows what it has measured.
    fn save(&mut self) -> Result<()> {
        self.stopped |= self.bench.session.on_root(|| Ok(self.write_files().is_err()))?;
        Ok(())
    }

    /// Saves what the live jobs have measured so far. Not collective.
    fn save_samples(&mut self, trials: &[Trial]) {
        if !self.bench.session.is_root() {
            return;
        }
        let is_sound =
            |trial: &&Trial| !matches!(trial.state, State::Broken(_)) && !trial.samples.is_empty();
        for Trial { experiment, samples, .. } in trials.iter().filter(is_sound) {
            let record = Record {
                stopped: true,
                seconds: Seconds::of(samples),
                notes: vec![
                    "this row was saved while it ran, before its answer was verified".into(),
                ],
                ..Record::planned(experiment)
            };
            self.records.insert(experiment.index, record);
        }
        // A failure shows again at the end of the batch, where all ranks can act on it.
        let _ = self.write_files();
    }

    fn write_files(&mut self) -> Result<()> {
        let (start, to) = (Instant::now(), self.sink.to);
        if start < self.next_save || (to.json.is_none() && to.csv.is_none()) {
            return Ok(());
        }
        self.update_file();
        let saved = self.sink.save(false);
        if self.records.len() > ALWAYS_SAVED {
            self.next_save = start + start.elapsed() * (1 + WORK_PER_SAVE);
        }
        saved
    }

    fn close(mut self, experiments: &[Experiment]) -> Result<u8> {
        let session = self.bench.session;
        session.progress.clear();
        let trace = self
            .bench
            .trace
            .as_ref()
            .map(|trace| trace.borrow().gather(&session.comm, &short_names(experiments)));
        let trace = trace.transpose()?.flatten();
        // Any signal to a run with a checkpoint is a planned stop too.
        let saves = experiments.iter().any(|one| one.config.has(key!(RunSettings.checkpoint).name));
        let interruption = self.bench.interruption()?.filter(|_| !saves);
        session.on_root(|| {
            self.update_file();
            let status = self.sink.close(session.quiet)?;
            if let Some((path, text)) = self.sink.to.trace.as_ref().zip(trace) {
                files::write_or_print(path, &text)?;
            }
            if self.sink.file.pending > 0 {
                launch::tell(&format!(
                    "stopped early, with {} unfinished",
                    counted(self.sink.file.pending, "experiment")
                ));
                return Ok(interruption.unwrap_or(status));
            }
            Ok(status)
        })
    }
}

/// Names each experiment by its workload and the settings in which it differs from the others.
fn short_names(experiments: &[Experiment]) -> Vec<String> {
    let records: Vec<_> = experiments.iter().map(Record::planned).collect();
    let varying: HashMap<_, _> =
        sections(&records).iter().map(|section| (section.workload(), section.varying())).collect();
    let name = |row: &Record| {
        format!("{} {}", row.workload, row.describe(varying[&*row.workload].iter().copied()))
    };
    records.iter().map(name).collect()
}

/// Lists what would run, and writes nothing.
fn dry_run(
    pending: &[&Experiment],
    skipped: &[&Experiment],
    resumed: bool,
    flags: &Flags,
) -> Result<u8> {
    let records: Vec<Record> =
        pending.iter().chain(skipped).map(|experiment| Record::planned(experiment)).collect();
    if pending.is_empty() && !resumed {
        return Err(Sink::nothing_can_run(&records));
    }
    let mut text = String::new();
    for section in sections(&records[..pending.len()]) {
        text += &format!("{}: {}\n", section.workload(), section.constants());
        let rows = section.rows().map(|row| row.describe(section.varying()));
        text.extend(rows.filter(|row| !row.is_empty()).map(|row| format!("  {row}\n")));
    }
    text.extend(
        table::reasons(&records, Status::Skipped).iter().map(|line| format!("skipped {line}\n")),
    );
    let memory = pending.iter().map(|experiment| experiment.memory).max().unwrap_or(0);
    text += &format!(
        "{} to run, {} skipped; the largest needs {} on each rank\n",
        counted(pending.len(), "experiment"),
        skipped.len(),
        format_bytes(memory)
    );
    flags.to.show(&text, false)?;
    if flags.to.json.as_deref().is_some_and(files::is_dash) {
        let (planned, results) = records.split_at(pending.len());
        let entry = |row: &Record| json!({"workload": row.workload, "config": row.config});
        let planned: Vec<_> = planned.iter().map(entry).collect();
        launch::print(&format!(
            "{:#}\n",
            json!({"format": 1, "planned": planned, "results": results})
        ))?;
    }
    Ok(0)
}
