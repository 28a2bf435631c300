//! What the cases report. Each value has the same bits on any process grid.

use spectral::Complex;

use super::parameters::ZONAL_TIMES;
use super::{Case, Gyro};
use crate::Result;

/// The means over space that measure turbulence.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transport {
    /// The mean of <(v²/2) h d(J phi)/dy>.
    pub heat_flux: f64,
    /// The mean of `<g h>/2`, which the nonlinear term conserves.
    pub free_energy: f64,
}

/// The mode that the potential is closest to: phi goes as exp((growth_rate - i frequency) t).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Eigenmode {
    /// In v_t/R.
    pub growth_rate: f64,
    /// In v_t/R.
    pub frequency: f64,
    /// The part of d(phi)/dt that this mode does not explain, relative to the part that it does.
    /// It falls towards zero as the fastest mode stands out.
    pub misfit: f64,
}

impl Gyro {
    /// Collective. The heat flux and the free energy.
    pub fn transport(&self) -> Result<Transport> {
        let (grid, size, row) = (&self.grid, self.grid.size, self.grid.size.row());
        // Each block has a place of its own, so the sum over the ranks only adds zeros.
        let mut terms = vec![[0.0; 2]; size.modes * size.energy];
        for (block, g) in self.g.chunks_exact(size.block()).enumerate() {
            let (mode, speed) = self.blocks.get(block);
            let phi = &self.field.potential[(mode - self.blocks.modes.start) * 2 * row..];
            let [mut flux, mut energy] = [0.0; 2];
            for (pitch, g) in g.chunks_exact(2 * row).enumerate() {
                let bessel = self.bessel.row(grid, block, pitch);
                for (at, (theta, _)) in grid.row().enumerate() {
                    let weight = grid.pitch_weights[pitch] * grid.theta_weights[theta];
                    let g = Complex::new(g[at], g[row + at]);
                    let product = g * Complex::new(phi[at], -phi[row + at]) * bessel[at];
                    flux += weight * product.im;
                    energy += weight * (g.norm_sqr() + product.re);
                }
            }
            // A mode with ky > 0 also stands for its opposite.
            let (ky, v) = (grid.ky[mode], grid.speeds[speed]);
            let weight = grid.speed_weights[speed] * if ky > 0.0 { 1.0 } else { 0.5 };
            terms[mode * size.energy + speed] = [weight * ky * v * v * flux, weight * energy];
        }
        let terms = self.comm.reduce_each(terms.as_flattened(), |a, b| a + b)?;
        let [heat_flux, free_energy] = [0, 1].map(|which| terms[which..].iter().step_by(2).sum());
        Ok(Transport { heat_flux, free_energy })
    }

    /// Collective. The growth rate and the frequency, in the case `linear`.
    pub fn eigenmode(&mut self) -> Result<Option<Eigenmode>> {
        if self.grid.parameters.case != Case::Linear {
            return Ok(None);
        }
        // A first stage that is one unit long adds exactly d(phi)/dt to the potential.
        let now = self.field.potential.clone();
        self.stage(0, 1.0)?;
        let later = std::mem::replace(&mut self.field.potential, now);
        let row = self.grid.size.row();
        let complex = |rows: &[f64], at: usize| Complex::new(rows[at], rows[row + at]);
        let pairs = (0..row).map(|at| {
            let phi = complex(&self.field.potential, at);
            (phi, complex(&later, at) - phi)
        });
        let norm: f64 = pairs.clone().map(|(phi, _)| phi.norm_sqr()).sum();
        let rate = pairs.clone().map(|(phi, change)| phi.conj() * change).sum::<Complex>() / norm;
        let rest: f64 = pairs.map(|(phi, change)| (change - rate * phi).norm_sqr()).sum();
        let misfit = (rest / norm).sqrt() / rate.norm();
        Ok(Some(Eigenmode { growth_rate: rate.re, frequency: -rate.im, misfit }))
    }

    /// In the case `zonal`, once it has reached t = 60: the mean of the zonal potential from t = 30
    /// to 60, over its first value.
    pub fn residual(&self) -> Option<f64> {
        let [first, sum, count] = self.zonal;
        (count > 0.0 && self.time() + self.dt > ZONAL_TIMES[1]).then(|| sum / count / first)
    }
}
