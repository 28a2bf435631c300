//! Which time is read, and with which date.

use super::{Sketch, gives, refuses};

const HOURS: &str = "hours since 2021-03-04";

fn series(units: &str, times: &[f64]) -> Sketch {
    Sketch::new("u v", &[("time", units, times)])
}

#[track_caller]
fn dated(file: &Sketch, flags: &str, state: usize, date: &str) {
    assert_eq!(gives(&[file], flags, &[state; 2]).date, format!("{date}:00:00"));
}

#[test]
fn a_forecast_counts_by_its_valid_time() {
    let plain =
        Sketch::new("u v", &[("time", HOURS, &[0.0, 12.0]), ("step", "hours", &[0.0, 6.0, 12.0])]);
    let cfgrib =
        plain.clone().add("valid_time", "time step", HOURS, &[0.0, 6.0, 12.0, 12.0, 18.0, 24.0]);
    let in_nanoseconds = plain.clone().scale("step", 3.6e12).set("step", "units", "nanoseconds");
    for file in [&plain, &cfgrib, &in_nanoseconds] {
        dated(file, "time 2021-03-04T18:00", 4, "2021-03-04 18");
        dated(file, "time-index 5", 5, "2021-03-05 00");
        refuses(&[file], "time 2021-03-04T12:00", &["`u`", "could be", "--select step="]);
        dated(file, "time 2021-03-04T12:00|select step=12h", 2, "2021-03-04 12");
        dated(file, "select time=2021-03-04T12|time-index 1", 4, "2021-03-04 18");
    }
    refuses(
        &[&plain.set("time", "standard_name", "forecast_reference_time").set("step", "units", "")],
        "",
        &["`step`", "--units"],
    );
}

#[test]
fn one_lead_time_is_added_only_to_a_start() {
    let file = series(HOURS, &[0.0]).add("fp", "", "days", &[3.0]);
    let file = file.set("fp", "standard_name", "forecast_period").set("u v", "coordinates", "fp");
    dated(
        &file.clone().set("time", "standard_name", "forecast_reference_time"),
        "",
        0,
        "2021-03-07 00",
    );
    dated(&file.set("time", "standard_name", "time"), "", 0, "2021-03-04 00");
}

#[test]
fn every_kind_of_axis_keeps_its_dates() {
    let days = series("days since 2020-01-01", &[0.0, 1.25]);
    for file in [
        days.clone().pack("time", 0.25, -10.0),
        days.clone().set("time", "_FillValue", 0.0).set("time", "Calendar", "NOLEAP"),
        days.set("time", "units", "").texts("time", &["2020-01-01", "2020-01-02T06:00:00Z"]),
        series("day as %Y%m%d.%f", &[20_200_101.0, 20_200_102.25]),
        series("nanoseconds since 2020-01-02", &[0.0, 2.16e13]),
    ] {
        dated(&file, "time-index 1", 1, "2020-01-02 06");
        dated(&file, "time 2020-1-2T6", 1, "2020-01-02 06");
    }
}

#[test]
fn a_time_that_cannot_be_read_is_never_made_up() {
    let garbled = series("days since the flood", &[0.0, 1.0]);
    refuses(&[&garbled], "", &["`time`", "--units"]);
    dated(&garbled, "units time=days since 1990-01-01", 0, "1990-01-01 00");
    let martian = series(HOURS, &[0.0]).set("time", "calendar", "martian");
    refuses(&[&martian], "", &["`time`", "calendar `martian`", "--units time=1"]);
    for fill in [9.969_21e36, 1e20, -9999.0, f64::NAN] {
        let file = series(HOURS, &[0.0, fill]);
        refuses(&[&file], "time-index 1", &["`time`", "missing", "--time-index"]);
        dated(&file, "time 2021-03-04", 0, "2021-03-04 00");
    }
    for (file, flags) in [(&martian, "units time=1"), (&series("month", &[1.0, 7.0]), "")] {
        assert!(gives(&[file], flags, &[0, 0]).said.contains("the winds have no date"));
    }
}

