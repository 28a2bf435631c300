//! The whole measurement, from calibration to the verdict, on a fake clock.

use std::cell::{Cell, RefCell};

use commlayer::measure::Verdict;
use commlayer::{Comm, InProcess};

use crate::launch::Session;
use crate::measure::{Bench, Experiment, Trial, default_samples, sample};
use crate::results::{Record, Status, rank, table};
use crate::workloads::prelude::*;
use crate::workloads::{Entry, entry};

const DONE: metrics::Metric<u64> = metrics::Metric::new("done");
const PAUSES_AT: metrics::Metric<Vec<u64>> = metrics::Metric::new("pauses_at");

thread_local! {
    static NOW: Cell<f64> = const { Cell::new(0.0) };
    /// How long the latest run was kept from running.
    static WAITED: Cell<f64> = const { Cell::new(0.0) };
    static RNG: RefCell<fastrand::Rng> = const { RefCell::new(fastrand::Rng::with_seed(0)) };
}

settings! {
    pub struct Fake {
        /// Seconds for an operation, times the rank plus one
        cost: f64 = number(),
        /// If given, the machine's speed drifts by a factor of three, runs jitter by up to 20%,
        /// one in ten is interrupted, and one set-up in ten is 10% slower for good
        noise: Option<f64> = number(),
        /// The chance that another process takes the core for 12 ms in each millisecond of a run
        load: Option<f64> = number(),
        /// The steps after which their cost repeats
        period: Option<u64> = count(),
        /// If given, it judges by the times of all its runs
        remembers: Option<f64> = number(),
        /// Makes it a simulation
        steps: Option<u64> = count(),
        common: Common,
    }
}

static FAKE: Entry = entry::<Fake>();

struct FakeJob {
    cost: f64,
    noisy: bool,
    remembers: bool,
    load: f64,
    period: u64,
    steps: Option<u64>,
    done: u64,
    pauses_at: Vec<u64>,
}

impl Workload for Fake {
    const NAME: &str = "fake";
    const ABOUT: &str = "Moves a fake clock";
    const OPERATION: &str = "step";

    fn resolve(&mut self, _: &Site, _: &Given) -> Result<u64> {
        Ok(0)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let unlucky = self.noise.is_some() && RNG.with_borrow_mut(|rng| rng.f64() < 0.1);
        let factor = if unlucky { 1.1 } else { (context.comm.rank() + 1) as f64 };
        Ok(Box::new(FakeJob {
            cost: self.cost * factor,
            noisy: self.noise.is_some(),
            remembers: self.remembers.is_some(),
            load: self.load.unwrap_or(0.0),
            period: self.period.unwrap_or(1),
            steps: self.steps,
            done: 0,
            pauses_at: Vec::new(),
        }))
    }
}

impl Job for FakeJob {
    fn length(&self) -> Length {
        self.steps.map_or(Length::Open, Length::Steps)
    }

    fn is_renewable(&self) -> bool {
        !self.remembers
    }

    fn period(&self) -> u64 {
        self.period
    }

    fn run(&mut self, operations: u64) -> Result<()> {
        let mut seconds = self.cost * operations as f64;
        if self.noisy {
            let (jitter, luck) = RNG.with_borrow_mut(|rng| (rng.f64(), rng.f64()));
            seconds *= (2.0 + (NOW.get() * 20.0).sin()) * (1.0 + 0.2 * jitter);
            seconds += if luck < 0.1 { 0.004 } else { 0.0 };
        }
        let is_hit = |_: &u64| RNG.with_borrow_mut(|rng| rng.f64()) < self.load;
        WAITED.set(0.012 * (0..(1e3 * seconds).ceil() as u64).filter(is_hit).count() as f64);
        NOW.set(NOW.get() + seconds + WAITED.get());
        self.done += operations;
        Ok(())
    }

    fn until_pause(&self) -> u64 {
        self.steps.map_or(u64::MAX, |_| 7 - self.done % 7)
    }

    fn pause(&mut self) -> Result<Flow> {
        self.pauses_at.push(self.done);
        NOW.set(NOW.get() + 0.001);
        Ok(Flow::Continue)
    }

    fn finish(&mut self, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        outcome.set(DONE, self.done);
        outcome.set(PAUSES_AT, self.pauses_at.clone());
        Ok(())
    }
}

fn launch(comm: &Comm, seed: u64, jobs: &[&[(&str, f64)]], samples: Option<usize>) -> Vec<Record> {
    NOW.set(seed as f64);
    RNG.set(fastrand::Rng::with_seed(seed));
    let session = Session::new(comm, true).unwrap();
    let mut bench = Bench::new(&session, seed).unwrap();
    bench.clock = Box::new(|| NOW.get());
    bench.waited = |_| WAITED.get();
    let start = |settings: &&[(&str, f64)]| {
        let mut config = Config::of_defaults(&FAKE.settings());
        config.set("threads", 1);
        settings.iter().for_each(|(name, value)| config.set(name, value));
        let experiment = Experiment { samples, ..Experiment::new(&FAKE, config, 0) };
        let mut trial = Trial::new(&bench, &experiment).unwrap();
        trial.warm_up(&bench, samples.unwrap_or(0)).unwrap();
        trial
    };
    let mut trials: Vec<Trial> = jobs.iter().map(start).collect();
    let passes = samples.unwrap_or(default_samples(&trials));
    sample(&bench, &mut trials, passes, &mut |_, _| ()).unwrap();
    trials.into_iter().map(|trial| trial.finish(&bench).unwrap().into()).collect()
}

