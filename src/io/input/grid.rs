//! Recognises a global grid from coordinates that may be rounded and in any order.

use ndarray::Array2;
use spectral::{Latitudes, Rings};

/// How far a coordinate may be from its exact place, in cells. The kinds of grid differ by 0.25.
const TOLERANCE: f64 = 0.03;
/// The most latitudes that a file may have.
pub const MOST_ROWS: usize = 1 << 14;

/// A file's grid, and where the file keeps each row and column of it. A reduced grid has one row,
/// with a column for every point.
#[derive(Clone, Debug, PartialEq)]
pub struct FileGrid {
    pub grid: Rings,
    /// The file's index of each row, from north to south.
    rows: Vec<usize>,
    /// The file's index of each column, eastwards.
    columns: Vec<usize>,
    /// The exact place of each row and column, or of each point of a reduced grid, in degrees.
    pub latitudes: Vec<f64>,
    pub longitudes: Vec<f64>,
}

impl FileGrid {
    /// A grid of rows and columns. Coordinates are in degrees.
    pub fn recognise(latitudes: &[f64], longitudes: &[f64]) -> Result<Self, String> {
        check_finite(latitudes, longitudes)?;
        let (kind, rows) = rows(latitudes)?;
        let (first_longitude, columns) = columns(longitudes)?;
        let grid =
            Rings::rectangular(kind, columns.len(), rows.len(), first_longitude.to_radians())
                .map_err(|error| error.to_string())?;
        let latitudes = grid.latitudes().iter().map(|latitude| latitude.to_degrees()).collect();
        let east = |column: usize| first_longitude + 360.0 * column as f64 / columns.len() as f64;
        let longitudes = (0..columns.len()).map(east).collect();
        Ok(Self { grid, rows, columns, latitudes, longitudes })
    }

    /// A Gaussian grid, reduced or not, from the place of every point in degrees.
    pub fn recognise_points(latitudes: &[f64], longitudes: &[f64]) -> Result<Self, String> {
        check_finite(latitudes, longitudes)?;
        let refuse = |why: String| {
            format!(
                "its {} points are not a global reduced Gaussian grid: {why}; regrid it, as with \
                 `cdo remapnn,r360x180`",
                latitudes.len()
            )
        };
        let mut order = rising(latitudes);
        order.reverse();
        // The rings of the finest grid that can be read are ten times further apart than this.
        let rings: Vec<_> = order.chunk_by(|&a, &b| latitudes[a] - latitudes[b] < 1e-3).collect();
        let lengths: Vec<_> = rings.iter().map(|ring| ring.len()).collect();
        if !(2..=MOST_ROWS).contains(&rings.len()) {
            return Err(refuse(format!("they lie on {} latitudes", rings.len())));
        }
        let grid = Rings::reduced_gaussian(&lengths)
            .map_err(|_| refuse("the rings of the two hemispheres differ".into()))?;
        let mut columns = Vec::with_capacity(order.len());
        for (ring, exact) in rings.iter().zip(grid.latitudes()) {
            let (latitude, start) = (latitudes[ring[0]], columns.len());
            if (exact.to_degrees() - latitude).abs() > TOLERANCE * 180.0 / rings.len() as f64 {
                return Err(refuse(format!(
                    "its latitude {} is not a Gaussian one",
                    latitude as f32
                )));
            }
            columns.resize(start + ring.len(), usize::MAX);
            for &point in *ring {
                let cells = longitudes[point].rem_euclid(360.0) / 360.0 * ring.len() as f64;
                let column = &mut columns[start + cells.round() as usize % ring.len()];
                if (cells - cells.round()).abs() > TOLERANCE || *column != usize::MAX {
                    let why = format!(
                        "at latitude {} they are not evenly spaced from longitude 0",
                        latitude as f32
                    );
                    return Err(refuse(why));
                }
                *column = point;
            }
        }
        let degrees = |angles: &[f64]| angles.iter().map(|angle| angle.to_degrees()).collect();
        let (longitudes, latitudes) = match grid.shape() {
            [1, _] => grid.points().map(|[lon, lat]| (lon.to_degrees(), lat.to_degrees())).unzip(),
            _ => (degrees(grid.longitudes()), degrees(grid.latitudes())),
        };
        Ok(Self { grid, rows: vec![0], columns, latitudes, longitudes })
    }

    /// A level in the grid's shape, from the file's `values`, whose rows and columns have `strides`.
    pub fn arrange(&self, values: &[f64], strides: [usize; 2]) -> Array2<f64> {
        let mut level = Array2::zeros(self.grid.shape());
        let places =
            self.rows.iter().flat_map(|row| self.columns.iter().map(move |column| (row, column)));
        for (value, (row, column)) in level.iter_mut().zip(places) {
            *value = values[row * strides[0] + column * strides[1]];
        }
        level
    }
}

fn check_finite(latitudes: &[f64], longitudes: &[f64]) -> Result<(), String> {
    match latitudes.iter().chain(longitudes).all(|value| value.is_finite()) {
        true => Ok(()),
        false => Err("its coordinates have missing values".into()),
    }
}

fn rising(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}

