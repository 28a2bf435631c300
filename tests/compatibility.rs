//! Files that release 0.1 wrote. `fixtures/release-0.1` never changes.

use std::path::Path;

use serde_json::Value;

use crate::common::Sandbox;

/// The release's `pop` was a stand-in with other answers, and this was its own metric.
const STAND_IN: &str = "solution_error";

/// A folder with a copy of the release's files.
pub fn with_old_files() -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/release-0.1");
    for file in folder.read_dir().unwrap().map(Result::unwrap) {
        sandbox.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    sandbox
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().unwrap().iter()
}

#[test]
fn an_experiment_file_gives_the_same_settings_fields_and_answers() {
    let sandbox = with_old_files();
    sandbox.run("run study.toml --ranks 2 --json new.json --csv new.csv").ok();
    let (old, new) = (sandbox.json("study.json"), sandbox.json("new.json"));
    for (old, new) in [(&old, &new), (&old["machine"], &new["machine"])] {
        fields(old).for_each(|(name, _)| assert!(new.get(name).is_some(), "{name} is gone"));
    }

    let [old_rows, new_rows] = [&old, &new].map(|file| file["results"].as_array().unwrap());
    assert_eq!(old_rows.len(), new_rows.len());
    for (old, new) in old_rows.iter().zip(new_rows) {
        // The vector instructions depend on the machine.
        for (name, value) in fields(&old["config"]).filter(|(name, _)| *name != "simd") {
            assert_eq!(&new["config"][name], value, "{name} of {}", old["workload"]);
        }
        for (name, _) in fields(&old["metrics"]).filter(|(name, _)| *name != STAND_IN) {
            assert!(new["metrics"].get(name).is_some(), "{name} of {} is gone", old["workload"]);
        }
        // The release's monotone limiter left the tracer's range, so those answers had to change.
        if old["workload"] == "advect" {
            assert!(old["metrics"]["min"].as_f64() < Some(-1e-3), "{old}");
            assert!(new["metrics"]["min"].as_f64() > Some(-1e-9), "{new}");
            continue;
        }
        if old["workload"] == "pop" {
            continue;
        }
        for name in ["energy", "enstrophy", "height_min", "l2_error", "max", "iterations"] {
            let Some(before) = old["metrics"][name].as_f64() else { continue };
            let now = new["metrics"][name].as_f64().unwrap();
            assert!((now / before - 1.0).abs() < 1e-11, "{name} was {before} and is {now}");
        }
    }

    let header = |name| text(&sandbox, name).lines().next().unwrap().to_string();
    let (old, new) = (header("study.csv"), header("new.csv"));
    for column in old.split(',').filter(|column| *column != STAND_IN) {
        assert!(new.split(',').any(|name| name == column), "the column {column} is gone");
    }

    let compared = sandbox.run("compare study.json new.json --threshold 1e15%");
    assert!(compared.stdout.contains("9 unchanged"), "{compared:?}");
}

#[test]
fn a_result_file_is_resumed_and_reported() {
    let sandbox = with_old_files();
    let before = sandbox.json("study.json");
    sandbox.run("run study.toml --ranks 2 --json study.json --resume-sweep").ok();
    let after = sandbox.json("study.json");
    for row in 0..before["results"].as_array().unwrap().len() {
        assert_eq!(after["results"][row]["seconds"], before["results"][row]["seconds"]);
    }
    sandbox.run("report study.json --output page.html").ok();
    assert!(text(&sandbox, "page.html").contains("williamson5"));
}

#[test]
fn a_saved_choice_runs() {
    let rows = with_old_files().results("run tuned.toml --ranks 2");
    assert_eq!([&rows[0]["status"], &rows[0]["config"]["fft"]], ["ok", "srtrans"]);
}
