//! One variable of a file, read a level at a time.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use ndarray::Array2;
use spectral::{GRAVITY, Rings};

use super::attributes::Attributes;
use super::coordinate::Kind;
use super::format::open;
use super::grid::{FileGrid, MOST_ROWS};
use super::layout::{Dimension, Layout};
use super::plausible::{self, extremes};
use super::times::{Moment, Times};
use super::units::Conversion;
use super::unpack::Packing;
use super::vertical::Vertical;
use super::{Place, Quantity, Selection, listed};
use crate::io::{Date, Levels};
use crate::{Error, Result};

/// The most points that a level may have: 2 GiB of values.
const LARGEST: usize = 1 << 28;
/// No ground on Earth lies further from sea level, in metres, with room to spare.
const FURTHEST_GROUND: f64 = 15_000.0;
/// No level of Earth's weather is everywhere hotter than this, in degrees Celsius.
const HOTTEST_AIR: f64 = 70.0;
/// No level of its lower troposphere is everywhere drier than this, in kg/kg.
const DRIEST_LEVEL: f64 = 1e-4;

/// A variable on a global grid, at one time. A [`Dataset`](super::Dataset) finds it.
#[derive(Clone, Debug)]
pub struct Variable {
    pub(super) quantity: Quantity,
    pub(super) vertical: Vertical,
    pub(super) attributes: Attributes,
    pub(super) moment: Option<Moment>,
    /// It was found by a name that heights in the air and the ground share, so its values must
    /// tell which it is.
    pub(super) place_is_in_doubt: bool,
    /// Its file, and those that hold its other times.
    pub(super) files: Vec<PathBuf>,
    pub(super) is_on_earth: bool,
    path: PathBuf,
    name: String,
    layout: Layout,
    grid: FileGrid,
    /// The positions of the latitude and the longitude among the dimensions. They are the same if
    /// one dimension lists all points.
    horizontal: [usize; 2],
    units: String,
    units_are_given: bool,
    conversion: Conversion,
}

impl Variable {
    /// Examines a variable without reading its values.
    pub(super) fn new(
        path: &Path,
        name: &str,
        quantity: &Quantity,
        selection: &Selection,
    ) -> Result<Self> {
        let file = open(path)?;
        let refuse = |why: String| refusal(path, name, why);
        let variable = file.variable(name).ok_or_else(|| refuse("it has disappeared".into()))?;
        let attributes = Attributes::of(&variable);
        let layout = Layout::of(&file, &variable, selection).map_err(refuse)?;
        let (horizontal, grid) = find_grid(&layout).map_err(refuse)?;
        let vertical = Vertical::of(name, &attributes, &layout).map_err(refuse)?;
        let times = Times::of(&layout);

        let mut used = horizontal.to_vec();
        used.extend(vertical.dimension.iter().chain(times.iter().flat_map(|own| &own.dimensions)));
        layout.check_one_entry_outside(&used).map_err(refuse)?;
        let times = times.filter(|_| quantity.place != Place::Ground);
        let moment = times.map(|times| times.choose(&file, &attributes, selection));

        let given = selection.units_of(name);
        let units = given.map_or_else(|| attributes.text("units"), Into::into);
        let conversion = Conversion::new(&units, quantity.units, selection.gravity);
        let conversion = conversion.ok_or_else(|| refuse(unknown_units(name, &units, quantity)))?;
        Ok(Self {
            quantity: *quantity,
            moment: moment.transpose().map_err(refuse)?,
            place_is_in_doubt: false,
            files: vec![path.to_owned()],
            path: path.to_owned(),
            name: name.to_owned(),
            units_are_given: given.is_some(),
            is_on_earth: (selection.gravity / GRAVITY - 1.0).abs() < 0.01,
            vertical,
            attributes,
            layout,
            grid,
            horizontal,
            units,
            conversion,
        })
    }

    /// Its name in the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The grid of the values that [`Self::read`] gives.
    pub fn grid(&self) -> &Rings {
        &self.grid.grid
    }

    /// The latitude of each row that [`Self::read`] gives, in degrees north. On a reduced grid, it
    /// is that of each point.
    pub fn latitudes(&self) -> &[f64] {
        &self.grid.latitudes
    }

    /// The longitude of each column that [`Self::read`] gives, in degrees east.
    pub fn longitudes(&self) -> &[f64] {
        &self.grid.longitudes
    }

    /// The date of the selected time; `None` if the file has no dates.
    pub fn date(&self) -> Option<Date> {
        self.moment.as_ref()?.date
    }

    /// Its levels in the file's order; `None` if the file does not say at which level it is.
    pub fn levels(&self) -> Option<&Levels> {
        self.vertical.levels.as_ref()
    }

    /// How many levels it has.
    pub fn level_count(&self) -> usize {
        self.levels().map_or(1, |levels| levels.values.len())
    }

    /// An error about the input that names the file and the variable.
    pub fn refusal(&self, why: impl Display) -> Error {
        refusal(&self.path, &self.name, why)
    }

