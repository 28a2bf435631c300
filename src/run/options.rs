//! How long a run is, and which files it reads and writes.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::io::files::identity;
use crate::io::{NO_NETCDF, kind};
use crate::{Error, Result};

/// What a [`Run`](super::Run) does. Give what you need, and `..Options::default()` for the rest.
///
/// The options must be the same on all ranks. Only rank 0 touches the files.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The step at which the run ends, counted from the simulation's very start.
    pub steps: u64,
    /// Files to take the first state from. A restart does not read them again.
    #[cfg(feature = "netcdf")]
    pub initial: Option<crate::io::input::Request>,
    /// A checkpoint to continue from.
    pub restart: Option<PathBuf>,
    /// A NetCDF file for the first and last states. A restart continues it.
    pub output: Option<PathBuf>,
    /// The seconds of model time between further records. With none, a restart keeps the
    /// interval of the run that it continues.
    pub output_every: Option<f64>,
    /// A PNG or SVG map of the first level at the end.
    pub plot: Option<PathBuf>,
    /// The field that the map shows, if not the model's first.
    pub plot_field: Option<String>,
    /// Where to save the state: at the end, and on SIGUSR1, SIGTERM or SIGINT.
    pub checkpoint: Option<PathBuf>,
    /// The seconds of model time between further checkpoints. A restart keeps this likewise.
    pub checkpoint_every: Option<f64>,
    /// Replaces an earlier run's checkpoint and output without keeping them as backups.
    pub overwrite: bool,
    /// The program's own settings, which are stored in the output and the checkpoint.
    pub settings: Map<String, Value>,
}

impl Options {
    /// Refuses options that cannot go together, or not in this build. It touches no file.
    pub fn check(&self) -> Result<()> {
        let refuse = |message: String| Err(Error::Input(message));
        if self.output.is_some() && !cfg!(feature = "netcdf") {
            return refuse(format!("output: {NO_NETCDF}"));
        }
        for (name, is_given, needs, file) in [
            ("output-every", self.output_every.is_some(), "output", &self.output),
            ("plot-field", self.plot_field.is_some(), "plot", &self.plot),
            ("checkpoint-every", self.checkpoint_every.is_some(), "checkpoint", &self.checkpoint),
        ] {
            if is_given && file.is_none() {
                return refuse(format!("{name}: it needs --{needs} FILE as well"));
            }
        }
        for (name, every) in
            [("output-every", self.output_every), ("checkpoint-every", self.checkpoint_every)]
        {
            if every.is_some_and(|every| !(every > 0.0 && every.is_finite())) {
                return refuse(format!("{name}: it must be a model time above 0, such as 6h"));
            }
        }
        self.plot.as_deref().map_or(Ok(()), crate::io::Map::check_name)
    }

    /// Each file that the run writes: its setting, its path, and its [`kind`] if it has one.
    pub(super) fn written(&self) -> impl Iterator<Item = (&str, &Path, Option<&str>)> {
        [
            ("output", &self.output, Some(kind::NETCDF)),
            ("checkpoint", &self.checkpoint, Some(kind::CHECKPOINT)),
            ("plot", &self.plot, None),
        ]
        .into_iter()
        .filter_map(|(setting, path, kind)| Some((setting, path.as_deref()?, kind)))
    }

    /// Each file that the run reads for its first state.
    pub(super) fn inputs(&self) -> Vec<&PathBuf> {
        #[cfg(feature = "netcdf")]
        if let Some(request) = &self.initial {
            return request.initial.iter().chain(&request.orography).collect();
        }
        Vec::new()
    }

    /// Whether the run replaces the very checkpoint that it continues.
    pub(super) fn saves_in_place(&self) -> bool {
        self.restart.as_deref().map(identity) == self.checkpoint.as_deref().map(identity)
    }
}
