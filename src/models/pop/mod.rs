//! The ocean model [`fvgrid::pop`] with its test cases, as a [`Simulation`].

mod basins;
mod checks;
mod globe;
mod topography;

use std::fmt;
use std::sync::Arc;

use commlayer::{Comm, ProcessGrid};
use fvgrid::pop::{self, Diagnostics, Ocean, Settings, Step, Variable};
use fvgrid::{Blocks, Grid};

use self::basins::Basin;
pub use self::checks::Check;
use self::checks::Crossings;
use self::globe::Globe;
pub use self::topography::Topography;
use crate::io::{Description, Field, Horizontal, Levels};
use crate::run::{DAY, Patch, Planet, Record, Simulation, State};
use crate::{Error, Result};

/// The times of so many of the last steps are kept.
const KEPT_STEPS: usize = 4096;

commlayer::choice! {
    /// The basin, the first state and the forcing.
    pub enum Case ("case") {
        /// Level layers over rough ground, which must stay at rest.
        Rest = "rest",
        /// The gravest standing wave of a flat basin.
        Seiche = "seiche",
        /// A wind-driven gyre on a beta plane.
        Gyre = "gyre",
        /// Cold water that runs under warm water when a wall between them is lifted.
        LockExchange = "lock-exchange",
        /// The world ocean on a tripolar grid, under zonal winds.
        Global = "global",
    }
}

impl Case {
    /// The columns, rows and levels at which the case's check holds.
    pub fn default_size(self) -> [usize; 3] {
        match self {
            Self::Rest => [48, 40, 10],
            Self::Seiche => [100, 4, 2],
            Self::Gyre => [64, 64, 2],
            Self::LockExchange => [128, 4, 20],
            Self::Global => [320, 384, 40],
        }
    }

    /// The seconds after which the case's check holds.
    pub fn default_seconds(self) -> f64 {
        match self {
            Self::Rest => 5.0 * DAY,
            Self::Seiche => 0.5 * DAY,
            Self::Gyre => 500.0 * DAY,
            Self::LockExchange => 17.0 * 3600.0,
            Self::Global => 30.0 * DAY,
        }
    }

    /// A stable time step for a `size`.
    pub fn default_step(self, size: [usize; 3], planet: Planet) -> f64 {
        let faster = (planet.gravity / Planet::EARTH.gravity).sqrt().max(1.0);
        Basin::new(self, size)
            .map_or_else(|| Globe::step(size, planet), |basin| basin.step() / faster)
    }

    /// The grid of a `size`.
    pub fn grid(self, size: [usize; 3]) -> Grid {
        Basin::new(self, size).map_or(Grid::tripolar(size[0], size[1]), |basin| basin.grid())
    }
}

enum Shape {
    Basin(Basin),
    Globe(Globe),
}

/// An ocean of one of the [`Case`]s.
pub struct Pop {
    core: pop::Pop,
    case: Case,
    size: [usize; 3],
    shape: Shape,
    description: Description,
    crossings: Crossings,
    times: Vec<Step>,
}

impl Pop {
    /// Collective. `size` has the columns, rows and levels. The gravity is that of `planet`, whose
    /// radius and rotation shape only [`Case::Global`], as `topography` does.
    pub fn new(
        processes: &ProcessGrid,
        (case, size): (Case, [usize; 3]),
        planet: Planet,
        topography: Option<&Topography>,
        mut settings: Settings,
    ) -> Result<Self> {
        settings.gravity = planet.gravity;
        settings.check(case.grid(size))?;
        let shape = Basin::new(case, size)
            .map_or_else(|| Shape::Globe(Globe::new(size, planet, topography)), Shape::Basin);
        let (ocean, horizontal, spacing): (&dyn Ocean, _, _) = match &shape {
            Shape::Basin(basin) => (basin, Horizontal::Plane, basin.spacing()),
            Shape::Globe(globe) => {
                (globe, Horizontal::Curvilinear(Arc::new(globe.curvilinear())), [1.0; 2])
            }
        };
        let core = pop::Pop::new(processes, ocean, settings)?;
        let [x, y] =
            [0, 1].map(|axis| (0..size[axis]).map(move |n| (n as f64 + 0.5) * spacing[axis]));
        let problem = format!("{}x{}x{}", size[0], size[1], size[2]);
        let field = |name, words: &str, units| {
            Field::new(name, words, units).standard(&words.replace(' ', "_")).masked()
        };
        let description = Description {
            title: "A hydrostatic ocean with a free surface".into(),
            origin: case.to_string(),
            planet,
            horizontal,
            levels: Levels::depths(&ocean.thicknesses()),
            fields: vec![
                field("u", "eastward sea water velocity", "m s-1"),
                field("v", "northward sea water velocity", "m s-1"),
                field("temp", "sea water potential temperature", "degC"),
                field("salt", "sea water salinity", "1e-3"),
                field("ssh", "sea surface height above geoid", "m").surface(),
            ],
            ..Description::new("pop", problem, settings.dt, y.collect(), x.collect())
        };
        let (crossings, times) = Default::default();
        Ok(Self { core, case, size, shape, description, crossings, times })
    }

