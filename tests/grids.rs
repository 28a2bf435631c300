//! The workloads on structured grids: `halo`, `ghost`, `advect` and `pop`.

use serde_json::Value;

use crate::common::Sandbox;

#[track_caller]
fn metric(row: &Value, name: &str) -> f64 {
    row["metrics"][name].as_f64().unwrap_or_else(|| panic!("no {name} in {row}"))
}

/// The rows that ran. None may have failed.
#[track_caller]
fn ran(rows: Vec<Value>) -> Vec<Value> {
    assert!(rows.iter().all(|row| row["status"] != "failed"), "{rows:?}");
    rows.into_iter().filter(|row| row["status"] == "ok").collect()
}

#[track_caller]
fn assert_one_checksum(rows: &[Value], count: usize) {
    let checksums: Vec<_> = rows.iter().map(|row| row["metrics"]["checksum"].as_str()).collect();
    assert_eq!(checksums, vec![Some(checksums[0].unwrap()); count]);
}

#[test]
fn halo_sends_three_rows_and_three_columns() {
    let sweep =
        "halo --ranks 4 --words 1,50 --process-grid all --buffers rewrite,reuse --samples 1";
    let rows = ran(Sandbox::new().results(sweep));
    assert_eq!(rows.len(), 12);
    for row in rows {
        // Along a direction of one rank, the edges stay at home.
        let directions = if row["config"]["process-grid"] == "2x2" { 2.0 } else { 1.0 };
        let words = row["config"]["words"].as_f64().unwrap();
        assert_eq!(metric(&row, "messages"), 2.0 * directions);
        assert_eq!(metric(&row, "bytes_sent"), 8.0 * 3.0 * words * directions);
    }
}

#[test]
fn ghost_sends_all_fields_in_one_message_to_each_neighbour() {
    let sandbox = Sandbox::new();
    let ghost = "ghost --size 20x13x5 --fields 3 --width 2 --iterations 7 --samples 2";
    let rows = ran(sandbox.results(&format!("{ghost} --ranks 3 --buffers rewrite,reuse")));
    assert_eq!(rows.len(), 2);
    for row in rows {
        // Each message ends with a word that says whether the sender's arrays were right.
        assert_eq!(metric(&row, "messages"), 2.0);
        assert_eq!(metric(&row, "bytes_sent"), f64::from(2 * 8 * (3 * 5 * 2 * 20 + 1)));
        let update = row["seconds"]["median"].as_f64().unwrap();
        assert!((metric(&row, "wall_seconds") / update - 7.0).abs() < 1e-9);
    }
    assert_eq!(ran(sandbox.results(&format!("{ghost} --ranks 4 --process-grid all"))).len(), 3);
}

#[test]
fn a_grid_that_does_not_fit_is_skipped_and_the_default_is_one_that_does() {
    let sandbox = Sandbox::new();
    let ghost = "ghost --ranks 4 --size 16x8 --iterations 2 --samples 1";
    assert_eq!(sandbox.results(ghost)[0]["config"]["process-grid"], "2x2");
    let rows = sandbox.results(&format!("{ghost} --process-grid 1x4,4x1"));
    assert_eq!([&rows[0]["status"], &rows[1]["status"]], ["skipped", "ok"]);
    assert!(rows[0]["reason"].as_str().unwrap().contains("wider than a neighbour's share"));
    let rows = sandbox.results("advect --ranks 2 --size 16x8 --process-grid all");
    assert!(rows[1]["reason"].as_str().unwrap().contains("divides only the latitudes"), "{rows:?}");
}

#[test]
fn advect_carries_the_bell_over_the_poles() {
    let rows = Sandbox::new().results("advect --ranks 2 --limiter all");
    for (row, limit) in rows.iter().zip([0.10, 0.08]) {
        assert_eq!([&row["config"]["steps"], &row["config"]["steps-per-period"]], [256, 256]);
        assert!(metric(row, "l2_error") < limit && metric(row, "mass_change").abs() < 1e-13);
    }
    assert!(metric(&rows[0], "min") > -5.0 && metric(&rows[0], "max") < 1005.0);
    assert!(metric(&rows[1], "min") < -5.0);
}

const ADVECT: &str = "advect --size 38x23x3 --case slotted-cylinder --steps 20 --samples 2";
const POP: &str = "pop --size 22x17x3 --steps 2 --tolerance 1e-3";

#[test]
fn checksums_depend_on_the_problem_alone() {
    let sandbox = Sandbox::new();
    let methods = "--ranks 4 --threads 1,2 --transport shared,p2p:rsend --process-grid all";
    for (problem, count) in [(ADVECT, 5), (POP, 13)] {
        let rows = [sandbox.results(problem), sandbox.results(&format!("{problem} {methods}"))];
        assert_one_checksum(&ran(rows.concat()), count);
        let other = sandbox.results(&problem.replace("--steps 2", "--steps 1"));
        assert_ne!(other[0]["metrics"]["checksum"], rows[0][0]["metrics"]["checksum"]);
    }
}

