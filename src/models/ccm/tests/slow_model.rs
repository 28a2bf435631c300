//! The whole model on one rank, with plain transforms, dense matrices and whole arrays.

use std::f64::consts::TAU;

use commlayer::Comm;
use spectral::ndarray::{Array1, Array2, Array3, Axis, s};
use spectral::{Complex, Problem, Settings, Transform};

use super::{slow_moisture, slow_radiation};
use crate::models::air::initial_tracer;
use crate::models::ccm::{Case, Fields, Parameters, Physics};

type Grid = Array3<f64>;
type Spectrum = Array2<Complex>;

const R: f64 = 287.0;
const KAPPA: f64 = R / 1004.5;
const TR: f64 = 300.0;

/// Vorticity, divergence, temperature and ln ps, which is repeated on every level; and the tracers.
#[derive(Clone)]
struct Time([Spectrum; 4], Vec<Grid>);

pub struct SlowModel {
    transform: Transform,
    parameters: Parameters,
    sigma: Array1<f64>,
    h: Array2<f64>,
    ground: Spectrum,
    old: Time,
    now: Time,
    heating: Grid,
    first_means: Vec<f64>,
    steps: u64,
}

impl SlowModel {
    pub fn new(comm: &Comm, problem: Problem, parameters: Parameters) -> Self {
        let (Parameters { case, planet, .. }, levels) = (parameters, problem.levels());
        let mut t =
            Transform::with_radius(comm, problem, &Settings::default(), planet.radius).unwrap();
        let sigma = Array1::from_shape_fn(levels, |k| (k as f64 + 0.5) / levels as f64);
        let h =
            |k: usize| sigma.get(k + 1).map_or(-sigma[k].ln(), |next| (next / sigma[k]).ln() / 2.0);
        let h = Array2::from_shape_fn((levels, levels), |(k, j)| match j {
            _ if j == k => h(k),
            _ if j > k => h(j) + h(j - 1),
            _ => 0.0,
        });
        let u = t.grid_from_fn(|k, lon, lat| case.wind(planet, sigma[k], lon, lat));
        let temperature = t.grid_from_fn(|k, _, lat| case.temperature(planet, sigma[k], lat));
        let ground = t.grid_from_fn(|_, _, lat| case.surface_geopotential(planet, lat));
        let tracer = |i| t.grid_from_fn(|k, lon, lat| initial_tracer(i, sigma[k], lon, lat));
        let (tracers, zeros) = ((0..parameters.tracers).map(tracer).collect(), t.grid_zeros());
        let (z, d) = curl_and_divergence(&mut t, &u, &zeros);
        let (temperature, p) =
            (analyze(&mut t, &temperature), analyze(&mut t, &(&zeros + 1e5f64.ln())));
        let now = Time([z, d, temperature, p], tracers);
        let first_means = now.1.iter().map(|q| mean_ratio(&mut t, &now.0[3], q)).collect();
        let (ground, old) = (analyze(&mut t, &ground), now.clone());
        Self {
            transform: t,
            parameters,
            sigma,
            h,
            ground,
            old,
            now,
            heating: zeros,
            first_means,
            steps: 0,
        }
    }

    pub fn step(&mut self) {
        let Parameters { dt, asselin, physics, radiation_every, .. } = self.parameters;
        if physics == Physics::Radiation && self.steps.is_multiple_of(radiation_every) {
            self.radiate();
        }
        if self.steps == 0 {
            self.now = self.new_time(dt / 2.0);
            self.now = self.new_time(dt);
        } else {
            let new = self.new_time(2.0 * dt);
            let mut middle = std::mem::replace(&mut self.now, new);
            for ((middle, old), new) in middle.0.iter_mut().zip(&self.old.0).zip(&self.now.0) {
                *middle = &*middle + (old + new - &*middle * 2.0) * asselin;
            }
            self.old = middle;
        }
        self.steps += 1;
    }

    pub fn fields(&mut self) -> Fields {
        let (t, Time([z, d, temperature, p], tracers)) = (&mut self.transform, &self.now);
        let (mut u, mut v) = (t.grid_zeros(), t.grid_zeros());
        t.vector_synthesis(z.view(), d.view(), u.view_mut(), v.view_mut()).unwrap();
        let ground = synthesize(t, &self.ground).index_axis_move(Axis(0), 0);
        Fields {
            u,
            v,
            temperature: synthesize(t, temperature),
            surface_pressure: synthesize(t, p).index_axis_move(Axis(0), 0).exp(),
            orography: ground / self.parameters.planet.gravity,
            tracers: tracers.clone(),
        }
    }

