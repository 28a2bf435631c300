//! What an engineer who accepts a machine relies on: limits, labels, and the names of slow parts.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox};

const SWAP: &str = "swap --ranks 2 --bytes 1KiB --samples 2";

#[test]
fn a_broken_limit_keeps_its_row_and_sets_the_exit_status() {
    let sandbox = Sandbox::new();
    let cases = [
        ("--at-most 10s --at-least 1B/s", 0, "met", "PASS"),
        ("--at-most 1ns", 1, "broken", "is above at-most"),
        ("--at-most 10s --at-least 900TiB/s", 1, "broken", "is below at-least 900TiB/s"),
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
    let file = format!("at-most = '10s'\nsamples = 2\n{table}{table}pairs = 'distance:2'\n");
    sandbox.write("a.toml", &file);
    let stdout = sandbox.run("run a.toml --ranks 2").ok().stdout;
    assert!(stdout.contains("INCOMPLETE: limits were met in 1 of 1 row, and 1 more"), "{stdout}");
    sandbox.write("a.toml", file.replace("10s", "1ns"));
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
    let stdout = sandbox.run("compare before.json after.json --threshold 1e6%").ok().stdout;
    assert!(stdout.contains("UCX_TLS: tcp -> rc"), "{stdout}");
}

/// One field of each entry of a list of metrics.
fn named(row: &Value, list: &str, field: &str) -> Vec<Value> {
    row["metrics"][list].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn a_rank_that_computes_slowly_is_named() {
    let rows = Sandbox::new().results("compute --ranks 3 --problem T10 --slow-rank 2 --samples 9");
    assert!(named(&rows[0], "slow_ranks", "rank").contains(&json!(2)), "{}", rows[0]);
    assert_eq!(rows[0]["metrics"]["rank_seconds"].as_array().unwrap().len(), 3);
}
