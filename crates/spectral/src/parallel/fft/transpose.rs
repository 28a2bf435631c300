//! Fourier transforms by transposes: each row is brought whole to one rank.
//!
//! A single transpose brings it to the rank that holds its level's coefficients. A double transpose
//! shares the rows equally, and a second transpose trades them for wavenumbers.

use std::ops::Range;

use commlayer::{Report, Transpose, TransposeAlgorithm, share};

use super::{FftMethod, FftPlan};
use crate::Result;
use crate::kernels::fourier::{Cells, CellsMut, gather_points, scatter_points};
use crate::kernels::legendre::Direction;
use crate::parallel::FieldBytes;
use crate::parallel::decomposition::deal_to_and_fro;
use crate::parallel::engine::Planner;
use crate::parallel::job::Batch;
use crate::parallel::legendre::AnalysisPlan;
use crate::parallel::local::{Reader, Workers, Writer, split_evenly, take_front};

#[derive(Clone, Copy)]
pub(super) enum Transposes {
    Single(TransposeAlgorithm),
    Double(TransposeAlgorithm),
}

impl Transposes {
    fn algorithm(self) -> TransposeAlgorithm {
        let (Self::Single(algorithm) | Self::Double(algorithm)) = self;
        algorithm
    }
}

impl FftMethod for Transposes {
    fn splits_levels(&self) -> bool {
        matches!(self, Self::Single(_))
    }

    fn wavenumbers(&self, truncation: usize, x: usize, px: usize) -> Vec<usize> {
        (0..=truncation).filter(|&m| self.splits_levels() || deal_to_and_fro(m, px) == x).collect()
    }

    fn is_native(&self) -> bool {
        self.algorithm() == TransposeAlgorithm::Alltoallv
    }

    /// A transpose holds up to four copies of what it exchanges.
    fn buffer_bytes(&self, field: FieldBytes, _px: usize) -> f64 {
        4.0 * if self.splits_levels() { field.grid } else { field.grid + field.fourier }
    }

    fn plan(
        &self,
        planner: &Planner<'_>,
        direction: Direction,
        levels: &Range<usize>,
        fields: usize,
    ) -> Result<Box<dyn FftPlan>> {
        let (local, parts) = (planner.local, planner.local.parts);
        let (x, px, count) = (local.x, parts.shape.px, local.own_blocks() * levels.len() * fields);
        let owners: Vec<_> = if self.splits_levels() {
            (0..count).map(|row| (levels.start + row / fields % levels.len()) % px).collect()
        } else {
            (0..px).flat_map(|owner| share(count, px, owner).map(move |_| owner)).collect()
        };
        let mut rows = vec![0; px];
        owners.iter().for_each(|&owner| rows[owner] += 1);
        // `len(a, b)` is what synthesis sends from a to b; analysis sends as much back.
        let transpose = |len: &dyn Fn(usize, usize) -> usize| {
            let mut counts: [Vec<_>; 2] = [
                (0..px).map(|peer| len(x, peer)).collect(),
                (0..px).map(|peer| len(peer, x)).collect(),
            ];
            counts.rotate_left(usize::from(direction == Direction::Analysis));
            let (comm, options) = (planner.grid.row(), planner.fft_options);
            Transpose::new(comm, self.algorithm(), &counts[0], &counts[1], options)
        };
        let points =
            transpose(&|from, to| rows[from] * parts.longitudes(to).len() * local.point())?;
        let mut second = None;
        if !self.splits_levels() {
            let wavenumbers: Vec<_> = (0..px).map(|x| parts.groups(x).concat()).collect();
            let cells = transpose(&|from, to| wavenumbers[from].len() * rows[to] * local.cell())?;
            second = Some(SecondTranspose { cells, wavenumbers });
        }
        let own_rows = (0..count).filter(|&row| owners[row] == x).collect();
        Ok(Box::new(TransposePlan { points, owners, own_rows, second }))
    }
}

struct TransposePlan {
    /// Between whole rows and parts of all rows. A message is `[row][longitude]`.
    points: Transpose<f64>,
    /// The process column that transforms each row.
    owners: Vec<usize>,
    /// The rows that this rank transforms.
    own_rows: Vec<usize>,
    second: Option<SecondTranspose>,
}

/// Between whole rows and some wavenumbers of all rows.
struct SecondTranspose {
    cells: Transpose<f64>,
    /// The wavenumbers of each process column, group after group.
    wavenumbers: Vec<Vec<usize>>,
}

/// Transforms `rows` from their cells, and cuts each into the messages.
fn inverse(
    workers: &mut Workers<'_>,
    batch: &Batch<'_>,
    rows: &[usize],
    cells: &Cells<'_>,
    messages: Vec<&mut [f64]>,
) {
    let (local, px) = (workers.local, messages.len());
    let (positions, reach) = (local.fft.positions(), local.parts.problem.truncation() + 1);
    workers.each("fft", split_evenly(messages, rows.len()).chunks_mut(px), |own, index, parts| {
        let row = own.rows.values(positions.len() * local.point());
        local.fetch_row(cells.addresses(), index + 1, reach, &mut own.prefetcher);
        let scale = local.scale(batch.row(Direction::Synthesis, rows[index]));
        local.fft.synthesize(cells.rows(index, 1).row(0, reach), scale, row, &mut own.prefetcher);
        for (x, part) in parts.iter_mut().enumerate() {
            gather_points(local.cpu, &positions[local.parts.longitudes(x)], row, part);
        }
    });
}

