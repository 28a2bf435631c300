//! Recognises a global grid from coordinates that may be rounded and in any order.

use spectral::regrid::{Latitudes, SourceGrid};

/// How far a coordinate may be from its exact place, in cells. The kinds of grid differ by 0.25.
const TOLERANCE: f64 = 0.03;

/// A file's grid, and where the file keeps each row and column of it.
#[derive(Clone, Debug, PartialEq)]
pub struct FileGrid {
    pub grid: SourceGrid,
    /// The file's index of each row, from north to south.
    pub rows: Vec<usize>,
    /// The file's index of each column, eastwards.
    pub columns: Vec<usize>,
    /// The exact place of each row and column, in degrees.
    pub latitudes: Vec<f64>,
    pub longitudes: Vec<f64>,
}

impl FileGrid {
    /// Coordinates are in degrees.
    pub fn recognise(latitudes: &[f64], longitudes: &[f64]) -> Result<Self, String> {
        if !latitudes.iter().chain(longitudes).all(|value| value.is_finite()) {
            return Err("its coordinates have missing values".into());
        }
        let (kind, rows) = rows(latitudes)?;
        let (first_longitude, columns) = columns(longitudes)?;
        let grid = SourceGrid::new(kind, columns.len(), rows.len(), first_longitude.to_radians())
            .map_err(|error| error.to_string())?;
        let latitudes = kind.values(rows.len()).into_iter().map(f64::to_degrees).collect();
        let east = |column: usize| first_longitude + 360.0 * column as f64 / columns.len() as f64;
        let longitudes = (0..columns.len()).map(east).collect();
        Ok(Self { grid, rows, columns, latitudes, longitudes })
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
            prop_assert_eq!(Ok(found.grid), SourceGrid::new(kind, nlon, nlat, f64::from(west).to_radians()));
            prop_assert!(found.rows.is_sorted_by(|&a, &b| latitudes[a] > latitudes[b]));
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
