//! `record`, and the report and the replay of a recording. The programs are in tests/programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::{BINARY, Run, Sandbox};

/// Builds a program with the tests' MPI. `wrapper` is `mpicc` or `mpif90`.
pub fn compile(wrapper: &str, source: &str, flags: &str) -> PathBuf {
    let compiler = std::env::var("MPICC").unwrap_or("mpicc".into()).replace("mpicc", wrapper);
    let name = format!("{source}{flags}-{}", compiler.replace('/', "-"));
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut command = Command::new(compiler);
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs").join(source));
    command.args(flags.split_whitespace()).arg("-o").arg(&program);
    Run::of(command).ok();
    program
}

pub static KNOWN: LazyLock<PathBuf> = LazyLock::new(|| compile("mpicc", "known.c", ""));

/// Records into `a.json`, on so many ranks or with no launcher.
pub fn record(sandbox: &Sandbox, ranks: Option<usize>, program: &Path, arguments: &str) -> Run {
    let mut command = ranks.map_or(Command::new("env"), commlayer::testing::mpirun);
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.args([BINARY, "record", "--output", "a.json", "--"]).arg(program);
    Run::of(sandbox.inside(command, arguments))
}

fn call<'a>(recording: &'a Value, name: &str) -> &'a Value {
    let calls = recording["calls"].as_array().unwrap();
    calls.iter().find(|call| call["name"] == name).unwrap_or_else(|| panic!("{name}: {calls:?}"))
}

#[track_caller]
fn has_calls(recording: &Value, expected: &[(&str, u64, u64)]) {
    for &(name, count, bytes) in expected {
        let call = call(recording, name);
        assert_eq!([&call["count"], &call["bytes"]], [count, bytes], "{name}");
    }
}

fn replay(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let rows = sandbox.results(&format!("pattern --from a.json --samples 1 {arguments}"));
    assert!(rows.iter().all(|row| row["status"] == "ok"), "{rows:?}");
    rows
}

/// The messages, bytes, rounds and collective calls of a replay.
fn counts(row: &Value) -> [u64; 4] {
    ["total_messages", "total_bytes", "rounds", "collective_calls"]
        .map(|name| row["metrics"][name].as_u64().unwrap())
}

#[test]
fn a_c_program_goes_from_recording_to_report_and_replay_on_mpi() {
    let sandbox = Sandbox::new();
    let run = record(&sandbox, Some(3), &KNOWN, "steps 12").ok();
    assert_eq!(run.stdout, "steps on 3 ranks\n");
    let recording = sandbox.json("a.json");
    assert_eq!([&recording["format"], &recording["ranks"]], [1, 3]);
    let expected = [
        ("MPI_Bcast", 3, 1000),
        ("MPI_Send", 72, 36 * (65_536 + 24)),
        ("MPI_Irecv", 72, 0),
        ("MPI_Wait", 72, 0),
        ("MPI_Allreduce", 108, 108 * 8),
        ("MPI_Alltoallv", 36, 12 * 8 * 990),
    ];
    has_calls(&recording, &expected);
    assert_eq!(recording["calls"].as_array().unwrap().len(), expected.len());

    let page = sandbox.run("report a.json -o -").ok().stdout;
    assert!(page[page.find("<h1>").unwrap()..].contains("% of its time in MPI</h1>"), "{page}");
    let parts =
        ["<td>MPI_Alltoallv</td>", "64KiB to under 256KiB", "imbalance", "title=\"0 to 1: "];
    assert!(parts.iter().all(|part| page.contains(part)), "{page}");

    let rows = replay(&sandbox, "--ranks 3");
    let (own, collective) = (3 * (65_536 + 24), 9 * 8 + 8 * 660);
    assert_eq!(rows[0]["config"]["transport"], "p2p:irecv");
    assert_eq!(rows[0]["config"]["recorded-steps"], 12);
    assert!(rows.len() > 3 && rows.iter().all(|row| counts(row) == [21, own + collective, 2, 4]));
    let matrix = json!([[0, 65_640, 184], [824, 0, 66_520], [67_160, 1704, 0]]);
    assert_eq!(rows[0]["metrics"]["traffic_matrix"]["bytes"], matrix);
    for (arguments, expected) in [
        ("--traffic p2p", [6, own, 2, 0]),
        ("--traffic collectives", [15, collective, 0, 4]),
        ("--traffic p2p --recorded-steps 4", [18, 3 * own, 6, 0]),
        ("--recorded-steps 1", [12 * 21 + 2, 12 * (own + collective) + 2000, 24, 49]),
    ] {
        let rows = replay(&sandbox, &format!("--ranks 3 --transport shared {arguments}"));
        assert_eq!((rows.len(), counts(&rows[0])), (1, expected), "{arguments}");
    }
    let whole = &replay(&sandbox, "--ranks 3 --transport auto --recorded-steps 1")[0];
    assert_eq!(whole["metrics"]["traffic_matrix"], recording["traffic_matrix"]);
    sandbox.run("pattern --from a.json --ranks 2").refused("start 3 ranks");
    sandbox.run("pattern --from a.json --ranks 3 --recorded-steps 9999").refused("has 12 steps");
    sandbox.run("swap --ranks 2 --json a.json").refused("is a recording");
}

