//! What the run loop needs for output, maps and checkpoints.

use commlayer::Comm;

use super::state::{HEATING, SURFACE_FIELDS};
use super::vertical::sigma;
use super::{Ccm, Fields, Physics};
use crate::Result;
use crate::io::{Description, Field, Levels};
use crate::run::{Record, Simulation, State};

/// In m/s. No weather speeds a wind up by this much.
const SPEED_OF_SOUND: f64 = 340.0;

/// `q`, `q1`, `q2`...
fn tracer_name(tracer: usize) -> String {
    if tracer == 0 { "q".into() } else { format!("q{tracer}") }
}

impl Simulation for Ccm {
    fn comm(&self) -> &Comm {
        self.transform.comm()
    }

    fn describe(&self) -> Description {
        let (parameters, levels) = (&self.parameters, self.transform.problem().levels());
        let dry = [
            Field::eastward_wind(),
            Field::northward_wind(),
            Field::temperature(),
            Field::surface_pressure(),
            Field::orography(),
        ];
        let tracers = (0..parameters.tracers).map(|tracer| match tracer {
            0 => Field::new("q", "specific humidity", "kg kg-1").standard("specific_humidity"),
            _ => Field::new(&tracer_name(tracer), &format!("tracer {tracer}"), "kg kg-1"),
        });
        let is_heated = parameters.physics == Physics::Radiation;
        let radiation_every = if is_heated { parameters.radiation_every as f64 } else { 0.0 };
        Description {
            title: "Primitive equations on sigma levels".into(),
            origin: parameters.case.to_string(),
            planet: parameters.planet,
            parameters: vec![parameters.asselin, parameters.del4, radiation_every],
            levels: Levels::sigma(&(0..levels).map(|k| sigma(k, levels)).collect::<Vec<_>>()),
            fields: dry.into_iter().chain(tracers).collect(),
            ..Description::gaussian("ccm", &self.transform, parameters.dt)
        }
    }

    fn steps(&self) -> u64 {
        self.steps
    }

    fn step(&mut self) -> Result<()> {
        self.take_step()
    }

    fn check(&mut self) -> Result<()> {
        self.check_for_blow_up()
    }

    fn verify(&mut self) -> Result<()> {
        let Fields { u, v, .. } = self.fields()?;
        let fastest = u.iter().zip(&v).map(|(u, v)| u * u + v * v).fold(0.0, f64::max).sqrt();
        let fastest = self.comm().reduce(fastest, f64::max)?;
        let when = (self.steps, self.parameters.dt);
        self.growth.check_wind(fastest, SPEED_OF_SOUND, &self.transform, when)
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        let (fields, transform) = (self.fields()?, &self.transform);
        record.put("u", transform, &fields.u)?;
        record.put("v", transform, &fields.v)?;
        record.put("t", transform, &fields.temperature)?;
        record.put("ps", transform, &fields.surface_pressure)?;
        record.put("orography", transform, &fields.orography)?;
        let mut tracers = fields.tracers.iter().enumerate();
        tracers.try_for_each(|(tracer, q)| record.put(&tracer_name(tracer), transform, q))
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        state.steps(&mut self.steps);
        for field in 0..HEATING + usize::from(self.parameters.physics == Physics::Radiation) {
            state.field(&self.transform, &mut self.state, field)?;
        }
        for field in 0..SURFACE_FIELDS {
            state.surface_field(&self.transform, &mut self.state, field)?;
        }
        if let Some(moisture) = &mut self.moisture {
            state.numbers(&mut moisture.first_means)?;
            moisture
                .fields()
                .try_for_each(|mut tracer| state.grid(&self.transform, &mut tracer))?;
            moisture.repeat_ends();
        }
        Ok(())
    }
}
