//! A transport of your own, in safe code: it cuts long messages into pieces that MPI sends eagerly.
//! The conformance suite tests it, and then it carries a halo update, a sum and a model step.
//!
//! Run it alone, on in-process ranks, or under `mpirun`.

use halospec::commlayer::conformance::Suite;
use halospec::commlayer::transport::{
    BufferId, Buffers, Call, Exchange, Mode, RequestId, RequestSet, Route, Side, Transport,
};
use halospec::commlayer::{
    self, Comm, InProcess, Mapping, Options, ProcessGrid, Shape, Sum, SumAlgorithm, TransportKind,
};
use halospec::fvgrid::ndarray::Array2;
use halospec::fvgrid::{Decomposition, Ghosts, Grid, Halo};
use halospec::spectral::cases::{Case, Flow};
use halospec::spectral::{Model, Problem, Settings, Transform};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Sends no more than `bytes` in one call.
struct Pieces {
    bytes: usize,
}

/// The sends or the receives of one round.
struct Half {
    buffer: BufferId,
    requests: Vec<RequestId>,
}

struct PiecesExchange {
    requests: RequestSet,
    sends: Vec<Half>,
    receives: Vec<Half>,
}

impl Transport for Pieces {
    fn name(&self) -> String {
        format!("pieces:{}", self.bytes)
    }

    fn plan(&self, comm: &Comm, route: &Route) -> commlayer::Result<Box<dyn Exchange>> {
        let mut requests = RequestSet::new(comm)?;
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for round in 0..route.rounds() {
            sends.push(self.cut(&mut requests, Call::Send(Mode::Standard), route.sends(round))?);
            receives.push(self.cut(&mut requests, Call::Receive, route.receives(round))?);
        }
        Ok(Box::new(PiecesExchange { requests, sends, receives }))
    }
}

impl Pieces {
    /// An edge lies alike on both its ranks, and messages with one tag arrive in order. So the
    /// pieces of the two ends match.
    fn cut(&self, set: &mut RequestSet, call: Call, side: &Side) -> commlayer::Result<Half> {
        let mut half = Half { buffer: set.allocate(side.bytes())?, requests: Vec::new() };
        for edge in side.edges() {
            let end = edge.offset + edge.bytes;
            for start in (edge.offset..end).step_by(self.bytes) {
                let piece = start..end.min(start + self.bytes);
                half.requests.push(set.add(call, (edge.peer, 0), half.buffer, piece)?);
            }
        }
        Ok(half)
    }
}

impl Exchange for PiecesExchange {
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let outgoing = sending.map(|round| self.sends[round].buffer);
        self.requests.lend(outgoing, received.map(|round| self.receives[round].buffer))
    }

    fn post(&mut self, round: usize) -> commlayer::Result<()> {
        let mut all = self.receives[round].requests.iter().chain(&self.sends[round].requests);
        all.try_for_each(|&request| self.requests.begin(request))
    }

    fn wait(&mut self, round: usize) -> commlayer::Result<()> {
        let mut all = self.receives[round].requests.iter().chain(&self.sends[round].requests);
        all.try_for_each(|&request| self.requests.wait(request))
    }

    fn progress(&mut self) -> commlayer::Result<()> {
        self.requests.progress()
    }

    fn close(&mut self) -> commlayer::Result<()> {
        self.requests.close()
    }

    fn splits(&self) -> bool {
        true
    }
}

/// Every cell holds its row's number, so a ghost cell shows whether it has been updated.
fn update_a_halo(comm: &Comm, options: Options) -> Result<String> {
    let processes = ProcessGrid::new(comm, Shape::new(1, comm.size()), Mapping::Row)?;
    let cells = Decomposition::blocks(&processes, Grid::closed(1000, 8 * comm.size()))?;
    let ghosts = Ghosts::all(1);
    let mut rows = Array2::<f64>::zeros(cells.shape(ghosts));
    for (cell, (j, _)) in ghosts.owned_mut(&mut rows).iter_mut().zip(cells.share().indices()) {
        *cell = j as f64;
    }
    let mut halo = Halo::new(&cells, ghosts, &[&rows], options)?;
    halo.start(&[&rows])?;
    halo.finish(&mut [&mut rows])?;
    assert!(comm.rank() == 0 || rows[[0, 1000]] == rows[[1, 1000]] - 1.0, "a ghost cell is stale");
    Ok(halo.report().transport.clone())
}

fn count_the_ranks(comm: &Comm, options: Options) -> Result<f64> {
    let mut ones = [1.0; 1000];
    Sum::new(comm, SumAlgorithm::Halfsum, ones.len(), options)?.run(&mut ones)?;
    assert_eq!(ones, [comm.size() as f64; 1000]);
    Ok(ones[0])
}

fn checksum_after_a_step(comm: &Comm, transport: TransportKind) -> Result<u64> {
    let (flow, mut settings) = (Flow::new(Case::Williamson5), Settings::default());
    settings.transport = transport;
    let transform = Transform::new(comm, Problem::new(42, 2)?, &settings)?;
    let mut model = Model::new(transform, flow.parameters(42))?;
    model.set_every_level(|lon, lat| flow.initial(lon, lat))?;
    model.step()?;
    Ok(model.checksum()?)
}

fn run(comm: Comm, own: TransportKind) -> Result<()> {
    Suite::new(1).check(&comm, own)?;
    let name = update_a_halo(&comm, own.into())?;
    let ranks = count_the_ranks(&comm, own.into())?;
    let checksum = checksum_after_a_step(&comm, own)?;
    assert_eq!(checksum, checksum_after_a_step(&comm, TransportKind::Auto)?);
    if comm.rank() == 0 {
        println!("{name} conforms, and has carried a halo update and a sum over {ranks} ranks");
        println!("a model step over it gives the checksum {checksum:016x}, as over auto");
    }
    Ok(())
}

fn main() -> Result<()> {
    let own = TransportKind::register(Pieces { bytes: 2048 })?;
    #[cfg(feature = "mpi")]
    if commlayer::Launch::detect().is_some() {
        return run(commlayer::Universe::init(commlayer::ThreadSupport::Funneled)?.world(), own);
    }
    InProcess::new(4).strict(1).try_run(|comm| run(comm, own)).map(drop)
}
