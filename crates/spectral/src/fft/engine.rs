//! The order of the stages and the exchanges. It works on bytes, so it is compiled only once.
//!
//! Forward, each batch of the first axis is transformed along the other axes and sent to the ranks
//! that will have it in the spectrum. Then the first axis is transformed in place. The inverse does
//! the same backwards. The stages write straight into messages and read straight from them, and a
//! rank's own part never enters one.

use std::ops::Range;

use commlayer::simd::Vectors;
use commlayer::{Comm, Overlap, ProcessGrid, Report, Transpose, TransposeAlgorithm, share};

use super::Settings;
use super::decomposition::{Batches, real_columns};
use super::planes::{Rectangle, Source, Table, Target};
use super::stages::{Messages, Stages};
use crate::Result;

pub(super) struct Engine {
    comm: Comm,
    real_size: usize,
    batches: Batches,
    /// Among the ranks that divide the first axis. With two, a batch flies while the next is computed.
    exchanges: Vec<Transpose<u8>>,
    table: Table,
    front: Front,
}

/// The transforms along all axes but the first.
struct Front {
    stages: Stages,
    /// The rows that this rank has for each index of the first axis, and their real values.
    height: usize,
    width: usize,
    is_3d: bool,
    pencils: Option<Pencils>,
    table: Table,
}

/// The exchange among the ranks that divide the second axis, which makes that axis whole.
struct Pencils {
    exchange: Transpose<u8>,
    /// By rank: its indices of the second axis, and its real columns of the spectrum.
    shares: Vec<[Range<usize>; 2]>,
    rank: usize,
    table: Table,
}

/// Collective. Plans an exchange that serves both directions. `bytes(from, to)` is the length of a
/// forward message, and each message is as long as the longer of its two directions.
fn plan(
    comm: &Comm,
    settings: &Settings,
    bytes: impl Fn(usize, usize) -> usize,
) -> Result<Transpose<u8>> {
    let count = |peer: usize| match settings.algorithm {
        // The first share is the longest.
        TransposeAlgorithm::Alltoall if comm.size() > 1 => {
            bytes(0, 1).max(bytes(1, 0)).max(bytes(0, 0))
        }
        _ => bytes(comm.rank(), peer).max(bytes(peer, comm.rank())),
    };
    let counts: Vec<_> = (0..comm.size()).map(count).collect();
    Ok(Transpose::new(comm, settings.algorithm, &counts, &counts, settings.options)?)
}

impl Engine {
    /// Collective. `kept` is the length of the spectrum's last axis.
    pub fn new(
        grid: &ProcessGrid,
        vectors: Vectors,
        shape: &[usize],
        (is_real, kept): (bool, usize),
        settings: &Settings,
    ) -> Result<Self> {
        let (comm, row, column) = (grid.comm(), grid.row(), grid.column());
        let (real_size, is_3d) = (vectors.bytes() / vectors.lanes(), shape.len() == 3);
        let threads = comm.reduce(comm.threads().count(), usize::max)?;
        let widest = Batches {
            ranks: column.size(),
            rank: column.rank(),
            len: shape[0],
            height: is_3d.then(|| shape[1]),
            columns: kept.div_ceil(row.size()),
            step: 0,
        };
        // The ranks of a row must have the same batches, whatever their own columns.
        let widest =
            widest.sized(real_size, if is_3d { threads } else { 64 * threads }, row.size() > 1);
        let batches = Batches { columns: share(kept, row.size(), row.rank()).len(), ..widest };

        let pencils = (row.size() > 1).then(|| {
            let of =
                |rank| [share(shape[1], row.size(), rank), real_columns(kept, row.size(), rank)];
            let shares: Vec<_> = (0..row.size()).map(of).collect();
            let values = |from: usize, to: usize| shares[from][0].len() * shares[to][1].len();
            let exchange =
                plan(row, settings, |from, to| batches.step * values(from, to) * real_size)?;
            Ok(Pencils {
                exchange,
                rank: row.rank(),
                table: Table::new(real_size, row.size()),
                shares,
            })
        });
        let pencils = comm.agree::<_, crate::Error>(pencils.transpose())?;
        let overlaps = settings.options.overlap == Overlap::Compute && batches.count() > 1;
        let exchanges = (0..1 + usize::from(overlaps)).map(|_| {
            let bytes = |to| batches.step * batches.values(to) * real_size;
            plan(column, settings, |from, to| if from == to { 0 } else { bytes(to) })
        });
        let exchanges = comm.agree(exchanges.collect())?;

        let are_far = shape[0] * batches.values(0) * real_size > 2 * comm.caches()?.second;
        let flags = [is_real, is_3d && pencils.is_none(), are_far];
        let front = Front {
            stages: comm.agree(Stages::new(comm, vectors, shape, flags, 2 * kept))?,
            height: if is_3d { share(shape[1], row.size(), row.rank()).len() } else { 1 },
            width: shape[shape.len() - 1] * if is_real { 1 } else { 2 },
            is_3d,
            pencils,
            table: Table::new(real_size, 1),
        };
        let table = Table::new(real_size, column.size());
        Ok(Self { comm: comm.clone(), real_size, batches, exchanges, table, front })
    }

