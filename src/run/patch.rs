//! Moves one level of a field between rank 0 and the ranks that share it.

use commlayer::Comm;
use fvgrid::{Block, Blocks, Decomposition, Ghosts};
use ndarray::{Array2, ArrayBase, ArrayViewD, ArrayViewMutD, Axis, Ix3, IxDyn, RawData};
use spectral::Transform;

use super::on_root;
use crate::{Error, Result};

/// The rows and columns of a global grid that one rank holds.
///
/// A `&Transform`, a `&Decomposition` or a `&Blocks` converts into one. The tiles of a mosaic follow
/// each other along the rows. Cells that are in no block are NaN in a record.
#[derive(Clone, Debug)]
pub struct Patch {
    shape: [usize; 2],
    /// The rows and the columns of each block, or of the rank's one share.
    parts: Vec<[Vec<usize>; 2]>,
    /// The last two axes of this rank's arrays.
    plane: [usize; 2],
    /// Whether the arrays have an axis of blocks, which need not cover the grid.
    has_blocks: bool,
}

impl Patch {
    /// The given rows and columns, in the order of this rank's arrays, of a grid whose `shape` is
    /// `[latitudes, longitudes]`. The ranks' patches must cover the grid. Where they overlap,
    /// their values must be equal.
    pub fn new(
        shape: [usize; 2],
        rows: impl IntoIterator<Item = usize>,
        columns: impl IntoIterator<Item = usize>,
    ) -> Self {
        let part = [Vec::from_iter(rows), Vec::from_iter(columns)];
        Self { shape, plane: part.each_ref().map(Vec::len), parts: vec![part], has_blocks: false }
    }

    /// The last two axes of this rank's arrays.
    pub fn own_shape(&self) -> [usize; 2] {
        self.plane
    }

    /// The axes of one level of this rank's arrays.
    fn level_shape(&self) -> Vec<usize> {
        self.has_blocks.then_some(self.parts.len()).into_iter().chain(self.plane).collect()
    }

    /// The element of each of its cells, in a level that has an axis of blocks.
    fn elements(&self) -> impl Iterator<Item = [usize; 3]> {
        self.parts.iter().enumerate().flat_map(|(part, [rows, columns])| {
            (0..rows.len()).flat_map(move |j| (0..columns.len()).map(move |i| [part, j, i]))
        })
    }

    /// A level of an array, with an axis of blocks. Any axes before a level's are counted as one.
    fn level<S: RawData>(
        &self,
        mut array: ArrayBase<S, IxDyn>,
        mut level: usize,
    ) -> ArrayBase<S, Ix3> {
        if !self.has_blocks {
            array.insert_axis_inplace(Axis(array.ndim() - 2));
        }
        while array.ndim() > 3 {
            let axis = Axis(array.ndim() - 4);
            let len = array.len_of(axis);
            (array, level) = (array.index_axis_move(axis, level % len), level / len);
        }
        array.into_dimensionality().expect("`Patches::collect` has seen a level's axes")
    }
}

impl From<&Patch> for Patch {
    fn from(patch: &Patch) -> Self {
        patch.clone()
    }
}

impl From<&Transform> for Patch {
    fn from(transform: &Transform) -> Self {
        let (problem, layout) = (transform.problem(), transform.layout());
        let rows = layout.latitudes().iter().copied();
        Self::new([problem.nlat(), problem.nlon()], rows, layout.longitudes())
    }
}

impl From<&Decomposition> for Patch {
    fn from(cells: &Decomposition) -> Self {
        let (grid, share) = (cells.grid(), cells.share());
        Self::new([grid.nlat, grid.nlon], share.lat.clone(), share.lon.clone())
    }
}

