//! Flags, experiment files, sweeps and exit statuses.

use serde_json::{Value, json};

use crate::common::Sandbox;

fn column(rows: &[Value], pointer: &str) -> Value {
    rows.iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn lists_make_a_cross_product_that_every_output_holds() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .run(
            "swap --ranks 2 --bytes 1KB..2KiB --transport p2p:0.6,neighbor,Shared --samples 7 \
             --seed 5 --json a.json --csv a.csv",
        )
        .ok();
    let file = sandbox.json("a.json");
    let rows = file["results"].as_array().unwrap();
    assert_eq!(json!([file["format"], file["seed"], file["pending"]]), json!([1, 5, 0]));
    assert_eq!(file["machine"]["placement"].as_array().unwrap().len(), 2);
    assert_eq!(column(rows, "/config/bytes"), json!([1024, 1024, 1024, 2048, 2048, 2048]));
    assert_eq!(
        column(&rows[..3], "/config/transport"),
        json!(["p2p:sendrecv", "neighbor", "shared"])
    );
    assert_eq!(column(&rows[..3], "/status"), json!(["ok", "skipped", "ok"]));
    assert!(rows[1]["reason"].as_str().unwrap().contains("needs MPI"));

    let seconds = &rows[0]["seconds"];
    let samples: Vec<f64> = serde_json::from_value(seconds["samples"].clone()).unwrap();
    assert_eq!(samples.len(), 7);
    let disturbed = seconds["disturbed"].as_array().cloned().unwrap_or_default();
    let sorted = |is_kept: &dyn Fn(&usize) -> bool| {
        let mut kept = Vec::from_iter((0..7).filter(is_kept).map(|pass| samples[pass]));
        kept.sort_by(f64::total_cmp);
        kept
    };
    let (all, steady) = (sorted(&|_| true), sorted(&|pass| !disturbed.contains(&json!(pass))));
    let middle = if steady.is_empty() { &all } else { &steady };
    let median = (middle[(middle.len() - 1) / 2] + middle[middle.len() / 2]) / 2.0;
    // The interval of six or seven samples is their range.
    let range = if steady.len() < 6 { &all } else { &steady };
    assert_eq!(
        json!([seconds["low"], seconds["median"], seconds["high"]]),
        json!([range[0], median, range[range.len() - 1]]),
        "{seconds}"
    );

    let table = sandbox.read("a.csv");
    let mut table = csv::Reader::from_reader(&table[..]);
    let median = table.headers().unwrap().iter().position(|name| name == "median").unwrap();
    let medians = table.records().map(|row| json!(row.unwrap()[median].parse::<f64>().ok()));
    assert_eq!(medians.collect::<Value>(), column(rows, "/seconds/median"));
    assert_eq!(run.stdout.matches("p2p:sendrecv").count(), 2, "{}", run.stdout);
    assert_eq!(run.stdout.matches("needs MPI").count(), 1, "{}", run.stdout);
}

#[test]
fn equivalents_run_once_and_a_literal_repeat_is_a_control() {
    let sandbox = Sandbox::new();
    let rows = |more| sandbox.results(&format!("--ranks 2 swap --bytes 8 --samples 1 {more}"));
    assert_eq!(rows("--transport p2p:sendrecv,p2p:0.6").len(), 1);
    assert_eq!(column(&rows("--transport shared,shared"), "/repeat"), json!([null, 1]));
    let numbered = &rows("--transport p2p:2.3")[0]["config"];
    assert_eq!([&numbered["transport"], &numbered["overlap"]], ["p2p:isend-irecv", "compute"]);
}

#[test]
fn a_setting_with_no_effect_is_pointed_out() {
    let notes =
        |more| Sandbox::new().run(&format!("pstswm --ranks 2 --dry-run {more}")).ok().stderr;
    assert!(notes("--case williamson5 --alpha 30").contains("alpha has no effect here"));
    assert!(notes("--fft logtrans").contains("fft=logtrans does the same as fft=srtrans"));
    assert_eq!(notes("--algorithm DTH"), "");
}

