//! An exchange in which no rank knows beforehand who sends to it.
//!
//! This is the nonblocking consensus of Hoefler, Siebert and Lumsdaine (2010). A synchronous send
//! ends only once it is being received. So when all ranks have seen their sends end, which a
//! nonblocking barrier tells, no message is left to come.

use super::{MpiGroup, count};
use crate::Result;
use crate::backend::{Addressed, Group};
use mpi::ffi::{self, MPI_Request, RSMPI_STATUS_IGNORE, RSMPI_UINT8_T as BYTE};
use std::collections::VecDeque;
use std::ffi::c_int;
use std::mem::{ManuallyDrop, MaybeUninit};

/// No other messages travel on a group's own communicator, and probes for progress use tag 0.
const TAG: c_int = 1;
/// The most sends in flight at once, so that a dense exchange floods nobody.
const IN_FLIGHT: usize = 32;

pub(super) fn exchange(group: &MpiGroup, mut parts: Addressed) -> Result<Addressed> {
    // Each rank starts with its successor, so that they do not all send to rank 0 first.
    parts.sort_by_key(|&(peer, _)| (peer <= group.rank(), peer));
    // After a failure MPI may still read the parts, so they are freed only on success.
    let parts = ManuallyDrop::new(parts);
    let (mut unsent, mut sends) = (parts.iter(), VecDeque::new());
    let (mut received, mut barrier) = (Vec::new(), None);
    // SAFETY: it is called only with the requests that are started below.
    let has_ended = |request: &mut MPI_Request| unsafe { has_ended(request) };
    group.wait_until(&mut || {
        while let Some(part) = receive_any(group)? {
            received.push(part);
        }
        while sends.front_mut().map_or(Ok(false), has_ended)? {
            sends.pop_front();
        }
        for (peer, bytes) in unsent.by_ref().take(IN_FLIGHT - sends.len()) {
            let (data, len, peer) = (bytes.as_ptr().cast(), count(bytes.len())?, *peer as c_int);
            // SAFETY: the bytes stay in place until the barrier has ended, or else for ever.
            sends.push_back(unsafe {
                let mut request = ffi::RSMPI_REQUEST_NULL;
                call!(MPI_Issend(data, len, BYTE, peer, TAG, group.raw, &mut request))?;
                request
            });
        }
        if sends.is_empty() && barrier.is_none() {
            // SAFETY: the communicator is live.
            barrier = Some(unsafe {
                let mut request = ffi::RSMPI_REQUEST_NULL;
                call!(MPI_Ibarrier(group.raw, &mut request))?;
                request
            });
        }
        barrier.as_mut().map_or(Ok(false), has_ended)
    })?;
    drop(ManuallyDrop::into_inner(parts));
    Ok(received)
}

/// # Safety
/// The request must have been started.
unsafe fn has_ended(request: &mut MPI_Request) -> Result<bool> {
    let mut ended = 0;
    // SAFETY: the caller makes the same promise.
    unsafe { call!(MPI_Test(request, &mut ended, RSMPI_STATUS_IGNORE))? };
    Ok(ended != 0)
}

/// Receives a message, if one has come, and returns it with its source.
fn receive_any(group: &MpiGroup) -> Result<Option<(usize, Vec<u8>)>> {
    let (mut found, mut len, mut status) = (0, 0, MaybeUninit::<ffi::MPI_Status>::zeroed());
    // SAFETY: a status is plain integers, and the buffer is as long as the probed message, which
    // is the next from its source. The spare byte gives an empty buffer a real address.
    unsafe {
        call!(MPI_Iprobe(ffi::RSMPI_ANY_SOURCE, TAG, group.raw, &mut found, status.as_mut_ptr()))?;
        if found == 0 {
            return Ok(None);
        }
        call!(MPI_Get_count(status.as_ptr(), BYTE, &mut len))?;
        let (source, mut bytes) = (status.assume_init().MPI_SOURCE, vec![0; len as usize + 1]);
        let data = bytes.as_mut_ptr().cast();
        call!(MPI_Recv(data, len, BYTE, source, TAG, group.raw, RSMPI_STATUS_IGNORE))?;
        bytes.pop();
        Ok(Some((source as usize, bytes)))
    }
}
