//! The `pstswm` and `transform` commands.

use serde_json::Value;

use crate::common::Sandbox;

const BLOW_UP: &str = "pstswm --problem T21 --case galewsky --dt 20000 --days 300";

fn metric(row: &Value, name: &str) -> f64 {
    row["metrics"][name].as_f64().unwrap_or_else(|| panic!("no {name} in {row}"))
}

fn assert_one_checksum(rows: &[Value]) {
    let checksum = |row: &Value| row["metrics"]["checksum"].as_str().map(str::to_owned);
    assert!(
        rows.iter().all(|row| checksum(row).is_some() && checksum(row) == checksum(&rows[0])),
        "{rows:?}"
    );
}

fn check_benchmark(row: &Value) {
    assert_eq!((&row["config"]["dt"], &row["config"]["steps"]), (&2400.into(), &180.into()));
    assert!(metric(row, "l2_error") < 1e-12);
    assert_eq!(metric(row, "days"), 5.0);
    let seconds = row["seconds"]["median"].as_f64().unwrap();
    assert!((metric(row, "days_per_day") * seconds / 2400.0 - 1.0).abs() < 1e-9);
    assert!((metric(row, "mflops") * seconds / (16.0 * 4.129859) - 1.0).abs() < 1e-9);
    assert!(metric(row, "messages") > 0.0 && metric(row, "bytes_sent") > 0.0);
    for phase in ["fft", "legendre", "grid", "pack", "wait"] {
        assert!(row["metrics"]["phase_seconds"][phase].as_f64() > Some(0.0), "{phase} in {row}");
    }
}

#[test]
fn the_papers_benchmark_is_exact_on_four_ranks() {
    check_benchmark(&Sandbox::new().results("pstswm --problem T42L16 --days 5 --ranks 4")[0]);
}

#[cfg(feature = "mpi")]
#[test]
fn the_papers_benchmark_is_exact_under_mpirun() {
    check_benchmark(
        &Sandbox::new().mpirun(2, "pstswm --problem T42L16 --days 5 --json -").ok().results()[0],
    );
}

#[cfg(feature = "mpi")]
#[test]
fn every_mpi_transport_gives_one_checksum() {
    let sweep = "pstswm --problem T21L3 --case williamson5 --steps 4 --process-grid all --transport all --json -";
    let rows = Sandbox::new().mpirun(2, sweep).ok().results();
    assert_eq!(rows.len(), 2 * commlayer::TransportKind::ALL.len());
    assert_one_checksum(&rows);
}

#[test]
fn transposes_give_one_checksum_on_any_grid_threads_and_batch() {
    let dir = Sandbox::new();
    let run = "pstswm --problem T21L3 --case galewsky --steps 5";
    let sweep =
        "--ranks 4 --process-grid all --threads 1,2 --batch 1,3 --fft srtrans,double-alltoallv";
    let rows = [dir.results(run), dir.results(&format!("{run} {sweep}"))].concat();
    assert_eq!(rows.len(), 1 + 2 * 2 * (1 + 2 + 2));
    assert_one_checksum(&rows);
}

#[test]
fn case_5_matches_stswm() {
    let run = "pstswm --problem T42 --case williamson5 --dt 900 --asselin 0 --del4 0 --steps 24 --ranks 2";
    let row = &Sandbox::new().results(run)[0];
    assert!((metric(row, "mean_depth") - 5619.934569).abs() < 1.5e-6);
    assert!((metric(row, "energy") - 1.569075311e8).abs() < 0.15);
    assert!((metric(row, "enstrophy") - 7.204477303e-13).abs() < 1.5e-22);
    assert!(row["metrics"].get("l2_error").is_none());
}

#[test]
fn every_case_records_its_defaults_and_only_its_own_parameters() {
    let rows = Sandbox::new().results("pstswm --problem T21 --case all --alpha 0,30 --days 0.5");
    assert_eq!(rows.len(), 4 * 2 + 4);
    for row in &rows {
        let config = &row["config"];
        assert!(
            ["dt", "asselin", "del2", "del4"].iter().all(|name| config[name].is_number()),
            "{config}"
        );
        assert_eq!(config["perturbation"].is_number(), config["case"] == "galewsky");
        let is_exact = config["alpha"].is_number() || config["case"] == "williamson4";
        assert_eq!(is_exact, row["metrics"]["l2_error"].is_number());
        assert_eq!(metric(row, "days"), 0.5);
    }
}

