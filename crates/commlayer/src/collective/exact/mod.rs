//! Sums over ranks whose bits depend on neither the decomposition nor the algorithm.

mod accumulator;
mod digits;

pub use accumulator::Accumulator;

use self::accumulator::{NOT_FINITE, not_finite};
use self::digits::{DIGITS, Digits};
use crate::{Comm, Error, Options, Report, Result, Sum, SumAlgorithm};

/// The digits of a sum that a short message carries.
const WINDOW: usize = 5;
/// A sum's values in a short message: the window, and how many ranks dropped digits below it.
const SHORT: usize = WINDOW + 1;
/// A sum's values in a full message: all digits, and how many ranks saw each of [`NOT_FINITE`].
const FULL: usize = DIGITS + NOT_FINITE.len();

/// A planned sum over all ranks that gives the `f64` nearest to the true sum of their terms.
///
/// The result therefore has the same bits however the terms are divided among ranks and threads,
/// and with every algorithm and transport. A run allocates nothing.
///
/// A run is usually one [`Sum`] of six values for each result: the 160 bits around the last result's
/// size, and a count that bounds what was dropped below them. If those do not settle the rounding,
/// as when a result has changed by a factor of a billion, a second `Sum` carries all the bits.
///
/// ```
/// use commlayer::{Accumulator, Comm, ExactSum, InProcess, Options, Result, SumAlgorithm};
///
/// fn dot(comm: Comm) -> Result<f64> {
///     let mut sum = ExactSum::new(&comm, SumAlgorithm::Exchsum, 1, Options::default())?;
///     let (x, y) = [([1e30, 1.0], [1.0, 2.0]), ([-1e30, 3.0], [1.0, 4.0])][comm.rank()];
///     let (mut terms, mut result) = ([Accumulator::new()], [0.0]);
///     terms[0].add_products(&x, &y);
///     sum.run(&terms, &mut result)?;
///     Ok(result[0])
/// }
///
/// assert_eq!(InProcess::new(2).run(dot)?, [Ok(14.0), Ok(14.0)]);
/// # Ok::<(), commlayer::Error>(())
/// ```
#[derive(Debug)]
pub struct ExactSum {
    comm: Comm,
    short: Sum,
    full: Sum,
    /// For each result, the lowest digit of its window. It is the same on all ranks.
    windows: Vec<usize>,
    message: Vec<f64>,
}

impl ExactSum {
    /// Plans `len` sums that travel together. Collective; all arguments must be the same on all ranks.
    pub fn new(
        comm: &Comm,
        algorithm: SumAlgorithm,
        len: usize,
        options: impl Into<Options>,
    ) -> Result<Self> {
        let options = options.into();
        Ok(Self {
            comm: comm.clone(),
            short: Sum::new(comm, algorithm, len.saturating_mul(SHORT), options)?,
            full: Sum::new(comm, algorithm, len.saturating_mul(FULL), options)?,
            windows: vec![window_around(1.0); len],
            message: vec![0.0; len * FULL],
        })
    }

    /// Collective. Sets each of `sums` to the total of the matching accumulator of all ranks.
    ///
    /// Slices of the wrong length are refused on that rank alone; see [`Comm::refuse`].
    pub fn run(&mut self, terms: &[Accumulator], sums: &mut [f64]) -> Result<()> {
        let len = self.windows.len();
        if terms.len() != len || sums.len() != len {
            return Err(self.comm.refuse(Error::Invalid(format!(
                "this sum was planned for {len} results, but was given {} accumulators and room \
                 for {} results",
                terms.len(),
                sums.len()
            ))));
        }
        if !self.run_short(terms, sums)? {
            self.run_full(terms, sums)?;
        }
        for (window, sum) in self.windows.iter_mut().zip(sums).filter(|(_, sum)| **sum != 0.0) {
            *window = window_around(*sum);
        }
        Ok(())
    }

    /// The transport in use, and what a usual run sends. Not collective.
    pub fn report(&self) -> &Report {
        self.short.report()
    }

    /// Sums the windows, and tells whether that settled every result. All ranks agree on that.
    fn run_short(&mut self, terms: &[Accumulator], sums: &mut [f64]) -> Result<bool> {
        let message = &mut self.message[..terms.len() * SHORT];
        let parts = message.as_chunks_mut::<SHORT>().0.iter_mut();
        for ((part, terms), &first) in parts.zip(terms).zip(&self.windows) {
            let number = terms.digits();
            let fits = terms.seen == [false; 3] && number.top() < Some(first + WINDOW);
            let drops = number.digits[..first].iter().any(|&digit| digit != 0);
            *part = std::array::from_fn(|k| match k {
                WINDOW if fits => f64::from(drops),
                WINDOW => f64::NAN,
                _ => number.signed(first + k),
            });
        }
        self.short.run(message)?;
        let parts = message.as_chunks::<SHORT>().0.iter();
        Ok(parts.zip(&self.windows).zip(sums).all(|((part, &first), sum)| {
            // Each rank dropped less than one unit of the lowest digit.
            let [least, most] = [-part[WINDOW], part[WINDOW]].map(|dropped| {
                let mut limbs: [i128; WINDOW] = std::array::from_fn(|k| (part[k] as i64).into());
                limbs[0] += i128::from(dropped as i64);
                Digits::<{ WINDOW + 1 }>::of(&limbs).nearest(first)
            });
            *sum = least;
            least == most && !part[WINDOW].is_nan()
        }))
    }

    fn run_full(&mut self, terms: &[Accumulator], sums: &mut [f64]) -> Result<()> {
        for (part, terms) in self.message.as_chunks_mut::<FULL>().0.iter_mut().zip(terms) {
            let number = terms.digits();
            *part = std::array::from_fn(|k| match k.checked_sub(DIGITS) {
                None => number.signed(k),
                Some(kind) => f64::from(terms.seen[kind]),
            });
        }
        self.full.run(&mut self.message)?;
        for (part, sum) in self.message.as_chunks::<FULL>().0.iter().zip(sums) {
            let limbs: [i128; DIGITS] = std::array::from_fn(|k| (part[k] as i64).into());
            *sum = not_finite(std::array::from_fn(|kind| part[DIGITS + kind] > 0.0))
                .unwrap_or_else(|| Digits::<DIGITS>::of(&limbs).nearest(0));
        }
        Ok(())
    }
}

/// The lowest digit of the window that has one digit above the leading digit of `value`.
fn window_around(value: f64) -> usize {
    let leading_bit = (value.abs().to_bits() >> 52) as usize + 51;
    (leading_bit / digits::DIGIT_BITS + 2).saturating_sub(WINDOW)
}
