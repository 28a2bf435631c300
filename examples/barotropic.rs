//! The barotropic vorticity equation on the sphere, dz/dt = -div((z + f) V), on any number of ranks:
//!
//!     mpirun -n 2 cargo run --release --features netcdf --example barotropic [FOLDER [WINDS.nc]]
//!
//! It starts from a Rossby-Haurwitz wave, which is an exact solution, so the program can check
//! itself. Or it starts from the winds in a file. It implements `Simulation`, and so can write its
//! output, a map and a checkpoint into FOLDER. After Ctrl-C, the same command goes on from there.

use std::path::PathBuf;

use halospec::Result;
use halospec::commlayer::{Comm, ThreadSupport, Universe};
use halospec::io::{Description, Field};
use halospec::run::{DAY, Options, Record, Run, Simulation, State};
use halospec::spectral::ndarray::{Array2, Array3};
use halospec::spectral::{Complex, EARTH_ROTATION, Problem, Settings, Transform};

const DT: f64 = 1800.0;
const STEPS: u64 = 240;
/// The wave's zonal wavenumber, and the angular speed in 1/s of both the wave and its mean flow.
const M: f64 = 4.0;
const RATE: f64 = 7.848e-6;

fn exact_vorticity(seconds: f64, lon: f64, lat: f64) -> f64 {
    let degree_term = (M + 1.0) * (M + 2.0);
    let drift = RATE - 2.0 * (EARTH_ROTATION + RATE) / degree_term;
    let wave = lat.cos().powf(M) * (M * (lon - drift * seconds)).cos();
    RATE * lat.sin() * (2.0 - degree_term * wave)
}

struct Barotropic {
    transform: Transform,
    coriolis: Array3<f64>,
    vorticity: Array2<Complex>,
    steps: u64,
}

impl Barotropic {
    fn new(comm: &Comm) -> Result<Self> {
        let mut transform = Transform::new(comm, Problem::new(42, 1)?, &Settings::default())?;
        let coriolis = transform.grid_from_fn(|_, _, lat| 2.0 * EARTH_ROTATION * lat.sin());
        let wave = transform.grid_from_fn(|_, lon, lat| exact_vorticity(0.0, lon, lat));
        let mut vorticity = transform.spectral_zeros();
        transform.analysis(wave.view(), vorticity.view_mut())?;
        Ok(Self { transform, coriolis, vorticity, steps: 0 })
    }

    /// The vorticity, u and v on the grid.
    fn fields(&mut self) -> Result<[Array3<f64>; 3]> {
        let [mut z, mut u, mut v] = [(); 3].map(|()| self.transform.grid_zeros());
        let (vorticity, no_divergence) = (self.vorticity.view(), self.transform.spectral_zeros());
        self.transform.synthesis(vorticity, z.view_mut())?;
        self.transform.vector_synthesis(
            vorticity,
            no_divergence.view(),
            u.view_mut(),
            v.view_mut(),
        )?;
        Ok([z, u, v])
    }

    fn tendency(&mut self) -> Result<Array2<Complex>> {
        let [z, u, v] = self.fields()?;
        let absolute = z + &self.coriolis;
        let (east, north) = (u * &absolute, v * &absolute);
        let [mut curl, mut divergence] = [(); 2].map(|()| self.transform.spectral_zeros());
        self.transform.vector_analysis(
            east.view(),
            north.view(),
            curl.view_mut(),
            divergence.view_mut(),
        )?;
        Ok(-divergence)
    }

    /// The largest difference from the exact wave, relative to its largest vorticity.
    fn error(&mut self) -> Result<f64> {
        let ([found, ..], seconds) = (self.fields()?, self.steps as f64 * DT);
        let exact = self.transform.grid_from_fn(|_, lon, lat| exact_vorticity(seconds, lon, lat));
        let larger = |a: f64, b: f64| std::cmp::max_by(a.abs(), b.abs(), f64::total_cmp);
        let largest = |values: &Array3<f64>| {
            self.comm().reduce(values.iter().copied().fold(0.0, larger), larger)
        };
        Ok(largest(&(found - &exact))? / largest(&exact)?)
    }
}

impl Simulation for Barotropic {
    fn comm(&self) -> &Comm {
        self.transform.comm()
    }

    fn describe(&self) -> Description {
        Description {
            fields: vec![Field::vorticity(), Field::eastward_wind(), Field::northward_wind()],
            ..Description::gaussian("barotropic", &self.transform, DT)
        }
    }

    fn steps(&self) -> u64 {
        self.steps
    }

    /// Three-stage Runge-Kutta: each stage starts again from the step's beginning.
    fn step(&mut self) -> Result<()> {
        let start = self.vorticity.clone();
        for length in [DT / 3.0, DT / 2.0, DT] {
            self.vorticity = self.tendency()? * length + &start;
        }
        self.steps += 1;
        Ok(())
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        let mut fields = ["vorticity", "u", "v"].into_iter().zip(self.fields()?);
        fields.try_for_each(|(name, values)| record.put(name, &self.transform, &values))
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        state.steps(&mut self.steps);
        state.coefficients(&self.transform, &mut self.vorticity)
    }

    #[cfg(feature = "netcdf")]
    fn start_from(&mut self, initial: &mut halospec::run::Initial) -> Result<()> {
        self.vorticity = initial.coefficients(&self.transform)?.vorticity;
        Ok(())
    }
}

fn main() -> Result<()> {
    let universe = Universe::init(ThreadSupport::Funneled)?;
    let comm = universe.world();
    let [folder, winds] = [1, 2].map(|place| std::env::args_os().nth(place).map(PathBuf::from));
    if winds.is_some() && !cfg!(feature = "netcdf") {
        return Err(halospec::Error::Input(halospec::io::NO_NETCDF.into()));
    }
    let file = |name| folder.as_ref().map(|folder| folder.join(name));
    let output = file("barotropic.nc").filter(|_| cfg!(feature = "netcdf"));
    let options = Options {
        steps: STEPS,
        #[cfg(feature = "netcdf")]
        initial: winds.clone().map(|path| halospec::io::input::Request {
            initial: vec![path],
            height: Some(false),
            ..Default::default()
        }),
        restart: file("barotropic.ckpt").filter(|path| path.exists()),
        checkpoint: file("barotropic.ckpt"),
        output_every: output.as_ref().map(|_| DAY),
        output,
        plot: file("barotropic.png"),
        ..Options::default()
    };
    let mut run = Run::start(Barotropic::new(&comm)?, options, |line| eprintln!("{line}"))?;
    run.to_end()?;

    if winds.is_none() {
        let (error, days) = (run.model_mut().error()?, run.model().steps as f64 * DT / DAY);
        if comm.rank() == 0 {
            println!("after {days} days the largest error is {error:.1e}");
        }
        assert!(error < 1e-5, "the wave has left its exact path");
    }
    Ok(())
}
