//! Every call into the MPI library.
//!
//! Our communicators, windows and files return their errors, so each call's code is checked. No
//! call is made after MPI has been finalized: every owner of a handle looks first.

/// Makes an MPI call, and turns its return code into a `Result` that names it.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::mpi::check(stringify!($function), ::mpi::ffi::$function($($argument),*))
    };
}

mod allocation;
mod bare;
mod bsend_buffer;
mod collective;
mod control;
mod file;
mod finalize;
mod group;
mod sparse;
mod waiting;
mod window;
mod window_lock;
mod wire;

pub(super) use allocation::Allocation;
pub(crate) use bare::Requests;
pub use collective::{AlltoallFunction, MpiAlltoall};
pub use control::ControlVariable;
#[cfg(feature = "shmem")]
pub(super) use finalize::OPEN_WINDOWS;
pub(crate) use finalize::{Cleanup, Started, at_finalize, end_process, is_finalized};
pub(crate) use group::MpiGroup;

use crate::{Error, Result};
use mpi::ffi;
use std::ffi::c_int;

#[inline]
fn check(function: &str, code: c_int) -> Result<()> {
    if code == ffi::MPI_SUCCESS as c_int { Ok(()) } else { Err(failure(function, code)) }
}

#[cold]
fn failure(function: &str, code: c_int) -> Error {
    let (mut text, mut len) = ([0_u8; ffi::MPI_MAX_ERROR_STRING as usize + 1], 0);
    // SAFETY: the buffer has the length that the standard asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut len) };
    let text = String::from_utf8_lossy(&text[..len as usize]);
    Error::Mpi(format!(
        "{function} failed: {}",
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    ))
}

/// Converts to one of MPI's 32-bit counts.
fn count(bytes: usize) -> Result<c_int> {
    bytes.try_into().map_err(|_| {
        Error::Unavailable(
            "one MPI call can move under 2 GiB, as its counts are 32-bit; send less".into(),
        )
    })
}

#[inline]
pub(super) fn check_running() -> Result<()> {
    if is_finalized() { Err(Error::Finalized) } else { Ok(()) }
}

/// Whether this is the thread that started MPI, which must be running.
pub(crate) fn is_main_thread() -> Result<bool> {
    let mut is_main = 0;
    // SAFETY: MPI writes one integer.
    unsafe { call!(MPI_Is_thread_main(&mut is_main))? };
    Ok(is_main != 0)
}

/// The library's name and version.
pub(crate) fn library() -> String {
    let version = mpi::environment::library_version().unwrap_or_default();
    let name = version.split(['\n', ',', '\0']).next().unwrap_or_default();
    name.replace("Version:", "").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Hides the job step of `srun --pty`, whose other tasks MPI would otherwise try to join. Call it
/// just before starting MPI.
pub(crate) fn leave_slurm_step() {
    let prefixes = ["PMI_", "PMIX_", "SLURM_STEP"];
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            // SAFETY: Starting MPI, which comes next, changes the environment too, so C code on
            // other threads must not be reading it now in any case. Rust's own reads take a lock.
            unsafe { std::env::remove_var(name) };
        }
    }
}
