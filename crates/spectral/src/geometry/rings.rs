//! A grid as a list of rings.

use std::convert::identity;
use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::latitudes::mirrored;
use super::{Latitudes, Node};
use crate::{Error, Result};

/// The most rings, and the most points on one.
pub(super) const MAX_POINTS_PER_SIDE: usize = 65_536;

/// One circle of latitude with evenly spaced points, for [`Rings::new`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ring {
    /// In radians.
    pub latitude: f64,
    /// The share of the sphere that the whole ring stands for.
    pub weight: f64,
    /// The number of points.
    pub points: usize,
    /// The longitude of the first point, in radians.
    pub first_longitude: f64,
}

/// A rule for the largest wavenumber on a ring of n points. Both are those of ecTrans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cutoff {
    /// (n - 1) / 2, which is all that the ring can hold.
    Linear,
    /// (n - 1) / (2 + cos^2 lat) - 1, rounded down.
    Cubic,
}

/// How analysis integrates over latitude.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quadrature {
    /// Exactly, for rows of this placement.
    Exact(Latitudes),
    /// By HEALPix's equal areas, which iterations improve on.
    Healpix,
    /// By a caller's weights, which iterations improve on.
    Given,
}

/// A global grid: rings of evenly spaced points, from north to south.
///
/// The southern rings mirror the northern ones. A field's values lie ring after ring, and run east
/// on each. Angles are in radians.
///
/// By default a ring takes every wavenumber, and one that it is too short for is aliased. Synthesis
/// then gives the exact value of the series at each point. [`Self::with_cutoff`] and
/// [`Self::with_wavenumbers`] leave such wavenumbers out instead.
#[derive(Clone, Debug, PartialEq)]
pub struct Rings {
    quadrature: Quadrature,
    /// From the north pole to the equator.
    nodes: Vec<Node>,
    latitudes: Vec<f64>,
    sines: Vec<f64>,
    cosines: Vec<f64>,
    weights: Vec<f64>,
    lengths: Vec<usize>,
    first_longitudes: Vec<f64>,
    /// Those of the first of the longest rings.
    longitudes: Vec<f64>,
    wavenumbers: Option<Vec<usize>>,
}

impl Rings {
    /// The full Gaussian grid with `nlon` longitudes and `nlat` latitudes.
    pub fn gaussian(nlon: usize, nlat: usize) -> Result<Self> {
        Self::rectangular(Latitudes::Gaussian, nlon, nlat, 0.0)
    }

    /// A grid of `nlat` rings that each have `nlon` points from `first_longitude` on. With evenly
    /// placed `latitudes`, this is a regular grid.
    pub fn rectangular(
        latitudes: Latitudes,
        nlon: usize,
        nlat: usize,
        first_longitude: f64,
    ) -> Result<Self> {
        check_side("rings", nlat)?;
        if latitudes == Latitudes::Poles && nlat < 3 {
            return invalid(format!("a grid with the poles needs at least 3 rings, not {nlat}"));
        }
        Self::placed(latitudes, vec![nlon; nlat], first_longitude)
    }

    /// The octahedral grid `O`n of the IFS: 2n Gaussian rings, which have 20 points at each pole and
    /// 4 more with each step towards the equator.
    pub fn octahedral(n: usize) -> Result<Self> {
        check_side("rings", n.saturating_mul(2))?;
        Self::reduced_gaussian(&octahedral_lengths(n))
    }

    /// Gaussian rings with these numbers of points, from north to south. GRIB calls the list `pl`.
    /// The classic reduced grids, such as ERA5's N320, are of this kind.
    pub fn reduced_gaussian(lengths: &[usize]) -> Result<Self> {
        check_side("rings", lengths.len())?;
        Self::placed(Latitudes::Gaussian, lengths.to_vec(), 0.0)
    }

