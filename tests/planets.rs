//! The models on planets other than Earth.

use crate::common::Sandbox;

const MARS: &str = "--radius 3.3895e6 --rotation 7.088e-5 --gravity 3.71";

#[test]
fn the_steady_jets_stay_steady_on_mars() {
    for model in ["fvcore --size 48x25x8", "ccm --problem T21L8"] {
        let rows = Sandbox::new().results(&format!("{model} --case jw-steady --days 2 {MARS}"));
        let metric = |name: &str| rows[0]["metrics"][name].as_f64().unwrap();
        assert!(metric("wind_max") < 40.0 && metric("ps_min") > 997.0, "{}", rows[0]["metrics"]);
    }
}

#[test]
fn the_default_step_is_stable_under_a_strong_gravity() {
    let run = "fvcore --size 48x25 --case williamson5,williamson6,galewsky --gravity 60";
    assert!(Sandbox::new().results(run).iter().all(|row| row["status"] == "ok"));
}

#[test]
fn a_case_that_a_planet_cannot_have_is_skipped_with_its_cause() {
    let dir = Sandbox::new();
    let rows = dir.results("pstswm --problem T5 --steps 1 --case all --rotation 0");
    let skipped: Vec<_> = rows.iter().filter(|row| row["status"] != "ok").collect();
    assert!(skipped.len() == 1 && skipped[0]["config"]["case"] == "williamson4", "{skipped:?}");
    for model in ["pstswm --problem T10", "fvcore --size 24x13"] {
        dir.run(&format!("{model} --case williamson5 --gravity 1")).refused("a gravity");
    }
    dir.run("ccm --problem T5L2 --radius 7e7 --rotation 1.8e-4").refused("statically unstable");
}
