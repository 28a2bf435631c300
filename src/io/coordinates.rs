//! The variables that say where an output file's values lie: coordinates, cell bounds and areas.

use spectral::Rings;

use super::{Curvilinear, Description, Field, Horizontal};

/// The dimension over a cell's two ends.
pub const BOUNDS: &str = "bnds";
/// The dimension over the corners of a curvilinear cell.
pub const VERTICES: &str = "vertices";
/// The variable with the area of each cell.
pub const AREA: &str = "cell_area";

/// A variable that is written once, with the header.
pub struct Coordinate {
    pub field: Field,
    pub dimensions: Vec<&'static str>,
    /// Those that `field` has no place for.
    pub attributes: Vec<(&'static str, &'static str)>,
    pub values: Vec<f64>,
}

impl Coordinate {
    fn new(field: Field, dimensions: &[&'static str], values: impl Into<Vec<f64>>) -> Self {
        Self { field, dimensions: dimensions.into(), attributes: Vec::new(), values: values.into() }
    }

    /// The two ends of each cell along `dimension`, from the `edges` between the cells.
    fn bounds(name: &str, units: &str, dimension: &'static str, edges: &[f64]) -> Self {
        let ends: Vec<_> = edges.windows(2).flatten().copied().collect();
        Self::new(Field::new(name, "", units), &[dimension, BOUNDS], ends)
    }

    fn with(mut self, attributes: &[(&'static str, &'static str)]) -> Self {
        self.attributes.extend(attributes);
        self
    }
}

/// All such variables of a model.
pub fn coordinates(model: &Description) -> Vec<Coordinate> {
    let horizontal = match &model.horizontal {
        _ if model.time_unit.is_some() => Vec::new(),
        Horizontal::Globe => globe(model),
        Horizontal::Plane => plane(model),
        Horizontal::Curvilinear(grid) => curvilinear(model, grid),
    };
    let vertical = if model.has_axis("level") { vertical(model) } else { Vec::new() };
    [vertical, horizontal].into_iter().flatten().collect()
}

/// The dimensions over the rows and the columns, each of which has a variable of its name.
pub fn horizontal_names(model: &Description) -> [&'static str; 2] {
    if matches!(model.horizontal, Horizontal::Globe) { ["lat", "lon"] } else { ["y", "x"] }
}

fn axis(name: &str, standard_name: &str, units: &str) -> Field {
    Field::new(name, standard_name, units).standard(standard_name)
}

fn globe(model: &Description) -> Vec<Coordinate> {
    let Description { latitudes, longitudes, planet, .. } = model;
    let (rows, columns) = (latitude_edges(latitudes), edges(longitudes, 360.0));
    let areas = rows.windows(2).flat_map(|row| {
        let height = (row[0].to_radians().sin() - row[1].to_radians().sin()).abs();
        let widths = columns.windows(2).map(|column| (column[1] - column[0]).to_radians());
        widths.map(move |width| planet.radius.powi(2) * height * width)
    });
    vec![
        Coordinate::new(axis("lat", "latitude", "degrees_north"), &["lat"], &latitudes[..])
            .with(&[("axis", "Y"), ("bounds", "lat_bnds")]),
        Coordinate::new(axis("lon", "longitude", "degrees_east"), &["lon"], &longitudes[..])
            .with(&[("axis", "X"), ("bounds", "lon_bnds")]),
        Coordinate::bounds("lat_bnds", "", "lat", &rows),
        Coordinate::bounds("lon_bnds", "", "lon", &columns),
        Coordinate::new(axis(AREA, "cell_area", "m2"), &["lat", "lon"], Vec::from_iter(areas)),
    ]
}

fn plane(model: &Description) -> Vec<Coordinate> {
    let (y, x) = (&model.latitudes[..], &model.longitudes[..]);
    // A lone cell starts at 0.
    let [rows, columns] = [y, x].map(|centres| edges(centres, 2.0 * centres.iter().sum::<f64>()));
    let areas = (rows.windows(2))
        .flat_map(|y| columns.windows(2).map(move |x| (y[1] - y[0]) * (x[1] - x[0])));
    vec![
        Coordinate::new(Field::new("y", "distance to the north", "m"), &["y"], y)
            .with(&[("axis", "Y"), ("bounds", "y_bnds")]),
        Coordinate::new(Field::new("x", "distance to the east", "m"), &["x"], x)
            .with(&[("axis", "X"), ("bounds", "x_bnds")]),
        Coordinate::bounds("y_bnds", "", "y", &rows),
        Coordinate::bounds("x_bnds", "", "x", &columns),
        Coordinate::new(axis(AREA, "cell_area", "m2"), &["y", "x"], Vec::from_iter(areas)),
    ]
}

fn curvilinear(model: &Description, grid: &Curvilinear) -> Vec<Coordinate> {
    let cells = || ndarray::indices(grid.centres.dim()).into_iter();
    let centres = |n: usize| Vec::from_iter(grid.centres.iter().map(|place| place[n]));
    let corners = |name, n: usize| {
        let values = cells().flat_map(|cell| grid.corners_of(cell).map(|place| place[n]));
        Coordinate::new(Field::new(name, "", ""), &["y", "x", VERTICES], Vec::from_iter(values))
    };
    let areas = cells().map(|cell| model.planet.radius.powi(2) * grid.area(cell));
    vec![
        Coordinate::new(Field::new("y", "row", "1"), &["y"], &model.latitudes[..]),
        Coordinate::new(Field::new("x", "column", "1"), &["x"], &model.longitudes[..]),
        Coordinate::new(axis("lat", "latitude", "degrees_north"), &["y", "x"], centres(0))
            .with(&[("bounds", "lat_bnds")]),
        Coordinate::new(axis("lon", "longitude", "degrees_east"), &["y", "x"], centres(1))
            .with(&[("bounds", "lon_bnds")]),
        corners("lat_bnds", 0),
        corners("lon_bnds", 1),
        Coordinate::new(axis(AREA, "cell_area", "m2"), &["y", "x"], Vec::from_iter(areas))
            .with(&[("coordinates", "lat lon")]),
    ]
}

/// The edges lie half way between the centres. A lone cell has the width `whole`.
fn edges(centres: &[f64], whole: f64) -> Vec<f64> {
    let (first, last) = match *centres {
        [first, second, ..] => {
            let [before, last] = *centres.last_chunk().expect("there are two");
            (first - (second - first) / 2.0, last + (last - before) / 2.0)
        }
        [only] => (only - whole / 2.0, only + whole / 2.0),
        [] => return Vec::new(),
    };
    let between = centres.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
    [first].into_iter().chain(between).chain([last]).collect()
}

/// On a Gaussian grid, each row's share of the sphere is its quadrature weight. Means that are
/// weighted by the areas are then the ones that a spectral model conserves.
fn latitude_edges(latitudes: &[f64]) -> Vec<f64> {
    let sign = latitudes.first().map_or(1.0, |first| first.signum());
    let is_node = |(own, node): (&f64, &f64)| (sign * own - node.to_degrees()).abs() < 1e-4;
    let is_same = |grid: &Rings| latitudes.iter().zip(grid.latitudes()).all(is_node);
    let Some(gaussian) = Rings::gaussian(1, latitudes.len()).ok().filter(is_same) else {
        return edges(latitudes, 180.0).iter().map(|edge| edge.clamp(-90.0, 90.0)).collect();
    };
    let (mut sine, mut edges) = (1.0f64, vec![90.0 * sign]);
    for weight in gaussian.weights().iter().take(latitudes.len().saturating_sub(1)) {
        sine -= 2.0 * weight;
        edges.push(sign * sine.asin().to_degrees());
    }
    edges.push(-90.0 * sign);
    edges
}

fn vertical(model: &Description) -> Vec<Coordinate> {
    let (field, positive) = match model.levels.units.as_str() {
        "sigma" if model.find("ps").is_ok() => return hybrid(model),
        "sigma" => (Field::new("level", "sigma", "1"), "down"),
        "m deep" => return depths(&model.levels.values),
        "hPa" => (axis("level", "air_pressure", "hPa"), "down"),
        "" => (axis("level", "model_level_number", "1"), "down"),
        units => (Field::new("level", "level", units), ""),
    };
    let level = Coordinate::new(field, &["level"], &model.levels.values[..]);
    vec![level.with(&[("positive", positive), ("axis", "Z")])]
}

/// Each depth is the middle of its level, and the first level starts at 0.
fn depths(middles: &[f64]) -> Vec<Coordinate> {
    let mut interfaces = vec![0.0];
    middles
        .iter()
        .for_each(|middle| interfaces.push(2.0 * middle - interfaces[interfaces.len() - 1]));
    vec![
        Coordinate::new(axis("level", "depth", "m"), &["level"], middles).with(&[
            ("positive", "down"),
            ("axis", "Z"),
            ("bounds", "level_bnds"),
        ]),
        Coordinate::bounds("level_bnds", "", "level", &interfaces),
    ]
}

/// Sigma levels as hybrid levels with bounds, the only form that CDO interpolates from. The
/// pressure is ap + b ps.
fn hybrid(model: &Description) -> Vec<Coordinate> {
    let (sigma, top) = (&model.levels.values[..], model.top_pressure);
    let mut interfaces = edges(sigma, 1.0);
    if let [first, .., last] = &mut interfaces[..] {
        (*first, *last) = (0.0, 1.0);
    }
    let ap = |sigma: &[f64]| Vec::from_iter(sigma.iter().map(|sigma| top * (1.0 - sigma)));
    let level = axis("level", "atmosphere_hybrid_sigma_pressure_coordinate", "1");
    vec![
        Coordinate::new(level, &["level"], sigma).with(&[
            ("positive", "down"),
            ("axis", "Z"),
            ("bounds", "level_bnds"),
            ("formula_terms", "ap: level_ap b: level_b ps: ps"),
        ]),
        Coordinate::bounds("level_bnds", "", "level", &interfaces)
            .with(&[("formula_terms", "ap: level_ap_bnds b: level_b_bnds ps: ps")]),
        Coordinate::new(
            Field::new("level_ap", "hybrid coefficient ap", "Pa"),
            &["level"],
            ap(sigma),
        ),
        Coordinate::new(Field::new("level_b", "hybrid coefficient b", "1"), &["level"], sigma),
        Coordinate::bounds("level_ap_bnds", "Pa", "level", &ap(&interfaces)),
        Coordinate::bounds("level_b_bnds", "1", "level", &interfaces),
        Coordinate::new(Field::new("ptop", "pressure at the model's top", "Pa"), &[], [top]),
    ]
}
