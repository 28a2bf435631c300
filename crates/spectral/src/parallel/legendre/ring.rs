//! `ringpipe`: groups of wavenumbers go round the process column, and each rank works on one group
//! while the next is on its way.
//!
//! In synthesis a group starts at its owner. In analysis it starts one rank further on, gathers
//! each rank's share of the sums, and ends at its owner.

use std::ops::Range;

use commlayer::{Buffer, Plan, Report, Round};

use crate::Result;
use crate::parallel::decomposition::Placement;
use crate::parallel::job::Batch;
use crate::parallel::local::{Reader, Workers, Writer};
use crate::parallel::stages::{AnalysisPlan, FieldBytes, LegendreMethod, Planner, SynthesisPlan};

pub(super) struct RingPipeline;

impl LegendreMethod for RingPipeline {
    fn placement(&self) -> Placement {
        Placement::OwnLatitudes
    }

    fn overlaps_itself(&self) -> bool {
        true
    }

    fn buffer_bytes(&self, field: FieldBytes, _py: usize) -> f64 {
        field.fourier + 4.0 * field.spectral
    }

    fn plan_synthesis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
    ) -> Result<Box<dyn SynthesisPlan>> {
        Ok(Box::new(RingPlan::new(planner, fields, fields, 0)?))
    }

    fn plan_analysis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
        kept: usize,
    ) -> Result<Box<dyn AnalysisPlan>> {
        Ok(Box::new(RingPlan::new(planner, fields, kept, 1)?))
    }
}

/// The group that a rank works on in one turn.
struct Turn {
    group: usize,
    waves: Range<usize>,
    /// The length of its message.
    len: usize,
}

struct RingPlan {
    plan: Plan<f64>,
    turns: Vec<Turn>,
    /// The Fourier coefficients of each group.
    cells: Vec<Buffer<f64>>,
    /// The series of the present turn.
    series: Buffer<f64>,
}

impl RingPlan {
    /// Collective over the column. Of the `fields` that are transformed, `sent` go round. The first
    /// turn has the group of the rank `behind` places back.
    fn new(planner: &Planner<'_>, fields: usize, sent: usize, behind: usize) -> Result<Self> {
        let (local, comm) = (planner.local, planner.grid.column());
        let (y, size) = (comm.rank(), comm.size());
        let turn = |turn| {
            let group = (y + 2 * size - behind - turn) % size;
            let start = local.groups[..group].iter().map(Vec::len).sum();
            let waves = start..start + local.groups[group].len();
            Turn { group, len: local.packed_len(waves.clone(), sent), waves }
        };
        let turns: Vec<_> = (0..size).map(turn).collect();
        let hop = |pair: &[Turn]| {
            let mut round = Round::new();
            round.send(0, (y + 1) % size, pair[0].len);
            round.receive(0, (y + size - 1) % size, pair[1].len);
            round
        };
        let longest = turns.iter().map(|turn| turn.len).max().unwrap_or(0);
        Ok(Self {
            plan: Plan::new(comm, &turns.windows(2).map(hop).collect(), planner.legendre_options)?,
            cells: comm.agree(local.piece_lens(fields).into_iter().map(Buffer::new).collect())?,
            series: comm.agree(Buffer::new(longest))?,
            turns,
        })
    }

    fn synthesize(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>, turn: usize) {
        let Turn { group, ref waves, len } = self.turns[turn];
        let series = Some(&self.series[..len]);
        workers.synthesize(batch, waves.clone(), series, vec![&mut self.cells[group]]);
    }
}

impl SynthesisPlan for RingPlan {
    fn start(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        let own = &mut self.series[..self.turns[0].len];
        workers.load(batch, self.turns[0].waves.clone(), own);
        self.plan.start(|outbox| outbox.message(0).copy_from_slice(own))?;
        self.synthesize(workers, batch, 0);
        Ok(())
    }

    fn finish(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        read: Reader<'_>,
    ) -> Result<()> {
        for turn in 1..self.turns.len() {
            let series = &mut self.series[..self.turns[turn].len];
            if turn + 1 < self.turns.len() {
                self.plan.advance(|inbox, outbox| {
                    series.copy_from_slice(inbox.message(0));
                    outbox.message(0).copy_from_slice(series);
                })?;
            } else {
                self.plan.finish(|inbox| series.copy_from_slice(inbox.message(0)))?;
            }
            self.synthesize(workers, batch, turn);
        }
        read(workers, &self.cells.iter().map(|cells| &**cells).collect::<Vec<_>>())
    }
}

impl AnalysisPlan for RingPlan {
    fn start(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        write: Writer<'_>,
    ) -> Result<()> {
        write(workers, self.cells.iter_mut().map(|cells| &mut **cells).collect());
        let Turn { group, ref waves, .. } = self.turns[0];
        Ok(self.plan.start(|outbox| {
            workers.analyze(batch, waves.clone(), &[&self.cells[group]], Some(outbox.message(0)));
        })?)
    }

    fn finish(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        for (turn, Turn { group, waves, len }) in self.turns.iter().enumerate().skip(1) {
            let sums = &mut self.series[..*len];
            workers.analyze(batch, waves.clone(), &[&self.cells[*group]], Some(sums));
            if turn + 1 < self.turns.len() {
                self.plan.advance(|inbox, outbox| {
                    let terms = inbox.message(0).iter().zip(&*sums);
                    outbox.message(0).iter_mut().zip(terms).for_each(|(sum, (a, b))| *sum = a + b);
                })?;
            } else {
                self.plan.finish(|inbox| {
                    sums.iter_mut().zip(inbox.message(0)).for_each(|(sum, term)| *sum += term);
                })?;
                workers.store(batch, waves.clone(), sums);
            }
        }
        Ok(())
    }

    fn report(&self) -> Option<&Report> {
        Some(self.plan.report())
    }
}