    /// One level in the quantity's units, as `[lat, lon]` from north to south and eastwards. A
    /// reduced grid gives `[1, point]`, ring after ring.
    /// Missing and implausible values are an error.
    pub fn read(&self, level: usize) -> Result<Array2<f64>> {
        if level >= self.level_count() {
            return Err(self.refusal(format!("it has no level with the index {level}")));
        }
        let values = self.read_in_file_order(level)?;
        if self.quantity.place != Place::Anywhere {
            self.check_height(&values, level).map_err(|why| self.refusal(why))?;
        }
        self.check_units(&values, level).map_err(|why| self.refusal(why))?;
        let [latitude, longitude] = self.horizontal;
        let len = |at: usize| self.layout.dimensions[at].len;
        let strides = if latitude <= longitude { [len(longitude), 1] } else { [1, len(latitude)] };
        Ok(self.grid.arrange(&values, strides))
    }

    fn read_in_file_order(&self, level: usize) -> Result<Vec<f64>> {
        let file = open(&self.path)?;
        let variable =
            file.variable(&self.name).ok_or_else(|| self.refusal("it has disappeared"))?;
        let extent = |(at, dimension): (usize, &Dimension)| {
            let index = match &self.moment {
                _ if self.horizontal.contains(&at) => return (0..dimension.len).into(),
                _ if self.vertical.dimension == Some(at) => dimension.kept[level],
                Some(moment) => moment.indices[at],
                None => dimension.kept[0],
            };
            (index..index + 1).into()
        };
        let extents: Vec<netcdf::Extent> =
            self.layout.dimensions.iter().enumerate().map(extent).collect();
        let mut stored: Vec<f64> = variable.get_values(extents).map_err(|error| {
            self.refusal(format!("its values are cut off or damaged ({error})"))
        })?;
        let packing =
            Packing::new(variable.vartype(), &self.attributes).map_err(|why| self.refusal(why))?;
        packing.mask_fill_values(&mut stored);
        packing.mask_invalid(&mut stored);

        let Conversion { factor, offset, .. } = self.conversion;
        let values: Vec<_> =
            stored.iter().map(|&one| factor * packing.unpacked(one) + offset).collect();
        let other = if self.layout.selected.is_empty() { "" } else { "--select, " };
        let missing = |count: usize, how: String| {
            self.refusal(format!(
                "it has missing values at {count} of {} points{how}; fill them, as with \
                 `cdo setmisstonn`, or choose another {other}--level or --time",
                values.len()
            ))
        };
        if let count @ 1.. = values.iter().filter(|value| value.is_nan()).count() {
            return Err(missing(count, String::new()));
        }
        let Quantity { possible: [least, most], units, description, .. } = self.quantity;
        if let Some(value) = values.iter().find(|value| !(least..=most).contains(value)) {
            return Err(self.refusal(format!(
                "{:e} {units} is no {description}; if it marks missing values, fill them, and if \
                 the units are not `{}`, give them with --units {}=UNITS",
                *value as f32, self.units, self.name
            )));
        }
        if let Some(marker) = plausible::undeclared_marker(&stored, |one| packing.unpacked(one)) {
            let count = stored.iter().filter(|&&one| one == marker).count();
            return Err(missing(count, format!(", marked by an undeclared {}", marker as f32)));
        }
        Ok(values)
    }

    /// Refuses temperatures and humidities whose values belie their units.
    fn check_units(&self, values: &[f64], level: usize) -> Result<(), String> {
        let Self { name, units, conversion, quantity, .. } = self;
        let (lowest, highest) = extremes(values.iter().copied());
        let is_low = self.vertical.pressure(level).is_some_and(|hpa| hpa >= 500.0);
        let is_humidity = quantity.standard_names == Quantity::SPECIFIC_HUMIDITY.standard_names;
        let is_mislabelled = conversion.offset > 0.0 && lowest > conversion.offset + HOTTEST_AIR
            || is_humidity && is_low && conversion.factor < 1.0 && highest < DRIEST_LEVEL;
        if !is_mislabelled || self.units_are_given || !self.is_on_earth {
            return Ok(());
        }
        let likely = quantity.units;
        Err(format!(
            "by its units, `{units}`, its values go from {} to {} {likely}, which is implausible; \
             they are most likely {likely}, so give --units {name}={likely}, or insist with \
             --units {name}={units}",
            lowest as f32, highest as f32
        ))
    }

