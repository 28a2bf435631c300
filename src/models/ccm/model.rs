//! The model's parts, and the order of a step.

use std::fmt;

use commlayer::{Comm, Options};
use spectral::ndarray::Array3;
use spectral::pass::Coefficients;
use spectral::{Complex, Problem, Settings, Transform};

use super::cases::DAY;
use super::dynamics::{Dynamics, Stepper};
use super::moisture::Moisture;
use super::radiation::Radiation;
use super::state::{
    DIVERGENCE, GROUND, HEATING, LOG_PRESSURE, OLD, OLD_LOG_PRESSURE, SURFACE_FIELDS, TEMPERATURE,
    VORTICITY,
};
use super::vertical::sigma;
use super::{Parameters, Physics};
use crate::models::air::REFERENCE_PRESSURE;
use crate::models::blow_up::{Growth, blew_up};
use crate::{Error, Result};

/// The atmosphere on one rank. It steps, and is written and restarted, as a
/// [`Simulation`](crate::run::Simulation).
pub struct Ccm {
    pub(super) transform: Transform,
    pub(super) parameters: Parameters,
    /// How the halos, the swap and the sums communicate.
    pub(super) options: Options,
    pub(super) state: Coefficients,
    pub(super) moisture: Option<Moisture>,
    pub(super) steps: u64,
    pub(super) growth: Growth,
    dynamics: Dynamics,
    leapfrog: Stepper,
    radiation: Option<Radiation>,
    /// The first step that gave this rank unphysical values.
    blew_up: Option<u64>,
}

impl Ccm {
    /// Collective; the arguments must be the same on all ranks. The first state of the case.
    ///
    /// With more than one rank along longitude, `settings.fft` must leave all levels of a wavenumber
    /// on one rank: a double transpose or `dfft`. The halos and the swap use `settings.transport`.
    pub fn new(
        comm: &Comm,
        problem: Problem,
        settings: &Settings,
        parameters: Parameters,
    ) -> Result<Self> {
        comm.require_same("the model's problem and parameters", &(problem, parameters, settings))?;
        parameters.resolve(problem, settings, comm.size())?;
        let mut transform =
            Transform::with_radius(comm, problem, settings, parameters.planet.radius)?;
        let mut state = initial_state(&mut transform, &parameters)?;
        transform.keep_plans(&[])?;
        let options = Options::new(settings.transport).with_overlap(settings.overlap);
        let options = options.with_put_threads(settings.put_threads);
        let moisture = (parameters.tracers > 0)
            .then(|| Moisture::new(&mut transform, &mut state, &parameters, options))
            .transpose()?;
        let radiation = (parameters.physics == Physics::Radiation)
            .then(|| Radiation::new(&mut transform, &parameters, options))
            .transpose()?;
        Ok(Self {
            dynamics: Dynamics::new(&mut transform, &parameters)?,
            leapfrog: Stepper::new(&transform, &parameters, 2.0 * parameters.dt, true),
            transform,
            parameters,
            options,
            state,
            moisture,
            radiation,
            steps: 0,
            growth: Growth::default(),
            blew_up: None,
        })
    }

    /// The transform that it runs on.
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// What it simulates.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// What this rank's exchange of halos came to, if there are tracers.
    pub fn halo_report(&self) -> Option<&commlayer::Report> {
        self.moisture.as_ref().map(Moisture::report)
    }

    /// Collective. Advances by `dt`: at first by a forward and a centred step, and then by leapfrog.
    pub(super) fn take_step(&mut self) -> Result<()> {
        let Parameters { dt, radiation_every, .. } = self.parameters;
        if let Some(radiation) = &mut self.radiation
            && self.steps.is_multiple_of(radiation_every)
        {
            radiation.heat(&mut self.transform, &mut self.state, self.steps as f64 * dt)?;
        }
        if self.steps == 0 {
            for seconds in [dt / 2.0, dt] {
                self.advance(Some(&Stepper::new(
                    &self.transform,
                    &self.parameters,
                    seconds,
                    false,
                )))?;
            }
        } else {
            self.advance(None)?;
        }
        self.steps += 1;
        Ok(())
    }

