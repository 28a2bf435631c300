//! The two parts of a wind, and its energy by scale.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3};

use super::Transform;
use crate::{Complex, Result};

/// A wind as `k x grad(psi) + grad(chi)`, in this rank's grid arrays.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Helmholtz {
    /// psi, whose Laplacian is the vorticity. Its mean is zero.
    pub stream_function: Array3<f64>,
    /// chi, whose Laplacian is the divergence. Its mean is zero.
    pub velocity_potential: Array3<f64>,
    /// The eastward and the northward component of the part with no divergence.
    pub rotational: [Array3<f64>; 2],
    /// The same of the part with no vorticity.
    pub divergent: [Array3<f64>; 2],
}

impl Transform {
    /// Collective. Splits a wind into its rotational and divergent parts. They add up to the wind
    /// as the truncation leaves it.
    pub fn helmholtz(
        &mut self,
        u: ArrayView3<'_, f64>,
        v: ArrayView3<'_, f64>,
    ) -> Result<Helmholtz> {
        let [mut vorticity, mut divergence, zeros] = [(); 3].map(|()| self.spectral_zeros());
        self.vector_analysis(u, v, vorticity.view_mut(), divergence.view_mut())?;
        let mut wind = |vorticity: &Array2<Complex>, divergence: &Array2<Complex>| {
            let [mut u, mut v] = [(); 2].map(|()| self.grid_zeros());
            self.vector_synthesis(vorticity.view(), divergence.view(), u.view_mut(), v.view_mut())
                .map(|()| [u, v])
        };
        let (rotational, divergent) = (wind(&vorticity, &zeros)?, wind(&zeros, &divergence)?);
        let mut potential = |mut laplacian: Array2<Complex>| {
            let mut field = self.grid_zeros();
            self.inverse_laplacian(laplacian.view_mut())?;
            self.synthesis(laplacian.view(), field.view_mut()).map(|()| field)
        };
        let (stream_function, velocity_potential) = (potential(vorticity)?, potential(divergence)?);
        Ok(Helmholtz { stream_function, velocity_potential, rotational, divergent })
    }

    /// Collective. The kinetic energy per unit mass in m^2/s^2, as `[level, degree]`, on every
    /// rank. A level's sum is the mean of `(u^2 + v^2) / 2`.
    pub fn kinetic_energy_spectrum(
        &self,
        vorticity: ArrayView2<'_, Complex>,
        divergence: ArrayView2<'_, Complex>,
    ) -> Result<Array2<f64>> {
        let mut energy = self.power_spectrum(vorticity)? + self.power_spectrum(divergence)?;
        for ((_, n), value) in energy.indexed_iter_mut() {
            *value *= if n == 0 { 0.0 } else { self.radius().powi(2) / (2 * n * (n + 1)) as f64 };
        }
        Ok(energy)
    }
}
