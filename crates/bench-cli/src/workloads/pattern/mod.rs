//! `pattern`: replays the messages of the user's own application.

mod advice;
mod collectives;
mod histogram;
mod monitoring;
mod recorded;
mod replay;
mod step;
mod table;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use commlayer::{Overlap, Protocol, TransportKind};

use self::replay::Replay;
use self::step::Step;
use super::prelude::*;
use crate::files::read_text;

/// About ten million lines.
const MOST_FILE_BYTES: u64 = 256 << 20;

commlayer::choice! {
    /// Which recorded messages are replayed.
    #[derive(Default)]
    pub enum Traffic ("traffic") {
        /// Both kinds.
        #[default]
        All = "all",
        /// The program's own sends.
        P2p = "p2p",
        /// Those of collectives.
        Collectives = "collectives",
    }
}

settings! {
    pub struct Pattern {
        /// A file from `record`; a CSV of source,target,bytes and optionally round; or Open MPI's
        /// monitoring files, by their prefix or one by one
        from: Vec<PathBuf> = input().repeated().or_prefix(),
        /// Which of the recorded messages to replay [default: all]
        traffic: Option<Traffic> = parsed("all|p2p|collectives", canonical::<Traffic>),
        /// The number of steps into which the recorded traffic is divided [default: the steps of
        /// the recording]
        recorded_steps: Option<u64> = count(),
        common: Common,
    }
}

impl Workload for Pattern {
    const NAME: &str = "pattern";
    const ABOUT: &str = "A replay of your own application's messages";
    const OPERATION: &str = "exchange";
    const COLUMNS: &[Column] = &[metrics::TOTAL_MESSAGES.column, metrics::TOTAL_BYTES.column];
    const HAS_THREADS: bool = false;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        self.common.no_grid();
        self.common.no_reuse();
        let step = self.step()?;
        self.recorded_steps = step.steps;
        self.traffic = step.steps.map(|_| self.traffic.unwrap_or_default());
        if let Some(baseline) = step.baseline.filter(|_| !given.has(key!(Common.transport))) {
            self.common.transport = baseline.transport;
            if !given.has(key!(Common.overlap)) {
                self.common.overlap = baseline.overlap;
            }
        } else if step.streams.is_empty() {
            self.common.no_transport();
            self.common.overlap = Overlap::None;
        }
        let memory = step.check(site)?;
        // Buffered sends also keep copies in MPI's attached buffer.
        let buffers = self.common.transport == TransportKind::P2p(Protocol::Simple);
        Ok(memory.saturating_mul(if buffers { 3 } else { 1 }))
    }

    fn rivals(&self, site: &Site, given: &Given) -> Vec<Choices> {
        let is_open = !given.has(key!(Common.transport)) && !given.has(key!(Common.overlap));
        let has_baseline = is_open && self.step().is_ok_and(|step| step.baseline.is_some());
        let runs = |rival: &Choices| site.is_mpi || rival[0].1 != "neighbor";
        advice::RIVALS.into_iter().filter(|rival| has_baseline && runs(rival)).collect()
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let comm = &context.comm;
        let step = comm.agree((comm.rank() == 0).then(|| self.step()).transpose())?;
        Ok(Box::new(Replay::new(comm, step.as_deref(), self.common.options())?))
    }
}

impl Pattern {
    /// Reads the files once, since a sweep asks for every combination and every job.
    fn step(&self) -> Result<Arc<Step>> {
        type Asked = (Vec<PathBuf>, Traffic, Option<u64>);
        static READ: Mutex<Vec<(Asked, Arc<Step>)>> = Mutex::new(Vec::new());

        let mut read = READ.lock().unwrap_or_else(PoisonError::into_inner);
        let traffic = self.traffic.unwrap_or_default();
        let known = read.iter().find(|((from, known_traffic, steps), step)| {
            let is_table = step.steps.is_none();
            let same_steps = [*steps, step.steps].contains(&self.recorded_steps);
            *from == self.from && (is_table || *known_traffic == traffic && same_steps)
        });
        if let Some((_, step)) = known {
            return Ok(step.clone());
        }
        let step = Arc::new(read_files(&self.from, traffic, self.recorded_steps)?);
        read.push(((self.from.clone(), traffic, self.recorded_steps), step.clone()));
        Ok(step)
    }
}

/// One value of `from`.
struct Input {
    path: PathBuf,
    /// `None` for the prefix of monitoring files.
    text: Option<String>,
}

impl Input {
    /// Reads the file once, since it may be a pipe.
    fn read(path: &Path) -> Result<Self> {
        let text = (path.exists() && !path.is_dir()).then(|| read_lines(path)).transpose()?;
        Ok(Self { path: path.into(), text })
    }

    fn is_recording(&self) -> bool {
        self.text.as_deref().is_some_and(|text| text.trim_start().starts_with('{'))
    }

    fn is_monitoring(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("prof"))
            || self.text.as_deref().is_none_or(monitoring::is_its_text)
    }
}

/// The text of a file, with every line ending in `\n`.
fn read_lines(path: &Path) -> Result<String> {
    Ok(read_text(path, MOST_FILE_BYTES)?.replace("\r\n", "\n").replace('\r', "\n"))
}

fn read_files(from: &[PathBuf], traffic: Traffic, steps: Option<u64>) -> Result<Step> {
    let inputs = from.iter().map(|path| Input::read(path)).collect::<Result<Vec<_>>>()?;
    if let Some(input) = inputs.iter().find(|input| input.is_recording()) {
        if inputs.len() > 1 {
            let path = input.path.display();
            return Err(Error::input(format!("from: {path} is a whole recording; give it alone")));
        }
        return recorded::read(input, traffic, steps)?.finished();
    }
    let step = match inputs.into_iter().partition::<Vec<_>, _>(Input::is_monitoring) {
        (monitored, tables) if monitored.is_empty() && tables.is_empty() => Err(Error::input(
            "from: give a CSV of source,target,bytes, a file from `record`, or the prefix of Open \
             MPI's monitoring files",
        )),
        (monitored, tables) if monitored.is_empty() => table::read(&tables),
        (monitored, tables) if tables.is_empty() => monitoring::read(&monitored, traffic, steps),
        (monitored, tables) => Err(Error::input(format!(
            "from: {} is a table, but {} is not; give CSV files or monitoring files",
            tables[0].path.display(),
            monitored[0].path.display()
        ))),
    };
    step?.finished()
}
