//! `dfft`: a distributed FFT, in which no rank ever holds a whole row.
//!
//! In analysis, log PX butterfly swaps and a local FFT leave each rank the wavenumbers of one
//! residue modulo PX. Parting the two real rows of a complex one also takes the opposite
//! wavenumbers, so one more swap follows, with the rank of the opposite residue. For the residues 0
//! and PX / 2, that is the rank itself. Synthesis runs the same steps backwards.

use std::ops::Range;

use commlayer::{Buffer, Plan, Report, Round};

use crate::kernels::fourier::{
    Cells, CellsMut, HalfButterfly, LaneRows, Rows, gather_points, scatter_points,
};
use crate::kernels::legendre::Direction;
use crate::parallel::decomposition::{RowSplit, reverse_bits};
use crate::parallel::job::Batch;
use crate::parallel::local::{Reader, Workers, Writer};
use crate::parallel::stages::{AnalysisPlan, FftMethod, FftPlan, FieldBytes, Planner};
use crate::{Problem, Result};

pub(super) struct Distributed;

impl FftMethod for Distributed {
    fn split(&self) -> RowSplit {
        RowSplit::Residues
    }

    fn largest_px(&self, problem: Problem) -> usize {
        1 << (problem.truncation() + 1).ilog2().min(problem.nlon().trailing_zeros())
    }

    fn refusal(&self, problem: Problem, px: usize) -> Option<String> {
        if px > 1 && !problem.is_full_gaussian() {
            return Some("dfft serves only full Gaussian grids; use a transpose as the fft".into());
        }
        (!px.is_power_of_two()).then(|| format!("dfft needs PX to be a power of two, not {px}"))
    }

    fn buffer_bytes(&self, field: FieldBytes, px: usize) -> f64 {
        field.grid * (2.0 + 4.0 * f64::from(px.ilog2() + 1))
    }

    fn plan(
        &self,
        planner: &Planner<'_>,
        direction: Direction,
        levels: &Range<usize>,
        fields: usize,
    ) -> Result<Box<dyn FftPlan>> {
        Ok(Box::new(DistributedPlan::new(planner, direction, levels.len() * fields)?))
    }
}

struct DistributedPlan {
    plan: Plan<f64>,
    /// Of this rank's longitudes.
    fft: LaneRows,
    /// This rank's half of each butterfly, in the order of the swaps.
    butterflies: Vec<HalfButterfly>,
    /// `[row][point]`: this rank's part of every row, or of its spectrum.
    rows: Buffer<f64>,
    /// The values in one of those.
    len: usize,
    /// For each group: the numbers of its wavenumbers, counted through all groups.
    numbers: Vec<Vec<usize>>,
    /// By that number: the wavenumber's place in the local spectrum, and that of its opposite,
    /// which is after the spectrum's end.
    places: Vec<[usize; 2]>,
    /// Where the opposites of the other rank's wavenumbers stand in the local spectrum.
    opposites: Vec<usize>,
}

impl DistributedPlan {
    /// Collective over the row. `fields` counts all levels.
    fn new(planner: &Planner<'_>, direction: Direction, fields: usize) -> Result<Self> {
        let (local, comm) = (planner.local, planner.grid.row());
        let (x, px, nlon) = (local.x, comm.size(), local.parts.problem.nlon());
        let (width, count) = (nlon / px, local.own_blocks() * fields);
        let opposite = reverse_bits((px - reverse_bits(x, px)) % px, px);
        let theirs = local.parts.groups(opposite).concat();
        let opposites: Vec<_> = theirs.iter().map(|m| (nlon - m) % nlon / px).collect();
        let (mut numbers, mut places) = (Vec::new(), Vec::new());
        for group in &local.groups {
            numbers.push((places.len()..places.len() + group.len()).collect());
            places.extend(group.iter().zip(width + places.len()..).map(|(m, end)| [m / px, end]));
        }

        // Each swap as its peer, and the points of a row that go there and come back.
        let mut distances: Vec<_> = (0..px.ilog2()).map(|bit| 1 << bit).collect();
        let mut swaps = vec![(opposite, places.len(), opposites.len())];
        swaps.extend(distances.iter().map(|distance| (x ^ distance, width, width)));
        if direction == Direction::Analysis {
            swaps[0] = (opposite, opposites.len(), places.len());
            swaps.reverse();
            distances.reverse();
        }
        let swap = |(peer, sent, received): (usize, usize, usize)| {
            let mut round = Round::new();
            round.send(0, peer, count * sent * local.point());
            round.receive(0, peer, count * received * local.point());
            round
        };
        let half = |&distance: &usize| HalfButterfly::new(local.vectors, x, distance, width);
        let len = width * local.point();
        Ok(Self {
            plan: Plan::new(comm, &swaps.into_iter().map(swap).collect(), planner.fft_options)?,
            fft: LaneRows::new(local.vectors, width, (width - 1) / 2),
            butterflies: distances.iter().map(half).collect(),
            rows: comm.agree(Buffer::new(count * len))?,
            len,
            numbers,
            places,
            opposites,
        })
    }
}

impl FftPlan for DistributedPlan {
    fn relays(&self) -> usize {
        self.butterflies.len()
    }

