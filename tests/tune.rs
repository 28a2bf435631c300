//! `tune`.

use commlayer::Options;
use serde_json::{Value, json};

use crate::common::Sandbox;

fn labelled<'a>(rows: &'a [Value], label: &str) -> &'a Value {
    rows.iter().find(|row| row["label"] == label).unwrap_or_else(|| panic!("no {label}: {rows:?}"))
}

#[test]
fn the_saved_choice_is_read_by_run_and_by_the_libraries() {
    let sandbox = Sandbox::new();
    let rows = sandbox.results(
        "tune pstswm --ranks 2 --problem T10L2 --process-grid 1x2 --budget 1s --save best.toml",
    );
    let method = |label, name| &labelled(&rows, label)["config"][name];
    assert_eq!(
        [method("gen", "legendre"), method("gen", "transport")],
        ["halfsum", "p2p:sendrecv"]
    );
    assert_eq!(method("coll", "legendre"), "allreduce");

    let opt = &labelled(&rows, "opt")["config"];
    assert_eq!(&sandbox.results("run best.toml --ranks 2 --samples 1")[0]["config"], opt);
    let (comm, path) = (commlayer::Comm::solo(), sandbox.path("best.toml"));
    let settings = spectral::Settings::load(&comm, &path, "T10L2".parse().unwrap()).unwrap();
    let options = Options::load(&comm, &path).unwrap();
    assert_eq!(opt["transport"], options.transport.to_string());
    assert_eq!(opt["legendre"], settings.legendre.to_string());
}

#[test]
fn every_workload_is_tuned_and_its_choice_resolves_to_itself() {
    let sandbox = Sandbox::new();
    let workloads = [
        "transform --problem T10",
        "fft3d --size 6x6x6",
        "gyro --size 2x4x2x2x4",
        "swap --bytes 8",
        "allreduce --bytes 64",
        "alltoall --bytes 64",
        "halo --words 4",
        "ghost --size 16x16x2 --iterations 4",
        "advect --size 16x16",
        "pop --size 16x16x2",
        "ccm --problem T5L2",
        "fvcore --size 24x13x3",
    ];
    for workload in workloads {
        let rows =
            sandbox.results(&format!("tune {workload} --ranks 2 --budget 300ms --save best.toml"));
        let plan = sandbox.run("run best.toml --ranks 2 --dry-run --json -").ok().stdout;
        let plan: Value = serde_json::from_str(&plan).unwrap();
        assert_eq!(plan["planned"][0]["config"], labelled(&rows, "opt")["config"], "{workload}");
    }
}

#[test]
fn the_ways_between_nodes_are_tried_where_there_are_several() {
    let sandbox = Sandbox::new();
    for (workload, setting, value) in [
        ("allreduce --bytes 8 --transport shared", "algorithm", "nodesum"),
        ("alltoall --bytes 8 --algorithm srtrans", "transport", "aggregate"),
        ("halo --words 4 --transport shared --process-grid 2x2", "mapping", "blocked"),
    ] {
        let site = "--ranks 4 --nodes 2 --overlap none --samples 3 --budget 1h";
        let rows = sandbox.results(&format!("tune {workload} {site}"));
        let tried = labelled(&rows, "opt")["metrics"]["candidates"].as_array().unwrap();
        assert!(tried.iter().any(|one| one["changes"][setting] == value), "{tried:?}");
    }
}

#[test]
fn a_list_bounds_the_search_and_its_first_value_is_the_default() {
    // The search ends long before its budget, so a busy machine does not cut it short.
    let search = "tune halo --ranks 1 --words 64 --transport shared --overlap none \
                  --mapping row --handicap 1000,0,900 --samples 6 --budget 1h";
    let rows = Sandbox::new().results(search);
    assert_eq!(labelled(&rows, "default")["config"]["handicap"], 1000);
    let tried = labelled(&rows, "opt")["metrics"]["candidates"].as_array().unwrap();
    let changes = Value::from_iter(tried.iter().map(|one| one["changes"].clone()));
    assert_eq!(changes, json!([{}, {"handicap": 0}, {"handicap": 900}]));
}

#[test]
fn what_cannot_be_tuned_is_refused() {
    let sandbox = Sandbox::new();
    let tune = |more| sandbox.run(&format!("tune {more} --ranks 2"));
    tune("halo --save nowhere/best.toml").refused("its folder does not exist");
    tune("halo --budget 0s").refused("must be longer than zero");
    tune("halo --process-grid 3x3").refused("needs 9 ranks");
    tune("pstswm --plot a.png").refused("save its choice with --save");
}

#[test]
fn a_budget_that_is_too_short_is_named_at_the_start_and_crowns_nobody() {
    let sandbox = Sandbox::new();
    let run = sandbox.run("tune halo --ranks 2 --words 4 --budget 1ms --json a.json").ok();
    assert!(run.stderr.contains("too short to time all"), "{run:?}");
    let advice = run.stderr.split("--budget ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(run.stdout.contains(&format!("give --budget {advice}.")), "{run:?}");
    assert!(run.stdout.contains("The fastest so far") && !run.stdout.contains("best"), "{run:?}");
    let file = sandbox.json("a.json");
    assert!(labelled(file["results"].as_array().unwrap(), "opt")["metrics"]["untried"] != 0);
}

#[test]
fn every_candidate_is_measured() {
    let search = "tune ghost --ranks 1 --size 16x16x2 --iterations 4 --samples 1 --budget 1h \
                  --transport auto,shared,persistent,p2p:isend --overlap compute --mapping row";
    let rows = Sandbox::new().results(search);
    let metrics = &labelled(&rows, "opt")["metrics"];
    assert_eq!(
        (metrics["candidates"].as_array().unwrap().len(), &metrics["untried"]),
        (4, &0.into())
    );
}

#[test]
fn the_answer_names_what_auto_became_and_times_it_once() {
    let sandbox = Sandbox::new();
    let search = "tune swap --ranks 2 --bytes 8 --transport auto,shared --overlap none \
                  --budget 1h --json a.json";
    let run = sandbox.run(search).ok();
    assert!(run.stdout.contains("nothing to tune"), "{run:?}");
    assert!(run.stdout.contains("--transport shared"), "{run:?}");
    let file = sandbox.json("a.json");
    let rows = file["results"].as_array().unwrap();
    assert_eq!(labelled(rows, "opt")["seconds"], labelled(rows, "default")["seconds"]);
}

#[test]
fn every_workload_can_measure_its_transport_and_reports_its_load() {
    let sandbox = Sandbox::new();
    for workload in [
        "swap --bytes 8",
        "allreduce --bytes 64 --algorithm halfsum",
        "alltoall --bytes 64 --algorithm srtrans",
        "halo --words 4",
        "pstswm --problem T10L2 --steps 4",
    ] {
        let rows =
            sandbox.results(&format!("{workload} --ranks 2 --transport measure --samples 2"));
        let metrics = &rows[0]["metrics"];
        let used: commlayer::TransportKind =
            metrics["transport_used"].as_str().unwrap().parse().unwrap();
        assert!(commlayer::TransportKind::ALL[1..].contains(&used), "{workload}: {used}");
        assert!((0.0..=1.0).contains(&metrics["disturbed_share"].as_f64().unwrap()));
    }
}

#[test]
fn the_runners_up_name_what_auto_became() {
    let search = "tune halo --ranks 2 --words 4 --transport auto --samples 1 --budget 1h";
    let run = Sandbox::new().run(search).ok();
    let (_, runners_up) = run.stdout.split_once("Runners-up").unwrap();
    assert!(runners_up.contains("% with --") && !runners_up.contains("auto"), "{run:?}");
}
