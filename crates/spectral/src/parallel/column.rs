//! The parallel Legendre transforms, along a column of the process grid.
//!
//! They lend the Fourier coefficients of this rank's latitudes as one piece for each group of
//! wavenumbers. With a transpose, the pieces are the messages themselves.

use commlayer::{Buffer, Report, Sum, Transpose};

use super::Planner;
use super::job::Batch;
use super::kernels::Crew;
use super::ring::Ring;
use crate::Result;
use crate::parallel::settings::ColumnMethod;

/// From coefficients to Fourier coefficients.
pub(super) enum InverseColumn {
    /// The rank holds all coefficients of its process column.
    Local(Buffer<f64>),
    Transposed(Transpose<f64>),
    Ring(Ring),
}

impl InverseColumn {
    /// Collective. `fields` counts all levels that the process column holds.
    pub fn new(planner: &Planner<'_>, fields: usize) -> Result<Self> {
        let (kernels, comm, options) = (planner.kernels, planner.grid.column(), planner.column);
        let len = |group: &Vec<usize>, blocks| kernels.cells_len(group.len(), blocks * fields);
        let pieces: Vec<_> =
            kernels.groups.iter().map(|group| len(group, kernels.own_blocks())).collect();
        Ok(match kernels.parts.column {
            ColumnMethod::Local | ColumnMethod::Sum(_) => {
                Self::Local(comm.agree(Buffer::new(pieces[0]))?)
            }
            ColumnMethod::Transpose(algorithm) => {
                let own = &kernels.groups[kernels.y];
                let sent: Vec<_> = kernels.blocks.iter().map(|&blocks| len(own, blocks)).collect();
                Self::Transposed(Transpose::new(comm, algorithm, &sent, &pieces, options)?)
            }
            ColumnMethod::Ring => Self::Ring(Ring::new(planner, &pieces, fields, 0)?),
        })
    }

    pub fn start(&mut self, crew: &mut Crew<'_>, batch: &Batch<'_>) -> Result<()> {
        let waves = crew.kernels.waves();
        match self {
            Self::Local(cells) => {
                crew.synthesize(batch, waves, None, vec![cells]);
            }
            Self::Transposed(transpose) => transpose.start(|outbox| {
                crew.synthesize(batch, waves, None, outbox.iter_mut().collect());
            })?,
            Self::Ring(ring) => ring.start_synthesis(crew, batch)?,
        }
        Ok(())
    }

    pub fn finish(
        &mut self,
        crew: &mut Crew<'_>,
        batch: &Batch<'_>,
        read: impl FnOnce(&mut Crew<'_>, &[&[f64]]) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Local(cells) => read(crew, &[cells]),
            Self::Transposed(transpose) => {
                transpose.finish(|inbox| read(crew, &inbox.iter().collect::<Vec<_>>()))?
            }
            Self::Ring(ring) => {
                let pieces = ring.finish_synthesis(crew, batch)?;
                read(crew, &pieces)
            }
        }
    }
}

/// From Fourier coefficients to coefficients.
pub(super) enum ForwardColumn {
    Local(Buffer<f64>),
    Transposed(Transpose<f64>),
    Summed { cells: Buffer<f64>, sums: Buffer<f64>, sum: Sum },
    Ring(Ring),
}

impl ForwardColumn {
    /// Collective. `fields` and `kept` count all levels that the process column holds.
    pub fn new(planner: &Planner<'_>, fields: usize, kept: usize) -> Result<Self> {
        let (kernels, comm, options) = (planner.kernels, planner.grid.column(), planner.column);
        let len = |group: &Vec<usize>, blocks| kernels.cells_len(group.len(), blocks * fields);
        let pieces: Vec<_> =
            kernels.groups.iter().map(|group| len(group, kernels.own_blocks())).collect();
        let buffer = |len| comm.agree(Buffer::new(len));
        Ok(match kernels.parts.column {
            ColumnMethod::Local => Self::Local(buffer(pieces[0])?),
            ColumnMethod::Transpose(algorithm) => {
                let own = &kernels.groups[kernels.y];
                let received: Vec<_> =
                    kernels.blocks.iter().map(|&blocks| len(own, blocks)).collect();
                Self::Transposed(Transpose::new(comm, algorithm, &pieces, &received, options)?)
            }
            ColumnMethod::Sum(algorithm) => {
                let len = kernels.packed_len(kernels.waves(), kept);
                let sum = Sum::new(comm, algorithm, len, options)?;
                Self::Summed { cells: buffer(pieces[0])?, sums: buffer(len)?, sum }
            }
            ColumnMethod::Ring => Self::Ring(Ring::new(planner, &pieces, kept, 1)?),
        })
    }

    pub fn start(
        &mut self,
        crew: &mut Crew<'_>,
        batch: &Batch<'_>,
        write: impl FnOnce(&mut Crew<'_>, Vec<&mut [f64]>),
    ) -> Result<()> {
        match self {
            Self::Local(cells) => write(crew, vec![cells]),
            Self::Transposed(transpose) => {
                transpose.start(|outbox| write(crew, outbox.iter_mut().collect()))?;
            }
            Self::Summed { cells, sums, sum } => {
                write(crew, vec![cells]);
                crew.analyze(batch, crew.kernels.waves(), &[cells], Some(sums));
                sum.start(sums)?;
            }
            Self::Ring(ring) => {
                write(crew, ring.pieces());
                ring.start_analysis(crew, batch)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, crew: &mut Crew<'_>, batch: &Batch<'_>) -> Result<()> {
        let waves = crew.kernels.waves();
        match self {
            Self::Local(cells) => crew.analyze(batch, waves, &[cells], None),
            Self::Transposed(transpose) => transpose.finish(|inbox| {
                crew.analyze(batch, waves, &inbox.iter().collect::<Vec<_>>(), None);
            })?,
            Self::Summed { sums, sum, .. } => {
                sum.finish(sums)?;
                crew.store(batch, waves, sums);
            }
            Self::Ring(ring) => ring.finish_analysis(crew, batch)?,
        }
        Ok(())
    }

    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Local(_) => None,
            Self::Transposed(transpose) => Some(transpose.report()),
            Self::Summed { sum, .. } => Some(sum.report()),
            Self::Ring(ring) => Some(ring.report()),
        }
    }
}
