//! Noticing that a run has gone wrong, and saying why.

use commlayer::simd::{Cpu, dispatch};
use commlayer::{Error, Result};

use super::{Dycore, Equations, Settings, State};

/// The extremes that a piece of work met.
#[derive(Clone, Copy)]
pub(super) struct Health {
    /// The largest northward Courant number. The scheme holds up to 1.
    pub courant: f64,
    /// The least mass of a cell.
    pub thinnest: f64,
}

impl Health {
    pub const GOOD: Self = Self { courant: 0.0, thinnest: f64::INFINITY };

    pub fn worst(self, other: Self) -> Self {
        Self {
            courant: self.courant.max(other.courant),
            thinnest: self.thinnest.min(other.thinnest),
        }
    }
}

/// The first thing that went wrong: the step, the part of it, and the cause. Faults sort by time.
pub(super) type Fault = [u64; 3];

const TOO_FAST: u64 = 0;
const TOO_THIN: u64 = 1;
const NOT_FINITE: u64 = 2;
const NO_FAULT: Fault = [u64::MAX; 3];

impl Dycore {
    /// Keeps the first fault. `part` counts the small steps, and then the tracers' transport.
    pub(super) fn note_health(&mut self, part: usize) {
        let Health { courant, thinnest } = self.workers.take_health();
        if self.fault.is_none() && (courant > 1.0 || thinnest <= 0.0) {
            let cause = if courant > 1.0 { TOO_FAST } else { TOO_THIN };
            self.fault = Some([self.steps + 1, part as u64, cause]);
        }
    }

    /// Fails, on all ranks alike, if a step so far was too long or left a cell without mass. Steps
    /// wait only for neighbours and so cannot tell; call this before you use the state. Collective.
    pub fn check(&self) -> Result<()> {
        let State { mass, theta, u, v, tracers } = &self.state;
        let finite = [mass, theta, u, v, tracers].iter().all(|field| {
            field.cells(0).rows().into_iter().all(|row| {
                let row = row.to_slice().expect("a row is contiguous");
                dispatch!(Cpu::detect(), _ => row.iter().fold(true, |all, value| all & value.is_finite()))
            })
        });
        let fault = self.fault.or((!finite).then_some([self.steps, u64::MAX, NOT_FINITE]));
        match self.cells.comm().reduce(fault.unwrap_or(NO_FAULT), Ord::min)? {
            NO_FAULT => Ok(()),
            fault => Err(Error::Invalid(explain(fault, &self.fixed.settings))),
        }
    }
}

fn explain([step, part, cause]: Fault, settings: &Settings) -> String {
    let Settings { dt, split, equations, .. } = *settings;
    let shorten = format!("use a dt shorter than {dt} s");
    let too_long = format!("the small step of {} s is too long", settings.small_step());
    match cause {
        NOT_FINITE if step == 0 => "the first state has values that are not finite".into(),
        NOT_FINITE => format!("the state is not finite after step {step}: {too_long}; {shorten}"),
        TOO_FAST if part == split as u64 => format!(
            "the step is too long for the tracers, which passed more than a row in step {step}; \
             {shorten}, with a split that is smaller in proportion"
        ),
        TOO_FAST => format!(
            "{too_long}: in step {step} the wind passed more than a row in it; {shorten}, \
             or a split above {split}"
        ),
        _ if equations == Equations::ShallowWater => format!(
            "the depth fell to zero in step {step}: {too_long}, or the water too shallow for this \
             flow; {shorten}"
        ),
        _ if split == 1 => format!("layers crossed in step {step}: {too_long}; {shorten}"),
        _ => format!(
            "layers crossed in step {step}: {too_long}, or the layers drift too far in {split} of \
             them; {shorten}"
        ),
    }
}
