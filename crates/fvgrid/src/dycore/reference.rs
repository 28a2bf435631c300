//! A small step cell by cell, as the papers write it, to check the kernels by.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use commlayer::simd::Cpu;
use commlayer::{Comm, Result};
use ndarray::{Array2, Axis};

use super::{Dycore, Equations, Initial, Settings};
use crate::transport::ppm::Limiter;
use crate::transport::reference::{Line, crossing, half_step};

type Level = Array2<f64>;

struct Sphere {
    settings: Settings,
    n: isize,
    last: isize,
    dlon: f64,
    dlat: f64,
    dy: f64,
}

/// The mean of what crosses the lower face of cell 0, if cells are constant or parabolic.
fn mean(q: Line, courant: f64, parabolic: bool) -> f64 {
    if parabolic || courant == 0.0 {
        return crossing(q, courant, Limiter::Monotone);
    }
    let cell = |k: isize| if courant > 0.0 { q(-1 - k) } else { q(k) };
    let whole = courant.abs() as isize;
    ((0..whole).map(cell).sum::<f64>() + courant.abs().fract() * cell(whole)) / courant.abs()
}

impl Sphere {
    fn new(settings: Settings) -> Self {
        let (n, last) = (settings.nlon as isize, settings.nlat as isize - 1);
        let (dlon, dlat) = (TAU / n as f64, PI / last as f64);
        Self { settings, n, last, dlon, dlat, dy: settings.radius * dlat }
    }

    fn is_cap(&self, j: isize) -> bool {
        j <= 0 || j >= self.last
    }

    fn sine(&self, edge: isize) -> f64 {
        ((edge as f64 - 0.5) * self.dlat - FRAC_PI_2).sin()
    }

    fn c(&self, j: isize) -> f64 {
        if self.is_cap(j) { 0.0 } else { (self.sine(j + 1) - self.sine(j)) / self.dlat }
    }

    fn e(&self, j: isize) -> f64 {
        (self.c(j - 1) + self.c(j)) / 2.0
    }

    /// `value` over the distance between points of a row with this cosine, or zero if it has none.
    fn per_dx(&self, value: f64, cos: f64) -> f64 {
        if cos > 0.0 { value / (self.settings.radius * cos * self.dlon) } else { 0.0 }
    }

    fn level(&self, value: impl Fn(isize, isize) -> f64) -> Level {
        Level::from_shape_fn((self.settings.nlat, self.settings.nlon), |(j, i)| {
            value(j as isize, i as isize)
        })
    }

    /// Around the circle, and across the poles.
    fn at(&self, q: &Level, j: isize, i: isize) -> f64 {
        let row = j.abs().min(2 * self.last - j);
        q[[row as usize, (i + if row == j { 0 } else { self.n / 2 }).rem_euclid(self.n) as usize]]
    }

    /// The mean of each value and of the one `dj` rows north and `di` columns east.
    fn average(&self, q: &Level, dj: isize, di: isize) -> Level {
        self.level(|j, i| (self.at(q, j, i) + self.at(q, j + dj, i + di)) / 2.0)
    }

    fn div(&self, f: &Level, g: &Level) -> Level {
        let cap = |edge| g.row(edge as usize).mean().unwrap() * self.dlat / (1.0 + self.sine(1));
        self.level(|j, i| match j {
            0 => cap(1),
            _ if j == self.last => -cap(j),
            _ => {
                self.at(f, j, i + 1) - self.at(f, j, i)
                    + (self.at(g, j + 1, i) - self.at(g, j, i)) / self.c(j)
            }
        })
    }

    fn filter(&self, q: &Level, cos: impl Fn(isize) -> f64) -> Level {
        let critical = (self.dlat / self.dlon).min(0.81);
        self.level(|j, i| {
            let wave = |n: isize| {
                let sine = (n as f64 * self.dlon / 2.0).sin();
                let kept =
                    if cos(j) > 0.0 { (cos(j) / (critical * sine)).min(1.0).powi(2) } else { 1.0 };
                let term = |x| self.at(q, j, x) * ((n * (x - i)) as f64 * self.dlon).cos();
                kept * (0..self.n).map(term).sum::<f64>()
            };
            (0..self.n).map(wave).sum::<f64>() / self.n as f64
        })
    }

    /// The eastward and northward components of a pole's wind, `shift` cells west of centre i.
    fn pole(&self, [u, v]: [&Level; 2], cap: isize, i: isize, shift: f64) -> [f64; 2] {
        let (row, sign) = if cap == 0 { (1, 1.0) } else { (cap - 1, -1.0) };
        let mut wind = [0.0; 2];
        for x in 0..self.n {
            let (sin, cos) = (((x - i) as f64 + shift) * self.dlon).sin_cos();
            let (u, v) = (self.at(u, row, x) / self.n as f64, self.at(v, row, x) / self.n as f64);
            wind = [wind[0] + u * cos + sign * v * sin, wind[1] + v * cos - sign * u * sin];
        }
        wind
    }

