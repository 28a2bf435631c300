//! The heat equation with overlapped halo updates, in a program that owns its MPI. The first run
//! measures which process grid and transport are fastest, and saves them in `heat.choices`.
//!
//! ```text
//! cargo build --release --example heat
//! mpirun -n 4 target/release/examples/heat [TRANSPORT]
//! ```

use std::f64::consts::PI;

use fvgrid::commlayer::mpi::{self, traits::Communicator};
use fvgrid::commlayer::{Comm, Options, Overlap, TransportKind, measure::Tuning};
use fvgrid::ndarray::Array2;
use fvgrid::{Decomposition, Ghosts, Grid, Halo, Region, TunedBlocks};

const CELLS: usize = 200;
const STEPS: i32 = 500;
/// Diffusivity times the time step, over the square of a cell's width.
const RATE: f64 = 0.2;

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    if let Err(error) = simulate(&world) {
        eprintln!("heat: {error}");
        world.abort(1);
    }
}

fn simulate(world: &impl Communicator) -> Result<(), Box<dyn std::error::Error>> {
    let transport =
        std::env::args().nth(1).map_or(Ok(TransportKind::Measure), |name| name.parse())?;
    let options = Options::new(transport).with_overlap(Overlap::Compute);

    // The libraries work on a duplicate of the communicator, so its messages stay the program's own.
    let comm = Comm::adopt(world)?.with_tuning(Tuning::saved_in("heat.choices"));
    let (grid, ghosts) = (Grid::closed(CELLS, CELLS), Ghosts::all(1));
    let TunedBlocks { cells, options, .. } =
        Decomposition::tuned::<f64>(&comm, grid, ghosts, &[1], options)?;

    // A hot plate with cold edges: ghost cells beyond a wall keep their zeros.
    let mut old = Array2::zeros(cells.shape(ghosts));
    let mut new = old.clone();
    let wave = |index: usize| (PI * (index + 1) as f64 / (CELLS + 1) as f64).sin();
    for (cell, (j, i)) in ghosts.owned_mut(&mut old).iter_mut().zip(cells.share().indices()) {
        *cell = wave(j) * wave(i);
    }
    let initial = cells.exact_sum(&ghosts.owned(&old))?;

    let mut halo = Halo::new(&cells, ghosts, &[&old], options)?;
    for _ in 0..STEPS {
        halo.start(&[&old])?;
        diffuse(&old, &mut new, halo.interior());
        halo.finish(&mut [&mut old])?;
        halo.rim().for_each(|side| diffuse(&old, &mut new, side));
        std::mem::swap(&mut old, &mut new);
    }

    let left = cells.exact_sum(&ghosts.owned(&old))? / initial;
    let exact = (1.0 - 4.0 * RATE * (1.0 - (PI / (CELLS + 1) as f64).cos())).powi(STEPS);
    if world.rank() == 0 {
        let transport = &halo.report().transport;
        println!("{left:.12} of the heat is left over {transport}; the exact share is {exact:.12}");
    }
    if (left - exact).abs() < 1e-11 { Ok(()) } else { Err("the answer is wrong".into()) }
}

fn diffuse(old: &Array2<f64>, new: &mut Array2<f64>, region: Region) {
    for (j, i) in region.indices() {
        let around = old[[j - 1, i]] + old[[j + 1, i]] + old[[j, i - 1]] + old[[j, i + 1]];
        new[[j, i]] = old[[j, i]] + RATE * (around - 4.0 * old[[j, i]]);
    }
}
