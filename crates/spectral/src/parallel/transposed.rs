//! Fourier transforms by transposes: each row is brought whole to one rank.
//!
//! A single transpose brings it to the rank that holds its level's coefficients. A double transpose
//! shares the rows equally, and a second transpose trades them for wavenumbers.

use std::ops::Range;

use commlayer::{Report, Transpose, TransposeAlgorithm, share};

use super::Planner;
use super::column::ForwardColumn;
use super::job::Batch;
use super::kernels::{Crew, Kernels, cut, deal, whole_row_slots};
use super::row::{Reader, RowPlan, Writer};
use super::rows::{sheets, sheets_mut};
use crate::Result;
use crate::kernels::fourier::{Sheet, Slots, gather_points, scatter_points};
use crate::kernels::legendre::Direction;
use crate::kernels::prefetch::Ahead;

pub(super) struct Transposed {
    /// Between whole rows and parts of all rows. A message is `[row][longitude]`.
    points: Transpose<f64>,
    /// The process column that transforms each row.
    owners: Vec<usize>,
    /// How many rows this rank transforms.
    own: usize,
    second: Option<Second>,
}

/// Between whole rows and some wavenumbers of all rows.
struct Second {
    cells: Transpose<f64>,
    /// The wavenumbers of each process column, group after group.
    slots: Vec<Slots>,
}

impl Transposed {
    /// Collective.
    pub fn new(
        planner: &Planner<'_>,
        algorithm: TransposeAlgorithm,
        way: Direction,
        levels: &Range<usize>,
        fields: usize,
    ) -> Result<Self> {
        let (kernels, parts) = (planner.kernels, planner.kernels.parts);
        let (x, px, count) =
            (kernels.x, parts.shape.px, kernels.own_blocks() * levels.len() * fields);
        let owners: Vec<_> = if parts.splits_levels() {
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
            counts.rotate_left(usize::from(way == Direction::Analysis));
            Transpose::new(planner.grid.row(), algorithm, &counts[0], &counts[1], planner.row)
        };
        let points =
            transpose(&|from, to| rows[from] * parts.longitudes(to).len() * kernels.point())?;
        let mut second = None;
        if !parts.splits_levels() {
            let of = |x| whole_row_slots(&parts.groups(x).concat(), parts.problem.nlon());
            let slots: Vec<_> = (0..px).map(of).collect();
            let cells = transpose(&|from, to| slots[from].len() * rows[to] * kernels.cell())?;
            second = Some(Second { cells, slots });
        }
        Ok(Self { points, owners, own: rows[x], second })
    }
}

/// Transforms `count` rows from `pieces`, and cuts each into the messages.
fn inverse(
    crew: &mut Crew<'_>,
    count: usize,
    slots: &[Slots],
    pieces: &[&[f64]],
    messages: Vec<&mut [f64]>,
) {
    let (kernels, px) = (crew.kernels, messages.len());
    let (positions, sheets) = (kernels.fft.positions(), sheets(slots, pieces));
    crew.each("fft", deal(messages, count).chunks_mut(px), |room, index, parts| {
        let row = room.rows.first(positions.len() * kernels.point());
        fetch_next(kernels, &sheets, index, &mut room.ahead);
        kernels.inverse_row(
            &sheets,
            index,
            kernels.parts.problem.truncation() + 1,
            row,
            &mut room.ahead,
        );
        for (x, part) in parts.iter_mut().enumerate() {
            gather_points(kernels.cpu, &positions[kernels.parts.longitudes(x)], row, part);
        }
    });
}

/// Joins `count` rows from the messages, and transforms each into `pieces`.
fn forward(
    crew: &mut Crew<'_>,
    count: usize,
    slots: &[Slots],
    messages: &[&[f64]],
    pieces: Vec<&mut [f64]>,
) {
    let (kernels, positions) = (crew.kernels, crew.kernels.fft.positions());
    let sheets = sheets_mut(slots, pieces);
    crew.each("fft", 0..count, |room, index, _| {
        let row = room.rows.first(positions.len() * kernels.point());
        for (x, message) in messages.iter().enumerate() {
            let part = &message[message.len() / count * index..];
            scatter_points(kernels.cpu, &positions[kernels.parts.longitudes(x)], part, row);
        }
        fetch_next(kernels, &sheets, index, &mut room.ahead);
        kernels.forward_row(&sheets, index, row, None, &mut room.ahead);
    });
}

