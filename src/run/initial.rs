//! A model's first state from the user's files. Rank 0 reads and analyses one level at a time.

use commlayer::Comm;
use ndarray::{Array2, aview1};
use spectral::{Complex, Planet, Point, Problem, Transform};

use super::{Simulation, on_root};
use crate::io::checkpoint::Summary;
use crate::io::files::file_names;
use crate::io::input::{Analysis, Coefficients, Input, Request};
use crate::{Error, Result};

/// The winds and heights in the user's files, on any grid, ready to be read for a model.
///
/// A file with one level serves every level of the model. The methods that return a `Result` are
/// collective.
pub struct Initial<'a> {
    comm: Comm,
    planet: Planet,
    levels: usize,
    has_height: bool,
    /// Only rank 0 has the files open.
    input: Option<&'a Input>,
    /// The truncation that was last asked for, and its tables.
    analysis: Option<(Problem, Analysis<'a>)>,
    /// The level that was last read at that truncation.
    last: Option<(usize, Coefficients<Vec<Complex>>)>,
    notes: Vec<String>,
}

impl<'a> Initial<'a> {
    /// How many different levels the files give: one, or as many as the model has.
    pub fn levels(&self) -> usize {
        self.levels
    }

    /// Whether the files give a height as well as winds.
    pub fn has_height(&self) -> bool {
        self.has_height
    }

    /// On rank 0, the open files.
    pub fn input(&self) -> Option<&'a Input> {
        self.input
    }

    /// Tells the user something, after the lines that say what was read.
    pub fn say(&mut self, line: String) {
        self.notes.push(line);
    }

    /// This rank's coefficients of all levels, in the shape of [`Transform::spectral_zeros`].
    pub fn coefficients(&mut self, transform: &Transform) -> Result<Coefficients<Array2<Complex>>> {
        let problem = transform.problem();
        let mut whole: [Option<Array2<Complex>>; 4] = Default::default();
        for level in 0..problem.levels() {
            let Some(read) = self.whole_level(problem, level)? else { continue };
            let fields = [read.vorticity, read.divergence, read.height, read.orography];
            for (whole, field) in whole.iter_mut().zip(fields) {
                let zeros = || Array2::zeros([problem.levels(), field.len()]);
                whole.get_or_insert_with(zeros).row_mut(level).assign(&aview1(&field));
            }
        }
        let own = |field: usize| {
            transform.scatter_spectral(0, whole[field].as_ref().map(|all| all.view()))
        };
        Ok(Coefficients {
            vorticity: own(0)?,
            divergence: own(1)?,
            height: own(2)?,
            orography: own(3)?,
        })
    }

    /// For a grid model: one level at this rank's own points, each a `[longitude, latitude]` in
    /// radians. The fields are first smoothed to `truncation`, such as half the model's latitudes.
    /// It is fastest if the points come row by row.
    pub fn at(
        &mut self,
        truncation: usize,
        level: usize,
        points: &[[f64; 2]],
    ) -> Result<Vec<Point>> {
        let problem = Problem::new(truncation, 1)?;
        let read = self.whole_level(problem, level)?;
        let fields = read
            .iter()
            .flat_map(|all| [&all.vorticity, &all.divergence, &all.height, &all.orography]);
        let parts: Vec<_> = fields.flatten().map(|value| [value.re, value.im]).collect();
        let all: Vec<_> =
            self.comm.broadcast(0, &parts)?.iter().map(|&[re, im]| Complex::new(re, im)).collect();
        let field = |index: usize| &all[index * problem.coefficients()..][..problem.coefficients()];
        let [u, v] =
            self.comm.agree(problem.winds_at(field(0), field(1), self.planet.radius, points))?;
        let (height, ground) =
            (problem.values_at(field(2), points)?, problem.values_at(field(3), points)?);
        Ok((0..points.len()).map(|at| Point::new(u[at], v[at], height[at], ground[at])).collect())
    }

    /// Gives rank 0 all coefficients of one level, in the order of [`Problem::index`].
    pub fn whole_level(
        &mut self,
        problem: Problem,
        level: usize,
    ) -> Result<Option<Coefficients<Vec<Complex>>>> {
        let level = if self.levels == 1 { 0 } else { level };
        if level >= self.levels {
            return Err(Error::Failed(format!("the files have no level {level}")));
        }
        let read = self.input.map(|input| self.read(input, problem, level)).transpose();
        self.comm.agree(read)
    }

    fn read(
        &mut self,
        input: &'a Input,
        problem: Problem,
        level: usize,
    ) -> Result<Coefficients<Vec<Complex>>> {
        let analysis = match &mut self.analysis {
            Some((known, analysis)) if *known == problem => analysis,
            other => {
                self.last = None;
                &mut other.insert((problem, input.analysis(problem, self.planet.radius)?)).1
            }
        };
        if let Some((_, read)) = self.last.as_ref().filter(|(last, _)| *last == level) {
            return Ok(read.clone());
        }
        let read = analysis.level(level)?;
        Ok(self.last.insert((level, read)).1.clone())
    }
}

/// Collective. Starts the model from the files, and notes their names, levels and date.
pub(super) fn load(
    request: &Request,
    model: &mut impl Simulation,
    summary: &mut Summary,
    say: &mut dyn FnMut(&str),
) -> Result<()> {
    let comm = model.comm().clone();
    let input = on_root(&comm, || Input::open(request))?;
    let facts = input.as_ref().map(|input| (input.levels.clone(), input.start, input.has_height()));
    let (levels, start, has_height) = comm.broadcast_value(0, facts.as_ref())?;
    summary.origin = file_names(&request.initial);
    summary.start = start.unwrap_or_default();
    let (theirs, ours) = (levels.values.len(), summary.levels.values.len());
    if theirs > 1 && theirs != ours {
        return Err(Error::Input(format!(
            "initial: the winds in {} have {theirs} levels, and the model has {ours}; pick one \
             with --level",
            summary.origin
        )));
    }
    // Copies of one level stay numbered, because a coordinate must be monotonic.
    if theirs == ours && summary.levels.units.is_empty() {
        summary.levels = levels;
    }
    let mut initial = Initial {
        comm,
        planet: summary.planet,
        levels: theirs,
        has_height,
        input: input.as_ref(),
        analysis: None,
        last: None,
        notes: Vec::new(),
    };
    let started = model.start_from(&mut initial);
    // What was read is told even after a refusal, since it may explain it.
    let read = initial.analysis.iter().flat_map(|(_, analysis)| analysis.report());
    read.chain(initial.notes).for_each(|line| say(&line));
    started
}
