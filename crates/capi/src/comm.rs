//! The host's communicator, its threads and its saved choices.

use std::ffi::{OsStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use commlayer::measure::Tuning;
use commlayer::mpi::raw::FromRaw;
use commlayer::mpi::topology::SimpleCommunicator;
use commlayer::mpi::{self, ffi};
use commlayer::{Comm, Error, Result, Threads};

use crate::arguments::bytes;
use crate::handles::{self, Handled, create};
use crate::status::{call, invalid};

/// A group of ranks, from which plans are made.
pub struct Communicator(pub(crate) Comm);

impl Handled for Communicator {
    const NAME: &str = "halospec_comm";
}

/// Runs the body of an exported function that takes a communicator.
pub(crate) fn on_comm(comm: *const Communicator, body: impl FnOnce(&Comm) -> Result<()>) -> c_int {
    call(|| handles::with(comm, |comm| body(&comm.0)))
}

/// Collective. Works on a duplicate of the communicator whose Fortran handle is `mpi_comm`, so the
/// host's messages, error handler and MPI_Finalize are left alone. Plans use one thread at first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_comm_from_fortran(
    mpi_comm: c_int,
    comm: *mut *mut Communicator,
) -> c_int {
    call(|| {
        let adopted = adopt(mpi_comm)?.with_threads(Threads::serial())?;
        // SAFETY: the host vouches for its pointer.
        unsafe { create(&adopted, comm, || Ok(()), |()| Ok(Communicator(adopted.clone()))) }
    })
}

fn adopt(handle: c_int) -> Result<Comm> {
    if !mpi::is_initialized() {
        return invalid("MPI has not been started; call MPI_Init first");
    }
    if mpi::is_finalized() {
        return Err(Error::Finalized);
    }
    // SAFETY: MPI is running, and the host's communicator is borrowed and never freed.
    unsafe {
        match ffi::RSMPI_Comm_f2c(handle) {
            raw if raw == ffi::RSMPI_COMM_NULL => invalid("the communicator is MPI_COMM_NULL"),
            raw if raw == ffi::RSMPI_COMM_WORLD => Comm::adopt(&SimpleCommunicator::world()),
            raw if raw == ffi::RSMPI_COMM_SELF => Comm::adopt(&SimpleCommunicator::self_comm()),
            raw => Comm::adopt(&*ManuallyDrop::new(SimpleCommunicator::from_raw(raw))),
        }
    }
}

/// Gives later plans this many threads, the calling one included. More than one need
/// MPI_THREAD_FUNNELED. Not collective.
#[unsafe(no_mangle)]
pub extern "C" fn halospec_comm_set_threads(comm: *mut Communicator, threads: usize) -> c_int {
    call(|| {
        handles::with(comm, |Communicator(comm)| {
            if !(1..=1024).contains(&threads) {
                return invalid("the number of threads must be from 1 to 1024");
            }
            *comm = comm.with_threads(Threads::new(threads)?)?;
            Ok(())
        })
    })
}

/// Has later plans that measure save their choices in `file`, and use those that it holds. Each
/// choice may take `budget` seconds. Null is no file, and 0 is the default budget. Not collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_comm_set_tuning(
    comm: *mut Communicator,
    file: *const c_char,
    budget: f64,
) -> c_int {
    call(|| {
        // SAFETY: the host vouches for its pointer.
        let file = OsStr::from_bytes(unsafe { bytes(file) });
        let tuning = if file.is_empty() { Tuning::default() } else { Tuning::saved_in(file) };
        let tuning = match Duration::try_from_secs_f64(budget) {
            Ok(Duration::ZERO) => tuning,
            Ok(budget) => tuning.with_budget(budget),
            Err(_) => return invalid(format!("a budget cannot be {budget} seconds")),
        };
        handles::with(comm, |Communicator(comm)| {
            *comm = comm.with_tuning(tuning);
            Ok(())
        })
    })
}
