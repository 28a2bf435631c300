//! Keeps the tracer within its old range in two dimensions.
//!
//! The limiter makes each direction monotone by itself, but the cross terms of a diagonal flow can
//! still take a cell past the range of its neighbours. So each new row is cut to the range of the
//! three old rows that its air came from, and the mass that this adds or removes is made up within
//! the row.

use commlayer::simd::Vector;

/// Values may leave their range by this share of their size, which is rounding.
const ROUNDING: f64 = 1e-14;

/// The least and the greatest value in each lane.
#[derive(Clone, Copy)]
pub(super) struct Extremes<V>(V, V);

impl<V: Vector> Extremes<V> {
    #[inline(always)]
    pub fn at(value: V) -> Self {
        Self(value, value)
    }

    /// Those of no values.
    #[inline(always)]
    pub fn none() -> Self {
        Self(V::splat(f64::INFINITY), V::splat(f64::NEG_INFINITY))
    }

    #[inline(always)]
    pub fn of(row: &[f64]) -> Self {
        let (whole, rest) = row.split_at(row.len() / V::LANES * V::LANES);
        let mut extremes = Self::none();
        for &values in V::slice(whole) {
            extremes = extremes.with(Self::at(values));
        }
        extremes.with_each(rest)
    }

    #[inline(always)]
    pub fn with(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    #[inline(always)]
    pub fn with_each(mut self, values: &[f64]) -> Self {
        for &value in values {
            self = self.with(Self::at(V::splat(value)));
        }
        self
    }

    /// The extremes over all lanes.
    #[inline(always)]
    fn range(self) -> [f64; 2] {
        let [mut low, mut high] = [self.0.lanes()[0], self.1.lanes()[0]];
        for (&least, &most) in self.0.lanes().iter().zip(self.1.lanes()) {
            low = if least < low { least } else { low };
            high = if most > high { most } else { high };
        }
        [low, high]
    }
}

/// Brings a row of `tracer`, whose extremes are `new`, into the range of `old` and keeps its mass.
///
/// A cell at q takes a share of the excess in proportion to (q - low) (high - q). So it stays in the
/// range, and a flat background at either end stays flat. A row that has too little room for the
/// whole excess is corrected in part.
#[inline(always)]
pub(super) fn restore<V: Vector>(
    old: Extremes<V>,
    new: Extremes<V>,
    air: &[f64],
    tracer: &mut [f64],
) {
    let ([low, high], [least, most]) = (old.range(), new.range());
    let slack = ROUNDING * (low.abs() + high.abs());
    if least >= low - slack && most <= high + slack {
        return;
    }
    let (floor, ceiling) = (V::splat(low), V::splat(high));
    let (mut excess, mut room) = (V::zero(), V::zero());
    let whole = tracer.len() / V::LANES * V::LANES;
    let rest = [(V::load_some(&air[whole..]), V::load_some(&tracer[whole..]))];
    let cells =
        V::slice(&air[..whole]).iter().copied().zip(V::slice(&tracer[..whole]).iter().copied());
    for (mass, ratio) in cells.chain(rest) {
        let cut = ratio.max(floor).min(ceiling);
        excess = mass.mul_add(ratio - cut, excess);
        room = mass.mul_add((cut - floor) * (ceiling - cut), room);
    }
    let (excess, room): (f64, f64) = (excess.lanes().iter().sum(), room.lanes().iter().sum());
    if room < f64::MIN_POSITIVE {
        return;
    }
    let part = (room / (high - low) / excess.abs()).min(1.0);
    let (part, share) = (V::splat(part), V::splat(part * excess / room));
    let (whole, rest) = tracer.split_at_mut(whole);
    for ratio in V::slice_mut(whole) {
        *ratio = corrected(*ratio, [floor, ceiling], part, share);
    }
    corrected(V::load_some(rest), [floor, ceiling], part, share).store_some(rest);
}

#[inline(always)]
fn corrected<V: Vector>(ratio: V, [floor, ceiling]: [V; 2], part: V, share: V) -> V {
    let cut = ratio.max(floor).min(ceiling);
    share.mul_add((cut - floor) * (ceiling - cut), part.mul_add(cut - ratio, ratio))
}
