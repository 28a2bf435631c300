//! Passing small notes along a route while a transport is being planned, such as where in a window
//! an edge lies. Only peers hear from each other.

use super::{Edge, Route, Side};
use crate::{Comm, Element, Error, Result};
use bytemuck::{bytes_of, pod_read_unaligned};
use std::collections::BTreeMap;

impl Route {
    /// Collective. Sends `note(round, index, edge)` along each outgoing edge, and returns the notes
    /// by round and incoming edge.
    ///
    /// Fails on all ranks unless each edge has the same round and length at both ends, and leads to
    /// another rank. A transport can therefore rely on these properties for any route.
    pub fn tell_receivers<T: Element>(
        &self,
        comm: &Comm,
        note: impl Fn(usize, usize, &Edge) -> T,
    ) -> Result<Vec<Vec<T>>> {
        tell(comm, &self.sends, &self.receives, note)
    }

    /// Collective. The same, against the direction of the messages.
    pub fn tell_senders<T: Element>(
        &self,
        comm: &Comm,
        note: impl Fn(usize, usize, &Edge) -> T,
    ) -> Result<Vec<Vec<T>>> {
        tell(comm, &self.receives, &self.sends, note)
    }

    /// Collective. Sends `note(peer)` to each of [`Self::peers`], and returns theirs by peer.
    pub fn tell_peers<T: Element>(
        &self,
        comm: &Comm,
        note: impl Fn(usize) -> T,
    ) -> Result<BTreeMap<usize, T>> {
        let notes = self.peers().into_iter().map(|peer| (peer, vec![note(peer)]));
        let told = comm.sparse_exchange(notes)?.into_iter();
        Ok(told.filter_map(|(peer, notes)| Some((peer, *notes.first()?))).collect())
    }
}

fn tell<T: Element>(
    comm: &Comm,
    telling: &[Side],
    told: &[Side],
    note: impl Fn(usize, usize, &Edge) -> T,
) -> Result<Vec<Vec<T>>> {
    // Each note follows a header with its edge's round and length.
    let header = |round: usize, edge: &Edge| [round, edge.bytes];
    let record_bytes = size_of::<[usize; 2]>() + size_of::<T>();
    let mut records = BTreeMap::<usize, Vec<u8>>::new();
    for (round, side) in telling.iter().enumerate() {
        for (index, edge) in side.edges().iter().enumerate() {
            let record = records.entry(edge.peer).or_default();
            record.extend(bytes_of(&header(round, edge)));
            record.extend(bytes_of(&note(round, index, edge)));
        }
    }
    let records = comm.sparse_exchange(records)?;
    let mut unread: BTreeMap<_, _> =
        records.iter().map(|(peer, bytes)| (*peer, bytes.chunks_exact(record_bytes))).collect();
    let mut read = |round: usize, edge: &Edge| {
        let record = unread.get_mut(&edge.peer).filter(|_| edge.peer != comm.rank())?.next()?;
        record.strip_prefix(bytes_of(&header(round, edge))).map(pod_read_unaligned)
    };
    let of_round = |(round, side): (usize, &Side)| {
        side.edges().iter().map(|edge| read(round, edge)).collect::<Option<_>>()
    };
    let notes = told.iter().enumerate().map(of_round).collect::<Option<_>>();
    let notes = notes.filter(|_| unread.values().all(|rest| rest.len() == 0));
    comm.agree(notes.ok_or_else(|| {
        let cause = "the ranks' routes do not fit together; hand a transport the route of one plan";
        Error::Mismatch(cause.into())
    }))
}
