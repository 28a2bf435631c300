//! The records that a run leaves, however it ends.

use super::files::{Form, Variable, attribute, read};
use crate::checkpoints::{Background, wait_until, with_size_limit};
use crate::common::Sandbox;

const RUN: &str = "pstswm --problem T10L2 --case williamson5 --dt 1200";

fn hours(dir: &Sandbox, file: &str) -> Vec<f64> {
    read(dir, file, "time").into_iter().map(|seconds| seconds / 3600.0).collect()
}

#[test]
fn records_are_the_first_state_each_interval_and_the_last() {
    let dir = Sandbox::new();
    let rows = dir.results(&format!("{RUN} --steps 21 --output one.nc --output-every 3h"));
    assert_eq!(hours(&dir, "one.nc"), [0.0, 3.0, 6.0, 7.0]);
    let heights = read(&dir, "one.nc", "h");
    let highest = heights[heights.len() * 3 / 4..].iter().copied().fold(0.0, f64::max);
    assert!((highest - rows[0]["metrics"]["height_max"].as_f64().unwrap()).abs() < 1e-9);
    assert_eq!(attribute(&dir, "one.nc", "vorticity", "units"), "s-1");

    dir.run(&format!(
        "{RUN} --steps 21 --output four.nc --output-every 3h --ranks 4 --process-grid 2x2"
    ))
    .ok();
    for name in ["u", "v", "h", "vorticity", "divergence", "orography"] {
        assert!(read(&dir, "one.nc", name) == read(&dir, "four.nc", name), "{name}");
    }
    let odd = dir.run(&format!("{RUN} --steps 6 --output odd.nc --output-every 50min")).ok();
    assert!(odd.stderr.contains("does not divide output-every"), "{odd:?}");
    assert_eq!(read(&dir, "odd.nc", "time"), [0.0, 3600.0, 6000.0, 7200.0]);
}

#[test]
fn output_is_accepted_as_an_initial_state() {
    let dir = Sandbox::new();
    let first = dir.results(&format!("{RUN} --steps 9 --output out.nc"));
    let second = dir.results("pstswm --problem T10L2 --initial out.nc --time-index 1 --steps 0");
    for name in ["height_min", "height_max", "vorticity_min", "vorticity_max"] {
        let [a, b] = [&first, &second].map(|rows| rows[0]["metrics"][name].as_f64().unwrap());
        assert!((a / b - 1.0).abs() < 1e-12, "{name}: {a} and {b}");
    }
}

#[test]
fn winds_from_a_file_give_the_scaled_answer_on_a_scaled_planet() {
    let dir = Sandbox::new();
    dir.run(&format!("{RUN} --steps 0 --output in.nc")).ok();
    let run = "pstswm --problem T10L2 --initial in.nc --steps 9";
    dir.run(&format!("{run} --depth 8000 --output earth.nc")).ok();
    let planet = "--radius 3.18561e6 --rotation 1.4584e-4 --gravity 19.61232";
    dir.run(&format!("{run} --depth 4000 {planet} --output other.nc")).ok();
    for (name, factor) in [("time", 0.5), ("u", 1.0), ("vorticity", 2.0), ("h", 0.5)] {
        let [earth, other] = ["earth.nc", "other.nc"].map(|file| read(&dir, file, name));
        let size = earth.iter().copied().fold(0.0, f64::max);
        assert!(
            earth.iter().zip(other).all(|(a, b)| (factor * a - b).abs() < 1e-12 * size),
            "{name}"
        );
    }
    let file = netcdf::open(dir.path("other.nc")).unwrap();
    for (name, value) in [("radius", 3.18561e6), ("rotation", 1.4584e-4), ("gravity", 19.61232)] {
        assert_eq!(
            file.attribute(name).unwrap().value().unwrap(),
            netcdf::AttributeValue::Double(value)
        );
    }
}

#[test]
fn a_restart_appends_from_the_time_of_its_checkpoint() {
    let dir = Sandbox::new();
    let every = "--output-every 2h";
    dir.run(&format!("{RUN} --steps 24 --output straight.nc {every}")).ok();
    dir.run(&format!("{RUN} --steps 12 --output parts.nc {every} --checkpoint state")).ok();
    // The second run finds records beyond its checkpoint, as after a kill.
    for steps in [33, 24] {
        dir.run(&format!(
            "pstswm --restart state --steps {steps} --output parts.nc {every} --ranks 2"
        ))
        .ok();
    }
    assert_eq!(hours(&dir, "parts.nc"), [0.0, 2.0, 4.0, 6.0, 8.0]);
    assert!(read(&dir, "parts.nc", "u") == read(&dir, "straight.nc", "u"));

    dir.run("pstswm --restart state --steps 15 --output new.nc").ok();
    assert_eq!(hours(&dir, "new.nc"), [4.0, 5.0]);
}

