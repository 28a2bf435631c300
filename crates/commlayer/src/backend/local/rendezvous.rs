//! Where in-process ranks meet for a collective call.
//!
//! Each rank brings an item. The last to arrive works out the outcome from all of them, once, and
//! all ranks share that. So a meeting costs each rank the same, however many there are.

use crate::backend::Addressed;
use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(super) type Item = Box<dyn Any + Send>;
pub(super) type Outcome = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
struct Meeting {
    /// What the ranks have brought to the current meeting, in the order of their arrival.
    brought: Vec<(usize, Item)>,
    /// The outcome of the last meeting, until all ranks have fetched it.
    outcome: Option<Outcome>,
    unfetched: usize,
    /// By rank: what the current sparse exchange has brought it.
    inboxes: Vec<Addressed>,
}

pub(crate) struct Rendezvous {
    /// By rank: its number in the world.
    pub(super) members: Vec<usize>,
    /// The numbers from 0, one for each rank.
    pub ranks: Arc<[usize]>,
    meeting: Mutex<Meeting>,
    meetings_held: AtomicU64,
}

impl Rendezvous {
    pub fn new(members: Vec<usize>) -> Self {
        let inboxes = vec![Vec::new(); members.len()];
        Self {
            ranks: (0..members.len()).collect(),
            members,
            meeting: Mutex::new(Meeting { inboxes, ..Meeting::default() }),
            meetings_held: AtomicU64::new(0),
        }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// It cannot change while a rank that has not arrived looks at it.
    pub(super) fn meetings_held(&self) -> u64 {
        self.meetings_held.load(Ordering::Acquire)
    }

    /// Leaves a rank's item. The last rank gets them all, by rank, and must [`Self::conclude`].
    pub(super) fn arrive(&self, rank: usize, item: Item) -> Option<Vec<Item>> {
        let mut meeting = self.meeting();
        meeting.brought.push((rank, item));
        (meeting.brought.len() == self.size()).then(|| {
            meeting.brought.sort_unstable_by_key(|&(rank, _)| rank);
            meeting.brought.drain(..).map(|(_, item)| item).collect()
        })
    }

    pub(super) fn conclude(&self, outcome: Outcome) {
        let mut meeting = self.meeting();
        (meeting.outcome, meeting.unfetched) = (Some(outcome), self.size());
        self.meetings_held.fetch_add(1, Ordering::Release);
    }

    /// Each rank calls this once after a meeting.
    pub(super) fn fetch(&self) -> Option<Outcome> {
        let mut meeting = self.meeting();
        meeting.unfetched -= 1;
        if meeting.unfetched == 0 { meeting.outcome.take() } else { meeting.outcome.clone() }
    }

    pub(super) fn deliver(&self, source: usize, parts: Addressed) {
        let mut meeting = self.meeting();
        parts.into_iter().for_each(|(peer, bytes)| meeting.inboxes[peer].push((source, bytes)));
    }

    pub(super) fn take_inbox(&self, rank: usize) -> Addressed {
        std::mem::take(&mut self.meeting().inboxes[rank])
    }

    fn meeting(&self) -> MutexGuard<'_, Meeting> {
        self.meeting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
