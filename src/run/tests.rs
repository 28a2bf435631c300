//! A user's model, written on the public interface alone, under the run loop.

use commlayer::{Comm, InProcess, Mapping, ProcessGrid, Shape};
use fvgrid::{Decomposition, Ghosts, Grid};
use ndarray::{Array1, Array2, Array3, s};
use spectral::pass::Coefficients;
use spectral::{Complex, Problem, Settings, Transform};

use super::{Flow, Options, Record, Run, Simulation, State};
use crate::io::{Description, Field, Levels};
use crate::{Error, Result};

const DT: f64 = 600.0;

/// Has every kind of state. Each value changes in its own way, so a misplaced one shows.
struct Toy {
    transform: Transform,
    vorticity: Array2<Complex>,
    log_pressure: Array1<Complex>,
    /// On the transform's grid, but cut into other blocks.
    cells: Decomposition,
    moisture: Array3<f64>,
    total: [f64; 1],
    steps: u64,
    /// The step after which this rank sends its process a signal.
    signals_at: Option<u64>,
}

impl Toy {
    fn new(comm: &Comm) -> Result<Self> {
        let (problem, mut settings) = (Problem::new(5, 2)?, Settings::default());
        let px = if comm.size().is_multiple_of(2) { 2 } else { 1 };
        let shape = Shape::new(px, comm.size() / px);
        settings.process_grid = Some(shape);
        let transform = Transform::new(comm, problem, &settings)?;
        let value = |level: usize, m: usize, n: usize| Complex::new((level + n) as f64, m as f64);
        let processes = ProcessGrid::new(comm, shape, Mapping::Column)?;
        let cells =
            Decomposition::blocks(&processes, Grid::sphere(problem.nlon(), problem.nlat()))?;
        let (share, (rows, columns)) = (cells.share(), cells.shape(Ghosts::north_south(0)));
        let label =
            |(k, j, i)| (10_000 * k + 100 * (share.lat.start + j) + share.lon.start + i) as f64;
        Ok(Self {
            vorticity: transform.spectral_from_fn(value),
            log_pressure: transform.layout().modes().map(|(m, n)| value(7, m, n)).collect(),
            moisture: Array3::from_shape_fn((2, rows, columns), label),
            transform,
            cells,
            total: [1.0],
            steps: 0,
            signals_at: None,
        })
    }

    /// The whole state, read without the run loop's help.
    fn values(&self) -> Vec<f64> {
        let coefficients = self.vorticity.iter().chain(&self.log_pressure);
        let parts = coefficients.flat_map(|value| [value.re, value.im]);
        parts.chain(self.moisture.iter().copied()).chain(self.total).collect()
    }
}

impl Simulation for Toy {
    fn comm(&self) -> &Comm {
        self.cells.comm()
    }

    fn describe(&self) -> Description {
        Description {
            levels: Levels::sigma(&[0.25, 0.75]),
            top_pressure: 200.0,
            fields: vec![
                Field::new("q", "moisture", "1"),
                Field::vorticity(),
                Field::surface_pressure(),
                Field::orography(),
            ],
            ..Description::gaussian("toy", &self.transform, DT)
        }
    }

    fn steps(&self) -> u64 {
        self.steps
    }

    fn step(&mut self) -> Result<()> {
        self.total[0] = self.total[0].sin() + 1.0;
        self.vorticity.mapv_inplace(|value| value * self.total[0].cos());
        self.log_pressure.mapv_inplace(|value| value + self.total[0]);
        self.moisture += 0.125;
        self.steps += 1;
        if self.signals_at == Some(self.steps) {
            let listener = super::StopRequests::listen()?;
            signal_hook::low_level::raise(signal_hook::consts::SIGUSR1).unwrap();
            while listener.received().is_none() {
                std::thread::yield_now();
            }
        }
        Ok(())
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        let mut vorticity = self.transform.grid_zeros();
        self.transform.synthesis(self.vorticity.view(), vorticity.view_mut())?;
        record.put("vorticity", &self.transform, &vorticity)?;
        record.put("q", &self.cells, &self.moisture)?;
        record.put("ps", &self.cells, &self.moisture.slice(s![1, .., ..]))?;
        record.put("orography", &self.cells, &self.moisture.slice(s![0, .., ..]))
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        state.steps(&mut self.steps);
        state.numbers(&mut self.total)?;
        state.coefficients(&self.transform, &mut self.vorticity)?;
        state.surface_coefficients(&self.transform, &mut self.log_pressure)?;
        state.grid(&self.cells, &mut self.moisture)
    }