    /// What planning made of each exchange.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        let pencils = self.front.pencils.iter().map(|pencils| &pencils.exchange);
        self.exchanges.iter().chain(pencils).map(Transpose::report)
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.front.stages.bytes() + self.reports().map(|report| report.buffer_bytes).sum::<usize>()
    }

    /// Collective.
    pub fn forward(&mut self, field: &[u8], spectrum: &mut [u8]) -> Result<()> {
        let (count, lag) = (self.batches.count(), self.exchanges.len() - 1);
        for batch in 0..count + lag {
            if batch < count {
                self.transform_and_send(batch, field, spectrum)?;
            }
            if let Some(batch) = batch.checked_sub(lag).filter(|batch| batch + 1 < count) {
                self.receive(batch, spectrum)?;
            }
        }
        self.receive_last_and_transform(spectrum)
    }

    /// Collective.
    pub fn inverse(&mut self, spectrum: &mut [u8], field: &mut [u8]) -> Result<()> {
        self.transform_and_send_first(spectrum)?;
        let (count, lag) = (self.batches.count(), self.exchanges.len() - 1);
        for batch in 0..count + lag {
            if (1..count).contains(&batch) {
                self.send(batch, spectrum)?;
            }
            if let Some(batch) = batch.checked_sub(lag) {
                self.receive_and_transform(batch, spectrum, field)?;
            }
        }
        Ok(())
    }

    /// Transforms the first axis, whose last batch is read straight from its messages.
    fn receive_last_and_transform(&mut self, spectrum: &mut [u8]) -> Result<()> {
        let Self { batches, exchanges, table, front, .. } = self;
        let (batch, [planes, width]) = (batches.count() - 1, batches.own_spectrum());
        let (whole, turn) = (Rectangle::dense(0..batches.len, 0..width), batch % exchanges.len());
        Ok(exchanges[turn].finish(|inbox| {
            let rows = table.source(planes, inbox.iter().zip(batches.foreign_rows(batch)));
            let spectrum = front.table.target(planes, [(spectrum, whole)]);
            front.stages.first_axis(width, spectrum, Messages::Arrived(rows));
        })?)
    }

    /// The reverse of [`Self::receive_last_and_transform`], with the first batch.
    fn transform_and_send_first(&mut self, spectrum: &mut [u8]) -> Result<()> {
        let Self { batches, exchanges, table, front, .. } = self;
        let [planes, width] = batches.own_spectrum();
        let whole = Rectangle::dense(0..batches.len, 0..width);
        Ok(exchanges[0].start(|outbox| {
            let rows = table.target(planes, outbox.iter_mut().zip(batches.foreign_rows(0)));
            let spectrum = front.table.target(planes, [(spectrum, whole)]);
            front.stages.first_axis(width, spectrum, Messages::Leaving(rows));
        })?)
    }

    /// This rank's count of indices in a batch, the batch's bytes of the field, and where the batch
    /// starts in the spectrum.
    fn own_batch(&self, batch: usize) -> (usize, Range<usize>, usize) {
        let (batches, rank) = (self.batches, self.batches.rank);
        let (indices, first) = (batches.indices(rank, batch), batches.indices(rank, 0).start);
        let bytes = self.front.height * self.front.width * self.real_size;
        let start = indices.start * batches.spectrum(rank)[1].len() * self.real_size;
        (indices.len(), (indices.start - first) * bytes..(indices.end - first) * bytes, start)
    }

    fn transform_and_send(
        &mut self,
        batch: usize,
        field: &[u8],
        spectrum: &mut [u8],
    ) -> Result<()> {
        let (count, bytes, start) = self.own_batch(batch);
        let Self { batches, exchanges, table, front, .. } = self;
        let (mut own, turn) = (spectrum.get_mut(start..), batch % exchanges.len());
        front.start_forward(count, &field[bytes.clone()])?;
        let mut done = Ok(());
        exchanges[turn].start(|outbox| {
            let parts = outbox.iter_mut().enumerate().map(|(peer, message)| {
                let array =
                    if peer == batches.rank { own.take().unwrap_or_default() } else { message };
                (array, batches.rectangle(peer, count))
            });
            done = front.finish_forward(
                count,
                &field[bytes],
                table.target(batches.planes(count), parts),
            );
        })?;
        done
    }

    fn receive_and_transform(
        &mut self,
        batch: usize,
        spectrum: &[u8],
        field: &mut [u8],
    ) -> Result<()> {
        let (count, bytes, start) = self.own_batch(batch);
        let Self { batches, exchanges, table, front, .. } = self;
        let (own, turn) = (spectrum.get(start..).unwrap_or_default(), batch % exchanges.len());
        exchanges[turn].finish(|inbox| {
            let parts = inbox.iter().enumerate().map(|(peer, message)| {
                (if peer == batches.rank { own } else { message }, batches.rectangle(peer, count))
            });
            front.start_inverse(
                count,
                table.source(batches.planes(count), parts),
                &mut field[bytes.clone()],
            )
        })??;
        front.finish_inverse(count, &mut field[bytes])
    }

    /// Copies the other ranks' parts of a batch to the spectrum.
    fn receive(&mut self, batch: usize, spectrum: &mut [u8]) -> Result<()> {
        let (batches, turn) = (self.batches, batch % self.exchanges.len());
        let row = batches.own_spectrum()[1] * self.real_size;
        Ok(self.exchanges[turn].finish(|inbox| {
            let planes = spectrum.chunks_exact_mut((batches.len * row).max(1)).enumerate();
            self.comm.threads().for_each(planes, |(index, plane)| {
                for peer in (0..batches.ranks).filter(|&peer| peer != batches.rank) {
                    let rows = batches.indices(peer, batch);
                    let run = &mut plane[rows.start * row..rows.end * row];
                    run.copy_from_slice(&inbox.message(peer)[index * run.len()..][..run.len()]);
                }
            });
        })?)
    }

    /// The reverse of [`Self::receive`].
    fn send(&mut self, batch: usize, spectrum: &[u8]) -> Result<()> {
        let (batches, turn) = (self.batches, batch % self.exchanges.len());
        let row = batches.own_spectrum()[1] * self.real_size;
        Ok(self.exchanges[turn].start(|outbox| {
            let others = outbox.iter_mut().enumerate().filter(|(peer, _)| *peer != batches.rank);
            let runs = others.flat_map(|(peer, message)| {
                let rows = batches.indices(peer, batch);
                let planes = spectrum.chunks_exact((batches.len * row).max(1));
                let runs = planes.map(move |plane| &plane[rows.start * row..rows.end * row]);
                runs.zip(message.chunks_mut((batches.indices(peer, batch).len() * row).max(1)))
            });
            self.comm.threads().for_each(runs, |(from, to)| to[..from.len()].copy_from_slice(from));
        })?)
    }
}

