//! What the workloads that only communicate have in common.

use commlayer::{Overlap, Protocol, Report, TransportKind};

use super::prelude::*;

/// MPI counts bytes in 32 bits.
pub const MOST_BYTES: u64 = i32::MAX as u64;

/// After its buffers were written or checked, a call on them is slower this many times. OSU's loops
/// never touch theirs, so ours make these calls untimed.
pub const CALLS_TO_SETTLE: u64 = 5;

/// The most copies that a plan holds of what it sends: two slots, a receive buffer, and the space
/// of buffered sends.
pub fn copies_in_a_plan(transport: TransportKind) -> u64 {
    if transport == TransportKind::P2p(Protocol::Simple) { 10 } else { 3 }
}

impl Outcome {
    /// Records what carried an exchange, and whether it could overlap as asked.
    pub fn transport(&mut self, report: &Report, overlap: Overlap) {
        self.set(metrics::TRANSPORT_USED, report.transport.clone());
        self.set(metrics::SHARED_MESSAGES, report.shared_messages);
        if overlap == Overlap::Compute && !report.splits {
            self.note(format!(
                "{} cannot be split into a start and a finish, so nothing overlapped its messages",
                report.transport
            ));
        }
    }
}
