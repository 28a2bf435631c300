//! What the tuner needs of an MPI library.

use std::fmt;
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::process::Command;

use commlayer::{Collective, Comm};

use super::{mpich::Mpich, open_mpi};
use crate::error::{Error, Result};

/// One of the library's ways to do a collective.
#[derive(Clone, Debug, PartialEq)]
pub struct Algorithm {
    pub name: String,
    /// The value of the variable that selects it.
    pub number: i32,
    /// The bytes of the pieces that it cuts a message into, or 0 if it sends the message whole.
    pub segment: i32,
    /// Whether it gives wrong results for a reduction operator that does not commute.
    pub reorders: bool,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.segment {
            0 => write!(f, "{}", self.name),
            bytes => write!(f, "{}/{}", self.name, crate::units::spell_bytes(bytes as u64)),
        }
    }
}

/// An algorithm for the calls on so many ranks whose message, vector or block has these sizes.
pub struct Rule {
    pub op: Collective,
    pub ranks: usize,
    pub sizes: Range<u64>,
    /// `None` where the default was timed, and stays.
    pub algorithm: Option<Algorithm>,
}

pub trait Library {
    /// Those that can run on so many ranks, and are worth timing at this size.
    fn algorithms(&self, op: Collective, ranks: usize, bytes: u64) -> Vec<Algorithm>;

    /// Makes this process use an algorithm, or with `None` its default again.
    fn select(&self, op: Collective, algorithm: Option<&Algorithm>) -> commlayer::Result<()>;

    /// Whether a communicator keeps the selection under which it was made. If not, the selection
    /// holds for all calls at once.
    fn selects_by_communicator(&self) -> bool;

    /// The text of a file in which the library finds these rules, and its defaults for all other
    /// calls. The rules are in the order of their ranks and sizes.
    fn write(&self, rules: &[Rule]) -> Result<String>;

    /// Reads such a text as the library does, and tells whether it selects `algorithm` for a call.
    /// `None` stands for the default.
    fn selects(
        &self,
        text: &str,
        op: Collective,
        ranks: usize,
        bytes: u64,
        algorithm: Option<&Algorithm>,
    ) -> bool;

    /// The end of that file's name.
    fn suffix(&self) -> &'static str;

    /// The environment in which the library reads the file at `path`.
    fn variables(&self, path: &str) -> Vec<(&'static str, String)>;
}

/// Not collective.
pub fn find(comm: &Comm) -> Result<Box<dyn Library>> {
    match comm.library() {
        name if name.starts_with("Open MPI") => Ok(Box::new(open_mpi::OpenMpi::new(comm)?)),
        name if name.starts_with("MPICH") => Ok(Box::new(Mpich::new(comm)?)),
        name => Err(Error::input(format!(
            "tune mpi supports only Open MPI and MPICH, but this build uses {name}. {}",
            launch_for_each("the environment variable that selects the library's algorithm")
        ))),
    }
}

/// The way out where algorithms cannot be raced within one launch.
pub fn launch_for_each(variable: &str) -> String {
    format!(
        "To compare the algorithms by hand, launch `bench-cli collective --op allreduce --label N \
         --json N.json` once for each value N of {variable}, and then give the files to \
         `bench-cli report`"
    )
}

/// Starts this process again, unless its environment lets algorithms be selected and selects none.
/// The libraries read it as they start, and a shell may still hold the settings of an earlier run.
pub fn prepare_environment() -> Result<()> {
    let selects = |name: &str| {
        let of_mpich =
            ["_INTRA_ALGORITHM", "_COLL_SELECTION_TUNING_JSON_FILE", "_COLLECTIVE_FALLBACK"];
        name.starts_with("OMPI_MCA_coll_tuned_")
            && (name.contains("_algorithm") || name.ends_with("_filename"))
            || name.starts_with("MPI") && of_mpich.iter().any(|end| name.ends_with(end))
    };
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let stale = Vec::from_iter(names.filter(|name| selects(name)));
    if stale.is_empty() && std::env::var_os(open_mpi::SWITCH).is_some_and(|value| value == "1") {
        return Ok(());
    }
    let cause = std::env::current_exe().map_or_else(
        |cause| cause,
        |program| {
            let mut command = Command::new(program);
            stale.iter().for_each(|name| _ = command.env_remove(name));
            command.args(std::env::args_os().skip(1)).env(open_mpi::SWITCH, "1").exec()
        },
    );
    Err(Error::failed(format!(
        "tune mpi must restart itself with {}=1 and with no variable that selects an algorithm, \
         but the restart failed: {cause}; set up that environment yourself, and try again",
        open_mpi::SWITCH
    )))
}