    /// `q`, with a `component` of the pole's wind on the caps.
    fn capped(&self, q: &Level, centres: [&Level; 2], component: usize, shift: f64) -> Level {
        self.level(|j, i| {
            if self.is_cap(j) {
                self.pole(centres, j, i, shift)[component]
            } else {
                self.at(q, j, i)
            }
        })
    }

    /// X2(q) and Y2(q).
    fn means(&self, q: &Level, [cx, cy]: &[Level; 2], parabolic: bool) -> [Level; 2] {
        let (x, y) = (self.average(cx, 0, 1), self.average(cy, 1, 0));
        let qx = self.level(|j, i| half_step(&|k| self.at(q, j, i + k), self.at(&x, j, i)));
        let qy = self.level(|j, i| half_step(&|k| self.at(q, j + k, i), self.at(&y, j, i)));
        [
            self.level(|j, i| mean(&|k| self.at(&qy, j, i + k), self.at(cx, j, i), parabolic)),
            self.level(|j, i| mean(&|k| self.at(&qx, j + k, i), self.at(cy, j, i), parabolic)),
        ]
    }

    fn courant(&self, [u, v]: [&Level; 2], t: f64) -> [Level; 2] {
        [self.level(|j, i| self.per_dx(t * self.at(u, j, i), self.c(j))), v * (t / self.dy)]
    }

    /// The new mass and mixing ratio, of the half step or the full one.
    fn transport(&self, [m, q]: [&Level; 2], courant: &[Level; 2], full: bool) -> [Level; 2] {
        let ([mx, my], [qx, qy]) = (self.means(m, courant, full), self.means(q, courant, full));
        let (f, g) = (&courant[0] * mx, self.level(|j, _| self.e(j)) * &courant[1] * my);
        let [air, carried] = [self.div(&f, &g), self.div(&(&f * qx), &(&g * qy))]
            .map(|div| if full { div } else { self.filter(&div, |j| self.c(j)) });
        let mass = m - air;
        [mass.clone(), (m * q - carried) / mass]
    }

    /// H and S of every interface. Shallow water has only the first H.
    fn interfaces(&self, layers: &[[Level; 2]], ground: &Level) -> Vec<[Level; 2]> {
        let Settings { gravity, heat_capacity, top_pressure, .. } = self.settings;
        if self.settings.equations == Equations::ShallowWater {
            return vec![[&layers[0][0] * gravity + ground, ground.clone()]];
        }
        let exner = |k: usize| {
            let pressure =
                layers[..k].iter().fold(self.level(|_, _| top_pressure), |p, [m, _]| p + m);
            pressure.powf(self.settings.kappa())
        };
        let rise = |k: usize| &layers[k][1] * (exner(k + 1) - exner(k)) * heat_capacity;
        (0..=layers.len())
            .map(|k| [(k..layers.len()).fold(ground.clone(), |h, k| h + rise(k)), exner(k)])
            .collect()
    }

    /// The pressure force times the distance between two points.
    fn force(&self, interfaces: &[[Level; 2]], k: usize, points: [(isize, isize); 2]) -> f64 {
        let at = |k: usize, field: usize| points.map(|(j, i)| self.at(&interfaces[k][field], j, i));
        if interfaces.len() == 1 {
            return at(0, 0)[0] - at(0, 0)[1];
        }
        let ([h1, h2], [s1, s2], [g1, g2], [r1, r2]) =
            (at(k, 0), at(k, 1), at(k + 1, 0), at(k + 1, 1));
        ((g1 - h2) * (r2 - s1) + (h1 - g2) * (r1 - s2)) / (r1 - s1 + r2 - s2)
    }

    fn coriolis(&self, j: isize, shift: f64) -> f64 {
        2.0 * self.settings.rotation * ((j as f64 - shift) * self.dlat - FRAC_PI_2).sin()
    }

    /// ua, va, uc and vc.
    fn c_winds(&self, u: &Level, v: &Level) -> [Level; 4] {
        let (ua, va) = (self.average(u, 1, 0), self.average(v, 0, 1));
        let [ua, va] = [0, 1].map(|side| self.capped([&ua, &va][side], [&ua, &va], side, 0.0));
        let (uc, vc) = (self.average(&ua, 0, -1), self.average(&va, -1, 0));
        [ua, va, uc, vc]
    }

