//! How a model hands over its fields.

use commlayer::Comm;
use ndarray::{ArrayRef, ArrayView2, Dimension};

use super::patch::Patches;
use super::{Patch, Simulation, on_root};
use crate::io::{Description, Field};
use crate::{Error, Result};

/// Takes one whole level of a field, on rank 0.
type Sink<'a> = &'a mut dyn FnMut(&Field, usize, ArrayView2<f64>) -> Result<()>;

/// Takes a model's fields at one time, in any order. Rank 0 holds one level at a time.
///
/// The methods that take values are collective. They ignore what is not wanted.
pub struct Record<'a> {
    comm: Comm,
    description: &'a Description,
    /// By field and level: whether it is still to come.
    wanted: Vec<Vec<bool>>,
    sink: Sink<'a>,
}

impl<'a> Record<'a> {
    /// Collective. Passes the levels of the model's fields that `is_wanted` picks to `sink`.
    pub(super) fn take(
        model: &mut impl Simulation,
        description: &'a Description,
        is_wanted: impl Fn(&Field, usize) -> bool,
        sink: Sink<'a>,
    ) -> Result<()> {
        let levels =
            |field| (0..description.levels_of(field)).map(|k| is_wanted(field, k)).collect();
        let wanted = description.fields.iter().map(levels).collect();
        let mut record = Self { comm: model.comm().clone(), description, wanted, sink };
        model.record(&mut record)?;
        match description.fields.iter().find(|field| record.wants(&field.name)) {
            Some(field) => Err(Error::Failed(format!(
                "{} did not record every level of its field `{}`",
                description.model, field.name
            ))),
            None => Ok(()),
        }
    }

    /// Whether any level of this field is still wanted. A model may skip the work for the others.
    pub fn wants(&self, name: &str) -> bool {
        self.description.find(name).is_ok_and(|field| self.wanted[field].contains(&true))
    }

    /// Whether this level of any field is still wanted. A field with no levels counts as level 0.
    pub fn wants_level(&self, level: usize) -> bool {
        self.wanted.iter().any(|levels| levels.get(level) == Some(&true))
    }

    /// Takes this rank's cells of a field, without ghosts: `[level, lat, lon]`, or `[lat, lon]`
    /// if it has one level or none. On `Blocks`, the axis of the blocks comes before the last two.
    pub fn put<D: Dimension>(
        &mut self,
        name: &str,
        patch: impl Into<Patch>,
        values: &ArrayRef<f64, D>,
    ) -> Result<()> {
        self.put_from(name, 0, patch.into(), values)
    }

    /// Takes this rank's cells of one level of a field.
    pub fn put_level<D: Dimension>(
        &mut self,
        name: &str,
        level: usize,
        patch: impl Into<Patch>,
        values: &ArrayRef<f64, D>,
    ) -> Result<()> {
        self.put_from(name, level, patch.into(), values)
    }

    /// Takes one level that rank 0 holds whole, as `[lat, lon]`. The other ranks pass `None`.
    pub fn put_whole(
        &mut self,
        name: &str,
        level: usize,
        values: Option<ArrayView2<f64>>,
    ) -> Result<()> {
        let (description, field) = (self.description, self.find(name, level)?);
        if !std::mem::take(&mut self.wanted[field][level]) {
            return Ok(());
        }
        let shape = [description.latitudes.len(), description.longitudes.len()];
        on_root(&self.comm, || match values.filter(|values| values.shape() == shape) {
            Some(values) => (self.sink)(&description.fields[field], level, values),
            None => Err(Error::Failed(format!(
                "a whole level of `{name}` must have the described shape, {shape:?}"
            ))),
        })
        .map(drop)
    }

    fn put_from<D: Dimension>(
        &mut self,
        name: &str,
        first: usize,
        patch: Patch,
        values: &ArrayRef<f64, D>,
    ) -> Result<()> {
        let field = self.find(name, first)?;
        if !self.wanted[field][first..].contains(&true) {
            return Ok(());
        }
        let patches = Patches::collect(&self.comm, patch, values.shape())?;
        for level in first..first + patches.levels {
            if self.wanted[self.find(name, level)?][level] {
                let whole = patches.gather(values.view().into_dyn(), level - first, f64::NAN)?;
                self.put_whole(name, level, whole.as_ref().map(|whole| whole.view()))?;
            }
        }
        Ok(())
    }

    /// The place of a field that has this level.
    fn find(&self, name: &str, level: usize) -> Result<usize> {
        let field = self.description.find(name).map_err(Error::Failed)?;
        match level < self.wanted[field].len() {
            true => Ok(field),
            false => Err(Error::Failed(format!("`{name}` was not described with a level {level}"))),
        }
    }
}
