//! The workloads on structured grids, and what they share.

mod advect;
mod fvcore;
mod ghost;
mod halo;
mod pop;
mod size;

use commlayer::{Mapping, Overlap, Shape};

pub use self::{advect::Advect, fvcore::Fvcore, ghost::Ghost, halo::Halo, pop::Pop};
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
    if common.overlap == Overlap::RecvAhead && !common.transport.transport().can_receive_ahead() {
        common.overlap = Overlap::None;
    }
    Ok(shape)
}

/// As [`choose_grid`], for a workload that cuts only latitudes. `fits` takes their number of ranks.
fn choose_bands(
    common: &mut Common,
    site: &Site,
    workload: &str,
    fits: impl Fn(usize) -> fvgrid::Result<()>,
) -> Result<Shape> {
    choose_grid(common, site, |shape| match shape.px {
        1 => fits(shape.py),
        _ => Err(fvgrid::Error::Invalid(format!(
            "air passes many longitudes in a step near the poles, so {workload} divides only \
             the latitudes among ranks; use 1x{}",
            site.ranks
        ))),
    })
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
