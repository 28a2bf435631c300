//! The Cartesian FFTs, against a plain discrete Fourier transform.

use std::f64::consts::TAU;

use bytemuck::{cast_slice, cast_slice_mut};
use commlayer::simd::Real;
use commlayer::{
    Comm, InProcess, Options, Overlap, Shape, Threads, TransportKind, TransposeAlgorithm,
};
use spectral::Simd;
use spectral::fft::{Complex, Fft, Settings, Value};

type C32 = Complex<f32>;
type C64 = Complex<f64>;

fn on_grid(px: usize, py: usize) -> Settings {
    let mut settings = Settings::default();
    settings.process_grid = Some(Shape::new(px, py));
    settings
}

fn flat<const N: usize>(shape: [usize; N], index: [usize; N]) -> usize {
    index.iter().zip(shape).fold(0, |place, (index, len)| place * len + index)
}

/// A whole random field. Single precision holds its values exactly.
fn random(len: usize, is_real: bool) -> Vec<C64> {
    let mut dice = fastrand::Rng::with_seed(len as u64);
    let mut draw = move || f64::from(dice.f32()) - 0.5;
    (0..len).map(|_| C64::new(draw(), if is_real { 0.0 } else { draw() })).collect()
}

/// The definition, along one axis after another.
fn plain_dft(shape: &[usize], mut values: Vec<C64>) -> Vec<C64> {
    for (axis, &len) in shape.iter().enumerate() {
        let stride: usize = shape[axis + 1..].iter().product();
        let turns = Vec::from_iter((0..len).map(|j| C64::cis(-TAU * j as f64 / len as f64)));
        let sum = |place: usize| {
            let k = place / stride % len;
            (0..len).map(|j| values[place - k * stride + j * stride] * turns[j * k % len]).sum()
        };
        values = (0..values.len()).map(sum).collect();
    }
    values
}

fn parts<T: Value>(value: &T) -> C64 {
    let parts: &[T::Real] = cast_slice(std::slice::from_ref(value));
    C64::new(parts[0].to_f64(), parts.get(1).map_or(0.0, |im| im.to_f64()))
}

/// Checks the round trip, and returns a hash of the whole spectrum's bits. A single rank also
/// compares a small spectrum with the plain DFT; the callers compare other hashes with its.
fn check<T: Value, const N: usize>(comm: &Comm, shape: [usize; N], settings: &Settings) -> u64 {
    let what = format!("{} {shape:?} {settings:?}", std::any::type_name::<T>());
    let mut fft = Fft::<T, N>::new(comm, shape, settings).unwrap();
    let (len, count) = (shape.iter().product(), size_of::<T>() / size_of::<T::Real>());
    let whole = random(len, count == 1);
    let expected = (comm.size() == 1 && len < 100_000).then(|| plain_dft(&shape, whole.clone()));
    let tolerance = if size_of::<T::Real>() == 8 { 4e-15 } else { 2e-6 };

    // Plain vectors, so that nothing is aligned.
    let mut field = vec![T::zeroed(); fft.field_layout().len()];
    let reals = cast_slice_mut::<T, T::Real>(&mut field).chunks_mut(count);
    for (value, index) in reals.zip(fft.field_layout().indices()) {
        let C64 { re, im } = whole[flat(shape, index)];
        value.copy_from_slice(&[re, im].map(Real::from_f64)[..count]);
    }
    let (mut spectrum, mut back) = (fft.spectrum_zeros().unwrap().to_vec(), field.clone());
    let mut hash = 0;
    for _ in 0..2 {
        fft.forward(&field, &mut spectrum).unwrap();
        let kept = fft.spectrum_layout().shape().iter().product();
        assert_eq!(comm.reduce(fft.wavenumbers().len(), |a, b| a + b), Ok(kept), "{what}");
        hash = 0;
        for (k, value) in fft.wavenumbers().zip(&spectrum) {
            let index =
                std::array::from_fn(|axis| k[axis].rem_euclid(shape[axis] as isize) as usize);
            let (value, place) =
                (C64::new(value.re.to_f64(), value.im.to_f64()), flat(shape, index));
            if let Some(expected) = &expected {
                let miss = (value - expected[place]).norm() / (len as f64).sqrt();
                assert!(miss < tolerance, "{what}: off by {miss:e} at {k:?}");
            }
            hash ^= fastrand::Rng::with_seed(
                value.re.to_bits() ^ value.im.to_bits().rotate_left(7) ^ place as u64,
            )
            .u64(..);
        }
        back.fill(T::zeroed());
        fft.inverse(&mut spectrum, &mut back).unwrap();
        for (found, given) in back.iter().zip(&field) {
            let miss = (parts(found) - parts(given)).norm();
            assert!(miss < tolerance, "{what}: a round trip is off by {miss:e}");
        }
    }
    comm.reduce(hash, |a, b| a ^ b).unwrap()
}

