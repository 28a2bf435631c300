//! The constants of dry air that the models of the atmosphere share.

/// The gas constant R, in J/kg/K.
pub const GAS_CONSTANT: f64 = 287.0;
/// The specific heat at constant pressure cp, in J/kg/K.
pub const SPECIFIC_HEAT: f64 = 1004.5;
/// R / cp.
pub const KAPPA: f64 = GAS_CONSTANT / SPECIFIC_HEAT;
/// The reference pressure p0, in Pa.
pub const REFERENCE_PRESSURE: f64 = 1e5;
