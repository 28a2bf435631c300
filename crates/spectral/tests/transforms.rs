//! The transform library against sums done point by point, and against known functions.

use std::f64::consts::TAU;

use commlayer::{Comm, InProcess, Threads, share};
use ndarray::{Array2, Array3, Axis, ShapeBuilder, s};
use spectral::{
    Algorithm, Complex, Error, FftAlgorithm as Fft, LegendreAlgorithm as Legendre, Settings, Simd,
    Transform,
};

use crate::common::{assert_close, largest, legendre_functions, on_grid, parts, problem, random};

/// A random field's value and its derivatives by longitude and latitude. The last comes from an
/// identity in the order m, which the transform does not use.
fn evaluate(seed: u64, truncation: usize, level: usize, lon: f64, lat: f64) -> [f64; 3] {
    let functions = |m: usize| {
        let mut values = vec![0.0; truncation + 2];
        legendre_functions(m, lat.sin(), &mut values[m..]);
        values
    };
    let p: Vec<_> = (0..=truncation + 1).map(functions).collect();
    let mut sums = [0.0; 3];
    for (m, n) in (0..=truncation).flat_map(|m| (m..=truncation).map(move |n| (m, n))) {
        let wave = random(seed, level, m, n)
            * Complex::from_polar(if m == 0 { 1.0 } else { 2.0 }, m as f64 * lon);
        let up = (((n - m) * (n + m + 1)) as f64).sqrt() * p[m + 1][n];
        sums[0] += wave.re * p[m][n];
        sums[1] -= wave.im * m as f64 * p[m][n];
        sums[2] += wave.re * (up - m as f64 * lat.tan() * p[m][n]);
    }
    sums
}

/// Runs `check` on several grids and decompositions, for a sphere of radius 2.
fn on_many_layouts(check: impl Fn(&mut Transform) + Sync) {
    for (text, px, py, fft, legendre) in [
        ("T21L3", 1, 1, Fft::Srtrans, Legendre::Srtrans),
        ("T1L2", 1, 1, Fft::Srtrans, Legendre::Srtrans),
        ("T13L2@27x14", 1, 1, Fft::Srtrans, Legendre::Srtrans),
        ("T12L2@77x19", 1, 2, Fft::Srtrans, Legendre::Swtrans),
        ("T14L5@60x31", 3, 2, Fft::Logtrans, Legendre::Exchsum),
        ("T10L3@37x11", 2, 3, Fft::DoubleSrtrans, Legendre::Logtrans),
        ("T13L2@28x21", 4, 2, Fft::Dfft, Legendre::Ringpipe),
    ] {
        let mut settings = on_grid(px, py);
        (settings.fft, settings.legendre) = (fft, legendre);
        let run = |comm: Comm| {
            let comm = comm.with_threads(Threads::new(3 - py.min(2)).unwrap()).unwrap();
            check(&mut Transform::with_radius(&comm, problem(text), &settings, 2.0).unwrap());
        };
        InProcess::new(px * py).run(run).unwrap();
    }
}

fn coefficients(transform: &Transform, seed: u64) -> Array2<Complex> {
    transform.spectral_from_fn(|level, m, n| random(seed, level, m, n))
}

#[test]
fn scalar_transforms_match_direct_sums() {
    on_many_layouts(|transform| {
        let (truncation, what) = (transform.problem().truncation(), format!("{transform:?}"));
        let exact =
            transform.grid_from_fn(|level, lon, lat| evaluate(1, truncation, level, lon, lat)[0]);
        let (input, mut output, mut field) =
            (coefficients(transform, 1), transform.spectral_zeros(), transform.grid_zeros());
        transform.synthesis(input.view(), field.view_mut()).unwrap();
        assert_close(&field, &exact, 1e-13, &what);
        transform.analysis(exact.view(), output.view_mut()).unwrap();
        assert_close(parts(&output), parts(&input), 1e-13, &what);
    });
}

