//! What the values themselves give away: fill values that the file does not declare, units that
//! a conversion left behind, and the ground taken for a surface in the air.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use spectral::GRAVITY;

/// A ratio in this range is Earth's g: the mark of a height mistaken for a geopotential.
const ABOUT_G: RangeInclusive<f64> = 0.75 * GRAVITY..=1.33 * GRAVITY;

/// The lowest and the highest value.
pub fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// Whether programs use this number to mark missing values, as -999, 9999.9 and 32767.
pub fn is_customary_marker(value: f64) -> bool {
    let size = value.abs() as f32;
    let text = size.to_string().replace('.', "");
    let digits = text.trim_end_matches('0');
    let is_all = |digit| digits.len() >= 3 && digits.chars().all(|own| own == digit);
    let is_repeated = is_all('9') || value < 0.0 && (is_all('8') || is_all('7'));
    size >= 99.0 && is_repeated
        || [99.0, 32_766.0, 32_767.0, 32_768.0, 65_535.0].contains(&size)
        || size == i32::MAX as f32
}

/// The stored number that marks missing values without being declared, if there is one.
///
/// It is an extreme that stands apart from all other values: a little, if it is a customary marker,
/// or else far and at several points.
pub fn undeclared_marker(stored: &[f64], unpacked: impl Fn(f64) -> f64) -> Option<f64> {
    let (lowest, highest) = extremes(stored.iter().copied());
    if lowest == highest {
        return Some(lowest).filter(|&only| is_customary_marker(unpacked(only)));
    }
    [lowest, highest].into_iter().find(|&suspect| {
        let (low, high) = extremes(stored.iter().copied().filter(|&value| value != suspect));
        let (gap, spread) = ((low - suspect).max(suspect - high), high - low);
        let count = stored.iter().filter(|&&value| value == suspect).count();
        // A flat sea covers most of the globe, and is no marker.
        let is_patch = count >= 3 && 2 * count < stored.len();
        // Packing puts a field's true extremes at the ends of its integers, so those prove less.
        let is_packed_marker =
            is_customary_marker(suspect) && spread > 0.0 && (is_patch || gap > 0.5 * spread);
        (is_customary_marker(unpacked(suspect)) || is_packed_marker) && gap > 0.05 * spread
            || is_patch && gap > 2.0 * spread && is_varied(stored)
    })
}

/// Whether a field has more different values than an idealised jet or plateau has.
fn is_varied(values: &[f64]) -> bool {
    let different: HashSet<_> = values.iter().map(|value| value.to_bits()).collect();
    different.len() > 2 * values.len().isqrt()
}

/// Whether heights are mostly near zero with some peaks, as the ground is.
pub fn looks_like_ground(heights: &[f64]) -> bool {
    let (lowest, highest) = extremes(heights.iter().copied());
    let low = heights.iter().filter(|&&height| height < 0.25 * highest).count();
    highest > 0.0 && (2 * low > heights.len() || lowest < 0.05 * highest)
}

/// The height of a pressure level in the standard atmosphere, in metres from hPa.
fn standard_height(pressure: f64) -> f64 {
    match pressure > 226.0 {
        true => 44_331.0 * (1.0 - (pressure / 1013.25).powf(0.1903)),
        false => 11_000.0 + 6342.0 * (226.0 / pressure).ln(),
    }
}

/// What is known of a height beside its values.
pub struct Height {
    /// Its level in hPa.
    pub pressure: Option<f64>,
    /// Whether its units are those of a geopotential.
    pub has_geopotential_units: bool,
    /// Whether its name or standard name is that of a geopotential.
    pub is_called_geopotential: bool,
    /// Whether it is a model's own geopotential, `phi`, which may be of any size.
    pub is_idealised: bool,
}

impl Height {
    /// Whether the units are wrong by a factor of g, given the mean that they lead to in metres.
    pub fn has_stale_units(&self, mean: f64) -> bool {
        // Near the ground a pressure level's height says too little.
        let expected = self.pressure.map(|hpa| (hpa <= 925.0).then(|| standard_height(hpa)));
        // Read as metres, the numbers are the heights of the usual levels, from 700 to 200 hPa.
        let is_usual_height = !self.is_idealised && (2500.0..13_000.0).contains(&(mean * GRAVITY));
        match (expected, self.has_geopotential_units) {
            (Some(Some(expected)), true) => {
                ABOUT_G.contains(&(expected / mean)) || is_usual_height && mean < 0.5 * expected
            }
            (Some(Some(expected)), false) => {
                ABOUT_G.contains(&(mean / expected)) || mean > (3.0 * expected).max(30_000.0)
            }
            (None, true) => is_usual_height,
            (None, false) if self.is_called_geopotential => mean > 13_000.0,
            (_, false) => mean > 30_000.0,
            (Some(None), true) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marker(range: RangeInclusive<i32>, extra: &[f64]) -> Option<f64> {
        let values: Vec<_> = range.map(f64::from).chain(extra.iter().copied()).collect();
        undeclared_marker(&values, |stored| stored)
    }

    #[test]
    fn a_marker_stands_apart_from_real_values() {
        for fill in [-999.0, -9999.0, 9999.0, -999.9, -8888.0, 32_767.0, 9.999e20] {
            assert_eq!(marker(0..=5500, &[fill]), Some(fill));
        }
        assert_eq!(marker(5200..=5800, &[0.0; 3]), Some(0.0));
        assert_eq!(marker(9000..=9999, &[]), None);
        assert_eq!(marker(-32_767..=32_767, &[]), None);
        let jet = [[0.0; 40], [0.0; 40], [20.0; 40], [80.0; 40]];
        assert_eq!(undeclared_marker(jet.as_flattened(), |stored| stored), None);
        let peak: Vec<_> = (-32_766..25_000).chain([32_767]).map(f64::from).collect();
        assert_eq!(undeclared_marker(&peak, |stored| 0.08 * stored + 2700.0), None);
    }
}
