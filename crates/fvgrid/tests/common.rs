//! Running on in-process ranks, and cells that know where they are.

use fvgrid::commlayer::{
    Comm, InProcess, Mapping, Options, Overlap, ProcessGrid, Shape, TransportKind,
};
use fvgrid::ndarray::Array3;
use fvgrid::{Decomposition, Grid, Result};

/// Each rank's result, in strict mode. A deadlock ends the run as an error.
pub fn on_ranks<R: Send>(ranks: usize, work: impl Fn(Comm) -> Result<R> + Send + Sync) -> Vec<R> {
    InProcess::new(ranks).strict(7).run(|comm| work(comm).unwrap()).unwrap()
}

/// Asserts that all ranks get the same error, and that it says `text`.
pub fn assert_refused<R>(ranks: usize, text: &str, work: impl Fn(Comm) -> Result<R> + Send + Sync) {
    let errors = on_ranks(ranks, |comm| Ok(work(comm).err().map(|error| error.to_string())));
    assert!(errors[0].as_ref().is_some_and(|error| error.contains(text)), "{errors:?}");
    assert!(errors.iter().all(|error| *error == errors[0]), "{errors:?}");
}

pub fn process_grid(comm: &Comm, px: usize) -> Result<ProcessGrid> {
    ProcessGrid::new(comm, Shape::new(px, comm.size() / px), Mapping::Row)
}

pub fn blocks(comm: &Comm, px: usize, grid: Grid) -> Result<Decomposition> {
    Decomposition::blocks(&process_grid(comm, px)?, grid)
}

/// Every transport that the ranks have, with and without overlap.
pub fn all_options(mpi: bool) -> Vec<Options> {
    let kinds = TransportKind::ALL.iter().filter(|kind| mpi || !kind.transport().needs_mpi());
    let overlaps = |&kind| {
        [Overlap::None, Overlap::Compute].map(|overlap| Options::new(kind).with_overlap(overlap))
    };
    kinds.flat_map(overlaps).collect()
}

/// Level, row and column in two decimal digits each, after a leading 1.
pub fn label(level: usize, j: usize, i: usize) -> i32 {
    (1_000_000 + 10_000 * level + 100 * j + i) as i32
}

/// This rank's cells, each holding its label.
pub fn labelled(cells: &Decomposition, levels: usize) -> Array3<i32> {
    let share = cells.share();
    Array3::from_shape_fn((levels, share.lat.len(), share.lon.len()), |(k, j, i)| {
        label(k, share.lat.start + j, share.lon.start + i)
    })
}