/// The recorder watches the replay, which must make the calls of the program's step.
#[test]
fn a_replay_on_mpi_makes_the_programs_calls_and_names_them() {
    let sandbox = Sandbox::new();
    record(&sandbox, Some(2), &KNOWN, "steps 5").ok();
    std::fs::rename(sandbox.path("a.json"), sandbox.path("app.json")).unwrap();
    let pattern = "pattern --from app.json --samples 6 -q";
    record(&sandbox, Some(2), BINARY.as_ref(), &format!("{pattern} --overlap none")).ok();
    let recording = sandbox.json("a.json");
    let of_size = |name: &str, bytes: u64| {
        let sizes = call(&recording, name)["sizes"].as_array().unwrap();
        sizes.iter().find(|size| size["bytes"] == bytes).unwrap()["count"].as_u64().unwrap()
    };
    let steps = of_size("MPI_Send", 65_536);
    assert_eq!([of_size("MPI_Irecv", 65_536), of_size("MPI_Send", 24)], [steps; 2]);
    assert_eq!(of_size("MPI_Alltoallv", 840), steps / 2);

    let stdout = sandbox.mpirun(2, &pattern.replace("-q", "")).ok().stdout;
    assert!(stdout.contains("the program uses MPI_Irecv, MPI_Send and MPI_Wait"), "{stdout}");
}

#[test]
fn the_baseline_is_the_programs_protocol_on_mpi() {
    let sandbox = Sandbox::new();
    for (mode, transport, name, senders) in [
        ("persistent", "persistent", "MPI_Startall", 2),
        ("sendrecv", "p2p:sendrecv", "MPI_Sendrecv", 2),
        ("fence", "rma:fence", "MPI_Put", 2),
        ("one-way", "p2p:ordered-simple", "MPI_Send", 1),
    ] {
        record(&sandbox, Some(2), &KNOWN, &format!("{mode} 8")).ok();
        has_calls(&sandbox.json("a.json"), &[(name, 8 * senders, 8 * senders * 4096)]);
        let row = &replay(&sandbox, "--ranks 2 --overlap none")[0];
        assert_eq!(row["config"]["transport"], transport);
        assert_eq!(counts(row), [senders, senders * 4096, 1, 0], "{mode}");
    }
}

#[test]
fn rare_calls_and_arguments_are_counted_and_replayed_on_mpi() {
    let sandbox = Sandbox::new();
    record(&sandbox, Some(2), &KNOWN, "rarities").ok();
    let recording = sandbox.json("a.json");
    let expected = [
        ("MPI_Ssend", 1, 160),
        ("MPI_Send", 2, 0),
        ("MPI_Gatherv", 2, 64),
        ("MPI_Scatter", 2, 64),
        ("MPI_Allgather", 2, 96),
        ("MPI_Reduce_scatter", 2, 128),
        ("MPI_Iallreduce", 2, 112),
        ("MPI_Neighbor_alltoall", 2, 64),
        ("MPI_Get", 1, 0),
        ("MPI_Fetch_and_op", 1, 8),
    ];
    has_calls(&recording, &expected);
    let matrix = json!([[0, 40 + 48 + 24 + 56 + 32 + 32], [160 + 32 + 48 + 40 + 56 + 32 + 8, 0]]);
    assert_eq!(recording["traffic_matrix"]["bytes"], matrix);
    let pattern = "pattern --from a.json --transport auto --samples 1 --json - -q";
    let row = sandbox.mpirun(2, pattern).ok().results().remove(0);
    assert_eq!(row["metrics"]["traffic_matrix"]["bytes"], matrix);
}

#[test]
fn fortran_calls_are_counted_once_on_mpi() {
    let sandbox = Sandbox::new();
    for flags in ["", "-DF08"] {
        record(&sandbox, Some(2), &compile("mpif90", "known.F90", flags), "").ok();
        let expected = [
            ("MPI_Isend", 20, 16_000),
            ("MPI_Irecv", 20, 0),
            ("MPI_Waitall", 20, 0),
            ("MPI_Allreduce", 20, 320),
            ("MPI_Barrier", 2, 0),
        ];
        has_calls(&sandbox.json("a.json"), &expected);
        let row = &replay(&sandbox, "--ranks 2 --overlap none")[0];
        assert_eq!(row["config"]["transport"], "p2p:isend-irecv");
        assert_eq!(counts(row), [4, 1632, 1, 1]);
    }
}

