//! Tests that no module of this crate imports from a higher layer.

use std::fs;
use std::path::Path;

/// From the lowest layer to the highest. docs/architecture.md has the folders in the same order.
const LAYERS: [&str; 16] = [
    "testing",
    "error",
    "units",
    "launch",
    "files",
    "settings",
    "metrics",
    "record",
    "workloads",
    "measure",
    "results",
    "sweep",
    "tune",
    "report",
    "doctor",
    "cli",
];

/// The text of a file, or of all Rust files in a folder.
fn text(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|end| end == "rs") => {
            fs::read_to_string(path).unwrap()
        }
        Err(_) => String::new(),
    }
}

#[test]
fn every_module_uses_only_lower_layers() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in fs::read_dir(source).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if ["main", "layers"].contains(&name) {
            continue;
        }
        let layer = LAYERS.iter().position(|layer| *layer == name);
        let layer = layer.unwrap_or_else(|| panic!("add {name} to LAYERS"));
        for path in text(&path).split("crate::").skip(1) {
            let used = path.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            assert!(LAYERS[..=layer].contains(&used), "{name} uses crate::{}", &path[..20]);
        }
    }
}

#[test]
fn the_manual_lists_the_folders_in_their_order() {
    let page = include_str!("../../../docs/architecture.md");
    let section = page.split("\n## ").find(|section| section.contains("| `workloads` |")).unwrap();
    let listed = section.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folders = LAYERS.into_iter().filter(|layer| source.join(layer).is_dir());
    assert_eq!(Vec::from_iter(listed), Vec::from_iter(folders));
}