    fn radiate(&mut self) {
        let (fields, grid) = (self.fields(), self.transform.grid());
        let hour_angle = TAU * self.steps as f64 * self.parameters.dt / 86400.0;
        for ((j, i), &ps) in fields.surface_pressure.indexed_iter() {
            let mu = -grid.cosines()[j] * (grid.longitudes()[i] + hour_angle).cos();
            let column = fields.temperature.slice(s![.., j, i]).to_vec();
            let heating = slow_radiation::heating(&column, ps, mu, self.parameters.planet.gravity);
            self.heating.slice_mut(s![.., j, i]).assign(&Array1::from(heating));
        }
    }

    /// The explicit tendencies of z, d, T and P, and the winds u, v and d sigma/dt.
    fn tendencies(&mut self) -> ([Spectrum; 4], [Grid; 3]) {
        let Fields { u, v, temperature, surface_pressure: ps, .. } = self.fields();
        let (t, levels) = (&mut self.transform, self.sigma.len());
        let (z, d) = (synthesize(t, &self.now.0[0]), synthesize(t, &self.now.0[1]));
        let (mut px, mut py) = (t.grid_zeros(), t.grid_zeros());
        t.gradient(self.now.0[3].view(), px.view_mut(), py.view_mut()).unwrap();
        let eta = z + t.grid_from_fn(|_, _, lat| 2.0 * self.parameters.planet.rotation * lat.sin());
        let (ta, a) = (&temperature - TR, &u * &px + &v * &py);
        let (c, count) = (&d + &a, levels as f64);
        let w = |k: usize| {
            let above = c.slice(s![..k, .., ..]).sum_axis(Axis(0));
            (c.mean_axis(Axis(0)).unwrap() * k as f64 - above) / count * f64::from(k < levels)
        };
        let w: Vec<_> = (0..=levels).map(w).collect();
        let advect = |x: &Grid| {
            Grid::from_shape_fn(x.dim(), |(k, j, i)| {
                let flux = |k: usize| match (1..levels).contains(&k) {
                    true => w[k][[j, i]] * (x[[k, j, i]] - x[[k - 1, j, i]]),
                    false => 0.0,
                };
                count / 2.0 * (flux(k + 1) + flux(k))
            })
        };
        let h_transposed = |x: &Grid| {
            Grid::from_shape_fn(x.dim(), |(k, j, i)| {
                (0..levels).map(|l| self.h[[l, k]] * x[[l, j, i]]).sum()
            })
        };
        let f = [&eta * &v - advect(&u) - R * &ta * &px, -&eta * &u - advect(&v) - R * &ta * &py];
        let conversion = &temperature * (&a - h_transposed(&c)) + TR * h_transposed(&d);
        let mut b = &ta * &d - advect(&temperature) + KAPPA * conversion + &self.heating;
        if self.parameters.case == Case::HeldSuarez {
            for ((k, j, i), b) in b.indexed_iter_mut() {
                let (p, (s, c)) =
                    (self.sigma[k] * ps[[j, i]] / 1e5, t.grid().latitudes()[j].sin_cos());
                let target =
                    ((315.0 - 60.0 * s * s - 10.0 * c * c * p.ln()) * p.powf(KAPPA)).max(200.0);
                let rate = 1.0 / 40.0 + (0.25 - 1.0 / 40.0) * boundary(self.sigma[k]) * c.powi(4);
                *b += (target - temperature[[k, j, i]]) * rate / 86400.0;
            }
        }
        let (curl, divergence) = curl_and_divergence(t, &f[0], &f[1]);
        let mut energy = analyze(t, &((&u * &u + &v * &v) / 2.0));
        t.laplacian(energy.view_mut()).unwrap();
        let warming = analyze(t, &b) - curl_and_divergence(t, &(&ta * &u), &(&ta * &v)).1;
        let mean_a = times(&Array2::from_elem((levels, levels), 1.0 / count), &analyze(t, &a));
        let w = Grid::from_shape_fn(u.dim(), |(k, j, i)| (w[k][[j, i]] + w[k + 1][[j, i]]) / 2.0);
        ([curl, divergence - energy, warming, -mean_a], [u, v, w])
    }

