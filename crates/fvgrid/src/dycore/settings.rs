//! The grid, the time step and the planet.

use commlayer::{Error, Options, Overlap, Result};

use super::field::GHOST_ROWS;
use super::plane::{MARGIN, stride};

/// What the layers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Equations {
    /// One layer of water with a free surface. Its mass is its depth in metres.
    ShallowWater,
    /// Layers of dry air, the first at the top. A layer's mass is its thickness in pascals.
    Hydrostatic,
}

/// The settings of a [`Dycore`](super::Dycore), in SI units.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Shallow water, or an atmosphere.
    pub equations: Equations,
    /// Cells along longitude: an even number, at least 8.
    pub nlon: usize,
    /// Cells along latitude, with the two polar caps: at least three for each rank.
    pub nlat: usize,
    /// Layers: one of shallow water, or at least two of air.
    pub levels: usize,
    /// The number of passive tracers.
    pub tracers: usize,
    /// The length of a step. The tracers are moved and the layers remapped once in each.
    pub dt: f64,
    /// The small steps in a step, which must be short enough for gravity waves.
    pub split: usize,
    /// The strength of the divergence damping, as a diffusivity in cell areas per small step.
    pub damping: f64,
    /// The planet's radius.
    pub radius: f64,
    /// The planet's rate of rotation.
    pub rotation: f64,
    /// The acceleration of gravity.
    pub gravity: f64,
    /// The air's specific gas constant.
    pub gas_constant: f64,
    /// The air's specific heat at constant pressure.
    pub heat_capacity: f64,
    /// The pressure at the top of the first layer.
    pub top_pressure: f64,
    /// How to communicate. With [`Overlap::Compute`], ghost rows travel while the interior is stepped.
    pub options: Options,
}

/// The damping above which the shortest waves grow.
const MOST_DAMPING: f64 = 0.125;

impl Settings {
    /// Shallow water on the Earth, with no tracer, and one small step in a step. Not collective.
    pub fn shallow_water(nlon: usize, nlat: usize) -> Self {
        let layers = Self::hydrostatic(nlon, nlat, 1);
        Self {
            equations: Equations::ShallowWater,
            tracers: 0,
            dt: layers.small_step(),
            split: 1,
            ..layers
        }
    }

    /// The Earth's atmosphere, with one tracer, and four small steps in a step. A small step is
    /// 450 s at 144x91, and shrinks with the cells. Not collective.
    pub fn hydrostatic(nlon: usize, nlat: usize, levels: usize) -> Self {
        let fineness = (nlon as f64 / 144.0).max(nlat.saturating_sub(1) as f64 / 90.0);
        Self {
            equations: Equations::Hydrostatic,
            nlon,
            nlat,
            levels,
            tracers: 1,
            dt: 4.0 * 450.0 / fineness,
            split: 4,
            damping: 1.0 / 128.0,
            radius: 6.371_22e6,
            rotation: 7.292e-5,
            gravity: 9.806_16,
            gas_constant: 287.0,
            heat_capacity: 1004.5,
            top_pressure: 200.0,
            options: Options::default().with_overlap(Overlap::Compute),
        }
    }

    /// The length of a small step. Not collective.
    pub fn small_step(&self) -> f64 {
        self.dt / self.split as f64
    }

    /// Refuses settings that this many `ranks` could not run. Not collective.
    pub fn check(&self, ranks: usize) -> Result<()> {
        let Self { nlon, nlat, levels, .. } = *self;
        let positive = [
            ("dt", self.dt),
            ("radius", self.radius),
            ("gravity", self.gravity),
            ("gas_constant", self.gas_constant),
            ("heat_capacity", self.heat_capacity),
            ("top_pressure", self.top_pressure),
        ];
        let fault = if nlon < MARGIN || nlon % 2 == 1 || nlat <= GHOST_ROWS {
            format!(
                "a grid of {nlon}x{nlat} cannot be used: it needs an even number of longitudes, \
                 at least {MARGIN}, and at least {} latitudes",
                GHOST_ROWS + 1
            )
        } else if self.equations == Equations::ShallowWater && levels != 1 {
            format!("shallow water has one level, not {levels}")
        } else if self.equations == Equations::Hydrostatic && levels < 2 {
            format!("an atmosphere needs at least 2 levels, not {levels}")
        } else if nlat / GHOST_ROWS < ranks {
            format!(
                "{nlat} rows are too few for {ranks} ranks, as each needs {GHOST_ROWS}; use at most \
                 {} ranks with more threads, or a larger grid",
                nlat / GHOST_ROWS
            )
        } else if self.split == 0 {
            "split must be at least 1".into()
        } else if let Some((name, value)) =
            positive.iter().find(|(_, x)| !(x.is_finite() && *x > 0.0))
        {
            format!("{name} must be a positive number, not {value}")
        } else if !self.rotation.is_finite() {
            format!("rotation must be a finite number, not {}", self.rotation)
        } else if !(0.0..=MOST_DAMPING).contains(&self.damping) {
            format!("damping must be from 0 to {MOST_DAMPING}, not {}", self.damping)
        } else if self.bytes(1) >= isize::MAX as u64 {
            format!(
                "no machine can hold {nlon}x{nlat}x{levels} cells with {} tracers",
                self.tracers
            )
        } else {
            return crate::Grid::channel(nlon, nlat).check();
        };
        Err(Error::Invalid(fault))
    }

    /// About how much memory the fields take on each of this many `ranks`. Not collective.
    pub fn bytes(&self, ranks: usize) -> u64 {
        let for_tracers = if self.tracers > 0 { 4.0 + 2.0 * self.tracers as f64 } else { 0.0 };
        let rows = self.nlat.div_ceil(ranks.max(1)) as f64 + 2.0 * GHOST_ROWS as f64;
        let row = 8.0 * stride(self.nlon.min(usize::MAX / 2)) as f64;
        (((10.0 + for_tracers) * self.levels as f64 + 3.0) * rows * row) as u64
    }

    pub(super) fn kappa(&self) -> f64 {
        self.gas_constant / self.heat_capacity
    }
}
