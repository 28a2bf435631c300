//! What the model needs from files, and the names and units under which files have it.

use std::fmt;

use spectral::GRAVITY;

/// A field that the model reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    U,
    V,
    Height,
    Orography,
}

impl Role {
    const ALL: [Self; 4] = [Self::U, Self::V, Self::Height, Self::Orography];

    /// Reads one value of the `variable` setting, such as `u=uwnd`.
    pub fn assignment(text: &str) -> Option<(Self, &str)> {
        let (key, name) = text.split_once('=')?;
        let key = key.trim().to_lowercase().replace("height", "h");
        Some((Self::ALL.into_iter().find(|role| role.key() == key)?, name.trim()))
    }

    /// Its name in the `variable` setting.
    pub fn key(self) -> &'static str {
        match self {
            Self::U => "u",
            Self::V => "v",
            Self::Height => "h",
            Self::Orography => "orography",
        }
    }

    fn standard_names(self) -> &'static [&'static str] {
        match self {
            Self::U => &["eastward_wind", "x_wind"],
            Self::V => &["northward_wind", "y_wind"],
            Self::Height => &["geopotential_height", "geopotential"],
            Self::Orography => {
                &["surface_altitude", "surface_geopotential", "height_above_mean_sea_level"]
            }
        }
    }

    fn spellings(self) -> &'static str {
        match self {
            Self::U => "u ua uwnd uwind u_wind ugrd ugrdprs uu zonal_wind u_component_of_wind",
            Self::V => "v va vwnd vwind v_wind vgrd vgrdprs vv meridional_wind v_component_of_wind",
            Self::Height => "h z zg z3 gh gz gph hgt hgtprs height geopt geopot phi",
            Self::Orography => {
                "orog orography oro topo topography elevation elev terrain hs hsurf zs zsfc \
                 hgtsfc phis geosp"
            }
        }
    }

    /// Whether a variable is this field. Another field's standard name outweighs its spelling.
    pub fn matches(self, name: &str, standard_name: &str) -> bool {
        let owner = |name: &str| Self::ALL.into_iter().find(|r| r.standard_names().contains(&name));
        let name = name.to_lowercase();
        match owner(&standard_name.to_lowercase()).or_else(|| owner(&name)) {
            Some(owner) => owner == self,
            None => self.spellings().split(' ').any(|spelling| spelling == name),
        }
    }

    /// Whether a name is this field's with a level after it, as in `U200` or `HGT_500mb`.
    pub fn matches_at_a_level(self, name: &str) -> bool {
        let name = name.to_lowercase().replace('-', "_");
        let numbered = name.trim_end_matches("mb").trim_end_matches("hpa");
        let stem = numbered.trim_end_matches(|c: char| c.is_ascii_digit());
        // `u10` is a wind, but `z0` and `h2` are no heights.
        let fewest_digits = if self.is_wind() { 2 } else { 3 };
        let stem = Some(stem).filter(|stem| numbered.len() - stem.len() >= fewest_digits);
        let stem = stem.or(name.strip_suffix("isobaric"));
        stem.is_some_and(|stem| self.matches(stem.trim_end_matches('_'), ""))
    }

    fn is_wind(self) -> bool {
        matches!(self, Self::U | Self::V)
    }

    /// The factor from `units` to m/s or m.
    pub fn factor(self, units: &str) -> Result<f64, String> {
        let is_wind = self.is_wind();
        match powers(units) {
            Some((1, -1)) if is_wind => return Ok(1.0),
            Some((1, 0)) if !is_wind => return Ok(1.0),
            Some((2, -2)) if !is_wind => return Ok(1.0 / GRAVITY),
            _ => {}
        }
        let wanted = if is_wind { "m/s" } else { "m, gpm or m2 s-2" };
        Err(match units {
            "" => format!("it has no units; give it a `units` attribute ({wanted})"),
            _ => format!("its units `{units}` are unknown for {self}; convert it to {wanted}"),
        })
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::U => "eastward wind",
            Self::V => "northward wind",
            Self::Height => "height",
            Self::Orography => "orography",
        })
    }
}

