//! The compiled part of the Python module. It converts arrays and errors, and holds no algorithm.
//!
//! `python/halospec/__init__.py` gives it arrays with one leading axis, and `_native.pyi` has its types.

mod plans;

use std::sync::Arc;

use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArray3};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use numpy::{PyReadwriteArray2, PyReadwriteArray3};
use plans::Request;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use spectral::num_complex::Complex;
use spectral::{Convention, Cutoff, Error, Normalization, Precision, Problem, Real, Rings};

fn raise(error: Error) -> PyErr {
    match error {
        Error::Comm(cause) => PyRuntimeError::new_err(cause.to_string()),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// A truncation on a grid.
#[pyclass(frozen, module = "halospec._native")]
struct Plan {
    request: Arc<Request>,
    problem: Problem,
    /// Dropped after `request`.
    _collector: Collector,
}

/// Frees the transforms of a plan as soon as the plan is gone.
struct Collector;

impl Drop for Collector {
    fn drop(&mut self) {
        plans::collect();
    }
}

type Spectra<'py> = PyReadonlyArray2<'py, Complex<f64>>;
type Table<'py> = Bound<'py, PyArray2<f64>>;

#[pymethods]
impl Plan {
    #[new]
    fn new(
        problem: &str,
        ring_lengths: Option<Vec<usize>>,
        cutoff: Option<&str>,
        radius: f64,
        threads: usize,
        iterations: usize,
    ) -> PyResult<Self> {
        let problem: Problem = problem.parse().map_err(raise)?;
        let rings =
            ring_lengths.map_or_else(|| problem.rings(), |all| Rings::reduced_gaussian(&all));
        let rings = match (rings.map_err(raise)?, cutoff) {
            (rings, None) => rings,
            (rings, Some("linear")) => rings.with_cutoff(Cutoff::Linear),
            (rings, Some("cubic")) => rings.with_cutoff(Cutoff::Cubic),
            _ => return Err(PyValueError::new_err("cutoff must be 'linear', 'cubic' or None")),
        };
        let request =
            Request { truncation: problem.truncation(), rings, radius, threads, iterations };
        Ok(Self { request: Arc::new(request), problem, _collector: Collector })
    }

    #[getter]
    fn truncation(&self) -> usize {
        self.request.truncation
    }

    #[getter]
    fn grid_shape(&self) -> (usize, usize) {
        self.request.rings.shape().into()
    }

    /// The longitudes and the latitudes of all points, in radians.
    fn points<'py>(&self, py: Python<'py>) -> [Bound<'py, PyArray1<f64>>; 2] {
        [0, 1].map(|axis| PyArray1::from_iter(py, self.request.rings.points().map(|at| at[axis])))
    }

    /// The share of the sphere that each point stands for.
    fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let rings = self.request.rings.weights().iter().zip(self.request.rings.lengths());
        PyArray1::from_iter(
            py,
            rings.flat_map(|(weight, &n)| std::iter::repeat_n(weight / n as f64, n)),
        )
    }

    fn to_grid(
        &self,
        spectra: &Bound<'_, PyAny>,
        fields: &Bound<'_, PyAny>,
        is_single: bool,
        is_adjoint: bool,
    ) -> PyResult<()> {
        let run = if is_single { Self::synthesize::<f32> } else { Self::synthesize::<f64> };
        run(self, spectra, fields, is_adjoint)
    }

    fn to_spectra(
        &self,
        fields: &Bound<'_, PyAny>,
        spectra: &Bound<'_, PyAny>,
        is_single: bool,
        is_adjoint: bool,
    ) -> PyResult<()> {
        let run = if is_single { Self::analyze::<f32> } else { Self::analyze::<f64> };
        run(self, fields, spectra, is_adjoint)
    }

    /// The power spectrum of one field, or the kinetic energy of a vorticity and a divergence.
    fn spectrum<'py>(
        &self,
        py: Python<'py>,
        a: Spectra,
        b: Option<Spectra>,
    ) -> PyResult<Table<'py>> {
        let (a, b) = (a.as_array(), b.as_ref().map(|b| b.as_array()));
        let table = self.detached(py, a.nrows(), Precision::F64, |transform| match b {
            None => transform.power_spectrum(a),
            Some(b) => transform.kinetic_energy_spectrum(a, b),
        });
        Ok(table?.into_pyarray(py))
    }

    /// The stream function, the velocity potential, the rotational wind and the divergent wind.
    fn helmholtz<'py>(
        &self,
        py: Python<'py>,
        u: PyReadonlyArray3<f64>,
        v: PyReadonlyArray3<f64>,
    ) -> PyResult<Vec<Bound<'py, PyArray3<f64>>>> {
        let (u, v) = (u.as_array(), v.as_array());
        let parts = self.detached(py, u.shape()[0], Precision::F64, |t| t.helmholtz(u, v))?;
        let potentials = [parts.stream_function, parts.velocity_potential].into_iter();
        let all = potentials.chain(parts.rotational).chain(parts.divergent);
        Ok(all.map(|field| field.into_pyarray(py)).collect())
    }

    /// What each coefficient is multiplied by to be that of orthonormal harmonics with the phase.
    fn orthonormal_factors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let theirs =
            Convention { normalization: Normalization::Orthonormal, condon_shortley: true };
        let ones = vec![Complex::ONE; self.problem.coefficients()];
        let factors = theirs.export_complex(self.problem, &ones).map_err(raise)?;
        Ok(PyArray1::from_iter(py, factors.into_iter().map(|factor| factor.re)))
    }

    fn export_real<'py>(
        &self,
        ours: PyReadonlyArray1<'py, Complex<f64>>,
        is_schmidt: bool,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let theirs = real(is_schmidt).export_real(self.problem, &ours.as_array().to_vec());
        Ok(theirs.map_err(raise)?.into_pyarray(ours.py()))
    }

    fn import_real<'py>(
        &self,
        theirs: PyReadonlyArray3<'py, f64>,
        is_schmidt: bool,
    ) -> PyResult<Bound<'py, PyArray1<Complex<f64>>>> {
        let ours = real(is_schmidt).import_real(self.problem, theirs.as_array());
        Ok(ours.map_err(raise)?.into_pyarray(theirs.py()))
    }
}

