//! Statistics that assume nothing about the distribution of times.

use super::Sample;

/// The fewest samples whose range holds the median with 95% confidence.
pub const FEWEST_FOR_INTERVAL: usize = 6;

/// A median and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Estimate {
    /// The median.
    pub median: f64,
    /// The lower end of its interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// The median of `values`, if there are any. The interval runs between order statistics. With fewer
/// than six values it is their range.
pub fn estimate(values: &[f64]) -> Option<Estimate> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len().checked_sub(1)?;
    let outside = outside_interval(sorted.len());
    Some(Estimate {
        median: (sorted[last / 2] + sorted[last.div_ceil(2)]) / 2.0,
        low: sorted[outside],
        high: sorted[last - outside],
    })
}

/// The median of `values`, if there are any.
pub fn median(values: &[f64]) -> Option<f64> {
    estimate(values).map(|estimate| estimate.median)
}

/// The lower of the two middle values, so that one slow value in two does not count.
pub fn lower_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}

/// The [`estimate`] of the undisturbed samples, or of all samples if every one was disturbed.
///
/// With fewer than [`FEWEST_FOR_INTERVAL`] undisturbed samples, the interval is the range of all
/// samples, because the range of so few would claim a confidence that they cannot give.
pub fn steady_estimate(samples: &[Sample]) -> Option<Estimate> {
    let all: Vec<f64> = samples.iter().map(|sample| sample.seconds).collect();
    let steady = samples.iter().filter(|sample| !sample.disturbed);
    let steady: Vec<f64> = steady.map(|sample| sample.seconds).collect();
    if steady.len() >= FEWEST_FOR_INTERVAL {
        return estimate(&steady);
    }
    Some(Estimate {
        median: median(&steady).or_else(|| median(&all))?,
        low: all.iter().copied().reduce(f64::min)?,
        high: all.iter().copied().reduce(f64::max)?,
    })
}

/// The largest k for which at most k of n samples lie below the median with a chance of 2.5%
/// or less. The binomial terms go by their logarithms, because 2^-n underflows.
fn outside_interval(n: usize) -> usize {
    let mut log_term = -(n as f64) * std::f64::consts::LN_2;
    let mut tail = 0.0;
    for k in 0..n {
        tail += log_term.exp();
        if tail > 0.025 {
            return k.saturating_sub(1);
        }
        log_term += ((n - k) as f64 / (k + 1) as f64).ln();
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_those_of_the_sign_test() {
        for (n, low, high) in
            [(1, 1, 1), (6, 1, 6), (9, 2, 8), (20, 6, 15), (100, 40, 61), (2000, 956, 1045)]
        {
            let samples: Vec<f64> = (1..=n).rev().map(f64::from).collect();
            let expected =
                Estimate { median: f64::from(n + 1) / 2.0, low: low.into(), high: high.into() };
            assert_eq!(estimate(&samples), Some(expected));
        }
        assert_eq!(estimate(&[]), None);
    }

    #[test]
    fn intervals_hold_the_median_of_a_skewed_distribution() {
        let mut rng = fastrand::Rng::with_seed(1);
        let holds = |_: &usize| {
            let samples: Vec<f64> = (0..30).map(|_| -rng.f64().ln()).collect();
            let found = estimate(&samples).unwrap();
            (found.low..=found.high).contains(&std::f64::consts::LN_2)
        };
        let held = (0..4000).filter(holds).count();
        assert!((3800..3900).contains(&held), "{held} of 4000");
    }

    #[test]
    fn too_few_undisturbed_samples_give_the_range_of_all_samples() {
        // The samples take from 1 to 9 seconds.
        let with_steady = |steady: std::ops::Range<u8>| {
            let sample = |n| Sample { seconds: f64::from(n), disturbed: !steady.contains(&n) };
            let found = steady_estimate(&Vec::from_iter((1..=9).map(sample))).unwrap();
            [found.low, found.median, found.high]
        };
        assert_eq!(with_steady(0..0), [1.0, 5.0, 9.0]);
        assert_eq!(with_steady(2..3), [1.0, 2.0, 9.0]);
        assert_eq!(with_steady(2..7), [1.0, 4.0, 9.0]);
        assert_eq!(with_steady(2..8), [2.0, 4.5, 7.0]);
        assert_eq!(steady_estimate(&[]), None);
    }
}
