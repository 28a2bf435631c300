//! The Poisson bracket d(J phi)/dx dh/dy - d(J phi)/dy dh/dx on one plane of ky and kx.
//!
//! The bracket of J phi with itself is zero, so g stands in for h. The products are taken on a grid
//! that is 3/2 as fine as the spectrum. The transforms along x have a ky in each lane, and those
//! along y an x, so a plane stays in the caches and only the ky that exist are transformed.

use std::fmt;

use bytemuck::cast_slice_mut;
use commlayer::Buffer;
use commlayer::simd::{Cpu, MAX_LANES, Vector, Vectors, dispatch};
use lanefft::Fft;

use super::grid::Grid;
use crate::Result;

/// The real and the imaginary parts of a vector of complex numbers.
type Pair<V> = [V; 2];
type Square<V> = [V; MAX_LANES];

/// The x and y derivatives of J phi, and then those of g.
const FIELDS: usize = 4;

pub(super) struct Bracket {
    cpu: Cpu,
    along_x: Fft,
    along_y: Fft,
    modes: usize,
    /// The ky, padded with zeros to whole vectors.
    ky: Vec<f64>,
    kx: Vec<f64>,
    /// The first kx that is evolved.
    first: usize,
}

/// One thread's lines.
#[derive(Debug)]
pub(super) struct Scratch {
    /// `[vector of ky][field][x]`
    along_x: Buffer<f64>,
    /// The gradients of J phi and of g, each as d/dx + i d/dy, and then two lines of products.
    along_y: Buffer<f64>,
}

impl Bracket {
    pub fn new(grid: &Grid) -> Self {
        let (cpu, modes) = (Cpu::detect(), grid.size.modes);
        let fft = |highest: usize, multiple: usize| {
            Fft::new(Vectors::of::<f64>(cpu), smooth_length(3 * highest + 1, multiple))
        };
        let mut ky = grid.ky.clone();
        ky.resize(modes.next_multiple_of(MAX_LANES), 0.0);
        let (along_x, along_y) = (fft(grid.active.len() / 2, MAX_LANES), fft(modes - 1, 1));
        Self { cpu, along_x, along_y, modes, ky, kx: grid.kx.clone(), first: grid.active.start }
    }

    pub fn scratch(&self) -> Result<Scratch> {
        Ok(Scratch {
            along_x: Buffer::new(2 * FIELDS * self.ky.len() * self.along_x.len())?,
            along_y: Buffer::new(2 * 3 * MAX_LANES * self.along_y.len())?,
        })
    }

    /// Replaces `g` by the bracket. `phi` and `g` are `[part][ky][kx]`, and `bessel` is `[ky][kx]`.
    pub fn apply(&self, scratch: &mut Scratch, phi: &[f64], bessel: &[f64], g: &mut [f64]) {
        dispatch!(self.cpu, V => {
            let (nx, tiles) = (self.along_x.len(), self.modes.div_ceil(V::LANES));
            let lines = &mut cast_slice_mut::<f64, Pair<V>>(&mut scratch.along_x)[..tiles * FIELDS * nx];
            for (tile, lines) in lines.chunks_exact_mut(FIELDS * nx).enumerate() {
                self.load_gradients(tile * V::LANES, [phi, bessel, g], lines);
                self.along_x.inverse(lines, &mut []);
            }
            self.multiply(lines, cast_slice_mut(&mut scratch.along_y));
            for (tile, lines) in lines.chunks_exact_mut(FIELDS * nx).enumerate() {
                self.along_x.forward(&mut lines[..nx], &mut []);
                self.store(tile * V::LANES, &lines[..nx], g);
            }
        });
        self.keep_real(g);
    }

    /// Where a kx stands in a spectrum along x.
    #[inline(always)]
    fn place(&self, kx: usize) -> usize {
        let zero = self.kx.len() / 2;
        if kx < zero { kx + self.along_x.len() - zero } else { kx - zero }
    }