    /// Collective. Takes a step of the `start`, or else a leap.
    fn advance(&mut self, start: Option<&Stepper>) -> Result<()> {
        let (stepper, step) = (start.unwrap_or(&self.leapfrog), self.steps + 1);
        let winds = self.moisture.as_mut().map(Moisture::winds).unwrap_or_default();
        if !self.dynamics.advance(&mut self.transform, &mut self.state, stepper, winds)? {
            self.blew_up.get_or_insert(step);
        }
        let Some(moisture) = &mut self.moisture else { return Ok(()) };
        let Some(speed) = moisture.advance(&mut self.transform, &mut self.state, stepper)? else {
            return Ok(());
        };
        self.check_for_blow_up()?;
        let Parameters { max_wind, dt, .. } = self.parameters;
        Err(Error::Failed(format!(
            "the wind reached {speed:.1} m/s at {}, above max-wind = {max_wind} m/s, for which the \
             tracers' halos are made; raise max-wind, or if the model is blowing up, start again \
             with a smaller dt than {dt} s",
            self.when(step)
        )))
    }

    /// Collective. Fails if any step so far gave unphysical values on any rank.
    pub(super) fn check_for_blow_up(&self) -> Result<()> {
        match self.transform.comm().reduce(self.blew_up.unwrap_or(u64::MAX), u64::min)? {
            u64::MAX => Ok(()),
            step => Err(blew_up(step, self.parameters.dt, "")),
        }
    }

    fn when(&self, step: u64) -> String {
        format!("step {step} (day {:.2})", step as f64 * self.parameters.dt / DAY)
    }
}

impl fmt::Debug for Ccm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ccm({:?} at step {})", self.transform, self.steps)
    }
}

/// Collective. The coefficients of the case, at both times.
fn initial_state(transform: &mut Transform, parameters: &Parameters) -> Result<Coefficients> {
    let (Parameters { case, planet, physics, .. }, levels) =
        (*parameters, transform.problem().levels());
    let fields = HEATING + usize::from(physics == Physics::Radiation);
    let mut state = Coefficients::zeros(transform, fields, SURFACE_FIELDS)?;
    let (mut first, mut second) = (transform.spectral_zeros(), transform.spectral_zeros());

    let u = transform.grid_from_fn(|k, lon, lat| case.wind(planet, sigma(k, levels), lon, lat));
    let v = transform.grid_zeros();
    transform.vector_analysis(u.view(), v.view(), first.view_mut(), second.view_mut())?;
    state.set(VORTICITY, first.view())?;
    state.set(DIVERGENCE, second.view())?;

    let mut analyze = |value: &dyn Fn(usize, f64) -> f64| -> Result<_> {
        // The fields are zonal, so each row needs its formula only once.
        let (latitudes, rows) = (transform.grid().latitudes(), transform.layout().latitudes());
        let zonal = Array3::from_shape_fn((levels, rows.len(), 1), |(k, row, _)| {
            value(k, latitudes[rows[row]])
        });
        let field = zonal.broadcast(transform.grid_shape()).expect("one longitude serves for all");
        transform.analysis(field, first.view_mut())?;
        Ok(first.clone())
    };
    state.set(
        TEMPERATURE,
        analyze(&|k, lat| case.temperature(planet, sigma(k, levels), lat))?.view(),
    )?;
    let ground = analyze(&|_, lat| case.surface_geopotential(planet, lat))?;
    state.set_surface(GROUND, &ground.row(0).to_vec())?;

    let mean = |mode| Complex::from(if mode == (0, 0) { REFERENCE_PRESSURE.ln() } else { 0.0 });
    state.set_surface(LOG_PRESSURE, &transform.layout().modes().map(mean).collect::<Vec<_>>())?;
    state.copy_surface(LOG_PRESSURE, OLD_LOG_PRESSURE);
    for field in [VORTICITY, DIVERGENCE, TEMPERATURE] {
        state.copy(field, OLD + field);
    }
    Ok(state)
}
