//! `dfft`: a distributed FFT, in which no rank ever holds a whole row.
//!
//! In analysis, log PX butterfly swaps and a local FFT leave each rank the wavenumbers of one
//! residue modulo PX. Parting the two real rows of a complex one also takes the opposite
//! wavenumbers, so one more swap follows, with the rank of the opposite residue. For the residues 0
//! and PX / 2, that is the rank itself. Synthesis runs the same steps backwards.

use commlayer::{Buffer, Plan, Report, Round};

use super::Planner;
use super::column::ForwardColumn;
use super::job::Batch;
use super::kernels::Crew;
use super::row::{Reader, RowPlan, Writer};
use super::rows::{sheets, sheets_mut};
use crate::Result;
use crate::kernels::fourier::{Slots, Wing, gather_points, scatter_points};
use crate::kernels::legendre::Direction;
use crate::kernels::prefetch::Ahead;
use crate::parallel::decomposition::reverse_bits;

pub(super) struct Dfft {
    plan: Plan<f64>,
    /// This rank's half of each butterfly, in the order of the swaps.
    wings: Vec<Wing>,
    /// `[row][point]`: this rank's part of every row, or of its spectrum.
    rows: Buffer<f64>,
    /// The values in one of those.
    len: usize,
    /// For each group: its wavenumbers in the local spectrum, and their opposites after its end.
    slots: Vec<Slots>,
    /// How many wavenumbers the groups have.
    waves: usize,
    /// Where the opposites of the other rank's wavenumbers stand in the local spectrum.
    opposites: Vec<usize>,
}

impl Dfft {
    /// Collective. `fields` counts all levels.
    pub fn new(planner: &Planner<'_>, way: Direction, fields: usize) -> Result<Self> {
        let (kernels, comm) = (planner.kernels, planner.grid.row());
        let (x, px, nlon) = (kernels.x, comm.size(), kernels.parts.problem.nlon());
        let (width, count) = (nlon / px, kernels.own_blocks() * fields);
        let opposite = reverse_bits((px - reverse_bits(x, px)) % px, px);
        let theirs = kernels.parts.groups(opposite).concat();
        let opposites: Vec<_> = theirs.iter().map(|m| (nlon - m) % nlon / px).collect();
        let (mut slots, mut waves) = (Vec::new(), 0);
        for group in &kernels.groups {
            slots.push(
                group.iter().zip(width + waves..).map(|(m, after)| [m / px, after]).collect(),
            );
            waves += group.len();
        }

        // Each swap as its peer, and the points of a row that go there and come back.
        let mut distances: Vec<_> = (0..px.ilog2()).map(|bit| 1 << bit).collect();
        let mut swaps = vec![(opposite, waves, opposites.len())];
        swaps.extend(distances.iter().map(|distance| (x ^ distance, width, width)));
        if way == Direction::Analysis {
            swaps[0] = (opposite, opposites.len(), waves);
            swaps.reverse();
            distances.reverse();
        }
        let swap = |(peer, sent, received): (usize, usize, usize)| {
            let mut round = Round::new();
            round.send(0, peer, count * sent * kernels.point());
            round.receive(0, peer, count * received * kernels.point());
            round
        };
        let len = width * kernels.point();
        Ok(Self {
            plan: Plan::new(comm, &swaps.into_iter().map(swap).collect(), planner.row)?,
            wings: distances
                .iter()
                .map(|&distance| Wing::new(kernels.cpu, x, distance, width))
                .collect(),
            rows: comm.agree(Buffer::new(count * len))?,
            len,
            slots,
            waves,
            opposites,
        })
    }
}

impl RowPlan for Dfft {
    fn relays(&self) -> usize {
        self.wings.len()
    }

    fn start_synthesis(&mut self, crew: &mut Crew<'_>, pieces: &[&[f64]]) -> Result<()> {
        let (cpu, len, sheets) = (crew.kernels.cpu, self.len, sheets(&self.slots, pieces));
        let extra = self.waves * crew.kernels.point();
        Ok(self.plan.start(|outbox| {
            let items =
                self.rows.chunks_exact_mut(len).zip(outbox.message(0).chunks_exact_mut(extra));
            crew.each("fft", items, |room, index, (row, sent)| {
                let spectrum = room.rows.first(len + extra);
                spectrum.fill(0.0);
                sheets.iter().for_each(|sheet| sheet.gather(cpu, index, spectrum));
                row.copy_from_slice(&spectrum[..len]);
                sent.copy_from_slice(&spectrum[len..]);
            });
        })?)
    }

