//! The start of a shallow-water model: winds, perhaps a free surface, and perhaps the ground.

use std::path::PathBuf;

use ndarray::Array2;
use spectral::Problem;

use super::fields::time_difference;
use super::selection::pairs;
use super::{Analysis, Dataset, Fields, Quantity, Selection, Variable};
use crate::io::{Date, Levels};
use crate::{Error, Result};

/// What the user asked to read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// Files with the winds, and perhaps the height.
    pub initial: Vec<PathBuf>,
    /// A file with the height of the ground.
    pub orography: Option<PathBuf>,
    /// Whether to read a height; `None` reads one if there is one.
    pub height: Option<bool>,
    /// Which part of the files. The keys of its variables are `u`, `v`, `h` and `orography`.
    pub selection: Selection,
}

/// The variables that make an initial state, found and checked.
#[derive(Debug)]
pub struct Input {
    /// The model's levels.
    pub levels: Levels,
    /// The date of the winds, where the file has one.
    pub start: Option<Date>,
    /// The fastest wind in m/s.
    pub speed: f64,
    /// u, v and perhaps the height.
    pub(super) fields: Fields,
    pub(super) orography: Option<Variable>,
    /// What the files hold that is not used, and what they lack.
    pub(super) notes: Vec<String>,
}

impl Input {
    /// Reads every value once, so that bad ones are refused before any work.
    pub fn open(request: &Request) -> Result<Self> {
        let selection = &with_known_keys(&request.selection)?;
        let files = Dataset::open(&request.initial, selection)?;
        let (u, v) = winds(&files)?;
        let mut notes = Vec::new();
        let height = match request.height {
            Some(false) => None,
            _ => files.find_at(&Quantity::HEIGHT, u.levels()).map_err(or_balanced(request))?,
        };
        match (&height, request.height) {
            (None, Some(true)) => return Err(files.lacks("height", &Quantity::HEIGHT)),
            (None, None) => notes = files.passed_over(&Quantity::HEIGHT),
            _ => {}
        }
        let variables: Vec<_> = [u, v].into_iter().chain(height).collect();
        if request.height.is_none() {
            check_every_file_is_used(request, &variables, &notes)?;
        }
        let fields = Fields::new(variables, selection)?;

        let ground = request.orography.as_ref().map(|path| Dataset::open(&[path], selection));
        let ground = ground.transpose()?;
        let orography = orography(ground.as_ref(), selection)?;
        let read: Vec<_> = fields.variables().iter().chain(&orography).collect();
        selection.check_used(&[&files].into_iter().chain(&ground).collect::<Vec<_>>(), &read)?;

        if orography.is_none() && files.has(&Quantity::OROGRAPHY) {
            notes.push(
                "the orography in the file is not used; to use it, add --orography FILE".into(),
            );
        }
        let start = read[..2].iter().find_map(|wind| wind.date());
        if start.is_none() {
            notes.push(format!("the winds have no date, so the run starts at {}", Date::default()));
        }
        let (levels, speed) = (fields.levels().clone(), check_values(&fields)?);
        Ok(Self { levels, start, speed, fields, orography, notes })
    }

    /// Whether the files give the height.
    pub fn has_height(&self) -> bool {
        self.fields.variables().len() > 2
    }

    /// Prepares to turn the fields into `problem`'s coefficients, on a sphere of this `radius`.
    pub(crate) fn analysis(&self, problem: Problem, radius: f64) -> Result<Analysis<'_>> {
        Analysis::new(self, problem, radius)
    }

    /// The error for a free surface that is `deficit` metres too low at `place`.
    pub fn surface_too_low(&self, deficit: f64, place: &str) -> Error {
        let ground = match &self.orography {
            Some(own) => format!("the orography (`{}` in {})", own.name(), own.path().display()),
            None => "the flat orography at sea level".to_owned(),
        };
        let fault = format!("lies {deficit:.0} m below {ground} at {place}");
        let variables = self.fields.variables();
        match variables.get(2) {
            Some(height) => height.refusal(format!(
                "the surface {fault}; choose a higher level, or --height balanced with a --depth"
            )),
            None => variables[0].refusal(format!("the balanced surface {fault}; raise --depth")),
        }
    }
}