    /// HEALPix with 12 `nside`^2 points, in ring order.
    pub fn healpix(nside: usize) -> Result<Self> {
        check_side("points on a ring", nside.saturating_mul(4))?;
        let (lengths, side) = (healpix_lengths(nside), nside as f64);
        let node = |ring: usize| {
            let depth = match ring < nside {
                true => (ring * ring) as f64 / (3.0 * side * side),
                false => (2 * ring - nside) as f64 / (3.0 * side),
            };
            let weight = lengths[ring - 1] as f64 / (12.0 * side * side);
            Node { sine: 1.0 - depth, cosine_square: depth * (2.0 - depth), weight }
        };
        let first = |ring: usize| match ring < nside || (ring - nside).is_multiple_of(2) {
            true => PI / lengths[ring - 1] as f64,
            false => 0.0,
        };
        let nodes: Vec<_> = (1..=2 * nside).map(node).collect();
        let latitude = |node: &Node| node.sine.atan2(node.cosine_square.sqrt());
        let latitudes = mirrored(nodes.iter().map(latitude).collect(), lengths.len(), |lat| -lat);
        let firsts = mirrored((1..=2 * nside).map(first).collect(), lengths.len(), identity);
        Self::from_parts(Quadrature::Healpix, nodes, latitudes, lengths, firsts)
    }

    /// Any rings, from north to south. Their weights should add up to 1. Analysis refines its result
    /// by [iterations](crate::Settings::iterations), as it does on HEALPix.
    pub fn new(rings: &[Ring]) -> Result<Self> {
        check_side("rings", rings.len())?;
        for (index, (ring, mirror)) in rings.iter().zip(rings.iter().rev()).enumerate() {
            let descends = index == 0 || ring.latitude < rings[index - 1].latitude;
            if !(descends && ring.latitude.abs() <= FRAC_PI_2 && ring.weight.is_finite()) {
                return invalid(format!(
                    "ring {index} has the latitude {} and the weight {}; give finite weights, and \
                     latitudes in radians from north to south",
                    ring.latitude, ring.weight
                ));
            }
            if (ring.latitude + mirror.latitude).abs().max((ring.weight - mirror.weight).abs())
                > 1e-12
            {
                return Err(unmirrored("latitude or weight", index));
            }
        }
        let node = |ring: &Ring| {
            let (sine, cosine) = ring.latitude.sin_cos();
            let cosine_square = if ring.latitude == FRAC_PI_2 { 0.0 } else { cosine * cosine };
            Node { sine: sine.abs(), cosine_square, weight: ring.weight }
        };
        Self::from_parts(
            Quadrature::Given,
            rings[..rings.len().div_ceil(2)].iter().map(node).collect(),
            rings.iter().map(|ring| ring.latitude).collect(),
            rings.iter().map(|ring| ring.points).collect(),
            rings.iter().map(|ring| ring.first_longitude).collect(),
        )
    }

    fn placed(kind: Latitudes, lengths: Vec<usize>, first_longitude: f64) -> Result<Self> {
        let nlat = lengths.len();
        let nodes = kind.nodes(nlat);
        let latitudes = match kind {
            Latitudes::Gaussian => {
                mirrored(nodes.iter().map(|node| node.sine.asin()).collect(), nlat, |lat| -lat)
            }
            _ => kind.values(nlat),
        };
        let firsts = vec![first_longitude; nlat];
        Self::from_parts(Quadrature::Exact(kind), nodes, latitudes, lengths, firsts)
    }

    fn from_parts(
        quadrature: Quadrature,
        nodes: Vec<Node>,
        latitudes: Vec<f64>,
        lengths: Vec<usize>,
        first_longitudes: Vec<f64>,
    ) -> Result<Self> {
        lengths.iter().try_for_each(|&points| check_side("points on a ring", points))?;
        if !first_longitudes.iter().all(|longitude| longitude.is_finite()) {
            return invalid("the first longitude is not a number".into());
        }
        check_mirrored("number of points", &lengths)?;
        check_mirrored("first longitude", &first_longitudes)?;
        let all = |of: fn(&Node) -> f64, mirror| {
            mirrored(nodes.iter().map(of).collect(), lengths.len(), mirror)
        };
        let mut rings = Self {
            quadrature,
            latitudes,
            sines: all(|node| node.sine, |sine| -sine),
            cosines: all(|node| node.cosine_square.sqrt(), identity),
            weights: all(|node| node.weight, identity),
            nodes,
            lengths,
            first_longitudes,
            longitudes: Vec::new(),
            wavenumbers: None,
        };
        let longest = (0..rings.nlat()).rev().max_by_key(|&ring| rings.lengths[ring]).unwrap_or(0);
        rings.longitudes =
            (0..rings.lengths[longest]).map(|point| rings.longitude(longest, point)).collect();
        Ok(rings)
    }

