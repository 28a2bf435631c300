//! The Legendre stage on one rank: a loop over families of wavenumbers.
//!
//! Cells lie as `[wavenumber][block][level][field]`, so this stage reads and writes in order.

use std::ops::Range;

use super::{LocalKernels, Workers, split_evenly, take_front};
use crate::kernels::legendre::{CellsIn, CellsOut, Direction};
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::parallel::job::Batch;

impl LocalKernels {
    /// On evenly spaced latitudes, applies the quadrature to the cells of a `family`. For each of its
    /// wavenumbers, the `pieces` have all blocks. `places` says where each field stands in a block.
    fn weigh(
        &self,
        batch: &Batch<'_>,
        direction: Direction,
        (family, pieces): (Range<usize>, &mut [&mut [f64]]),
        places: &[usize],
        scratch: &mut Scratch,
    ) {
        let Some(meridian) = &self.meridian else { return };
        let (bands, kinds) = (&self.legendre.bands, &batch.vector_fields[direction as usize]);
        let by_wave = pieces.chunks_exact_mut(pieces.len() / family.len());
        for (series, pieces) in self.legendre.series[family].iter().zip(by_wave) {
            let width = pieces.iter().map(|piece| piece.len()).sum::<usize>() / bands.blocks();
            for (&place, &is_vector) in places.iter().zip(kinds.iter().cycle()) {
                let blocks = pieces.iter_mut().flat_map(|piece| piece.chunks_exact_mut(width));
                let mut cells: Vec<_> =
                    blocks.map(|block| &mut block[place * self.cell()..]).collect();
                meridian.weigh(bands, (series.m, is_vector), direction, &mut cells, scratch);
            }
        }
    }

    /// The words in a series of each of `waves`.
    fn words(&self, waves: Range<usize>) -> usize {
        self.legendre.series[waves].iter().map(|series| series.words()).sum()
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
        let (bands, all) = (&local.legendre.bands.sizes, &local.legendre.series[..waves.end]);
        let places: Vec<_> =
            (0..fields).map(|field| field / count * batch.spacing + field % count).collect();
        let bytes = pieces.iter().map(|piece| size_of_val(*piece)).sum::<usize>();
        // Another core may have read a message last.
        let are_far = local.parts.shape.ranks() > 1 || bytes > local.budgets.near;
        let are_large = bytes > local.budgets.passing;
        let mut parts = split_evenly(pieces, waves.len());
        let mut rest = &mut parts[..];
        let families = local.legendre.families(waves.clone());
        let items =
            families.map(|family| (take_front(&mut rest, family.len() * bands.len()), family));
        self.each("legendre", items, |own, _, (pieces, family)| {
            let panels = own.panel.values(fields * local.words(family.clone()));
            let mut rest = &mut *panels;
            own.prefetcher.clear();
            for wave in family.clone() {
                let (series, before) = (all[wave], local.packed_len(waves.start..wave, fields));
                let panel = take_front(&mut rest, fields * series.words());
                if let Some(message) = message {
                    series.unpack(&message[before..], panel);
                    continue;
                }
                batch.job.load(series, batch.held.clone(), panel);
                // This thread is likely to get the family that is one round of threads away.
                if let Some(&next) = all.get(wave + turn * family.len()) {
                    batch.job.before_load(next, batch.held.clone(), &mut own.prefetcher);
                }
            }
            for (piece, blocks) in pieces.iter_mut().zip(bands.iter().cycle()) {
                *piece = take_front(piece, blocks * width * local.cell());
            }
            let out = CellsOut { pieces, width, places: &places, are_far, are_large };
            local.legendre.synthesize(
                family.clone(),
                panels,
                out,
                &mut own.legendre,
                &mut own.prefetcher,
            );
            if batch.is_adjoint {
                let cells = (family, pieces);
                local.weigh(batch, Direction::Synthesis, cells, &places, &mut own.meridian);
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
        let mut rest = message.unwrap_or_default();
        let items = local.legendre.families(waves.clone()).map(|family| {
            (take_front(&mut rest, local.packed_len(family.clone(), packed_fields)), family)
        });
        self.each("legendre", items, |own, _, (mut message, family)| {
            let all = &local.legendre.series[family.clone()];
            own.prefetcher.clear();
            for &series in all.iter().filter(|_| packed_fields == 0) {
                batch.job.before_store(series, batch.held.clone(), &mut own.prefetcher);
            }
            let of = |ahead: usize| {
                let rest =
                    chunks.get((family.start - waves.start + ahead) * count..).unwrap_or_default();
                &rest[..rest.len().min(all.len() * count)]
            };
            let mut input = CellsIn { chunks: of(0), following: of(turn * all.len()) };
            let weighed: Vec<&[f64]>;
            if local.meridian.is_some() && !batch.is_adjoint {
                // The cells may be a message, which must not be written.
                let mut rest = own.rows.values(all.len() * bands.blocks() * len);
                let mut copies: Vec<_> =
                    input.chunks.iter().map(|chunk| take_front(&mut rest, chunk.len())).collect();
                copies
                    .iter_mut()
                    .zip(input.chunks)
                    .for_each(|(copy, chunk)| copy.copy_from_slice(chunk));
                let (places, cells): (Vec<_>, _) =
                    ((0..fields).collect(), (family.clone(), &mut copies[..]));
                local.weigh(batch, Direction::Analysis, cells, &places, &mut own.meridian);
                weighed = copies.into_iter().map(|copy| &*copy).collect();
                input.chunks = &weighed;
            }
            let mut panels = own.panel.values(fields * local.words(family.clone()));
            local.legendre.analyze(
                (family, fields),
                input,
                panels,
                &mut own.legendre,
                &mut own.prefetcher,
            );
            for &series in all {
                let panel = take_front(&mut panels, fields * series.words());
                let kept = own.kept.values(levels * counts.kept * series.words());
                let kept = batch.job.condense(series, panel, kept);
                if packed_fields > 0 {
                    let part = take_front(&mut message, packed_fields * series.packed_size());
                    series.pack(kept, part);
                } else {
                    batch.job.store(series, batch.held.clone(), kept, &mut own.job);
                }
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
