//! Tests of the `bench-cli` binary. Those that launch MPI have `mpi` in their names.

mod acceptance;
mod cartesian;
mod ccm;
mod checkpoints;
mod common;
mod compatibility;
#[cfg(all(feature = "mpi", feature = "netcdf"))]
mod docs;
mod exchanges;
mod fvcore;
mod fvcore_cases;
mod grids;
mod launch;
#[cfg(feature = "netcdf")]
mod model_data;
mod nothing_lost;
mod patterns;
mod planets;
mod pop;
mod pstswm;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod recording;
mod reports;
mod results;
mod resume;
#[cfg(all(feature = "mpi", feature = "netcdf", target_os = "linux"))]
mod slurm;
mod sweeps;
mod tune;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod tune_mpi;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod two_hosts;
