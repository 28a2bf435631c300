//! The run-time choice of how to communicate, as plain values.

use crate::choice::{find, normalize};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

crate::choice! {
    /// Which MPI calls make a SWAP or a SENDRECV, numbered as in Worley's papers.
    ///
    /// In an ordered protocol one rank of a pair sends first and the other receives first.
    pub enum Protocol ("protocol") {
        /// (0,0): `MPI_Bsend`, `MPI_Recv`.
        Simple = "simple",
        /// (0,1): `MPI_Isend`, `MPI_Recv`.
        Isend = "isend",
        /// (0,2): `MPI_Irecv`, `MPI_Send`.
        Irecv = "irecv",
        /// (0,3): `MPI_Irecv`, `MPI_Isend`.
        IsendIrecv = "isend-irecv",
        /// (0,4): `MPI_Irecv`, a handshake, `MPI_Rsend`.
        Rsend = "rsend",
        /// (0,5): `MPI_Irecv`, a handshake, `MPI_Irsend`.
        Irsend = "irsend",
        /// (0,6): `MPI_Sendrecv`.
        Sendrecv = "sendrecv",
        /// (1,0): `MPI_Send` and `MPI_Recv`, in turn.
        OrderedSimple = "ordered-simple",
        /// (1,1): `MPI_Isend` and `MPI_Recv`, in turn.
        OrderedIsend = "ordered-isend",
        /// (1,2): the first rank calls `MPI_Irecv`, `MPI_Send`; the second `MPI_Recv`, `MPI_Send`.
        OrderedIrecv = "ordered-irecv",
        /// (1,3): the first rank calls `MPI_Irecv`, `MPI_Isend`; the second `MPI_Recv`, `MPI_Send`.
        OrderedIsendIrecv = "ordered-isend-irecv",
        /// (1,4): `MPI_Irecv`, a handshake, and `MPI_Rsend` in turn.
        OrderedRsend = "ordered-rsend",
        /// (1,5): `MPI_Irecv`, a handshake, and `MPI_Irsend` in turn.
        OrderedIrsend = "ordered-irsend",
        /// (1,6): `MPI_Ssend` and `MPI_Recv`, in turn.
        OrderedSync = "ordered-sync",
    }
}

impl Protocol {
    /// Reads Worley's number `CLASS.INDEX`. Classes 2 and 3 are 0 and 1 with overlap.
    fn from_number(text: &str) -> Option<(Self, Overlap)> {
        let &[class @ b'0'..=b'3', b'.', index @ b'0'..=b'6'] = text.as_bytes() else {
            return None;
        };
        let (class, index) = (usize::from(class - b'0'), usize::from(index - b'0'));
        let overlap = if class < 2 { Overlap::None } else { Overlap::Compute };
        Some((Self::ALL[class % 2 * 7 + index], overlap))
    }
}

crate::choice! {
    /// How much of an exchange is in flight at once.
    #[derive(Default)]
    pub enum Overlap ("overlap") {
        /// Point-to-point protocols complete each step before the next, all inside `start`.
        #[default]
        None = "none",
        /// The receives of all steps and rounds are posted before the first send.
        RecvAhead = "recv-ahead",
        /// Also, `start` returns as early as the protocol allows, and sends are awaited only when
        /// their buffer is next needed. Choose this to compute between `start` and `finish`.
        Compute = "compute",
    }
}

/// Names one of the built-in transports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransportKind {
    /// `auto`: `shared` where its window can be made, else `persistent`.
    #[default]
    Auto,
    /// `p2p:NAME`: two-sided messages.
    P2p(Protocol),
    /// `persistent`: requests made once and restarted.
    Persistent,
    /// `rma:fence`: puts between fences of the whole communicator.
    RmaFence,
    /// `rma:pscw`: puts, synchronising with neighbours only.
    RmaPscw,
    /// `rma:signal`: passive-target puts, followed by an atomic flag.
    RmaSignal,
    /// `rma:get`: an atomic flag, followed by passive-target gets.
    RmaGet,
    /// `shared`: loads and stores in a shared window; `persistent` to other nodes.
    Shared,
    /// `neighbor`: MPI's neighbourhood collective.
    Neighbor,
}

impl TransportKind {
    /// Every transport.
    pub const ALL: &'static [Self] = &{
        use TransportKind::*;
        let others = [Persistent, RmaFence, RmaPscw, RmaSignal, RmaGet, Shared, Neighbor];
        let mut all = [Auto; 1 + Protocol::ALL.len() + 7];
        let mut index = 1;
        while index < all.len() {
            all[index] = match (index - 1).checked_sub(Protocol::ALL.len()) {
                None => P2p(Protocol::ALL[index - 1]),
                Some(other) => others[other],
            };
            index += 1;
        }
        all
    };

    /// Whether in-process ranks lack this transport.
    pub fn needs_mpi(self) -> bool {
        self.puts() || matches!(self, Self::RmaGet | Self::Neighbor)
    }

    /// Whether [`Options::put_threads`] has an effect.
    pub fn puts(self) -> bool {
        matches!(self, Self::RmaFence | Self::RmaPscw | Self::RmaSignal)
    }

    /// Whether `start` can return while messages fly. If not, it does the whole exchange.
    pub fn splits(self) -> bool {
        use Protocol::*;
        !matches!(self, Self::P2p(Sendrecv | OrderedSimple | OrderedSync))
    }

    /// Whether [`Overlap::RecvAhead`] differs from [`Overlap::None`]: it needs a nonblocking
    /// receive to post.
    pub fn receives_ahead(self) -> bool {
        use Protocol::*;
        match self {
            Self::P2p(Simple | Isend | OrderedIsend) => false,
            Self::P2p(_) => self.splits(),
            other => !other.needs_mpi(),
        }
    }
}

impl fmt::Display for TransportKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::P2p(protocol) => return f.pad(&format!("p2p:{protocol}")),
            Self::Auto => "auto",
            Self::Persistent => "persistent",
            Self::RmaFence => "rma:fence",
            Self::RmaPscw => "rma:pscw",
            Self::RmaSignal => "rma:signal",
            Self::RmaGet => "rma:get",
            Self::Shared => "shared",
            Self::Neighbor => "neighbor",
        })
    }
}

impl FromStr for TransportKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Options::from_worley(text) {
            Some(Options { transport, overlap: Overlap::None, .. }) => Ok(transport),
            Some(Options { transport, .. }) => Err(Error::Invalid(format!(
                "`{text}` is two settings; give transport `{transport}` and overlap `compute`"
            ))),
            None => find("transport", Self::ALL, text),
        }
    }
}

crate::serde_as_text!(TransportKind);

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
        assert_eq!(TransportKind::ALL.len(), 22);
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
