//! Checks a schedule across ranks, and lays its messages out in bytes.

use crate::memory::{ALIGN, Layout, Place, padded};
use crate::schedule::Entry;
use crate::{Comm, Element, Error, Result, Schedule};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// MPI counts in 32 bits.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// A message that a transport carries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The other rank.
    pub peer: usize,
    /// Its step in the round.
    pub step: usize,
    /// How many messages of the schedule go the same way between the two ranks before this one.
    pub ordinal: usize,
    /// Where it starts in the round's buffer.
    pub offset: usize,
    /// Its length; never 0.
    pub bytes: usize,
}

/// All of a round's messages to or from one peer. They lie together, and alike on both ranks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// The other rank.
    pub peer: usize,
    /// Where the first message starts in the round's buffer.
    pub offset: usize,
    /// From there to the end of the last message.
    pub bytes: usize,
    /// Which of [`Side::messages`] these are.
    pub messages: Range<usize>,
}

/// The sends or the receives of one round.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Side {
    messages: Vec<Message>,
    edges: Vec<Edge>,
    bytes: usize,
}

impl Side {
    /// The messages, by peer and then by step.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The same, grouped by peer.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// The length of a buffer that holds them all.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Which of the edges is the one with `peer`.
    pub(crate) fn edge_with(&self, peer: usize) -> Option<usize> {
        self.edges.binary_search_by_key(&peer, |edge| edge.peer).ok()
    }

    fn push(&mut self, message: Message, align: usize) {
        let Message { peer, offset, bytes, .. } = message;
        if self.edges.last().is_none_or(|edge| edge.peer != peer) {
            let first = self.messages.len();
            self.edges.push(Edge { peer, offset, bytes: 0, messages: first..first });
        }
        if let Some(edge) = self.edges.last_mut() {
            edge.bytes = offset + bytes - edge.offset;
            edge.messages.end += 1;
        }
        self.bytes = (offset + bytes).next_multiple_of(align);
        self.messages.push(message);
    }
}

/// One rank's schedule as a transport sees it: agreed with the other ranks, in bytes, and without
/// empty messages or messages to the rank itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    sends: Vec<Side>,
    receives: Vec<Side>,
}

impl Route {
    /// How many rounds there are; the same on all ranks.
    pub fn rounds(&self) -> usize {
        self.sends.len()
    }

    /// What a round sends.
    pub fn sends(&self, round: usize) -> &Side {
        &self.sends[round]
    }

    /// What a round receives.
    pub fn receives(&self, round: usize) -> &Side {
        &self.receives[round]
    }

    /// Every rank that this one sends to or receives from, in ascending order.
    pub fn peers(&self) -> Vec<usize> {
        let edges = self.sends.iter().chain(&self.receives).flat_map(Side::edges);
        edges.map(|edge| edge.peer).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Collective. Sends `note(round, index, edge)` along each outgoing edge, and returns the notes
    /// by round and incoming edge.
    pub(crate) fn tell_receivers<T: Element>(
        &self,
        comm: &Comm,
        note: impl Fn(usize, usize, &Edge) -> T,
    ) -> Result<Vec<Vec<T>>> {
        tell(comm, &self.sends, &self.receives, note)
    }

    /// Collective. The same, against the direction of the messages.
    #[cfg(feature = "mpi")]
    pub(crate) fn tell_senders<T: Element>(
        &self,
        comm: &Comm,
        note: impl Fn(usize, usize, &Edge) -> T,
    ) -> Result<Vec<Vec<T>>> {
        tell(comm, &self.receives, &self.sends, note)
    }
}

fn tell<T: Element>(
    comm: &Comm,
    telling: &[Side],
    told: &[Side],
    note: impl Fn(usize, usize, &Edge) -> T,
) -> Result<Vec<Vec<T>>> {
    let mut notes = vec![Vec::new(); comm.size()];
    for (round, side) in telling.iter().enumerate() {
        for (index, edge) in side.edges.iter().enumerate() {
            notes[edge.peer].push(note(round, index, edge));
        }
    }
    let mut notes: Vec<_> = comm.all_to_all(&notes)?.into_iter().map(Vec::into_iter).collect();
    let mut read =
        |side: &Side| side.edges.iter().filter_map(|edge| notes[edge.peer].next()).collect();
    Ok(told.iter().map(&mut read).collect())
}

/// How messages are laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    /// Each on its own cache lines; those to the rank itself stay in the plan.
    Aligned,
    /// Back to back, those to the rank itself too, as MPI's collectives take them.
    #[cfg(feature = "mpi")]
    Dense,
}

/// A route, and where the caller's messages lie: by round, those of the outbox and of the inbox.
pub(crate) struct Routing {
    pub route: Route,
    pub layouts: Vec<[Layout; 2]>,
}

