//! Running the binary in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_bench-cli");
/// Far more than any run of `make test` needs: only a hang reaches it.
pub const LIMIT: Duration = Duration::from_secs(300);

/// A temporary folder, which is the working directory of every run.
pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Run {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// The binary with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        self.inside(Command::new(BINARY), arguments)
    }

    /// Adds the arguments, and makes the command run here with one thread a rank by default.
    pub fn inside(&self, mut command: Command, arguments: &str) -> Command {
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .env("RAYON_NUM_THREADS", "1");
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(self.command(arguments))
    }

    #[cfg(feature = "mpi")]
    pub fn mpirun(&self, ranks: usize, arguments: &str) -> Run {
        let mut launcher = commlayer::testing::mpirun(ranks);
        launcher.arg(BINARY);
        Run::of(self.inside(launcher, arguments))
    }

    /// The rows of a run that must succeed.
    #[track_caller]
    pub fn results(&self, arguments: &str) -> Vec<Value> {
        self.run(&format!("{arguments} --json - --quiet")).ok().results()
    }
}

impl Run {
    pub fn of(command: Command) -> Self {
        Self::within(LIMIT, command)
    }

    pub fn within(limit: Duration, mut command: Command) -> Self {
        let Output { status, stdout, stderr } =
            commlayer::testing::run_limited(&mut command, limit).unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: status.code().unwrap_or(-1), stdout: text(&stdout), stderr: text(&stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the input was refused, with a message that says `text` once.
    #[track_caller]
    pub fn refused(&self, text: &str) {
        assert_eq!(
            (self.code, self.stderr.matches(text).count()),
            (2, 1),
            "`{text}` in: {}",
            self.stderr
        );
    }

    /// The rows that `--json -` printed.
    #[track_caller]
    pub fn results(&self) -> Vec<Value> {
        let file: Value = serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"));
        file["results"].as_array().unwrap().clone()
    }
}
