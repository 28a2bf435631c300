//! Ranking like with like.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Record, Seconds};
use crate::settings::Role;
use crate::stats::is_behind;

/// A row's place among those that solve the same problem.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// From 1. Rows that tie share a rank.
    pub rank: usize,
    /// Its median over the best one, less one.
    pub loss: f64,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Ahead of all others.
    Best,
    /// One of several at the top that cannot be told apart.
    Tie,
    Behind,
    /// There are too few samples to say.
    Unsure,
}

impl Ranking {
    /// `best`, `tie +1.2%`, `+23%`.
    pub fn show(&self) -> String {
        let decimals = usize::from(self.loss < 0.0995);
        let loss = format!("{:+.decimals$}%", 100.0 * self.loss);
        match self.verdict {
            Verdict::Best => "best".into(),
            Verdict::Tie if self.loss == 0.0 => "tie".into(),
            Verdict::Tie => format!("tie {loss}"),
            Verdict::Behind => loss,
            Verdict::Unsure => format!("{loss}?"),
        }
    }
}

/// Gathers the items with equal keys, keeping the order of first appearance.
pub fn groups<T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> String) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// Ranks every timed record that has a rival.
pub fn rank(records: &mut [Record]) {
    records.iter_mut().for_each(|record| record.ranking = None);
    let timed = records.iter_mut().filter(|record| record.time().is_some());
    for mut group in groups(timed, |record| record.key(&[Role::Problem])) {
        let median = |record: &Record| record.time().map_or(0.0, |seconds| seconds.median);
        group.sort_by(|a, b| median(a).total_cmp(&median(b)));
        let times: Vec<&Seconds> = group.iter().filter_map(|record| record.time()).collect();
        if times.len() > 1 {
            for (ranking, record) in rankings(&times).into_iter().zip(group) {
                record.ranking = Some(ranking);
            }
        }
    }
}

/// `times` are in order. The fastest row without a rank takes the next, with all that are behind
/// none of the first few to share it: one outlier of the fastest must not make everything a tie.
fn rankings(times: &[&Seconds]) -> Vec<Ranking> {
    const LEADERS: usize = 5;
    let behind = |row: usize, leader: usize| is_behind(&times[row].samples, &times[leader].samples);
    let mut ranks = vec![0; times.len()];
    let mut ranked = 0;
    while ranked < times.len() {
        let mut tied = Vec::new();
        for (row, rank) in ranks.iter_mut().enumerate().filter(|(_, rank)| **rank == 0) {
            if tied.iter().take(LEADERS).all(|&leader| behind(row, leader) == Some(false)) {
                *rank = ranked + 1;
                tied.push(row);
            }
        }
        ranked += tied.len();
    }
    let verdict = |row: usize| match ranks[row] {
        _ if behind(row, 0).is_none() => Verdict::Unsure,
        1 if ranks[1..].contains(&1) => Verdict::Tie,
        1 => Verdict::Best,
        _ => Verdict::Behind,
    };
    let loss = |row: usize| times[row].median / times[0].median - 1.0;
    (0..times.len())
        .map(|row| Ranking { rank: ranks[row], loss: loss(row), verdict: verdict(row) })
        .collect()
}
