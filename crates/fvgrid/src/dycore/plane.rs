//! Rows of one level that go on around the circle, and loops over their vectors.

use std::ops::Range;

use commlayer::simd::MAX_LANES;

/// Global row numbers. They go below zero beyond the south pole.
pub(super) type Rows = Range<isize>;

/// The columns that a row repeats beyond each of its ends.
pub(super) const MARGIN: usize = MAX_LANES;

/// The distance between rows: whole vectors, and a margin at each end.
pub(super) fn stride(nlon: usize) -> usize {
    nlon.next_multiple_of(MAX_LANES) + 2 * MARGIN
}

/// Some rows of one level, indexed by their global numbers.
#[derive(Clone, Copy, Default)]
pub(super) struct Plane<S> {
    values: S,
    first: isize,
    nlon: usize,
}

pub(super) type View<'a> = Plane<&'a [f64]>;
pub(super) type ViewMut<'a> = Plane<&'a mut [f64]>;

impl<S: AsRef<[f64]>> Plane<S> {
    /// `values` start with the western margin of row `first`.
    pub fn new(values: S, first: isize, nlon: usize) -> Self {
        Self { values, first, nlon }
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        Plane { values: self.values.as_ref(), first: self.first, nlon: self.nlon }
    }

    #[inline(always)]
    fn index(&self, j: isize, column: isize) -> usize {
        let row = j.wrapping_sub(self.first) as usize;
        row.wrapping_mul(stride(self.nlon)).wrapping_add(MARGIN).wrapping_add_signed(column)
    }

    /// Where `rows` lie in memory. They may go on into the next level.
    pub fn addresses(&self, rows: &Rows) -> Range<usize> {
        let values = self.values.as_ref();
        let at = |j| values.as_ptr().wrapping_add(self.index(j, 0).wrapping_sub(MARGIN)).addr();
        if values.is_empty() { 0..0 } else { at(rows.start)..at(rows.end) }
    }

    /// The values from a `column` of row `j` onwards.
    #[inline(always)]
    pub fn from(&self, j: isize, column: isize) -> &[f64] {
        &self.values.as_ref()[self.index(j, column)..]
    }

    #[inline(always)]
    pub fn row(&self, j: isize) -> &[f64] {
        self.from(j, 0)
    }

    /// The western neighbours of row `j`.
    #[inline(always)]
    pub fn west(&self, j: isize) -> &[f64] {
        self.from(j, -1)
    }

    /// The eastern neighbours of row `j`.
    #[inline(always)]
    pub fn east(&self, j: isize) -> &[f64] {
        self.from(j, 1)
    }
}

impl ViewMut<'_> {
    pub fn lend(&mut self) -> ViewMut<'_> {
        Plane { values: self.values, first: self.first, nlon: self.nlon }
    }

    #[inline(always)]
    pub fn row_mut(&mut self, j: isize) -> &mut [f64] {
        let start = self.index(j, 0);
        &mut self.values[start..]
    }

    /// Row `j` with its margins.
    #[inline(always)]
    fn whole_row(&mut self, j: isize) -> &mut [f64] {
        let start = self.index(j, 0) - MARGIN;
        &mut self.values[start..][..stride(self.nlon)]
    }

    /// Each of `rows` with its number, from column 0.
    pub fn rows_mut(&mut self, rows: Rows) -> impl Iterator<Item = (isize, &mut [f64])> {
        let start = self.index(rows.start, 0).wrapping_sub(MARGIN).min(self.values.len());
        rows.zip(self.values[start..].chunks_exact_mut(stride(self.nlon)))
            .map(|(j, row)| (j, &mut row[MARGIN..]))
    }

    /// Repeats the ends of row `j` in its margins. A row needs this before its neighbours are read.
    #[inline(always)]
    pub fn wrap(&mut self, j: isize) {
        let nlon = self.nlon;
        let row = self.whole_row(j);
        row.copy_within(MARGIN..2 * MARGIN, MARGIN + nlon);
        row.copy_within(nlon..nlon + MARGIN, 0);
    }

    pub fn fill(&mut self, j: isize, value: f64) {
        self.whole_row(j).fill(value);
    }

    /// Replaces row `j` by its mean. A row that is constant keeps its bits.
    pub fn average(&mut self, j: isize) {
        let row = &self.row(j)[..self.nlon];
        let excess: f64 = row.iter().map(|value| value - row[0]).sum();
        self.fill(j, row[0] + excess / self.nlon as f64);
    }

    /// Makes row `j` a multiple of row `from` on the opposite side of the globe.
    pub fn mirror(&mut self, j: isize, from: isize, sign: f64) {
        let (to, from, half) = (self.index(j, 0), self.index(from, 0), self.nlon / 2);
        self.values.copy_within(from..from + half, to + half);
        self.values.copy_within(from + half..from + 2 * half, to);
        self.values[to..to + 2 * half].iter_mut().for_each(|value| *value *= sign);
    }
}

/// A thread's working memory. What it hands out holds leftovers.
pub(super) struct Scratch<'a> {
    free: &'a mut [f64],
    nlon: usize,
}

impl<'a> Scratch<'a> {
    pub fn new(free: &'a mut [f64], nlon: usize) -> Self {
        Self { free, nlon }
    }

    /// The memory that is still free. It is free again once the result is dropped.
    pub fn lend(&mut self) -> Scratch<'_> {
        Scratch { free: self.free, nlon: self.nlon }
    }

    pub fn values(&mut self, len: usize) -> &'a mut [f64] {
        self.free.split_off_mut(..len).expect("the scratch is sized for the tallest tile")
    }

    pub fn plane(&mut self, rows: &Rows) -> ViewMut<'a> {
        Plane::new(self.values(rows.len() * stride(self.nlon)), rows.start, self.nlon)
    }
}

/// Evaluates an expression for each vector of a row of `$mesh`.
///
/// ```text
/// for_vectors!(V, mesh, mut mean = out.row_mut(j); a = q.row(j), b = q.east(j) => *mean = (a + b) * 0.5)
/// ```
///
/// The rows before the semicolon are lent as `&mut V`, and those after it are read as `V`. The last
/// vector may reach into the eastern margin. The loop also [fetches ahead](super::ahead), and
/// does so faster if `LONG_LOOP` follows the mesh.
macro_rules! for_vectors {
    ($vector:ty, $mesh:expr, mut $($rest:tt)*) => {
        for_vectors!($vector, $mesh, SHORT_LOOP, mut $($rest)*)
    };
    (
        $vector:ty, $mesh:expr, $pace:ident,
        $(mut $out:ident = $target:expr),+; $($name:ident = $source:expr),* => $body:expr
    ) => {{
        use $crate::dycore::ahead;
        let over = $crate::transport::loops::Loop::<$vector>::over(0..$mesh.nlon);
        let ($($out,)+ $($name,)*) = ($(over.output($target, 0),)+ $(over.input($source, 0),)*);
        let step = ahead::$pace * <$vector as commlayer::simd::Vector>::LANES;
        let mut soon = ahead::Fetcher::from_list(step, over.indices().len());
        for i in over.indices() {
            soon.fetch();
            let ($($out,)+ $($name,)*) = ($(&mut $out[i],)+ $($name[i],)*);
            $body;
        }
    }};
}
pub(super) use for_vectors;
