//! One flow, in every form that files come in, gives the same initial state.

use spectral::Latitudes;

use super::files::{Form, Format, Storage, assert_flow, attribute, axis, evenly, latitudes, read};
use crate::common::Sandbox;

const EXACT: f64 = 1e-12;
type Change = fn(&mut Form);

/// Reads `arguments` into the file `out`, and gives what the program said.
fn start(dir: &Sandbox, arguments: &str, out: &str) -> String {
    dir.run(&format!("pstswm --steps 0 --output {out} {arguments}")).ok().stderr
}

fn check(forms: &[(&str, Change)], precision: f64) {
    let dir = Sandbox::new();
    for (name, change) in forms {
        Form::with(change).write(&dir, "in.nc");
        start(&dir, "--problem T21 --initial in.nc", name);
        assert_flow(&dir, name, &[1.0], precision);
    }
}

#[test]
fn every_grid_gives_the_same_state() {
    let forms: &[(&str, Change)] = &[
        ("poles", |_| ()),
        ("south-first", |form| form.lat.values.reverse()),
        ("gaussian-coarse", |form| form.lat.values = latitudes(Latitudes::Gaussian, 11)),
        ("gaussian-fine", |form| form.lat.values = latitudes(Latitudes::Gaussian, 94)),
        ("poles-coarse", |form| form.lat.values = evenly(-90.0, 15.0, 13)),
        ("centred", |form| form.lat.values = evenly(-88.75, 2.5, 72)),
        ("poles-left-out", |form| form.lat.values = evenly(80.0, -10.0, 17)),
        ("one-pole", |form| form.lat.values = evenly(-90.0, 10.0, 18)),
        ("from-180", |form| form.lon.values = evenly(-180.0, 2.5, 144)),
        ("repeated-column", |form| form.lon.values = evenly(0.0, 15.0, 25)),
        ("repeated-from-180", |form| form.lon.values = evenly(-180.0, 15.0, 25)),
        ("odd-and-westwards", |form| form.lon.values = evenly(355.0, -8.0, 45)),
        ("wrapped", |form| {
            form.lon.values = [evenly(0.0, 10.0, 18), evenly(-180.0, 10.0, 18)].concat()
        }),
    ];
    check(forms, EXACT);
}

#[test]
fn every_layout_and_name_gives_the_same_state() {
    let forms: &[(&str, Change)] = &[
        ("netcdf-4", |form| form.format = Format::Netcdf4),
        ("64-bit-offsets", |form| form.format = Format::Offsets64),
        ("cdf-5", |form| form.format = Format::Cdf5),
        ("reversed", |form| {
            form.others = vec![axis("member", "", &[1.0]), axis("time", "month", &[1.0, 7.0])];
            form.reversed = true;
        }),
        ("plain-degrees", |form| {
            (form.lat.name, form.lat.units) = ("Latitude", "degrees");
            (form.lon.name, form.lon.units) = ("LONGITUDE", "degrees");
        }),
        ("spellings", |form| {
            let names = [("UWND", "m s**-1"), ("Va", "meters/second"), ("HGT", "gpm")];
            form.variables.iter_mut().zip(names).for_each(|(v, new)| (v.name, v.units) = new);
        }),
        ("names-with-levels", |form| {
            let names = ["U300", "VGRD_300mb", "Z300"];
            form.variables.iter_mut().zip(names).for_each(|(v, new)| v.name = new);
        }),
        ("standard-names", |form| {
            let names =
                [("a", "eastward_wind"), ("b", "northward_wind"), ("c", "geopotential_height")];
            form.variables
                .iter_mut()
                .zip(names)
                .for_each(|(v, new)| (v.name, v.standard_name) = new);
        }),
        ("geopotential", |form| {
            let height = &mut form.variables[2];
            (height.name, height.units, height.scale) = ("z", "m2 s-2", spectral::GRAVITY);
        }),
    ];
    check(forms, EXACT);
}

#[test]
fn rounded_values_give_the_state_to_their_precision() {
    let single: Change = |form| {
        form.storage = Storage::Single;
        form.lat.values = latitudes(Latitudes::Gaussian, 32);
        form.lon.values = evenly(-180.0, 3.6, 100);
    };
    check(&[("single", single)], 3e-7);
    check(&[("packed", |form| form.storage = Storage::Packed)], 1e-4);
}

#[test]
fn fields_come_from_several_files_under_any_name() {
    let dir = Sandbox::new();
    for (part, name) in ["one", "two", "three"].into_iter().enumerate() {
        let form = Form::with(|form| {
            form.variables = vec![form.variables[part].clone()];
            form.variables[0].name = name;
            if part == 2 {
                form.lat.values = latitudes(Latitudes::Gaussian, 16);
            }
        });
        form.write(&dir, name);
    }
    let files = "--initial one --initial two --initial three";
    start(
        &dir,
        &format!(
            "--problem T21L2 --ranks 2 {files} --variable u=one --variable v=TWO --variable h=three"
        ),
        "out",
    );
    assert_flow(&dir, "out", &[1.0, 1.0], EXACT);
}

