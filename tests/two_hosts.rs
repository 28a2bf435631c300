//! Four ranks on two hosts, over TCP. `make test-cluster` provides the hosts.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::common::{LIMIT, Run, Sandbox};

/// The rows of a run that must succeed on two nodes.
fn rows(arguments: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.mpirun(4, &format!("{arguments} --json out.json")).ok();
    let file = sandbox.json("out.json");
    assert_eq!(file["machine"]["nodes"], 2);
    file["results"].as_array().unwrap().clone()
}

#[test]
#[ignore = "needs `make test-cluster`"]
fn simulations_give_the_bits_of_one_rank() {
    let transports = "auto,shared,aggregate,persistent,p2p:sendrecv,rma,neighbor";
    for problem in ["pstswm --problem T21L3 --case williamson5 --steps 6", "advect --steps 6"] {
        let alone = Sandbox::new().results(&format!("{problem} --ranks 1"));
        let spread = rows(&format!("{problem} --process-grid 1x4,2x2 --transport {transports}"));
        let ran: Vec<_> = spread.iter().filter(|row| row["status"] == "ok").collect();
        assert!(ran.len() >= 9, "{spread:?}");
        for row in ran {
            assert_eq!(row["metrics"]["checksum"], alone[0]["metrics"]["checksum"], "{row}");
        }
    }
}

#[test]
#[ignore = "needs `make test-cluster`"]
fn auto_mixes_shared_memory_and_messages() {
    let rows =
        rows("alltoall --bytes 1KiB --algorithm srtrans --transport auto,shared --samples 2");
    // `auto` joins the four short messages from each host into one.
    assert_eq!([0, 1].map(|at| &rows[at]["metrics"]["internode_messages"]), [2, 8]);
    for row in rows {
        assert_eq!([&row["metrics"]["messages"], &row["metrics"]["shared_messages"]], [3, 1]);
    }
}

#[test]
#[ignore = "needs `make test-cluster`"]
fn pairs_of_nodes_are_named_by_host() {
    let pair = &rows("swap --bytes 8 --pairs all-nodes --samples 2")[0]["metrics"]["pairs"][0];
    assert_eq!(pair["ranks"], serde_json::json!([0, 2]));
    assert_ne!(pair["hosts"][0], pair["hosts"][1]);
}

#[test]
#[ignore = "needs `make test-cluster`"]
fn tune_saves_a_choice_that_runs() {
    let sandbox = Sandbox::new();
    sandbox.mpirun(4, "tune pstswm --problem T21L2 --budget 5s --save best.toml").ok();
    sandbox.mpirun(4, "run best.toml --json out.json").ok();
    assert_eq!(sandbox.json("out.json")["results"][0]["status"], "ok");
}

/// Starts a sweep whose last experiment would never end, and calls `harm` once the first is saved.
fn harmed(harm: impl FnOnce(&Sandbox) + Send) -> Run {
    let sandbox = Sandbox::new();
    let brief = "[[experiment]]\nworkload = 'swap'\nbytes = 8\nsamples = 2\n";
    let endless = "[[experiment]]\nworkload = 'pstswm'\nproblem = 'T21'\nsteps = 100000000\n";
    sandbox.write("sweep.toml", format!("{brief}{endless}"));
    let first_is_saved = || {
        let text = std::fs::read(sandbox.path("out.json")).unwrap_or_default();
        serde_json::from_slice::<Value>(&text)
            .is_ok_and(|file| file["results"][0]["status"] == "ok")
    };
    let run = std::thread::scope(|scope| {
        scope.spawn(|| {
            let begun = Instant::now();
            while !first_is_saved() && begun.elapsed() < LIMIT {
                std::thread::sleep(Duration::from_millis(50));
            }
            std::thread::sleep(Duration::from_millis(500));
            harm(&sandbox);
        });
        sandbox.mpirun(4, "run sweep.toml --json out.json --timeout 5s")
    });
    assert!(run.code != 0 && first_is_saved(), "{run:?}");
    run
}

#[test]
#[ignore = "needs `make test-cluster`"]
fn killing_a_rank_ends_the_job() {
    let run = harmed(|sandbox| {
        let is_ours = |process: &std::fs::DirEntry| {
            let variables = std::fs::read(process.path().join("environ")).unwrap_or_default();
            process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == sandbox.path(""))
                && String::from_utf8_lossy(&variables).contains("OMPI_COMM_WORLD_RANK=3\0")
        };
        let process = std::fs::read_dir("/proc").unwrap().flatten().find(is_ours).unwrap();
        let pid = Pid::from_raw(process.file_name().to_str().unwrap().parse().unwrap());
        kill_process(pid.unwrap(), Signal::KILL).unwrap();
    });
    assert!(format!("{}{}", run.stdout, run.stderr).contains("rank 3"), "{run:?}");
}

#[test]
#[ignore = "needs `make test-cluster`"]
fn cutting_the_link_ends_the_job() {
    let set_link = |state: &str| {
        let program = std::env::var("TWO_HOSTS_LINK").unwrap();
        assert!(Command::new(program).arg(state).status().unwrap().success());
    };
    let run = std::panic::catch_unwind(|| harmed(|_| set_link("down")));
    set_link("up");
    let run = run.unwrap();
    assert!(run.stderr.contains("waits for"), "{run:?}");
}
