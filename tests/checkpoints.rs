//! Checkpoints, restarts and signals, through the binary.

use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::common::Sandbox;

const RUN: &str = "pstswm --problem T10L3 --case williamson5";
const LIMIT: Duration = Duration::from_secs(180);

/// A run that is killed when this is dropped.
pub struct Background(Child);

impl Background {
    pub fn start(mut command: Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// Sends the signal and waits for the end.
    pub fn stop(mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        wait_until(|| self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LIMIT, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Runs as on a disk that is full once a file has `bytes`; gives the exit code and all it said.
pub fn with_size_limit(dir: &Sandbox, bytes: u64, arguments: &str) -> (Option<i32>, String) {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("ulimit -f {} && exec \"$0\" \"$@\" 2>&1", bytes / 512));
    shell
        .arg(env!("CARGO_BIN_EXE_bench-cli"))
        .args(arguments.split(' '))
        .current_dir(dir.path("."));
    let output = commlayer::testing::run_limited(&mut shell, LIMIT).unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned())
}

fn has_draft(dir: &Sandbox) -> bool {
    let mut entries = std::fs::read_dir(dir.path(".")).unwrap().flatten();
    entries.any(|entry| entry.path().extension().is_some_and(|ending| ending == "partial"))
}

fn checksum(dir: &Sandbox, arguments: &str) -> Value {
    let checksum = dir.results(arguments)[0]["metrics"]["checksum"].clone();
    assert!(checksum.is_string());
    checksum
}

/// The step in a checkpoint's settings.
pub fn saved_step(dir: &Sandbox, name: &str) -> u64 {
    let bytes = std::fs::read(dir.path(name)).unwrap();
    let mut values = serde_json::Deserializer::from_slice(&bytes[16..]).into_iter::<Value>();
    values.next().unwrap().unwrap()["step"].as_u64().unwrap()
}

/// Asserts that a checkpoint continues as a run that never stopped.
fn assert_continues(dir: &Sandbox, name: &str) {
    let steps = saved_step(dir, name) + 3;
    let restarted = checksum(dir, &format!("pstswm --restart {name} --steps {steps}"));
    assert_eq!(restarted, checksum(dir, &format!("{RUN} --steps {steps}")));
}

#[test]
fn a_restart_on_other_ranks_gives_the_same_bits() {
    let dir = Sandbox::new();
    for case in [
        "williamson1 --alpha 60",
        "williamson4",
        "williamson3 --radius 4e6 --rotation -1e-4 --gravity 4",
        "williamson5",
        "galewsky --del2 1e5",
    ] {
        let run = format!("pstswm --problem T10L3 --case {case}");
        let straight = checksum(&dir, &format!("{run} --steps 48"));
        assert_ne!(checksum(&dir, &format!("{run} --steps 24 --checkpoint state")), straight);
        assert_eq!(
            checksum(&dir, "pstswm --restart state --steps 48 --ranks 4 --process-grid 2x2"),
            straight
        );
        assert_eq!(
            checksum(
                &dir,
                &format!("{run} --restart state --checkpoint state --steps 48 --ranks 4")
            ),
            straight
        );
        assert_eq!(saved_step(&dir, "state"), 48);
    }
    for steps in [0, 1] {
        dir.run(&format!("{RUN} --steps {steps} --checkpoint early --ranks 2")).ok();
        assert_continues(&dir, "early");
    }
}

#[test]
fn advect_restarts_on_other_ranks_with_the_same_bits() {
    let dir = Sandbox::new();
    let run = "advect --size 24x12x2 --case deformation --limiter none";
    dir.run(&format!("{run} --days 3 --checkpoint state --ranks 2")).ok();
    let restarted = checksum(&dir, "advect --restart state --steps 40 --ranks 3");
    assert_eq!(restarted, checksum(&dir, &format!("{run} --steps 40")));
    dir.run("advect --restart state --size 24x12").refused("size 24x12x2 and not 24x12x1");
    dir.run("pstswm --restart state").refused("from the model advect");
}

#[cfg(feature = "mpi")]
#[test]
fn a_restart_on_mpi_ranks_gives_the_same_bits() {
    let dir = Sandbox::new();
    dir.run(&format!("{RUN} --steps 24 --checkpoint state")).ok();
    let restarted = dir.mpirun(4, "pstswm --restart state --steps 48 --json -").ok().results();
    assert_eq!(restarted[0]["metrics"]["checksum"], checksum(&dir, &format!("{RUN} --steps 48")));
}

#[test]
fn a_resumed_sweep_continues_its_simulation() {
    let dir = Sandbox::new();
    let run = format!(
        "{RUN} --days 100000 --checkpoint state --checkpoint-every 1d --json r.json --resume-sweep"
    );
    let first = Background::start(dir.command(&run));
    wait_until(|| dir.path("state").exists() && saved_step(&dir, "state") > 2000);
    first.stop(Signal::USR1);
    let stopped = saved_step(&dir, "state");
    let second = Background::start(dir.command(&run));
    let mut next = stopped;
    wait_until(|| {
        next = saved_step(&dir, "state");
        next != stopped
    });
    second.stop(Signal::USR1);
    assert!(next > stopped, "it went from step {stopped} back to {next}");
    assert_continues(&dir, "state");
}

#[test]
fn the_checkpoint_of_format_1_still_opens() {
    let dir = Sandbox::new();
    dir.write("old", include_bytes!("fixtures/checkpoint-format-1.ckpt"));
    let old = dir.results("pstswm --restart old --steps 12");
    let new = dir.results(
        "pstswm --problem T5L2 --case williamson5 --dt 1200 --asselin 0.01 --del4 8e16 --steps 12",
    );
    for name in ["energy", "enstrophy", "height_min", "vorticity_max"] {
        let [a, b] = [&old, &new].map(|rows| rows[0]["metrics"][name].as_f64().unwrap());
        assert!((a / b - 1.0).abs() < 1e-12, "{name}: {a} and {b}");
    }
}

#[test]
fn damaged_and_foreign_checkpoints_are_refused_by_name() {
    let dir = Sandbox::new();
    dir.run(&format!("{RUN} --steps 4 --checkpoint state")).ok();
    let whole = std::fs::read(dir.path("state")).unwrap();
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    for (bytes, cause) in [
        (flipped(0), "it is not a checkpoint"),
        (flipped(8), "it is damaged or from a later version"),
        (flipped(40), "the checkpoint is damaged"),
        (flipped(whole.len() - 99), "the checkpoint is damaged"),
        (whole[..whole.len() - 1].to_vec(), "the checkpoint is damaged or cut off"),
    ] {
        dir.write("bad", &bytes);
        dir.run("pstswm --restart bad --steps 8 --ranks 2")
            .refused(&format!("restart bad: {cause}"));
    }
    for (arguments, cause) in [
        ("--problem T21L3", "problem T10L3 and not T21L3"),
        ("--case galewsky", "case williamson5 and not galewsky"),
        ("--dt 600", "dt 1200 and not 600"),
        ("--gravity 3.7", "gravity 9.80616 and not 3.7"),
        ("--steps 3", "restart state: it is at step 4"),
    ] {
        dir.run(&format!("pstswm --restart state {arguments}")).refused(cause);
    }
}

#[test]
fn a_signal_saves_the_state_and_stops() {
    for signal in [Signal::USR1, Signal::TERM, Signal::INT] {
        let dir = Sandbox::new();
        dir.run(&format!("{RUN} --steps 0 --checkpoint first")).ok();
        // The run says that it continues only once it listens for signals.
        let mut command =
            dir.command("pstswm --restart first --days 1e6 --checkpoint state --ranks 2");
        let log = std::fs::File::create(dir.path("log")).unwrap();
        let run = Background(command.stdout(Stdio::null()).stderr(log).spawn().unwrap());
        wait_until(|| std::fs::read_to_string(dir.path("log")).unwrap().contains("continuing"));
        assert!(run.stop(signal).success());
        assert_continues(&dir, "state");
    }
}

#[cfg(feature = "mpi")]
#[test]
fn mpirun_passes_sigusr1_on() {
    let dir = Sandbox::new();
    let mut command = commlayer::testing::mpirun(2);
    command.arg(env!("CARGO_BIN_EXE_bench-cli")).current_dir(dir.path("."));
    command.args(format!("{RUN} --days 1e5 --checkpoint state --checkpoint-every 10d").split(' '));
    let run = Background::start(command);
    wait_until(|| dir.path("state").exists());
    run.stop(Signal::USR1);
    assert_continues(&dir, "state");
    assert!(saved_step(&dir, "state") < 7_200_000);
}

#[test]
fn a_kill_during_a_checkpoint_leaves_the_previous_one() {
    let dir = Sandbox::new();
    let run = Background::start(
        dir.command(&format!("{RUN} --days 1e5 --checkpoint state --checkpoint-every 1s")),
    );
    wait_until(|| dir.path("state").exists() && has_draft(&dir));
    drop(run);
    assert_continues(&dir, "state");
}

#[test]
fn a_full_disk_is_an_error_that_keeps_the_previous_checkpoint() {
    let dir = Sandbox::new();
    dir.run(&format!("{RUN} --steps 4 --checkpoint state")).ok();
    let (code, said) = with_size_limit(
        &dir,
        10_000,
        "pstswm --restart state --checkpoint state --steps 8 --ranks 2",
    );
    assert!(code == Some(1) && said.contains("cannot write the checkpoint state"), "{said}");
    assert_eq!(saved_step(&dir, "state"), 4);
    assert!(!has_draft(&dir));
    assert_continues(&dir, "state");
}

#[test]
fn a_blown_up_state_fails_and_leaves_the_good_checkpoint() {
    for (run, steps) in [
        ("ccm --problem T21L4 --dt 9600 --tracers 0", 10),
        ("pstswm --problem T42 --case williamson6 --dt 2400", 40),
        ("pstswm --problem T21 --case williamson1 --dt 20000", 8),
    ] {
        let dir = Sandbox::new();
        dir.run(&format!("{run} --steps 1 --checkpoint state")).ok();
        let failed = dir.run(&format!("{run} --steps {steps} --restart state --checkpoint state"));
        assert!(failed.code == 1 && failed.stderr.contains("blew up"), "{failed:?}");
        assert_eq!(saved_step(&dir, "state"), 1);
    }
}

#[test]
fn a_users_own_state_continues_on_its_own_mountains() {
    use halospec::fvgrid::dycore::{Initial, Settings};
    use halospec::models::fvcore::Fvcore;
    use halospec::run::{Options, Run, Simulation};

    struct Hill;
    impl Initial for Hill {
        fn column(&self, _: f64, _: f64) -> f64 {
            1e5
        }
        fn wind(&self, _: f64, lat: f64, _: f64) -> [f64; 2] {
            [10.0 * lat.cos(), 0.0]
        }
        fn orography(&self, lon: f64, lat: f64) -> f64 {
            50.0 * lon.sin() * lat.cos()
        }
        fn axial_sine(&self, lon: f64, lat: f64) -> f64 {
            lon.cos() * lat.cos()
        }
    }
    let dir = Sandbox::new();
    let run = |steps, name: &str| {
        let mut settings = Settings::hydrostatic(24, 13, 4);
        (settings.split, settings.dt) = (2, 2000.0);
        let model = Fvcore::new(&commlayer::Comm::solo(), settings, &Hill, "hill").unwrap();
        let options = Options { steps, checkpoint: Some(dir.path(name)), ..Options::default() };
        let mut run = Run::start(model, options, |_| ()).unwrap();
        run.to_end().unwrap();
        format!("{:016x}", run.model_mut().checksum().unwrap())
    };
    run(2, "half");
    assert_eq!(checksum(&dir, "fvcore --restart half --steps 4 --ranks 3"), run(4, "whole"));
}
