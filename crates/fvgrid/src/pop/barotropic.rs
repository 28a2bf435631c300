//! Conjugate gradients with a diagonal preconditioner D.
//!
//! rho is r . D^-1 r, and |v| is the norm in D. Each dot product needs a bound on its terms
//! beforehand (see `exact_dot`). Since the eigenvalues of |D^-1 A| are at most 2, the terms of
//! v . A v add up to at most 2 |v|^2, and a step of length alpha raises rho by a factor of
//! at most (1 + sqrt(2 alpha))^2.

use commlayer::{Error, Report, Result, Sum};
use ndarray::{Array3, Zip};

use super::exact_dot::FixedPoint;
use super::operator::{GHOSTS, Operator};
use super::{Settings, flat, flat_mut};
use crate::Decomposition;

commlayer::choice! {
    /// The form of the conjugate-gradient iteration.
    #[derive(Default)]
    pub enum Solver ("solver") {
        /// A halo update and two global sums of one value.
        #[default]
        Cg = "cg",
        /// Chronopoulos and Gear's form: a halo update and one global sum of two values.
        SingleReduction = "single-reduction",
    }
}

/// The most iterations of a solve. The operator's condition number calls for far fewer at any size.
const MOST_ITERATIONS: usize = 10_000;

/// Every array is one haloed plane.
pub(super) struct Barotropic {
    cells: Decomposition,
    solver: Solver,
    tolerance: f64,
    operator: Operator,
    sum: Sum,
    pub solution: Array3<f64>,
    right_side: Array3<f64>,
    residual: Array3<f64>,
    /// The search direction p, and A p.
    direction: [Array3<f64>; 2],
    /// For the single-reduction form: z = D^-1 r, and A z.
    preconditioned: [Array3<f64>; 2],
    /// Of the last solve.
    pub iterations: usize,
    pub relative_residual: f64,
}

impl Barotropic {
    /// Collective.
    pub fn new(cells: &Decomposition, settings: &Settings) -> Result<Self> {
        let plane = || cells.filled(1, GHOSTS, 0.0);
        let values = if settings.solver == Solver::Cg { 1 } else { 2 };
        Ok(Self {
            cells: cells.clone(),
            solver: settings.solver,
            tolerance: settings.tolerance,
            operator: Operator::new(cells, settings.options)?,
            sum: Sum::new(cells.comm(), settings.sum, values, settings.options)?,
            solution: plane()?,
            right_side: plane()?,
            residual: plane()?,
            direction: [plane()?, plane()?],
            preconditioned: [plane()?, plane()?],
            iterations: 0,
            relative_residual: 0.0,
        })
    }

    pub fn report(&self) -> &Report {
        self.operator.report()
    }

    /// Solves A x = A `known`, starting from zero. Collective.
    pub fn solve(&mut self, known: &mut Array3<f64>) -> Result<()> {
        let unused = FixedPoint::new(1.0);
        self.operator.apply(known, &mut self.right_side, unused)?;
        self.solution.fill(0.0);
        self.residual.assign(&self.right_side);
        let initial = self.measure_residual()?;
        let (mut rho, target) = (initial, initial * self.tolerance.powi(2));
        self.iterations = 0;
        while rho > target && self.iterations < MOST_ITERATIONS {
            match self.solver {
                Solver::Cg => self.iterate(rho, target)?,
                Solver::SingleReduction => self.iterate_with_single_reduction(rho, target)?,
            }
            // The iteration's own residual drifts from the true one, which alone decides.
            self.operator.apply(&mut self.solution, &mut self.residual, unused)?;
            Zip::from(&mut self.residual).and(&self.right_side).for_each(|r, b| *r = b - *r);
            rho = self.measure_residual()?;
        }
        self.relative_residual = if rho == 0.0 { 0.0 } else { (rho / initial).sqrt() };
        if rho <= target {
            return Ok(());
        }
        Err(Error::Mismatch(format!(
            "the solver's residual is {:e} after {} iterations, not {:e}",
            self.relative_residual, self.iterations, self.tolerance
        )))
    }

    fn iterate(&mut self, mut rho: f64, target: f64) -> Result<()> {
        let (mut beta, mut length) = (0.0, 0.0);
        loop {
            self.turn(beta);
            length = rho.sqrt() + beta * length;
            let quantum = FixedPoint::new(2.0 * length * length);
            let [p, product] = &mut self.direction;
            let quanta = self.operator.apply(p, product, quantum)?;
            let [curvature] = self.total([quanta], quantum)?;
            let alpha = rho / curvature;
            let quantum = FixedPoint::new(rho * growth(alpha));
            let quanta = self.descend(alpha, quantum);
            let [next] = self.total([quanta], quantum)?;
            if !self.goes_on(next, target, quantum) {
                return Ok(());
            }
            (beta, rho) = (next / rho, next);
        }
    }