#[test]
fn a_report_draws_the_kinetic_energy_spectrum() {
    let dir = Sandbox::new();
    dir.run("pstswm --problem T10L2 --case williamson2,galewsky --steps 1 --ranks 2 --json a.json")
        .ok();
    // Solid rotation at u0 has the energy u0^2 / 3, all of degree 1.
    let spectrum = &dir.json("a.json")["results"][0]["metrics"]["kinetic_energy_spectrum"];
    let u0 = std::f64::consts::TAU * spectral::EARTH_RADIUS / (12.0 * 86_400.0);
    for n in 0..=10 {
        let exact = if n == 1 { u0 * u0 / 3.0 } else { 0.0 };
        assert!((spectrum[n].as_f64().unwrap() - exact).abs() < 1e-9, "{spectrum}");
    }
    let page = dir.run("report a.json -o -").ok().stdout;
    assert!(page.contains("Kinetic energy spectrum") && page.contains(" 1: 4.97e2"), "{page}");
}

#[test]
fn a_default_step_shrinks_to_end_on_time() {
    let row = &Sandbox::new().results("pstswm --problem T5 --days 0.1")[0];
    assert_eq!((&row["config"]["dt"], &row["config"]["steps"]), (&2160.into(), &4.into()));
}

#[test]
fn days_that_equal_the_default_get_no_note() {
    let run = Sandbox::new().run("pstswm --problem T5 --days 1").ok();
    assert!(!run.stderr.contains("note"), "{run:?}");
}

#[test]
fn combinations_that_do_the_same_thing_run_once() {
    let dir = Sandbox::new();
    let count =
        |sweep: &str| dir.results(&format!("transform --problem T10L2 --samples 1 {sweep}")).len();
    assert_eq!(
        count("--fft all --legendre all --transport persistent,shared --overlap all --mapping all"),
        1
    );
    assert_eq!(count("--ranks 2 --process-grid 1x2 --fft all --batch 2,8"), 1);
    assert_eq!(count("--ranks 2 --legendre alltoallv,allreduce --transport persistent,shared"), 2);
    assert_eq!(
        count("--ranks 2 --transport persistent,shared --legendre-transport p2p:isend,shared"),
        2
    );
    assert_eq!(count("--ranks 4 --process-grid 2x2 --algorithm all"), 2);
}

#[test]
fn round_trips_are_right_with_every_algorithm() {
    let dir = Sandbox::new();
    for (sweep, count) in [("2x1 --fft all", 9), ("1x2 --legendre all", 10)] {
        let rows = dir.results(&format!(
            "transform --problem T21L3 --samples 1 --ranks 2 --process-grid {sweep}"
        ));
        assert_eq!(rows.len(), count);
        assert!(
            rows.iter().all(|row| (1e-17..1e-13).contains(&metric(row, "roundtrip_error"))),
            "{rows:?}"
        );
    }
}

#[test]
fn transform_runs_on_every_grid_in_both_precisions() {
    let dir = Sandbox::new();
    let grids = "T11L2,T11L2@O12,T20@O12,T10@H6,T11@R24x13";
    let rows =
        dir.results(&format!("transform --problem {grids} --precision all --ranks 2 --samples 1"));
    assert_eq!(rows.len(), 10);
    for row in &rows {
        let most = if row["config"]["precision"] == "f32" { 1e-5 } else { 1e-13 };
        assert!(metric(row, "adjoint_error") < most, "{row}");
    }
    let rows = dir.results("transform --problem T10@H6,T10@O12 --iterations 0,3 --samples 1");
    let errors: Vec<_> = rows.iter().map(|row| metric(row, "roundtrip_error")).collect();
    assert!(errors.len() == 3 && errors[0] > 100.0 * errors[1] && errors[2] < 1e-13, "{errors:?}");
}