#[test]
fn a_restart_leaves_the_output_of_another_simulation_alone() {
    let dir = Sandbox::new();
    let run = "pstswm --problem T10 --dt 1200";
    dir.run(&format!("{run} --steps 3 --checkpoint state")).ok();
    for other in ["--case williamson5", "--alpha 90", "--del2 1e5"] {
        dir.run(&format!("{run} {other} --steps 6 --output other.nc")).ok();
        dir.run("pstswm --restart state --steps 9 --output other.nc").refused("another simulation");
        assert_eq!(hours(&dir, "other.nc"), [0.0, 2.0]);
    }
}

/// Asserts that the file has at least `least` records, and that all are whole.
fn assert_whole_records(dir: &Sandbox, least: usize) {
    let times = read(dir, "out.nc", "time");
    assert!(times.len() >= least, "{times:?}");
    assert!(times.iter().enumerate().all(|(step, &time)| time == 1200.0 * step as f64));
    assert!(read(dir, "out.nc", "h").iter().all(|height| (4000.0..7000.0).contains(height)));
    assert!(read(dir, "out.nc", "divergence").iter().all(|value| value.abs() < 1e-4));
    dir.run(&format!("pstswm --initial out.nc --time-index {} --steps 0", times.len() - 1)).ok();
}

#[test]
fn a_killed_run_leaves_its_records_readable() {
    let dir = Sandbox::new();
    let run = Background::start(
        dir.command(&format!("{RUN} --days 10000 --output out.nc --output-every 20min")),
    );
    wait_until(|| dir.path("out.nc").metadata().is_ok_and(|file| file.len() > 300_000));
    drop(run);
    assert_whole_records(&dir, 5);
}

#[test]
fn a_full_disk_is_an_error_that_keeps_the_finished_records() {
    let dir = Sandbox::new();
    let (code, said) = with_size_limit(
        &dir,
        150_000,
        &format!("{RUN} --ranks 2 --output out.nc --output-every 20min"),
    );
    assert!(code == Some(1) && said.contains("cannot write the output out.nc"), "{said}");
    assert_whole_records(&dir, 3);
}

#[test]
fn a_run_from_files_restarts_only_as_the_simulation_that_it_was() {
    let dir = Sandbox::new();
    dir.run(&format!("{RUN} --steps 3 --output in.nc")).ok();
    let first = "pstswm --problem T10L2 --initial in.nc --orography in.nc --time-index 1";
    let straight = dir.results(&format!("{first} --steps 9"));
    dir.run(&format!("{first} --steps 3 --checkpoint state --output out.nc")).ok();
    dir.run("pstswm --restart state --steps 6 --checkpoint state --output out.nc").ok();
    let restarted = dir.results(&format!("{first} --restart state --steps 9 --output out.nc"));
    assert_eq!(restarted[0]["metrics"]["checksum"], straight[0]["metrics"]["checksum"]);
    assert_eq!(hours(&dir, "out.nc"), [0.0, 1.0, 2.0, 3.0]);
    assert_eq!(attribute(&dir, "out.nc", "time", "units"), "seconds since 2000-01-01 01:00:00");
    for (arguments, cause) in [
        ("--initial out.nc", "initial in.nc and not out.nc"),
        ("--initial in.nc --time-index 0", "time-index 1 and not 0"),
        ("--initial in.nc --level 2", "level none and not 2"),
    ] {
        dir.run(&format!("pstswm --restart state {arguments}")).refused(cause);
    }
}

#[test]
fn the_default_step_meets_every_record() {
    let dir = Sandbox::new();
    for model in
        ["fvcore --size 34x17 --case williamson2", "advect --size 20x10", "pstswm --problem T5"]
    {
        dir.run(&format!("{model} --days 0.25 --output out.nc --output-every 90min")).ok();
        assert_eq!(hours(&dir, "out.nc"), [0.0, 1.5, 3.0, 4.5, 6.0], "{model}");
    }
}

#[test]
fn a_run_in_two_parts_leaves_the_same_files() {
    let [whole, parts] = [Sandbox::new(), Sandbox::new()];
    let files = "--output out.nc --checkpoint state --steps";
    whole.run(&format!("{RUN} --output-every 2h {files} 20")).ok();
    parts.run(&format!("{RUN} --output-every 2h {files} 8")).ok();
    parts.run(&format!("pstswm --restart state {files} 20")).ok();
    for name in ["time", "h"] {
        assert!(read(&whole, "out.nc", name) == read(&parts, "out.nc", name), "{name}");
    }
    assert!(whole.read("state") == parts.read("state"));
}

#[test]
fn ground_below_the_datum_is_sea_only_on_earth() {
    let dir = Sandbox::new();
    Form::with(|form| {
        form.variables[2] = Variable { name: "topo", part: 0, scale: -30.0, ..form.variables[2] }
    })
    .write(&dir, "in.nc");
    let lowest = |planet: &str| {
        let files = "--initial in.nc --orography in.nc --output out.nc";
        dir.run(&format!("pstswm --problem T21 --steps 0 --depth 30000 {files} {planet}")).ok();
        read(&dir, "out.nc", "orography").into_iter().fold(0.0, f64::min)
    };
    assert!(lowest("") > -100.0 && lowest("--gravity 3.71") < -1000.0);
}