    fn relay_synthesis(&mut self, crew: &mut Crew<'_>, relay: usize) -> Result<()> {
        let (kernels, len, wings, opposites) =
            (crew.kernels, self.len, &self.wings, &self.opposites);
        Ok(self.plan.advance(|inbox, outbox| {
            let arrived = inbox.message(0);
            let arrived = arrived.chunks_exact(arrived.len() / (self.rows.len() / len));
            let items =
                self.rows.chunks_exact_mut(len).zip(outbox.message(0).chunks_exact_mut(len));
            crew.each("fft", items.zip(arrived), |room, _, ((row, sent), arrived)| {
                if relay == 0 {
                    let spectrum = room.rows.first(len);
                    spectrum.copy_from_slice(row);
                    scatter_points(kernels.cpu, opposites, arrived, spectrum);
                    kernels.fft.inverse(spectrum, &mut Ahead::default());
                    gather_points(kernels.cpu, kernels.fft.positions(), spectrum, row);
                } else {
                    wings[relay - 1].combine(row, arrived);
                }
                wings[relay].twiddle(Direction::Synthesis, row);
                sent.copy_from_slice(row);
            });
        })?)
    }

    fn finish_synthesis(&mut self, crew: &mut Crew<'_>, read: Reader<'_>) -> Result<()> {
        let (len, wing) = (self.len, &self.wings[self.wings.len() - 1]);
        self.plan.finish(|inbox| {
            let items = self.rows.chunks_exact_mut(len).zip(inbox.message(0).chunks_exact(len));
            crew.each("fft", items, |_, _, (row, arrived)| wing.combine(row, arrived));
        })?;
        read(crew, &self.rows.chunks_exact(len).collect::<Vec<_>>())
    }

    fn start_analysis(&mut self, crew: &mut Crew<'_>, write: Writer<'_>) -> Result<()> {
        write(crew, self.rows.chunks_exact_mut(self.len).collect());
        Ok(self.plan.start(|outbox| outbox.message(0).copy_from_slice(&self.rows))?)
    }

    fn relay_analysis(&mut self, crew: &mut Crew<'_>, relay: usize) -> Result<()> {
        let (kernels, len, opposites) = (crew.kernels, self.len, &self.opposites);
        let (wing, is_last) = (&self.wings[relay], relay + 1 == self.wings.len());
        Ok(self.plan.advance(|inbox, outbox| {
            let sent = outbox.message(0);
            let sent = sent.chunks_exact_mut(sent.len() / (self.rows.len() / len));
            let items = self.rows.chunks_exact_mut(len).zip(inbox.message(0).chunks_exact(len));
            crew.each("fft", items.zip(sent), |room, _, ((row, arrived), sent)| {
                wing.combine(row, arrived);
                wing.twiddle(Direction::Analysis, row);
                if !is_last {
                    return sent.copy_from_slice(row);
                }
                let spectrum = room.rows.first(len);
                scatter_points(kernels.cpu, kernels.fft.positions(), row, spectrum);
                kernels.fft.forward(spectrum, &mut Ahead::default());
                gather_points(kernels.cpu, opposites, spectrum, sent);
                row.copy_from_slice(spectrum);
            });
        })?)
    }

    fn finish_analysis(
        &mut self,
        crew: &mut Crew<'_>,
        batch: &Batch<'_>,
        column: &mut ForwardColumn,
    ) -> Result<()> {
        let (cpu, len, slots) = (crew.kernels.cpu, self.len, &self.slots);
        let extra = self.waves * crew.kernels.point();
        self.plan.finish(|inbox| {
            let rows = self.rows.chunks_exact(len).zip(inbox.message(0).chunks_exact(extra));
            column.start(crew, batch, |crew, pieces| {
                let sheets = sheets_mut(slots, pieces);
                crew.each("fft", rows, |room, index, (row, arrived)| {
                    let spectrum = room.rows.first(len + extra);
                    spectrum[..len].copy_from_slice(row);
                    spectrum[len..].copy_from_slice(arrived);
                    sheets.iter().for_each(|sheet| sheet.scatter(cpu, index, spectrum, None));
                });
            })
        })?
    }

    fn report(&self) -> &Report {
        self.plan.report()
    }
}
