//! The barotropic phase: conjugate gradients for the free surface, with A's diagonal D as the
//! preconditioner.
//!
//! r is the residual, z is D^-1 r, p is the direction of search, and rho is r . z. Dot products are
//! exact, so every rank takes the same decisions, and the iterates do not depend on the blocks.

use commlayer::simd::{Cpu, Vector, dispatch};
use commlayer::{Accumulator, Error, ExactSum, Overlap, Result, Threads};
use ndarray::{Array4, Zip};

use super::mesh::{Mesh, Metrics};
use super::operator::{Operator, correct};
use super::state::{Halos, State};
use super::{Settings, Solver, flat, next_of, planes, planes_mut};
use crate::Halo;

/// The most iterations of a solve, and the most times that it starts again from the true residual.
const MOST_ITERATIONS: usize = 20_000;
const MOST_STARTS: usize = 10;
/// A thread gets at least this many cells; waking it for fewer would cost more than it saves.
const THREAD_CELLS: usize = 8192;

pub(super) struct Barotropic {
    settings: Settings,
    passes: Passes,
    h: Array4<f64>,
    b: Array4<f64>,
    r: Array4<f64>,
    z: Array4<f64>,
    p: Array4<f64>,
    a_p: Array4<f64>,
    a_z: Array4<f64>,
    /// Of the last solve.
    pub iterations: usize,
    pub residual: f64,
}

/// Runs passes over the blocks, and sums the dot products that they leave.
struct Passes {
    operators: Vec<Operator>,
    threads: Threads,
    /// For each thread.
    terms: Vec<[Accumulator; 2]>,
    sum: ExactSum,
    /// How many dot products a sum carries.
    width: usize,
}

