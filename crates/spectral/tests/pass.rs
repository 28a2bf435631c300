//! The fused pass, against the plain transforms.

use commlayer::{Comm, InProcess, Threads};
use ndarray::{Array2, Array3, Axis, s};
use spectral::pass::{
    Arrays, ByDegree, Coefficients, Grid, Input, Kernel, Pass, Values, Wave, curl, divergence,
    laplacian, pointwise, value,
};
use spectral::{Algorithm, Complex, Error, FftAlgorithm, Settings, Simd, Transform};

use crate::common::{assert_close, on_grid, parts, problem, random};

/// Couples the levels on the grid and in the spectral domain, and uses every kind of field.
struct Coupled {
    longitudes: Vec<f64>,
    latitudes: Vec<f64>,
    degrees: ByDegree,
}

impl Kernel for Coupled {
    fn on_grid(&self, grid: Grid<'_>) {
        let Grid { levels, at, input, mut output, read, mut write, scratch, .. } = grid;
        let ([east, north, ground], [mask]) = (input.surface(), read.surface());
        let (lon, lat) = (at.by_longitude(&self.longitudes), at.by_latitude(&self.latitudes));
        let above: &mut Values = &mut scratch.pieces(1)[0];
        above.fill(0.0);
        for k in levels {
            let ([u, v, t], [heat]) = (input.level(k), read.level(k));
            // A padded point with a mask of 0 would spoil everything with a NaN.
            output.fill(k, |i| {
                [t[i] * u[i] + east[i], v[i] + north[i], above[i] + heat[i] / mask[i]]
            });
            write.fill(k, |i| [u[i]]);
            above.iter_mut().zip(t).for_each(|(sum, t)| *sum += t);
        }
        pointwise(output.surface_mut(), |i| [above[i] * ground[i]]);
        pointwise(write.surface_mut(), |i| [lon[i] + lat[i] + at.sines()[i] * at.cosines()[i]]);
    }

    fn update(&self, mut wave: Wave<'_>) {
        for k in wave.levels.clone() {
            wave.map(k, [&self.degrees], |[_, _, t], [a, b], [n]| [a, b, n * t]);
        }
        let ([ground], [rate]) = (wave.state.surface_mut(), wave.tendencies.surface());
        let top = wave.tendencies.get(0, 0);
        (0..ground.len()).for_each(|i| ground[i] = rate[i] + top[i]);
    }
}

fn field(transform: &Transform, seed: u64) -> Array2<Complex> {
    transform.spectral_from_fn(|level, m, n| random(seed, level, m, n))
}

