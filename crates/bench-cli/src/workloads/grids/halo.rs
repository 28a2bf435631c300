//! Wallcraft's HALO benchmark.

use commlayer::Overlap;
use fvgrid::benchmarks::Wallcraft;

use crate::workloads::prelude::*;

settings! {
    pub struct Halo {
        /// The edge of each rank's tile, in 8-byte words
        words: usize = count().at_most(Wallcraft::MOST_WORDS as u64).default("2..1024"),
        common: Common,
    }
}

impl Workload for Halo {
    const NAME: &str = "halo";
    const ABOUT: &str = "Halo exchange of a 2-D tile with four neighbours (Wallcraft's HALO)";
    const OPERATION: &str = "update";

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        super::choose_grid(&mut self.common, site, |_| Ok(()))?;
        // The edges are too short to share among threads.
        self.common.threads = Some(1);
        // Six edges, as they leave, as they arrive, and in two slots each way between.
        Ok(8 * 6 * 6 * self.words as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (processes, options) =
            (self.common.process_grid(&context.comm)?, self.common.options());
        Ok(Box::new(Updates {
            halo: Wallcraft::new(&processes, self.words, options)?,
            comm: context.comm.clone(),
            rewrites: self.common.buffers != Buffers::Reuse,
            overlap: self.common.overlap,
        }))
    }
}

struct Updates {
    halo: Wallcraft,
    comm: Comm,
    rewrites: bool,
    overlap: Overlap,
}

impl Job for Updates {
    fn run(&mut self, operations: u64) -> Result<()> {
        for _ in 0..operations {
            if self.rewrites {
                self.halo.rewrite();
            }
            self.halo.update()?;
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<Flow> {
        let correct = self.halo.is_correct();
        // What is left over from this run cannot pass for a message of the next.
        self.halo.rewrite();
        super::require_fresh_ghosts(correct, &self.comm)
    }

    fn finish(&mut self, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        outcome.transport(self.halo.report(), self.overlap);
        Ok(())
    }
}
