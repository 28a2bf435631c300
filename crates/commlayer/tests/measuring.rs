//! Measuring: the transport `measure`, tuned closures, saved choices and the file of `tune --save`.

use crate::{assert_says, options};
use commlayer::measure::{self, Tuning, Verdict};
#[cfg(feature = "mpi")]
use commlayer::transport::{Exchange, Route, Transport};
use commlayer::*;
use std::path::Path;
use std::time::{Duration, Instant};

const BRIEF: Duration = Duration::from_millis(20);

fn on_ranks<R: Send>(ranks: usize, body: impl Fn(Comm) -> R + Sync) -> Vec<R> {
    InProcess::new(ranks).run(body).unwrap()
}

fn spin(microseconds: u64) {
    let begun = Instant::now();
    while begun.elapsed() < Duration::from_micros(microseconds) {}
}

/// Plans everything with `measure`, and checks the answers.
fn every_plan_measures(comm: Comm) {
    let comm = comm.with_tuning(Tuning::default().with_budget(BRIEF));
    let (rank, size, measured) = (comm.rank(), comm.size(), options("measure"));
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    let mut plan = Plan::new(&comm, &Schedule::send_receive(next, previous, 3), measured).unwrap();
    let mut sum = Sum::new(&comm, SumAlgorithm::Ringsum, 5, measured).unwrap();
    let ones = vec![1; size];
    let mut transpose =
        Transpose::new(&comm, TransposeAlgorithm::Logtrans, &ones, &ones, measured).unwrap();
    let pattern = Pattern::new(&comm, 2, [(next, 1)]).unwrap().with_leaf_offset(2);
    let mut broadcast = pattern.broadcast(&[1], measured.with_overlap(Overlap::Compute)).unwrap();
    let mut reduce = pattern.reduce(&[1], measured).unwrap();
    assert_eq!(
        comm.profiler().traffic(),
        Traffic::default(),
        "measuring is not the user's traffic"
    );
    assert!(broadcast.report().splits);
    for report in [plan.report(), sum.report(), transpose.report(), broadcast.report()] {
        comm.require_same("the choice", &report.transport).unwrap();
        assert!(!["auto", "measure"].contains(&&*report.transport));
    }

    plan.start(|outbox| outbox.message(0).fill(rank)).unwrap();
    assert_eq!(plan.finish(|inbox| inbox.message(0).to_vec()).unwrap(), [previous; 3]);
    let mut values = [1.0; 5];
    sum.run(&mut values).unwrap();
    assert_eq!(values, [size as f64; 5]);
    transpose.start(|outbox| outbox.iter_mut().for_each(|block| block[0] = rank)).unwrap();
    let sources = transpose.finish(|inbox| inbox.iter().map(|block| block[0]).collect::<Vec<_>>());
    assert_eq!(sources.unwrap(), Vec::from_iter(0..size));
    let mut points = [7, rank, 0];
    broadcast.update(&mut [&mut points]).unwrap();
    reduce.update(&mut [&mut points], |root, leaf| root + leaf).unwrap();
    assert_eq!(points, [7, 2 * rank, next]);
}

#[test]
fn every_plan_measures_and_gives_the_right_answer() {
    on_ranks(1, every_plan_measures);
    on_ranks(3, every_plan_measures);
}

#[test]
#[cfg(feature = "mpi")]
fn every_plan_measures_on_mpi() {
    crate::on_mpi(&[2], |comm| {
        // A registered transport is a candidate, and here the only one that can be planned.
        let own = TransportKind::register(Renamed).unwrap();
        let (swap, mut runs) = (Schedule::swap(1 - comm.rank(), 1), 0);
        let make = |options: Options| match options.transport == own {
            true => Plan::<u8>::new(&comm, &swap, options),
            false => Err(Error::Unavailable("not for this test".into())),
        };
        let chosen = measure::plan(&comm, "swap", 1, options("measure"), make, |plan| {
            runs += 1;
            plan.start(|_| ())?;
            plan.finish(|_| ())
        });
        assert_eq!(chosen.unwrap().report().transport, "renamed");
        assert!(runs > 0);
        every_plan_measures(comm);
    });
}

