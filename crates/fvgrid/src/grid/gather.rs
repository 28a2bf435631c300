//! Moving a field between one rank and all.

use commlayer::{Comm, Error, Result};
use ndarray::{Array, ArrayRef, ArrayView, Axis, AxisDescription, Dimension, RemoveAxis, Slice};

use super::domain::Piece;
use crate::{Blocks, Decomposition, Ghosts, Region, Value};

/// A whole field on a mosaic.
type Tiles<T, D> = Vec<Array<T, D>>;

/// Moving a whole field to and from one rank.
impl Decomposition {
    /// The global array on rank `root`, and `None` on the others. Collective.
    pub fn gather<T: Value, D: Dimension>(
        &self,
        root: usize,
        owned: &ArrayRef<T, D>,
    ) -> Result<Option<Array<T, D>>> {
        check_root(self.comm(), root)?;
        self.check_owned(owned.shape())?;
        let Some(parts) = self.comm().gather(root, &flatten(owned))? else { return Ok(None) };
        let mut global = Array::from_elem(
            with_plane(owned.raw_dim(), [self.grid().nlon, self.grid().nlat]),
            T::zeroed(),
        );
        for (part, share) in parts.iter().zip(self.shares()) {
            unflatten(part, &mut global.slice_each_axis_mut(select(share, owned.ndim())));
        }
        Ok(Some(global))
    }

    /// Fills every rank's `owned` from the `global` array of rank `root`. Collective.
    ///
    /// Only the root's `global` is read; the others may pass `None`.
    pub fn scatter<T: Value, D: Dimension>(
        &self,
        root: usize,
        global: Option<ArrayView<'_, T, D>>,
        owned: &mut ArrayRef<T, D>,
    ) -> Result<()> {
        check_root(self.comm(), root)?;
        self.check_owned(owned.shape())?;
        let expected = with_plane(owned.raw_dim(), [self.grid().nlon, self.grid().nlat]);
        let mut parts = Vec::new();
        let checked = match global {
            _ if self.comm().rank() != root => Ok(()),
            Some(global) if global.raw_dim() == expected => {
                let part = |share| flatten(&global.slice_each_axis(select(share, global.ndim())));
                parts.extend(self.shares().iter().map(part));
                Ok(())
            }
            _ => Err(Error::Invalid(format!(
                "rank {root} must scatter a global array of the shape {:?}, but has {}",
                expected.slice(),
                global.map_or("none".into(), |global| format!("{:?}", global.shape())),
            ))),
        };
        self.comm().agree(checked)?;
        unflatten(&self.comm().scatter(root, &parts)?, owned);
        Ok(())
    }
}

/// Moving a whole field to and from one rank, which holds it as one array for each tile.
impl Blocks {
    /// The tiles on rank `root`, with `fill` in the cells that are left out, and `None` on the
    /// other ranks. Collective.
    pub fn gather<T: Value, D: RemoveAxis>(
        &self,
        root: usize,
        owned: &ArrayRef<T, D>,
        fill: T,
    ) -> Result<Option<Tiles<T, D::Smaller>>> {
        let axis = self.check_move(root, owned.shape())?;
        let mut values = Vec::new();
        for (block, plane) in self.own().iter().zip(owned.axis_iter(axis)) {
            values.extend(plane.slice_each_axis(select(&corner(&block.cells), plane.ndim())));
        }
        let Some(parts) = self.comm().gather(root, &values)? else { return Ok(None) };
        let tile =
            |cells| Array::from_elem(with_plane(owned.raw_dim().remove_axis(axis), cells), fill);
        let (mut tiles, mut values) =
            (Vec::from_iter(self.mosaic().tiles().map(tile)), parts.iter().flatten());
        for piece in self.pieces() {
            let mut cells =
                tiles[piece.tile].slice_each_axis_mut(select(&region(piece), owned.ndim() - 1));
            cells.iter_mut().zip(&mut values).for_each(|(cell, &value)| *cell = value);
        }
        Ok(Some(tiles))
    }

