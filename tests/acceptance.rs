//! What an engineer who accepts a machine relies on: limits, labels, and the names of slow parts.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox};

const SWAP: &str = "swap --ranks 2 --bytes 1KiB --samples 2";

#[test]
fn a_broken_limit_keeps_its_row_and_sets_the_exit_status() {
    let sandbox = Sandbox::new();
    let cases = [
        ("--at-most 1d --at-least 1B/s", 0, "met", "PASS"),
        ("--at-most 1ns", 1, "broken", "is above at-most"),
        ("--at-most 1d --at-least 900TiB/s", 1, "broken", "is below at-least 900TiB/s"),
        ("--window 2 --at-least 9T/s", 1, "broken", "is below at-least 9T/s"),
    ];
    for (limits, code, verdict, text) in cases {
        let run = sandbox.run(&format!("{SWAP} {limits} --json a.json --csv a.csv"));
        assert!(run.code == code && run.stdout.contains(text), "{run:?}");
        let row = &sandbox.json("a.json")["results"][0];
        assert_eq!([&row["status"], &row["limit"]], ["ok", verdict]);
        assert!(row["seconds"]["median"].is_number());
        assert!(String::from_utf8(sandbox.read("a.csv")).unwrap().contains(verdict));
        assert!(sandbox.run("report a.json --output -").ok().stdout.contains(text));
    }
    assert_eq!(sandbox.results(SWAP)[0].get("limit"), None);
    sandbox.run(&format!("{SWAP} --at-most 1us,2us")).refused("give one value");
    sandbox.run(&format!("{SWAP} --at-least 10GiB")).refused("is not a rate");
}

#[test]
fn a_files_limits_hold_after_resuming_and_a_skipped_row_is_no_pass() {
    let sandbox = Sandbox::new();
    let table = "[[experiment]]\nworkload = 'swap'\nbytes = 8\n";
    let file = format!("at-most = '1d'\nsamples = 2\n{table}{table}pairs = 'distance:2'\n");
    sandbox.write("a.toml", &file);
    let crate::common::Run { code, stdout, .. } = sandbox.run("run a.toml --ranks 2");
    assert_eq!(code, 1);
    assert!(stdout.contains("INCOMPLETE: limits were met in 1 of 1 row, and 1 more"), "{stdout}");
    sandbox.write("a.toml", file.replace("1d", "1ns"));
    for _ in 0..2 {
        assert_eq!(sandbox.run("run a.toml --ranks 2 --json a.json --resume-sweep").code, 1);
    }
}

#[test]
fn a_launch_records_its_label_and_environment_but_no_secret() {
    let sandbox = Sandbox::new();
    for (label, layers) in [("before", "tcp"), ("after", "rc")] {
        let mut command = sandbox.command(&format!("{SWAP} --label {label} --json {label}.json"));
        command.envs([("UCX_TLS", layers), ("UCX_TOKEN", "hush"), ("OTHER", "hush")]);
        Run::of(command).ok();
    }
    let file = sandbox.json("after.json");
    assert_eq!([&file["label"], &file["machine"]["environment"]["UCX_TLS"]], ["after", "rc"]);
    assert!(!file.to_string().contains("hush"));

    let page = sandbox.run("report before.json after.json --output -").ok().stdout;
    assert!(page.contains("<td>UCX_TLS</td><td>tcp</td><td>rc</td>"), "{page}");
    assert!(page.contains("<b>after</b> against <b>before</b>"), "{page}");
    assert!(!page.contains("<td>RAYON_NUM_THREADS"), "it is the same in both");
    let stdout = sandbox.run("compare before.json after.json --threshold 1e15%").ok().stdout;
    assert!(stdout.contains("UCX_TLS: tcp -> rc"), "{stdout}");
}

/// One field of each entry of a list of metrics.
fn named(row: &Value, list: &str, field: &str) -> Vec<Value> {
    row["metrics"][list].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

const COMPUTE: &str = "compute --ranks 3 --problem T10 --slow-rank 2 --samples 9";
const ALL_LINKS: &str = "swap --ranks 6 --nodes 6 --pairs all-nodes --bytes 512KiB";

/// Asserts that each entry of a list of slow parts is slower than usual by more than `factor`, and
/// that a note begins with `opening` if, and only if, the list has entries.
#[track_caller]
fn assert_notes_agree(row: &Value, list: &str, factor: f64, opening: &str) {
    let (slow, usual) = (named(row, list, "seconds"), &row["metrics"]["usual_seconds"]);
    let least = factor * usual.as_f64().unwrap();
    assert!(least > 0.0 && slow.iter().all(|time| time.as_f64().unwrap() > least), "{row}");
    assert_eq!(row["notes"].to_string().contains(opening), !slow.is_empty(), "{row}");
}

#[test]
fn every_rank_that_computes_is_timed() {
    let row = &Sandbox::new().results(COMPUTE)[0];
    let times = named(row, "slowest_ranks", "seconds");
    assert_eq!((times.len(), &times[1]), (3, &row["metrics"]["usual_seconds"]), "{row}");
    assert!(times.is_sorted_by(|a, b| a.as_f64() >= b.as_f64()), "{row}");
    assert_notes_agree(row, "slow_ranks", 1.2, "slow rank");
}

#[test]
fn every_link_is_timed_and_a_slow_node_is_drawn() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{ALL_LINKS} --slow-node 4 --samples 2 --json a.json")).ok();
    let mut file = sandbox.json("a.json");
    let row = &mut file["results"][0];
    assert_eq!((named(row, "pairs", "nodes").len(), &row["metrics"]["rounds"]), (15, &json!(5)));
    assert_notes_agree(row, "slow_nodes", 1.5, "slow node:");

    // A busy machine may hide the slow node, so the report is given one.
    row["metrics"]["slow_nodes"] = json!([{"node": 4, "host": "tardy", "seconds": 1}]);
    row["notes"] = json!(["slow node: tardy (node 4)"]);
    sandbox.write("a.json", file.to_string());
    let page = sandbox.run("report a.json --output -").ok().stdout;
    assert!(page.contains("<b>slow node: tardy") && page.contains("each pair of nodes"), "{page}");
}

