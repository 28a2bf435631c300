//! Semi-Lagrangian transport on whole arrays, one point at a time.

use std::f64::consts::{PI, TAU};

use spectral::Rings;
use spectral::ndarray::{Array1, Array3, arr1};

/// The tracer `q` after `t` seconds of the winds u, v and d sigma/dt, before the fixer.
pub fn transport(
    grid: &Rings,
    q: &Array3<f64>,
    [u, v, w]: [&Array3<f64>; 3],
    t: f64,
    radius: f64,
) -> Array3<f64> {
    let frame = |j: usize, i: usize| {
        let ((s, c), (y, x)) = (grid.latitudes()[j].sin_cos(), grid.longitudes()[i].sin_cos());
        [arr1(&[c * x, c * y, s]), arr1(&[-y, x, 0.0]), arr1(&[-s * x, -s * y, c])]
    };
    let wind = [0, 1, 2].map(|axis| {
        Array3::from_shape_fn(q.dim(), |(k, j, i)| {
            let [_, east, north] = frame(j, i);
            u[[k, j, i]] * east[axis] + v[[k, j, i]] * north[axis]
        })
    });
    Array3::from_shape_fn(q.dim(), |(k, j, i)| {
        let ([x, ..], s) = (frame(j, i), (k as f64 + 0.5) / q.dim().0 as f64);
        let middle = |wind: Array1<f64>| {
            let m = &x - wind * (t / (2.0 * radius));
            &m / m.dot(&m).sqrt()
        };
        let m = middle(wind.iter().map(|part| part[[k, j, i]]).collect());
        let there = |field| sample(grid, field, &m, s - t * w[[k, j, i]] / 2.0, linear);
        let m = middle(wind.iter().map(there).collect());
        sample(grid, q, &(&m * (2.0 * x.dot(&m)) - &x), s - t * there(w), hermite)
    })
}

/// Interpolates a field at the unit vector `x` and at `sigma`, along each axis by `rule`.
fn sample(
    grid: &Rings,
    field: &Array3<f64>,
    x: &Array1<f64>,
    sigma: f64,
    rule: fn([f64; 4], [f64; 4], f64) -> f64,
) -> f64 {
    let [levels, nlat, nlon] = <[usize; 3]>::from(field.dim()).map(|len| len as i64);
    // The latitude, the grid's row and the turn in longitude of a row that may lie beyond a pole.
    let row = |j: i64| match j {
        ..0 => (PI - grid.latitudes()[(-1 - j) as usize], -1 - j, nlon / 2),
        _ if j < nlat => (grid.latitudes()[j as usize], j, 0),
        _ => (-PI - grid.latitudes()[(2 * nlat - 1 - j) as usize], 2 * nlat - 1 - j, nlon / 2),
    };
    let (lon, lat) = (x[1].atan2(x[0]) / TAU * nlon as f64, x[2].atan2(x[0].hypot(x[1])));
    let level = (sigma * levels as f64 - 0.5).clamp(0.0, (levels - 1) as f64);
    let around = |first: i64| [first - 1, first, first + 1, first + 2];
    let (is, ks) = (around(lon.floor() as i64), around(level as i64));
    let js = around((-1..nlat).rfind(|&j| row(j).0 >= lat).expect("row -1 is beyond the pole"));
    let value = |k: i64, j: i64, i: i64| {
        field[[k.clamp(0, levels - 1), row(j).1, (i + row(j).2).rem_euclid(nlon)]
            .map(|n| n as usize)]
    };
    let along_lon = |k, j| rule(is.map(|i| i as f64), is.map(|i| value(k, j, i)), lon);
    let along_lat = |k| rule(js.map(|j| row(j).0), js.map(|j| along_lon(k, j)), lat);
    rule(ks.map(|k| k as f64), ks.map(along_lat), level)
}

fn linear(x: [f64; 4], y: [f64; 4], at: f64) -> f64 {
    y[1] + (y[2] - y[1]) * (at - x[1]) / (x[2] - x[1])
}

fn hermite(x: [f64; 4], y: [f64; 4], at: f64) -> f64 {
    let (h, secant) = (x[2] - x[1], (y[2] - y[1]) / (x[2] - x[1]));
    // The derivative of Lagrange's polynomial at one of its nodes.
    let slope = |node: usize| {
        let term = |a: usize| {
            let others = (0..4).filter(|&b| b != a && b != node);
            let product: f64 = others.map(|b| (x[node] - x[b]) / (x[a] - x[b])).product();
            (y[a] - y[node]) / (x[a] - x[node]) * product
        };
        let slope: f64 = (0..4).filter(|&a| a != node).map(term).sum();
        slope.clamp((3.0 * secant).min(0.0), (3.0 * secant).max(0.0))
    };
    let (left, right, d) = (slope(1), slope(2), at - x[1]);
    y[1] + left * d
        + (3.0 * secant - 2.0 * left - right) * d * d / h
        + (left + right - 2.0 * secant) * d.powi(3) / (h * h)
}
