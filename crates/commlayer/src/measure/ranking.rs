//! Which of several series of samples are slower beyond doubt.

use super::{Estimate, FEWEST_FOR_INTERVAL, Sample, estimate, steady_estimate};
use serde::{Deserialize, Serialize};

/// A loss of more than this counts as soon as its interval excludes a tie.
pub const WIDEST_MARGIN: f64 = 0.05;
/// Two set-ups of one candidate differ by a percent or two, through where their memory lies, however
/// many samples are taken. A smaller loss than this is therefore always a tie.
const NARROWEST_MARGIN: f64 = 0.025;
/// A row ties with the best if it is behind none of the first few that do. One outlier of the best
/// row then cannot make everything a tie.
const LEADERS: usize = 5;

/// What the samples say of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It is ahead of all others.
    Best,
    /// It is one of several at the top that cannot be told apart.
    Tie,
    /// Another is faster.
    Behind,
    /// There are too few undisturbed samples to say, or candidates were left untried.
    Unsure,
}

/// A candidate's place among its rivals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// From 1. Candidates that tie share a rank.
    pub rank: usize,
    /// What the samples say.
    pub verdict: Verdict,
}

/// The ratio of `times` to `best`, if enough samples are undisturbed. Samples of one pass are
/// compared with each other, which cancels the drift of the machine. Those whose partners were
/// disturbed are paired in their order.
fn ratio(times: &[Sample], best: &[Sample]) -> Option<Estimate> {
    let (mut ratios, mut own, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for (time, best) in times.iter().zip(best) {
        match (time.disturbed, best.disturbed) {
            (false, false) => ratios.push(time.seconds / best.seconds),
            (false, true) => own.push(time.seconds),
            (true, false) => theirs.push(best.seconds),
            (true, true) => {}
        }
    }
    ratios.extend(own.iter().zip(theirs).map(|(own, theirs)| own / theirs));
    estimate(&ratios).filter(|_| ratios.len() >= FEWEST_FOR_INTERVAL)
}

/// Whether `times` are slower than `best`, or `None` if too few samples are undisturbed to say.
/// Both are in the order of their passes.
///
/// They are slower if the 95% interval of their ratio lies above 1, and the loss exceeds a margin.
/// The margin is twice the distance from the ratio to the low end of its interval, kept between 2.5%
/// and 5%.
pub fn is_behind(times: &[Sample], best: &[Sample]) -> Option<bool> {
    let Estimate { median, low, .. } = ratio(times, best)?;
    let margin = (2.0 * (median - low)).clamp(NARROWEST_MARGIN, WIDEST_MARGIN);
    Some(low > 1.0 && median > 1.0 + margin)
}

/// The indices of the rivals that need more samples: those that may yet tie with the fastest or lose
/// to it, and then the fastest too. The list is empty once the ranking is settled.
pub fn unsettled(rivals: &[&[Sample]]) -> Vec<usize> {
    let mut order = fastest_first(rivals);
    let Some(&first) = order.first() else { return order };
    let is_settled = |times: &[Sample]| {
        ratio(times, rivals[first]).is_some_and(|Estimate { low, high, .. }| {
            let bound = 1.0 + NARROWEST_MARGIN;
            high < bound || low > bound && is_behind(times, rivals[first]) == Some(true)
        })
    };
    order.retain(|&row| row == first || !is_settled(rivals[row]));
    if order.len() > 1 { order } else { Vec::new() }
}

fn fastest_first(rivals: &[&[Sample]]) -> Vec<usize> {
    let time = |samples: &&[Sample]| steady_estimate(samples).map_or(f64::INFINITY, |e| e.median);
    let times: Vec<f64> = rivals.iter().map(time).collect();
    let mut order: Vec<usize> = (0..rivals.len()).collect();
    order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
    order
}

/// The place of each of `rivals`, whose samples were taken in turn, one in each pass.
///
/// Disturbed samples decide nothing: a rival with too few others shares the rank of those that it
/// cannot be compared with, and is [`Verdict::Unsure`].
pub fn rank(rivals: &[&[Sample]]) -> Vec<Place> {
    let order = fastest_first(rivals);
    let behind = |row: usize, other: usize| is_behind(rivals[row], rivals[other]);
    let is_quiet = |row: usize| rivals[row].iter().all(|sample| !sample.disturbed);
    // A few undisturbed samples give an order, though not a sure one.
    let follows = |row, other| behind(row, other).unwrap_or(is_quiet(row) && is_quiet(other));

    let (mut ranks, mut ranked) = (vec![0; rivals.len()], 0);
    while ranked < rivals.len() {
        let (mut tied, mut has_passed_one_over) = (Vec::new(), false);
        for &row in &order {
            if ranks[row] > 0 {
                continue;
            }
            // A row that cannot be compared is not put above a faster one.
            let is_later = |&leader: &usize| {
                follows(row, leader) || has_passed_one_over && behind(row, leader).is_none()
            };
            if tied.iter().take(LEADERS).any(is_later) {
                has_passed_one_over = true;
            } else {
                ranks[row] = ranked + 1;
                tied.push(row);
            }
        }
        ranked += tied.len();
    }

    let mut verdicts = vec![Verdict::Unsure; rivals.len()];
    for (place, &row) in order.iter().enumerate().skip(1) {
        let is_beaten = || order[..place].iter().any(|&other| behind(row, other) == Some(true));
        verdicts[row] = match ranks[row] {
            1 if behind(row, order[0]).is_some() => Verdict::Tie,
            2.. if is_beaten() => Verdict::Behind,
            _ => Verdict::Unsure,
        };
    }
    if let Some((&first, others)) = order.split_first() {
        if verdicts.contains(&Verdict::Tie) {
            verdicts[first] = Verdict::Tie;
        } else if others.iter().all(|&row| verdicts[row] == Verdict::Behind) {
            verdicts[first] = Verdict::Best;
        }
    }
    ranks.into_iter().zip(verdicts).map(|(rank, verdict)| Place { rank, verdict }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::*;

    fn quiet(seconds: f64, count: usize) -> Vec<Sample> {
        vec![Sample { seconds, disturbed: false }; count]
    }

    fn places(rivals: &[Vec<Sample>]) -> Vec<(usize, Verdict)> {
        let rivals: Vec<_> = rivals.iter().map(Vec::as_slice).collect();
        rank(&rivals).into_iter().map(|place| (place.rank, place.verdict)).collect()
    }

    #[test]
    fn five_samples_decide_nothing() {
        assert_eq!(places(&[quiet(2.0, 5), quiet(1.0, 5)]), [(2, Unsure), (1, Unsure)]);
        assert_eq!(places(&[quiet(2.0, 6), quiet(1.0, 6)]), [(2, Behind), (1, Best)]);
    }

    #[test]
    fn disturbed_samples_decide_nothing() {
        let hit = |count| vec![Sample { seconds: 5.0, disturbed: true }; count];
        assert_eq!(places(&[quiet(1.0, 40), hit(40)]), [(1, Unsure), (1, Unsure)]);
        let three = places(&[quiet(1.0, 40), quiet(2.0, 40), hit(40)]);
        assert_eq!(three, [(1, Unsure), (2, Behind), (2, Unsure)]);
        // No pass has two undisturbed samples, and most samples are five times too long.
        let early = [quiet(1.0, 8), hit(32)].concat();
        let late = |seconds| [hit(32), quiet(seconds, 8)].concat();
        assert_eq!(places(&[early, late(1.01), late(1.5)]), [(1, Tie), (1, Tie), (3, Behind)]);
    }

    #[test]
    fn sampling_until_settled_ties_twins_and_finds_a_loss_of_five_percent() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut is_right = || {
            let mut rivals = [Vec::new(), Vec::new(), Vec::new()];
            while rivals[0].len() < 40
                || rivals[0].len() < 400
                    && !unsettled(&rivals.each_ref().map(Vec::as_slice)).is_empty()
            {
                for (samples, seconds) in rivals.iter_mut().zip([1.0, 1.0, 1.05]) {
                    samples.extend(quiet(seconds * (1.0 - 0.06 * random.f64().ln()), 1));
                }
            }
            places(&rivals) == [(1, Tie), (1, Tie), (3, Behind)]
        };
        let right = (0..100).filter(|_| is_right()).count();
        assert!(right >= 97, "{right} of 100");
    }
}