#[test]
fn winds_and_gradients_match_direct_sums() {
    on_many_layouts(|transform| {
        let (truncation, what) = (transform.problem().truncation(), format!("{transform:?}"));
        let slope = |seed, axis: usize| {
            let metric = |lat: f64| if axis == 1 { 2.0 * lat.cos() } else { 2.0 };
            transform.grid_from_fn(|level, lon, lat| {
                evaluate(seed, truncation, level, lon, lat)[axis] / metric(lat)
            })
        };
        // Seed 1 is the stream function, and seed 2 the velocity potential.
        let (east, north) = (slope(2, 1), slope(2, 2));
        let (exact_u, exact_v) = (&east - slope(1, 2), &north + slope(1, 1));
        let (mut u, mut v) = (transform.grid_zeros(), transform.grid_zeros());
        let [mut vorticity, mut divergence] = [1, 2].map(|seed| coefficients(transform, seed));
        transform.gradient(divergence.view(), u.view_mut(), v.view_mut()).unwrap();
        assert_close(u.iter().chain(&v), east.iter().chain(&north), 1e-13, &what);

        transform.laplacian(vorticity.view_mut()).unwrap();
        transform.laplacian(divergence.view_mut()).unwrap();
        transform
            .vector_synthesis(vorticity.view(), divergence.view(), u.view_mut(), v.view_mut())
            .unwrap();
        assert_close(u.iter().chain(&v), exact_u.iter().chain(&exact_v), 1e-13, &what);

        transform
            .vector_analysis(
                exact_u.view(),
                exact_v.view(),
                vorticity.view_mut(),
                divergence.view_mut(),
            )
            .unwrap();
        for (seed, mut found) in [(1, vorticity), (2, divergence)] {
            transform.inverse_laplacian(found.view_mut()).unwrap();
            let exact = transform
                .spectral_from_fn(|level, m, n| random(seed, level, m, n) * f64::from(n > 0));
            assert_close(parts(&found), parts(&exact), 1e-12, &what);
        }
    });
}

#[test]
fn the_normalisation_and_phase_are_as_documented() {
    let mut transform = Transform::new(&Comm::solo(), problem("T4"), &Settings::default()).unwrap();
    let field = transform.grid_from_fn(|_, lon, lat| {
        7.0 + 3f64.sqrt() * lat.sin()
            + 6f64.sqrt() * lat.cos() * lon.sin()
            + 7.5f64.sqrt() * lat.cos().powi(2) * (2.0 * lon).cos()
    });
    let mut found = transform.spectral_zeros();
    transform.analysis(field.view(), found.view_mut()).unwrap();
    let exact = transform.spectral_from_fn(|_, m, n| match (m, n) {
        (0, 0) => 7.0.into(),
        (0, 1) | (2, 2) => 1.0.into(),
        (1, 1) => -Complex::i(),
        _ => 0.0.into(),
    });
    assert_close(parts(&found), parts(&exact), 1e-15, "coefficients");
    assert_close(
        &transform.power_spectrum(found.view()).unwrap(),
        &[49.0, 3.0, 2.0, 0.0, 0.0],
        1e-14,
        "power",
    );
    assert_eq!(transform.grid().longitudes()[1], TAU / 16.0);
    assert!(transform.grid().latitudes()[0] > 0.0);
}

#[test]
fn strided_views_are_read_and_written_in_place() {
    on_many_layouts(|transform| {
        let ([levels, rows, columns], [held, count]) =
            (transform.grid_shape(), transform.spectral_shape());
        let (input, mut plain) = (coefficients(transform, 3), transform.grid_zeros());
        transform.synthesis(input.view(), plain.view_mut()).unwrap();
        let mut by_columns = Array2::zeros((held, count).f());
        by_columns.assign(&input);
        for step in [1, -1] {
            let mut haloed = Array3::from_elem([levels, rows + 2, columns + 3], f64::NAN);
            let interior = s![.., 1..rows + 1;step, 1..columns + 1;step];
            transform.synthesis(by_columns.view(), haloed.slice_mut(interior)).unwrap();
            assert_eq!(haloed.slice(interior), plain);
            assert_eq!(haloed.iter().filter(|value| !value.is_nan()).count(), plain.len());
            let mut output = Array2::zeros((held, count).f());
            transform.analysis(haloed.slice(interior), output.view_mut()).unwrap();
            assert_close(parts(&output), parts(&input), 1e-13, "strided analysis");
        }
    });
}

