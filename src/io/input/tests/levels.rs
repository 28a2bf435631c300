//! Which levels go together, and which height is a free surface.

use super::{Sketch, gives, read, refuses};

fn on(fields: &str, hpa: &[f64]) -> Sketch {
    Sketch::new(fields, &[("level", "hPa", hpa)])
}

fn flat(fields: &str) -> Sketch {
    Sketch::new(fields, &[])
}

#[test]
fn fields_from_different_levels_are_combined_only_on_request() {
    let scalar = flat("h:hgt").add("plev", "", "Pa", &[50_000.0]);
    let wgrib2 = flat("h:hgt").set("hgt", "level", "500 mb");
    for (files, states) in [
        (&[&on("u v", &[300.0]), &on("h:hgt", &[500.0])][..], &[0; 3][..]),
        (&[&on("u v", &[300.0, 500.0]), &scalar], &[0; 3]),
        (&[&flat("u:10u v:10v"), &wgrib2], &[0; 3]),
        (&[&on("u", &[200.0, 850.0]), &on("v", &[200.0])], &[0; 2]),
        (&[&flat("u:U200 v:V850")], &[0; 2]),
        (&[&flat("u:U200 v:V200 h:Z500")], &[0; 3]),
    ] {
        refuses(files, "", &["its level is", "--mixed-levels"]);
        gives(files, "mixed-levels", states);
    }
    let apart = [&on("u v", &[300.0]), &on("h:hgt", &[500.0, 850.0])];
    refuses(&apart, "level 300hPa|mixed-levels", &["`hgt`", "no level 300 hPa"]);
}

#[test]
fn a_field_that_names_no_other_level_serves_all() {
    let winds = on("u v", &[300.0, 500.0]);
    gives(&[&winds, &flat("h")], "", &[0; 3]);
    gives(&[&winds, &Sketch::new("h", &[("lev", "level", &[1.0])])], "", &[0; 3]);
    gives(&[&winds, &Sketch::new("h", &[("lev", "", &[500.0])])], "level 500", &[1, 1, 0]);
    let hinted = gives(&[&winds, &flat("h").set("h", "lev", 500.0)], "level 300", &[0; 3]);
    assert!(hinted.said.contains("`lev` is 500, but it is used at 300 hPa"), "{hinted:?}");
}

#[test]
fn a_level_picks_among_names() {
    let file = flat("u:U200 v:V200 h:Z200 u:U850:1 v:V850:1 h:Z850:1");
    assert!(gives(&[&file], "level 850hPa", &[1; 3]).said.contains("level 850 hPa"));
    gives(&[&file], "variable u=U850", &[1; 3]);
    refuses(&[&file], "", &["`U200`", "`U850`", "--level"]);
    let jra = "u:UGRD_GDS0_ISBL v:VGRD_GDS0_ISBL h:HGT_GDS0_ISBL h:HGT_GDS0_TRO:5";
    gives(&[&Sketch::new(jra, &[("lv_ISBL1", "hPa", &[250.0, 500.0])])], "level 500", &[1; 3]);
}

#[test]
fn the_ground_is_not_taken_for_the_free_surface() {
    let era5 = flat("u:u10 v:v10 phis:z");
    let hybrid = Sketch::new("u v h:Z3", &[("lev", "hPa", &[500.0])]);
    let hybrid = hybrid.set("lev", "long_name", "hybrid level at midpoints");
    for (file, name) in [
        (&era5.clone().set("z", "GRIB_typeOfLevel", "surface"), "`z`"),
        (&flat("u v ground:HGT_surface"), "`HGT_surface`"),
        (&hybrid, "`Z3`"),
    ] {
        assert!(gives(&[file], "", &[0, 0]).said.contains(&format!("{name} in")));
        refuses(&[file], "height file", &[name, "--variable h="]);
    }
    gives(&[&hybrid], "variable h=Z3", &[0; 3]);
    refuses(&[&era5], "", &["`z`", "ground", "--height balanced"]);
    gives(&[&era5], "height balanced", &[0, 0]);
    gives(&[&flat("u:ucomp v:vcomp h:eta")], "", &[0; 3]);
}

#[test]
fn a_height_in_the_air_is_not_taken_for_the_ground() {
    let winds = flat("u v");
    for ground in ["phis:z", "ground:zsurf", "phis:GP_GDS0_SFC"] {
        read(&[&winds, &flat(ground)], "orography").unwrap();
    }
    refuses(&[&winds, &on("z", &[500.0])], "orography", &["`z`", "500 hPa"]);
    refuses(&[&winds, &flat("h:hgt")], "orography", &["`hgt`", "not the ground"]);
}
