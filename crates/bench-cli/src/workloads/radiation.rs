//! `radiation`: the column radiation of `ccm` alone, on blocks of a chosen number of longitudes.

use halospec::models::ccm::ColumnRadiation;
use spectral::Planet;

use super::prelude::*;

/// The columns of one operation: a whole circle of latitude at T170.
const COLUMNS: usize = 512;

settings! {
    pub struct Radiation {
        /// Columns in each call of the kernel, which is the length of its longitude loop. An outer
        /// loop keeps the total at 512
        longitudes: usize = count().at_most(COLUMNS as u64).default("1..512"),
        /// Levels in a column
        levels: usize = count().at_least(2).at_most(1000).default("18"),
        common: Common,
    }
}

impl Workload for Radiation {
    const NAME: &str = "radiation";
    const ABOUT: &str = "The radiation kernel of ccm, by the length of its longitude loop";
    const OPERATION: &str = "pass";
    const COLUMNS: &[Column] = &[metrics::COLUMNS_PER_SECOND.column];

    fn resolve(&mut self, _: &Site, _: &Given) -> Result<u64> {
        self.common.no_messages();
        Ok((3 * COLUMNS * (self.levels + 1) * size_of::<f64>()) as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (height, mut random) = (self.levels + 1, fastrand::Rng::with_seed(context.seed));
        // Each column holds temperatures from the top down, and then the logarithm of its pressure.
        let value = |index: usize| match index % height {
            level if level == self.levels => (9.5e4 + 1e4 * random.f64()).ln(),
            level => 210.0 + 80.0 * level as f64 / self.levels as f64 + 10.0 * random.f64(),
        };
        let input = Vec::from_iter((0..COLUMNS * height).map(value));
        let threads = context.comm.threads();
        let mut kernel = ColumnRadiation::new(self.levels, Planet::EARTH.gravity, threads);
        let mut expected = input.clone();
        kernel.heat(&mut expected, sun);
        let (output, longitudes) = (vec![0.0; input.len()], self.longitudes);
        Ok(Box::new(Blocks { kernel, longitudes, input, output, expected }))
    }
}

/// The cosine of the sun's zenith angle. Every column is lit, so all cost the same.
fn sun(column: usize) -> Option<f64> {
    Some(0.1 + 0.9 * column as f64 / COLUMNS as f64)
}

struct Blocks {
    kernel: ColumnRadiation,
    longitudes: usize,
    input: Vec<f64>,
    output: Vec<f64>,
    /// The result of one call for all columns.
    expected: Vec<f64>,
}

impl Job for Blocks {
    fn run(&mut self, operations: u64) -> Result<()> {
        let len = self.longitudes * self.input.len() / COLUMNS;
        for _ in 0..operations {
            let blocks = self.output.chunks_mut(len).zip(self.input.chunks(len));
            for (first, (block, input)) in (0..).step_by(self.longitudes).zip(blocks) {
                block.copy_from_slice(input);
                self.kernel.heat(block, |column| sun(first + column));
            }
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<Flow> {
        if self.output != self.expected {
            return Err(Error::failed(
                "wrong answer: the heating depends on the size of the blocks",
            ));
        }
        self.output.fill(0.0);
        Ok(Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        let rate = timing.median.map(|seconds| COLUMNS as f64 / seconds);
        outcome.set(metrics::COLUMNS_PER_SECOND, rate);
        Ok(())
    }
}
