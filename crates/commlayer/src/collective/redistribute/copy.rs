//! Copies boxes of up to six axes from one array to another, which may order its axes differently.
//!
//! A box is cut into tiles that span two axes: the one along which the source is contiguous and
//! the one along which the target is. A tile fits the nearest cache, so every cache line is fetched
//! once, and threads share the tiles.

use crate::Threads;
use crate::simd::{Cpu, MAX_LANES, Vector, dispatch};

/// The most axes that a box can have.
pub(super) const MAX_AXES: usize = 6;

/// A contiguous run of at least this many bytes is copied as it is, without tiling around it.
const LONG_RUN: usize = 256;
/// The bytes along each side of a tile that reorders.
const TILE_SIDE: usize = 512;
/// The most elements along each side of such a tile.
const TILE_ELEMENTS: usize = 64;
/// The bytes that a thread takes at a time, and the size of a tile of long runs.
const TASK_BYTES: usize = 128 << 10;

/// One axis of a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub len: usize,
    /// The distance between neighbours in the source.
    pub from: usize,
    /// The distance between neighbours in the target.
    pub to: usize,
}

const NO_AXIS: Axis = Axis { len: 1, from: 0, to: 0 };

/// A planned copy. All its distances are in bytes.
#[derive(Debug)]
pub(super) struct BoxCopy {
    cpu: Cpu,
    /// The bytes that are contiguous in both arrays, and move together.
    unit: usize,
    /// The axes that a tile spans: the target's fastest, and then another.
    tiled: [Axis; 2],
    /// The most units along each side of a tile.
    tile: [usize; 2],
    /// The loops over the tiles, innermost first. The first two go along `tiled`.
    loops: Vec<Axis>,
    /// Where the box starts and ends, in the source and in the target.
    spans: [std::ops::Range<usize>; 2],
}

/// The start of the box in both arrays.
#[derive(Clone, Copy)]
struct Corners(*const u8, *mut u8);

// SAFETY: the source is only read, and each thread writes tiles that no other thread has.
unsafe impl Send for Corners {}

/// An array of which several threads write different boxes.
#[derive(Clone, Copy)]
struct Target(*mut [u8]);

// SAFETY: it is only ever turned into `Corners`.
unsafe impl Send for Target {}

impl Corners {
    #[inline(always)]
    fn moved(self, axis: Axis, steps: usize) -> Self {
        Self(self.0.wrapping_add(steps * axis.from), self.1.wrapping_add(steps * axis.to))
    }
}

impl BoxCopy {
    /// The box starts at the given elements of the source and the target. The distances of `axes`
    /// are in elements, of `size` bytes each. Returns `None` if there is nothing to copy.
    ///
    /// # Panics
    /// If two elements of the box have the same place in the target.
    pub fn new(size: usize, starts: [usize; 2], axes: &[Axis]) -> Option<Self> {
        if axes.iter().any(|axis| axis.len == 0) {
            return None;
        }
        let mut axes = merged(size, axes);
        let span = |start: usize, stride: fn(&Axis) -> usize| {
            let last = axes.iter().map(|axis| (axis.len - 1) * stride(axis)).sum::<usize>();
            start * size..start * size + last + 1
        };
        let spans = [span(starts[0], |axis| axis.from), span(starts[1], |axis| axis.to)];

        // The first axis goes along the bytes of a run.
        let run = axes[0].len;
        let take =
            |axes: &mut Vec<Axis>, at| if axes.is_empty() { NO_AXIS } else { axes.remove(at) };
        let first = take(&mut axes, 0);
        let (unit, tiled, tile) = if run >= LONG_RUN {
            (1, [first, take(&mut axes, 0)], [TASK_BYTES, (TASK_BYTES / run).max(1)])
        } else {
            let first = take(&mut axes, 0);
            let nearest = (0..axes.len()).min_by_key(|&at| axes[at].from).unwrap_or(0);
            let side = (TILE_SIDE / run).min(TILE_ELEMENTS);
            (run, [first, take(&mut axes, nearest)], [side; 2])
        };
        let tiles = tiled.iter().zip(tile).map(|(axis, side)| Axis {
            len: axis.len.div_ceil(side),
            from: axis.from * side,
            to: axis.to * side,
        });
        let loops = tiles.chain(axes).collect();
        Some(Self { cpu: Cpu::detect(), unit, tiled, tile, loops, spans })
    }

