//! Running a kernel over the rows of a region of haloed planes, on all threads.

use std::sync::atomic::{AtomicI64, Ordering};

use commlayer::Threads;
use commlayer::simd::vectorized;

use crate::Region;

/// A thread's band has at least this many cells; waking it for fewer would cost more than it saves.
const BAND_CELLS: usize = 16_384;

/// A loop over the rows of planes that have one shape and are given as flat slices.
pub(super) struct RowLoop {
    pub threads: Threads,
    /// The length of a row with its ghost cells.
    pub stride: usize,
}

impl RowLoop {
    /// Calls `kernel` with the flat index at which each row of `region` starts, and that row of
    /// each of the `outputs`. Returns the sum of what it returns.
    pub fn each<const N: usize>(
        &self,
        region: &Region,
        outputs: [&mut [f64]; N],
        kernel: impl Fn(usize, [&mut [f64]; N]) -> i64 + Sync,
    ) -> i64 {
        let (Region { lat, lon }, stride) = (region, self.stride);
        if region.cells() == 0 {
            return 0;
        }
        let count = (region.cells() / BAND_CELLS).clamp(1, self.threads.count());
        let band = lat.len().div_ceil(count);
        let mut chunks = outputs
            .map(|plane| plane[lat.start * stride..lat.end * stride].chunks_mut(band * stride));
        let bands = lat.clone().step_by(band).map(|first| {
            (first, chunks.each_mut().map(|chunks| chunks.next().unwrap_or_default()))
        });
        let total = AtomicI64::new(0);
        let work = |(first, mut outputs): (usize, [&mut [f64]; N])| {
            let sum = vectorized(
                #[inline(always)]
                || {
                    let mut sum = 0i64;
                    for row in 0..band.min(lat.end - first) {
                        let at = row * stride + lon.start;
                        let outputs = outputs.each_mut().map(|band| &mut band[at..at + lon.len()]);
                        sum = sum.wrapping_add(kernel(first * stride + at, outputs));
                    }
                    sum
                },
            );
            total.fetch_add(sum, Ordering::Relaxed);
        };
        if count > 1 {
            self.threads.for_each(bands, work)
        } else {
            bands.for_each(work)
        }
        total.into_inner()
    }
}
