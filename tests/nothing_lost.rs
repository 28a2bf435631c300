//! No command destroys earlier work, however it is repeated, mistyped or ended.

use rustix::process::Signal;
use serde_json::Value;

use crate::checkpoints::{Background, saved_step, wait_until};
use crate::common::Sandbox;

const RUN: &str = "pstswm --problem T5L2 --case williamson5 --dt 1200";
const QUICK: &str = "halo --ranks 1 --words 2 --samples 1";

fn files(dir: &Sandbox) -> Vec<String> {
    let names = std::fs::read_dir(dir.path(".")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

/// The samples in the first row of `a.json`.
fn samples(dir: &Sandbox) -> Vec<Value> {
    let file = if dir.path("a.json").exists() { dir.json("a.json") } else { Value::Null };
    file["results"][0]["seconds"]["samples"].as_array().cloned().unwrap_or_default()
}

#[test]
fn a_requeued_job_keeps_the_checkpoint_that_it_left() {
    let dir = Sandbox::new();
    let job = format!("{RUN} --days 1e6 --checkpoint state --checkpoint-every 1d");
    let first = Background::start(dir.command(&job));
    wait_until(|| dir.path("state").exists());
    first.stop(Signal::USR1);
    let saved = dir.read("state");
    let second = Background::start(dir.command(&job));
    wait_until(|| dir.path("state.bak1").exists());
    second.stop(Signal::USR1);
    assert!(dir.read("state.bak1") == saved);
    assert_eq!(files(&dir), ["state", "state.bak1"]);

    let third = dir.run(&format!("{RUN} --steps 2 --checkpoint state")).ok();
    assert!(third.stderr.contains("--restart state.bak2"), "{third:?}");
    dir.run(&format!("{RUN} --steps 3 --checkpoint state --overwrite")).ok();
    dir.run("pstswm --restart state --steps 4 --checkpoint state").ok();
    assert_eq!((files(&dir).len(), saved_step(&dir, "state")), (3, 4));
    // A restart from elsewhere would replace this checkpoint too.
    dir.run(&format!("{RUN} --steps 1 --checkpoint other")).ok();
    dir.run("pstswm --restart other --steps 3 --checkpoint state").ok();
    assert_eq!(saved_step(&dir, "state.bak3"), 4);
}

#[cfg(feature = "netcdf")]
#[test]
fn output_is_backed_up_unless_it_will_be_made_again() {
    for model in [RUN, "advect --size 16x8 --steps-per-period 864"] {
        let dir = Sandbox::new();
        let job =
            format!("{model} --output out.nc --output-every 40min --checkpoint state --steps");
        dir.run(&format!("{job} 4")).ok();
        let first = [dir.read("out.nc"), dir.read("state")];
        let nightly = dir.run(&format!("{job} 4")).ok();
        assert_eq!(files(&dir), ["out.nc", "state"], "{nightly:?}");
        assert!(first == [dir.read("out.nc"), dir.read("state")]);

        // Work that a restart has added is not made again by the first command.
        dir.run(&format!("{job} 8 --restart state")).ok();
        let longer = [dir.read("out.nc"), dir.read("state")];
        let again = dir.run(&format!("{job} 4")).ok();
        assert!(longer == [dir.read("out.nc.bak1"), dir.read("state.bak1")]);
        assert!(again.stderr.contains("--restart state.bak1 --output out.nc.bak1"), "{again:?}");

        // A restart drops the records after its checkpoint: for good, only if it ends before them.
        let restart = format!("{model} --restart state --output out.nc.bak1 --output-every 40min");
        dir.run(&format!("{restart} --steps 8")).ok();
        assert_eq!(files(&dir).len(), 4);
        dir.run(&format!("{restart} --steps 6")).ok();
        assert!(dir.read("out.nc.bak1.bak1") == longer[0]);
    }
}

#[test]
fn a_run_in_which_nothing_runs_leaves_the_result_files() {
    let dir = Sandbox::new();
    dir.run(&format!("{QUICK} --json a.json --csv a.csv")).ok();
    dir.run(&format!("{RUN} --steps 1 --checkpoint cut")).ok();
    dir.write("cut", &dir.read("cut")[..2000]);
    let before = [dir.read("a.json"), dir.read("a.csv")];
    for nothing in [
        "halo --ranks 1 --process-grid 2x2",
        "tune halo --ranks 1 --replicas 2",
        "pstswm --restart cut",
    ] {
        assert_eq!(dir.run(&format!("{nothing} --json a.json --csv a.csv")).code, 2, "{nothing}");
        assert!(before == [dir.read("a.json"), dir.read("a.csv")], "{nothing}");
    }
}

#[test]
fn no_file_is_replaced_by_one_of_another_kind() {
    let dir = Sandbox::new();
    dir.run(&format!("{RUN} --steps 1 --json json --csv csv --checkpoint checkpoint")).ok();
    dir.write("save", "workload = 'swap'\n");
    dir.write("output", b"CDF\x02\0\0\0\0");
    dir.write("other.json", dir.read("json"));
    let mut writers = vec![
        format!("{QUICK} --json"),
        format!("{QUICK} --csv"),
        format!("{QUICK} --trace"),
        format!("{RUN} --overwrite --checkpoint"),
        format!("{RUN} --plot"),
        "tune halo --ranks 1 --save".into(),
        "report other.json -o".into(),
    ];
    writers.extend(cfg!(feature = "netcdf").then(|| format!("{RUN} --overwrite --output")));
    for kind in ["json", "csv", "save", "checkpoint", "output"] {
        // The ending suits a map, and says nothing of what the file holds.
        let (name, before) = (format!("{kind}.png"), dir.read(kind));
        dir.write(&name, &before);
        for writer in writers.iter().filter(|writer| !writer.ends_with(kind)) {
            dir.run(&format!("{writer} {name}")).refused("would destroy it");
        }
        assert!(dir.read(&name) == before);
    }
}

#[test]
fn a_second_writer_is_refused_until_the_first_is_killed() {
    let dir = Sandbox::new();
    let output = if cfg!(feature = "netcdf") { "--output out.nc" } else { "--plot out.png" };
    let flags = ["--checkpoint state", "--json a.json", "--csv a.csv", output];
    let job = format!("{RUN} --days 1e6 --checkpoint-every 1d {}", flags.join(" "));
    let first = Background::start(dir.command(&job));
    wait_until(|| dir.path("state").exists());
    for flag in flags {
        dir.run(&format!("{RUN} --steps 1 --overwrite {flag}")).refused("another job is writing");
    }
    dir.run("tune halo --ranks 1 --json a.json").refused("another job is writing");
    drop(first);
    dir.run(&format!("{RUN} --steps 1 {}", flags.join(" "))).ok();
    assert!(files(&dir).iter().all(|name| !name.ends_with(".lock")));
}

#[test]
fn a_sweep_keeps_the_samples_in_hand_however_it_ends() {
    let dir = Sandbox::new();
    let sweep = "halo --ranks 1 --words 2 --samples 100000 --json a.json --resume-sweep";
    let mut kept = Vec::new();
    for (signal, status) in [(Signal::KILL, None), (Signal::TERM, Some(143))] {
        let run = Background::start(dir.command(sweep));
        wait_until(|| samples(&dir).len() > kept.len());
        assert_eq!(run.stop(signal).code(), status);
        let (file, found) = (dir.json("a.json"), samples(&dir));
        assert_eq!((&file["pending"], &file["results"][0]["stopped"]), (&1.into(), &true.into()));
        // Only a job that was finished in order has its metrics.
        assert_eq!(file["results"][0]["metrics"]["messages"].is_number(), status.is_some());
        assert!(found.starts_with(&kept));
        kept = found;
    }
}

#[test]
fn an_interrupted_tune_gives_the_best_so_far() {
    let dir = Sandbox::new();
    dir.write("best.toml", "workload = 'halo'\n");
    // With so many samples, it cannot end before the signal comes.
    let tune = "tune halo --ranks 2 --words 2 --budget 1h --samples 100000 --json a.json \
                --save best.toml";
    let run = Background::start(dir.command(tune));
    // It listens for signals before it locks its files.
    wait_until(|| dir.path(".a.json.lock").exists());
    assert_eq!(run.stop(Signal::INT).code(), Some(130));
    let file = dir.json("a.json");
    let first = &file["results"][0];
    assert!(first["label"] == "opt" && first["stopped"] == true && file["pending"] == 1, "{file}");
    assert_eq!(dir.read("best.toml"), b"workload = 'halo'\n");

    // A planned stop saves the choice so far.
    let run = Background::start(dir.command(&tune.replace("a.json", "b.json")));
    wait_until(|| dir.path(".b.json.lock").exists());
    assert_eq!(run.stop(Signal::USR1).code(), Some(0));
    assert!(String::from_utf8(dir.read("best.toml")).unwrap().contains("cut short"));
    dir.run("run best.toml --ranks 2 --samples 1").ok();
}

#[test]
fn no_output_replaces_an_input() {
    let dir = Sandbox::new();
    let table = "source,target,bytes\n0,1,64\n";
    dir.write("step.csv", table);
    for flag in ["save", "json", "csv"] {
        dir.run(&format!("tune pattern --ranks 2 --from step.csv --{flag} step.csv"))
            .refused("also an input");
    }
    assert_eq!(dir.read("step.csv"), table.as_bytes());
}

#[cfg(feature = "netcdf")]
#[test]
fn links_and_permissions_stay_and_no_backup_is_overwritten() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let dir = Sandbox::new();
    let names = ["state", "out.nc", "a.json"];
    std::fs::create_dir(dir.path("scratch")).unwrap();
    names.iter().for_each(|name| symlink(format!("scratch/{name}"), dir.path(name)).unwrap());
    let job = format!("{RUN} --checkpoint state --output out.nc --json a.json --steps");
    dir.run(&format!("{job} 1")).ok();
    for name in names {
        std::fs::set_permissions(dir.path(name), PermissionsExt::from_mode(0o640)).unwrap();
    }
    for more in ["2", "3 --restart state"] {
        dir.run(&format!("{job} {more}")).ok();
        for name in names {
            let mode = dir.path(name).metadata().unwrap().permissions().mode();
            assert!(dir.path(name).is_symlink() && mode & 0o777 == 0o640, "{name}: {mode:o}");
        }
    }

    dir.run(&format!("{RUN} --steps 1 --checkpoint c")).ok();
    let said = dir.run(&format!("{RUN} --steps 2 --checkpoint c --output c.bak1")).ok().stderr;
    assert!(said.contains("c as c.bak2") && saved_step(&dir, "c.bak2") == 1, "{said}");
}
