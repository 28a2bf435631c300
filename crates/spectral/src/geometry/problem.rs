//! The size of a job: truncation, levels and grid.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::rings::{MAX_POINTS_PER_SIDE, degree, healpix_lengths, octahedral_lengths};
use super::{Latitudes, Quadrature, Rings};
use crate::{Error, Result};

const MAX_TRUNCATION: usize = 20_000;
const MAX_LEVELS: usize = 100_000;

/// What `nlon` and `nlat` measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Gaussian,
    Octahedral,
    Healpix,
    Regular,
    /// A caller's [`Rings`], which have no name.
    Unnamed {
        points: usize,
        is_regular: bool,
    },
}

/// A triangular truncation, a number of levels and the name of a grid.
///
/// It is written `T42L16`, and `T42` has one level. Another grid than the standard one follows an `@`:
///
/// | Name | Grid |
/// |---|---|
/// | `96x47` | full Gaussian, as longitudes x latitudes |
/// | `O320` | [octahedral](Rings::octahedral) |
/// | `H256` | [HEALPix](Rings::healpix), by nside |
/// | `R144x73` | regular, with the poles if the number of latitudes is odd |
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Problem {
    truncation: usize,
    levels: usize,
    nlon: usize,
    nlat: usize,
    kind: Kind,
}

impl Problem {
    /// A problem on the standard grid, on which products of two fields do not alias.
    ///
    /// Its `nlon` is the smallest multiple of 4 above 3T with no prime factor but 2, 3 and 5,
    /// and `nlat` is half of that.
    pub fn new(truncation: usize, levels: usize) -> Result<Self> {
        if !(1..=MAX_TRUNCATION).contains(&truncation) {
            let limit = format!("from 1 to {MAX_TRUNCATION}, not {truncation}");
            return Err(Error::Invalid(format!("the truncation must be {limit}")));
        }
        if !(1..=MAX_LEVELS).contains(&levels) {
            let limit = format!("from 1 to {MAX_LEVELS}, not {levels}");
            return Err(Error::Invalid(format!("the number of levels must be {limit}")));
        }
        let nlon = standard_nlon(truncation);
        Ok(Self { truncation, levels, nlon, nlat: nlon / 2, kind: Kind::Gaussian })
    }

    /// The same problem on another full Gaussian grid, which needs `nlon` > 2T and `nlat` > T.
    pub fn with_grid(self, nlon: usize, nlat: usize) -> Result<Self> {
        Self { nlon, nlat, kind: Kind::Gaussian, ..self }.checked()
    }

    /// The largest degree, T.
    pub fn truncation(self) -> usize {
        self.truncation
    }

    /// The number of levels.
    pub fn levels(self) -> usize {
        self.levels
    }

    /// The number of longitudes on the longest ring.
    pub fn nlon(self) -> usize {
        self.nlon
    }

    /// The number of latitudes.
    pub fn nlat(self) -> usize {
        self.nlat
    }

    /// The number of points of one level.
    pub fn points(self) -> usize {
        match self.kind {
            Kind::Gaussian | Kind::Regular => self.nlon * self.nlat,
            Kind::Octahedral => self.nlat * (self.nlat + 18),
            Kind::Healpix => 3 * self.nlon * self.nlon / 4,
            Kind::Unnamed { points, .. } => points,
        }
    }

    /// Whether the grid is a full Gaussian one, which the fused pass and the models need.
    pub(crate) fn is_full_gaussian(self) -> bool {
        self.kind == Kind::Gaussian
    }

    /// Whether the grid is HEALPix, on which an analysis takes [iterations](crate::Settings::iterations).
    pub fn is_healpix(self) -> bool {
        self.kind == Kind::Healpix
    }

    /// The grid that it names.
    pub fn rings(self) -> Result<Rings> {
        match self.kind {
            Kind::Gaussian => Rings::gaussian(self.nlon, self.nlat),
            Kind::Healpix => Rings::healpix(self.nlon / 4),
            Kind::Regular => Rings::rectangular(self.even_rows(), self.nlon, self.nlat, 0.0),
            Kind::Octahedral | Kind::Unnamed { .. } => Rings::reduced_gaussian(&self.lengths()?),
        }
    }

