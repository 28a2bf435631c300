//! `exchsum` and `halfsum`: swaps along each dimension of a hypercube of ranks.

use super::stage::Stage;

/// log P swaps of the whole vector.
pub(super) fn exchsum(rank: usize, size: usize, len: usize) -> Vec<Stage> {
    on_hypercube(rank, size, len, |dimensions| {
        (0..dimensions).map(|bit| Stage::swap(rank ^ 1 << bit, 0..len, 0..len, true)).collect()
    })
}

/// log P swaps of halving length that leave each rank the sum of one part, and as many back.
pub(super) fn halfsum(rank: usize, size: usize, len: usize) -> Vec<Stage> {
    on_hypercube(rank, size, len, |dimensions| {
        let (mut kept, mut halving, mut doubling) = (0..len, Vec::new(), Vec::new());
        for bit in 0..dimensions {
            let middle = kept.start.midpoint(kept.end);
            let (low, high) = (kept.start..middle, middle..kept.end);
            let given;
            (kept, given) = if rank >> bit & 1 == 0 { (low, high) } else { (high, low) };
            halving.push(Stage::swap(rank ^ 1 << bit, given.clone(), kept.clone(), true));
            doubling.push(Stage::swap(rank ^ 1 << bit, kept.clone(), given, false));
        }
        halving.into_iter().chain(doubling.into_iter().rev()).collect()
    })
}

/// Runs `stages(dimensions)` on the largest hypercube of ranks. Each rank beyond it first hands its
/// vector to a partner inside, and last gets the sum back.
fn on_hypercube(
    rank: usize,
    size: usize,
    len: usize,
    stages: impl FnOnce(u32) -> Vec<Stage>,
) -> Vec<Stage> {
    let (inside, mut stages) = (1 << size.ilog2(), stages(size.ilog2()));
    if size == inside {
        return stages;
    }
    let partner = rank ^ inside;
    let (mut given, mut taken) = (0..0, 0..0);
    if rank >= inside {
        stages.fill(Stage::default());
        given = 0..len;
    } else if partner < size {
        taken = 0..len;
    }
    let partner = partner.min(size - 1);
    stages.insert(0, Stage::swap(partner, given.clone(), taken.clone(), true));
    stages.push(Stage::swap(partner, taken, given, false));
    stages
}
