//! Plans `aggregate`: which rank of a node carries its traffic with each other node, and where each
//! edge lies in that rank's joined messages.
//!
//! A rank talks only to its peers, to its gateways and to the first rank of its node.

use crate::transport::{ALIGN, Route};
use crate::{Comm, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// One joined message, at the gateway that sends or receives it.
pub(super) struct Link {
    pub round: usize,
    pub is_received: bool,
    /// The gateway of the other node.
    pub peer: usize,
    /// Its bytes among the gateway's buffers.
    pub bytes: Range<usize>,
    /// The ranks of this node that pack or read a part of it.
    pub users: BTreeSet<usize>,
}

/// Where an edge lies.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub gateway: usize,
    /// Among that gateway's buffers.
    pub offset: usize,
}

pub(super) struct Gateways {
    /// By round: the places of the outgoing edges, and of the incoming ones.
    pub places: Vec<[Vec<Place>; 2]>,
    /// The joined messages that this rank carries.
    pub links: Vec<Link>,
}

impl Gateways {
    /// Collective. All peers of the route are on other nodes.
    pub fn new(comm: &Comm, route: &Route) -> Result<Self> {
        // A node is known by its first rank.
        let (rank, node) = (comm.rank(), comm.node_members()?[0]);
        let node_of = route.tell_peers(comm, |_| node)?;
        let gateway_to = choose_gateways(comm, node, node_of.values().copied().collect())?;
        let own_gateway = |peer: usize| gateway_to[&node_of[&peer]];
        let peer_gateways = route.tell_peers(comm, own_gateway)?;

        // Each edge is described to its gateway, which answers with its offset.
        let sides = |round| [route.sends(round), route.receives(round)];
        let mut asked = BTreeMap::<usize, Vec<EdgeRequest>>::new();
        for round in 0..route.rounds() {
            for (half, side) in sides(round).into_iter().enumerate() {
                for edge in side.edges() {
                    let [source, target] =
                        if half == 0 { [rank, edge.peer] } else { [edge.peer, rank] };
                    let request =
                        [round, half, peer_gateways[&edge.peer], source, target, edge.bytes];
                    asked.entry(own_gateway(edge.peer)).or_default().push(request);
                }
            }
        }
        let requests = comm.sparse_exchange(asked)?;
        let (links, offsets) = join(&requests);
        let answers = requests.iter().map(|(user, requests)| {
            (*user, requests.iter().map(|request| offsets[request]).collect::<Vec<_>>())
        });
        let answers = comm.sparse_exchange(answers)?.into_iter();
        let mut answers: BTreeMap<_, _> =
            answers.map(|(from, all)| (from, all.into_iter())).collect();
        let mut place = |peer: usize| {
            let gateway = own_gateway(peer);
            let offset = answers.get_mut(&gateway).and_then(Iterator::next);
            Place { gateway, offset: offset.expect("a gateway answers each request") }
        };
        let mut of_round = |round| {
            sides(round).map(|side| side.edges().iter().map(|edge| place(edge.peer)).collect())
        };
        Ok(Self { places: (0..route.rounds()).map(&mut of_round).collect(), links })
    }
}

/// An edge's round, 1 if it is received, the other node's gateway, its source, its target and its
/// bytes. In this order, the two gateways of a link list its edges alike.
type EdgeRequest = [usize; 6];

/// Lays out a gateway's links, and gives the offset of each edge.
fn join(requests: &[(usize, Vec<EdgeRequest>)]) -> (Vec<Link>, BTreeMap<EdgeRequest, usize>) {
    let sorted: BTreeSet<_> = requests.iter().flat_map(|(_, requests)| requests).collect();
    let (mut links, mut offsets, mut end) = (Vec::<Link>::new(), BTreeMap::new(), 0);
    for request @ &[round, half, peer, source, target, bytes] in sorted {
        let is_received = half == 1;
        let is_same =
            |link: &Link| (link.round, link.is_received, link.peer) == (round, is_received, peer);
        if !links.last().is_some_and(is_same) {
            links.push(Link { round, is_received, peer, bytes: end..end, users: BTreeSet::new() });
        }
        let last = links.len() - 1;
        links[last].users.insert(if is_received { target } else { source });
        links[last].bytes.end = end + bytes;
        offsets.insert(*request, end);
        end += bytes.next_multiple_of(ALIGN);
    }
    (links, offsets)
}

/// Collective. For each of the `wanted` nodes, the rank of this `node` that carries its traffic.
///
/// The node's first rank chooses: of the ranks that talk to that node anyway, the one with the
/// fewest nodes so far.
fn choose_gateways(
    comm: &Comm,
    node: usize,
    wanted: BTreeSet<usize>,
) -> Result<BTreeMap<usize, usize>> {
    let asked = comm.sparse_exchange([(node, Vec::from_iter(wanted))])?;
    let mut candidates = BTreeMap::<usize, Vec<usize>>::new();
    for (rank, nodes) in &asked {
        nodes.iter().for_each(|&other| candidates.entry(other).or_default().push(*rank));
    }
    let (mut load, mut chosen) = (BTreeMap::<usize, usize>::new(), BTreeMap::new());
    for (other, ranks) in candidates {
        if let Some(gateway) = ranks.into_iter().min_by_key(|rank| load.get(rank).copied()) {
            *load.entry(gateway).or_default() += 1;
            chosen.insert(other, gateway);
        }
    }
    let answers = asked.iter().map(|(rank, nodes)| {
        (*rank, nodes.iter().map(|other| [*other, chosen[other]]).collect::<Vec<_>>())
    });
    let answer = comm.sparse_exchange(answers)?.into_iter().flat_map(|(_, pairs)| pairs);
    Ok(answer.map(|[other, gateway]| (other, gateway)).collect())
}
