//! The time of each pair, and what a record says about the slow ones.

use std::collections::BTreeMap;

use commlayer::Placement;
use commlayer::measure::{Estimate, estimate, median};
use serde_json::json;

use super::diagnosis::{LinkTime, SLOW, diagnose};
use super::pairs::{Ring, first_ranks};
use crate::metrics::{LinkMatrix, PairTime, SlowLink, SlowNode};
use crate::units::{counted, format_seconds};
use crate::workloads::prelude::*;
use crate::workloads::slowest::{MOST_LISTED, note_slowest, slowest};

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

    /// Lists the pairs with their hosts: all of them, or the slowest of very many.
    pub fn record(&self, outcome: &mut Outcome) {
        let entry = |(ranks, time): (&Ring, &Estimate)| {
            let ranks = &ranks[..ranks.len().min(MOST_LISTED)];
            let hosts = ranks.iter().map(|&rank| self.placement.hosts[rank].clone()).collect();
            let nodes: Vec<_> = ranks.iter().map(|&rank| self.placement.node_of[rank]).collect();
            PairTime { ranks: ranks.to_vec(), hosts, nodes, seconds: time.median }
        };
        let listed = slowest(self.times.iter().collect(), MOST_LISTED, |(_, time)| time.median);
        if listed.len() < self.times.len() {
            outcome.set(metrics::PAIRS_LEFT_OUT, self.times.len() - listed.len());
        }
        outcome.set(metrics::PAIRS, listed.into_iter().map(entry).collect::<Vec<_>>());
    }

    /// For pairs that share no rank: names those that are slow beside the others.
    pub fn name_slow_pairs(&self, outcome: &mut Outcome) {
        let medians: Vec<f64> = self.times.values().map(|time| time.median).collect();
        let usual = median(&medians).unwrap_or_default();
        let slow = self.times.iter().filter(|(_, time)| time.low > SLOW * usual);
        let note = |(ranks, time): (&Ring, &Estimate)| {
            let [a, b] = [0, 1].map(|end| (ranks[end], &self.placement.hosts[ranks[end]]));
            let text = format!(
                "slow pair: rank {} on {} with rank {} on {} takes {}, against a median of {}",
                a.0,
                a.1,
                b.0,
                b.1,
                format_seconds(time.median),
                format_seconds(usual)
            );
            (time.median, text)
        };
        note_slowest(outcome, "pairs", slow.map(note).collect());
    }

    /// For all pairs of nodes: names the nodes that the slow pairs share, and the other slow links.
    pub fn name_slow_nodes(&self, outcome: &mut Outcome) {
        let Placement { hosts, node_of, .. } = self.placement;
        let hosts: Vec<&str> = first_ranks(node_of).into_iter().map(|rank| &*hosts[rank]).collect();
        let link =
            |(ranks, time): (&Ring, &Estimate)| ([0, 1].map(|end| node_of[ranks[end]]), *time);
        let links: Vec<LinkTime> = self.times.iter().map(link).collect();
        let found = diagnose(&links);
        let against = |seconds: f64| {
            let (time, ratio) = (format_seconds(seconds), seconds / found.usual);
            format!("{time}, {ratio:.1} times the usual {}", format_seconds(found.usual))
        };
        outcome.set(metrics::USUAL_SECONDS, found.usual);

        let (mut notes, mut slow_nodes) = (Vec::new(), Vec::new());
        for &(node, ref slow) in &found.nodes {
            let times: Vec<f64> = slow.iter().map(|&link| links[link].1.median).collect();
            let (seconds, host) = (median(&times).unwrap_or_default(), hosts[node]);
            let count = counted(slow.len(), "link");
            let note =
                format!("slow node: {host} (node {node}) has {count} at {}", against(seconds));
            notes.push((seconds, note));
            slow_nodes.push(SlowNode { node, host: host.into(), seconds });
        }
        note_slowest(outcome, "nodes", notes);
        outcome.set(metrics::SLOW_NODES, slow_nodes);

        let medians = |&(ends, time): &LinkTime| (ends, time.median);
        let slow_links: Vec<_> = found.links.iter().map(|&link| medians(&links[link])).collect();
        let note = |&([a, b], seconds): &([usize; 2], f64)| {
            let ends = format!("{} (node {a}) to {} (node {b})", hosts[a], hosts[b]);
            (seconds, format!("slow link: {ends} takes {}", against(seconds)))
        };
        note_slowest(outcome, "links", slow_links.iter().map(note).collect());
        let entry = |(nodes, seconds): ([usize; 2], f64)| SlowLink {
            nodes,
            hosts: nodes.map(|node| hosts[node].into()),
            seconds,
        };
        let listed = slowest(slow_links, MOST_LISTED, |link| link.1);
        outcome.set(metrics::SLOW_LINKS, listed.into_iter().map(entry).collect::<Vec<_>>());
        let matrix = LinkMatrix::new(&hosts, links.iter().map(medians));
        outcome.set(metrics::LINK_MATRIX, matrix);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::swap::pairs::Pairs;

    /// What a record says of 10,000 ranks on 200 nodes, where `slowed` rings take longer.
    fn outcome(pairs: Pairs, slowed: impl Fn(&Ring) -> bool) -> Outcome {
        let mut placement = Comm::solo().placement().unwrap();
        placement.node_of = (0..10_000).map(|rank| rank / 50).collect();
        placement.hosts = placement.node_of.iter().map(|node| format!("host{node}")).collect();
        placement.nodes = 200;
        let timed = |ring: Ring| {
            let median = if slowed(&ring) { 3.0 + ring[0] as f64 } else { 1.0 };
            (ring, Estimate { low: median, median, high: median })
        };
        let times = pairs.turns(&placement.node_of).flatten().map(timed).collect();
        let (times, mut outcome) = (PairTimes { times, placement: &placement }, Outcome::default());
        times.record(&mut outcome);
        match pairs {
            Pairs::AllNodes => times.name_slow_nodes(&mut outcome),
            _ => times.name_slow_pairs(&mut outcome),
        }
        let bytes = json!(outcome.metrics).to_string().len();
        assert!(bytes < 64 << 10 && outcome.notes.len() <= 22, "{bytes} B, {:?}", outcome.notes);
        outcome
    }

    #[test]
    fn a_record_of_ten_thousand_ranks_is_short_and_keeps_the_slowest() {
        let found = outcome(Pairs::Neighbors, |ring| ring[0] % 10 == 0);
        assert_eq!(found.metrics.get(metrics::PAIRS_LEFT_OUT), Some(5000 - MOST_LISTED));
        assert_eq!(found.metrics.get(metrics::PAIRS).unwrap()[MOST_LISTED - 1].ranks, [9990, 9991]);
        assert!(found.notes[9].contains("rank 9990 on host199"), "{:?}", found.notes);
        assert!(found.notes[10].starts_with("slow pairs: 1000 in all"), "{:?}", found.notes);
        outcome(Pairs::Ring, |_| false);

        let found = outcome(Pairs::AllNodes, |ring| ring.contains(&350) || ring[1] - ring[0] < 150);
        assert_eq!(found.metrics.get(metrics::SLOW_NODES).unwrap()[0].host, "host7");
        assert_eq!(found.metrics.get(metrics::SLOW_LINKS).unwrap().len(), MOST_LISTED);
        let matrix = found.metrics.get(metrics::LINK_MATRIX).unwrap();
        assert_eq!((matrix.labels.len(), &*matrix.labels[1]), (50, "4 to 7"));
        assert_eq!([matrix.between(1, 40), matrix.between(40, 2)], [Some(353.0), Some(1.0)]);
    }
}