/// A grid of over 16 MiB is written past the caches, in runs that depend on where each row starts.
#[test]
fn a_large_grid_is_written_whole_at_any_alignment() {
    for simd in Simd::ALL.iter().copied().filter(|simd| simd.is_available()) {
        let mut settings = Settings::default();
        settings.simd = Some(simd);
        let on = |text| Transform::new(&Comm::solo(), problem(text), &settings).unwrap();
        let (mut small, mut large) = (on("T9@256x64"), on("T9L130@256x64"));
        let (input, mut level) = (coefficients(&small, 4), small.grid_zeros());
        small.synthesis(input.view(), level.view_mut()).unwrap();
        let input = input.broadcast(large.spectral_shape()).unwrap();
        for (first, pitch) in [(0, 264), (1, 264), (4, 264), (6, 264), (2, 261)] {
            let mut haloed = Array3::from_elem([130, 64, pitch], f64::NAN);
            let interior = s![.., .., first..first + 256];
            large.synthesis(input, haloed.slice_mut(interior)).unwrap();
            assert!(haloed.slice(interior) == level.broadcast(large.grid_shape()).unwrap());
            assert_eq!(haloed.iter().filter(|value| !value.is_nan()).count(), 130 * level.len());
        }
    }
}

#[test]
fn scatter_gather_and_blocks_put_every_value_in_its_place() {
    on_many_layouts(|transform| {
        let (problem, comm, layout) = (transform.problem(), transform.comm(), transform.layout());
        let (root, shape) = (comm.size() - 1, [problem.levels(), problem.nlat(), problem.nlon()]);
        let name =
            |level: usize, lat: usize, lon: usize| (level * 1_000_000 + lat * 1000 + lon) as f64;
        let whole = Array3::from_shape_fn(shape, |(level, lat, lon)| name(level, lat, lon));
        let own = Array3::from_shape_fn(transform.grid_shape(), |(level, row, column)| {
            name(level, layout.latitudes()[row], layout.longitudes().start + column)
        });
        let on_root = (comm.rank() == root).then_some(&whole);
        assert_eq!(transform.scatter_grid(root, on_root.map(|whole| whole.view())).unwrap(), own);
        assert_eq!(transform.gather_grid(root, own.view()).unwrap().as_ref(), on_root);

        let across = if comm.size() % 2 == 0 { 2 } else { 1 };
        let lats = share(problem.nlat(), comm.size() / across, comm.rank() / across);
        let lons = share(problem.nlon(), across, comm.rank() % across);
        let (mut blocks, block) = (
            transform.blocks(lats.clone(), lons.clone()).unwrap(),
            whole.slice(s![.., lats, lons]),
        );
        let (mut field, mut back) = (transform.grid_zeros(), Array3::zeros(block.dim()));
        blocks.to_layout(block, field.view_mut()).unwrap();
        blocks.to_block(own.view(), back.view_mut()).unwrap();
        assert_eq!((field, back.view()), (own, block));

        let own = coefficients(transform, 4);
        let whole = transform.gather_spectral(root, own.view()).unwrap();
        assert_eq!(whole.is_some(), comm.rank() == root);
        let (last, top) = (problem.levels() - 1, problem.truncation());
        assert!(
            whole
                .iter()
                .all(|whole| whole[[last, problem.index(1, top)]] == random(4, last, 1, top))
        );
        assert_eq!(
            transform.scatter_spectral(root, whole.as_ref().map(|whole| whole.view())).unwrap(),
            own
        );
        let power = (0..=top)
            .map(|m| f64::from(m.min(1) as u8 + 1) * random(4, last, m, top).norm_sqr())
            .sum();
        assert_close(
            [&transform.power_spectrum(own.view()).unwrap()[[last, top]]],
            [&power],
            1e-14,
            "power",
        );
    });
}

