//! The workloads `fft3d` and `gyro`, through the binary.

use serde_json::Value;

use crate::common::Sandbox;

const SMALL: &str = "gyro --size 4x10x4x2x6";

/// The checksum that all rows share. All must have run.
#[track_caller]
fn one_checksum(rows: &[Value]) -> Value {
    let checksum = &rows[0]["metrics"]["checksum"];
    let is_alike = |row: &Value| row["status"] == "ok" && row["metrics"]["checksum"] == *checksum;
    assert!(checksum.is_string() && rows.iter().all(is_alike), "{rows:?}");
    checksum.clone()
}

#[test]
fn fft3d_makes_round_trips_in_both_precisions_on_every_process_grid() {
    let sandbox = Sandbox::new();
    let sweep = "--process-grid all --precision f64,f32 --spectrum all --samples 1";
    let rows = sandbox.results(&format!("fft3d --size 9x7x10 --ranks 2 {sweep}"));
    assert_eq!(rows.len(), 8);
    for row in rows {
        let error = row["metrics"]["roundtrip_error"].as_f64().unwrap();
        let rounding = if row["config"]["precision"] == "f32" { 1e-8..2e-6 } else { 1e-17..4e-15 };
        assert!(rounding.contains(&error), "{row}");
    }
    sandbox.run("fft3d --size 8x8").refused("is not NXxNYxNZ");
    let crowded = sandbox.run("fft3d --size 2x2x8 --ranks 5");
    assert_eq!(crowded.code, 2);
    assert!((crowded.stdout + &crowded.stderr).contains("cannot be cut for 5 ranks"));
}

#[test]
fn gyro_makes_six_redistributions_and_keeps_its_checksum_on_every_method() {
    let sandbox = Sandbox::new();
    let alone = sandbox.results(&format!("{SMALL} --steps 3"));
    let sweep = "--ranks 2 --process-grid all --threads 1,2 --transport shared,rma:fence";
    let rows = sandbox.results(&format!("{SMALL} --steps 3 {sweep}"));
    assert_eq!((rows.len(), one_checksum(&rows)), (8, one_checksum(&alone)));
    assert!(rows.iter().all(|row| row["metrics"]["redistributions"] == 6));
    assert_eq!(rows[0]["metrics"].get("days"), None);
}

#[cfg(feature = "mpi")]
#[test]
fn gyro_has_the_same_checksum_with_the_collectives_of_mpi() {
    let sandbox = Sandbox::new();
    let command = format!("{SMALL} --steps 3 --process-grid all --algorithm all --json - -q");
    let alone = sandbox.results(&format!("{SMALL} --steps 3"));
    assert_eq!(one_checksum(&sandbox.mpirun(2, &command).ok().results()), one_checksum(&alone));
}

#[cfg(feature = "netcdf")]
#[test]
fn a_restart_of_gyro_continues_its_time_series() {
    let sandbox = Sandbox::new();
    let first = format!("{SMALL} --dt 0.005 --output-every 0.02");
    let whole = sandbox.results(&format!("{first} --time 0.1 --output whole.nc"));
    sandbox.results(&format!("{first} --time 0.05 --output parts.nc --checkpoint a.ckpt"));
    let rest = sandbox.results("gyro --restart a.ckpt --time 0.1 --output parts.nc --ranks 2");
    assert_eq!(one_checksum(&rest), one_checksum(&whole));

    let series = |file: &str, name: &str| {
        let file = netcdf::open(sandbox.path(file)).unwrap();
        let variable = file.variable(name).unwrap();
        assert_eq!(variable.dimensions().len(), 1, "{name} depends only on the time");
        variable.get_values::<f64, _>(..).unwrap()
    };
    for name in ["time", "heat_flux", "free_energy"] {
        let values = series("whole.nc", name);
        assert_eq!((values.len(), &values), (6, &series("parts.nc", name)));
        assert_eq!(whole[0]["metrics"][name], values[5]);
    }
    sandbox.run("gyro --restart a.ckpt --time 1 --shear 1").refused("with shear 0.796 and not 1");
}

#[test]
fn gyro_reports_a_linear_mode_and_says_when_it_is_too_early() {
    let rows = Sandbox::new().results("gyro --case linear --size 1x3x8x8x20 --time 1,50");
    assert!(rows[0]["notes"].to_string().contains("no mode stands out"), "{}", rows[0]);
    assert!(!rows[1]["notes"].to_string().contains("no mode"), "{}", rows[1]);
    for (name, expected) in [("growth_rate", 0.240), ("frequency", 0.721)] {
        assert!((rows[1]["metrics"][name].as_f64().unwrap() / expected - 1.0).abs() < 0.03);
    }
}

#[test]
fn gyro_refuses_a_long_step_and_too_many_ranks() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{SMALL} --ranks 2 --dt 1")).refused("a step of 1 is not stable");
    sandbox.run(&format!("{SMALL} --ranks 9")).refused("cannot be cut for 9 ranks");
    sandbox.run(&format!("{SMALL} --shape b1-std")).refused("give only one of them");
}
