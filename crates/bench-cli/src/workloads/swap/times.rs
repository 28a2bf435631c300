//! The time of each pair, and what a record says about the slow ones.

use std::collections::BTreeMap;

use commlayer::Placement;
use serde_json::json;

use super::diagnosis::{LinkTime, SLOW, diagnose};
use super::pairs::Ring;
use crate::stats::{Estimate, estimate, median};
use crate::units::{counted, format_seconds};
use crate::workloads::prelude::*;

/// The most slow links that get a note each. The record lists all.
const MOST_NOTES: usize = 10;

/// The time of each pair or ring, on its slowest rank.
pub struct PairTimes<'a> {
    times: BTreeMap<Ring, Estimate>,
    placement: &'a Placement,
}

impl<'a> PairTimes<'a> {
    /// Collective. Only rank 0 gets any times, since there may be one for every pair of nodes.
    pub fn gather<'b>(
        comm: &Comm,
        placement: &'a Placement,
        own: impl Iterator<Item = (&'b Ring, &'b [f64])>,
    ) -> Result<Self> {
        let own: Vec<_> = own.filter_map(|(ring, times)| Some((ring, estimate(times)?))).collect();
        let mut times = BTreeMap::<Ring, Estimate>::new();
        for part in comm.gather(0, json!(own).to_string().as_bytes())?.unwrap_or_default() {
            let part: Vec<(Ring, Estimate)> =
                serde_json::from_slice(&part).map_err(Error::failed)?;
            for (ring, time) in part {
                let slowest = times.entry(ring).or_insert(time);
                *slowest = if time.median > slowest.median { time } else { *slowest };
            }
        }
        Ok(Self { times, placement })
    }

    /// Lists every pair with its hosts.
    pub fn record(&self, outcome: &mut Outcome) {
        let entry = |(ranks, time): (&Ring, &Estimate)| {
            let hosts: Vec<_> = ranks.iter().map(|&rank| &self.placement.hosts[rank]).collect();
            let nodes: Vec<_> = ranks.iter().map(|&rank| self.placement.node_of[rank]).collect();
            json!({"ranks": ranks, "hosts": hosts, "nodes": nodes, "seconds": time.median})
        };
        outcome.metric("pairs", self.times.iter().map(entry).collect::<Vec<_>>());
    }

    /// For pairs that share no rank: names those that are slow beside the others.
    pub fn name_slow_pairs(&self, outcome: &mut Outcome) {
        let medians: Vec<f64> = self.times.values().map(|time| time.median).collect();
        let usual = median(&medians).unwrap_or_default();
        for (ranks, time) in self.times.iter().filter(|(_, time)| time.low > SLOW * usual) {
            let [a, b] = [0, 1].map(|end| (ranks[end], &self.placement.hosts[ranks[end]]));
            outcome.note(format!(
                "slow pair: rank {} on {} with rank {} on {} takes {}, against a median of {}",
                a.0,
                a.1,
                b.0,
                b.1,
                format_seconds(time.median),
                format_seconds(usual)
            ));
        }
    }

    /// For all pairs of nodes: names the nodes that the slow pairs share, and the other slow links.
    pub fn name_slow_nodes(&self, outcome: &mut Outcome) {
        let Placement { hosts, node_of, .. } = self.placement;
        let link =
            |(ranks, time): (&Ring, &Estimate)| ([0, 1].map(|end| node_of[ranks[end]]), *time);
        let links: Vec<LinkTime> = self.times.iter().map(link).collect();
        let found = diagnose(&links);
        let host = |node| &hosts[node_of.iter().position(|&other| other == node).unwrap_or(0)];
        let against = |seconds: f64| {
            let (time, ratio) = (format_seconds(seconds), seconds / found.usual);
            format!("{time}, {ratio:.1} times the usual {}", format_seconds(found.usual))
        };
        let (mut slow_nodes, mut slow_links) = (Vec::new(), Vec::new());
        for &(node, ref slow) in &found.nodes {
            let times: Vec<f64> = slow.iter().map(|&link| links[link].1.median).collect();
            let (seconds, host) = (median(&times).unwrap_or_default(), host(node));
            let count = counted(slow.len(), "link");
            outcome.note(format!(
                "slow node: {host} (node {node}) has {count} at {}",
                against(seconds)
            ));
            slow_nodes.push(json!({"node": node, "host": host, "seconds": seconds}));
        }
        for ([a, b], time) in found.links.iter().map(|&link| links[link]) {
            if slow_links.len() < MOST_NOTES {
                let ends = format!("{} (node {a}) to {} (node {b})", host(a), host(b));
                outcome.note(format!("slow link: {ends} takes {}", against(time.median)));
            }
            let hosts = [host(a), host(b)];
            slow_links.push(json!({"nodes": [a, b], "hosts": hosts, "seconds": time.median}));
        }
        if slow_links.len() > MOST_NOTES {
            outcome.note(format!("slow links: {} in all, listed in --json", slow_links.len()));
        }
        outcome.metric("usual_seconds", found.usual);
        outcome.metric("slow_nodes", slow_nodes);
        outcome.metric("slow_links", slow_links);
    }
}
