//! The state in a form that does not depend on the decomposition.

use super::Model;
use super::equations::FIELDS;
use crate::{Complex, Error, Result};

/// The coefficients of one time, in the order of [`Problem::index`](crate::Problem::index).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prognostic {
    /// Relative vorticity in 1/s.
    pub vorticity: Vec<Complex>,
    /// Divergence in 1/s.
    pub divergence: Vec<Complex>,
    /// g times the fluid's depth, in m^2/s^2.
    pub geopotential: Vec<Complex>,
}

impl Prognostic {
    /// From its fields, in their order.
    pub fn new(
        vorticity: Vec<Complex>,
        divergence: Vec<Complex>,
        geopotential: Vec<Complex>,
    ) -> Self {
        Self { vorticity, divergence, geopotential }
    }
}

/// All that one level needs to continue with the same bits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LevelState {
    /// One step ago, filtered.
    pub previous: Prognostic,
    /// Now.
    pub current: Prognostic,
    /// g times the orography.
    pub surface_geopotential: Vec<Complex>,
    /// The initial mean of the geopotential, which the implicit terms are taken about.
    pub mean_geopotential: f64,
}

impl LevelState {
    /// From its fields, in their order.
    pub fn new(
        previous: Prognostic,
        current: Prognostic,
        surface_geopotential: Vec<Complex>,
        mean_geopotential: f64,
    ) -> Self {
        Self { previous, current, surface_geopotential, mean_geopotential }
    }

    /// An initial state under this `gravity` in m/s^2, with the free surface's `height` and the
    /// `orography` in metres. All four fields must be of one truncation.
    pub fn with_gravity(
        gravity: f64,
        vorticity: Vec<Complex>,
        divergence: Vec<Complex>,
        height: Vec<Complex>,
        orography: Vec<Complex>,
    ) -> Result<Self> {
        for (name, values) in
            [("divergence", &divergence), ("height", &height), ("orography", &orography)]
        {
            if values.len() != vorticity.len() {
                return Err(Error::Invalid(format!(
                    "`{name}` has {} coefficients and `vorticity` has {}; truncate them alike",
                    values.len(),
                    vorticity.len()
                )));
            }
        }
        let geopotential: Vec<_> =
            height.iter().zip(&orography).map(|(top, ground)| gravity * (top - ground)).collect();
        let mean_geopotential = geopotential.first().map_or(0.0, |mean| mean.re);
        let current = Prognostic { vorticity, divergence, geopotential };
        let surface_geopotential = orography.into_iter().map(|ground| gravity * ground).collect();
        Ok(Self::new(current.clone(), current, surface_geopotential, mean_geopotential))
    }

    /// In the order of the model's fields.
    fn arrays(&self) -> [&[Complex]; FIELDS] {
        let Self { current: a, previous: b, surface_geopotential: surface, .. } = self;
        [
            &a.vorticity,
            &a.divergence,
            &a.geopotential,
            &b.vorticity,
            &b.divergence,
            &b.geopotential,
            surface,
        ]
    }
}

impl Model {
    /// Collective; `root` and `level` must be the same on all ranks. Returns the level's state on
    /// the root.
    pub fn export_level(&mut self, root: usize, level: usize) -> Result<Option<LevelState>> {
        let mut arrays: [Vec<Complex>; FIELDS] = Default::default();
        for (field, array) in arrays.iter_mut().enumerate() {
            let own = self.state.level(field, level).unwrap_or_default();
            *array = self.transform.gather_modes(root, level, &own)?.unwrap_or_default();
        }
        let [vorticity, divergence, geopotential, z, d, p, surface_geopotential] = arrays;
        Ok((self.transform.comm().rank() == root).then(|| LevelState {
            previous: Prognostic { vorticity: z, divergence: d, geopotential: p },
            current: Prognostic { vorticity, divergence, geopotential },
            surface_geopotential,
            mean_geopotential: self.means[level],
        }))
    }

    /// Collective; `root` and `level` must be the same on all ranks. Sets the level to the root's
    /// `state`; other ranks pass `None`. See also [`Self::set_steps`].
    pub fn import_level(
        &mut self,
        root: usize,
        level: usize,
        state: Option<&LevelState>,
    ) -> Result<()> {
        // All fields are sent before any is set, so that a wrong one changes nothing.
        let scatter = |field| {
            self.transform.scatter_modes(root, level, state.map(|state| state.arrays()[field]))
        };
        let fields = (0..FIELDS).map(scatter).collect::<Result<Vec<_>>>()?;
        let mean = state.map(|state| state.mean_geopotential);
        self.means[level] = self.transform.comm().broadcast(root, mean.as_slice())?[0];
        fields
            .iter()
            .enumerate()
            .try_for_each(|(field, own)| self.state.set_level(field, level, own))
    }

    /// Collective. A hash of the bits of the whole state, each at its global place. Equal states
    /// give equal hashes on any decomposition.
    pub fn checksum(&mut self) -> Result<u64> {
        self.state.checksum(&self.transform)
    }
}
