//! `pattern`: replays the messages of the user's own application.

mod monitoring;
mod recording;
mod replay;
mod table;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use commlayer::{Protocol, TransportKind};

use self::monitoring::Traffic;
use self::recording::Recording;
use self::replay::Replay;
use super::prelude::*;

settings! {
    pub struct Pattern {
        /// A CSV of source,target,bytes and optionally round; or Open MPI's monitoring files, by
        /// their prefix or one by one
        from: Vec<PathBuf> = input().repeated().or_prefix(),
        /// Which of the monitored messages to replay [default: all]
        traffic: Option<Traffic> = parsed("all|p2p|collectives", canonical::<Traffic>),
        /// How many operations the monitored run stands for [default: the busiest pair's messages]
        recorded_steps: Option<u64> = count(),
        common: Common,
    }
}

impl Workload for Pattern {
    const NAME: &str = "pattern";
    const ABOUT: &str = "Your own application's messages, from a CSV or Open MPI's monitoring";
    const OPERATION: &str = "exchange";
    const COLUMNS: &[&str] = &["total_messages", "total_bytes"];
    const HAS_THREADS: bool = false;

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        self.common.no_grid();
        self.common.no_reuse();
        let recording = self.recording()?;
        self.recorded_steps = recording.steps;
        self.traffic = recording.steps.map(|_| self.traffic.unwrap_or_default());
        let memory = recording.check(site)?;
        // Buffered sends also keep copies in MPI's attached buffer.
        let buffers = self.common.transport == TransportKind::P2p(Protocol::Simple);
        Ok(memory.saturating_mul(if buffers { 3 } else { 1 }))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let comm = &context.comm;
        let recording = comm.agree((comm.rank() == 0).then(|| self.recording()).transpose())?;
        Ok(Box::new(Replay::new(comm, recording.as_deref(), self.common.options())?))
    }
}

impl Pattern {
    /// Reads the files once, since a sweep asks for every combination and every job.
    fn recording(&self) -> Result<Arc<Recording>> {
        type Asked = (Vec<PathBuf>, Traffic, Option<u64>);
        static READ: Mutex<Vec<(Asked, Arc<Recording>)>> = Mutex::new(Vec::new());

        let mut read = READ.lock().unwrap_or_else(PoisonError::into_inner);
        let traffic = self.traffic.unwrap_or_default();
        let known = read.iter().find(|((from, known_traffic, steps), recording)| {
            let is_table = recording.steps.is_none();
            let same_steps = [*steps, recording.steps].contains(&self.recorded_steps);
            *from == self.from && (is_table || *known_traffic == traffic && same_steps)
        });
        if let Some((_, recording)) = known {
            return Ok(recording.clone());
        }
        let recording = Arc::new(read_files(&self.from, traffic, self.recorded_steps)?);
        read.push(((self.from.clone(), traffic, self.recorded_steps), recording.clone()));
        Ok(recording)
    }
}

fn read_files(from: &[PathBuf], traffic: Traffic, steps: Option<u64>) -> Result<Recording> {
    let is_monitoring =
        |path: &&PathBuf| !path.exists() || path.is_dir() || monitoring::is_its_file(path);
    let recording = match from.iter().partition::<Vec<_>, _>(is_monitoring) {
        (monitored, tables) if monitored.is_empty() && tables.is_empty() => Err(Error::input(
            "from: give a CSV of source,target,bytes, or the prefix of Open MPI's monitoring files",
        )),
        (monitored, _) if monitored.is_empty() => table::read(from),
        (_, tables) if tables.is_empty() => monitoring::read(from, traffic, steps),
        (monitored, tables) => Err(Error::input(format!(
            "from: {} is a table, but {} is not; give CSV files or monitoring files",
            tables[0].display(),
            monitored[0].display()
        ))),
    };
    recording?.finished()
}
