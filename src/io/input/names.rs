//! What a variable's name says: which quantity it is, and at which level.

use super::attributes::Attributes;
use super::{Place, Quantity};

/// What a name or an attribute says of a variable's level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tag {
    /// Nothing, or only that the levels are pressures.
    None,
    /// So many hPa.
    Pressure(f64),
    /// So many metres above the ground.
    Metres(f64),
    /// At the ground.
    Surface,
    /// On hybrid or sigma levels.
    FollowsGround,
    /// On some other surface, such as the tropopause.
    Special,
}

/// How surely a variable holds a quantity, from the surest down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    /// By its standard name or a usual name.
    Plain,
    /// An orography by a height's name, as ERA5's `z` and NCEP's `hgt`.
    Borrowed,
    /// By a usual name with a tag for its levels, as in `UGRD_GDS0_ISBL`.
    Tagged,
    /// By a usual name with one level, as in `U200`.
    AtOneLevel,
    /// By one of the quantity's other names, or by its long name.
    Vague,
}

/// Whether a variable holds `quantity`.
pub fn recognise(quantity: &Quantity, name: &str, attributes: &Attributes) -> Option<Match> {
    let own = by_own_names(quantity, name, attributes);
    if quantity.place != Place::Ground || own.is_some() {
        return own;
    }
    let as_height = by_own_names(&Quantity::HEIGHT, name, attributes)?;
    let is_surface = tag(name, attributes) == Tag::Surface;
    (is_surface || matches!(as_height, Match::Plain | Match::Vague)).then_some(Match::Borrowed)
}

fn by_own_names(quantity: &Quantity, name: &str, attributes: &Attributes) -> Option<Match> {
    let has = |list: &str, name: &str| list.split_whitespace().any(|known| known == name);
    let is_usual = |name: &str| has(quantity.names, name) || has(quantity.standard_names, name);
    let standard_name = attributes.words("standard_name");
    let is_standard = has(quantity.standard_names, &standard_name);
    // Another quantity's standard name outweighs any spelling.
    if !is_standard && Quantity::KNOWN.iter().any(|other| has(other.standard_names, &standard_name))
    {
        return None;
    }
    let whole = name.to_lowercase().replace('-', "_");
    let (stem, tag) = split(name, attributes);
    let long_name = attributes.words("long_name");
    let is_vague = |name: &str| has(quantity.other_names, name);
    let is_at_one_level = matches!(tag, Tag::Pressure(_) | Tag::Metres(_));
    // `z10` and `h2` are no heights.
    let is_short_height = quantity.place != Place::Anywhere && is_at_one_level && whole.len() < 4;
    if is_usual(&whole) || is_standard && !is_at_one_level {
        Some(Match::Plain)
    } else if is_standard || is_usual(&stem) && !is_short_height {
        Some(if tag == Tag::None { Match::Tagged } else { Match::AtOneLevel })
    } else {
        let by_long_name = long_name.len() > 5 && (is_usual(&long_name) || is_vague(&long_name));
        (is_vague(&whole) || is_vague(&stem) || by_long_name).then_some(Match::Vague)
    }
}

/// The level that a variable's name gives, or else its attributes.
pub fn tag(name: &str, attributes: &Attributes) -> Tag {
    let kinds = ["GRIB_typeOfLevel", "level_desc", "level_type", "level"];
    let kinds = kinds.map(|attribute| attributes.words(attribute));
    let kind_starts = |start: &str| kinds.iter().any(|kind| kind.starts_with(start));
    let long_name = attributes.words("long_name");
    let ground = ["at_the_surface", "at_surface", "surface_geopotential", "orography", "@_ground"];
    match split(name, attributes).1 {
        Tag::None if kind_starts("surface") || kind_starts("ground") => Tag::Surface,
        Tag::None if ground.iter().any(|words| long_name.contains(words)) => Tag::Surface,
        Tag::None if kind_starts("hybrid") || kind_starts("sigma") => Tag::FollowsGround,
        tag => tag,
    }
}

/// The pressure in a text such as `Zonal wind at 200 mbar`, in hPa.
pub fn pressure_in(text: &str) -> Option<f64> {
    let text = text.to_lowercase();
    let units = text.match_indices("hpa").chain(text.match_indices("mb"));
    let mut before_units = units.map(|(at, _)| text[..at].trim_end_matches([' ', '-']));
    before_units.find_map(|text| text.rsplit([' ', '(']).next()?.parse().ok())
}

