//! Two-sided messages: the interface under `p2p:*` and `persistent`.

use crate::Result;
use crate::memory::Block;

/// MPI's send modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// `MPI_Send`: the library decides whether to wait for the receiver.
    Standard,
    /// `MPI_Bsend`: the message is copied, so the send never waits.
    Buffered,
    /// `MPI_Rsend`: the receive must have been posted already.
    Ready,
    /// `MPI_Ssend`: the send waits until the receive has been posted.
    Synchronous,
}

/// The MPI call that a request stands for, in its blocking or its nonblocking form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Call {
    /// A send in the given mode.
    Send(Mode),
    /// `MPI_Recv` or `MPI_Irecv`.
    Receive,
    /// `MPI_Send_init`, and then `MPI_Start`.
    PersistentSend,
    /// `MPI_Recv_init`, and then `MPI_Start`.
    PersistentReceive,
}

impl Call {
    /// Whether it is a receive.
    pub fn receives(self) -> bool {
        matches!(self, Self::Receive | Self::PersistentReceive)
    }
}

/// A send or receive that can be made again and again.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub call: Call,
    pub peer: usize,
    pub tag: i32,
    pub data: Block,
}

/// Moves transfers, which are numbered from 0 in the order in which they were added.
///
/// The methods that start a transfer are unsafe for one reason. The transfer must not be in flight
/// already, and until it has completed, nobody else may write its block, or read it if it is a
/// receive. A transfer that fails never completes.
pub(crate) trait Wire {
    fn add(&mut self, transfer: Transfer) -> Result<()>;

    /// Makes room for buffered sends, once all have been added.
    fn attach_buffer(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes the blocking call.
    unsafe fn run(&mut self, id: usize) -> Result<()>;

    /// Makes the nonblocking call.
    unsafe fn begin(&mut self, id: usize) -> Result<()>;

    /// `MPI_Sendrecv`. The first must be a send, and the second a receive.
    unsafe fn send_receive(&mut self, send: Option<usize>, receive: Option<usize>) -> Result<()>;

    /// Completes a transfer that has begun.
    fn wait(&mut self, id: usize) -> Result<()>;

    /// Helps transfers along without blocking.
    fn progress(&mut self) -> Result<()>;

    /// Collective. Forgets all transfers, which must have completed, and frees the wire, which
    /// must not be used again.
    unsafe fn close(&mut self) -> Result<()>;
}