    fn start_synthesis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        pieces: &[&[f64]],
    ) -> Result<()> {
        let (local, len, places) = (workers.local, self.len, &self.places);
        let cells = Cells::new(local.vectors, pieces, &self.numbers);
        let extra = places.len() * local.point();
        Ok(self.plan.start(|outbox| {
            let items =
                self.rows.chunks_exact_mut(len).zip(outbox.message(0).chunks_exact_mut(extra));
            workers.each("fft", items, |own, index, (row, sent)| {
                let spectrum = own.rows.values(len + extra);
                spectrum.fill(0.0);
                let scale = local.row(batch, Direction::Synthesis, index).scale;
                cells.rows(index, 1).row(0, places.len()).gather(scale, places, spectrum);
                row.copy_from_slice(&spectrum[..len]);
                sent.copy_from_slice(&spectrum[len..]);
            });
        })?)
    }

    fn relay_synthesis(
        &mut self,
        workers: &mut Workers<'_>,
        _: &Batch<'_>,
        relay: usize,
    ) -> Result<()> {
        let (local, len, butterflies, opposites) =
            (workers.local, self.len, &self.butterflies, &self.opposites);
        Ok(self.plan.advance(|inbox, outbox| {
            let arrived = inbox.message(0);
            let arrived = arrived.chunks_exact(arrived.len() / (self.rows.len() / len));
            let items =
                self.rows.chunks_exact_mut(len).zip(outbox.message(0).chunks_exact_mut(len));
            workers.each("fft", items.zip(arrived), |own, _, ((row, sent), arrived)| {
                if relay == 0 {
                    let spectrum = own.rows.values(len);
                    spectrum.copy_from_slice(row);
                    scatter_points(local.vectors.cpu, opposites, arrived, spectrum);
                    self.fft.run_whole(false, spectrum, &mut own.fourier);
                    gather_points(local.vectors.cpu, self.fft.order()[0], spectrum, row);
                } else {
                    butterflies[relay - 1].combine(row, arrived);
                }
                butterflies[relay].twiddle(Direction::Synthesis, row);
                sent.copy_from_slice(row);
            });
        })?)
    }

    fn finish_synthesis(&mut self, workers: &mut Workers<'_>, read: Reader<'_>) -> Result<()> {
        let (len, last) = (self.len, &self.butterflies[self.butterflies.len() - 1]);
        self.plan.finish(|inbox| {
            let items = self.rows.chunks_exact_mut(len).zip(inbox.message(0).chunks_exact(len));
            workers.each("fft", items, |_, _, (row, arrived)| last.combine(row, arrived));
        })?;
        read(workers, &self.rows.chunks_exact(len).collect::<Vec<_>>())
    }

    fn start_analysis(&mut self, workers: &mut Workers<'_>, write: Writer<'_>) -> Result<()> {
        write(workers, self.rows.chunks_exact_mut(self.len).collect());
        Ok(self.plan.start(|outbox| outbox.message(0).copy_from_slice(&self.rows))?)
    }

    fn relay_analysis(
        &mut self,
        workers: &mut Workers<'_>,
        _: &Batch<'_>,
        relay: usize,
    ) -> Result<()> {
        let (local, len, opposites) = (workers.local, self.len, &self.opposites);
        let (butterfly, is_last) = (&self.butterflies[relay], relay + 1 == self.butterflies.len());
        Ok(self.plan.advance(|inbox, outbox| {
            let sent = outbox.message(0);
            let sent = sent.chunks_exact_mut(sent.len() / (self.rows.len() / len));
            let items = self.rows.chunks_exact_mut(len).zip(inbox.message(0).chunks_exact(len));
            workers.each("fft", items.zip(sent), |own, _, ((row, arrived), sent)| {
                butterfly.combine(row, arrived);
                butterfly.twiddle(Direction::Analysis, row);
                if !is_last {
                    return sent.copy_from_slice(row);
                }
                let spectrum = own.rows.values(len);
                scatter_points(local.vectors.cpu, self.fft.order()[0], row, spectrum);
                self.fft.run_whole(true, spectrum, &mut own.fourier);
                gather_points(local.vectors.cpu, opposites, spectrum, sent);
                row.copy_from_slice(spectrum);
            });
        })?)
    }

    fn finish_analysis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        legendre: &mut dyn AnalysisPlan,
    ) -> Result<()> {
        let (local, len, places) = (workers.local, self.len, &self.places);
        let (extra, count) = (places.len() * local.point(), self.rows.len() / len);
        self.plan.finish(|inbox| {
            legendre.start(workers, batch, &mut |workers, pieces| {
                let rows = self.rows.chunks_exact(len).zip(inbox.message(0).chunks_exact(extra));
                let mut cells = CellsMut::new(local.vectors, pieces, &self.numbers, false);
                let items = rows.zip(cells.split(1, count));
                workers.each("fft", items, |own, index, ((row, arrived), mut cells)| {
                    let spectrum = own.rows.values(len + extra);
                    spectrum[..len].copy_from_slice(row);
                    spectrum[len..].copy_from_slice(arrived);
                    let scale = local.row(batch, Direction::Analysis, index).scale;
                    cells.row_mut(0, places.len()).scatter(scale, places, spectrum);
                });
            })
        })?
    }

    fn report(&self) -> &Report {
        self.plan.report()
    }
}