    /// The same grid, on whose rings the wavenumbers beyond `cutoff` are left out.
    pub fn with_cutoff(mut self, cutoff: Cutoff) -> Self {
        let largest = |(&points, cosine): (&usize, &f64)| match cutoff {
            Cutoff::Linear => (points - 1) / 2,
            Cutoff::Cubic => {
                (((points - 1) as f64 / (2.0 + cosine * cosine)) as usize).saturating_sub(1)
            }
        };
        self.wavenumbers = Some(self.lengths.iter().zip(&self.cosines).map(largest).collect());
        self
    }

    /// The same grid with the `largest` wavenumber of each ring, from north to south. Those beyond
    /// it are left out. A ring of n points can hold the wavenumbers up to (n - 1) / 2.
    pub fn with_wavenumbers(mut self, largest: &[usize]) -> Result<Self> {
        if largest.len() != self.nlat() {
            let (given, nlat) = (largest.len(), self.nlat());
            return invalid(format!("{given} wavenumbers were given for {nlat} rings"));
        }
        for (ring, (&m, &points)) in largest.iter().zip(&self.lengths).enumerate() {
            if m > (points - 1) / 2 {
                return invalid(format!(
                    "ring {ring} is too short for wavenumber {m}: its {points} points hold the \
                     wavenumbers up to {}; lower it, or give no wavenumbers to have them aliased",
                    (points - 1) / 2
                ));
            }
        }
        check_mirrored("largest wavenumber", largest)?;
        self.wavenumbers = Some(largest.to_vec());
        Ok(self)
    }

    /// The number of points on the longest ring.
    pub fn nlon(&self) -> usize {
        self.longitudes.len()
    }

    /// The number of rings.
    pub fn nlat(&self) -> usize {
        self.latitudes.len()
    }

    /// The number of points on each ring.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// The last two axes of a whole field: `[nlat, nlon]` if all rings have one length, and
    /// `[1, points]` otherwise.
    pub fn shape(&self) -> [usize; 2] {
        match self.is_rectangular() {
            true => [self.nlat(), self.nlon()],
            false => [1, self.lengths.iter().sum()],
        }
    }

    /// The longitudes of the longest ring. On a full Gaussian or regular grid, all rings have them.
    pub fn longitudes(&self) -> &[f64] {
        &self.longitudes
    }

    /// The longitude of a point of a ring.
    ///
    /// # Panics
    /// If there is no such ring.
    pub fn longitude(&self, ring: usize, point: usize) -> f64 {
        self.first_longitudes[ring] + TAU * point as f64 / self.lengths[ring] as f64
    }

