//! One step of a band of rows, streamed from south to north so that its working rows stay in cache.
//!
//! With X and Y the means of what crosses the faces, f and g half steps east and north, and S the
//! area that crosses a face, a step of the air mass m and the mixing ratio q is
//!
//! ```text
//! F = Sx X(g(m))    G = Sy Y(f(m))
//! m'    = m   - (dF + dG) / area
//! m' q' = m q - (d(F X(g(q))) + d(G Y(f(q)))) / area
//! ```

use std::marker::PhantomData;
use std::ops::Range;

use commlayer::simd::{Cpu, MAX_LANES, Vector, dispatch};

use super::GHOST_ROWS;
use super::bounds::{self, Extremes};
use super::winds::RowWinds;
use super::zonal::{self, ZonalRows};
use crate::transport::loops::Loop;
use crate::transport::ppm::{self, Faces};

/// The rows of a field that the northward fluxes need at once.
const WINDOW: usize = 5;

/// The step of some rows of one level. Every pair is of the air and of the tracer.
pub(super) struct Band<'a> {
    /// In the indices of the haloed arrays.
    pub rows: Range<usize>,
    /// The whole haloed level.
    pub old: [&'a [f64]; 2],
    /// Only the band's rows.
    pub new: [&'a mut [f64]; 2],
    pub winds: &'a [RowWinds],
    pub limited: bool,
    /// Of [`scratch_len`].
    pub scratch: &'a mut [f64],
}

/// The length of a working row: it has room for one face and one vector more.
#[inline(always)]
fn row_len(nlon: usize) -> usize {
    (nlon + 1 + MAX_LANES).next_multiple_of(MAX_LANES)
}

/// The values that a thread needs for its working rows.
pub(super) fn scratch_len(nlon: usize) -> usize {
    4 * zonal::row_len(nlon) + (4 * WINDOW + 6) * row_len(nlon)
}

impl Band<'_> {
    /// Writes the band's new rows.
    pub fn step(self, cpu: Cpu) {
        // A constant argument takes the choice out of every loop.
        dispatch!(cpu, V => match self.limited {
            true => self.sweep::<V>(true),
            false => self.sweep::<V>(false),
        });
    }

    #[inline(always)]
    fn sweep<V: Vector>(self, limited: bool) {
        let Self { rows, old, new: [air, tracer], winds, mut scratch, .. } = self;
        let nlon = air.len() / rows.len();
        let mut zonal = ZonalRows::<V>::new(nlon, take(&mut scratch, zonal::row_len(nlon)));
        let len = row_len(nlon);
        let mut meridional = MeridionalRows::<V> {
            vector: PhantomData,
            len,
            cells: take(&mut scratch, WINDOW * len),
            slopes: take(&mut scratch, WINDOW * len),
        };
        let [mut west, mut south, mut north] =
            [take(&mut scratch, len), take(&mut scratch, len), take(&mut scratch, len)];
        let old_row = |row: usize| &old[1][row * nlon..][..nlon];
        // Of the old tracer, in the row south of the next one to be written and in that row itself.
        let mut around = [Extremes::of(old_row(rows.start - 1)), Extremes::of(old_row(rows.start))];
        for (earlier, newest) in (rows.start - GHOST_ROWS..rows.end + GHOST_ROWS).enumerate() {
            winds.get(newest + 1).inspect(|next| next.prefetch_runs());
            for (cells, old) in meridional.cells.iter_mut().zip(old) {
                let out = &mut cells[newest % WINDOW * len..];
                zonal.half_step(&winds[newest].east_centre, &old[newest * nlon..], out);
            }
            if earlier >= 2 {
                meridional.find_slopes(newest - 1, nlon, limited);
            }
            if earlier < 2 * GHOST_ROWS - 1 {
                continue;
            }
            let row = newest - GHOST_ROWS;
            let done = row.saturating_sub(rows.start) * nlon;
            let (air, tracer) = (&mut air[done..][..nlon], &mut tracer[done..][..nlon]);
            let (here, next) = (&winds[row], &winds[row + 1]);
            let soon = [&here.north_centre.fractions[..], &here.east_face.fractions, air, tracer];
            std::mem::swap(&mut south, &mut north);
            meridional.fluxes(row + 1, next, limited, lend(&mut north), soon);
            if row >= rows.start {
                let coming = (newest + 1).min(winds.len() - 1);
                let soon = [
                    &old[0][coming * nlon..],
                    &old[1][coming * nlon..],
                    &winds[coming].east_centre.fractions,
                    &winds[row + 2].north_face.fractions,
                ];
                zonal.reconstruct(here, old, row, limited);
                zonal.fluxes(here, limited, lend(&mut west), soon);
                (west[0][nlon], west[1][nlon]) = (west[0][0], west[1][0]);
                let over = Loop::<V>::over(0..nlon);
                let fluxes = [
                    CellFluxes::new(over, &old[0][row * nlon..], [west[0], south[0], north[0]]),
                    CellFluxes::new(over, &old[1][row * nlon..], [west[1], south[1], north[1]]),
                ];
                let new = write_row(here.area, fluxes, [air, tracer]);
                if limited {
                    let north = Extremes::of(old_row(row + 1));
                    bounds::restore(around[0].with(around[1]).with(north), new, air, tracer);
                    around = [around[1], north];
                }
            }
        }
    }
}

