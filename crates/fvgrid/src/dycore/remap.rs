//! Remapping: the layers have moved with the air, and are made equal again.
//!
//! Each layer holds a monotone parabola in pressure (Colella and Woodward 1984). As an interface
//! moves back to its place, what it passes goes from one layer to the other, so nothing is lost.
//! Each lane of a vector is one column.

use bytemuck::cast_slice_mut;
use commlayer::simd::{MAX_LANES, Vector, dispatch};

use super::ahead::Fetcher;
use super::field::{Band, Field};
use super::fluxes::largest;
use super::mesh::Mesh;
use super::plane::{MARGIN, Rows, Scratch};
use crate::transport::loops::Loop;

/// Imagined layers above the top and below the bottom, as thick as the outermost real one.
const BEYOND: usize = 2;

/// The vectors in a [`Layer`] and in a [`Parabola`].
const LAYER: usize = 8;
const PARABOLA: usize = 3;

/// What depends on the thicknesses alone: the layer's own and one over it; how far its top moves
/// down; two weights for its slope; and three for the value at its top.
type Layer<V> = [V; LAYER];

/// A layer's mean, the rise from its top to the mean, and from there to its bottom.
type Parabola<V> = [V; PARABOLA];

/// The scratch that [`remap`] needs.
pub(super) fn scratch_len(nlon: usize, levels: usize, tracers: usize) -> usize {
    let row = levels * nlon.next_multiple_of(MAX_LANES);
    (2 + tracers) * row + (LAYER + PARABOLA) * (levels + 2 * BEYOND) * MAX_LANES
}

/// Writes the `new_mass` of some rows, and remaps their other fields in place.
pub(super) fn remap(
    mesh: &Mesh,
    mass: &Field,
    (rows, [mut new_mass, mut theta, mut tracers, mut u, mut v]): (Rows, [Band; 5]),
    mut scratch: Scratch,
) {
    for j in rows {
        let centres = &mut [&mut theta, &mut tracers];
        remap_row(mesh, mass, (j, 0), j, centres, Some(&mut new_mass), scratch.lend());
        if j > 0 {
            remap_row(mesh, mass, (j - 1, 0), j, &mut [&mut u], None, scratch.lend());
        }
        if j > 0 && j < mesh.last {
            remap_row(mesh, mass, (j, -1), j, &mut [&mut v], None, scratch.lend());
        }
    }
}

/// Remaps row `j` of `fields`, whose points lie midway between its centres and those that start at
/// the row and column `beside`. A second field holds the tracers.
fn remap_row<'a, 'b>(
    mesh: &Mesh,
    mass: &Field,
    beside: (isize, isize),
    j: isize,
    fields: &mut [&'a mut Band<'b>],
    mut new_mass: Option<&'a mut Band<'b>>,
    mut scratch: Scratch,
) {
    let levels = mass.levels();
    // A row is first copied so that each column is contiguous: its thicknesses, then each field.
    let height = levels + fields.iter().map(|field| field.levels()).sum::<usize>();
    let columns = scratch.values(height * mesh.nlon.next_multiple_of(MAX_LANES));
    let [layers, parabolas] =
        [LAYER, PARABOLA].map(|len| scratch.values(len * (levels + 2 * BEYOND) * MAX_LANES));
    dispatch!(mesh.cpu, V => {
        let (over, all) = (Loop::<V>::over(0..mesh.nlon), (levels + 2 * BEYOND) * V::LANES);
        let columns = &mut V::slice_mut(columns)[..height * over.indices().len()];
        let layers: &mut [Layer<V>] = cast_slice_mut(&mut layers[..LAYER * all]);
        let parabolas: &mut [Parabola<V>] = cast_slice_mut(&mut parabolas[..PARABOLA * all]);
        for k in 0..levels {
            let level = mass.level(k);
            let (here, there) = (over.input(level.row(j), 0), over.input(level.from(beside.0, beside.1), 0));
            for i in over.indices() {
                columns[i * height + k] = (here[i] + there[i]) * 0.5;
            }
        }
        let mut place = levels;
        for field in fields.iter_mut() {
            for k in 0..field.levels() {
                for (i, &vector) in over.input(field.level(k).row(j), 0).iter().enumerate() {
                    columns[i * height + place] = vector;
                }
                place += 1;
            }
        }

        let (north, level_bytes) = (mass.level(0).addresses(&(j + 1..j + 2)).start, mass.level_bytes());
        for (i, column) in columns.chunks_exact_mut(height).enumerate() {
            // The same column of the next row is fetched while this one computes.
            let soon = |row: usize| Fetcher::strided(row + 8 * (MARGIN + i * V::LANES), level_bytes);
            let (thicknesses, values) = column.split_at_mut(levels);
            let row = new_mass.as_ref().map_or(north, |new| new.address(0, j));
            let (equal, reach) = measure(thicknesses, layers, soon(row));
            for (index, values) in values.chunks_exact_mut(levels).enumerate() {
                let row = fields[index.min(1)].address(index.saturating_sub(1) * levels, j + 1);
                reconstruct(values, layers, index == 0, parabolas, soon(row));
                exchange(layers, parabolas, equal, reach, values);
            }
            thicknesses.fill(equal);
        }

        let mut place = if new_mass.is_some() { 0 } else { levels };
        for field in new_mass.iter_mut().chain(fields) {
            for k in 0..field.levels() {
                let mut level = field.level(k);
                for (i, vector) in over.output(level.row_mut(j), 0).iter_mut().enumerate() {
                    *vector = columns[i * height + place];
                }
                level.wrap(j);
                place += 1;
            }
        }
    });
}

