//! Tunes one problem: shares its time between the search, the reference methods and the confirmation.

use std::collections::HashSet;

use commlayer::measure::{FEWEST_FOR_INTERVAL, Look, Search};

use super::space::Candidate;
use super::timer::Timer;
use crate::error::Result;
use crate::metrics;
use crate::results::{Record, Status, groups};

/// How many of the next best candidates are named.
const RUNNERS_UP: usize = 3;

pub struct Problem<'a> {
    timer: &'a Timer<'a>,
    /// The default, then its methods on each other layout.
    starts: Vec<Candidate>,
    pub search: Search<'a, Timer<'a>>,
    /// Whether the budget left no time to combine the changes that helped, or for other layouts.
    pub stopped_short: bool,
    /// The rows that confirm the choice.
    pub rows: Vec<Record>,
    /// The next best candidates that have no row, each with its time over that of the choice.
    pub runners_up: Vec<(Record, f64)>,
}

impl<'a> Problem<'a> {
    /// Collective: looks at the default, to learn what the search will cost.
    pub fn begin(timer: &'a Timer, starts: Vec<Candidate>) -> Result<Self> {
        let search = Search::begin(timer, starts.clone())?;
        let (rows, runners_up) = Default::default();
        Ok(Self { timer, starts, search, stopped_short: false, rows, runners_up })
    }

    /// The seconds that the rows at the end take with this many samples, and one to warm up.
    fn confirming(&self, samples: usize) -> f64 {
        let row = self.search.trial_seconds() + (1 + samples) as f64 * self.timer.whole_sample();
        (2 + self.timer.space.workload.references.len()) as f64 * row
    }

    /// The least seconds in which every candidate gets a look, and the choice is confirmed.
    pub fn least_seconds(&self) -> f64 {
        self.search.least_seconds() + self.confirming(FEWEST_FOR_INTERVAL)
    }

    /// The same with a full look at every candidate.
    pub fn ample_seconds(&self) -> f64 {
        self.search.ample_seconds() + self.confirming(FEWEST_FOR_INTERVAL)
    }

    /// Whether all candidates were tried, and all ran the same code.
    pub fn has_no_choice(&self) -> bool {
        let codes = self.search.looks().iter().map(|look| self.timer.code(&look.candidate));
        self.search.untried() == 0 && codes.collect::<HashSet<_>>().len() == 1
    }

    /// Collective: searches until `deadline`, and fills in the rows that confirm the choice.
    pub fn run(&mut self, deadline: f64) -> Result<()> {
        let (timer, space, session) = (self.timer, self.timer.space, self.timer.bench.session);
        if self.search.looks().is_empty() {
            let refusal = self.starts.first().and_then(|default| timer.refusal(default));
            self.rows.extend(refusal.filter(|row| row.status == Status::Skipped));
            return Ok(());
        }
        let end = deadline - self.confirming(FEWEST_FOR_INTERVAL);
        self.search.survey(end)?;

        // The rest is optional, and leaves time for the race and for more samples at the end.
        let now = timer.bench.elapsed()?;
        let race_end = end - self.confirming(20).min(0.4 * (end - now).max(0.0));
        let looks_end = now + 0.6 * (race_end - now);
        let layouts = self.search.promising_starts().into_iter().map(|look| look.candidate);
        let layouts: Vec<Candidate> = layouts.collect();
        let mut labelled = vec![("default", self.starts[0].clone())];
        // A reference method may not win if it leaves the user's own lists.
        let mut barred = HashSet::new();
        for reference in space.workload.references {
            let all = space.reference(reference, &layouts, session)?;
            if !space.is_open() {
                let seen = |key: &String| {
                    self.search.looks().iter().any(|look| look.candidate.key() == *key)
                };
                barred.extend(all.iter().map(Candidate::key).filter(|key| !seen(key)));
            }
            let best = self.search.fastest_of(&all, looks_end)?.or(all.into_iter().next());
            labelled.extend(best.map(|best| (reference.name, best)));
        }
        self.stopped_short = !self.search.refine(looks_end)?;

        let allowed = |candidate: &Candidate| !barred.contains(&candidate.key());
        let Some((choice, _)) = self.search.choose(&allowed, race_end)? else { return Ok(()) };
        labelled.insert(0, ("opt", choice));
        self.find_runners_up(&labelled, &allowed);
        self.confirm(&labelled, deadline)
    }

