//! Chooses the settings of a transform by timing it.

use std::path::Path;

use commlayer::measure::{self, Axis, Failure, Findings};
use commlayer::{Comm, Mapping, Overlap, Shape, TransportKind};

use crate::kernels::simd::with_real;
use crate::{
    EARTH_RADIUS, FftAlgorithm, LegendreAlgorithm, Problem, Result, Rings, Settings, Transform,
};

/// Whether [`Transform::tuned`] may change the last bits of the results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rounding {
    /// The results keep the bits that the given settings yield.
    #[default]
    Identical,
    /// The sums, `ringpipe` and `dfft` are tried too. They add in another order.
    MayDiffer,
}

impl Settings {
    /// Collective. Reads the settings from the file that `bench-cli tune --save` wrote. If the file
    /// has several problems, those of `problem` are taken. See [`measure::load`].
    pub fn load(comm: &Comm, path: impl AsRef<Path>, problem: Problem) -> Result<Self> {
        Ok(measure::load(comm, path, &[("problem", &problem.to_string())])?)
    }

    /// Whether a transport is still to be measured.
    pub(crate) fn measures(&self) -> bool {
        let transports = [Some(self.transport), self.fft_transport, self.legendre_transport];
        transports.contains(&Some(TransportKind::Measure))
    }

