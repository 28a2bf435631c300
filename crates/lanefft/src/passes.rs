//! The passes of the FFT. Each splits transforms of one length into `radix` shorter ones.
#![allow(unsafe_code)]

use bytemuck::cast_slice_mut;
use commlayer::simd::{Packed, Vectors, dispatch_packed};

use crate::butterflies::{butterfly, sixteen, twiddled_butterfly};
use crate::prime::{Prime, prime_factors};
use crate::{Prefetcher, Split, Turns, turn};

/// The size of AVX-512's vectors. Only it has the registers for a butterfly of 8 with twiddles.
const WIDEST: usize = 64;
const TICKS_OF_SIXTEEN: usize = 4;

pub(crate) struct Pass {
    pub radix: usize,
    /// The length of the transforms that this pass splits.
    pub span: usize,
    /// For each butterfly: the factors of all its points but the first.
    pub twiddles: Turns,
    /// The butterfly, if the radix is a prime above 5.
    pub prime: Option<Prime>,
}

impl Pass {
    /// The passes of an inverse transform of `len` points. They are as few as the registers allow,
    /// unless the first must have an `outer` radix.
    pub fn plan(vectors: Vectors, len: usize, mut outer: Option<usize>) -> Vec<Self> {
        let is_wide = vectors.bytes() == WIDEST;
        let fits = |radix| radix == 4 || radix == 8 && is_wide;
        let is_possible = outer.is_none_or(|radix| fits(radix) && len.is_multiple_of(radix));
        assert!(is_possible, "an FFT cannot start with that radix");
        let (mut passes, mut span) = (Vec::new(), len);
        // Callers of other plans may do the last pass themselves, which they can up to a radix of 8.
        let takes_sixteen = outer.is_some();
        while let Some(largest) = prime_factors(span).last() {
            let takes_eight = span == 8 || is_wide && span.trailing_zeros() % 3 == 0;
            let radix = outer.take().unwrap_or(match largest {
                3.. => largest,
                _ if takes_sixteen && span == 16 => 16,
                _ if takes_sixteen && is_wide && span > 16 && span.trailing_zeros() % 3 == 1 => 8,
                _ if takes_eight => 8,
                _ => span.min(4),
            });
            let factors = |j| (1..radix).map(move |point| turn(j * point, span));
            passes.push(Self {
                radix,
                span,
                twiddles: Turns::new(vectors.precision, (0..span / radix).flat_map(factors)),
                prime: (radix > 5 && !radix.is_power_of_two()).then(|| Prime::new(vectors, radix)),
            });
            span /= radix;
        }
        passes
    }

    /// How often one butterfly calls [`Prefetcher::tick`].
    pub fn ticks(&self) -> usize {
        self.prime
            .as_ref()
            .map_or(if self.radix == 16 { TICKS_OF_SIXTEEN } else { 1 }, Prime::ticks)
    }

    #[inline(never)]
    pub fn run<const FORWARD: bool>(
        &self,
        vectors: Vectors,
        data: &mut [u8],
        scratch: &mut [u8],
        prefetcher: &mut Prefetcher,
    ) {
        if let Some(prime) = &self.prime {
            return prime.run(FORWARD, self.span, &self.twiddles, data, scratch, prefetcher);
        }
        dispatch_packed!(vectors, V => {
            let data = cast_slice_mut::<u8, Split<V>>(data);
            match (self.radix, self.span) {
                (2, _) => last::<V, 2, FORWARD>(data, prefetcher),
                (4, 4) => last::<V, 4, FORWARD>(data, prefetcher),
                (8, 8) => last::<V, 8, FORWARD>(data, prefetcher),
                (16, _) => last_sixteen::<V, FORWARD>(data, prefetcher),
                (3, _) => self.twiddled::<V, 3, FORWARD>(data, prefetcher),
                (5, _) => self.twiddled::<V, 5, FORWARD>(data, prefetcher),
                (8, _) if size_of::<V>() == WIDEST => self.twiddled::<V, 8, FORWARD>(data, prefetcher),
                (_, _) => self.twiddled::<V, 4, FORWARD>(data, prefetcher),
            }
        });
    }

    #[inline(always)]
    fn twiddled<V: Packed, const R: usize, const FORWARD: bool>(
        &self,
        data: &mut [Split<V>],
        prefetcher: &mut Prefetcher,
    ) {
        let twiddles = self.twiddles.get::<V>();
        let step = twiddles.len() / (R - 1);
        for span in data.chunks_exact_mut(R * step) {
            for (j, twiddles) in twiddles.chunks_exact(R - 1).enumerate() {
                prefetcher.tick();
                let mut x = [Split::zero(); R];
                for (point, x) in x.iter_mut().enumerate() {
                    // SAFETY: j < step and point < R, and the span has R * step points.
                    *x = unsafe { *span.get_unchecked(j + point * step) };
                }
                twiddled_butterfly::<V, R, FORWARD>(&mut x, twiddles);
                for (point, x) in x.iter().enumerate() {
                    // SAFETY: as above.
                    unsafe { *span.get_unchecked_mut(j + point * step) = *x };
                }
            }
        }
    }
}

/// The pass whose twiddles are all 1.
#[inline(always)]
fn last<V: Packed, const R: usize, const FORWARD: bool>(
    data: &mut [Split<V>],
    prefetcher: &mut Prefetcher,
) {
    for points in data.as_chunks_mut::<R>().0 {
        prefetcher.tick();
        let mut x = *points;
        butterfly::<V, R, FORWARD>(&mut x);
        *points = x;
    }
}

/// As [`last`], with a radix of 16.
#[inline(always)]
fn last_sixteen<V: Packed, const FORWARD: bool>(
    data: &mut [Split<V>],
    prefetcher: &mut Prefetcher,
) {
    for points in data.as_chunks_mut().0 {
        for _ in 0..TICKS_OF_SIXTEEN {
            prefetcher.tick();
        }
        sixteen::<V, FORWARD>(points);
    }
}
