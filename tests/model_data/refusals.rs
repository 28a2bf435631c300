//! Files that cannot be used get a message with the file, the variable and the cause.

use super::files::{Form, Format, Storage, Variable, assert_flow, axis, evenly};
use crate::common::Sandbox;

#[track_caller]
fn assert_refused(dir: &Sandbox, arguments: &str, words: &[&str]) {
    let run = dir.run(&format!("pstswm --problem T10 --ranks 2 --output out.nc {arguments}"));
    assert_eq!(run.code, 2, "{}", run.stderr);
    let names_all = |line: &&str| words.iter().all(|word| line.contains(word));
    assert_eq!(run.stderr.lines().filter(names_all).count(), 1, "{words:?} in {}", run.stderr);
    assert!(!dir.path("out.nc").exists());
}

#[test]
fn flawed_files_are_refused_by_name() {
    type Flaw = (&'static str, &'static str, fn(&mut Form));
    let flaws: &[Flaw] = &[
        ("`u`", "regional", |form| form.lat.values = evenly(20.0, 2.5, 21)),
        ("`u`", "regional", |form| form.lon.values = evenly(-30.0, 2.5, 40)),
        ("`u`", "neither Gaussian nor evenly spaced", |form| form.lat.values[5] += 2.0),
        ("`h`", "missing values at 1 of", |form| form.flaw = Some(-999.0)),
        ("`h`", "missing values", |form| {
            (form.storage, form.flaw) = (Storage::Single, Some(f64::NAN))
        }),
        ("`h`", "missing values", |form| {
            (form.storage, form.flaw) = (Storage::Packed, Some(-32767.0))
        }),
        ("`v`", "is no northward wind", |form| {
            (form.flaw, form.variables) = (Some(1e20), form.variables[..2].to_vec())
        }),
        ("`v`", "units `Pa/s` are unknown", |form| form.variables[1].units = "Pa/s"),
        ("`h`", "no units", |form| form.variables[2].units = ""),
        ("[h]", "no eastward wind", |form| drop(form.variables.drain(..2))),
        ("`h`", "below the flat orography", |form| form.variables[2].scale = -0.01),
        ("`u`", "`number` has 2 entries", |form| {
            form.others = vec![axis("number", "", &[0.0, 1.0])]
        }),
        ("`uwnd`", "ambiguous", |form| {
            form.variables.push(Variable { name: "uwnd", ..form.variables[0] })
        }),
    ];
    let dir = Sandbox::new();
    for (variable, cause, flaw) in flaws {
        Form::with(flaw).write(&dir, "bad.nc");
        assert_refused(&dir, "--initial bad.nc", &["bad.nc", variable, cause]);
    }
}

#[test]
fn values_that_are_unwritten_or_out_of_range_are_missing() {
    let dir = Sandbox::new();
    let with_range = |range: Vec<f64>| {
        Form::with(|form| (form.format, form.flaw) = (Format::Netcdf4, Some(20_000.0)))
            .write(&dir, "in.nc");
        let mut file = netcdf::append(dir.path("in.nc")).unwrap();
        file.variable_mut("h").unwrap().put_attribute("valid_range", range).unwrap();
    };
    with_range(vec![0.0, 15_000.0]);
    assert_refused(&dir, "--initial in.nc", &["in.nc", "`h`", "missing values at 1 of"]);
    // As a conversion leaves it behind.
    with_range(vec![-32765.0, -8765.0]);
    dir.run("pstswm --problem T10 --initial in.nc --steps 0").ok();

    let mut file = netcdf::append(dir.path("in.nc")).unwrap();
    let mut half = file.add_variable::<i16>("half", &["lat", "lon"]).unwrap();
    half.put_attribute("units", "m/s").unwrap();
    half.put_attribute("scale_factor", 0.001).unwrap();
    half.put_values(&[1i16; 20 * 48], (..20, ..)).unwrap();
    drop(file);
    assert_refused(
        &dir,
        "--initial in.nc --variable v=half",
        &["`half`", "missing values at 240 of"],
    );
}

#[test]
fn winds_from_two_levels_are_refused() {
    let dir = Sandbox::new();
    for (name, part, levels) in [("u.nc", 0, &[300.0, 500.0][..]), ("v.nc", 1, &[500.0])] {
        let form = Form::with(|form| {
            form.variables = vec![form.variables[part].clone()];
            form.others = vec![axis("level", "hPa", levels)];
        });
        form.write(&dir, name);
    }
    assert_refused(
        &dir,
        "--initial u.nc --initial v.nc --level 300",
        &["v.nc", "500 hPa", "300 hPa"],
    );
}

