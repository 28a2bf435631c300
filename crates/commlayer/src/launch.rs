//! What the launcher, if any, says about this process.

use rustix::process::{Pid, getpgrp, getsid};

/// Slurm's count of the tasks that `srun` started.
const SLURM_SIZE: &str = "SLURM_STEP_NUM_TASKS";

/// Each launcher's variables for the job's size and this process's rank. `mpirun` and Flux may start
/// their own daemons through `srun`, so Slurm's come last.
const VARIABLES: [(&str, &str); 4] = [
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("FLUX_JOB_SIZE", "FLUX_TASK_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    (SLURM_SIZE, "SLURM_PROCID"),
];

/// A start by `mpirun`, `mpiexec`, `srun` or `flux run`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// How many processes were started. Unless [`Self::knows_ranks`] is true, this is a lower
    /// bound.
    pub ranks: usize,
    /// Which of them this is.
    pub rank: usize,
    /// The environment variable that gave `ranks`.
    pub variable: &'static str,
    /// Whether `ranks` is exact. Cray's PALS tells a process only how many share its node.
    pub knows_ranks: bool,
}

fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.trim().parse().ok()
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}

impl Launch {
    /// Reads the environment; needs no MPI and is not collective. A plain run inside a Slurm
    /// allocation, or in the shell of `srun --pty`, does not count as a launch.
    pub fn detect() -> Option<Self> {
        let in_shell = is_in_slurm_shell();
        // The shell has Slurm's `PMI_SIZE`, unless MPICH's launcher has replaced it with its own.
        let is_inherited = |size: &str| {
            in_shell && (size == SLURM_SIZE || size == "PMI_SIZE" && !is_set("MPI_LOCALNRANKS"))
        };
        let own = VARIABLES.into_iter().filter(|(size, _)| !is_inherited(size));
        let mut launches = own.filter_map(|(variable, rank)| {
            let (ranks, rank) = (number(variable)?, number(rank).unwrap_or(0));
            Some(Self { ranks, rank, variable, knows_ranks: true })
        });
        launches.next().or_else(Self::by_pals)
    }

    fn by_pals() -> Option<Self> {
        let rank = number("PALS_RANKID")?;
        let counts = ["PALS_NRANKS", "PALS_LOCAL_SIZE"].into_iter();
        let mut counts = counts.filter_map(|variable| Some((number(variable)?, variable)));
        let (ranks, variable) =
            counts.find(|(ranks, _)| *ranks > rank).unwrap_or((rank + 1, "PALS_RANKID"));
        Some(Self { ranks, rank, variable, knows_ranks: false })
    }

    /// Whether this process should report that MPI did not start. Only rank 0 should, unless the
    /// launcher gave no information about the other processes.
    pub fn reports_failure(&self) -> bool {
        self.rank == 0 || self.rank == 1 && self.variable == "PALS_RANKID"
    }

    /// Advice for the case that MPI fails to start, if that is likely in this launch. Open MPI ends
    /// the process in that case, so a program should show the advice before it starts MPI.
    #[cfg(feature = "mpi")]
    pub fn advice(&self) -> Option<&'static str> {
        let is_open_mpi = crate::backend::mpi::library().starts_with("Open MPI");
        (is_open_mpi && self.is_by_srun() && !is_set("PMIX_RANK")).then_some(
            "srun offers this job no PMIx, which most builds of Open MPI need; if MPI fails to \
             start, use `srun --mpi=pmix`, or mpirun where `srun --mpi=list` lacks that",
        )
    }

    /// With `--mpi=pmi2`, `srun` sets `PMI_SIZE` too.
    #[cfg(feature = "mpi")]
    fn is_by_srun(&self) -> bool {
        self.variable == SLURM_SIZE
            || self.variable == "PMI_SIZE" && is_set(SLURM_SIZE) && !is_set("MPI_LOCALNRANKS")
    }

    /// Fails if `library`, whose world has `size` ranks, has not found the launcher's other processes.
    #[cfg(feature = "mpi")]
    pub(crate) fn check(&self, size: usize, library: &str) -> crate::Result<()> {
        let Self { ranks, variable, knows_ranks, .. } = *self;
        if size == ranks || !knows_ranks && size > 1 {
            return Ok(());
        }
        let at_least = if knows_ranks { "" } else { "at least " };
        let way_out = if self.is_by_srun() {
            format!(
                "give srun the --mpi that {library} needs: `pmix` for Open MPI, `pmi2` for MPICH \
                 and its relatives (`srun --mpi=list` shows the choices)"
            )
        } else if variable == "FLUX_JOB_SIZE" {
            format!("give `flux run` the `-o pmi=` that {library} needs")
        } else {
            format!("start this program with the mpirun of {library}")
        };
        Err(crate::Error::Invalid(format!(
            "the launcher started {at_least}{ranks} ranks ({variable}), but MPI sees {size}; \
             {way_out}, or rebuild the program with MPICC set to the launcher's mpicc"
        )))
    }
}

/// Whether this process was typed into the shell that `srun --pty` started, whose variables it has.
///
/// That shell is Slurm's task. It leads a session, and gives each command a process group of its
/// own. A task of an `srun` typed into it leads no session.
pub(crate) fn is_in_slurm_shell() -> bool {
    let task = number("SLURM_TASK_PID").and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let is_shell = |task| getsid(Some(task)).ok().is_none_or(|id| id == task) && getpgrp() != task;
    is_set("SLURM_PTY_PORT") && task.is_none_or(is_shell)
}
