//! `pattern`: reading recordings, and replaying them.

use serde_json::{Value, json};

use crate::common::Sandbox;

const CLEAN: &str =
    "source,target,bytes,round\n0,1,2048,0\n0,1,13,0\n1,2,8,5\n2,0,1000000,5\n2,2,64,0\n1,0,0,5\n";
const QUICK: &str = "--samples 1 --ranks 3";

/// The busiest rank's messages and bytes, those of all ranks, and the rounds.
fn counts(row: &Value) -> [u64; 5] {
    assert_eq!(row["status"], "ok", "{row}");
    ["messages", "bytes_sent", "total_messages", "total_bytes", "rounds"]
        .map(|name| row["metrics"][name].as_u64().unwrap())
}

fn replay(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.results(&format!("pattern {QUICK} {arguments}")).remove(0)
}

/// Ten steps on three ranks, with some messages of a set-up.
fn record(sandbox: &Sandbox) {
    let traffic = [
        "E\t0\t1\t16000 bytes\t20 msgs sent\t0,0,20\nE\t0\t2\t900 bytes\t3 msgs sent\n\
         I\t0\t1\t80 bytes\t10 msgs sent\n# OSC\n# COLLECTIVES\nC\t0\t1\t80 bytes\t10 msgs sent\n",
        "E\t1\t0\t5000 bytes\t10 msgs sent\nI\t1\t2\t168 bytes\t21 msgs sent\n",
        "",
    ];
    for (rank, lines) in traffic.iter().enumerate() {
        let world = format!("D\tMPI_COMM_WORLD\tprocs: 0,1,2\nO2A\t{rank}\t0 bytes\t0 msgs sent\n");
        sandbox.write(&format!("app.{rank}.prof"), format!("# POINT TO POINT\n{lines}{world}"));
    }
}

#[test]
fn a_table_is_replayed_on_every_transport() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", CLEAN);
    let rows = sandbox.results(&format!("pattern {QUICK} --from a.csv --transport all"));
    let ran: Vec<_> = rows.iter().filter(|row| row["status"] != "skipped").collect();
    assert!(ran.len() > 15);
    for row in ran {
        assert_eq!(counts(row), [2, 1_000_000, 4, 1_002_069, 2]);
        let matrix = json!([[0, 2061, 0], [0, 0, 8], [1_000_000, 0, 0]]);
        assert_eq!(row["metrics"]["traffic_matrix"]["bytes"], matrix);
        assert_eq!(row["metrics"]["self_messages"], 1);
    }
}

#[test]
fn a_table_may_be_saved_in_many_ways() {
    let sandbox = Sandbox::new();
    let reordered = "Note,Bytes,ROUND, Target ,Source\n\"a,\nb\",2KiB,0,1,0\n,13.0,0,1,0\n\
                     ,8,5,2,1\n,\"1,000,000\",5,0,2\n";
    let variants = [
        format!("\u{feff}{}", CLEAN.replace(',', ";").replace('\n', "\r\n")).replace("13", "13,0"),
        format!("Source, target and bytes\n\n{}", CLEAN.replace('\n', "\n,,,\n\n")),
        CLEAN.replace(',', "\t").replace('\n', "\r").replace("1000000", "1.000.000"),
        CLEAN.replace(',', "   ").replace("1000000", "1e6"),
        CLEAN.replace("1,2,8", "source,target,bytes,round\n# the second file\n1,2,8"),
        reordered.into(),
    ];
    for text in variants {
        sandbox.write("a.csv", &text);
        let row = replay(&sandbox, "--from a.csv");
        assert_eq!(counts(&row), [2, 1_000_000, 4, 1_002_069, 2], "{text}");
    }
}

#[test]
fn a_wrong_line_is_named() {
    let sandbox = Sandbox::new();
    for (line, cause) in [
        ("0;3;8", "rank 3 is beyond this job's 3 ranks"),
        ("0;1;-8", "bytes: `-8` is negative"),
        ("0;1;1e15", "with this line, rank 0 needs"),
        ("0;1;1.000", "bytes: `1.000` could be thousands or a fraction"),
        ("0;1;1;024", "`024` lies beyond the header's 3 columns"),
        ("0;;8", "target: the cell is empty"),
        ("0.5;1;8", "source: `0.5` is not a whole number"),
    ] {
        sandbox.write("a.csv", format!("Title\r\nsource;target;bytes\r\n0;1;8\r\n\r\n{line}\r\n"));
        for command in ["pattern", "tune pattern"] {
            let run = sandbox.run(&format!("{command} --ranks 3 --from a.csv"));
            run.refused(&format!("a.csv, line 5: {cause}"));
        }
    }
    for (text, cause) in [
        ("0,1,8\n", "a.csv, line 1: no header"),
        ("source,target,bytes\n", "a.csv gives no message"),
        ("source,target,bytes,Bytes\n0,1,8,9\n", "two columns are named bytes"),
    ] {
        sandbox.write("a.csv", text);
        sandbox.run("pattern --ranks 3 --from a.csv").refused(cause);
    }
    sandbox.run("pattern --ranks 3 --from b.csv").refused("there is no file b.csv");
    sandbox.run("pattern --ranks 3").refused("from: give a CSV");
    sandbox.write("a.csv", CLEAN);
    assert_eq!(sandbox.run("pattern --ranks 3 --from a.csv --csv a.csv").code, 2);
    assert_eq!(sandbox.read("a.csv"), CLEAN.as_bytes());
}

