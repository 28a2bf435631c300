//! `logtrans`: blocks reach their destination in log P hops.
//!
//! A block is known by its *distance* from source to destination, and each rank always holds one
//! block of each distance. Round k forwards the blocks whose distance has bit k set.

use super::{Request, Transpose};
use crate::memory::{Layout, Place, padded};
use crate::transport::{Incoming, Outgoing};
use crate::{Buffer, Comm, Element, Inbox, Outbox, Plan, Result, Round, Schedule};
use std::{marker::PhantomData, ops::Range};

pub(super) fn logtrans<T: Element>(request: &Request) -> Result<Transpose<T>> {
    // On one or two ranks nothing is forwarded, and it is a plain swap.
    if request.comm.size() <= 2 {
        return super::direct::swtrans(request);
    }
    let (forwarder, schedule) = Forwarder::new(request.comm, request.send_counts)?;
    let plan = Plan::new(request.comm, &schedule, request.options)?;
    Ok(Transpose { plan, forwarder: Some(forwarder) })
}

/// Distances are bit differences if P is a power of two, which makes every hop a swap.
#[derive(Clone, Copy)]
struct Geometry(usize);

impl Geometry {
    fn ahead(self, rank: usize, distance: usize) -> usize {
        if self.0.is_power_of_two() { rank ^ distance } else { (rank + distance) % self.0 }
    }

    fn behind(self, rank: usize, distance: usize) -> usize {
        if self.0.is_power_of_two() { rank ^ distance } else { (rank + self.0 - distance) % self.0 }
    }
}

/// Collective. By round and distance, the length of the block that this rank holds before that round
/// and after the last. The lengths take the same hops as the blocks will.
fn held_lengths(comm: &Comm, send_counts: &[usize], rounds: usize) -> Result<Vec<Vec<usize>>> {
    let (rank, size, geometry) = (comm.rank(), comm.size(), Geometry(comm.size()));
    // A block too long for any message is cut to a length that planning still refuses.
    let own = (0..size).map(|distance| send_counts[geometry.ahead(rank, distance)].min(1 << 31));
    let mut lengths = vec![own.collect::<Vec<_>>()];
    for round in 0..rounds {
        let moving = || (0..size).filter(|distance| distance >> round & 1 == 1);
        let mut held = lengths[round].clone();
        let leaving = moving().map(|distance| held[distance]).collect();
        for (_, arrived) in comm.sparse_exchange([(geometry.ahead(rank, 1 << round), leaving)])? {
            moving().zip(arrived).for_each(|(distance, len)| held[distance] = len);
        }
        lengths.push(held);
    }
    Ok(lengths)
}

/// The parts of the store, in bytes, that one round sends and receives.
#[derive(Debug)]
struct Hop {
    leaving: Vec<Range<usize>>,
    arriving: Vec<Range<usize>>,
}

/// The blocks that a rank holds between hops.
#[derive(Debug)]
pub(super) struct Forwarder<T> {
    store: Buffer,
    by_destination: Layout,
    by_source: Layout,
    hops: Vec<Hop>,
    _elements: PhantomData<T>,
}

impl<T: Element> Forwarder<T> {
    /// Collective.
    pub fn new(comm: &Comm, send_counts: &[usize]) -> Result<(Self, Schedule)> {
        let (rank, size, geometry) = (comm.rank(), comm.size(), Geometry(comm.size()));
        let rounds = size.next_power_of_two().ilog2() as usize;
        let lengths = held_lengths(comm, send_counts, rounds)?;
        let held = |distance: usize, round: usize| lengths[round][distance];
        let mut starts = vec![0];
        for distance in 0..size {
            let longest = (0..=rounds).map(|round| held(distance, round)).max().unwrap_or(0);
            starts.push(starts[distance] + padded(longest * size_of::<T>()));
        }
        let part = |distance: usize, round| {
            starts[distance]..starts[distance] + held(distance, round) * size_of::<T>()
        };

        let (mut hops, mut schedule) = (Vec::new(), Vec::new());
        for index in 0..rounds {
            let moving = || (0..size).filter(|distance| distance >> index & 1 == 1);
            let len = |round| moving().map(|distance| held(distance, round)).sum();
            let parts = |round| moving().map(|distance| part(distance, round)).collect();
            let mut round = Round::new();
            round.send(0, geometry.ahead(rank, 1 << index), len(index));
            round.receive(0, geometry.behind(rank, 1 << index), len(index + 1));
            schedule.push(round);
            hops.push(Hop { leaving: parts(index), arriving: parts(index + 1) });
        }
        let layout = |round, peer: fn(Geometry, usize, usize) -> usize| {
            let mut places = vec![Place::default(); size];
            for distance in 0..size {
                let (offset, bytes) = (starts[distance], part(distance, round).len());
                places[peer(geometry, rank, distance)] = Place { carried: None, offset, bytes };
            }
            Layout::new(places)
        };
        let forwarder = Self {
            store: comm.agree(Buffer::new(starts[size]))?,
            by_destination: layout(0, Geometry::ahead),
            by_source: layout(rounds, Geometry::behind),
            hops,
            _elements: PhantomData,
        };
        Ok((forwarder, schedule.into_iter().collect()))
    }

    pub fn start(
        &mut self,
        plan: &mut Plan<T>,
        pack: impl FnOnce(&mut Outbox<'_, T>),
    ) -> Result<()> {
        let mut packed = Ok(());
        plan.start(|outbox| {
            let blocks =
                Outbox::new(&self.by_destination, &mut self.store, Outgoing::Packed(&mut []));
            packed = blocks.map(|mut blocks| pack(&mut blocks));
            self.load(0, outbox.message(0));
        })?;
        packed
    }

    pub fn finish<R>(
        &mut self,
        plan: &mut Plan<T>,
        unpack: impl FnOnce(&Inbox<'_, T>) -> R,
    ) -> Result<R> {
        for round in 1..self.hops.len() {
            plan.advance(|inbox, outbox| {
                self.unload(round - 1, inbox.message(0));
                self.load(round, outbox.message(0));
            })?;
        }
        plan.finish(|inbox| {
            self.unload(self.hops.len() - 1, inbox.message(0));
            Ok(unpack(&Inbox::new(&self.by_source, &self.store, Incoming::Packed(&[]))?))
        })?
    }

    fn load(&self, round: usize, message: &mut [T]) {
        let mut rest: &mut [u8] = bytemuck::cast_slice_mut(message);
        for part in &self.hops[round].leaving {
            let block;
            (block, rest) = rest.split_at_mut(part.len());
            block.copy_from_slice(&self.store[part.clone()]);
        }
    }

    fn unload(&mut self, round: usize, message: &[T]) {
        let mut rest: &[u8] = bytemuck::cast_slice(message);
        for part in &self.hops[round].arriving {
            let block;
            (block, rest) = rest.split_at(part.len());
            self.store[part.clone()].copy_from_slice(block);
        }
    }
}
