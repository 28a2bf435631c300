//! A pass and its kernel, as a job for the engine.

use std::ops::Range;

use ndarray::Axis;

use super::coefficients::Shared;
use super::pieces::Pieces;
use super::terms::Recipe;
use super::{
    Arrays, Coefficients, Grid, Kernel, Order, POINTS, Pass, Places, Scratch, Spectra, Wave,
};
use crate::kernels::legendre::Direction;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::series::Series;
use crate::kernels::simd::{Vector, dispatch};
use crate::parallel::{Counts, INPUT_OFFSET, Job, Patch};
use crate::transform::arrays::{GridReader, GridWriter};
use crate::transform::portion::Portion;
use crate::{Result, Transform};

/// Collective. Runs a pass whose arguments have been checked.
pub(super) fn run(
    pass: &Pass,
    transform: &mut Transform,
    state: &mut Coefficients,
    kernel: &impl Kernel,
    arrays: Arrays<'_>,
) -> Result<()> {
    let (counts, all) = (pass.counts(transform), 0..transform.problem().levels());
    let (batch, portion) = (transform.batch(counts.rows()), &transform.portion);
    let levels = arrays.levels.unwrap_or(all);
    let (read_count, write_count) = (arrays.read.len(), arrays.write.len());
    let flat_read = arrays.read_surface.into_iter().map(|array| array.insert_axis(Axis(0)));
    let flat_write = arrays.write_surface.into_iter().map(|array| array.insert_axis(Axis(0)));
    let write = arrays.write.into_iter().chain(flat_write);
    let batches = transform.engine.held_ranges(pass.units(levels.clone()), batch);
    let setup = Setup {
        pass,
        portion,
        counts,
        levels: levels.clone(),
        state_fields: [state.fields(), if pass.has_columns { state.surface_fields() } else { 0 }],
        state: state.share(&batches, pass.has_columns),
        read: arrays
            .read
            .into_iter()
            .chain(flat_read)
            .map(|array| GridReader::new(portion, array.reborrow()))
            .collect(),
        read_count,
        write: write.map(|array| GridWriter::new(portion, array.reborrow())).collect(),
        write_count,
    };
    transform.engine.run(&PassJob { setup, kernel }, pass.units(levels), batch)
}

/// All that does not depend on the kernel's type, so that it is compiled only once.
struct Setup<'a> {
    pass: &'a Pass,
    portion: &'a Portion,
    counts: Counts,
    /// The levels that run.
    levels: Range<usize>,
    state: Shared<'a>,
    /// The state's fields on each level, and its surface fields.
    state_fields: [usize; 2],
    /// The caller's arrays. The first `read_count` have levels, and the rest are of the surface.
    read: Vec<GridReader<'a>>,
    read_count: usize,
    write: Vec<GridWriter<'a>>,
    write_count: usize,
}

impl Setup<'_> {
    /// The levels that one call of the kernel is given, where the engine speaks of `level`.
    #[inline(always)]
    fn given(&self, level: usize) -> Range<usize> {
        if self.pass.has_columns { self.levels.clone() } else { level..level + 1 }
    }

    /// The recipe of each level that a call is given, and then that of the surface.
    fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        let levels = std::iter::repeat_n(&self.pass.levels, self.given(0).len());
        levels.chain(self.pass.has_columns.then_some(&self.pass.surface))
    }

    /// The order of the kernel's inputs and the arrays that it reads, and of its outputs and the
    /// arrays that it writes. Each pair follows one another in the rows of a patch.
    #[inline(always)]
    fn orders(&self, levels: &Range<usize>) -> [[Order; 2]; 2] {
        let Pass { levels: deep, surface: flat, .. } = self.pass;
        [
            [
                Order::new(levels, deep.input_is_vector.len(), flat.input_is_vector.len()),
                Order::new(levels, self.read_count, self.read.len() - self.read_count),
            ],
            [
                Order::new(levels, deep.output_is_vector.len(), flat.output_is_vector.len()),
                Order::new(levels, self.write_count, self.write.len() - self.write_count),
            ],
        ]
    }

    /// For each row of a list of the caller's arrays: which array it is of, and which level of it.
    fn array_rows(&self, order: Order) -> impl Iterator<Item = (usize, usize)> {
        let first = order.first_level - self.levels.start;
        let deep = (first..first + order.levels)
            .flat_map(move |level| (0..order.fields).map(move |array| (array, level)));
        deep.chain((0..order.surface_fields).map(move |array| (order.fields + array, 0)))
    }

    /// Adds the caller's arrays to a patch, and makes all padding a copy of real points, so that
    /// the kernel meets no values that it is not made for.
    fn before_kernel(&self, patch: &mut Patch<'_>) {
        let [[input, read], _] = self.orders(&self.given(patch.level));
        let (lanes, used) = (self.portion.vectors.lanes(), self.portion.block(patch.block).len());
        for (row, (array, level)) in (input.len()..).zip(self.array_rows(read)) {
            self.read[array]
                .read(patch.place(level), &mut patch.rows[row * patch.pitch + INPUT_OFFSET..]);
        }
        let len = 2 * lanes * patch.positions.len();
        if used == lanes && len.is_multiple_of(POINTS) {
            return;
        }
        for row in patch.rows.chunks_exact_mut(patch.pitch).take(input.len() + read.len()) {
            let row = &mut row[INPUT_OFFSET..][..len.next_multiple_of(POINTS)];
            for vector in row[..len].chunks_exact_mut(lanes).filter(|_| used < lanes) {
                let first = vector[0];
                vector[used..].fill(first);
            }
            let last_piece = len - len % POINTS;
            for start in (len..row.len()).step_by(2 * lanes) {
                row.copy_within(last_piece..last_piece + 2 * lanes, start);
            }
        }
    }

    fn after_kernel(&self, patch: &Patch<'_>) {
        let [_, [output, write]] = self.orders(&self.given(patch.level));
        for (row, (array, level)) in (output.len()..).zip(self.array_rows(write)) {
            let values = &patch.rows[row * patch.pitch..];
            self.write[array].write(patch.place(level), values);
        }
    }

    fn load(&self, series: Series, held: Range<usize>, panel: &mut [f64]) {
        let (Pass { levels, surface, has_columns }, state) =
            (self.pass, self.state.lock(series, &held));
        let ([fields, surface_fields], size) = (self.state_fields, series.size());
        let (deep, flat) = panel.split_at_mut(panel.len() - surface.input_is_vector.len() * size);
        levels.load(self.portion, series, &state, fields, deep);
        if *has_columns {
            let state = &state[state.len() - surface_fields * size..];
            surface.load(self.portion, series, state, surface_fields, flat);
        }
    }

    fn combine(&self, series: Series, analyzed: &[f64], sums: &mut [f64]) {
        let (Pass { levels, surface, has_columns }, size) = (self.pass, series.size());
        let (deep, flat) = sums.split_at_mut(sums.len() - surface.tendencies.len() * size);
        levels.combine(self.portion, series, analyzed, deep);
        if *has_columns {
            let analyzed = &analyzed[analyzed.len() - surface.output_is_vector.len() * size..];
            surface.combine(self.portion, series, analyzed, flat);
        }
    }

    /// Asks for the first `count` fields of each level.
    fn prefetch(
        &self,
        series: Series,
        held: Range<usize>,
        count: usize,
        prefetcher: &mut Prefetcher,
    ) {
        let (start, size) = (self.state.address(series, &held), series.size());
        let levels = held.len() * self.given(0).len();
        prefetcher.add_strided(start, count * size, self.state_fields[0] * size, levels);
    }
}

