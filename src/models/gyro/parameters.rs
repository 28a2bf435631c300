//! What is simulated, and the limits on the time step and the ranks.

use commlayer::Shape;

use super::grid::Grid;
use super::{Benchmark, Size};
use crate::{Error, Result};

/// The largest ky of turbulence is one step below this, unless the smallest is given.
const KY_REACH: f64 = 0.8;
/// The times between which the zonal flow is averaged.
pub(super) const ZONAL_TIMES: [f64; 2] = [30.0, 60.0];
/// The Runge-Kutta method makes an oscillation of frequency w grow at the rate w^4 dt^3 / 8. For
/// the fastest drift, streaming removes about this much growth.
const SPURIOUS_GROWTH: f64 = 0.5;
/// The default time step's share of the longest. The rest is room for the turbulent flow.
const STEP_MARGIN: f64 = 0.8;

commlayer::choice! {
    /// The first state, and the terms that act on it.
    pub enum Case ("case") {
        /// All terms, from small noise.
        Turbulence = "turbulence",
        /// One ky, without the nonlinear term or collisions.
        Linear = "linear",
        /// The decay of a zonal flow with kx = 0.05, without gradients or collisions.
        Zonal = "zonal",
    }
}

impl Case {
    /// The default size. Those of `linear` and `zonal` resolve the published results.
    pub const fn size(self) -> Size {
        match self {
            Self::Turbulence => Benchmark::B1Std.size(),
            Self::Linear => Size::new([1, 5, 24, 12, 32]),
            Self::Zonal => Size::new([1, 1, 48, 12, 24]),
        }
    }
}

/// The settings of a [`Gyro`](super::Gyro). Lengths across the field are in ion gyroradii, and
/// times in R/v_t.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameters {
    /// The first state, and the terms that act on it.
    pub case: Case,
    /// The points along each axis.
    pub size: Size,
    /// The one ky of `linear`, or the smallest above zero of `turbulence`.
    pub ky: f64,
    /// The safety factor q.
    pub safety_factor: f64,
    /// The magnetic shear s.
    pub shear: f64,
    /// The inverse aspect ratio r/R.
    pub epsilon: f64,
    /// R/Ln.
    pub density_gradient: f64,
    /// R/LT.
    pub temperature_gradient: f64,
    /// The frequency nu of pitch-angle scattering. Only `turbulence` has collisions.
    pub collisions: f64,
    /// The rate at which `turbulence` damps the highest kx and the highest ky.
    pub damping: f64,
    /// The time step, if not the default for the other settings.
    pub dt: Option<f64>,
}

impl Parameters {
    /// The Cyclone base case.
    pub fn new(case: Case, size: Size) -> Self {
        let only = |applies: bool, value| if applies { value } else { 0.0 };
        Self {
            case,
            size,
            ky: match case {
                Case::Turbulence => KY_REACH / size.modes as f64,
                Case::Linear => 0.3,
                Case::Zonal => 0.0,
            },
            safety_factor: 1.4,
            shear: 0.796,
            epsilon: 0.18,
            density_gradient: only(case != Case::Zonal, 2.22),
            temperature_gradient: only(case != Case::Zonal, 6.92),
            collisions: only(case == Case::Turbulence, 0.01),
            damping: only(case == Case::Turbulence, 1.0),
            dt: None,
        }
    }

    /// The time by which `linear` or `zonal` has its answer. `turbulence` has no such end.
    pub fn duration(&self) -> Option<f64> {
        match self.case {
            Case::Turbulence => None,
            // Below the fastest mode, the growth rate is about proportional to ky.
            Case::Linear => Some(15.0 / self.ky.clamp(0.05, 0.3)),
            Case::Zonal => Some(ZONAL_TIMES[1]),
        }
    }

    /// Checks the settings, and gives the time step.
    pub fn time_step(&self) -> Result<f64> {
        self.check().map_err(Error::Input)?;
        let longest = self.longest_step();
        match self.dt {
            None => Ok(two_digits(STEP_MARGIN * longest)),
            Some(dt) if dt > 0.0 && dt <= longest => Ok(dt),
            Some(dt) => Err(Error::Input(format!(
                "dt: a step of {dt} is not stable for {} at {}; choose one above 0 and at most \
                 {longest}, or leave dt out",
                self.case, self.size
            ))),
        }
    }

