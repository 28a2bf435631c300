//! Ranking like with like.

use std::collections::HashMap;

use commlayer::measure::{self, Place, Sample, Verdict};
use serde::{Deserialize, Serialize};

use super::{Record, Seconds};
use crate::settings::Role;

/// A row's place among those that solve the same problem.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// From 1. Rows that tie share a rank.
    pub rank: usize,
    /// Its median over the best one, less one.
    pub loss: f64,
    pub verdict: Verdict,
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
        let median = Record::median;
        group.sort_by(|a, b| median(a).total_cmp(&median(b)));
        if group.len() < 2 {
            continue;
        }
        let best = median(group[0]);
        let is_cut_short = group.iter().any(|record| record.is_cut_short());
        // Rows that run the same code are ranked as one. A value that was typed twice is a
        // control, so its rows must earn their tie.
        let alike = groups(group, |record| format!("{} {}", record.repeat, record.code()));
        let samples: Vec<Vec<Sample>> = alike.iter().map(|rows| pooled(rows)).collect();
        let places = measure::rank(&samples.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let sizes: Vec<usize> = alike.iter().map(Vec::len).collect();
        let ahead = |rank| places.iter().zip(&sizes).filter(move |(other, _)| other.rank < rank);
        for (&Place { rank, verdict }, rows) in places.iter().zip(alike) {
            let rank = 1 + ahead(rank).map(|(_, rows)| rows).sum::<usize>();
            let verdict = match verdict {
                Verdict::Best if rows.len() > 1 => Verdict::Tie,
                Verdict::Best if is_cut_short => Verdict::Unsure,
                other => other,
            };
            for row in rows {
                row.ranking = Some(Ranking { rank, loss: median(row) / best - 1.0, verdict });
            }
        }
    }
}

/// The samples of rows that run the same code: in each pass, the mean of the undisturbed ones.
fn pooled(rows: &[&mut Record]) -> Vec<Sample> {
    let taken: Vec<_> = rows.iter().filter_map(|row| row.time().map(Seconds::taken)).collect();
    let pool = |pass: usize| {
        let all = || taken.iter().filter_map(|samples| samples.get(pass));
        let disturbed = all().all(|sample| sample.disturbed);
        let kept = || all().filter(|sample| sample.disturbed == disturbed);
        let sum: f64 = kept().map(|sample| sample.seconds).sum();
        Sample { seconds: sum / kept().count() as f64, disturbed }
    };
    (0..taken.iter().map(Vec::len).max().unwrap_or(0)).map(pool).collect()
}
