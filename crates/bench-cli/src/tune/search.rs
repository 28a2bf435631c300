//! The order of the search: a short look at every candidate, and only then a race of the best few.

use std::collections::HashSet;

use serde_json::json;

use super::space::{Candidate, Space};
use super::timer::{Cost, LOOK_SAMPLES, Seen, Timer};
use crate::error::Result;
use crate::results::{Record, Status, UNTRIED};
use crate::stats::FEWEST_FOR_INTERVAL;

/// Another layout is searched if its default is within this factor of the best one: other
/// methods seldom win back more.
const PROMISING: f64 = 1.5;
const MOST_LAYOUTS: usize = 3;
/// A candidate whose look was within this factor of the best one may be a finalist.
const CLOSE: f64 = 1.3;
const MOST_FINALISTS: usize = 6;
/// A change must gain this factor, so that noise alone does not lead away from the default.
const WORTHWHILE: f64 = 1.02;

/// The search for the best way to solve one problem.
pub struct Search<'a> {
    timer: &'a Timer<'a>,
    space: &'a Space,
    /// The default, then its methods on each other layout.
    starts: Vec<Candidate>,
    /// Those that have had their look. Ratios are to the time of the first.
    seen: Vec<Seen>,
    /// The mean cost of those.
    cost: Cost,
    /// How many layouts and single changes there are, as far as is known.
    pub candidates: usize,
    /// How many of them the budget left no time for.
    pub untried: usize,
    /// Whether it left no time to combine the changes that helped, or for other layouts.
    pub stopped_short: bool,
}

impl<'a> Search<'a> {
    /// Collective: looks at the default, to learn what the search will cost.
    pub fn begin(timer: &'a Timer, space: &'a Space, starts: Vec<Candidate>) -> Result<Self> {
        let (mut seen, mut cost) = (Vec::new(), Cost::default());
        for start in &starts {
            if let Some(first) = timer.look(start, None, 1)? {
                (seen, cost) = (vec![first.0], first.1);
                break;
            }
        }
        let mut search = Self {
            timer,
            space,
            starts,
            seen,
            cost,
            candidates: 0,
            untried: 0,
            stopped_short: false,
        };
        if let Some(first) = search.seen.first() {
            let changes = space.changes(&first.candidate, timer.bench.session)?;
            search.candidates = 1 + search.unseen([&search.starts[..], &changes].concat()).len();
        }
        Ok(search)
    }

    pub fn tried(&self) -> usize {
        self.seen.len()
    }

    /// The seconds that the rows at the end take with this many samples.
    fn confirming(&self, samples: usize) -> f64 {
        (2 + self.space.workload.references.len()) as f64 * self.cost.of_confirming(samples)
    }

    /// The seconds in which every candidate gets a look of this many samples, and the choice is
    /// confirmed.
    pub fn needs(&self, samples: usize) -> f64 {
        // Two leaders are set up as well.
        (self.candidates + 2) as f64 * self.cost.of_look(samples)
            + self.confirming(FEWEST_FOR_INTERVAL)
    }

    /// Those of `candidates` that may run and have had no look, each once.
    fn unseen(&self, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
        let mut keys: HashSet<_> = self.seen.iter().map(|seen| seen.candidate.key()).collect();
        candidates.retain(|one| self.timer.refusal(one).is_none() && keys.insert(one.key()));
        candidates
    }

    fn find(&self, candidate: &Candidate) -> Option<&Seen> {
        let key = candidate.key();
        self.seen.iter().find(|seen| seen.candidate.key() == key)
    }

    /// Those of `candidates` that have had a look, fastest first.
    fn ranked(&self, candidates: &[Candidate]) -> Vec<Seen> {
        let mut seen: Vec<Seen> = candidates.iter().filter_map(|c| self.find(c)).cloned().collect();
        seen.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        seen
    }

    /// Looks at `candidates` beside `leader`, while leaving time for `later` more looks before
    /// `end`. Gives the number that it had no time for.
    fn survey(
        &mut self,
        leader: &Seen,
        candidates: &[Candidate],
        later: usize,
        end: f64,
    ) -> Result<usize> {
        let (waiting, mut beside) = (self.unseen(candidates.to_vec()), None);
        for (done, index) in self.timer.bench.shuffled(waiting.len()).into_iter().enumerate() {
            let (left, time) = (waiting.len() - done, end - self.timer.bench.elapsed()?);
            if time < self.cost.of_look(1) || self.timer.stopped() {
                return Ok(left);
            }
            let is_tight = time < 1.2 * (left + later) as f64 * self.cost.of_look(LOOK_SAMPLES);
            if beside.is_none() {
                beside = Some(self.timer.lead(leader)?);
            }
            let samples = if is_tight { 1 } else { LOOK_SAMPLES };
            if let Some((seen, cost)) =
                self.timer.look(&waiting[index], beside.as_mut(), samples)?
            {
                self.seen.push(Seen { ratio: seen.ratio * leader.ratio, ..seen });
                let mean = |old: f64, new: f64| old + (new - old) / self.seen.len() as f64;
                self.cost.fixed = mean(self.cost.fixed, cost.fixed);
                self.cost.short_sample = mean(self.cost.short_sample, cost.short_sample);
            }
        }
        Ok(0)
    }

