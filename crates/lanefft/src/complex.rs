//! An in-place FFT of whole vectors, which needs no shuffles and no reordering pass.

use bytemuck::{Pod, cast_slice_mut};
use commlayer::Caches;
use commlayer::simd::Vectors;

use crate::Prefetcher;
use crate::passes::Pass;

/// Transforms of one length, of one complex line in each lane.
///
/// Its data are one or more blocks of [`len`](Self::len) values of [`Split`](crate::Split), which
/// it transforms in place. A spectrum is in natural order. The points are in the order of
/// [`positions`](Self::positions), which costs nothing to a caller that copies them in or out, or
/// that treats each by itself.
pub struct Fft {
    vectors: Vectors,
    passes: Vec<Pass>,
    positions: Vec<usize>,
    /// A part of a block of at most this many bytes stays in the nearest cache.
    cached: usize,
}

impl Fft {
    /// Plans for lines of `len` points.
    ///
    /// # Panics
    /// If `len` is 0.
    pub fn new(vectors: Vectors, len: usize) -> Self {
        Self::plan(vectors, len, None)
    }

    /// As [`Self::new`], for a caller that fuses the pass nearest to the spectrum with work of its own.
    /// With a step of `len / radix`, its [butterfly](crate::twiddled_butterfly) j takes the values j,
    /// j + step and so on. The twiddle of its k-th point is the [`turn`](crate::turn) of jk in `len`.
    ///
    /// # Panics
    /// Unless `radix` divides `len`, and is 4, or 8 with AVX-512.
    pub fn with_outer_pass(vectors: Vectors, len: usize, radix: usize) -> Self {
        Self::plan(vectors, len, Some(radix))
    }

    fn plan(vectors: Vectors, len: usize, outer: Option<usize>) -> Self {
        assert!(len > 0, "an FFT needs at least one point");
        let passes = Pass::plan(vectors, len, outer);
        let position = |mut index: usize| {
            let mut position = 0;
            for pass in &passes {
                position += index % pass.radix * (pass.span / pass.radix);
                index /= pass.radix;
            }
            position
        };
        let cached = Caches::shared_by(1, 1).first / 2;
        Self { vectors, positions: (0..len).map(position).collect(), passes, cached }
    }

    /// The points in a line.
    #[inline]
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Where each point stands in a block.
    #[inline]
    pub fn positions(&self) -> &[usize] {
        &self.positions
    }

    /// The real values of working memory that a transform needs. It is 0 for a length with no
    /// prime factor above 5.
    pub fn scratch_len(&self) -> usize {
        let primes = self.passes.iter().filter_map(|pass| pass.prime.as_ref());
        primes.map(|prime| prime.scratch_len()).max().unwrap_or(0)
    }

    /// From points to spectra.
    ///
    /// # Panics
    /// Unless `data` is whole blocks, and `scratch` is long enough.
    #[inline]
    pub fn forward<T: Pod>(&self, data: &mut [T], scratch: &mut [T]) {
        self.run(true, 0, data, scratch, &mut Prefetcher::default());
    }

    /// From spectra to points.
    ///
    /// # Panics
    /// As [`Self::forward`].
    #[inline]
    pub fn inverse<T: Pod>(&self, data: &mut [T], scratch: &mut [T]) {
        self.run(false, 0, data, scratch, &mut Prefetcher::default());
    }

    /// A transform in either direction, which calls [`Prefetcher::tick`] as it goes. It leaves out
    /// the `skipped` passes nearest to the spectrum, for a caller that does those itself.
    #[inline]
    pub fn run<T: Pod>(
        &self,
        is_forward: bool,
        skipped: usize,
        data: &mut [T],
        scratch: &mut [T],
        prefetcher: &mut Prefetcher,
    ) {
        let (data, scratch) = (cast_slice_mut(data), cast_slice_mut(scratch));
        self.run_bytes(is_forward, skipped, data, scratch, prefetcher);
    }

    /// How often [`Self::run`] ticks for one block.
    pub fn ticks(&self, skipped: usize) -> usize {
        self.passes[skipped..].iter().map(|pass| self.len() / pass.radix * pass.ticks()).sum()
    }

    /// The radix of the pass nearest to the points, if it is 2, 4 or 8. That pass is a
    /// [`butterfly`](crate::butterfly) on each run of so many values of a block.
    #[inline]
    pub fn inner_radix(&self) -> Option<usize> {
        self.passes.last().map(|pass| pass.radix).filter(|radix| matches!(radix, 2 | 4 | 8))
    }

    /// The rest of a forward transform, for a caller that has done the pass of
    /// [`Self::inner_radix`] itself if there is one.
    ///
    /// # Panics
    /// As [`Self::forward`].
    #[inline]
    pub fn finish_forward(&self, data: &mut [u8], scratch: &mut [u8]) {
        let passes = &self.passes[..self.passes.len() - usize::from(self.inner_radix().is_some())];
        if !passes.is_empty() {
            let block = 2 * self.vectors.bytes() * self.len();
            assert!(data.len().is_multiple_of(block), "an FFT's data must be whole blocks");
            self.transform::<true>(passes, data, scratch, &mut Prefetcher::default());
        }
    }

    fn run_bytes(
        &self,
        is_forward: bool,
        skipped: usize,
        data: &mut [u8],
        scratch: &mut [u8],
        prefetcher: &mut Prefetcher,
    ) {
        let block = 2 * self.vectors.bytes() * self.len();
        assert!(data.len().is_multiple_of(block), "an FFT's data must be whole blocks");
        let passes = &self.passes[skipped..];
        match is_forward {
            true => self.transform::<true>(passes, data, scratch, prefetcher),
            false => self.transform::<false>(passes, data, scratch, prefetcher),
        }
    }

    /// Runs each pass on all of `data`, depth first, so that a part that fits the nearest cache goes
    /// through all its passes before the next part starts.
    fn transform<const FORWARD: bool>(
        &self,
        passes: &[Pass],
        data: &mut [u8],
        scratch: &mut [u8],
        prefetcher: &mut Prefetcher,
    ) {
        if data.len() <= self.cached {
            for number in 0..passes.len() {
                let pass = &passes[if FORWARD { passes.len() - 1 - number } else { number }];
                pass.run::<FORWARD>(self.vectors, data, scratch, prefetcher);
            }
            return;
        }
        let Some((widest, rest)) = passes.split_first() else { return };
        let span = widest.span * 2 * self.vectors.bytes();
        let part = if rest.is_empty() { data.len() } else { (self.cached / span).max(1) * span };
        for part in data.chunks_mut(part.max(1)) {
            if FORWARD {
                self.transform::<FORWARD>(rest, part, scratch, prefetcher);
            }
            widest.run::<FORWARD>(self.vectors, part, scratch, prefetcher);
            if !FORWARD {
                self.transform::<FORWARD>(rest, part, scratch, prefetcher);
            }
        }
    }
}
