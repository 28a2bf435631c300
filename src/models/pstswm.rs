//! PSTSWM, the spectral shallow-water model.

use commlayer::Comm;
use spectral::cases::Flow;
use spectral::{Complex, Diagnostics, LevelState, Model, Parameters, Prognostic};

use super::blow_up::{Growth, blew_up};
use crate::io::{Description, Field};
#[cfg(feature = "netcdf")]
use crate::run::Initial;
use crate::run::{Record, Simulation, State};
use crate::{Error, Result};

/// The mean height in metres of a surface that is balanced with the winds, unless one is given.
pub const DEFAULT_DEPTH: f64 = 10_000.0;

/// The shallow-water [`Model`], with what it starts from.
#[derive(Debug)]
pub struct Pstswm {
    /// The equations and their state.
    pub model: Model,
    /// The test case that it started from, if any.
    pub flow: Option<Flow>,
    /// For a start from files with no height: the mean height in metres of the balanced surface.
    pub depth: f64,
    growth: Growth,
}

impl Pstswm {
    /// Takes the model as it is. A run may then give it a state from files or from a checkpoint.
    pub fn new(model: Model) -> Self {
        Self { model, flow: None, depth: DEFAULT_DEPTH, growth: Growth::default() }
    }

    /// Collective. Starts every level of the model from a test case on the model's planet.
    pub fn of_case(mut model: Model, mut flow: Flow) -> Result<Self> {
        flow.planet = model.planet();
        model.set_every_level(|lon, lat| flow.initial(lon, lat))?;
        Ok(Self { flow: Some(flow), ..Self::new(model) })
    }

    /// Collective. The kinetic energy in m^2/s^2 of each degree, as a mean over the levels.
    pub fn kinetic_energy_spectrum(&self) -> Result<Vec<f64>> {
        let by_level = self.model.kinetic_energy_spectrum()?;
        Ok(by_level.mean_axis(ndarray::Axis(0)).unwrap_or_default().to_vec())
    }

    /// The variables of the output.
    pub fn fields() -> Vec<Field> {
        vec![
            Field::eastward_wind(),
            Field::northward_wind(),
            Field::height(),
            Field::vorticity(),
            Field::divergence(),
            Field::orography(),
        ]
    }

    /// Collective. Gives rank 0 the smallest depth of a level, and where that is.
    fn lowest_depth(&mut self, level: usize) -> Result<Option<(f64, String)>> {
        let Some(fields) = self.model.gather_level(0, level)? else { return Ok(None) };
        let (depths, grid) = (fields.height - fields.orography, self.model.transform().grid());
        let lowest = depths.indexed_iter().min_by(|a, b| a.1.total_cmp(b.1));
        Ok(lowest.map(|((row, column), &depth)| {
            let lon = grid.longitudes()[column].to_degrees();
            let lat = grid.latitudes()[row].to_degrees();
            (depth, format!("{lon:.0}E {:.0}{}", lat.abs(), if lat < 0.0 { 'S' } else { 'N' }))
        }))
    }
}

impl Simulation for Pstswm {
    fn comm(&self) -> &Comm {
        self.model.transform().comm()
    }

    fn describe(&self) -> Description {
        let Parameters { dt, asselin, del2, del4, coriolis_tilt, .. } = *self.model.parameters();
        let plain = Description::gaussian("pstswm", self.model.transform(), dt);
        Description {
            title: "Shallow water".into(),
            origin: self.flow.map_or(plain.origin.clone(), |flow| flow.case.to_string()),
            planet: self.model.planet(),
            parameters: vec![
                asselin,
                del2,
                del4,
                self.flow.map_or(coriolis_tilt, |flow| flow.alpha),
            ],
            fields: Self::fields(),
            ..plain
        }
    }

    fn steps(&self) -> u64 {
        self.model.steps()
    }