#[test]
#[ignore = "needs an idle machine"]
fn real_times_name_the_slow_rank_and_the_slow_node_and_no_sound_one() {
    // Ranks outnumber the cores here, so they can disturb one launch themselves.
    let shows = |arguments: &str, list, field, expected: &[Value]| {
        (0..3).any(|_| named(&Sandbox::new().results(arguments)[0], list, field) == expected)
    };
    assert!(shows(COMPUTE, "slow_ranks", "rank", &[json!(2)]));
    let swap = format!("{ALL_LINKS} --samples 12");
    assert!(shows(&swap, "slow_nodes", "node", &[]));
    assert!(shows(&format!("{swap} --slow-node 4"), "slow_nodes", "node", &[json!(4)]));
}

#[test]
fn a_spreadsheet_gets_no_matrix_in_a_cell() {
    let sandbox = Sandbox::new();
    let swap = "swap --ranks 3 --nodes 3 --pairs all-nodes --bytes 8 --samples 1";
    sandbox.run(&format!("{swap} --json a.json --csv a.csv")).ok();
    assert!(sandbox.json("a.json")["results"][0]["metrics"]["link_matrix"].is_object());
    assert!(!String::from_utf8(sandbox.read("a.csv")).unwrap().contains("link_matrix"));
}

#[track_caller]
fn every_collective_is_right(rows: &[Value]) {
    assert_eq!(rows.len(), 2 * (1 + 9 * 2), "a barrier has no size");
    for row in rows {
        let is_nonblocking = row["config"]["op"].as_str().unwrap().starts_with('i');
        let overlap = row["metrics"]["overlap_share"].as_f64();
        assert_eq!(
            overlap.map(|share| (0.0..=1.0).contains(&share)),
            is_nonblocking.then_some(true)
        );
    }
    assert!(rows.iter().all(|row| row["status"] == "ok"), "{rows:?}");
}

const COLLECTIVES: &str = "collective --op all --bytes 4,5000 --samples 2";

#[test]
fn collectives_run_in_process() {
    let sandbox = Sandbox::new();
    every_collective_is_right(&sandbox.results(&format!("{COLLECTIVES} --ranks 3")));
    sandbox.run("collective --ranks 2 --op reduce --bytes 6").refused("multiple of 4");
}

const ONE_SIDED: &str = "rma --bytes 3,5000 --window 1,4 --samples 2";

#[track_caller]
fn every_access_is_right(rows: &[Value]) {
    assert_eq!(rows.len(), 2 * (2 * 2 + 1), "an accumulate has one size");
    assert!(rows.iter().all(|row| row["status"] == "ok"), "{rows:?}");
}

#[test]
fn one_sided_calls_run_in_process() {
    let sandbox = Sandbox::new();
    every_access_is_right(&sandbox.results(&format!("{ONE_SIDED} --ranks 3")));
    sandbox.run("rma --ranks 1").refused("needs 2 ranks");
}

#[test]
fn each_table_of_an_acceptance_run_has_osus_name() {
    let sandbox = Sandbox::new();
    let preset = sandbox.run("presets acceptance").ok().stdout;
    let preset = &preset[..preset.find("# Every pair of nodes").unwrap()];
    let lines =
        preset.lines().map(|line| if line.starts_with("bytes") { "bytes = 8" } else { line });
    sandbox.write("a.toml", Vec::from_iter(lines).join("\n"));
    let stdout = sandbox.run("run a.toml --ranks 2 --samples 1").ok().stdout;
    let names = Vec::from_iter(
        stdout.lines().filter_map(|line| line.strip_prefix("osu_")?.split(',').next()),
    );
    assert_eq!(names.len(), 4 + 2 * 9 + 5, "{stdout}");
    for name in ["latency", "bw", "bibw", "mbw_mr", "ireduce_scatter", "acc_latency", "get_bw"] {
        assert!(names.contains(&name), "{stdout}");
    }
}

#[cfg(feature = "mpi")]
#[test]
fn osus_calls_deliver_their_data_on_mpi() {
    let sandbox = Sandbox::new();
    let rows =
        |arguments: &str| sandbox.mpirun(2, &format!("{arguments} --json - -q")).ok().results();
    every_collective_is_right(&rows(COLLECTIVES));
    every_access_is_right(&rows(ONE_SIDED));
    let swaps = rows(
        "swap --buffers reuse --bytes 3,100KiB --direction all --window 1,5 --samples 2 \
         --transport p2p:ordered-simple,p2p:isend-irecv",
    );
    let bare = swaps
        .iter()
        .filter(|row| row["notes"].to_string().contains("the same MPI calls as the OSU benchmark"));
    assert_eq!(bare.count(), 2 * 3, "latency, bandwidth and two-way bandwidth at each size");
    for row in swaps {
        let sent =
            row["config"]["bytes"].as_u64().unwrap() * row["config"]["window"].as_u64().unwrap();
        assert!(row["status"] == "ok" && row["metrics"]["bytes_sent"] == sent, "{row}");
    }
}
