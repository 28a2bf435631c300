//! Every kind of grid, adjoints and single precision, against sums done point by point.

use std::f64::consts::PI;

use commlayer::{Comm, InProcess, Threads};
use ndarray::{Array, Array2, Array3, ArrayView3, Dimension, s};
use spectral::num_complex::Complex as C;
use spectral::pass::Pass;
use spectral::{
    Complex, Cutoff, FftAlgorithm as Fft, Latitudes, LegendreAlgorithm as Legendre, Precision,
    Problem, Real, Ring, Rings, Settings, Simd, Transform,
};

use crate::common::{assert_close, largest, on_grid, parts, problem, random};

const RADIUS: f64 = 2.0;

/// Odd, prime and very short rings, and an equator.
const TABLE: [usize; 15] = [3, 7, 13, 18, 22, 25, 29, 31, 29, 25, 22, 18, 13, 7, 3];

/// A grid of each kind, with a truncation that it resolves.
fn grids() -> Vec<(Rings, usize)> {
    let named = ["T11@24x13", "T11@O12", "T10@H6", "T11@R24x13", "T11@R23x12"].map(problem);
    let mut all: Vec<_> =
        named.iter().map(|one| (one.rings().unwrap(), one.truncation())).collect();
    all.push((Rings::reduced_gaussian(&TABLE).unwrap(), 12));
    all.push((Rings::octahedral(9).unwrap().with_cutoff(Cutoff::Cubic), 15));
    all.push((Rings::rectangular(Latitudes::Interior, 21, 11, -0.7).unwrap(), 10));
    all
}

fn make(
    comm: &Comm,
    (rings, truncation): &(Rings, usize),
    levels: usize,
    settings: &Settings,
) -> Transform {
    let problem = Problem::new(*truncation, levels).unwrap();
    Transform::on_rings(comm, problem, rings, settings, RADIUS).unwrap()
}

fn modes(t: &Transform, seed: u64) -> Array2<Complex> {
    t.spectral_from_fn(|level, m, n| random(seed, level, m, n))
}

/// Noise that is the same on any decomposition.
fn noise(t: &Transform, seed: f64) -> Array3<f64> {
    t.grid_from_fn(|level, lon, lat| (1e3 * (lon + 7.0 * lat + seed) + level as f64).sin())
}

fn narrow<R: Real, D: Dimension>(values: &Array<Complex, D>) -> Array<C<R>, D> {
    values.mapv(|c| C::new(R::from_f64(c.re), R::from_f64(c.im)))
}

/// The results of all eight operators on the same inputs: six grid arrays and six spectral ones.
type Results = (Vec<Array3<f64>>, Vec<Array2<Complex>>);

fn apply_all<R: Real>(t: &mut Transform) -> Results {
    let [a, b] = [1, 2].map(|seed| narrow::<R, _>(&modes(t, seed)));
    let [f, g] = [1.0, 2.0].map(|seed| noise(t, seed).mapv(R::from_f64));
    let mut grids = [(); 6].map(|()| f.mapv(|_| R::from_f64(f64::NAN)));
    let mut spectra = [(); 6].map(|()| narrow::<R, _>(&modes(t, 3)));
    let ([a, b], [f, g]) = ([a.view(), b.view()], [f.view(), g.view()]);
    let [g0, g1, g2, g3, g4, g5] = grids.each_mut().map(|grid| grid.view_mut());
    let [s0, s1, s2, s3, s4, s5] = spectra.each_mut().map(|modes| modes.view_mut());
    t.synthesis(a, g0).unwrap();
    t.adjoint_synthesis(f, s0).unwrap();
    t.adjoint_analysis(a, g1).unwrap();
    t.analysis(f, s1).unwrap();
    t.vector_synthesis(a, b, g2, g3).unwrap();
    t.adjoint_vector_synthesis(f, g, s2, s3).unwrap();
    t.adjoint_vector_analysis(a, b, g4, g5).unwrap();
    t.vector_analysis(f, g, s4, s5).unwrap();
    let widen = |c: C<R>| Complex::new(c.re.to_f64(), c.im.to_f64());
    (grids.map(|grid| grid.mapv(R::to_f64)).into(), spectra.map(|modes| modes.mapv(widen)).into())
}

fn apply(t: &mut Transform) -> Results {
    if t.settings().precision == Precision::F32 { apply_all::<f32>(t) } else { apply_all::<f64>(t) }
}