    /// Refuses heights in metres that cannot be what the file says they are.
    fn check_height(&self, heights: &[f64], level: usize) -> Result<(), String> {
        let Self { name, units, .. } = self;
        let (lowest, highest) = extremes(heights.iter().copied());
        let range = format!("its values go from {lowest:.0} to {highest:.0} m");
        let insist =
            format!("to use it all the same, give --variable {}={name}", self.quantity.key);
        let pressure = self.vertical.pressure(level);
        let is_geopotential = self.conversion.divides_by_gravity;
        let has_stale_units = if self.quantity.place == Place::Ground {
            if self.place_is_in_doubt && lowest > 500.0 {
                return Err(format!("{range}, with no sea, so it is not the ground; {insist}"));
            }
            !is_geopotential && highest.max(-lowest) > FURTHEST_GROUND
        } else {
            if self.place_is_in_doubt && pressure.is_none() && plausible::looks_like_ground(heights)
            {
                return Err(format!(
                    "{range}, as those of the ground or of an anomaly do, and not those of a \
                     surface in the air; read none with --height balanced, or {insist}"
                ));
            }
            let lower_name = name.to_lowercase();
            let height = plausible::Height {
                pressure,
                has_geopotential_units: is_geopotential,
                is_called_geopotential: lower_name.starts_with("geop") && !lower_name.contains('h')
                    || self.attributes.words("standard_name") == "geopotential",
                is_idealised: lower_name == "phi",
            };
            let mean = heights.iter().sum::<f64>() / heights.len() as f64;
            !is_free_surface(&self.attributes) && height.has_stale_units(mean)
        };
        if !has_stale_units || self.units_are_given || !self.is_on_earth {
            return Ok(());
        }
        let (likely, stated) = if is_geopotential { ("m", "m2/s2") } else { ("m2/s2", "m") };
        Err(format!(
            "by its units, `{units}`, {range}, which is implausible; they are most likely {likely}, \
             so give --units {name}={likely}, or insist with --units {name}={stated}"
        ))
    }

    /// A line that says what is read, if it is the levels with these indices.
    pub(super) fn describe(&self, levels: &[usize]) -> String {
        let Self { name, units, .. } = self;
        let given = if self.units_are_given { " (as given)" } else { "" };
        let mut parts = vec![format!("in {units}{given}"), self.grid.grid.to_string()];
        parts.extend(self.moment.iter().map(Moment::to_string));
        match (self.levels(), levels) {
            (Some(own), &[first, .., last]) if first != last => {
                let (count, first, last) = (levels.len(), own.label(first), own.label(last));
                parts.push(format!("{count} levels from {first} to {last}"));
            }
            (Some(own), &[only, ..]) => parts.push(format!("level {}", own.label(only))),
            _ if self.quantity.place == Place::Ground => {}
            _ => parts.push("level not stated".into()),
        }
        parts.extend(self.layout.selected.iter().map(|(name, value)| format!("{name}={value}")));
        let (what, path) = (self.quantity.description, self.path.display());
        format!("read the {what} from `{name}` in {path}: {}", parts.join(", "))
    }

    /// Whether `select` picked along a dimension or coordinate of this name.
    pub(super) fn is_selected_by(&self, name: &str) -> bool {
        self.layout.selected.iter().any(|(own, _)| own == name)
    }

    /// Such as `u(time, lat, lon)`.
    pub(super) fn signature(&self) -> String {
        format!("`{}({})`", self.name, listed(self.layout.dimensions.iter().map(|one| &one.name)))
    }
}

/// Whether a height calls itself a free surface, as the shallow-water model's own output does.
/// It may then lie at any height, whatever its level is called.
pub fn is_free_surface(attributes: &Attributes) -> bool {
    attributes.words("long_name").contains("free_surface")
}

/// The positions of the latitude and the longitude among the dimensions, and their grid.
fn find_grid(layout: &Layout) -> Result<([usize; 2], FileGrid), String> {
    if let Some(points) = &layout.points {
        let grid = FileGrid::recognise_points(&points.latitudes, &points.longitudes)?;
        return Ok(([points.dimension; 2], grid));
    }
    let find = |kind, what| {
        let found = layout.longest(kind).and_then(|at| Some((at, layout.coordinate(at)?)));
        let (at, coordinate) = found.filter(|(_, own)| !own.values.is_empty()).ok_or(format!(
            "it has no {what} coordinate; only latitude-longitude and Gaussian grids can be read"
        ))?;
        Ok::<_, String>((at, coordinate.degrees()))
    };
    let (latitude, latitudes) = find(Kind::Latitude, "latitude")?;
    let (longitude, longitudes) = find(Kind::Longitude, "longitude")?;
    let (nlat, nlon) = (latitudes.len(), longitudes.len());
    if nlat > MOST_ROWS || nlat * nlon > LARGEST {
        return Err(format!("its grid, {nlon}x{nlat}, is too fine; coarsen it"));
    }
    Ok(([latitude, longitude], FileGrid::recognise(&latitudes, &longitudes)?))
}

fn unknown_units(name: &str, units: &str, quantity: &Quantity) -> String {
    let fault = match units {
        "" => "it has no units".to_owned(),
        _ => format!("its units `{units}` are unknown for the {}", quantity.description),
    };
    let other =
        if quantity.place == Place::Anywhere { "" } else { ", or m2/s2 for a geopotential" };
    format!("{fault}; say what they are, as with --units {name}={}{other}", quantity.units)
}

fn refusal(path: &Path, name: &str, why: impl Display) -> Error {
    Error::Input(format!("{}, variable `{name}`: {why}", path.display()))
}
