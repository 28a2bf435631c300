//! The workloads that only communicate, and `doctor`. Each checks its own data as it runs.

use serde_json::{Value, json};

use crate::common::Sandbox;

#[track_caller]
fn all_ok(rows: &[Value], count: usize) {
    let statuses: Vec<_> = rows.iter().map(|row| (&row["status"], &row["reason"])).collect();
    assert_eq!(statuses, vec![(&json!("ok"), &Value::Null); count]);
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn swap_counts_what_each_direction_and_window_moves() {
    let rows = Sandbox::new().results(
        "swap --ranks 3 --bytes 13,1KiB --direction all --window 1,3 --buffers rewrite,reuse \
         --transport shared,p2p:isend-irecv --samples 2",
    );
    all_ok(&rows, 32);
    for row in &rows {
        let (config, metrics) = (&row["config"], &row["metrics"]);
        let sent = number(&config["bytes"]) * number(&config["window"]);
        let moved = number(&metrics["bytes_per_second"]) * number(&row["seconds"]["median"]);
        let ways = if config["direction"] == "both" { 2.0 } else { 1.0 };
        assert!((moved / (ways * sent) - 1.0).abs() < 1e-9, "{row}");
        assert_eq!(number(&metrics["bytes_sent"]), sent);
        assert_eq!(config["overlap"] == "compute", config["window"] == 3);
    }
}

#[test]
fn swap_names_the_ranks_of_every_placement() {
    let rows = Sandbox::new().results(
        "swap --ranks 4 --bytes 64 --samples 2 \
         --pairs neighbors,distance:3,contention,ring,all-nodes,distance:4",
    );
    let ranks = |row: &Value| {
        let pairs = row["metrics"]["pairs"].as_array()?;
        assert!(pairs.iter().all(|p| number(&p["seconds"]) > 0.0 && p["hosts"][1].is_string()));
        Some(pairs.iter().map(|pair| pair["ranks"].clone()).collect::<Value>())
    };
    let expected =
        json!([[[0, 1], [2, 3]], [[0, 3]], [[0, 2], [1, 3]], [[0, 1, 2, 3]], null, null]);
    assert_eq!(json!(rows.iter().map(ranks).collect::<Vec<_>>()), expected);
    assert!(rows[4]["reason"].as_str().unwrap().contains("needs 2 nodes"));
    assert!(rows[5]["reason"].as_str().unwrap().contains("needs 5 ranks"));
}

#[test]
fn cold_buffers_are_checked_too() {
    all_ok(&Sandbox::new().results("swap --ranks 2 --bytes 1KiB --buffers cold --samples 2"), 1);
}

#[test]
fn sums_and_transposes_run_by_every_algorithm() {
    let sandbox = Sandbox::new();
    let common = "--ranks 3 --buffers rewrite,reuse --transport shared,persistent --samples 2";
    // A native collective runs once, whatever the transports.
    all_ok(&sandbox.results(&format!("allreduce --bytes 8,1000 {common}")), 4 * (4 * 2 + 1));
    let mut rows = sandbox.results(&format!("alltoall --bytes 5,1000 {common}"));
    rows.retain(|row| !row["reason"].as_str().is_some_and(|why| why.contains("cannot reuse")));
    all_ok(&rows, 4 * (3 * 2 + 2) - 2 * 2);
    sandbox.run("allreduce --ranks 2 --bytes 12").refused("multiple of 8");
    sandbox.run("alltoall --ranks 2 --bytes 8 --shape b1-std").refused("give one of them");
}

#[test]
fn gyros_array_moves_whole_in_any_number_of_pieces() {
    let rows = Sandbox::new()
        .results("alltoall --ranks 2 --shape b1-std --pieces 1,20 --algorithm srtrans --samples 1");
    all_ok(&rows, 2);
    for row in rows {
        assert_eq!(row["metrics"]["bytes_sent"], 16 * 140 * 8 * 8 * 20 * 16 / 4);
    }
    let uneven = "alltoall --ranks 3 --shape b1-std --pieces 20 --algorithm logtrans,alltoall";
    let rows = Sandbox::new().results(&format!("{uneven} --samples 1"));
    assert_eq!([&rows[0]["status"], &rows[1]["status"]], ["ok", "skipped"]);
}

#[test]
fn doctor_says_what_in_process_ranks_lack() {
    let stdout = Sandbox::new().run("doctor --ranks 2").ok().stdout;
    assert_eq!((stdout.matches(" ok\n").count(), stdout.matches("unavailable").count()), (22, 3));
    assert!(stdout.contains("neighbor needs MPI"), "{stdout}");
}

#[cfg(feature = "mpi")]
mod real {
    use super::*;

    const TRANSPORTS: usize = commlayer::TransportKind::ALL.len();

    #[test]
    fn every_transport_carries_every_benchmark_on_mpi() {
        let sandbox = Sandbox::new();
        let rows = |arguments: &str| {
            let common = "--transport all --samples 2 --json - --quiet";
            sandbox.mpirun(2, &format!("{arguments} {common}")).ok().results()
        };
        all_ok(&rows("swap --bytes 20KiB --direction all --buffers rewrite,reuse"), 4 * TRANSPORTS);
        all_ok(&rows("allreduce --bytes 4KiB --algorithm halfsum,allreduce"), TRANSPORTS + 1);
        all_ok(&rows("alltoall --bytes 99 --algorithm swtrans,alltoall,alltoallv"), TRANSPORTS + 2);
    }

    #[test]
    fn doctor_checks_every_transport_on_mpi() {
        let stdout = Sandbox::new().mpirun(2, "doctor").ok().stdout;
        assert_eq!(stdout.matches(" ok\n").count(), TRANSPORTS, "{stdout}");
        assert!(stdout.contains("2 ranks on 1 node"), "{stdout}");
    }
}

#[test]
fn simulated_nodes_show_what_crosses_between_them() {
    let sandbox = Sandbox::new();
    let crossing = |arguments: &str| {
        let rows = sandbox.results(&format!("{arguments} --ranks 8 --nodes 2 --samples 1"));
        Vec::from_iter(rows.iter().map(|row| number(&row["metrics"]["internode_messages"])))
    };
    let alltoall = "alltoall --bytes 64 --algorithm srtrans --transport shared,aggregate,auto";
    assert_eq!(crossing(&format!("{alltoall} --buffers reuse")), [32.0, 2.0, 2.0]);
    let sums = "allreduce --bytes 8 --algorithm exchsum,nodesum --transport shared";
    assert_eq!(crossing(sums), [8.0, 2.0]);
    let halos =
        crossing("halo --words 4 --process-grid 4x2 --mapping row,blocked --transport shared");
    assert!(halos[1] < halos[0], "{halos:?}");

    sandbox.run("swap --ranks 2 --nodes 2 --bytes 8 --samples 1 --json out.json").ok();
    let machine = &sandbox.json("out.json")["machine"];
    assert_eq!([&machine["nodes"], &machine["simulated_nodes"]], [2, 2]);
    assert!(sandbox.run("swap --ranks 2 --nodes 3").stderr.contains("choose from 1 to 2"));
}

#[cfg(not(feature = "shmem"))]
#[test]
fn a_build_without_shmem_skips_it_and_says_how_to_get_it() {
    let rows =
        Sandbox::new().results("swap --ranks 2 --bytes 8 --transport shared,shmem --samples 1");
    assert_eq!(rows.len(), 3);
    for row in &rows[1..] {
        assert!(row["reason"].as_str().unwrap().contains("--features shmem"), "{row}");
    }
}

/// Replicas, rows and columns all plan on parts of the job.
#[cfg(feature = "shmem")]
#[test]
fn shmem_carries_every_workload() {
    let sandbox = Sandbox::new();
    sandbox.write("ring.csv", "source,target,bytes\n0,1,100\n1,2,8\n2,3,9000\n3,0,8\n");
    let experiments = [
        "'swap'\nbytes = 100\nreplicas = 2",
        "'allreduce'\nbytes = 800\nalgorithm = 'halfsum'",
        "'alltoall'\nbytes = 99\nalgorithm = 'logtrans'",
        "'pattern'\nfrom = 'ring.csv'",
        "'halo'\nwords = 9",
        "'ghost'\nsize = '16x16x2'\niterations = 5",
        "'transform'\nproblem = 'T21L2'\nprocess-grid = '2x2'",
        "'pstswm'\nproblem = 'T21L2'\nprocess-grid = '2x2'\nsteps = 4",
        "'advect'\nsteps = 2",
        "'ccm'\nproblem = 'T10L3'\nprocess-grid = '2x2'\nphysics = 'radiation'\nsteps = 3",
        "'fvcore'\nsize = '24x13x3'\nsteps = 2",
        "'pop'\nsize = '16x16x2'",
    ];
    let common = "transport = ['shmem', 'shared']\nsamples = 1";
    let study = experiments.map(|text| format!("[[experiment]]\nworkload = {text}\n{common}\n"));
    sandbox.write("study.toml", study.concat());
    let rows = sandbox.mpirun(4, "run study.toml --json - --quiet").ok().results();
    all_ok(&rows, 3 * experiments.len());
    for same_problem in rows.chunks(3) {
        let checksum = |at: usize| &same_problem[at]["metrics"]["checksum"];
        assert_eq!([checksum(0), checksum(1)], [checksum(2); 2]);
    }
}
