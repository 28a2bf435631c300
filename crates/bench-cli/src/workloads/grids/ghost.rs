//! Mod_Comm's ghosting, and its experiment with an uneven load.

use std::time::Duration;

use commlayer::{Overlap, Shape};
use fvgrid::benchmarks::Ghosting;

use super::size::Size;
use crate::workloads::common::GridShape;
use crate::workloads::prelude::*;

settings! {
    pub struct Ghost {
        /// The numbers of longitudes, latitudes and levels. 128x64 alone means one level
        size: Size = parsed(Size::LOOKS, canonical::<Size>).default("144x91x55"),
        /// The width of the halo in rows, and also in columns and levels if the process grid
        /// divides those
        width: usize = count().at_most(1 << 24).default("3"),
        /// Arrays that share each message
        fields: usize = count().at_most(1000).default("2"),
        /// The number of halo updates in one timed sample
        iterations: u64 = count().default("500"),
        /// The length of a pause that imitates an uneven load. In update i, rank i mod P pauses
        /// between starting and finishing
        imbalance: Option<Seconds> = duration(),
        common: Common,
    }
}

impl Workload for Ghost {
    const NAME: &str = "ghost";
    const ABOUT: &str = "North-south halo exchange of 3-D arrays (Mod_Comm's ghosting)";
    const OPERATION: &str = "update";
    const COLUMNS: &[Column] =
        &[metrics::WALL_SECONDS.column, metrics::PAUSES.column, metrics::BYTES_PER_SECOND.column];
    const DEFAULTS: Choices = &[(key!(Common.overlap).name, "compute")];

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        let (size, width) = (self.size, self.width);
        let given = self.common.process_grid;
        let pz = given.map_or(1, |grid| grid.pz);
        let fits = |shape| {
            Ghosting::check([size.nlon, size.nlat], width, shape)?;
            Ghosting::check_levels(size.levels, width, pz)
        };
        // Each slab of levels is an ordinary process grid.
        let mut slab = self.common.clone();
        slab.process_grid = given.map(|grid| grid.horizontal.into());
        let shape = super::choose_grid(&mut slab, &Site { ranks: site.ranks / pz, ..*site }, fits)?;
        self.common = Common { process_grid: Some(GridShape { horizontal: shape, pz }), ..slab };
        if self.imbalance > Some(Seconds(0.0)) && self.common.buffers == Buffers::Cold {
            return Err(Error::skip(
                "buffers: `cold` synchronizes the ranks before each update, which hides the \
                 waiting that an imbalance causes; use `rewrite` or `reuse` with --imbalance",
            ));
        }
        let [own, ghosts] = size.level_bytes(shape, [if shape.px > 1 { width } else { 0 }, width]);
        let levels = size.levels.div_ceil(pz) as f64;
        let ghost_levels = if pz > 1 { 2.0 * width as f64 } else { 0.0 };
        let all_ghosts = levels * ghosts + ghost_levels * (own + ghosts);
        // The messages have up to two slots each way.
        Ok((self.fields as f64 * (levels * own + 5.0 * all_ghosts)) as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (comm, options) = (&context.comm, self.common.options());
        let Size { nlon, nlat, levels } = self.size;
        let (size, width, fields) = ([nlon, nlat, levels], self.width, self.fields);
        let grid = self.common.process_grid.unwrap_or(Shape::new(1, comm.size()).into());
        let (shape, mapping) = ((grid.horizontal, grid.pz), self.common.mapping);
        Ok(Box::new(Iterations {
            ghosting: Ghosting::on_boxes(comm, shape, mapping, size, width, fields, options)?,
            comm: context.comm.clone(),
            rewrites: self.common.buffers != Buffers::Reuse,
            overlap: self.common.overlap,
            imbalance: self.imbalance.map(|pause| Duration::from_secs_f64(pause.0)),
            iterations: self.iterations,
        }))
    }
}

struct Iterations {
    ghosting: Ghosting,
    comm: Comm,
    rewrites: bool,
    overlap: Overlap,
    imbalance: Option<Duration>,
    iterations: u64,
}

impl Job for Iterations {
    fn length(&self) -> Length {
        Length::Batches(self.iterations)
    }

    fn run(&mut self, operations: u64) -> Result<()> {
        let (rank, ranks) = (self.comm.rank() as u64, self.comm.size() as u64);
        for iteration in 0..operations {
            if self.rewrites {
                self.ghosting.rewrite();
            }
            self.ghosting.start()?;
            if let Some(pause) = self.imbalance.filter(|_| iteration % ranks == rank) {
                let _span = self.comm.profiler().span("pause");
                std::thread::sleep(pause);
            }
            self.ghosting.finish()?;
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<Flow> {
        let correct = self.ghosting.is_correct();
        // What is left over from this run cannot pass for a message of the next.
        self.ghosting.rewrite();
        super::require_fresh_ghosts(correct, &self.comm)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        let report = self.ghosting.report();
        let sent = self.comm.reduce(report.bytes, usize::max)?;
        if let Some(seconds) = timing.median {
            let wall = seconds * self.iterations as f64;
            outcome.set(metrics::WALL_SECONDS, wall);
            match self.imbalance.filter(|pause| !pause.is_zero()) {
                Some(pause) => outcome.set(metrics::PAUSES, wall / pause.as_secs_f64()),
                None => outcome.set(metrics::BYTES_PER_SECOND, 2.0 * sent as f64 / seconds),
            }
        }
        if sent == 0 {
            outcome.note("one rank has no neighbour, so nothing was ghosted; use at least two");
        }
        outcome.transport(report, self.overlap);
        Ok(())
    }
}
