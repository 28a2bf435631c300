//! The model's output and checkpoints.

use commlayer::Comm;
use ndarray::{ArrayViewMut4, aview2};

use super::{Case, Gyro, Transport};
use crate::io::{Description, Field};
use crate::run::{Patch, Record, Simulation, State};
use crate::{Error, Result};

/// No saturated turbulence has a mode of the potential as large as this.
const LARGEST_POTENTIAL: f64 = 1e8;

impl Simulation for Gyro {
    fn comm(&self) -> &Comm {
        &self.comm
    }

    fn describe(&self) -> Description {
        let p = &self.grid.parameters;
        Description {
            title: "Gyrokinetic ions in a flux tube".into(),
            origin: p.case.to_string(),
            parameters: vec![
                p.ky,
                p.safety_factor,
                p.shear,
                p.epsilon,
                p.density_gradient,
                p.temperature_gradient,
                p.collisions,
                p.damping,
            ],
            fields: vec![
                Field::new("heat_flux", "ion heat flux", "n T v_t (rho/R)^2").surface(),
                Field::new("free_energy", "free energy", "n T (rho/R)^2").surface(),
            ],
            ..Description::series("gyro", p.size, self.dt, "R/v_t")
        }
    }

    fn steps(&self) -> u64 {
        self.steps
    }

    fn step(&mut self) -> Result<()> {
        self.advance()
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        let Transport { heat_flux, free_energy } = self.transport()?;
        record.put_whole("heat_flux", 0, Some(aview2(&[[heat_flux]])))?;
        record.put_whole("free_energy", 0, Some(aview2(&[[free_energy]])))
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        state.steps(&mut self.steps);
        state.numbers(&mut self.zonal)?;
        // Each part of each pitch angle is one level, with a row for each block.
        let (size, blocks) = (self.grid.size, &self.blocks);
        let rows = (0..blocks.len())
            .map(|block| blocks.get(block))
            .map(|(mode, speed)| mode * size.energy + speed);
        let patch = Patch::new([size.modes * size.energy, size.row()], rows, 0..size.row());
        let g = ArrayViewMut4::from_shape([blocks.len(), size.pitch, 2, size.row()], &mut self.g);
        state.grid(patch, &mut g.expect("whole blocks").permuted_axes([1, 2, 0, 3]))?;
        if state.is_loading() { self.solve_field() } else { Ok(()) }
    }

    fn check(&mut self) -> Result<()> {
        // A linear mode may grow for as long as it likes.
        let largest =
            if self.grid.parameters.case == Case::Linear { f64::MAX } else { LARGEST_POTENTIAL };
        let is_sound = self.field.potential.iter().all(|phi| phi.abs() <= largest);
        if !self.comm.any(!is_sound)? {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "the model blew up by step {}: its flow became too fast for a step of {}; use a \
             smaller dt, or more damping",
            self.steps, self.dt
        )))
    }
}
