//! The order of a search: a short look at every candidate, and only then a race of the best few.

use super::{FEWEST_FOR_INTERVAL, Sample, Verdict, is_behind, median, rank, steady_estimate};
use std::collections::HashSet;

/// The samples of a short look, if time allows.
const LOOK_SAMPLES: usize = 3;
/// Where samples are disturbed, a look or a race takes up to this many times as many.
const PATIENCE: usize = 3;
/// A look ends after a sample that is this many times the leader's.
const HOPELESS: f64 = 3.0;
/// Another start is searched if it is within this factor of the best one: other settings seldom win
/// back more.
const PROMISING: f64 = 1.5;
const MOST_STARTS: usize = 3;
/// A candidate whose look was within this factor of the best one may be a finalist.
const CLOSE: f64 = 1.3;
const MOST_FINALISTS: usize = 6;
/// A change must gain this factor, so that noise alone does not lead away from the default.
const WORTHWHILE: f64 = 1.02;
/// The passes of a race that stays close.
const RACE_PASSES: usize = 30;
/// A sample of a race lasts this share of the time that is left, up to so many seconds.
const SHARE_OF_A_SAMPLE: f64 = 0.001;
const LONGEST_SAMPLE: f64 = 0.05;

/// The seconds of a sample that decides between finalists, when `left` seconds of the budget remain.
///
/// Samples of a step or two favour whatever refills the caches soonest, which a real run never
/// needs. So the deciding samples are longer than those of a first look.
pub fn race_sample_seconds(left: f64) -> f64 {
    (left * SHARE_OF_A_SAMPLE).min(LONGEST_SAMPLE)
}

/// What a [`Search`] chooses from, and how it times a candidate.
///
/// Every method must give the same answer on all ranks. Those that return a `Result` may communicate.
pub trait Space {
    /// One way to do the work.
    type Candidate: Clone;
    /// A candidate that is set up.
    type Trial;
    /// What ends the search.
    type Error;

    /// Text that tells candidates apart.
    fn key(&self, candidate: &Self::Candidate) -> String;

    /// How many settings there are to vary.
    fn axes(&self) -> usize;

    /// The candidates that differ from `from` in the setting `axis` alone, the most promising first.
    fn along(
        &self,
        axis: usize,
        from: &Self::Candidate,
    ) -> Result<Vec<Self::Candidate>, Self::Error>;

    /// Sets a candidate up, and warms it up for samples of `seconds` or the shortest that can be
    /// timed. Returns `None` if the candidate cannot run.
    fn enter(
        &self,
        candidate: &Self::Candidate,
        seconds: f64,
    ) -> Result<Option<Self::Trial>, Self::Error>;

    /// Takes one sample. Returns `None` if the trial has failed.
    fn sample(&self, trial: &mut Self::Trial) -> Result<Option<Sample>, Self::Error>;

    /// Ends a trial. Returns text that is equal for candidates that ran the same code, or `None` if
    /// the trial failed or gave a wrong answer.
    fn leave(&self, trial: Self::Trial) -> Result<Option<String>, Self::Error>;

    /// The clock of the search's deadlines, in seconds.
    fn now(&self) -> Result<f64, Self::Error>;

    /// Whether a candidate is known not to run.
    fn is_refused(&self, candidate: &Self::Candidate) -> bool;

    /// Whether there is memory for the trials of all these candidates at once.
    fn fit_together(&self, _candidates: &[&Self::Candidate]) -> bool {
        true
    }

    /// Whether the search is to end now, with the best candidate so far.
    fn is_stopped(&self) -> bool {
        false
    }
}

/// A candidate that has been timed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Look<C> {
    /// The candidate.
    pub candidate: C,
    /// Its time over that of the default.
    pub ratio: f64,
    /// Its time by the clock, which drifts more than the ratio does.
    pub seconds: f64,
    /// Whether undisturbed samples gave the ratio.
    is_steady: bool,
    key: String,
    code: String,
}

