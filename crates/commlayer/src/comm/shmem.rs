//! Starting OpenSHMEM, and its windows.

use super::Comm;
use crate::backend::{Window, WindowRequest};
use crate::{Error, Result};

impl Comm {
    /// Collective; the communicator must contain all ranks of the job. Starts OpenSHMEM, unless it
    /// is already running.
    ///
    /// A plan on all ranks does this itself. Call it before planning `shmem:*` on a subset of the
    /// ranks, as a transform does on its rows and columns. It needs the feature `shmem`.
    pub fn start_shmem(&self) -> Result<()> {
        library::start(self)
    }

    /// Whether OpenSHMEM has been started.
    pub(crate) fn has_shmem(&self) -> bool {
        self.is_mpi && library::is_started()
    }

    /// Collective. As [`Self::window`], on OpenSHMEM's symmetric heap. It has flags, but no fences,
    /// epochs or put threads.
    pub fn shmem_window(&self, request: WindowRequest) -> Result<Box<dyn Window>> {
        if self.size() == self.context.job_size {
            self.start_shmem()?;
        }
        library::window(self, request.bytes)
    }
}

#[cfg(feature = "shmem")]
mod library {
    use super::{Comm, Error, Result, Window};
    pub(super) use crate::backend::shmem::is_started;
    use crate::backend::shmem::{self, ShmemWindow};

    pub fn start(comm: &Comm) -> Result<()> {
        comm.mpi_group()?;
        if is_started() {
            return Ok(());
        }
        if comm.size() < comm.context.job_size {
            return Err(Error::Invalid("OpenSHMEM starts on all ranks; use the world".into()));
        }
        comm.agree(shmem::check())?;
        comm.agree(comm.collective(|_| shmem::start(comm.context.job_rank)))
    }

    pub fn window(comm: &Comm, bytes: usize) -> Result<Box<dyn Window>> {
        let open = || ShmemWindow::new(comm.mpi_group()?, comm.job_ranks.clone(), bytes);
        Ok(Box::new(comm.collective(|_| open())?))
    }
}

#[cfg(not(feature = "shmem"))]
mod library {
    use super::{Comm, Error, Result, Window};

    pub fn is_started() -> bool {
        false
    }

    pub fn start(_: &Comm) -> Result<()> {
        Err(missing())
    }

    pub fn window(_: &Comm, _: usize) -> Result<Box<dyn Window>> {
        Err(missing())
    }

    fn missing() -> Error {
        Error::Unavailable(
            "this build has no OpenSHMEM; build with `--features shmem` on an Open MPI that has \
             liboshmem, and start under mpirun"
                .into(),
        )
    }
}