    /// The ocean and its blocks.
    pub fn core(&self) -> &pop::Pop {
        &self.core
    }

    /// What this run's steps took on this rank. A long run keeps only its last few thousand.
    pub fn times(&self) -> &[Step] {
        &self.times
    }

    /// Collective. Measures the ocean, and fails if its heat or salt has changed by more than rounding.
    pub fn verified_diagnostics(&self) -> Result<Diagnostics> {
        let state = self.core.diagnostics()?;
        let allowed = (f64::EPSILON * self.core.steps() as f64).max(1e-12);
        match state.heat_change.abs() <= allowed && state.salt_change.abs() <= allowed {
            true => Ok(state),
            false => Err(Error::Failed(format!(
                "wrong answer: the heat changed by {:.1e} of itself, and the salt by {:.1e}",
                state.heat_change, state.salt_change
            ))),
        }
    }
}

/// Each of this rank's cells: its place in a `[block, lat, lon]` array, and its row and column.
fn cells(blocks: &Blocks) -> impl Iterator<Item = ([usize; 3], [usize; 2])> {
    blocks.own().iter().enumerate().flat_map(|(b, block)| {
        let (south, west) = (block.cells.lat.start, block.cells.lon.start);
        block.cells.indices().map(move |(j, i)| ([b, j - south, i - west], [j, i]))
    })
}

impl Simulation for Pop {
    fn comm(&self) -> &Comm {
        self.core.blocks().comm()
    }

    fn describe(&self) -> Description {
        self.description.clone()
    }

    fn steps(&self) -> u64 {
        self.core.steps()
    }

    fn step(&mut self) -> Result<()> {
        if self.times.len() == KEPT_STEPS {
            self.times.drain(..KEPT_STEPS / 2);
        }
        self.times.push(self.core.step()?);
        if self.case == Case::Seiche { self.watch_seiche() } else { Ok(()) }
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        let (core, patch) = (&self.core, Patch::from(self.core.blocks()));
        let bearings = Vec::from_iter(cells(core.blocks()).map(|(at, [j, i])| match &self.shape {
            Shape::Globe(globe) => (at, globe.bearing(j, i)),
            Shape::Basin(_) => (at, [1.0, 0.0]),
        }));
        for level in 0..self.size[2] {
            if !record.wants_level(level) {
                continue;
            }
            let [mut u, mut v, temp, salt] =
                [Variable::U, Variable::V, Variable::Temperature, Variable::Salinity]
                    .map(|variable| core.level(variable, level));
            for &(at, [cos, sin]) in &bearings {
                (u[at], v[at]) = (cos * u[at] - sin * v[at], sin * u[at] + cos * v[at]);
            }
            for (name, values) in [("u", u), ("v", v), ("temp", temp), ("salt", salt)] {
                record.put_level(name, level, &patch, &values)?;
            }
        }
        record.put("ssh", patch, &core.level(Variable::Surface, 0))
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        let (patch, mut ground) =
            (Patch::from(self.core.blocks()), self.core.sea_levels().to_owned());
        // The ground decides which blocks there are, so a restart can only compare it. The count
        // covers the sea that the checkpoint has in blocks which are now left out.
        let own: f64 = cells(self.core.blocks()).map(|(at, _)| ground[at]).sum();
        let cells = self.comm().reduce(own, |a, b| a + b)?;
        let mut saved_cells = [cells];
        state.numbers(&mut saved_cells)?;
        state.grid(&patch, &mut ground)?;
        self.comm().agree(match saved_cells == [cells] && ground == self.core.sea_levels() {
            true => Ok(()),
            false => Err(Error::Input(
                "restart: the checkpoint has other coasts or depths than this run; give the \
                 topography that it was started with"
                    .into(),
            )),
        })?;
        state.numbers(&mut self.crossings.numbers)?;
        self.core.state().try_for_each(|mut array| state.grid(&patch, &mut array))?;
        if state.is_loading() {
            self.core.resume(state.step())?;
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        Ok(self.core.check().map(drop)?)
    }

    fn verify(&mut self) -> Result<()> {
        self.verified_diagnostics().map(drop)
    }

    fn checksum(&mut self) -> Result<u64> {
        Ok(self.core.checksum()?)
    }
}

impl fmt::Debug for Pop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pop").field("case", &self.case).field("core", &self.core).finish()
    }
}
