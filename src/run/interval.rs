//! When something that recurs in model time falls due.

/// How many multiples of `every` seconds `step` has reached, forgiving rounding.
fn passed(step: u64, dt: f64, every: f64) -> f64 {
    (step as f64 * dt / every + 1e-9).floor()
}

/// Whether `step` is the first to reach a new multiple of `every` seconds.
pub fn record_due(step: u64, dt: f64, every: f64) -> bool {
    step > 0 && passed(step, dt, every) > passed(step - 1, dt, every)
}

/// How many steps may follow `step` before [`record_due`] must be asked: at least one.
pub fn steps_until_due(step: u64, dt: f64, every: f64) -> u64 {
    // Rounding down may stop one step early, and never late.
    let due = (passed(step, dt, every) + 1.0 - 1e-9) * every / dt;
    ((due + 0.5) as u64).saturating_sub(step).max(1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn nothing_due_is_stepped_over(step in 0..1u64 << 30, dt in 1..5000u32, every in 1..90_000u32) {
            let (dt, every) = (f64::from(dt) / 10.0, f64::from(every) / 10.0);
            let stop = step + steps_until_due(step, dt, every);
            prop_assert!(!(step + 1..stop).any(|step| record_due(step, dt, every)));
            prop_assert!(record_due(stop, dt, every) || record_due(stop + 1, dt, every));
        }
    }
}
