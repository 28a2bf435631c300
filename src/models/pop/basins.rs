//! The test cases on a plane, each with an answer in closed form.

use std::f64::consts::PI;

use fvgrid::pop::{Mixing, Ocean};
use fvgrid::{Boundary, Grid};

use super::Case;

/// The strongest stress of the wind on the gyre, in N/m².
pub const GYRE_STRESS: f64 = 0.1;
/// How fast the Coriolis parameter grows northwards, in 1/(m s).
pub const BETA: f64 = 2e-11;
/// The temperatures on the two sides of the lock.
pub const LOCK: [f64; 2] = [5.0, 30.0];

/// A rectangular basin with even cells and levels.
pub struct Basin {
    case: Case,
    size: [usize; 3],
    /// From west to east, in metres.
    pub length: f64,
    pub depth: f64,
}

impl Basin {
    /// `None` for the case on the globe.
    pub fn new(case: Case, size: [usize; 3]) -> Option<Self> {
        let (length, depth) = match case {
            Case::Rest | Case::Seiche => (1e6, 4000.0),
            Case::Gyre => (4e6, 1000.0),
            Case::LockExchange => (64e3, 20.0),
            Case::Global => return None,
        };
        Some(Self { case, size, length, depth })
    }

    /// Whether the flow is the same at every y. The basin is then periodic in y, with square cells.
    fn is_a_slice(&self) -> bool {
        matches!(self.case, Case::Seiche | Case::LockExchange)
    }

    /// The sides of a cell along x and y.
    pub fn spacing(&self) -> [f64; 2] {
        let [columns, rows, _] = self.size;
        [columns, if self.is_a_slice() { columns } else { rows }].map(|n| self.length / n as f64)
    }

    /// A step that is stable, and short enough for the case's check, under Earth's gravity.
    pub fn step(&self) -> f64 {
        let [dx, dy] = self.spacing();
        let narrowest = dx.min(dy);
        match self.case {
            Case::Seiche => 60.0,
            // The water at the front rises by a level in about a minute.
            Case::LockExchange => (narrowest / 16.0).min(600.0 / self.size[2] as f64).min(30.0),
            Case::Gyre => (narrowest.powi(2) / 4e5).min(3000.0),
            _ => (narrowest / 16.0).min(3600.0),
        }
    }
}

impl Ocean for Basin {
    fn grid(&self) -> Grid {
        let ends = if self.is_a_slice() { Boundary::Periodic } else { Boundary::Closed };
        Grid::new(self.size[0], self.size[1], Boundary::Closed, ends)
    }

    fn thicknesses(&self) -> Vec<f64> {
        vec![self.depth / self.size[2] as f64; self.size[2]]
    }

    fn point(&self, [x, y]: [f64; 2]) -> [f64; 3] {
        let [dx, dy] = self.spacing();
        [x * dx, y * dy, 0.0]
    }

    fn depth(&self, row: usize, column: usize) -> f64 {
        if self.case != Case::Rest {
            return self.depth;
        }
        // Hills that break the surface, under steps from each cell to the next.
        let [x, y, _] = self.point([column as f64, row as f64]).map(|at| at / self.length);
        let steps = ((7 * column + 13 * row + column * row) % 11) as f64 / 11.0;
        self.depth * (0.6 + 0.7 * (7.0 * x).sin() * (5.0 * y).sin() - 0.2 * steps).max(0.0)
    }

    fn water(&self, [x, _]: [f64; 2], depth: f64) -> [f64; 2] {
        match self.case {
            Case::Rest => [2.0 + 20.0 * (-depth / 800.0).exp(), 35.0],
            Case::LockExchange => [LOCK[usize::from(2.0 * x > self.size[0] as f64)], 35.0],
            _ => [17.5, 35.0],
        }
    }

    fn mixing(&self, width: f64) -> Mixing {
        match self.case {
            Case::Gyre => Mixing { viscosity: 2e4, vertical_viscosity: 1.0, ..Mixing::default() },
            Case::LockExchange => Mixing {
                viscosity: 0.1 * width,
                diffusivity: 0.05 * width,
                vertical_viscosity: 1e-4,
                vertical_diffusivity: 0.0,
                convective_diffusivity: 0.1,
            },
            _ => Mixing::default(),
        }
    }

    fn surface(&self, [x, _]: [f64; 2]) -> f64 {
        if self.case == Case::Seiche { 0.1 * (PI * x / self.size[0] as f64).cos() } else { 0.0 }
    }

    fn coriolis(&self, place: [f64; 2]) -> f64 {
        if self.is_a_slice() { 0.0 } else { 1e-4 + BETA * self.point(place)[1] }
    }

    fn stress(&self, [_, y]: [f64; 2]) -> [f64; 3] {
        let eastward = -GYRE_STRESS * (PI * y / self.size[1] as f64).cos();
        [if self.case == Case::Gyre { eastward } else { 0.0 }, 0.0, 0.0]
    }
}
