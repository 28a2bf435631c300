//! The run-time choice of how to communicate, as plain values.

use super::{Overlap, Protocol, TransportKind};
use crate::choice::normalize;
use serde::{Deserialize, Serialize};

/// How a plan communicates. With serde, its keys and values are spelled as in an experiment file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Options {
    /// What moves the data.
    pub transport: TransportKind,
    /// How much flies at once.
    pub overlap: Overlap,
    /// Threads that share a large put. More than one needs `MPI_THREAD_MULTIPLE`.
    pub put_threads: usize,
}

impl Options {
    /// The given transport, with no overlap and one put thread.
    pub const fn new(transport: TransportKind) -> Self {
        Self { transport, overlap: Overlap::None, put_threads: 1 }
    }

    /// Sets [`Self::transport`].
    #[must_use]
    pub const fn with_transport(self, transport: TransportKind) -> Self {
        Self { transport, ..self }
    }

    /// Sets [`Self::overlap`].
    #[must_use]
    pub const fn with_overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// Sets [`Self::put_threads`].
    #[must_use]
    pub const fn with_put_threads(self, put_threads: usize) -> Self {
        Self { put_threads, ..self }
    }

    /// Reads one of Worley's numbers, `p2p:0.0` to `p2p:3.6`.
    pub fn from_worley(text: &str) -> Option<Self> {
        let (protocol, overlap) = Protocol::from_number(normalize(text).strip_prefix("p2p:")?)?;
        Some(Self::new(TransportKind::P2p(protocol)).with_overlap(overlap))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new(TransportKind::Auto)
    }
}

impl From<TransportKind> for Options {
    fn from(transport: TransportKind) -> Self {
        Self::new(transport)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_transport_reads_its_own_name() {
        for &kind in TransportKind::ALL {
            assert_eq!(kind.to_string().to_uppercase().parse(), Ok(kind));
        }
    }

    #[test]
    fn worleys_numbers_name_protocols() {
        assert_eq!("p2p:0.6".parse(), Ok(TransportKind::P2p(Protocol::Sendrecv)));
        assert_eq!("p2p:1.6".parse(), Ok(TransportKind::P2p(Protocol::OrderedSync)));
        let overlapped = Options::new(TransportKind::P2p(Protocol::OrderedIsendIrecv));
        assert_eq!(
            Options::from_worley("p2p:3.3"),
            Some(overlapped.with_overlap(Overlap::Compute))
        );
        for wrong in ["p2p:2.3", "p2p:0.7", "p2p:4.0", "p2p", ""] {
            assert!(wrong.parse::<TransportKind>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn options_read_the_keys_of_an_experiment() {
        let text = r#"{"transport": "rma:pscw", "put-threads": 2}"#;
        let options: Options = serde_json::from_str(text).unwrap();
        assert_eq!(options, Options::new(TransportKind::RmaPscw).with_put_threads(2));
        assert!(serde_json::from_str::<Options>(r#"{"transprot": "shared"}"#).is_err());
    }
}
