//! Conjugate gradients on an irregular mesh, with the ghost update hidden behind the interior rows.
//!
//! The second and third commands find the fastest transport for this mesh, and the last uses it:
//!
//! ```text
//! cargo build --release --example unstructured
//! mpirun -n 4 target/release/examples/unstructured --save-pattern mesh.csv
//! mpirun -n 4 bench-cli tune pattern --from mesh.csv --overlap compute --budget 5s --save best.toml
//! mpirun -n 4 target/release/examples/unstructured --tuned best.toml
//! ```

use std::collections::HashMap;

use commlayer::{Broadcast, Comm, Options, Overlap, Pattern, Sum, SumAlgorithm};
use commlayer::{ThreadSupport, TransportKind, Universe};
use serde::Deserialize;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The mesh is a jittered lattice of this many nodes each way, with a hole in it.
const SIDE: u64 = 160;
/// The operator is this multiple of the identity plus the mesh's Laplacian.
const SHIFT: f64 = 0.05;
const TOLERANCE: f64 = 1e-11;
const MOST_ITERATIONS: usize = 2000;

/// A node's place in the square from -1 to 1. Any rank can work it out from the id.
fn position(id: u64) -> [f64; 2] {
    let mut dice = fastrand::Rng::with_seed(id);
    [id % SIDE, id / SIDE].map(|at| 2.0 * (at as f64 + 0.2 + 0.6 * dice.f64()) / SIDE as f64 - 1.0)
}

fn exists(id: u64) -> bool {
    let [x, y] = position(id);
    (x - 0.3).hypot(y + 0.2) > 0.25
}

/// The ranks own the arms of a spiral, so no share is a rectangle.
fn owner(id: u64, ranks: usize) -> usize {
    let [x, y] = position(id);
    let turns = y.atan2(x) / std::f64::consts::TAU + 0.4 * x.hypot(y);
    (turns.rem_euclid(1.0) * ranks as f64) as usize % ranks
}

/// The nodes within reach of a node, each with the weight of its edge.
fn neighbours(id: u64) -> impl Iterator<Item = (u64, f64)> {
    let around = |at: u64| at.saturating_sub(1)..(at + 2).min(SIDE);
    let near = around(id / SIDE).flat_map(move |j| around(id % SIDE).map(move |i| j * SIDE + i));
    near.filter(move |&other| other != id && exists(other)).filter_map(move |other| {
        let ([x, y], [u, v]) = (position(id), position(other));
        let spacings = (x - u).hypot(y - v) * SIDE as f64 / 2.0;
        (spacings < 1.45).then(|| (other, spacings.recip()))
    })
}

/// The answer that the solver must find.
fn exact(id: u64) -> f64 {
    let [x, y] = position(id);
    (3.0 * x).sin() * (2.0 * y).cos()
}

/// This rank's rows of the operator. A vector holds the own nodes, and then the ghosts.
struct Operator {
    /// By own node: its neighbours' places in a vector, with their weights.
    rows: Vec<Vec<(usize, f64)>>,
    /// The rows that need no ghost, and the others.
    interior: Vec<usize>,
    rim: Vec<usize>,
    pattern: Pattern,
    update: Broadcast<f64>,
}

impl Operator {
    fn new(comm: &Comm, owned: &[u64], options: Options) -> Result<Self> {
        let mut places: HashMap<u64, usize> = owned.iter().copied().zip(0..).collect();
        let mut ghosts = Vec::new();
        let mut place = |id: u64| {
            *places.entry(id).or_insert_with(|| {
                ghosts.push(id);
                owned.len() + ghosts.len() - 1
            })
        };
        let mut row = |&id| neighbours(id).map(|(other, weight)| (place(other), weight)).collect();
        let rows: Vec<Vec<_>> = owned.iter().map(&mut row).collect();
        let is_interior = |&node: &usize| rows[node].iter().all(|&(at, _)| at < owned.len());
        let (interior, rim) = (0..owned.len()).partition(is_interior);

        // This rank names the ghosts that it wants; the pattern finds out who has them.
        let pattern = Pattern::from_global_ids(comm, owned, &ghosts)?.with_leaf_offset(owned.len());
        let update = pattern.broadcast(&[1], options)?;
        Ok(Self { rows, interior, rim, pattern, update })
    }