fn era5(form: &mut Form) {
    form.format = Format::Netcdf4;
    form.storage = Storage::Single;
    (form.lat.name, form.lon.name) = ("latitude", "longitude");
    form.others = vec![
        axis("valid_time", "hours since 2020-01-31", &[0.0, 6.0]),
        axis("pressure_level", "hPa", &[500.0, 300.0, 200.0]),
    ];
    let height = &mut form.variables[2];
    (height.name, height.units, height.scale) = ("z", "m**2 s**-2", spectral::GRAVITY);
}

#[test]
fn an_era5_download_gives_its_levels_and_dates() {
    let dir = Sandbox::new();
    Form::with(era5).write(&dir, "era5.nc");
    let said = start(&dir, "--problem T21L3 --ranks 4 --process-grid 2x2 --initial era5.nc", "all");
    assert_flow(&dir, "all", &[1.0, 1.1, 1.2], 3e-7);
    assert_eq!(read(&dir, "all", "level"), [500.0, 300.0, 200.0]);
    for fact in [
        "`z` in era5.nc",
        "m**2 s**-2",
        "48x25 regular with the poles",
        "2020-01-31 00:00",
        "removed 0.0000%",
    ] {
        assert!(said.contains(fact), "{fact} is not in {said}");
    }
    assert!(!said.contains("HDF5"), "{said}");

    for pick in ["--level 300hPa --time 2020-01-31T06:00", "--level 30000Pa --time-index 1"] {
        start(&dir, &format!("--problem T21 --initial era5.nc {pick}"), "one");
        assert_flow(&dir, "one", &[1.1 * 1.1], 3e-7);
        assert_eq!(read(&dir, "one", "level"), [300.0]);
        assert_eq!(attribute(&dir, "one", "time", "units"), "seconds since 2020-01-31 06:00:00");
    }
    let rows = dir.results("pstswm --steps 0 --initial era5.nc");
    assert_eq!(rows[0]["config"]["problem"], "T42L3");
    dir.run("pstswm --problem T21L2 --initial era5.nc").refused("have 3 levels");
    dir.run("pstswm --initial era5.nc --level 250").refused("500 hPa, 300 hPa, 200 hPa");
    dir.run("pstswm --initial era5.nc --time 2021-01-01").refused("to 2020-01-31 06:00:00");
    dir.run("pstswm --initial era5.nc --time-index 2").refused("no time-index 2");
}

#[test]
fn winds_alone_get_the_balanced_height_and_run_on_defaults() {
    let dir = Sandbox::new();
    dir.run("pstswm --problem T21 --case williamson6 --steps 0 --output wave.nc").ok();
    let wave = &dir.results("pstswm --problem T21 --initial wave.nc --steps 0")[0]["metrics"];
    let depth = &wave["mean_depth"];
    start(
        &dir,
        &format!("--problem T21 --initial wave.nc --height balanced --depth {depth}"),
        "out",
    );
    let pairs = read(&dir, "out", "h").into_iter().zip(read(&dir, "wave.nc", "h"));
    assert!(pairs.into_iter().all(|(balanced, exact)| (balanced - exact).abs() < 1e-8));

    Form::with(|form| form.variables.truncate(2)).write(&dir, "winds.nc");
    let row = &dir.results("pstswm --problem T21 --initial winds.nc --days 10")[0];
    assert_eq!(row["config"]["height"], "balanced");
    assert!((row["metrics"]["mean_depth"].as_f64().unwrap() - 10_000.0).abs() < 1e-8);
}

#[test]
fn orography_below_sea_level_counts_as_zero() {
    let dir = Sandbox::new();
    Form::with(|_| ()).write(&dir, "in.nc");
    for (scale, height) in [(0.1, 0.1), (-0.1, 0.0)] {
        let ground = Form::with(|form| {
            form.variables.drain(..2);
            (form.variables[0].name, form.variables[0].scale) = ("topo", scale);
        });
        ground.write(&dir, "ground.nc");
        start(&dir, "--problem T21 --initial in.nc --orography ground.nc", "out");
        assert_flow(&dir, "out", &[1.0], EXACT);
        let mut pairs = read(&dir, "out", "orography").into_iter().zip(read(&dir, "out", "h"));
        assert!(pairs.all(|(ground, surface)| (ground - height * surface).abs() < 1e-8));
    }
}

#[test]
fn a_forecast_is_read_at_its_valid_time() {
    let dir = Sandbox::new();
    let units = "hours since 2020-01-01";
    for (dimension, own_units, standard_name) in [
        ("reftime", units, "forecast_reference_time"),
        ("time", units, ""),
        ("step", "hours", "forecast_period"),
    ] {
        let form = Form::with(|form| {
            (form.format, form.others) =
                (Format::Netcdf4, vec![axis(dimension, own_units, &[0.0, 24.0])]);
        });
        form.write(&dir, "in.nc");
        let mut file = netcdf::append(dir.path("in.nc")).unwrap();
        file.variable_mut(dimension)
            .unwrap()
            .put_attribute("standard_name", standard_name)
            .unwrap();
        let mut valid = file.add_variable::<f64>("valid_time", &[dimension]).unwrap();
        valid.put_attribute("units", units).unwrap();
        valid.put_values(&[24.0, 48.0], ..).unwrap();
        drop(file);
        dir.run("pstswm --problem T10 --initial in.nc --time 2020-01-02 --steps 0 --output out.nc")
            .ok();
        assert_flow(&dir, "out.nc", &[1.0], 1e-12);
    }
}
