//! How a model lists its state, to be saved, loaded or hashed.

use commlayer::Comm;
use ndarray::{Array2, ArrayRef, ArrayRef1, ArrayRef2, ArrayViewMut1, Dimension};
use spectral::pass::Coefficients;
use spectral::{Complex, Transform};

use super::patch::Patches;
use super::{Patch, Simulation, on_root};
use crate::io::checkpoint::Reader;
use crate::{Error, Result};

/// Which way the state moves.
pub(super) enum Direction<'a> {
    /// Takes the next part. It is called on rank 0 alone.
    Out(&'a mut dyn FnMut(&[f64]) -> Result<()>),
    /// The state is overwritten with that of a checkpoint.
    In(Source<'a>),
    /// Nothing moves. Each rank adds up how many of its values are not finite.
    Scan(&'a mut u64),
}

/// A checkpoint that is being loaded.
pub(super) struct Source<'a> {
    /// Only rank 0 has the file open.
    pub reader: Option<&'a mut Reader>,
    pub origin: &'a str,
    /// Turns a cause into an error that names the file.
    pub refusal: &'a dyn Fn(String) -> Error,
}

/// Visits a model's state. On a restart it overwrites what it is shown; otherwise it only reads.
///
/// Each field is stored whole, so a checkpoint does not depend on the ranks that wrote it. Rank 0
/// holds one level at a time. The methods that return a `Result` are collective.
pub struct State<'a> {
    comm: Comm,
    step: u64,
    direction: Direction<'a>,
}

impl<'a> State<'a> {
    /// Collective. Moves the state of `model`, which is that of `step`.
    pub(super) fn visit(
        model: &mut (impl Simulation + ?Sized),
        step: u64,
        direction: Direction<'a>,
    ) -> Result<()> {
        let comm = model.comm().clone();
        model.state(&mut Self { comm, step, direction })
    }

    /// Whether this is a restart. A model then rebuilds whatever it derives from its state, such
    /// as ghost cells.
    pub fn is_loading(&self) -> bool {
        matches!(self.direction, Direction::In(_))
    }

    /// The step that the state belongs to.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Whether more parts follow. This is false only at the end of a checkpoint, so a model that
    /// adds parts to its list can still load the checkpoints that it wrote without them.
    pub fn has_more(&mut self) -> Result<bool> {
        let Direction::In(source) = &mut self.direction else { return Ok(true) };
        let has_more = source.reader.as_mut().map(|reader| reader.has_more()).transpose();
        let has_more = self.comm.agree(has_more.map_err(source.refusal))?;
        Ok(self.comm.broadcast_value(0, has_more.as_ref())?)
    }

    /// On a restart, the [origin](crate::io::Description::origin) of the saved simulation.
    pub fn saved_origin(&self) -> Option<&str> {
        match &self.direction {
            Direction::In(source) => Some(source.origin),
            _ => None,
        }
    }

    /// The model's count of steps.
    pub fn steps(&self, steps: &mut u64) {
        *steps = self.step;
    }

    /// Numbers that are the same on all ranks.
    pub fn numbers(&mut self, numbers: &mut [f64]) -> Result<()> {
        self.comm.require_same("how many numbers a state has", &numbers.len())?;
        let mut values = numbers.to_vec();
        self.whole(numbers.len(), &mut values)?;
        if self.is_loading() {
            numbers.copy_from_slice(&self.comm.broadcast(0, &values)?);
        }
        Ok(())
    }

    /// This rank's cells of a field, without ghosts. The last two axes are latitude and longitude.
    /// On `Blocks`, the axis of the blocks comes before them.
    pub fn grid<D: Dimension>(
        &mut self,
        patch: impl Into<Patch>,
        values: &mut ArrayRef<f64, D>,
    ) -> Result<()> {
        if let Direction::Scan(count) = &mut self.direction {
            **count += count_non_finite(values.iter());
            return Ok(());
        }
        let patches = Patches::collect(&self.comm, patch.into(), values.shape())?;
        let len = patches.shape[0] * patches.shape[1];
        for level in 0..patches.levels {
            if self.is_loading() {
                let mut whole = Vec::new();
                self.whole(len, &mut whole)?;
                patches.scatter(&whole, values.view_mut().into_dyn(), level)?;
            } else {
                let whole =
                    patches.gather(values.view().into_dyn(), level, 0.0)?.unwrap_or_default();
                self.whole(len, &mut whole.into_raw_vec_and_offset().0)?;
            }
        }
        Ok(())
    }

    /// This rank's coefficients of a field, in the shape of [`Transform::spectral_zeros`].
    pub fn coefficients(
        &mut self,
        transform: &Transform,
        values: &mut ArrayRef2<Complex>,
    ) -> Result<()> {
        let (shape, expected) = (values.shape(), transform.spectral_shape());
        self.comm.agree(match shape == expected {
            true => Ok(()),
            false => Err(Error::Failed(format!(
                "the state's coefficients have the shape {shape:?}, and the transform's {expected:?}"
            ))),
        })?;
        for level in 0..transform.problem().levels() {
            let held = transform.layout().levels().iter().position(|&held| held == level);
            self.spectral_level(transform, held.map(|held| values.row_mut(held)))?;
        }
        Ok(())
    }