    #[cfg(feature = "netcdf")]
    fn start_from(&mut self, initial: &mut super::Initial) -> Result<()> {
        self.vorticity = initial.coefficients(&self.transform)?.vorticity;
        // The point is different on each rank.
        let point = initial.at(5, 1, &[[self.comm().rank() as f64, 0.5]])?[0];
        self.moisture.slice_mut(s![0, 0, ..3]).assign(&ndarray::aview1(&[
            point.u,
            point.v,
            point.height,
        ]));
        Ok(())
    }
}

/// Signals belong to the process, so the tests that listen for them take turns.
fn on_ranks<R: Send>(
    ranks: usize,
    work: impl Fn(&Comm) -> Result<R> + Send + Sync,
) -> Vec<Result<R>> {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    InProcess::new(ranks).run(|comm| work(&comm)).unwrap()
}

/// Each rank's checksum and values at the end of a run.
fn run(ranks: usize, options: &Options) -> Vec<(u64, Vec<f64>)> {
    let ends = on_ranks(ranks, |comm| {
        let mut run = Run::start(Toy::new(comm)?, options.clone(), |_| ())?;
        assert_eq!(run.to_end()?, Flow::Continue);
        Ok((run.model_mut().checksum()?, run.model().values()))
    });
    ends.into_iter().map(Result::unwrap).collect()
}

fn until(steps: u64) -> Options {
    Options { steps, ..Options::default() }
}

fn file(folder: &tempfile::TempDir, name: &str) -> Option<std::path::PathBuf> {
    Some(folder.path().join(name))
}

#[test]
fn a_restart_gives_the_same_bits_on_any_ranks() {
    let folder = tempfile::tempdir().unwrap();
    let half_way = run(4, &Options { checkpoint: file(&folder, "state"), ..until(5) });
    let checksum = run(1, &until(9))[0].0;
    assert_ne!(half_way[0].0, checksum);
    for ranks in [1, 2, 3] {
        let restarted = run(ranks, &Options { restart: file(&folder, "state"), ..until(9) });
        assert_eq!(restarted, run(ranks, &until(9)));
        assert_eq!(restarted[ranks - 1].0, checksum);
    }
}

#[test]
fn a_signal_saves_the_state_and_stops_every_rank() {
    let folder = tempfile::tempdir().unwrap();
    let ends = on_ranks(2, |comm| {
        let toy = Toy { signals_at: (comm.rank() == 1).then_some(3), ..Toy::new(comm)? };
        let options = Options { checkpoint: file(&folder, "state"), ..until(u64::MAX) };
        let mut run = Run::start(toy, options, |_| ())?;
        Ok((run.to_end()?, run.model().steps))
    });
    let (flow, step) = ends[0].clone().unwrap();
    assert!(flow == Flow::Stop && step >= 3 && ends[1] == ends[0], "{ends:?}");
    let restart = Options { restart: file(&folder, "state"), ..until(step + 2) };
    assert_eq!(run(1, &restart), run(1, &until(step + 2)));
}

#[cfg(feature = "netcdf")]
#[test]
fn a_stopped_and_continued_run_gives_the_same_files() {
    let folder = tempfile::tempdir().unwrap();
    let options = |name: &str| Options {
        output: file(&folder, &format!("{name}.nc")),
        output_every: Some(5.0 * DT),
        checkpoint: file(&folder, name),
        ..until(12)
    };
    run(1, &options("whole"));
    on_ranks(1, |comm| {
        let toy = Toy { signals_at: Some(1), ..Toy::new(comm)? };
        let flow = Run::start(toy, options("parts"), |_| ())?.to_end();
        assert_eq!(flow, Ok(Flow::Stop));
        flow
    });
    let stopped = netcdf::open(folder.path().join("parts.nc")).unwrap();
    assert_eq!(stopped.variable("time").unwrap().len(), 1);
    drop(stopped);
    run(2, &Options { restart: file(&folder, "parts"), output_every: None, ..options("parts") });
    let read = |name| std::fs::read(folder.path().join(name)).unwrap();
    assert!(read("parts.nc") == read("whole.nc") && read("parts") == read("whole"));
}