#[test]
fn waiting_for_a_late_rank_is_told_from_moving_data_on_mpi() {
    let sandbox = Sandbox::new();
    // A launch misses the wait only if other work delays the early rank by half a second.
    let is_seen = (0..3).any(|_| {
        record(&sandbox, Some(2), &KNOWN, "late").ok();
        let recording = sandbox.json("a.json");
        ["MPI_Allreduce", "MPI_Recv"].iter().all(|name| {
            let [all, waiting] = ["seconds", "waiting_seconds"]
                .map(|key| call(&recording, name)[key].as_f64().unwrap());
            (0.5..=all).contains(&waiting)
        })
    });
    assert!(is_seen, "{}", sandbox.json("a.json"));
}

#[test]
fn a_long_run_on_mpi_takes_no_more_memory_and_is_counted_whole() {
    let sandbox = Sandbox::new();
    record(&sandbox, None, &KNOWN, "endure 300000").ok();
    let recording = sandbox.json("a.json");
    has_calls(&recording, &[("MPI_Isend", 300_000, 64 * 300_000)]);
    let steps = recording["timeline"]["step"]["count"].as_f64().unwrap();
    assert!((steps / 300_000.0 - 1.0).abs() < 1e-3, "{steps}");
}

#[test]
fn exit_statuses_and_signals_are_the_programs_own_on_mpi() {
    let sandbox = Sandbox::new();
    let aborted = record(&sandbox, None, &KNOWN, "abort 5");
    assert!(aborted.code == 5 && aborted.stderr.contains("without MPI_Finalize"), "{aborted:?}");
    assert!(!sandbox.path("a.json").exists());
    assert_eq!(record(&sandbox, Some(2), &KNOWN, "exit 7").code, 7);
    assert_eq!(sandbox.json("a.json")["ranks"], 2);
    record(&sandbox, None, &KNOWN, "signal-parent").ok();
    record(&sandbox, Some(1), &KNOWN, "signal-group").ok();
    sandbox.write("dies", "kill -TERM $$");
    assert_eq!(record(&sandbox, None, "sh".as_ref(), "dies").code, -1);
}

#[test]
fn what_cannot_be_recorded_on_mpi_is_refused_and_nothing_is_lost() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", "kept");
    record(&sandbox, None, "true".as_ref(), "").refused("made no MPI call");
    record(&sandbox, None, "./absent".as_ref(), "").refused("cannot run ./absent");
    record(&sandbox, None, &KNOWN, "a.json").refused("is also in the program's command");
    assert_eq!(sandbox.read("a.json"), b"kept");
    sandbox.run("swap --ranks 2 --bytes 8 --samples 1 --json a.json").ok();
    assert_eq!(record(&sandbox, Some(2), &KNOWN, "").stderr.matches("would destroy it").count(), 1);
    sandbox.run("pattern --from a.json").refused("not a complete recording");
    sandbox.run("record --mpicc false -- true").refused("cannot build the recorder with false");
    let round = json!({"rounds": [{"messages": [[0, 2, 8]]}], "order": [0], "groups": []});
    let mut damaged =
        json!({"format": 1, "ranks": 2, "wall_seconds": 1, "calls": [], "timeline": round});
    damaged["timeline"]["observed_share"] = json!(1);
    damaged["timeline"]["is_whole"] = json!(true);
    sandbox.write("a.json", damaged.to_string());
    sandbox.run("report a.json").refused("do not fit together");
}

#[test]
fn a_program_without_a_main_loop_is_replayed_as_an_even_sample() {
    let sandbox = Sandbox::new();
    // In the first half of the run, every fourth message is long.
    let order = Vec::from_iter((0..4000).map(|at| u8::from(at < 2000 && at % 4 == 0)));
    let rounds = [8, 1000].map(|bytes| json!({"messages": [[0, 1, bytes]]}));
    let timeline = json!({"observed_share": 1, "is_whole": true, "groups": [], "rounds": rounds, "order": order});
    let recording =
        json!({"format": 1, "ranks": 2, "wall_seconds": 1, "calls": [], "timeline": timeline});
    sandbox.write("a.json", recording.to_string());
    let row = &replay(&sandbox, "--ranks 2 --recorded-steps 20")[0];
    let [messages, bytes, ..] = counts(row);
    let long = (bytes - 8 * messages) / 992;
    assert!((198..=202).contains(&messages) && (23..=27).contains(&long), "{row}");
    assert!(row["notes"].to_string().contains("no main loop"), "{row}");
}