    /// The `[longitude, latitude]` of every point, in the order of a field's values.
    pub fn points(&self) -> impl Iterator<Item = [f64; 2]> + '_ {
        (0..self.nlat()).flat_map(move |ring| {
            let place = move |point| [self.longitude(ring, point), self.latitudes[ring]];
            (0..self.lengths[ring]).map(place)
        })
    }

    /// The latitude of each ring, descending.
    pub fn latitudes(&self) -> &[f64] {
        &self.latitudes
    }

    /// The sine of each latitude.
    pub fn sines(&self) -> &[f64] {
        &self.sines
    }

    /// The cosine of each latitude.
    pub fn cosines(&self) -> &[f64] {
        &self.cosines
    }

    /// The share of the sphere that each ring stands for. They add up to 1.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The highest truncation that a field on this grid can be analysed to.
    pub fn degree(&self) -> usize {
        degree(self.quadrature, self.nlon(), self.nlat())
    }

    /// A hash by which ranks tell that they have the same grid. It leaves out what their maths
    /// libraries may round differently.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.lengths, &self.wavenumbers, self.to_string()).hash(&mut hasher);
        let angles = self.latitudes.iter().chain(&self.first_longitudes);
        angles.for_each(|&angle| (angle as f32).to_bits().hash(&mut hasher));
        hasher.finish()
    }

    pub(crate) fn quadrature(&self) -> Quadrature {
        self.quadrature
    }

    /// The placement of the rings, if they are evenly spaced.
    pub(crate) fn even_latitudes(&self) -> Option<Latitudes> {
        match self.quadrature {
            Quadrature::Exact(kind) if kind != Latitudes::Gaussian => Some(kind),
            _ => None,
        }
    }

    /// The rings from the north pole to the equator.
    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The largest wavenumber of a ring, if higher ones are left out.
    pub(crate) fn wavenumber(&self, ring: usize) -> Option<usize> {
        self.wavenumbers.as_ref().map(|largest| largest[ring])
    }

    pub(crate) fn is_rectangular(&self) -> bool {
        self.lengths.iter().all(|&points| points == self.nlon())
    }

    /// Whether it is a full Gaussian grid from longitude 0, whose rings hold all of a truncation.
    pub(crate) fn is_full_gaussian(&self, truncation: usize) -> bool {
        self.quadrature == Quadrature::Exact(Latitudes::Gaussian)
            && self.is_rectangular()
            && self.first_longitudes[0] == 0.0
            && truncation <= self.degree()
            && self.wavenumbers.iter().flatten().all(|&largest| largest >= truncation)
    }
}

impl fmt::Display for Rings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (nlon, nlat) = (self.nlon(), self.nlat());
        let kind = match self.quadrature {
            Quadrature::Healpix => return write!(f, "H{} HEALPix", nlon / 4),
            Quadrature::Given => return write!(f, "{nlat} rings of up to {nlon} points"),
            _ if self.lengths == octahedral_lengths(nlat / 2) && nlat > 2 => {
                return write!(f, "O{} octahedral", nlat / 2);
            }
            _ if !self.is_rectangular() => return write!(f, "N{} reduced Gaussian", nlat / 2),
            Quadrature::Exact(Latitudes::Gaussian) => "Gaussian",
            Quadrature::Exact(Latitudes::Poles) => "regular with the poles",
            Quadrature::Exact(_) => "regular without the poles",
        };
        write!(f, "{nlon}x{nlat} {kind}")
    }
}

/// The highest degree that `nlat` rings of up to `nlon` points resolve.
pub(super) fn degree(quadrature: Quadrature, nlon: usize, nlat: usize) -> usize {
    let rows = match quadrature {
        Quadrature::Healpix => return (3 * nlon / 4).saturating_sub(1),
        Quadrature::Exact(Latitudes::Poles) => nlat.saturating_sub(2),
        _ => nlat.saturating_sub(1),
    };
    rows.min(nlon.saturating_sub(1) / 2)
}

pub(super) fn octahedral_lengths(n: usize) -> Vec<usize> {
    mirrored((0..n).map(|ring| 20 + 4 * ring).collect(), 2 * n, identity)
}

pub(super) fn healpix_lengths(nside: usize) -> Vec<usize> {
    mirrored((1..=2 * nside).map(|ring| 4 * ring.min(nside)).collect(), 4 * nside - 1, identity)
}

fn invalid<T>(why: String) -> Result<T> {
    Err(Error::Invalid(why))
}

fn check_side(what: &str, count: usize) -> Result<()> {
    if (1..=MAX_POINTS_PER_SIDE).contains(&count) {
        return Ok(());
    }
    invalid(format!("a grid has from 1 to {MAX_POINTS_PER_SIDE} {what}, not {count}"))
}

fn check_mirrored<T: PartialEq>(what: &str, values: &[T]) -> Result<()> {
    let differs = values.iter().zip(values.iter().rev()).position(|(north, south)| north != south);
    differs.map_or(Ok(()), |ring| Err(unmirrored(what, ring)))
}

fn unmirrored(what: &str, ring: usize) -> Error {
    Error::Invalid(format!(
        "ring {ring} from the north and ring {ring} from the south differ in their {what}; list \
         the rings of both hemispheres, which must mirror each other"
    ))
}
