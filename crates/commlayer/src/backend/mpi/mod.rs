//! Every call into the MPI library.
//!
//! Our communicators, windows and files return their errors, so each call's code is checked. No
//! call is made after MPI has been finalized: [`Comm`](crate::Comm) and [`Plan`](crate::Plan) look
//! first, and finalizing closes every handle.

/// Makes an MPI call, and turns its return code into a `Result` that names it.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::mpi::check(stringify!($function), ::mpi::ffi::$function($($argument),*))
    };
}

mod attached;
mod collective;
mod file;
mod group;
mod one_sided;
mod sparse;
mod turnstile;
mod universe;
mod window;
mod wire;

pub(crate) use collective::{allreduce, plan_alltoall, plan_neighbor};
pub(crate) use group::MpiGroup;
pub(crate) use one_sided::{Design, Fence, OneSided};
pub use universe::{ThreadSupport, Universe};
pub(crate) use universe::{is_finalized, library};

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
