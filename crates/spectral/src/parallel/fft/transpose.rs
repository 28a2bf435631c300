//! Fourier transforms by transposes: each row is brought whole to one rank.
//!
//! A single transpose brings it to the rank that holds its level's coefficients. A double transpose
//! shares the rows equally, and a second transpose trades them for wavenumbers.

use std::ops::Range;

use commlayer::{Report, Transpose, TransposeAlgorithm, share};

use crate::Result;
use crate::kernels::fourier::{Cells, CellsMut};
use crate::kernels::legendre::Direction;
use crate::parallel::decomposition::RowSplit;
use crate::parallel::job::Batch;
use crate::parallel::local::{LocalKernels, Reader, Workers, Writer, split_evenly, take_front};
use crate::parallel::stages::{AnalysisPlan, FftMethod, FftPlan, FieldBytes, Planner};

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
    fn split(&self) -> RowSplit {
        if matches!(self, Self::Single(_)) { RowSplit::Levels } else { RowSplit::Wavenumbers }
    }

    fn is_native(&self) -> bool {
        self.algorithm() == TransposeAlgorithm::Alltoallv
    }

    /// A transpose holds up to four copies of what it exchanges.
    fn buffer_bytes(&self, field: FieldBytes, _px: usize) -> f64 {
        4.0 * if self.split() == RowSplit::Levels { field.grid } else { field.grid + field.fourier }
    }

    fn plan(
        &self,
        planner: &Planner<'_>,
        direction: Direction,
        levels: &Range<usize>,
        fields: usize,
    ) -> Result<Box<dyn FftPlan>> {
        let (local, parts) = (planner.local, &planner.local.parts);
        let (x, px, count) = (local.x, parts.shape.px, local.own_blocks() * levels.len() * fields);
        let owners: Vec<_> = if self.split() == RowSplit::Levels {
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
        // For each process column: the blocks of which it transforms rows, and how many of each.
        let (per_block, mut blocks) = (levels.len() * fields, vec![Vec::new(); px]);
        for (row, &owner) in owners.iter().enumerate() {
            match blocks[owner].last_mut() {
                Some((block, count)) if *block == row / per_block => *count += 1,
                _ => blocks[owner].push((row / per_block, 1)),
            }
        }
        let points = transpose(&|from, to| {
            blocks[from].iter().map(|&(block, count)| count * local.part_len(block, to)).sum()
        })?;
        let mut second = None;
        if self.split() != RowSplit::Levels {
            let wavenumbers: Vec<_> = (0..px).map(|x| parts.groups(x).concat()).collect();
            let cells = transpose(&|from, to| wavenumbers[from].len() * rows[to] * local.cell())?;
            second = Some(SecondTranspose { cells, wavenumbers });
        }
        let own_rows = (0..count).filter(|&row| owners[row] == x).collect();
        Ok(Box::new(TransposePlan { points, owners, per_block, own_rows, second }))
    }
}

struct TransposePlan {
    /// Between whole rows and parts of all rows. A message is `[row][longitude]`.
    points: Transpose<f64>,
    /// The process column that transforms each row.
    owners: Vec<usize>,
    /// The rows in each block of latitudes.
    per_block: usize,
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

/// For each row: the process column that transforms it, and the length of this rank's part of it.
fn own_parts<'a>(
    local: &'a LocalKernels,
    owners: &'a [usize],
    per_block: usize,
) -> impl Iterator<Item = (usize, usize)> + 'a {
    let part =
        move |(row, &owner): (usize, &usize)| (owner, local.part_len(row / per_block, local.x));
    owners.iter().enumerate().map(part)
}

/// Transforms `rows` from their cells, and cuts each into the messages.
fn inverse(
    workers: &mut Workers<'_>,
    batch: &Batch<'_>,
    rows: &[usize],
    cells: &Cells<'_>,
    mut messages: Vec<&mut [f64]>,
) {
    let (local, px) = (workers.local, messages.len());
    let (mut parts, reach) =
        (Vec::with_capacity(rows.len() * px), local.parts.problem.truncation() + 1);
    for block in rows.iter().map(|&row| local.row(batch, Direction::Synthesis, row).block) {
        let part = |(x, message)| take_front(message, local.part_len(block, x));
        parts.extend(messages.iter_mut().enumerate().map(part));
    }
    workers.each("fft", parts.chunks_mut(px), |own, index, parts| {
        let (row, points) = (
            local.row(batch, Direction::Synthesis, rows[index]),
            own.rows.values(local.widest * local.point()),
        );
        local.fetch_row(cells.addresses(), index + 1, row.block, reach, &mut own.prefetcher);
        let cells = cells.rows(index, 1).row(0, reach);
        local.fft.synthesize(row, cells, points, &mut own.fourier, &mut own.prefetcher);
        local.fft.cut(row.block, points, parts);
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
    let (local, px, addresses) = (workers.local, messages.len(), cells.addresses());
    let (mut parts, reach) =
        (Vec::with_capacity(rows.len() * px), local.parts.problem.truncation() + 1);
    let mut messages = messages.to_vec();
    for block in rows.iter().map(|&row| local.row(batch, Direction::Analysis, row).block) {
        for (x, message) in messages.iter_mut().enumerate() {
            parts.push(message.split_off(..local.part_len(block, x)).unwrap_or_default());
        }
    }
    workers.each("fft", cells.split(1, rows.len()), |own, index, mut cells| {
        let (row, points) = (
            local.row(batch, Direction::Analysis, rows[index]),
            own.rows.values(local.widest * local.point()),
        );
        local.fft.join(row.block, &parts[index * px..][..px], points);
        local.fetch_row(&addresses, index + 1, row.block, reach, &mut own.prefetcher);
        local.fft.analyze(
            row,
            points,
            cells.row_mut(0, reach),
            &mut own.fourier,
            &mut own.prefetcher,
        );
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
            let cells = Cells::new(local.vectors, pieces, &local.groups);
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
            let cells = Cells::new(workers.local.vectors, &pieces, wavenumbers);
            self.points.start(|outbox| {
                inverse(workers, batch, &self.own_rows, &cells, outbox.iter_mut().collect());
            })
        })??)
    }

    fn finish_synthesis(&mut self, workers: &mut Workers<'_>, read: Reader<'_>) -> Result<()> {
        let rows = own_parts(workers.local, &self.owners, self.per_block);
        self.points.finish(|inbox| {
            let mut messages: Vec<_> = inbox.iter().collect();
            let next =
                |(owner, len): (usize, usize)| messages[owner].split_off(..len).unwrap_or_default();
            read(workers, &rows.map(next).collect::<Vec<_>>())
        })?
    }

    fn start_analysis(&mut self, workers: &mut Workers<'_>, write: Writer<'_>) -> Result<()> {
        let rows = own_parts(workers.local, &self.owners, self.per_block);
        Ok(self.points.start(|outbox| {
            let mut messages: Vec<_> = outbox.iter_mut().collect();
            let next = |(owner, len): (usize, usize)| take_front(&mut messages[owner], len);
            write(workers, rows.map(next).collect());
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
                let cells = CellsMut::new(workers.local.vectors, pieces, wavenumbers, false);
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
                    let cells = CellsMut::new(local.vectors, pieces, &local.groups, false);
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
