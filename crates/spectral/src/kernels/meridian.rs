//! Exact quadrature on evenly spaced latitudes.
//!
//! A weight for each latitude would be exact to only half the degree that such a grid resolves. But
//! followed over the pole and down the other side, a Fourier coefficient of a band-limited field is
//! a trigonometric polynomial in the colatitude, either even or odd, and the rows sample that whole
//! circle. So FFTs carry it to a circle of twice the points, where weights are exact, and their
//! transposes bring it back. The result is a symmetric matrix that takes the place of the weights.
//! Reinecke, Belkner and Carron (2023) describe the method.

use bytemuck::{cast_slice, cast_slice_mut};
use lanefft::LineFft;

use crate::geometry::{Node, is_smooth};
use crate::kernels::legendre::{Bands, Direction};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::simd::{Real, Vectors, with_real};
use crate::{Complex, Latitudes};

/// The real and the imaginary parts of the values round a circle, or of their spectrum.
type Circle<'a> = [&'a mut [f64]; 2];

pub(crate) struct Meridian {
    vectors: Vectors,
    kind: Latitudes,
    nlat: usize,
    coarse: LineFft,
    fine: LineFft,
    /// By wavenumber: the phase from the first point of the coarse circle to that of the fine one,
    /// divided by the points of the coarse circle.
    shifts: Vec<Complex>,
    /// The latitudes of the fine circle's first quarter.
    nodes: Vec<Node>,
}

impl Meridian {
    pub fn new(vectors: Vectors, kind: Latitudes, nlat: usize) -> Self {
        let (spacings, doubles) = (kind.spacings(nlat), Vectors::of::<f64>(vectors.cpu));
        let rows = (2 * spacings..).step_by(2).find(|&rows| is_smooth(rows)).unwrap_or_default();
        // The coarse circle starts on the pole, unless the rows are centred.
        let start = if kind == Latitudes::Centred { kind.first_colatitude(nlat) } else { 0.0 };
        let angle = Latitudes::Centred.first_colatitude(rows) - start;
        let shift = |k: usize| Complex::from_polar(0.5 / spacings as f64, k as f64 * angle);
        Self {
            vectors,
            kind,
            nlat,
            coarse: LineFft::new(doubles, 2 * spacings),
            fine: LineFft::new(doubles, 2 * rows),
            shifts: (0..spacings).map(shift).collect(),
            nodes: Latitudes::Centred.nodes(rows),
        }
    }

    /// Weighs one field's cells of wavenumber `m`: before a Legendre analysis, or after the synthesis
    /// that is its adjoint. `bands` has all latitudes, and `cells` has a cell for each of its blocks.
    pub fn weigh(
        &self,
        bands: &Bands,
        (m, is_vector): (usize, bool),
        direction: Direction,
        cells: &mut [&mut [f64]],
        scratch: &mut Scratch,
    ) {
        let (len, fine, lanes) = (self.coarse.len(), self.fine.len(), self.vectors.lanes());
        let is_analysis = direction == Direction::Analysis;
        // A wind changes sign over the pole, so its parity is the opposite of a scalar's. Without
        // the poles an even function is not known round the circle, but its product with cos(lat) is.
        let is_even = m.is_multiple_of(2) != is_vector;
        let is_stretched = is_even && self.kind == Latitudes::Interior;
        let sign = if is_even && !is_stretched { 1.0 } else { -1.0 };
        // The matrix is for winds, and the cells are on the far side of a division by cos(lat).
        let factor = |node: Node, is_input: bool| {
            let wind = if is_input == is_analysis {
                node.wind_factor()
            } else {
                node.wind_factor().recip()
            };
            (if is_vector { wind } else { 1.0 })
                * if is_stretched { node.wind_factor() } else { 1.0 }
        };
        // Where a lane's even and odd values of the real or the imaginary part stand in a cell.
        let places = |lane: usize, part: usize| {
            [0, 1].map(|parity| match is_analysis {
                true => (2 * part + lane % 2) * lanes + lane / 2 * 2 + parity,
                false => (2 * parity + part) * lanes + lane,
            })
        };
        // Where a row stands on the circle, and where its image beyond the pole does.
        let images = |row: usize| match self.kind {
            Latitudes::Centred => [row, len - 1 - row],
            Latitudes::Interior => [row + 1, len - 1 - row],
            _ => [row, (len - row) % len],
        };

        let all = scratch.values(4 * fine + self.fine.scratch_len().max(self.coarse.scratch_len()));
        let (all, work) = all.split_at_mut(4 * fine);
        let (circle, spectrum) = all.split_at_mut(2 * fine);
        circle.fill(0.0);
        let mut circle: Circle<'_> = circle.split_at_mut(fine).into();
        let lanes_of = |block| bands.block(block).enumerate().flat_map(|at| [(at, 0), (at, 1)]);
        for (block, cell) in cells.iter().enumerate() {
            for ((lane, north), part) in lanes_of(block) {
                let [even, odd] = places(lane, part).map(|place| self.get(cell, place));
                let south = self.nlat - 1 - north;
                let half = if is_analysis && north != south { 0.5 } else { 1.0 };
                for (row, value) in [(south, even - odd), (north, even + odd)] {
                    let ([here, beyond], value) =
                        (images(row), half * value * factor(bands.nodes[north], true));
                    circle[part][beyond] = sign * value;
                    circle[part][here] = if here == beyond && sign < 0.0 { 0.0 } else { value };
                }
            }
        }

        self.apply(&mut circle, spectrum.split_at_mut(fine).into(), is_stretched, work);

        for (block, cell) in cells.iter_mut().enumerate() {
            for ((lane, north), part) in lanes_of(block) {
                let rows = [north, self.nlat - 1 - north];
                let [above, below] = rows.map(|row| {
                    let [here, beyond] = images(row);
                    let sum = circle[part][here] + sign * circle[part][beyond];
                    sum * factor(bands.nodes[north], false) * if here == beyond { 0.5 } else { 1.0 }
                });
                let half = if is_analysis && rows[0] != rows[1] { 1.0 } else { 0.5 };
                for (place, value) in
                    places(lane, part).into_iter().zip([above + below, above - below])
                {
                    // The zonal mean is real, whatever the rounding of the FFTs says.
                    self.set(cell, place, if m == 0 && part == 1 { 0.0 } else { half * value });
                }
            }
        }
    }

