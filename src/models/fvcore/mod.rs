//! The finite-volume dynamical core of the fvGCM, with its cases.

mod cases;

use commlayer::Comm;
use fvgrid::dycore::{Dycore, Equations, Initial, Settings};
use fvgrid::ndarray::{Array2, Array3, Axis, Zip};

pub use self::cases::Case;
use crate::io::{Description, Field, Levels};
use crate::run::{Patch, Planet, Record, Simulation, State};
use crate::{Error, Result};

/// The relative change of a mass that rounding can explain, in a run of any practical length.
const ROUNDING: f64 = 1e-10;

/// A [`Dycore`] with its output and restarts.
#[derive(Debug)]
pub struct Fvcore {
    /// The equations and their state.
    pub core: Dycore,
    origin: String,
    /// The mass of the air and of each tracer at the very start.
    first_masses: Vec<f64>,
    /// The depth of a steady case of shallow water, to measure the error by.
    steady_depth: Option<Array2<f64>>,
}

/// The figures that sum up a state.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The normalised l2 error of the height, in [`Case::Williamson2`].
    pub l2_error: Option<f64>,
    /// The change of the mass since the start, relative to it.
    pub mass_change: f64,
    /// The same of the tracer whose mass has changed most, if there is any.
    pub tracer_mass_change: Option<f64>,
    /// The least and the greatest surface pressure in Pa, or height of the free surface in m.
    pub surface: [f64; 2],
    /// The greatest speed of the wind at a cell's centre, in m/s.
    pub wind_max: f64,
}

impl Fvcore {
    /// Collective. Starts from a state of your own, which the files name as `origin`.
    pub fn new(
        comm: &Comm,
        settings: Settings,
        initial: &dyn Initial,
        origin: &str,
    ) -> Result<Self> {
        let core = Dycore::new(comm, settings, initial)?;
        Ok(Self { first_masses: core.masses()?, core, origin: origin.into(), steady_depth: None })
    }

    /// Collective. Starts from a standard case. `alpha` tilts case 2, in radians.
    pub fn of_case(comm: &Comm, settings: Settings, case: Case, alpha: f64) -> Result<Self> {
        if case.is_shallow() != (settings.equations == Equations::ShallowWater) {
            let needs = if case.is_shallow() { "shallow water" } else { "an atmosphere" };
            return Err(Error::Input(format!("the case {case} needs the settings of {needs}")));
        }
        case.check(alpha, &settings)?;
        let mut model = Self::new(comm, settings, &*case.initial(alpha, &settings), case.name())?;
        model.steady_depth = (case == Case::Williamson2).then(|| model.core.column());
        Ok(model)
    }

    /// The variables of the output. The tracers are `q`, `q1`, `q2` and so on.
    pub fn fields(settings: &Settings) -> Vec<Field> {
        let mut fields = vec![Field::eastward_wind(), Field::northward_wind()];
        match settings.equations {
            Equations::ShallowWater => fields.push(Field::height()),
            _ => fields.extend([Field::temperature(), Field::surface_pressure()]),
        }
        let tracer =
            |index| Field::new(&tracer_name(index), "mixing ratio of a passive tracer", "kg kg-1");
        fields.extend((0..settings.tracers).map(tracer).chain([Field::orography()]));
        fields
    }

    /// Collective. Measures the state, and fails if a mass has changed by more than rounding.
    pub fn verified_diagnostics(&mut self) -> Result<Diagnostics> {
        self.check()?;
        let masses = self.core.masses()?;
        let change =
            |(now, first): (&f64, &f64)| if now == first { 0.0 } else { now / first - 1.0 };
        let changes: Vec<_> = masses.iter().zip(&self.first_masses).map(change).collect();
        if let Some(change) = changes.iter().find(|change| change.abs() > ROUNDING) {
            return Err(Error::Failed(format!(
                "wrong answer: a mass changed by {change:.1e} of itself"
            )));
        }
        let [mut speed, v] = self.core.winds()?;
        Zip::from(&mut speed).and(&v).for_each(|u, v| *u = (*u * *u + v * v).sqrt());
        let (cells, surface) = (self.core.decomposition(), self.surface());
        Ok(Diagnostics {
            l2_error: self.steady_depth.as_ref().map(|exact| self.l2_error(exact)).transpose()?,
            mass_change: changes[0],
            tracer_mass_change: changes[1..]
                .iter()
                .copied()
                .max_by(|a, b| a.abs().total_cmp(&b.abs())),
            surface: [cells.min(&surface)?, cells.max(&surface)?],
            wind_max: cells.max(&speed)?,
        })
    }

    /// This rank's surface pressure, or height of the free surface.
    pub fn surface(&self) -> Array2<f64> {
        if self.is_shallow() {
            self.core.column() + self.core.orography()
        } else {
            self.core.column()
        }
    }