/// `persistent` under another name.
#[cfg(feature = "mpi")]
struct Renamed;

#[cfg(feature = "mpi")]
impl Transport for Renamed {
    fn name(&self) -> String {
        "renamed".into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        TransportKind::Persistent.transport().plan(comm, route)
    }
}

#[test]
fn the_slowest_rank_decides_and_a_candidate_that_cannot_run_is_skipped() {
    // A candidate is each rank's sleep in milliseconds. A loser sleeps for far longer than a busy
    // machine keeps the winner from running.
    let candidates = [[0, 250], [0, 0], [250, 0], [4, 4]];
    let tuned = on_ranks(2, |comm| {
        let comm = comm.with_tuning(Tuning::default().with_budget(Duration::from_secs(30)));
        let set_up = |times: &[u64; 2]| match (times, comm.rank()) {
            ([0, 0], 1) => Err("no room on this rank".into()),
            _ => Ok(Duration::from_millis(times[comm.rank()])),
        };
        let sleep = |time: &mut Duration| {
            std::thread::sleep(*time);
            Ok(())
        };
        let tuned = measure::fastest(&comm, "naps", &candidates, set_up, sleep).unwrap();
        assert_eq!(tuned.prepared, Duration::from_millis(4));
        (tuned.choice, tuned.findings)
    });
    assert_eq!(tuned[0], tuned[1]);
    let (choice, findings) = &tuned[0];
    assert_eq!((*choice, findings.timings.len()), ([4, 4], 3));
    assert_eq!(
        findings.skipped,
        [("[0, 0]".into(), Error::Invalid("no room on this rank".into()))]
    );
}

#[test]
fn what_cannot_be_tuned_fails_on_all_ranks() {
    on_ranks(2, |comm| {
        let tune = |candidates: &[usize], failing_rank| {
            let run = |_: &mut ()| if comm.rank() == failing_rank { Err("broke")? } else { Ok(()) };
            measure::fastest(&comm, "work", candidates, |_| Ok(()), run)
        };
        assert_says(tune(&[], 2), "at least one candidate");
        assert_says(tune(&[comm.rank()], 2), "must be the same on all ranks");
        assert_says(tune(&[1, 2], 1), "broke");
        let uneven = Schedule::swap(1 - comm.rank(), 1 + comm.rank());
        assert_says(Plan::<u8>::new(&comm, &uneven, options("measure")), "schedules disagree");
    });
}

#[test]
fn time_transports_lists_every_available_candidate_however_short_the_budget() {
    on_ranks(2, |comm| {
        let candidates = ["neighbor", "shared", "p2p:isend", "rma:get"].map(options);
        let swap = Schedule::swap(1 - comm.rank(), 8);
        let timings = time_transports::<f64>(&comm, &swap, &candidates, Duration::ZERO).unwrap();
        assert!(timings.len() == 3 && timings.is_sorted_by_key(|timing| timing.seconds));
    });
}

/// Tunes `name` with the file `path`. Returns the choice, and whether anything was run.
fn tune_with_file(comm: &Comm, path: &Path, name: &str) -> Result<(u64, bool)> {
    let (comm, mut ran) = (comm.with_tuning(Tuning::saved_in(path).with_budget(BRIEF)), false);
    let tuned = measure::fastest(
        &comm,
        name,
        &[10, 11, 12],
        |&time| Ok(time),
        |time| {
            ran = true;
            spin(*time);
            Ok(())
        },
    )?;
    assert_eq!(tuned.findings.was_saved, !ran);
    Ok((tuned.choice, ran))
}

/// Rewrites the saved choices as if a quiet machine had made them, and chosen 12.
fn edit(path: &Path, change: impl Fn(String) -> String) {
    let line = |line: &str| {
        let mut entry: serde_json::Value = serde_json::from_str(line).unwrap();
        (entry["choice"], entry["busy"]) = ("12".into(), false.into());
        entry["verdict"] = serde_json::json!(Verdict::Best);
        format!("{entry}\n")
    };
    let text = std::fs::read_to_string(path).unwrap().lines().map(line).collect();
    std::fs::write(path, change(text)).unwrap();
}

