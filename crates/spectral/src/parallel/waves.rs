//! The Legendre stage on one rank: a loop over wavenumbers.
//!
//! Cells lie as `[wavenumber][block][level][field]`, so this stage reads and writes in order.

use std::ops::Range;

use super::job::Batch;
use super::kernels::{Crew, Kernels, cut, deal};
use crate::kernels::legendre::{self, Direction, Input, Output};
use crate::kernels::series::Series;

impl Kernels {
    /// Each of `waves` with its part of a message of `fields` fields.
    fn cut_message<'a>(
        &'a self,
        waves: Range<usize>,
        fields: usize,
        mut message: &'a mut [f64],
    ) -> impl Iterator<Item = (Series, &'a mut [f64])> + Send {
        let series = self.tables.series[waves].iter();
        series.map(move |&series| (series, cut(&mut message, series.packed_size() * fields)))
    }
}

fn load(batch: &Batch<'_>, series: Series, panel: &mut [f64]) {
    let levels = panel.chunks_exact_mut(batch.counts.synthesized * series.size());
    levels.zip(batch.held.clone()).for_each(|(panel, held)| batch.job.load(series, held, panel));
}

impl Crew<'_> {
    /// Synthesises `waves`, from the job or from a message, into a piece for each band of the tables.
    pub fn synthesize(
        &mut self,
        batch: &Batch<'_>,
        waves: Range<usize>,
        message: Option<&[f64]>,
        pieces: Vec<&mut [f64]>,
    ) {
        let (kernels, count, turn) = (self.kernels, batch.counts.synthesized, self.threads.count());
        let (fields, width) = (batch.held.len() * count, batch.held.len() * batch.spacing);
        if fields == 0 {
            return;
        }
        let latitudes = &kernels.tables.latitudes;
        let places: Vec<_> =
            (0..fields).map(|field| field / count * batch.spacing + field % count).collect();
        let (mut parts, all) = (deal(pieces, waves.len()), &kernels.tables.series[waves.clone()]);
        self.each("legendre", parts.chunks_mut(latitudes.bands.len()), |room, index, pieces| {
            let (wave, series) = (waves.start + index, all[index]);
            let panel = room.panel.first(fields * series.size());
            room.ahead.clear();
            if let Some(message) = message {
                series.unpack(&message[kernels.packed_len(waves.start..wave, fields)..], panel);
            } else {
                load(batch, series, panel);
                for (&next, held) in
                    all.get(index + turn).into_iter().cycle().zip(batch.held.clone())
                {
                    batch.job.before_load(next, held, &mut room.ahead);
                }
            }
            for (piece, blocks) in pieces.iter_mut().zip(&latitudes.bands) {
                *piece = cut(piece, blocks * width * kernels.cell());
            }
            let table = kernels.tables.get(wave, Direction::Synthesis, &mut room.workspace);
            let out = Output {
                pieces,
                width,
                places: &places,
                first_block: latitudes.first_block(series.m),
            };
            legendre::synthesize(kernels.cpu, series, table, panel, out, &mut room.ahead);
        });
    }

    /// Analyses `waves` from a piece for each band of the tables, into a message or for the job.
    pub fn analyze(
        &mut self,
        batch: &Batch<'_>,
        waves: Range<usize>,
        pieces: &[&[f64]],
        message: Option<&mut [f64]>,
    ) {
        let (kernels, counts, levels) = (self.kernels, batch.counts, batch.held.len());
        let (fields, turn) = (levels * counts.analyzed, self.threads.count());
        if fields == 0 {
            return;
        }
        let (len, latitudes) = (fields * kernels.cell(), &kernels.tables.latitudes);
        let count = latitudes.chunks.len();
        let mut chunks = Vec::with_capacity(waves.len() * count);
        for (index, series) in kernels.tables.series[waves.clone()].iter().enumerate() {
            for (chunk, blocks) in latitudes.reached(series.m) {
                let piece = pieces[chunk.band];
                let start =
                    piece.len() / waves.len() * index + (blocks.start - chunk.band_start) * len;
                chunks.push(&piece[start..][..blocks.len() * len]);
            }
        }
        let packed_fields = if message.is_some() { levels * counts.kept } else { 0 };
        let items = kernels.cut_message(waves.clone(), packed_fields, message.unwrap_or_default());
        self.each("legendre", items, |room, index, (series, mut message)| {
            room.ahead.clear();
            if packed_fields == 0 {
                batch
                    .held
                    .clone()
                    .for_each(|held| batch.job.before_store(series, held, &mut room.ahead));
            }
            let following =
                chunks.iter().skip((index + turn) * count).find(|cells| !cells.is_empty());
            let input = Input {
                chunks: &chunks[index * count..][..count],
                following: following.unwrap_or(&chunks[0]),
            };
            let panel = room.panel.first(fields * series.size());
            let table =
                kernels.tables.get(waves.start + index, Direction::Analysis, &mut room.workspace);
            legendre::analyze(kernels.cpu, series, table, input, panel, &mut room.ahead);
            let kept = room.kept.first(counts.kept * series.size());
            let panels = panel.chunks_exact(counts.analyzed * series.size());
            for (analyzed, held) in panels.zip(batch.held.clone()) {
                let kept = batch.job.condense(series, analyzed, kept);
                if packed_fields > 0 {
                    series.pack(kept, cut(&mut message, counts.kept * series.packed_size()));
                } else {
                    batch.job.store(series, held, kept);
                }
            }
        });
    }

    /// Fills a message with the job's series of `waves`.
    pub fn load(&mut self, batch: &Batch<'_>, waves: Range<usize>, message: &mut [f64]) {
        let fields = batch.held.len() * batch.counts.synthesized;
        let items = self.kernels.cut_message(waves, fields, message);
        self.each("legendre", items, |room, _, (series, message)| {
            let panel = room.panel.first(fields * series.size());
            load(batch, series, panel);
            series.pack(panel, message);
        });
    }

    /// Gives the job the finished sums of `waves`.
    pub fn store(&mut self, batch: &Batch<'_>, waves: Range<usize>, sums: &mut [f64]) {
        let kept = batch.counts.kept;
        let items = self.kernels.cut_message(waves, batch.held.len() * kept, sums);
        self.each("legendre", items, |room, _, (series, sums)| {
            let panel = room.kept.first(kept * series.size());
            for (sums, held) in
                sums.chunks_exact(kept * series.packed_size()).zip(batch.held.clone())
            {
                series.unpack(sums, panel);
                batch.job.store(series, held, panel);
            }
        });
    }
}
