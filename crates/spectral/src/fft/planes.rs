//! A stack of planes whose parts lie in different arrays: in the caller's, and in messages.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

/// Where a rectangle of every plane lies in an array. Columns and strides count real values.
#[derive(Clone, Debug)]
pub(super) struct Rectangle {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub row_stride: usize,
    pub plane_stride: usize,
}

impl Rectangle {
    /// Planes that follow each other, each with its rows one after another.
    pub fn dense(rows: Range<usize>, columns: Range<usize>) -> Self {
        let (row_stride, plane_stride) = (columns.len(), rows.len() * columns.len());
        Self { rows, columns, row_stride, plane_stride }
    }

    /// The real values from the first of `planes` to the last.
    ///
    /// # Panics
    /// If two of the values have the same place.
    fn span(&self, planes: usize) -> usize {
        let mut axes = [(self.row_stride, self.rows.len()), (self.plane_stride, planes)];
        axes.sort_unstable();
        axes.iter().fold(self.columns.len(), |span, &(stride, len)| {
            assert!(len == 1 || stride >= span, "the rows of an FFT overlap");
            span + (len - 1) * stride
        })
    }
}

/// A rectangle that is not empty, and the address of its first value.
#[derive(Clone, Debug)]
struct Piece {
    place: Rectangle,
    start: *mut u8,
}

// SAFETY: it points to plain numbers. `Planes` says who may read and write them.
unsafe impl Send for Piece {}
// SAFETY: as above.
unsafe impl Sync for Piece {}

/// Pieces that are borrowed for `'a`. Each holds its rectangle of `count` planes, of values of
/// `real_size` bytes. If they are `WRITABLE`, no two of their values have the same place.
#[derive(Clone, Copy)]
pub(super) struct Planes<'a, const WRITABLE: bool> {
    pieces: &'a [Piece],
    count: usize,
    real_size: usize,
    _borrow: PhantomData<&'a [u8]>,
}

pub(super) type Source<'a> = Planes<'a, false>;

/// It is passed by value and cannot be copied, so only one stage at a time writes it.
pub(super) struct Target<'a>(Planes<'a, true>);

/// Room for the pieces of one [`Planes`], so that a transform allocates nothing.
#[derive(Debug)]
pub(super) struct Table {
    pieces: Vec<Piece>,
    real_size: usize,
}

impl Table {
    pub fn new(real_size: usize, pieces: usize) -> Self {
        Self { pieces: Vec::with_capacity(pieces), real_size }
    }

    /// # Panics
    /// If a rectangle leaves its array.
    pub fn source<'a>(
        &'a mut self,
        count: usize,
        parts: impl IntoIterator<Item = (&'a [u8], Rectangle)>,
    ) -> Source<'a> {
        let parts =
            parts.into_iter().map(|(array, place)| (std::ptr::from_ref(array).cast_mut(), place));
        self.fill(count, parts)
    }

    /// # Panics
    /// If a rectangle leaves its array.
    pub fn target<'a>(
        &'a mut self,
        count: usize,
        parts: impl IntoIterator<Item = (&'a mut [u8], Rectangle)>,
    ) -> Target<'a> {
        Target(self.fill(
            count,
            parts.into_iter().map(|(array, place)| (std::ptr::from_mut(array), place)),
        ))
    }

    fn fill<const WRITABLE: bool>(
        &mut self,
        count: usize,
        parts: impl Iterator<Item = (*mut [u8], Rectangle)>,
    ) -> Planes<'_, WRITABLE> {
        self.pieces.clear();
        for (array, place) in parts {
            if count > 0 && !place.rows.is_empty() && !place.columns.is_empty() {
                assert!(
                    place.span(count) * self.real_size <= array.len(),
                    "an FFT's array is short"
                );
                assert!(
                    array.addr().is_multiple_of(self.real_size),
                    "an FFT's array is misaligned"
                );
                self.pieces.push(Piece { place, start: array.cast() });
            }
        }
        Planes { pieces: &self.pieces, count, real_size: self.real_size, _borrow: PhantomData }
    }
}

impl<'a> Target<'a> {
    /// The pieces, for a stage that divides them among its threads.
    pub fn share(self) -> Planes<'a, true> {
        self.0
    }
}

impl<'a, const WRITABLE: bool> Planes<'a, WRITABLE> {
    pub fn count(self) -> usize {
        self.count
    }

    /// One plane, of values of `real_size` bytes.
    ///
    /// # Panics
    /// If there is no such plane, or its values have another size.
    #[inline(always)]
    pub fn plane(self, index: usize, real_size: usize) -> Plane<'a> {
        assert!(index < self.count && real_size == self.real_size);
        Plane { pieces: self.pieces, index }
    }
}

/// One of some [`Planes`].
#[derive(Clone, Copy)]
pub(super) struct Plane<'a> {
    pieces: &'a [Piece],
    index: usize,
}

/// The values that one piece has of some rows and columns of a plane.
pub(super) struct Part<R> {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub first: *mut R,
    pub row_stride: usize,
}

impl Plane<'_> {
    /// The part that each piece has of these rows and columns. `R` is the type of the values.
    #[inline(always)]
    pub fn parts<R>(
        self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> impl Iterator<Item = Part<R>> {
        let common = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        self.pieces.iter().filter_map(move |Piece { place, start }| {
            let (rows, columns) = (common(&rows, &place.rows), common(&columns, &place.columns));
            if rows.is_empty() || columns.is_empty() {
                return None;
            }
            let offset = self.index * place.plane_stride
                + (rows.start - place.rows.start) * place.row_stride
                + (columns.start - place.columns.start);
            let first = start.cast::<R>().wrapping_add(offset);
            Some(Part { rows, columns, first, row_stride: place.row_stride })
        })
    }

    /// Whether both are made of the same pieces.
    pub fn is(self, other: Plane<'_>) -> bool {
        std::ptr::eq(self.pieces, other.pieces)
    }

    /// The real values from this plane to the next, in its first piece.
    pub fn stride(self) -> usize {
        self.pieces.first().map_or(0, |piece| piece.place.plane_stride)
    }

    /// The plane after this one. It may not exist, so its addresses serve only to prefetch.
    pub fn next(self) -> Self {
        Self { index: self.index + 1, ..self }
    }
}