#[test]
fn a_file_gives_defaults_and_flags_replace_them() {
    let sandbox = Sandbox::new();
    let text = "\u{feff}transport = \"Shared\"\r\nsamples = 2\r\nwords = 4\r\n\
                [[experiment]]\r\nworkload = \"halo\"\r\n\
                [[experiment]]\r\nworkload = \"swap\"\r\nbytes = \"8 KiB\"\r\n\
                transport = \"persistent\"\r\n";
    sandbox.write("8.toml", text);
    sandbox.write("16.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for name in ["8.toml", "16.toml"] {
        let rows = sandbox.results(&format!("run {name} --ranks 2"));
        assert_eq!(column(&rows, "/config/transport"), json!(["shared", "persistent"]));
        assert_eq!(column(&rows, "/config/words"), json!([4, null]));
        assert_eq!(rows[1]["seconds"]["samples"].as_array().unwrap().len(), 2);
    }
    let rows = sandbox.results("run 8.toml --ranks 2 --transport p2p:irecv");
    assert_eq!(column(&rows, "/config/transport"), json!(["p2p:irecv", "p2p:irecv"]));
}

#[test]
fn bad_input_is_refused_before_any_work() {
    let sandbox = Sandbox::new();
    sandbox.write("kept.json", "precious");
    sandbox.write(
        "late.toml",
        "[[experiment]]\nworkload = 'halo'\n[[experiment]]\nworkload = 'swap'\nbyts = 8",
    );
    sandbox.write("good.toml", "workload = 'halo'");
    let cases = [
        ("swap --transport shard", "did you mean `shared`"),
        ("swap --bites 8", "unexpected argument"),
        ("swap --samples 0", "between 1 and"),
        ("swap --bytes 1,024", "starts another value"),
        ("swap --bytes 1..1GiB --transport all --threads 1..1024 --buffers all", "limit is 20000"),
        ("swap --csv nowhere/a.csv", "its folder does not exist"),
        ("swap --trace .", "not the name of a file"),
        ("swap --csv ./kept.json", "would both write"),
        ("pstswm --del2 0,1 --plot a.png", "a-{del2}.png"),
        ("run late.toml", "late.toml, line 5: unknown setting `byts`"),
        ("run good.toml --csv good.toml", "also an input"),
        ("run quik", "did you mean `quick`"),
        ("run missing.toml", "cannot read missing.toml"),
    ];
    for (arguments, message) in cases {
        let run = sandbox.run(&format!("{arguments} --ranks 2 --json kept.json"));
        run.refused(message);
        assert_eq!(sandbox.read("kept.json"), b"precious", "{arguments}");
    }
}

#[test]
fn a_sweep_of_which_nothing_can_run_is_refused() {
    let cases = [
        ("swap --transport neighbor,shmem", "nothing can run"),
        ("swap --transport neighbor", "needs MPI"),
        ("swap --replicas 3", "choose a divisor"),
        ("halo --process-grid 3x3", "choose from 1x2, 2x1"),
        ("transform --problem T5000L4000", "of memory"),
    ];
    for (arguments, message) in cases {
        Sandbox::new().run(&format!("{arguments} --ranks 2")).refused(message);
    }
}

#[test]
fn a_dry_run_lists_the_sweep_and_writes_nothing() {
    let sandbox = Sandbox::new();
    let run = sandbox.run("halo --ranks 4 --words 2,4 --process-grid all --dry-run --json a.json");
    assert!(run.ok().stdout.contains("6 experiments to run"));
    assert!(!sandbox.path("a.json").exists());
}

#[test]
fn every_preset_fits_any_number_of_ranks() {
    let sandbox = Sandbox::new();
    let list = sandbox.run("presets").ok().stdout;
    let names = list.lines().skip(1).map_while(|line| line.split_whitespace().next());
    let names: Vec<&str> = names.collect();
    assert!(names.contains(&"quick") && names.contains(&"osu"), "{list}");
    for name in names {
        for ranks in [2, 6] {
            let plan =
                |study| sandbox.run(&format!("run {study} --ranks {ranks} --dry-run")).ok().stdout;
            sandbox.write(
                "printed.toml",
                sandbox.run(&format!("presets {name} --ranks {ranks}")).ok().stdout,
            );
            let lines = |plan: String| {
                plan.lines()
                    .filter(|line| !line.contains("memory"))
                    .map(String::from)
                    .collect::<Vec<_>>()
            };
            assert_eq!(lines(plan(name)), lines(plan("printed.toml")));
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_file_that_cannot_be_written_fails_the_run_and_keeps_the_table() {
    let run = Sandbox::new().run("halo --ranks 1 --words 2 --samples 1 --json /dev/full");
    assert_eq!(run.code, 1);
    assert!(run.stderr.contains("cannot write /dev/full") && run.stdout.contains("per update"));
}
