//! The ocean model's cases, and its files.

use std::time::Duration;

use serde_json::Value;

use crate::common::{LIMIT, Run, Sandbox};

#[track_caller]
fn metric(row: &Value, name: &str) -> f64 {
    row["metrics"][name].as_f64().unwrap_or_else(|| panic!("no {name} in {row}"))
}

fn run(arguments: &str) -> Value {
    run_within(LIMIT, arguments)
}

fn run_within(limit: Duration, arguments: &str) -> Value {
    let sandbox = Sandbox::new();
    let command = sandbox.command(&format!("pop {arguments} --json - --quiet"));
    let row = Run::within(limit, command).ok().results().remove(0);
    assert!(metric(&row, "heat_change").abs().max(metric(&row, "salt_change").abs()) < 1e-12);
    row
}

#[track_caller]
fn assert_near(row: &Value, name: &str, exact: f64, share: f64) {
    let error = (metric(row, name) / exact - 1.0).abs();
    assert!(error < share && (metric(row, "error") - error).abs() < 2e-3, "{row}");
}

#[test]
fn level_layers_over_rough_ground_stay_at_rest() {
    let row = run("--case rest --steps 40");
    assert!(metric(&row, "speed_max") < 1e-12 && metric(&row, "days") > 0.5);
}

#[test]
fn the_seiche_has_its_period_under_any_gravity() {
    assert_near(&run("--case seiche"), "period", 10_098.0, 0.01);
    assert_near(&run("--case seiche --size 40x1x1 --gravity 3.71"), "period", 16_418.0, 0.01);
}

#[test]
fn the_cold_front_runs_at_half_the_speed_of_long_waves() {
    assert_near(&run("--case lock-exchange --size 128x1x20"), "front", 29_900.0, 0.1);
}

#[test]
fn a_coarse_gyre_has_sverdrups_transport() {
    assert_near(&run("--case gyre --size 40x20x1 --tolerance 1e-6"), "transport", -3.83, 0.03);
}

#[test]
fn a_coarse_global_ocean_is_stable_for_30_days() {
    let row = run("--size 32x24x6 --days 30 --tolerance 1e-6");
    assert!(
        (0.01..1.0).contains(&metric(&row, "speed_max")) && metric(&row, "years_per_day") > 0.0
    );
}

#[test]
#[ignore = "takes minutes"]
fn every_case_holds_at_its_own_size_and_length() {
    assert!(metric(&run("--case rest"), "speed_max") < 1e-12);
    assert_near(&run("--case lock-exchange"), "front", 29_900.0, 0.1);
    assert_near(&run("--case gyre"), "transport", -3.83, 0.03);
    assert!(metric(&run_within(Duration::from_secs(3600), "--days 30"), "speed_max") < 3.0);
}

#[test]
fn a_restart_on_other_ranks_and_blocks_gives_the_same_bits() {
    let sandbox = Sandbox::new();
    for (problem, half, steps) in
        [("--size 24x18x4", 3, 7), ("--case seiche --size 12x2x1", 60, 140)]
    {
        let whole = sandbox.results(&format!("pop {problem} --steps {steps}")).remove(0);
        sandbox.results(&format!("pop {problem} --steps {half} --block 2x2 --checkpoint c"));
        let rest =
            format!("pop --restart c --steps {steps} --ranks 3 --block 7x5 --land-blocks keep");
        let rest = sandbox.results(&rest).remove(0);
        for name in ["checksum", "heat_change", "error", "iterations"] {
            assert!(
                !whole["metrics"][name].is_null()
                    && rest["metrics"][name] == whole["metrics"][name]
            );
        }
    }
}

#[test]
fn the_longest_step_that_a_refusal_allows_is_stable() {
    let refusal = Sandbox::new().run("pop --size 32x24x6 --dt 9000").stderr;
    let longest = refusal.split("at most ").nth(1).and_then(|rest| rest.split(' ').next()).unwrap();
    let row = run(&format!("--size 32x24x6 --days 30 --tolerance 1e-6 --dt {longest}"));
    assert!(metric(&row, "speed_max") < 1.0);
}

#[test]
fn the_default_step_is_allowed_at_any_size() {
    let sizes = "--size 8x8x2,100x100x1,200x20x3,20x200x3,30x30x90";
    let rows = Sandbox::new().results(&format!("pop --case all {sizes} --steps 0"));
    assert!(rows.len() == 25 && rows.iter().all(|row| row["status"] == "ok"), "{rows:?}");
}

#[test]
fn a_report_shows_both_phases_against_the_ranks() {
    let sandbox = Sandbox::new();
    for ranks in [1, 2] {
        sandbox
            .run(&format!("pop --size 16x12x2 --steps 4 --ranks {ranks} --json {ranks}.json"))
            .ok();
    }
    sandbox.run("report 1.json 2.json --output page.html").ok();
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    assert!(page.contains("both phases against ranks") && page.contains("the baroclinic phase"));
}

#[test]
fn bad_settings_get_one_message() {
    let sandbox = Sandbox::new();
    for (arguments, text) in [
        ("--tolerance 0", "from 1e-13 to 0.1"),
        ("--size 23x17x3", "a fold needs an even number of columns, such as 24"),
        ("--size 24x18x4 --dt 9000 --ranks 2", "use a dt of at most"),
        ("--size 2x1x2", "has no sea"),
        ("--block 8", "such as 40x24"),
        ("--case gyre --rotation 0", "use --case global"),
    ] {
        sandbox.run(&format!("pop {arguments}")).refused(text);
    }
    // The first state of the lock exchange does not tell how fast its water will run.
    let run = sandbox.run("pop --case lock-exchange --size 64x1x20 --dt 900 --checkpoint c");
    let said = format!("{}{}", run.stdout, run.stderr);
    assert!(run.code == 1 && said.contains("smaller dt than 900 s"), "{run:?}");
    assert!(!sandbox.path("c").exists());
}

