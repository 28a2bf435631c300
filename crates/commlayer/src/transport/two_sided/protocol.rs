//! The point-to-point protocols of PSTSWM, each of which is a transport.

use super::{p2p, sendrecv};
use crate::transport::{Exchange, Route, Transport};
use crate::{Comm, Overlap, Result};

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
    pub(crate) fn from_number(text: &str) -> Option<(Self, Overlap)> {
        let &[class @ b'0'..=b'3', b'.', index @ b'0'..=b'6'] = text.as_bytes() else {
            return None;
        };
        let (class, index) = (usize::from(class - b'0'), usize::from(index - b'0'));
        let overlap = if class < 2 { Overlap::None } else { Overlap::Compute };
        Some((Self::ALL[class % 2 * 7 + index], overlap))
    }
}

/// A protocol as a transport.
#[derive(Clone, Copy)]
pub(crate) struct P2p(pub Protocol);

impl P2p {
    /// In the order of [`Protocol::ALL`].
    pub const ALL: [Self; Protocol::ALL.len()] = {
        let (mut all, mut index) = ([Self(Protocol::Simple); Protocol::ALL.len()], 0);
        while index < all.len() {
            all[index] = Self(Protocol::ALL[index]);
            index += 1;
        }
        all
    };
}

impl Transport for P2p {
    fn name(&self) -> String {
        format!("p2p:{}", self.0)
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        match self.0 {
            Protocol::Sendrecv => sendrecv::plan(comm, route),
            protocol => p2p::plan(comm, route, protocol),
        }
    }

    fn can_split(&self) -> bool {
        !matches!(self.0, Protocol::Sendrecv | Protocol::OrderedSimple | Protocol::OrderedSync)
    }

    fn can_receive_ahead(&self) -> bool {
        self.can_split()
            && !matches!(self.0, Protocol::Simple | Protocol::Isend | Protocol::OrderedIsend)
    }
}
