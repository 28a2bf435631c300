//! The table of workloads.

mod allreduce;
mod alltoall;
mod ccm;
pub mod collective;
mod common;
mod compute;
mod contents;
mod entry;
mod fft3d;
mod grids;
mod gyro;
mod job;
mod model;
mod pattern;
mod payload;
mod pstswm;
mod radiation;
mod rma;
mod slowest;
mod stages;
mod swap;
mod traffic;
mod transform;

use std::sync::LazyLock;

pub use self::allreduce::Allreduce;
pub use self::ccm::Ccm;
pub use self::collective::Collective;
pub use self::common::{Buffers, Common};
pub use self::compute::Compute;
pub use self::entry::{Choices, Entry, Reference, Workload, entry};
pub use self::grids::{Fvcore, Ghost, Halo, Pop};
pub use self::gyro::Gyro;
pub use self::job::{Context, Flow, Job, Length, Outcome, Timing};
pub use self::model::RunSettings;
pub use self::pstswm::Pstswm;
pub use self::radiation::Radiation;
pub use self::rma::Rma;
pub use self::stages::Stages;
pub use self::swap::Swap;
pub use self::transform::Transforms;
use crate::settings::{Role, Setting, normalise, unknown};

const MODELS: &str = "Workloads that are whole models";
const KERNELS: &str = "Workloads that are parts of a model";
const MACHINE: &str = "Workloads that measure the machine and its MPI";

/// Every workload, in the order of `--help`.
pub static ALL: &[Entry] = &[
    entry::<pstswm::Pstswm>().under(MODELS),
    entry::<ccm::Ccm>().under(MODELS),
    entry::<grids::Fvcore>().under(MODELS),
    entry::<grids::Advect>().under(MODELS),
    entry::<grids::Pop>().under(MODELS),
    entry::<gyro::Gyro>().under(MODELS),
    entry::<transform::Transforms>().under(KERNELS),
    entry::<fft3d::Fft3d>().under(KERNELS),
    entry::<radiation::Radiation>().under(KERNELS),
    entry::<grids::Halo>().under(KERNELS),
    entry::<grids::Ghost>().under(KERNELS),
    entry::<allreduce::Allreduce>().under(KERNELS),
    entry::<alltoall::Alltoall>().under(KERNELS),
    entry::<pattern::Pattern>().under(KERNELS),
    entry::<swap::Swap>().under(MACHINE),
    entry::<collective::Collective>().under(MACHINE),
    entry::<rma::Rma>().under(MACHINE),
    entry::<compute::Compute>().under(MACHINE),
];

/// What a workload's file needs.
#[allow(unused_imports)]
pub mod prelude {
    pub use commlayer::Comm;

    pub use super::{
        Buffers, Choices, Common, Context, Flow, Job, Length, Outcome, Reference, Timing, Workload,
    };
    pub use crate::error::{Error, Result};
    pub use crate::launch::Site;
    pub(crate) use crate::metrics;
    pub use crate::metrics::{Column, Mean};
    pub use crate::settings::{Config, Given, Seconds, Setting, Settings, canonical};
    pub(crate) use crate::settings::{key, settings};
}

/// The workload that a user named.
pub fn find(name: &str) -> std::result::Result<&'static Entry, String> {
    let found = ALL.iter().find(|workload| workload.name == normalise(name));
    let names: Vec<_> = ALL.iter().map(|workload| workload.name).collect();
    found.ok_or_else(|| unknown("workload", name, &names))
}

/// A setting of the workload with this name, if this version knows both.
pub fn setting(workload: &str, name: &str) -> Option<&'static Setting> {
    static SETTINGS: LazyLock<Vec<Vec<Setting>>> =
        LazyLock::new(|| ALL.iter().map(|workload| workload.settings()).collect());
    let index = ALL.iter().position(|known| known.name == workload)?;
    SETTINGS[index].iter().find(|setting| setting.name == name)
}

/// The role of a setting. An unknown one is part of the problem, so that nothing is misranked.
pub fn role(workload: &str, name: &str) -> Role {
    setting(workload, name).map_or(Role::Problem, |setting| setting.role)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::settings::{Settings, plain};
    use crate::testing::{seeded, typed_text};

    #[test]
    fn every_workload_has_the_common_settings_and_no_name_twice() {
        for workload in ALL {
            let names: Vec<_> = workload.settings().iter().map(|setting| setting.name).collect();
            let common: Vec<_> = Common::declare().iter().map(|setting| setting.name).collect();
            assert!(names.ends_with(&common), "{}", workload.name);
            let distinct: std::collections::HashSet<_> = names.iter().collect();
            assert_eq!(distinct.len(), names.len(), "{}", workload.name);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_setting_reads_back_what_it_accepts(text in typed_text()) {
            for setting in ALL.iter().flat_map(|workload| workload.settings()) {
                let values = setting.values(&text).unwrap_or_default();
                prop_assert!(values.len() <= 64);
                for value in values {
                    let again = setting.values(&plain(&value));
                    prop_assert_eq!(again, Ok(vec![value]), "{}", setting.name);
                }
            }
        }
    }
}
