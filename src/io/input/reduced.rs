//! Fields that list the points of a reduced Gaussian grid along one dimension.

use netcdf::File;

use super::Selection;
use super::attributes::Attributes;
use super::coordinate::{Coordinate, Kind};

/// The dimension along which a field lists its points, and each point's place in degrees.
#[derive(Clone, Debug)]
pub struct Points {
    pub dimension: usize,
    pub latitudes: Vec<f64>,
    pub longitudes: Vec<f64>,
}

impl Points {
    /// Finds them in the layout of CDO, or among the field's `coordinates`, as cfgrib writes them.
    pub fn of(
        file: &File,
        field: &netcdf::Variable,
        coordinates: &[Coordinate],
        selection: &Selection,
    ) -> Result<Option<Self>, String> {
        let attributes = Attributes::of(field);
        if !attributes.text(CDO_LENGTHS).is_empty() {
            return Self::of_cdo(file, field, &attributes, selection).map(Some);
        }
        let along = |dimension: usize, kind: Kind| {
            let is_wanted =
                |own: &&Coordinate| own.dimensions == [dimension] && own.kind() == Some(kind);
            Some(coordinates.iter().find(is_wanted)?.degrees()).filter(|values| values.len() > 1)
        };
        Ok((0..field.dimensions().len()).rev().find_map(|dimension| {
            let (latitudes, longitudes) =
                along(dimension, Kind::Latitude).zip(along(dimension, Kind::Longitude))?;
            Some(Self { dimension, latitudes, longitudes })
        }))
    }

    /// CDO names a variable with the length of each ring, and one with its latitude.
    fn of_cdo(
        file: &File,
        field: &netcdf::Variable,
        attributes: &Attributes,
        selection: &Selection,
    ) -> Result<Self, String> {
        let load = |attribute: &str| {
            let name = attributes.text(attribute);
            let variable = file.variable(&name).ok_or(format!(
                "its attribute {attribute} names `{name}`, which is not in the file; convert the \
                 GRIB file again with `cdo -f nc copy`"
            ))?;
            let mut coordinate = Coordinate::new(&variable, Vec::new(), selection);
            coordinate.load(&variable).map(|()| coordinate.values)
        };
        let (lengths, rings) = (load(CDO_LENGTHS)?, load("CDI_grid_latitudes")?);
        let is_valid = lengths.len() == rings.len()
            && lengths.iter().all(|&len| len >= 1.0 && len.fract() == 0.0);
        let total: f64 = lengths.iter().sum();
        let dimension = field.dimensions().iter().rposition(|one| one.len() as f64 == total);
        let dimension = dimension.filter(|_| is_valid).ok_or(format!(
            "the lengths of its {} rings add up to {total} points, which no dimension has; the \
             model needs a whole reduced grid",
            rings.len()
        ))?;
        let points = rings.iter().zip(&lengths).flat_map(|(&latitude, &len)| {
            (0..len as usize).map(move |point| (latitude, 360.0 * point as f64 / len))
        });
        let (latitudes, longitudes) = points.unzip();
        Ok(Self { dimension, latitudes, longitudes })
    }
}

const CDO_LENGTHS: &str = "CDI_grid_reduced_points";

/// Whether a variable of one dimension is a field, and not one of its coordinates.
pub fn lists_points(file: &File, variable: &netcdf::Variable, selection: &Selection) -> bool {
    let [dimension] = variable.dimensions() else { return false };
    let has = |kind: Kind| {
        file.variables().any(|other| {
            matches!(other.dimensions(), [own] if own.name() == dimension.name())
                && other.name() != variable.name()
                && Coordinate::new(&other, Vec::new(), selection).kind() == Some(kind)
        })
    };
    !Attributes::of(variable).text(CDO_LENGTHS).is_empty()
        || has(Kind::Latitude) && has(Kind::Longitude)
}
