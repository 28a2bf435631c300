//! The reproducible sum gives the nearest `f64`, usually in one short message.

use crate::strictly;
use commlayer::{Accumulator, Comm, ExactSum, Options, SumAlgorithm};
use fastrand::Rng;

/// Terms of about `size`, or the awkward ones of a turn.
fn terms(turn: usize, size: f64) -> Vec<f64> {
    let mut dice = Rng::with_seed(turn as u64);
    match turn {
        3 => vec![1.0, f64::EPSILON / 2.0, 1e-200],
        4 => vec![1.0, -1e-200, 1.5 * f64::EPSILON],
        5 => vec![1e300, 5e-324, -1e300],
        6 => vec![f64::MAX, f64::MAX, -f64::MAX],
        7 => vec![1.0, f64::NEG_INFINITY],
        8 => vec![f64::NEG_INFINITY, 2.0, f64::INFINITY],
        9 => vec![],
        _ => Vec::from_iter(
            (0..90).map(|_| (dice.f64() - 0.5) * size * 0.5_f64.powi(dice.i32(0..99))),
        ),
    }
}

fn share(comm: &Comm, terms: &[f64]) -> Accumulator {
    let mut own = Accumulator::new();
    own.add_all(&terms[commlayer::share(terms.len(), comm.size(), comm.rank())]);
    own
}

#[test]
fn every_algorithm_gives_the_bits_of_one_accumulator() {
    for (ranks, &algorithm) in [3, 1, 2, 5, 4].into_iter().cycle().zip(SumAlgorithm::ALL) {
        strictly(ranks, |comm| {
            let mut sum = ExactSum::new(&comm, algorithm, 2, Options::default()).unwrap();
            let mut dice = Rng::with_seed(0);
            for turn in 0..60 {
                let all = [terms(turn, 1.0), terms(turn + 10, 10_f64.powi(dice.i32(-9..9)))];
                let (own, mut sums) = (all.each_ref().map(|all| share(&comm, all)), [0.0; 2]);
                sum.run(&own, &mut sums).unwrap();
                let expected = all.map(|all| share(&Comm::solo(), &all).value());
                assert_eq!(sums.map(f64::to_bits), expected.map(f64::to_bits), "turn {turn}");
                assert_eq!(own[0].total(&comm).unwrap().to_bits(), sums[0].to_bits());
            }
        });
    }
}

#[test]
fn a_shrinking_residual_takes_one_short_message_and_no_allocation() {
    commlayer::InProcess::new(2)
        .run(|comm| {
            let mut sum =
                ExactSum::new(&comm, SumAlgorithm::Exchsum, 1, Options::default()).unwrap();
            let own = Vec::from_iter(
                (10..50).map(|turn| [share(&comm, &terms(turn, 0.1_f64.powi(turn as i32 - 10)))]),
            );
            sum.run(&own[0], &mut [0.0]).unwrap();
            let before = comm.profiler().traffic();
            let counted = allocation_counter::measure(|| {
                own.iter().for_each(|own| sum.run(own, &mut [0.0]).unwrap());
            });
            let after = comm.profiler().traffic();
            assert_eq!(after.messages - before.messages, 40);
            assert_eq!((after.bytes - before.bytes, counted.count_total), (40 * 48, 0));
        })
        .unwrap();
}
