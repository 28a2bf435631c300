//! Finds the other side of each receive and each collective, and so the time spent waiting for it.
//!
//! The beginning of a long run is not kept, but every message has arrived by its end. So the
//! messages between two ranks, and the collectives of a group, are counted from the end.

use std::collections::HashMap;

use super::ranks::{Event, Job, Kind};

/// An event, by its rank and its index there.
pub type Place = (usize, usize);

pub struct Partners {
    /// By rank and event: the index of the peer's receive or send, or of the meeting.
    of: Vec<Vec<Option<u32>>>,
    /// Each collective call, with its event on every member, in the members' order.
    pub meetings: Vec<Vec<Place>>,
}

impl Partners {
    pub fn find(job: &Job) -> Self {
        let mut messages = HashMap::<(usize, usize), [Vec<usize>; 2]>::new();
        let mut collectives = HashMap::<(usize, usize), Vec<usize>>::new();
        for (rank, events) in job.ranks.iter().map(|rank| &rank.events).enumerate() {
            for (at, event) in events.iter().enumerate().rev() {
                let (peer, group) = (event.peer as usize, event.group as usize);
                match event.kind {
                    Kind::Send => messages.entry((rank, peer)).or_default()[0].push(at),
                    Kind::Received => messages.entry((peer, rank)).or_default()[1].push(at),
                    Kind::Collective => collectives.entry((group, rank)).or_default().push(at),
                    _ => {}
                }
            }
        }
        let mut of: Vec<_> = job.ranks.iter().map(|rank| vec![None; rank.events.len()]).collect();
        for ((source, target), [sends, receives]) in messages {
            for (send, receive) in sends.into_iter().zip(receives) {
                of[source][send] = Some(receive as u32);
                of[target][receive] = Some(send as u32);
            }
        }
        let mut meetings = Vec::new();
        for (group, members) in job.groups.iter().enumerate().filter(|(_, all)| all.len() > 1) {
            let meeting = |nth: usize| -> Option<Vec<Place>> {
                let place = |&rank| Some((rank, *collectives.get(&(group, rank))?.get(nth)?));
                members.iter().map(place).collect()
            };
            for places in (0..).map_while(meeting) {
                places.iter().for_each(|&(rank, at)| of[rank][at] = Some(meetings.len() as u32));
                meetings.push(places);
            }
        }
        Self { of, meetings }
    }

    pub fn of(&self, (rank, at): Place) -> Option<usize> {
        self.of[rank][at].map(|index| index as usize)
    }

    /// The event at the other end of a send or a receive.
    pub fn other_end<'a>(&self, job: &'a Job, place: Place) -> Option<&'a Event> {
        let at = self.of(place)?;
        Some(&job.ranks[job.ranks[place.0].events[place.1].peer as usize].events[at])
    }

    /// By the name of a call, the nanoseconds that passed before its last partner had begun the
    /// matching call, and all nanoseconds of those calls. No library could have saved the first.
    pub fn waiting(&self, job: &Job) -> Vec<[u64; 2]> {
        let arrivals = |places: &Vec<Place>| {
            let mut starts: Vec<_> =
                places.iter().map(|&(rank, at)| job.ranks[rank].events[at].start).collect();
            starts.sort_unstable();
            starts
        };
        let arrivals: Vec<_> = self.meetings.iter().map(arrivals).collect();
        let mut times = vec![[0; 2]; job.names.len()];
        for (rank, events) in job.ranks.iter().map(|rank| &rank.events).enumerate() {
            let mut next = 0;
            for call in events.chunk_by(|a, b| (a.start, a.end) == (b.start, b.end)) {
                let Event { start, end, name, .. } = call[0];
                // A partner that came after the call had returned was not waited for.
                let arrival = |(at, event): (usize, &Event)| match event.kind {
                    Kind::Send => Some(self.other_end(job, (rank, at))?.bytes),
                    Kind::Received => Some(self.other_end(job, (rank, at))?.start),
                    Kind::Collective => {
                        let starts = &arrivals[self.of((rank, at))?];
                        starts[..starts.partition_point(|&start| start <= end)].last().copied()
                    }
                    _ => None,
                };
                let last = (next..).zip(call).filter_map(arrival).filter(|&time| time <= end).max();
                times[usize::from(name)][0] += last.unwrap_or(0).saturating_sub(start);
                times[usize::from(name)][1] += end.saturating_sub(start);
                next += call.len();
            }
        }
        times
    }
}