/// Takes a name apart into the quantity's name, in lower case, and the level.
fn split(name: &str, attributes: &Attributes) -> (String, Tag) {
    let lower = name.to_lowercase().replace('-', "_");
    let (rest, kind) = split_off_kind(&lower);
    match split_off_number(rest) {
        Some((stem, digits, unit)) => {
            let value: f64 = digits.parse().unwrap_or_default();
            let long_name = attributes.text("long_name");
            // ERA5's `u100` is 100 m above the ground; CAM's `U100` and `U010` are pressures.
            let is_metres = match unit {
                "" if pressure_in(&long_name).is_some() => false,
                "" => {
                    let is_lower_case = name == lower;
                    digits == "10"
                        || digits == "100" && is_lower_case && stem.len() == 1
                        || long_name.contains(" metre ")
                }
                unit => unit == "m",
            };
            (stem.into(), if is_metres { Tag::Metres(value) } else { Tag::Pressure(value) })
        }
        None if ["uas", "vas"].contains(&rest) => (rest.into(), Tag::Metres(10.0)),
        None => (rest.into(), kind),
    }
}

/// Splits off what converters from GRIB append: NCL's `_gds0_isbl` and `_p0_l100_gll0`,
/// wgrib2's `_surface`, netCDF-Java's `_isobaric` and JRA-3Q's `_pres_an_ll125`.
fn split_off_kind(name: &str) -> (&str, Tag) {
    let starts = "_gds _p0_l _p1_l _p8_l _isobaric _pres_ _hybrid _hyb_ _sigma _at_surface _sfc";
    let start = starts.split(' ').filter_map(|start| name.find(start)).min();
    let Some(at) = start.or(name.strip_suffix("_surface").map(str::len)) else {
        return (name, Tag::None);
    };
    let has = |words: &str| name[at..].split('_').any(|own| words.split(' ').any(|w| w == own));
    let tag = if has("isbl isby l100 isobaric pres") {
        Tag::None
    } else if has("sfc l1 surface") {
        Tag::Surface
    } else if has("hybl hyby sigl sigy l104 l105 hybrid hyb sigma") {
        Tag::FollowsGround
    } else {
        Tag::Special
    };
    (&name[..at], tag)
}

/// The stem, digits and unit of `u200`, `hgt_500mb`, `ugrd_10maboveground`, `10u` or `10m_u_wind`.
fn split_off_number(name: &str) -> Option<(&str, &str, &str)> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let after_digits = name.trim_start_matches(is_digit);
    if after_digits.len() < name.len() {
        let digits = &name[..name.len() - after_digits.len()];
        return Some((after_digits.trim_start_matches("m_"), digits, "m"));
    }
    let name = name.trim_end_matches("aboveground");
    let unit = ["hpa", "mbar", "mb", "m", ""].into_iter().find(|unit| name.ends_with(unit))?;
    let numbered = &name[..name.len() - unit.len()];
    let stem = numbered.trim_end_matches(is_digit);
    let digits = &numbered[stem.len()..];
    // One digit is a part of the name, as in `Z3`, and CDO's `var131` holds a GRIB code.
    let is_level = digits.len() >= if unit.is_empty() { 2 } else { 1 } && stem != "var";
    is_level.then_some((stem.trim_end_matches('_'), digits, unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(quantity: Quantity, name: &str) -> Option<Tag> {
        let none = Attributes::default();
        recognise(&quantity, name, &none).map(|_| tag(name, &none))
    }

    #[test]
    fn the_archives_names_give_their_quantity_and_level() {
        for (names, level) in [
            ("ucomp var131 UGRD_GDS0_ISBL U_GDS4_ISBL UGRD_P0_L100_GLL0", Tag::None),
            ("u-component_of_wind_isobaric ugrd-pres-an-ll125", Tag::None),
            ("U200 ua200hPa UGRD_200mb u_200", Tag::Pressure(200.0)),
            ("U010", Tag::Pressure(10.0)),
            ("u10 10u U10M uas ugrd10m UGRD_10maboveground 10U_GDS4_SFC", Tag::Metres(10.0)),
            ("10m_u_component_of_wind", Tag::Metres(10.0)),
            ("u100 100u", Tag::Metres(100.0)),
        ] {
            for name in names.split(' ') {
                assert_eq!(found(Quantity::EASTWARD_WIND, name), Some(level), "{name}");
                assert_eq!(found(Quantity::NORTHWARD_WIND, name), None, "{name}");
            }
        }
        assert_eq!(found(Quantity::HEIGHT, "HGT_GDS4_HYBL"), Some(Tag::FollowsGround));
        for name in ["z0", "z10", "h2o", "zsurf"] {
            assert_eq!(found(Quantity::HEIGHT, name), None, "{name}");
        }
        for name in ["HGT_surface", "GP_GDS0_SFC", "Z_GDS4_SFC", "geopotential_at_surface"] {
            assert_eq!(found(Quantity::OROGRAPHY, name), Some(Tag::Surface), "{name}");
        }
        assert_eq!(found(Quantity::OROGRAPHY, "Z500"), None);
    }
}