/// The candidate that others are timed beside, so that the machine's drift cancels.
struct Leader<S: Space> {
    look: Look<S::Candidate>,
    /// `None` if two trials do not fit in memory. Then the leader's earlier time stands in.
    trial: Option<S::Trial>,
}

/// A search for the fastest candidate of a [`Space`]. All ranks make the same calls.
///
/// After [`begin`](Self::begin) come [`survey`](Self::survey), [`refine`](Self::refine) if time
/// allows, and [`choose`](Self::choose). Each takes the time at which it must end.
pub struct Search<'a, S: Space> {
    space: &'a S,
    starts: Vec<S::Candidate>,
    looks: Vec<Look<S::Candidate>>,
    /// The mean seconds to set up, warm up and end a trial, and to take a sample.
    trial_cost: f64,
    sample_cost: f64,
    candidates: usize,
    untried: usize,
}

impl<'a, S: Space> Search<'a, S> {
    /// Looks at the default, to learn what the search will cost. The default is the first of
    /// `starts` that runs. The others differ from it in ways that change what suits the remaining
    /// settings, such as the process grid.
    pub fn begin(space: &'a S, starts: Vec<S::Candidate>) -> Result<Self, S::Error> {
        let mut search = Self {
            space,
            starts: starts.clone(),
            looks: Vec::new(),
            trial_cost: 0.0,
            sample_cost: 0.0,
            candidates: 0,
            untried: 0,
        };
        for start in &starts {
            search.look(start, None, 1)?;
            if !search.looks.is_empty() {
                let all = [starts.clone(), search.changes(start)?].concat();
                search.candidates = 1 + search.unseen(all).len();
                break;
            }
        }
        Ok(search)
    }

    /// The candidates that have been timed, the default first. It is empty if none can run.
    pub fn looks(&self) -> &[Look<S::Candidate>] {
        &self.looks
    }

    /// How many starts and single changes there are, as far as is known.
    pub fn candidates(&self) -> usize {
        self.candidates
    }

    /// How many of them [`Self::survey`] had no time for.
    pub fn untried(&self) -> usize {
        self.untried
    }

    /// The mean seconds to set a candidate up, warm it up and end it.
    pub fn trial_seconds(&self) -> f64 {
        self.trial_cost
    }

    /// The least seconds in which every candidate gets a look.
    pub fn least_seconds(&self) -> f64 {
        // Two leaders are set up as well.
        (self.candidates + 2) as f64 * self.look_cost(1)
    }

    /// The seconds in which every candidate gets a full look.
    pub fn ample_seconds(&self) -> f64 {
        (self.candidates + 2) as f64 * self.look_cost(LOOK_SAMPLES)
    }

    /// Looks at every start, and at every single change of the best start.
    pub fn survey(&mut self, end: f64) -> Result<(), S::Error> {
        let Some(default) = self.looks.first().cloned() else { return Ok(()) };
        let later = self.candidates.saturating_sub(self.starts.len());
        self.untried = self.look_at(&default, self.starts.clone(), later, end)?;
        let best = self.best_of(&self.starts).unwrap_or(default);
        self.untried += self.look_at(&best, self.changes(&best.candidate)?, 0, end)?;
        self.candidates = self.looks.len() + self.untried;
        Ok(())
    }

    /// The best few starts, fastest first.
    pub fn promising_starts(&self) -> Vec<Look<S::Candidate>> {
        let mut starts = self.ranked(&self.starts);
        let best = starts.first().map_or(0.0, |best| best.ratio);
        starts.retain(|start| start.ratio <= PROMISING * best);
        starts.truncate(MOST_STARTS);
        starts
    }

    /// Looks at candidates of the caller's, and returns the fastest.
    pub fn fastest_of(
        &mut self,
        candidates: &[S::Candidate],
        end: f64,
    ) -> Result<Option<S::Candidate>, S::Error> {
        if let Some(leader) = self.promising_starts().first() {
            self.look_at(leader, candidates.to_vec(), 0, end)?;
        }
        Ok(self.best_of(candidates).map(|best| best.candidate))
    }