struct PassJob<'a, K> {
    setup: Setup<'a>,
    kernel: &'a K,
}

impl<K: Kernel> Job for PassJob<'_, K> {
    fn counts(&self) -> Counts {
        self.setup.counts
    }

    fn rows(&self) -> usize {
        let lists = self.setup.orders(&self.setup.given(0));
        lists.iter().map(|[fields, arrays]| fields.len() + arrays.len()).max().unwrap_or(0)
    }

    fn vector_fields(&self) -> [Vec<bool>; 2] {
        let list =
            |of: fn(&Recipe) -> &[bool]| self.setup.recipes().flat_map(of).copied().collect();
        [list(|recipe| &recipe.input_is_vector), list(|recipe| &recipe.output_is_vector)]
    }

    fn load(&self, series: Series, held: Range<usize>, panel: &mut [f64]) {
        self.setup.load(series, held, panel);
    }

    fn on_grid(&self, mut patch: Patch<'_>, scratch: &mut Scratch) {
        let (setup, portion) = (&self.setup, self.setup.portion);
        setup.before_kernel(&mut patch);
        dispatch!(portion.vectors.cpu, V => {
            let (levels, run) = (setup.given(patch.level), 2 * V::LANES);
            let [inputs, outputs] = setup.orders(&levels);
            let mut pieces = Pieces::new(patch.rows, patch.pitch, inputs, outputs);
            let (latitudes, first_longitude) = (&portion.latitudes[patch.block], portion.layout.longitudes.start);
            for (number, longitudes) in patch.longitudes.chunks(POINTS / run).enumerate() {
                let ([input, read], [output, write]) = pieces.get(number);
                let at = Places { latitudes, longitudes, first_longitude, run };
                self.kernel.on_grid(Grid { levels: levels.clone(), at, input, output, read, write, scratch });
            }
        });
        setup.after_kernel(&patch);
    }

    fn condense<'a>(
        &self,
        series: Series,
        all: &'a mut [f64],
        kept: &'a mut [f64],
    ) -> &'a mut [f64] {
        self.setup.combine(series, all, kept);
        kept
    }

    fn store(&self, series: Series, held: Range<usize>, panel: &mut [f64], scratch: &mut Scratch) {
        let Setup { pass, portion, state_fields: [fields, surface_fields], .. } = self.setup;
        let mut state = self.setup.state.lock(series, &held);
        let (mut state, mut panel) = (&mut state[..], panel);
        dispatch!(portion.vectors.cpu, V => for &level in &portion.layout.levels[held] {
            let levels = self.setup.given(level);
            let state_order = Order::new(&levels, fields, surface_fields);
            let order = Order::new(&levels, pass.levels.tendencies.len(), pass.surface.tendencies.len());
            let state = Spectra::take(&mut state, series, state_order, V::LANES);
            let tendencies = Spectra::take(&mut panel, series, order, V::LANES);
            self.kernel.update(Wave { m: series.m, levels, state, tendencies, scratch });
        });
    }

    fn before_load(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
        let weights = self.setup.portion.stencil(series, Direction::Synthesis, false).weights();
        prefetcher.add(weights.as_ptr(), weights.len());
        self.setup.prefetch(series, held, self.setup.pass.levels.fields_read, prefetcher);
    }

    fn before_store(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
        let weights = self.setup.portion.stencil(series, Direction::Analysis, false).weights();
        prefetcher.add(weights.as_ptr(), weights.len());
        self.setup.prefetch(series, held, self.setup.state_fields[0], prefetcher);
    }
}