    /// The same, with `auto` in place of `measure`.
    fn unmeasured(&self) -> Self {
        let plain = |kind| if kind == TransportKind::Measure { TransportKind::Auto } else { kind };
        self.with(|settings| {
            settings.transport = plain(self.transport);
            settings.fft_transport = self.fft_transport.map(plain);
            settings.legendre_transport = self.legendre_transport.map(plain);
        })
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// One candidate for each of `values`.
    fn varied<V: Copy>(&self, values: &[V], set: fn(&mut Self, V)) -> Vec<Self> {
        values.iter().map(|&value| self.with(|settings| set(settings, value))).collect()
    }

    /// Whether the Fourier and the Legendre stage send messages by a transport.
    fn carried_stages(&self) -> [bool; 2] {
        let Shape { px, py } = self.process_grid.unwrap_or(Shape::new(1, 1));
        [px > 1 && !self.fft.is_native(), py > 1 && !self.legendre.is_native()]
    }

    /// Whether the results have the bits of a serial run.
    fn keeps_serial_bits(&self) -> bool {
        use LegendreAlgorithm::{Alltoallv, Logtrans, Srtrans, Swtrans};
        let transposes = matches!(self.legendre, Srtrans | Swtrans | Logtrans | Alltoallv);
        transposes && self.fft != FftAlgorithm::Dfft
    }
}

impl Transform {
    /// Collective. The transform whose round trip of a scalar field is fastest here, and how it was
    /// found. Its [`settings`](Self::settings) are the choice.
    ///
    /// It chooses the process grid, mapping, algorithms, batch, overlap and transports, wherever
    /// `settings` has the default or `measure`. Any other value stays. The arrays that it times are
    /// its own. [`Comm::with_tuning`] sets the budget, and the file in which the choice is saved.
    ///
    /// Wherever the default `fft` serves a [pass by column](crate::pass::Pass::by_column), the
    /// chosen one does too. To use an `fft` that [splits the levels](FftAlgorithm::splits_levels)
    /// there, name it in `settings`.
    pub fn tuned(
        comm: &Comm,
        problem: Problem,
        settings: &Settings,
        rounding: Rounding,
    ) -> Result<(Self, Findings)> {
        comm.require_same("a tuned transform", &(problem.to_string(), settings, rounding))?;
        let (given, default) = (settings, Settings::default());
        let grid = &problem.rings()?;
        let first = start(comm, problem, grid, given)?;
        let has_nodes = comm.node_members()?.len() < comm.size();
        let shape = |from: &Settings| from.process_grid.unwrap_or(Shape::new(1, 1));
        // Where the given algorithms sum, the bits depend on them and on the process grid.
        let is_allowed = |one: &Settings| {
            let sums_alike = (one.fft, one.legendre, one.process_grid, one.mapping)
                == (first.fft, first.legendre, first.process_grid, first.mapping);
            let keeps_bits = sums_alike || first.keeps_serial_bits() && one.keeps_serial_bits();
            (keeps_bits || rounding == Rounding::MayDiffer)
                && one.resolve(problem, comm.size()).is_ok()
        };
        let open = |is_open: bool, all: Vec<Settings>| -> Vec<Settings> {
            all.into_iter().filter(|one| is_open && is_allowed(one)).collect()
        };

        let grids = first.varied(&Shape::all(comm.size()), |to, grid| to.process_grid = Some(grid));
        let starts = [vec![first.clone()], open(given.process_grid.is_none(), grids)].concat();
        let legendre = |from: &Settings| {
            let all = from.varied(LegendreAlgorithm::ALL, |to, value| to.legendre = value);
            open(given.legendre == default.legendre && shape(from).py > 1, all)
        };
        let fft = |from: &Settings| {
            let mut all = from.varied(FftAlgorithm::ALL, |to, value| to.fft = value);
            let has_columns = |one: &Settings| one.resolve_columns(problem, comm.size()).is_ok();
            all.retain(|one| has_columns(one) || !has_columns(from));
            open(given.fft == default.fft && shape(from).px > 1, all)
        };
        let levels = problem.levels();
        let mut batches: Vec<usize> = (0..=levels.ilog2()).map(|power| 1 << power).collect();
        batches.push(levels);
        let batch = |from: &Settings| {
            let all = from.varied(&batches, |to, value| to.batch = Some(value));
            open(given.batch.is_none() && levels > 1, all)
        };
        let overlap = |from: &Settings| {
            let all = from.varied(&[Overlap::Compute], |to, value| to.overlap = value);
            open(given.overlap == default.overlap && comm.size() > 1 && levels > 1, all)
        };
        let mapping = |from: &Settings| {
            let all = from.varied(&[Mapping::Blocked, Mapping::Column], |to, by| to.mapping = by);
            let matters = has_nodes && shape(from).px.min(shape(from).py) > 1;
            open(given.mapping == default.mapping && matters, all)
        };
        // Across nodes, rows and columns may lie on different kinds of link.
        let is_open = matches!(given.transport, TransportKind::Auto | TransportKind::Measure);
        let own = (is_open && has_nodes).then_some(TransportKind::Measure);
        let wanted = given.with(|wanted| {
            wanted.transport = if is_open { TransportKind::Measure } else { given.transport };
            wanted.fft_transport = given.fft_transport.or(own);
        });
        let axes: [Axis<'_, Settings>; 5] = [&batch, &legendre, &fft, &overlap, &mapping];
        search(comm, problem, grid, EARTH_RADIUS, &wanted, &starts, &axes)
    }

    /// Collective. The transform with the fastest transports where `settings` have `measure`.
    pub(crate) fn measured(
        comm: &Comm,
        problem: Problem,
        grid: &Rings,
        settings: &Settings,
        radius: f64,
    ) -> Result<Self> {
        if comm.size() == 1 {
            return Self::build(comm, problem, grid.clone(), &settings.unmeasured(), radius);
        }
        Ok(search(
            comm,
            problem,
            grid,
            radius,
            settings,
            &[start(comm, problem, grid, settings)?],
            &[],
        )?
        .0)
    }
}

/// Collective. What `settings` come to without measuring.
fn start(comm: &Comm, problem: Problem, grid: &Rings, settings: &Settings) -> Result<Settings> {
    let parts = comm.agree(settings.decide(problem, grid.lengths().to_vec(), comm.size()))?;
    Ok(settings.unmeasured().with(|start| start.process_grid = Some(parts.shape)))
}

/// Collective. Searches along `axes`, and along the transports that are `measure` in `wanted`.
fn search(
    comm: &Comm,
    problem: Problem,
    grid: &Rings,
    radius: f64,
    wanted: &Settings,
    starts: &[Settings],
    axes: &[Axis<'_, Settings>],
) -> Result<(Transform, Findings)> {
    let all = measure::transports(comm, wanted.overlap)?;
    let kinds = |asked: Option<TransportKind>, matters: bool| {
        if matters && asked == Some(TransportKind::Measure) { &all[..] } else { &[] }
    };
    let common = |from: &Settings| {
        let [fft, legendre] = from.carried_stages();
        let matters =
            fft && from.fft_transport.is_none() || legendre && from.legendre_transport.is_none();
        from.varied(kinds(Some(wanted.transport), matters), |to, kind| to.transport = kind)
    };
    let fft = |from: &Settings| {
        // With one stage, the common transport already says everything.
        let [fft, legendre] = from.carried_stages();
        let kinds = kinds(wanted.fft_transport, fft && (legendre || from.fft_transport.is_some()));
        from.varied(kinds, |to, kind| to.fft_transport = Some(kind))
    };
    let legendre = |from: &Settings| {
        let kinds = kinds(wanted.legendre_transport, from.carried_stages()[1]);
        from.varied(kinds, |to, kind| to.legendre_transport = Some(kind))
    };
    let transports: [Axis<'_, Settings>; 3] = [&common, &fft, &legendre];

    let set_up = |settings: &Settings| -> Result<_, Failure> {
        Ok((Transform::build(comm, problem, grid.clone(), settings, radius)?, None))
    };
    let name = format!("transform {problem}");
    let tuned =
        measure::search(comm, &name, starts, &[axes, &transports].concat(), set_up, |trial| {
            let (transform, arrays) = trial;
            Ok(round_trip(transform, arrays)?)
        })?;
    Ok((tuned.prepared.0, tuned.findings))
}

/// Collective. One round trip of zeros, which are made in `arrays` the first time. It goes back by the
/// adjoint, which sends the same messages as an analysis, and which every grid has.
fn round_trip(transform: &mut Transform, arrays: &mut Option<[Vec<f64>; 2]>) -> Result<()> {
    let ([levels, modes], shape) = (transform.spectral_shape(), transform.grid_shape());
    let lens = [2 * levels * modes, shape.iter().product()];
    let arrays = arrays.get_or_insert_with(|| lens.map(|len| vec![0.0; len]));
    with_real!(transform.settings().precision, R => {
        let [spectra, grid] = arrays.each_mut().map(|words| bytemuck::cast_slice_mut::<f64, R>(words));
        let (spectra, grid) = (&mut spectra[..lens[0]], &mut grid[..lens[1]]);
        transform.synthesis(transform.spectral_view(spectra)?, transform.grid_view_mut(grid)?)?;
        transform.adjoint_synthesis(transform.grid_view(grid)?, transform.spectral_view_mut(spectra)?)
    })
}