    /// All fields of a fused pass's coefficients, and then their surface fields. On a restart they
    /// are overwritten in place.
    pub fn fields(&mut self, transform: &Transform, values: &mut Coefficients) -> Result<()> {
        (0..values.fields()).try_for_each(|field| self.field(transform, values, field))?;
        (0..values.surface_fields())
            .try_for_each(|field| self.surface_field(transform, values, field))
    }

    /// One field of a fused pass's coefficients, for a model that need not save them all.
    pub fn field(
        &mut self,
        transform: &Transform,
        values: &mut Coefficients,
        field: usize,
    ) -> Result<()> {
        let mut copy = values.get(field);
        self.coefficients(transform, &mut copy)?;
        if self.is_loading() {
            values.set(field, copy.view())?;
        }
        Ok(())
    }

    /// One surface field of a fused pass's coefficients.
    pub fn surface_field(
        &mut self,
        transform: &Transform,
        values: &mut Coefficients,
        field: usize,
    ) -> Result<()> {
        let mut copy = values.surface(field);
        self.surface_coefficients(transform, &mut ArrayViewMut1::from(&mut copy))?;
        if self.is_loading() {
            values.set_surface(field, &copy)?;
        }
        Ok(())
    }

    /// The coefficients of a field with no levels, which every rank has for its own wavenumbers.
    pub fn surface_coefficients(
        &mut self,
        transform: &Transform,
        values: &mut ArrayRef1<Complex>,
    ) -> Result<()> {
        self.spectral_level(transform, Some(values.view_mut()))
    }

    /// `len` values that rank 0 alone has, or on a restart gets. Other ranks' are left alone.
    pub fn whole(&mut self, len: usize, values: &mut Vec<f64>) -> Result<()> {
        on_root(&self.comm, || match &mut self.direction {
            Direction::In(Source { reader, refusal, .. }) => {
                let read = reader.as_mut().map(|reader| reader.part(len)).transpose();
                read.map(|read| *values = read.unwrap_or_default()).map_err(refusal)
            }
            Direction::Scan(count) => {
                **count += count_non_finite(values.iter());
                Ok(())
            }
            Direction::Out(write) if values.len() == len => write(values),
            Direction::Out(_) => Err(Error::Failed(format!(
                "a part of the state has {} values, and was said to have {len}",
                values.len()
            ))),
        })
        .map(drop)
    }

    /// Treats a level as a grid of one row, with a column for each real and imaginary part.
    fn spectral_level(
        &mut self,
        transform: &Transform,
        own: Option<ArrayViewMut1<Complex>>,
    ) -> Result<()> {
        let (problem, rows) = (transform.problem(), usize::from(own.is_some()));
        let places = transform.layout().modes().map(|(m, n)| problem.index(m, n));
        let columns = places.flat_map(|place| [2 * place, 2 * place + 1]);
        let patch = Patch::new([1, 2 * problem.coefficients()], 0..rows, columns);
        let Some(mut own) = own else {
            return self.grid(&patch, &mut Array2::zeros(patch.own_shape()));
        };
        let part =
            |(_, column): (usize, usize)| [own[column / 2].re, own[column / 2].im][column % 2];
        let mut parts = Array2::from_shape_fn((1, 2 * own.len()), part);
        self.grid(patch, &mut parts)?;
        for (place, value) in own.indexed_iter_mut() {
            *value = Complex::new(parts[[0, 2 * place]], parts[[0, 2 * place + 1]]);
        }
        Ok(())
    }
}

fn count_non_finite<'a>(values: impl Iterator<Item = &'a f64>) -> u64 {
    values.map(|value| u64::from(!value.is_finite())).sum()
}

/// Collective. How many values of a model's state are NaN or infinite.
pub(super) fn non_finite_values(model: &mut impl Simulation) -> Result<u64> {
    let (mut count, step) = (0, model.steps());
    State::visit(model, step, Direction::Scan(&mut count))?;
    Ok(model.comm().reduce(count, |a, b| a + b)?)
}

/// Collective. A hash of the bits of a model's state.
pub(super) fn hash(model: &mut (impl Simulation + ?Sized)) -> Result<u64> {
    let (mut hash, step) = (0u64, model.steps());
    let mut add = |values: &[f64]| {
        // Adding zero makes -0 into 0.
        hash = values.iter().map(|value| (value + 0.0).to_bits()).fold(hash, mix);
        Ok(())
    };
    State::visit(model, step, Direction::Out(&mut add))?;
    Ok(model.comm().broadcast(0, &[hash])?[0])
}

/// Takes a word into a running hash, by the finaliser of SplitMix64.
fn mix(hash: u64, word: u64) -> u64 {
    let mut x = (hash ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