#[test]
fn monitored_traffic_is_divided_into_steps() {
    let sandbox = Sandbox::new();
    record(&sandbox);
    sandbox.write("app.3.prof", "left over from a larger run");
    let row = replay(&sandbox, "--from app");
    assert_eq!(counts(&row), [3, 1608, 6, 2124, 1]);
    assert_eq!(row["config"]["recorded-steps"], 10);
    assert_eq!(row["metrics"]["pairs_left_out"], 1);
    for (arguments, expected) in [
        ("app.2.prof app.0.prof --from app.1.prof", [3, 1608, 6, 2124, 1]),
        ("app --traffic p2p", [2, 1600, 3, 2100, 1]),
        ("app --traffic collectives", [2, 16, 3, 24, 1]),
    ] {
        let row = replay(&sandbox, &format!("--recorded-steps 10 --from {arguments}"));
        assert_eq!(counts(&row), expected, "{arguments}");
    }
}

/// One rank's report on 100 steps, each with one message of `size` and nine sums of 8 bytes.
fn halo_and_sums(rank: usize, size: u64) -> String {
    let (mut bins, pair) = ([0; 66], format!("{rank}\t{}", 1 - rank));
    (bins[size.ilog2() as usize + 1], bins[4]) = (100, 900);
    let bins = bins.map(|count| count.to_string()).join(",");
    let own = format!("E\t{pair}\t{} bytes\t100 msgs sent\t{bins}", 100 * size);
    format!("# POINT TO POINT\n{own}\nI\t{pair}\t7200 bytes\t900 msgs sent\n# OSC\n")
}

#[test]
fn a_long_message_beside_short_ones_keeps_its_size() {
    let sandbox = Sandbox::new();
    for size in [65_536, 100_000] {
        (0..2).for_each(|rank| sandbox.write(&format!("a.{rank}.prof"), halo_and_sums(rank, size)));
        let row = replay(&sandbox, "--from a");
        assert_eq!(counts(&row), [10, size + 72, 20, 2 * (size + 72), 1]);
        assert_eq!(row["config"]["recorded-steps"], 100);
        assert!(row["notes"].to_string().contains("monitoring keeps no order"));
        assert_eq!(counts(&replay(&sandbox, "--from a --traffic p2p")), [1, size, 2, 2 * size, 1]);
    }
}

#[test]
fn a_chatty_pair_does_not_push_out_the_bytes_of_another() {
    let sandbox = Sandbox::new();
    sandbox.write("a.0.prof", "# POINT TO POINT\nE\t0\t1\t8000 bytes\t1000 msgs sent\n");
    sandbox.write("a.1.prof", "# POINT TO POINT\nE\t1\t0\t5000000 bytes\t50 msgs sent\n");
    assert_eq!(counts(&replay(&sandbox, "--from a")), [20, 100_000, 21, 100_160, 1]);
}

#[test]
fn monitoring_is_found_in_a_jobs_output() {
    let sandbox = Sandbox::new();
    let labelled = |rank: usize, label: &str| -> String {
        halo_and_sums(rank, 2048).lines().map(|line| format!("{label}{line}\n")).collect()
    };
    for labels in [["", ""], ["[1,0]<stdout>:", "[1,1]<stdout>:"], ["0: ", "1: "]] {
        let [first, second] = [0, 1].map(|rank| labelled(rank, labels[rank]));
        sandbox.write("job.out", format!("I am rank 0\nE = 1.5\n{second}step 100 done\n{first}"));
        assert_eq!(counts(&replay(&sandbox, "--from job.out")), [10, 2120, 20, 4240, 1]);
    }
}

