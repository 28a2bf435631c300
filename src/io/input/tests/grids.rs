//! Reduced and staggered grids, which must give the coefficients of a clean file.

use spectral::{Complex, Rings};

use super::sketch::value;
use super::*;

fn coefficients(file: &Sketch) -> Vec<Complex> {
    let path = tempfile::NamedTempFile::new().unwrap();
    file.write(path.path());
    let input =
        Input::open(&Request { initial: vec![path.path().into()], ..Request::default() }).unwrap();
    let found = input.analysis("T5".parse().unwrap(), 1.0).unwrap().level(0).unwrap();
    [found.vorticity, found.divergence, found.height].concat()
}

#[track_caller]
fn assert_like_clean(file: &Sketch, fields: &str) {
    for (found, clean) in coefficients(file).iter().zip(coefficients(&Sketch::new(fields, &[]))) {
        assert!((found - clean).norm() < 1e-10, "{found} for {clean}");
    }
}

/// The winds and the height at `points`, which are in degrees.
fn listed(mut file: Sketch, dimensions: &str, points: &[[f64; 2]]) -> Sketch {
    for (name, units) in [("u", "m/s"), ("v", "m/s"), ("h", "m")] {
        let values: Vec<_> = points.iter().map(|&[lon, lat]| value(name, 0, lon, lat)).collect();
        file = file.add(name, dimensions, units, &values);
    }
    file
}

#[test]
fn reduced_grids_are_read_as_cfgrib_and_cdo_write_them() {
    let grid = Rings::reduced_gaussian(&[12, 15, 20, 25, 25, 20, 15, 12]).unwrap();
    let points: Vec<_> = grid.points().map(|point| point.map(f64::to_degrees)).collect();
    let axis = |axis: usize| Vec::from_iter(points.iter().map(|point| point[axis]));
    let cfgrib = listed(Sketch::default().dimension("values", 144), "values", &points)
        .add("latitude", "values", "degrees_north", &axis(1))
        .add("longitude", "values", "degrees_east", &axis(0))
        .add("t", "values", "K", &[280.0; 144]);
    assert_like_clean(&cfgrib, "u v h");
    refuses(&[&cfgrib.clone().scale("latitude", 0.5)], "", &["not a Gaussian one"]);
    refuses(&[&cfgrib.scale("longitude", 0.5)], "", &["not evenly spaced"]);

    let lengths: Vec<_> = grid.lengths().iter().map(|&len| len as f64).collect();
    let latitudes: Vec<_> = grid.latitudes().iter().map(|lat| lat.to_degrees()).collect();
    let cdo = Sketch::default().dimension("plev", 1).dimension("rgrid", 144).dimension("lat", 8);
    let cdo = listed(cdo.dimension("reduced_points", 8), "plev rgrid", &points)
        .add("plev", "plev", "Pa", &[50_000.0])
        .add("lat", "lat", "degrees_north", &latitudes)
        .add("reduced_points", "reduced_points", "", &lengths)
        .set("u v h", "CDI_grid_latitudes", "lat")
        .set("u v h", "CDI_grid_reduced_points", "reduced_points");
    assert_like_clean(&cdo, "u v h");
    refuses(&[&cdo.spoil("reduced_points", 0..1, 11.0)], "", &["add up to 143 points"]);
}

#[test]
fn staggered_winds_are_read_on_their_own_points() {
    let mut file = Sketch::default();
    for (wind, [lat, lon], rows, [north, west]) in
        [("u", ["slat", "lon"], 12, [82.5, 0.0]), ("v", ["lat", "slon"], 13, [90.0, 15.0])]
    {
        let lats: Vec<_> = (0..rows).map(|j| north - 15.0 * f64::from(j)).collect();
        let lons: Vec<_> = (0..12).map(|i| west + 30.0 * f64::from(i)).collect();
        let at = |n: usize| value(wind, 0, lons[n % 12], lats[n / 12]);
        file = (file.dimension(lat, lats.len()).add(lat, lat, "degrees_north", &lats))
            .dimension(lon, 12)
            .add(lon, lon, "degrees_east", &lons)
            .add(
                wind,
                &format!("{lat} {lon}"),
                "m/s",
                &Vec::from_iter((0..12 * lats.len()).map(at)),
            );
    }
    assert_like_clean(&file, "u v");
}