impl Routing {
    /// Collective. Fails on all ranks if any rank's schedule is unsound, or two do not fit.
    pub fn new<T: Element>(comm: &Comm, schedule: &Schedule, packing: Packing) -> Result<Self> {
        comm.require_same("the number of rounds in a schedule", &schedule.rounds())?;
        comm.require_same("the size in bytes of a plan's elements", &size_of::<T>())?;
        comm.agree(check_alone::<T>(comm, schedule))?;
        comm.agree(check_with_peers(comm, schedule)?)?;

        let lay_out = |entries: &[Entry], ordinals: &mut HashMap<_, _>| {
            lay_out(entries, size_of::<T>(), comm.rank(), packing, ordinals)
        };
        let (mut sent, mut received) = Default::default();
        let mut route = Route { sends: Vec::new(), receives: Vec::new() };
        let mut layouts = Vec::new();
        for round in &schedule.rounds {
            let (sends, outbox) = lay_out(&round.sends, &mut sent);
            let (receives, inbox) = lay_out(&round.receives, &mut received);
            route.sends.push(sends);
            route.receives.push(receives);
            layouts.push([outbox, inbox]);
        }
        Ok(Self { route, layouts })
    }
}

fn check_alone<T>(comm: &Comm, schedule: &Schedule) -> Result<()> {
    if size_of::<T>() == 0 || align_of::<T>() > ALIGN {
        return Err(Error::Invalid(format!(
            "a plan's elements must have a size, and an alignment of at most {ALIGN}"
        )));
    }
    let (rank, size) = (comm.rank(), comm.size());
    for (index, round) in schedule.rounds.iter().enumerate() {
        for (entries, what) in [(&round.sends, "send"), (&round.receives, "receive")] {
            let mut steps = BTreeSet::new();
            for &Entry { step, peer, len } in entries {
                let place = || format!("rank {rank}'s {what} in round {index}, step {step}");
                if peer >= size {
                    let cause = format!("names rank {peer}, but the ranks are 0 to {}", size - 1);
                    return Err(Error::Invalid(format!("{} {cause}", place())));
                }
                if len > MAX_MESSAGE_BYTES / size_of::<T>() {
                    let cause = "is 2 GiB or more, past MPI's 32-bit counts; split it";
                    return Err(Error::Unavailable(format!("{} {cause}", place())));
                }
                if len > 0 && !steps.insert(step) {
                    let cause = "is the second of that step; give it a step of its own";
                    return Err(Error::Invalid(format!("{} {cause}", place())));
                }
            }
        }
    }
    Ok(())
}

/// Collective. The inner result is this rank's finding.
fn check_with_peers(comm: &Comm, schedule: &Schedule) -> Result<Result<()>> {
    let (mut sends, mut expected) = (vec![Vec::new(); comm.size()], BTreeSet::new());
    for (index, round) in schedule.rounds.iter().enumerate() {
        for send in round.sends.iter().filter(|send| send.len > 0) {
            sends[send.peer].push([index, send.step, send.len]);
        }
        let receives = round.receives.iter().filter(|receive| receive.len > 0);
        expected.extend(receives.map(|receive| ([index, receive.step, receive.peer], receive.len)));
    }
    let coming: BTreeSet<_> = (comm.all_to_all(&sends)?.into_iter().enumerate())
        .flat_map(|(peer, sends)| {
            sends.into_iter().map(move |[round, step, len]| ([round, step, peer], len))
        })
        .collect();
    let Some(&(key, _)) = coming.symmetric_difference(&expected).next() else { return Ok(Ok(())) };
    let len = |side: &BTreeSet<_>| side.iter().find(|(other, _)| *other == key).map_or(0, |e| e.1);
    let ([round, step, peer], rank) = (key, comm.rank());
    Ok(Err(Error::Mismatch(format!(
        "the schedules disagree in round {round}, step {step}: rank {peer} sends {} elements to \
         rank {rank}, which expects {}; give each send a receive of the same round, step and length",
        len(&coming),
        len(&expected)
    ))))
}

fn lay_out(
    entries: &[Entry],
    element: usize,
    rank: usize,
    packing: Packing,
    ordinals: &mut HashMap<usize, usize>,
) -> (Side, Layout) {
    let mut order: Vec<_> = (0..entries.len()).filter(|&index| entries[index].len > 0).collect();
    order.sort_by_key(|&index| (entries[index].peer, entries[index].step));
    let aligned = packing == Packing::Aligned;
    let (mut side, mut places, mut own) =
        (Side::default(), vec![Place::default(); entries.len()], 0);
    for index in order {
        let Entry { step, peer, len } = entries[index];
        let bytes = len * element;
        if peer == rank && aligned {
            places[index] = Place { carried: None, offset: own, bytes };
            own += padded(bytes);
            continue;
        }
        let ordinal = *ordinals.entry(peer).and_modify(|count| *count += 1).or_insert(0);
        let offset = side.bytes;
        places[index] = Place { carried: Some(side.messages.len()), offset, bytes };
        side.push(Message { peer, step, ordinal, offset, bytes }, if aligned { ALIGN } else { 1 });
    }
    (side, Layout::new(places))
}