    /// Copies boxes of one source, each to a target of its own.
    ///
    /// # Panics
    /// If a box leaves one of its arrays.
    pub fn scatter<'a>(
        threads: &Threads,
        from: &[u8],
        targets: impl Iterator<Item = (&'a Self, &'a mut [u8])> + Send,
    ) {
        let boxes = targets.map(|(copy, to)| (copy, copy.corners(from, Target(to))));
        // SAFETY: all arrays are borrowed, and no two targets overlap.
        unsafe { copy_boxes(threads, boxes) }
    }

    /// Copies boxes, each from a source of its own, to one target.
    ///
    /// # Safety
    /// No two boxes may overlap in the target.
    ///
    /// # Panics
    /// If a box leaves one of its arrays.
    pub unsafe fn gather<'a>(
        threads: &Threads,
        sources: impl Iterator<Item = (&'a Self, &'a [u8])> + Send,
        to: &mut [u8],
    ) {
        let to = Target(to);
        let boxes = sources.map(move |(copy, from)| (copy, copy.corners(from, to)));
        // SAFETY: all arrays are borrowed, and the caller keeps the boxes apart.
        unsafe { copy_boxes(threads, boxes) }
    }

    fn corners(&self, from: &[u8], to: Target) -> Corners {
        let [source, target] = self.spans.clone();
        assert!(target.end <= to.0.len(), "a box leaves its target");
        Corners(from[source].as_ptr(), to.0.cast::<u8>().wrapping_add(target.start))
    }

    /// # Safety
    /// The box must be readable in the source, and nothing else may touch these tiles of the target.
    unsafe fn copy_tiles(&self, corners: Corners, tiles: std::ops::Range<usize>) {
        let (mut place, mut rest) = ([0; MAX_AXES + 2], tiles.start);
        for (place, axis) in place.iter_mut().zip(&self.loops) {
            (*place, rest) = (rest % axis.len, rest / axis.len);
        }
        for _ in tiles {
            let steps = self.loops.iter().zip(place);
            let at = steps.fold(corners, |at, (&axis, steps)| at.moved(axis, steps));
            let [a, b] = [0, 1].map(|side| {
                let left = self.tiled[side].len - place[side] * self.tile[side];
                Axis { len: left.min(self.tile[side]), ..self.tiled[side] }
            });
            // SAFETY: the tile is one of the caller's.
            unsafe {
                match self.unit {
                    1 if (a.from, a.to) == (1, 1) => copy_units(at, a.len, b, NO_AXIS),
                    8 if (a.to, b.from) == (8, 8) => {
                        dispatch!(self.cpu, V => transpose_words::<V>(at, a, b))
                    }
                    // A constant size turns each copy into one or two instructions.
                    1 => copy_units(at, 1, a, b),
                    2 => copy_units(at, 2, a, b),
                    4 => copy_units(at, 4, a, b),
                    8 => copy_units(at, 8, a, b),
                    16 => copy_units(at, 16, a, b),
                    32 => copy_units(at, 32, a, b),
                    unit => copy_units(at, unit, a, b),
                }
            }
            for (place, axis) in place.iter_mut().zip(&self.loops) {
                *place += 1;
                if *place < axis.len {
                    break;
                }
                *place = 0;
            }
        }
    }
}

/// Shares the tiles of all boxes among the threads.
///
/// # Safety
/// Each box must be readable in its source, and nothing else may touch it in its target.
unsafe fn copy_boxes<'a>(
    threads: &Threads,
    boxes: impl Iterator<Item = (&'a BoxCopy, Corners)> + Send,
) {
    let tasks = boxes.flat_map(|(copy, corners)| {
        let tiles: usize = copy.loops.iter().map(|axis| axis.len).product();
        let [a, b] = [0, 1].map(|side| copy.tile[side].min(copy.tiled[side].len));
        let each = (TASK_BYTES / (a * b * copy.unit)).max(1);
        (0..tiles).step_by(each).map(move |first| (copy, corners, first..tiles.min(first + each)))
    });
    // SAFETY: no two tasks have the same tile, and `merged` has checked that tiles do not overlap.
    threads.for_each(tasks, |(copy, corners, tiles)| unsafe { copy.copy_tiles(corners, tiles) });
}

/// The axes in bytes and in the target's order, fastest first, joined wherever one continues
/// another in both arrays. The first goes along the bytes of an element.
fn merged(size: usize, axes: &[Axis]) -> Vec<Axis> {
    let mut sorted: Vec<_> = axes.iter().filter(|axis| axis.len > 1).collect();
    sorted.sort_by_key(|axis| axis.to);
    let (mut merged, mut last) = (Vec::new(), Axis { len: size, from: 1, to: 1 });
    for axis in sorted {
        let (from, to) = (axis.from * size, axis.to * size);
        assert!(to >= last.len * last.to, "two elements of a box have the same place");
        if (from, to) == (last.len * last.from, last.len * last.to) {
            last.len *= axis.len;
        } else {
            merged.push(std::mem::replace(&mut last, Axis { len: axis.len, from, to }));
        }
    }
    merged.push(last);
    merged
}

/// Copies `unit` bytes at each place along `a` and `b`.
///
/// # Safety
/// Those bytes must be readable in the source, and the caller's alone in the target.
#[inline(always)]
unsafe fn copy_units(corners: Corners, unit: usize, a: Axis, b: Axis) {
    for j in 0..b.len {
        for i in 0..a.len {
            let Corners(from, to) = corners.moved(b, j).moved(a, i);
            // SAFETY: the caller's.
            unsafe { std::ptr::copy_nonoverlapping(from, to, unit) };
        }
    }
}

/// As [`copy_units`] for units of eight bytes, in squares that are transposed in registers.
///
/// # Safety
/// As for [`copy_units`]. The target must be contiguous along `a`, and the source along `b`.
#[inline(always)]
unsafe fn transpose_words<V: Vector>(corners: Corners, a: Axis, b: Axis) {
    let [whole_a, whole_b] = [a.len - a.len % V::LANES, b.len - b.len % V::LANES];
    for j in (0..whole_b).step_by(V::LANES) {
        for i in (0..whole_a).step_by(V::LANES) {
            let (square, mut rows) = (corners.moved(b, j).moved(a, i), [V::zero(); MAX_LANES]);
            for (lane, row) in rows[..V::LANES].iter_mut().enumerate() {
                // SAFETY: the square lies in the tile.
                *row = unsafe { square.moved(a, lane).0.cast::<V>().read_unaligned() };
            }
            V::transpose(&mut rows);
            for (lane, row) in rows[..V::LANES].iter().enumerate() {
                // SAFETY: as above.
                unsafe { square.moved(b, lane).1.cast::<V>().write_unaligned(*row) };
            }
        }
    }
    // SAFETY: these are the two margins of the tile.
    unsafe {
        copy_units(corners.moved(a, whole_a), 8, Axis { len: a.len - whole_a, ..a }, b);
        let margin = Axis { len: b.len - whole_b, ..b };
        copy_units(corners.moved(b, whole_b), 8, Axis { len: whole_a, ..a }, margin);
    }
}