#[test]
fn a_saved_choice_serves_only_the_same_work_on_the_same_machine() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("choices");
    let tune = |ranks, nodes, name| {
        on_ranks(ranks, |comm| tune_with_file(&comm.with_nodes(nodes)?, path, name))[ranks - 1]
            .clone()
    };
    assert!(tune(2, 1, "work").unwrap().1);
    edit(path, |text| format!("\u{feff}{}\r\n\r\n", text.trim_end()));
    assert_eq!(tune(2, 1, "work"), Ok((12, false)));
    let saved = std::fs::read_to_string(path).unwrap();
    for (ranks, nodes, name) in [(1, 1, "work"), (2, 2, "work"), (2, 1, "other work")] {
        assert!(tune(ranks, nodes, name).unwrap().1, "{ranks} {nodes} {name}");
    }
    assert_eq!(tune(2, 1, "work"), Ok((12, false)));
    let edits = [("in-process", "MPICH 4"), (std::env::consts::ARCH, "vax"), ("\"12\"", "\"13\"")];
    for (old, new) in edits {
        std::fs::write(path, saved.replace(old, new)).unwrap();
        assert!(tune(2, 1, "work").unwrap().1, "{new}");
    }
}

#[test]
fn jobs_share_a_file_and_a_line_that_was_cut_short_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("choices");
    let torn = "{\"tuned\":\"halo\",\"ke";
    std::fs::write(path, torn).unwrap();
    let job = |job: usize| tune_with_file(&Comm::solo(), path, &format!("job {job}")).unwrap();
    std::thread::scope(|scope| (0..8).for_each(|number| drop(scope.spawn(move || job(number)))));
    let text = std::fs::read_to_string(path).unwrap();
    let whole = text.lines().filter(|line| !["", torn].contains(line));
    std::fs::write(path, whole.collect::<Vec<_>>().join("\n")).unwrap();
    edit(path, |text| format!("{torn}\n{text}"));
    assert!((0..8).all(|number| job(number) == (12, false)));
}

#[test]
fn a_file_of_another_kind_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("best.toml");
    std::fs::write(path, "transport = \"shared\"\n").unwrap();
    on_ranks(2, |comm| {
        assert_says(tune_with_file(&comm, path, "work"), "not a file of saved choices");
        assert_says(tune_with_file(&comm, &folder.path().join("no/file"), "work"), "cannot save");
    });
    assert_eq!(std::fs::read_to_string(path).unwrap(), "transport = \"shared\"\n");
}

#[test]
fn options_are_loaded_from_an_experiment_file() {
    let folder = tempfile::tempdir().unwrap();
    let load = |text: &str, select: &[(&str, &str)]| {
        let path = folder.path().join("best.toml");
        std::fs::write(&path, text).unwrap();
        let loaded = on_ranks(2, |comm| measure::load::<Options>(&comm, &path, select));
        assert_eq!(loaded[0], loaded[1]);
        loaded[1].clone()
    };
    let swap = |bytes, transport| {
        format!("[[experiment]]\nworkload = 'swap'\nbytes = {bytes}\ntransport = '{transport}'\n")
    };
    let (short, long) = (swap(8, "shared"), swap(1024, "rma:get"));
    assert_eq!(load(&short, &[]), Ok(options("shared")));
    let typed = format!("\u{feff}Put_Threads = 2\n{short}{long}").replace('\n', "\r\n");
    assert_eq!(load(&typed, &[("bytes", "1024")]), Ok(options("rma:get").with_put_threads(2)));
    assert_says(load(&typed, &[]), "several experiments");
    assert_says(load(&typed, &[("bytes", "9")]), "no experiment has bytes = 9");
    assert_says(load("transprot = 'shared'", &[]), "did you mean `transport`");
    assert_says(load("transport = ['shared', 'auto']", &[]), "is a list");
    assert_says(load("transport = 'pigeon'", &[]), "unknown transport");
    assert_says(load("", &[]), "none of the settings");
    assert_says(load("{\"format\": 1}", &[]), "not an experiment file");
    assert_says(Options::load(&Comm::solo(), folder.path().join("absent")), "cannot read");
}
