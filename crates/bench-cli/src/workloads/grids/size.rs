//! The `size` of a grid.

use std::fmt;
use std::str::FromStr;

use commlayer::Shape;

/// The most cells along any axis.
const LONGEST: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub nlon: usize,
    pub nlat: usize,
    pub levels: usize,
}

impl Size {
    /// How the help shows it.
    pub const LOOKS: &str = "NLONxNLATxLEVELS";

    pub fn cells(self) -> f64 {
        self.nlon as f64 * self.nlat as f64 * self.levels as f64
    }

    /// The bytes of one level of `f64` on the largest rank: its own cells, and its ghost cells if
    /// they are `[columns, rows]` wide.
    pub fn level_bytes(self, shape: Shape, [columns, rows]: [usize; 2]) -> [f64; 2] {
        let (nlon, nlat) = (self.nlon.div_ceil(shape.px), self.nlat.div_ceil(shape.py));
        let own = nlon as f64 * nlat as f64;
        let all = (nlon + 2 * columns) as f64 * (nlat + 2 * rows) as f64;
        [8.0 * own, 8.0 * (all - own)]
    }
}

commlayer::serde_as_text!(Size);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split(['x', 'X', '\u{d7}']).map(|part| part.trim().parse::<u128>().ok());
        let (nlon, nlat, levels) = match parts.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[nlon, nlat]) => (nlon, nlat, 1),
            Some(&[nlon, nlat, levels]) => (nlon, nlat, levels),
            _ => return Err(format!("`{text}` is not a size such as 144x91x55 or 128x64")),
        };
        if [nlon, nlat, levels].iter().any(|cells| !(1..=LONGEST as u128).contains(cells)) {
            return Err(format!("each extent of `{text}` must be from 1 to {LONGEST}"));
        }
        Ok(Self { nlon: nlon as usize, nlat: nlat as usize, levels: levels as usize })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.nlon, self.nlat, self.levels)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Size;
    use crate::testing::{seeded, typed_text};

    #[test]
    fn levels_may_be_left_out() {
        assert_eq!("128 X 64".parse(), Ok(Size { nlon: 128, nlat: 64, levels: 1 }));
        assert_eq!("144\u{d7}91\u{d7}55".parse(), Ok(Size { nlon: 144, nlat: 91, levels: 55 }));
        for wrong in ["", "128", "128x", "0x4", "4x4x0", "1x2x3x4", "-4x4", "4.5x4", "16777217x1"] {
            assert!(wrong.parse::<Size>().is_err(), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_size_reads_back_as_itself(start in "|8x|8x4x", rest in typed_text()) {
            if let Ok(size) = format!("{start}{rest}").parse::<Size>() {
                prop_assert_eq!(size.to_string().parse(), Ok(size));
            }
        }
    }
}
