//! Chooses a process grid and a transport by timing halo updates.

use commlayer::measure::{self, Axis, Failure, Findings};
use commlayer::{Comm, Mapping, Options, ProcessGrid, Result, Shape, TransportKind};

use crate::{Decomposition, Field, FieldMut, Ghosts, Grid, Halo, Value};

/// A decomposition into blocks, and the options with which its halo is fastest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TunedBlocks {
    /// The decomposition.
    pub cells: Decomposition,
    /// The process grid that it is cut for.
    pub processes: ProcessGrid,
    /// The options for [`Halo::new`].
    pub options: Options,
    /// How the choice was made.
    pub findings: Findings,
}

type Candidate = (Shape, Mapping, TransportKind);

impl Decomposition {
    /// The [`blocks`](Self::blocks) whose halo update is fastest. Collective.
    ///
    /// It times the update of one array of `T` for each entry of `levels`, on every process grid that
    /// can hold `ghosts`, and on several nodes with each mapping. If the transport of `options` is
    /// `measure`, it chooses that too. The arrays are its own. [`Comm::with_tuning`] sets the budget,
    /// and the file in which the choice is saved.
    ///
    /// To have your own computation timed as well, give a whole step to [`measure::search`].
    pub fn tuned<T: Value>(
        comm: &Comm,
        grid: Grid,
        ghosts: Ghosts,
        levels: &[usize],
        options: impl Into<Options>,
    ) -> Result<TunedBlocks> {
        let options = options.into();
        let name = format!(
            "halo of {levels:?} levels of {} on {grid:?} with {ghosts:?} and {options:?}",
            std::any::type_name::<T>()
        );
        comm.require_same("a tuned decomposition", &name)?;
        let transports = match options.transport {
            TransportKind::Measure => measure::transports(comm, options.overlap)?,
            given => vec![given],
        };
        let mappings = match comm.node_members()?.len() == comm.size() {
            true => &[Mapping::Row][..],
            false => &[Mapping::Row, Mapping::Blocked, Mapping::Column],
        };

        // The default has the shortest edges between blocks, and whole rows in a tie.
        let mut shapes = Shape::all(comm.size());
        shapes.sort_by_key(|shape| grid.nlon / shape.px + grid.nlat / shape.py);
        let placed = |shape: Shape| {
            let differ = if shape.px.min(shape.py) > 1 { mappings } else { &mappings[..1] };
            differ.iter().map(move |&mapping| (shape, mapping))
        };
        let starts = shapes.into_iter().flat_map(placed);
        let starts: Vec<_> =
            starts.map(|(shape, mapping)| (shape, mapping, transports[0])).collect();
        let transport: Axis<'_, Candidate> =
            &|&(shape, mapping, _)| transports.iter().map(|&kind| (shape, mapping, kind)).collect();

        let set_up = |&(shape, mapping, transport): &Candidate| -> Result<_, Failure> {
            let processes = ProcessGrid::new(comm, shape, mapping)?;
            let cells = Self::blocks(&processes, grid)?;
            let zero = bytemuck::Zeroable::zeroed();
            let arrays = levels.iter().map(|&levels| cells.filled::<T>(levels, ghosts, zero));
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            let fields: Vec<_> = arrays.iter().map(|array| array as &dyn Field<T>).collect();
            let halo = Halo::new(&cells, ghosts, &fields, options.with_transport(transport))?;
            Ok((processes, cells, halo, arrays))
        };
        let tuned = measure::search(comm, &name, &starts, &[transport], set_up, |prepared| {
            let (_, _, halo, arrays) = prepared;
            let fields = arrays.iter_mut().map(|array| array as &mut dyn FieldMut<T>);
            Ok(halo.update(&mut fields.collect::<Vec<_>>())?)
        })?;
        let (processes, cells, ..) = tuned.prepared;
        let options = options.with_transport(tuned.choice.2);
        Ok(TunedBlocks { cells, processes, options, findings: tuned.findings })
    }
}
