//! Initial states from NetCDF files as they come. One process reads them.
//!
//! Errors are messages that name the file, the variable and the cause.

mod attributes;
mod axes;
mod grid;
mod role;
mod search;
mod select;
mod source;
mod unpack;

use std::path::PathBuf;

use role::Role;
use search::Catalogue;
use source::Source;
use spectral::regrid::Regrid;
use spectral::{Complex, LevelState, Problem};

use super::{Date, Levels};

/// Far above any wind on Earth, in m/s: a sign of a fill value that the file does not declare.
const IMPOSSIBLE_SPEED: f64 = 900.0;

/// What the user asked to read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub initial: Vec<PathBuf>,
    pub orography: Option<PathBuf>,
    /// Such as `u=uwnd`.
    pub variables: Vec<String>,
    pub time: Option<String>,
    pub time_index: usize,
    pub level: Option<String>,
    /// Whether to read a height; `None` reads one if there is one.
    pub height: Option<bool>,
}

impl Request {
    /// The variable that the user named for `role`.
    fn named(&self, role: Role) -> Result<Option<&str>, String> {
        let mut found = None;
        for text in &self.variables {
            let (assigned, name) = Role::assignment(text).ok_or_else(|| {
                format!(
                    "variable: `{text}` is not one of u=NAME, v=NAME, h=NAME and orography=NAME"
                )
            })?;
            if assigned == role && found.replace(name).is_some() {
                return Err(format!("variable: `{}` is named twice; keep one", role.key()));
            }
        }
        Ok(found)
    }
}

/// The variables that make an initial state, found and checked.
pub struct Input {
    /// The model's levels.
    pub levels: Levels,
    /// The date of the winds, where the file has one.
    pub start: Option<Date>,
    /// The fastest wind in m/s.
    pub speed: f64,
    /// u, v and perhaps the height.
    sources: Vec<Source>,
    /// For each source, its index of each of the model's levels.
    indices: Vec<Vec<usize>>,
    orography: Option<Source>,
    /// The files hold an orography that nobody asked for.
    skips_orography: bool,
}

impl Input {
    /// Reads every value once, so that bad ones are refused before any work.
    pub fn open(request: &Request) -> Result<Self, String> {
        let catalogue = Catalogue::of(&request.initial)?;
        let require = |role| catalogue.require(role, request.named(role)?);
        let mut sources = vec![require(Role::U)?, require(Role::V)?];
        match request.height {
            Some(true) => sources.push(require(Role::Height)?),
            Some(false) => {}
            None => {
                let found = catalogue.find(Role::Height, request.named(Role::Height)?);
                sources
                    .extend(found.map_err(|why| why + "; or read none, with --height balanced")?);
            }
        }
        if request.height.is_none() {
            check_all_used(request, &sources)?;
        }
        select::times(&mut sources, request.time.as_deref(), request.time_index)?;
        let (levels, indices) = select::levels(&sources, request.level.as_deref())?;
        let orography = open_orography(request)?;
        let skips_orography = orography.is_none() && catalogue.has(Role::Orography);
        let start = sources[0].date();
        let mut input =
            Self { levels, start, speed: 0.0, sources, indices, orography, skips_orography };
        input.check_winds_belong_together()?;
        input.speed = input.check_values()?;
        Ok(input)
    }

    /// Whether the files give the height.
    pub fn has_height(&self) -> bool {
        self.sources.len() > 2
    }

    fn check_winds_belong_together(&self) -> Result<(), String> {
        let (u, v) = (&self.sources[0], &self.sources[1]);
        let grids = [v, u].map(|source| Some(source.grid.grid.to_string()));
        if let Some(mismatch) = self.difference(1, "grid", grids).or_else(|| self.mismatch(1)) {
            return Err(mismatch);
        }
        if u.grid.grid != v.grid.grid {
            return Err(
                v.about(format!("its points are not those of `{}`; put both on one grid", u.name))
            );
        }
        Ok(())
    }

    /// Says how the time or the only level of a source differs from that of u.
    fn mismatch(&self, source: usize) -> Option<String> {
        let date = |source: usize| self.sources[source].date().map(|date| date.to_string());
        let level = |source: usize| match (&self.sources[source].levels, &self.indices[source][..])
        {
            (Some(own), &[only]) => Some(own.label(only)),
            _ => None,
        };
        self.difference(source, "time", [source, 0].map(date))
            .or_else(|| self.difference(source, "level", [source, 0].map(level)))
    }

    fn difference(&self, source: usize, what: &str, both: [Option<String>; 2]) -> Option<String> {
        let [Some(ours), Some(theirs)] = both else { return None };
        let name = &self.sources[0].name;
        let why = format!("its {what} is {ours}, but that of `{name}` is {theirs}");
        (ours != theirs).then(|| self.sources[source].about(why))
    }

    /// Gives the fastest wind.
    fn check_values(&self) -> Result<f64, String> {
        let mut speed = 0f64;
        for level in 0..self.levels.values.len() {
            let [u, v] = [self.read(0, level)?, self.read(1, level)?];
            for (wind, source) in [&u, &v].into_iter().zip(&self.sources) {
                if let Some(value) = wind.iter().find(|value| value.abs() > IMPOSSIBLE_SPEED) {
                    return Err(source.about(format!(
                        "{value:e} m/s is no wind; if it marks missing values, fill them"
                    )));
                }
            }
            speed = u.iter().zip(&v).fold(speed, |speed, (u, v)| speed.max(u.hypot(*v)));
            self.has_height().then(|| self.read(2, level)).transpose()?;
        }
        self.orography.as_ref().map(|source| source.read(0)).transpose()?;
        Ok(speed)
    }

