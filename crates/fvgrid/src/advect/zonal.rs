//! The operators along a circle of latitude, where air may pass many cells in a step.
//!
//! Every pair of rows is of the air and of the tracer.

use std::marker::PhantomData;

use commlayer::simd::{MAX_LANES, Vector};

use super::winds::RowWinds;
use crate::transport::courant::Courant;
use crate::transport::loops::Loop;
use crate::transport::ppm::{self, Donors, Faces};

/// Working rows, each with room to go on around the circle at both ends.
pub(super) struct ZonalRows<'a, V> {
    vector: PhantomData<V>,
    nlon: usize,
    cells: [&'a mut [f64]; 2],
    slopes: [&'a mut [f64]; 2],
}

/// The index of column 0. Solid rotation goes once around in a step at most, and near a pole the
/// northward limit allows another 1 / pi of the zonal.
#[inline(always)]
fn origin(nlon: usize) -> usize {
    2 * (nlon + MAX_LANES).next_multiple_of(MAX_LANES)
}

/// The length of a working row.
#[inline(always)]
pub(super) fn row_len(nlon: usize) -> usize {
    origin(nlon) / 2 * 5
}

impl<'a, V: Vector> ZonalRows<'a, V> {
    /// Works in four rows of [`row_len`].
    #[inline(always)]
    pub fn new(nlon: usize, [a, b, c, d]: [&'a mut [f64]; 4]) -> Self {
        Self { vector: PhantomData, nlon, cells: [a, b], slopes: [c, d] }
    }

    /// Writes `row` after half a step east.
    #[inline(always)]
    pub fn half_step(&mut self, wind: &Courant, row: &[f64], out: &mut [f64]) {
        let (cells, nlon, origin) = (&mut *self.cells[0], self.nlon, origin(self.nlon));
        cells[origin..][..nlon].copy_from_slice(&row[..nlon]);
        wrap(cells, nlon, wind.reach + 1);
        for &run in &wind.runs {
            let (over, near) = (Loop::<V>::over(run.columns()), run.upwind(origin, run.whole));
            let cells = over.stencil(cells, [origin, near, run.upwind(near, 1)]);
            ppm::half_step(over, run, over.input(&wind.fractions, 0), cells, over.output(out, 0));
        }
    }

    /// Moves a `row` of the `old` levels half a step north, and finds the slopes along it.
    #[inline(always)]
    pub fn reconstruct(&mut self, winds: &RowWinds, old: [&[f64]; 2], row: usize, limited: bool) {
        let (nlon, origin, wind) = (self.nlon, origin(self.nlon), &winds.north_centre);
        for (cells, old) in self.cells.iter_mut().zip(old) {
            for &run in &wind.runs {
                let (over, here) = (Loop::<V>::over(run.columns()), row * nlon);
                let old = over.stencil(old, [here, here, run.upwind(here, nlon)]);
                let fraction = over.input(&wind.fractions, 0);
                ppm::half_step(over, run, fraction, old, over.output(cells, origin));
            }
            wrap(cells, nlon, winds.east_face.reach + 2);
        }
        for (cells, slopes) in self.cells.iter().zip(&mut self.slopes) {
            let over = Loop::<V>::over(0..nlon);
            let around = over.stencil(cells, [origin - 1, origin, origin + 1]);
            ppm::slopes(over, around, limited, over.output(slopes, origin));
            wrap(slopes, nlon, winds.east_face.reach + 2);
        }
    }

    /// The fluxes through the western faces of that row.
    #[inline(always)]
    pub fn fluxes(&self, winds: &RowWinds, limited: bool, out: [&mut [f64]; 2], soon: [&[f64]; 4]) {
        let ([air, tracer], wind) = (out, &winds.east_face);
        for &run in &wind.runs {
            let (over, at) = (Loop::<V>::over(run.columns()), run.donors(origin(self.nlon)));
            let fraction = over.input(&wind.fractions, 0);
            let faces = Faces { over, run, fraction, area: winds.area, limited };
            let donors = [
                [over.stencil(self.cells[0], at), over.stencil(self.slopes[0], at)],
                [over.stencil(self.cells[1], at), over.stencil(self.slopes[1], at)],
            ];
            match run.whole {
                0 => faces.fluxes(donors, [air, tracer], soon),
                _ => self.long_fluxes(faces, donors, [air, tracer]),
            }
        }
    }

    /// As [`Faces::fluxes`], where whole cells cross too.
    #[inline(always)]
    fn long_fluxes(&self, faces: Faces<V>, [air, tracer]: [Donors<V>; 2], out: [&mut [f64]; 2]) {
        let (Faces { over, run, .. }, [air_flux, tracer_flux]) = (faces, out);
        let (air_flux, tracer_flux) = (over.output(air_flux, 0), over.output(tracer_flux, 0));
        let first = origin(self.nlon) - if run.forward { run.whole } else { 0 };
        let (area, one) = (run.sign() * faces.area, Loop::<V>::over(0..1));
        for i in over.indices() {
            let (part, first) = (faces.fraction[i], first + over.column(i));
            let (mut mass, mut ratio) = (part * faces.mean(air, i), part * faces.mean(tracer, i));
            for passed in first..first + run.whole {
                mass = mass + one.input(self.cells[0], passed)[0];
                ratio = ratio + one.input(self.cells[1], passed)[0];
            }
            air_flux[i] = mass * area;
            tracer_flux[i] = mass * area * (ratio / (part + run.whole as f64));
        }
    }
}

/// Continues the circle for `reach` cells both ways.
#[inline(always)]
fn wrap(row: &mut [f64], nlon: usize, reach: usize) {
    let origin = origin(nlon);
    for i in 0..reach {
        row[origin - 1 - i] = row[origin - 1 - i + nlon];
        row[origin + nlon + i] = row[origin + i];
    }
}
