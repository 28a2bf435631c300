//! The levels of a model or of a file.

use serde::{Deserialize, Serialize};

/// The vertical coordinate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Levels {
    /// One for each level.
    pub values: Vec<f64>,
    /// `hPa` for every pressure, `sigma` for [`Self::sigma`], `m deep` for [`Self::depths`], and empty
    /// for levels that are only numbered.
    pub units: String,
}

impl Levels {
    /// Levels with pressures in hPa, and no units on plain numbers.
    pub fn new(values: &[f64], units: &str) -> Self {
        let (per_unit, units) = match units.to_lowercase().as_str() {
            "hpa" | "mb" | "mbar" | "millibar" | "millibars" | "hectopascal" | "hectopascals" => {
                (1.0, "hPa")
            }
            "pa" | "pascal" | "pascals" => (100.0, "hPa"),
            "kpa" => (0.1, "hPa"),
            "1" | "level" | "layer" => (1.0, ""),
            _ => (1.0, units),
        };
        Self { values: values.iter().map(|value| value / per_unit).collect(), units: units.into() }
    }

    /// One level, such as `300hPa`. A bare number is in `units`.
    pub fn parse(text: &str, units: &str) -> Result<Self, String> {
        let (number, own) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let value = number.trim().parse().ok().filter(|value: &f64| (*value as f32).is_finite());
        let value = value.ok_or_else(|| format!("`{text}` is not a level such as 300hPa"))?;
        Ok(Self::new(&[value], if own.is_empty() { units } else { own }))
    }

    /// Levels 1 to `count`.
    pub fn numbered(count: usize) -> Self {
        Self { values: (1..=count).map(|level| level as f64).collect(), units: String::new() }
    }

    /// Terrain-following levels, each at a fraction of the way from the model's top pressure to
    /// the surface pressure.
    pub fn sigma(values: &[f64]) -> Self {
        Self { values: values.to_vec(), units: "sigma".into() }
    }

    /// The middles of an ocean's levels, from their thicknesses in metres and from the top down.
    pub fn depths(thicknesses: &[f64]) -> Self {
        let middles = thicknesses.iter().scan(0.0, |top, thickness| {
            *top += thickness;
            Some(*top - thickness / 2.0)
        });
        Self { values: middles.collect(), units: "m deep".into() }
    }

    /// Such as `300 hPa`.
    pub fn label(&self, index: usize) -> String {
        format!("{} {}", self.values[index] as f32, self.units).trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, typed_text};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_label_reads_back_as_its_level(text in typed_text(), units in "|hPa|Pa|mb|m") {
            if let Ok(level) = Levels::parse(&format!("{text}{units}"), "") {
                let label = level.label(0);
                prop_assert_eq!(Levels::parse(&label, "").map(|level| level.label(0)), Ok(label));
            }
        }
    }
}
