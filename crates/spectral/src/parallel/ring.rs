//! `ringpipe`: groups of wavenumbers go round the process column, and each rank works on one group
//! while the next is on its way.
//!
//! In synthesis a group starts at its owner. In analysis it starts one rank further on, gathers
//! each rank's share of the sums, and ends at its owner.

use std::ops::Range;

use commlayer::{Buffer, Plan, Report, Round};

use super::Planner;
use super::job::Batch;
use super::kernels::Crew;
use crate::Result;

/// The group that a rank works on in one turn.
struct Turn {
    group: usize,
    waves: Range<usize>,
    /// The length of its message.
    len: usize,
}

pub(super) struct Ring {
    plan: Plan<f64>,
    turns: Vec<Turn>,
    /// The Fourier coefficients of each group.
    cells: Vec<Buffer<f64>>,
    /// The series of the present turn.
    series: Buffer<f64>,
}

impl Ring {
    /// Collective. The first turn has the group of the rank `behind` places back.
    pub fn new(
        planner: &Planner<'_>,
        pieces: &[usize],
        fields: usize,
        behind: usize,
    ) -> Result<Self> {
        let (kernels, comm) = (planner.kernels, planner.grid.column());
        let (y, size) = (comm.rank(), comm.size());
        let turn = |turn| {
            let group = (y + 2 * size - behind - turn) % size;
            let start = kernels.groups[..group].iter().map(Vec::len).sum();
            let waves = start..start + kernels.groups[group].len();
            Turn { group, len: kernels.packed_len(waves.clone(), fields), waves }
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
            plan: Plan::new(comm, &turns.windows(2).map(hop).collect(), planner.column)?,
            cells: comm.agree(pieces.iter().map(|&len| Buffer::new(len)).collect())?,
            series: comm.agree(Buffer::new(longest))?,
            turns,
        })
    }

    pub fn pieces(&mut self) -> Vec<&mut [f64]> {
        self.cells.iter_mut().map(|cells| &mut **cells).collect()
    }

    pub fn report(&self) -> &Report {
        self.plan.report()
    }

    pub fn start_synthesis(&mut self, crew: &mut Crew<'_>, batch: &Batch<'_>) -> Result<()> {
        let own = &mut self.series[..self.turns[0].len];
        crew.load(batch, self.turns[0].waves.clone(), own);
        self.plan.start(|outbox| outbox.message(0).copy_from_slice(own))?;
        self.synthesize(crew, batch, 0);
        Ok(())
    }

    pub fn finish_synthesis(
        &mut self,
        crew: &mut Crew<'_>,
        batch: &Batch<'_>,
    ) -> Result<Vec<&[f64]>> {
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
            self.synthesize(crew, batch, turn);
        }
        Ok(self.cells.iter().map(|cells| &**cells).collect())
    }

    fn synthesize(&mut self, crew: &mut Crew<'_>, batch: &Batch<'_>, turn: usize) {
        let Turn { group, ref waves, len } = self.turns[turn];
        let series = Some(&self.series[..len]);
        crew.synthesize(batch, waves.clone(), series, vec![&mut self.cells[group]]);
    }

    pub fn start_analysis(&mut self, crew: &mut Crew<'_>, batch: &Batch<'_>) -> Result<()> {
        let Turn { group, ref waves, .. } = self.turns[0];
        Ok(self.plan.start(|outbox| {
            crew.analyze(batch, waves.clone(), &[&self.cells[group]], Some(outbox.message(0)));
        })?)
    }

    pub fn finish_analysis(&mut self, crew: &mut Crew<'_>, batch: &Batch<'_>) -> Result<()> {
        for (turn, Turn { group, waves, len }) in self.turns.iter().enumerate().skip(1) {
            let sums = &mut self.series[..*len];
            crew.analyze(batch, waves.clone(), &[&self.cells[*group]], Some(sums));
            if turn + 1 < self.turns.len() {
                self.plan.advance(|inbox, outbox| {
                    let terms = inbox.message(0).iter().zip(&*sums);
                    outbox.message(0).iter_mut().zip(terms).for_each(|(sum, (a, b))| *sum = a + b);
                })?;
            } else {
                self.plan.finish(|inbox| {
                    sums.iter_mut().zip(inbox.message(0)).for_each(|(sum, term)| *sum += term);
                })?;
                crew.store(batch, waves.clone(), sums);
            }
        }
        Ok(())
    }
}
