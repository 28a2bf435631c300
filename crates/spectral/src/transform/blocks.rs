//! Between the transform's layout and plain rectangles of the grid.

use std::ops::Range;

use commlayer::{Comm, Transpose, TransposeAlgorithm};
use ndarray::{ArrayView3, ArrayViewMut3, aview1, s};

use super::{Transform, check_shape};
use crate::error::accept;
use crate::{Error, Result};

/// Some latitudes, by ascending global index, at a range of longitudes.
struct Region {
    latitudes: Vec<usize>,
    longitudes: Range<usize>,
}

/// The part of an array that goes to one rank or comes from it.
#[derive(Debug)]
struct Cut {
    rows: Vec<usize>,
    columns: Range<usize>,
}

impl Region {
    /// What it shares with `other`, by its own indices.
    fn cut(&self, other: &Self) -> Cut {
        let (ours, theirs) = (&self.longitudes, &other.longitudes);
        let columns = ours.start.max(theirs.start)..ours.end.min(theirs.end);
        if columns.is_empty() {
            return Cut { rows: Vec::new(), columns: 0..0 };
        }
        let is_shared = |&row: &usize| other.latitudes.binary_search(&self.latitudes[row]).is_ok();
        let rows = (0..self.latitudes.len()).filter(is_shared).collect();
        Cut { rows, columns: columns.start - ours.start..columns.end - ours.start }
    }
}

/// One of the two decompositions, on this rank.
#[derive(Debug)]
struct Side {
    shape: [usize; 3],
    /// By rank.
    cuts: Vec<Cut>,
}

impl Side {
    fn new(levels: usize, own: &Region, others: &[Region]) -> Self {
        let shape = [levels, own.latitudes.len(), own.longitudes.len()];
        Self { shape, cuts: others.iter().map(|other| own.cut(other)).collect() }
    }

    fn counts(&self) -> Vec<usize> {
        self.cuts.iter().map(|cut| self.shape[0] * cut.rows.len() * cut.columns.len()).collect()
    }

    /// The level and the row of each line in the message of `cut`.
    fn lines<'a>(&self, cut: &'a Cut) -> impl Iterator<Item = (usize, usize)> + 'a {
        (0..self.shape[0]).flat_map(|level| cut.rows.iter().map(move |&row| (level, row)))
    }
}

/// A planned redistribution, for programs whose ranks each hold a rectangle of the grid with all
/// its levels. [`Transform::blocks`] makes it.
#[derive(Debug)]
pub struct Blocks {
    comm: Comm,
    /// The blocks and the transform's layout.
    sides: [Side; 2],
    /// From each side to the other.
    plans: [Transpose<f64>; 2],
}

impl Transform {
    /// Collective. Plans the way to and from this rank's block, given by its global indices. The
    /// blocks of all ranks must cover the grid once; some may be empty.
    pub fn blocks(&self, latitudes: Range<usize>, longitudes: Range<usize>) -> Result<Blocks> {
        let (comm, problem) = (self.comm(), self.problem());
        if !self.layout().is_rectangular {
            return Err(Error::Unsupported(format!(
                "the rings of {problem} differ in length, so it has no rectangles; use `scatter_grid` \
                 and `gather_grid`"
            )));
        }
        let all = comm.all_gather_values(&[latitudes, longitudes])?;
        check_cover(&all, [problem.nlat(), problem.nlon()])?;
        let block = |[latitudes, longitudes]: [Range<usize>; 2]| Region {
            latitudes: latitudes.collect(),
            longitudes,
        };
        let blocks: Vec<_> = all.into_iter().map(block).collect();
        let layouts = (0..comm.size()).map(|rank| self.layout_of(rank));
        let layouts: Vec<_> = layouts
            .map(|layout| Region { latitudes: layout.latitudes, longitudes: layout.longitudes })
            .collect();
        let side = |own: &[Region], others| Side::new(problem.levels(), &own[comm.rank()], others);
        let sides = [side(&blocks, &layouts), side(&layouts, &blocks)];
        let (counts, options) = (sides.each_ref().map(Side::counts), self.settings.options(None));
        let plan = |from: usize| {
            Transpose::new(
                comm,
                TransposeAlgorithm::Srtrans,
                &counts[from],
                &counts[1 - from],
                options,
            )
        };
        Ok(Blocks { comm: comm.clone(), plans: [plan(0)?, plan(1)?], sides })
    }
}

fn check_cover(blocks: &[[Range<usize>; 2]], [nlat, nlon]: [usize; 2]) -> Result<()> {
    let refuse = |why: String| {
        Err(Error::Invalid(format!("the blocks must cover the {nlon}x{nlat} grid once, but {why}")))
    };
    let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
    for (rank, [lats, lons]) in blocks.iter().enumerate() {
        if lats.end > nlat || lons.end > nlon {
            return refuse(format!("rank {rank} has latitudes {lats:?} and longitudes {lons:?}"));
        }
        if let Some(other) = blocks[..rank].iter().position(|[a, b]| meet(a, lats) && meet(b, lons))
        {
            return refuse(format!("those of ranks {other} and {rank} overlap"));
        }
    }
    match nlat * nlon - blocks.iter().map(|[lats, lons]| lats.len() * lons.len()).sum::<usize>() {
        0 => Ok(()),
        missing => refuse(format!("no rank has {missing} of its points")),
    }
}

impl Blocks {
    /// Collective. Fills a grid array of the transform from the ranks' blocks.
    pub fn to_layout(
        &mut self,
        block: ArrayView3<'_, f64>,
        field: ArrayViewMut3<'_, f64>,
    ) -> Result<()> {
        self.check(block.shape(), field.shape())?;
        self.send(0, block, field)
    }

    /// Collective. Fills this rank's block from a grid array of the transform.
    pub fn to_block(
        &mut self,
        field: ArrayView3<'_, f64>,
        block: ArrayViewMut3<'_, f64>,
    ) -> Result<()> {
        self.check(block.shape(), field.shape())?;
        self.send(1, field, block)
    }

    fn check(&self, block: &[usize], field: &[usize]) -> Result<()> {
        let checked = check_shape("block", block, &self.sides[0].shape);
        accept(&self.comm, checked.and(check_shape("field", field, &self.sides[1].shape)))
    }

    fn send(
        &mut self,
        side: usize,
        from: ArrayView3<'_, f64>,
        mut to: ArrayViewMut3<'_, f64>,
    ) -> Result<()> {
        let (plan, source, target) =
            (&mut self.plans[side], &self.sides[side], &self.sides[1 - side]);
        plan.start(|outbox| {
            for (message, cut) in outbox.iter_mut().zip(&source.cuts) {
                for (line, (level, row)) in
                    message.chunks_mut(cut.columns.len().max(1)).zip(source.lines(cut))
                {
                    from.slice(s![level, row, cut.columns.clone()]).assign_to(line);
                }
            }
        })?;
        Ok(plan.finish(|inbox| {
            for (message, cut) in inbox.iter().zip(&target.cuts) {
                for (line, (level, row)) in
                    message.chunks(cut.columns.len().max(1)).zip(target.lines(cut))
                {
                    to.slice_mut(s![level, row, cut.columns.clone()]).assign(&aview1(line));
                }
            }
        })?)
    }
}