fn fetch_next(kernels: &Kernels, sheets: &[Sheet<'_>], index: usize, ahead: &mut Ahead) {
    ahead.clear();
    sheets.iter().for_each(|sheet| sheet.fetch(kernels.cpu, index + 1, 1, ahead));
    ahead.spread(kernels.fft.steps());
}

impl RowPlan for Transposed {
    fn relays(&self) -> usize {
        usize::from(self.second.is_some())
    }

    fn start_synthesis(&mut self, crew: &mut Crew<'_>, pieces: &[&[f64]]) -> Result<()> {
        let kernels = crew.kernels;
        let Some(second) = &mut self.second else {
            return Ok(self.points.start(|outbox| {
                inverse(crew, self.own, &kernels.slots, pieces, outbox.iter_mut().collect());
            })?);
        };
        let groups = pieces.iter().zip(&kernels.groups).filter(|(_, group)| !group.is_empty());
        let waves = groups.flat_map(|(piece, group)| piece.chunks_exact(piece.len() / group.len()));
        Ok(second.cells.start(|outbox| {
            let mut parts = deal(outbox.iter_mut().collect(), second.slots[kernels.x].len());
            let items = parts.chunks_mut(second.slots.len()).zip(waves);
            crew.each("pack", items, |_, _, (parts, mut cells)| {
                for part in parts {
                    part.copy_from_slice(cells.split_off(..part.len()).unwrap_or_default());
                }
            });
        })?)
    }

    fn relay_synthesis(&mut self, crew: &mut Crew<'_>, _: usize) -> Result<()> {
        let Some(Second { cells, slots }) = &mut self.second else { return Ok(()) };
        Ok(cells.finish(|inbox| {
            let pieces: Vec<_> = inbox.iter().collect();
            self.points.start(|outbox| {
                inverse(crew, self.own, slots, &pieces, outbox.iter_mut().collect())
            })
        })??)
    }

    fn finish_synthesis(&mut self, crew: &mut Crew<'_>, read: Reader<'_>) -> Result<()> {
        let len = crew.kernels.in_order.len() * crew.kernels.point();
        self.points.finish(|inbox| {
            let mut messages: Vec<_> = inbox.iter().collect();
            let next = |&owner: &usize| messages[owner].split_off(..len).unwrap_or_default();
            read(crew, &self.owners.iter().map(next).collect::<Vec<_>>())
        })?
    }

    fn start_analysis(&mut self, crew: &mut Crew<'_>, write: Writer<'_>) -> Result<()> {
        let len = crew.kernels.in_order.len() * crew.kernels.point();
        Ok(self.points.start(|outbox| {
            let mut messages: Vec<_> = outbox.iter_mut().collect();
            write(crew, self.owners.iter().map(|&owner| cut(&mut messages[owner], len)).collect());
        })?)
    }

    fn relay_analysis(&mut self, crew: &mut Crew<'_>, _: usize) -> Result<()> {
        let Some(Second { cells, slots }) = &mut self.second else { return Ok(()) };
        Ok(self.points.finish(|inbox| {
            let messages: Vec<_> = inbox.iter().collect();
            cells.start(|outbox| {
                forward(crew, self.own, slots, &messages, outbox.iter_mut().collect())
            })
        })??)
    }

    fn finish_analysis(
        &mut self,
        crew: &mut Crew<'_>,
        batch: &Batch<'_>,
        column: &mut ForwardColumn,
    ) -> Result<()> {
        let kernels = crew.kernels;
        let Some(second) = &mut self.second else {
            return self.points.finish(|inbox| {
                let messages: Vec<_> = inbox.iter().collect();
                column.start(crew, batch, |crew, pieces| {
                    forward(crew, self.own, &kernels.slots, &messages, pieces)
                })
            })?;
        };
        let waves = second.slots[kernels.x].len();
        second.cells.finish(|inbox| {
            column.start(crew, batch, |crew, pieces| {
                let groups =
                    pieces.into_iter().zip(&kernels.groups).filter(|(_, group)| !group.is_empty());
                let runs = groups
                    .flat_map(|(piece, group)| piece.chunks_exact_mut(piece.len() / group.len()));
                crew.each("pack", runs, |_, wave, mut run| {
                    for message in inbox.iter() {
                        let len = message.len() / waves;
                        cut(&mut run, len).copy_from_slice(&message[wave * len..][..len]);
                    }
                });
            })
        })?
    }

    fn report(&self) -> &Report {
        self.points.report()
    }
}