/// Checks the keys of the named variables, and spells `height=NAME` as `h=NAME`.
fn with_known_keys(selection: &Selection) -> Result<Selection> {
    let spell = |entry: &String| {
        let (key, name) = pairs(std::slice::from_ref(entry)).next().unwrap_or_default();
        match key.to_lowercase().replace("height", "h").as_str() {
            key @ ("u" | "v" | "h" | "orography") => Ok(format!("{key}={name}")),
            _ => Err(Error::Input(format!(
                "variable: `{entry}` is not one of u=NAME, v=NAME, h=NAME and orography=NAME"
            ))),
        }
    };
    let variables = selection.variables.iter().map(spell).collect::<Result<_>>()?;
    Ok(Selection { variables, ..selection.clone() })
}

/// The two winds, which must share a time. They may be staggered.
fn winds(files: &Dataset) -> Result<(Variable, Variable)> {
    let u = files.require(&Quantity::EASTWARD_WIND)?;
    let north = &Quantity::NORTHWARD_WIND;
    let v =
        files.find_at(north, u.levels())?.ok_or_else(|| files.lacks(north.description, north))?;
    match time_difference(&v, &u) {
        Some(difference) => Err(v.refusal(format!("{difference}; pick a date with --time"))),
        None => Ok((u, v)),
    }
}

/// Adds the other way out to an error about a height that the user did not ask for.
fn or_balanced(request: &Request) -> impl Fn(Error) -> Error {
    move |error| match request.height {
        None => Error::Input(format!("{error}; or read none, with --height balanced")),
        Some(_) => error,
    }
}

/// A file that gives nothing is a mistake, most likely a height under a name that we do not know.
fn check_every_file_is_used(request: &Request, read: &[Variable], notes: &[String]) -> Result<()> {
    let is_unused = |path: &&PathBuf| read.iter().all(|variable| !variable.files.contains(path));
    let Some(path) = request.initial.iter().find(is_unused) else { return Ok(()) };
    let way_out = notes.first().map_or("name one with --variable h=NAME", String::as_str);
    Err(Error::Input(format!(
        "{}: none of its variables is used as wind or height; {way_out}, or leave the file out",
        path.display()
    )))
}

fn orography(file: Option<&Dataset>, selection: &Selection) -> Result<Option<Variable>> {
    let Some(file) = file else {
        return selection.variable_for("orography").map_or(Ok(None), |name| {
            Err(Error::Input(format!("variable: orography={name} needs --orography FILE")))
        });
    };
    let variable = file.require(&Quantity::OROGRAPHY)?;
    match variable.level_count() {
        1 => variable.read(0).map(|_| Some(variable)),
        levels => {
            Err(variable.refusal(format!("it has {levels} levels, and an orography has one")))
        }
    }
}

/// Reads every level, and gives the fastest wind.
fn check_values(fields: &Fields) -> Result<f64> {
    let mut speed = 0f64;
    for level in 0..fields.levels().values.len() {
        let (u, v) = (fields.read(0, level)?, fields.read(1, level)?);
        let largest = |wind: &Array2<f64>| wind.fold(0f64, |most, value| most.max(value.abs()));
        speed = match fields.variables()[0].grid() == fields.variables()[1].grid() {
            true => u.iter().zip(&v).fold(speed, |speed, (u, v)| speed.max(u.hypot(*v))),
            // Staggered winds share no point, so this is a bound.
            false => speed.max(largest(&u).hypot(largest(&v))),
        };
        if fields.variables().len() > 2 {
            fields.read(2, level)?;
        }
    }
    Ok(speed)
}