    /// Joins the change of each method that helped `leader` most, and looks at the single changes
    /// from there, since some pay only together. Gives the number that it had no time for.
    fn combine(&mut self, leader: &Seen, end: f64) -> Result<usize> {
        let (space, session) = (self.space, self.timer.bench.session);
        let mut helpful = Vec::new();
        for axis in &space.axes {
            let best =
                self.ranked(&space.along(axis, &leader.candidate, session)?).into_iter().next();
            let helps =
                |best: &Seen| best.code != leader.code && best.ratio * WORTHWHILE < leader.ratio;
            helpful.extend(best.filter(helps).map(|best| (axis, best.candidate)));
        }
        let joined = space.joined(&leader.candidate, &helpful, session)?;
        let left = self.survey(leader, &joined, 0, end)?;
        let best = helpful.into_iter().map(|(_, best)| best).chain(joined).collect::<Vec<_>>();
        let Some(best) = self.ranked(&best).into_iter().next() else { return Ok(left) };
        Ok(left + self.survey(&best, &space.changes(&best.candidate, session)?, 0, end)?)
    }

    /// Collective: searches until `deadline`, and gives the records that confirm the choice.
    pub fn run(&mut self, deadline: f64) -> Result<Vec<Record>> {
        let (timer, space, starts) = (self.timer, self.space, self.starts.clone());
        let (bench, session) = (timer.bench, timer.bench.session);
        let Some(first) = self.seen.first().cloned() else {
            let refusal = starts.first().and_then(|default| timer.refusal(default));
            return Ok(refusal.into_iter().filter(|row| row.status == Status::Skipped).collect());
        };

        // Every layout, and every single change on the best of them.
        let end = deadline - self.confirming(FEWEST_FOR_INTERVAL);
        let later = self.candidates.saturating_sub(starts.len());
        self.untried = self.survey(&first, &starts, later, end)?;
        let mut layouts = self.ranked(&starts);
        let best_layout = layouts[0].clone();
        let changes = space.changes(&best_layout.candidate, session)?;
        self.untried += self.survey(&best_layout, &changes, 0, end)?;
        self.candidates = self.seen.len() + self.untried;

        // The rest is optional, and leaves time for the race and for more samples at the end.
        let now = bench.elapsed()?;
        let race_end = end - self.confirming(20).min(0.4 * (end - now).max(0.0));
        let looks_end = now + 0.6 * (race_end - now);
        layouts.retain(|layout| layout.ratio <= PROMISING * best_layout.ratio);
        layouts.truncate(MOST_LAYOUTS);
        let mut labelled = vec![("default", starts[0].clone())];
        let mut barred = HashSet::new();
        for reference in space.workload.references {
            let layouts: Vec<_> = layouts.iter().map(|seen| seen.candidate.clone()).collect();
            let all = space.reference(reference, &layouts, session)?;
            if !space.is_open() {
                barred.extend(self.unseen(all.clone()).iter().map(Candidate::key));
            }
            self.survey(&best_layout, &all, 0, looks_end)?;
            let best = self.ranked(&all).into_iter().map(|seen| seen.candidate).chain(all).next();
            labelled.extend(best.map(|best| (reference.name, best)));
        }
        for layout in &layouts {
            let changes = space.changes(&layout.candidate, session)?;
            let left =
                self.survey(layout, &changes, 0, looks_end)? + self.combine(layout, looks_end)?;
            self.stopped_short |= left > 0;
        }

        labelled.insert(0, ("opt", self.choose(&barred, race_end)?));
        let mut records = timer.confirm(&labelled, deadline)?;
        for record in &mut records {
            match record.label.as_deref() {
                Some("opt") => self.describe_search(record),
                // Limits are for the choice.
                _ => record.drop_limits(),
            }
        }
        Ok(records)
    }

    /// Races the best few, unless they are `barred` because they leave the user's own lists.
    fn choose(&self, barred: &HashSet<String>, end: f64) -> Result<Candidate> {
        // Of those that run the same code, the earliest stands for all.
        let mut codes = HashSet::new();
        let allowed = self.seen.iter().filter(|seen| !barred.contains(&seen.candidate.key()));
        let mut field: Vec<&Seen> = allowed.filter(|seen| codes.insert(&seen.code)).collect();
        let default = field[0];
        field.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        let best = field[0];
        let time = end - self.timer.bench.elapsed()?;
        let affordable = (time / self.cost.of_look(FEWEST_FOR_INTERVAL)) as usize;
        field.retain(|seen| seen.ratio <= CLOSE * best.ratio && seen.code != default.code);
        field.truncate(MOST_FINALISTS.min(affordable).saturating_sub(1));
        field.insert(field.len().min(1), default);

        let finalists: Vec<&Candidate> = field.iter().map(|seen| &seen.candidate).collect();
        let mut times = vec![(default, default.ratio), (best, best.ratio)];
        if finalists.len() > 1 && !self.timer.stopped() {
            let placed = self.timer.race(&finalists, end)?;
            times = placed.into_iter().map(|(index, time)| (field[index], time)).collect();
        }
        let weighed = |&(seen, time): &(&Seen, f64)| {
            if seen.code == default.code { time / WORTHWHILE } else { time }
        };
        let winner = times.iter().min_by(|a, b| weighed(a).total_cmp(&weighed(b)));
        Ok(winner.map_or(default, |(seen, _)| seen).candidate.clone())
    }

    /// Adds to the record of the choice what was looked at, and what was not.
    fn describe_search(&self, opt: &mut Record) {
        let first = &self.seen[0].candidate.experiment.config;
        let entry = |seen: &Seen| {
            let config = seen.candidate.experiment.config.iter();
            let changed = config.filter(|(name, value)| first.value(name) != Some(value));
            let changes: serde_json::Map<_, _> =
                changed.map(|(name, value)| (name.into(), value.clone())).collect();
            json!({"changes": changes, "ratio": seen.ratio})
        };
        opt.metrics.insert("candidates".into(), self.seen.iter().map(entry).collect());
        opt.metrics.insert(UNTRIED.into(), self.untried.into());
    }
}
