//! The Legendre stage on one rank: a loop over wavenumbers.
//!
//! Cells lie as `[wavenumber][block][level][field]`, so this stage reads and writes in order.

use std::ops::Range;

use super::{LocalKernels, Workers, split_evenly, take_front};
use crate::kernels::legendre::{CellsIn, CellsOut, Direction};
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::parallel::job::Batch;

impl LocalKernels {
    /// On evenly spaced latitudes, applies the quadrature to the cells of one wavenumber. `pieces`
    /// have all blocks, and `places` says where each field stands in a block.
    fn weigh(
        &self,
        batch: &Batch<'_>,
        direction: Direction,
        series: Series,
        pieces: &mut [&mut [f64]],
        places: &[usize],
        scratch: &mut Scratch,
    ) {
        let Some(meridian) = &self.meridian else { return };
        let (bands, kinds) = (&self.legendre.bands, &batch.vector_fields[direction as usize]);
        let width = pieces.iter().map(|piece| piece.len()).sum::<usize>() / bands.blocks();
        for (&place, &is_vector) in places.iter().zip(kinds.iter().cycle()) {
            let blocks = pieces.iter_mut().flat_map(|piece| piece.chunks_exact_mut(width));
            let mut cells: Vec<_> = blocks.map(|block| &mut block[place * self.cell()..]).collect();
            meridian.weigh(bands, (series.m, is_vector), direction, &mut cells, scratch);
        }
    }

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
        let (bands, all) = (&local.legendre.bands.sizes, &local.legendre.series[waves.clone()]);
        let places: Vec<_> =
            (0..fields).map(|field| field / count * batch.spacing + field % count).collect();
        let mut parts = split_evenly(pieces, waves.len());
        self.each("legendre", parts.chunks_mut(bands.len()), |own, index, pieces| {
            let (wave, series) = (waves.start + index, all[index]);
            let panel = own.panel.values(fields * series.words());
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
            if batch.is_adjoint {
                local.weigh(
                    batch,
                    Direction::Synthesis,
                    series,
                    pieces,
                    &places,
                    &mut own.meridian,
                );
            }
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
        let (len, bands) = (fields * local.cell(), &local.legendre.bands);
        let count = bands.chunks.len();
        let mut chunks = Vec::with_capacity(waves.len() * count);
        for (index, series) in local.legendre.series[waves.clone()].iter().enumerate() {
            for (chunk, blocks) in bands.reached(series.m) {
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
            let mut input = CellsIn { chunks: of(index), following: of(index + turn) };
            let weighed: Vec<&[f64]>;
            if local.meridian.is_some() && !batch.is_adjoint {
                // The cells may be a message, which must not be written.
                let mut rest = own.rows.values(bands.blocks() * len);
                let mut copies: Vec<_> =
                    input.chunks.iter().map(|chunk| take_front(&mut rest, chunk.len())).collect();
                copies
                    .iter_mut()
                    .zip(input.chunks)
                    .for_each(|(copy, chunk)| copy.copy_from_slice(chunk));
                let places: Vec<_> = (0..fields).collect();
                local.weigh(
                    batch,
                    Direction::Analysis,
                    series,
                    &mut copies,
                    &places,
                    &mut own.meridian,
                );
                weighed = copies.into_iter().map(|copy| &*copy).collect();
                input.chunks = &weighed;
            }
            let (wave, panel) = (waves.start + index, own.panel.values(fields * series.words()));
            local.legendre.analyze(wave, input, panel, &mut own.legendre, &mut own.prefetcher);
            let kept = own.kept.values(levels * counts.kept * series.words());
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
            let panel = own.panel.values(fields * series.words());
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
            let panel = own.kept.values(fields * series.words());
            series.unpack(sums, panel);
            batch.job.store(series, batch.held.clone(), panel, &mut own.job);
        });
    }
}