/// Cuts rows off the front of `scratch`.
#[inline(always)]
fn take<'a, const N: usize>(scratch: &mut &'a mut [f64], len: usize) -> [&'a mut [f64]; N] {
    let mut rows = [(); N].map(|()| <&mut [f64]>::default());
    for row in &mut rows {
        (*row, *scratch) = std::mem::take(scratch).split_at_mut(len);
    }
    rows
}

#[inline(always)]
fn lend<'a>([air, tracer]: &'a mut [&mut [f64]; 2]) -> [&'a mut [f64]; 2] {
    [air, tracer]
}

/// The last few rows after half a step east, and their slopes. Row j is at j mod [`WINDOW`].
struct MeridionalRows<'a, V> {
    vector: PhantomData<V>,
    len: usize,
    cells: [&'a mut [f64]; 2],
    slopes: [&'a mut [f64]; 2],
}

impl<V: Vector> MeridionalRows<'_, V> {
    #[inline(always)]
    fn origins(&self, [a, b, c]: [usize; 3]) -> [usize; 3] {
        [a % WINDOW * self.len, b % WINDOW * self.len, c % WINDOW * self.len]
    }

    #[inline(always)]
    fn find_slopes(&mut self, row: usize, nlon: usize, limited: bool) {
        let (over, at) = (Loop::<V>::over(0..nlon), self.origins([row - 1, row, row + 1]));
        for (cells, slopes) in self.cells.iter().zip(&mut self.slopes) {
            ppm::slopes(over, over.stencil(cells, at), limited, over.output(slopes, at[1]));
        }
    }

    /// The fluxes through the southern faces of `row`.
    #[inline(always)]
    fn fluxes(
        &self,
        row: usize,
        winds: &RowWinds,
        limited: bool,
        [air, tracer]: [&mut [f64]; 2],
        soon: [&[f64]; 4],
    ) {
        for &run in &winds.north_face.runs {
            let (over, at) = (Loop::<V>::over(run.columns()), self.origins(run.donors(row)));
            let fraction = over.input(&winds.north_face.fractions, 0);
            let donors = [
                [over.stencil(self.cells[0], at), over.stencil(self.slopes[0], at)],
                [over.stencil(self.cells[1], at), over.stencil(self.slopes[1], at)],
            ];
            let faces = Faces { over, run, fraction, area: winds.face_area, limited };
            faces.fluxes(donors, [air, tracer], soon);
        }
    }
}

/// A row of one field, and the fluxes through its faces.
struct CellFluxes<'a, V: Vector> {
    old: &'a [V],
    faces: [&'a [V]; 4],
}

impl<'a, V: Vector> CellFluxes<'a, V> {
    #[inline(always)]
    fn new(over: Loop<V>, old: &'a [f64], [west, south, north]: [&'a [f64]; 3]) -> Self {
        let (west, east) = (over.input(west, 0), over.input(west, 1));
        let (south, north) = (over.input(south, 0), over.input(north, 0));
        Self { old: over.input(old, 0), faces: [west, east, south, north] }
    }

    #[inline(always)]
    fn inflow(&self, i: usize) -> V {
        let [west, east, south, north] = self.faces;
        (west[i] - east[i]) + (south[i] - north[i])
    }
}

/// The new air mass and mixing ratio.
#[inline(always)]
fn new_cell<V: Vector>([air, tracer]: &[CellFluxes<V>; 2], area: f64, i: usize) -> [V; 2] {
    let (old, inverse_area) = (air.old[i], V::splat(area.recip()));
    let mass = inverse_area.mul_add(air.inflow(i), old);
    [mass, inverse_area.mul_add(tracer.inflow(i), old * tracer.old[i]) / mass]
}

/// Writes a new row, and gives its tracer's extremes. The row has no room to spare, so its last vector is stored in part.
#[inline(always)]
fn write_row<V: Vector>(
    area: f64,
    fluxes: [CellFluxes<V>; 2],
    [air, tracer]: [&mut [f64]; 2],
) -> Extremes<V> {
    let whole = air.len() / V::LANES;
    let done = whole * V::LANES;
    let over = Loop::<V>::over(0..done);
    let (new_air, new_tracer) = (over.output(air, 0), over.output(tracer, 0));
    let mut extremes = Extremes::none();
    for i in over.indices() {
        let [mass, ratio] = new_cell(&fluxes, area, i);
        new_air[i] = mass;
        new_tracer[i] = ratio;
        extremes = extremes.with(Extremes::at(ratio));
    }
    if done < air.len() {
        let [mass, ratio] = new_cell(&fluxes, area, whole);
        mass.store_some(&mut air[done..]);
        ratio.store_some(&mut tracer[done..]);
    }
    extremes.with_each(&tracer[done..])
}