    /// On each promising start, combines the changes that helped, and looks at the single changes
    /// from there, since some pay only together. Returns whether there was time for all of that.
    pub fn refine(&mut self, end: f64) -> Result<bool, S::Error> {
        let mut left = 0;
        for start in self.promising_starts() {
            left += self.look_at(&start, self.changes(&start.candidate)?, 0, end)?;
            let mut helpful = Vec::new();
            for axis in 0..self.space.axes() {
                let best = self.best_of(&self.space.along(axis, &start.candidate)?);
                helpful.extend(best.filter(|best| gains(best, &start)).map(|best| (axis, best)));
            }
            helpful.sort_by(|a, b| a.1.ratio.total_cmp(&b.1.ratio));
            let Some((_, mut leader)) = helpful.first().cloned() else { continue };
            for &(axis, _) in &helpful[1..] {
                let varied = self.space.along(axis, &leader.candidate)?;
                left += self.look_at(&leader, varied.clone(), 0, end)?;
                leader =
                    self.best_of(&varied).filter(|best| gains(best, &leader)).unwrap_or(leader);
            }
            left += self.look_at(&leader, self.changes(&leader.candidate)?, 0, end)?;
        }
        Ok(left == 0)
    }

    /// Races the default and the best few of the candidates that are `allowed`. Returns the winner,
    /// unless no candidate runs.
    pub fn choose(
        &mut self,
        allowed: &dyn Fn(&S::Candidate) -> bool,
        end: f64,
    ) -> Result<Option<(S::Candidate, Verdict)>, S::Error> {
        // Of those that run the same code, the earliest stands for all.
        let (looks, mut codes) = (&self.looks, HashSet::new());
        let mut field: Vec<usize> = (0..looks.len())
            .filter(|&index| allowed(&looks[index].candidate) && codes.insert(&looks[index].code))
            .collect();
        let Some(&default) = field.first() else { return Ok(None) };
        let is_steady = field.iter().all(|&index| looks[index].is_steady);
        field.sort_by(|&a, &b| looks[a].ratio.total_cmp(&looks[b].ratio));
        let best = field[0];
        // A disturbed look rules nobody out.
        let is_close = |look: &Look<_>| look.ratio <= CLOSE * looks[best].ratio || !look.is_steady;
        field.retain(|&index| index != default && is_close(&looks[index]));
        let mut verdict = if field.is_empty() { Verdict::Best } else { Verdict::Unsure };
        let affordable = (end - self.space.now()?) / self.look_cost(FEWEST_FOR_INTERVAL);
        field.truncate(MOST_FINALISTS.min(affordable as usize).saturating_sub(1));
        field.insert(field.len().min(1), default);

        let mut left = vec![default, best];
        if field.len() > 1 && !self.space.is_stopped() {
            (left, verdict) = self.race(&field, end)?;
        }
        let weighed = |&index: &usize| {
            self.looks[index].ratio / if index == default { WORTHWHILE } else { 1.0 }
        };
        let winner = left.into_iter().min_by(|a, b| weighed(a).total_cmp(&weighed(b)));
        let verdict = if is_steady && self.untried == 0 { verdict } else { Verdict::Unsure };
        Ok(Some((self.looks[winner.unwrap_or(default)].candidate.clone(), verdict)))
    }

