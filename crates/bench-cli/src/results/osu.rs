//! Which of the OSU micro-benchmarks a row stands for.

use super::Record;
use crate::settings::key;
use crate::workloads::{Collective, Common, Rma, Swap, Workload};

/// The study whose tables carry these names.
pub const STUDY: &str = "acceptance";

/// The name of OSU's program that has the row's settings, if there is one.
pub fn name(row: &Record) -> Option<String> {
    let [op, window] = [key!(Collective.op).name, key!(Swap.window).name].map(|key| row.show(key));
    let name = match &*row.workload {
        _ if row.show(key!(Common.buffers).name) != "reuse" => return None,
        Collective::NAME => return Some(format!("osu_{}", op.replace('-', "_"))),
        Rma::NAME => match (&*op, &*window) {
            ("put" | "get", "1") => return Some(format!("osu_{op}_latency")),
            ("put" | "get", "64") => return Some(format!("osu_{op}_bw")),
            ("accumulate", "1") => "osu_acc_latency",
            _ => return None,
        },
        Swap::NAME => {
            let keys =
                [key!(Swap.pairs).name, key!(Swap.direction).name, key!(Common.transport).name];
            let [pairs, direction, transport] = keys.map(|key| row.show(key));
            match (pairs.split(':').next()?, &*direction, &*window, &*transport) {
                ("single", "one-way", "1", "p2p:ordered-simple") => "osu_latency",
                ("single", "one-way", "64", "p2p:isend-irecv") => "osu_bw",
                ("single", "both", "64", "p2p:isend-irecv") => "osu_bibw",
                ("contention", "one-way", "64", "p2p:isend-irecv") => "osu_mbw_mr",
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(name.into())
}