    /// The C grid's winds after `t` seconds.
    fn half_step(
        &self,
        [u, v]: [&Level; 2],
        interfaces: &[[Level; 2]],
        k: usize,
        t: f64,
    ) -> [Level; 2] {
        let ([ua, va, uc, vc], at) = (&self.c_winds(u, v), |q, j, i| self.at(q, j, i));
        let z = &self.level(|j, i| {
            let shear = (self.c(j) * at(uc, j, i) - self.c(j - 1) * at(uc, j - 1, i))
                / (self.e(j) * self.dy);
            self.coriolis(j, 0.5) + self.per_dx(at(vc, j, i) - at(vc, j, i - 1), self.e(j)) - shear
        });
        let energy = &self.level(|j, i| {
            let (ua, va) = (at(ua, j, i), at(va, j, i));
            let x = mean(&|k| at(uc, j, i + 1 + k), self.per_dx(t * ua, self.c(j)), false);
            let y = mean(&|k| at(vc, j + 1 + k, i), t * va / self.dy, false);
            if self.is_cap(j) { (ua * ua + va * va) / 2.0 } else { (ua * x + va * y) / 2.0 }
        });
        let push = |from: (isize, isize), j, i| {
            self.force(interfaces, k, [from, (j, i)]) - at(energy, j, i)
                + at(energy, from.0, from.1)
        };
        let new_u = self.level(|j, i| {
            let flux =
                at(v, j, i) * mean(&|k| at(z, j + 1 + k, i), t * at(v, j, i) / self.dy, false);
            if self.is_cap(j) {
                0.0
            } else {
                at(uc, j, i) + t * (flux + self.per_dx(push((j, i - 1), j, i), self.c(j)))
            }
        });
        let new_v = self.level(|j, i| {
            let flux = at(u, j, i)
                * mean(&|k| at(z, j, i + 1 + k), self.per_dx(t * at(u, j, i), self.e(j)), false);
            if j == 0 { 0.0 } else { at(vc, j, i) + t * (push((j - 1, i), j, i) / self.dy - flux) }
        });
        let (u, v) = (self.filter(&new_u, |j| self.c(j)), self.filter(&new_v, |j| self.e(j)));
        [self.capped(&u, [&self.average(&u, 0, 1), &self.average(&v, 1, 0)], 0, 0.5), v]
    }

    /// The D grid's winds after `t` seconds. The `interfaces` are at corners.
    fn full_step(
        &self,
        [u, v]: [&Level; 2],
        [uc, vc]: &[Level; 2],
        interfaces: &[[Level; 2]],
        k: usize,
        t: f64,
    ) -> [Level; 2] {
        let at = |q, j, i| self.at(q, j, i);
        let around = [
            self.level(|j, i| self.per_dx(at(v, j, i), self.c(j))),
            self.level(|j, i| -self.e(j) * at(u, j, i) / self.dy),
        ];
        let z = self.level(|j, _| self.coriolis(j, 0.0)) + self.div(&around[0], &around[1]);
        let [zx, zy] = &self.means(&z, &self.courant([uc, vc], t), true);
        let (ub, vb) = (&self.average(uc, -1, 0), &self.average(vc, 0, -1));
        let damping = self.settings.damping * self.settings.radius * self.dlon * self.dy / t;
        let energy = &self.level(|j, i| {
            let spread =
                (self.c(j) * at(v, j, i) - self.c(j - 1) * at(v, j - 1, i)) / (self.e(j) * self.dy);
            let divergence = self.per_dx(at(u, j, i) - at(u, j, i - 1), self.e(j)) + spread;
            let signed = |row: isize| {
                if (0..=self.last).contains(&row) { at(v, row, i) } else { -at(v, row, i) }
            };
            let x = mean(&|k| at(u, j, i + k), self.per_dx(t * at(ub, j, i), self.e(j)), true);
            let y = mean(&|k| signed(j + k), t * at(vb, j, i) / self.dy, true);
            (at(ub, j, i) * x + at(vb, j, i) * y) / 2.0 - damping * divergence
        });
        let push = |j, i, to: (isize, isize)| {
            self.force(interfaces, k, [(j, i), to]) - at(energy, to.0, to.1) + at(energy, j, i)
        };
        let du = self.level(|j, i| {
            at(vc, j, i) * at(zy, j, i) + self.per_dx(push(j, i, (j, i + 1)), self.e(j))
        });
        let dv = self.level(|j, i| {
            if self.is_cap(j) {
                0.0
            } else {
                push(j, i, (j + 1, i)) / self.dy - at(uc, j, i) * at(zx, j, i)
            }
        });
        let (u, v) =
            (u + self.filter(&du, |j| self.e(j)) * t, v + self.filter(&dv, |j| self.c(j)) * t);
        let v = self.capped(&v, [&self.average(&u, 1, 0), &self.average(&v, 0, 1)], 1, 0.5);
        [u, v]
    }

