//! MPI's calls on plain buffers, for [`Bare`](crate::Bare).

use super::{MpiGroup, count};
use crate::memory::Pages;
use crate::{Error, Result};
use mpi::ffi::{self, MPI_Request, RSMPI_FLOAT as FLOAT, RSMPI_SUM as SUM, RSMPI_UINT8_T as BYTE};
use std::ffi::c_int;

/// Tag 0 is what progress probes for.
const TAG: c_int = 1;

/// Room for the requests of [`MpiGroup::stream`], so that it allocates only once.
#[derive(Default)]
pub(crate) struct Requests(Vec<MPI_Request>);

fn check_room(room: usize, needed: Option<usize>) -> Result<()> {
    match needed {
        Some(needed) if needed <= room => Ok(()),
        _ => Err(Error::Invalid("a buffer is too short for this call".into())),
    }
}

impl MpiGroup {
    /// Collective. Rank 0's `bytes` replace everyone else's.
    pub fn bcast(&self, bytes: &mut [u8]) -> Result<()> {
        let len = count(bytes.len())?;
        // SAFETY: the count is the buffer's length.
        unsafe { call!(MPI_Bcast(bytes.as_mut_ptr().cast(), len, BYTE, 0, self.raw()?)) }
    }

    /// Collective. Sums f32 values, for rank 0 or `for_all`.
    pub fn sum_floats(&self, terms: &[f32], sums: &mut [f32], for_all: bool) -> Result<()> {
        check_room(sums.len(), Some(terms.len()))?;
        let (from, to, len) =
            (terms.as_ptr().cast(), sums.as_mut_ptr().cast(), count(terms.len())?);
        // SAFETY: both buffers hold `len` values.
        unsafe {
            match for_all {
                true => call!(MPI_Allreduce(from, to, len, FLOAT, SUM, self.raw()?)),
                false => call!(MPI_Reduce(from, to, len, FLOAT, SUM, 0, self.raw()?)),
            }
        }
    }

    /// Collective. Receives a block of `bytes` from every rank. It sends all of them the same
    /// block, or `each_its_own`.
    pub fn blocks(
        &self,
        from: &[u8],
        to: &mut [u8],
        bytes: usize,
        each_its_own: bool,
    ) -> Result<()> {
        let all = bytes.checked_mul(crate::backend::Group::size(self));
        check_room(from.len(), if each_its_own { all } else { Some(bytes) })?;
        check_room(to.len(), all)?;
        let (from, to, len) = (from.as_ptr().cast(), to.as_mut_ptr().cast(), count(bytes)?);
        // SAFETY: both buffers have just been found long enough.
        unsafe {
            match each_its_own {
                true => call!(MPI_Alltoall(from, len, BYTE, to, len, BYTE, self.raw()?)),
                false => call!(MPI_Allgather(from, len, BYTE, to, len, BYTE, self.raw()?)),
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
        let (len, room, total) =
            (count(from.len())?, count(to.len())?, count(sends.saturating_add(receives))?);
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
                call!(MPI_Waitall(total, requests.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE))
            };
            calls().inspect_err(|_| std::mem::forget([outgoing, incoming].map(std::mem::take)))
        }
    }
}
