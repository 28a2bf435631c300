//! Missing values, units and grids.

use super::{Sketch, gives, read, refuses};

fn clean() -> Sketch {
    Sketch::new("u v h", &[])
}

#[test]
fn fill_values_that_the_file_does_not_declare_are_refused() {
    for (name, fills) in [
        ("u", [1e20, -999.0, 99.9, -99.99]),
        ("h", [1e20, -9999.0, 9999.0, 0.0]),
        ("topo", [-9.99e8, -9999.0, -999.0, 32_767.0]),
    ] {
        for fill in fills {
            let file = Sketch::new("u v h ground:topo", &[]).spoil(name, 40..44, fill);
            refuses(&[&file, &file], "orography", &[&format!("`{name}`"), "missing values"]);
        }
    }
    let packed = clean().pack("u", 0.002, 0.0).spoil("u", 40..41, -32_768.0);
    refuses(&[&packed], "", &["`u`", "undeclared -32768"]);
}

#[test]
fn a_valid_range_counts_packed_or_unpacked() {
    let packed = clean().pack("u", 0.01, 50.0);
    let as_stored = packed.clone().set("u", "valid_range", vec![-17_500i16, -2000]);
    let as_unpacked = packed.set("u", "valid_range", vec![-125f32, 30.0]);
    for file in [as_stored, as_unpacked] {
        gives(&[&file], "", &[0; 3]);
        refuses(&[&file.clone().spoil("u", 40..41, -1900.0)], "", &["`u`", "at 1 of"]);
        refuses(&[&file.clone().spoil("u", 0..156, 32_600.0)], "", &["`u`", "at 156 of"]);
        refuses(&[&file.spoil("u", 0..100, -1900.0)], "", &["`u`", "at 100 of"]);
    }
    gives(&[&clean().set("h", "valid_range", vec![-32_765i16, -8765])], "", &[0; 3]);
}

#[test]
fn units_are_converted_or_given() {
    let other = clean().scale("u", 3600.0 / 1852.0).scale("v", 100.0).scale("h", 0.1);
    let labelled = other.clone().set("u", "units", "knots").set("v", "units", "cm/s");
    gives(&[&labelled.set("h", "units", "dam")], "", &[0; 3]);
    let bare = other.set("u v h", "units", "");
    refuses(&[&bare], "", &["`u`", "no units", "--units u=m/s"]);
    let said = gives(&[&bare], "units u=kt|units V=cm s-1|units h=gpdam", &[0; 3]).said;
    assert!(said.contains("in kt (as given)"), "{said}");
    refuses(&[&clean()], "units uwnd=m/s", &["no variable `uwnd`"]);
    refuses(&[&clean()], "units m/s", &["VARIABLE=UNITS"]);
}

#[test]
fn units_that_are_wrong_by_g_are_refused() {
    for axes in [&[][..], &[("level", "hPa", &[500.0][..])], &[("level", "hPa", &[850.0][..])]] {
        for (field, stale, right) in [("z:geopt", "m", "m2/s2"), ("h:geopt", "m2 s-2", "m")] {
            let file = Sketch::new(&format!("u v {field}"), axes).set("geopt", "units", stale);
            refuses(&[&file], "", &[&format!("give --units geopt={right},")]);
            gives(&[&file], &format!("units geopt={right}"), &[0; 3]);
            read(&[&file], &format!("units geopt={stale}")).unwrap();
        }
    }
    // Dividing by g often leaves only the standard name behind.
    gives(&[&clean().set("h", "standard_name", "geopotential")], "", &[0; 3]);
    let ground = Sketch::new("phis", &[]).set("phis", "units", "m");
    refuses(&[&clean(), &ground], "orography", &["--units phis=m2/s2"]);
}

#[test]
fn packed_axes_radians_and_half_cells_are_grids() {
    let radians = clean().scale("lat lon", 1f64.to_radians()).set("lat lon", "units", "radians");
    let half_cells = clean().spoil("lat", 0..1, 86.25).spoil("lat", 12..13, -86.25);
    for file in [clean().pack("lat", 0.01, 0.0).pack("lon", 0.01, 180.0), radians, half_cells] {
        gives(&[&file], "", &[0; 3]);
    }
}

#[test]
fn coordinates_may_be_stored_for_every_point() {
    let at = |place: fn(f64, f64) -> f64| {
        Vec::from_iter((0..156).map(|n| place(f64::from(n / 12), f64::from(n % 12))))
    };
    let indices = clean().scale("lat lon", 0.0).set("lat lon", "units", "1");
    let rows = indices.add("phi2", "lat lon", "degrees_N", &at(|j, _| 90.0 - 15.0 * j));
    let with_columns = |place| rows.clone().add("lam2", "lat lon", "degrees_E", &at(place));
    gives(&[&with_columns(|_, i| 30.0 * i)], "", &[0; 3]);
    read(&[&with_columns(|j, i| 30.0 * i + j)], "").unwrap_err();
}