#[cfg(feature = "netcdf")]
mod files {
    use std::f64::consts::PI;

    use super::*;

    /// The fill value is far above any real one.
    const LAND: f64 = 1e30;

    fn values(sandbox: &Sandbox, file: &str, name: &str) -> Vec<f64> {
        let file = netcdf::open(sandbox.path(file)).unwrap();
        file.variable(name).unwrap().get_values(..).unwrap()
    }

    /// Heights on a grid of 5 degrees, from the south and from 180W.
    fn write_topography(sandbox: &Sandbox, name: &str, height: fn(f64, f64) -> f64) {
        let mut file = netcdf::create(sandbox.path(name)).unwrap();
        let lat = Vec::from_iter((0..36).map(|j| 5.0 * f64::from(j) - 87.5));
        let lon = Vec::from_iter((0..72).map(|i| 5.0 * f64::from(i) - 180.0));
        let heights = lat.iter().flat_map(|&lat| lon.iter().map(move |&lon| height(lat, lon)));
        let heights = Vec::from_iter(heights);
        file.add_dimension("lat", 36).unwrap();
        file.add_dimension("lon", 72).unwrap();
        for (name, dimensions, units, values) in [
            ("lat", &["lat"][..], "degrees_north", lat),
            ("lon", &["lon"], "degrees_east", lon),
            ("elevation", &["lat", "lon"], "m", heights),
        ] {
            let mut variable = file.add_variable::<f64>(name, dimensions).unwrap();
            variable.put_attribute("units", units).unwrap();
            variable.put_values(&values, ..).unwrap();
        }
    }

    /// One round continent, at 20N 60E.
    fn continent(lat: f64, lon: f64) -> f64 {
        let (lat, lon, middle) = (lat.to_radians(), (lon - 60.0).to_radians(), PI / 9.0);
        3000.0 * (lat.sin() * middle.sin() + lat.cos() * middle.cos() * lon.cos() - 0.7)
    }

    #[test]
    fn the_output_and_the_map_show_the_files_land_on_any_ranks() {
        let sandbox = Sandbox::new();
        write_topography(&sandbox, "one.nc", continent);
        let pop = "pop --size 48x32x8 --steps 3 --topography one.nc";
        sandbox.results(&format!("{pop} --output a.nc --plot a.svg --checkpoint c"));
        sandbox.results(&format!("{pop} --ranks 3 --block 4x4 --output b.nc --plot b.svg"));
        assert!(sandbox.read("a.svg") == sandbox.read("b.svg"));
        let map = String::from_utf8(sandbox.read("a.svg")).unwrap();
        assert!(map.matches("#968C7D").count() > 300, "a strip of land in most rows");
        let [lat, lon, area] =
            ["lat", "lon", "cell_area"].map(|name| values(&sandbox, "a.nc", name));
        let globe = 2.0 * PI * 6.37122e6_f64.powi(2) * (1.0 + 78f64.to_radians().sin());
        assert!((area.iter().sum::<f64>() / globe - 1.0).abs() < 1e-4);
        for name in ["u", "v", "temp", "salt", "ssh"] {
            let field = values(&sandbox, "a.nc", name);
            assert!(field == values(&sandbox, "b.nc", name), "{name}");
            for (at, &value) in field[field.len() / 2..][..48 * 32].iter().enumerate() {
                let height = continent(lat[at], lon[at]);
                let is_clear =
                    height.abs() > 20.0 && (height > 0.0 || !(55.0..75.0).contains(&lat[at]));
                assert!(!is_clear || (value > LAND) == (height > 0.0), "{name} {at}");
            }
        }

        write_topography(&sandbox, "other.nc", |lat, lon| continent(-lat, lon));
        sandbox.run("pop --restart c --steps 4").ok();
        sandbox.run("pop --restart c --steps 4 --topography other.nc").refused("other coasts");
        write_topography(&sandbox, "depths.nc", |lat, lon| -continent(lat, lon));
        sandbox.run("pop --size 48x32x8 --topography depths.nc").refused("no ocean floor");
    }

    /// Over a flat floor the first state and the wind do not depend on the longitude, so neither may
    /// the flow, although the grid's lines turn in the Arctic.
    #[test]
    fn the_arctic_flow_is_zonal_on_the_curved_grid() {
        let sandbox = Sandbox::new();
        write_topography(&sandbox, "flat.nc", |_, _| -4000.0);
        sandbox.results("pop --size 64x96x6 --steps 2 --dt 600 --topography flat.nc --output a.nc");
        let [lat, u] = ["lat", "u"].map(|name| values(&sandbox, "a.nc", name));
        let ring = lat.iter().zip(&u[u.len() / 2..]).filter(|(lat, _)| (79.0..81.0).contains(*lat));
        let ring = Vec::from_iter(ring.map(|(_, u)| *u));
        let mean = ring.iter().sum::<f64>() / ring.len() as f64;
        assert!(ring.len() > 40 && ring.iter().all(|u| (u / mean - 1.0).abs() < 0.3), "{ring:?}");
    }
}