    /// Times as many of the looks `finalists` as fit in memory side by side, and drops the losers,
    /// until one is left or `end` nears. Corrects their ratios, and returns those that are left with
    /// the verdict on the fastest.
    fn race(&mut self, finalists: &[usize], end: f64) -> Result<(Vec<usize>, Verdict), S::Error> {
        let space = self.space;
        let seconds = race_sample_seconds(end - space.now()?);
        let candidates: Vec<_> = finalists.iter().map(|&at| &self.looks[at].candidate).collect();
        let mut runners = Vec::new();
        for (place, candidate) in candidates.iter().enumerate() {
            if place == 0 || space.fit_together(&candidates[..=place]) {
                runners.extend(space.enter(candidate, seconds)?.map(|trial| (place, trial)));
            }
        }
        let entered = runners.len();
        let mut samples = vec![Vec::new(); finalists.len()];
        let time = |samples: &[Sample]| steady_estimate(samples).map_or(f64::MAX, |e| e.median);
        let (mut random, mut before) = (fastrand::Rng::with_seed(0), space.now()?);
        for pass in 1..=PATIENCE * RACE_PASSES {
            random.shuffle(&mut runners);
            for (place, mut trial) in std::mem::take(&mut runners) {
                match space.sample(&mut trial)? {
                    Some(sample) => samples[place].push(sample),
                    None => {
                        space.leave(trial)?;
                        samples[place].clear();
                        continue;
                    }
                }
                runners.push((place, trial));
            }
            runners.sort_by(|a, b| time(&samples[a.0]).total_cmp(&time(&samples[b.0])));
            let Some(&(best, _)) = runners.first() else { break };
            runners.retain(|(place, _)| is_behind(&samples[*place], &samples[best]) != Some(true));
            let steady = samples[best].iter().filter(|sample| !sample.disturbed).count();
            let now = space.now()?;
            let is_hopeless = steady == 0 && pass >= RACE_PASSES;
            let is_over = runners.len() < 2 || steady >= RACE_PASSES || is_hopeless;
            if is_over || 2.0 * now - before > end || space.is_stopped() {
                break;
            }
            before = now;
        }

        let Some(&(best, _)) = runners.first() else { return Ok((Vec::new(), Verdict::Unsure)) };
        // The default keeps its ratio. It is the second finalist.
        let anchor = if samples[1].is_empty() { best } else { 1 };
        let scale = self.looks[finalists[anchor]].ratio / time(&samples[anchor]);
        for (&index, samples) in finalists.iter().zip(&samples).filter(|(_, s)| !s.is_empty()) {
            self.looks[index].seconds = time(samples);
            self.looks[index].ratio = scale * time(samples);
        }
        let rivals: Vec<&[Sample]> = runners.iter().map(|(place, _)| &*samples[*place]).collect();
        let verdict = if entered > 1 { rank(&rivals)[0].verdict } else { Verdict::Unsure };
        Ok((runners.iter().map(|(place, _)| finalists[*place]).collect(), verdict))
    }

    /// A look takes a sample of the leader beside each of its own.
    fn look_cost(&self, samples: usize) -> f64 {
        self.trial_cost + 2.0 * samples as f64 * self.sample_cost
    }

    /// What differs from `from` in one setting. The settings take turns, so that a short budget
    /// still tries the most promising values of each.
    fn changes(&self, from: &S::Candidate) -> Result<Vec<S::Candidate>, S::Error> {
        let mut changes = Vec::new();
        for axis in 0..self.space.axes() {
            changes.extend(self.space.along(axis, from)?.into_iter().enumerate());
        }
        changes.sort_by_key(|&(turn, _)| turn);
        Ok(changes.into_iter().map(|(_, change)| change).collect())
    }

    /// Those of `candidates` that may run and have had no look, each once.
    fn unseen(&self, mut candidates: Vec<S::Candidate>) -> Vec<S::Candidate> {
        let mut keys: HashSet<_> = self.looks.iter().map(|look| look.key.clone()).collect();
        candidates.retain(|one| !self.space.is_refused(one) && keys.insert(self.space.key(one)));
        candidates
    }

    /// The looks of `candidates`, fastest first.
    fn ranked(&self, candidates: &[S::Candidate]) -> Vec<Look<S::Candidate>> {
        let keys: HashSet<_> = candidates.iter().map(|one| self.space.key(one)).collect();
        let mut looks: Vec<_> =
            self.looks.iter().filter(|look| keys.contains(&look.key)).cloned().collect();
        looks.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        looks
    }

    fn best_of(&self, candidates: &[S::Candidate]) -> Option<Look<S::Candidate>> {
        self.ranked(candidates).into_iter().next()
    }

