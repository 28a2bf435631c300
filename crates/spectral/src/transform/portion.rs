//! What jobs need to know of the sphere and of this rank's share of it.

use std::ops::Range;
use std::sync::OnceLock;

use super::pass::BlockLatitudes;
use crate::kernels::legendre::Direction;
use crate::kernels::series::Series;
use crate::kernels::simd::{MAX_LANES, Vectors};
use crate::kernels::winds::Stencil;
use crate::parallel::Budgets;
use crate::{Layout, Rings};

pub(super) struct Portion {
    pub vectors: Vectors,
    pub budgets: Budgets,
    pub radius: f64,
    pub layout: Layout,
    /// How many northern latitudes this rank has, the equator included.
    pairs: usize,
    /// The last two axes of a grid array.
    pub plane: [usize; 2],
    /// For each of this rank's rings: where its points start on those axes.
    pub places: Vec<[usize; 2]>,
    /// Whether rows are in the order of `lanes`.
    pub has_lanes: bool,
    /// By block, if a pass can run.
    pub latitudes: Vec<BlockLatitudes>,
    /// By degree, with zeros for a vector's length beyond the truncation: 1, and the factor that
    /// the Laplacian multiplies by.
    pub ones: Vec<f64>,
    pub laplacians: Vec<f64>,
    /// By wavenumber: where this rank's coefficients start in a spectral array, if it holds them.
    starts: Vec<Option<usize>>,
    /// `[wavenumber][direction][plain or adjoint]`. Each is made when it is first needed.
    stencils: Vec<[[OnceLock<Stencil>; 2]; 2]>,
}

impl Portion {
    pub fn new(
        (vectors, budgets): (Vectors, Budgets),
        radius: f64,
        layout: Layout,
        grid: &Rings,
    ) -> Self {
        let (truncation, pairs) = (layout.truncation, layout.latitudes.len().div_ceil(2));
        let (mut starts, mut start) = (vec![None; truncation + 1], 0);
        for &m in &layout.wavenumbers {
            starts[m] = Some(start);
            start += truncation + 1 - m;
        }
        let stencils = (0..=truncation).map(|_| Default::default()).collect();
        let (latitudes, ones, laplacians) = Default::default();
        let (plane, has_lanes, mut end) = (layout.plane(), grid.is_full_gaussian(truncation), 0);
        let place = |(row, span): (usize, &Range<usize>)| {
            end += span.len();
            if layout.is_rectangular { [row, 0] } else { [0, end - span.len()] }
        };
        let places = layout.spans.iter().enumerate().map(place).collect();
        let mut new = Self {
            vectors,
            budgets,
            radius,
            layout,
            pairs,
            plane,
            places,
            has_lanes,
            latitudes,
            ones,
            laplacians,
            starts,
            stencils,
        };
        let by_degree = |value: &dyn Fn(usize) -> f64| {
            (0..=truncation).map(value).chain([0.0; MAX_LANES]).collect()
        };
        (new.ones, new.laplacians) = (by_degree(&|_| 1.0), by_degree(&|n| -new.eigenvalue(n)));
        let blocks = (0..new.blocks()).filter(|_| has_lanes);
        new.latitudes = blocks.map(|block| BlockLatitudes::new(&new, grid, block)).collect();
        new
    }

    pub fn series(&self, m: usize) -> Series {
        Series::new(self.layout.truncation, m, self.vectors)
    }

    /// Where one of this rank's wavenumbers lies in a spectral array.
    #[inline]
    pub fn coefficients(&self, series: Series) -> Range<usize> {
        let start =
            self.starts[series.m].expect("the engine loads and stores only held wavenumbers");
        start..start + series.count - 1
    }

    #[inline]
    pub fn stencil(&self, series: Series, direction: Direction, is_adjoint: bool) -> &Stencil {
        self.stencils[series.m][direction as usize][usize::from(is_adjoint)]
            .get_or_init(|| Stencil::new(series, self.vectors, self.radius, direction, is_adjoint))
    }

    /// The eigenvalue of minus the Laplacian for degree `n`.
    pub fn eigenvalue(&self, n: usize) -> f64 {
        (n * (n + 1)) as f64 / (self.radius * self.radius)
    }

    /// The number of this rank's blocks of latitudes.
    pub fn blocks(&self) -> usize {
        self.pairs.div_ceil(self.vectors.lanes())
    }

    /// The northern latitudes of a block.
    #[inline]
    pub fn block(&self, block: usize) -> Range<usize> {
        block * self.vectors.lanes()..self.pairs.min((block + 1) * self.vectors.lanes())
    }

    /// The rows of a grid array that hold the `pair`-th northern latitude and its mirror image.
    #[inline]
    pub fn rows(&self, pair: usize) -> [usize; 2] {
        [pair, self.layout.latitudes.len() - 1 - pair]
    }
}
