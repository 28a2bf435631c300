//! Lets this crate's tests take a safeguard out, to prove that the conformance suite notices.

/// A safeguard of a transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Safeguard {
    /// A ready send waits until its receive has been posted.
    Handshake,
    /// A buffer is reused only after its receiver has acknowledged it.
    Acknowledgement,
}

#[cfg(test)]
thread_local! {
    static REMOVED: std::cell::Cell<Option<Safeguard>> = const { std::cell::Cell::new(None) };
}

impl Safeguard {
    /// Whether plans made on this thread have the safeguard.
    pub fn is_kept(self) -> bool {
        #[cfg(test)]
        return REMOVED.get() != Some(self);
        #[cfg(not(test))]
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conformance::Suite;
    use crate::{InProcess, Options};

    /// What the suite says on any rank.
    fn complaints(removed: Safeguard, transport: &str) -> String {
        let options = Options::new(transport.parse().unwrap());
        let said = std::sync::Mutex::new(String::new());
        _ = InProcess::new(4).strict(1).run(|comm| {
            let comm = comm.with_nodes(2).unwrap();
            REMOVED.set(Some(removed));
            if let Err(error) = Suite::new(1).check(&comm, options) {
                *said.lock().unwrap() += &error.to_string();
                comm.abort(1);
            }
        });
        said.into_inner().unwrap()
    }

    #[test]
    fn the_suite_notices_a_missing_handshake() {
        for transport in ["p2p:rsend", "p2p:irsend", "p2p:ordered-rsend", "p2p:ordered-irsend"] {
            let said = complaints(Safeguard::Handshake, transport);
            assert!(said.contains("ready send"), "{transport}: {said}");
        }
    }

    #[test]
    fn the_suite_notices_a_missing_acknowledgement() {
        for transport in ["shared", "rma:signal", "rma:get", "aggregate"] {
            let said = complaints(Safeguard::Acknowledgement, transport);
            assert!(said.contains("wrong data"), "{transport}: {said}");
        }
        let said = complaints(Safeguard::Acknowledgement, "p2p:simple");
        assert!(said.contains("buffered send"), "{said}");
    }

    #[cfg(feature = "mpi")]
    #[test]
    fn the_suite_notices_a_missing_acknowledgement_on_mpi() {
        let check = |comm: crate::Comm| {
            REMOVED.set(Some(Safeguard::Acknowledgement));
            for transport in ["shared", "rma:signal", "rma:get"] {
                let options = Options::new(transport.parse().unwrap());
                // On a busy node, the sender may not get a core while the reader pauses.
                let attempt = |_| Suite::new(1).with_effort(0, 0).check(&comm, options).err();
                let said = (0..50).find_map(attempt).expect(transport);
                assert!(said.to_string().contains("wrong data"), "{transport}: {said}");
            }
        };
        crate::testing::on_mpi(&[2], std::time::Duration::from_secs(120), check).unwrap();
    }
}
