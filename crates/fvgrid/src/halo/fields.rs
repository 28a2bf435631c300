//! The shapes of the arrays that a halo was planned for.

use commlayer::{Comm, Error, FieldShape, Result};

use super::Lend;
use crate::{Decomposition, Field, Ghosts};

/// Each list has an entry for each field.
pub(super) struct Fields {
    shapes: Vec<[usize; 4]>,
    /// How often the pattern is applied to the field.
    pub layers: Vec<FieldShape>,
    pub is_vector: Vec<bool>,
}

impl Fields {
    /// Collective. `depth` is the number of levels that the arrays must have, if ranks cut them.
    pub fn new<T>(
        comm: &Comm,
        slab: &Decomposition,
        ghosts: Ghosts,
        depth: Option<usize>,
        fields: &[&dyn Field<T>],
    ) -> Result<Self> {
        let shapes: Vec<[usize; 4]> =
            fields.iter().map(|field| field.four_axes().dim().into()).collect();
        comm.agree(shapes.iter().enumerate().try_for_each(|(index, shape)| {
            slab.check_shape(&format!("field {index}"), plain(shape), ghosts)
        }))?;
        comm.agree(match shapes.iter().position(|shape| depth.is_some_and(|n| n != shape[1])) {
            None => Ok(()),
            Some(index) => Err(Error::Invalid(format!(
                "field {index} has {} levels on rank {}, but must have {}: the rank's own levels \
                 with its ghost levels",
                shapes[index][1],
                comm.rank(),
                depth.unwrap_or(0),
            ))),
        })?;
        let layers = |shape: &[usize; 4]| shape[0] * shape[1] / depth.unwrap_or(1);
        Ok(Self {
            layers: shapes.iter().map(layers).map(FieldShape::layers).collect(),
            is_vector: vec![false; shapes.len()],
            shapes,
        })
    }

    /// Checks the `count` arrays that an update was given.
    pub fn check<'a, T: 'a>(&self, count: usize, field: &Lend<'a, '_, T>) -> Result<()> {
        let planned = self.shapes.len();
        if count != planned {
            let fault = format!("the halo was planned for {planned} fields, but was given {count}");
            return Err(Error::Invalid(fault));
        }
        match (0..count).find(|&index| field(index).shape() != self.shapes[index]) {
            Some(index) => Err(Error::Invalid(format!(
                "field {index} has the shape {:?}, but the halo was planned for {:?}",
                plain(field(index).shape()),
                plain(&self.shapes[index]),
            ))),
            None => Ok(()),
        }
    }
}

/// A shape of four axes without the leading ones of length one.
fn plain(shape: &[usize]) -> &[usize] {
    &shape[shape[..2].iter().take_while(|&&len| len == 1).count()..]
}
