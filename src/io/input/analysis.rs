//! Turns an [`Input`] into the spherical harmonic coefficients of one truncation.

use spectral::regrid::Regrid;
use spectral::{Complex, EARTH_RADIUS, Problem};

use super::{Input, Variable};
use crate::Result;

/// The spherical harmonic coefficients of the fields in the files, in m and s.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Coefficients<T> {
    /// The relative vorticity.
    pub vorticity: T,
    /// The divergence.
    pub divergence: T,
    /// The height of the free surface. It is zero if the files have none.
    pub height: T,
    /// The height of the ground. It is zero if no orography was asked for.
    pub orography: T,
}

/// An [`Input`] on its way to one truncation.
pub(crate) struct Analysis<'a> {
    input: &'a Input,
    problem: Problem,
    radius: f64,
    winds: Regrid,
    /// For the northward wind, if it has other points than the eastward one.
    staggered: Option<Regrid>,
    height: Option<Regrid>,
    orography: Vec<Complex>,
    /// The largest share that the truncation took from the winds, the height and the orography.
    removed: [f64; 3],
}

impl<'a> Analysis<'a> {
    pub(super) fn new(input: &'a Input, problem: Problem, radius: f64) -> Result<Self> {
        let regrid = |variable: &Variable| Regrid::new(variable.grid(), problem);
        let variables = input.fields.variables();
        let mut analysis = Self {
            input,
            problem,
            radius,
            winds: regrid(&variables[0]),
            staggered: (variables[0].grid() != variables[1].grid()).then(|| regrid(&variables[1])),
            height: variables.get(2).map(regrid),
            orography: vec![Complex::ZERO; problem.coefficients()],
            removed: [0.0; 3],
        };
        if let Some(ground) = &input.orography {
            let mut land = ground.read(0)?;
            // On Earth, the air lies on the sea and not on the sea floor.
            if ground.is_on_earth {
                land.mapv_inplace(|height| height.max(0.0));
            }
            let found = regrid(ground).scalar(land.view())?;
            (analysis.orography, analysis.removed[2]) = (found.coefficients, found.removed);
        }
        Ok(analysis)
    }

    /// One of the input's levels. With no height in the files, the surface is at 0.
    pub fn level(&mut self, level: usize) -> Result<Coefficients<Vec<Complex>>> {
        let fields = &self.input.fields;
        let (u, v) = (fields.read(0, level)?, fields.read(1, level)?);
        let winds = match &self.staggered {
            Some(north) => self.winds.staggered_winds(u.view(), north, v.view())?,
            None => self.winds.winds(u.view(), v.view())?,
        };
        self.removed[0] = self.removed[0].max(winds.removed);
        let mut height = vec![Complex::ZERO; self.problem.coefficients()];
        if let Some(regrid) = &self.height {
            let found = regrid.scalar(fields.read(2, level)?.view())?;
            (height, self.removed[1]) = (found.coefficients, self.removed[1].max(found.removed));
        }
        // `Regrid` works on the Earth. The same wind has more vorticity on a smaller sphere.
        let [vorticity, divergence] = [winds.vorticity, winds.divergence]
            .map(|field| field.iter().map(|value| value * (EARTH_RADIUS / self.radius)).collect());
        Ok(Coefficients { vorticity, divergence, height, orography: self.orography.clone() })
    }

    /// What was read, and what the truncation removed from the levels so far, a line at a time.
    pub fn report(&self) -> Vec<String> {
        let Input { fields, orography, notes, .. } = self.input;
        let mut lines = fields.report();
        lines.extend(orography.iter().map(|ground| ground.describe(&[0])));
        let coarser_wind = fields.variables()[..2].iter().min_by_key(|wind| wind.grid().degree());
        let read = [coarser_wind, fields.variables().get(2), orography.as_ref()];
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
