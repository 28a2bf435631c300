//! The four studies of Worley and his colleagues, and what their questions share.

mod of_1996;
mod of_1998;
mod of_2000;
mod of_2005;

pub use self::{of_1996::OF_1996, of_1998::OF_1998, of_2000::OF_2000, of_2005::OF_2005};
use super::{Side, TWO_SIDED, is};
use crate::report::names::{BYTES, DIRECTION, FFT, LEGENDRE};
use crate::results::Record;
use crate::settings::key;
use crate::workloads::Common;

/// Whether each rank ran a copy of its own.
fn is_serial(row: &Record) -> bool {
    row.show(key!(Common.process_grid).name) == "1x1"
}

fn uses_collectives(row: &Record) -> bool {
    is(row, FFT, &["alltoallv", "double-alltoallv"])
        || is(row, LEGENDRE, &["allreduce", "alltoallv"])
}

/// Whether a spectral model ran on several ranks, with algorithms of our own.
fn is_portable(row: &Record) -> bool {
    !is_serial(row) && !uses_collectives(row)
}

const COLLECTIVES: Side = ("the model with collectives", uses_collectives);
const OWN_ALGORITHMS: Side =
    ("the model with two-sided messages", |row| is_portable(row) && TWO_SIDED.1(row));
const BEST_PROTOCOL: Side = ("the best protocol", TWO_SIDED.1);

fn is_both_ways(row: &Record) -> bool {
    is(row, DIRECTION, &["both"])
}

fn is_latency(row: &Record) -> bool {
    !is_both_ways(row) && row.show(BYTES) == "8B"
}