#[test]
fn one_ranks_mistake_is_named_and_spoils_nothing() {
    let run = |comm: Comm| {
        let mut transform = Transform::new(&comm, problem("T10L2"), &Settings::default()).unwrap();
        let (input, mut field) = (coefficients(&transform, 5), transform.grid_zeros());
        let refusals = [
            transform.scatter_grid(1, None).err(),
            transform.gather_grid(comm.rank(), field.view()).err(),
            transform.gather_spectral(comm.rank(), input.view()).err(),
            transform.scatter_spectral(1 - comm.rank(), None).err(),
            transform.blocks(0..9, 0..32).err(),
            transform.blocks(comm.rank()..comm.rank() + 1, 0..32).err(),
            Transform::new(&comm, problem(["T10", "T11"][comm.rank()]), &Settings::default()).err(),
        ];
        for (refusal, words) in refusals.into_iter().zip([
            "root",
            "root",
            "root",
            "root",
            "overlap",
            "no rank has",
            "T11L1",
        ]) {
            assert!(
                refusal.as_ref().is_some_and(|error| error.to_string().contains(words)),
                "{refusal:?}"
            );
        }
        // A wrong array is an error on its own rank alone, which may try again.
        if comm.rank() == 1 {
            let error = transform.synthesis(input.view(), field.slice_mut(s![1.., .., ..]));
            assert!(error.unwrap_err().to_string().contains("`field` has the shape"));
        }
        transform.synthesis(input.view(), field.view_mut()).unwrap();
    };
    InProcess::new(2).run(run).unwrap();
}

#[test]
fn a_rank_that_gives_up_after_a_wrong_array_ends_the_job_with_its_message() {
    let run = |comm: Comm| {
        let mut transform = Transform::new(&comm, problem("T10L2"), &Settings::default()).unwrap();
        let (field, mut output) = (transform.grid_zeros(), transform.spectral_zeros());
        let analyzed =
            transform.analysis(field.slice(s![comm.rank().., .., ..]), output.view_mut());
        let waited = comm.barrier().map_err(Error::from);
        if comm.rank() == 0 { analyzed } else { waited }
    };
    let outcome = format!("{:?}", InProcess::new(2).run(run));
    assert!(outcome.contains("`field` has the shape"), "{outcome}");
}

#[test]
fn process_grids_that_cannot_run_say_why() {
    for (px, py, ranks, fft, words) in [
        (2, 2, 6, Fft::Srtrans, "does not match"),
        (1, 33, 33, Fft::Srtrans, "PY of at most 32"),
        (44, 1, 44, Fft::DoubleSrtrans, "PX of at most 43"),
        (64, 1, 64, Fft::Dfft, "PX of at most 32"),
        (3, 1, 3, Fft::Dfft, "power of two"),
    ] {
        let mut settings = on_grid(px, py);
        settings.fft = fft;
        let refusal = settings.resolve(problem("T42L16"), ranks);
        assert!(
            matches!(&refusal, Err(Error::Unsupported(why)) if why.contains(words)),
            "{refusal:?}"
        );
    }
    let shape = |ranks| {
        Settings::default()
            .resolve(problem("T42L16"), ranks)
            .map(|found| found.process_grid.to_string())
    };
    assert_eq!((shape(32).unwrap(), shape(64).unwrap()), ("1x32".into(), "2x32".into()));
    assert!(shape(47).unwrap_err().to_string().contains("cannot feed 47 ranks"));
}

fn round_trip_error(text: &str, stores_tables: bool) -> f64 {
    let mut transform = Transform::new(&Comm::solo(), problem(text), &Settings::default()).unwrap();
    assert_eq!(transform.resolved().tables, stores_tables);
    let (input, mut output, mut field) =
        (coefficients(&transform, 6), transform.spectral_zeros(), transform.grid_zeros());
    transform.synthesis(input.view(), field.view_mut()).unwrap();
    transform.analysis(field.view(), output.view_mut()).unwrap();
    let error = largest((output - &input).mapv(Complex::norm)) / largest(input.mapv(Complex::norm));
    println!("{text}: {error:e}");
    error
}

