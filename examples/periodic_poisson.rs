//! Solves Poisson's equation in a periodic box, with a distributed FFT.
//!
//! ```text
//! cargo build --release --example periodic_poisson
//! mpirun -n 4 target/release/examples/periodic_poisson
//! ```

use std::f64::consts::TAU;

use commlayer::{ThreadSupport, Universe};
use spectral::fft::{Fft, Settings};

const SHAPE: [usize; 3] = [48, 36, 40];

/// A field of mean zero on a box of side 2 pi, and its Laplacian.
fn exact(index: [usize; 3]) -> (f64, f64) {
    let [x, y, z] = [0, 1, 2].map(|axis| TAU * index[axis] as f64 / SHAPE[axis] as f64);
    let field = x.sin().exp() * (2.0 * y).cos() * (3.0 * z).sin();
    (field, (x.cos().powi(2) - x.sin() - 13.0) * field)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let universe = Universe::init(ThreadSupport::Single)?;
    let comm = universe.world();
    let mut fft = Fft::<f64, 3>::new(&comm, SHAPE, &Settings::default())?;
    let mut field: Vec<f64> = fft.field_layout().indices().map(|index| exact(index).1).collect();
    let mut spectrum = fft.spectrum_zeros()?;

    fft.forward(&field, &mut spectrum)?;
    for (value, [i, j, k]) in spectrum.iter_mut().zip(fft.wavenumbers()) {
        let square = (i * i + j * j + k * k) as f64;
        *value *= if square == 0.0 { 0.0 } else { -1.0 / square };
    }
    fft.inverse(&mut spectrum, &mut field)?;

    let misses = fft.field_layout().indices().zip(&field).map(|(at, found)| found - exact(at).0);
    let miss = comm.reduce(misses.map(|miss| miss * miss).sum::<f64>(), |a, b| a + b)?.sqrt();
    if comm.rank() == 0 {
        println!("the solution misses the exact one by {miss:.1e}");
    }
    if miss < 1e-10 { Ok(()) } else { Err("the answer is wrong".into()) }
}
