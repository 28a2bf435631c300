//! The settings that every workload has.

use std::fmt;
use std::str::FromStr;

use commlayer::{Comm, Mapping, Options, Overlap, ProcessGrid, Shape, TransportKind};

use crate::error::{Error, Result};
use crate::launch::Site;
use crate::settings::{Rate, Seconds, canonical, settings};

const MOST_THREADS: u64 = 1024;

commlayer::choice! {
    /// The state of the buffers when a timed operation starts.
    pub enum Buffers ("buffers") {
        /// The sender writes every value and the receiver reads every value.
        Rewrite = "rewrite",
        /// Nothing is rewritten, and the bytes must reach the receiver's private memory.
        Reuse = "reuse",
        /// As `Rewrite`, after an untimed flush of the caches.
        Cold = "cold",
    }
}

settings! {
    /// The last field of every workload.
    pub struct Common {
        /// How messages are sent. `p2p`, `rma` and `shmem` each stand for a whole family of
        /// transports. With `measure`, each plan times the transports and takes the fastest
        transport: TransportKind = transport().default("auto"),
        /// `recv-ahead` posts the receives of later rounds early. `compute` also computes while
        /// messages are in flight
        overlap: Overlap = choice(Overlap::ALL).default("none").method(),
        /// Threads per rank [default: RAYON_NUM_THREADS, else OMP_NUM_THREADS, else the rank's
        /// share of its cores]
        threads: Option<usize> = count().at_most(MOST_THREADS).method(),
        /// Threads among which a large one-sided put is divided
        put_threads: usize = count().at_most(MOST_THREADS).default("1").method(),
        /// The numbers of ranks along longitude and latitude, or `all` for every shape. `ghost`
        /// also takes PXxPYxPZ [default: 1xP, if that fits the problem]
        process_grid: Option<GridShape> = parsed("PXxPY", shape_or_all).method(),
        /// How rank numbers are assigned to positions in the process grid
        mapping: Mapping = choice(Mapping::ALL).default("row").method(),
        /// Run this many copies of the job at once, each on an equal share of the ranks
        replicas: usize = count().default("1"),
        /// `rewrite` writes and reads all data in each operation. `reuse` sends the same data
        /// again, as the OSU benchmarks do. `cold` flushes the caches first
        buffers: Buffers = choice(Buffers::ALL).default("rewrite"),
        /// Slow every operation by this percentage, to test the ranking. With `0,0,20`, two rows
        /// should tie and one should lose
        handicap: Option<f64> = number().at_least(0).at_most(1000).method(),
        /// A limit on the time of an operation, such as 5us. If a row exceeds it, the exit status
        /// is 1
        at_most: Option<Seconds> = duration().positive().single().incidental(),
        /// A required bandwidth, such as 10GiB/s, or message rate, such as 5M/s. If a row falls
        /// below it, the exit status is 1
        at_least: Option<Rate> = parsed("RATE", canonical::<Rate>).single().incidental(),
    }
}

/// A process grid, which may cut the levels too: `PXxPY` or `PXxPYxPZ`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GridShape {
    pub horizontal: Shape,
    pub pz: usize,
}

impl GridShape {
    pub fn ranks(self) -> u128 {
        (self.horizontal.px as u128 * self.horizontal.py as u128).saturating_mul(self.pz as u128)
    }
}

impl From<Shape> for GridShape {
    fn from(horizontal: Shape) -> Self {
        Self { horizontal, pz: 1 }
    }
}

impl FromStr for GridShape {
    type Err = commlayer::Error;

    fn from_str(text: &str) -> commlayer::Result<Self> {
        let with_levels = text.rsplit_once(['x', 'X']).and_then(|(horizontal, pz)| {
            let pz = pz.parse().ok().filter(|&pz| pz > 0)?;
            Some(Self { horizontal: horizontal.parse().ok()?, pz })
        });
        with_levels.map_or_else(|| text.parse::<Shape>().map(Self::from), Ok)
    }
}

impl fmt::Display for GridShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pz {
            1 => write!(f, "{}", self.horizontal),
            pz => write!(f, "{}x{pz}", self.horizontal),
        }
    }
}

commlayer::serde_as_text!(GridShape);

/// A sweep turns `all` into shapes once it knows the number of ranks.
fn shape_or_all(text: &str) -> std::result::Result<String, String> {
    match text {
        "all" => Ok(text.to_string()),
        _ => canonical::<GridShape>(&text.replace('\u{d7}', "x").replace(' ', "")),
    }
}

impl Common {
    /// How plans communicate.
    pub fn options(&self) -> Options {
        Options::new(self.transport).with_overlap(self.overlap).with_put_threads(self.put_threads)
    }

    /// Tests the given process grid, or sets the first that `fits`, starting from 1xP.
    pub fn choose_grid(
        &mut self,
        site: &Site,
        mut fits: impl FnMut(Shape) -> Result<()>,
    ) -> Result<Shape> {
        if self.mapping == Mapping::Blocked && site.nodes == 1 {
            self.mapping = Mapping::Row;
        }
        if let Some(grid @ GridShape { horizontal: shape, pz }) = self.process_grid {
            if pz > 1 {
                return Err(Error::skip(format!(
                    "process-grid {grid}: only `ghost` divides the levels among ranks; write PXxPY"
                )));
            }
            return fits(shape).map(|()| shape);
        }
        let mut shapes = Shape::all(site.ranks);
        shapes.sort_by_key(|shape| shape.px);
        let shape = shapes.into_iter().find(|&shape| fits(shape).is_ok());
        let shape = shape.unwrap_or(Shape::new(1, site.ranks));
        fits(shape)?;
        self.process_grid = Some(shape.into());
        Ok(shape)
    }

    /// Collective: lays the ranks out by `process-grid` and `mapping`.
    pub fn process_grid(&self, comm: &Comm) -> Result<ProcessGrid> {
        let shape = self.process_grid.ok_or(Error::input("process-grid: give it a value"))?;
        Ok(ProcessGrid::new(comm, shape.horizontal, self.mapping)?)
    }

    /// For workloads that must write new data in every operation.
    pub fn no_reuse(&mut self) {
        if self.buffers == Buffers::Reuse {
            self.buffers = Buffers::Rewrite;
        }
    }

    /// For workloads that have neither a process grid nor work for threads.
    pub fn no_grid(&mut self) {
        (self.process_grid, self.mapping, self.threads) = (None, Mapping::Row, Some(1));
    }

    /// For workloads in which every rank works alone, on its threads.
    pub fn no_messages(&mut self) {
        (self.process_grid, self.mapping, self.overlap) = (None, Mapping::Row, Overlap::None);
        self.no_reuse();
        self.no_transport();
    }

    /// For operations that MPI's own collectives carry, so that the transport has no effect.
    pub fn no_transport(&mut self) {
        self.transport = TransportKind::Auto;
    }
}