    /// The spectra of the four fields, for a vector of modes from `mode` on.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "a lane indexes all four squares")]
    fn load_gradients<V: Vector>(
        &self,
        mode: usize,
        [phi, bessel, g]: [&[f64]; 3],
        lines: &mut [Pair<V>],
    ) {
        let (nx, radial, plane) = (self.along_x.len(), self.kx.len(), bessel.len());
        let ky = V::load(&self.ky[mode..]);
        for line in lines.chunks_exact_mut(nx) {
            line[self.place(radial - 1) + 1..self.place(self.first)].fill([V::zero(); 2]);
        }
        for start in (self.first..radial).step_by(V::LANES) {
            let mut squares = [[V::zero(); MAX_LANES]; 4];
            for lane in 0..V::LANES {
                if mode + lane < self.modes {
                    let re = (mode + lane) * radial + start..(mode + lane + 1) * radial;
                    let im = plane + re.start..plane + re.end;
                    let bessel = V::load_some(&bessel[re.clone()]);
                    squares[0][lane] = bessel * V::load_some(&phi[re.clone()]);
                    squares[1][lane] = bessel * V::load_some(&phi[im.clone()]);
                    squares[2][lane] = V::load_some(&g[re]);
                    squares[3][lane] = V::load_some(&g[im]);
                }
            }
            for square in &mut squares {
                V::transpose(square);
            }
            for lane in 0..V::LANES.min(radial - start) {
                let (place, kx) = (self.place(start + lane), V::splat(self.kx[start + lane]));
                for field in [0, 2] {
                    let (re, minus_im) = (squares[field][lane], -squares[field + 1][lane]);
                    lines[field * nx + place] = [minus_im * kx, re * kx];
                    lines[(field + 1) * nx + place] = [minus_im * ky, re * ky];
                }
            }
        }
    }

    /// Takes the fields from (ky, x) to the grid, and leaves their bracket in the first, at (ky, x).
    /// The brackets of two vectors of x go back as the two parts of one complex line.
    #[inline(always)]
    fn multiply<V: Vector>(&self, lines: &mut [Pair<V>], along_y: &mut [Pair<V>]) {
        let (nx, ny) = (self.along_x.len(), self.along_y.len());
        let (gradients, products) = along_y[..3 * ny].split_at_mut(2 * ny);
        for x in (0..nx).step_by(2 * V::LANES) {
            let parts = ((nx - x) / V::LANES).min(2);
            for part in 0..parts {
                for (half, line) in gradients.chunks_exact_mut(ny).enumerate() {
                    self.gather_gradient(lines, 2 * half * nx + x + part * V::LANES, line);
                }
                self.along_y.inverse(gradients, &mut []);
                let (of_phi, of_g) = gradients.split_at(ny);
                for ((product, phi), g) in products.iter_mut().zip(of_phi).zip(of_g) {
                    product[1] = V::zero();
                    product[part] = phi[1].neg_mul_add(g[0], phi[0] * g[1]);
                }
            }
            self.along_y.forward(products, &mut []);
            for part in 0..parts {
                self.scatter_product(products, part, x + part * V::LANES, lines);
            }
        }
    }

    /// The whole spectrum along y of a + ib, for the real field a that lies at `start` of each
    /// vector of modes, and the field b after it.
    #[inline(always)]
    fn gather_gradient<V: Vector>(&self, lines: &[Pair<V>], start: usize, line: &mut [Pair<V>]) {
        let (nx, ny) = (self.along_x.len(), line.len());
        line[self.modes..=ny - self.modes].fill([V::zero(); 2]);
        for (tile, lines) in lines.chunks_exact(FIELDS * nx).enumerate() {
            let (a, b) = (&lines[start..][..V::LANES], &lines[start + nx..][..V::LANES]);
            let mut squares: [Square<V>; 4] = [[V::zero(); MAX_LANES]; 4];
            for (lane, (a, b)) in a.iter().zip(b).enumerate() {
                (squares[0][lane], squares[1][lane]) = (a[0] - b[1], a[1] + b[0]);
                (squares[2][lane], squares[3][lane]) = (a[0] + b[1], b[0] - a[1]);
            }
            for square in &mut squares {
                V::transpose(square);
            }
            for lane in 0..V::LANES.min(self.modes - tile * V::LANES) {
                match tile * V::LANES + lane {
                    // At ky = 0, a is real and b is zero.
                    0 => line[0] = [squares[0][0], V::zero()],
                    mode => {
                        line[mode] = [squares[0][lane], squares[1][lane]];
                        line[ny - mode] = [squares[2][lane], squares[3][lane]];
                    }
                }
            }
        }
    }