/// Runs [`Coupled`], checks it against the plain transforms, and returns the state's checksum.
fn run_coupled(comm: &Comm, text: &str, settings: &Settings) -> u64 {
    let t = &mut Transform::with_radius(comm, problem(text), settings, 2.0).unwrap();
    let [z, d, temperature] = [1, 2, 3].map(|seed| field(t, seed));
    let ground = t.spectral_from_fn(|_, m, n| random(4, 0, m, n));
    let heat = t.grid_from_fn(|level, lon, lat| (level as f64 + lon).sin() * lat.cos());
    let mask = t.grid_from_fn(|_, lon, lat| 2.0 + lon.cos() * lat.cos());
    let mut state = Coefficients::zeros(t, 3, 1).unwrap();
    for (number, values) in [&z, &d, &temperature].into_iter().enumerate() {
        state.set(number, values.view()).unwrap();
    }
    state.set_surface(0, &ground.row(0).to_vec()).unwrap();

    let pass = Pass::by_column(
        t,
        &[Input::Wind(0, 1), Input::Value(2)],
        &[curl(0) * 2.0, value(2) - divergence(0) + laplacian(2)],
        &[Input::Gradient(0), Input::Value(0)],
        &[-value(0)],
    )
    .unwrap();
    let kernel = Coupled {
        longitudes: t.grid().longitudes().to_vec(),
        latitudes: t.grid().latitudes().to_vec(),
        degrees: ByDegree::new(t, |n, _| n as f64),
    };
    let (mut kept, mut places) = (t.grid_zeros(), t.grid_zeros());
    let arrays = Arrays {
        read: vec![heat.view()],
        read_surface: vec![mask.index_axis(Axis(0), 0)],
        write: vec![kept.view_mut()],
        write_surface: vec![places.index_axis_mut(Axis(0), 0)],
        levels: None,
    };
    pass.run_with(t, &mut state, &kernel, arrays).unwrap();

    let [mut u, mut v, mut warmth, mut east, mut north, mut height] =
        [(); 6].map(|()| t.grid_zeros());
    t.vector_synthesis(z.view(), d.view(), u.view_mut(), v.view_mut()).unwrap();
    t.synthesis(temperature.view(), warmth.view_mut()).unwrap();
    t.gradient(ground.view(), east.view_mut(), north.view_mut()).unwrap();
    t.synthesis(ground.view(), height.view_mut()).unwrap();
    let above = Array3::from_shape_fn(u.dim(), |(k, j, i)| warmth.slice(s![..k, j, i]).sum());
    let [mut rotation, mut spread, mut scalar, mut total] = [(); 4].map(|()| t.spectral_zeros());
    let (flux_u, flux_v) = (&warmth * &u + east, v + north);
    t.vector_analysis(flux_u.view(), flux_v.view(), rotation.view_mut(), spread.view_mut())
        .unwrap();
    t.analysis((above + heat / mask).view(), scalar.view_mut()).unwrap();
    t.analysis((height * warmth.sum_axis(Axis(0))).view(), total.view_mut()).unwrap();
    let (mut curved, mut scaled) = (scalar.clone(), temperature);
    t.laplacian(curved.view_mut()).unwrap();
    t.scale_by_degree(scaled.view_mut(), |n| n as f64).unwrap();
    let rotation = rotation.mapv(|value| 2.0 * value);
    let surface = &rotation.row(0) - &total.row(0);
    for (number, expected) in [rotation, scalar - spread + curved, scaled].iter().enumerate() {
        assert_close(parts(&state.get(number)), parts(expected), 1e-12, "a field");
    }
    assert_close(parts(&state.surface(0)), parts(&surface), 1e-12, "the surface field");
    assert_close(&kept, &u, 1e-13, "the kept wind");
    let expected = t.grid_from_fn(|_, lon, lat| lon + lat + lat.sin() * lat.cos());
    assert_close(places.index_axis(Axis(0), 0), expected.index_axis(Axis(0), 0), 1e-14, "places");
    state.checksum(t).unwrap()
}

#[test]
fn a_pass_by_column_matches_the_plain_transforms_with_the_same_bits_everywhere() {
    for text in ["T21L3", "T10L2@35x19"] {
        let serial = run_coupled(&Comm::solo(), text, &Settings::default());
        for (px, py, threads) in [(1, 1, 3), (1, 3, 1), (3, 1, 2), (2, 2, 1)] {
            let mut settings = on_grid(px, py);
            settings.fft = FftAlgorithm::DoubleSrtrans;
            let run = |comm: Comm| {
                let comm = comm.with_threads(Threads::new(threads).unwrap()).unwrap();
                assert_eq!(run_coupled(&comm, text, &settings), serial, "{text} on {px}x{py}");
            };
            InProcess::new(px * py).run(run).unwrap();
        }
    }
}

#[test]
fn a_pass_by_column_runs_with_the_papers_algorithms_and_every_instruction_set() {
    for simd in Simd::ALL.iter().copied().filter(|simd| simd.is_available()) {
        for algorithm in [Algorithm::Dth, Algorithm::Dr] {
            let mut settings = on_grid(2, 2);
            ((settings.fft, settings.legendre), settings.simd) = (algorithm.stages(), Some(simd));
            InProcess::new(4).run(|comm| run_coupled(&comm, "T11L2", &settings)).unwrap();
        }
    }
}

/// Turns two inputs into one output, so that fewer fields come back than go out.
struct Product;

impl Kernel for Product {
    fn on_grid(&self, mut grid: Grid<'_>) {
        for k in grid.levels {
            let [a, b] = grid.input.level(k);
            grid.output.fill(k, |i| [a[i] * b[i] + k as f64]);
        }
    }

    fn update(&self, mut wave: Wave<'_>) {
        for k in wave.levels.clone() {
            wave.map(k, [], |[_], [product], []| [product]);
        }
    }
}

