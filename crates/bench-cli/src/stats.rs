//! Statistics that assume nothing about the distribution of times.

/// The fewest samples whose range holds the median with 95% confidence.
pub const FEWEST_FOR_INTERVAL: usize = 6;

/// Two set-ups of one configuration differ by a few percent, through where their memory lies,
/// however many samples are taken. A smaller loss than this is therefore a tie.
pub const TIE_MARGIN: f64 = 0.05;

/// A median and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Estimate {
    pub median: f64,
    pub low: f64,
    pub high: f64,
}

/// The interval runs between order statistics. Of fewer than six samples it is their range.
pub fn estimate(samples: &[f64]) -> Option<Estimate> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len().checked_sub(1)?;
    let outside = outside_interval(sorted.len());
    Some(Estimate {
        median: (sorted[last / 2] + sorted[last.div_ceil(2)]) / 2.0,
        low: sorted[outside],
        high: sorted[last - outside],
    })
}

pub fn median(samples: &[f64]) -> Option<f64> {
    estimate(samples).map(|estimate| estimate.median)
}

/// The lower of the two middle values, so that one slow value in two does not count.
pub fn lower_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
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

/// Whether `times` are slower than `best` beyond doubt and by more than [`TIE_MARGIN`], or
/// `None` if the samples are too few to say. Samples of one pass are compared with each other,
/// which cancels the drift of the machine.
pub fn is_behind(times: &[f64], best: &[f64]) -> Option<bool> {
    if times.len().min(best.len()) < FEWEST_FOR_INTERVAL {
        return None;
    }
    let ratios: Vec<f64> = times.iter().zip(best).map(|(time, best)| time / best).collect();
    let ratio = estimate(&ratios)?;
    Some(ratio.low > 1.0 && ratio.median > 1.0 + TIE_MARGIN)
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
    fn five_samples_decide_nothing() {
        assert_eq!(is_behind(&[2.0; 5], &[1.0; 5]), None);
        assert_eq!(is_behind(&[2.0; 6], &[1.0; 6]), Some(true));
    }
}
