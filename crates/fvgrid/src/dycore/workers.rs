//! Sharing pieces of work among threads, each with scratch of its own.

use commlayer::{Buffer, Comm, Result};

use super::field::{Field, GHOST_ROWS, Tile, tiles};
use super::filter::PolarFilter;
use super::health::Health;
use super::plane::{Rows, Scratch, stride};
use super::{Settings, remap};

/// A piece has about this many cells of a level, so that its working planes stay in the
/// second-level cache. But it is never so low that the rows around it are most of the work.
const PIECE_CELLS: usize = 4000;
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
    pub fn new(comm: &Comm, settings: &Settings) -> Result<Self> {
        let Settings { nlon, nlat, levels, tracers, .. } = *settings;
        let tallest = (PIECE_CELLS / stride(nlon)).max(LEAST_HEIGHT).min(nlat);

        let planes =
            PLANES * (tallest + EXTRA_ROWS) * stride(nlon) + PolarFilter::scratch_len(nlon);
        let len = planes.max(remap::scratch_len(nlon, levels, tracers));
        let threads = (0..comm.threads().count()).map(|_| Ok((Buffer::new(len)?, Health::GOOD)));
        let threads = comm.agree(threads.collect::<Result<_>>())?;
        Ok(Self { comm: comm.clone(), nlon, tallest, threads })
    }

    /// The height that cuts `rows` into near-equal bands, as many for each thread.
    pub fn band_height(&self, rows: &Rows) -> usize {
        let count = rows.len().div_ceil(self.tallest).max(1).next_multiple_of(self.threads.len());
        rows.len().div_ceil(count).max(1)
    }

    /// Does `work` on all tiles of `rows` of `fields`. A thread takes a whole level at a time,
    /// unless levels are few, so that it knows what to fetch next.
    pub fn run_tiles<const N: usize>(
        &mut self,
        phase: &'static str,
        (fields, rows): ([&mut Field; N], Rows),
        progress: Option<&mut dyn FnMut() -> Result<()>>,
        work: impl Fn(Tile<N>, Scratch) -> Health + Sync,
    ) -> Result<()> {
        let (threads, levels) = (self.threads.len(), fields[0].levels());
        let shares = if levels >= 8 * threads { 1 } else { threads };
        let height = rows.len().div_ceil(shares).max(2 * GHOST_ROWS);
        let (tallest, all) = (self.tallest, fields[0].rows(GHOST_ROWS).len());
        self.run(phase, tiles(fields, rows, height), progress, |tile, mut scratch| {
            tile.in_parts(tallest, all, |part| work(part, scratch.lend()))
        })
    }

    /// Does all `pieces` as the profile's `phase`, and calls `progress` now and then.
    pub fn run<P: Send>(
        &mut self,
        phase: &'static str,
        mut pieces: impl ExactSizeIterator<Item = P> + Send,
        mut progress: Option<&mut dyn FnMut() -> Result<()>>,
        work: impl Fn(P, Scratch) -> Health + Sync,
    ) -> Result<()> {
        let batch =
            if progress.is_some() { PIECES_PER_PROGRESS * self.threads.len() } else { usize::MAX };
        let nlon = self.nlon;
        while pieces.len() > 0 {
            let span = self.comm.profiler().span(phase);
            let pieces = pieces.by_ref().take(batch);
            self.comm.threads().for_each_with(
                &mut self.threads,
                pieces,
                |(buffer, health), piece| {
                    *health = health.worst(work(piece, Scratch::new(buffer, nlon)));
                },
            );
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
