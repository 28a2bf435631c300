//! `record`: runs an unmodified MPI program, and saves what its MPI calls did.
//!
//! The launcher starts one `bench-cli` for each rank. Each runs the program with the C [`library`]
//! preloaded. When the program finalizes MPI, rank 0's [`listener`] receives the ledgers of all
//! [`ranks`]. From their events it finds the [`partners`] of each call, the [`rounds`] and the
//! [`main_loop`], and it writes the [`Recording`].

mod file;
mod library;
mod listener;
mod main_loop;
mod partners;
mod ranks;
mod rounds;
mod summary;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use commlayer::Launch;
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

pub use self::file::{Call, CollectiveCall, Recording, Round, Timeline};
use self::listener::{Heard, Listener};
use crate::error::{Error, Result};
use crate::files;
use crate::launch::tell;

/// A launcher ends the job when rank 0 fails. The other ranks wait this long for that, so that an
/// error that all of them share is shown once.
const GRACE: Duration = Duration::from_secs(3);

/// What the command line asks for.
pub struct Request {
    pub output: PathBuf,
    pub mpicc: Option<PathBuf>,
    /// Whether only to build the library.
    pub dry_run: bool,
    /// The program, and then its arguments.
    pub words: Vec<OsString>,
}

/// Gives the program's exit status. This process must not start MPI, since the program will.
pub fn run(request: &Request) -> u8 {
    let is_first = Launch::detect().is_none_or(|launch| launch.rank == 0);
    record(request, is_first).unwrap_or_else(|error| {
        if !is_first {
            std::thread::sleep(GRACE);
        }
        tell(&format!("error: {error}"));
        error.exit_code()
    })
}

fn record(request: &Request, is_first: bool) -> Result<u8> {
    let (program, name) = (&request.words[0], request.words[0].display());
    let refusal = is_first.then(|| check_output(request).err()).flatten();
    // Not every launcher ends the job when one rank fails, and the others would wait for this one in
    // MPI_Init. So the program is started in any case, and the library ends all ranks there.
    let is_alone = request.dry_run || Launch::detect().is_none_or(|launch| launch.ranks == 1);
    match &refusal {
        Some(error) if is_alone => return Err(error.clone()),
        Some(error) => tell(&format!("error: {error}")),
        None => {}
    }
    let folder = tempfile::Builder::new().prefix("halospec-").tempdir().map_err(|cause| {
        Error::input(format!(
            "cannot make a temporary folder: {cause}; set TMPDIR to a folder that you can write \
             to"
        ))
    })?;
    let library = library::provide(request, folder.path())?;
    if request.dry_run {
        if is_first {
            tell(&format!("the recorder library for {name} is ready at {}", library.display()));
        }
        return Ok(0);
    }
    let listener = Listener::start(folder.path(), request)?;
    let mut preload = library.into_os_string();
    preload.extend(std::env::var_os("LD_PRELOAD").into_iter().flat_map(|old| [":".into(), old]));
    let mut command = Command::new(program);
    command.args(&request.words[1..]).env("LD_PRELOAD", preload);
    command.envs(refusal.as_ref().map(|_| ("HALOSPEC_REFUSED", "1")));
    let child = command.env("HALOSPEC_RECORDER", listener.address()).spawn();
    let status = child
        .and_then(supervise)
        .map_err(|cause| Error::input(format!("cannot run {name}: {cause}")))?;
    let heard = listener.finish();
    drop(folder);
    if let Some(error) = refusal {
        return Ok(error.exit_code());
    }

    let fault = match heard {
        Heard::WrongLibrary(library) => {
            return Err(Error::input(format!(
                "{name} uses the MPI library {library}, but the recorder was built for another \
                 MPI library; use --mpicc to name the MPI C compiler that {name} was built with"
            )));
        }
        Heard::Nothing => Some(Error::input(format!(
            "{name} made no MPI call that the recorder could see, so nothing was recorded. The \
             program must call MPI_Init, and must be linked to a shared MPI library. Also check \
             that the launcher comes first, as in `mpirun -n 4 bench-cli record -- ./app`"
        ))),
        Heard::Started { rank: 0 } => Some(Error::failed(format!(
            "{name} ended without MPI_Finalize, so nothing was recorded; the recording is written \
             during that call, so the program must run to its normal end"
        ))),
        Heard::Started { .. } => None,
        Heard::Ledgers(written) => written.err(),
    };
    match fault {
        Some(error) if status.success() => return Err(error),
        Some(error) if is_first => tell(&format!("error: {error}")),
        _ => {}
    }
    if let Some(signal) = status.signal() {
        // The launcher must see the same signal, and the program's core file must stay.
        _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn check_output(Request { output, words, .. }: &Request) -> Result<()> {
    if files::is_dash(output) {
        return Err(Error::input(
            "output: the recording cannot go to standard output, because the program writes \
             there; give --output the name of a file",
        ));
    }
    if words.iter().any(|word| files::identity(word.as_ref()) == files::identity(output)) {
        let output = output.display();
        return Err(Error::input(format!(
            "output: {output} is also in the program's command line, so the recording could \
             overwrite a file that the program uses; give --output another name"
        )));
    }
    files::check_writable("output", output, Some(files::RECORDING))
}

/// Waits for the program, and outlives the signals that it may handle.
///
/// A launcher, like a terminal, signals the whole process group, so the program gets those signals
/// by itself. Any others are passed on.
fn supervise(mut child: Child) -> std::io::Result<ExitStatus> {
    let caught = [SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
    let mut signals = signal_hook::iterator::Signals::new(caught)?;
    let (handle, id, is_launched) =
        (signals.handle(), Pid::from_child(&child), Launch::detect().is_some());
    let is_ours = move |signal: &i32| !is_launched && ![SIGINT, SIGQUIT].contains(signal);
    std::thread::spawn(move || {
        for signal in signals.forever().filter(is_ours).filter_map(Signal::from_named_raw) {
            // This fails only if the program has just ended.
            _ = kill_process(id, signal);
        }
    });
    let status = child.wait();
    handle.close();
    status
}