/// What a pass gets for one block.
struct Part<'a, const R: usize, const W: usize> {
    metrics: &'a Metrics,
    operator: &'a Operator,
    reads: [&'a [f64]; R],
    writes: [&'a mut [f64]; W],
    terms: &'a mut [Accumulator; 2],
}

impl Passes {
    fn each<const R: usize, const W: usize>(
        &mut self,
        mesh: &Mesh,
        reads: [&Array4<f64>; R],
        writes: [&mut Array4<f64>; W],
        pass: impl Fn(Part<R, W>) + Sync,
    ) {
        let (mut reads, mut writes) = (reads.map(planes), writes.map(planes_mut));
        let blocks = mesh.metrics.iter().zip(&self.operators);
        let blocks = blocks.map(|block| (block, next_of(&mut reads), next_of(&mut writes)));
        self.threads.for_each_with(&mut self.terms, blocks, |terms, (block, reads, writes)| {
            pass(Part { metrics: block.0, operator: block.1, reads, writes, terms });
        });
    }

    /// The dot products since the last call. Collective.
    fn total(&mut self) -> Result<[f64; 2]> {
        let (first, others) = self.terms.split_first_mut().expect("there is a thread");
        for terms in others {
            first.iter_mut().zip(terms).for_each(|(sum, own)| sum.merge(&std::mem::take(own)));
        }
        let mut sums = [0.0; 2];
        self.sum.run(&first[..self.width], &mut sums[..self.width])?;
        first[..self.width].fill(Accumulator::new());
        Ok(sums)
    }
}

/// Adds a block's part of a dot product. One of the factors is zero in the ghost cells.
fn add_dot(terms: &mut Accumulator, metrics: &Metrics, a: &[f64], b: &[f64]) {
    terms.add_products(&a[metrics.own_range()], &b[metrics.own_range()]);
}

impl Barotropic {
    /// Collective.
    pub fn new(mesh: &Mesh, settings: &Settings) -> Result<Self> {
        let (comm, plane) = (mesh.blocks.comm(), || mesh.zeros(1));
        let width = if settings.solver == Solver::Cg { 1 } else { 2 };
        let threads = mesh.metrics.len() * mesh.plane_len() / THREAD_CELLS;
        let passes = Passes {
            operators: mesh.metrics.iter().map(|own| Operator::new(&mesh.physics, own)).collect(),
            threads: comm.threads().clone(),
            terms: vec![Default::default(); threads.clamp(1, comm.threads().count())],
            sum: ExactSum::new(comm, settings.sum, width, settings.options)?,
            width,
        };
        Ok(Self {
            settings: *settings,
            passes,
            h: plane()?,
            b: plane()?,
            r: plane()?,
            z: plane()?,
            p: plane()?,
            a_p: plane()?,
            a_z: plane()?,
            iterations: 0,
            residual: 0.0,
        })
    }

    /// Finds the new surface, and completes the velocity and the transport with its slope. Gives
    /// `false` if the state is no longer finite. Collective.
    pub fn step(&mut self, mesh: &Mesh, state: &mut State, halos: &mut Halos) -> Result<bool> {
        let (State { surface: [now, past], transport: [x, y], .. }, physics) =
            (&mut *state, &mesh.physics);
        halos.vector.update(&mut [x, y])?;
        let writes = [&mut self.b, &mut self.z];
        self.passes.each(mesh, [now, x, y], writes, |part| {
            let Part { metrics, operator, reads: [now, x, y], writes: [b, z], terms } = part;
            dispatch!(Cpu::detect(), W => {
                operator.right_side::<W>((physics, metrics), now, [x, y], b);
                precondition::<W>(metrics, operator, b, z);
            });
            add_dot(&mut terms[0], metrics, b, z);
        });
        let [size, _] = self.passes.total()?;
        if !size.is_finite() {
            return Ok(false);
        }
        // The first guess continues the last step, unless the solution is plainly zero.
        let guess = |now: f64, past: f64| if size > 0.0 { 2.0 * now - past } else { 0.0 };
        Zip::from(&mut self.h).and(&*now).and(&*past).for_each(|h, &a, &b| *h = guess(a, b));
        self.solve(mesh, &mut halos.scalar, size)?;

        state.advance_surface(&self.h);
        self.passes.each(mesh, [&self.h], state.correction.each_mut(), |part| {
            let Part { metrics, reads: [h], writes, .. } = part;
            dispatch!(Cpu::detect(), W => correct::<W>((physics, metrics), h, writes));
        });
        let [u, v] = &mut state.correction;
        halos.vector.update(&mut [u, v])?;
        for (transport, correction) in state.transport.iter_mut().zip(&state.correction) {
            let depths = mesh.metrics.iter().flat_map(|metrics| &metrics.depth);
            let cells = planes_mut(transport).flatten().zip(flat(correction)).zip(depths);
            cells.for_each(|((transport, correction), depth)| *transport += depth * correction);
        }
        Ok(true)
    }

    /// Improves h until rho is small against `size`, which is b . D^-1 b. Leaves h with its ghosts.
    fn solve(&mut self, mesh: &Mesh, halo: &mut Halo<f64>, size: f64) -> Result<()> {
        let tolerance = self.settings.tolerance;
        let target = size * tolerance.powi(2);
        self.iterations = 0;
        for _ in 0..MOST_STARTS {
            // The iteration's own residual drifts from the true one, which alone decides.
            let rho = self.true_residual(mesh, halo)?;
            self.residual = if rho == 0.0 { 0.0 } else { (rho / size).sqrt() };
            if rho <= target {
                return Ok(());
            }
            // Aiming a little lower saves a new start for the sake of that drift.
            match self.settings.solver {
                Solver::Cg => self.iterate(mesh, halo, rho, 0.9 * target)?,
                Solver::SingleReduction => self.iterate_with_one_sum(mesh, halo, 0.9 * target)?,
            }
        }
        Err(Error::Mismatch(format!(
            "the solver's residual is {:.1e} after {} iterations, and not {tolerance:e}; use a \
             larger tolerance or a smaller dt",
            self.residual, self.iterations
        )))
    }

    /// Sets r and z from h, and gives rho.
    fn true_residual(&mut self, mesh: &Mesh, halo: &mut Halo<f64>) -> Result<f64> {
        halo.update(&mut [&mut self.h])?;
        self.passes.each(mesh, [&self.h, &self.b], [&mut self.r, &mut self.z], |part| {
            let Part { metrics, operator, reads: [h, b], writes: [r, z], terms } = part;
            dispatch!(Cpu::detect(), W => {
                operator.apply::<W>(metrics, h, r);
                scale_and_add::<W>(metrics, r, -1.0, b);
                precondition::<W>(metrics, operator, r, z);
            });
            add_dot(&mut terms[0], metrics, r, z);
        });
        Ok(self.passes.total()?[0])
    }

    /// The halo is that of z, and not that of p. It can then travel during the sum of rho.
    fn iterate(
        &mut self,
        mesh: &Mesh,
        halo: &mut Halo<f64>,
        mut rho: f64,
        target: f64,
    ) -> Result<()> {
        let Self { passes, h, r, z, p, a_p, iterations, .. } = self;
        let (mut beta, overlaps) = (0.0, self.settings.options.overlap == Overlap::Compute);
        halo.update(&mut [z])?;
        while rho > target && *iterations < MOST_ITERATIONS {
            passes.each(mesh, [z], [p, a_p], |part| {
                let Part { metrics, operator, reads: [z], writes: [p, a_p], terms } = part;
                dispatch!(Cpu::detect(), W => {
                    scale_and_add::<W>(metrics, p, beta, z);
                    operator.apply::<W>(metrics, p, a_p);
                });
                add_dot(&mut terms[0], metrics, p, a_p);
            });
            let alpha = rho / passes.total()?[0];
            passes.each(mesh, [p, a_p], [h, r, z], |part| descend(alpha, part));
            halo.start(&[z])?;
            let early = overlaps.then(|| passes.total());
            halo.finish(&mut [z])?;
            let [next, _] = early.unwrap_or_else(|| passes.total())?;
            (beta, rho, *iterations) = (next / rho, next, *iterations + 1);
        }
        Ok(())
    }

    fn iterate_with_one_sum(
        &mut self,
        mesh: &Mesh,
        halo: &mut Halo<f64>,
        target: f64,
    ) -> Result<()> {
        let Self { passes, h, r, z, p, a_p, a_z, iterations, .. } = self;
        // The last step's length and rho.
        let mut last: Option<(f64, f64)> = None;
        loop {
            halo.update(&mut [z])?;
            passes.each(mesh, [z, r], [a_z], |part| {
                let Part { metrics, operator, reads: [z, r], writes: [a_z], terms } = part;
                dispatch!(Cpu::detect(), W => operator.apply::<W>(metrics, z, a_z));
                add_dot(&mut terms[1], metrics, z, a_z);
                if last.is_none() {
                    add_dot(&mut terms[0], metrics, r, z);
                }
            });
            let [rho, curvature] = passes.total()?;
            if rho <= target || rho.is_nan() || *iterations >= MOST_ITERATIONS {
                return Ok(());
            }
            let beta = last.map_or(0.0, |(_, before)| rho / before);
            let alpha = rho / (curvature - last.map_or(0.0, |(alpha, _)| beta * rho / alpha));
            passes.each(mesh, [a_z], [h, r, z, p, a_p], |part| {
                let Part { metrics, operator, reads: [a_z], writes: [h, r, z, p, a_p], terms } =
                    part;
                dispatch!(Cpu::detect(), W => {
                    scale_and_add::<W>(metrics, p, beta, z);
                    scale_and_add::<W>(metrics, a_p, beta, a_z);
                });
                descend(
                    alpha,
                    Part { metrics, operator, reads: [p, a_p], writes: [h, r, z], terms },
                );
            });
            (last, *iterations) = (Some((alpha, rho)), *iterations + 1);
        }
    }
}

/// y = `factor` y + x, in the ghost cells too.
#[inline(always)]
fn scale_and_add<W: Vector>(metrics: &Metrics, y: &mut [f64], factor: f64, x: &[f64]) {
    let all = metrics.all_from::<W>(0);
    for (y, &x) in all.of_mut(y).iter_mut().zip(all.of(x)) {
        *y = *y * factor + x;
    }
}

/// z = D^-1 r.
#[inline(always)]
fn precondition<W: Vector>(metrics: &Metrics, operator: &Operator, r: &[f64], z: &mut [f64]) {
    let own = metrics.own::<W>();
    let (r, inverse, z) = (own.of(r), own.of(&operator.inverse_diagonal), own.of_mut(z));
    for i in 0..own.len {
        z[i] = r[i] * inverse[i];
    }
}

/// Takes a step of length `alpha` along p, and adds the block's part of the new rho.
fn descend(alpha: f64, part: Part<2, 3>) {
    let Part { metrics, operator, reads: [p, a_p], writes: [h, r, z], terms } = part;
    dispatch!(Cpu::detect(), W => {
        let own = metrics.own::<W>();
        let (p, a_p, inverse) = (own.of(p), own.of(a_p), own.of(&operator.inverse_diagonal));
        let (h, r, z) = (own.of_mut(h), own.of_mut(r), own.of_mut(z));
        for i in 0..own.len {
            h[i] = h[i] + p[i] * alpha;
            r[i] = r[i] - a_p[i] * alpha;
            z[i] = r[i] * inverse[i];
        }
    });
    add_dot(&mut terms[0], metrics, r, z);
}
