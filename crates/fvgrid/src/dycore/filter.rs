//! The polar filter, which slows the short zonal waves that would limit the time step.
//!
//! It multiplies wavenumber n of a row by min(1, c / (c0 sin(n dlon / 2)))^2, where c is the row's
//! cosine of latitude. Rows with c above c0, and the caps, are left alone.

use bytemuck::cast_slice_mut;
use commlayer::simd::{MAX_LANES, Vector, Vectors, dispatch};
use lanefft::{Fft, Split};

use super::ahead::{Fetcher, LONG_LOOP};
use super::mesh::Mesh;
use super::plane::{Rows, Scratch, ViewMut};

pub(super) struct PolarFilter {
    /// A real row is transformed as half as many complex values.
    fft: Fft,
    /// c0.
    critical_cos: f64,
    pairs: Vec<Pair>,
}

/// The wavenumbers n and nlon / 2 - n, which that transform mixes.
struct Pair {
    places: [usize; 2],
    /// 1 / sin^2(n dlon / 2) of each.
    sharpness: [f64; 2],
    /// The sine and cosine of n dlon.
    sin_cos: (f64, f64),
}

/// A row to filter, with its (c / c0)^2.
type Row<'a> = (&'a mut [f64], f64);

impl PolarFilter {
    pub fn new(mesh: &Mesh) -> Self {
        let (half, fft) = (mesh.nlon / 2, Fft::new(Vectors::of::<f64>(mesh.cpu), mesh.nlon / 2));
        // The inverse transform takes the points in their order, so it goes first. It leaves
        // wavenumber n at the position of -n.
        let pair = |n: usize| Pair {
            places: [n, half - n].map(|n| fft.positions()[(half - n) % half]),
            sharpness: [n, half - n].map(|n| (n as f64 * mesh.dlon / 2.0).sin().powi(-2)),
            sin_cos: (n as f64 * mesh.dlon).sin_cos(),
        };
        let pairs = (0..=half / 2).map(pair).collect();
        Self { fft, critical_cos: (mesh.dlat / mesh.dlon).min(0.81), pairs }
    }

    /// The scratch that [`apply`](Self::apply) needs.
    pub fn scratch_len(&self) -> usize {
        (2 * self.fft.len()).next_multiple_of(MAX_LANES) * MAX_LANES + self.fft.scratch_len()
    }

    /// Filters `rows` of some planes on centres or faces, and of some on edges. Their margins are
    /// left to the caller.
    pub fn apply(
        &self,
        mesh: &Mesh,
        rows: &Rows,
        on_centres: &mut [&mut ViewMut],
        on_edges: &mut [&mut ViewMut],
        mut scratch: Scratch,
    ) {
        let centres = on_centres.iter_mut().flat_map(|plane| plane.rows_mut(rows.clone()));
        let edges = on_edges.iter_mut().flat_map(|plane| plane.rows_mut(rows.clone()));
        let mut polar = (centres.map(|(j, row)| (row, mesh.row(j).cos)))
            .chain(edges.map(|(j, row)| (row, mesh.row(j).edge_cos)))
            .filter(|&(_, cos)| cos > 0.0 && cos < self.critical_cos)
            .map(|(row, cos)| (row, (cos / self.critical_cos).powi(2)));
        let work = scratch.values(self.scratch_len());
        loop {
            let mut batch: [Row; MAX_LANES] = Default::default();
            let lanes = batch[..mesh.cpu.lanes()].iter_mut();
            let count = lanes.zip(&mut polar).map(|(lane, row)| *lane = row).count();
            if count == 0 {
                return;
            }
            self.filter_batch(mesh, &mut batch[..count], work);
        }
    }

    /// Filters one row in each lane.
    fn filter_batch(&self, mesh: &Mesh, rows: &mut [Row], work: &mut [f64]) {
        dispatch!(mesh.cpu, V => {
            let (columns, spare) = V::slice_mut(work).split_at_mut(mesh.nlon.next_multiple_of(V::LANES));
            // Lanes without a row of their own repeat the last.
            let (last, mut square, mut width) = (rows.len() - 1, [V::zero(); MAX_LANES], V::zero());
            let mut sources = [&[][..]; MAX_LANES];
            for lane in 0..V::LANES {
                sources[lane] = &V::slice(rows[lane.min(last)].0)[..columns.len() / V::LANES];
                width.lanes_mut()[lane] = rows[lane.min(last)].1;
            }
            for (i, columns) in columns.chunks_exact_mut(V::LANES).enumerate() {
                for lane in 0..V::LANES {
                    square[lane] = sources[lane][i];
                }
                V::transpose(&mut square);
                columns.copy_from_slice(&square[..V::LANES]);
            }

            let values = &mut columns[..mesh.nlon];
            self.fft.inverse(values, spare);
            self.damp(cast_slice_mut(values), width);
            self.fft.forward(values, spare);

            for (i, columns) in columns.chunks_exact(V::LANES).enumerate() {
                square[..V::LANES].copy_from_slice(columns);
                V::transpose(&mut square);
                for (lane, vector) in square.iter().enumerate().take(V::LANES) {
                    if let Some((row, _)) = rows.get_mut(lane) {
                        vector.store(&mut row[i * V::LANES..]);
                    }
                }
            }
        });
    }

    /// Separates the real row's wavenumbers, damps them and mixes them again, all in one product.
    #[inline(always)]
    fn damp<V: Vector>(&self, spectrum: &mut [Split<V>], width: V) {
        let scale = 0.5 / spectrum.len() as f64;
        let mut soon = Fetcher::from_list(LONG_LOOP * V::LANES, 4 * self.pairs.len());
        for &Pair { places: [low, high], sharpness, sin_cos: (sin, cos) } in &self.pairs {
            for _ in 0..4 {
                soon.fetch();
            }
            let keep_low = (width * sharpness[0]).min(V::splat(1.0));
            let keep_high = (width * sharpness[1]).min(V::splat(1.0));
            let (mean, skew) = ((keep_low + keep_high) * scale, (keep_low - keep_high) * scale);
            let (a, b, cross) = (spectrum[low], spectrum[high], skew * cos);
            let (own_a, own_b) = (mean - skew * sin, mean + skew * sin);
            // Wavenumber 0 is its own partner, and for it the second line holds.
            spectrum[high] = Split {
                re: own_b.mul_add(b.re, cross * a.im),
                im: own_b.mul_add(b.im, cross * a.re),
            };
            spectrum[low] = Split {
                re: own_a.mul_add(a.re, cross * b.im),
                im: own_a.mul_add(a.im, cross * b.re),
            };
        }
    }
}
