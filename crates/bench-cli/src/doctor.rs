//! `doctor`: what this MPI and this launch can do, and how to mend the rest.

use std::fmt::Write;
use std::time::Duration;

use commlayer::conformance::Suite;
use commlayer::measure::load_probe;
use commlayer::{Launch, TransportKind};

use crate::error::{Error, Result};
use crate::launch::Session;
use crate::launch::print;
use crate::results::table::describe_load;
use crate::units::{counted, format_bytes};

/// How long the ranks compute to learn whether other processes share their cores.
const LOAD_PROBE: Duration = Duration::from_millis(200);

/// Collective. The status is 1 if a transport delivers wrong data.
pub fn run(session: &Session) -> Result<u8> {
    let show = |text: String| session.on_root(|| print(&text));
    let load = load_probe(&session.comm, LOAD_PROBE)?;
    show(describe(session, load))?;

    // A name is shown before its check, so that a hang has one, unless half a line would go astray.
    let mpi = &session.machine.mpi;
    let names_first = !mpi.starts_with("Open MPI") || mpi.starts_with("Open MPI v4");
    let mut status = 0;
    for &kind in TransportKind::KNOWN {
        let mut line = format!("  {kind:<25}");
        if names_first {
            show(std::mem::take(&mut line))?;
        }
        let verdict = match Suite::new(1).with_effort(1, 2).check(&session.comm, kind) {
            Ok(()) => "ok".into(),
            Err(error) => match Error::from(error) {
                Error::Skip(reason) => format!("unavailable: {reason}"),
                Error::Failed(reason) => {
                    status = 1;
                    format!("FAILED: {reason}; do not use it with this MPI")
                }
                fatal => return Err(fatal),
            },
        };
        show(line + &verdict + "\n")?;
    }
    show(advice(session, load).iter().fold(String::new(), |text, line| text + "\n" + line + "\n"))?;
    Ok(status)
}

fn describe(session: &Session, load: f64) -> String {
    let machine = &session.machine;
    let features = [
        ("mpi", cfg!(feature = "mpi")),
        ("netcdf", cfg!(feature = "netcdf")),
        ("shmem", cfg!(feature = "shmem")),
    ]
    .map(|(name, on)| format!("{} {name}", if on { "with" } else { "without" }));
    let launcher = Launch::detect().map(|launch| format!("{} is set", launch.variable));
    let windows = rustix::fs::statvfs("/dev/shm")
        .map(|store| format!("{} free in /dev/shm", format_bytes(store.f_bavail * store.f_frsize)));
    let facts = [
        ("build", format!("{}, {}", env!("CARGO_PKG_VERSION"), features.join(", "))),
        ("MPI", machine.mpi.clone()),
        ("launcher", launcher.unwrap_or("none".into())),
        (
            "job",
            format!("{} on {}", counted(machine.ranks, "rank"), counted(machine.nodes, "node")),
        ),
        ("processor", format!("{} ({})", machine.cpu, machine.simd)),
        ("threads", format!("{} a rank by default", session.threads)),
        ("memory", format!("{} a rank", format_bytes(session.memory))),
        ("load", format!("a rank waited for a core during {:.0}% of a short test", 100.0 * load)),
        ("windows", windows.unwrap_or("no /dev/shm".into())),
    ];
    let mut text = String::new();
    for (name, fact) in facts {
        _ = writeln!(text, "{name:<11}{fact}");
    }
    for host in &machine.hosts {
        let places = machine.placement.iter().enumerate().filter(|(_, place)| place.host == *host);
        let cores: Vec<_> = places
            .map(|(rank, place)| {
                format!("{} on {}", place.ranks.clone().unwrap_or(rank.to_string()), place.cores)
            })
            .collect();
        _ = writeln!(text, "{:<11}{host}: rank {}", "cores", cores.join("; "));
    }
    text + "\nTransports, each checked on random exchanges:\n"
}

fn advice(session: &Session, load: f64) -> Vec<String> {
    let alone =
        "There is one rank, so nothing was sent. Start with `mpirun -n 2 bench-cli doctor`.";
    let debug = "This is a debug build. Build with --release for timings that count.";
    let no_mpi = "This build has no MPI. Install one, and build with the default features.";
    let lines = [
        (session.comm.size() == 1, alone),
        (cfg!(debug_assertions), debug),
        (!cfg!(feature = "mpi"), no_mpi),
    ];
    let due = lines.into_iter().filter(|(due, _)| *due).map(|(_, line)| line.to_string());
    due.chain(session.crowding(session.threads).or_else(|| describe_load(load))).collect()
}