/// Each direction has a part before the exchange of pencils and a part after it. Slabs have no
/// such exchange, and do everything in the part that touches the other exchange's messages.
impl Front {
    /// `count` indices of the first axis, as planes. In two dimensions they are the rows of one.
    fn field(&self, count: usize) -> (usize, Rectangle) {
        let (planes, height) = if self.is_3d { (count, self.height) } else { (1, count) };
        (planes, Rectangle::dense(0..height, 0..self.width))
    }

    fn start_forward(&mut self, count: usize, field: &[u8]) -> Result<()> {
        let (planes, whole) = self.field(count);
        let Some(Pencils { exchange, shares, table, .. }) = &mut self.pencils else {
            return Ok(());
        };
        Ok(exchange.start(|outbox| {
            let places =
                shares.iter().map(|[_, columns]| Rectangle::dense(0..self.height, columns.clone()));
            let to = table.target(planes, outbox.iter_mut().zip(places));
            self.stages.rows(true, self.height, self.table.source(planes, [(field, whole)]), to);
        })?)
    }

    fn finish_forward(&mut self, count: usize, field: &[u8], to: Target<'_>) -> Result<()> {
        let (planes, whole) = self.field(count);
        match &mut self.pencils {
            Some(Pencils { exchange, shares, rank, table }) => exchange.finish(|inbox| {
                let width = shares[*rank][1].len();
                let places =
                    shares.iter().map(|[rows, _]| Rectangle::dense(rows.clone(), 0..width));
                let from = table.source(planes, inbox.iter().zip(places));
                self.stages.columns(true, width, from, to);
            })?,
            None if self.is_3d => {
                self.stages.planes(true, self.table.source(planes, [(field, whole)]), to)
            }
            None => self.stages.rows(true, count, self.table.source(planes, [(field, whole)]), to),
        }
        Ok(())
    }

    fn start_inverse(&mut self, count: usize, from: Source<'_>, field: &mut [u8]) -> Result<()> {
        let (planes, whole) = self.field(count);
        match &mut self.pencils {
            Some(Pencils { exchange, shares, rank, table }) => exchange.start(|outbox| {
                let width = shares[*rank][1].len();
                let places =
                    shares.iter().map(|[rows, _]| Rectangle::dense(rows.clone(), 0..width));
                let to = table.target(planes, outbox.iter_mut().zip(places));
                self.stages.columns(false, width, from, to);
            })?,
            None if self.is_3d => {
                self.stages.planes(false, from, self.table.target(planes, [(field, whole)]))
            }
            None => {
                self.stages.rows(false, count, from, self.table.target(planes, [(field, whole)]))
            }
        }
        Ok(())
    }

    fn finish_inverse(&mut self, count: usize, field: &mut [u8]) -> Result<()> {
        let (planes, whole) = self.field(count);
        let Some(Pencils { exchange, shares, table, .. }) = &mut self.pencils else {
            return Ok(());
        };
        Ok(exchange.finish(|inbox| {
            let places =
                shares.iter().map(|[_, columns]| Rectangle::dense(0..self.height, columns.clone()));
            let from = table.source(planes, inbox.iter().zip(places));
            self.stages.rows(false, self.height, from, self.table.target(planes, [(field, whole)]));
        })?)
    }
}
