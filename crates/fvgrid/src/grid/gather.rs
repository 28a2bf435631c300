//! Moving a field between one rank and all.

use commlayer::{Error, Result};
use ndarray::{Array, ArrayRef, ArrayView, AxisDescription, Dimension, Slice};

use crate::{Decomposition, Region, Value};

/// Moving a whole field to and from one rank.
impl Decomposition {
    /// The global array on rank `root`, and `None` on the others. Collective.
    pub fn gather<T: Value, D: Dimension>(
        &self,
        root: usize,
        owned: &ArrayRef<T, D>,
    ) -> Result<Option<Array<T, D>>> {
        self.check_root(root)?;
        self.check_owned(owned.shape())?;
        let Some(parts) = self.comm().gather(root, &flatten(owned))? else { return Ok(None) };
        let mut global = Array::from_elem(self.global_shape(owned.raw_dim()), T::zeroed());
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
        self.check_root(root)?;
        self.check_owned(owned.shape())?;
        let expected = self.global_shape(owned.raw_dim());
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

    fn check_root(&self, root: usize) -> Result<()> {
        self.comm().require_same("the root", &root)?;
        let ranks = self.comm().size();
        if root >= ranks {
            return Err(Error::Invalid(format!("the root is {root}, but must be below {ranks}")));
        }
        Ok(())
    }

    fn global_shape<D: Dimension>(&self, mut shape: D) -> D {
        let ndim = shape.ndim();
        (shape[ndim - 2], shape[ndim - 1]) = (self.grid().nlat, self.grid().nlon);
        shape
    }
}

/// Picks a region from the last two of `ndim` axes.
fn select(region: &Region, ndim: usize) -> impl Fn(AxisDescription) -> Slice {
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
