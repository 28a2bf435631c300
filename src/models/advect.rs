//! Lin and Rood's transport of a tracer by a prescribed wind.

use commlayer::Comm;
use fvgrid::advect::{Advection, Diagnostics, Limiter, Settings};

use crate::io::{Description, Field, Levels};
use crate::run::{DAY, Planet, Record, Simulation, State};
use crate::{Error, Result};

/// The seconds after which each case's wind has brought the tracer back: 12 days, as in
/// Williamson et al. (1992).
pub const PERIOD: f64 = 12.0 * DAY;

/// An [`Advection`] of a standard case.
#[derive(Debug)]
pub struct Advect {
    advection: Advection,
    description: Description,
}

impl Advect {
    /// Collective. The wind takes one [`PERIOD`] on a planet of any size, so `planet` is recorded
    /// in the files and does not change the tracer.
    pub fn new(comm: &Comm, settings: &Settings, planet: Planet) -> Result<Self> {
        let advection = Advection::new(comm, *settings)?;
        let Settings { nlon, nlat, levels, case, alpha, limiter, .. } = *settings;
        let (size, dt) =
            (format!("{nlon}x{nlat}x{levels}"), PERIOD / settings.steps_per_period() as f64);
        let (latitudes, longitudes) =
            (advection.latitudes_in_degrees(), advection.longitudes_in_degrees());
        let description = Description {
            title: format!("Lin-Rood transport with the limiter {limiter}"),
            origin: case.to_string(),
            planet,
            parameters: vec![alpha, f64::from(limiter == Limiter::Monotone)],
            levels: Levels::numbered(levels),
            fields: vec![Field::new("tracer", "tracer mixing ratio", "1")],
            ..Description::new("advect", size, dt, latitudes, longitudes)
        };
        Ok(Self { advection, description })
    }

    /// The tracer and its grid.
    pub fn advection(&self) -> &Advection {
        &self.advection
    }

    /// Collective. Measures the tracer, and fails if its mass has changed by more than rounding.
    pub fn verified_diagnostics(&self) -> Result<Diagnostics> {
        let state = self.advection.diagnostics()?;
        match state.conserved {
            true => Ok(state),
            false => Err(Error::Failed(format!(
                "wrong answer: the tracer's mass changed by {:.1e} of itself",
                state.mass_change
            ))),
        }
    }
}

impl Simulation for Advect {
    fn comm(&self) -> &Comm {
        self.advection.decomposition().comm()
    }

    fn describe(&self) -> Description {
        self.description.clone()
    }

    fn steps(&self) -> u64 {
        self.advection.steps()
    }

    fn step(&mut self) -> Result<()> {
        Ok(self.advection.step()?)
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        record.put("tracer", self.advection.decomposition(), &self.advection.tracer())
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        let patch = crate::run::Patch::from(self.advection.decomposition());
        self.advection.set_steps(state.step());
        self.advection
            .air_and_tracer_mut()
            .iter_mut()
            .try_for_each(|field| state.grid(&patch, field))
    }

    fn verify(&mut self) -> Result<()> {
        self.verified_diagnostics().map(drop)
    }

    fn checksum(&mut self) -> Result<u64> {
        Ok(self.advection.diagnostics()?.checksum)
    }
}
