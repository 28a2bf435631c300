//! An ocean of the user's own: a lumpy one on a flat tripolar grid, whose water crosses the fold.

use std::f64::consts::{PI, TAU};

use fvgrid::commlayer::{Comm, SumAlgorithm, Threads};
use fvgrid::pop::{EquationOfState, LandBlocks, Mixing, Ocean, Pop, Settings, Solver, Variable};
use fvgrid::{Grid, Result};

use crate::common::{all_options, assert_refused, on_ranks, process_grid};

const DT: f64 = 600.0;

/// Cells of 20 by 30 km. Its fields are the same after half a turn about the middle of the fold, so
/// a channel of twice the rows, with no fold, must have the same flow.
#[derive(Clone, Copy)]
struct Lumpy {
    size: [usize; 2],
    is_unfolded: bool,
}

impl Lumpy {
    const SMALL: Self = Self { size: [14, 9], is_unfolded: false };

    fn wave(self, [x, y]: [f64; 2]) -> f64 {
        let (x, y) = (TAU * x / self.size[0] as f64, PI * (y / self.size[1] as f64 - 1.0));
        0.6 * (x + y).cos() + 0.4 * (2.0 * x - 3.0 * y).cos()
    }
}

impl Ocean for Lumpy {
    fn grid(&self) -> Grid {
        let [columns, rows] = self.size;
        if self.is_unfolded {
            Grid::channel(columns, 2 * rows)
        } else {
            Grid::tripolar(columns, rows)
        }
    }

    fn thicknesses(&self) -> Vec<f64> {
        vec![50.0, 100.0, 200.0, 400.0]
    }

    fn point(&self, [x, y]: [f64; 2]) -> [f64; 3] {
        [2e4 * x, 3e4 * y, 0.0]
    }

    fn depth(&self, row: usize, column: usize) -> f64 {
        let [columns, rows] = self.size;
        let is_pole = (rows - 1..=rows).contains(&row) && (column + 1) % (columns / 2) <= 1;
        if is_pole { 0.0 } else { 310.0 + 500.0 * self.wave([column, row].map(|n| n as f64 + 0.5)) }
    }

    /// Some columns are unstable.
    fn water(&self, place: [f64; 2], depth: f64) -> [f64; 2] {
        [10.0 - depth / 200.0 * (self.wave(place) - 0.2), 35.0]
    }

    fn mixing(&self, width: f64) -> Mixing {
        Mixing {
            viscosity: 0.2 * width,
            diffusivity: 0.02 * width,
            vertical_viscosity: 1e-3,
            vertical_diffusivity: 1e-4,
            convective_diffusivity: 1.0,
        }
    }

    fn surface(&self, place: [f64; 2]) -> f64 {
        0.5 * self.wave(place)
    }

    fn coriolis(&self, _: [f64; 2]) -> f64 {
        1e-4
    }

    fn stress(&self, [_, y]: [f64; 2]) -> [f64; 3] {
        [0.1 * (y / self.size[1] as f64 - 1.0), 0.0, 0.0]
    }

    fn equation_of_state(&self) -> EquationOfState {
        EquationOfState::Wright
    }
}

fn stepped(comm: &Comm, px: usize, ocean: Lumpy, settings: Settings, steps: u64) -> Result<Pop> {
    let mut pop = Pop::new(&process_grid(comm, px)?, &ocean, settings)?;
    (0..steps).try_for_each(|_| pop.step().map(drop))?;
    let state = pop.diagnostics()?;
    assert!(state.residual <= settings.tolerance && state.speed_max > 1e-3, "{state:?}");
    assert!(state.heat_change.abs().max(state.salt_change.abs()) < 1e-15, "{state:?}");
    Ok(pop)
}

/// Small blocks, some of which are land, and few iterations.
pub fn quick_settings() -> Settings {
    let mut settings = Settings::new(DT);
    (settings.tolerance, settings.block) = (1e-2, Some([3, 2]));
    settings
}

/// The checksum after three steps.
pub fn run(comm: &Comm, px: usize, settings: Settings) -> Result<u64> {
    stepped(comm, px, Lumpy::SMALL, settings, 3)?.checksum()
}

fn whole(pop: &Pop, variable: Variable, level: usize) -> fvgrid::ndarray::Array2<f64> {
    pop.blocks().gather(0, &pop.level(variable, level), f64::NAN).unwrap().unwrap().remove(0)
}

