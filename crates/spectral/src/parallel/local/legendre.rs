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

fn load(batch: &Batch<'_>, series: Series, panel: &mut [f64]) {
    let levels = panel.chunks_exact_mut(batch.counts.synthesized * series.size());
    levels.zip(batch.held.clone()).for_each(|(panel, held)| batch.job.load(series, held, panel));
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
                load(batch, series, panel);
                // This thread is likely to get the wavenumber that is one round of threads away.
                if let Some(&next) = all.get(index + turn) {
                    let prefetch = |held| batch.job.before_load(next, held, &mut own.prefetcher);
                    batch.held.clone().for_each(prefetch);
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
        self.each("legendre", items, |own, index, (series, mut message)| {
            own.prefetcher.clear();
            if packed_fields == 0 {
                let prefetch = |held| batch.job.before_store(series, held, &mut own.prefetcher);
                batch.held.clone().for_each(prefetch);
            }
            let following =
                chunks.iter().skip((index + turn) * count).find(|cells| !cells.is_empty());
            let input = CellsIn {
                chunks: &chunks[index * count..][..count],
                following: following.unwrap_or(&chunks[0]),
            };
            let (wave, panel) = (waves.start + index, own.panel.values(fields * series.size()));
            local.legendre.analyze(wave, input, panel, &mut own.legendre, &mut own.prefetcher);
            let kept = own.kept.values(counts.kept * series.size());
            let panels = panel.chunks_exact_mut(counts.analyzed * series.size());
            for (analyzed, held) in panels.zip(batch.held.clone()) {
                let kept = batch.job.condense(series, analyzed, kept);
                if packed_fields > 0 {
                    series.pack(kept, take_front(&mut message, counts.kept * series.packed_size()));
                } else {
                    batch.job.store(series, held, kept, &mut own.job);
                }
            }
        });
    }

    /// Fills a message with the job's series of `waves`.
    pub fn load(&mut self, batch: &Batch<'_>, waves: Range<usize>, message: &mut [f64]) {
        let fields = batch.held.len() * batch.counts.synthesized;
        let items = self.local.split_message(waves, fields, message);
        self.each("legendre", items, |own, _, (series, message)| {
            let panel = own.panel.values(fields * series.size());
            load(batch, series, panel);
            series.pack(panel, message);
        });
    }

    /// Gives the job the finished sums of `waves`.
    pub fn store(&mut self, batch: &Batch<'_>, waves: Range<usize>, sums: &mut [f64]) {
        let kept = batch.counts.kept;
        let items = self.local.split_message(waves, batch.held.len() * kept, sums);
        self.each("legendre", items, |own, _, (series, sums)| {
            let panel = own.kept.values(kept * series.size());
            let levels = sums.chunks_exact(kept * series.packed_size()).zip(batch.held.clone());
            for (sums, held) in levels {
                series.unpack(sums, panel);
                batch.job.store(series, held, panel, &mut own.job);
            }
        });
    }
}
