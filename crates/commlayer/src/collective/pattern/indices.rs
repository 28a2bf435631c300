//! A list of points, stored as runs, and the loops that copy those points to and from a message.

use super::copy::copy_row;
use super::tiles::{Tile, tiles};
use crate::simd::prefetch;
use std::ops::Range;
use std::slice::{from_mut, from_ref};

/// Shorter runs are quicker to copy from a list.
const SHORTEST_RUN: usize = 8;

/// How far ahead a message is prefetched. Another core may have touched it last.
const AHEAD_BYTES: usize = 1024;

/// A list of points in an array. Contiguous and evenly spaced points are kept and copied as runs.
///
/// A point is a block of consecutive values: point `i` is `array[i * block..][..block]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Indices {
    runs: Vec<Run>,
    len: usize,
    end: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Run {
    /// `rows` rows of `width` consecutive points, which start `stride` apart.
    Strided { start: usize, width: usize, stride: usize, rows: usize },
    /// Points in no order, which are copied tile by tile. They take 32 bits each, since reading them
    /// is much of the work.
    Scattered(Vec<u32>, Vec<Tile>),
}

impl Run {
    fn len(&self) -> usize {
        match self {
            Self::Strided { width, rows, .. } => width * rows,
            Self::Scattered(points, _) => points.len(),
        }
    }

    /// The longest strided run that `points` begin with.
    fn leading(points: &[usize]) -> Self {
        let start = points[0];
        let width = points.iter().zip(start..).take_while(|&(&point, next)| point == next).count();
        let stride = points.get(width).map_or(0, |next| next.saturating_sub(start)).max(width);
        let is_row = |&(row, points): &(usize, &[usize])| {
            let first = start.saturating_add(row.saturating_mul(stride));
            points.iter().copied().eq(first..first.saturating_add(width))
        };
        let rows = points.chunks_exact(width).enumerate().take_while(is_row).count();
        Self::Strided { start, width, stride, rows }
    }
}

/// Evaluates `$body` with `$width` as a constant if it is small. A short row then takes a few
/// instructions, where a length known only at run time would take a call or a loop's set-up.
macro_rules! unrolled {
    ($width:ident, $body:expr) => {
        unrolled!($width, $body, 1, 2, 3, 4)
    };
    ($width:ident, $body:expr, $($small:literal),*) => {
        match $width {
            $($small => {
                let $width = $small;
                $body
            })*
            _ => $body,
        }
    };
}

impl Indices {
    /// Finds the runs in `points`, which are all below `usize::MAX`.
    pub(super) fn new(points: &[usize]) -> Self {
        let (mut runs, mut rest) = (Vec::new(), points);
        while let Some(&first) = rest.first() {
            let run = Run::leading(rest);
            match u32::try_from(first) {
                Ok(first) if run.len() < SHORTEST_RUN => {
                    match runs.last_mut() {
                        Some(Run::Scattered(points, _)) => points.push(first),
                        _ => runs.push(Run::Scattered(vec![first], Vec::new())),
                    }
                    rest = &rest[1..];
                }
                _ => {
                    rest = &rest[run.len()..];
                    runs.push(run);
                }
            }
        }
        for run in &mut runs {
            if let Run::Scattered(points, own) = run {
                *own = tiles(points);
            }
        }
        Self { runs, len: points.len(), end: points.iter().max().map_or(0, |last| last + 1) }
    }

    /// How many points there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// One more than the highest point.
    pub fn end(&self) -> usize {
        self.end
    }

    /// The points, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.ranges().flatten()
    }

    /// The points, in order, as ranges of consecutive ones.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.runs.iter().flat_map(|run| {
            let (start, width, stride, rows, points) = match *run {
                Run::Strided { start, width, stride, rows } => {
                    (start, width, stride, rows, &[][..])
                }
                Run::Scattered(ref points, _) => (0, 0, 0, 0, &points[..]),
            };
            let strided = (0..rows).map(move |row| (start + row * stride, width));
            let listed = points.chunk_by(|&a, &b| a as usize + 1 == b as usize);
            let listed = listed.map(|points| (points[0] as usize, points.len()));
            strided.chain(listed).map(|(first, len)| first..first + len)
        })
    }

    /// Copies the points of `array` to `message`.
    ///
    /// # Panics
    /// If either is too short.
    #[inline]
    pub fn gather<T: Copy>(&self, block: usize, array: &[T], mut message: &mut [T]) {
        for run in self.runs.iter().filter(|_| block > 0) {
            let part;
            (part, message) = message.split_at_mut(run.len() * block);
            match *run {
                Run::Strided { start, width, stride, .. } => {
                    let (array, width) = (&array[start * block..], width * block);
                    unrolled!(width, {
                        for (row, values) in part.chunks_exact_mut(width).enumerate() {
                            copy_row(values, &array[row * stride * block..][..width]);
                        }
                    });
                }
                Run::Scattered(ref points, ref tiles) => {
                    for Tile { places, ahead } in tiles {
                        fetch(array, ahead, block);
                        let (part, points) =
                            (&mut part[places.start * block..], &points[places.clone()]);
                        if block == 1 {
                            gather_values(points, array, part);
                            continue;
                        }
                        unrolled!(block, {
                            for (values, &point) in part.chunks_exact_mut(block).zip(points) {
                                values.copy_from_slice(&array[point as usize * block..][..block]);
                            }
                        });
                    }
                }
            }
        }
    }

    /// Copies `message` to the points of `array`.
    ///
    /// # Panics
    /// If either is too short.
    #[inline]
    pub fn scatter<T: Copy>(&self, block: usize, message: &[T], array: &mut [T]) {
        self.unpack(block, message, array, copy_row);
    }

    /// Sets the points of `array`, in order, to `combine(old value, value in message)`.
    ///
    /// # Panics
    /// If either is too short.
    #[inline]
    pub fn combine<T: Copy>(
        &self,
        block: usize,
        message: &[T],
        array: &mut [T],
        combine: impl Fn(T, T) -> T,
    ) {
        self.unpack(block, message, array, |old, new| {
            old.iter_mut().zip(new).for_each(|(old, &new)| *old = combine(*old, new));
        });
    }

    /// Calls `write(values of array, values of message)` for each row or point.
    #[inline]
    fn unpack<T: Copy>(
        &self,
        block: usize,
        mut message: &[T],
        array: &mut [T],
        write: impl Fn(&mut [T], &[T]),
    ) {
        for run in self.runs.iter().filter(|_| block > 0) {
            let part;
            (part, message) = message.split_at(run.len() * block);
            match *run {
                Run::Strided { start, width, stride, .. } => {
                    let (array, width) = (&mut array[start * block..], width * block);
                    unrolled!(width, {
                        for (row, values) in part.chunks_exact(width).enumerate() {
                            write(&mut array[row * stride * block..][..width], values);
                        }
                    });
                }
                Run::Scattered(ref points, ref tiles) => {
                    for (index, Tile { places, ahead }) in tiles.iter().enumerate() {
                        fetch(array, ahead, block);
                        if let Some(next) = tiles.get(index + 1) {
                            fetch(part, &next.places, block);
                            fetch(points, &next.places, 1);
                        }
                        let (part, points) =
                            (&part[places.start * block..], &points[places.clone()]);
                        if block == 1 {
                            unpack_values(points, part, array, &write);
                            continue;
                        }
                        unrolled!(block, {
                            for (values, &point) in part.chunks_exact(block).zip(points) {
                                write(&mut array[point as usize * block..][..block], values);
                            }
                        });
                    }
                }
            }
        }
    }
}

