//! What a kernel is given in the spectral domain.

use std::ops::Range;

use super::{Order, Scratch};
use crate::Transform;
use crate::kernels::series::Series;
use crate::kernels::simd::MAX_LANES;
use crate::parallel::take_front;

/// A real number for each degree, such as a damping factor.
#[derive(Clone, Debug)]
pub struct ByDegree(Vec<f64>);

impl ByDegree {
    /// The table of `value(n, L)`, where L = n (n + 1) / a^2 is minus the Laplacian of degree n.
    pub fn new(transform: &Transform, mut value: impl FnMut(usize, f64) -> f64) -> Self {
        let degrees = 0..=transform.problem().truncation();
        let values = degrees.map(|n| value(n, transform.portion.eigenvalue(n)));
        Self(values.chain([0.0; MAX_LANES]).collect())
    }
}

/// One zonal wavenumber, for [`Kernel::update`](super::Kernel::update).
#[derive(Debug)]
#[non_exhaustive]
pub struct Wave<'a> {
    /// The wavenumber.
    pub m: usize,
    /// The levels that are given, by their global index: one of them, or all in a pass by column.
    pub levels: Range<usize>,
    /// The model's coefficients.
    pub state: Spectra<'a>,
    /// The pass's tendencies, in their order. The kernel may overwrite them.
    pub tendencies: Spectra<'a>,
    /// Working memory of this thread's.
    pub scratch: &'a mut Scratch,
}

impl Wave<'_> {
    /// Replaces the first `R` fields of level `k` with `new(state, tendencies, tables)`, degree by
    /// degree, in vector instructions.
    ///
    /// `new` is given the first `S` fields, the first `T` tendencies and the tables' entries. It is
    /// called for the real parts and for the imaginary parts, so it should be linear in the first
    /// two. It is also called for padding, where all that it is given is 0.
    #[inline(always)]
    #[track_caller]
    pub fn map<const S: usize, const T: usize, const D: usize, const R: usize>(
        &mut self,
        k: usize,
        tables: [&ByDegree; D],
        new: impl Fn([f64; S], [f64; T], [f64; D]) -> [f64; R],
    ) {
        const { assert!(R <= S, "a field must be read to be replaced") };
        let mut entries = [&[][..]; D];
        for table in 0..D {
            entries[table] = self.state.by_degree(tables[table]);
        }
        let (lanes, half) = (self.state.lanes, self.state.half());
        let (state, tendencies) = (self.state.level_mut(k), self.tendencies.level(k));
        // The number of lanes is a constant wherever a kernel is compiled, so one arm remains.
        match lanes {
            8 => map_runs::<8, S, T, D, R>(half, state, tendencies, entries, new),
            4 => map_runs::<4, S, T, D, R>(half, state, tendencies, entries, new),
            _ => map_runs::<2, S, T, D, R>(half, state, tendencies, entries, new),
        }
    }
}

/// Computes `RUN` results before it stores any, so that the compiler need not fear an overlap.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn map_runs<const RUN: usize, const S: usize, const T: usize, const D: usize, const R: usize>(
    half: usize,
    state: [&mut [f64]; S],
    tendencies: [&[f64]; T],
    tables: [&[f64]; D],
    new: impl Fn([f64; S], [f64; T], [f64; D]) -> [f64; R],
) {
    let runs = half / RUN;
    for run in 0..2 * runs {
        let (start, degree) = (run * RUN, if run < runs { run } else { run - runs } * RUN);
        let (mut old, mut rates, mut entries) = ([[0.0; RUN]; S], [[0.0; RUN]; T], [[0.0; RUN]; D]);
        for field in 0..S {
            old[field].copy_from_slice(&state[field][start..start + RUN]);
        }
        for field in 0..T {
            rates[field].copy_from_slice(&tendencies[field][start..start + RUN]);
        }
        for table in 0..D {
            entries[table].copy_from_slice(&tables[table][degree..degree + RUN]);
        }
        let mut results = [[0.0; RUN]; R];
        for lane in 0..RUN {
            let values = new(column(&old, lane), column(&rates, lane), column(&entries, lane));
            for field in 0..R {
                results[field][lane] = values[field];
            }
        }
        for field in 0..R {
            state[field][start..start + RUN].copy_from_slice(&results[field]);
        }
    }
}

#[inline(always)]
fn column<const RUN: usize, const N: usize>(rows: &[[f64; RUN]; N], lane: usize) -> [f64; N] {
    let mut values = [0.0; N];
    for row in 0..N {
        values[row] = rows[row][lane];
    }
    values
}

