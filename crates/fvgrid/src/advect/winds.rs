//! One step's Courant numbers, which all levels share.
//!
//! What crosses a face is the difference of the stream function between its ends, so the flow has
//! no divergence on the grid either.

use commlayer::Threads;
use commlayer::simd::{Cpu, dispatch, prefetch};

use super::GHOST_ROWS;
use super::case::Flow;
use super::mesh::Mesh;
use crate::grid::threading::each;
use crate::transport::courant::Courant;

const CACHE_LINE: usize = 64;

/// The winds of one row of a haloed array, in cells per step.
pub(super) struct RowWinds {
    /// Eastward at the western faces.
    pub east_face: Courant,
    /// Eastward at the centres.
    pub east_centre: Courant,
    /// Northward at the southern faces.
    pub north_face: Courant,
    /// Northward at the centres.
    pub north_centre: Courant,
    /// The area of a cell, and that crossing a southern face at a Courant number of 1.
    pub area: f64,
    pub face_area: f64,
    /// The western faces' Courant number is `uniform + waving * wave`.
    uniform: f64,
    waving: f64,
    /// The northward Courant numbers are these times the wave's rise across the cell.
    face_rise: f64,
    centre_rise: f64,
    /// Columns by which a row beyond a pole is turned.
    turn: usize,
}

impl RowWinds {
    /// Asks for the lists of runs. They lie scattered, and every loop over the row starts with one.
    #[inline(always)]
    pub fn prefetch_runs(&self) {
        for wind in [&self.east_face, &self.east_centre, &self.north_face, &self.north_centre] {
            let runs = wind.runs.as_ptr_range();
            (runs.start.addr()..runs.end.addr() + CACHE_LINE - 1)
                .step_by(CACHE_LINE)
                .for_each(prefetch);
        }
    }

    /// The winds of global row `row`, which may lie beyond a pole, for steps of `dt` periods.
    fn new(mesh: &Mesh, flow: &Flow, dt: f64, row: isize) -> Self {
        let nlat = mesh.nlat as isize;
        let inside = (0..nlat).contains(&row);
        let j = if inside { row } else { (2 * nlat - 1 - row) % (2 * nlat) } as usize;
        let amplitude = |j| if mesh.is_pole(j) { 0.0 } else { flow.amplitude(mesh.edge(j)) };
        let (area, lat) = (mesh.area(j), mesh.lat(j));
        // No air crosses a pole, and northward winds beyond one are never used.
        let face_area = if inside { mesh.face_area(j) } else { 0.0 };
        let row = || Courant::new(mesh.nlon);
        Self {
            east_face: row(),
            east_centre: row(),
            north_face: row(),
            north_centre: row(),
            area,
            face_area,
            uniform: dt * (flow.zonal(mesh.edge(j)) - flow.zonal(mesh.edge(j + 1))) / area,
            waving: dt * (amplitude(j) - amplitude(j + 1)) / area,
            face_rise: if face_area > 0.0 { dt * amplitude(j) / face_area } else { 0.0 },
            centre_rise: dt * flow.amplitude(lat) / (mesh.dlon() * lat.cos() * mesh.dlat()),
            turn: if inside { 0 } else { mesh.nlon / 2 },
        }
    }

    #[inline(always)]
    fn update(&mut self, wave: &[f64]) {
        let wave = &wave[self.turn..];
        let edges = || wave.iter().zip(&wave[1..]);
        let Self { uniform, waving, face_rise, centre_rise, .. } = *self;
        self.east_face.set(wave.iter().map(|west| uniform + waving * west));
        self.east_centre.set(edges().map(|(west, east)| uniform + waving * 0.5 * (west + east)));
        self.north_face.set(edges().map(|(west, east)| face_rise * (east - west)));
        self.north_centre.set(edges().map(|(west, east)| centre_rise * (east - west)));
    }
}

/// The winds of a rank's rows, ghost rows included.
pub(super) struct Winds {
    pub rows: Vec<RowWinds>,
    /// The stream function's wave at the western edges, twice around.
    wave: Vec<f64>,
}

impl Winds {
    pub fn new(mesh: &Mesh, flow: &Flow, dt: f64, owned: &std::ops::Range<usize>) -> Self {
        let rows = owned.start as isize - GHOST_ROWS as isize..(owned.end + GHOST_ROWS) as isize;
        let rows = rows.map(|row| RowWinds::new(mesh, flow, dt, row)).collect();
        let mut winds = Self { rows, wave: Vec::new() };
        winds.update(mesh, flow, 0.5 * dt, &Threads::serial());
        winds
    }

    /// Sets the winds to those at `time`, the middle of a step.
    pub fn update(&mut self, mesh: &Mesh, flow: &Flow, time: f64, threads: &Threads) {
        self.wave.clear();
        self.wave.extend((0..mesh.nlon).map(|i| flow.wave(i as f64 * mesh.dlon(), time)));
        self.wave.extend_from_within(..);
        let (wave, bytes) = (&self.wave, 32 * mesh.nlon * self.rows.len());
        each(threads, bytes, self.rows.chunks_mut(8), |rows| {
            for row in rows {
                dispatch!(Cpu::detect(), _ => row.update(wave));
            }
        });
    }
}