    fn step(&mut self) -> Result<()> {
        Ok(self.model.step()?)
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        for level in 0..self.model.transform().problem().levels() {
            if !record.wants_level(level) {
                continue;
            }
            let whole = self.model.gather_level(0, level)?;
            let whole = whole.as_ref();
            record.put_whole("u", level, whole.map(|all| all.u.view()))?;
            record.put_whole("v", level, whole.map(|all| all.v.view()))?;
            record.put_whole("h", level, whole.map(|all| all.height.view()))?;
            record.put_whole("vorticity", level, whole.map(|all| all.vorticity.view()))?;
            record.put_whole("divergence", level, whole.map(|all| all.divergence.view()))?;
            // The file has one orography, so only the first level's is taken.
            record.put_whole("orography", 0, whole.map(|all| all.orography.view()))?;
        }
        Ok(())
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        let problem = self.model.transform().problem();
        // A mean, and seven fields of complex coefficients.
        let len = 1 + 7 * 2 * problem.coefficients();
        for level in 0..problem.levels() {
            if state.is_loading() {
                let mut values = Vec::new();
                state.whole(len, &mut values)?;
                self.model.import_level(0, level, unpack(&values).as_ref())?;
            } else {
                let whole = self.model.export_level(0, level)?;
                state.whole(len, &mut whole.as_ref().map(pack).unwrap_or_default())?;
            }
        }
        if state.is_loading() {
            self.model.set_steps(state.step());
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        let dt = self.model.parameters().dt;
        self.model.check().map_err(|error| match error {
            spectral::Error::BlewUp { step } => blew_up(step, dt, ""),
            other => other.into(),
        })
    }

    fn verify(&mut self) -> Result<()> {
        let Parameters { dt, gravity, advection_only, .. } = *self.model.parameters();
        let (step, state) = (self.steps(), Diagnostics::combine(&self.model.diagnostics()?));
        if advection_only {
            let height = state.height_max.max(-state.height_min);
            return match self.growth.is_past(height, |first| first) {
                true => Err(blew_up(step, dt, &format!(", with heights of {height:.0} m"))),
                false => Ok(()),
            };
        }
        if let Some(flow) = self.flow.filter(|_| step == 0) {
            let dry = self.lowest_depth(0)?.filter(|(depth, _)| *depth <= 0.0);
            self.comm().agree(dry.map_or(Ok(()), |(depth, place)| {
                Err(Error::Input(format!(
                    "case {}: on this planet the water would be {depth:.0} m deep at {place}; choose \
                     another case, or a gravity, radius and rotation that are nearer to Earth's",
                    flow.case
                )))
            }))?;
        }
        // Water that breaks through a dam reaches twice the speed of its gravity waves.
        let add = 2.0 * (gravity * state.mean_depth.abs()).sqrt();
        self.growth.check_wind(state.speed_max, add, self.model.transform(), (step, dt))
    }

    fn checksum(&mut self) -> Result<u64> {
        Ok(self.model.checksum()?)
    }

    #[cfg(feature = "netcdf")]
    fn start_from(&mut self, initial: &mut Initial) -> Result<()> {
        let problem = self.model.transform().problem();
        for level in 0..problem.levels() {
            let state = initial.whole_level(problem, level)?.map(|read| {
                LevelState::with_gravity(
                    self.model.parameters().gravity,
                    read.vorticity,
                    read.divergence,
                    read.height,
                    read.orography,
                )
            });
            let state = self.comm().agree(state.transpose())?;
            self.model.import_level(0, level, state.as_ref())?;
        }
        self.flow = None;
        if !initial.has_height() {
            let depth = self.depth;
            self.model.balance(depth)?;
            initial
                .say(format!("the height is in balance with the winds, with a mean of {depth} m"));
        }
        for level in 0..initial.levels() {
            let fault = self.lowest_depth(level)?.filter(|(depth, _)| *depth <= 0.0);
            let refusal = (fault.zip(initial.input()))
                .map(|((depth, place), input)| input.surface_too_low(-depth, &place));
            self.comm().agree(refusal.map_or(Ok(()), Err))?;
        }
        Ok(())
    }
}

/// A level as the checkpoint stores it.
fn pack(level: &LevelState) -> Vec<f64> {
    let times = [&level.previous, &level.current];
    let fields = times.into_iter().flat_map(|t| [&t.vorticity, &t.divergence, &t.geopotential]);
    let coefficients = fields.chain([&level.surface_geopotential]).flatten();
    let parts = coefficients.flat_map(|value| [value.re, value.im]);
    [level.mean_geopotential].into_iter().chain(parts).collect()
}

/// The reverse of [`pack`]. The ranks that have no values get `None`.
fn unpack(values: &[f64]) -> Option<LevelState> {
    let (&mean_geopotential, parts) = values.split_first()?;
    let mut coefficients = parts.as_chunks().0.iter().map(|&[re, im]| Complex::new(re, im));
    let count = coefficients.len() / 7;
    let mut field = || coefficients.by_ref().take(count).collect();
    let mut time = || Prognostic::new(field(), field(), field());
    let (previous, current) = (time(), time());
    Some(LevelState::new(previous, current, field(), mean_geopotential))
}