fn check_all_types<const N: usize>(
    comm: &Comm,
    shape: [usize; N],
    settings: &Settings,
) -> [u64; 4] {
    [check::<f64, N>, check::<f32, N>, check::<C64, N>, check::<C32, N>]
        .map(|check| check(comm, shape, settings))
}

#[track_caller]
fn on_ranks<R: Send>(ranks: usize, body: impl Fn(Comm) -> R + Sync) -> R {
    InProcess::new(ranks).strict(1).run(body).unwrap().swap_remove(0)
}

#[test]
fn any_lengths_agree_with_a_plain_dft_on_every_instruction_set() {
    let (comm, mut dice) = (Comm::solo(), fastrand::Rng::with_seed(1));
    for &simd in Simd::ALL.iter().filter(|simd| simd.is_available()) {
        let mut settings = Settings::default();
        settings.simd = Some(simd);
        check_all_types(&comm, [1, 1, 1], &settings);
        check_all_types(&comm, [32, 16, 64], &settings);
        check_all_types(&comm, [128, 24, 10], &settings);
        check::<C32, 2>(&comm, [67, 300], &settings);
        check::<f64, 2>(&comm, [20, 515], &settings);
        for _ in 0..6 {
            check_all_types(&comm, [(); 3].map(|()| dice.usize(1..24)), &settings);
            check_all_types(&comm, [(); 2].map(|()| dice.usize(1..70)), &settings);
        }
    }
}

#[test]
fn slabs_and_pencils_give_the_same_bits() {
    // In the second and the last, some ranks have nothing of the spectrum.
    let run = |comm: &Comm, settings: &Settings| {
        let planar = (settings.process_grid.unwrap().px == 1)
            .then(|| [[21, 37], [7, 2]].map(|shape| check_all_types(comm, shape, settings)));
        ([[11, 7, 19], [5, 3, 2]].map(|shape| check_all_types(comm, shape, settings)), planar)
    };
    let alone = run(&Comm::solo(), &on_grid(1, 1));
    for (px, py, natural_order) in
        [(1, 1, true), (1, 2, false), (1, 5, true), (2, 1, false), (3, 2, false), (2, 3, true)]
    {
        let mut settings = on_grid(px, py);
        settings.natural_order = natural_order;
        let (solid, planar) = on_ranks(px * py, |comm| run(&comm, &settings));
        assert_eq!(solid, alone.0, "{px}x{py}");
        assert_eq!(planar, alone.1.filter(|_| px == 1), "{px}x{py}");
    }
}

#[test]
fn large_arrays_go_in_batches_on_several_threads() {
    let run = |comm: &Comm, mut settings: Settings| {
        let solid = check::<C64, 3>(comm, [43, 66, 100], &settings);
        settings.process_grid = None;
        (solid, check::<C64, 2>(comm, [601, 450], &settings))
    };
    let alone = run(&Comm::solo(), on_grid(1, 1));
    for (px, py, threads, overlap) in [(1, 2, 2, Overlap::None), (2, 2, 1, Overlap::Compute)] {
        let mut settings = on_grid(px, py);
        settings.options.overlap = overlap;
        let threaded = |comm: Comm| comm.with_threads(Threads::new(threads).unwrap()).unwrap();
        assert_eq!(on_ranks(px * py, |comm| run(&threaded(comm), settings)), alone);
    }
}

