//! Turns an [`Input`] into the spherical harmonic coefficients of one truncation.

use spectral::regrid::Regrid;
use spectral::{Complex, LevelState, Problem};

use super::{Input, Variable};
use crate::Result;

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

impl<'a> Analysis<'a> {
    pub(super) fn new(input: &'a Input, problem: Problem) -> Result<Self> {
        let regrid = |variable: &Variable| Regrid::new(variable.grid(), problem);
        let variables = input.fields.variables();
        let mut analysis = Self {
            input,
            problem,
            winds: regrid(&variables[0]),
            height: variables.get(2).map(regrid),
            orography: vec![Complex::ZERO; problem.coefficients()],
            removed: [0.0; 3],
        };
        if let Some(ground) = &input.orography {
            let land = ground.read(0)?.mapv(|height| height.max(0.0));
            let found = regrid(ground).scalar(land.view())?;
            (analysis.orography, analysis.removed[2]) = (found.coefficients, found.removed);
        }
        Ok(analysis)
    }

    /// One of the input's levels. With no height in the files, the surface is at 0.
    pub fn level(&mut self, level: usize) -> Result<LevelState> {
        let fields = &self.input.fields;
        let (u, v) = (fields.read(0, level)?, fields.read(1, level)?);
        let winds = self.winds.winds(u.view(), v.view())?;
        self.removed[0] = self.removed[0].max(winds.removed);
        let mut height = vec![Complex::ZERO; self.problem.coefficients()];
        if let Some(regrid) = &self.height {
            let found = regrid.scalar(fields.read(2, level)?.view())?;
            (height, self.removed[1]) = (found.coefficients, self.removed[1].max(found.removed));
        }
        let orography = self.orography.clone();
        Ok(LevelState::from_coefficients(winds.vorticity, winds.divergence, height, orography)?)
    }

    /// What was read, and what the truncation removed from the levels so far, a line at a time.
    pub fn report(&self) -> Vec<String> {
        let Input { fields, orography, notes, .. } = self.input;
        let mut lines = fields.report();
        lines.extend(orography.iter().map(|ground| ground.describe(&[0])));
        let read = [fields.variables().first(), fields.variables().get(2), orography.as_ref()];
        let measures =
            ["the winds' kinetic energy", "the height's variance", "the orography's variance"];
        let truncation = self.problem.truncation();
        for ((variable, measure), share) in read.into_iter().zip(measures).zip(self.removed) {
            let Some(degree) = variable.map(|variable| variable.grid().degree()) else { continue };
            let mut line =
                format!("truncation at T{truncation} removed {:.4}% of {measure}", 100.0 * share);
            if degree < truncation {
                line += &format!(" (the file's grid resolves only T{degree})");
            }
            lines.push(line);
        }
        lines.extend(notes.iter().map(|note| format!("note: {note}")));
        lines
    }
}
