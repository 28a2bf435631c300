//! What a user says of an ocean, and the equations of state.

use std::ops::{Add, Div, Mul};

use crate::Grid;

/// The reference density of the Boussinesq approximation, in kg/m³.
pub const DENSITY: f64 = 1026.0;

/// The shape, the first state and the forcing of an ocean. It must be the same on all ranks.
///
/// A *place* is `[x, y]` in cells from the grid's south-western corner, so the centre of the first
/// cell is `[0.5, 0.5]`. Places may lie up to two cells beyond the grid. All units are SI, but
/// temperatures are in degrees Celsius and salinities in grams per kilogram.
pub trait Ocean {
    /// The cells, and what lies beyond them: walls, periodic ends, or a [fold](crate::Boundary::Fold)
    /// in the north. The cells that touch the poles of a fold must be land.
    fn grid(&self) -> Grid;

    /// The thickness of each level, from the top down.
    fn thicknesses(&self) -> Vec<f64>;

    /// Where a place lies in space. The grid's lines must cross at right angles.
    fn point(&self, place: [f64; 2]) -> [f64; 3];

    /// The depth of the ground in a cell; 0 is land. A level is sea if its middle is above the ground.
    fn depth(&self, row: usize, column: usize) -> f64;

    /// The first temperature and salinity at a depth.
    fn water(&self, place: [f64; 2], depth: f64) -> [f64; 2];

    /// The mixing in a cell of the given width.
    fn mixing(&self, width: f64) -> Mixing;

    /// The first height of the sea surface.
    fn surface(&self, _place: [f64; 2]) -> f64 {
        0.0
    }

    /// The Coriolis parameter.
    fn coriolis(&self, _place: [f64; 2]) -> f64 {
        0.0
    }

    /// The stress of the wind, as a vector in the space of [`point`](Self::point).
    fn stress(&self, _place: [f64; 2]) -> [f64; 3] {
        [0.0; 3]
    }

    /// How the density follows from the temperature and the salinity.
    fn equation_of_state(&self) -> EquationOfState {
        EquationOfState::Linear
    }
}

/// Viscosities and diffusivities, in m²/s.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mixing {
    /// The horizontal viscosity.
    pub viscosity: f64,
    /// The horizontal diffusivity of heat and salt.
    pub diffusivity: f64,
    /// The vertical viscosity.
    pub vertical_viscosity: f64,
    /// The vertical diffusivity in stable water.
    pub vertical_diffusivity: f64,
    /// The vertical diffusivity where denser water lies on lighter water.
    pub convective_diffusivity: f64,
}

/// How the density follows from the temperature and the salinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EquationOfState {
    /// 1026 - 0.2 (T - 17.5) kg/m³.
    Linear,
    /// Wright's (1997) fit for sea water, with the potential temperature and the pressure.
    Wright,
}

impl EquationOfState {
    /// The density less [`DENSITY`], for numbers or for vectors of them.
    #[inline(always)]
    pub(super) fn anomaly<T>(self, t: T, s: T, pressure: f64) -> T
    where
        T: Copy + Add<Output = T> + Mul<Output = T> + Div<Output = T>,
        T: Add<f64, Output = T> + Mul<f64, Output = T>,
    {
        match self {
            Self::Linear => (t + -17.5) * -0.2,
            Self::Wright => {
                let volume = t * 3.480336e-7 + s * -1.112733e-7 + 7.057924e-4;
                let p = t * (t * (t * 2.084372e2 + -4.002714e4) + s * -9.643486e3 + 3.516535e6)
                    + (s * 5.944068e5 + (5.790749e8 + pressure));
                let lambda = t * (t * (t * 5.140652e-2 + -7.984422) + s * -3.079464 + 7.904722e2)
                    + (s * -2.302158e2 + 1.704853e5);
                p / (lambda + volume * p) + -DENSITY
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrights_fit_gives_the_densities_of_unescos_tables() {
        for (t, expected) in [(5.0, 1027.675), (25.0, 1023.343)] {
            let density: f64 = DENSITY + EquationOfState::Wright.anomaly(t, 35.0, 0.0);
            assert!((density - expected).abs() < 0.01, "{density}");
        }
        // Sea water shrinks by about 4.5 parts in 10^10 for each pascal.
        let [top, deep] = [0.0, 1e7].map(|p| EquationOfState::Wright.anomaly(5.0, 35.0, p));
        assert!((4.3e-10..4.6e-10).contains(&((deep - top) / DENSITY / 1e7)));
    }
}