#[test]
fn a_pass_by_level_changes_only_the_chosen_levels() {
    for (px, py) in [(1, 1), (2, 1), (1, 2)] {
        let run = |comm: Comm| {
            let comm = comm.with_threads(Threads::new(2).unwrap()).unwrap();
            let t = &mut Transform::new(&comm, problem("T15L5"), &on_grid(px, py)).unwrap();
            let (a, mut state) = (field(t, 1), Coefficients::zeros(t, 1, 0).unwrap());
            state.set(0, a.view()).unwrap();
            let pass = Pass::by_level(t, &[Input::Value(0); 2], &[value(0)]).unwrap();
            let arrays = Arrays { levels: Some(1..4), ..Arrays::default() };
            pass.run_with(t, &mut state, &Product, arrays).unwrap();

            let (mut grid, mut expected) = (t.grid_zeros(), t.spectral_zeros());
            t.synthesis(a.view(), grid.view_mut()).unwrap();
            for k in 1..4 {
                grid.index_axis_mut(Axis(0), k).mapv_inplace(|a| a * a + k as f64);
            }
            t.analysis(grid.view(), expected.view_mut()).unwrap();
            assert_close(parts(&state.get(0)), parts(&expected), 1e-13, "the product");
        };
        InProcess::new(px * py).run(run).unwrap();
    }
}

#[test]
fn mistakes_in_a_pass_are_named_on_every_rank() {
    let run = |comm: Comm| {
        let t = &mut Transform::new(&comm, problem("T10L2"), &on_grid(2, 1)).unwrap();
        let says =
            |error: Error, words: &str| assert!(error.to_string().contains(words), "{error}");
        says(Pass::by_column(t, &[], &[], &[], &[]).unwrap_err(), "use fft double-srtrans");
        says(t.settings().resolve_columns(t.problem(), 2).unwrap_err(), "on different ranks");
        says(Pass::by_level(t, &[], &[value(1)]).unwrap_err(), "no tendency uses output 0");
        says(Pass::by_level(t, &[], &[curl(0), value(1)]).unwrap_err(), "takes two numbers");

        let pass = Pass::by_level(t, &[Input::Value(0), Input::Value(1)], &[value(0)]).unwrap();
        let mut state = Coefficients::zeros(t, 1, 0).unwrap();
        says(pass.run(t, &mut state, &Product).unwrap_err(), "reads field 1");
        let (mut state, grid) = (Coefficients::zeros(t, 2, 0).unwrap(), t.grid_zeros());
        let read = vec![grid.slice(s![.., .., 1..])];
        let arrays = Arrays { read, ..Arrays::default() };
        says(pass.run_with(t, &mut state, &Product, arrays).unwrap_err(), "`read` has the shape");
        pass.run(t, &mut state, &Product).unwrap();
    };
    InProcess::new(2).run(run).unwrap();
}

#[test]
fn default_settings_serve_a_pass_by_column_on_more_ranks_than_latitudes() {
    let run = |comm: Comm| {
        let t = &mut Transform::new(&comm, problem("T21L3"), &Default::default()).unwrap();
        let mut state = Coefficients::zeros(t, 1, 0).unwrap();
        state.set(0, field(t, 1).view()).unwrap();
        let pass = Pass::by_column(t, &[Input::Value(0); 2], &[value(0)], &[], &[]).unwrap();
        pass.run(t, &mut state, &Product).unwrap();
        state.checksum(t).unwrap()
    };
    assert_eq!(InProcess::new(20).run(run).unwrap(), [run(Comm::solo()); 20]);
}

/// With a sum, synthesis sends nothing. So one rank can run it alone, unless the check of its
/// arguments communicates.
#[test]
fn checking_correct_arguments_needs_no_other_rank() {
    struct Idle;
    impl Kernel for Idle {
        fn on_grid(&self, _: Grid<'_>) {}
    }
    let run = |comm: Comm| {
        let mut settings = on_grid(1, 2);
        settings.legendre = spectral::LegendreAlgorithm::Halfsum;
        let t = &mut Transform::new(&comm, problem("T10L2"), &settings).unwrap();
        let (pass, mut grid) =
            (Pass::by_level(t, &[Input::Value(0)], &[]).unwrap(), t.grid_zeros());
        let mut state = Coefficients::zeros(t, 1, 0).unwrap();
        pass.prepare(t).unwrap();
        if comm.rank() == 0 {
            t.synthesis(field(t, 1).view(), grid.view_mut()).unwrap();
            pass.run(t, &mut state, &Idle).unwrap();
            let arrays = Arrays { read: vec![grid.view()], ..Arrays::default() };
            pass.run_with(t, &mut state, &Idle, arrays).unwrap();
        }
    };
    InProcess::new(2).run(run).unwrap();
}
