//! Ranking like with like.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Record, Seconds};
use crate::settings::Role;
use crate::stats::is_behind;

/// The metric in which `tune` counts the candidates that it had no time for.
pub const UNTRIED: &str = "untried";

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
    /// There are too few samples to say, or `tune` left candidates untried.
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
        if group.len() < 2 {
            continue;
        }
        let best = median(group[0]);
        let is_cut_short = group.iter().any(|record| record.metric(UNTRIED) > Some(0.0));
        // Rows that run the same code are ranked as one. A value that was typed twice is a
        // control, so its rows must earn their tie.
        let alike = groups(group, |record| format!("{} {}", record.repeat, record.code()));
        let mut alike: Vec<_> = alike.into_iter().map(|rows| (pooled(&rows), rows)).collect();
        alike.sort_by(|a, b| a.0.median.total_cmp(&b.0.median));
        let places = places(&alike.iter().map(|(time, _)| time).collect::<Vec<_>>());
        let sizes: Vec<usize> = alike.iter().map(|(_, rows)| rows.len()).collect();
        let ahead = |rank| places.iter().zip(&sizes).filter(move |((other, _), _)| *other < rank);
        for (&(rank, verdict), (_, rows)) in places.iter().zip(alike) {
            let rank = 1 + ahead(rank).map(|(_, rows)| rows).sum::<usize>();
            let verdict = match verdict {
                Verdict::Best | Verdict::Unsure if rank == 1 && rows.len() > 1 => Verdict::Tie,
                Verdict::Best if is_cut_short => Verdict::Unsure,
                other => other,
            };
            for row in rows {
                row.ranking = Some(Ranking { rank, loss: median(row) / best - 1.0, verdict });
            }
        }
    }
}

/// The times of rows that run the same code, as the mean of their samples in each pass.
fn pooled(rows: &[&mut Record]) -> Seconds {
    let times: Vec<&Seconds> = rows.iter().filter_map(|row| row.time()).collect();
    let passes = times.iter().map(|time| time.samples.len()).min().unwrap_or(0);
    let mean =
        |pass: usize| times.iter().map(|time| time.samples[pass]).sum::<f64>() / times.len() as f64;
    let pooled = (times.len() > 1).then(|| Seconds::of((0..passes).map(mean).collect()));
    pooled.flatten().unwrap_or_else(|| times[0].clone())
}

/// `times` are in order. The fastest row without a rank takes the next, with all that are behind
/// none of the first few to share it: one outlier of the fastest must not make everything a tie.
fn places(times: &[&Seconds]) -> Vec<(usize, Verdict)> {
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
    (0..times.len()).map(|row| (ranks[row], verdict(row))).collect()
}
