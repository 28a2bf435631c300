//! Every kind of transform against the plain sum, on every instruction set.

use std::f64::consts::TAU;

use commlayer::simd::{Cpu, Real, Vectors};

use crate::{Fft, LineFft, Prefetcher, RealFft};

type Line = Vec<[f64; 2]>;

/// Every small length; Rader's algorithm at its own length (257), with padding (263), under
/// twiddles (2 x 257) and beside another large prime (7 x 131); and more than the nearest cache.
fn lengths() -> impl Iterator<Item = usize> {
    (1..=72).chain([121, 128, 257, 263, 512, 514, 917, 1052, 1280])
}

fn random(len: usize, seed: usize) -> Line {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..len).map(|_| [random.f32() - 0.5, random.f32() - 0.5].map(f64::from)).collect()
}

fn plain_sum(line: &Line, is_forward: bool) -> Line {
    let (len, sign) = (line.len(), if is_forward { -TAU } else { TAU });
    let roots: Vec<_> = (0..len).map(|j| (sign * j as f64 / len as f64).sin_cos()).collect();
    let add = |[re, im]: [f64; 2], ([a, b], (sin, cos)): ([f64; 2], (f64, f64))| {
        [re + a * cos - b * sin, im + a * sin + b * cos]
    };
    let sum = |k| (0..len).map(|j| (line[j], roots[j * k % len])).fold([0.0; 2], add);
    (0..len).map(sum).collect()
}

#[track_caller]
fn check<R: Real>(found: impl Fn(usize, usize) -> R, expected: &[[f64; 2]], len: usize) {
    let limit = (len as f64).sqrt() * if size_of::<R>() == 4 { 1e-6 } else { 5e-15 };
    for (index, value) in expected.iter().enumerate() {
        let error =
            (found(index, 0).to_f64() - value[0]).hypot(found(index, 1).to_f64() - value[1]);
        assert!(error < limit, "value {index} of {len} in {} is off by {error}", R::PRECISION);
    }
}

fn nans<R: Real>(len: usize) -> Vec<R> {
    vec![R::from_f64(f64::NAN); len]
}

/// The line goes in the last lane of the second block. NaNs elsewhere must not reach it.
fn complex<R: Real>(cpu: Cpu, line: &Line, expected: &Line, is_forward: bool) {
    let (vectors, len) = (Vectors::of::<R>(cpu), line.len());
    let radices =
        [4, 8].into_iter().filter(|&radix| radix <= cpu.lanes().max(4) && len % radix == 0);
    let outer = radices.map(|radix| Fft::with_outer_pass(vectors, len, radix));
    for fft in outer.chain([Fft::new(vectors, len)]) {
        let lanes = vectors.lanes();
        let at = |index: usize, part: usize, is_point: bool| {
            (2 * (len + if is_point { fft.positions()[index] } else { index }) + part + 1) * lanes
                - 1
        };
        let mut data = nans::<R>(4 * lanes * len);
        for (index, part) in (0..len).flat_map(|index| [(index, 0), (index, 1)]) {
            data[at(index, part, is_forward)] = R::from_f64(line[index][part]);
        }
        fft.run(is_forward, 0, &mut data, &mut nans(fft.scratch_len()), &mut Prefetcher::default());
        check(|index, part| data[at(index, part, !is_forward)], expected, len);
    }
}

fn single<R: Real>(cpu: Cpu, line: &Line, expected: &Line, is_forward: bool) {
    let fft = LineFft::new(Vectors::of::<R>(cpu), line.len());
    let [a, b] = [0, 1].map(|part| Vec::from_iter(line.iter().map(|x| R::from_f64(x[part]))));
    let (mut to, scratch) = ([0, 1].map(|_| nans(line.len())), &mut nans(fft.scratch_len()));
    let parts = to.each_mut().map(|part| &mut part[..]);
    fft.run(is_forward, [&a, &b], parts, scratch, &mut Prefetcher::default());
    check(|index, part| to[part][index], expected, line.len());
}

fn real<R: Real>(cpu: Cpu, line: &Line, spectrum: &Line) {
    let (vectors, len) = (Vectors::of::<R>(cpu), line.len());
    let (fft, lanes) = (RealFft::new(vectors, len), vectors.lanes());
    let (mut buffer, mut scratch) = (nans::<R>(fft.buffer_len()), nans(fft.scratch_len()));
    for (position, value) in fft.positions().iter().zip(line) {
        buffer[position * lanes] = R::from_f64(value[0]);
    }
    fft.forward(&mut buffer, &mut scratch);
    check(|k, part| buffer[(2 * k + part) * lanes], &spectrum[..=len / 2], len);
    buffer[lanes] = R::from_f64(7.0);
    fft.inverse(&mut buffer, &mut scratch);
    let scale = [R::from_f64(1.0 / len as f64), R::default()];
    check(|j, part| buffer[fft.positions()[j] * lanes] * scale[part], line, 4);
}

#[test]
fn complex_lines_of_any_length_match_the_plain_sum() {
    for (len, is_forward) in lengths().flat_map(|len| [(len, true), (len, false)]) {
        let line = random(len, len);
        let expected = plain_sum(&line, is_forward);
        for cpu in Cpu::available() {
            for test in [complex::<f64>, complex::<f32>, single::<f64>, single::<f32>] {
                test(cpu, &line, &expected, is_forward);
            }
        }
    }
}

#[test]
fn real_lines_of_any_length_match_the_plain_sum_and_come_back() {
    for len in lengths() {
        let line: Line = random(len, len).iter().map(|x| [x[0], 0.0]).collect();
        let spectrum = plain_sum(&line, true);
        for cpu in Cpu::available() {
            real::<f64>(cpu, &line, &spectrum);
            real::<f32>(cpu, &line, &spectrum);
        }
    }
}