    /// Collective. The normalised l2 distance of [`surface`](Self::surface) from `exact`.
    pub fn l2_error(&self, exact: &Array2<f64>) -> Result<f64> {
        let mean_square = |field: &Array2<f64>| {
            let squares: Array3<f64> = (field * field).insert_axis(Axis(0));
            self.core.global_mean(squares.view())
        };
        Ok((mean_square(&(self.surface() - exact))? / mean_square(exact)?).sqrt())
    }

    /// Collective. Saves or loads what never changes: the air's constants, the ground and the
    /// Coriolis parameter.
    fn constants(&mut self, state: &mut State) -> Result<()> {
        if !state.has_more()? {
            // The first releases saved none of these, so the model must have been built with them.
            return match state.saved_origin().filter(|&saved| saved != self.origin) {
                Some(saved) => Err(Error::Input(format!(
                    "restart: the checkpoint of `{saved}` is too old to hold its orography, and this \
                     model has that of `{}`; continue it with the program that wrote it",
                    self.origin
                ))),
                None => Ok(()),
            };
        }
        let Settings { nlon, nlat, top_pressure, gas_constant, heat_capacity, .. } =
            *self.core.settings();
        let ours = [top_pressure, gas_constant, heat_capacity];
        let mut saved = ours;
        state.numbers(&mut saved)?;
        if saved != ours && !self.is_shallow() {
            return Err(Error::Input(format!(
                "restart: the checkpoint is from another simulation, whose top pressure, gas constant \
                 and heat capacity are {saved:?} and not {ours:?}; continue it with the program that \
                 wrote it"
            )));
        }
        self.core.with_constants(|rows, mut field| {
            state.grid(Patch::new([nlat, nlon], rows, 0..nlon), &mut field)
        })
    }

    fn is_shallow(&self) -> bool {
        self.core.settings().equations == Equations::ShallowWater
    }
}

fn tracer_name(index: usize) -> String {
    if index == 0 { "q".into() } else { format!("q{index}") }
}

impl Simulation for Fvcore {
    fn comm(&self) -> &Comm {
        self.core.decomposition().comm()
    }

    fn describe(&self) -> Description {
        let settings = self.core.settings();
        let Settings { nlon, nlat, levels, radius, rotation, gravity, .. } = *settings;
        let (latitudes, longitudes) =
            (self.core.latitudes_in_degrees(), self.core.longitudes_in_degrees());
        let size = format!("{nlon}x{nlat}x{levels}");
        let shallow = Description {
            title: "Finite-volume shallow water".into(),
            origin: self.origin.clone(),
            planet: Planet { radius, rotation, gravity },
            parameters: vec![settings.split as f64, settings.damping],
            fields: Self::fields(settings),
            ..Description::new("fvcore", size, settings.dt, latitudes, longitudes)
        };
        if self.is_shallow() {
            return shallow;
        }
        // Every step ends with layers of equal thickness.
        let sigma: Vec<_> = (0..levels).map(|k| (k as f64 + 0.5) / levels as f64).collect();
        Description {
            title: "Finite-volume primitive equations".into(),
            levels: Levels::sigma(&sigma),
            top_pressure: settings.top_pressure,
            ..shallow
        }
    }

    fn steps(&self) -> u64 {
        self.core.steps()
    }

    fn step(&mut self) -> Result<()> {
        Ok(self.core.step()?)
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        let cells = &self.core.decomposition().clone();
        if record.wants("u") || record.wants("v") {
            let [u, v] = self.core.winds()?;
            record.put("u", cells, &u)?;
            record.put("v", cells, &v)?;
        }
        if record.wants("t") {
            record.put("t", cells, &self.core.temperature())?;
        }
        for index in 0..self.core.settings().tracers {
            record.put(&tracer_name(index), cells, &self.core.tracer(index))?;
        }
        record.put(if self.is_shallow() { "h" } else { "ps" }, cells, &self.surface())?;
        record.put("orography", cells, &self.core.orography())
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        let patch = Patch::from(self.core.decomposition());
        state.numbers(&mut self.first_masses)?;
        self.core.with_state(|steps, mut fields| {
            state.steps(steps);
            let mut present = fields.iter_mut().filter(|field| !field.is_empty());
            present.try_for_each(|field| state.grid(&patch, field))
        })??;
        self.constants(state)
    }

    fn check(&mut self) -> Result<()> {
        self.core.check().map_err(|error| match error {
            commlayer::Error::Invalid(cause) => Error::Failed(cause),
            other => other.into(),
        })
    }

    fn checksum(&mut self) -> Result<u64> {
        let cells = self.core.decomposition().clone();
        self.core.with_state(|_, fields| {
            fields
                .iter()
                .try_fold(0u64, |hash, field| Ok(hash.rotate_left(13) ^ cells.checksum(field)?))
        })?
    }
}
