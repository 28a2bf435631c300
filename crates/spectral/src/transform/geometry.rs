//! What jobs need to know of the sphere and of this rank's share of it.

use std::ops::Range;
use std::sync::OnceLock;

use super::pass::BlockLatitudes;
use crate::kernels::series::Series;
use crate::kernels::simd::{Cpu, MAX_LANES};
use crate::kernels::winds::Stencil;
use crate::{GaussianGrid, Layout};

/// Between winds and their vorticity and divergence, for one wavenumber.
pub(super) struct Stencils {
    pub to_winds: Stencil,
    pub from_winds: Stencil,
}

pub(super) struct Geometry {
    pub cpu: Cpu,
    pub radius: f64,
    pub layout: Layout,
    /// How many northern latitudes this rank has, the equator included.
    pairs: usize,
    /// By block.
    pub latitudes: Vec<BlockLatitudes>,
    /// By degree, with zeros for a vector's length beyond the truncation: 1, and the factor that
    /// the Laplacian multiplies by.
    pub ones: Vec<f64>,
    pub laplacians: Vec<f64>,
    /// By wavenumber: where this rank's coefficients start in a spectral array, if it holds them.
    starts: Vec<Option<usize>>,
    /// By wavenumber. They are made when first needed, since scalar transforms need none.
    stencils: Vec<OnceLock<Stencils>>,
}

impl Geometry {
    pub fn new(cpu: Cpu, radius: f64, layout: Layout, grid: &GaussianGrid) -> Self {
        let (truncation, pairs) = (layout.truncation, layout.latitudes.len().div_ceil(2));
        let (mut starts, mut start) = (vec![None; truncation + 1], 0);
        for &m in &layout.wavenumbers {
            starts[m] = Some(start);
            start += truncation + 1 - m;
        }
        let stencils = (0..=truncation).map(|_| Default::default()).collect();
        let (latitudes, ones, laplacians) = Default::default();
        let mut new =
            Self { cpu, radius, layout, pairs, latitudes, ones, laplacians, starts, stencils };
        let by_degree = |value: &dyn Fn(usize) -> f64| {
            (0..=truncation).map(value).chain([0.0; MAX_LANES]).collect()
        };
        (new.ones, new.laplacians) = (by_degree(&|_| 1.0), by_degree(&|n| -new.eigenvalue(n)));
        new.latitudes =
            (0..new.blocks()).map(|block| BlockLatitudes::new(&new, grid, block)).collect();
        new
    }

    pub fn series(&self, m: usize) -> Series {
        Series::new(self.layout.truncation, m, self.cpu.lanes())
    }

    /// Where one of this rank's wavenumbers lies in a spectral array.
    #[inline]
    pub fn coefficients(&self, series: Series) -> Range<usize> {
        let start =
            self.starts[series.m].expect("the engine loads and stores only held wavenumbers");
        start..start + series.count - 1
    }

    #[inline]
    pub fn stencils(&self, series: Series) -> &Stencils {
        self.stencils[series.m].get_or_init(|| Stencils {
            to_winds: Stencil::to_winds(series, self.cpu.lanes(), self.radius),
            from_winds: Stencil::from_winds(series, self.cpu.lanes(), self.radius),
        })
    }

    /// The eigenvalue of minus the Laplacian for degree `n`.
    pub fn eigenvalue(&self, n: usize) -> f64 {
        (n * (n + 1)) as f64 / (self.radius * self.radius)
    }

    /// The number of this rank's blocks of latitudes.
    pub fn blocks(&self) -> usize {
        self.pairs.div_ceil(self.cpu.lanes())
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