#[test]
fn each_instruction_set_runs_or_is_skipped() {
    let rows = Sandbox::new().results("pstswm --problem T21L2 --steps 5 --simd all");
    assert_eq!(rows.len(), spectral::Simd::ALL.len());
    for row in &rows {
        let simd: spectral::Simd = row["config"]["simd"].as_str().unwrap().parse().unwrap();
        if simd.is_available() {
            assert!(metric(row, "l2_error") < 1e-12, "{row}");
        } else {
            assert!(row["reason"].as_str().unwrap().contains(&format!("no {simd}")), "{row}");
        }
    }
}

#[test]
fn what_cannot_run_is_refused_before_any_work() {
    let dir = Sandbox::new();
    for (arguments, cause) in [
        ("--days 1 --steps 3", "not both"),
        ("--algorithm DTH --legendre ringsum", "either algorithm or those two"),
        ("--case williamson7", "williamson7"),
        ("--case williamson4 --rotation 0", "give a rotation other than 0"),
        ("--radius 0", "radius"),
        ("--dayz 3", "unexpected argument"),
        ("--asselin 3", "asselin"),
        ("--days 1e300", "days"),
        ("--checkpoint-every 6h", "needs --checkpoint"),
        ("--level 300hPa", "needs --initial"),
        ("--problem T2047L4000", "memory"),
        ("--problem T1 --ranks 7", "T1L1"),
        ("--ranks 3 --process-grid 3x1 --fft dfft", "power of two"),
    ] {
        dir.run(&format!("pstswm {arguments}")).refused(cause);
    }
    let sweep = "--ranks 5 --problem T1,T10,T2047L4000 --process-grid 5x1,2x2 --fft dfft,srtrans";
    let rows = dir.results(&format!("pstswm --steps 1 {sweep}"));
    let count = |status: &str| rows.iter().filter(|row| row["status"] == status).count();
    assert_eq!([count("ok"), count("skipped")], [1, 11]);
}

#[cfg(feature = "mpi")]
#[test]
fn mpi_ranks_refuse_and_fail_with_one_message() {
    let dir = Sandbox::new();
    for (arguments, cause) in [
        ("--legendre halfsun", "did you mean `halfsum`"),
        ("--process-grid 2x2", "needs 4 ranks"),
        ("--problem T2047L4000", "of memory"),
    ] {
        dir.mpirun(2, &format!("pstswm {arguments}")).refused(cause);
    }
    let run = dir.mpirun(2, BLOW_UP);
    let said = format!("{}{}", run.stdout, run.stderr);
    assert_eq!((run.code, said.matches("blew up at step").count()), (1, 1), "{said}");
}

#[test]
fn a_blow_up_names_its_step_and_the_way_out() {
    let run = Sandbox::new().run(&format!("{BLOW_UP} --ranks 2 --json -"));
    let reason = run.results()[0]["reason"].as_str().unwrap().to_owned();
    assert_eq!(run.code, 1);
    assert!(reason.contains("blew up at step") && reason.contains("smaller dt"), "{reason}");
}

#[test]
fn a_plot_is_a_png_of_the_chosen_field() {
    let dir = Sandbox::new();
    dir.run("pstswm --problem T21 --steps 1 --ranks 2 --plot h.png").ok();
    dir.run("pstswm --problem T21 --steps 1 --plot u.png --plot-field u").ok();
    let [h, u] = ["h.png", "u.png"].map(|name| std::fs::read(dir.path(name)).unwrap());
    assert!(
        h != u
            && png::Decoder::new(std::io::Cursor::new(h)).read_info().unwrap().info().width > 1000
    );
}

#[cfg(not(feature = "netcdf"))]
#[test]
fn a_build_without_netcdf_says_so() {
    let dir = Sandbox::new();
    dir.write("in.nc", b"CDF");
    dir.run("pstswm --initial in.nc").refused("--features netcdf");
    dir.run("pstswm --output out.nc").refused("--features netcdf");
}