/// The powers of metres and seconds in units made of those two alone.
fn powers(units: &str) -> Option<(i32, i32)> {
    let mut text = units.to_lowercase();
    let rewrites =
        [("per", "/"), ("geopotential", ""), ("⁻", "-"), ("−", "-"), ("¹", "1"), ("²", "2")];
    for (from, to) in rewrites {
        text = text.replace(from, to);
    }
    text.retain(|c| !" *^.·_(){}[]".contains(c));
    match text.as_str() {
        "mps" => return Some((1, -1)),
        "j/kg" | "jkg-1" => return Some((2, -2)),
        _ => {}
    }
    let metre = ["metres", "meters", "metre", "meter", "gpm", "m"].map(|word| (word, (1, 0)));
    let second = ["seconds", "second", "secs", "sec", "s"].map(|word| (word, (0, 1)));
    let (mut rest, mut total) = (text.as_str(), (0, 0));
    while !rest.is_empty() {
        let (sign, factor) = rest.strip_prefix('/').map_or((1, rest), |factor| (-1, factor));
        // The `s` of `meter s-1` is a second, not a plural.
        let (after, unit) = metre.iter().chain(&second).find_map(|&(word, unit)| {
            let after = factor.strip_prefix(word)?;
            let steals = unit.0 == 1 && word.ends_with('s') && after.starts_with(['-', 'e']);
            (!steals).then_some((after, unit))
        })?;
        let digits = after.find(|c: char| c != '-' && !c.is_ascii_digit()).unwrap_or(after.len());
        let power =
            sign * if digits == 0 { 1 } else { i32::from(after[..digits].parse::<i8>().ok()?) };
        total = (total.0 + power * unit.0, total.1 + power * unit.1);
        rest = &after[digits..];
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_units_are_both_a_speed_and_a_height(units in "(m|s|/|per|gpm|-|\\*\\*|[0-9]{1,4}| |²|\\PC){0,7}") {
            prop_assert!(Role::U.factor(&units).is_err() || Role::Height.factor(&units).is_err());
        }
    }

    #[test]
    fn a_level_may_follow_a_name() {
        for name in ["u10", "U200", "UGRD_300mb", "ua850hPa", "u-component_of_wind_isobaric"] {
            assert!(
                Role::U.matches_at_a_level(name) && !Role::V.matches_at_a_level(name),
                "{name}"
            );
        }
        let heights = ["Z500", "Geopotential_height_isobaric", "z0", "h2o", "HGT_surface"];
        assert_eq!(
            heights.map(|name| Role::Height.matches_at_a_level(name)),
            [true, true, false, false, false]
        );
    }

    #[test]
    fn units_are_known_in_every_spelling() {
        let speeds = "m/s,M/S,m s-1,m s**-1,m s^-1,m.s-1,ms-1,m/sec,meters/second,metres per second,\
            meter second-1,meters s-1,meter s-1,m s⁻¹,m*s^{-1}";
        for units in speeds.split(',') {
            assert_eq!(Role::U.factor(units), Ok(1.0), "{units}");
        }
        for units in ["m", "gpm", "meters", "Metres", "geopotential metre"] {
            assert_eq!(Role::Height.factor(units), Ok(1.0), "{units}");
        }
        for units in ["m**2 s**-2", "m2/s2", "m^2/s^2", "m2 s-2", "J/kg", "m²/s²"] {
            assert_eq!(Role::Height.factor(units), Ok(1.0 / GRAVITY), "{units}");
        }
        for units in ["", "knots", "km/h", "cm/s", "mm/s", "m", "m/s2", "K"] {
            assert!(Role::V.factor(units).is_err(), "{units}");
        }
    }
}
