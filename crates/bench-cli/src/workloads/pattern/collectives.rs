//! The collective calls of a recorded step, replayed as collectives on communicators like the
//! program's.

use std::collections::{HashMap, HashSet};

use commlayer::Collective;
use serde::{Deserialize, Serialize};

use crate::record::CollectiveCall;
use crate::workloads::collective::checked::{self, CheckedCall};
use crate::workloads::prelude::*;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Collectives {
    groups: Vec<Vec<usize>>,
    /// Each different call once.
    calls: Vec<CollectiveCall>,
    /// How many rounds of messages come before a call, and its index in `calls`.
    order: Vec<(usize, usize)>,
    #[serde(skip)]
    numbers: HashMap<CollectiveCall, usize>,
}

impl Collectives {
    pub fn new(groups: Vec<Vec<usize>>) -> Self {
        Self { groups, ..Self::default() }
    }

    pub fn add(&mut self, rounds_before: usize, call: &CollectiveCall) {
        let number = *self.numbers.entry(call.clone()).or_insert(self.calls.len());
        if number == self.calls.len() {
            self.calls.push(call.clone());
        }
        self.order.push((rounds_before, number));
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    /// The source, the target and the bytes of all that the calls move between ranks.
    pub fn flows(&self) -> impl Iterator<Item = (usize, usize, u64)> {
        let calls = self.order.iter().map(|&(_, number)| &self.calls[number]);
        calls.flat_map(|call| call.flows(&self.groups[call.group]))
    }

    /// Adds the memory that each rank needs.
    pub fn add_needs(&self, needs: &mut [u64]) {
        for call in &self.calls {
            let members = &self.groups[call.group];
            let sum = call.blocks.iter().fold(0_u64, |sum, &block| sum.saturating_add(block));
            let need = checked::memory(call.op, sum / call.blocks.len() as u64, members.len());
            members.iter().for_each(|&rank| needs[rank] = needs[rank].saturating_add(need));
        }
    }

    /// Collective. This rank's communicator for each group that it is in. Groups that share no
    /// rank, such as the rows of a process grid, come from one split.
    fn split(&self, comm: &Comm) -> Result<HashMap<usize, Comm>> {
        let mut layers = Vec::<HashMap<usize, (usize, usize)>>::new();
        let mut seen = HashSet::new();
        for group in self.calls.iter().map(|call| call.group).filter(|&group| seen.insert(group)) {
            let members = &self.groups[group];
            let is_free =
                |layer: &HashMap<_, _>| !members.iter().any(|rank| layer.contains_key(rank));
            let free = layers.iter().position(is_free).unwrap_or(layers.len());
            layers.resize_with(layers.len().max(free + 1), HashMap::new);
            layers[free].extend(members.iter().enumerate().map(|(at, &rank)| (rank, (group, at))));
        }
        let mut comms = HashMap::new();
        for layer in layers {
            let own = layer.get(&comm.rank());
            let (color, key) = own.map_or((0, 0), |&(group, at)| (group + 1, at));
            comms.extend(own.map(|own| own.0).zip(Some(comm.split(color, key)?)));
        }
        Ok(comms)
    }
}

/// This rank's part in the calls.
pub struct Calls {
    /// With whether each is nonblocking; `None` for those of other ranks.
    calls: Vec<Option<(CheckedCall, bool)>>,
    /// By the number of rounds before them, the indices in `calls`.
    after: Vec<Vec<usize>>,
    has_run: bool,
}

impl Calls {
    /// Collective. All ranks give the same.
    pub fn new(comm: &Comm, all: &Collectives, rounds: usize) -> Result<Self> {
        let comms = all.split(comm)?;
        let set_up = |call: &CollectiveCall| -> Result<_> {
            let Some(comm) = comms.get(&call.group) else { return Ok(None) };
            let blocks = match call.op {
                Collective::Alltoallv => &call.blocks[comm.rank() * comm.size()..][..comm.size()],
                _ => &call.blocks,
            };
            let blocks = Vec::from_iter(blocks.iter().map(|&bytes| bytes as usize));
            Ok(Some((CheckedCall::new(comm, call.op, call.root, &blocks)?, call.is_nonblocking)))
        };
        // A call that fails does so on its own ranks only, so the others are still set up.
        let calls: Vec<_> = all.calls.iter().map(set_up).collect();
        let calls = crate::error::agree(comm, calls.into_iter().collect::<Result<Vec<_>>>())?;
        let mut after = vec![Vec::new(); rounds + 1];
        for &(rounds, number) in all.order.iter().filter(|&&(_, number)| calls[number].is_some()) {
            after[rounds].push(number);
        }
        Ok(Self { calls, after, has_run: false })
    }

    /// Makes the calls that follow so many rounds.
    #[inline]
    pub fn run(&mut self, rounds: usize) -> commlayer::Result<()> {
        self.has_run = true;
        for &number in self.after.get(rounds).into_iter().flatten() {
            match &mut self.calls[number] {
                Some((call, true)) => call.bare.run_beside(|| {})?,
                Some((call, false)) => call.bare.run()?,
                None => {}
            }
        }
        Ok(())
    }

    /// Checks what the calls have delivered since the last time, and then writes new data.
    pub fn renew(&mut self) -> Result<()> {
        let mut calls = self.calls.iter_mut().flatten().filter(|_| self.has_run);
        let verdict = calls.try_for_each(|(call, _)| call.check());
        self.calls.iter_mut().flatten().for_each(|(call, _)| call.write());
        self.has_run = false;
        verdict
    }
}
