//! Runs the commands of the manual.
//!
//! The `sh` blocks of a page run in order, in one empty folder. A `toml` block whose first line
//! is `# NAME.toml` is saved there under that name. Blocks marked `console` are only shown.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::{BINARY, Run, Sandbox};

/// The language and the text of each fenced block.
fn blocks(page: &str) -> Vec<(&str, String)> {
    let mut lines = page.lines();
    let mut blocks = Vec::new();
    while let Some(language) = lines.find_map(|line| line.trim().strip_prefix("```")) {
        let body = lines.by_ref().take_while(|line| line.trim() != "```");
        blocks.push((language, body.map(|line| format!("{line}\n")).collect()));
    }
    blocks
}

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let list = |folder| fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> = list(".").chain(list("docs")).collect();
    pages.extend(list("crates").map(|folder| folder.join("README.md")));
    pages.retain(|page| page.is_file() && page.extension().is_some_and(|end| end == "md"));
    pages.sort();
    pages
}

/// A shell that finds `bench-cli`, and whose `mpirun` is the one that the tests use.
fn shell(sandbox: &Sandbox, script: &str) -> Command {
    let folder = Path::new(BINARY).parent().unwrap().display();
    let launcher = r#"mpirun() { command ${MPIRUN:-mpirun} "$@"; }"#;
    let mut shell = sandbox.inside(Command::new("bash"), "-e -o pipefail -c");
    shell.arg(format!("PATH=\"{folder}:$PATH\"\n{launcher}\n{script}"));
    let permissions = commlayer::testing::mpirun(1);
    shell.envs(permissions.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

#[test]
fn every_command_succeeds() {
    let mut ran = 0;
    for page in pages() {
        let sandbox = Sandbox::new();
        for (language, body) in blocks(&fs::read_to_string(&page).unwrap()) {
            let name = body.lines().next().and_then(|line| line.strip_prefix("# "));
            match (language, name) {
                ("toml", Some(name)) if name.ends_with(".toml") => sandbox.write(name, &body),
                ("sh", _) => {
                    let run = Run::of(shell(&sandbox, &body));
                    assert_eq!(run.code, 0, "{}:\n{body}\n{}", page.display(), run.stderr);
                    ran += 1;
                }
                _ => {}
            }
        }
    }
    assert!(ran > 0, "the manual has no commands");
}

#[test]
fn every_link_leads_to_a_file() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| target.contains('.') && !target.contains(':')) {
            assert!(page.with_file_name(target).exists(), "{}: {target}", page.display());
        }
    }
}

#[test]
fn every_block_of_rust_is_a_doctest() {
    let listed = include_str!("../src/manual.rs");
    for page in pages().iter().filter(|page| !page.ends_with("README.md")) {
        let name = page.file_name().unwrap().display();
        for (language, _) in blocks(&fs::read_to_string(page).unwrap()) {
            let is_tested = !language.contains("ignore") && listed.contains(&format!("/{name}\""));
            assert!(is_tested || !language.starts_with("rust"), "list {name} in src/manual.rs");
        }
    }
}
