//! The ocean model POP.

use std::path::PathBuf;

use commlayer::measure::median;
use commlayer::{Shape, SumAlgorithm};
use fvgrid::pop::{LandBlocks, Solver, Step};
use halospec::io::checkpoint::Summary;
use halospec::models::pop::{self, Case, Topography};
use halospec::run::{DAY, Planet, Simulation};

use super::size::Size;
use crate::workloads::model::{self, ModelWorkload, RunSettings};
use crate::workloads::prelude::*;

/// The length of `global` unless one is given. It is the benchmark, and its check needs no more.
const GLOBAL_STEPS: u64 = 20;

settings! {
    pub struct Pop {
        /// Columns, rows and levels [default: the case's; for global, 320x384x40]
        size: Option<Size> = parsed(Size::LOOKS, canonical::<Size>),
        /// The basin and its first state; each has its own default length, which for global is 20
        /// steps
        case: Case = choice(Case::ALL).default("global"),
        /// A NetCDF file of heights above sea level, for global [default: made-up continents]
        topography: Option<PathBuf> = input(),
        /// The name of the topography's variable: orography=NAME
        variable: Vec<String> = text().repeated(),
        /// Gives or overrides a variable's units: VARIABLE=UNITS, such as z=m
        units: Vec<String> = text().repeated(),
        /// The time step in seconds [default: a stable one; 1800 for global at 320x384x40]
        dt: Option<f64> = number().positive(),
        /// Conjugate gradients with two global sums an iteration, or with one
        solver: Solver = choice(Solver::ALL).default("cg").method(),
        /// The algorithm of the solver's global sums
        sum: SumAlgorithm = choice(SumAlgorithm::ALL).default("allreduce").method(),
        /// The residual to reach, relative to the right-hand side
        tolerance: f64 = number().default("1e-10"),
        /// The largest number of columns and rows in a block [default: 40x24, or less on many
        /// ranks]
        block: Option<Shape> = parsed("COLUMNSxROWS", block).method(),
        /// Whether blocks without any sea are skipped or computed [default: skip]
        land_blocks: Option<LandBlocks> = choice(LandBlocks::ALL).method(),
        run: RunSettings,
        common: Common,
    }
}

fn block(text: &str) -> std::result::Result<String, String> {
    match text.parse() {
        Ok(Size { nlon, nlat, levels: 1 }) => Ok(format!("{nlon}x{nlat}")),
        _ => Err(format!("`{text}` is not a block's columns and rows, such as 40x24")),
    }
}

impl Workload for Pop {
    const NAME: &str = "pop";
    const ABOUT: &str = "The ocean model POP: an explicit 3-D step, then a solve for the surface";
    const OPERATION: &str = "step";
    const COLUMNS: &[Column] = &[
        metrics::BAROCLINIC_SECONDS.column,
        metrics::BAROTROPIC_SECONDS.column,
        metrics::ITERATIONS.column,
        metrics::COMMUNICATION_SHARE.column,
        metrics::ERROR.column,
    ];
    const HAS_PHASES: bool = true;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        model::inherit(self, given)?;
        self.common.no_reuse();
        let (case, size @ [nlon, nlat, levels], planet) =
            (self.case, self.size(), self.run.planet());
        self.check_case(planet)?;
        if self.run.days.is_none() && self.run.steps.is_none() {
            match case {
                Case::Global => self.run.steps = Some(GLOBAL_STEPS),
                _ => self.run.days = Some(case.default_seconds() / DAY),
            }
        }
        self.dt = Some(self.run.resolve(self.dt, case.default_step(size, planet))?);
        self.size = Some(Size { nlon, nlat, levels });
        self.run.default_plot_field(if matches!(case, Case::Seiche | Case::Gyre) {
            "ssh"
        } else {
            "temp"
        });
        let (settings, grid) = (self.settings(), case.grid(size));
        settings.check(grid).map_err(Error::input)?;
        let shape = super::choose_grid(&mut self.common, site, |_| Ok(()))?;

        // As if no block were land: eight 3-D arrays, their messages, and the planes. Every rank also
        // has the depths and the coordinates of the whole grid.
        let [columns, rows] = settings.block_size(grid, shape);
        let side =
            |cells: usize, block: usize| (cells.div_ceil(block), block.min(cells) as f64 + 3.0);
        let ((across, width), (up, height)) = (side(nlon, columns), side(nlat, rows));
        let blocks = (across as f64 * up as f64 / site.ranks as f64).ceil();
        let planes = blocks * (9.0 * levels as f64 + 40.0) + 6.0 * levels as f64;
        let whole = if self.run.gathers() { 16.0 } else { 5.0 } * nlon as f64 * nlat as f64;
        Ok((8.0 * (planes * width * height + whole)) as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        model::job(self, context)
    }
}

impl ModelWorkload for Pop {
    type Model = pop::Pop;

    const FIXED: &[&str] = &[key!(Pop.size).name, key!(Pop.case).name, key!(Pop.dt).name];
    const KEPT: &[&str] = &[
        key!(Pop.topography).name,
        key!(Pop.variable).name,
        key!(Pop.units).name,
        key!(Pop.solver).name,
        key!(Pop.tolerance).name,
    ];