#[test]
fn a_state_that_stops_being_finite_is_never_saved() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { checkpoint: file(&folder, "state"), ..until(2) };
    let spoilers: [fn(&mut Toy); 3] = [
        |toy| toy.moisture[[1, 1, 1]] = f64::NAN,
        |toy| toy.vorticity[[0, 1]].im = f64::INFINITY,
        |toy| toy.log_pressure[0].re = f64::NAN,
    ];
    for spoil in spoilers {
        let ends = on_ranks(3, |comm| {
            // A mask in the first state is no blow-up.
            let mut toy = Toy::new(comm)?;
            toy.moisture[[0, 0, 0]] = f64::NAN;
            Run::start(toy, options.clone(), |_| ())?.to_end().unwrap();
            let restart = Options { restart: file(&folder, "state"), steps: 4, ..options.clone() };
            let mut run = Run::start(Toy::new(comm)?, restart, |_| ())?;
            if comm.rank() == 1 {
                spoil(run.model_mut());
            }
            run.to_end()
        });
        let says = |end: &Result<Flow>| end.clone().unwrap_err().to_string().contains("not finite");
        assert!(ends.iter().all(says), "{ends:?}");
        assert_eq!(
            crate::io::checkpoint::Summary::read(&folder.path().join("state")).unwrap().step,
            2
        );
    }
}

#[test]
fn mistakes_give_every_rank_one_message() {
    let folder = tempfile::tempdir().unwrap();
    run(1, &Options { checkpoint: file(&folder, "state"), ..until(2) });
    let says = |text: &str, options: Options, spoil: fn(&mut Toy)| {
        let errors = on_ranks(2, |comm| {
            let mut toy = Toy::new(comm)?;
            spoil(&mut toy);
            Run::start(toy, options.clone(), |_| ())?.to_end()
        });
        let error: Error = errors[0].clone().unwrap_err();
        assert!(error.to_string().contains(text) && errors[1] == errors[0], "{errors:?}");
    };
    let map = Options { plot: file(&folder, "map.png"), ..until(0) };
    says(
        "no field `z`; choose from q,",
        Options { plot_field: Some("z".into()), ..map.clone() },
        |_| (),
    );
    says("rank 1 passed an array of the shape", map, |toy| {
        if toy.comm().rank() == 1 {
            toy.moisture.slice_collapse(s![.., 1.., ..]);
        }
    });
    says("past the end", Options { restart: file(&folder, "state"), ..until(1) }, |_| ());
    says(
        "with radius 6371220 and not 1",
        Options { restart: file(&folder, "state"), ..until(3) },
        |toy| {
            let (comm, problem) = (toy.comm().clone(), toy.transform.problem());
            toy.transform =
                Transform::with_radius(&comm, problem, &Settings::default(), 1.0).unwrap();
        },
    );
    std::fs::copy(folder.path().join("state"), folder.path().join("state.png")).unwrap();
    says("is a checkpoint", Options { plot: file(&folder, "state.png"), ..until(1) }, |_| ());
}