    /// The number of complex coefficients of one level, (T + 1)(T + 2) / 2.
    pub fn coefficients(self) -> usize {
        (self.truncation + 1) * (self.truncation + 2) / 2
    }

    /// Where wavenumber `m` and degree `n` stand among all coefficients.
    ///
    /// # Panics
    /// Unless m <= n <= T.
    pub fn index(self, m: usize, n: usize) -> usize {
        assert!(m <= n && n <= self.truncation, "{self} has no wavenumber {m} of degree {n}");
        m * (2 * self.truncation + 1 - m) / 2 + n
    }

    /// The floating-point operations of a PSTSWM step of all levels, by Worley's count.
    ///
    /// He gives 4,129,859 a level at T42 and 24,235,477 at T85. Other sizes get the one sum of a
    /// Legendre term and a Fourier term that has those two values.
    pub fn flops_per_step(self) -> f64 {
        let terms = |nlon: usize, nlat: usize, coefficients: usize| {
            ((nlat * coefficients) as f64, (nlon * nlat) as f64 * (nlon as f64).log2())
        };
        let ((a, b), low) = (terms(128, 64, 946), 4_129_859.0);
        let ((c, d), high) = (terms(256, 128, 3741), 24_235_477.0);
        let (legendre, fourier) = terms(self.nlon, self.nlat, self.coefficients());
        let weighted = legendre * (low * d - high * b) + fourier * (high * a - low * c);
        (weighted / (a * d - b * c)).round() * self.levels as f64
    }

    /// The number of latitudes from a pole to the equator, inclusive.
    pub(crate) fn pairs(self) -> usize {
        self.nlat.div_ceil(2)
    }

    /// Whether the latitudes are evenly spaced.
    pub(crate) fn is_regular(self) -> bool {
        matches!(self.kind, Kind::Regular | Kind::Unnamed { is_regular: true, .. })
    }

    /// The points on each ring. Unlike [`Self::rings`], it is quick at any size.
    pub(crate) fn lengths(self) -> Result<Vec<usize>> {
        match self.kind {
            Kind::Gaussian | Kind::Regular => Ok(vec![self.nlon; self.nlat]),
            Kind::Octahedral => Ok(octahedral_lengths(self.nlat / 2)),
            Kind::Healpix => Ok(healpix_lengths(self.nlon / 4)),
            Kind::Unnamed { .. } => Err(Error::Invalid(format!(
                "{self} does not say what its rings are; pass them to `Transform::on_rings`"
            ))),
        }
    }

    /// The same truncation and levels on `rings`.
    pub(crate) fn on(self, rings: &Rings) -> Self {
        let (points, is_regular) = (rings.lengths().iter().sum(), rings.even_latitudes().is_some());
        let kind = match rings.is_full_gaussian(self.truncation) {
            true => Kind::Gaussian,
            false => Kind::Unnamed { points, is_regular },
        };
        Self { nlon: rings.nlon(), nlat: rings.nlat(), kind, ..self }
    }

    fn even_rows(self) -> Latitudes {
        if self.nlat % 2 == 1 { Latitudes::Poles } else { Latitudes::Centred }
    }

    /// The same problem on the grid with this name, which is in capitals.
    fn with_named_grid(self, name: &str) -> Result<Self> {
        let unknown = || {
            Error::Invalid(format!(
                "'{name}' is not the name of a grid: write 128x64 (Gaussian), O320 (octahedral), \
                 H256 (HEALPix) or R144x73 (regular){}",
                if name.starts_with('N') {
                    "; a classic reduced grid needs its table, by `Rings::reduced_gaussian`"
                } else {
                    ""
                }
            ))
        };
        let number = |digits: &str| match digits.parse::<u32>() {
            Ok(number @ 1..) => Ok(number as usize),
            _ => Err(unknown()),
        };
        let sides = |text: &str| {
            let (nlon, nlat) = text.split_once('X').ok_or_else(unknown)?;
            Ok::<_, Error>((number(nlon)?, number(nlat)?))
        };
        let (kind, (nlon, nlat)) = match name.split_at_checked(1) {
            Some(("O", n)) => (Kind::Octahedral, number(n).map(|n| (16 + 4 * n, 2 * n))?),
            Some(("H", n)) => (Kind::Healpix, number(n).map(|n| (4 * n, 4 * n - 1))?),
            Some(("R", size)) => (Kind::Regular, sides(size)?),
            _ => (Kind::Gaussian, sides(name)?),
        };
        Self { nlon, nlat, kind, ..self }.checked()
    }

