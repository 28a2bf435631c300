//! Every instruction set that this CPU has, against plain arithmetic.

use super::{Cpu, MAX_LANES, Vector, dispatch, exp, ln};

/// A vector that counts up from `first`.
#[inline(always)]
fn ramp<V: Vector>(first: f64) -> V {
    V::load(&std::array::from_fn::<_, MAX_LANES, _>(|lane| first + lane as f64))
}

#[inline(always)]
fn check<V: Vector>(found: V, expected: impl Fn(usize) -> f64) {
    assert_eq!(found.lanes(), (0..V::LANES).map(expected).collect::<Vec<_>>());
}

#[test]
fn arithmetic_works_lane_by_lane() {
    for cpu in Cpu::available() {
        dispatch!(cpu, V => {
            assert_eq!((V::LANES, align_of::<V>()), (cpu.lanes(), align_of::<f64>()));
            let (a, x, one) = (ramp::<V>(-0.5), |lane| lane as f64 - 0.5, V::splat(1.0));
            check(-(a * 3.0 + a) / 2.0 - one, |i| -2.0 * x(i) - 1.0);
            check(a.mul_add(a, one) + a.neg_mul_add(one, a), |i| x(i) * x(i) + 1.0);
            check(a.min(one) + a.max(-a), |i| x(i).min(1.0) + x(i).abs());
            check(a.abs().sqrt().times_sign(a), |i| x(i).abs().sqrt().copysign(x(i)));
            check(V::select(a.less_than(V::zero()), one, a), |i| if i == 0 { 1.0 } else { x(i) });
            check(a.flush(one), |i| if i < 2 { 0.0 } else { x(i) });
            check(V::load_some(&[7.0]), |i| if i == 0 { 7.0 } else { 0.0 });
            let mut short = [9.0; 2];
            a.store_some(&mut short[..1]);
            assert_eq!(short, [-0.5, 9.0]);
            assert_eq!(V::slice(&[0.0; 17][..]).len(), 16 / V::LANES);
        });
    }
}

#[test]
fn shuffles_move_the_lanes_they_name() {
    for cpu in Cpu::available() {
        dispatch!(cpu, V => {
            let (a, b) = (ramp::<V>(0.0), ramp::<V>(10.0));
            for half in 0..2 {
                check(V::interleave(a, b)[half], |i| (i / 2 * 2 + half + i % 2 * 10) as f64);
                check(V::zip(a, b)[half], |i| ((half * V::LANES + i) / 2 + i % 2 * 10) as f64);
            }
            check(V::predecessors(a, b), |i| if i == 0 { V::LANES - 1 } else { 9 + i } as f64);
            check((a - 2.0).no_larger_than(V::splat(-1.5)), |i| (i as f64 - 2.0).clamp(-1.5, 1.5));
            let mut rows = std::array::from_fn(|row| ramp::<V>(10.0 * row as f64));
            V::transpose(&mut rows);
            for (row, &found) in rows.iter().enumerate().take(V::LANES) {
                check(found, |i| (10 * i + row) as f64);
            }
        });
    }
}

#[test]
fn exp_and_ln_are_as_accurate_as_they_say() {
    let mut random = fastrand::Rng::with_seed(1);
    for cpu in Cpu::available() {
        for round in 0..if cfg!(miri) { 20 } else { 4000 } {
            let x = (2.0 * random.f64() - 1.0) * [1e-3, 1.0, 20.0, 708.0][round % 4];
            let y = x.exp();
            let found =
                dispatch!(cpu, V => [exp(V::splat(x)).lanes()[1], ln(V::splat(y)).lanes()[1]]);
            assert!((found[0] / y - 1.0).abs() < 5e-16, "exp({x}) on {cpu:?}");
            assert!((found[1] / y.ln() - 1.0).abs() < 5e-16, "ln({y}) on {cpu:?}");
        }
    }
}
