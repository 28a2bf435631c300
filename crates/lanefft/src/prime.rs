//! Butterflies whose radix p is a prime above 5.
//!
//! Let g generate the integers modulo p, and w be the p-th root of unity. In the order of the
//! powers of g, the transform is the correlation X(g^b) = x(0) + sum over a of x(g^a) w^(g^(a + b)).
//! A short one is summed directly, and a long one by two FFTs (Rader 1968). A forward transform is
//! the inverse one with its outputs at the opposite wavenumbers.

use bytemuck::cast_slice_mut;
use commlayer::simd::{Cpu, Packed, Vectors, dispatch_packed};

use crate::{Fft, Prefetcher, Split, Turns, turn};

/// The pairs of outputs whose direct sums stay in registers together.
const BLOCK: usize = 3;

/// The prime factors of `number`, ascending and with repeats.
pub(crate) fn prime_factors(mut number: usize) -> impl Iterator<Item = usize> {
    let mut factor = 2;
    std::iter::from_fn(move || {
        while number > 1 && !number.is_multiple_of(factor) {
            factor = if factor * factor > number { number } else { factor + 1 };
        }
        (number > 1).then(|| {
            number /= factor;
            factor
        })
    })
}

/// An estimate of the vector instructions of a transform that sums each prime factor directly.
fn cost(len: usize) -> usize {
    let of_a_point = |factor: usize| match factor {
        2 => 3,
        3 => 7,
        5 => 10,
        _ => factor + 10,
    };
    len * prime_factors(len).map(of_a_point).sum::<usize>()
}

pub(crate) struct Prime {
    vectors: Vectors,
    /// The p - 1 powers of the generator.
    powers: Vec<usize>,
    /// w to each of those powers, or the spectrum of that sequence if there is a `convolution`.
    roots: Turns,
    /// Of length p - 1, or of at least twice that, with zeros for padding.
    convolution: Option<Box<Fft>>,
}

impl Prime {
    pub fn new(vectors: Vectors, p: usize) -> Self {
        let powers_of = |g: usize| {
            let next = |&power: &usize| Some(power * g % p).filter(|&next| next != 1);
            std::iter::successors(Some(1), next).collect::<Vec<_>>()
        };
        let powers = (2..p).map(powers_of).find(|powers| powers.len() == p - 1);
        let powers = powers.expect("the integers modulo a prime have a generator");
        let roots: Vec<_> = powers.iter().map(|&power| turn(power, p)).collect();

        let by_fft = |len: usize| 2 * cost(len) + 10 * len + 10 * p;
        let padded = (2 * p - 3..5 * p / 2).filter(|len| len.is_multiple_of(4));
        let len = padded.chain([p - 1]).min_by_key(|&len| by_fft(len)).unwrap_or(p - 1);
        if cost(p) <= by_fft(len) {
            let roots = roots.into_iter().cycle().take(p + BLOCK);
            let roots = Turns::new(vectors.precision, roots);
            return Self { vectors, powers, roots, convolution: None };
        }
        let fft = Fft::new(vectors, len);
        let roots = Turns::new(vectors.precision, spectrum(&roots, &fft).into_iter());
        Self { vectors, powers, roots, convolution: Some(Box::new(fft)) }
    }

    pub fn scratch_len(&self) -> usize {
        let point = 2 * self.vectors.lanes();
        match &self.convolution {
            Some(fft) => fft.len() * point + fft.scratch_len(),
            None => self.powers.len() * point,
        }
    }

    /// How often one butterfly calls [`Prefetcher::tick`].
    pub fn ticks(&self) -> usize {
        self.convolution.as_ref().map_or(self.powers.len() / 2, |fft| 2 * fft.ticks(0))
    }

    /// A whole pass, which splits transforms of `span` points.
    pub fn run(
        &self,
        is_forward: bool,
        span: usize,
        twiddles: &Turns,
        data: &mut [u8],
        scratch: &mut [u8],
        prefetcher: &mut Prefetcher,
    ) {
        let step = span / (self.powers.len() + 1);
        dispatch_packed!(self.vectors, V => {
            let scratch = V::slice_mut(scratch).as_chunks_mut::<2>().0;
            let (scratch, twiddles) = (cast_slice_mut::<_, Split<V>>(scratch), twiddles.get::<V>());
            for span in cast_slice_mut::<u8, Split<V>>(data).chunks_exact_mut(span) {
                for (j, twiddles) in twiddles.chunks_exact(self.powers.len()).enumerate() {
                    let x = &mut span[j..];
                    if is_forward && j > 0 {
                        twiddle::<V, true>(x, step, twiddles);
                    }
                    match &self.convolution {
                        Some(fft) => self.convolve(is_forward, fft, x, step, scratch, prefetcher),
                        None => self.sum(is_forward, x, step, scratch, prefetcher),
                    }
                    if !is_forward && j > 0 {
                        twiddle::<V, false>(x, step, twiddles);
                    }
                }
            }
        });
    }

