//! At which levels a field lies, from its coordinates, its name and its attributes.

use super::attributes::Attributes;
use super::coordinate::{Coordinate, Kind};
use super::layout::Layout;
use super::names::{Tag, pressure_in, tag};
use crate::io::Levels;

/// What a file says of a field's levels.
#[derive(Clone, Debug)]
pub struct Vertical {
    /// `None` if it says nothing.
    pub levels: Option<Levels>,
    /// Which of the field's dimensions runs over the levels.
    pub dimension: Option<usize>,
    /// Whether the field is at the ground.
    pub is_surface: bool,
    /// Whether the levels rise and fall with the ground, as hybrid and sigma levels do.
    pub follows_ground: bool,
}

impl Vertical {
    pub fn of(name: &str, attributes: &Attributes, layout: &Layout) -> Result<Self, String> {
        let tag = tag(name, attributes);
        let dimension = layout.longest(Kind::Level);
        let along = dimension.and_then(|at| layout.coordinate(at));
        let kept = dimension.map(|at| &layout.dimensions[at].kept[..]);
        let of_dimension = kept.map(|kept| levels_of(along, kept)).transpose()?;
        let of_name = match tag {
            Tag::Pressure(hpa) => Some(Levels::new(&[hpa], "hPa")),
            Tag::Metres(metres) => Some(Levels::new(&[metres], "m")),
            _ => None,
        };
        // xarray attaches every scalar of a file to every field, so the name is the better witness.
        let scalar = scalar_level(attributes, layout).filter(|scalar| match &of_name {
            Some(named) => named.values == scalar.values,
            None => tag != Tag::Surface,
        });
        let of_scalar = scalar.map(|scalar| levels_of(Some(scalar), &[0])).transpose()?;
        let of_text =
            ["level", "long_name"].iter().find_map(|name| pressure_in(&attributes.text(name)));
        let of_text = of_text.map(|hpa| Levels::new(&[hpa], "hPa"));

        let witnesses =
            [(of_dimension, along), (of_scalar, scalar), (of_name, None), (of_text, None)];
        let witnesses = witnesses.into_iter().filter_map(|(levels, from)| Some((levels?, from)));
        let best = witnesses.min_by_key(|(levels, _)| is_placeholder(levels));
        let (levels, coordinate) = best.unzip();
        // Interpolation to pressure levels leaves the attributes of the field behind.
        let is_on_pressures =
            dimension.is_some() && along.is_some_and(|own| own.kind_by_units().is_some());
        Ok(Self {
            levels,
            dimension,
            is_surface: tag == Tag::Surface && !is_on_pressures,
            follows_ground: tag == Tag::FollowsGround && !is_on_pressures
                || coordinate.flatten().is_some_and(follows_ground),
        })
    }

    /// The levels, unless they are only a placeholder.
    pub fn named_levels(&self) -> Option<&Levels> {
        self.levels.as_ref().filter(|levels| !is_placeholder(levels))
    }

    /// The pressure of a level in hPa, if it has one.
    pub fn pressure(&self, level: usize) -> Option<f64> {
        let levels = self.levels.as_ref().filter(|own| own.units == "hPa" && !self.follows_ground);
        levels?.values.get(level).copied()
    }
}

/// A lone level 0 or 1 with no units is what programs write for a field that has none.
fn is_placeholder(levels: &Levels) -> bool {
    levels.units.is_empty() && (levels.values == [0.0] || levels.values == [1.0])
}

/// The `kept` entries of a coordinate. With no numbers to go by, levels count from 1.
fn levels_of(coordinate: Option<&Coordinate>, kept: &[usize]) -> Result<Levels, String> {
    let Some(coordinate) = coordinate.filter(|own| !own.values.is_empty()) else {
        let numbers: Vec<_> = kept.iter().map(|&index| index as f64 + 1.0).collect();
        return Ok(Levels::new(&numbers, ""));
    };
    let values: Vec<_> = kept.iter().map(|&index| coordinate.values[index]).collect();
    if values.iter().any(|value| value.is_nan()) {
        return Err(format!("its coordinate `{}` has missing values", coordinate.name));
    }
    let is_metres = ["meter", "metre"].contains(&coordinate.units.trim_end_matches('s'));
    Ok(Levels::new(&values, if is_metres { "m" } else { &coordinate.units }))
}

/// Of several scalar levels, the one that GRIB names counts, and else a pressure.
fn scalar_level<'a>(attributes: &Attributes, layout: &'a Layout) -> Option<&'a Coordinate> {
    let grib_name = attributes.text("GRIB_typeOfLevel");
    let scalars = layout.coordinates.iter().filter(|own| own.dimensions.is_empty());
    let levels = scalars.filter(|own| own.kind() == Some(Kind::Level) && own.values.len() == 1);
    levels.min_by_key(|own| (own.name != grib_name, own.kind_by_units().is_none()))
}

fn follows_ground(coordinate: &Coordinate) -> bool {
    let Coordinate { name, units, attributes, .. } = coordinate;
    let [standard_name, long_name] =
        ["standard_name", "long_name"].map(|own| attributes.words(own));
    let said = format!("{name} {units} {standard_name} {long_name}").to_lowercase();
    let marks = ["hybrid", "sigma", "model_level", "lv_hyb", "lv_sig"];
    !attributes.text("formula_terms").is_empty() || marks.iter().any(|mark| said.contains(mark))
}

/// Where `levels` has entry `index` of `other`.
pub fn position(levels: &Levels, other: &Levels, index: usize) -> Option<usize> {
    let wanted = other.values[index];
    let found =
        levels.values.iter().position(|value| (value - wanted).abs() <= 1e-6 * wanted.abs());
    found.filter(|_| levels.units.eq_ignore_ascii_case(&other.units))
}
