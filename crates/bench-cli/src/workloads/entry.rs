//! What a workload is, and how the pipeline holds one without knowing its type.

use super::{Context, Job};
use crate::error::Result;
use crate::launch::Site;
use crate::metrics::Column;
use crate::settings::{Config, Given, Setting, Settings};

/// Names of settings, each with a value as a user would type it.
pub type Choices = &'static [(&'static str, &'static str)];

/// A kind of experiment: one command, and one value of `workload` in an experiment file.
///
/// It is implemented for the struct of the workload's settings, whose last field is `Common`.
pub trait Workload: Settings {
    const NAME: &str;
    /// One line for `--help`.
    const ABOUT: &str;
    /// What one timed operation is called: a step, an exchange.
    const OPERATION: &str;
    /// The metrics that the table shows.
    const COLUMNS: &[Column] = &[];
    /// Whether operations are long enough to be split by phase, which reads the clock.
    const HAS_PHASES: bool = false;
    /// Whether it has work for `threads`. If not, MPI is started for one thread, which is faster.
    const HAS_THREADS: bool = true;
    /// The methods that `tune` compares its choice with.
    const REFERENCES: &[Reference] = &[];
    /// Defaults of its own for settings of its groups.
    const DEFAULTS: Choices = &[];
    /// What `all` stands for, in those settings of its groups where that depends on the workload.
    const MEANINGS_OF_ALL: &[(&str, &[&str])] = &[];

    /// Checks one combination without doing its work, and gives the bytes of memory that the
    /// largest rank needs. Not collective: rank 0 calls it for the whole sweep before any run.
    ///
    /// It fills in computed defaults and makes equivalent combinations equal, so that they run
    /// once. Resolved settings must resolve to themselves.
    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64>;

    /// Methods that a sweep times beside this resolved combination, to give it something to be
    /// compared with.
    fn rivals(&self, _: &Site, _: &Given) -> Vec<Choices> {
        Vec::new()
    }

    /// Collective over `context.comm`, and untimed. Several jobs may be alive at once.
    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>>;
}

/// A named method, such as the papers' `gen`.
pub struct Reference {
    pub name: &'static str,
    pub settings: Choices,
}

/// One line of the table of workloads. [`Workload`] explains the fields.
pub struct Entry {
    pub name: &'static str,
    pub about: &'static str,
    /// The heading under which `--help` lists it.
    pub group: &'static str,
    pub operation: &'static str,
    pub columns: &'static [Column],
    pub has_phases: bool,
    pub has_threads: bool,
    pub references: &'static [Reference],
    defaults: Choices,
    meanings_of_all: &'static [(&'static str, &'static [&'static str])],
    declare: fn() -> Vec<Setting>,
    resolve: fn(&mut Config, &Site) -> Result<u64>,
    rivals: fn(&Config, &Site) -> Result<Vec<Choices>>,
    set_up: fn(&Config, &Context) -> Result<Box<dyn Job>>,
}

pub const fn entry<W: Workload>() -> Entry {
    Entry {
        name: W::NAME,
        about: W::ABOUT,
        group: "",
        operation: W::OPERATION,
        columns: W::COLUMNS,
        has_phases: W::HAS_PHASES,
        has_threads: W::HAS_THREADS,
        references: W::REFERENCES,
        defaults: W::DEFAULTS,
        meanings_of_all: W::MEANINGS_OF_ALL,
        declare: W::declare,
        resolve: |config, site| {
            let mut workload: W = config.read()?;
            let memory = workload.resolve(site, &config.all_given());
            // A combination that is skipped keeps what was resolved of it, for its record.
            config.store(&workload);
            memory
        },
        rivals: |config, site| Ok(config.read::<W>()?.rivals(site, &config.all_given())),
        set_up: |config, context| config.read::<W>()?.set_up(context),
    }
}

impl Entry {
    pub const fn under(self, group: &'static str) -> Self {
        Self { group, ..self }
    }

    pub fn settings(&self) -> Vec<Setting> {
        let with_own_default =
            |setting: Setting| match self.defaults.iter().find(|(name, _)| *name == setting.name) {
                Some((_, default)) => setting.default(default),
                None => setting,
            };
        let with_own_all = |setting: Setting| match self
            .meanings_of_all
            .iter()
            .find(|(name, _)| *name == setting.name)
        {
            Some((_, values)) => setting.all(*values),
            None => setting,
        };
        (self.declare)().into_iter().map(with_own_default).map(with_own_all).collect()
    }

    pub fn resolve(&self, config: &mut Config, site: &Site) -> Result<u64> {
        (self.resolve)(config, site)
    }

    pub fn rivals(&self, config: &Config, site: &Site) -> Vec<Choices> {
        (self.rivals)(config, site).unwrap_or_default()
    }

    pub fn set_up(&self, config: &Config, context: &Context) -> Result<Box<dyn Job>> {
        (self.set_up)(config, context)
    }
}