    fn new_time(&mut self, t: f64) -> Time {
        let ([dz, dd, dt, dp], [u, v, w]) = self.tendencies();
        let (Time([z, d, temperature, p], tracers), transform) = (&self.old, &mut self.transform);
        let (levels, a) = (self.sigma.len(), transform.radius());
        let l: Array1<f64> =
            transform.layout().modes().map(|(_, n)| (n * (n + 1)) as f64 / (a * a)).collect();
        let mean = Array2::from_elem((levels, levels), 1.0 / levels as f64);
        let cooling = &self.h.t() * (t / 2.0 * KAPPA * TR);
        let t1 = temperature + dt * t - times(&cooling, d);
        let p1 = p + dp * t - times(&mean, d) * (t / 2.0);
        let geopotential =
            (times(&self.h, &(temperature + &t1)) + (p + &p1) * TR) * (R / 2.0) + &self.ground;
        let mut d = d + (dd + geopotential * &l) * t;
        let waves = (KAPPA * self.h.dot(&self.h.t()) + &mean) * (t * t / 4.0 * R * TR);
        for (mut column, &l) in d.columns_mut().into_iter().zip(&l) {
            let solved = inverse(Array2::eye(levels) + &waves * l).mapv(Complex::from).dot(&column);
            column.assign(&solved);
        }
        let (temperature, p) = (t1 - times(&cooling, &d), p1 - times(&mean, &d) * (t / 2.0));
        let (del4, friction) =
            (self.parameters.del4, f64::from(self.parameters.case == Case::HeldSuarez));
        let divisor = Array2::from_shape_fn(d.dim(), |(k, i)| {
            let diffusion = if l[i] > 0.0 { del4 * (l[i] * l[i] - 4.0 / a.powi(4)) } else { 0.0 };
            1.0 + t * (diffusion + friction * boundary(self.sigma[k]) / 86400.0)
        });
        let carry = |(q, first): (&Grid, &f64)| {
            let q = slow_moisture::transport(transform.grid(), q, [&u, &v, &w], t, a);
            &q * (first / mean_ratio(transform, &p, &q))
        };
        let tracers = tracers.iter().zip(&self.first_means).map(carry).collect();
        Time(
            [(z + dz * t) / &divisor, d / &divisor, temperature / (1.0 + t * del4 * &l * &l), p],
            tracers,
        )
    }
}

fn boundary(sigma: f64) -> f64 {
    ((sigma - 0.7) / 0.3).max(0.0)
}

fn times(matrix: &Array2<f64>, field: &Spectrum) -> Spectrum {
    matrix.mapv(Complex::from).dot(field)
}

fn synthesize(t: &mut Transform, coefficients: &Spectrum) -> Grid {
    let mut field = t.grid_zeros();
    t.synthesis(coefficients.view(), field.view_mut()).unwrap();
    field
}

fn analyze(t: &mut Transform, field: &Grid) -> Spectrum {
    let mut coefficients = t.spectral_zeros();
    t.analysis(field.view(), coefficients.view_mut()).unwrap();
    coefficients
}

fn curl_and_divergence(t: &mut Transform, u: &Grid, v: &Grid) -> (Spectrum, Spectrum) {
    let (mut curl, mut divergence) = (t.spectral_zeros(), t.spectral_zeros());
    t.vector_analysis(u.view(), v.view(), curl.view_mut(), divergence.view_mut()).unwrap();
    (curl, divergence)
}

fn mean_ratio(t: &mut Transform, log_pressure: &Spectrum, q: &Grid) -> f64 {
    let weights = Array1::from(t.grid().weights().to_vec()).insert_axis(Axis(1));
    let air = synthesize(t, log_pressure).exp() * weights;
    (&air * q).sum() / air.sum()
}

/// Gauss-Jordan elimination in place. A symmetric positive definite matrix needs no pivoting.
fn inverse(mut matrix: Array2<f64>) -> Array2<f64> {
    for pivot in 0..matrix.nrows() {
        let scale = 1.0 / std::mem::replace(&mut matrix[[pivot, pivot]], 1.0);
        let pivot_row = &matrix.row(pivot) * scale;
        for mut row in matrix.rows_mut() {
            let factor = std::mem::take(&mut row[pivot]);
            row.scaled_add(-factor, &pivot_row);
        }
        matrix.row_mut(pivot).assign(&pivot_row);
    }
    matrix
}
