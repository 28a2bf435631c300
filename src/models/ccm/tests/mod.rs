//! The model against published values, against its slow twin, and against itself on other ranks.

mod parallel;
mod slow_model;
pub(super) mod slow_moisture;
pub(super) mod slow_radiation;
mod values;

use commlayer::{Comm, InProcess};
use spectral::{Planet, Problem, Settings};

use super::{Case, Ccm, Parameters};
use crate::run::Simulation;

fn parameters(case: Case, tracers: usize) -> Parameters {
    Parameters { dt: 1800.0, del4: 1e17, tracers, ..Parameters::new(case, 21, Planet::EARTH) }
}

fn problem(text: &str) -> Problem {
    text.parse().unwrap()
}

fn on_one_rank<T: Send>(work: impl Fn(Comm) -> T + Sync) -> T {
    InProcess::new(1).run(work).unwrap().remove(0)
}

/// A model that has taken some steps.
fn after(
    comm: &Comm,
    problem: Problem,
    settings: &Settings,
    parameters: Parameters,
    steps: u64,
) -> Ccm {
    let mut model = Ccm::new(comm, problem, settings, parameters).unwrap();
    (0..steps).try_for_each(|_| model.step()).and_then(|()| model.check()).unwrap();
    model
}