/// Fills `layers`. Gives the new thickness, and a number of layers that no interface moves past.
#[inline(always)]
fn measure<V: Vector>(thicknesses: &[V], layers: &mut [Layer<V>], mut soon: Fetcher) -> (V, usize) {
    let (levels, one) = (thicknesses.len(), V::splat(1.0));
    let mut total = V::zero();
    for &thickness in thicknesses {
        total = total + thickness;
    }
    let (equal, mut shift, mut excess) = (total / levels as f64, V::zero(), V::zero());
    for (index, layer) in layers.iter_mut().enumerate().skip(1) {
        // The two layers above this one's top, and the two below.
        let at = |offset: usize| (index + offset).saturating_sub(2 + BEYOND).min(levels - 1);
        let (a, b, c, d) =
            (thicknesses[at(0)], thicknesses[at(1)], thicknesses[at(2)], thicknesses[at(3)]);
        let (per_pair, per_all) = (one / (b + c), one / ((a + b) + (c + d)));
        let (upper, lower) = ((a + b) / (b + b + c), (c + d) / (b + c + c));
        let share = c / (b + c + d);
        soon.fetch();
        let moves = (BEYOND + 1..BEYOND + levels).contains(&index);
        shift = if moves { shift + (equal - b) } else { V::zero() };
        excess = excess.max(shift - c).max(-shift - b);
        *layer = [
            c,
            one / c,
            shift,
            share * (c + d + d) * per_pair,
            share * (b + b + c) / (c + d),
            b * per_pair * (c * per_all * 2.0).mul_add(upper - lower, one),
            c * lower * per_all,
            b * upper * per_all,
        ];
    }
    (equal, if largest(excess) > 0.0 { levels } else { 1 })
}

/// `value`, but no further from zero than twice `bound`, and zero if their signs differ.
#[inline(always)]
fn within_twice<V: Vector>(value: V, bound: V) -> V {
    let bound = bound + bound;
    value.max(bound.min(V::zero())).min(bound.max(V::zero()))
}

/// Finds each layer's parabola. The outermost layers keep their slope if the field `extends` beyond
/// them. Otherwise they are flat, so that no new extreme arises.
#[inline(always)]
fn reconstruct<V: Vector>(
    values: &[V],
    layers: &[Layer<V>],
    extends: bool,
    parabolas: &mut [Parabola<V>],
    mut soon: Fetcher,
) {
    let levels = values.len();
    for (parabola, &value) in parabolas[BEYOND..].iter_mut().zip(values) {
        parabola[0] = value;
    }
    let (top, bottom) = (BEYOND, BEYOND + levels - 1);
    for (end, inner, outer) in
        [(top, top + 1, [1, 0]), (bottom, bottom - 1, [bottom + 1, bottom + 2])]
    {
        let (value, thickness) = (parabolas[end][0], layers[end][0]);
        let rise = (value - parabolas[inner][0]) * thickness * 2.0 / (thickness + layers[inner][0]);
        let rise = if extends { rise } else { V::zero() };
        (parabolas[outer[0]][0], parabolas[outer[1]][0]) = (value + rise, value + rise + rise);
    }
    let (mut slope_above, mut top_above) = (V::zero(), V::zero());
    for k in 1..=bottom + 1 {
        let [.., by_upper, by_lower, by_rise, by_slope_above, by_slope] = layers[k];
        let (above, here, below) = (parabolas[k - 1][0], parabolas[k][0], parabolas[k + 1][0]);
        soon.fetch();
        let (upper, lower) = (here - above, below - here);
        let slope =
            within_twice(within_twice(by_upper.mul_add(upper, by_lower * lower), upper), lower);
        // The value at this layer's top, less the mean above, completes the parabola above.
        let down =
            by_rise.mul_add(upper, by_slope.neg_mul_add(slope, by_slope_above * slope_above));
        parabolas[k - 1] = [above, within_twice(top_above, down), within_twice(down, top_above)];
        (slope_above, top_above) = (slope, upper - down);
    }
}

