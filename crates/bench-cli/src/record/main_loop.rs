//! Finds the step of a program's main loop among its rounds.

use std::collections::{BTreeMap, BTreeSet};

/// A stretch that repeats is a loop's step if the loop has at least this share of the run.
const LEAST_SHARE: f64 = 0.3;
/// A loop inside another is the main one if it has this much of the outer one's share, and if it
/// runs for this many steps at a time. The rest is then occasional work, such as output.
const INNER_SHARE: f64 = 0.75;
const INNER_STEPS: usize = 10;
/// A loop of fewer steps than this must also have half that share of the rounds alone. Otherwise it is
/// one heavy phase of a program that does many things.
const FEW_STEPS: usize = 10;
/// Repeats are looked for at this many places.
const PLACES: usize = 24;

/// What the search needs of a round.
pub struct Mark {
    /// Equal for rounds that differ at most in their sizes, and for those that do not differ at all.
    pub shape: u64,
    pub exact: u64,
    pub bytes: f64,
    pub seconds: f64,
    pub has_messages: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loop {
    /// The first round of its longest unbroken run, and the rounds of that run and of a step.
    pub first: usize,
    longest: usize,
    pub rounds: usize,
    /// How many steps there are in all, in how many runs.
    pub steps: usize,
    runs: usize,
    /// Its shares of all rounds, bytes and seconds.
    shares: [f64; 3],
}

impl Loop {
    fn share(&self) -> f64 {
        self.shares.iter().sum::<f64>() / 3.0
    }
}

/// Steps whose sizes repeat too are preferred, since one routine may serve several exchanges.
pub fn find(marks: &[Mark]) -> Option<Loop> {
    let [exact, alike] = [|mark: &Mark| mark.exact, |mark: &Mark| mark.shape]
        .map(|key| choose(marks, loops(marks, key)));
    let share = |found: Option<Loop>| found.map_or(0.0, |found| found.share());
    let found = if share(exact) >= INNER_SHARE * share(alike) { exact } else { alike };
    let is_phase = |found: &Loop| found.steps < FEW_STEPS && found.shares[0] < LEAST_SHARE / 2.0;
    found.filter(|found| found.share() >= LEAST_SHARE && !is_phase(found))
}

/// `loops` are in the order of their lengths.
fn choose(marks: &[Mark], loops: Vec<Loop>) -> Option<Loop> {
    let widest = *loops.iter().max_by(|a, b| a.share().total_cmp(&b.share()))?;
    let has_messages =
        |found: &Loop| marks[found.first..][..found.rounds].iter().any(|mark| mark.has_messages);
    loops.into_iter().find(|inner| {
        let is_main = inner.steps >= INNER_STEPS * inner.runs
            && inner.share() >= INNER_SHARE * widest.share()
            && inner.shares[1] >= INNER_SHARE * widest.shares[1]
            && has_messages(inner) == has_messages(&widest);
        is_main || *inner == widest
    })
}

/// Every stretch that comes twice in a row somewhere, with all its runs.
fn loops(marks: &[Mark], key: fn(&Mark) -> u64) -> Vec<Loop> {
    let keys: Vec<u64> = marks.iter().map(key).collect();
    let weigh = |marks: &[Mark]| {
        let sum = |part: fn(&Mark) -> f64| marks.iter().map(part).sum::<f64>();
        [marks.len() as f64, sum(|mark| mark.bytes), sum(|mark| mark.seconds)]
    };
    let (whole, mut loops) = (weigh(marks), BTreeMap::<(usize, u64), Loop>::new());
    let places = (0..PLACES).map(|place| place * keys.len() / PLACES);
    for rounds in BTreeSet::from_iter(places.flat_map(|place| periods(&keys[place..]))) {
        let mut first = 0;
        while first + 2 * rounds <= keys.len() {
            let equal =
                keys[first..].iter().zip(&keys[first + rounds..]).take_while(|(a, b)| a == b);
            let equal = equal.count();
            // A stretch that is itself a shorter one repeated belongs to that one's loop.
            if equal >= rounds && periods(&keys[first..][..2 * rounds]).contains(&rounds) {
                // The sum is the same wherever in the step a run begins.
                let step = marks[first..][..rounds].iter().map(|mark| mark.shape);
                let found = loops.entry((rounds, step.fold(0, u64::wrapping_add))).or_default();
                let run = &marks[first..][..equal + rounds];
                if run.len() >= found.longest {
                    (found.first, found.longest, found.rounds) = (first, run.len(), rounds);
                }
                (found.steps, found.runs) = (found.steps + run.len() / rounds, found.runs + 1);
                for ((share, part), whole) in found.shares.iter_mut().zip(weigh(run)).zip(whole) {
                    *share += if whole > 0.0 {
                        part / whole
                    } else {
                        run.len() as f64 / keys.len() as f64
                    };
                }
            }
            first += equal + 1;
        }
    }
    loops.into_values().collect()
}

/// The lengths of the stretches that `keys` begin with twice, but for multiples of a shorter one
/// within its run. This is the Z algorithm: `common[at]` is how far `keys[at..]` agrees with `keys`.
fn periods(keys: &[u64]) -> Vec<usize> {
    let (mut common, mut periods) = (vec![0; keys.len()], Vec::new());
    let (mut left, mut right, mut explained) = (0, 0, 0);
    for at in 1..=keys.len() / 2 {
        let known = if at < right { common[at - left].min(right - at) } else { 0 };
        let further = keys[known..].iter().zip(&keys[at + known..]).take_while(|(a, b)| a == b);
        common[at] = known + further.count();
        if at + common[at] > right {
            (left, right) = (at, at + common[at]);
        }
        if common[at] >= at && 2 * at > explained {
            periods.push(at);
            explained = at + common[at];
        }
    }
    periods
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A capital is a halo of that many kilobytes as its place in the alphabet, and `s` is a sum.
    /// Any other letter is a message of the set-up. Gives a step's length, and how many there are.
    fn step(rounds: &str) -> Option<(usize, usize)> {
        let mark = |letter: u8| Mark {
            shape: if letter.is_ascii_uppercase() { 1 } else { letter.into() },
            exact: letter.into(),
            bytes: if letter.is_ascii_uppercase() { 1e3 * f64::from(letter - b'@') } else { 8.0 },
            seconds: 1.0,
            has_messages: letter != b's',
        };
        find(&Vec::from_iter(rounds.bytes().map(mark))).map(|found| (found.rounds, found.steps))
    }

    #[test]
    fn a_step_holds_its_inner_loops() {
        assert_eq!(step(&format!("abc{}de", "Asssssssss".repeat(50))), Some((10, 50)));
        assert_eq!(step(&format!("A{}", "s".repeat(30)).repeat(20)), Some((31, 20)));
        assert_eq!(step(&"AAAs".repeat(20)), Some((4, 20)));
        assert_eq!(step(&"AB".repeat(40)), Some((2, 40)));
    }

    #[test]
    fn occasional_work_is_no_part_of_a_step() {
        let output = format!("{}s", "AB".repeat(20)).repeat(5);
        assert_eq!(step(&output), Some((2, 100)));
        let rebuilt = ["AB", "CD", "EF"].map(|step| step.repeat(19) + "xyz").concat();
        assert_eq!(step(&rebuilt), Some((2, 57)));
    }

    #[test]
    fn sizes_may_change_in_every_step() {
        assert_eq!(
            step(&String::from_iter(('A'..='Z').flat_map(|halo| [halo, 's']))),
            Some((2, 26))
        );
    }

    #[test]
    fn a_program_without_a_loop_has_no_step() {
        assert_eq!(step("abcdefghijklmnopqq"), None);
        assert_eq!(step("abcdefghijklmnopqrtuvwxyzZZZ"), None);
        assert_eq!(step(""), None);
    }
}