    /// Looks at `candidates` beside `leader`, while leaving time for `later` more looks before
    /// `end`. Returns the number that it had no time for.
    fn look_at(
        &mut self,
        leader: &Look<S::Candidate>,
        candidates: Vec<S::Candidate>,
        later: usize,
        end: f64,
    ) -> Result<usize, S::Error> {
        let (space, waiting) = (self.space, self.unseen(candidates));
        let (mut next_leader, mut leader) = (Some(leader.clone()), None::<Leader<S>>);
        for (done, candidate) in waiting.iter().enumerate() {
            let (left, time) = (waiting.len() - done, end - space.now()?);
            if time < self.look_cost(1) || space.is_stopped() {
                return Ok(left);
            }
            if let Some(look) = next_leader.take() {
                drop(leader.take());
                let fits = space.fit_together(&[&look.candidate; 2]);
                let trial = if fits { space.enter(&look.candidate, 0.0)? } else { None };
                leader = Some(Leader { look, trial });
            }
            let is_tight = time < 1.2 * (left + later) as f64 * self.look_cost(LOOK_SAMPLES);
            let ratio = leader.as_ref().map_or(0.0, |leader| leader.look.ratio);
            let look =
                self.look(candidate, leader.as_mut(), if is_tight { 1 } else { LOOK_SAMPLES })?;
            // A leader that is hopeless itself would use up the budget.
            next_leader = look.filter(|look| look.is_steady && HOPELESS * look.ratio < ratio);
        }
        Ok(0)
    }

    /// Takes a few short samples of a candidate, each beside one of the leader.
    fn look(
        &mut self,
        candidate: &S::Candidate,
        mut leader: Option<&mut Leader<S>>,
        wanted: usize,
    ) -> Result<Option<Look<S::Candidate>>, S::Error> {
        let (space, start) = (self.space, self.space.now()?);
        let Some(mut trial) = space.enter(candidate, 0.0)? else { return Ok(None) };
        let sampling_start = space.now()?;
        let (mut pairs, mut ratios) = (Vec::new(), Vec::new());
        while ratios.len() < wanted && pairs.len() < PATIENCE * wanted {
            let Some(own) = space.sample(&mut trial)? else { break };
            let theirs = match leader.as_deref_mut() {
                Some(Leader { trial, look }) => {
                    let earlier = Sample { seconds: look.seconds, disturbed: !look.is_steady };
                    trial.as_mut().map_or(Ok(None), |trial| space.sample(trial))?.unwrap_or(earlier)
                }
                None => own,
            };
            pairs.push([own, theirs]);
            ratios.extend(
                (!own.disturbed && !theirs.disturbed).then(|| own.seconds / theirs.seconds),
            );
            if ratios.first() > Some(&HOPELESS) || space.is_stopped() {
                break;
            }
        }
        let sampling = space.now()? - sampling_start;
        let code = space.leave(trial)?;
        let Some(code) = code.filter(|_| !pairs.is_empty()) else { return Ok(None) };

        let sides =
            if leader.as_ref().is_some_and(|leader| leader.trial.is_some()) { 2 } else { 1 };
        let mean = |old: f64, new: f64| old + (new - old) / (self.looks.len() + 1) as f64;
        self.trial_cost = mean(self.trial_cost, space.now()? - start - sampling);
        self.sample_cost = mean(self.sample_cost, sampling / (sides * pairs.len()) as f64);
        // A disturbance only lengthens a sample, so the shortest are the next best evidence.
        let least =
            |side: usize| pairs.iter().map(|pair| pair[side].seconds).fold(f64::MAX, f64::min);
        let ratio = median(&ratios).unwrap_or(least(0) / least(1));
        self.looks.push(Look {
            candidate: candidate.clone(),
            ratio: ratio * leader.map_or(1.0, |leader| leader.look.ratio),
            seconds: least(0),
            is_steady: !ratios.is_empty(),
            key: space.key(candidate),
            code,
        });
        Ok(self.looks.last().cloned())
    }
}