/// Prefetches some `points` of `array`.
#[inline(always)]
fn fetch<T>(array: &[T], points: &Range<usize>, block: usize) {
    let address = |point: usize| array.as_ptr().wrapping_add(point * block).addr();
    (address(points.start)..address(points.end)).step_by(64).for_each(prefetch);
}

/// The values of one cache line are loaded first and then stored together.
#[inline(always)]
fn gather_values<T: Copy>(points: &[u32], array: &[T], message: &mut [T]) {
    let (groups, rest) = points.as_chunks::<8>();
    let (lines, tail) = message[..points.len()].as_chunks_mut::<8>();
    for (line, group) in lines.iter_mut().zip(groups) {
        prefetch(line.as_ptr().addr() + AHEAD_BYTES);
        *line = std::array::from_fn(|at| array[group[at] as usize]);
    }
    tail.iter_mut().zip(rest).for_each(|(value, &point)| *value = array[point as usize]);
}

#[inline(always)]
fn unpack_values<T>(
    points: &[u32],
    message: &[T],
    array: &mut [T],
    write: impl Fn(&mut [T], &[T]),
) {
    let mut put =
        |(&point, value): (&u32, &T)| write(from_mut(&mut array[point as usize]), from_ref(value));
    let (groups, rest) = points.as_chunks::<8>();
    let (lines, tail) = message[..points.len()].as_chunks::<8>();
    for (group, line) in groups.iter().zip(lines) {
        prefetch(line.as_ptr().addr() + AHEAD_BYTES);
        group.iter().zip(line).for_each(&mut put);
    }
    rest.iter().zip(tail).for_each(put);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contiguous_and_strided_points_become_runs() {
        let column = (0..20).flat_map(|row| [1000 + 50 * row, 1001 + 50 * row]);
        let points: Vec<_> = (5..105).chain([7, 3, 3]).chain(column).collect();
        let indices = Indices::new(&points);
        let expected = [
            Run::Strided { start: 5, width: 100, stride: 100, rows: 1 },
            Run::Scattered(vec![7, 3, 3], tiles(&[7, 3, 3])),
            Run::Strided { start: 1000, width: 2, stride: 50, rows: 20 },
        ];
        assert_eq!(indices.runs, expected);
        assert_eq!((indices.len(), indices.end()), (143, 1952));
    }

    #[test]
    fn points_past_32_bits_are_kept() {
        let points = [3, 1 << 40, 1, isize::MAX as usize, 1 << 33, 2];
        assert!(Indices::new(&points).iter().eq(points));
    }

    #[test]
    fn runs_copy_what_a_plain_loop_would() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut points = Vec::new();
            for _ in 0..dice.usize(..5) {
                let (start, width, stride) = (dice.usize(..50), dice.usize(1..8), dice.usize(..10));
                let starts = (0..dice.usize(..20)).map(|row| start + row * stride);
                points.extend(starts.flat_map(|start| start..start + width));
            }
            let (indices, block) = (Indices::new(&points), dice.usize(..7));
            assert!(indices.iter().eq(points.iter().copied()));

            let mut array: Vec<_> = (0..indices.end() * block).collect();
            let places: Vec<_> =
                points.iter().flat_map(|at| at * block..(at + 1) * block).collect();
            let mut message = vec![0; places.len()];
            indices.gather(block, &array, &mut message);
            assert_eq!(message, places);

            let mut expected = array.clone();
            places.iter().for_each(|&place| expected[place] += place);
            indices.combine(block, &message, &mut array, |old, new| old + new);
            assert_eq!(array, expected);
            indices.scatter(block, &message, &mut array);
            assert!(array.iter().copied().eq(0..array.len()));
        }
    }
}
