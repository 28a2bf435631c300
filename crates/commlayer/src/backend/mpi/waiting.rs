//! How an MPI rank waits for a flag: it spins for a moment, and then gives its core away.
//!
//! Spinning is fastest where the peer runs on a core of its own. Where ranks share cores it only
//! keeps the peer from running. So a rank whose spins keep running out stops spinning, and tries
//! again now and then.

use super::MpiGroup;
use crate::Result;
use std::cell::Cell;

/// The polls of a spin; a few microseconds.
const SPINS: usize = 256;
/// At worst, a rank spins in one of 2 to this power waits.
const MOST_FAILURES: u32 = 6;
/// Driving MPI's progress is a system call or two, so it is done once in this many polls.
const POLLS_PER_PROGRESS: usize = 4;

thread_local! {
    /// Counts up for a spin that ran out, and down for one that did not.
    static FAILURES: Cell<u32> = const { Cell::new(0) };
    /// How many more waits go without a spin.
    static SKIPS: Cell<u32> = const { Cell::new(0) };
}

pub(super) fn wait_until(group: &MpiGroup, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
    if SKIPS.get() > 0 {
        SKIPS.set(SKIPS.get() - 1);
    } else if spin(ready)? {
        FAILURES.set(FAILURES.get().saturating_sub(1));
        return Ok(());
    } else {
        SKIPS.set((1 << FAILURES.get()) - 1);
        FAILURES.set(MOST_FAILURES.min(FAILURES.get() + 1));
    }
    let mut polls = 0;
    while !ready()? {
        polls += 1;
        if polls % POLLS_PER_PROGRESS == 0 {
            group.progress()?;
        } else {
            std::thread::yield_now();
        }
    }
    Ok(())
}

fn spin(ready: &mut dyn FnMut() -> Result<bool>) -> Result<bool> {
    for _ in 0..SPINS {
        if ready()? {
            return Ok(true);
        }
        std::hint::spin_loop();
    }
    Ok(false)
}