#[test]
fn a_restart_overwrites_the_coefficients_of_a_pass() {
    struct Fused(Toy, Coefficients);
    impl Simulation for Fused {
        fn comm(&self) -> &Comm {
            self.0.comm()
        }
        fn describe(&self) -> Description {
            self.0.describe()
        }
        fn steps(&self) -> u64 {
            self.0.steps
        }
        fn step(&mut self) -> Result<()> {
            self.0.steps += 1;
            self.1.set(1, self.0.vorticity.view())?;
            Ok(self.1.set_surface(0, &self.0.log_pressure.to_vec())?)
        }
        fn record(&mut self, record: &mut Record) -> Result<()> {
            self.0.record(record)
        }
        fn state(&mut self, state: &mut State) -> Result<()> {
            state.steps(&mut self.0.steps);
            state.fields(&self.0.transform, &mut self.1)
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let checksum = |ranks, options: Options| {
        let run = |comm: Comm| -> Result<_> {
            let toy = Toy::new(&comm)?;
            let zeros = Coefficients::zeros(&toy.transform, 2, 1)?;
            let mut run = Run::start(Fused(toy, zeros), options.clone(), |_| ())?;
            run.to_end()?;
            Ok(run.model().1.checksum(&run.model().0.transform)?)
        };
        InProcess::new(ranks).try_run(run).unwrap()[0]
    };
    let saved = checksum(1, Options { checkpoint: file(&folder, "state"), ..until(1) });
    assert_eq!(checksum(4, Options { restart: file(&folder, "state"), ..until(1) }), saved);
    assert_ne!(checksum(1, until(0)), saved);
}

#[test]
fn a_map_is_the_same_on_any_ranks() {
    let folder = tempfile::tempdir().unwrap();
    let map = |ranks, field: &str| {
        run(
            ranks,
            &Options { plot: file(&folder, "map.png"), plot_field: Some(field.into()), ..until(1) },
        );
        std::fs::read(folder.path().join("map.png")).unwrap()
    };
    let surface = map(1, "ps");
    assert!(surface == map(4, "ps") && surface != map(1, "vorticity"));
}

#[cfg(feature = "netcdf")]
#[test]
fn output_holds_each_value_at_its_place_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let output = |steps| Options {
        output: file(&folder, "out.nc"),
        output_every: Some(2.0 * DT),
        ..until(steps)
    };
    // The first run ends between two records, and the second does not repeat the interval.
    run(4, &Options { checkpoint: file(&folder, "state"), ..output(3) });
    run(3, &Options { restart: file(&folder, "state"), output_every: None, ..output(5) });
    let out = netcdf::open(folder.path().join("out.nc")).unwrap();
    let read = |name| out.variable(name).unwrap().get_values::<f64, _>(..).unwrap();
    let labels = |steps: &[u32], levels: &[u32]| -> Vec<f64> {
        let plane = |step: u32, k: u32| {
            (0..8 * 16).map(move |at| {
                f64::from(10_000 * k + 100 * (at / 16) + at % 16) + f64::from(step) / 8.0
            })
        };
        steps.iter().flat_map(|&step| levels.iter().flat_map(move |&k| plane(step, k))).collect()
    };
    assert_eq!(read("time"), [0.0, 1200.0, 2400.0, 3000.0]);
    assert_eq!(read("q"), labels(&[0, 2, 4, 5], &[0, 1]));
    assert_eq!(read("ps"), labels(&[0, 2, 4, 5], &[1]));
    assert_eq!(read("orography"), labels(&[0], &[0]));
    assert_eq!((read("level"), read("ptop")), (vec![0.25, 0.75], vec![200.0]));
    assert_eq!(read("level_ap_bnds"), [200.0, 100.0, 100.0, 0.0]);
    assert_eq!(read("level_b_bnds"), [0.0, 0.5, 0.5, 1.0]);
    let (sphere, areas) = (4.0 * std::f64::consts::PI * 6.37122e6f64.powi(2), read("cell_area"));
    for (row, weight) in areas.chunks(16).zip(spectral::Rings::gaussian(16, 8).unwrap().weights()) {
        assert!((row.iter().sum::<f64>() / sphere - weight).abs() < 1e-14);
    }
    assert_eq!(out.attribute("gravity").unwrap().value().unwrap(), 9.80616.into());
}

#[cfg(feature = "netcdf")]
#[test]
fn a_model_starts_from_the_winds_in_a_file() {
    use spectral::cases::{Case, Flow};

    let (folder, flow) = (tempfile::tempdir().unwrap(), Flow::new(Case::Williamson2));
    let transform =
        Transform::new(&Comm::solo(), Problem::new(10, 1).unwrap(), &Settings::default());
    let model = spectral::Model::new(transform.unwrap(), flow.parameters(10)).unwrap();
    let source = crate::models::pstswm::Pstswm::of_case(model, flow).unwrap();
    let options = Options { output: file(&folder, "winds.nc"), ..until(0) };
    Run::start(source, options, |_| ()).unwrap().to_end().unwrap();

    let initial = vec![folder.path().join("winds.nc")];
    let request = crate::io::input::Request { initial, ..Default::default() };
    let errors = on_ranks(4, |comm| {
        let options = Options { initial: Some(request.clone()), ..until(0) };
        let mut run = Run::start(Toy::new(comm)?, options, |_| ())?;
        let Toy { transform, vorticity, moisture, .. } = run.model_mut();
        let point = flow.initial(comm.rank() as f64, 0.5);
        for (found, exact) in moisture.iter().zip([point.u, point.v, point.height]) {
            assert!((found - exact).abs() < 1e-9, "{found} is not {exact}");
        }
        let mut found = transform.grid_zeros();
        transform.synthesis(vorticity.view(), found.view_mut())?;
        // Solid rotation in 12 days, about an axis that is tilted by 45 degrees.
        let rate = std::f64::consts::TAU / (12.0 * super::DAY);
        let exact =
            transform.grid_from_fn(|_, lon, lat| 2f64.sqrt() * (lat.sin() - lon.cos() * lat.cos()));
        Ok((found / rate - exact).mapv(f64::abs).sum())
    });
    assert!(errors.iter().all(|error| error.clone().unwrap() < 1e-11), "{errors:?}");
}
