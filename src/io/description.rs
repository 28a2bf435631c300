//! What a model says of itself: its grid, its fields and its constants.

use spectral::{Planet, Transform};

use super::{Date, Horizontal, Levels};

/// The dimensions of a [`Field`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimensions {
    /// `[time, level, lat, lon]`
    Layered,
    /// `[time, lat, lon]`
    Surface,
    /// `[lat, lon]`
    Constant,
}

/// A variable of the output, with its CF attributes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its name in the file.
    pub name: String,
    /// A few words for people.
    pub long_name: String,
    /// As UDUNITS spells them, such as `m s-1`.
    pub units: String,
    /// Its name in CF's table, or nothing.
    pub standard_name: String,
    /// Whether it has times and levels.
    pub dimensions: Dimensions,
    /// Whether a NaN marks a cell with no value, such as land, and is written as the fill value.
    pub is_masked: bool,
}

impl Field {
    /// A field with a value at each time and level.
    pub fn new(name: &str, long_name: &str, units: &str) -> Self {
        Self {
            name: name.into(),
            long_name: long_name.into(),
            units: units.into(),
            standard_name: String::new(),
            dimensions: Dimensions::Layered,
            is_masked: false,
        }
    }

    /// Gives it a CF standard name.
    pub fn standard(self, name: &str) -> Self {
        Self { standard_name: name.into(), ..self }
    }

    /// Makes it a field with no levels.
    pub fn surface(self) -> Self {
        Self { dimensions: Dimensions::Surface, ..self }
    }

    /// Makes it a field with no levels that never changes.
    pub fn constant(self) -> Self {
        Self { dimensions: Dimensions::Constant, ..self }
    }

    /// Makes it a field that is NaN in some cells, which the output gives the fill value.
    pub fn masked(self) -> Self {
        Self { is_masked: true, ..self }
    }

    /// `u`, in m/s.
    pub fn eastward_wind() -> Self {
        Self::new("u", "eastward wind", "m s-1").standard("eastward_wind")
    }

    /// `v`, in m/s.
    pub fn northward_wind() -> Self {
        Self::new("v", "northward wind", "m s-1").standard("northward_wind")
    }

    /// `h`, the height of a free surface in m.
    pub fn height() -> Self {
        Self::new("h", "free-surface height", "m").standard("geopotential_height")
    }

    /// `vorticity`, which is relative, in 1/s.
    pub fn vorticity() -> Self {
        Self::new("vorticity", "relative vorticity", "s-1")
            .standard("atmosphere_relative_vorticity")
    }

    /// `divergence`, in 1/s.
    pub fn divergence() -> Self {
        Self::new("divergence", "divergence", "s-1").standard("divergence_of_wind")
    }

    /// `t`, in K.
    pub fn temperature() -> Self {
        Self::new("t", "temperature", "K").standard("air_temperature")
    }

    /// `ps`, in Pa, with no levels.
    pub fn surface_pressure() -> Self {
        Self::new("ps", "surface pressure", "Pa").standard("surface_air_pressure").surface()
    }

    /// `orography`, a constant in m.
    pub fn orography() -> Self {
        Self::new("orography", "height of the ground", "m").standard("surface_altitude").constant()
    }
}

/// Everything about a simulation but its values.
///
/// Start from [`Self::new`], [`Self::gaussian`] or [`Self::series`], and give the rest by struct
/// update. A restart is refused unless `model`, `problem`, `dt` and `planet` are those of the
/// checkpoint.
#[derive(Clone, Debug)]
pub struct Description {
    /// A short name, such as `pstswm`.
    pub model: String,
    /// Names the size of the state, such as `T42L16` or `144x91x26`.
    pub problem: String,
    /// What is simulated, as the first words of a title.
    pub title: String,
    /// The case that gave the first state.
    pub origin: String,
    /// The time step in seconds.
    pub dt: f64,
    /// The planet that the model runs on.
    pub planet: Planet,
    /// The other numbers that change the answer, such as the diffusion. They tell one
    /// simulation's files from another's. A restart may change them.
    pub parameters: Vec<f64>,
    /// Degrees north of all rows, in the order of the model's arrays.
    pub latitudes: Vec<f64>,
    /// Degrees east of all columns, evenly spaced and rising.
    pub longitudes: Vec<f64>,
    /// Whether those are latitudes and longitudes, or the grid is of another kind.
    pub horizontal: Horizontal,
    /// The levels, from the top down.
    pub levels: Levels,
    /// With [`Levels::sigma`]: the pressure in Pa where sigma is 0.
    pub top_pressure: f64,
    /// The variables of the output. A map shows the first, unless it is asked for another.
    pub fields: Vec<Field>,
    /// Only of a [time series](Self::series): the unit that its times have in place of the second.
    pub time_unit: Option<String>,
}