    fn read(&self, source: usize, level: usize) -> Result<ndarray::Array2<f64>, String> {
        self.sources[source].read(self.indices[source][level])
    }

    /// Prepares to turn the fields into `problem`'s coefficients.
    pub fn analysis(&self, problem: Problem) -> Result<Analysis<'_>, String> {
        let regrid = |source: &Source| Regrid::new(source.grid.grid, problem);
        let mut analysis = Analysis {
            input: self,
            problem,
            winds: regrid(&self.sources[0]),
            height: self.sources.get(2).map(regrid),
            orography: vec![Complex::ZERO; problem.coefficients()],
            removed: [0.0; 3],
        };
        if let Some(source) = &self.orography {
            let land = source.read(0)?.mapv(|height| height.max(0.0));
            let found = regrid(source).scalar(land.view()).map_err(|error| source.about(error))?;
            (analysis.orography, analysis.removed[2]) = (found.coefficients, found.removed);
        }
        Ok(analysis)
    }

    /// The message for a free surface that is `deficit` metres too low somewhere.
    pub fn surface_too_low(&self, deficit: f64, place: &str) -> String {
        let ground = match &self.orography {
            Some(source) => {
                format!("the orography (`{}` in {})", source.name, source.path.display())
            }
            None => "the flat orography at sea level".to_owned(),
        };
        let fault = format!("lies {deficit:.0} m below {ground} at {place}");
        match self.sources.get(2) {
            Some(height) => height.about(format!(
                "the surface {fault}; choose a higher level, or --height balanced with a --depth"
            )),
            None => self.sources[0].about(format!("the balanced surface {fault}; raise --depth")),
        }
    }
}

/// A file that gives nothing is a mistake, most likely a height under a name that we do not know.
fn check_all_used(request: &Request, sources: &[Source]) -> Result<(), String> {
    match request.initial.iter().find(|path| sources.iter().all(|source| source.path != **path)) {
        None => Ok(()),
        Some(path) => Err(format!(
            "{}: none of its variables is used as wind or height; name one with --variable h=NAME, \
             or leave the file out",
            path.display()
        )),
    }
}

fn open_orography(request: &Request) -> Result<Option<Source>, String> {
    let named = request.named(Role::Orography)?;
    let Some(path) = &request.orography else {
        return named.map_or(Ok(None), |name| {
            Err(format!("variable: orography={name} needs --orography FILE"))
        });
    };
    let source = Catalogue::of(std::slice::from_ref(path))?.require(Role::Orography, named)?;
    match source.level_count() {
        1 => Ok(Some(source)),
        levels => Err(source.about(format!("it has {levels} levels, and an orography has one"))),
    }
}

/// An [`Input`] on its way to one truncation.
pub struct Analysis<'a> {
    input: &'a Input,
    problem: Problem,
    winds: Regrid,
    height: Option<Regrid>,
    orography: Vec<Complex>,
    /// The largest share that the truncation took from the winds, the height and the orography.
    removed: [f64; 3],
}

impl Analysis<'_> {
    /// One of the input's levels. With no height in the files, the surface is at 0.
    pub fn level(&mut self, level: usize) -> Result<LevelState, String> {
        let (u, v) = (self.input.read(0, level)?, self.input.read(1, level)?);
        let winds = self.winds.winds(u.view(), v.view()).map_err(|error| error.to_string())?;
        self.removed[0] = self.removed[0].max(winds.removed);
        let mut height = vec![Complex::ZERO; self.problem.coefficients()];
        if let Some(regrid) = &self.height {
            let found = regrid
                .scalar(self.input.read(2, level)?.view())
                .map_err(|error| error.to_string())?;
            (height, self.removed[1]) = (found.coefficients, self.removed[1].max(found.removed));
        }
        LevelState::from_coefficients(
            winds.vorticity,
            winds.divergence,
            height,
            self.orography.clone(),
        )
        .map_err(|error| error.to_string())
    }

    /// What was read, a line at a time.
    pub fn report(&self) -> Vec<String> {
        let Input { sources, indices, orography, .. } = self.input;
        let mut lines: Vec<_> =
            sources.iter().zip(indices).map(|(s, levels)| s.describe(levels)).collect();
        lines.extend(orography.iter().map(|source| source.describe(&[0])));
        if let Some(mismatch) = self.input.has_height().then(|| self.input.mismatch(2)).flatten() {
            lines.push(format!("note: {mismatch}"));
        }
        let read = [Some(&sources[0]), sources.get(2), orography.as_ref()];
        let measures =
            ["the winds' kinetic energy", "the height's variance", "the orography's variance"];
        let truncation = self.problem.truncation();
        for ((source, measure), share) in read.into_iter().zip(measures).zip(self.removed) {
            let Some(degree) = source.map(|source| source.grid.grid.degree()) else { continue };
            let mut line =
                format!("truncation at T{truncation} removed {:.4}% of {measure}", 100.0 * share);
            if degree < truncation {
                line += &format!(" (the file's grid resolves only T{degree})");
            }
            lines.push(line);
        }
        if self.input.skips_orography {
            lines.push(
                "the orography in the file is not used; to use it, add --orography FILE".into(),
            );
        }
        lines
    }
}