fn real(is_schmidt: bool) -> Convention {
    let normalization = if is_schmidt { Normalization::Schmidt } else { Normalization::FourPi };
    Convention { normalization, condon_shortley: false }
}

impl Plan {
    /// Calls `work` with a transform, while other Python threads run.
    fn detached<R: Send>(
        &self,
        py: Python<'_>,
        levels: usize,
        precision: Precision,
        work: impl FnOnce(&mut spectral::Transform) -> spectral::Result<R> + Send,
    ) -> PyResult<R> {
        py.detach(|| plans::with(&self.request, levels, precision, work)).map_err(raise)
    }

    /// A synthesis, or the adjoint of an analysis. Both arguments are lists of one array or two.
    fn synthesize<R: Real + Element>(
        &self,
        spectra: &Bound<'_, PyAny>,
        fields: &Bound<'_, PyAny>,
        is_adjoint: bool,
    ) -> PyResult<()>
    where
        Complex<R>: Element,
    {
        let from: Vec<PyReadonlyArray2<Complex<R>>> = spectra.extract()?;
        let mut to: Vec<PyReadwriteArray3<R>> = fields.extract()?;
        let from = Vec::from_iter(from.iter().map(|array| array.as_array()));
        let mut to = Vec::from_iter(to.iter_mut().map(|array| array.as_array_mut()));
        let levels = from.first().map_or(0, |array| array.nrows());
        self.detached(spectra.py(), levels, R::PRECISION, |t| match (&from[..], &mut to[..]) {
            (&[a], [f]) if is_adjoint => t.adjoint_analysis(a, f.view_mut()),
            (&[a], [f]) => t.synthesis(a, f.view_mut()),
            (&[z, d], [u, v]) if is_adjoint => {
                t.adjoint_vector_analysis(z, d, u.view_mut(), v.view_mut())
            }
            (&[z, d], [u, v]) => t.vector_synthesis(z, d, u.view_mut(), v.view_mut()),
            _ => Err(unpaired()),
        })
    }

    /// An analysis, or the adjoint of a synthesis.
    fn analyze<R: Real + Element>(
        &self,
        fields: &Bound<'_, PyAny>,
        spectra: &Bound<'_, PyAny>,
        is_adjoint: bool,
    ) -> PyResult<()>
    where
        Complex<R>: Element,
    {
        let from: Vec<PyReadonlyArray3<R>> = fields.extract()?;
        let mut to: Vec<PyReadwriteArray2<Complex<R>>> = spectra.extract()?;
        let from = Vec::from_iter(from.iter().map(|array| array.as_array()));
        let mut to = Vec::from_iter(to.iter_mut().map(|array| array.as_array_mut()));
        let levels = to.first().map_or(0, |array| array.nrows());
        self.detached(fields.py(), levels, R::PRECISION, |t| match (&from[..], &mut to[..]) {
            (&[f], [a]) if is_adjoint => t.adjoint_synthesis(f, a.view_mut()),
            (&[f], [a]) => t.analysis(f, a.view_mut()),
            (&[u, v], [z, d]) if is_adjoint => {
                t.adjoint_vector_synthesis(u, v, z.view_mut(), d.view_mut())
            }
            (&[u, v], [z, d]) => t.vector_analysis(u, v, z.view_mut(), d.view_mut()),
            _ => Err(unpaired()),
        })
    }
}

fn unpaired() -> Error {
    Error::Invalid("a transform takes one array of each kind, or two of each".into())
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("EARTH_RADIUS", spectral::EARTH_RADIUS)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Plan>()
}
