//! MPI's calls on plain buffers, for [`BarePair`](crate::BarePair) and
//! [`BareCollective`](crate::BareCollective).

use super::{MpiGroup, count};
use crate::Result;
use crate::backend::{Collective, Layout};
use crate::memory::Pages;
use mpi::ffi::{self, MPI_Request, RSMPI_FLOAT as FLOAT, RSMPI_SUM as SUM, RSMPI_UINT8_T as BYTE};
use std::ffi::c_int;
use std::mem::ManuallyDrop;

/// Tag 0 is what progress probes for.
const TAG: c_int = 1;

/// Room for the requests of [`MpiGroup::stream`], so that it allocates only once.
#[derive(Default)]
pub(crate) struct Requests(Vec<MPI_Request>);

impl MpiGroup {
    /// Collective. `layout` must have been made for this group.
    #[inline]
    pub fn run(&self, layout: &mut Layout) -> Result<()> {
        // SAFETY: the call is over when it returns.
        unsafe { self.begin(layout, None) }
    }

    /// Collective. As [`Self::run`], with `work` between the nonblocking call and its wait. After
    /// an error or a panic MPI may still be using the buffers, so they are leaked.
    pub fn run_beside(&self, layout: Box<Layout>, work: impl FnOnce()) -> Result<Box<Layout>> {
        let mut layout = ManuallyDrop::new(layout);
        // SAFETY: nothing else can reach the layout, and it is given back only after the wait.
        unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            self.begin(&mut layout, Some(&mut request))?;
            work();
            super::check_running()?;
            call!(MPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE))?;
        }
        Ok(ManuallyDrop::into_inner(layout))
    }

    /// Makes the blocking call, or the nonblocking one if there is a `request`.
    ///
    /// # Safety
    /// The layout must stay in place, and untouched, until the call is complete.
    #[inline]
    unsafe fn begin(&self, layout: &mut Layout, request: Option<&mut MPI_Request>) -> Result<()> {
        use Collective::*;
        let (comm, root, len) = (self.raw()?, self.member(layout.root)?, layout.block);
        let from = layout.outgoing.bytes_mut().as_mut_ptr().cast();
        let to = layout.incoming.bytes_mut().as_mut_ptr().cast();
        let (lens, at) = (layout.sent.bytes.as_ptr(), layout.sent.offsets.as_ptr());
        let (rooms, into) = (layout.received.bytes.as_ptr(), layout.received.offsets.as_ptr());
        let (n, ns) = (layout.terms[0], layout.terms.as_ptr());
        let both = if crate::backend::Group::rank(self) == layout.root { from } else { to };
        macro_rules! either {
            ($blocking:ident, $nonblocking:ident($($argument:expr),*)) => {
                match request {
                    None => call!($blocking($($argument,)* comm)),
                    Some(request) => call!($nonblocking($($argument,)* comm, request)),
                }
            };
        }
        // SAFETY: the ranks have agreed on the layout. Its buffers hold the blocks that it lists,
        // and it lists one for each rank wherever this rank's call reads such a list.
        unsafe {
            let term = if layout.width == 4 { FLOAT } else { BYTE };
            match layout.op {
                Barrier => either!(MPI_Barrier, MPI_Ibarrier()),
                Bcast => either!(MPI_Bcast, MPI_Ibcast(both, len, BYTE, root)),
                Reduce => either!(MPI_Reduce, MPI_Ireduce(from, to, n, term, SUM, root)),
                Allreduce => either!(MPI_Allreduce, MPI_Iallreduce(from, to, n, term, SUM)),
                Scan => either!(MPI_Scan, MPI_Iscan(from, to, n, term, SUM)),
                Exscan => either!(MPI_Exscan, MPI_Iexscan(from, to, n, term, SUM)),
                ReduceScatter => {
                    either!(MPI_Reduce_scatter, MPI_Ireduce_scatter(from, to, ns, term, SUM))
                }
                ReduceScatterBlock => either!(
                    MPI_Reduce_scatter_block,
                    MPI_Ireduce_scatter_block(from, to, n, term, SUM)
                ),
                Allgather => either!(MPI_Allgather, MPI_Iallgather(from, len, BYTE, to, len, BYTE)),
                Alltoall => either!(MPI_Alltoall, MPI_Ialltoall(from, len, BYTE, to, len, BYTE)),
                Gather => either!(MPI_Gather, MPI_Igather(from, len, BYTE, to, len, BYTE, root)),
                Scatter => either!(MPI_Scatter, MPI_Iscatter(from, len, BYTE, to, len, BYTE, root)),
                Allgatherv => {
                    either!(MPI_Allgatherv, MPI_Iallgatherv(from, len, BYTE, to, rooms, into, BYTE))
                }
                Alltoallv => either!(
                    MPI_Alltoallv,
                    MPI_Ialltoallv(from, lens, at, BYTE, to, rooms, into, BYTE)
                ),
                Gatherv => {
                    either!(MPI_Gatherv, MPI_Igatherv(from, len, BYTE, to, rooms, into, BYTE, root))
                }
                Scatterv => {
                    either!(MPI_Scatterv, MPI_Iscatterv(from, lens, at, BYTE, to, len, BYTE, root))
                }
            }
        }
    }

    #[inline]
    pub fn send(&self, peer: usize, bytes: &[u8]) -> Result<()> {
        let (peer, len) = (self.member(peer)?, count(bytes.len())?);
        // SAFETY: the count is the buffer's length.
        unsafe { call!(MPI_Send(bytes.as_ptr().cast(), len, BYTE, peer, TAG, self.raw()?)) }
    }

    #[inline]
    pub fn receive(&self, peer: usize, bytes: &mut [u8]) -> Result<()> {
        let (peer, len, to) = (self.member(peer)?, count(bytes.len())?, bytes.as_mut_ptr().cast());
        // SAFETY: the count is the buffer's length.
        unsafe { call!(MPI_Recv(to, len, BYTE, peer, TAG, self.raw()?, ffi::RSMPI_STATUS_IGNORE)) }
    }

    /// Posts `receives` receives into `to` and `sends` sends of `from`, and waits for them all.
    /// After an error MPI may still be using the buffers, so they are leaked and left empty.
    pub fn stream(
        &self,
        peer: usize,
        (outgoing, sends): (&mut Pages, usize),
        (incoming, receives): (&mut Pages, usize),
        Requests(requests): &mut Requests,
    ) -> Result<()> {
        let (peer, comm) = (self.member(peer)?, self.raw()?);
        let (from, to) = (outgoing.bytes(), incoming.bytes_mut());
        let (len, room) = (count(from.len())?, count(to.len())?);
        count(sends.saturating_add(receives))?;
        let (from, to) = (from.as_ptr().cast(), to.as_mut_ptr().cast());
        // SAFETY: the counts are the buffers' lengths, and both stay borrowed until every request
        // is complete, or are leaked. The receives overlap, but only MPI touches their bytes meanwhile.
        unsafe {
            requests.resize(sends + receives, ffi::RSMPI_REQUEST_NULL);
            let mut calls = || {
                for request in &mut requests[..receives] {
                    call!(MPI_Irecv(to, room, BYTE, peer, TAG, comm, request))?;
                }
                for request in &mut requests[receives..] {
                    call!(MPI_Isend(from, len, BYTE, peer, TAG, comm, request))?;
                }
                let (receives, sends) = requests.split_at_mut(receives);
                [sends, receives].into_iter().filter(|some| !some.is_empty()).try_for_each(|some| {
                    let (len, some) = (count(some.len())?, some.as_mut_ptr());
                    call!(MPI_Waitall(len, some, ffi::RSMPI_STATUSES_IGNORE))
                })
            };
            calls().inspect_err(|_| std::mem::forget([outgoing, incoming].map(std::mem::take)))
        }
    }
}
