//! The fields that a grid kernel sees: a piece of each row of a patch.
//!
//! A row's output is written one piece before its input. A kernel thus has separate inputs and
//! outputs, and yet writes to memory that it has just read, which is still in the nearest cache.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::Order;
use crate::parallel::INPUT_OFFSET;

/// The points that a grid kernel is given at a time.
pub const POINTS: usize = INPUT_OFFSET;

/// One field's values at those points.
pub type Values = [f64; POINTS];

/// The points that [`pointwise`] computes before it stores any: the widest vector.
const RUN: usize = 8;

/// Sets `out[field][i]` to `point(i)[field]`, in a way that the compiler turns into vector
/// instructions. A plain loop over many slices often stays scalar, because they might overlap.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub fn pointwise<const N: usize>(out: [&mut Values; N], point: impl Fn(usize) -> [f64; N]) {
    for run in 0..POINTS / RUN {
        let mut results = [[0.0; RUN]; N];
        for lane in 0..RUN {
            let values = point(run * RUN + lane);
            for field in 0..N {
                results[field][lane] = values[field];
            }
        }
        for field in 0..N {
            out[field].as_chunks_mut().0[run] = results[field];
        }
    }
}

/// The same piece of successive rows. Those of all `order.len()` rows lie in one allocation.
#[derive(Clone, Copy, Debug)]
struct Strided {
    first: *mut f64,
    pitch: usize,
    order: Order,
}

impl Strided {
    #[inline(always)]
    fn piece(self, row: usize) -> *mut Values {
        self.first.wrapping_add(row * self.pitch).cast()
    }
}

/// Fields to read, at [`POINTS`] points. Asking for a field or a level that is not there panics.
#[derive(Clone, Copy, Debug)]
pub struct GridFields<'a>(Strided, PhantomData<&'a [f64]>);

impl<'a> GridFields<'a> {
    /// The first `N` fields of level `k`.
    #[inline(always)]
    #[track_caller]
    pub fn level<const N: usize>(&self, k: usize) -> [&'a Values; N] {
        let first = self.0.order.level(k, N);
        // SAFETY: `Order` has checked that the rows are in the list, which nothing writes during 'a.
        std::array::from_fn(|field| unsafe { &*self.0.piece(first + field) })
    }

    /// One field of level `k`.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, field: usize, k: usize) -> &'a Values {
        // SAFETY: as in `level`.
        unsafe { &*self.0.piece(self.0.order.field(field, k)) }
    }

    /// The first `N` surface fields.
    #[inline(always)]
    #[track_caller]
    pub fn surface<const N: usize>(&self) -> [&'a Values; N] {
        let first = self.0.order.surface(N);
        // SAFETY: as in `level`.
        std::array::from_fn(|field| unsafe { &*self.0.piece(first + field) })
    }
}

/// Fields to write, at [`POINTS`] points. Their values are unspecified at first. Asking for a field
/// or a level that is not there panics.
#[derive(Debug)]
pub struct GridFieldsMut<'a>(Strided, PhantomData<&'a mut [f64]>);

impl GridFieldsMut<'_> {
    /// The first `N` fields of level `k`.
    #[inline(always)]
    #[track_caller]
    pub fn level_mut<const N: usize>(&mut self, k: usize) -> [&mut Values; N] {
        let first = self.0.order.level(k, N);
        // SAFETY: `Order` has checked that the rows are in the list. They differ from each other,
        // and only `self`, which stays borrowed, reaches them.
        std::array::from_fn(|field| unsafe { &mut *self.0.piece(first + field) })
    }

    /// One field of level `k`.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut(&mut self, field: usize, k: usize) -> &mut Values {
        // SAFETY: as in `level_mut`.
        unsafe { &mut *self.0.piece(self.0.order.field(field, k)) }
    }

    /// The first `N` surface fields.
    #[inline(always)]
    #[track_caller]
    pub fn surface_mut<const N: usize>(&mut self) -> [&mut Values; N] {
        let first = self.0.order.surface(N);
        // SAFETY: as in `level_mut`.
        std::array::from_fn(|field| unsafe { &mut *self.0.piece(first + field) })
    }

    /// Sets the first `N` fields of level `k` to `point(i)` at each point `i`, by [`pointwise`].
    #[inline(always)]
    #[track_caller]
    pub fn fill<const N: usize>(&mut self, k: usize, point: impl Fn(usize) -> [f64; N]) {
        pointwise(self.level_mut(k), point);
    }
}

/// The rows of a patch, which hold two lists of inputs and then, in the same rows, two of outputs.
pub(super) struct Pieces<'a> {
    rows: &'a mut [f64],
    pitch: usize,
    inputs: [Order; 2],
    outputs: [Order; 2],
}

impl<'a> Pieces<'a> {
    #[inline(always)]
    pub fn new(rows: &'a mut [f64], pitch: usize, inputs: [Order; 2], outputs: [Order; 2]) -> Self {
        let len = |order: Order| {
            order.levels.saturating_mul(order.fields).saturating_add(order.surface_fields)
        };
        let fits = |[a, b]: [Order; 2]| len(a).saturating_add(len(b)) <= rows.len() / pitch;
        assert!(fits(inputs) && fits(outputs));
        Self { rows, pitch, inputs, outputs }
    }

    /// The lists at the `number`-th piece. Its outputs overwrite the inputs of the piece before.
    #[inline(always)]
    pub fn get(&mut self, number: usize) -> ([GridFields<'_>; 2], [GridFieldsMut<'_>; 2]) {
        // So both pieces end within their row, and no two pieces of the four lists overlap.
        assert!(number < (self.pitch / POINTS).saturating_sub(1));
        let (start, pitch) = (self.rows.as_mut_ptr(), self.pitch);
        let lists = |[a, b]: [Order; 2], piece: usize| {
            let first = start.wrapping_add(piece * POINTS);
            let second = first.wrapping_add(a.len() * pitch);
            [Strided { first, pitch, order: a }, Strided { first: second, pitch, order: b }]
        };
        let ([a, b], [c, d]) = (lists(self.inputs, number + 1), lists(self.outputs, number));
        (
            [GridFields(a, PhantomData), GridFields(b, PhantomData)],
            [GridFieldsMut(c, PhantomData), GridFieldsMut(d, PhantomData)],
        )
    }
}
