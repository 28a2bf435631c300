//! The shapes of the arrays that a halo was planned for.

use commlayer::{Error, Result};

use super::Lend;
use crate::Ghosts;
use crate::grid::domain::Domain;

/// Each list has an entry for each field.
pub(super) struct Shapes {
    shapes: Vec<[usize; 4]>,
    /// How often a pattern is applied to the field.
    pub layers: Vec<usize>,
}

impl Shapes {
    /// Collective. `depth` is the number of levels or blocks in a layer.
    pub fn new(
        domain: Domain,
        ghosts: Ghosts,
        depth: usize,
        shapes: Vec<[usize; 4]>,
    ) -> Result<Self> {
        let comm = domain.comm();
        let mut layers = Vec::new();
        for (index, shape) in shapes.iter().enumerate() {
            let (what, rank) = (format!("field {index}"), comm.rank());
            let fault = match domain {
                Domain::Rectangles(cells) => {
                    cells.check_shape(&what, plain(shape), ghosts)?;
                    layers.push(shape[0] * shape[1]);
                    continue;
                }
                Domain::Boxes(boxes) => {
                    comm.agree(boxes.slab().check_shape(&what, plain(shape), ghosts))?;
                    (shape[1] != depth).then(|| {
                        format!(
                            "{what} has {} levels on rank {rank}, but must have {depth}: the rank's \
                             own levels with its ghost levels",
                            shape[1]
                        )
                    })
                }
                Domain::Blocks(blocks) => {
                    blocks.check_shape(&what, shape, ghosts)?;
                    (shape[2..] != shapes[0][2..])
                        .then(|| format!("{what} must have the rows and columns of field 0"))
                }
            };
            comm.agree(fault.map_or(Ok(()), |fault| Err(Error::Invalid(fault))))?;
            layers.push(shape[0]);
        }
        Ok(Self { shapes, layers })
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