fn rows(latitudes: &[f64]) -> Result<(Latitudes, Vec<usize>), String> {
    let all: Vec<_> = rising(latitudes).into_iter().rev().collect();
    let cell = 180.0 / all.len() as f64;
    let (north, south) = (latitudes[all[0]], latitudes[all[all.len() - 1]]);
    if north < 90.0 - 1.5 * cell || south > 1.5 * cell - 90.0 {
        return Err(regional("latitudes", south, north));
    }
    // A grid with one pole is read without it.
    let inner = all.iter().copied().filter(|&j| latitudes[j].abs() < 90.0 - TOLERANCE * cell);
    // So are the outer rows of GISS's, GEOS-Chem's and GFDL's grids, which lie in the middle of a
    // half cell at each pole.
    let half_cells =
        [north, -south].iter().all(|end| (90.0 - end - 0.25 * cell).abs() < 0.1 * cell);
    let whole_cells = all.get(1..all.len() - 1).filter(|_| half_cells).unwrap_or_default();
    for rows in [all.clone(), inner.collect(), whole_cells.to_vec()] {
        let fits = |kind: &Latitudes| {
            let mut pairs = kind.values(rows.len()).into_iter().zip(&rows);
            pairs.all(|(exact, &j)| (exact.to_degrees() - latitudes[j]).abs() < TOLERANCE * cell)
        };
        if let Some(kind) = Latitudes::ALL.iter().copied().find(|kind| rows.len() > 1 && fits(kind))
        {
            return Ok((kind, rows));
        }
    }
    Err(format!(
        "its {} latitudes from {} to {} are neither Gaussian nor evenly spaced over the globe; \
         regrid it, as with `cdo remapbil,r360x180`",
        all.len(),
        south as f32,
        north as f32
    ))
}

/// Also gives the longitude of the first column.
fn columns(longitudes: &[f64]) -> Result<(f64, Vec<usize>), String> {
    let slack = TOLERANCE * 360.0 / longitudes.len() as f64;
    let west = longitudes.iter().copied().fold(f64::INFINITY, f64::min);
    let offsets: Vec<_> =
        longitudes.iter().map(|lon| (lon - west + slack) % 360.0 - slack).collect();
    let mut columns = rising(&offsets);
    columns.dedup_by(|repeat, first| offsets[*repeat] - offsets[*first] < slack);
    let cell = 360.0 / columns.len() as f64;
    let even =
        columns.iter().enumerate().all(|(i, &c)| (offsets[c] - i as f64 * cell).abs() < slack);
    if even && columns.len() > 2 {
        return Ok((west, columns));
    }
    let east = longitudes.iter().copied().fold(west, f64::max);
    Err(if east - west < 360.0 - 1.5 * cell || columns.len() < 3 {
        regional("longitudes", west, east)
    } else {
        "its longitudes are regional or unevenly spaced, and the model needs the whole globe".into()
    })
}

fn regional(axis: &str, from: f64, to: f64) -> String {
    format!(
        "its grid is regional ({axis} from {} to {}), and the model needs a global one",
        from as f32, to as f32
    )
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn shuffled(values: impl IntoIterator<Item = f64>, seed: u64) -> Vec<f64> {
        let mut rounded: Vec<_> = values.into_iter().map(|value| f64::from(value as f32)).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut rounded);
        rounded
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_rounded_grid_is_recognised_in_any_order(
            kind in prop::sample::select(Latitudes::ALL),
            (nlon, nlat, west) in (3..200usize, 4..100usize, -360..360),
            seed: u64,
        ) {
            let latitudes = shuffled(kind.values(nlat).into_iter().map(f64::to_degrees), seed);
            let longitudes = shuffled((0..=nlon).map(|i| f64::from(west) + 360.0 * i as f64 / nlon as f64), seed);
            let found = FileGrid::recognise(&latitudes, &longitudes).unwrap();
            prop_assert_eq!(Ok(found.grid), Rings::rectangular(kind, nlon, nlat, f64::from(west).to_radians()));
            prop_assert!(found.rows.is_sorted_by(|&a, &b| latitudes[a] > latitudes[b]));
        }

        #[test]
        fn a_rounded_reduced_grid_is_recognised_in_any_order(n in 2..20usize, seed: u64) {
            let grid = Rings::octahedral(n).unwrap();
            let latitudes = shuffled(grid.points().map(|[_, lat]| lat.to_degrees()), seed);
            let wrapped = |[lon, _]: [f64; 2]| (lon.to_degrees() + 180.0) % 360.0 - 180.0;
            let longitudes = shuffled(grid.points().map(wrapped), seed);
            let found = FileGrid::recognise_points(&latitudes, &longitudes).unwrap();
            prop_assert_eq!(&found.grid, &grid);
            for (found, exact) in found.arrange(&longitudes, [0, 1]).iter().zip(grid.points()) {
                prop_assert!((found.to_radians().sin() - exact[0].sin()).abs() < 1e-6);
            }
            prop_assert!(FileGrid::recognise_points(&latitudes[1..], &longitudes[1..]).is_err());
        }

        #[test]
        fn arbitrary_coordinates_are_no_grid(
            latitudes in vec(prop_oneof![any::<f64>(), Just(90.0), Just(-90.0)], 1..9),
            longitudes in vec(any::<f64>(), 1..9),
        ) {
            prop_assert!(FileGrid::recognise(&latitudes, &longitudes).is_err());
        }
    }
}