#[test]
fn pop_reaches_its_tolerance_with_every_solver_and_sum() {
    let sweep = "pop --ranks 3 --size 40x30x4 --steps 1 --solver all --sum all";
    let rows = ran(Sandbox::new().results(sweep));
    assert_eq!(rows.len(), 10);
    for row in rows {
        assert!(metric(&row, "residual") <= 1e-10 && metric(&row, "heat_change").abs() < 1e-15);
        assert!(metric(&row, "iterations") > 10.0);
        assert!(
            metric(&row, "baroclinic_seconds") > 0.0 && metric(&row, "barotropic_seconds") > 0.0
        );
    }
}

#[test]
fn advect_shortens_its_default_step_to_end_on_time() {
    let row = &Sandbox::new().results("advect --size 16x8 --days 1")[0];
    assert_eq!((&row["config"]["steps-per-period"], metric(row, "days")), (&36.into(), 1.0));
}

#[test]
fn bad_settings_are_refused() {
    let sandbox = Sandbox::new();
    for (arguments, text) in [
        ("advect --steps-per-period 128", "at least 160 steps per period"),
        ("advect --size 9x8", "needs an even number"),
        ("advect --output-every 6h", "it needs --output"),
        ("advect --size 128", "is not a size"),
        ("advect --ranks 3 --size 16x8", "wider than a neighbour's share"),
        ("ghost --size 16000000x16000000x16000000", "of memory"),
        ("ghost --width 0", "width"),
        ("halo --words 1e9", "too large"),
    ] {
        sandbox.run(arguments).refused(text);
    }
}

#[cfg(feature = "netcdf")]
#[test]
fn advect_writes_the_same_records_and_map_on_any_ranks() {
    let sandbox = Sandbox::new();
    let advect = "advect --size 48x24x2 --alpha 0 --steps 60 --output-every 3d";
    let row = sandbox.results(&format!("{advect} --output one.nc --plot one.png")).remove(0);
    sandbox.results(&format!("{advect} --ranks 3 --output three.nc --plot three.png"));
    assert!(sandbox.read("one.png").starts_with(b"\x89PNG"));
    assert_eq!(sandbox.read("one.png"), sandbox.read("three.png"));
    let values = |file: &str, name: &str| -> Vec<f64> {
        let file = netcdf::open(sandbox.path(file)).unwrap();
        file.variable(name).unwrap().get_values(..).unwrap()
    };
    let (tracer, times) = (values("three.nc", "tracer"), values("three.nc", "time"));
    assert_eq!(tracer, values("one.nc", "tracer"));
    assert_eq!(
        times.iter().map(|time| 3.0 * time / times[1]).collect::<Vec<_>>(),
        [0., 3., 6., 7.5]
    );

    // The bell starts at 270E on the equator, and goes 30 degrees east in a day.
    let (lon, lat) = (values("three.nc", "lon"), values("three.nc", "lat"));
    let peaks = tracer.chunks(2 * 24 * 48).zip([270.0, 0.0, 90.0, 135.0]).map(|(record, east)| {
        let peak = (0..record.len()).max_by(|&a, &b| record[a].total_cmp(&record[b])).unwrap();
        assert!(((lon[peak % 48] - east + 540.0) % 360.0 - 180.0).abs() < 7.5);
        assert!(lat[peak / 48 % 24].abs() < 7.5);
        record[peak]
    });
    assert_eq!(peaks.collect::<Vec<_>>()[3], metric(&row, "max"));
}

#[cfg(feature = "mpi")]
mod mpi {
    use commlayer::TransportKind;

    use super::*;

    fn results(sandbox: &Sandbox, ranks: usize, arguments: &str) -> Vec<Value> {
        ran(sandbox.mpirun(ranks, &format!("{arguments} --json - --quiet")).ok().results())
    }

    #[test]
    fn every_workload_is_right_on_every_transport() {
        let (sandbox, transports) = (Sandbox::new(), TransportKind::ALL.len());
        let everywhere = |problem| results(&sandbox, 2, &format!("{problem} --transport all"));
        for problem in
            ["halo --words 9 --samples 1", "ghost --size 16x9x2 --iterations 5 --samples 1"]
        {
            assert_eq!(everywhere(problem).len(), transports);
        }
        for problem in [ADVECT, POP] {
            let rows = [sandbox.results(problem), everywhere(problem)].concat();
            assert_one_checksum(&rows, 1 + transports);
        }
    }

    /// The pauses are sleeps, so a busy machine can only add to them.
    #[test]
    fn a_fence_makes_every_rank_wait_for_every_pause() {
        if !commlayer::testing::oversubscribes_well() {
            return eprintln!("not run: this MPI cannot share the cores among 8 ranks");
        }
        let ghost = "ghost --size 144x91x2 --imbalance 50ms --iterations 16 --samples 3 \
                     --transport rma:fence";
        let rows = results(&Sandbox::new(), 8, ghost);
        assert!(metric(&rows[0], "pauses") > 15.0, "{rows:?}");
    }
}
