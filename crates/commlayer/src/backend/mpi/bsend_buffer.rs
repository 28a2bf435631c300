//! The one buffer that a process has for buffered sends.

use super::count;
use crate::{Error, Result};
use mpi::ffi;
use std::ffi::{c_int, c_void};
use std::sync::{Mutex, PoisonError};

/// Two copies of a message can be unreceived. Twice that leaves room for those whose space the
/// library has not yet reclaimed, and for fragmentation.
const COPIES: usize = 4;
/// Just under what MPI can count.
const MOST_BYTES: usize = (2 << 30) - (2 << 20);

struct State {
    /// What all live plans need together.
    claimed: usize,
    /// The size of the attached buffer, while there are claims.
    capacity: usize,
    /// The attached buffer, if it is ours: a vector's spare capacity.
    ours: Option<Vec<u8>>,
}

static STATE: Mutex<State> = Mutex::new(State { claimed: 0, capacity: 0, ours: None });

/// Makes room for buffered messages of these lengths, and returns how much that is.
pub(super) fn claim(lens: impl Iterator<Item = usize>) -> Result<usize> {
    let bytes: usize = lens.map(|len| COPIES * (len + 2 * ffi::MPI_BSEND_OVERHEAD as usize)).sum();
    if bytes == 0 {
        return Ok(0);
    }
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    if state.claimed == 0 && state.ours.is_none() {
        (state.capacity, state.ours) = attach()?;
    }
    let (needed, capacity) = (state.claimed + bytes, state.capacity);
    if needed > capacity {
        let way_out = match state.ours {
            Some(_) => "choose another protocol",
            None => "the program attached it, so attach a larger one, or none",
        };
        return Err(Error::Unavailable(format!(
            "p2p:simple needs {needed} bytes for buffered sends, but the buffer has {capacity}; \
             {way_out}"
        )));
    }
    state.claimed = needed;
    Ok(bytes)
}

/// Returns the size of the caller's buffer, or attaches one and returns that too.
///
/// Changing the buffer waits until its messages have been received, which would deadlock under an
/// exchange in flight. So ours is as large as can be from the start: unused pages cost no memory.
fn attach() -> Result<(usize, Option<Vec<u8>>)> {
    if let Some((address, size)) = detach()? {
        // SAFETY: this puts the caller's buffer back as it was.
        unsafe { call!(MPI_Buffer_attach(address, size))? };
        return Ok((if size > 0 { size as usize } else { usize::MAX }, None));
    }
    let mut room = Vec::<u8>::new();
    let mut sizes = (0..10).map(|halvings| MOST_BYTES >> halvings);
    let size = sizes.find(|&size| room.try_reserve_exact(size).is_ok()).unwrap_or(0);
    // SAFETY: the memory is kept until it has been detached, and only MPI touches it.
    unsafe { call!(MPI_Buffer_attach(room.as_mut_ptr().cast(), count(size)?))? };
    Ok((size, Some(room)))
}

/// Gives back what [`claim`] returned. Our buffer goes with the last claim.
pub(super) fn release(bytes: usize) -> Result<()> {
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    state.claimed -= bytes;
    if state.claimed == 0 && state.ours.is_some() {
        detach()?;
        state.ours = None;
    }
    Ok(())
}

/// Detaches the buffer, if there is one. That is the only way to find out.
fn detach() -> Result<Option<(*mut c_void, c_int)>> {
    let (mut address, mut size) = (std::ptr::null_mut::<c_void>(), 0);
    // SAFETY: MPI is running. Having no buffer is an error to some libraries, which they raise on
    // one of these two communicators; their handlers are put back at once.
    unsafe {
        let mut handlers = [ffi::RSMPI_COMM_WORLD, ffi::RSMPI_COMM_SELF]
            .map(|comm| (comm, ffi::RSMPI_ERRORS_RETURN));
        for (comm, handler) in &mut handlers {
            call!(MPI_Comm_get_errhandler(*comm, handler))?;
            call!(MPI_Comm_set_errhandler(*comm, ffi::RSMPI_ERRORS_RETURN))?;
        }
        let detached = call!(MPI_Buffer_detach((&raw mut address).cast(), &mut size)).is_ok();
        for (comm, handler) in &mut handlers {
            call!(MPI_Comm_set_errhandler(*comm, *handler))?;
            call!(MPI_Errhandler_free(handler))?;
        }
        // `MPI_BUFFER_AUTOMATIC`, which has no limit, comes back as an address with size 0.
        Ok((detached && !address.is_null()).then_some((address, size)))
    }
}
