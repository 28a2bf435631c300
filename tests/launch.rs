//! Starting ranks, and ending them with one message.

use crate::common::{Run, Sandbox};

/// Rank 0 pauses for longer than any test may take, while rank 1 waits for it.
const STALL: &str = "ghost --size 16x16x1 --iterations 1 --imbalance 10min --timeout 3s";

#[track_caller]
fn assert_stalled(run: &Run) {
    assert_eq!((run.code, run.stderr.matches("stalled for 3s").count()), (1, 1), "{run:?}");
    assert!(run.stderr.contains(" waits for "), "{run:?}");
}

#[test]
fn a_stall_ends_the_job_and_leaves_a_file_that_opens() {
    let sandbox = Sandbox::new();
    assert_stalled(&sandbox.run(&format!("{STALL} --ranks 2 --json a.json")));
    assert_eq!(sandbox.json("a.json")["pending"], 1);
}

#[test]
fn threads_come_from_the_environment_and_crowding_is_noted() {
    let sandbox = Sandbox::new();
    let crowd = std::thread::available_parallelism().unwrap().get() + 1;
    let mut command = sandbox.command("transform --ranks 1 --problem T10 --samples 1 --json -");
    command.env_remove("RAYON_NUM_THREADS").env("OMP_NUM_THREADS", format!("{crowd},1"));
    let run = Run::of(command).ok();
    assert_eq!(run.results()[0]["config"]["threads"], crowd);
    assert_eq!(run.stderr.matches("oversubscribed").count(), 1, "{}", run.stderr);
}

#[cfg(feature = "mpi")]
mod mpi {
    use super::*;

    #[test]
    fn a_stall_ends_the_job() {
        assert_stalled(&Sandbox::new().mpirun(2, STALL));
    }

    #[test]
    fn errors_are_printed_once() {
        let sandbox = Sandbox::new();
        sandbox.mpirun(2, "swap --ranks 2").refused("leave out --ranks");
        sandbox.mpirun(2, "swap --bites 8").refused("unexpected argument");
        sandbox.mpirun(2, "halo --process-grid 2x2").refused("needs 4 ranks");
    }

    /// A run of one rank, in an environment such as `A=1 B=2`.
    fn run_with(variables: &str) -> Run {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("transform --problem T10 --samples 1");
        command.envs(variables.split(' ').filter_map(|variable| variable.split_once('=')));
        Run::of(command)
    }

    #[test]
    fn ranks_that_cannot_see_each_other_are_refused() {
        run_with("FLUX_JOB_SIZE=4 FLUX_TASK_RANK=0").refused("started 4 ranks (FLUX_JOB_SIZE)");
        run_with("PALS_RANKID=0 PALS_LOCAL_SIZE=3").refused("at least 3 ranks (PALS_LOCAL_SIZE)");
        run_with("PALS_RANKID=1 PALS_LOCAL_SIZE=1").refused("at least 2 ranks (PALS_RANKID)");
        run_with("SLURM_STEP_NUM_TASKS=2").refused("`pmi2` for MPICH");
    }

    #[test]
    fn variables_that_tell_of_no_other_rank_are_let_through() {
        run_with("FLUX_JOB_SIZE=1 SLURM_STEP_NUM_TASKS=4").ok();
        run_with("PALS_NRANKS=4").ok();
        run_with("SLURM_STEP_NUM_TASKS=4 PMI_SIZE=4 SLURM_PTY_PORT=4000").ok();
    }

    #[test]
    fn standard_output_holds_only_the_json() {
        let run = Sandbox::new().mpirun(2, "swap --bytes 8 --samples 2 --json -").ok();
        let file: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!([&file["machine"]["ranks"], &file["machine"]["nodes"]], [2, 1]);
        assert!(file["machine"]["mpi"].as_str().unwrap().contains("MPI"));
        assert_eq!(
            [&file["machine"]["thread_level"], &file["results"][0]["status"]],
            ["single", "ok"]
        );
    }
}