/// In how many of 200 noisy launches each of two jobs is ranked behind.
fn times_behind(slowdown: f64) -> [usize; 2] {
    let mut behind = [0, 0];
    for seed in 0..200 {
        let job = |cost| [("cost", cost), ("noise", 1.0)];
        let mut records = launch(&Comm::solo(), seed, &[&job(1e-5), &job(1e-5 * slowdown)], None);
        records.iter_mut().for_each(|record| record.config.remove("cost"));
        records[1].repeat = 1;
        rank(&mut records);
        for (count, record) in behind.iter_mut().zip(records) {
            *count += usize::from(record.ranking.unwrap().verdict == Verdict::Behind);
        }
    }
    behind
}

#[test]
fn equal_jobs_tie_on_a_noisy_machine() {
    let behind = times_behind(1.0);
    assert!(behind[0] + behind[1] <= 10, "{behind:?}");
}

#[test]
fn a_job_slowed_by_a_fifth_is_ranked_behind() {
    let behind = times_behind(1.2);
    assert!(behind[0] == 0 && behind[1] >= 190, "{behind:?}");
}

#[test]
fn the_slowest_rank_sets_the_time_and_pauses_are_untimed() {
    let ranks = InProcess::new(3).run(|comm| launch(&comm, 0, &[&[("cost", 1e-6)]], Some(5)));
    let record = &ranks.unwrap()[0][0];
    let seconds = record.seconds.as_ref().unwrap();
    assert_eq!(seconds.samples.len(), 5);
    assert!((seconds.median / 3e-6 - 1.0).abs() < 1e-9, "{}", seconds.median);
    // So cheap a job is renewed for every sample, and counts only the last one and its lead-in.
    assert!(record.metrics.get(DONE).unwrap() as f64 * 3e-6 > 0.002, "samples are calibrated");
}

#[test]
fn a_job_that_judges_by_all_its_runs_is_not_renewed() {
    let jobs: [&[_]; 2] = [&[("cost", 1e-6)], &[("cost", 1e-6), ("remembers", 1.0)]];
    let records = launch(&Comm::solo(), 0, &jobs, Some(10));
    let seconds = |job: usize| records[job].metrics.get(DONE).unwrap() as f64 * 1e-6;
    assert!(seconds(0) < 3.0 * 0.002 && seconds(1) > 10.0 * 0.002);
}

#[test]
fn a_simulation_takes_exactly_its_steps_and_every_pause() {
    for steps in [0, 1, 2, 6, 41, 1000] {
        for samples in [None, Some(1), Some(5), Some(2000)] {
            let job = [("cost", 0.01), ("steps", steps as f64)];
            let record = &launch(&Comm::solo(), 0, &[&job], samples)[0];
            assert_eq!((record.status, record.metrics.get(DONE)), (Status::Ok, Some(steps)));
            let pauses = record.metrics.get(PAUSES_AT).unwrap();
            assert!((7..=steps).step_by(7).all(|step| pauses.contains(&step)));
            let taken = record.seconds.as_ref().map_or(0, |seconds| seconds.samples.len());
            if let Some(samples) = samples {
                assert_eq!(taken, samples.min(steps as usize - usize::from(steps > 1)));
            }
        }
    }
}

#[test]
fn a_simulation_takes_exactly_its_steps_whatever_its_period_and_speed() {
    for (steps, period) in [(21, 3), (2160, 12), (50, 7), (5, 12)] {
        for (samples, cost) in [(None, 1e-5), (None, 0.5), (Some(3), 1e-3), (Some(1), 1e-3)] {
            let job = [("cost", cost), ("steps", steps as f64), ("period", period as f64)];
            let record = &launch(&Comm::solo(), 0, &[&job], samples)[0];
            assert_eq!(record.metrics.get(DONE), Some(steps), "{job:?} in {samples:?} samples");
        }
    }
}

#[test]
fn a_busy_node_is_reported_and_ranks_no_equal_behind() {
    for (load, seed) in
        [0.0, 0.2, 0.5, 0.9].into_iter().flat_map(|load| (0..20).map(move |seed| (load, seed)))
    {
        let job: &[_] = &[("cost", 1e-5), ("load", load)];
        let mut records = launch(&Comm::solo(), seed, &[job; 4], None);
        records.iter_mut().enumerate().for_each(|(repeat, record)| record.repeat = repeat);
        rank(&mut records);
        assert!(records.iter().all(|row| row.ranking.unwrap().rank == 1), "{records:?}");
        assert_eq!(table::render(&records, None).contains("busy node"), load > 0.0);
        assert!(
            records
                .iter()
                .all(|row| (row.metrics.get(metrics::DISTURBED_SHARE) > Some(0.0)) == (load > 0.0))
        );
    }
}
