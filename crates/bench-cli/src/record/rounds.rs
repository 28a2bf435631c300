//! Puts the events of all ranks into rounds: messages that can fly together.
//!
//! A rank's send belongs to the earliest round that follows all that the rank has received, and
//! every collective that it has taken part in. Only the order of events counts, not their times, so
//! a program that repeats itself gives rounds that repeat.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use commlayer::Collective;

use super::file::{CollectiveCall, Round};
use super::partners::{Partners, Place};
use super::ranks::{Event, Job, Kind};

/// A round, and what tells the main loop from it.
#[derive(Default)]
pub struct Observed {
    pub round: Round,
    /// Equal for rounds with the same calls from the same places to the same peers, whatever their
    /// sizes.
    pub shape: u64,
    /// When its last call began.
    pub time: u64,
}

/// How far one rank has been followed.
#[derive(Clone, Default)]
struct Cursor {
    /// The round of each event so far.
    rounds: Vec<u32>,
    round: u32,
    /// The peers that it has sent to in this round, and whether that send has completed.
    sent: HashMap<u32, bool>,
    posted: usize,
    /// Whether it is counted among those who have come to its next collective.
    has_come: bool,
    /// The ranks that wait for a send of this one.
    waiters: Vec<usize>,
}

impl Cursor {
    /// Goes on to a later round: `least`, or the next if this one has its sends.
    fn move_on(&mut self, least: u32) {
        self.round = least.max(self.round + u32::from(!self.sent.is_empty()));
        self.sent.clear();
    }
}

struct Walk<'a> {
    job: &'a Job,
    partners: &'a Partners,
    cursors: Vec<Cursor>,
    /// For each meeting: how many members have come, and the latest of their rounds.
    meetings: Vec<(usize, u32)>,
    ready: Vec<usize>,
}

impl Walk<'_> {
    fn run(&mut self) {
        let mut stuck = 0;
        while stuck < self.cursors.len() {
            while let Some(rank) = self.ready.pop() {
                self.follow(rank, false);
            }
            // Nonblocking collectives and threads can leave all ranks waiting for each other here.
            match self.cursors[stuck].rounds.len() < self.job.ranks[stuck].events.len() {
                true => self.follow(stuck, true),
                false => stuck += 1,
            }
        }
    }

    /// Follows a rank until it has to wait. If `forced`, it passes its next event in any case.
    fn follow(&mut self, rank: usize, mut forced: bool) {
        let before = self.cursors[rank].rounds.len();
        while self.cursors[rank].rounds.len() < self.job.ranks[rank].events.len()
            && self.pass(rank, std::mem::take(&mut forced))
        {}
        if self.cursors[rank].rounds.len() > before {
            self.ready.append(&mut self.cursors[rank].waiters);
        }
    }

    /// Gives a rank's next event its round, unless that depends on an event that has none yet.
    fn pass(&mut self, rank: usize, forced: bool) -> bool {
        let at = self.cursors[rank].rounds.len();
        let (event, partner) = (&self.job.ranks[rank].events[at], self.partners.of((rank, at)));
        let mut least = 0;
        match (event.kind, partner) {
            (Kind::Received, Some(send)) => match &mut self.cursors[event.peer as usize] {
                sender if send < sender.rounds.len() => least = sender.rounds[send] + 1,
                _ if forced => {}
                sender => {
                    sender.waiters.push(rank);
                    return false;
                }
            },
            (Kind::Collective, Some(meeting)) => {
                let (members, cursor) = (&self.partners.meetings[meeting], &mut self.cursors[rank]);
                let (come, round) = &mut self.meetings[meeting];
                if !std::mem::replace(&mut cursor.has_come, true) {
                    (*come, *round) = (*come + 1, cursor.round.max(*round));
                    let others = members.iter().map(|place| place.0).filter(|&other| other != rank);
                    if *come == members.len() {
                        self.ready.extend(others);
                    }
                }
                if *come < members.len() && !forced {
                    return false;
                }
                (cursor.has_come, least) = (false, *round + 1);
            }
            _ => {}
        }
        let cursor = &mut self.cursors[rank];
        match event.kind {
            Kind::Send => {
                // Without this, a rank that only sends would put the whole run into one round.
                if cursor.posted == 0 && cursor.sent.get(&event.peer) == Some(&true) {
                    cursor.move_on(0);
                }
                let blocks = matches!(
                    self.job.name(event),
                    "MPI_Send" | "MPI_Bsend" | "MPI_Ssend" | "MPI_Rsend"
                );
                cursor.sent.insert(event.peer, blocks);
            }
            Kind::Put | Kind::Get => _ = cursor.sent.insert(event.peer, false),
            Kind::Post => cursor.posted += 1,
            Kind::Finished => cursor.sent.values_mut().for_each(|is_done| *is_done = true),
            Kind::Received => {
                cursor.posted = cursor.posted.saturating_sub(1);
                cursor.move_on(least);
            }
            Kind::Collective if partner.is_some() => cursor.move_on(least),
            // All ranks make the same fences, so they move on together.
            Kind::Epoch => cursor.move_on(cursor.round + 1),
            Kind::Block | Kind::Collective => {}
        }
        cursor.rounds.push(cursor.round);
        true
    }
}

