//! The same checks on real MPI, over every transport.

use std::time::Duration;

use fvgrid::advect::Case;
use fvgrid::commlayer::{Comm, SumAlgorithm, testing};
use fvgrid::{ByteOrder, Ghosts, Grid, Result};

use crate::common::{all_options, blocks};
use crate::{advect, collectives, dycore, halo, pop};

fn on_mpi(check: fn(&Comm, usize) -> Result<()>) {
    let ranks: &[usize] = if testing::oversubscribes_well() { &[2, 4] } else { &[2] };
    let both_ways = |comm: Comm| [1, 2].into_iter().for_each(|px| check(&comm, px).unwrap());
    testing::on_mpi(ranks, Duration::from_secs(240), both_ways).unwrap();
}

#[test]
fn mpi_halos_are_right_on_every_transport() {
    on_mpi(|comm, px| {
        let grids = [Grid::sphere(14, 13), Grid::torus(7, 12), Grid::closed(9, 13)];
        let cells =
            grids.into_iter().map(|grid| blocks(comm, px, grid)).collect::<Result<Vec<_>>>()?;
        for options in all_options(true) {
            halo::check(&cells[0], Ghosts::all(3).with_corners(), options, f64::from)?;
            halo::check(&cells[1], Ghosts::new(1, 2, 0, 3), options, |label| label as f32)?;
            halo::check(&cells[2], Ghosts::new(0, 1, 2, 0).with_corners(), options, |label| label)?;
            halo::check_wallcraft(comm, px, options)?;
        }
        Ok(())
    });
}

#[test]
fn mpi_kernels_have_the_bits_of_one_rank() {
    on_mpi(|comm, px| {
        let (mut bell, mut ocean) = (advect::small(Case::CosineBell), pop::quick_settings());
        let reference =
            (advect::run(&Comm::solo(), bell, Some(25))?, pop::run(&Comm::solo(), 1, ocean)?);
        let options = all_options(true).into_iter().skip(px - 1).step_by(2);
        for (options, &sum) in options.zip(SumAlgorithm::ALL.iter().cycle()) {
            (bell.options, ocean.options, ocean.sum) = (options, options, sum);
            assert_eq!((advect::run(comm, bell, Some(25))?, pop::run(comm, px, ocean)?), reference);
        }
        Ok(())
    });
}

#[test]
fn mpi_dynamics_have_the_bits_of_one_rank() {
    on_mpi(|comm, px| {
        let reference = dycore::fingerprint(&Comm::solo(), Default::default(), 1)?;
        for options in all_options(true).into_iter().skip(px - 1).step_by(2) {
            assert_eq!(dycore::fingerprint(comm, options, 1)?, reference, "{options:?}");
        }
        Ok(())
    });
}

#[test]
fn mpi_files_and_gathers_hold_the_global_array() {
    on_mpi(|comm, px| {
        collectives::check_scatter_and_gather(comm, px)?;
        let folder = tempfile::tempdir().unwrap();
        let path = comm.broadcast_value(0, Some(&folder.path().join("fields.bin")))?;
        collectives::write(comm, px, &path, ByteOrder::Big)?;
        collectives::read(comm, 3 - px, &path, ByteOrder::Big)?;
        collectives::read(&Comm::solo(), 1, &path, ByteOrder::Big)?;
        comm.barrier()
    });
}
