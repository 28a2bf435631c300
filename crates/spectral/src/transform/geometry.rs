//! What jobs need to know of the sphere and of this rank's share of it.

use std::ops::Range;

use crate::kernels::series::Series;
use crate::kernels::winds::Stencil;
use crate::simd::Cpu;
use crate::{GaussianGrid, Layout};

/// For one wavenumber of the process column.
pub(crate) struct Wave {
    pub to_winds: Stencil,
    pub from_winds: Stencil,
}

pub(crate) struct Geometry {
    pub cpu: Cpu,
    pub radius: f64,
    pub layout: Layout,
    /// How many northern latitudes this rank has, the equator included.
    pairs: usize,
    /// 1 / cos(lat) for each of them, with zeros up to a whole block.
    pub secants: Vec<f64>,
    /// By wavenumber: where this rank's coefficients start in a spectral array.
    starts: Vec<usize>,
    /// By wavenumber.
    waves: Vec<Option<Wave>>,
}

impl Geometry {
    /// Stencils are made for `wavenumbers`.
    pub fn new(
        cpu: Cpu,
        radius: f64,
        layout: Layout,
        grid: &GaussianGrid,
        pairs: Range<usize>,
        wavenumbers: &[usize],
    ) -> Self {
        let (lanes, truncation) = (cpu.lanes(), layout.truncation);
        let mut secants: Vec<_> =
            grid.cosines()[pairs.clone()].iter().map(|cosine| cosine.recip()).collect();
        secants.resize(pairs.len().next_multiple_of(lanes), 0.0);
        let (mut starts, mut start) = (vec![0; truncation + 1], 0);
        for &m in &layout.wavenumbers {
            starts[m] = start;
            start += truncation + 1 - m;
        }
        let mut waves: Vec<_> = (0..=truncation).map(|_| None).collect();
        for &m in wavenumbers {
            let series = Series::new(truncation, m, lanes);
            let to_winds = Stencil::to_winds(series, lanes, radius);
            waves[m] =
                Some(Wave { to_winds, from_winds: Stencil::from_winds(series, lanes, radius) });
        }
        Self { cpu, radius, layout, pairs: pairs.len(), secants, starts, waves }
    }

    pub fn series(&self, m: usize) -> Series {
        Series::new(self.layout.truncation, m, self.cpu.lanes())
    }

    /// Where one of this rank's wavenumbers lies in a spectral array.
    #[inline]
    pub fn coefficients(&self, series: Series) -> Range<usize> {
        self.starts[series.m]..self.starts[series.m] + series.count - 1
    }

    #[inline]
    pub fn wave(&self, series: Series) -> &Wave {
        self.waves[series.m].as_ref().expect("the engine asks for its process column's wavenumbers")
    }

    /// The eigenvalue of minus the Laplacian for degree `n`.
    pub fn eigenvalue(&self, n: usize) -> f64 {
        (n * (n + 1)) as f64 / (self.radius * self.radius)
    }

    /// The northern latitudes of a block.
    #[inline]
    pub fn block(&self, block: usize) -> Range<usize> {
        block * self.cpu.lanes()..self.pairs.min((block + 1) * self.cpu.lanes())
    }

    /// The rows of a grid array that hold the `pair`-th northern latitude and its mirror image.
    #[inline]
    pub fn rows(&self, pair: usize) -> [usize; 2] {
        [pair, self.layout.latitudes.len() - 1 - pair]
    }
}
