//! Model output and checkpoints that release 0.1 wrote.

use super::files::read;
use crate::common::Sandbox;
use crate::compatibility::with_old_files;

const MODEL: &str = "pstswm --problem T5L2 --case williamson5 --dt 1200 --output-every 2h";

#[track_caller]
fn assert_same_values(dir: &Sandbox, [old, new]: [&str; 2], variables: &[&str]) {
    for name in variables {
        let (old, new) = (read(dir, old, name), read(dir, new, name));
        let largest = old.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        assert_eq!(old.len(), new.len(), "{name}");
        assert!(
            old.iter().zip(new).all(|(old, new)| (old - new).abs() <= 1e-10 * largest),
            "{name}"
        );
    }
}

#[test]
fn a_checkpoint_continues_its_output() {
    let dir = with_old_files();
    dir.run("pstswm --restart model.ckpt --steps 12 --output model.nc --output-every 2h --ranks 2")
        .ok();
    dir.run(&format!("{MODEL} --steps 12 --output new.nc")).ok();
    let variables = ["time", "lat", "lon", "u", "v", "h", "vorticity", "divergence", "orography"];
    assert_same_values(&dir, ["model.nc", "new.nc"], &variables);
}

#[test]
fn output_starts_a_run() {
    let dir = with_old_files();
    dir.run(&format!("{MODEL} --steps 6 --output new.nc")).ok();
    for (from, to) in [("model.nc", "a.nc"), ("new.nc", "b.nc")] {
        let start = format!("--initial {from} --time-index 1 --steps 0 --output {to}");
        dir.run(&format!("pstswm --problem T5L2 {start}")).ok();
    }
    assert_same_values(&dir, ["a.nc", "b.nc"], &["u", "v", "h"]);
}

#[test]
fn advect_writes_the_same_variables() {
    let dir = with_old_files();
    dir.run("advect --size 16x8x1 --steps 2 --output new.nc").ok();
    assert_same_values(&dir, ["advect.nc", "new.nc"], &["time", "lat", "lon"]);
    // The later record differs, because the release's limiter left the tracer's range.
    let [old, new] = ["advect.nc", "new.nc"].map(|file| read(&dir, file, "tracer"));
    assert_eq!(old.len(), new.len());
    assert!(old.iter().zip(&new).take(16 * 8).all(|(old, new)| (old - new).abs() < 1e-10));
}
