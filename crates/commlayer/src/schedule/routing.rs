//! Checks a schedule across the ranks, and turns it into a route.

use super::{Entry, Message, Overlap, Packing, Route, Schedule, Side};
use crate::memory::{ALIGN, Layout, Place, padded};
use crate::{Comm, Element, Error, Result};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// MPI counts in 32 bits.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// A route, and where the caller's messages lie: by round, those of the outbox and of the inbox.
pub(crate) struct Routing {
    pub route: Route,
    pub layouts: Vec<[Layout; 2]>,
}

impl Routing {
    /// Collective. Fails on all ranks if any rank's schedule is unsound, or two do not fit.
    pub fn new<T: Element>(
        comm: &Comm,
        schedule: &Schedule,
        packing: Packing,
        overlap: Overlap,
        put_threads: usize,
    ) -> Result<Self> {
        comm.require_same("the number of rounds in a schedule", &schedule.rounds())?;
        comm.require_same("the size in bytes of a plan's elements", &size_of::<T>())?;
        comm.agree(check_alone::<T>(comm, schedule))?;
        comm.agree(check_with_peers(comm, schedule)?)?;

        let lay_out = |entries: &[Entry], ordinals: &mut HashMap<_, _>| {
            lay_out(entries, size_of::<T>(), comm.rank(), packing, ordinals)
        };
        let (mut sent, mut received) = Default::default();
        let mut route = Route { sends: Vec::new(), receives: Vec::new(), overlap, put_threads };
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
    let (mut sends, mut expected) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for (index, round) in schedule.rounds.iter().enumerate() {
        for send in round.sends.iter().filter(|send| send.len > 0) {
            sends.entry(send.peer).or_default().push([index, send.step, send.len]);
        }
        let receives = round.receives.iter().filter(|receive| receive.len > 0);
        expected.extend(receives.map(|receive| ([index, receive.step, receive.peer], receive.len)));
    }
    let coming: BTreeSet<_> = (comm.sparse_exchange(sends)?.into_iter())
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
        let offset = side.bytes();
        places[index] = Place { carried: Some(side.messages().len()), offset, bytes };
        side.push(Message { peer, step, ordinal, offset, bytes }, if aligned { ALIGN } else { 1 });
    }
    (side, Layout::new(places))
}
