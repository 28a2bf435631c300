//! Diffuses a spherical harmonic on the cubed sphere, and checks its rate of decay.
//!
//! ```text
//! cargo build --release --example cubed_sphere
//! mpirun -n 4 target/release/examples/cubed_sphere
//! ```

use fvgrid::commlayer::{Mapping, Options, ProcessGrid, Shape, ThreadSupport, Universe};
use fvgrid::ndarray::{Array4, s};
use fvgrid::{Blocks, Ghosts, Mosaic, Position};

/// The cells along an edge of the cube.
const CELLS: usize = 24;
const STEPS: u32 = 400;
/// The diffusivity times the time step, on a sphere of radius 1.
const DT: f64 = 2e-4;

type Point = [f64; 3];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let universe = Universe::init(ThreadSupport::Funneled)?;
    let comm = universe.world();
    let processes = ProcessGrid::new(&comm, Shape::new(1, comm.size()), Mapping::Row)?;
    let blocks = Blocks::balanced(&processes, Mosaic::cubed_sphere(CELLS)?, [12, 12], |_| 1)?;
    let (ghosts, centres) = (Ghosts::all(1).with_corners(), blocks.at(Position::Centre));

    // A halo update tells each cell where its neighbours lie, also those on other faces. Three cells
    // meet at a corner of the cube, so one ghost cell there keeps its NaN.
    let mut points = blocks.filled(3, ghosts, f64::NAN)?;
    let mut cells = Vec::new();
    for (b, block) in blocks.own().iter().enumerate() {
        for (row, column) in block.cells.indices() {
            let [x, y] = [column, row].map(|index| (index as f64 + 0.5) / CELLS as f64);
            let (j, i) = (row + 1 - block.cells.lat.start, column + 1 - block.cells.lon.start);
            let point = Mosaic::cube_point(block.tile, x, y);
            points.slice_mut(s![.., b, j, i]).assign(&ndarray::aview1(&point));
            cells.push([b, j, i]);
        }
    }
    let plan = |field: &Array4<f64>| {
        blocks.halo(ghosts).scalar(field, Position::Centre).plan(Options::default())
    };
    plan(&points)?.update(&mut [&mut points])?;
    let stencils = Vec::from_iter(cells.iter().map(|&cell| stencil(&points, cell)));

    // A harmonic of degree n = 2 decays at the rate n (n + 1).
    let mut old = blocks.filled(1, ghosts, 0.0)?;
    for &[b, j, i] in &cells {
        let [x, y, z] = [0, 1, 2].map(|axis| points[[axis, b, j, i]]);
        old[[0, b, j, i]] = x * y + 2.0 * y * z + z * z - x * x;
    }
    let size = |field: &Array4<f64>| centres.exact_sum(&ghosts.owned(field).mapv(|h| h * h));
    let (first, mut halo, mut new) = (size(&old)?, plan(&old)?, old.clone());
    for _ in 0..STEPS {
        halo.update(&mut [&mut old])?;
        for (&[b, j, i], weights) in cells.iter().zip(&stencils) {
            let (here, near) =
                (old[[0, b, j, i]], old.slice(s![0, b, j - 1..=j + 1, i - 1..=i + 1]));
            let terms = near.iter().zip(weights).map(|(there, weight)| weight * (there - here));
            new[[0, b, j, i]] = here + DT * terms.sum::<f64>();
        }
        std::mem::swap(&mut old, &mut new);
    }

    let rate = (first / size(&old)?).ln() / (2.0 * DT * f64::from(STEPS));
    if comm.rank() == 0 {
        println!("the harmonic decays at the rate {rate:.4}; the exact rate is 6");
    }
    if (rate / 6.0 - 1.0).abs() < 0.005 { Ok(()) } else { Err("the rate is wrong".into()) }
}

/// The Laplacian's weights of the 3x3 cells around one, by linear finite elements on the triangles
/// between their centres. Those need no right angles, so the bends at the cube's edges do no harm.
fn stencil(points: &Array4<f64>, [b, j, i]: [usize; 3]) -> [f64; 9] {
    let towards = |n: usize| -> Point {
        [0, 1, 2]
            .map(|axis| points[[axis, b, j + n / 3 - 1, i + n % 3 - 1]] - points[[axis, b, j, i]])
    };
    let dot = |p: Point, q: Point| p[0] * q[0] + p[1] * q[1] + p[2] * q[2];
    let (mut weights, mut area) = ([0.0; 9], 0.0);
    for [side, diagonal, other] in [[1, 0, 3], [1, 2, 5], [7, 6, 3], [7, 8, 5]] {
        // A square of centres is cut along both of its diagonals, and each cut counts half.
        let triangles: &[_] = match towards(diagonal)[0].is_nan() {
            true => &[(side, other, 1.0)],
            false => &[(side, other, 0.5), (side, diagonal, 0.5), (other, diagonal, 0.5)],
        };
        for &(m, n, share) in triangles {
            let (p, q) = (towards(m), towards(n));
            let twice_area = (dot(p, p) * dot(q, q) - dot(p, q).powi(2)).sqrt();
            weights[m] += share * (dot(q, q) - dot(p, q)) / (2.0 * twice_area);
            weights[n] += share * (dot(p, p) - dot(p, q)) / (2.0 * twice_area);
            area += share * twice_area / 6.0;
        }
    }
    weights.map(|weight| weight / area)
}
