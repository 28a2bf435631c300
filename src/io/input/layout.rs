//! A field's dimensions and coordinates, and which entries of them the user selected.

use netcdf::File;
use netcdf::types::NcVariableType;

use super::attributes::Attributes;
use super::coordinate::{Coordinate, Kind, LONGEST};
use super::reduced::Points;
use super::selection::pairs;
use super::{Selection, listed};

/// Scalars of these names label a field even if its `coordinates` attribute leaves them out.
const USUAL_SCALARS: [&str; 8] =
    ["time", "valid_time", "step", "level", "lev", "plev", "pressure_level", "isobaricInhPa"];

/// One dimension of a field.
#[derive(Clone, Debug)]
pub struct Dimension {
    pub name: String,
    pub kind: Kind,
    pub len: usize,
    /// The indices that are left after `select`.
    pub kept: Vec<usize>,
    /// Which of the layout's coordinates labels it.
    coordinate: Option<usize>,
}

/// How a field is laid out in its file.
#[derive(Clone, Debug)]
pub struct Layout {
    pub dimensions: Vec<Dimension>,
    pub coordinates: Vec<Coordinate>,
    /// Where its points are, if one dimension lists them all.
    pub points: Option<Points>,
    /// The names and values from `select` that apply to this field.
    pub selected: Vec<(String, String)>,
}

impl Layout {
    pub fn of(
        file: &File,
        field: &netcdf::Variable,
        selection: &Selection,
    ) -> Result<Self, String> {
        let too_long = |one: &&netcdf::Dimension| one.len() == 0 || one.len() > LONGEST;
        if let Some(one) = field.dimensions().iter().find(too_long) {
            let (name, len) = (one.name(), one.len());
            return Err(format!("its dimension `{name}` has {len} entries, not 1 to {LONGEST}"));
        }
        let mut coordinates = coordinates(file, field, selection)?;
        let points = Points::of(file, field, &coordinates, selection)?;
        let listing = points.as_ref().map(|points| points.dimension);
        // Other fields lie along that dimension too, and `t` or `z` would pass for coordinates.
        coordinates.retain(|own| listing.is_none_or(|listing| !own.dimensions.contains(&listing)));
        let mut dimensions = Vec::new();
        for (position, dimension) in field.dimensions().iter().enumerate() {
            let (name, len) = (dimension.name(), dimension.len());
            let (kind, coordinate) = match listing == Some(position) {
                true => (Kind::Longitude, None),
                false => identify(&name, position, &coordinates),
            };
            dimensions.push(Dimension { name, kind, len, kept: (0..len).collect(), coordinate });
        }
        let mut layout = Self { dimensions, coordinates, points, selected: Vec::new() };
        pairs(&selection.select).try_for_each(|(name, value)| layout.select(name, value))?;
        Ok(layout)
    }

    /// The coordinate that labels a dimension.
    pub fn coordinate(&self, dimension: usize) -> Option<&Coordinate> {
        self.dimensions[dimension].coordinate.map(|index| &self.coordinates[index])
    }

    /// The position of the longest dimension of a kind.
    pub fn longest(&self, kind: Kind) -> Option<usize> {
        let of_kind = (0..self.dimensions.len()).filter(|&at| self.dimensions[at].kind == kind);
        of_kind.rev().max_by_key(|&at| (self.dimensions[at].kept.len(), self.dimensions[at].len))
    }

    /// Where a coordinate keeps its value for the field's entry at `indices`.
    pub fn offset(&self, coordinate: &Coordinate, indices: &[usize]) -> usize {
        let along = coordinate.dimensions.iter();
        along.fold(0, |offset, &at| offset * self.dimensions[at].len + indices[at])
    }

    /// The first entry that is left of each dimension.
    pub fn first_indices(&self) -> Vec<usize> {
        self.dimensions.iter().map(|dimension| dimension.kept[0]).collect()
    }

    /// Refuses a dimension that has several entries and is not among the `used` ones.
    pub fn check_one_entry_outside(&self, used: &[usize]) -> Result<(), String> {
        let mut unused = self.dimensions.iter().enumerate().filter(|(at, _)| !used.contains(at));
        let Some((at, extra)) = unused.find(|(_, one)| one.kept.len() > 1) else { return Ok(()) };
        Err(format!(
            "its dimension `{0}` has {1} entries and is neither its time nor its level; pick one \
             of {2} with --select {0}=VALUE",
            extra.name,
            extra.kept.len(),
            labels(self.coordinate(at), &extra.kept)
        ))
    }