/// Some fields' coefficients of one zonal wavenumber m.
///
/// A field of one level is a slice of two halves: the real parts of the degrees m, m + 1 and so on
/// up to the truncation, and then the imaginary parts. Each half is padded with zeros to whole
/// vectors of the [instruction set](Transform::simd). Work may run over the padding, if it leaves
/// finite values there. Asking for a field or a level that is not there panics.
#[derive(Debug)]
pub struct Spectra<'a> {
    panel: &'a mut [f64],
    series: Series,
    order: Order,
    lanes: usize,
}

impl<'a> Spectra<'a> {
    /// Takes the fields of `order` off the front of `rest`.
    #[inline(always)]
    pub(super) fn take(
        rest: &mut &'a mut [f64],
        series: Series,
        order: Order,
        lanes: usize,
    ) -> Self {
        Self { panel: take_front(rest, order.len() * series.size()), series, order, lanes }
    }

    /// Half the length of a field, which is where its imaginary parts start.
    #[inline(always)]
    pub fn half(&self) -> usize {
        self.series.padded
    }

    /// The entries of `table` that go with either half of a field.
    #[inline(always)]
    pub fn by_degree<'t>(&self, table: &'t ByDegree) -> &'t [f64] {
        &table.0[self.series.m..][..self.half()]
    }

    /// One field of level `k`.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, field: usize, k: usize) -> &[f64] {
        self.from::<1>(self.order.field(field, k))[0]
    }

    /// One field of level `k`, to change.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut(&mut self, field: usize, k: usize) -> &mut [f64] {
        let [values] = self.mut_from(self.order.field(field, k));
        values
    }

    /// The first `N` fields of level `k`.
    #[inline(always)]
    #[track_caller]
    pub fn level<const N: usize>(&self, k: usize) -> [&[f64]; N] {
        self.from(self.order.level(k, N))
    }

    /// The first `N` fields of level `k`, to change.
    #[inline(always)]
    #[track_caller]
    pub fn level_mut<const N: usize>(&mut self, k: usize) -> [&mut [f64]; N] {
        self.mut_from(self.order.level(k, N))
    }

    /// The first `N` surface fields.
    #[inline(always)]
    #[track_caller]
    pub fn surface<const N: usize>(&self) -> [&[f64]; N] {
        self.from(self.order.surface(N))
    }

    /// The first `N` surface fields, to change.
    #[inline(always)]
    #[track_caller]
    pub fn surface_mut<const N: usize>(&mut self) -> [&mut [f64]; N] {
        self.mut_from(self.order.surface(N))
    }

    /// The squared magnitudes of the first `N` fields' coefficients on level `k`, added up with a
    /// weight for each field. It is a cheap way to notice a blow-up.
    #[inline(always)]
    #[track_caller]
    pub fn sum_of_squares<const N: usize>(&self, k: usize, weights: [f64; N]) -> f64 {
        match self.lanes {
            8 => sum_of_squares::<8, N>(self.level(k), weights),
            4 => sum_of_squares::<4, N>(self.level(k), weights),
            _ => sum_of_squares::<2, N>(self.level(k), weights),
        }
    }

    /// `N` fields from the `first`-th of the whole list on.
    #[inline(always)]
    fn from<const N: usize>(&self, first: usize) -> [&[f64]; N] {
        let (size, start, len) = (self.series.size(), self.series.part(0), 2 * self.half());
        let mut fields = [&[][..]; N];
        for (number, field) in fields.iter_mut().enumerate() {
            *field = &self.panel[(first + number) * size + start..][..len];
        }
        fields
    }

    #[inline(always)]
    fn mut_from<const N: usize>(&mut self, first: usize) -> [&mut [f64]; N] {
        let (size, start, len) = (self.series.size(), self.series.part(0), 2 * self.half());
        let mut rest = &mut self.panel[first * size..];
        let mut fields = std::array::from_fn(|_| Default::default());
        for field in &mut fields {
            let whole;
            (whole, rest) = rest.split_at_mut(size);
            *field = &mut whole[start..][..len];
        }
        fields
    }
}

#[inline(always)]
fn sum_of_squares<const RUN: usize, const N: usize>(fields: [&[f64]; N], weights: [f64; N]) -> f64 {
    let mut sums = [0.0; RUN];
    for run in 0..fields.first().map_or(0, |field| field.len() / RUN) {
        let mut squares = [0.0; RUN];
        for field in 0..N {
            let values: [f64; RUN] = fields[field].as_chunks().0[run];
            for lane in 0..RUN {
                squares[lane] += weights[field] * (values[lane] * values[lane]);
            }
        }
        for lane in 0..RUN {
            sums[lane] += squares[lane];
        }
    }
    sums.iter().sum()
}