impl From<&Blocks> for Patch {
    fn from(blocks: &Blocks) -> Self {
        let tiles = || blocks.mosaic().tiles();
        let rows_before = |tile| tiles().take(tile).map(|[_, rows]| rows).sum::<usize>();
        let part = |Block { tile, cells }: &Block| {
            let first = rows_before(*tile);
            [cells.lat.clone().map(|row| first + row).collect(), cells.lon.clone().collect()]
        };
        let (_, rows, columns) = blocks.shape(Ghosts::default());
        Self {
            shape: [rows_before(usize::MAX), tiles().fold(0, |most, [own, _]| own.max(most))],
            parts: blocks.own().iter().map(part).collect(),
            plane: [rows, columns],
            has_blocks: true,
        }
    }
}

/// The patches of all ranks, as rank 0 knows them. Every method is collective.
pub(super) struct Patches {
    comm: Comm,
    own: Patch,
    /// The shape of the whole grid.
    pub shape: [usize; 2],
    /// By rank: where each of its cells lies in the whole level. It is empty on all ranks but 0.
    all: Vec<Vec<usize>>,
    /// The levels in each rank's array.
    pub levels: usize,
}

impl Patches {
    /// Checks that the patches cover the grid, and that each rank's `array` shape fits its patch.
    pub fn collect(comm: &Comm, own: Patch, array: &[usize]) -> Result<Self> {
        let (shape, expected) = (own.shape, own.level_shape());
        let (leading, level) = array.split_at(array.len().saturating_sub(expected.len()));
        let levels = leading.iter().product();
        comm.require_same("the shape of a grid and its levels", &(shape, levels))?;
        let is_inside = |part: &[Vec<usize>; 2]| {
            part.iter().zip(shape).all(|(indices, len)| indices.iter().all(|&index| index < len))
        };
        comm.agree(if level != expected {
            Err(Error::Failed(format!(
                "rank {} passed an array of the shape {array:?}, but holds {expected:?} rows and \
                 columns; pass its own cells, without ghosts",
                comm.rank(),
            )))
        } else if !own.parts.iter().all(is_inside) {
            Err(Error::Failed(format!("the patch of rank {} leaves the grid", comm.rank())))
        } else {
            Ok(())
        })?;
        let place =
            |[part, j, i]: [usize; 3]| own.parts[part][0][j] * shape[1] + own.parts[part][1][i];
        let all = comm.gather(0, &Vec::from_iter(own.elements().map(place)))?.unwrap_or_default();
        on_root(comm, || {
            let mut is_held = vec![own.has_blocks; shape[0] * shape[1]];
            all.iter().flatten().for_each(|&place| is_held[place] = true);
            let missing = is_held.iter().position(|is_held| !is_held);
            match missing.map(|place| [place / shape[1], place % shape[1]]) {
                Some(cell) => Err(Error::Failed(format!("no rank's patch holds {cell:?}"))),
                None => Ok(()),
            }
        })?;
        Ok(Self { comm: comm.clone(), own, shape, all, levels })
    }

    /// Gives rank 0 a whole level, with `fill` in the cells that no rank holds.
    pub fn gather(
        &self,
        array: ArrayViewD<f64>,
        level: usize,
        fill: f64,
    ) -> Result<Option<Array2<f64>>> {
        let level = self.own.level(array, level);
        let own = Vec::from_iter(self.own.elements().map(|element| level[element]));
        let Some(parts) = self.comm.gather(0, &own)? else { return Ok(None) };
        let mut whole = vec![fill; self.shape[0] * self.shape[1]];
        for (&place, &value) in self.all.iter().flatten().zip(parts.iter().flatten()) {
            whole[place] = value;
        }
        Ok(Array2::from_shape_vec(self.shape, whole).ok())
    }

    /// Gives each rank its part of rank 0's `whole` level, which lies row after row.
    pub fn scatter(&self, whole: &[f64], array: ArrayViewMutD<f64>, level: usize) -> Result<()> {
        let part = |places: &Vec<usize>| Vec::from_iter(places.iter().map(|&place| whole[place]));
        let values = self.comm.scatter(0, &Vec::from_iter(self.all.iter().map(part)))?;
        let mut level = self.own.level(array, level);
        self.own.elements().zip(values).for_each(|(element, value)| level[element] = value);
        Ok(())
    }
}
