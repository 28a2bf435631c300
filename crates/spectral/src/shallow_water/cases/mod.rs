//! The standard test cases of the shallow-water equations. Nothing here communicates.
//!
//! A [`Flow`] gives a case's state at any point, for
//! [`Model::set_every_level`](crate::Model::set_every_level), its exact height where one is known,
//! for [`Model::height_errors`](crate::Model::height_errors), and [`Parameters`] that are stable
//! for it.

mod defaults;
mod formulas;
mod jet;
pub(super) mod low;

use std::f64::consts::FRAC_PI_4;

pub use defaults::observed_parameters;
use formulas::Place;

use crate::{Parameters, Planet, Point};

commlayer::choice! {
    /// A test case. The numbered ones are those of Williamson et al. (1992).
    #[derive(Default)]
    pub enum Case ("case") {
        /// A cosine bell carried around the sphere by fixed winds.
        Williamson1 = "williamson1",
        /// Steady solid rotation: PSTSWM's benchmark.
        #[default]
        Williamson2 = "williamson2",
        /// A steady jet of compact support.
        Williamson3 = "williamson3",
        /// Zonal flow that meets a conical mountain.
        Williamson5 = "williamson5",
        /// A Rossby-Haurwitz wave of wavenumber 4.
        Williamson6 = "williamson6",
        /// The unstable jet of Galewsky et al. (2004).
        Galewsky = "galewsky",
        /// The unsteady solid rotation of Laeuter et al. (2005), example 3.
        Laeuter = "laeuter",
        /// A forced low that travels along a jet. It needs the [`Flow::parameters`] of its case.
        Williamson4 = "williamson4",
    }
}

impl Case {
    /// Whether [`Flow::alpha`] matters.
    pub fn is_tilted(self) -> bool {
        matches!(self, Self::Williamson1 | Self::Williamson2 | Self::Williamson3 | Self::Laeuter)
    }
}

/// A test case with its free parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Flow {
    /// Which case.
    pub case: Case,
    /// The angle in radians between the flow's axis and the planet's, in the tilted cases.
    pub alpha: f64,
    /// The height in metres of the bump that sets off [`Case::Galewsky`].
    pub perturbation: f64,
    /// The planet. A case keeps its published formulas and numbers, with this planet's constants
    /// in them. The model's transform must have the same radius.
    pub planet: Planet,
}

impl Flow {
    /// The case on Earth, with a tilt of 45 degrees and a bump of 120 m, where it has them.
    pub fn new(case: Case) -> Self {
        Self { case, alpha: FRAC_PI_4, perturbation: 120.0, planet: Planet::EARTH }
    }

    /// The initial state at a longitude and latitude in radians.
    pub fn initial(&self, lon: f64, lat: f64) -> Point {
        self.state(Place { lon, lat }, 0.0)
    }

    /// The exact free-surface height after `seconds`, as a function of longitude and latitude,
    /// for the cases that have one.
    pub fn exact_height(&self, seconds: f64) -> Option<impl Fn(f64, f64) -> f64 + Sync + use<>> {
        let flow = *self;
        let is_known = match self.case {
            Case::Williamson1
            | Case::Williamson2
            | Case::Williamson3
            | Case::Williamson4
            | Case::Laeuter => true,
            Case::Galewsky => self.perturbation == 0.0,
            Case::Williamson5 | Case::Williamson6 => false,
        };
        is_known.then_some(move |lon, lat| flow.state(Place { lon, lat }, seconds).height)
    }

    /// A time step, filter and diffusion that keep this case stable at `truncation`, with the
    /// equations that it needs. The time step divides six hours.
    pub fn parameters(&self, truncation: usize) -> Parameters {
        let mut parameters = defaults::for_case(self.planet, self.case, truncation);
        parameters.advection_only = self.case == Case::Williamson1;
        parameters.forces_travelling_low = self.case == Case::Williamson4;
        if matches!(self.case, Case::Williamson2 | Case::Williamson3) {
            parameters.coriolis_tilt = self.alpha;
        }
        parameters
    }

    fn state(&self, place: Place, seconds: f64) -> Point {
        let planet = self.planet;
        match self.case {
            Case::Williamson1 => formulas::cosine_bell(planet, place, self.alpha, seconds),
            Case::Williamson2 => formulas::steady_rotation(planet, place, self.alpha),
            Case::Williamson3 => formulas::compact_jet(planet, place, self.alpha),
            Case::Williamson4 => low::state(planet, place, seconds),
            Case::Williamson5 => formulas::mountain(planet, place),
            Case::Williamson6 => formulas::rossby_haurwitz(planet, place),
            Case::Galewsky => formulas::unstable_jet(planet, place, self.perturbation),
            Case::Laeuter => formulas::unsteady_rotation(planet, place, self.alpha, seconds),
        }
    }
}