    /// Candidates that run the same code are timed once, so that no configuration gets two times.
    fn confirm(&mut self, labelled: &[(&str, Candidate)], deadline: f64) -> Result<()> {
        let alike = groups(labelled, |(_, candidate)| self.timer.code(candidate));
        let distinct: Vec<&Candidate> = alike.iter().map(|group| &group[0].1).collect();
        for (record, group) in self.timer.confirm(&distinct, deadline)?.into_iter().zip(alike) {
            for (label, candidate) in group {
                let config = candidate.experiment.config.clone();
                let mut row = Record { label: Some(label.to_string()), config, ..record.clone() };
                match *label {
                    "opt" => self.describe_search(&mut row),
                    // Limits are for the choice.
                    _ => row.drop_limits(),
                }
                self.rows.push(row);
            }
        }
        Ok(())
    }

    fn find_runners_up(
        &mut self,
        labelled: &[(&str, Candidate)],
        allowed: &dyn Fn(&Candidate) -> bool,
    ) {
        let code = |candidate| self.timer.code(candidate);
        let mut looks: Vec<_> = self.search.looks().iter().collect();
        looks.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        let chosen = looks.iter().find(|look| look.candidate.key() == labelled[0].1.key());
        let unit = chosen.map_or(1.0, |look| look.ratio);
        let mut named: HashSet<_> = labelled.iter().map(|(_, candidate)| code(candidate)).collect();
        looks.retain(|look| allowed(&look.candidate) && named.insert(code(&look.candidate)));
        let entry =
            |look: &&Look<Candidate>| (self.timer.describe(&look.candidate), look.ratio / unit);
        self.runners_up = looks.iter().take(RUNNERS_UP).map(entry).collect();
    }

    /// Adds to the record of the choice what was looked at, and what was not.
    fn describe_search(&self, opt: &mut Record) {
        let looks = self.search.looks();
        let first = &looks[0].candidate.experiment.config;
        let entry = |look: &Look<Candidate>| {
            let config = look.candidate.experiment.config.iter();
            let changed = config.filter(|(name, value)| first.value(name) != Some(value));
            let changes: serde_json::Map<_, _> =
                changed.map(|(name, value)| (name.into(), value.clone())).collect();
            metrics::Candidate { changes, ratio: look.ratio }
        };
        opt.config = opt.used_config();
        opt.metrics.set(metrics::CANDIDATES, Vec::from_iter(looks.iter().map(entry)));
        opt.metrics.set(metrics::UNTRIED, self.search.untried());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::launch::Session;
    use crate::measure::Bench;
    use crate::sweep::file;
    use crate::tune::space::Space;

    #[test]
    fn a_hopeless_default_loses() {
        let text = "workload = 'halo'\nwords = 64\nthreads = 1\ntransport = 'shared'\n\
                    overlap = 'none'\nmapping = 'row'\nhandicap = [1000, 0, 900]";
        let request = file::parse("test", text).unwrap().requests.remove(0);
        let session = Session::new(&commlayer::Comm::solo(), true).unwrap();
        let mut bench = Bench::new(&session, 0).unwrap();
        // The clock moves only when it is read, so a run takes one tick and its handicap.
        let now = Cell::new(0.0);
        bench.clock = Box::new(move || now.replace(now.get() + 0.003));
        bench.waited = |_| 0.0;

        let space = Space::of_each_problem(&request, &session).unwrap().remove(0);
        let timer = Timer::new(&bench, &space, 3600.0, Some(6));
        let mut problem = Problem::begin(&timer, space.starts(&session).unwrap()).unwrap();
        problem.run(3600.0).unwrap();
        let row = |label| problem.rows.iter().find(|row| row.label.as_deref() == Some(label));
        let handicaps = ["default", "opt"].map(|label| row(label).unwrap().show("handicap"));
        assert_eq!(handicaps, ["1000", "0"]);
    }
}
