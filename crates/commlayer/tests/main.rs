//! Tests of the public API. Those named `on_mpi` relaunch themselves under `mpirun`.

mod collectives;
mod conformance;
mod exact_sums;
mod files;
#[cfg(feature = "mpi")]
mod hosting;
mod leaving;
mod measuring;
mod nodes;
mod own_transports;
mod patterns;
mod planning;
mod redistribute;
mod resources;
mod scale;
mod shmem;

// `own_transports` compiles the built-in transports, which find all they need under `crate`.
use commlayer::*;

/// Stands in for the hook by which the crate's own tests take a safeguard out.
mod safeguard {
    pub enum Safeguard {
        Handshake,
        Acknowledgement,
    }

    impl Safeguard {
        pub fn is_kept(&self) -> bool {
            true
        }
    }
}

/// Runs `body` on strict in-process ranks.
#[track_caller]
fn strictly(ranks: usize, body: impl Fn(Comm) + Sync) {
    if let Err(error) = InProcess::new(ranks).strict(ranks as u64).run(body) {
        panic!("on {ranks} ranks: {error}");
    }
}

/// Far more than any launch needs: only a hang reaches it.
#[cfg(feature = "mpi")]
const LIMIT: std::time::Duration = std::time::Duration::from_secs(240);

#[cfg(feature = "mpi")]
#[track_caller]
fn on_mpi(rank_counts: &[usize], body: impl FnOnce(Comm)) {
    if let Err(error) = commlayer::testing::on_mpi(rank_counts, LIMIT, body) {
        panic!("{error}");
    }
}

/// Whether each exchange costs a time slice, because MPICH's ranks spin while they wait.
fn is_crowded(comm: &Comm) -> bool {
    comm.size() > 2 && comm.library().contains("MPICH")
}

/// The transports that these ranks have.
fn transports(comm: &Comm) -> impl Iterator<Item = TransportKind> {
    TransportKind::ALL.iter().copied().filter(|kind| comm.is_mpi() || !kind.transport().needs_mpi())
}

/// Each of those with each overlap. One-sided transports have no overlap to choose.
fn all_options(comm: &Comm) -> impl Iterator<Item = Options> {
    transports(comm).flat_map(|kind| {
        let overlaps = if has_no_overlap(kind) { &Overlap::ALL[..1] } else { Overlap::ALL };
        overlaps.iter().map(move |&overlap| Options::new(kind).with_overlap(overlap))
    })
}

fn has_no_overlap(kind: TransportKind) -> bool {
    kind.transport().needs_mpi() || kind.to_string().starts_with("rma")
}

fn options(transport: &str) -> Options {
    Options::new(transport.parse().unwrap())
}

/// Asserts that a call failed with a message that holds `text`.
#[track_caller]
fn assert_says<T>(result: commlayer::Result<T>, text: &str) {
    let message = result.map(drop).expect_err(text).to_string();
    assert!(message.contains(text), "`{text}` is not in: {message}");
}