    /// The powers in the first half, and their opposites, which are the second half.
    #[inline(always)]
    fn halves(&self, swapped: bool) -> (&[usize], &[usize]) {
        let (first, second) = self.powers.split_at(self.powers.len() / 2);
        if swapped { (second, first) } else { (first, second) }
    }

    /// Transforms every `step`-th value of `x` directly. The sum of two opposite points meets the
    /// cosines, and their difference the sines.
    #[inline(always)]
    fn sum<V: Packed>(
        &self,
        is_forward: bool,
        x: &mut [Split<V>],
        step: usize,
        scratch: &mut [Split<V>],
        prefetcher: &mut Prefetcher,
    ) {
        let (first, (plus, minus), half) = (x[0], self.halves(false), self.powers.len() / 2);
        let (pairs, mut total) = (&mut scratch.as_chunks_mut::<2>().0[..half], first);
        for ((pair, plus), minus) in pairs.iter_mut().zip(plus).zip(minus) {
            prefetcher.tick();
            let (a, b) = (x[plus * step], x[minus * step]);
            *pair = [a + b, a - b];
            total = total + pair[0];
        }
        x[0] = total;
        let (plus, minus) = self.halves(is_forward);
        for start in (0..half).step_by(BLOCK) {
            let (mut even, mut odd) = ([first; BLOCK], [Split::<V>::zero(); BLOCK]);
            for (pair, roots) in pairs.iter().zip(self.roots.get::<V>()[start..].windows(BLOCK)) {
                for b in 0..BLOCK {
                    even[b] = even[b].plus(pair[0], V::splat(roots[b][0]));
                    odd[b] = odd[b].plus(pair[1], V::splat(roots[b][1]));
                }
            }
            for b in 0..BLOCK {
                if start + b < half {
                    x[plus[start + b] * step] = even[b].plus_i(odd[b]);
                    x[minus[start + b] * step] = even[b].minus_i(odd[b]);
                }
            }
        }
    }

    /// Transforms every `step`-th value of `x` by Rader's algorithm.
    #[inline(always)]
    fn convolve<V: Packed>(
        &self,
        is_forward: bool,
        fft: &Fft,
        x: &mut [Split<V>],
        step: usize,
        scratch: &mut [Split<V>],
        prefetcher: &mut Prefetcher,
    ) {
        let (first, (values, scratch)) = (x[0], scratch.split_at_mut(fft.len()));
        // In reverse order, the correlation is a convolution.
        values[0] = x[step];
        for (value, power) in values[1..].iter_mut().zip(self.powers[1..].iter().rev()) {
            *value = x[power * step];
        }
        values[self.powers.len()..].fill(Split::zero());
        fft.run(false, 0, values, scratch, prefetcher);
        x[0] = first + values[0];
        for (value, &root) in values.iter_mut().zip(self.roots.get::<V>()) {
            *value = value.rotate::<false>(root);
        }
        values[0] = values[0] + first;
        fft.run(true, 0, values, scratch, prefetcher);
        let (plus, minus) = self.halves(is_forward);
        for (b, (plus, minus)) in plus.iter().zip(minus).enumerate() {
            (x[plus * step], x[minus * step]) = (values[b], values[b + self.powers.len() / 2]);
        }
    }
}

#[inline(always)]
fn twiddle<V: Packed, const BACK: bool>(x: &mut [Split<V>], step: usize, turns: &[[V::Real; 2]]) {
    for (point, &turn) in (1..).zip(turns) {
        x[point * step] = x[point * step].rotate::<BACK>(turn);
    }
}

/// What `fft` must multiply by, between an inverse and a forward transform, to convolve with the
/// periodic sequence `roots`. It is computed in double precision.
fn spectrum(roots: &[[f64; 2]], fft: &Fft) -> Vec<[f64; 2]> {
    let (len, count) = (fft.len(), roots.len());
    let exact = Fft::new(Vectors::of::<f64>(Cpu::SCALAR), len);
    // Scalar vectors have two lanes, of which the second stays 0.
    let mut values = vec![[0.0; 4]; len];
    for (index, &[re, im]) in roots.iter().enumerate() {
        values[index] = [re, 0.0, im, 0.0];
        if index > 0 {
            values[len - count + index] = values[index];
        }
    }
    exact.inverse(values.as_flattened_mut(), &mut vec![0.0; exact.scratch_len()]);
    let mut spectrum = vec![[0.0; 2]; len];
    for (&to, &from) in fft.positions().iter().zip(exact.positions()) {
        spectrum[to] = [values[from][0] / len as f64, values[from][2] / len as f64];
    }
    spectrum
}
