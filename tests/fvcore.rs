//! The workload `fvcore`, through the binary.

use serde_json::Value;

use crate::common::Sandbox;

const AIR: &str = "fvcore --size 24x13x3 --tracers 2 --split 3";
const WATER: &str = "fvcore --size 24x13 --case williamson2 --alpha 30";

fn metrics(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.results(arguments).remove(0)["metrics"].take()
}

#[test]
fn a_restart_on_other_ranks_goes_on_with_the_same_bits() {
    for (run, own) in [(AIR, ["ps_min", "tracer_mass_change"]), (WATER, ["l2_error", "height_max"])]
    {
        let sandbox = Sandbox::new();
        let whole = metrics(&sandbox, &format!("{run} --steps 5"));
        let early = metrics(&sandbox, &format!("{run} --steps 2 --checkpoint state --ranks 2"));
        let restarted = metrics(&sandbox, "fvcore --restart state --steps 5 --ranks 3 --threads 2");
        assert_ne!(early["checksum"], whole["checksum"]);
        for name in ["checksum", "mass_change", "wind_max", "small_steps", own[0], own[1]] {
            assert!(!whole[name].is_null() && whole[name] == restarted[name], "{name} of {run}");
        }
        sandbox.run("fvcore --restart state --tracers 5").refused("and not 5");
    }
}

#[test]
fn bad_settings_are_refused() {
    let sandbox = Sandbox::new();
    for (arguments, text) in [
        ("--size 24x13", "jw-wave needs levels"),
        ("--size 24x13x4 --case galewsky", "has no levels; use 24x13"),
        ("--size 25x13x4", "even number of longitudes"),
        ("--size 24x13x4 --ranks 5", "use at most 4 ranks"),
        ("--ranks 2 --process-grid 2x1", "use 1x2"),
        ("--damping 1", "damping must be from 0 to"),
        ("--size 100000x100000x1000", "of memory"),
    ] {
        sandbox.run(&format!("fvcore {arguments}")).refused(text);
    }
}

#[cfg(feature = "netcdf")]
mod files {
    use super::*;

    fn values(sandbox: &Sandbox, file: &str, name: &str) -> Vec<f64> {
        let file = netcdf::open(sandbox.path(file)).unwrap();
        file.variable(name).unwrap().get_values(..).unwrap()
    }

    #[test]
    fn output_and_maps_are_the_same_on_any_ranks() {
        for (run, names) in
            [(AIR, &["u", "v", "t", "ps", "q", "q1"][..]), (WATER, &["u", "v", "h"])]
        {
            let sandbox = Sandbox::new();
            sandbox.run(&format!("{run} --steps 2 --output one.nc --plot one.png")).ok();
            sandbox
                .run(&format!("{run} --steps 2 --output four.nc --plot four.png --ranks 4"))
                .ok();
            assert_eq!(sandbox.read("one.png"), sandbox.read("four.png"));
            for name in names {
                assert_eq!(values(&sandbox, "one.nc", name), values(&sandbox, "four.nc", name));
            }
        }
    }

    #[test]
    fn the_first_record_is_the_case() {
        let sandbox = Sandbox::new();
        sandbox
            .run("fvcore --size 72x37 --case williamson2 --alpha 90 --steps 0 --output water.nc")
            .ok();
        let [lon, lat, u, v] =
            ["lon", "lat", "u", "v"].map(|name| values(&sandbox, "water.nc", name));
        for cell in 0..72 * 37 {
            let (lon, lat) = (lon[cell % 72].to_radians(), lat[cell / 72].to_radians());
            assert!((u[cell] - 38.61 * lat.sin() * lon.cos()).abs() < 0.15, "u at {lon}, {lat}");
            assert!((v[cell] + 38.61 * lon.sin()).abs() < 0.15, "v at {lon}, {lat}");
        }
        sandbox.run("fvcore --size 8x5x10 --steps 0 --output air.nc").ok();
        assert!(values(&sandbox, "air.nc", "ps").iter().all(|ps| (ps - 1e5).abs() < 1e-6));
        // The lowest layer is near 310 K on the equator, and 225 K at the poles.
        let lowest = &values(&sandbox, "air.nc", "t")[9 * 40..];
        assert!((lowest[16] - 308.0).abs() < 3.0 && (lowest[0] - 225.0).abs() < 3.0, "{lowest:?}");
    }

    #[test]
    fn a_run_that_blows_up_says_why_and_writes_only_numbers() {
        let sandbox = Sandbox::new();
        let run = sandbox.run(&format!(
            "{AIR} --dt 30000 --steps 50 --output out.nc --output-every 30000s --ranks 2"
        ));
        assert_eq!(
            run.stderr.matches("use a dt shorter than 30000 s").count(),
            1,
            "{}",
            run.stderr
        );
        for name in ["u", "t", "ps", "q"] {
            assert!(values(&sandbox, "out.nc", name).iter().all(|value| value.is_finite()));
        }
    }
}
