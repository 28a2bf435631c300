//! Sweeps that are killed, and taken up again.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::common::{LIMIT, Sandbox};

const SWEEP: &str = "halo --ranks 1 --words 2..256 --buffers rewrite,reuse --samples 20 \
                     --json a.json --resume-sweep";

/// The rows that are finished.
fn rows(sandbox: &Sandbox) -> Vec<Value> {
    let mut rows = sandbox.json("a.json")["results"].as_array().unwrap().clone();
    rows.retain(|row| row["stopped"] != true);
    rows
}

#[test]
fn a_killed_sweep_keeps_what_it_finished() {
    let sandbox = Sandbox::new();
    let mut kept = Vec::new();
    for _ in 0..3 {
        let mut command = sandbox.command(SWEEP);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let start = Instant::now();
        // Each look is at a file that is being replaced, and must find a whole one.
        while (!sandbox.path("a.json").exists() || rows(&sandbox).len() == kept.len())
            && child.try_wait().unwrap().is_none()
            && start.elapsed() < LIMIT
        {
            std::thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        let found = rows(&sandbox);
        assert!(found.starts_with(&kept) && !found.is_empty());
        kept = found;
    }
    sandbox.run(SWEEP).ok();
    assert!(rows(&sandbox).starts_with(&kept), "finished rows keep their very samples");
    assert_eq!((rows(&sandbox).len(), &sandbox.json("a.json")["pending"]), (16, &0.into()));
}

#[test]
fn a_file_from_another_sweep_is_refused_and_kept() {
    let sandbox = Sandbox::new();
    let sweep = "halo --words 2 --samples 1 --json a.json --resume-sweep";
    sandbox.run(&format!("{sweep} --ranks 1")).ok();
    let before = sandbox.read("a.json");
    for other in ["--ranks 2", "--ranks 1 --words 4", "--ranks 1 --seed 2"] {
        sandbox.run(&format!("{sweep} {other}")).refused("from another sweep");
        assert_eq!(sandbox.read("a.json"), before);
    }
}

#[test]
fn rows_of_an_input_that_has_changed_are_not_kept() {
    let sandbox = Sandbox::new();
    let sweep = "pattern --from a.csv --ranks 2 --samples 1 --json a.json --resume-sweep";
    for _ in 0..2 {
        sandbox.write("a.csv", "source,target,bytes\n0,1,64\n");
        sandbox.run(sweep).ok();
    }
    sandbox.write("a.csv", "source,target,bytes\n0,1,32\n");
    sandbox.run(sweep).refused("a.csv has changed");
}

#[test]
fn a_row_that_a_full_disk_failed_runs_again() {
    let sandbox = Sandbox::new();
    let sweep = "pstswm --problem T21L2 --ranks 1 --steps 4 --checkpoint state --json a.json --resume-sweep";
    assert_eq!(crate::checkpoints::with_size_limit(&sandbox, 20_000, sweep).0, Some(1));
    assert_eq!(rows(&sandbox)[0]["status"], "failed");
    sandbox.run(sweep).ok();
    assert_eq!(rows(&sandbox)[0]["status"], "ok");
}
