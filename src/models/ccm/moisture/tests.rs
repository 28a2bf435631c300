//! Trajectories far longer than a model's, against the slow twin.

use commlayer::simd::Cpu;
use spectral::Rings;
use spectral::ndarray::Array3;

use super::departure::{Departures, RowOfWork, Upstream};
use super::halo::Halo;
use crate::models::ccm::tests::slow_moisture;

/// Random winds carry parcels over the poles, over several cells, and into the top and the ground.
/// Each rank is a part of one row, and whatever its halo does not ask for is NaN.
#[test]
fn any_part_of_the_grid_agrees_with_the_slow_twin() {
    let mut random = fastrand::Rng::with_seed(1);
    for (nlon, nlat, levels, fastest) in [(4, 2, 2, 0.9f64), (18, 7, 5, 0.6), (30, 12, 3, 0.15)] {
        let grid = Rings::gaussian(nlon, nlat).unwrap();
        let mut field = |low: f64, high: f64| {
            Array3::from_shape_fn((levels, nlat, nlon), |_| low + (high - low) * random.f64())
        };
        let side = fastest / 2f64.sqrt();
        let [q, u, v, w] = [(0.0, 1.0), (-side, side), (-side, side), (-0.3, 0.3)]
            .map(|(low, high)| field(low, high));
        let expected = slow_moisture::transport(&grid, &q, [&u, &v, &w], 2.0, 1.0);
        let wind = |k: usize, j: usize, i: usize| {
            let ((sin, cos), u, v) = (grid.longitudes()[i].sin_cos(), u[[k, j, i]], v[[k, j, i]]);
            let (outward, upward) = (-v * grid.sines()[j], v * grid.cosines()[j]);
            [outward * cos - u * sin, outward * sin + u * cos, upward, w[[k, j, i]]]
        };
        for (cpu, j) in Cpu::available().flat_map(|cpu| (0..nlat).map(move |j| (cpu, j))) {
            let first = random.usize(..nlon);
            let lons = first..random.usize(first + 1..=nlon);
            let halo = Halo::new(&grid, &[j], lons.clone(), 2.0 * fastest.asin());
            let mut winds = vec![[f64::NAN; 4]; halo.len() * levels];
            let mut old = vec![f64::NAN; halo.len() * (levels + 2)];
            for (place, (j, i)) in halo.sources() {
                (0..levels).for_each(|k| winds[place * levels + k] = wind(k, j, i));
                for k in 0..levels + 2 {
                    old[place * (levels + 2) + k] = q[[k.clamp(1, levels) - 1, j, i]];
                }
            }
            let points = || lons.clone().flat_map(|i| (0..levels).map(move |k| (k, i)));
            let own: Vec<_> = points().map(|(k, i)| wind(k, j, i)).collect();
            let mut new = vec![0.0; lons.len() * (levels + 2)];
            let (sin_lat, cos_lat) = (grid.sines()[j], grid.cosines()[j]);
            Departures::new(cpu, &grid, lons.clone(), levels, &halo).transport(
                &Upstream { winds: &winds, tracers: &[old], seconds: 2.0, radius: 1.0 },
                RowOfWork { sin_lat, cos_lat, winds: &own, tracers: vec![&mut new] },
            );
            for (k, i) in points() {
                let value = new[(i - first) * (levels + 2) + 1 + k];
                assert!((value - expected[[k, j, i]]).abs() < 1e-11, "{cpu:?} at {k} {j} {i}");
            }
        }
    }
}