#[test]
fn a_fold_gives_the_flow_of_the_unfolded_ocean_with_either_solver() -> Result<()> {
    let mut settings = Settings::new(DT);
    settings.tolerance = 1e-13;
    let unfolded = Lumpy { is_unfolded: true, ..Lumpy::SMALL };
    let unfolded = stepped(&Comm::solo(), 1, unfolded, settings, 40)?;
    for &solver in Solver::ALL {
        settings.solver = solver;
        let folded = stepped(&Comm::solo(), 1, Lumpy::SMALL, settings, 40)?;
        for variable in [Variable::U, Variable::V, Variable::Temperature, Variable::Surface] {
            let [folded, unfolded] = [&folded, &unfolded].map(|pop| whole(pop, variable, 1));
            assert!(folded.row(8).iter().any(|value| value.abs() > 1e-3));
            for (cell, &value) in folded.indexed_iter() {
                let other = unfolded[cell];
                assert!(
                    (value - other).abs() < 1e-9 || value.is_nan() && other.is_nan(),
                    "{cell:?}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn an_even_salinity_stays_even_at_a_loose_tolerance() -> Result<()> {
    let pop = stepped(&Comm::solo(), 1, Lumpy::SMALL, quick_settings(), 30)?;
    for level in 0..4 {
        let salt = whole(&pop, Variable::Salinity, level);
        assert!(salt.iter().all(|salt| salt.is_nan() || (salt - 35.0).abs() < 1e-12), "{salt}");
    }
    Ok(())
}

#[test]
fn unstable_columns_mix_and_stable_ones_do_not() -> Result<()> {
    let [first, last] = [1, 100].map(|steps| {
        let pop = stepped(&Comm::solo(), 1, Lumpy::SMALL, Settings::new(DT), steps).unwrap();
        let excess = whole(&pop, Variable::Temperature, 0) - whole(&pop, Variable::Temperature, 1);
        [excess.fold(0.0, |a, b| b.min(a)), excess.fold(0.0, |a, b| b.max(a))]
    });
    assert!(
        first[0] < -0.02 && last[0] > 0.2 * first[0] && last[1] > 0.5 * first[1],
        "{first:?} {last:?}"
    );
    Ok(())
}

#[test]
fn the_bits_are_the_same_on_all_process_grids_blocks_sums_and_transports() {
    for &solver in Solver::ALL {
        let mut settings = quick_settings();
        settings.solver = solver;
        let reference = run(&Comm::solo(), 1, settings).unwrap();
        // With one block, all ranks but one are idle.
        let blocks = [[1, 1], [14, 9], [5, 3], [2, 7]].into_iter().cycle();
        let layouts = [(2, 1), (2, 2), (3, 3), (4, 2), (6, 2), (3, 1), (5, 1)].into_iter().cycle();
        let methods =
            all_options(false).into_iter().step_by(3).zip(SumAlgorithm::ALL.iter().cycle());
        for (((options, &sum), (ranks, px)), block) in methods.zip(layouts).zip(blocks) {
            (settings.options, settings.sum, settings.block) = (options, sum, Some(block));
            settings.land_blocks = if px == 2 { LandBlocks::Keep } else { LandBlocks::Skip };
            let checksums = on_ranks(ranks, |comm| run(&comm, px, settings));
            assert_eq!(checksums[0], reference, "{ranks} ranks, {settings:?}");
        }
    }
}

#[test]
fn threads_change_no_bit() -> Result<()> {
    let (ocean, mut settings) = (Lumpy { size: [180, 130], ..Lumpy::SMALL }, Settings::new(DT));
    settings.tolerance = 1e-2;
    let threaded = Comm::solo().with_threads(Threads::new(3)?)?;
    let serial = Comm::solo().with_threads(Threads::serial())?;
    let checksum = |comm| stepped(comm, 1, ocean, settings, 2)?.checksum();
    assert_eq!(checksum(&threaded)?, checksum(&serial)?);
    Ok(())
}

#[test]
fn land_blocks_are_left_out() {
    let [skipped, kept] = [LandBlocks::Skip, LandBlocks::Keep].map(|land_blocks| {
        let mut settings = quick_settings();
        (settings.land_blocks, settings.block) = (land_blocks, Some([1, 1]));
        let mut pop = stepped(&Comm::solo(), 1, Lumpy::SMALL, settings, 1).unwrap();
        let sea = pop.sea_levels().iter().filter(|&&levels| levels > 0.0).count();
        let blocks = pop.state().next().unwrap().dim().1;
        (sea, blocks, pop.land_share())
    });
    let sea = kept.0;
    assert!(sea < 120);
    assert_eq!([skipped, kept], [(sea, sea, 1.0 - sea as f64 / 126.0), (sea, 126, 0.0)]);
}

#[test]
fn bad_settings_are_refused() {
    let refused = |text, ocean: Lumpy, settings| {
        assert_refused(2, text, |comm| Pop::new(&process_grid(&comm, 1)?, &ocean, settings));
    };
    let mut settings = Settings::new(DT);
    refused("a fold needs an even number", Lumpy { size: [9, 8], ..Lumpy::SMALL }, settings);
    refused("use a dt of at most", Lumpy::SMALL, Settings::new(9000.0));
    settings.tolerance = f64::NAN;
    refused("from 1e-13 to 0.1", Lumpy::SMALL, settings);
}
