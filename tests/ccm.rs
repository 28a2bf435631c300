//! The spectral atmosphere, through the binary.

use serde_json::Value;

use crate::common::Sandbox;

const SMALL: &str = "ccm --problem T7L3 --tracers 2 --physics radiation";

/// The checksum that all rows with the status `ok` share, and how many they are.
#[track_caller]
fn one_checksum(rows: &[Value]) -> (Value, usize) {
    let ran: Vec<_> = rows.iter().filter(|row| row["status"] == "ok").collect();
    let checksum = &ran[0]["metrics"]["checksum"];
    assert!(checksum.is_string() && ran.iter().all(|row| row["metrics"]["checksum"] == *checksum));
    (checksum.clone(), ran.len())
}

#[test]
fn a_record_has_the_reference_values_and_the_defaults() {
    let sandbox = Sandbox::new();
    let row = &sandbox.results("ccm --problem T21L8 --dt 1800 --del4 1e17 --steps 1")[0];
    let metric = |name: &str| row["metrics"][name].as_f64().unwrap();
    assert!((metric("ps_min") - 999.0708735).abs() < 1e-7);
    assert!((metric("energy") - 2.615215966e9).abs() < 1.0);
    assert!(
        metric("q_min") > 0.0 && metric("q_max") < 0.02 && metric("tracer_mass_change") < 1e-15
    );
    let config = &sandbox.results("ccm --problem T42L2 --tracers 0 --steps 0")[0]["config"];
    assert_eq!(
        ["dt", "asselin", "del4"].map(|name| config[name].as_f64().unwrap()),
        [1200.0, 0.05, 1e16]
    );
}

#[test]
fn a_restart_on_another_process_grid_changes_no_bit() {
    let sandbox = Sandbox::new();
    let whole = sandbox.results(&format!("{SMALL} --steps 7"));
    // Step 4 lies between two calls of the radiation.
    sandbox.results(&format!("{SMALL} --steps 4 --ranks 2 --process-grid 2x1 --checkpoint a.ckpt"));
    let rest = sandbox
        .results("ccm --restart a.ckpt --steps 7 --ranks 6 --process-grid 3x2 --plot ps.png");
    assert_eq!(one_checksum(&rest), one_checksum(&whole));
    assert!(sandbox.read("ps.png").starts_with(b"\x89PNG"));
    sandbox.run("ccm --restart a.ckpt --steps 7 --tracers 1").refused("with tracers 2 and not 1");
}

#[test]
fn every_sample_has_its_share_of_the_radiation() {
    let row = &Sandbox::new().results(&format!("{SMALL} --steps 13 --radiation-every 4"))[0];
    // After the warm-up there is room for three periods, or for two with steps to lead in.
    assert!((2..=3).contains(&row["seconds"]["samples"].as_array().unwrap().len()));
    for phase in ["tracers", "radiation", "legendre", "fft"] {
        assert!(row["metrics"]["phase_seconds"][phase].as_f64().unwrap() > 0.0, "{phase}");
    }
}

#[test]
fn what_cannot_run_says_why() {
    let sandbox = Sandbox::new();
    sandbox.run("ccm --problem T21").refused("2 to 256 levels");
    let rows = sandbox
        .results(&format!("{SMALL} --steps 1 --ranks 2 --process-grid 2x1 --fft srtrans,dfft"));
    assert_eq!([&rows[0]["status"], &rows[1]["status"]], ["skipped", "ok"]);
    for (settings, cause) in
        [("--max-wind 20", "above max-wind"), ("--tracers 0 --dt 40000", "blew up")]
    {
        let run = sandbox.run(&format!("ccm --problem T10L3 --steps 40 --ranks 3 {settings}"));
        let said = format!("{}{}", run.stdout, run.stderr);
        assert_eq!((run.code, said.matches(cause).count()), (1, 1), "{said}");
    }
}

#[cfg(feature = "netcdf")]
#[test]
fn the_output_has_every_field_with_the_top_level_first() {
    let sandbox = Sandbox::new();
    let row = &sandbox
        .results(&format!("{SMALL} --steps 2 --ranks 4 --process-grid 2x2 --output a.nc"))[0];
    let file = netcdf::open(sandbox.path("a.nc")).unwrap();
    let read = |name| file.variable(name).unwrap().get_values::<f64, _>(..).unwrap();
    let points = 24 * 12;
    assert_eq!(["u", "v", "t", "q", "q1"].map(|name| read(name).len()), [2 * 3 * points; 5]);
    assert_eq!(read("orography").len(), points);
    let lowest = read("ps")[points..].iter().copied().fold(f64::MAX, f64::min);
    assert_eq!(lowest / 100.0, row["metrics"]["ps_min"].as_f64().unwrap());
    assert!((read("q")[2 * points] / read("q")[0] - 125.0).abs() < 1e-10);
}

#[cfg(feature = "mpi")]
#[test]
fn mpi_transports_and_balances_give_the_serial_bits() {
    let sandbox = Sandbox::new();
    let (serial, _) = one_checksum(&sandbox.results(&format!("{SMALL} --steps 2")));
    let sweep = "--process-grid 2x2 --transport p2p:sendrecv,rma:signal,shared --balance all";
    let rows =
        sandbox.mpirun(4, &format!("{SMALL} --steps 2 {sweep} --json - --quiet")).ok().results();
    assert_eq!(one_checksum(&rows), (serial, 6));
}

#[test]
fn a_run_with_radiation_takes_all_its_steps_however_it_is_sampled() {
    let sandbox = Sandbox::new();
    let run = |samples| {
        let command = "ccm --problem T5L2 --ranks 1 --physics radiation --steps 21 --dt 1200";
        sandbox.results(&format!("{command} --samples {samples}")).remove(0)["metrics"].take()
    };
    let (three, one) = (run(3), run(1));
    assert_eq!(three["days"], 21.0 * 1200.0 / 86400.0);
    assert_eq!(three["checksum"], one["checksum"]);
}