    /// Takes twice the spectrum of one `part` of the products to the first field, from `x` on.
    #[inline(always)]
    fn scatter_product<V: Vector>(
        &self,
        products: &[Pair<V>],
        part: usize,
        x: usize,
        lines: &mut [Pair<V>],
    ) {
        let (nx, ny) = (self.along_x.len(), products.len());
        for (tile, lines) in lines.chunks_exact_mut(FIELDS * nx).enumerate() {
            let [mut re, mut im]: [Square<V>; 2] = [[V::zero(); MAX_LANES]; 2];
            for lane in 0..V::LANES {
                let mode = (tile * V::LANES + lane).min(self.modes - 1);
                let (plus, minus) =
                    (products[mode], products[if mode == 0 { 0 } else { ny - mode }]);
                (re[lane], im[lane]) = match part {
                    0 => (plus[0] + minus[0], plus[1] - minus[1]),
                    _ => (plus[1] + minus[1], minus[0] - plus[0]),
                };
            }
            V::transpose(&mut re);
            V::transpose(&mut im);
            for (lane, value) in lines[x..][..V::LANES].iter_mut().enumerate() {
                *value = [re[lane], im[lane]];
            }
        }
    }

    /// Writes the kx that are evolved, for a vector of modes from `mode` on.
    #[inline(always)]
    fn store<V: Vector>(&self, mode: usize, line: &[Pair<V>], g: &mut [f64]) {
        let (radial, scale) = (self.kx.len(), 0.5 / (line.len() * self.along_y.len()) as f64);
        for (part, g) in g.chunks_exact_mut(self.modes * radial).enumerate() {
            for start in (self.first..radial).step_by(V::LANES) {
                let mut square: Square<V> = [V::zero(); MAX_LANES];
                for (lane, value) in square[..V::LANES].iter_mut().enumerate() {
                    *value = line[self.place((start + lane).min(radial - 1))][part] * scale;
                }
                V::transpose(&mut square);
                for (value, row) in
                    square[..V::LANES].iter().zip(g[mode * radial..].chunks_exact_mut(radial))
                {
                    value.store_some(&mut row[start..]);
                }
            }
        }
    }

    /// At ky = 0, makes opposite kx exact conjugates, and the mean exactly zero.
    fn keep_real(&self, g: &mut [f64]) {
        let (radial, zero) = (self.kx.len(), self.kx.len() / 2);
        for (row, sign) in g.chunks_exact_mut(self.modes * radial).zip([1.0, -1.0]) {
            row[zero] = 0.0;
            (1..radial - zero).for_each(|step| row[zero - step] = sign * row[zero + step]);
        }
    }
}

impl fmt::Debug for Bracket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bracket({}x{})", self.along_x.len(), self.along_y.len())
    }
}

/// The first `multiple` from `least` on that has no prime factor above 5.
fn smooth_length(least: usize, multiple: usize) -> usize {
    let is_smooth = |mut len: usize| {
        for factor in [2, 3, 5] {
            while len.is_multiple_of(factor) {
                len /= factor;
            }
        }
        len == 1
    };
    let mut len = least.next_multiple_of(multiple);
    while !is_smooth(len) {
        len += multiple;
    }
    len
}