/// Whether `look` is worth leaving `leader` for.
fn gains<C>(look: &Look<C>, leader: &Look<C>) -> bool {
    look.code != leader.code && look.ratio * WORTHWHILE < leader.ratio
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::{Cell, RefCell};

    /// A machine with a simulated clock. A candidate is a start and the values of three settings.
    struct Simulated {
        clock: Cell<f64>,
        random: RefCell<fastrand::Rng>,
        /// The chance that a sample of a candidate is disturbed.
        load: fn(&[usize; 4]) -> f64,
    }

    const FASTEST: [usize; 4] = [1, 2, 3, 1];

    impl Space for Simulated {
        type Candidate = [usize; 4];
        type Trial = [usize; 4];
        type Error = ();

        fn key(&self, candidate: &[usize; 4]) -> String {
            format!("{candidate:?}")
        }

        fn axes(&self) -> usize {
            3
        }

        fn along(&self, axis: usize, from: &[usize; 4]) -> Result<Vec<[usize; 4]>, ()> {
            let with =
                |value| std::array::from_fn(|at| if at == axis + 1 { value } else { from[at] });
            Ok((0..4).map(with).collect())
        }

        fn enter(&self, candidate: &[usize; 4], _: f64) -> Result<Option<[usize; 4]>, ()> {
            Ok((candidate[1] != 1).then_some(*candidate))
        }

        fn sample(&self, trial: &mut [usize; 4]) -> Result<Option<Sample>, ()> {
            // The last setting pays only once the two before it are right.
            let gains = [trial[0] == 1, trial[1] == 2, trial[2] == 3, trial[1..] == FASTEST[1..]];
            let mut random = self.random.borrow_mut();
            let disturbed = random.f64() < (self.load)(trial);
            let noise = 1.0 + 0.01 * random.f64() + if disturbed { 5.0 } else { 0.0 };
            let seconds = noise * 0.8f64.powi(gains.iter().filter(|&&gain| gain).count() as i32);
            self.clock.set(self.clock.get() + seconds);
            Ok(Some(Sample { seconds, disturbed }))
        }

        fn leave(&self, trial: [usize; 4]) -> Result<Option<String>, ()> {
            Ok(Some(self.key(&trial)))
        }

        fn now(&self) -> Result<f64, ()> {
            Ok(self.clock.get())
        }

        fn is_refused(&self, _: &[usize; 4]) -> bool {
            false
        }
    }

    /// The choice, its verdict and the time taken.
    fn search(load: fn(&[usize; 4]) -> f64, end: f64) -> ([usize; 4], Verdict, f64) {
        let random = fastrand::Rng::with_seed(3).into();
        let space = Simulated { clock: 0.0.into(), random, load };
        let mut search = Search::begin(&space, vec![[0; 4], [1, 0, 0, 0]]).unwrap();
        search.survey(end).unwrap();
        search.refine(end).unwrap();
        let (choice, verdict) = search.choose(&|_| true, end).unwrap().unwrap();
        (choice, verdict, space.clock.get())
    }

    #[test]
    fn changes_that_pay_only_together_are_found() {
        let (choice, verdict, _) = search(|_| 0.0, 1e4);
        assert_eq!((choice, verdict), (FASTEST, Verdict::Best));
    }

    #[test]
    fn the_fastest_wins_though_most_of_its_samples_are_disturbed() {
        assert_eq!(search(|one| if *one == FASTEST { 0.7 } else { 0.1 }, 1e4).0, FASTEST);
    }

    #[test]
    fn a_search_with_no_undisturbed_sample_or_no_time_is_unsure() {
        assert_eq!(search(|_| 1.0, 1e5).1, Verdict::Unsure);
        let (_, verdict, seconds) = search(|_| 0.0, 12.0);
        assert!(verdict == Verdict::Unsure && seconds <= 12.0, "{verdict:?} in {seconds}");
    }
}