    /// Refuses a grid that is too large, or too small for the truncation.
    fn checked(self) -> Result<Self> {
        let (t, name) = (self.truncation, self.grid_name());
        if self.nlon.max(self.nlat) > MAX_POINTS_PER_SIDE {
            return Err(Error::Invalid(format!(
                "the grid {name} is too large: a side has at most {MAX_POINTS_PER_SIDE} points"
            )));
        }
        let gaussian = Quadrature::Exact(Latitudes::Gaussian);
        let (quadrature, least) = match self.kind {
            Kind::Octahedral => (gaussian, format!("O{}", t / 2 + 1)),
            Kind::Healpix => (Quadrature::Healpix, format!("H{}", t / 3 + 1)),
            Kind::Regular => {
                let nlat = (t + 1).next_multiple_of(2);
                (Quadrature::Exact(self.even_rows()), format!("R{}x{nlat}", 2 * t + 1))
            }
            _ => (gaussian, format!("{}x{} points", 2 * t + 1, t + 1)),
        };
        if degree(quadrature, self.nlon, self.nlat) < t {
            return Err(Error::Invalid(format!(
                "the grid {name} cannot hold T{t}: it needs at least {least}"
            )));
        }
        Ok(self)
    }

    fn grid_name(self) -> String {
        let Self { nlon, nlat, .. } = self;
        match self.kind {
            Kind::Gaussian => format!("{nlon}x{nlat}"),
            Kind::Octahedral => format!("O{}", nlat / 2),
            Kind::Healpix => format!("H{}", nlon / 4),
            Kind::Regular => format!("R{nlon}x{nlat}"),
            Kind::Unnamed { points, .. } => format!("({points} points on {nlat} rings)"),
        }
    }
}

fn standard_nlon(truncation: usize) -> usize {
    let mut nlon = (3 * truncation + 1).next_multiple_of(4);
    while !is_smooth(nlon) {
        nlon += 4;
    }
    nlon
}

/// Whether the positive `number` has no prime factor but 2, 3 and 5.
pub(crate) fn is_smooth(mut number: usize) -> bool {
    for factor in [2, 3, 5] {
        while number.is_multiple_of(factor) {
            number /= factor;
        }
    }
    number == 1
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "T{}L{}", self.truncation, self.levels)?;
        if Self::new(self.truncation, self.levels) != Ok(*self) {
            write!(f, "@{}", self.grid_name())?;
        }
        Ok(())
    }
}

impl FromStr for Problem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = || {
            Error::Invalid(format!(
                "'{text}' is not a problem: write the truncation and the levels, as T42L16 or T42"
            ))
        };
        let number = |digits: &str| digits.parse::<usize>().map_err(|_| bad());
        let upper = text.trim().to_ascii_uppercase();
        let body = upper.strip_prefix('T').ok_or_else(bad)?;
        let (size, grid) = body.split_once('@').map_or((body, None), |(s, g)| (s, Some(g)));
        let (truncation, levels) = size.split_once('L').unwrap_or((size, "1"));
        let problem = Self::new(number(truncation)?, number(levels)?)?;
        grid.map_or(Ok(problem), |name| problem.with_named_grid(name))
    }
}

impl TryFrom<String> for Problem {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Problem> for String {
    fn from(problem: Problem) -> Self {
        problem.to_string()
    }
}
