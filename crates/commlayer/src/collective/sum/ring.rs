//! `ringsum`.

use super::stage::Stage;
use crate::share;

/// P - 1 shifts round a ring that sum each of P parts, and P - 1 more that hand the sums round.
pub(super) fn ringsum(rank: usize, size: usize, len: usize) -> Vec<Stage> {
    let part = |shift: usize| share(len, size, (rank + 2 * size - shift) % size);
    let (to, from) = ((rank + 1) % size, (rank + size - 1) % size);
    let stage = |shift| Stage::shift((to, part(shift)), (from, part(shift + 1)), shift + 1 < size);
    (0..2 * (size - 1)).map(stage).collect()
}
