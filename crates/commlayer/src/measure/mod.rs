//! Finds the fastest way by timing it, and remembers the answer.
//!
//! | to | use |
//! |---|---|
//! | let a plan choose its transport | [`TransportKind::Measure`](crate::TransportKind::Measure) |
//! | set the budget, or save choices in a file | [`Tuning`] |
//! | time your own code over a list of candidates | [`fastest`] |
//! | search several settings together | [`search`] |
//! | give a plan type of your own the transport `measure` | [`plan`] |
//! | read the file that `bench-cli tune --save` wrote | [`load`] |
//! | take samples yourself | [`Stopwatch`], [`Calibration`] |
//! | rank samples that you have taken | [`rank`], [`is_behind`], [`estimate`] |
//! | search with trials that you set up and sample yourself | [`Space`], [`Search`] |
//!
//! ```
//! use commlayer::{InProcess, Sum, SumAlgorithm, TransportKind, measure};
//!
//! let choices = InProcess::new(2).try_run(|comm| {
//!     let mut values = vec![0.0; 1000];
//!     let tuned = measure::fastest(
//!         &comm,
//!         "sum of 1000 values",
//!         &[SumAlgorithm::Exchsum, SumAlgorithm::Halfsum],
//!         |&algorithm| Ok(Sum::new(&comm, algorithm, 1000, TransportKind::Auto)?),
//!         |sum| Ok(sum.run(&mut values)?),
//!     )?;
//!     Ok::<_, commlayer::Error>(tuned.choice)
//! })?;
//! assert_eq!(choices[0], choices[1]);
//! # Ok::<(), commlayer::Error>(())
//! ```

mod closures;
mod experiment_file;
mod ranking;
mod sampling;
mod saved;
mod search;
mod statistics;
mod transports;
mod tuner;

pub use crate::comm::Tuning;
pub use experiment_file::load;
pub use ranking::{Place, Verdict, WIDEST_MARGIN, is_behind, rank, unsettled};
pub use sampling::{BUSY_SHARE, Calibration, Lap, Sample, Stopwatch, load_probe};
pub use search::{Look, Search, Space, race_sample_seconds};
pub use statistics::{
    Estimate, FEWEST_FOR_INTERVAL, estimate, lower_median, median, steady_estimate,
};
pub(crate) use transports::time_options;
pub use transports::{plan, transports};
pub use tuner::{Axis, Failure, Findings, Tuned, fastest, search};
