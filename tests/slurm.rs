//! Jobs under a real Slurm of four nodes, which `make test-slurm` provides.

use std::path::Path;
use std::process::Command;

use crate::common::{BINARY, Run, Sandbox};

/// Runs a command line in a shell that finds `bench-cli`.
fn shell(sandbox: &Sandbox, line: &str) -> Run {
    let folder = Path::new(BINARY).parent().unwrap().display();
    let mut shell = sandbox.inside(Command::new("bash"), "-c");
    shell.arg(format!("PATH=\"{folder}:$PATH\"\n{line}"));
    Run::of(shell)
}

/// Runs the manual's batch script of this name on one task a node, and gives its output.
fn submit(sandbox: &Sandbox, name: &str, options: &str, arguments: &str) -> String {
    let mut blocks = include_str!("../docs/cluster.md").split("```console\n");
    let block = blocks.find(|block| block.contains(&format!("--job-name={name} "))).unwrap();
    sandbox.write("job.sh", block.split("```").next().unwrap());
    let small = "--wait --output log --ntasks-per-node 1 --cpus-per-task 1";
    let run = shell(sandbox, &format!("sbatch {small} {options} job.sh {arguments}"));
    let log = String::from_utf8(sandbox.read("log")).unwrap();
    assert_eq!(run.code, 0, "{run:?}\n{log}");
    log
}

#[test]
#[ignore = "needs `make test-slurm`"]
fn the_manuals_study_runs_on_four_nodes() {
    let sandbox = Sandbox::new();
    sandbox.write("small.toml", "workload = 'pstswm'\nproblem = 'T21L4'\nsteps = 6\n");
    submit(&sandbox, "study", "", "T21L4 3s small.toml");
    let study = sandbox.json("study.json");
    assert_eq!([&study["machine"]["ranks"], &study["machine"]["nodes"]], [4, 4]);
    assert_eq!(study["results"][0]["status"], "ok");
    assert!(study["job"].is_string(), "{study}");
    sandbox.run("run best.toml --ranks 4 --dry-run").ok();
}

#[test]
#[ignore = "needs `make test-slurm`"]
fn the_time_limit_stops_a_simulation_and_the_next_job_continues_it() {
    let sandbox = Sandbox::new();
    // Slurm looks at its jobs every 30 s, so each of these gets 15 to 45 s.
    let day_reached = || {
        let log = submit(&sandbox, "simulation", "--time 2 --signal USR1@75", "T21L4 100000");
        let row = sandbox.json("jet.json")["results"][0].clone();
        assert_eq!(row["stopped"], true, "{log}");
        row["metrics"]["days"].as_f64().unwrap()
    };
    let (first, second) = (day_reached(), day_reached());
    assert!(0.0 < first && first < second, "stopped at day {first}, then at day {second}");

    let days = second.ceil() + 1.0;
    let continued = sandbox.results(&format!("pstswm --ranks 1 --restart jet.ckpt --days {days}"));
    let unbroken =
        sandbox.results(&format!("pstswm --ranks 1 --problem T21L4 --case galewsky --days {days}"));
    assert_eq!(continued[0]["metrics"]["checksum"], unbroken[0]["metrics"]["checksum"]);
}

#[test]
#[ignore = "needs `make test-slurm`"]
fn the_wrong_mpi_flag_gets_advice() {
    for plugin in ["none", "pmi2"] {
        let run = shell(&Sandbox::new(), &format!("srun --mpi={plugin} -N 2 bench-cli swap"));
        assert_ne!(run.code, 0, "{run:?}");
        assert_eq!(run.stderr.matches("srun --mpi=pmix").count(), 1, "{run:?}");
    }
}

#[test]
#[ignore = "needs `make test-slurm`"]
fn in_an_interactive_shell_a_plain_run_has_one_rank_and_a_launched_one_has_all() {
    let sandbox = Sandbox::new();
    let job = "bench-cli transform --problem T10 --samples 1 --json";
    let typed = format!(
        "{job} plain.json\n{job} threads.json --ranks 3\nsrun --overlap {job} step.json </dev/null\nexit\n"
    );
    sandbox.write("typed", typed);
    let run = shell(&sandbox, "script -qec 'srun -N 2 --pty bash --norc' /dev/null <typed").ok();
    for (file, ranks) in [("plain.json", 1), ("threads.json", 3), ("step.json", 2)] {
        assert!(sandbox.path(file).exists(), "{file}: {}", run.stdout);
        assert_eq!(sandbox.json(file)["machine"]["ranks"], ranks, "{file}");
    }
}
