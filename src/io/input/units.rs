//! Units in the many spellings that files have, most of which no standard allows.

/// A unit's size in SI units, and its powers of metres, seconds, kilograms and kelvins.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Unit(f64, [i32; 4]);

const METRE: [i32; 4] = [1, 0, 0, 0];
const SECOND: [i32; 4] = [0, 1, 0, 0];
const SPEED: [i32; 4] = [1, -1, 0, 0];
const GEOPOTENTIAL: [i32; 4] = [2, -2, 0, 0];
const PRESSURE: [i32; 4] = [-1, -2, 1, 0];
const KELVIN: [i32; 4] = [0, 0, 0, 1];

/// Each unit's spellings in lower case.
const WORDS: &[(&str, Unit)] = &[
    ("m metre metres meter meters gpm", Unit(1.0, METRE)),
    ("km kilometre kilometres kilometer kilometers", Unit(1e3, METRE)),
    ("dam gpdam gpdm decametre decametres decameter decameters", Unit(10.0, METRE)),
    ("cm centimetre centimetres centimeter centimeters", Unit(1e-2, METRE)),
    ("ft foot feet", Unit(0.3048, METRE)),
    ("s sec secs second seconds", Unit(1.0, SECOND)),
    ("h hr hour", Unit(3600.0, SECOND)),
    ("day", Unit(86_400.0, SECOND)),
    ("mps", Unit(1.0, SPEED)),
    ("kt kts kn knot knots", Unit(1852.0 / 3600.0, SPEED)),
    ("mph", Unit(0.44704, SPEED)),
    ("kg", Unit(1.0, [0, 0, 1, 0])),
    ("g", Unit(1e-3, [0, 0, 1, 0])),
    ("j", Unit(1.0, [2, -2, 1, 0])),
    ("pa pascal pascals", Unit(1.0, PRESSURE)),
    ("hpa mb mbar millibar millibars", Unit(100.0, PRESSURE)),
    ("kpa", Unit(1e3, PRESSURE)),
    ("k kelvin degk degreesk", Unit(1.0, KELVIN)),
];
const CELSIUS: &str = "c °c degc celsius degreec degreesc degreecelsius degreescelsius";
/// No real units are longer, and the readings of a longer text could be very many.
const LONGEST: usize = 40;

/// Turns values into other units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion {
    pub factor: f64,
    pub offset: f64,
    /// Whether it turns a geopotential into a height.
    pub divides_by_gravity: bool,
}

impl Conversion {
    /// The conversion between two units, if they measure the same thing.
    pub fn new(from: &str, to: &str, gravity: f64) -> Option<Self> {
        let plain = |factor| Self { factor, offset: 0.0, divides_by_gravity: false };
        let (from, to) = (squeezed(from), squeezed(to));
        if from.is_empty() || from.len().max(to.len()) > LONGEST {
            return None;
        } else if from == to {
            return Some(plain(1.0));
        }
        let Unit(wanted_size, wanted) = *readings(&to).first()?;
        if wanted == KELVIN && CELSIUS.split(' ').any(|word| word == from) {
            return Some(Self { offset: 273.15, ..plain(1.0) });
        }
        // Of the readings of a text such as `meters-1`, the one that fits is meant.
        let readings = readings(&from);
        let fitting = |powers| readings.iter().find(|unit| unit.1 == powers);
        if let Some(Unit(size, _)) = fitting(wanted) {
            return Some(plain(size / wanted_size));
        }
        let Unit(size, _) = fitting(GEOPOTENTIAL).filter(|_| wanted == METRE)?;
        Some(Self { divides_by_gravity: true, ..plain(size / wanted_size / gravity) })
    }
}

/// Units without the marks that only join their factors: `m s**-1` becomes `ms-1`.
fn squeezed(units: &str) -> String {
    let mut text = units.to_lowercase();
    let rewrites =
        [("per", "/"), ("geopotential", ""), ("⁻", "-"), ("−", "-"), ("¹", "1"), ("²", "2")];
    for (from, to) in rewrites {
        text = text.replace(from, to);
    }
    text.retain(|mark| !" *^+.·_(){}[]".contains(mark));
    text
}

/// Every way to read squeezed units as a product of powers of known ones.
fn readings(text: &str) -> Vec<Unit> {
    if text.is_empty() || text == "1" {
        return vec![Unit(1.0, [0; 4])];
    }
    let divided = text.strip_prefix('/').or(text.strip_prefix("1/"));
    let (sign, text) = divided.map_or((1, text), |rest| (-1, rest));
    let mut found = Vec::new();
    for (spellings, Unit(size, powers)) in WORDS {
        for after in spellings.split(' ').filter_map(|word| text.strip_prefix(word)) {
            let rest =
                after.trim_start_matches('-').trim_start_matches(|c: char| c.is_ascii_digit());
            let exponent = &after[..after.len() - rest.len()];
            let Ok(power) = (if exponent.is_empty() { Ok(1) } else { exponent.parse::<i8>() })
            else {
                continue;
            };
            let power = sign * i32::from(power);
            found.extend(readings(rest).into_iter().map(|Unit(other_size, others)| {
                let powers = std::array::from_fn(|base| power * powers[base] + others[base]);
                Unit(size.powi(power) * other_size, powers)
            }));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn factor(from: &str, to: &str) -> Option<f64> {
        Conversion::new(from, to, 10.0).map(|conversion| conversion.factor)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_units_are_both_a_speed_and_a_height(units in "(m|s|/|per|gpm|-|\\*\\*|[0-9]{1,4}| |²|\\PC){0,7}") {
            prop_assert!(factor(&units, "m/s").is_none() || factor(&units, "m").is_none());
        }
    }

    #[test]
    fn units_are_known_in_every_spelling() {
        let speeds = "m/s,M/S,m s-1,m s**-1,m s^-1,m.s-1,ms-1,m/sec,meters/second,metres per second,\
            meter second-1,meters s-1,meter s-1,m s⁻¹,m*s^{-1},m+1 s-1,mps";
        for (spellings, wanted, right) in [
            (speeds, "m/s", 1.0),
            ("knots,kt", "m/s", 1852.0 / 3600.0),
            ("km/h,km h-1", "m/s", 1.0 / 3.6),
            ("cm/s,cm s-1", "m/s", 0.01),
            ("m,gpm,meters,Metres,geopotential metre", "m", 1.0),
            ("dam,gpdam", "m", 10.0),
            ("m**2 s**-2,m2/s2,m^2/s^2,m2 s-2,J/kg,J kg-1,m²/s²,m+2 s-2", "m", 0.1),
            ("hPa,millibars", "Pa", 100.0),
            ("1,kg kg**-1", "kg/kg", 1.0),
            ("g/kg", "kg/kg", 1e-3),
            ("1/s", "s-1", 1.0),
            ("PPMV", "ppmv", 1.0),
        ] {
            for units in spellings.split(',') {
                let found = factor(units, wanted).unwrap_or(f64::NAN);
                assert!((found / right - 1.0).abs() < 1e-15, "{units} is {found} {wanted}");
            }
        }
        for units in ["", "m", "m/s2", "K", "Pa/s", "0.1 m/s", "mm/s"] {
            assert_eq!(factor(units, "m/s"), None, "{units}");
        }
        assert_eq!(Conversion::new("degC", "K", 10.0).map(|found| found.offset), Some(273.15));
    }
}
