//! The Legendre stage on one rank: a loop over wavenumbers.
//!
//! Cells lie as `[wavenumber][block][level][field]`, so this stage reads and writes in order.

use std::ops::Range;

use super::{LocalKernels, Workers, split_evenly, take_front};
use crate::kernels::legendre::{CellsIn, CellsOut};
use crate::kernels::series::Series;
use crate::parallel::job::Batch;

impl LocalKernels {
    /// Each of `waves` with its part of a message of `fields` fields.
    fn split_message<'a>(
        &'a self,
        waves: Range<usize>,
        fields: usize,
        mut message: &'a mut [f64],
    ) -> impl Iterator<Item = (Series, &'a mut [f64])> + Send {
        let series = self.legendre.series[waves].iter();
        series.map(move |&series| (series, take_front(&mut message, series.packed_size() * fields)))
    }
}

impl Workers<'_> {
    /// Synthesises `waves`, from the job or from a message, into a piece for each band of latitudes.
    pub fn synthesize(
        &mut self,
        batch: &Batch<'_>,
        waves: Range<usize>,
        message: Option<&[f64]>,
        pieces: Vec<&mut [f64]>,
    ) {
        let (local, count, turn) = (self.local, batch.counts.synthesized, self.threads.count());
        let (fields, width) = (batch.held.len() * count, batch.held.len() * batch.spacing);
        if fields == 0 {
            return;
        }
        let (bands, all) = (&local.legendre.latitudes.bands, &local.legendre.series[waves.clone()]);
        let places: Vec<_> =
            (0..fields).map(|field| field / count * batch.spacing + field % count).collect();
        let mut parts = split_evenly(pieces, waves.len());
        self.each("legendre", parts.chunks_mut(bands.len()), |own, index, pieces| {
            let (wave, series) = (waves.start + index, all[index]);
            let panel = own.panel.values(fields * series.size());
            own.prefetcher.clear();
            if let Some(message) = message {
                series.unpack(&message[local.packed_len(waves.start..wave, fields)..], panel);
            } else {
                batch.job.load(series, batch.held.clone(), panel);
                // This thread is likely to get the wavenumber that is one round of threads away.
                if let Some(&next) = all.get(index + turn) {
                    batch.job.before_load(next, batch.held.clone(), &mut own.prefetcher);
                }
            }
            for (piece, blocks) in pieces.iter_mut().zip(bands) {
                *piece = take_front(piece, blocks * width * local.cell());
            }
            let out = CellsOut { pieces, width, places: &places };
            local.legendre.synthesize(wave, panel, out, &mut own.legendre, &mut own.prefetcher);
        });
    }

    /// Analyses `waves` from a piece for each band of latitudes, into a message or for the job.
    pub fn analyze(
        &mut self,
        batch: &Batch<'_>,
        waves: Range<usize>,
        pieces: &[&[f64]],
        message: Option<&mut [f64]>,
    ) {
        let (local, counts, levels) = (self.local, batch.counts, batch.held.len());
        let (fields, turn) = (levels * counts.analyzed, self.threads.count());
        if fields == 0 {
            return;
        }
        let (len, latitudes) = (fields * local.cell(), &local.legendre.latitudes);
        let count = latitudes.chunks.len();
        let mut chunks = Vec::with_capacity(waves.len() * count);
        for (index, series) in local.legendre.series[waves.clone()].iter().enumerate() {
            for (chunk, blocks) in latitudes.reached(series.m) {
                let piece = pieces[chunk.band];
                let start =
                    piece.len() / waves.len() * index + (blocks.start - chunk.band_start) * len;
                chunks.push(&piece[start..][..blocks.len() * len]);
            }
        }
        let packed_fields = if message.is_some() { levels * counts.kept } else { 0 };
        let items = local.split_message(waves.clone(), packed_fields, message.unwrap_or_default());
        self.each("legendre", items, |own, index, (series, message)| {
            own.prefetcher.clear();
            if packed_fields == 0 {
                batch.job.before_store(series, batch.held.clone(), &mut own.prefetcher);
            }
            let of =
                |index: usize| chunks.get(index * count..(index + 1) * count).unwrap_or_default();
            let input = CellsIn { chunks: of(index), following: of(index + turn) };
            let (wave, panel) = (waves.start + index, own.panel.values(fields * series.size()));
            local.legendre.analyze(wave, input, panel, &mut own.legendre, &mut own.prefetcher);
            let kept = own.kept.values(levels * counts.kept * series.size());
            let kept = batch.job.condense(series, panel, kept);
            if packed_fields > 0 {
                series.pack(kept, message);
            } else {
                batch.job.store(series, batch.held.clone(), kept, &mut own.job);
            }
        });
    }

    /// Fills a message with the job's series of `waves`.
    pub fn load(&mut self, batch: &Batch<'_>, waves: Range<usize>, message: &mut [f64]) {
        let fields = batch.held.len() * batch.counts.synthesized;
        if fields == 0 {
            return;
        }
        let items = self.local.split_message(waves, fields, message);
        self.each("legendre", items, |own, _, (series, message)| {
            let panel = own.panel.values(fields * series.size());
            batch.job.load(series, batch.held.clone(), panel);
            series.pack(panel, message);
        });
    }

    /// Gives the job the finished sums of `waves`.
    pub fn store(&mut self, batch: &Batch<'_>, waves: Range<usize>, sums: &mut [f64]) {
        let fields = batch.held.len() * batch.counts.kept;
        if fields == 0 {
            return;
        }
        let items = self.local.split_message(waves, fields, sums);
        self.each("legendre", items, |own, _, (series, sums)| {
            let panel = own.kept.values(fields * series.size());
            series.unpack(sums, panel);
            batch.job.store(series, batch.held.clone(), panel, &mut own.job);
        });
    }
}
