//! The constants of dry air, and the first tracers, that the models of the atmosphere share.

/// The gas constant R, in J/kg/K.
pub const GAS_CONSTANT: f64 = 287.0;
/// The specific heat at constant pressure cp, in J/kg/K.
pub const SPECIFIC_HEAT: f64 = 1004.5;
/// R / cp.
pub const KAPPA: f64 = GAS_CONSTANT / SPECIFIC_HEAT;
/// The reference pressure p0, in Pa.
pub const REFERENCE_PRESSURE: f64 = 1e5;

/// The mixing ratio in kg/kg with which a tracer starts.
pub(super) fn initial_tracer(tracer: usize, sigma: f64, lon: f64, lat: f64) -> f64 {
    let c = lat.cos();
    0.005 * sigma.powi(3) * (1.0 + 2.0 * c * c + c * (lon - tracer as f64).cos())
}
