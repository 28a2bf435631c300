//! From stored numbers to the values that they stand for.

use netcdf::Variable;
use netcdf::types::{FloatType, IntType, NcVariableType};

use super::attributes::{numbers, text};

/// What the NetCDF library leaves where no real number was written.
const UNWRITTEN: f32 = 9.969_21e36;
/// What it leaves among integers can also be a packed value, but not this often in a row.
const UNWRITTEN_RUN: usize = 16;

/// Unpacks `values`, if none is missing.
pub fn unpack(variable: &Variable, values: &mut [f64]) -> Result<(), String> {
    let wrap = match (variable.vartype(), text(variable, "_Unsigned").to_lowercase().as_str()) {
        (integer @ NcVariableType::Int(_), "true") => 256f64.powi(integer.size() as i32),
        _ => 0.0,
    };
    let scale = numbers(variable, "scale_factor").first().copied().unwrap_or(1.0);
    let offset = numbers(variable, "add_offset").first().copied().unwrap_or(0.0);
    if !(scale + offset).is_finite() {
        return Err("its scale_factor or add_offset is not a number".into());
    }
    let unpacked = |value: f64| (value + if value < 0.0 { wrap } else { 0.0 }) * scale + offset;
    let missing = [
        marked(variable, values),
        unwritten(variable, values),
        invalid(variable, values, unpacked),
    ];
    if let Some(missing) = missing.into_iter().max().filter(|&missing| missing > 0) {
        return Err(format!(
            "it has missing values at {missing} of {} points; fill them, as with \
             `cdo setmisstonn`, or choose another level or time",
            values.len()
        ));
    }
    values.iter_mut().for_each(|value| *value = unpacked(*value));
    Ok(())
}

/// How many values are fill values, or no numbers.
fn marked(variable: &Variable, values: &[f64]) -> usize {
    let markers = [numbers(variable, "_FillValue"), numbers(variable, "missing_value")].concat();
    let is_single = variable.vartype() == NcVariableType::Float(FloatType::F32);
    let is_missing = |value: f64| {
        let is_marker =
            |&marker: &f64| marker == value || is_single && marker as f32 == value as f32;
        !value.is_finite() || value as f32 == UNWRITTEN || markers.iter().any(is_marker)
    };
    values.iter().filter(|&&value| is_missing(value)).count()
}

/// How many integers lie in runs of the library's own fill value.
fn unwritten(variable: &Variable, values: &[f64]) -> usize {
    let fill = match variable.vartype() {
        _ if !numbers(variable, "_FillValue").is_empty() => return 0,
        NcVariableType::Int(IntType::I16) => f64::from(-i16::MAX),
        NcVariableType::Int(IntType::U16) => f64::from(u16::MAX),
        NcVariableType::Int(IntType::I32) => f64::from(-i32::MAX),
        NcVariableType::Int(IntType::U32) => f64::from(u32::MAX),
        _ => return 0,
    };
    let runs = values.split(|&value| value != fill).map(<[f64]>::len);
    runs.filter(|&run| run >= UNWRITTEN_RUN).sum()
}

/// How many values lie outside the valid range, which files give either packed or unpacked.
/// One that most values miss was left behind by a conversion, and does not count.
fn invalid(variable: &Variable, values: &[f64], unpacked: impl Fn(f64) -> f64) -> usize {
    let range = numbers(variable, "valid_range");
    let end = |index: usize, name| range.get(index).copied().or(numbers(variable, name).pop());
    let valid = match (end(0, "valid_min"), end(1, "valid_max")) {
        (None, None) => return 0,
        (least, most) => least.unwrap_or(f64::MIN)..=most.unwrap_or(f64::MAX),
    };
    let outside = |value: &dyn Fn(f64) -> f64| {
        // The ends may be the extremes themselves, rounded.
        let is_near =
            |value: f64| [0.999, 1.0, 1.001].iter().any(|by| valid.contains(&(by * value)));
        values.iter().filter(|&&stored| !is_near(value(stored))).count()
    };
    let count = outside(&|stored| stored).min(outside(&unpacked));
    if 2 * count < values.len() { count } else { 0 }
}