impl Description {
    /// A model on Earth, with one level and no fields yet.
    pub fn new(
        model: &str,
        problem: impl ToString,
        dt: f64,
        latitudes: Vec<f64>,
        longitudes: Vec<f64>,
    ) -> Self {
        Self {
            model: model.into(),
            problem: problem.to_string(),
            title: model.into(),
            origin: "its own first state".into(),
            dt,
            planet: Planet::EARTH,
            parameters: Vec::new(),
            latitudes,
            longitudes,
            horizontal: Horizontal::Globe,
            levels: Levels::numbered(1),
            top_pressure: 0.0,
            fields: Vec::new(),
            time_unit: None,
        }
    }

    /// A model that is not on a planet, and whose output is a time series. It records each field as
    /// a grid of one cell. Its `dt` and all times of its run are in `time_unit`.
    pub fn series(model: &str, problem: impl ToString, dt: f64, time_unit: &str) -> Self {
        let time_unit = Some(time_unit.into());
        Self { time_unit, ..Self::new(model, problem, dt, vec![0.0], vec![0.0]) }
    }

    /// A model with the grid, the levels and the radius of `transform`, and no fields yet.
    pub fn gaussian(model: &str, transform: &Transform, dt: f64) -> Self {
        let (grid, problem) = (transform.grid(), transform.problem());
        let latitudes = grid.latitudes().iter().map(|lat| lat.to_degrees()).collect();
        let longitudes = (0..grid.nlon()).map(|i| 360.0 * i as f64 / grid.nlon() as f64).collect();
        Self {
            levels: Levels::numbered(problem.levels()),
            planet: Planet { radius: transform.radius(), ..Planet::EARTH },
            ..Self::new(model, problem, dt, latitudes, longitudes)
        }
    }

    /// The seconds that `steps` steps take.
    pub fn seconds(&self, steps: u64) -> f64 {
        let exact = steps as f64 * self.dt;
        // A step such as 1/7 of a day must still end the day on a whole second.
        if (exact - exact.round()).abs() < 1e-14 * exact { exact.round() } else { exact }
    }

    /// How many levels `field` has.
    pub fn levels_of(&self, field: &Field) -> usize {
        if field.dimensions == Dimensions::Layered { self.levels.values.len() } else { 1 }
    }

    /// Whether the output has this dimension. A time series has no grid, and has levels only if one
    /// of its fields does.
    pub(super) fn has_axis(&self, name: &str) -> bool {
        let has_levels = self.fields.iter().any(|field| field.dimensions == Dimensions::Layered);
        self.time_unit.is_none() || name == "time" || name == "level" && has_levels
    }

    /// The place of a field in [`Self::fields`], or a message that lists them.
    pub fn find(&self, name: &str) -> Result<usize, String> {
        self.fields.iter().position(|field| field.name == name).ok_or_else(|| {
            let names: Vec<_> = self.fields.iter().map(|field| field.name.as_str()).collect();
            format!("{} has no field `{name}`; choose from {}", self.model, names.join(", "))
        })
    }
}

/// Everything about an output file but its values.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub description: Description,
    /// The date of model time 0.
    pub start: Date,
    /// The run's settings, as JSON.
    pub settings: String,
    /// Names the simulation that may append to the file.
    pub simulation_id: String,
}