/// Joins `rows` from the messages, and transforms each into its cells.
fn forward(
    workers: &mut Workers<'_>,
    batch: &Batch<'_>,
    rows: &[usize],
    messages: &[&[f64]],
    mut cells: CellsMut<'_>,
) {
    let (local, addresses) = (workers.local, cells.addresses());
    let (positions, reach) = (local.fft.positions(), local.parts.problem.truncation() + 1);
    workers.each("fft", cells.split(1, rows.len()), |own, index, mut cells| {
        let row = own.rows.values(positions.len() * local.point());
        for (x, message) in messages.iter().enumerate() {
            let part = &message[message.len() / rows.len() * index..];
            scatter_points(local.cpu, &positions[local.parts.longitudes(x)], part, row);
        }
        local.fetch_row(&addresses, index + 1, reach, &mut own.prefetcher);
        let scale = local.scale(batch.row(Direction::Analysis, rows[index]));
        local.fft.analyze(row, scale, cells.row_mut(0, reach), &mut own.prefetcher);
    });
}

impl FftPlan for TransposePlan {
    fn relays(&self) -> usize {
        usize::from(self.second.is_some())
    }

    fn start_synthesis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        pieces: &[&[f64]],
    ) -> Result<()> {
        let local = workers.local;
        let Some(second) = &mut self.second else {
            let cells = Cells::new(local.cpu, pieces, &local.groups);
            return Ok(self.points.start(|outbox| {
                inverse(workers, batch, &self.own_rows, &cells, outbox.iter_mut().collect());
            })?);
        };
        let groups = pieces.iter().zip(&local.groups).filter(|(_, group)| !group.is_empty());
        let waves = groups.flat_map(|(piece, group)| piece.chunks_exact(piece.len() / group.len()));
        Ok(second.cells.start(|outbox| {
            let count = second.wavenumbers[local.x].len();
            let mut parts = split_evenly(outbox.iter_mut().collect(), count);
            let items = parts.chunks_mut(second.wavenumbers.len()).zip(waves);
            workers.each("pack", items, |_, _, (parts, mut cells)| {
                for part in parts {
                    part.copy_from_slice(cells.split_off(..part.len()).unwrap_or_default());
                }
            });
        })?)
    }

    fn relay_synthesis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        _: usize,
    ) -> Result<()> {
        let Some(SecondTranspose { cells, wavenumbers }) = &mut self.second else { return Ok(()) };
        Ok(cells.finish(|inbox| {
            let pieces: Vec<_> = inbox.iter().collect();
            let cells = Cells::new(workers.local.cpu, &pieces, wavenumbers);
            self.points.start(|outbox| {
                inverse(workers, batch, &self.own_rows, &cells, outbox.iter_mut().collect());
            })
        })??)
    }

    fn finish_synthesis(&mut self, workers: &mut Workers<'_>, read: Reader<'_>) -> Result<()> {
        let len = workers.local.in_order.len() * workers.local.point();
        self.points.finish(|inbox| {
            let mut messages: Vec<_> = inbox.iter().collect();
            let next = |&owner: &usize| messages[owner].split_off(..len).unwrap_or_default();
            read(workers, &self.owners.iter().map(next).collect::<Vec<_>>())
        })?
    }

    fn start_analysis(&mut self, workers: &mut Workers<'_>, write: Writer<'_>) -> Result<()> {
        let len = workers.local.in_order.len() * workers.local.point();
        Ok(self.points.start(|outbox| {
            let mut messages: Vec<_> = outbox.iter_mut().collect();
            let next = |&owner: &usize| take_front(&mut messages[owner], len);
            write(workers, self.owners.iter().map(next).collect());
        })?)
    }

    fn relay_analysis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        _: usize,
    ) -> Result<()> {
        let Some(SecondTranspose { cells, wavenumbers }) = &mut self.second else { return Ok(()) };
        Ok(self.points.finish(|inbox| {
            let messages: Vec<_> = inbox.iter().collect();
            cells.start(|outbox| {
                let pieces = outbox.iter_mut().collect();
                let cells = CellsMut::new(workers.local.cpu, pieces, wavenumbers, false);
                forward(workers, batch, &self.own_rows, &messages, cells);
            })
        })??)
    }

    fn finish_analysis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        legendre: &mut dyn AnalysisPlan,
    ) -> Result<()> {
        let local = workers.local;
        let Some(second) = &mut self.second else {
            return self.points.finish(|inbox| {
                let messages: Vec<_> = inbox.iter().collect();
                legendre.start(workers, batch, &mut |workers, pieces| {
                    let cells = CellsMut::new(local.cpu, pieces, &local.groups, false);
                    forward(workers, batch, &self.own_rows, &messages, cells);
                })
            })?;
        };
        let waves = second.wavenumbers[local.x].len();
        second.cells.finish(|inbox| {
            legendre.start(workers, batch, &mut |workers, pieces| {
                let groups =
                    pieces.into_iter().zip(&local.groups).filter(|(_, group)| !group.is_empty());
                let runs = groups
                    .flat_map(|(piece, group)| piece.chunks_exact_mut(piece.len() / group.len()));
                workers.each("pack", runs, |_, wave, mut run| {
                    for message in inbox.iter() {
                        let len = message.len() / waves;
                        take_front(&mut run, len).copy_from_slice(&message[wave * len..][..len]);
                    }
                });
            })
        })?
    }

    fn report(&self) -> &Report {
        self.points.report()
    }
}
