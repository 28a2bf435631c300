//! The placements of the rows of a rectangular grid, and their quadrature weights.

use std::f64::consts::{FRAC_PI_2, PI};

use super::Node;

/// How a global grid's rows are placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Latitudes {
    /// At the Gauss nodes.
    Gaussian,
    /// Evenly, with a row on each pole.
    Poles,
    /// Evenly, ending half a spacing from each pole.
    Centred,
    /// Evenly, ending a whole spacing from each pole.
    Interior,
}

impl Latitudes {
    /// Every placement.
    pub const ALL: &[Self] = &[Self::Poles, Self::Centred, Self::Interior, Self::Gaussian];

    /// The latitudes of `nlat` rows in radians, from north to south.
    pub fn values(self, nlat: usize) -> Vec<f64> {
        let northern = |row: usize| match self {
            Self::Gaussian => Node::gaussian(nlat, row).sine.asin(),
            _ => {
                let from_equator = (nlat - 1 - 2 * row) as f64 / self.spacings(nlat).max(1) as f64;
                FRAC_PI_2 * from_equator
            }
        };
        mirrored((0..nlat.div_ceil(2)).map(northern).collect(), nlat, |latitude| -latitude)
    }

    /// The distance of evenly placed rows from the poles, in half spacings.
    pub(crate) fn margin(self) -> usize {
        match self {
            Self::Poles => 0,
            Self::Centred | Self::Gaussian => 1,
            Self::Interior => 2,
        }
    }

    /// How many spacings of evenly placed rows lie between the poles.
    pub(crate) fn spacings(self, nlat: usize) -> usize {
        nlat - 1 + self.margin()
    }

    /// The rows from the north pole to the equator. Evenly placed ones have the weights of
    /// Clenshaw and Curtis, or those of Fejer's first or second rule.
    pub(crate) fn nodes(self, nlat: usize) -> Vec<Node> {
        let rows = 0..nlat.div_ceil(2);
        if self == Self::Gaussian {
            return rows.map(|row| Node::gaussian(nlat, row)).collect();
        }
        // Every angle below is a multiple of half a spacing.
        let n = self.spacings(nlat);
        let turns: Vec<_> = (0..4 * n).map(|part| lanefft::turn(part, 4 * n)).collect();
        let node = |row: usize| {
            let colatitude = 2 * row + self.margin();
            let multiple = |k: usize| turns[k * colatitude % (4 * n)];
            let [sine, cosine] = multiple(1);
            let weight = if self == Self::Interior {
                let terms = (1..n).step_by(2).map(|k| multiple(k)[1] / k as f64);
                2.0 * cosine * terms.sum::<f64>()
            } else {
                let copies = |k: usize| if k == n { 1.0 } else { 2.0 };
                let term = |k: usize| copies(k) * multiple(k)[0] / (k * k - 1) as f64;
                let share = if colatitude == 0 { 0.5 } else { 1.0 };
                share * (1.0 - (2..=n).step_by(2).map(term).sum::<f64>())
            };
            Node { sine: sine.abs(), cosine_square: cosine * cosine, weight: weight / n as f64 }
        };
        rows.map(node).collect()
    }

    /// The colatitude of the first of `nlat` evenly placed rows.
    pub(crate) fn first_colatitude(self, nlat: usize) -> f64 {
        PI * self.margin() as f64 / (2 * self.spacings(nlat)) as f64
    }
}

/// The values of all `nlat` rings, from those of the `northern` ones and the equator.
pub(super) fn mirrored<T: Copy>(mut northern: Vec<T>, nlat: usize, mirror: fn(T) -> T) -> Vec<T> {
    for ring in northern.len()..nlat {
        northern.push(mirror(northern[nlat - 1 - ring]));
    }
    northern
}
