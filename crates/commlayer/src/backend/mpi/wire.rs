//! Two-sided messages by MPI.

use super::{MpiGroup, bsend_buffer, check_running, count};
use crate::Result;
use crate::backend::{Call, Group, Mode, Transfer, Wire};
use crate::memory::Block;
use mpi::ffi::{self, MPI_Request, RSMPI_STATUS_IGNORE, RSMPI_UINT8_T as BYTE};
use std::ffi::{c_int, c_void};
use std::rc::Rc;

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

pub(super) struct MpiWire {
    /// A communicator for this wire alone.
    group: MpiGroup,
    /// The communicator it was made from, which carries no two-sided message.
    parent: Rc<MpiGroup>,
    requests: Vec<Request>,
    /// The missing half of a step.
    nothing: Envelope,
    /// How much of the process's buffer for buffered sends is ours.
    attached: usize,
}

impl MpiWire {
    /// Collective.
    pub fn new(parent: Rc<MpiGroup>) -> Result<Self> {
        // SAFETY: this reads a constant.
        let peer = unsafe { ffi::RSMPI_PROC_NULL };
        let nothing = Envelope { data: std::ptr::null_mut(), len: 0, peer, tag: 0 };
        Ok(Self { group: parent.duplicate()?, parent, requests: Vec::new(), nothing, attached: 0 })
    }
}

impl Drop for MpiWire {
    fn drop(&mut self) {
        // Closing leaves none. Any others may be in flight, so their memory stays MPI's.
        self.requests.drain(..).for_each(std::mem::forget);
    }
}

impl Wire for MpiWire {
    fn add(&mut self, Transfer { call, peer, tag, data: memory }: Transfer) -> Result<()> {
        let (data, len, peer) =
            (memory.start().cast::<c_void>(), count(memory.len())?, self.group.member(peer)?);
        let comm = self.group.raw()?;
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
        check_running()?;
        let buffered =
            self.requests.iter().filter(|request| request.call == Call::Send(Mode::Buffered));
        self.attached +=
            bsend_buffer::claim(buffered.map(|request| request.envelope.len as usize))?;
        Ok(())
    }

    unsafe fn run(&mut self, id: usize) -> Result<()> {
        let Request { call, envelope: Envelope { data, len, peer, tag }, .. } = self.requests[id];
        let comm = self.group.raw()?;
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

    unsafe fn begin(&mut self, id: usize) -> Result<()> {
        let Request { call, envelope, handle, .. } = &mut self.requests[id];
        let (Envelope { data, len, peer, tag }, comm) = (*envelope, self.group.raw()?);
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

    fn wait(&mut self, id: usize) -> Result<()> {
        check_running()?;
        // SAFETY: the handle is null, or that of a live request.
        unsafe { call!(MPI_Wait(&mut self.requests[id].handle, RSMPI_STATUS_IGNORE)) }
    }

    unsafe fn send_receive(&mut self, send: Option<usize>, receive: Option<usize>) -> Result<()> {
        let envelope =
            |id: Option<_>| id.map_or(&self.nothing, |id: usize| &self.requests[id].envelope);
        let (sent, received) = (envelope(send), envelope(receive));
        // SAFETY: each envelope describes a live block, which is ours for the call, or nothing.
        unsafe {
            call!(MPI_Sendrecv(
                sent.data,
                sent.len,
                BYTE,
                sent.peer,
                sent.tag,
                received.data,
                received.len,
                BYTE,
                received.peer,
                received.tag,
                self.group.raw()?,
                RSMPI_STATUS_IGNORE,
            ))
        }
    }

    fn progress(&mut self) -> Result<()> {
        self.parent.progress()
    }

    unsafe fn close(&mut self) -> Result<()> {
        check_running()?;
        for Request { call, mut handle, .. } in self.requests.drain(..) {
            if matches!(call, Call::PersistentSend | Call::PersistentReceive) {
                // SAFETY: the request is inactive, and not used again.
                unsafe { call!(MPI_Request_free(&mut handle))? };
            }
        }
        bsend_buffer::release(std::mem::take(&mut self.attached))?;
        // SAFETY: the caller will not use the wire again.
        unsafe { self.group.free() }
    }
}
