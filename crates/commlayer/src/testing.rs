//! Runs tests on real MPI ranks from plain `cargo test`, always under a time limit.
//!
//! The launcher is `$MPIRUN` if that is set (it may hold arguments), else `mpirun`. For tests that
//! need no MPI, see [`InProcess`](crate::InProcess).

use crate::{Error, Result};
use std::io::Read;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

/// Lets Open MPI 4 and 5 run as root, with more ranks than cores, and beside other tests. Other
/// libraries ignore them.
const PERMISSIONS: [(&str, &str); 5] = [
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
];
/// How long a launcher gets to end its ranks.
const GRACE: Duration = Duration::from_secs(3);

fn launcher() -> Command {
    let line = std::env::var("MPIRUN").unwrap_or_default();
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("mpirun"));
    command.args(words).envs(PERMISSIONS);
    command
}

/// A command that runs the launcher with `ranks` ranks. Add the program and its arguments.
pub fn mpirun(ranks: usize) -> Command {
    let mut command = launcher();
    command.arg("-n").arg(ranks.to_string());
    command
}

/// Whether waiting ranks yield their core, as they do in Open MPI. MPICH's ranks spin instead, so
/// with more ranks than cores each exchange takes many milliseconds.
pub fn oversubscribes_well() -> bool {
    let version = launcher().arg("--version").output();
    version.is_ok_and(|version| {
        let text = String::from_utf8_lossy(&version.stdout);
        text.contains("Open MPI") || text.contains("OpenRTE")
    })
}

/// Runs a command and captures what it prints. After `limit` the command is killed, and the error
/// holds its output so far.
pub fn run_limited(command: &mut Command, limit: Duration) -> Result<Output> {
    let name = format!("{command:?}");
    let failure = |cause| Error::Io(format!("cannot run {name}: {cause}"));
    let piped = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().map_err(failure)?;
    let (stdout, stderr) = (capture(child.stdout.take()), capture(child.stderr.take()));
    let in_time = ends_within(&mut child, limit);
    if !in_time {
        // A launcher that is killed outright leaves its ranks running.
        _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&child),
            rustix::process::Signal::TERM,
        );
        if !ends_within(&mut child, GRACE) {
            _ = child.kill();
        }
    }
    let status = child.wait().map_err(failure)?;
    let [stdout, stderr] =
        [stdout, stderr].map(|text| text.recv_timeout(10 * GRACE).unwrap_or_default());
    let output = Output { status, stdout, stderr };
    if in_time { Ok(output) } else { Err(ended(&format!("{name} ran past {limit:?}"), &output)) }
}

fn capture(stream: Option<impl Read + Send + 'static>) -> std::sync::mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut text = Vec::new();
        _ = stream.map(|mut stream| stream.read_to_end(&mut text));
        sender.send(text)
    });
    receiver
}

fn ends_within(child: &mut Child, limit: Duration) -> bool {
    let begun = Instant::now();
    while matches!(child.try_wait(), Ok(None)) {
        if begun.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

fn ended(how: &str, output: &Output) -> Error {
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    Error::Aborted(format!("{how}\n{stdout}{stderr}"))
}

/// Set in the processes that [`relaunch`] starts.
const MARK: &str = "COMMLAYER_TEST_RANK";

/// Whether this process is a rank started by [`relaunch`].
pub fn is_relaunched() -> bool {
    std::env::var_os(MARK).is_some()
}

/// Runs the calling `#[test]` again, alone, on `ranks` MPI ranks, where [`is_relaunched`] is true.
/// MPI starts only once in a process, so this is how a test gets to start it.
pub fn relaunch(ranks: usize, limit: Duration) -> Result<Output> {
    let thread = std::thread::current();
    let test = thread.name().filter(|&name| name != "main").ok_or_else(|| {
        Error::Invalid("only the thread of a #[test] can relaunch that test".into())
    })?;
    let program = std::env::current_exe().map_err(|cause| Error::Io(cause.to_string()))?;
    let mut command = mpirun(ranks);
    // `env` reaches ranks on other hosts, which the launcher's own environment may not.
    command.args(["env", &format!("{MARK}=1")]).arg(program);
    let output =
        run_limited(command.args(["--exact", test, "--include-ignored", "--nocapture"]), limit)?;
    if String::from_utf8_lossy(&output.stdout).contains("running 1 test") {
        return Ok(output);
    }
    Err(ended(&format!("the test {test} did not start on {ranks} ranks"), &output))
}

/// Runs `body` on each of the given numbers of MPI ranks, each launch within `limit`. A panic in it
/// becomes an error that holds the ranks' output. Call this at most once in a `#[test]`.
#[cfg(feature = "mpi")]
pub fn on_mpi(
    rank_counts: &[usize],
    limit: Duration,
    body: impl FnOnce(crate::Comm),
) -> Result<()> {
    if is_relaunched() {
        let universe = crate::Universe::init(crate::ThreadSupport::Funneled)?;
        #[cfg(feature = "shmem")]
        universe.world().start_shmem()?;
        body(universe.world());
        return Ok(());
    }
    rank_counts.iter().try_for_each(|&ranks| match relaunch(ranks, limit)? {
        output if output.status.success() => Ok(()),
        output => Err(ended(&format!("failed on {ranks} ranks"), &output)),
    })
}
