//! The time between each two nodes, in a size that does not grow with the job.

use serde::{Deserialize, Serialize};

/// The most rows and columns. More nodes share one, which holds their slowest link.
const MOST_ROWS: usize = 64;

/// The seconds of an exchange between nodes.
#[derive(Debug, Serialize, Deserialize)]
pub struct LinkMatrix {
    /// The node of each row with its host, or the range of its nodes.
    pub labels: Vec<String>,
    /// Each row up to the diagonal. A node has no link to itself.
    seconds: Vec<Vec<Option<f64>>>,
}

impl LinkMatrix {
    /// From the host of each node, and the two nodes and the seconds of each link.
    pub fn new(hosts: &[&str], links: impl Iterator<Item = ([usize; 2], f64)>) -> Self {
        let per_row = hosts.len().div_ceil(MOST_ROWS).max(1);
        let label = |(row, hosts): (usize, &[&str])| match hosts {
            [host] => format!("{} {host}", row * per_row),
            _ => format!("{} to {}", row * per_row, row * per_row + hosts.len() - 1),
        };
        let labels: Vec<String> = hosts.chunks(per_row).enumerate().map(label).collect();
        let mut seconds: Vec<_> = (1..=labels.len()).map(|len| vec![None; len]).collect();
        for ([a, b], time) in links {
            let cell = &mut seconds[a.max(b) / per_row][a.min(b) / per_row];
            *cell = Some(time.max(cell.unwrap_or(time)));
        }
        Self { labels, seconds }
    }

    /// The slowest link between the nodes of two rows.
    pub fn between(&self, a: usize, b: usize) -> Option<f64> {
        *self.seconds.get(a.max(b))?.get(a.min(b))?
    }
}