    /// Interpolates to the fine circle, multiplies by its weights, and goes back by the transpose.
    fn apply(
        &self,
        circle: &mut Circle<'_>,
        mut spectrum: Circle<'_>,
        is_stretched: bool,
        work: &mut [f64],
    ) {
        let (len, fine, top) = (self.coarse.len(), self.fine.len(), self.shifts.len());
        let mut run = |fft: &LineFft, is_forward, from: &Circle<'_>, [re, im]: &mut Circle<'_>| {
            fft.run(is_forward, [&*from[0], &*from[1]], [re, im], work, &mut Prefetcher::default());
        };
        // Moves the negative wavenumbers from the end of one length to that of another.
        let resize = |spectrum: &mut Circle<'_>, from: usize, to: usize| {
            for part in spectrum.iter_mut() {
                part.copy_within(from + 1 - top..from, to + 1 - top);
                part[top..to + 1 - top].fill(0.0);
            }
            for (k, shift) in self.shifts.iter().enumerate() {
                let shift = if to > from { *shift } else { shift.conj() };
                for (at, shift) in
                    [(k, shift), (to - k, shift.conj())].into_iter().take(1 + k.min(1))
                {
                    let value = Complex::new(spectrum[0][at], spectrum[1][at]) * shift;
                    (spectrum[0][at], spectrum[1][at]) = (value.re, value.im);
                }
            }
        };
        run(&self.coarse, true, circle, &mut spectrum);
        resize(&mut spectrum, len, fine);
        run(&self.fine, false, &spectrum, circle);
        for (row, node) in self.nodes.iter().enumerate() {
            // Each latitude lies on the circle twice.
            let weight = 0.5 * node.weight / if is_stretched { node.cosine_square } else { 1.0 };
            for at in [row, fine / 2 - 1 - row, fine / 2 + row, fine - 1 - row] {
                circle.iter_mut().for_each(|part| part[at] *= weight);
            }
        }
        run(&self.fine, true, circle, &mut spectrum);
        resize(&mut spectrum, fine, len);
        run(&self.coarse, false, &spectrum, circle);
    }

    fn get(&self, cell: &[f64], place: usize) -> f64 {
        with_real!(self.vectors.precision, R => cast_slice::<f64, R>(cell)[place].to_f64())
    }

    fn set(&self, cell: &mut [f64], place: usize, value: f64) {
        with_real!(self.vectors.precision, R => cast_slice_mut::<f64, R>(cell)[place] = R::from_f64(value));
    }
}
