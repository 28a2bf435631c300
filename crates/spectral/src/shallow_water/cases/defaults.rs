//! Time steps, filters and diffusion that are stable at any truncation.

use super::Case;
use crate::{EARTH_RADIUS, Parameters, Planet};

const ASSELIN: f64 = 0.01;
const SIX_HOURS: u32 = 21_600;

pub(super) fn for_case(planet: Planet, case: Case, truncation: usize) -> Parameters {
    // The time step at T42, the filter, and whether the flow becomes turbulent.
    let (dt, asselin, is_turbulent) = match case {
        Case::Williamson2 => (2400.0, 0.0, false),
        Case::Williamson1 | Case::Laeuter => (1200.0, 0.0, false),
        Case::Williamson3 | Case::Williamson4 => (1200.0, ASSELIN, false),
        Case::Williamson5 => (1200.0, ASSELIN, true),
        Case::Williamson6 | Case::Galewsky => (600.0, ASSELIN, true),
    };
    // In most cases the winds grow with the radius, which then has no effect on the step.
    let scale = match case {
        Case::Williamson4 | Case::Williamson5 | Case::Galewsky => planet.time_scale(),
        _ => Planet { radius: EARTH_RADIUS, ..planet }.time_scale(),
    };
    let del4 = if is_turbulent { del4(truncation) } else { 0.0 };
    on_planet(planet, scale, scale * scaled_step(dt, truncation), asselin, del4)
}

/// Stable parameters for observed winds whose fastest is `speed` in m/s.
pub fn observed_parameters(planet: Planet, truncation: usize, speed: f64) -> Parameters {
    // Leapfrog needs a Courant number under 1; the rest is for rotation and for jets that grow.
    let courant_limit = 0.65 * planet.radius / (speed.abs() * truncation as f64);
    let scale = planet.time_scale();
    let longest = (scale * scaled_step(1200.0, truncation)).min(courant_limit);
    on_planet(planet, scale, longest, ASSELIN, del4(truncation))
}

/// Parameters with a step of at most `longest`, for a flow that takes `scale` times as long as on
/// Earth, where its diffusion would be `del4`.
fn on_planet(planet: Planet, scale: f64, longest: f64, asselin: f64, del4: f64) -> Parameters {
    let Planet { radius, rotation, gravity } = planet;
    let del4 = del4 * (radius / EARTH_RADIUS).powi(4) / scale;
    Parameters { asselin, del4, rotation, gravity, ..Parameters::new(round_step(longest)) }
}

/// Above T42 the step shrinks with the grid, so that T85 takes half of it.
fn scaled_step(at_t42: f64, truncation: usize) -> f64 {
    at_t42 * (128.0 / (3.0 * truncation as f64 + 1.0)).min(1.0)
}

/// The longest step within `limit` that divides six hours, in whole seconds if there is one.
fn round_step(limit: f64) -> f64 {
    let mut divisors = (1..=SIX_HOURS).rev().filter(|&step| SIX_HOURS.is_multiple_of(step));
    let whole = divisors.find(|&step| f64::from(step) <= limit);
    whole.map_or_else(|| 1.0 / limit.recip().ceil(), f64::from)
}

/// STSWM's 0.5e16 m^4/s at T42, scaled to damp the shortest wave equally fast from T21 up.
fn del4(truncation: usize) -> f64 {
    let exact = 0.5e16 * (42.0 / truncation.max(21) as f64).powi(4);
    let unit = 10f64.powi(exact.log10().floor() as i32 - 1);
    (exact / unit).round() * unit
}