#[test]
fn cut_off_files_are_refused_in_every_format() {
    let dir = Sandbox::new();
    for format in [Format::Classic, Format::Offsets64, Format::Cdf5, Format::Netcdf4] {
        Form::with(|form| form.format = format).write(&dir, "whole.nc");
        let bytes = std::fs::read(dir.path("whole.nc")).unwrap();
        for length in [0, 100, bytes.len() / 2, bytes.len() - 1] {
            dir.write("cut.nc", &bytes[..length]);
            let variable = if length > 100 && format != Format::Netcdf4 { "`h`" } else { "" };
            assert_refused(&dir, "--initial cut.nc", &["cut.nc", variable, "cut off"]);
        }
    }
}

#[test]
fn a_surface_below_the_orography_is_refused() {
    let dir = Sandbox::new();
    Form::with(|_| ()).write(&dir, "in.nc");
    let ground =
        Form::with(|form| (form.variables[2].name, form.variables[2].scale) = ("orog", 1.01));
    ground.write(&dir, "ground.nc");
    let both = "--initial in.nc --orography ground.nc";
    assert_refused(&dir, both, &["in.nc", "`h`", "below the orography", "`orog` in ground.nc"]);
    assert_refused(&dir, &format!("{both} --height balanced"), &["ground.nc", "raise --depth"]);
}

#[test]
fn settings_that_contradict_the_files_are_refused() {
    let dir = Sandbox::new();
    Form::with(|form| form.variables.truncate(2)).write(&dir, "in.nc");
    for (arguments, cause) in [
        ("--case galewsky", "either case or initial"),
        ("--height file", "there is no height"),
        ("--variable u=wind", "no variable `wind`"),
        ("--variable w=u", "is not one of"),
        ("--level 300hPa", "no levels"),
        ("--time 2020-01-01", "no times"),
    ] {
        assert_refused(&dir, &format!("--initial in.nc {arguments}"), &[cause]);
    }
    let before = std::fs::read(dir.path("in.nc")).unwrap();
    for setting in ["output", "plot", "checkpoint"] {
        dir.run(&format!("pstswm --initial in.nc --{setting} ./in.nc")).refused(setting);
    }
    std::fs::hard_link(dir.path("in.nc"), dir.path("link.nc")).unwrap();
    dir.run("pstswm --initial in.nc --steps 0 --output link.nc");
    assert!(std::fs::read(dir.path("in.nc")).unwrap() == before);
}

#[test]
fn flags_settle_what_the_files_leave_open() {
    let dir = Sandbox::new();
    for (name, parts, hpa) in [("winds.nc", 0..2, 300.0), ("height.nc", 2..3, 500.0)] {
        let form = Form::with(|form| {
            form.others = vec![axis("number", "", &[1.0, 2.0]), axis("level", "hPa", &[hpa])];
            form.variables = form.variables[parts].to_vec();
            form.variables[0].units = "";
        });
        form.write(&dir, name);
    }
    let mut arguments = "--steps 0 --initial winds.nc --initial height.nc".to_owned();
    for (hint, flag) in [
        ("--select number=", "--select number=2"),
        ("--units u=", "--units u=m/s"),
        ("--units h=", "--units h=m"),
        ("--mixed-levels", "--mixed-levels"),
    ] {
        assert_refused(&dir, &arguments, &[hint]);
        arguments += &format!(" {flag}");
    }
    dir.run(&format!("pstswm {arguments} --problem T10 --output out.nc --checkpoint state")).ok();
    assert_flow(&dir, "out.nc", &[1.1], 1e-12);
    dir.run(&format!("pstswm {arguments} --restart state")).ok();
    let other = arguments.replace("u=m/s", "u=cm/s");
    dir.run(&format!("pstswm {other} --restart state")).refused("another simulation");
}

#[test]
fn a_plot_has_the_format_of_its_name_or_nothing_runs() {
    let dir = Sandbox::new();
    assert_refused(&dir, "--plot map.pdf", &["map.pdf", ".png or .svg"]);
    dir.run("advect --plot map.jpg --dry-run").refused("map.jpg");
    dir.run("pstswm --problem T10 --steps 0 --plot map.svg").ok();
    assert!(dir.read("map.svg").starts_with(b"<svg "));
}