    /// Checks that the array can be cut for this process grid. `px` ranks divide the modes, and
    /// `py` the speeds.
    pub fn check_grid(&self, shape: Shape) -> Result<()> {
        let Size { modes, energy, .. } = self.size;
        if shape.px <= modes && shape.py <= energy {
            return Ok(());
        }
        let fits =
            |ranks: &usize| Shape::all(*ranks).iter().any(|s| s.px <= modes && s.py <= energy);
        let ranks = shape.ranks();
        let most = (1..=ranks.min(modes * energy)).rev().find(fits).unwrap_or(1);
        let (cut, way_out) = match most == ranks {
            true => (format!("the process grid {shape}"), "leave process-grid out".into()),
            false => (format!("{ranks} ranks"), format!("use {most}, or a larger size")),
        };
        Err(Error::Input(format!(
            "{} cannot be cut for {cut}: the ranks divide its modes and its energies, so the \
             largest process grid is {modes}x{energy}; {way_out}",
            self.size
        )))
    }

    /// About how many bytes a rank needs on this process grid.
    pub fn memory(&self, shape: Shape) -> u64 {
        let Size { modes, energy, pitch, .. } = self.size;
        let blocks = (modes.div_ceil(shape.px) * energy.div_ceil(shape.py)) as f64;
        let array = 8.0 * blocks * self.size.block() as f64;
        // Three states, the Bessel functions and the moments; then the array of the other layouts,
        // its Bessel functions, and a send and a receive buffer for each of four plans.
        let mut copies = 3.25 + 2.0 / pitch as f64;
        if self.case == Case::Turbulence {
            copies += 2.0 + 8.0 * (1.0 - 1.0 / shape.ranks() as f64);
        }
        (copies * array) as u64
    }

    fn check(&self) -> Result<(), String> {
        let Self { case, size, .. } = *self;
        size.check().map_err(|why| format!("size: {why}"))?;
        let need = match case {
            Case::Turbulence if size.modes < 2 || size.radial < 3 => {
                Some("at least 2 modes and 3 radial points")
            }
            Case::Linear if size.modes != 1 => Some("1 mode"),
            Case::Zonal if size.modes != 1 || size.radial != 1 => Some("1 mode and 1 radial point"),
            _ => None,
        };
        if let Some(need) = need {
            return Err(format!(
                "size: {size} does not suit the case {case}, which needs {need}; its default is {}",
                case.size()
            ));
        }
        let usual = Self::new(case, size);
        for (name, value, least, most, usual) in [
            ("ky", self.ky, 1e-4, 100.0, usual.ky),
            ("safety-factor", self.safety_factor, 0.01, 100.0, usual.safety_factor),
            ("shear", self.shear, -100.0, 100.0, usual.shear),
            ("epsilon", self.epsilon, 0.0, 0.9, usual.epsilon),
            ("density-gradient", self.density_gradient, -1e3, 1e3, usual.density_gradient),
            (
                "temperature-gradient",
                self.temperature_gradient,
                -1e3,
                1e3,
                usual.temperature_gradient,
            ),
            ("collisions", self.collisions, 0.0, 10.0, usual.collisions),
            ("damping", self.damping, 0.0, 1e3, usual.damping),
        ] {
            // The terms that a case lacks are those whose default is zero.
            if usual == 0.0 && value != 0.0 {
                return Err(format!("{name}: the case {case} has none; leave it out"));
            }
            if usual != 0.0 && !(least..=most).contains(&value) {
                return Err(format!("{name}: {value} is not from {least} to {most}"));
            }
        }
        Ok(())
    }

    /// The longest step for which the linear terms are stable.
    pub(super) fn longest_step(&self) -> f64 {
        let grid = Grid::new(self);
        let speed = grid.speeds.iter().copied().fold(0.0, f64::max);
        let mode = self.size.modes - 1;
        let drift = speed * speed * grid.drifts(mode).fold(0.0, |most, at| at.abs().max(most));
        // 1.59 is the largest wavenumber that sixth-order differences see, in units of the grid.
        let streaming = 1.59 * speed / (self.safety_factor * grid.theta_step);
        let mirror = speed * self.size.pitch as f64 * self.epsilon
            / (2.0 * self.safety_factor * (1.0 - self.epsilon));
        let drive = grid.ky[mode] * (self.density_gradient.abs() + self.temperature_gradient.abs());
        let all = drift + streaming + mirror + drive + 2.0 * self.damping + self.collisions;
        let weak = (8.0 * (SPURIOUS_GROWTH + self.damping) / drift.powi(4)).cbrt();
        two_digits(weak.min(1.0 / all))
    }
}

/// Rounds a number below 10 down to two significant digits.
fn two_digits(value: f64) -> f64 {
    let scale = 10_f64.powi(1 - value.log10().floor() as i32);
    (value * scale).floor() / scale
}