/// The rounds in their order. None is empty.
pub fn of(job: &Job, partners: &Partners) -> Vec<Observed> {
    let (ranks, meetings) = (job.ranks.len(), vec![(0, 0); partners.meetings.len()]);
    let (cursors, ready) = (vec![Cursor::default(); ranks], (0..ranks).collect());
    let mut walk = Walk { job, partners, cursors, meetings, ready };
    walk.run();

    let mut rounds = BTreeMap::<u32, (Observed, BTreeMap<&str, usize>)>::new();
    for (rank, cursor) in walk.cursors.iter().enumerate() {
        let (events, mut has_sent, mut epoch) = (&job.ranks[rank].events, HashSet::new(), "");
        for (at, (event, &round)) in events.iter().zip(&cursor.rounds).enumerate().rev() {
            let (own, peer) = (rank as u64, u64::from(event.peer));
            let message = match event.kind {
                Kind::Send | Kind::Put => [own, peer, event.bytes],
                Kind::Get => [peer, own, event.bytes],
                Kind::Epoch => {
                    epoch = job.name(event);
                    continue;
                }
                _ => continue,
            };
            let receive = (event.kind == Kind::Send).then(|| partners.other_end(job, (rank, at)));
            let receive = receive.flatten().map_or(epoch, |receive| job.name(receive));
            let transport = transport(event.kind, job.name(event), receive);
            if transport == "neighbor" && event.bytes == 0 {
                continue;
            }
            let (observed, transports) = rounds.entry(round).or_default();
            *transports.entry(transport).or_default() += 1;
            observed.round.is_batched |= !has_sent.insert(round);
            observed.round.messages.push(message);
            observed.add(event, (own, peer));
        }
    }
    for (places, &(_, round)) in partners.meetings.iter().zip(&walk.meetings) {
        let Some(call) = collective(job, places) else { continue };
        let (observed, _) = rounds.entry(round).or_default();
        for &(rank, at) in places {
            observed.add(&job.ranks[rank].events[at], (rank as u64, call.root as u64));
        }
        observed.round.collectives.push(call);
    }
    let finish = |(mut observed, transports): (Observed, BTreeMap<&str, usize>)| {
        let usual = transports.into_iter().max_by_key(|&(_, messages)| messages);
        observed.round.transport = usual.map(|(name, _)| name.into());
        observed.round.messages.reverse();
        // Waiting for any of several requests lets a rank answer them in any order.
        observed.round.messages.sort_by_key(|&[source, target, _]| (source, target));
        observed
    };
    rounds.into_values().map(finish).collect()
}

impl Observed {
    fn add(&mut self, event: &Event, ranks: (u64, u64)) {
        let mut hasher = DefaultHasher::new();
        (ranks, event.name, event.site, event.group).hash(&mut hasher);
        self.shape = self.shape.wrapping_add(hasher.finish());
        self.time = self.time.max(event.start);
    }
}

/// The transport that makes the calls of a message. `end` is the call that completed it.
fn transport(kind: Kind, call: &str, end: &str) -> &'static str {
    let is_posted = end.starts_with("MPI_Wait") || end.starts_with("MPI_Test");
    match (kind, call, end) {
        (Kind::Put | Kind::Get, _, "MPI_Win_fence") => "rma:fence",
        (Kind::Put | Kind::Get, _, "MPI_Win_complete") => "rma:pscw",
        (Kind::Put, ..) => "rma:signal",
        (Kind::Get, ..) => "rma:get",
        _ if call.contains("eighbor_") => "neighbor",
        _ if call.ends_with("_init") => "persistent",
        _ if call.starts_with("MPI_Sendrecv") => "p2p:sendrecv",
        (_, "MPI_Bsend" | "MPI_Ibsend", _) => "p2p:simple",
        (_, "MPI_Rsend", _) => "p2p:rsend",
        (_, "MPI_Irsend", _) => "p2p:irsend",
        (_, "MPI_Ssend", _) => "p2p:ordered-sync",
        (_, "MPI_Send", _) if is_posted => "p2p:irecv",
        (_, "MPI_Send", _) => "p2p:ordered-simple",
        _ if is_posted => "p2p:isend-irecv",
        _ => "p2p:isend",
    }
}

/// The call of a meeting, unless its members' events are not those of one call.
fn collective(job: &Job, places: &[Place]) -> Option<CollectiveCall> {
    let events: Vec<_> = places.iter().map(|&(rank, at)| &job.ranks[rank].events[at]).collect();
    let first = events[0];
    if events.iter().any(|event| (event.name, event.peer) != (first.name, first.peer)) {
        return None;
    }
    let (op, is_nonblocking) = CollectiveCall::operation(job.name(first))?;
    let row = |&(rank, at): &Place| {
        let mut row = vec![0; places.len()];
        let blocks = job.ranks[rank].events[..at].iter().rev();
        let is_own = |block: &&Event| block.kind == Kind::Block && block.group == first.group;
        blocks.take_while(is_own).for_each(|block| row[block.peer as usize] = block.bytes);
        row
    };
    let blocks = match op {
        Collective::Alltoallv => places.iter().flat_map(row).collect(),
        _ if op.is_uneven() => events.iter().map(|event| event.bytes).collect(),
        _ => vec![first.bytes],
    };
    let (group, root) = (first.group as usize, first.peer as usize);
    Some(CollectiveCall { op, is_nonblocking, group, root, blocks })
}
