//! Moves one level of a field between rank 0 and the ranks that share it.

use commlayer::Comm;
use fvgrid::Decomposition;
use ndarray::{Array2, ArrayView2, ArrayViewMut2};
use spectral::Transform;

use super::on_root;
use crate::{Error, Result};

/// The rows and columns of a global grid that one rank holds.
///
/// A `&Transform` or a `&Decomposition` converts into one.
#[derive(Clone, Debug)]
pub struct Patch {
    shape: [usize; 2],
    rows: Vec<usize>,
    columns: Vec<usize>,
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
        Self { shape, rows: Vec::from_iter(rows), columns: Vec::from_iter(columns) }
    }

    /// The shape of one level of this rank's arrays.
    pub fn own_shape(&self) -> [usize; 2] {
        [self.rows.len(), self.columns.len()]
    }

    /// The global row and column of each of its cells, row by row.
    fn cells(&self) -> impl Iterator<Item = [usize; 2]> {
        self.rows.iter().flat_map(|&row| self.columns.iter().map(move |&column| [row, column]))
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

/// The patches of all ranks, as rank 0 knows them. Every method is collective.
pub(super) struct Patches {
    comm: Comm,
    /// The shape of the whole grid.
    pub shape: [usize; 2],
    /// By rank. It is empty on all ranks but 0.
    all: Vec<Patch>,
    /// The levels in each rank's array.
    pub levels: usize,
}

impl Patches {
    /// Checks that the patches cover the grid, and that each rank's `array` shape fits its patch.
    pub fn collect(comm: &Comm, own: Patch, array: &[usize]) -> Result<Self> {
        let (leading, plane) = array.split_at(array.len().saturating_sub(2));
        let (shape, levels) = (own.shape, leading.iter().product());
        comm.require_same("the shape of a grid and its levels", &(shape, levels))?;
        let is_inside = |indices: &[usize], len| indices.iter().all(|&index| index < len);
        comm.agree(if plane != own.own_shape() {
            Err(Error::Failed(format!(
                "rank {} passed an array of the shape {array:?}, but holds {:?} rows and columns; \
                 pass its own cells, without ghosts",
                comm.rank(),
                own.own_shape()
            )))
        } else if !(is_inside(&own.rows, shape[0]) && is_inside(&own.columns, shape[1])) {
            Err(Error::Failed(format!("the patch of rank {} leaves the grid", comm.rank())))
        } else {
            Ok(())
        })?;
        let (rows, columns) = (comm.gather(0, &own.rows)?, comm.gather(0, &own.columns)?);
        let all: Vec<_> = (rows.into_iter().flatten().zip(columns.into_iter().flatten()))
            .map(|(rows, columns)| Patch { shape, rows, columns })
            .collect();
        on_root(comm, || {
            let mut is_held = Array2::from_elem(shape, false);
            all.iter().flat_map(Patch::cells).for_each(|cell| is_held[cell] = true);
            match is_held.indexed_iter().find(|(_, is_held)| !**is_held) {
                Some((cell, _)) => Err(Error::Failed(format!("no rank's patch holds {cell:?}"))),
                None => Ok(()),
            }
        })?;
        Ok(Self { comm: comm.clone(), shape, all, levels })
    }

    /// Gives rank 0 the whole level.
    pub fn gather(&self, own: ArrayView2<f64>) -> Result<Option<Array2<f64>>> {
        let own: Vec<f64> = own.iter().copied().collect();
        let Some(parts) = self.comm.gather(0, &own)? else { return Ok(None) };
        let mut whole = Array2::zeros(self.shape);
        for (patch, part) in self.all.iter().zip(parts) {
            patch.cells().zip(part).for_each(|(cell, value)| whole[cell] = value);
        }
        Ok(Some(whole))
    }

    /// Gives each rank its part of rank 0's `whole` level, which lies row after row.
    pub fn scatter(&self, whole: &[f64], mut own: ArrayViewMut2<f64>) -> Result<()> {
        let value = |[row, column]: [usize; 2]| whole[row * self.shape[1] + column];
        let parts: Vec<Vec<f64>> =
            self.all.iter().map(|patch| patch.cells().map(value).collect()).collect();
        own.iter_mut().zip(self.comm.scatter(0, &parts)?).for_each(|(cell, value)| *cell = value);
        Ok(())
    }
}

/// Level `level` of an array whose last two axes are latitude and longitude. Any axes before them
/// are counted through as one.
pub(super) fn plane<S: ndarray::RawData>(
    mut array: ndarray::ArrayBase<S, ndarray::IxDyn>,
    mut level: usize,
) -> ndarray::ArrayBase<S, ndarray::Ix2> {
    while array.ndim() > 2 {
        let axis = ndarray::Axis(array.ndim() - 3);
        let len = array.len_of(axis);
        (array, level) = (array.index_axis_move(axis, level % len), level / len);
    }
    array.into_dimensionality().expect("`Patches::collect` has seen two axes")
}