    /// Each layer holds the mass, theta, u, v and a tracer.
    fn small_step(&self, layers: &[[Level; 5]], ground: &Level) -> Vec<[Level; 5]> {
        let t = self.settings.dt;
        let half = |[m, theta, u, v, _]: &[Level; 5]| {
            let [.., uc, vc] = self.c_winds(u, v);
            self.transport([m, theta], &self.courant([&uc, &vc], t / 2.0), false)
        };
        let centres = self.interfaces(&layers.iter().map(half).collect::<Vec<_>>(), ground);
        let winds: Vec<_> = (0..layers.len())
            .map(|k| self.half_step([&layers[k][2], &layers[k][3]], &centres, k, t / 2.0))
            .collect();
        let carry = |k: usize, field: usize| {
            self.transport(
                [&layers[k][0], &layers[k][field]],
                &self.courant(winds[k].each_ref(), t),
                true,
            )
        };
        let moved: Vec<_> = (0..layers.len()).map(|k| carry(k, 1)).collect();
        let to_corners = |q: Level| self.average(&self.average(&q, 0, -1), -1, 0);
        let corners: Vec<_> =
            self.interfaces(&moved, ground).into_iter().map(|both| both.map(to_corners)).collect();
        let finish = |(k, [m, theta]): (usize, [Level; 2])| {
            let [u, v] = self.full_step([&layers[k][2], &layers[k][3]], &winds[k], &corners, k, t);
            let [_, tracer] = carry(k, 4);
            [m, theta, u, v, tracer]
        };
        moved.into_iter().enumerate().map(finish).collect()
    }
}

/// Rough air or water of this mean column, with a gale across the poles.
struct Rough(f64);

/// Between -1 and 1, with no pattern.
fn noise(seed: f64, lon: f64, lat: f64) -> f64 {
    fastrand::Rng::with_seed((seed + 7.1 * lon + 113.3 * lat).to_bits()).f64() * 2.0 - 1.0
}

impl Initial for Rough {
    fn column(&self, lon: f64, lat: f64) -> f64 {
        self.0 * (1.0 + 0.002 * noise(1.0, lon, lat))
    }

    fn wind(&self, lon: f64, lat: f64, p: f64) -> [f64; 2] {
        [
            150.0 * lat.sin() * lon.cos() + 5.0 * noise(p + 2.0, lon, lat),
            -150.0 * lon.sin() + 5.0 * noise(p + 3.0, lon, lat),
        ]
    }

    fn temperature(&self, lon: f64, lat: f64, p: f64) -> f64 {
        250.0 + noise(p + 4.0, lon, lat)
    }

    fn tracer(&self, _: usize, lon: f64, lat: f64, p: f64) -> f64 {
        noise(p + 5.0, lon, lat)
    }

    fn orography(&self, lon: f64, lat: f64) -> f64 {
        20.0 * noise(6.0, lon, lat)
    }
}

fn layers(model: &mut Dycore) -> Result<Vec<[Level; 5]>> {
    model.with_state(|_, fields| {
        let level = |k, field: usize| {
            fields[if fields[field].is_empty() { 0 } else { field }]
                .index_axis(Axis(0), k)
                .to_owned()
        };
        (0..fields[0].len_of(Axis(0)))
            .map(|k| std::array::from_fn(|field| level(k, field)))
            .collect()
    })
}

#[test]
fn the_kernels_follow_the_formulas() -> Result<()> {
    // The transforms have every kind of radix, and air passes up to three cells near the poles.
    let models = [
        (Settings::hydrostatic(8, 4, 2), 1e5),
        (Settings::hydrostatic(24, 13, 3), 1e5),
        (Settings::shallow_water(28, 21), 5e3),
        (Settings::shallow_water(30, 7), 5e3),
    ];
    for (mut settings, column) in models {
        (settings.dt, settings.split, settings.tracers) = (settings.small_step(), 1, 1);
        let start = || Dycore::new(&Comm::solo(), settings, &Rough(column));
        let ground = start()?.orography() * settings.gravity;
        let expected = Sphere::new(settings).small_step(&layers(&mut start()?)?, &ground);
        for cpu in Cpu::available() {
            let mut model = start()?;
            model.fixed.mesh.cpu = cpu;
            model.fixed.filter = super::PolarFilter::new(&model.fixed.mesh);
            model.small_step(0)?;
            model.move_tracers()?;
            model.check()?;
            for (found, expected) in layers(&mut model)?.iter().zip(&expected) {
                for field in (0..5).filter(|&field| field != 1 || settings.levels > 1) {
                    // u has no first row.
                    let error = (&found[field] - &expected[field]).abs();
                    let worst =
                        error.iter().skip(if field == 2 { settings.nlon } else { 0 }).sum::<f64>();
                    let size = expected[field].row(2).abs().sum() * settings.nlat as f64;
                    assert!(
                        worst < 1e-11 * size,
                        "{worst:e} in field {field}, {cpu:?}, {settings:?}"
                    );
                }
            }
        }
    }
    Ok(())
}
