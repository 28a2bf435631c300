//! One of MPI's collectives, on buffers of its own.

use crate::backend::Collective::{self, *};
use crate::backend::Layout;
#[cfg(feature = "mpi")]
use crate::backend::mpi::MpiGroup;
use crate::{Comm, Error, Result};
use bytemuck::{cast_slice_mut, pod_read_unaligned};

/// One call of a collective, which can be made again and again. In-process ranks, which have no MPI,
/// get the same result from the collectives of [`Comm`].
///
/// ```
/// use commlayer::{BareCollective, Collective, InProcess};
///
/// let gathered = InProcess::new(3).run(|comm| {
///     let mut call = BareCollective::new(&comm, Collective::Allgather, 0, &[1]).unwrap();
///     call.outgoing(0)[0] = comm.rank() as u8;
///     call.run().unwrap();
///     [0, 1, 2].map(|source| call.incoming(source)[0])
/// });
/// assert_eq!(gathered.unwrap(), [[0, 1, 2]; 3]);
/// ```
pub struct BareCollective {
    comm: Comm,
    /// `None` after a failure that may have left MPI using the buffers.
    layout: Option<Box<Layout>>,
    #[cfg(feature = "mpi")]
    mpi: Option<std::rc::Rc<MpiGroup>>,
}

impl BareCollective {
    /// Collective. `blocks` are lengths in bytes: one for all ranks, or if `op` is
    /// [uneven](Collective::is_uneven) one for each. All ranks give the same, except that for
    /// `alltoallv` each gives what it sends. A sum is of `f32` if the blocks allow, and else of `u8`.
    pub fn new(comm: &Comm, op: Collective, root: usize, blocks: &[usize]) -> Result<Self> {
        let shared = if op == Alltoallv { &[][..] } else { blocks };
        comm.require_same("a collective's root and blocks", &(op, root, blocks.len(), shared))?;
        if root >= comm.size() || blocks.len() != if op.is_uneven() { comm.size() } else { 1 } {
            return Err(Error::Invalid(format!(
                "{op} on {} ranks cannot have the root {root} and {} blocks",
                comm.size(),
                blocks.len()
            )));
        }
        let coming = match op {
            Alltoallv => comm.all_to_all(&Vec::from_iter(blocks.iter().map(|&len| vec![len])))?,
            _ => Vec::new(),
        };
        let layout =
            comm.agree(Layout::new((comm.rank(), comm.size()), op, root, blocks, coming.concat()))?;
        Ok(Self {
            comm: comm.clone(),
            layout: Some(Box::new(layout)),
            #[cfg(feature = "mpi")]
            mpi: comm.mpi_group().ok(),
        })
    }

    /// Whether the terms of a sum are `f32`, and not `u8`.
    pub fn sums_floats(&self) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.width == 4)
    }

    /// The block that this rank gives for `target`, or for all. Its buffer starts on a page.
    ///
    /// # Panics
    /// If there is a block for each rank, and `target` is no rank.
    pub fn outgoing(&mut self, target: usize) -> &mut [u8] {
        let Some(layout) = &mut self.layout else { return &mut [] };
        &mut layout.outgoing.bytes_mut()[layout.sent.of(target)]
    }

    /// The block that came from `source`, or the only one that came. It panics likewise.
    pub fn incoming(&mut self, source: usize) -> &mut [u8] {
        let Some(layout) = &mut self.layout else { return &mut [] };
        &mut layout.incoming.bytes_mut()[layout.received.of(source)]
    }

    /// Collective. Makes the blocking call.
    #[inline]
    pub fn run(&mut self) -> Result<()> {
        let layout = self.layout.as_mut().ok_or_else(broken)?;
        #[cfg(feature = "mpi")]
        if let Some(mpi) = &self.mpi {
            return self.comm.collective(|_| mpi.run(layout));
        }
        stand_in(&self.comm, layout)
    }

    /// Collective. Makes the nonblocking call, does `work`, and waits.
    pub fn run_beside(&mut self, work: impl FnOnce()) -> Result<()> {
        #[cfg(feature = "mpi")]
        if let Some(mpi) = &self.mpi {
            let layout = self.layout.take().ok_or_else(broken)?;
            self.layout = Some(self.comm.collective(|_| mpi.run_beside(layout, work))?);
            return Ok(());
        }
        work();
        self.run()
    }
}

fn broken() -> Error {
    Error::Invalid("an earlier call of this collective failed; make a new one".into())
}

fn stand_in(comm: &Comm, layout: &mut Layout) -> Result<()> {
    let Layout { op, root, width, sent, received, outgoing, incoming, .. } = layout;
    let (op, root, rank) = (*op, *root, comm.rank());
    let is_sent = |target: usize| match op {
        Reduce | Gather | Gatherv => target == root,
        Bcast => target != root,
        Scan => target >= rank,
        Exscan => target > rank,
        _ => true,
    };
    if op == Barrier {
        return comm.barrier();
    }
    let part =
        |target| outgoing.bytes()[if is_sent(target) { sent.of(target) } else { 0..0 }].to_vec();
    let parts = comm.all_to_all(&Vec::from_iter((0..comm.size()).map(part)))?;
    if op.is_sum() {
        incoming.bytes_mut().fill(0);
    }
    for (source, part) in parts.iter().enumerate().filter(|(_, part)| !part.is_empty()) {
        let block = &mut incoming.bytes_mut()[received.of(source)];
        if !op.is_sum() {
            block.copy_from_slice(part);
        } else if *width == 4 {
            let terms = part.chunks(4).map(pod_read_unaligned::<f32>);
            cast_slice_mut::<u8, f32>(block)
                .iter_mut()
                .zip(terms)
                .for_each(|(sum, term)| *sum += term);
        } else {
            block.iter_mut().zip(part).for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
        }
    }
    Ok(())
}
