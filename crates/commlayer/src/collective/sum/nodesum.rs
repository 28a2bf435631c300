//! `nodesum`: inside each node, across the nodes, and back.
//!
//! The vector is cut into slices, and the first ranks of each node own one each. An owner adds up
//! its slice from all ranks of its node, sums it with the other nodes' owners, and hands it back.

use super::hypercube::{exchsum, halfsum};
use super::stage::{Part, Stage};
use crate::{Comm, Result, share};

/// A node gets one more owner for each this many values that its ranks hold together. Below that,
/// another message between nodes costs more than sharing the additions saves.
const VALUES_PER_OWNER: usize = 8 << 10;
/// Between nodes, a slice of up to this many values is swapped whole, in half as many rounds.
const SHORT_SLICE: usize = 2 << 10;

/// Collective.
pub(super) fn nodesum(comm: &Comm, len: usize) -> Result<Vec<Stage>> {
    let (nodes, members) = (comm.nodes()?, comm.node_members()?);
    let (place, size) = (nodes.within.rank(), members.len());
    let owners = (len.saturating_mul(nodes.smallest) / VALUES_PER_OWNER).clamp(1, nodes.smallest);
    let slice = |owner: usize| share(len, owners, owner);
    let is_owner = place < owners;

    // Steps count the places from a rank to its slice's owner, so both ends agree on them.
    let part = |rank: usize, owner: usize, peer: usize| Part {
        step: (owner + size - rank) % size,
        peer: members[peer],
        range: slice(owner),
    };
    let others = |count: usize| (0..count).filter(move |&other| other != place);
    let with_owners: Vec<_> = others(owners).map(|owner| part(place, owner, owner)).collect();
    let served = others(if is_owner { size } else { 0 });
    let with_members: Vec<_> = served.map(|rank| part(rank, place, rank)).collect();

    let across = comm.split(place.min(owners), nodes.index)?;
    let is_short = nodes.count <= 2 || len / owners <= SHORT_SLICE;
    let between_nodes = if is_short { exchsum } else { halfsum };
    let own = if is_owner { slice(place) } else { 0..0 };
    let mut stages = between_nodes(nodes.index, nodes.count, own.len());
    if is_owner {
        let ranks = across.all_gather_words([comm.rank()])?;
        for part in stages.iter_mut().flat_map(|s| s.sends.iter_mut().chain(&mut s.receives)) {
            part.peer = ranks[part.peer];
            part.range = own.start + part.range.start..own.start + part.range.end;
        }
    } else {
        stages.fill(Stage::default());
    }
    if nodes.largest > 1 {
        let (sends, receives) = (with_owners.clone(), with_members.clone());
        stages.insert(0, Stage { sends, receives, adds: true });
        stages.push(Stage { sends: with_members, receives: with_owners, adds: false });
    }
    Ok(stages)
}
