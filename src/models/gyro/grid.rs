//! The points of phase space, and the geometry of the flux tube.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use spectral::Rings;

use super::{Case, Parameters, Size};

/// The end of the range of speeds, in units of v_t.
const FASTEST: f64 = 4.8;
const ZONAL_KX: f64 = 0.05;

/// The whole grid, which every rank has. A *row* has a value for each theta and, faster, each kx.
#[derive(Clone, Debug)]
pub(super) struct Grid {
    pub parameters: Parameters,
    pub size: Size,
    pub ky: Vec<f64>,
    /// Rising, with zero in the middle.
    pub kx: Vec<f64>,
    /// The kx that are evolved. Turbulence leaves out the lowest of an even count, since a real
    /// field would need its opposite.
    pub active: Range<usize>,
    /// For each mode, the steps in kx by which one turn along the field line shifts it.
    pub shifts: Vec<isize>,
    pub theta: Vec<f64>,
    pub theta_step: f64,
    /// The field strength B at each theta.
    pub field: Vec<f64>,
    /// The weights of the mean over theta, which are proportional to 1/B.
    pub theta_weights: Vec<f64>,
    /// The cosines xi of the pitch angle. They are symmetric about zero.
    pub pitches: Vec<f64>,
    pub pitch_weights: Vec<f64>,
    pub speeds: Vec<f64>,
    /// They include the Maxwellian.
    pub speed_weights: Vec<f64>,
}

impl Grid {
    pub fn new(parameters: &Parameters) -> Self {
        let Parameters { case, size, ky, shear, epsilon, .. } = *parameters;
        // One turn shifts the smallest ky by this many steps. Turbulence gets a nearly square box.
        let steps = if case == Case::Linear { 1.0 } else { (TAU * shear.abs()).round().max(1.0) };
        let kx_step = if shear == 0.0 { ky } else { TAU * shear.abs() * ky / steps };
        let shift = if shear == 0.0 { 0 } else { (steps * shear.signum()) as isize };
        let multiples = match case {
            Case::Linear => 1..2,
            Case::Turbulence | Case::Zonal => 0..size.modes as isize,
        };
        let kx = |index: usize| match case {
            Case::Zonal => ZONAL_KX,
            _ => (index as f64 - (size.radial / 2) as f64) * kx_step,
        };

        let theta_step = TAU / size.orbit as f64;
        let theta: Vec<_> = (0..size.orbit).map(|j| (j as f64 + 0.5) * theta_step - PI).collect();
        let radii = theta.iter().map(|theta| 1.0 + epsilon * theta.cos());
        // The sines of Gaussian latitudes are the Gauss-Legendre points.
        let [pitch, energy] = [size.pitch, size.energy]
            .map(|points| Rings::gaussian(1, points).expect("the size has been checked"));
        let speeds: Vec<_> = energy.sines().iter().map(|x| 0.5 * FASTEST * (1.0 - x)).collect();
        let maxwellian = |(v, weight): (&f64, &f64)| weight * v * v * (-0.5 * v * v).exp();
        Self {
            parameters: *parameters,
            size,
            ky: multiples.clone().map(|multiple| multiple as f64 * ky).collect(),
            kx: (0..size.radial).map(kx).collect(),
            active: usize::from(case == Case::Turbulence && size.radial % 2 == 0)..size.radial,
            shifts: multiples.map(|multiple| multiple * shift).collect(),
            field: radii.clone().map(f64::recip).collect(),
            theta_weights: normalized(radii),
            theta,
            theta_step,
            pitches: pitch.sines().to_vec(),
            pitch_weights: normalized(pitch.weights().iter().copied()),
            speed_weights: normalized(speeds.iter().zip(energy.weights()).map(maxwellian)),
            speeds,
        }
    }

    /// The indices of theta and kx along a row.
    pub fn row(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let Size { orbit, radial, .. } = self.size;
        (0..orbit).flat_map(move |theta| (0..radial).map(move |kx| (theta, kx)))
    }

    /// The local radial wavenumber k = kx + s theta ky.
    pub fn radial_wavenumber(&self, mode: usize, (theta, kx): (usize, usize)) -> f64 {
        self.kx[kx] + self.parameters.shear * self.theta[theta] * self.ky[mode]
    }

    /// The row of ky cos(theta) + k sin(theta), which is the drift frequency over v²(1 + xi²)/2.
    pub fn drifts(&self, mode: usize) -> impl Iterator<Item = f64> {
        self.row().map(move |at| {
            let (sine, cosine) = self.theta[at.0].sin_cos();
            self.ky[mode] * cosine + self.radial_wavenumber(mode, at) * sine
        })
    }

    /// The gyro-average J.
    pub fn bessel(&self, [mode, speed, pitch]: [usize; 3], at: (usize, usize)) -> f64 {
        let (ky, k, xi) = (self.ky[mode], self.radial_wavenumber(mode, at), self.pitches[pitch]);
        let across = ((ky * ky + k * k) * (1.0 - xi * xi)).sqrt();
        libm::j0(across * self.speeds[speed] / self.field[at.0])
    }

    /// The first of two pitch angles that share their J.
    pub fn folded(&self, pitch: usize) -> usize {
        pitch.min(self.size.pitch - 1 - pitch)
    }

    /// The matrix, row by row, that expands values at the pitch angles in Legendre polynomials and
    /// replaces P_l by `image(l, xi, P_l(xi), P_(l-1)(xi))`.
    pub fn pitch_matrix(&self, image: impl Fn(f64, f64, f64, f64) -> f64) -> Vec<f64> {
        let count = self.size.pitch;
        let (mut matrix, mut below, mut now) =
            (vec![0.0; count * count], vec![0.0; count], vec![1.0; count]);
        for degree in (0..count).map(|degree| degree as f64) {
            for (i, row) in matrix.chunks_exact_mut(count).enumerate() {
                let image = (2.0 * degree + 1.0) * image(degree, self.pitches[i], now[i], below[i]);
                for ((entry, weight), value) in row.iter_mut().zip(&self.pitch_weights).zip(&now) {
                    *entry += image * weight * value;
                }
            }
            for ((below, now), xi) in below.iter_mut().zip(&mut now).zip(&self.pitches) {
                let next = ((2.0 * degree + 1.0) * xi * *now - degree * *below) / (degree + 1.0);
                (*below, *now) = (*now, next);
            }
        }
        matrix
    }
}

fn normalized(weights: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let sum: f64 = weights.clone().sum();
    weights.map(|weight| weight / sum).collect()
}
