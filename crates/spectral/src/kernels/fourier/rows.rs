//! What the engine asks of the Fourier transform of a grid.

use super::cell_row::{CellRow, CellRowMut};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;

/// Which row is being transformed.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub block: usize,
    /// Whether it is a component of a vector.
    pub is_vector: bool,
    /// A vector that each ring's coefficients are multiplied by.
    pub scale: &'a [f64],
}

/// One thread's working memory.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(super) fft: Scratch,
    pub(super) waves: Scratch,
}

/// The unnormalised transforms of one rank's blocks of latitudes.
///
/// Where `px` ranks share the rings, rank `x` has that share of each ring. This is its *part* of a
/// row, which has the row's order and a smaller width.
pub(crate) trait Rows: Send + Sync {
    /// The width of a part. With a `px` of 1, it is that of the whole row.
    fn width(&self, block: usize, x: usize, px: usize) -> usize;

    /// In the order of `lanes`: where each longitude stands in a whole row, and which longitude stands
    /// at each position. In a part, they ascend.
    fn order(&self) -> [&[usize]; 2] {
        [&[]; 2]
    }

    /// How often the transform of a row calls [`Prefetcher::tick`].
    fn ticks(&self, block: usize) -> usize;

    /// From a row's cells to its `points`.
    fn synthesize(
        &self,
        row: Row<'_>,
        cells: CellRow<'_>,
        points: &mut [f64],
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    );

    /// From a row's `points`, which may be overwritten, to its cells.
    fn analyze(
        &self,
        row: Row<'_>,
        points: &mut [f64],
        cells: CellRowMut<'_>,
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    );

    /// Copies a whole row into its `parts`.
    fn cut(&self, block: usize, points: &[f64], parts: &mut [&mut [f64]]);

    /// Fills a whole row from its `parts`.
    fn join(&self, block: usize, parts: &[&[f64]], points: &mut [f64]);
}