#[test]
fn no_row_of_a_table_is_lost() {
    let sandbox = Sandbox::new();
    for text in [
        "src,dst,bytes\n0,1,8192\n1,0,4096\n",
        "From rank;To rank;Message size (KiB)\n0;1;8\n1;0;4,0\n",
        "# sender receiver nbytes\n0 1 8192\n1 0 4096\n",
        "0,1,8192\n1,0,4096\nsource,target,bytes\n",
        "\"Run 7\n1,0,4096\nsource,target,bytes\n0,1,8192\n",
        "source,target,bytes\n0,1,8192\nsource,bytes,target\n1,4096,0\n",
        "source,target,bytes\n0,-2,8\n0,1,8192\n1,0,4096\n1,-1,8\n1,MPI_PROC_NULL,8\n",
        "source,target,count,size,bytes\n0,1,1024,8,8192\n1,0,512,8,4096\n",
    ] {
        sandbox.write("a.csv", text);
        assert_eq!(counts(&replay(&sandbox, "--from a.csv")), [1, 8192, 2, 12_288, 1], "{text}");
    }
    for (text, cause) in [
        ("source,target,bytes,note\n0,1,8,\"a\n1,0,4,b\n", "line 2: a quote opens here"),
        ("source,target,bytes,note\n0,1,8,\"a\n1,0,4,\"b\n1,2,4,c\n", "line 2: a quote opens"),
        ("source,target,bytes,\"note\n0,1,8,a\n", "line 1: a quote opens here"),
        ("0,1,x\nsource,target,bytes\n0,1,8\n", "line 1: bytes: `x` is not a size"),
        ("source,target,bytes,messages\n0,1,8000,10\n", "makes this line 10 messages"),
        ("0 4096 512 \n4096 0 256 \n512 256 0 \n", "If this is a traffic matrix"),
    ] {
        sandbox.write("a.csv", text);
        sandbox.run("pattern --ranks 3 --from a.csv").refused(cause);
    }
}

#[test]
fn an_empty_swap_and_an_empty_collective_are_timed() {
    for workload in ["swap --direction all", "swap --nodes 2 --pairs all-nodes", "collective"] {
        for row in Sandbox::new().results(&format!("{workload} --ranks 2 --samples 1 --bytes 0")) {
            assert!(row["seconds"]["median"].as_f64() > Some(0.0), "{row}");
            assert_ne!(row["metrics"]["messages"], 0, "{row}");
        }
    }
}

#[test]
fn an_incomplete_recording_is_refused() {
    let sandbox = Sandbox::new();
    record(&sandbox);
    let run = |arguments: &str| sandbox.run(&format!("pattern --from {arguments}"));
    run("app --ranks 2").refused("app.0.prof, line 3: rank 2 is beyond");
    run("app.0.prof app.2.prof --ranks 3").refused("the file of rank 1 is not among");
    run("app app.1.prof --ranks 3").refused("has been read already");
    std::fs::remove_file(sandbox.path("app.2.prof")).unwrap();
    run("app --ranks 3").refused("app.0.prof, line 3: the run had ranks up to 2, but app.2.prof");
    sandbox.write("app.2.prof", "# POINT TO POINT\nE\t2\t0\t12");
    run("app --ranks 3").refused("app.2.prof, line 2: this should read");
}

#[test]
fn the_report_draws_the_traffic_matrix() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", CLEAN);
    sandbox.run(&format!("pattern {QUICK} --from a.csv --json a.json")).ok();
    let page = sandbox.run("report a.json -o -").ok().stdout;
    assert!(
        page.contains("title=\"1 to 2: 8 B\"") && page.contains("(0%) crosses nodes"),
        "{page}"
    );
}

#[cfg(feature = "mpi")]
#[test]
fn a_recording_is_tuned_on_mpi() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "source,target,bytes\n0,1,100000\n0,1,3\n");
    let tuned = sandbox.mpirun(2, "tune pattern --from a.csv --budget 1s --save best.toml").ok();
    assert!(tuned.stdout.contains(": pattern --from a.csv"), "{}", tuned.stdout);
    let rows = sandbox.mpirun(2, "run best.toml --samples 1 --json - --quiet").ok().results();
    assert_eq!(counts(&rows[0]), [2, 100_003, 2, 100_003, 1]);
}

#[test]
fn ghost_alone_takes_a_process_grid_that_cuts_the_levels() {
    let sandbox = Sandbox::new();
    let ghost = "ghost --ranks 4 --size 8x6x4 --width 2 --fields 1 --iterations 2 --samples 1";
    let rows = sandbox.results(&format!("{ghost} --process-grid 1x2x2,2x2x1"));
    let grids: Vec<_> = rows.iter().map(|row| &row["config"]["process-grid"]).collect();
    assert_eq!(grids, ["1x2x2", "2x2"]);
    // Two rows of two levels, two levels of three rows, and the two messages' status.
    assert_eq!(rows[0]["metrics"]["bytes_sent"], 8 * (2 * 2 * 8 + 2 * 3 * 8 + 2));
    sandbox.run(&format!("{ghost} --process-grid 1x1x4")).refused("a halo of 2 levels");
    sandbox.run(&format!("{ghost} --process-grid 2x2x2")).refused("needs 8 ranks");
    sandbox.run("halo --ranks 4 --words 2 --process-grid 1x2x2").refused("only `ghost` divides");
}
