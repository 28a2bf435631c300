//! The scheme cell by cell, to check the kernel by.

use commlayer::simd::Cpu;
use commlayer::{Comm, Result};
use ndarray::{Array2, Axis, s};

use super::mesh::Mesh;
use super::{Advection, Case, Limiter, Settings};
use crate::transport::reference::{crossing, half_step};

/// A cell that may lie around the circle or beyond a pole.
fn at(field: &Array2<f64>, j: isize, i: isize) -> f64 {
    let (nlat, nlon) = (field.nrows() as isize, field.ncols() as isize);
    match j {
        _ if j < 0 => at(field, -1 - j, i + nlon / 2),
        _ if j >= nlat => at(field, 2 * nlat - 1 - j, i + nlon / 2),
        _ => field[[j as usize, i.rem_euclid(nlon) as usize]],
    }
}

/// The air and the tracer after step number `step`.
fn advance(settings: &Settings, step: usize, [air, ratio]: &[Array2<f64>; 2]) -> [Array2<f64>; 2] {
    let Settings { nlon, nlat, limiter, .. } = *settings;
    let (mesh, flow, dt) =
        (Mesh { nlon, nlat }, settings.flow(), 1.0 / settings.steps_per_period() as f64);
    let wave = |i: usize| flow.wave(i as f64 * mesh.dlon(), (step as f64 + 0.5) * dt);
    let stream = |lat: f64, i| dt * (flow.zonal(lat) + flow.amplitude(lat) * wave(i));
    // The areas that cross the western and the southern face.
    let east = |j, i| stream(mesh.edge(j), i) - stream(mesh.edge(j + 1), i);
    let north = |j, i| stream(mesh.edge(j), i + 1) - stream(mesh.edge(j), i);
    let cells = |value: &dyn Fn(usize, usize) -> f64| {
        Array2::from_shape_fn((nlat, nlon), |(j, i)| value(j, i))
    };
    let means = |q: &Array2<f64>| {
        let row = |q: &Array2<f64>, j, i, k| at(q, j as isize, i as isize + k);
        let column = |q: &Array2<f64>, j, i, k| at(q, j as isize + k, i as isize);
        let gone_east = cells(&|j, i| {
            half_step(&|k| row(q, j, i, k), (east(j, i) + east(j, i + 1)) / 2.0 / mesh.area(j))
        });
        let gone_north = cells(&|j, i| {
            let (lat, cell) = (mesh.lat(j), mesh.dlon() * mesh.dlat());
            let courant = (stream(lat, i + 1) - stream(lat, i)) / (cell * lat.cos());
            half_step(&|k| column(q, j, i, k), courant)
        });
        let western =
            |j, i| crossing(&|k| row(&gone_north, j, i, k), east(j, i) / mesh.area(j), limiter);
        let southern = |j, i| match j {
            0 => 0.0,
            _ => {
                crossing(&|k| column(&gone_east, j, i, k), north(j, i) / mesh.face_area(j), limiter)
            }
        };
        [cells(&western), cells(&southern)]
    };
    let gain = |west: &Array2<f64>, south: &Array2<f64>| {
        cells(&|j, i| {
            let (east, north) = (west[[j, (i + 1) % nlon]], south.get([j + 1, i]).unwrap_or(&0.0));
            (west[[j, i]] - east + south[[j, i]] - north) / mesh.area(j)
        })
    };
    let ([air_x, air_y], [ratio_x, ratio_y]) = (means(air), means(ratio));
    let (west, south) = (air_x * cells(&east), air_y * cells(&north));
    let mass = air + gain(&west, &south);
    let mut new = (air * ratio + gain(&(west * ratio_x), &(south * ratio_y))) / &mass;
    for (j, mut row) in new.outer_iter_mut().enumerate().filter(|_| limiter == Limiter::Monotone) {
        let old = ratio.slice(s![j.saturating_sub(1)..nlat.min(j + 2), ..]);
        let (low, high) =
            (old.fold(f64::MAX, |a, &b| a.min(b)), old.fold(f64::MIN, |a, &b| a.max(b)));
        let cut = row.mapv(|q| q.clamp(low, high));
        let weights = (&cut - low) * (high - &cut);
        let (excess, room) = (mass.row(j).dot(&(&row - &cut)), mass.row(j).dot(&weights));
        if room > 0.0 {
            let part = (room / (high - low) / excess.abs()).min(1.0);
            let change = part * (cut - &row + weights * excess / room);
            row += &change;
        }
    }
    [mass, new]
}

#[test]
fn the_kernel_matches_the_plain_scheme_at_any_vector_width() -> Result<()> {
    let flows = [
        (Case::CosineBell, 90.0, None),
        (Case::CosineBell, -130.0, Some(40)),
        (Case::CosineBell, 1.7, Some(1)),
        (Case::CosineBell, 177.0, Some(3)),
        (Case::Deformation, 0.0, Some(45)),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for (nlon, nlat) in [(4, 3), (6, 4), (38, 13), (128, 9)] {
        for ((case, alpha, steps), &limiter) in flows
            .into_iter()
            .flat_map(|flow| Limiter::ALL.iter().map(move |limiter| (flow, limiter)))
        {
            let mut settings = Settings::new(nlon, nlat, 1);
            (settings.case, settings.alpha) = (case, f64::to_radians(alpha));
            (settings.limiter, settings.steps_per_period) = (limiter, steps);
            let noise = |_| Array2::from_shape_simple_fn((nlat, nlon), || 1.0 + random.f64() / 4.0);
            let start: [Array2<f64>; 2] = std::array::from_fn(noise);
            let expected = advance(&settings, 1, &advance(&settings, 0, &start));
            let run = |cpu: Cpu| -> Result<_> {
                let mut advection = Advection::new(&Comm::solo(), settings)?;
                advection.cpu = cpu;
                for (field, start) in advection.now.iter_mut().zip(&start) {
                    super::GHOSTS.owned_mut(field).assign(start);
                }
                (0..2).try_for_each(|_| advection.step())?;
                let fields = [advection.air(), advection.tracer()];
                Ok(fields.map(|field| field.index_axis(Axis(0), 0).to_owned()))
            };
            let fast = Cpu::available().map(run).collect::<Result<Vec<_>>>()?.concat();
            for (fast, expected) in fast.iter().zip(expected.iter().cycle()) {
                let error = (fast - expected).fold(0.0, |sum, error| sum + error.abs());
                assert!(error < 1e-10, "{error:e} in {settings:?}");
            }
        }
    }
    Ok(())
}