fn check_every_method(comm: Comm) {
    let alone = check::<f64, 3>(&Comm::solo(), [9, 7, 10], &Settings::default());
    let grids = Shape::all(comm.size());
    let kinds =
        TransportKind::ALL.iter().filter(|kind| comm.is_mpi() || !kind.transport().needs_mpi());
    let transports =
        kinds.map(|&kind| (TransposeAlgorithm::Srtrans, kind)).zip(grids.iter().cycle());
    let algorithms = TransposeAlgorithm::ALL.iter().flat_map(|&algorithm| {
        grids.iter().map(move |grid| ((algorithm, TransportKind::Auto), grid))
    });
    for ((algorithm, kind), grid) in transports.chain(algorithms) {
        let mut settings = on_grid(grid.px, grid.py);
        (settings.algorithm, settings.options) = (algorithm, Options::new(kind));
        assert_eq!(check::<f64, 3>(&comm, [9, 7, 10], &settings), alone);
    }
}

#[test]
fn every_transport_and_algorithm_gives_the_same_bits() {
    on_ranks(4, check_every_method);
}

#[cfg(feature = "mpi")]
#[test]
fn every_transport_and_algorithm_gives_the_same_bits_on_mpi() {
    let limit = std::time::Duration::from_secs(240);
    commlayer::testing::on_mpi(&[2], limit, check_every_method).unwrap();
}

#[test]
fn a_measured_transport_gives_the_same_bits() {
    let alone = check::<f32, 2>(&Comm::solo(), [12, 10], &Settings::default());
    let found = InProcess::new(2).run(|comm| {
        let budget = std::time::Duration::from_millis(50);
        let comm = comm.with_tuning(commlayer::measure::Tuning::default().with_budget(budget));
        let mut settings = Settings::default();
        settings.options = TransportKind::Measure.into();
        check::<f32, 2>(&comm, [12, 10], &settings)
    });
    assert_eq!(found.unwrap(), [alone; 2]);
}

#[test]
fn wavenumbers_are_numpys() {
    let wavenumbers = |shape| {
        let fft = Fft::<f64, 2>::new(&Comm::solo(), shape, &Settings::default()).unwrap();
        Vec::from_iter(fft.wavenumbers())
    };
    assert_eq!(wavenumbers([4, 1]), [[0, 0], [1, 0], [-2, 0], [-1, 0]]);
    assert_eq!(wavenumbers([3, 2]), [[0, 0], [0, 1], [1, 0], [1, 1], [-1, 0], [-1, 1]]);
}

#[test]
fn a_plan_holds_far_less_than_the_array_and_allocates_nothing() {
    let check = |comm: Comm| {
        for settings in [on_grid(1, 2), on_grid(2, 1)] {
            let mut fft = Fft::<f64, 3>::new(&comm, [128; 3], &settings).unwrap();
            let (mut field, mut spectrum) =
                (fft.field_zeros().unwrap(), fft.spectrum_zeros().unwrap());
            assert!(fft.buffer_bytes() < size_of_val(&field[..]) / 2, "{}", fft.buffer_bytes());
            let mut round_trip = || {
                fft.forward(&field, &mut spectrum).unwrap();
                fft.inverse(&mut spectrum, &mut field).unwrap();
            };
            round_trip();
            assert_eq!(allocation_counter::measure(round_trip).count_total, 0);
        }
    };
    InProcess::new(2).run(check).unwrap();
}

#[test]
fn bad_requests_are_refused_on_all_ranks() {
    on_ranks(5, |comm| {
        let says = |result: spectral::Result<()>, text: &str| {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(text), "{message}");
        };
        let plan = |shape, settings| Fft::<f64, 3>::new(&comm, shape, &settings);
        let usual = Settings::default();
        says(plan([4, 3, 8], usual).map(drop), "cannot be cut for 5 ranks");
        says(plan([4, 9, 8], on_grid(1, 5)).map(drop), "its largest process grid is 9x4");
        says(plan([8, 8, 8], on_grid(2, 2)).map(drop), "needs 4 ranks");
        says(plan([8, 0, 8], usual).map(drop), "each length must be from 1");
        says(plan([1 << 24; 3], usual).map(drop), "must fit in memory");
        says(plan([8, 8, 8 + comm.rank()], usual).map(drop), "the same on all ranks");
        let mut fft = plan([4, 9, 8], usual).unwrap();
        assert_eq!(fft.process_grid().shape(), Shape::new(5, 1));
        says(fft.forward(&[], &mut []), "but their layouts have");
    });
}
