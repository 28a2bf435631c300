//! The extents of the distribution function.

use std::fmt;
use std::str::FromStr;

/// The points along each axis of the distribution function, written
/// `MODESxRADIALxPITCHxENERGYxORBIT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Toroidal modes, which are the wavenumbers ky.
    pub modes: usize,
    /// Radial wavenumbers kx.
    pub radial: usize,
    /// Pitch angles.
    pub pitch: usize,
    /// Speeds.
    pub energy: usize,
    /// Points in theta, along one turn of the field line.
    pub orbit: usize,
}

/// The name of each axis, with its fewest and its most points.
const LIMITS: [(&str, usize, usize); 5] = [
    ("modes", 1, 4096),
    ("radial", 1, 16384),
    ("pitch", 2, 256),
    ("energy", 2, 256),
    ("orbit", 4, 1024),
];

impl Size {
    /// In the order in which a size is written.
    pub const fn new([modes, radial, pitch, energy, orbit]: [usize; 5]) -> Self {
        Self { modes, radial, pitch, energy, orbit }
    }

    /// The complex values of the distribution function.
    pub fn points(self) -> u64 {
        self.extents().iter().map(|&extent| extent as u64).product()
    }

    fn extents(self) -> [usize; 5] {
        [self.modes, self.radial, self.pitch, self.energy, self.orbit]
    }

    /// The values in a row: one for each theta and kx.
    pub(super) fn row(self) -> usize {
        self.orbit * self.radial
    }

    /// The values of one mode and one speed: a real and an imaginary row for each pitch angle.
    pub(super) fn block(self) -> usize {
        2 * self.pitch * self.row()
    }

    pub(super) fn check(self) -> Result<(), String> {
        for (extent, (name, least, most)) in self.extents().into_iter().zip(LIMITS) {
            if !(least..=most).contains(&extent) {
                return Err(format!(
                    "in {self}, {} must be from {least} to {most}",
                    name.to_uppercase()
                ));
            }
        }
        Ok(())
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split(['x', 'X', '\u{d7}']).map(|part| part.trim().parse().ok());
        let extents = parts.collect::<Option<Vec<usize>>>().and_then(|all| all.try_into().ok());
        let size = Self::new(extents.ok_or_else(|| {
            format!("`{text}` is not MODESxRADIALxPITCHxENERGYxORBIT, such as 16x140x8x8x20")
        })?);
        size.check().map(|()| size)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.extents().map(|extent| extent.to_string()).join("x"))
    }
}

commlayer::serde_as_text!(Size);

commlayer::choice! {
    /// The benchmark problems of GYRO.
    pub enum Benchmark ("shape") {
        /// 16x140x8x8x20.
        B1Std = "b1-std",
        /// 64x400x8x8x20.
        B3Gtc = "b3-gtc",
    }
}

impl Benchmark {
    /// Its size.
    pub const fn size(self) -> Size {
        match self {
            Self::B1Std => Size::new([16, 140, 8, 8, 20]),
            Self::B3Gtc => Size::new([64, 400, 8, 8, 20]),
        }
    }
}
