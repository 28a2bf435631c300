//! The finite-volume dynamical core: the shallow water of Lin and Rood (1997), and the hydrostatic
//! core of Lin (2004), which is a stack of such layers.
//!
//! A *small step* is half a step on the C grid, which gives time-centred winds, and then a full one
//! on the D grid. The layers move with the air. After some small steps the tracers follow, and the
//! layers are remapped. Ranks own bands of latitude, and the result has the same bits for any ranks,
//! threads and transport.
//!
//! ```
//! use fvgrid::dycore::{Dycore, Initial, Settings};
//!
//! /// Water at rest, with a hump on the equator.
//! struct Hump;
//!
//! impl Initial for Hump {
//!     fn column(&self, lon: f64, lat: f64) -> f64 {
//!         5000.0 + 100.0 * (lon.cos() * lat.cos()).powi(8)
//!     }
//!
//!     fn wind(&self, _lon: f64, _lat: f64, _pressure: f64) -> [f64; 2] {
//!         [0.0, 0.0]
//!     }
//! }
//!
//! let comm = fvgrid::commlayer::Comm::solo();
//! let mut water = Dycore::new(&comm, Settings::shallow_water(72, 46), &Hump)?;
//! let mass = water.masses()?[0];
//! for _ in 0..10 {
//!     water.step()?;
//! }
//! water.check()?;
//! assert!((water.masses()?[0] / mass - 1.0).abs() < 1e-14);
//! # Ok::<(), fvgrid::Error>(())
//! ```

mod ahead;
mod c_grid;
mod d_grid;
mod diagnostics;
mod exchange;
mod field;
mod filter;
mod flow;
mod fluxes;
mod health;
mod initial;
mod mesh;
mod parabola;
mod plane;
mod pressure;
#[cfg(test)]
mod reference;
mod remap;
mod settings;
mod step;
mod tracers;
mod workers;

use std::fmt;

use commlayer::simd::Cpu;
use commlayer::{Comm, Result};
use ndarray::ArrayViewMut3;

use self::exchange::{Exchange, Halos};
use self::field::Field;
use self::filter::PolarFilter;
use self::health::Fault;
pub use self::initial::Initial;
use self::mesh::Mesh;
pub use self::settings::{Equations, Settings};
use self::workers::Workers;
use crate::{Decomposition, Grid};

/// Shallow water or an atmosphere on a rotating sphere.
pub struct Dycore {
    cells: Decomposition,
    fixed: Fixed,
    state: State,
    work: Work,
    halos: Halos,
    workers: Workers,
    steps: u64,
    fault: Option<Fault>,
}

/// What never changes.
struct Fixed {
    settings: Settings,
    mesh: Mesh,
    filter: PolarFilter,
    /// The Coriolis parameter at centres, and at corners.
    coriolis: Field,
    corner_coriolis: Field,
    surface_geopotential: Field,
}

/// What one step hands to the next.
struct State {
    mass: Field,
    /// T / p^kappa, which is in proportion to the potential temperature.
    theta: Field,
    /// The D grid: u on edges, and v on faces.
    u: Field,
    v: Field,
    /// All levels of the first tracer, then of the second, and so on.
    tracers: Field,
}

/// What the parts of a step hand to each other.
struct Work {
    /// The next values of the state's fields.
    mass: Field,
    theta: Field,
    tracers: Field,
    /// The C grid: u on faces, and v on edges.
    c_winds: [Field; 2],
    /// Of the D grid's winds, without the pressure force.
    tendencies: [Field; 2],
    /// Over a step's small steps: the C grid's two winds, and the two fluxes of air.
    sums: [Field; 4],
}

impl Dycore {
    /// Sets up the model on bands of latitude. Collective: the settings must agree on all ranks.
    pub fn new(comm: &Comm, settings: Settings, initial: &dyn Initial) -> Result<Self> {
        comm.require_same("the dynamical core's settings", &settings)?;
        settings.check(comm.size())?;
        // The rows beyond a pole are mirrored where they are needed, so halos stop at the caps.
        let cells = Decomposition::by_latitude(comm, Grid::channel(settings.nlon, settings.nlat))?;
        let mut number = 0;
        let mut field = |count: usize| {
            number += 1;
            Field::zeros(&cells, count * settings.levels, number)
        };
        let thetas = usize::from(settings.equations == Equations::Hydrostatic);
        let sums = settings.tracers.min(1);
        let mut state = State {
            mass: field(1)?,
            theta: field(thetas)?,
            u: field(1)?,
            v: field(1)?,
            tracers: field(settings.tracers)?,
        };
        let mut work = Work {
            mass: field(1)?,
            theta: field(thetas)?,
            tracers: field(settings.tracers)?,
            c_winds: [field(1)?, field(1)?],
            tendencies: [field(1)?, field(1)?],
            sums: [field(sums)?, field(sums)?, field(sums)?, field(sums)?],
        };
        let mesh = Mesh::new(&settings, Cpu::detect());
        let fixed = Fixed {
            settings,
            filter: PolarFilter::new(&mesh),
            mesh,
            coriolis: Field::zeros(&cells, 1, 0)?,
            corner_coriolis: Field::zeros(&cells, 1, 0)?,
            surface_geopotential: Field::zeros(&cells, 1, 0)?,
        };
        let halos = Halos::new(&cells, settings.options, &mut state, &mut work)?;
        let workers = Workers::new(comm, &settings, &fixed.filter)?;
        let mut model = Self { cells, fixed, state, work, halos, workers, steps: 0, fault: None };
        model.start_from(initial)?;
        Ok(model)
    }

    /// The settings. Not collective.
    pub fn settings(&self) -> &Settings {
        &self.fixed.settings
    }

    /// The steps so far. Not collective.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The bands of latitude, to gather or write the fields with. Not collective.
    pub fn decomposition(&self) -> &Decomposition {
        &self.cells
    }

    /// Lends all that the next step depends on, to save, restore or force it. Collective.
    ///
    /// That is the count of steps, and the rank's own cells of: the mass; T / p^kappa; u on the
    /// southern edges; v on the western faces; and the tracers, one after another. A field that
    /// the model lacks has no levels. The values of a cap's row must stay equal.
    pub fn with_state<R>(
        &mut self,
        visit: impl FnOnce(&mut u64, [ArrayViewMut3<'_, f64>; 5]) -> R,
    ) -> Result<R> {
        let State { mass, theta, u, v, tracers } = &mut self.state;
        let result =
            visit(&mut self.steps, [mass, theta, u, v, tracers].map(|field| field.cells_mut(0)));
        self.refresh()?;
        Ok(result)
    }

    /// Renews all that follows from the state's own cells. Collective.
    fn refresh(&mut self) -> Result<()> {
        let State { mass, theta, u, v, tracers } = &mut self.state;
        for field in [mass, theta, u, v, tracers] {
            field.wrap(field.rows(0));
        }
        self.close_d_grid_caps();
        self.update(Exchange::State)
    }

    /// Collective.
    fn update(&mut self, exchange: Exchange) -> Result<()> {
        self.halos.start(exchange, &mut self.state, &mut self.work)?;
        self.halos.finish(exchange, &mut self.state, &mut self.work)
    }
}

impl fmt::Debug for Dycore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dycore({:?} at step {})", self.fixed.settings, self.steps)
    }
}
