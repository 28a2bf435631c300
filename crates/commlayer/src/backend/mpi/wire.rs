//! Two-sided messages by MPI.

use super::{MpiGroup, attached, count, group::drive_progress};
use crate::Result;
use crate::backend::Group;
use crate::memory::{Block, Call, Mode, Transfer, TransferId, Wire};
use mpi::ffi::{self, MPI_Comm, MPI_Request, RSMPI_STATUS_IGNORE, RSMPI_UINT8_T as BYTE};
use std::ffi::{c_int, c_void};

/// The arguments that MPI's calls have in common.
#[derive(Clone, Copy)]
struct Envelope {
    data: *mut c_void,
    len: c_int,
    peer: c_int,
    tag: c_int,
}

struct Request {
    call: Call,
    envelope: Envelope,
    /// `MPI_Start` may replace a handle, so calls always get this stored one.
    handle: MPI_Request,
    _memory: Block,
}

/// Its safety rests on the contract of [`Wire`]: a transfer's block is MPI's while it is in flight.
/// A wire that has not been closed is leaked with its blocks, never dropped.
pub(super) struct MpiWire {
    /// A communicator for this wire alone.
    group: MpiGroup,
    /// The communicator it was made from, which carries no two-sided message.
    parent: MPI_Comm,
    requests: Vec<Request>,
    /// The missing half of a step.
    nothing: Envelope,
    /// How much of the process's buffer for buffered sends is ours.
    attached: usize,
}

impl MpiWire {
    pub fn new(group: MpiGroup, parent: MPI_Comm) -> Self {
        // SAFETY: this reads a constant.
        let peer = unsafe { ffi::RSMPI_PROC_NULL };
        let nothing = Envelope { data: std::ptr::null_mut(), len: 0, peer, tag: 0 };
        Self { group, parent, requests: Vec::new(), nothing, attached: 0 }
    }
}

impl Wire for MpiWire {
    fn add(&mut self, Transfer { call, peer, tag, data: memory }: Transfer) -> Result<()> {
        let (data, len, peer) =
            (memory.start().cast::<c_void>(), count(memory.len())?, peer as c_int);
        let comm = self.group.raw;
        // SAFETY: the request keeps its memory alive.
        let handle = unsafe {
            let mut handle = ffi::RSMPI_REQUEST_NULL;
            match call {
                Call::PersistentSend => {
                    call!(MPI_Send_init(data, len, BYTE, peer, tag, comm, &mut handle))?
                }
                Call::PersistentReceive => {
                    call!(MPI_Recv_init(data, len, BYTE, peer, tag, comm, &mut handle))?
                }
                Call::Send(_) | Call::Receive => {}
            }
            handle
        };
        let envelope = Envelope { data, len, peer, tag };
        self.requests.push(Request { call, envelope, handle, _memory: memory });
        Ok(())
    }

    fn attach_buffer(&mut self) -> Result<()> {
        let buffered =
            self.requests.iter().filter(|request| request.call == Call::Send(Mode::Buffered));
        self.attached = attached::claim(buffered.map(|request| request.envelope.len as usize))?;
        Ok(())
    }

    fn run(&mut self, id: TransferId) -> Result<()> {
        let Request { call, envelope: Envelope { data, len, peer, tag }, .. } = self.requests[id];
        let comm = self.group.raw;
        // SAFETY: the envelope describes a live block, which is ours for the call.
        unsafe {
            match call {
                Call::Send(Mode::Standard) => call!(MPI_Send(data, len, BYTE, peer, tag, comm)),
                Call::Send(Mode::Buffered) => call!(MPI_Bsend(data, len, BYTE, peer, tag, comm)),
                Call::Send(Mode::Ready) => call!(MPI_Rsend(data, len, BYTE, peer, tag, comm)),
                Call::Send(Mode::Synchronous) => call!(MPI_Ssend(data, len, BYTE, peer, tag, comm)),
                Call::Receive => {
                    call!(MPI_Recv(data, len, BYTE, peer, tag, comm, RSMPI_STATUS_IGNORE))
                }
                Call::PersistentSend | Call::PersistentReceive => {
                    self.begin(id).and_then(|()| self.wait(id))
                }
            }
        }
    }

    fn begin(&mut self, id: TransferId) -> Result<()> {
        let Request { call, envelope, handle, .. } = &mut self.requests[id];
        let (Envelope { data, len, peer, tag }, comm) = (*envelope, self.group.raw);
        // SAFETY: the envelope describes a live block, which is ours until `wait`.
        unsafe {
            match call {
                Call::Send(Mode::Standard) => {
                    call!(MPI_Isend(data, len, BYTE, peer, tag, comm, handle))
                }
                Call::Send(Mode::Buffered) => {
                    call!(MPI_Ibsend(data, len, BYTE, peer, tag, comm, handle))
                }
                Call::Send(Mode::Ready) => {
                    call!(MPI_Irsend(data, len, BYTE, peer, tag, comm, handle))
                }
                Call::Send(Mode::Synchronous) => {
                    call!(MPI_Issend(data, len, BYTE, peer, tag, comm, handle))
                }
                Call::Receive => call!(MPI_Irecv(data, len, BYTE, peer, tag, comm, handle)),
                Call::PersistentSend | Call::PersistentReceive => call!(MPI_Start(handle)),
            }
        }
    }

    fn wait(&mut self, id: TransferId) -> Result<()> {
        // SAFETY: the handle is that of a started request.
        unsafe { call!(MPI_Wait(&mut self.requests[id].handle, RSMPI_STATUS_IGNORE)) }
    }

    fn send_receive(
        &mut self,
        send: Option<TransferId>,
        receive: Option<TransferId>,
    ) -> Result<()> {
        let envelope =
            |id: Option<_>| id.map_or(&self.nothing, |id: usize| &self.requests[id].envelope);
        let (out, inn) = (envelope(send), envelope(receive));
        // SAFETY: each envelope describes a live block, which is ours for the call, or nothing.
        unsafe {
            call!(MPI_Sendrecv(
                out.data,
                out.len,
                BYTE,
                out.peer,
                out.tag,
                inn.data,
                inn.len,
                BYTE,
                inn.peer,
                inn.tag,
                self.group.raw,
                RSMPI_STATUS_IGNORE,
            ))
        }
    }

    fn progress(&mut self) -> Result<()> {
        drive_progress(self.parent)
    }

    fn close(&mut self) -> Result<()> {
        for Request { call, mut handle, .. } in self.requests.drain(..) {
            if matches!(call, Call::PersistentSend | Call::PersistentReceive) {
                // SAFETY: the request is inactive, and not used again.
                unsafe { call!(MPI_Request_free(&mut handle))? };
            }
        }
        attached::release(std::mem::take(&mut self.attached))?;
        self.group.free()
    }
}
