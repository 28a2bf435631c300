//! From stored numbers to the values that they stand for. A missing value becomes NaN.

use netcdf::types::{FloatType, IntType, NcVariableType};

use super::attributes::Attributes;

/// What the NetCDF library leaves where no real number was written.
const UNWRITTEN: f32 = 9.969_21e36;
/// What it leaves among integers can also be a packed value, but not this often in a row.
const UNWRITTEN_RUN: usize = 16;

/// How a variable's values are stored.
pub struct Packing<'a> {
    attributes: &'a Attributes,
    stored_as: NcVariableType,
    /// What `_Unsigned` adds to a negative integer.
    wrap: f64,
    scale: f64,
    offset: f64,
}

impl<'a> Packing<'a> {
    pub fn new(stored_as: NcVariableType, attributes: &'a Attributes) -> Result<Self, String> {
        let wrap = match (&stored_as, attributes.words("_Unsigned").as_str()) {
            (NcVariableType::Int(_), "true") => 256f64.powi(stored_as.size() as i32),
            _ => 0.0,
        };
        let scale = attributes.numbers("scale_factor").first().copied().unwrap_or(1.0);
        let offset = attributes.numbers("add_offset").first().copied().unwrap_or(0.0);
        if !(scale + offset).is_finite() {
            return Err("its scale_factor or add_offset is not a number".into());
        }
        Ok(Self { attributes, stored_as, wrap, scale, offset })
    }

    fn unsigned(&self, stored: f64) -> f64 {
        if stored < 0.0 { stored + self.wrap } else { stored }
    }

    /// The value that a stored number stands for.
    pub fn unpacked(&self, stored: f64) -> f64 {
        self.unsigned(stored) * self.scale + self.offset
    }

    /// Puts NaN in place of the stored numbers that the file declares missing, and of those that
    /// were never written.
    pub fn mask_fill_values(&self, stored: &mut [f64]) {
        let declared = self.attributes.numbers("_FillValue");
        let library_fill = match self.stored_as {
            _ if !declared.is_empty() => None,
            NcVariableType::Int(IntType::I16) => Some((f64::from(-i16::MAX), UNWRITTEN_RUN)),
            NcVariableType::Int(IntType::U16) => Some((f64::from(u16::MAX), UNWRITTEN_RUN)),
            NcVariableType::Int(IntType::I32) => Some((f64::from(-i32::MAX), UNWRITTEN_RUN)),
            NcVariableType::Int(IntType::U32) => Some((f64::from(u32::MAX), UNWRITTEN_RUN)),
            // This is also how NumPy stores "not a time".
            NcVariableType::Int(IntType::I64) => Some((i64::MIN as f64, 1)),
            _ => None,
        };
        if let Some((fill, shortest)) = library_fill {
            let runs = stored.split_mut(|&value| value != fill);
            runs.filter(|run| run.len() >= shortest).for_each(|run| run.fill(f64::NAN));
        }
        let markers = [declared, self.attributes.numbers("missing_value")].concat();
        let is_single = self.stored_as == NcVariableType::Float(FloatType::F32);
        mask(stored, |value| {
            let is_marker =
                |&marker: &f64| marker == value || is_single && marker as f32 == value as f32;
            !value.is_finite() || value as f32 == UNWRITTEN || markers.iter().any(is_marker)
        });
    }

    /// Puts NaN in place of the stored numbers outside the valid range.
    ///
    /// CF gives the range as stored numbers, but NCEP gives it unpacked, as reals. A range that
    /// most values miss either way was left behind by a conversion, and does not count.
    pub fn mask_invalid(&self, stored: &mut [f64]) {
        let range = self.attributes.numbers("valid_range");
        let end =
            |index: usize, name| range.get(index).copied().or(self.attributes.numbers(name).pop());
        let ends = [end(0, "valid_min"), end(1, "valid_max")];
        if ends == [None, None] {
            return;
        }
        let is_within = |value: f64, [least, most]: [Option<f64>; 2], slack: f64| {
            let slack = slack * value.abs();
            !(least.is_some_and(|least| value + slack < least)
                || most.is_some_and(|most| value - slack > most))
        };
        // Real ends may be the extremes themselves, rounded.
        let is_integer = matches!(self.stored_as, NcVariableType::Int(_));
        let stored_slack = if is_integer { 0.0 } else { 1e-3 };
        let stored_ends = ends.map(|end| end.map(|end| self.unsigned(end)));
        let as_stored = |value: f64| !is_within(self.unsigned(value), stored_ends, stored_slack);
        let as_unpacked = |value: f64| !is_within(self.unpacked(value), ends, 1e-3);
        let mut readings: [&dyn Fn(f64) -> bool; 2] = [&as_stored, &as_unpacked];
        if ["valid_range", "valid_min", "valid_max"]
            .iter()
            .any(|name| self.attributes.is_real(name))
        {
            readings.reverse();
        }
        let fits = |is_invalid: &&dyn Fn(f64) -> bool| {
            let invalid: Vec<_> = stored.iter().filter(|&&value| is_invalid(value)).collect();
            let is_one_marker = invalid.windows(2).all(|pair| pair[0] == pair[1]);
            2 * invalid.len() < stored.len() || is_one_marker && invalid.len() < stored.len()
        };
        if let Some(is_invalid) = readings.into_iter().find(fits) {
            mask(stored, is_invalid);
        } else if is_integer && stored.iter().all(|&value| value == stored[0]) {
            // The whole level is one marker. A conversion would have left reals.
            stored.fill(f64::NAN);
        }
    }
}

fn mask(values: &mut [f64], is_missing: impl Fn(f64) -> bool) {
    values.iter_mut().filter(|value| is_missing(**value)).for_each(|value| *value = f64::NAN);
}
