//! The workloads on structured grids, and what they share.

mod advect;
mod ghost;
mod halo;
mod pop;
mod size;

use commlayer::{Mapping, Overlap, Shape};

pub use self::{advect::Advect, ghost::Ghost, halo::Halo, pop::Pop};
use super::prelude::*;

/// Picks the first process grid that `fits`, and resets the settings that have no effect on it.
pub fn choose_grid(
    common: &mut Common,
    site: &Site,
    fits: impl Fn(Shape) -> fvgrid::Result<()>,
) -> Result<Shape> {
    let shape = common.choose_grid(site, |shape| {
        fits(shape).map_err(|cause| Error::skip(format!("process-grid {shape}: {cause}")))
    })?;
    let is_line = shape.px.min(shape.py) == 1;
    if site.ranks == 1 || is_line && common.mapping == Mapping::Column {
        common.mapping = Mapping::Row;
    }
    if common.overlap == Overlap::RecvAhead && !common.transport.receives_ahead() {
        common.overlap = Overlap::None;
    }
    Ok(shape)
}

/// Fails the job unless this rank's ghost cells are right.
fn require_fresh_ghosts(correct: bool, comm: &Comm) -> Result<Flow> {
    match correct {
        true => Ok(Flow::Continue),
        false => Err(Error::failed(format!(
            "wrong answer: a ghost cell of rank {} is not what its neighbour last sent",
            comm.rank()
        ))),
    }
}