    fn iterate_with_single_reduction(&mut self, mut rho: f64, target: f64) -> Result<()> {
        // A first step of length zero only finds z, A z and their dot products.
        let (mut alpha, mut beta) = (0.0, 0.0);
        loop {
            let quantum = FixedPoint::new(2.0 * rho * growth(alpha));
            let of_residual = self.turn_and_descend(alpha, beta, quantum);
            let [z, product] = &mut self.preconditioned;
            let of_product = self.operator.apply(z, product, quantum)?;
            let [next, mut curvature] = self.total([of_residual, of_product], quantum)?;
            if alpha != 0.0 {
                if !self.goes_on(next, target, quantum) {
                    return Ok(());
                }
                beta = next / rho;
                curvature -= beta * next / alpha;
            }
            (alpha, rho) = (next / curvature, next);
        }
    }

    /// Counts an iteration. The iterations also stop once rho is as small as the rounding of its sum.
    fn goes_on(&mut self, rho: f64, target: f64, quantum: FixedPoint) -> bool {
        self.iterations += 1;
        rho > target.max(64.0 * self.terms() * quantum.size()) && self.iterations < MOST_ITERATIONS
    }

    fn terms(&self) -> f64 {
        (self.cells.grid().nlon * self.cells.grid().nlat) as f64
    }

    /// The dot products of which this rank has `quanta`. Collective.
    fn total<const N: usize>(&mut self, quanta: [i64; N], quantum: FixedPoint) -> Result<[f64; N]> {
        let mut values = quanta.map(|count| count as f64);
        self.sum.run(&mut values)?;
        Ok(values.map(|count| count * quantum.size()))
    }

    /// rho, with no bound known beforehand. Collective.
    fn measure_residual(&self) -> Result<f64> {
        // The inverse diagonal is zero in the ghost cells.
        let terms = || {
            flat(&self.residual)
                .iter()
                .zip(flat(&self.operator.inverse_diagonal))
                .map(|(r, d)| r * r * d)
        };
        let greatest = terms().fold(0, |greatest, term| term.to_bits().max(greatest));
        let greatest = f64::from_bits(self.cells.comm().reduce(greatest, u64::max)?);
        if !greatest.is_finite() {
            return Ok(f64::NAN);
        }
        let quantum = FixedPoint::new(greatest * self.terms());
        let quanta = terms().fold(0, |count, term| quantum.add(count, term));
        Ok(self.cells.comm().reduce(quanta, i64::wrapping_add)? as f64 * quantum.size())
    }

    /// p = D^-1 r + beta p.
    fn turn(&mut self, beta: f64) {
        let Operator { rows, owned, inverse_diagonal, .. } = &self.operator;
        let (r, d) = (flat(&self.residual), flat(inverse_diagonal));
        rows.each(
            owned,
            [flat_mut(&mut self.direction[0])],
            #[inline(always)]
            move |at, [p]| {
                for ((p, r), d) in p.iter_mut().zip(&r[at..]).zip(&d[at..]) {
                    *p = r * d + beta * *p;
                }
                0
            },
        );
    }

    /// x += alpha p and r -= alpha A p. Returns this rank's quanta of the new rho.
    fn descend(&mut self, alpha: f64, quantum: FixedPoint) -> i64 {
        let Operator { rows, owned, inverse_diagonal, .. } = &self.operator;
        let ([p, product], d) = (self.direction.each_ref().map(flat), flat(inverse_diagonal));
        rows.each(
            owned,
            [flat_mut(&mut self.solution), flat_mut(&mut self.residual)],
            #[inline(always)]
            move |at, [x, r]| {
                descend_row(alpha, [&p[at..], &product[at..], &d[at..]], x, r, quantum)
            },
        )
    }

    /// p = z + beta p, and so A p = A z + beta A p; then as `descend`, and z = D^-1 r.
    fn turn_and_descend(&mut self, alpha: f64, beta: f64, quantum: FixedPoint) -> i64 {
        let Operator { rows, owned, inverse_diagonal, .. } = &self.operator;
        let ([p, product], [z, z_product]) = (&mut self.direction, &mut self.preconditioned);
        let (z_product, d) = (flat(z_product), flat(inverse_diagonal));
        rows.each(
            owned,
            [&mut self.solution, &mut self.residual, p, product, z].map(flat_mut),
            #[inline(always)]
            move |at, [x, r, p, product, z]| {
                for (((p, product), z), z_product) in
                    p.iter_mut().zip(&mut *product).zip(&*z).zip(&z_product[at..])
                {
                    (*p, *product) = (z + beta * *p, z_product + beta * *product);
                }
                let quanta = descend_row(alpha, [p, product, &d[at..]], x, r, quantum);
                for ((z, r), d) in z.iter_mut().zip(&*r).zip(&d[at..]) {
                    *z = r * d;
                }
                quanta
            },
        )
    }
}

#[inline(always)]
fn descend_row(
    alpha: f64,
    [p, product, d]: [&[f64]; 3],
    x: &mut [f64],
    r: &mut [f64],
    quantum: FixedPoint,
) -> i64 {
    let mut count = 0;
    for ((((x, r), p), product), d) in x.iter_mut().zip(r).zip(p).zip(product).zip(d) {
        *x += alpha * p;
        *r -= alpha * product;
        count = quantum.add(count, *r * *r * d);
    }
    count
}

/// The most that a step of length `alpha` can raise rho.
fn growth(alpha: f64) -> f64 {
    (1.0 + (2.0 * alpha.abs()).sqrt()).powi(2)
}
