//! Files of the kinds that people have, written by the tests, and the right reading of each.

mod grids;
mod levels;
mod sketch;
mod times;
mod values;

use sketch::Sketch;

use super::*;
use crate::{Error, Result};

/// What was made of some files.
#[derive(Debug)]
struct Reading {
    /// Which state u, v and perhaps the height hold on the first level.
    states: Vec<usize>,
    /// Empty if the files have none.
    date: String,
    said: String,
}

/// Reads files with flags as the command line has them, but for `|` between them.
/// The flag `orography` makes the last file the ground.
fn read(files: &[&Sketch], flags: &str) -> Result<Reading> {
    let folder = tempfile::tempdir().unwrap();
    let mut request = Request::default();
    for (index, file) in files.iter().enumerate() {
        request.initial.push(folder.path().join(format!("{index}.nc")));
        file.write(&request.initial[index]);
    }
    for flag in flags.split('|').filter(|flag| !flag.is_empty()) {
        let selection = &mut request.selection;
        match flag.split_once(' ').unwrap_or((flag, "")) {
            ("time", date) => selection.time = Some(date.into()),
            ("time-index", index) => selection.time_index = index.parse().unwrap(),
            ("level", level) => selection.level = Some(level.into()),
            ("variable", entry) => selection.variables.push(entry.into()),
            ("units", entry) => selection.units.push(entry.into()),
            ("select", entry) => selection.select.push(entry.into()),
            ("mixed-levels", _) => selection.mixed_levels = true,
            ("mixed-times", _) => selection.mixed_times = true,
            ("height", height) => request.height = Some(height == "file"),
            ("orography", _) => request.orography = request.initial.pop(),
            _ => panic!("no flag {flag}"),
        }
    }
    let input = Input::open(&request)?;
    let state = |(index, kind)| sketch::state_of(kind, &input.fields, index);
    let kinds = ["u", "v", "h"].into_iter().take(input.fields.variables().len());
    let states = kinds.enumerate().map(state).collect();
    let date = input.start.map(|date| date.to_string()).unwrap_or_default();
    let said = input.analysis("T5".parse().unwrap(), 1.0)?.report().join("\n");
    Ok(Reading { states, date, said })
}

/// Asserts that u, v and perhaps the height hold these states.
#[track_caller]
fn gives(files: &[&Sketch], flags: &str, states: &[usize]) -> Reading {
    let reading = read(files, flags).unwrap();
    assert_eq!(reading.states, states, "{}", reading.said);
    reading
}

/// Asserts that the input is refused with all of these words.
#[track_caller]
fn refuses(files: &[&Sketch], flags: &str, words: &[&str]) {
    let outcome = read(files, flags);
    let has_all = |message: &str| words.iter().all(|word| message.contains(word));
    assert!(matches!(&outcome, Err(Error::Input(why)) if has_all(why)), "{words:?}: {outcome:?}");
}

#[test]
fn any_quantity_is_read_on_several_levels_in_its_own_units() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["a.nc", "b.nc"].map(|name| folder.path().join(name));
    Sketch::new("u", &[("plev", "Pa", &[20_000.0, 85_000.0])]).write(&paths[0]);
    let others = Sketch::new("u:T v:o3", &[("lev", "mb", &[850.0, 200.0])]);
    others.set("T", "units", "degC").set("o3", "units", "ppmv").write(&paths[1]);

    let ozone = Quantity {
        key: "ozone",
        description: "ozone",
        units: "ppmv",
        standard_names: "",
        names: "o3",
        other_names: "",
        possible: [-100.0, 100.0],
        place: Place::Anywhere,
    };
    let selection = Selection::default();
    let files = Dataset::open(&paths, &selection).unwrap();
    let wanted = [Quantity::EASTWARD_WIND, Quantity::TEMPERATURE, ozone];
    let variables = wanted.iter().map(|quantity| files.require(quantity).unwrap()).collect();
    let fields = Fields::new(variables, &selection).unwrap();
    assert_eq!(fields.levels().values, [200.0, 850.0]);
    assert_eq!(fields.read(1, 1).unwrap(), fields.read(0, 0).unwrap() + 273.15);
    assert_eq!(sketch::state_of("v", &fields, 2), 1);
    assert!(files.find(&Quantity::SURFACE_PRESSURE).unwrap().is_none());
}

#[test]
fn kelvins_that_are_labelled_celsius_are_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Sketch::new("h:T", &[]).scale("T", 0.05).set("T", "units", "C").write(file.path());
    let read = |units: &[&str]| {
        let units = units.iter().map(|&entry| entry.into()).collect();
        let files = Dataset::open(&[file.path()], &Selection { units, ..Selection::default() })?;
        files.require(&Quantity::TEMPERATURE)?.read(0)
    };
    assert!(read(&[]).unwrap_err().to_string().contains("give --units T=K"));
    assert_eq!(read(&["T=K"]).unwrap()[[0, 0]], 260.0);
}

#[test]
fn a_variable_says_where_its_values_lie() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Sketch::new("v", &[]).scale("lat lon", -1.0).write(file.path());
    let files = Dataset::open(&[file.path()], &Selection::default()).unwrap();
    let wind = files.require(&Quantity::NORTHWARD_WIND).unwrap();
    assert!((wind.latitudes()[1] - 75.0).abs() < 1e-12);
    for (value, lon) in wind.read(0).unwrap().row(1).iter().zip(wind.longitudes()) {
        assert!((value - 6.0 * lon.to_radians().sin()).abs() < 1e-12, "{value} at {lon}");
    }
}

#[test]
fn fields_in_a_group_are_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    netcdf::create(file.path()).unwrap().add_group("data").unwrap();
    let files = Dataset::open(&[file.path()], &Selection::default()).unwrap();
    let error = files.require(&Quantity::EASTWARD_WIND).unwrap_err();
    assert!(error.to_string().contains("the groups [data]"), "{error}");
}