#[test]
fn a_day_or_a_month_picks_the_one_time_in_it() {
    let file = series("days since 2020-01-01", &[2.5, 29.5, 40.0]);
    dated(&file, "time 2020-01-3", 0, "2020-01-03 12");
    dated(&file, "time 2020-02", 2, "2020-02-10 00");
    refuses(&[&file], "time 2020-01", &["could be", "2020-01-30 12:00"]);
    refuses(&[&file], "time 2020-01-2", &["no time"]);
}

#[test]
fn a_mean_belongs_to_the_time_that_it_covers() {
    let stamped_at_end = |days: [f64; 3]| {
        let file = series("days since 1990-01-01", &days[1..]).dimension("ends", 2);
        let bounds = [days[0], days[1], days[1], days[2]];
        file.add("tb", "time ends", "", &bounds).set("time", "bounds", "tb")
    };
    let monthly = stamped_at_end([0.0, 31.0, 59.0]);
    dated(&monthly, "time 1990-02", 1, "1990-03-01 00");
    dated(&monthly, "time 1990-02-01T00:00", 0, "1990-02-01 00");
    refuses(&[&monthly], "time 1990-02-01", &["could be", "covers 1990-01-01"]);
    refuses(&[&monthly], "time 1990-03", &["no time"]);

    let daily = stamped_at_end([0.0, 1.0, 2.0]);
    dated(&daily, "time 1990-01-02", 0, "1990-01-02 00");
    dated(&daily.set("u v", "cell_methods", "time: mean"), "time 1990-01-02", 1, "1990-01-03 00");
}

#[test]
fn members_and_versions_are_selected_by_value() {
    let members = Sketch::new("u v", &[("number", "1", &[1.0, 2.0, 3.0])]);
    refuses(&[&members], "", &["`u`", "1, 2, 3", "--select number="]);
    assert!(gives(&[&members], "select number=2", &[1, 1]).said.contains("number=2"));
    refuses(&[&members], "select number=0", &["`u`", "1, 2, 3"]);
    refuses(&[&members], "select number=2|select numbr=2", &["`numbr`", "u(number, lat, lon)"]);
    refuses(&[&members], "select number=2|select number=3", &["twice"]);
    refuses(&[&members], "select number=2|select lat=0", &["whole globe"]);
    gives(&[&members.texts("number", &["r1", "r2", "r10"])], "select number=r10", &[2, 2]);

    let merged = Sketch::new("u v", &[("time", HOURS, &[0.0, 24.0]), ("expver", "", &[1.0, 5.0])]);
    let merged = merged.texts("expver", &["0001", "0005"]).spoil("u", 156..468, f64::NAN);
    dated(&merged, "time-index 1|select expver=5", 3, "2021-03-05 00");
    refuses(&[&merged], "time-index 1|select expver=1", &["missing values", "--select"]);
}

#[test]
fn files_in_sequence_are_one_series() {
    let early = series("days since 2019-12-30", &[0.0, 1.0]);
    let late = Sketch::new("u:u:2 v:v:2", &[("time", "days since 2020-01-01", &[0.0, 1.0])]);
    for files in [[&early, &late], [&late, &early]] {
        for (flags, state) in
            [("", 0), ("time-index 2", 2), ("time 2020-01-02", 3), ("time 2019-12-31", 1)]
        {
            gives(&files, flags, &[state; 2]);
        }
        refuses(&files, "time 2020-01-03", &["no file has the time", "2019-12-30"]);
        refuses(&files, "time-index 4", &["no file has the time"]);
    }
    refuses(&[&early, &early], "", &["ambiguous"]);
}

#[test]
fn a_height_of_another_date_is_refused() {
    let winds = series(HOURS, &[0.0, 6.0]);
    let height = Sketch::new("h", &[("time", HOURS, &[6.0])]);
    refuses(&[&winds, &height], "", &["`h`", "2021-03-04 06", "--mixed-times"]);
    gives(&[&winds, &height], "time 2021-03-04T06", &[1, 1, 0]);
    gives(&[&winds, &height], "mixed-times", &[0; 3]);
}