/// Collective. The whole results, which only rank 0 gets.
fn gathered(t: &mut Transform) -> Results {
    let (grids, spectra) = apply(t);
    (
        grids.iter().filter_map(|grid| t.gather_grid(0, grid.view()).unwrap()).collect(),
        spectra.iter().filter_map(|modes| t.gather_spectral(0, modes.view()).unwrap()).collect(),
    )
}

#[track_caller]
fn assert_same(found: &Results, expected: &Results, tolerance: f64, what: &str) {
    for index in 0..6 {
        let what = &format!("result {index} of {what}");
        assert_close(&found.0[index], &expected.0[index], tolerance, what);
        assert_close(parts(&found.1[index]), parts(&expected.1[index]), tolerance, what);
    }
}

fn with(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

#[test]
fn synthesis_gives_the_value_of_the_series_at_every_point() {
    // The last two have the recurrence, and more wavenumbers than any ring holds.
    let more = [(Rings::healpix(3).unwrap(), 121), (problem("T3@R8x5").rings().unwrap(), 121)];
    for grid in grids().into_iter().filter(|grid| grid.1 != 15).chain(more) {
        let t = &mut make(&Comm::solo(), &grid, 1, &Settings::default());
        let (points, what): (Vec<_>, _) = (grid.0.points().collect(), grid.0.to_string());
        let ([a, b], [mut f, mut u, mut v]) =
            ([1, 2].map(|seed| modes(t, seed)), [(); 3].map(|()| t.grid_zeros()));
        t.synthesis(a.view(), f.view_mut()).unwrap();
        assert_close(&f, &t.values_at(a.view(), &points).unwrap(), 1e-12, &what);
        t.vector_synthesis(a.view(), b.view(), u.view_mut(), v.view_mut()).unwrap();
        let winds = t.winds_at(a.view(), b.view(), &points).unwrap();
        assert_close(u.iter().chain(&v), winds.iter().flatten(), 1e-12, &what);
    }
}

#[test]
fn a_cutoff_leaves_out_the_wavenumbers_beyond_it() {
    let rings = Rings::reduced_gaussian(&TABLE).unwrap();
    let linear = TABLE.map(|points| (points - 1) / 2);
    assert_eq!(
        rings.clone().with_wavenumbers(&linear),
        Ok(rings.clone().with_cutoff(Cutoff::Linear))
    );
    let cubic = [0, 1, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5, 4, 1, 0];
    assert_eq!(
        rings.clone().with_wavenumbers(&cubic),
        Ok(rings.clone().with_cutoff(Cutoff::Cubic))
    );
    let t =
        &mut make(&Comm::solo(), &(rings.with_cutoff(Cutoff::Cubic), 12), 1, &Settings::default());
    let (mut field, mut points, mut expected) = (t.grid_zeros(), t.grid().points(), Vec::new());
    for (len, last) in TABLE.into_iter().zip(cubic) {
        let kept = t.spectral_from_fn(|level, m, n| random(1, level, m, n) * f64::from(m <= last));
        let own: Vec<_> = points.by_ref().take(len).collect();
        expected.extend(t.values_at(kept.view(), &own).unwrap());
    }
    drop(points);
    t.synthesis(modes(t, 1).view(), field.view_mut()).unwrap();
    assert_close(&field, &expected, 1e-13, "the field");
}

/// The largest error of a scalar's and of a vector's round trip.
fn round_trip_errors(text: &str, settings: &Settings) -> [f64; 2] {
    let t = &mut Transform::new(&Comm::solo(), problem(text), settings).unwrap();
    let given =
        [1, 2].map(|seed| t.spectral_from_fn(|k, m, n| random(seed, k, m, n) * f64::from(n > 0)));
    let ([mut a, mut b], [mut u, mut v]) = (given.clone(), [(); 2].map(|()| t.grid_zeros()));
    let error = |found: &Array2<Complex>, given: &Array2<Complex>| {
        largest((found - given).mapv(Complex::norm))
    };
    t.vector_synthesis(a.view(), b.view(), u.view_mut(), v.view_mut()).unwrap();
    t.vector_analysis(u.view(), v.view(), a.view_mut(), b.view_mut()).unwrap();
    let vector = error(&a, &given[0]).max(error(&b, &given[1]));
    t.synthesis(given[0].view(), u.view_mut()).unwrap();
    t.analysis(u.view(), a.view_mut()).unwrap();
    [error(&a, &given[0]), vector]
}

#[test]
fn round_trips_come_back_as_well_as_the_grid_allows() {
    for text in ["T47L2@O48", "T71L2@R144x73", "T35@R71x36", "T127@O128", "T121@R244x123"] {
        let errors = round_trip_errors(text, &Settings::default());
        assert!(errors[0] < 1e-12 && errors[1] < 1e-11, "{text}: {errors:?}");
    }
    let errors =
        [0, 3, 12].map(|count| round_trip_errors("T40@H32", &with(|s| s.iterations = count)));
    for ([scalar, vector], (least, most)) in
        errors.into_iter().zip([(1e-3, 3e-2), (1e-8, 2e-5), (0.0, 1e-12)])
    {
        assert!(least <= scalar && scalar < most && vector < 10.0 * most, "{errors:?}");
    }
}

#[test]
fn grids_have_their_published_points() {
    let healpix = Rings::healpix(2).unwrap();
    assert_eq!(healpix.lengths(), [4, 8, 8, 8, 8, 8, 4]);
    let twelfths = [11.0, 8.0, 4.0, 0.0, -4.0, -8.0, -11.0].map(|z| z / 12.0);
    assert_close(healpix.sines(), &twelfths, 1e-15, "the sines");
    let firsts: Vec<_> = (0..7).map(|ring| healpix.longitude(ring, 0) * 8.0 / PI).collect();
    assert_close(&firsts, &[2.0, 1.0, 0.0, 1.0, 0.0, 1.0, 2.0], 1e-15, "the first longitudes");
    for (text, points) in [("T319@O320", 421_120), ("T9@H256", 786_432), ("T9@R144x73", 10_512)] {
        let rings = problem(text).rings().unwrap();
        assert_eq!([problem(text).points(), rings.points().count()], [points; 2]);
        assert_close([&rings.weights().iter().sum()], &[1.0], 1e-13, text);
        assert_eq!(problem(text).to_string(), text.replace('@', "L1@"));
    }
}

#[test]
fn rings_of_ones_own_serve_like_the_built_in_ones() {
    let healpix = Rings::healpix(4).unwrap();
    let ring = |i: usize| Ring {
        latitude: healpix.latitudes()[i],
        weight: healpix.weights()[i],
        points: healpix.lengths()[i],
        first_longitude: healpix.longitude(i, 0),
    };
    let own = Rings::new(&Vec::from_iter((0..15).map(ring))).unwrap();
    let [found, expected] = [own, healpix]
        .map(|rings| apply(&mut make(&Comm::solo(), &(rings, 6), 1, &Settings::default())));
    assert_same(&found, &expected, 1e-13, "rings of one's own");
}

#[test]
fn every_adjoint_holds_on_every_kind_of_grid() {
    let recurrence =
        ["T120@O61", "T120@R242x123"].map(|text| (problem(text).rings().unwrap(), 120));
    for grid in grids().into_iter().chain(recurrence) {
        let t = &mut make(&Comm::solo(), &grid, 1, &Settings::default());
        let (spectra, fields) =
            ([1, 2].map(|seed| modes(t, seed)), [1.0, 2.0].map(|seed| noise(t, seed)));
        let (to_grid, from_grid) = apply(t);
        for own in [0..1, 1..2, 2..4, 4..6] {
            let products = to_grid[own.clone()].iter().flatten().zip(fields.iter().flatten());
            let products: Vec<_> = products.map(|(a, b)| a * b).collect();
            let pairs =
                parts(from_grid[own.clone()].iter().flatten()).zip(parts(spectra.iter().flatten()));
            let difference = products.iter().sum::<f64>() - pairs.map(|(a, b)| a * b).sum::<f64>();
            // The size of a sum of these terms with random signs.
            let size = products.iter().map(|term| term * term).sum::<f64>().sqrt();
            assert!(
                difference.abs() < 1e-13 * size,
                "{own:?} on {}: {:e}",
                grid.0,
                difference / size
            );
        }
    }
}

#[test]
fn transposes_give_the_same_bits_on_every_grid_in_both_precisions() {
    let recurrence = (problem("T152@H51").rings().unwrap(), 152);
    let cases = grids().into_iter().map(|grid| (grid, 3)).chain([(recurrence, 1)]);
    for ((grid, levels), &precision) in
        cases.flat_map(|case| std::iter::repeat(case).zip(Precision::ALL))
    {
        let base = with(|s| (s.precision, s.iterations) = (precision, 1));
        let serial = gathered(&mut make(&Comm::solo(), &grid, levels, &base));
        for (px, py, fft, threads) in [
            (1, 1, Fft::Srtrans, 2),
            (1, 3, Fft::Srtrans, 1),
            (2, 2, Fft::Logtrans, 1),
            (5, 1, Fft::DoubleSwtrans, 1),
        ] {
            let mut settings = base.clone();
            (settings.process_grid, settings.fft) = (on_grid(px, py).process_grid, fft);
            (settings.batch, settings.table_limit) = (Some(py), (px == 2).then_some(0));
            let run = |comm: Comm| {
                let comm = comm.with_threads(Threads::new(threads).unwrap()).unwrap();
                gathered(&mut make(&comm, &grid, levels, &settings))
            };
            let what = format!("{} in {precision} on {px}x{py}", grid.0);
            assert_same(&InProcess::new(px * py).run(run).unwrap()[0], &serial, 0.0, &what);
        }
    }
}

#[test]
fn sums_and_dfft_agree_with_the_serial_run_in_both_precisions() {
    for (text, px, fft, legendre) in [
        ("T11L2@O12", 1, Fft::Srtrans, Legendre::Halfsum),
        ("T10L2@H6", 2, Fft::DoubleSrtrans, Legendre::Ringpipe),
        ("T13L2@28x21", 4, Fft::Dfft, Legendre::Ringsum),
    ] {
        for (precision, tolerance) in [(Precision::F64, 1e-13), (Precision::F32, 1e-5)] {
            let mut settings = on_grid(px, 2);
            (settings.fft, settings.legendre, settings.precision) = (fft, legendre, precision);
            let run = |comm: Comm, settings| {
                gathered(&mut Transform::new(&comm, problem(text), settings).unwrap())
            };
            let alone = with(|s| s.precision = precision);
            let found = InProcess::new(2 * px).run(|comm| run(comm, &settings)).unwrap();
            assert_same(&found[0], &run(Comm::solo(), &alone), tolerance, text);
        }
    }
}

#[test]
fn single_precision_agrees_with_double_on_every_instruction_set() {
    let large = ["T42", "T152@307x153"]
        .map(|text| (problem(text).rings().unwrap(), problem(text).truncation()));
    for grid in grids().into_iter().chain(large) {
        let levels = if grid.1 == 152 { 1 } else { 4 };
        let double = apply(&mut make(&Comm::solo(), &grid, levels, &Settings::default()));
        for simd in Simd::ALL.iter().copied().filter(|simd| simd.is_available()) {
            let settings = with(|s| (s.precision, s.simd) = (Precision::F32, Some(simd)));
            let single = apply(&mut make(&Comm::solo(), &grid, levels, &settings));
            assert_same(&single, &double, 2e-5, &format!("{} with {simd}", grid.0));
        }
    }
}

/// With AVX-512, rows of 128 longitudes take a pass of their own up to T47.
#[test]
fn rows_of_128_longitudes_agree_with_the_scalar_kernels() {
    for truncation in [47, 48] {
        let grid = (Rings::gaussian(128, 64).unwrap(), truncation);
        let on = |settings| apply(&mut make(&Comm::solo(), &grid, 2, &settings));
        let scalar = on(with(|s| s.simd = Some(Simd::Scalar)));
        for (precision, tolerance) in [(Precision::F64, 1e-12), (Precision::F32, 2e-5)] {
            let widest = on(with(|s| s.precision = precision));
            assert_same(&widest, &scalar, tolerance, &format!("T{truncation} in {precision}"));
        }
        // The noise has one zonal wavenumber, and a synthesised field has all of them.
        let t = &mut make(&Comm::solo(), &grid, 2, &Settings::default());
        let mut back = t.spectral_zeros();
        t.analysis(scalar.0[0].view(), back.view_mut()).unwrap();
        assert_close(parts(&back), parts(&modes(t, 1)), 1e-12, "the round trip");
    }
}

#[test]
fn single_precision_halves_the_messages() {
    let bytes = |precision| {
        let run = |comm: Comm| {
            let t = &mut Transform::new(&comm, problem("T42"), &with(|s| s.precision = precision))
                .unwrap();
            apply(t);
            let before = comm.profiler().traffic();
            apply(t);
            (comm.profiler().traffic() - before).bytes
        };
        InProcess::new(2).run(run).unwrap()[0]
    };
    assert_eq!(bytes(Precision::F64), 2 * bytes(Precision::F32));
}

#[test]
fn a_measured_transport_serves_unnamed_rings_in_single_precision() {
    let grid = (Rings::reduced_gaussian(&TABLE).unwrap(), 12);
    let single = with(|s| s.precision = Precision::F32);
    let mut measured = single.clone();
    measured.transport = commlayer::TransportKind::Measure;
    let found =
        InProcess::new(2).run(|comm| gathered(&mut make(&comm, &grid, 1, &measured))).unwrap();
    assert_same(&found[0], &apply(&mut make(&Comm::solo(), &grid, 1, &single)), 0.0, "measure");
}

#[test]
fn ranks_get_equal_shares_of_a_reduced_grid() {
    for (text, ranks) in [("T5@O320", 2), ("T5@O320", 7), ("T5@H64", 4)] {
        let run = |comm: Comm| {
            Transform::new(&comm, problem(text), &Settings::default()).unwrap().grid_shape()[2]
        };
        let (points, mean) =
            (InProcess::new(ranks).run(run).unwrap(), problem(text).points() / ranks);
        assert!(points.iter().all(|own| own.abs_diff(mean) < mean / 25), "{text}: {points:?}");
    }
}

#[test]
fn slices_strided_views_and_scattered_fields_serve_a_reduced_grid() {
    let run = |comm: Comm| {
        let t = &mut Transform::new(&comm, problem("T11L2@O12"), &on_grid(2, 2)).unwrap();
        let (given, mut field) = (modes(t, 1), t.grid_zeros());
        t.synthesis(given.view(), field.view_mut()).unwrap();
        let numbers: Vec<f64> = parts(&given).copied().collect();
        let mut values = vec![0.0; field.len()];
        t.synthesis(t.spectral_view(&numbers).unwrap(), t.grid_view_mut(&mut values).unwrap())
            .unwrap();
        assert_eq!(field.as_slice(), Some(&values[..]));

        let mut wide = Array3::zeros([2, 1, field.len()]);
        t.synthesis(given.view(), wide.slice_mut(s![.., .., ..;-2])).unwrap();
        let (strided, mut back): (ArrayView3<f64>, _) =
            (wide.slice(s![.., .., ..;-2]), vec![0.0; numbers.len()]);
        t.analysis(strided, t.spectral_view_mut(&mut back).unwrap()).unwrap();
        assert_close(&back, &numbers, 1e-12, "the round trip");
        let whole = t.gather_grid(0, t.grid_view(&values).unwrap()).unwrap();
        assert_eq!(t.scatter_grid(0, whole.as_ref().map(|whole| whole.view())).unwrap(), strided);
    };
    InProcess::new(4).run(run).unwrap();
}

#[test]
fn what_cannot_work_says_why() {
    let (comm, default) = (Comm::solo(), Settings::default());
    let t = &mut Transform::new(&comm, problem("T5@O4"), &default).unwrap();
    let coarse = &mut make(&comm, &(Rings::healpix(2).unwrap(), 9), 1, &default);
    let parse = |text: &str| text.parse::<Problem>().err();
    let (mut dfft, mut sum) = (on_grid(2, 1), on_grid(1, 2));
    (dfft.fft, sum.legendre) = (Fft::Dfft, Legendre::Halfsum);
    let (single, mut field) = (narrow::<f32, _>(&modes(t, 1)), Array3::zeros(t.grid_shape()));
    for (error, words) in [
        (parse("T5@Q12"), "'Q12' is not the name of a grid"),
        (parse("T5@N80"), "needs its table"),
        (parse("T5@H0"), "not the name of a grid"),
        (parse("T8@O4"), "needs at least O5"),
        (parse("T12@H4"), "needs at least H5"),
        (parse("T72@R145x73"), "needs at least R145x74"),
        (parse("T5@O99999"), "too large"),
        (
            t.grid().clone().with_wavenumbers(&[10; 8]).err(),
            "ring 0 is too short for wavenumber 10",
        ),
        (t.grid().clone().with_wavenumbers(&[3; 7]).err(), "7 wavenumbers were given for 8 rings"),
        (Rings::reduced_gaussian(&[20, 24]).err(), "list the rings of both hemispheres"),
        (Rings::reduced_gaussian(&[0, 0]).err(), "points on a ring, not 0"),
        (t.grid_view(&[0.0; 207]).err(), "has 207 numbers on a rank where it must have 208"),
        (t.synthesis(single.view(), field.view_mut()).err(), "the arrays are f32"),
        (Pass::by_level(t, &[], &[]).err(), "need a full Gaussian grid"),
        (t.blocks(0..8, 0..32).err(), "no rectangles"),
        (dfft.resolve(t.problem(), 2).err(), "dfft serves only full Gaussian grids"),
        (sum.resolve(problem("T5@R12x7"), 2).err(), "use a transpose"),
        (
            coarse.analysis(coarse.grid_zeros().view(), coarse.spectral_zeros().view_mut()).err(),
            "only T5",
        ),
        (Transform::new(&comm, coarse.problem(), &default).err(), "Transform::on_rings"),
    ] {
        assert!(
            error.as_ref().is_some_and(|error| error.to_string().contains(words)),
            "{words}: {error:?}"
        );
    }
}
