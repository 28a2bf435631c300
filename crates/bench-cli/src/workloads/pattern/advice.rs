//! Transports in the words of MPI, for those who must write the calls themselves.

use commlayer::{Options, Overlap, Protocol, TransportKind};

/// What is timed beside a recorded program's own way, unless the user names transports. A program
/// in any language can be changed to each of these.
pub const RIVALS: [&[(&str, &str)]; 6] = [
    &[("transport", "p2p:sendrecv"), ("overlap", "none")],
    &[("transport", "p2p:isend-irecv"), ("overlap", "compute")],
    &[("transport", "persistent"), ("overlap", "none")],
    &[("transport", "rma:pscw"), ("overlap", "none")],
    &[("transport", "shared"), ("overlap", "none")],
    &[("transport", "neighbor"), ("overlap", "none")],
];

/// The calls of a plan whose report names `transport`.
pub fn calls(transport: &str, Options { overlap, .. }: Options) -> String {
    use Protocol::*;
    let kind = transport.parse::<TransportKind>().ok();
    let calls = match (kind, transport) {
        (Some(TransportKind::P2p(protocol)), _) => match protocol {
            Simple => "MPI_Bsend and MPI_Recv",
            Sendrecv => "MPI_Sendrecv",
            OrderedSimple => "MPI_Send and MPI_Recv",
            OrderedSync => "MPI_Ssend and MPI_Recv",
            Isend | OrderedIsend => "MPI_Isend, MPI_Recv and MPI_Wait",
            Irecv | OrderedIrecv => "MPI_Irecv, MPI_Send and MPI_Wait",
            Rsend | OrderedRsend => "MPI_Irecv, a handshake, MPI_Rsend and MPI_Wait",
            Irsend | OrderedIrsend => "MPI_Irecv, a handshake, MPI_Irsend and MPI_Wait",
            _ => "MPI_Irecv, MPI_Isend and MPI_Wait",
        },
        (_, "persistent") => {
            "MPI_Start and MPI_Wait on requests from MPI_Recv_init and MPI_Send_init"
        }
        (_, "neighbor") => "MPI_Ineighbor_alltoallv and MPI_Wait",
        (_, "rma:fence") => "MPI_Put and MPI_Win_fence",
        (_, "rma:pscw") => {
            "MPI_Put with MPI_Win_post, MPI_Win_start, MPI_Win_complete and MPI_Win_wait"
        }
        (_, "rma:signal") => "MPI_Put, MPI_Win_flush and a flag raised by MPI_Accumulate",
        (_, "rma:get") => "a flag raised by MPI_Accumulate, then MPI_Get and MPI_Win_flush",
        (_, "shared") => {
            "stores to memory from MPI_Win_allocate_shared, with persistent requests between nodes"
        }
        (_, "aggregate") => {
            "stores to memory from MPI_Win_allocate_shared, with one message for each pair of nodes"
        }
        (_, "shmem:put") => "shmem_putmem and an atomic flag",
        (_, "shmem:get") => "an atomic flag and shmem_getmem",
        (_, other) => other,
    };
    let posts_receives = calls.starts_with("MPI_Irecv") || transport == "persistent";
    let order = match overlap {
        Overlap::None if transport.contains("ordered") => ", with one rank of a pair sending first",
        Overlap::None => "",
        _ if posts_receives => ", with all receives posted first",
        _ => "",
    };
    format!("{calls}{order}")
}
