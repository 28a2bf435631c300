//! Times broadcasts and sums of scattered `f64` leaves, and prints the seconds as JSON.
//! `make bench` sets them against PetscSF, which `scripts/peers/sf_time.c` times in the same way.
//!
//! `mpirun -n 2 cargo run --release --example scattered`

use commlayer::{Comm, Options, Pattern, Result, ThreadSupport, Universe, combine};
use std::time::Instant;

const SAMPLES: usize = 9;
const SAMPLE_SECONDS: f64 = 0.004;

/// Each of a rank's `n` leaves, with a random root among the other rank's `n`.
fn leaves(rank: usize, n: usize, shuffled: bool) -> Vec<(usize, (usize, usize))> {
    let mut state = rank as u64 + 1;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let roots: Vec<_> = (0..n).map(|_| (1 - rank, below(n))).collect();
    let mut places: Vec<_> = (0..n).collect();
    (1..n).rev().filter(|_| shuffled).for_each(|at| places.swap(at, below(at + 1)));
    places.into_iter().zip(roots).collect()
}

/// The median over the samples of the slower rank's seconds for one exchange.
fn median(comm: &Comm, mut exchange: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut sample = |repeats: usize| {
        comm.barrier()?;
        let begun = Instant::now();
        (0..repeats).try_for_each(|_| exchange())?;
        comm.reduce(begun.elapsed().as_secs_f64() / repeats as f64, f64::max)
    };
    // The first exchanges touch the buffers, and the next tell how many fill a sample.
    sample(2)?;
    let repeats = 1 + (SAMPLE_SECONDS / sample(2)?) as usize;
    let mut times = (0..SAMPLES).map(|_| sample(repeats)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[SAMPLES / 2])
}

/// The seconds of a broadcast and of a sum, whose results are then checked.
fn time(comm: &Comm, n: usize, shuffled: bool) -> Result<[f64; 2]> {
    let (own, theirs) = (leaves(comm.rank(), n, shuffled), leaves(1 - comm.rank(), n, shuffled));
    let pattern = Pattern::with_leaf_indices(comm, n, own.iter().copied())?;
    let mut roots: Vec<_> = (0..n).map(|root| root as f64).collect();
    let mut values = vec![-1.0; n];

    let mut broadcast = pattern.broadcast(&[1], Options::default())?;
    let copying = median(comm, || broadcast.run(&[&roots], &mut [&mut values]))?;
    assert!(own.iter().all(|&(leaf, (_, root))| values[leaf] == root as f64));

    let mut reduce = pattern.reduce(&[1], Options::default())?;
    let mut sums = 0;
    let summing = median(comm, || {
        sums += 1;
        reduce.run(&[&values], &mut [&mut roots], combine::sum)
    })?;
    theirs.iter().for_each(|&(_, (_, root))| roots[root] -= (sums * root) as f64);
    assert!(roots.iter().enumerate().all(|(root, &value)| value == root as f64));
    Ok([copying, summing])
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let universe = Universe::init(ThreadSupport::Single)?;
    let comm = universe.world();
    if comm.size() != 2 {
        return Err("start this with `mpirun -n 2`".into());
    }
    let mut report = serde_json::Map::new();
    for (shuffled, order) in [(true, "shuffled"), (false, "in order")] {
        for n in [100, 10_000, 1_000_000] {
            for (name, seconds) in ["broadcast", "reduce"].iter().zip(time(&comm, n, shuffled)?) {
                report.insert(format!("{name}, {n} leaves {order}"), seconds.into());
            }
        }
    }
    if comm.rank() == 0 {
        println!("{}", serde_json::to_string_pretty(&report)?);
    }
    Ok(())
}
