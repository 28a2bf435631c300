//! `tune mpi`, and what the MPI library makes of the files that it saves.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use commlayer::testing::{mpirun, oversubscribes_well};

use crate::common::{BINARY, Run, Sandbox};
use crate::recording::{KNOWN, compile, record};

static COLLECTIVES: LazyLock<PathBuf> = LazyLock::new(|| compile("mpicc", "collectives.c", ""));

/// This handicap turns each nanosecond of the default into ten seconds, so the default loses every
/// race however busy the machine is.
const TUNE: &str = "tune mpi --handicap 1000000000000 --budget 0.1s --save mpi.sh";

/// Launches a program from a shell that has sourced the saved settings.
fn with_settings(sandbox: &Sandbox, ranks: usize, program: &str, arguments: &str) -> Run {
    let (launcher, mut shell) = (mpirun(ranks), Command::new("sh"));
    shell.args(["-c", ". ./mpi.sh && exec \"$@\"", "sh"]);
    shell.arg(launcher.get_program()).args(launcher.get_args()).arg(program);
    shell.envs(launcher.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(sandbox.inside(shell, arguments))
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

/// Puts an algorithm that must fail in the place of each saved choice. A call then fails if, and
/// only if, the library takes that rule for it.
fn spoil_choices(sandbox: &Sandbox) {
    if sandbox.path("mpi.sh.rules").exists() {
        let spoil = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
            [size, _, _, _, "#", name] if name != "default" => format!("{size} 99 0 0\n"),
            _ => format!("{line}\n"),
        };
        let rules: String = text(sandbox, "mpi.sh.rules").lines().map(spoil).collect();
        return sandbox.write("mpi.sh.rules", rules);
    }
    let mut tree = sandbox.json("mpi.sh.json");
    for collective in tree.as_object_mut().unwrap().values_mut() {
        let Some(rule) = collective.pointer_mut("/comm_type=intra/comm_size<=2") else { continue };
        let end = rule.as_object().unwrap().keys().rfind(|key| key.contains("msg_size<")).cloned();
        let choice = if let Some(key) = end { &mut rule[key] } else { rule };
        *choice = serde_json::json!({"algorithm=MPIR_Scan_intra_recursive_doubling": {}});
    }
    sandbox.write("mpi.sh.json", tree.to_string());
}

#[test]
fn a_fresh_launch_of_mpi_takes_each_rule_for_the_sizes_that_were_timed() {
    let (sandbox, program) = (Sandbox::new(), COLLECTIVES.to_str().unwrap());
    let stdout = sandbox.mpirun(2, &format!("{TUNE} --bytes 1000")).ok().stdout;
    assert!(stdout.contains("beat the default in 7 of 7 comparisons"), "{stdout}");
    let sized = ["allreduce", "reduce", "bcast", "allgather", "alltoall"];
    let calls = |sizes: [u64; 2]| sized.map(|op| sizes.map(|size| format!("{op} {size}"))).concat();
    let (outside, mut inside) = (calls([499, 2000]), calls([500, 1999]));
    inside.extend(["alltoallv 3".into(), "barrier 0".into()]);
    let passes = |ranks, calls: &[String]| {
        with_settings(&sandbox, ranks, program, &calls.join(" "))
            .stdout
            .lines()
            .filter(|line| *line == "ok")
            .count()
    };
    assert_eq!(passes(2, &inside), inside.len());

    spoil_choices(&sandbox);
    assert_eq!(passes(2, &outside), outside.len());
    // Some of MPICH's rules also hold for the parts that it divides a larger communicator into.
    if oversubscribes_well() {
        assert_eq!(passes(3, &inside), inside.len());
    }
    // MPICH ends the job at the first such call.
    for calls in inside.chunks(if oversubscribes_well() { inside.len() } else { 1 }) {
        assert_eq!(passes(2, calls), 0, "{calls:?}");
    }
    // A shell that still holds those settings must not affect the next search.
    with_settings(&sandbox, 2, BINARY, "tune mpi --op bcast --bytes 1000 --budget 0.1s").ok();
}

#[test]
fn a_recording_chooses_what_is_tuned_on_mpi() {
    let sandbox = Sandbox::new();
    record(&sandbox, Some(2), &KNOWN, "steps 5").ok();
    let mut recording = sandbox.json("a.json");
    for call in recording["calls"].as_array_mut().unwrap() {
        let seconds = match call["name"].as_str().unwrap() {
            "MPI_Alltoallv" => 0.2,
            "MPI_Allreduce" => 0.1,
            _ => 1e-4,
        };
        call["waiting_seconds"] = 0.into();
        call["sizes"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|size| size["seconds"] = seconds.into());
    }
    recording["wall_seconds"] = 1.into();
    sandbox.write("a.json", recording.to_string());
    let listed = sandbox.mpirun(2, "tune mpi --from a.json --dry-run").ok().stdout;
    let listed = Vec::from_iter(listed.lines().filter_map(|line| line.split(':').next()));
    assert_eq!(listed, ["alltoallv of 40 B, 840 B on 2 ranks", "allreduce of 8 B on 2 ranks"]);
    let stdout = sandbox.mpirun(2, &format!("{TUNE} --from a.json")).ok().stdout;
    assert!(
        stdout.contains("in 2 of 2 comparisons") && stdout.contains("of the recorded run"),
        "{stdout}"
    );
    with_settings(&sandbox, 2, KNOWN.to_str().unwrap(), "steps 5").ok();

    sandbox.mpirun(3, "tune mpi --from a.json").refused("was recorded on 2 ranks");
    sandbox.mpirun(2, "tune mpi --from a.json --op barrier").refused("nothing to tune");
    sandbox.mpirun(2, "tune mpi --from a.json --save a.json").refused("is a recording");
    sandbox.run("tune mpi --from a.json --bytes 8").refused("has its own sizes");
    sandbox.run("tune mpi").refused("needs several ranks");
}

#[test]
fn by_default_no_choice_of_mpi_breaks_an_operator_that_does_not_commute() {
    let sandbox = Sandbox::new();
    record(&sandbox, Some(2), &COLLECTIVES, "ordered 4000").ok();
    assert_eq!(sandbox.json("a.json")["has_ordered_op"], true);
    // These algorithms of Open MPI give wrong results for it. MPICH's rules test the operator.
    for (calls, is_raced) in [("--from a.json", false), ("", false), ("--commutative", true)] {
        let arguments = format!("tune mpi --op allreduce,reduce --dry-run {calls}");
        let listed = sandbox.mpirun(2, &arguments).ok().stdout;
        let has = |name| listed.contains(name);
        assert_eq!(
            [" ring", " chain"].map(has),
            [is_raced && oversubscribes_well(); 2],
            "{listed}"
        );
    }
}