/// Moves each interface, and writes the new means.
#[inline(always)]
fn exchange<V: Vector>(
    layers: &[Layer<V>],
    parabolas: &[Parabola<V>],
    equal: V,
    reach: usize,
    values: &mut [V],
) {
    let (bottom, per_equal) = (BEYOND + values.len() - 1, V::splat(1.0) / equal);
    // How far the layer's top moves down, and the amount that it passes on the way.
    let (mut top_shift, mut top_passed) = (V::zero(), V::zero());
    for (k, value) in (BEYOND..).zip(values) {
        let shift = layers[k + 1][2];
        let (rises, mut left, mut passed) = (shift.less_than(V::zero()), shift.abs(), V::zero());
        for distance in 0..reach {
            let (above, below) =
                (k.saturating_sub(distance).max(BEYOND), (k + 1 + distance).min(bottom));
            let ([mean_above, up_above, down_above], [mean_below, up_below, down_below]) =
                (parabolas[above], parabolas[below]);
            let taken = left.min(V::select(rises, layers[above][0], layers[below][0]));
            let part = taken * V::select(rises, layers[above][1], layers[below][1]);
            // The departures from the mean at the end that the interface enters by, and at the other.
            let (near, far) =
                (V::select(rises, down_above, -up_below), V::select(rises, up_above, -down_below));
            let departure = part.mul_add(far - near, near) * (V::splat(1.0) - part);
            passed = passed + taken * (V::select(rises, mean_above, mean_below) + departure);
            left = left - taken;
        }
        let passed = passed.times_sign(shift);
        let gain = (passed - shift * *value) - (top_passed - top_shift * *value);
        *value = gain.mul_add(per_equal, *value);
        (top_shift, top_passed) = (shift, passed);
    }
}

#[cfg(test)]
mod tests {
    use commlayer::simd::Cpu;

    use super::*;

    /// The means of equal layers, from those of layers of these thicknesses.
    fn remapped(thicknesses: &[f64], means: &[f64], extends: bool) -> Vec<f64> {
        dispatch!(Cpu::SCALAR, V => {
            let splat = |values: &[f64]| values.iter().map(|&x| V::splat(x)).collect::<Vec<_>>();
            let (mut values, idle) = (splat(means), Fetcher::strided(0, 0));
            let mut layers = vec![[V::zero(); LAYER]; means.len() + 2 * BEYOND];
            let mut parabolas = vec![[V::zero(); PARABOLA]; layers.len()];
            let (equal, reach) = measure(&splat(thicknesses), &mut layers, idle);
            reconstruct(&values, &layers, extends, &mut parabolas, idle);
            exchange(&layers, &parabolas, equal, reach, &mut values);
            values.iter().map(|vector| vector.lanes()[1]).collect()
        })
    }

    /// The means of a profile over layers, from its `integral`.
    fn means(thicknesses: &[f64], integral: fn(f64) -> f64) -> Vec<f64> {
        let next = |top: &mut f64, thickness: &f64| {
            *top += thickness;
            Some((integral(*top) - integral(*top - thickness)) / thickness)
        };
        thicknesses.iter().scan(0.0, next).collect()
    }

    #[test]
    fn a_line_is_exact_everywhere_and_a_parabola_inside() {
        let near = [1.2, 0.7, 1.1, 0.9, 1.3, 0.8, 1.1, 0.9, 1.0];
        let far = [0.2, 0.3, 0.1, 3.4, 2.0, 2.5, 0.1, 0.2, 0.2];
        let [line, parabola]: [fn(f64) -> f64; 2] = [|p| p * p, |p| (p + 9.0).powi(3)];
        for (old, integral, exact) in
            [(near, line, 0..9), (far, line, 0..9), (near, parabola, 3..6)]
        {
            let (found, expected) =
                (remapped(&old, &means(&old, integral), true), means(&[1.0; 9], integral));
            assert!(exact.into_iter().all(|k| (found[k] - expected[k]).abs() < 1e-10), "{found:?}");
        }
    }

    #[test]
    fn a_tracer_keeps_its_mass_and_its_range() {
        let mut random = fastrand::Rng::with_seed(5);
        for levels in (2..12).cycle().take(200) {
            let old: Vec<_> = (0..levels).map(|_| 0.01 + random.f64().powi(2)).collect();
            let ratios: Vec<_> =
                (0..levels).map(|_| (3.0 * random.f64() - 1.0).clamp(0.0, 1.0)).collect();
            let (new, equal) =
                (remapped(&old, &ratios, false), old.iter().sum::<f64>() / levels as f64);
            let mass: f64 = old.iter().zip(&ratios).map(|(m, q)| m * q).sum();
            assert!((new.iter().sum::<f64>() * equal - mass).abs() < 1e-13);
            assert!(new.iter().all(|ratio| (-1e-13..1.0 + 1e-13).contains(ratio)), "{new:?}");
        }
    }
}
