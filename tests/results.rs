//! `compare`, `report` and `--trace`.

use serde_json::{Value, json};

use crate::common::Sandbox;

/// Every version must read this file.
const KEPT: &str = include_str!("fixtures/results-format-1.json");

/// Saves the kept file under `name`, after `change`.
fn save(sandbox: &Sandbox, name: &str, change: impl FnOnce(&mut Value)) {
    let mut file: Value = serde_json::from_str(KEPT).unwrap();
    change(&mut file);
    sandbox.write(name, file.to_string());
}

fn scale(row: &mut Value, factor: f64) {
    let time = row["seconds"]["median"].as_f64().unwrap() * factor;
    row["seconds"] = json!({"median": time, "low": 0.98 * time, "high": 1.02 * time});
}

#[test]
fn compare_finds_what_is_slower_than_every_baseline_or_no_longer_ok() {
    let sandbox = Sandbox::new();
    sandbox.write("old", KEPT);
    for (name, factor) in [("fast", 0.5), ("near", 1.08), ("slow", 1.3), ("slower", 1.35)] {
        save(&sandbox, name, |file| scale(&mut file["results"][0], factor));
    }
    save(&sandbox, "noisy", |file| {
        scale(&mut file["results"][0], 1.3);
        file["results"][0]["seconds"]["low"] = json!(0);
    });
    save(&sandbox, "failed", |file| file["results"][0]["status"] = json!("failed"));
    save(&sandbox, "cut", |file| drop(file["results"].as_array_mut().unwrap().remove(0)));
    save(&sandbox, "turned", |file| file["results"].as_array_mut().unwrap().reverse());
    let cases = [
        ("old turned", 0, "0 slower, 0 no longer ok, 0 faster"),
        ("old fast", 0, "(-50%)"),
        ("old near", 0, "0 slower"),
        ("old near --threshold 5%", 1, "(+8%)"),
        ("old slow", 1, "SLOWER  swap bytes=8B transport=p2p:sendrecv"),
        ("old slow --threshold 50", 0, "0 slower"),
        ("old slow slower", 0, "2 baselines: 0 slower"),
        ("old noisy", 0, "0 slower"),
        ("old failed", 1, "BROKEN  swap bytes=8B transport=p2p:sendrecv: failed"),
        ("failed old", 0, "0 no longer ok"),
        ("old cut", 1, "missing from the new file"),
    ];
    for (arguments, code, text) in cases {
        let run = sandbox.run(&format!("compare {arguments}"));
        assert!(run.code == code && run.stdout.contains(text), "{arguments}: {run:?}");
    }
    save(&sandbox, "elsewhere", |file| file["machine"]["ranks"] = json!(64));
    save(&sandbox, "future", |file| file["format"] = json!(2));
    sandbox.write("half", &KEPT[..KEPT.len() / 2]);
    sandbox.run("compare old elsewhere").refused("the same sweep");
    sandbox.run("compare old future").refused("future: its format is 2");
    sandbox.run("compare half old").refused("half: not a result file");
}

#[test]
fn a_trace_has_one_row_of_compute_pack_and_wait_on_every_rank() {
    let sandbox = Sandbox::new();
    sandbox.run("pstswm --ranks 3 --problem T10L2 --steps 8 --trace t.json").ok();
    let trace = sandbox.json("t.json");
    for rank in 0..3 {
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let spans: Vec<_> =
            events.filter(|event| event["ph"] == "X" && event["tid"] == 11 + rank).collect();
        for category in ["compute", "pack", "wait"] {
            assert!(spans.iter().any(|span| span["cat"] == category), "{category} on {rank}");
        }
        let mut end = -1;
        for span in spans {
            let [start, length] =
                ["ts", "dur"].map(|key| (span[key].as_f64().unwrap() * 1e3).round() as i64);
            assert!(start > end, "{span}");
            end = start + length;
        }
    }
}
