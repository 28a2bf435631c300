//! The forcing of Williamson's case 4.
//!
//! It keeps its shape and moves east at a steady rate. So it is analysed once, and at a later time
//! the coefficients of each wavenumber have only turned in the complex plane.

use super::Model;
use super::cases::low;
use super::equations::{DIVERGENCE, GEOPOTENTIAL, VORTICITY};
use crate::pass::Wave;
use crate::{Complex, Point, Result};

/// What is added to the tendencies of vorticity, divergence and geopotential, on every level.
pub(super) struct Forcing {
    /// At time 0, by wavenumber and then by degree. Other ranks' wavenumbers are empty.
    waves: Vec<[Vec<Complex>; 3]>,
    /// The radians a second by which it moves.
    drift: f64,
}

impl Forcing {
    /// Collective. Uses the state of a new `model` for the analysis, and leaves it at zero again.
    pub fn of_travelling_low(model: &mut Model) -> Result<Self> {
        let planet = model.planet();
        model.set_every_level(|lon, lat| low::forcing(planet, lon, lat))?;
        let layout = model.transform.layout();
        let mut waves =
            vec![<[Vec<Complex>; 3]>::default(); model.transform.problem().truncation() + 1];
        for field in [VORTICITY, DIVERGENCE, GEOPOTENTIAL] {
            let own = layout.levels().first().and_then(|&level| model.state.level(field, level));
            for ((m, n), value) in layout.modes().zip(own.unwrap_or_default()) {
                // It adds no mass. What a coarse grid finds as its mean is an error of quadrature.
                waves[m][field].push(if n == 0 { Complex::ZERO } else { value });
            }
        }
        model.set_every_level(|_, _| Point::default())?;
        Ok(Self { waves, drift: low::drift(planet) })
    }

    /// Adds the forcing at the time `seconds` to a wavenumber's tendencies.
    pub fn add(&self, seconds: f64, wave: &mut Wave<'_>) {
        let turn = Complex::from_polar(1.0, -(wave.m as f64) * self.drift * seconds);
        let half = wave.tendencies.half();
        for level in wave.levels.clone() {
            for (field, values) in self.waves[wave.m].iter().enumerate() {
                let (real, imaginary) = wave.tendencies.get_mut(field, level).split_at_mut(half);
                for ((value, real), imaginary) in values.iter().zip(real).zip(imaginary) {
                    let now = value * turn;
                    (*real, *imaginary) = (*real + now.re, *imaginary + now.im);
                }
            }
        }
    }
}