    /// Fills every rank's blocks from the `tiles` of rank `root`. Collective.
    ///
    /// Only the root's `tiles` are read; the others may pass none.
    pub fn scatter<T: Value, D: RemoveAxis>(
        &self,
        root: usize,
        tiles: &[ArrayView<'_, T, D::Smaller>],
        owned: &mut ArrayRef<T, D>,
    ) -> Result<()> {
        let (axis, is_root) = (self.check_move(root, owned.shape())?, self.comm().rank() == root);
        let shape = |cells| with_plane(owned.raw_dim().remove_axis(axis), cells).slice().to_vec();
        let expected = Vec::from_iter(self.mosaic().tiles().map(shape));
        let given = Vec::from_iter(tiles.iter().map(|tile| tile.shape()));
        self.comm().agree(match !is_root || given == expected {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "rank {root} must scatter tiles of the shapes {expected:?}, but has {given:?}"
            ))),
        })?;
        let mut parts = vec![Vec::new(); if is_root { self.comm().size() } else { 0 }];
        for piece in self.pieces().iter().filter(|_| is_root) {
            let tile = &tiles[piece.tile];
            parts[piece.rank].extend(tile.slice_each_axis(select(&region(piece), tile.ndim())));
        }
        let (mut values, ndim) =
            (self.comm().scatter::<T>(root, &parts)?.into_iter(), owned.ndim() - 1);
        for (block, mut plane) in self.own().iter().zip(owned.axis_iter_mut(axis)) {
            let mut cells = plane.slice_each_axis_mut(select(&corner(&block.cells), ndim));
            cells.iter_mut().zip(&mut values).for_each(|(cell, value)| *cell = value);
        }
        Ok(())
    }

    /// Checks the arguments, and gives the axis of the blocks. Collective.
    fn check_move(&self, root: usize, shape: &[usize]) -> Result<Axis> {
        check_root(self.comm(), root)?;
        self.check_shape("the array", shape, Ghosts::default())?;
        Ok(Axis(shape.len() - 3))
    }
}

fn check_root(comm: &Comm, root: usize) -> Result<()> {
    comm.require_same("the root", &root)?;
    let ranks = comm.size();
    if root >= ranks {
        return Err(Error::Invalid(format!("the root is {root}, but must be below {ranks}")));
    }
    Ok(())
}

/// `shape` with other lengths of its last two axes.
fn with_plane<D: Dimension>(mut shape: D, [columns, rows]: [usize; 2]) -> D {
    let ndim = shape.ndim();
    (shape[ndim - 2], shape[ndim - 1]) = (rows, columns);
    shape
}

fn region(Piece { cells: [_, lat, lon], .. }: &Piece) -> Region {
    Region { lat: lat.clone(), lon: lon.clone() }
}

/// Where a block's cells lie in its plane.
fn corner(cells: &Region) -> Region {
    Region { lat: 0..cells.lat.len(), lon: 0..cells.lon.len() }
}

/// Picks a region from the last two of `ndim` axes.
fn select(region: &Region, ndim: usize) -> impl Fn(AxisDescription) -> Slice + use<> {
    let region = region.clone();
    move |axis| match ndim - axis.axis.index() {
        1 => region.lon.clone().into(),
        2 => region.lat.clone().into(),
        _ => (..).into(),
    }
}

/// The values in row-major order.
pub(crate) fn flatten<T: Copy, D: Dimension>(array: &ArrayRef<T, D>) -> Vec<T> {
    let mut values = Vec::with_capacity(array.len());
    array.iter().for_each(|&value| values.push(value));
    values
}

/// The reverse of [`flatten`].
pub(crate) fn unflatten<T: Copy, D: Dimension>(values: &[T], array: &mut ArrayRef<T, D>) {
    array.iter_mut().enumerate().for_each(|(index, cell)| *cell = values[index]);
}
