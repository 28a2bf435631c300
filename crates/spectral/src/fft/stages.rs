//! A rank's transforms of many planes, shared among its threads.
#![allow(unsafe_code)]

use std::ops::Range;

use commlayer::simd::Vectors;
use commlayer::{Buffer, Comm};
use lanefft::Prefetcher;

use super::columns::Columns;
use super::lines::{Buffers, Ends, RowStart};
use super::planes::{Plane, Rectangle, Source, Table, Target};
use super::rows::Rows;
use crate::Result;

/// A thread takes this many rows of a plane at a time, or this many real values of its columns.
const TASK: usize = 256;

/// What one thread works in.
#[derive(Debug)]
struct Worker {
    buffers: Buffers,
    /// Holds a plane between the transform of its rows and that of its columns.
    plane: Buffer,
    table: Table,
}

/// The rows of the spectrum that are in messages while its first axis is transformed.
pub(super) enum Messages<'a> {
    /// In a forward transform.
    Arrived(Source<'a>),
    /// In an inverse one.
    Leaving(Target<'a>),
}

pub(super) struct Stages {
    comm: Comm,
    real_size: usize,
    rows: Rows,
    /// For the axes before the contiguous one.
    columns: Vec<Columns>,
    /// Where a plane lies in a worker's buffer.
    held: Rectangle,
    workers: Vec<Worker>,
    /// Whether the arrays are too large to stay in the caches.
    are_far: bool,
}

impl Stages {
    /// `width` is the real values in a row of the spectrum. With `holds_planes`, the rows and the
    /// columns of a plane can be transformed in one go.
    pub fn new(
        comm: &Comm,
        vectors: Vectors,
        shape: &[usize],
        [is_real, holds_planes, are_far]: [bool; 3],
        width: usize,
    ) -> Result<Self> {
        let (last, real_size) = (shape.len() - 1, vectors.bytes() / vectors.lanes());
        let scale = shape.iter().map(|&len| len as f64).product::<f64>().recip();
        let rows = Rows::new(vectors, shape[last], is_real, scale);
        let columns: Vec<_> = shape[..last].iter().map(|&len| Columns::new(vectors, len)).collect();
        // An odd count of cache lines spreads a column over all sets of the caches.
        let row_stride = ((width * real_size).div_ceil(64) | 1) * 64 / real_size;
        let height = if holds_planes { shape[last - 1] } else { 0 };
        let held = Rectangle { rows: 0..height, columns: 0..width, row_stride, plane_stride: 0 };
        let buffer = |which: usize| {
            let needs = columns.iter().map(Columns::needs).chain([rows.needs()]);
            Buffer::new(real_size * needs.map(|needs| needs[which]).max().unwrap_or(0))
        };
        let longest = columns.iter().map(Columns::len).max().unwrap_or(0);
        let worker = |_| {
            let (lines, scratch) = (buffer(0)?, buffer(1)?);
            let rows = [(); 2].map(|()| vec![RowStart(std::ptr::null_mut()); longest]);
            Ok(Worker {
                buffers: Buffers { lines, scratch, prefetcher: Prefetcher::default(), rows },
                plane: Buffer::new(height * row_stride * real_size)?,
                table: Table::new(real_size, 1),
            })
        };
        let workers = (0..comm.threads().count()).map(worker).collect::<Result<_>>()?;
        Ok(Self { comm: comm.clone(), real_size, rows, columns, held, workers, are_far })
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let of = |w: &Worker| w.plane.len() + w.buffers.lines.len() + w.buffers.scratch.len();
        self.workers.iter().map(of).sum()
    }

    /// Transforms the first `height` rows of each plane.
    pub fn rows(&mut self, is_forward: bool, height: usize, from: Source<'_>, to: Target<'_>) {
        let _span = self.comm.profiler().span("fft");
        let (to, size, are_far) = (to.share(), self.real_size, [self.are_far; 2]);
        let tasks = tasks(to.count(), height);
        self.comm.threads().for_each_with(&mut self.workers, tasks, |worker, (plane, rows)| {
            let ends =
                Ends { from: from.plane(plane, size), to: to.plane(plane, size), is_forward };
            // SAFETY: both are borrowed, and no two tasks have the same rows.
            unsafe { self.rows.run(ends, are_far, (rows, height), &mut worker.buffers) }
        });
    }

    /// Transforms the second axis of three, in the first `width` real columns of each plane.
    pub fn columns(&mut self, is_forward: bool, width: usize, from: Source<'_>, to: Target<'_>) {
        let _span = self.comm.profiler().span("fft");
        let (to, size) = (to.share(), self.real_size);
        let tasks = tasks(to.count(), width);
        self.comm.threads().for_each_with(&mut self.workers, tasks, |worker, (plane, columns)| {
            let ends =
                Ends { from: from.plane(plane, size), to: to.plane(plane, size), is_forward };
            // SAFETY: both are borrowed, and no two tasks have the same columns.
            unsafe { self.columns[1].run(ends, None, (columns, width), &mut worker.buffers) }
        });
    }

    /// Transforms the first axis of `spectrum` in place, except that some rows come from `messages`,
    /// or go to them in an inverse transform.
    pub fn first_axis(&mut self, width: usize, spectrum: Target<'_>, messages: Messages<'_>) {
        let _span = self.comm.profiler().span("fft");
        let (spectrum, size) = (spectrum.share(), self.real_size);
        let (arrived, leaving) = match messages {
            Messages::Arrived(rows) => (Some(rows), None),
            Messages::Leaving(rows) => (None, Some(rows.share())),
        };
        let tasks = tasks(spectrum.count(), width);
        self.comm.threads().for_each_with(&mut self.workers, tasks, |worker, (plane, columns)| {
            let own = spectrum.plane(plane, size);
            let ends = Ends {
                from: arrived.map_or(own, |rows| rows.plane(plane, size)),
                to: leaving.map_or(own, |rows| rows.plane(plane, size)),
                is_forward: arrived.is_some(),
            };
            // SAFETY: all are borrowed, and no two tasks have the same columns.
            unsafe { self.columns[0].run(ends, Some(own), (columns, width), &mut worker.buffers) }
        });
    }

    /// Transforms the rows and the columns of each plane, while the plane is in the caches.
    pub fn planes(&mut self, is_forward: bool, from: Source<'_>, to: Target<'_>) {
        let _span = self.comm.profiler().span("fft");
        let (to, size, is_far) = (to.share(), self.real_size, self.are_far);
        let (rows, columns) = (&self.rows, &self.columns[self.columns.len() - 1]);
        let (height, width) = (self.held.rows.end, self.held.columns.end);
        self.comm.threads().for_each_with(&mut self.workers, 0..to.count(), |worker, plane| {
            let Worker { buffers, plane: buffer, table } = worker;
            let held: Plane =
                table.target(1, [(&mut buffer[..], self.held.clone())]).share().plane(0, size);
            let first = Ends { from: from.plane(plane, size), to: held, is_forward };
            let second = Ends { from: held, to: to.plane(plane, size), is_forward };
            // SAFETY: all three are borrowed, and no two tasks have the same plane.
            unsafe {
                if is_forward {
                    rows.run(first, [is_far, false], (0..height, height), buffers);
                    columns.run(second, None, (0..width, width), buffers);
                } else {
                    columns.run(first, None, (0..width, width), buffers);
                    rows.run(second, [false, is_far], (0..height, height), buffers);
                }
            }
        });
    }
}

/// Each plane, with each part of `0..len`. The last part takes the remainder too.
fn tasks(planes: usize, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> + Send {
    let parts = (len / TASK).max(len.min(1));
    (0..planes * parts).map(move |task| {
        let part = task % parts;
        (task / parts, part * TASK..if part + 1 < parts { (part + 1) * TASK } else { len })
    })
}