    /// Fills the ghosts of `x`, and sets `product` to the operator times `x`.
    fn apply(&mut self, x: &mut [f64], product: &mut [f64]) -> Result<()> {
        let mut multiply = |nodes: &[usize], x: &[f64]| {
            for &node in nodes {
                let flows = self.rows[node].iter().map(|&(at, weight)| weight * (x[node] - x[at]));
                product[node] = SHIFT * x[node] + flows.sum::<f64>();
            }
        };
        self.update.start(&[x])?;
        for nodes in self.interior.chunks(4096) {
            multiply(nodes, x);
            self.update.progress()?;
        }
        self.update.finish(&mut [x])?;
        multiply(&self.rim, x);
        Ok(())
    }
}

/// Returns the solution and the number of iterations.
fn conjugate_gradients(
    comm: &Comm,
    operator: &mut Operator,
    rhs: &[f64],
) -> Result<(Vec<f64>, usize)> {
    let mut sum = Sum::new(comm, SumAlgorithm::default(), 1, Options::default())?;
    let mut dot = |a: &[f64], b: &[f64]| {
        let mut total = [a.iter().zip(b).map(|(a, b)| a * b).sum()];
        sum.run(&mut total).map(|()| total[0])
    };
    let (mut x, mut product) = (vec![0.0; rhs.len()], vec![0.0; rhs.len()]);
    let (mut residual, mut direction) = (rhs.to_vec(), rhs.to_vec());
    direction.resize(operator.pattern.leaves(), 0.0);
    let mut squared = dot(&residual, &residual)?;
    let enough = squared * TOLERANCE * TOLERANCE;
    for iteration in 1..=MOST_ITERATIONS {
        operator.apply(&mut direction, &mut product)?;
        let step = squared / dot(&product, &direction)?;
        x.iter_mut().zip(&direction).for_each(|(x, direction)| *x += step * direction);
        residual
            .iter_mut()
            .zip(&product)
            .for_each(|(residual, product)| *residual -= step * product);
        let before = std::mem::replace(&mut squared, dot(&residual, &residual)?);
        if squared <= enough {
            return Ok((x, iteration));
        }
        for (direction, residual) in direction.iter_mut().zip(&residual) {
            *direction = residual + squared / before * *direction;
        }
    }
    Err("the solver did not converge".into())
}

/// The transport and the overlap in a file from `bench-cli tune --save`.
fn tuned(path: &str) -> Result<Options> {
    #[derive(Deserialize)]
    struct File {
        experiment: [Choice; 1],
    }
    #[derive(Deserialize)]
    struct Choice {
        transport: TransportKind,
        overlap: Overlap,
    }
    let text = std::fs::read_to_string(path).map_err(|cause| format!("{path}: {cause}"))?;
    let File { experiment: [choice] } = toml::from_str(&text)?;
    Ok(Options::new(choice.transport).with_overlap(choice.overlap))
}

fn solve(comm: &Comm) -> Result<()> {
    let (mut options, mut saved) = (Options::default().with_overlap(Overlap::Compute), None);
    let mut arguments = std::env::args().skip(1);
    while let Some(flag) = arguments.next() {
        match (flag.as_str(), arguments.next()) {
            ("--tuned", Some(path)) => options = tuned(&path)?,
            ("--save-pattern", Some(path)) => saved = Some(path),
            _ => return Err("the flags are --tuned FILE and --save-pattern FILE".into()),
        }
    }
    let is_own = |&id: &u64| exists(id) && owner(id, comm.size()) == comm.rank();
    let owned: Vec<u64> = (0..SIDE * SIDE).filter(is_own).collect();
    let mut operator = Operator::new(comm, &owned, options)?;
    if let Some(path) = saved {
        operator.pattern.save_csv(path, size_of::<f64>())?;
    }

    // The right-hand side comes from the formula, so a wrong ghost would show in the answer.
    let row = |&id: &u64| {
        let flows = neighbours(id).map(|(other, weight)| weight * (exact(id) - exact(other)));
        SHIFT * exact(id) + flows.sum::<f64>()
    };
    let rhs: Vec<f64> = owned.iter().map(row).collect();
    let (x, iterations) = conjugate_gradients(comm, &mut operator, &rhs)?;
    let errors = owned.iter().zip(x).map(|(&id, x)| (x - exact(id)).abs());
    let error = comm.reduce(errors.fold(0.0, f64::max), f64::max)?;
    if comm.rank() == 0 {
        let transport = &operator.update.report().transport;
        println!("{iterations} iterations over {transport}; the largest error is {error:.1e}");
    }
    if error < 1e-8 { Ok(()) } else { Err("the answer is wrong".into()) }
}

fn main() -> Result<()> {
    let universe = Universe::init(ThreadSupport::Single)?;
    let comm = universe.world();
    solve(&comm).inspect_err(|error| {
        eprintln!("unstructured: {error}");
        comm.abort(1);
    })
}