    /// Keeps the entries at which the coordinate or dimension `name` has `value`.
    fn select(&mut self, name: &str, value: &str) -> Result<(), String> {
        let is_named = |own: &str| own.eq_ignore_ascii_case(name);
        let named = self.coordinates.iter().find(|c| is_named(&c.name) && c.dimensions.len() < 2);
        let (position, coordinate) = match named {
            Some(coordinate) => (coordinate.dimensions.first().copied(), named),
            None => match self.dimensions.iter().position(|one| is_named(&one.name)) {
                Some(position) => (Some(position), self.coordinate(position)),
                None => return Ok(()),
            },
        };
        let dimension = position.map(|position| &self.dimensions[position]);
        if dimension.is_some_and(|one| matches!(one.kind, Kind::Latitude | Kind::Longitude)) {
            return Err(format!("the whole globe is read; leave out --select {name}={value}"));
        }
        let before = dimension.map_or(&[0][..], |dimension| &dimension.kept);
        let is_wanted = |&index: &usize| match coordinate {
            Some(coordinate) => coordinate.is(index, value),
            None => value.parse() == Ok(index),
        };
        let kept: Vec<_> = before.iter().copied().filter(is_wanted).collect();
        if kept.is_empty() {
            let known = labels(coordinate, before);
            return Err(format!("it has no {name}={value}; pick one of {known} with --select"));
        }
        if let Some(position) = position {
            self.dimensions[position].kept = kept;
        }
        self.selected.push((name.into(), value.into()));
        Ok(())
    }
}

fn labels(coordinate: Option<&Coordinate>, indices: &[usize]) -> String {
    let label = |&index: &usize| coordinate.map_or(index.to_string(), |own| own.label(index));
    listed(indices.iter().map(label))
}

/// Reads the variables that label `field`.
fn coordinates(
    file: &File,
    field: &netcdf::Variable,
    selection: &Selection,
) -> Result<Vec<Coordinate>, String> {
    let dimensions: Vec<_> = field.dimensions().iter().map(|one| one.name()).collect();
    let attached = Attributes::of(field).text("coordinates");
    let mut found = Vec::new();
    for variable in file.variables() {
        let mut along = variable.dimensions();
        // The last dimension of an array of characters runs along each text.
        if let (NcVariableType::Char, [rest @ .., _]) = (variable.vartype(), along) {
            along = rest;
        }
        let positions =
            along.iter().map(|one| dimensions.iter().position(|own| *own == one.name()));
        let Some(positions) = positions.collect() else { continue };
        let mut coordinate = Coordinate::new(&variable, positions, selection);
        let name = coordinate.name.as_str();
        let is_named = attached.split([' ', ',']).any(|own| own == name)
            || pairs(&selection.select).any(|(own, _)| own.eq_ignore_ascii_case(name));
        let standard_name = coordinate.attributes.words("standard_name");
        let kind = coordinate.kind_by_units().or(coordinate.kind().filter(|_| is_named));
        if let (Some(Kind::Latitude | Kind::Longitude), [_, columns]) = (kind, along) {
            if coordinate.load(&variable).is_ok() {
                found.extend(coordinate.along_one_dimension(columns.len()));
            }
            continue;
        }
        let is_wanted = match along {
            [] => {
                is_named || USUAL_SCALARS.contains(&name) || standard_name.starts_with("forecast_")
            }
            [only] => is_named || only.name() == name || coordinate.kind().is_some(),
            _ => coordinate.has_date_units() && along.len() + 2 <= dimensions.len(),
        };
        if is_wanted {
            coordinate.load(&variable)?;
            found.push(coordinate);
        }
    }
    Ok(found)
}

/// What a dimension measures, and which of the coordinates along it says so best.
fn identify(name: &str, position: usize, coordinates: &[Coordinate]) -> (Kind, Option<usize>) {
    let along = || (0..coordinates.len()).filter(|&at| coordinates[at].dimensions == [position]);
    let own = along().find(|&at| coordinates[at].name == name);
    let by_units = |at: usize| Some((coordinates[at].kind_by_units()?, Some(at)));
    let by_any = |at: usize| Some((coordinates[at].kind()?, Some(at)));
    let is_horizontal = |(kind, _): &(Kind, _)| matches!(kind, Kind::Latitude | Kind::Longitude);
    let by_dimension_name = || {
        let kind = Kind::by_name(name)?;
        Some((kind, along().find(|&at| coordinates[at].kind() == Some(kind)).or(own)))
    };
    own.and_then(by_units)
        // A dimension `y` may count rows, and leave the degrees to a variable `lat`.
        .or_else(|| along().filter_map(by_units).find(is_horizontal))
        .or_else(|| own.and_then(by_any))
        .or_else(by_dimension_name)
        .or_else(|| along().find_map(by_any))
        .unwrap_or((Kind::Other, own.or(along().next())))
}