    fn implied_by(summary: &Summary) -> Config {
        model::implied::<Case>(summary, key!(Pop.size).name, &[])
    }

    fn run_settings(&self) -> &RunSettings {
        &self.run
    }

    fn build(&self, context: &Context) -> Result<Self::Model> {
        let read = |path| Topography::from_root(&context.comm, || self.read_topography(path));
        let topography = self.topography.as_deref().map(read).transpose()?;
        let (processes, planet) = (self.common.process_grid(&context.comm)?, self.run.planet());
        let problem = (self.case, self.size());
        Ok(pop::Pop::new(&processes, problem, planet, topography.as_ref(), self.settings())?)
    }

    fn report(
        &self,
        model: &mut Self::Model,
        timing: &Timing,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let state = model.verified_diagnostics()?;
        // The median over the steps but the first, which warms up, on the slowest rank.
        let typical = |seconds: fn(&Step) -> f64| {
            let steps = model.times().iter().skip(usize::from(model.times().len() > 1));
            let own = median(&Vec::from_iter(steps.map(seconds)));
            model.comm().reduce(own.unwrap_or(0.0), f64::max)
        };
        outcome.set(metrics::BAROCLINIC_SECONDS, typical(|step| step.baroclinic_seconds)?);
        outcome.set(metrics::BAROTROPIC_SECONDS, typical(|step| step.barotropic_seconds)?);
        outcome.set(metrics::ITERATIONS, state.iterations);
        outcome.set(metrics::RESIDUAL, state.residual);
        outcome.set(metrics::HEAT_CHANGE, state.heat_change);
        outcome.set(metrics::SALT_CHANGE, state.salt_change);
        outcome.set(metrics::SPEED_MAX, state.speed_max);
        outcome.set(metrics::LAND_SHARE, model.core().land_share());
        if let Some((dt, seconds)) = self.dt.zip(timing.median) {
            outcome.set(metrics::YEARS_PER_DAY, dt / seconds / 365.0);
        }
        match model.case_check(&state)? {
            Some(check) => {
                outcome.set(metrics::ERROR, check.error);
                if !matches!(self.case, Case::Rest | Case::Global) {
                    // Each test case names the quantity that it measures.
                    outcome.set(metrics::Metric::<f64>::new(check.name), check.value);
                }
                if check.error > check.allowed {
                    let ([nlon, nlat, levels], case) = (self.case.default_size(), self.case);
                    outcome.note(format!(
                        "the {} has an error of {:.1e}; it is below {:e} at {nlon}x{nlat}x{levels} \
                         after {} days",
                        check.name,
                        check.error,
                        check.allowed,
                        (100.0 * case.default_seconds() / DAY).round() / 100.0
                    ));
                }
            }
            None => outcome.note("the run is too short to measure the error of this case"),
        }
        outcome.transport(model.core().report(), self.common.overlap);
        Ok(())
    }
}

impl Pop {
    fn size(&self) -> [usize; 3] {
        self.size.map_or(self.case.default_size(), |size| [size.nlon, size.nlat, size.levels])
    }

    /// Refuses settings that would have no effect.
    fn check_case(&self, planet: Planet) -> Result<()> {
        let unused = [
            (key!(Pop.topography).name, self.topography.is_some()),
            (key!(RunSettings.radius).name, planet.radius != Planet::EARTH.radius),
            (key!(RunSettings.rotation).name, planet.rotation != Planet::EARTH.rotation),
        ];
        if let Some((name, _)) =
            unused.iter().find(|(_, is_set)| *is_set && self.case != Case::Global)
        {
            let case = self.case;
            return Err(Error::skip(format!(
                "{name}: {case} has its own basin; use --case global"
            )));
        }
        match self.topography.is_none() && !(self.variable.is_empty() && self.units.is_empty()) {
            true => Err(Error::input("variable and units describe a file; give --topography")),
            false => Ok(()),
        }
    }

    #[cfg(feature = "netcdf")]
    fn read_topography(&self, path: &std::path::Path) -> halospec::Result<Topography> {
        let (variables, units) = (self.variable.clone(), self.units.clone());
        let gravity = self.run.planet().gravity;
        let selection =
            halospec::io::input::Selection { variables, units, gravity, ..Default::default() };
        Topography::read(path, &selection)
    }

    #[cfg(not(feature = "netcdf"))]
    fn read_topography(&self, _: &std::path::Path) -> halospec::Result<Topography> {
        Err(halospec::Error::Input(format!("topography: {}", halospec::io::NO_NETCDF)))
    }

    /// The library's form of these settings, once `dt` is resolved.
    fn settings(&self) -> fvgrid::pop::Settings {
        let mut settings = fvgrid::pop::Settings::new(self.dt.unwrap_or(f64::NAN));
        (settings.solver, settings.sum) = (self.solver, self.sum);
        (settings.tolerance, settings.options) = (self.tolerance, self.common.options());
        settings.block = self.block.map(|block| [block.px, block.py]);
        settings.land_blocks = self.land_blocks.unwrap_or_default();
        settings
    }
}
