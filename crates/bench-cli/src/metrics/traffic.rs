//! Who sends how much to whom, in a size that does not grow with the job.

use serde::{Deserialize, Serialize};

/// The most rows and columns. In a larger job, consecutive ranks share one.
const MOST_CELLS: usize = 32;

/// The bytes that ranks send each other in one operation.
#[derive(Debug, Serialize, Deserialize)]
pub struct TrafficMatrix {
    pub ranks: usize,
    pub ranks_per_cell: usize,
    /// By source, then by target.
    pub bytes: Vec<Vec<u64>>,
}

impl TrafficMatrix {
    pub fn new(ranks: usize) -> Self {
        let ranks_per_cell = ranks.div_ceil(MOST_CELLS);
        let cells = ranks.div_ceil(ranks_per_cell);
        Self { ranks, ranks_per_cell, bytes: vec![vec![0; cells]; cells] }
    }

    pub fn add(&mut self, source: usize, target: usize, bytes: u64) {
        self.bytes[source / self.ranks_per_cell][target / self.ranks_per_cell] += bytes;
    }

    /// The ranks of a row or column: `3`, or `32-63`.
    pub fn label(&self, cell: usize) -> String {
        let first = cell.saturating_mul(self.ranks_per_cell);
        match first.saturating_add(self.ranks_per_cell).min(self.ranks).saturating_sub(1) {
            last if last > first => format!("{first}-{last}"),
            _ => first.to_string(),
        }
    }
}
