//! The state in a form that does not depend on the decomposition.

use super::Model;
use super::state::{SERIES, split, split_mut};
use crate::transform::check_shape;
use crate::{Complex, Error, GRAVITY, Result};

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

    /// An initial state, with the free surface's `height` and the `orography` in metres. All four
    /// must be of one truncation.
    pub fn from_coefficients(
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
            height.iter().zip(&orography).map(|(top, ground)| GRAVITY * (top - ground)).collect();
        let mean_geopotential = geopotential.first().map_or(0.0, |mean| mean.re);
        let current = Prognostic { vorticity, divergence, geopotential };
        let surface_geopotential = orography.into_iter().map(|ground| GRAVITY * ground).collect();
        Ok(Self::new(current.clone(), current, surface_geopotential, mean_geopotential))
    }

    /// In the order of the model's panels.
    fn arrays(&self) -> [&[Complex]; SERIES] {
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
        let held = self.find_level(root, level)?;
        let mut arrays: [Vec<Complex>; SERIES] = Default::default();
        for (index, array) in arrays.iter_mut().enumerate() {
            let mut own = Vec::new();
            for (series, panel) in held.map(|held| self.state.level(held)).into_iter().flatten() {
                own.extend(series.values(split::<SERIES>(series, panel)[index]));
            }
            *array = self.transform.gather_modes(root, level, &own)?.unwrap_or_default();
        }
        let means =
            self.transform.comm().gather(root, held.map(|held| self.means[held]).as_slice())?;
        let [vorticity, divergence, geopotential, z, d, p, surface_geopotential] = arrays;
        Ok(means.and_then(|means| means.concat().pop()).map(|mean_geopotential| LevelState {
            previous: Prognostic { vorticity: z, divergence: d, geopotential: p },
            current: Prognostic { vorticity, divergence, geopotential },
            surface_geopotential,
            mean_geopotential,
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
        let (held, count) =
            (self.find_level(root, level)?, self.transform.problem().coefficients());
        let state = self.transform.on_root(root, state, |state| {
            state
                .arrays()
                .iter()
                .try_for_each(|array| check_shape("state", &[array.len()], &[count]))
        })?;
        let mean = self
            .transform
            .comm()
            .broadcast(root, state.map(|state| state.mean_geopotential).as_slice())?;
        for index in 0..SERIES {
            let own = self.transform.scatter_modes(
                root,
                level,
                state.map(|state| state.arrays()[index]),
            )?;
            let Some(held) = held else { continue };
            self.means[held] = mean[0];
            for (series, panel) in self.state.level(held) {
                let values = own[self.transform.geometry.coefficients(series)].iter().copied();
                series.assign(split_mut::<SERIES>(series, panel)[index], values);
            }
        }
        Ok(())
    }

    /// Collective. A hash of the bits of the whole state, each at its global place. Equal states
    /// give equal hashes on any decomposition.
    pub fn checksum(&mut self) -> Result<u64> {
        let (layout, mut sum) = (self.transform.layout(), 0u64);
        for (held, &level) in layout.levels().iter().enumerate().filter(|_| layout.is_primary()) {
            for (series, panel) in self.state.level(held) {
                let values =
                    panel.chunks_exact(series.size()).flat_map(|values| series.values(values));
                // Adding zero makes -0 into 0.
                let words = values
                    .flat_map(|value| [value.re, value.im])
                    .map(|part| (part + 0.0).to_bits());
                sum = sum.wrapping_add(words.fold(mix(mix(1, level as u64), series.m as u64), mix));
            }
        }
        Ok(self.transform.comm().reduce(sum, u64::wrapping_add)?)
    }

    /// Collective. Checks the arguments, and says where this rank holds `level`, if it does.
    pub(super) fn find_level(&self, root: usize, level: usize) -> Result<Option<usize>> {
        self.transform.comm().require_same("the root and the level", &(root, level))?;
        let problem = self.transform.problem();
        if level >= problem.levels() {
            return Err(Error::Invalid(format!(
                "{problem} has no level {level}; levels count from 0"
            )));
        }
        Ok(self.transform.layout().held(level))
    }
}

/// One round of SplitMix64's finaliser over a running hash.
fn mix(hash: u64, word: u64) -> u64 {
    let mut x = (hash ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
