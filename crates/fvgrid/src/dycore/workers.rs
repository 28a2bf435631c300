//! Sharing pieces of work among threads, each with scratch of its own.
//!
//! Where there are enough rows, a thread starts on the same ones in every stage, so that they stay in
//! its core's cache.

use commlayer::{Buffer, Comm, Result};

use super::field::{GHOST_ROWS, Slab, Tile, cut, tiles};
use super::filter::PolarFilter;
use super::health::Health;
use super::plane::{Scratch, stride};
use super::{Settings, remap};

/// A piece has a cell of a level for each this many bytes of the second-level cache, so that its
/// working planes stay there. But it is never so low that the rows around it are most of the work.
const BYTES_PER_CELL: usize = 170;
const LEAST_HEIGHT: usize = 16;

/// The most planes that a piece holds at once, and the most rows that one has beyond the piece's.
const PLANES: usize = 12;
const EXTRA_ROWS: usize = 6;

/// The pieces that each thread does between two calls that let ghost rows advance.
const PIECES_PER_PROGRESS: usize = 16;

pub(super) struct Workers {
    comm: Comm,
    nlon: usize,
    /// The most rows in a piece.
    tallest: usize,
    threads: Vec<(Buffer<f64>, Health)>,
}

impl Workers {
    /// Collective.
    pub fn new(comm: &Comm, settings: &Settings, filter: &PolarFilter) -> Result<Self> {
        let Settings { nlon, nlat, levels, tracers, .. } = *settings;
        let cells = comm.caches()?.second / BYTES_PER_CELL;
        let tallest = (cells / stride(nlon)).max(LEAST_HEIGHT).min(nlat);

        let planes = PLANES * (tallest + EXTRA_ROWS) * stride(nlon) + filter.scratch_len();
        let len = planes.max(remap::scratch_len(nlon, levels, tracers));
        let threads =
            (0..comm.threads().count()).map(|_| Ok((Buffer::in_huge_pages(len)?, Health::GOOD)));
        let threads = comm.agree(threads.collect::<Result<_>>())?;
        Ok(Self { comm: comm.clone(), nlon, tallest, threads })
    }

    /// The height of each of the `rims` that wait for ghost rows, among `rows` in all. Each cut
    /// repeats some work, so a rim is a whole piece where the rows must be cut anyway.
    pub fn rim_height(&self, rows: usize, rims: usize, reach: usize) -> usize {
        let pieces = rows.div_ceil(self.tallest).max(rims + 1);
        rows.saturating_sub((pieces - rims) * self.tallest).div_ceil(rims.max(1)).max(reach)
    }

    /// Does `work` on all tiles of a slab. A thread takes a level of its share of the rows at a
    /// time, so that it knows what to fetch next. A level of a field has `all` rows.
    pub fn run_tiles<const N: usize>(
        &mut self,
        phase: &'static str,
        (slab, all): (Slab<N>, usize),
        progress: Option<&mut dyn FnMut() -> Result<()>>,
        work: impl Fn(Tile<N>, Scratch) -> Health + Sync,
    ) -> Result<()> {
        let (threads, tallest) = (self.threads.len(), self.tallest);
        // With enough levels to go round, threads need no more cuts than one thread would make.
        let height = if slab.1[0].levels() >= 8 * threads { tallest } else { 2 * GHOST_ROWS };
        let count = slab.0.len().div_ceil(height).min(threads);
        self.run(phase, cut(slab, count).map(tiles), progress, |tile, mut scratch| {
            tile.in_parts(tallest, all, |part| work(part, scratch.lend()))
        })
    }

    /// Does `work`, which needs whole columns, on all bands of a slab.
    pub fn run_bands<const N: usize>(
        &mut self,
        phase: &'static str,
        slab: Slab<N>,
        progress: Option<&mut dyn FnMut() -> Result<()>>,
        work: impl Fn(Slab<N>, Scratch) + Sync,
    ) -> Result<()> {
        let (count, tallest) = (slab.0.len().min(self.threads.len()), self.tallest);
        let shares = cut(slab, count).map(|share| {
            let count = share.0.len().div_ceil(tallest);
            cut(share, count)
        });
        self.run(phase, shares, progress, |band, scratch| {
            work(band, scratch);
            Health::GOOD
        })
    }

    /// Does all pieces of all `shares` as the profile's `phase`, and calls `progress` now and then.
    fn run<I: ExactSizeIterator<Item: Send> + Send>(
        &mut self,
        phase: &'static str,
        mut shares: impl ExactSizeIterator<Item = I>,
        mut progress: Option<&mut dyn FnMut() -> Result<()>>,
        work: impl Fn(I::Item, Scratch) -> Health + Sync,
    ) -> Result<()> {
        // One thread has one share, and allocates nothing.
        let (mut first, mut others) = (shares.next(), shares.collect::<Vec<_>>());
        let batch = PIECES_PER_PROGRESS * self.threads.len().div_ceil(1 + others.len());
        let (batch, nlon) = (if progress.is_some() { batch } else { usize::MAX }, self.nlon);
        while first.iter().chain(&others).any(|share| share.len() > 0) {
            let span = self.comm.profiler().span(phase);
            let shares = first.iter_mut().chain(&mut others).map(|share| share.take(batch));
            let threads = self.comm.threads();
            threads.for_each_in_shares(&mut self.threads, shares, |(buffer, health), piece| {
                *health = health.worst(work(piece, Scratch::new(buffer, nlon)));
            });
            drop(span);
            progress.as_mut().map_or(Ok(()), |progress| progress())?;
        }
        Ok(())
    }

    /// The worst that the pieces have reported since the last call.
    pub fn take_health(&mut self) -> Health {
        let reports =
            self.threads.iter_mut().map(|(_, health)| std::mem::replace(health, Health::GOOD));
        reports.fold(Health::GOOD, Health::worst)
    }
}