#[test]
fn round_trips_are_right_at_high_truncations() {
    assert!(round_trip_error("T255L2", true) < 1e-12);
    assert!(round_trip_error("T341L2", false) < 1e-12);
    assert!(round_trip_error("T2047@4096x2048", false) < 1e-11);
}

/// Three wavenumbers share a recurrence, and T mod 3 decides how many the last family has. A neighbour
/// is divided by cos(lat), so each wavenumber is checked by itself, at its own size, up to the poles.
#[test]
fn each_wavenumber_that_shares_a_recurrence_is_right_by_itself() {
    for truncation in 255..=257 {
        let problem = problem(&format!("T{truncation}@540x260"));
        let mut transform = Transform::new(&Comm::solo(), problem, &Settings::default()).unwrap();
        assert!(!transform.resolved().tables);
        let (mut field, mut found) = (transform.grid_zeros(), transform.spectral_zeros());
        for m in (3..=10).chain(truncation - 3..=truncation) {
            let only = |level, own, n| random(5, level, own, n) * f64::from(own == m);
            let (coefficients, what) =
                (transform.spectral_from_fn(only), format!("m = {m} of {problem}"));
            transform.synthesis(coefficients.view(), field.view_mut()).unwrap();
            let at_longitude_0 = |&sine: &f64| {
                let mut p = vec![0.0; truncation + 1 - m];
                legendre_functions(m, sine, &mut p);
                (m..).zip(p).map(|(n, p)| 2.0 * random(5, 0, m, n).re * p).sum::<f64>()
            };
            let expected: Vec<_> = transform.grid().sines().iter().map(at_longitude_0).collect();
            assert_close(field.slice(s![0, .., 0]), &expected, 1e-12, &what);
            transform.analysis(field.view(), found.view_mut()).unwrap();
            assert_close(parts(&found), parts(&coefficients), 1e-12, &what);
        }
    }
}

/// A problem of one level has no tables at this size, and one of two levels has.
#[test]
fn the_recurrence_agrees_with_the_tables_and_has_the_same_bits_everywhere() {
    let both_ways = |comm: &Comm, text: &str, settings: &Settings| {
        let mut transform = Transform::new(comm, problem(text), settings).unwrap();
        assert_eq!(transform.resolved().tables, text.contains("L2"));
        let [mut z, mut d] = [7, 8].map(|seed| coefficients(&transform, seed));
        let (mut u, mut v) = (transform.grid_zeros(), transform.grid_zeros());
        transform.vector_synthesis(z.view(), d.view(), u.view_mut(), v.view_mut()).unwrap();
        let squares = &u * &u;
        transform.vector_analysis(squares.view(), v.view(), z.view_mut(), d.view_mut()).unwrap();
        let grid = transform.gather_grid(0, u.view()).unwrap();
        grid.zip(transform.gather_spectral(0, z.view()).unwrap())
    };
    for simd in Simd::ALL.iter().copied().filter(|simd| simd.is_available()) {
        let with = |px, py| {
            let mut settings = on_grid(px, py);
            settings.simd = Some(simd);
            settings
        };
        let (grid, modes) = both_ways(&Comm::solo(), "T120@244x391", &with(1, 1)).unwrap();
        let tabled = both_ways(&Comm::solo(), "T120L2@244x391", &with(1, 1)).unwrap();
        assert_close(&grid, tabled.0.index_axis(Axis(0), 0), 1e-11, "the wind");
        assert_close(parts(&modes), parts(tabled.1.row(0)), 1e-11, "the curl");
        for (px, py, algorithm) in [(1, 3, None), (2, 2, None), (1, 3, Some(Algorithm::Dr))] {
            let mut settings = with(px, py);
            (settings.fft, settings.legendre) =
                algorithm.map(Algorithm::stages).unwrap_or_default();
            let run = |comm: Comm| both_ways(&comm, "T120@244x391", &settings);
            let found = InProcess::new(px * py).run(run).unwrap().remove(0).unwrap();
            let tolerance = if algorithm.is_some() { 1e-11 } else { 0.0 };
            assert_close(&found.0, &grid, tolerance, "the wind on many ranks");
            assert_close(parts(&found.1), parts(&modes), tolerance, "the curl on many ranks");
        }
    }
}
