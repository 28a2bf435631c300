//! The settings of the equations: the case, the time step, the damping and the length of the run.

use spectral::cases::{self, Case};
use spectral::{Parameters, Problem};

use crate::workloads::prelude::*;

pub const DAY: f64 = 86_400.0;
/// Step counts stay exact as f64.
const MOST_STEPS: f64 = 1e15;

/// Sets a value that the user left out.
pub fn fill(config: &mut Config, name: &str, value: impl serde::Serialize) {
    if !config.has(name) {
        config.set(name, value);
    }
}

/// The test case, unless the simulation started from files.
pub fn flow(config: &Config) -> Result<Option<cases::Flow>> {
    let Some(case) = config.optional("case")? else { return Ok(None) };
    let mut flow = cases::Flow::new(case);
    flow.alpha = config.optional("alpha")?.map_or(flow.alpha, f64::to_radians);
    flow.perturbation = config.optional("perturbation")?.unwrap_or(flow.perturbation);
    Ok(Some(flow))
}

/// Resolves the start from a test case, and gives its stable parameters.
pub fn resolve_case(config: &mut Config) -> Result<Parameters> {
    fill(config, "problem", "T42L16");
    fill(config, "case", Case::default());
    let flow = cases::Flow::new(config.by_name("case")?);
    fill(config, "alpha", flow.alpha.to_degrees());
    fill(config, "perturbation", flow.perturbation);
    Ok(flow.parameters(config.by_name::<Problem>("problem")?.truncation()))
}

/// Fills in what is missing from `defaults`, and turns days into steps.
pub fn resolve(config: &mut Config, defaults: Parameters) -> Result<()> {
    reset_unused(config)?;
    if !config.has("steps") {
        let days = config.optional::<f64>("days")?.unwrap_or(1.0);
        let mut steps = days * DAY / config.optional("dt")?.unwrap_or(defaults.dt);
        // A step that is ours to choose shrinks, so that the run ends on time.
        if !config.has("dt") && (steps - steps.round()).abs() > 1e-3 {
            steps = steps.ceil();
            config.set("dt", days * DAY / steps);
        }
        if steps > MOST_STEPS {
            return Err(Error::input(format!(
                "days: that is more than {MOST_STEPS:e} steps; ask for fewer"
            )));
        }
        config.set("steps", (steps - 1e-3).ceil() as u64);
        config.remove("days");
    }
    fill(config, "dt", defaults.dt);
    fill(config, "asselin", defaults.asselin);
    fill(config, "del2", defaults.del2);
    fill(config, "del4", defaults.del4);
    Ok(parameters(config)?.check()?)
}

/// Removes the parameters that the case does not have.
pub fn reset_unused(config: &mut Config) -> Result<()> {
    let case: Option<Case> = config.optional("case")?;
    if !case.is_some_and(Case::is_tilted) {
        config.reset(&["alpha"]);
    }
    if case != Some(Case::Galewsky) {
        config.reset(&["perturbation"]);
    }
    Ok(())
}

/// The parameters of a resolved config.
pub fn parameters(config: &Config) -> Result<Parameters> {
    let truncation = config.by_name::<Problem>("problem")?.truncation();
    let mut parameters =
        flow(config)?.map_or(Parameters::new(1.0), |flow| flow.parameters(truncation));
    parameters.dt = config.by_name("dt")?;
    parameters.asselin = config.by_name("asselin")?;
    parameters.del2 = config.by_name("del2")?;
    parameters.del4 = config.by_name("del4")?;
    Ok(parameters)
}
