//! Halos and decompositions that measure for themselves.

use std::time::Duration;

use fvgrid::commlayer::measure::Tuning;
use fvgrid::commlayer::{Comm, InProcess, Result, Shape, TransportKind};
use fvgrid::{Decomposition, Ghosts, Grid, Halo};

use crate::common::{assert_refused, label, labelled};

#[test]
fn a_measured_halo_leaves_the_fields_alone_and_then_updates_them() {
    let update = |comm: Comm| -> Result<()> {
        let comm = comm.with_tuning(Tuning::default().with_budget(Duration::from_millis(30)));
        let (cells, ghosts) =
            (Decomposition::by_latitude(&comm, Grid::closed(8, 8))?, Ghosts::all(1));
        let mut field = cells.filled(2, ghosts, -1)?;
        ghosts.owned_mut(&mut field).assign(&labelled(&cells, 2));
        let before = field.clone();
        let mut halo = Halo::new(&cells, ghosts, &[&field], TransportKind::Measure)?;
        assert_eq!(field, before);
        comm.require_same("the choice", &halo.report().transport)?;
        halo.update(&mut [&mut field])?;
        let (ghost_row, mirrored_row) = [(5, 4), (0, 3)][comm.rank()];
        assert_eq!(field[[1, ghost_row, 3]], label(1, mirrored_row, 2));
        Ok(())
    };
    InProcess::new(2).try_run(update).unwrap();
}

#[test]
fn a_tuned_decomposition_fits_its_grid_and_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("choices");
    let tune = |comm: Comm| -> Result<_> {
        let comm = comm.with_tuning(Tuning::saved_in(&path).with_budget(Duration::from_secs(3600)));
        // Two columns cannot be shared among three ranks.
        let (grid, ghosts) = (Grid::closed(2, 64), Ghosts::all(1));
        let tuned =
            Decomposition::tuned::<f32>(&comm, grid, ghosts, &[3], TransportKind::Persistent)?;
        assert_eq!(tuned.cells.share().lon, 0..2);
        assert_eq!(tuned.options.transport, TransportKind::Persistent);
        Ok((tuned.processes.shape(), tuned.findings.skipped.len(), tuned.findings.was_saved))
    };
    assert_eq!(InProcess::new(3).try_run(tune).unwrap(), [(Shape::new(1, 3), 1, false); 3]);
    let text = std::fs::read_to_string(&path).unwrap();
    // Other tests may have kept the node busy, which would call for a new measurement.
    std::fs::write(&path, text.replace("\"busy\":true", "\"busy\":false")).unwrap();
    assert_eq!(InProcess::new(3).try_run(tune).unwrap(), [(Shape::new(1, 3), 0, true); 3]);
}

#[test]
fn a_grid_that_no_process_grid_fits_is_refused_on_all_ranks() {
    assert_refused(3, "rank", |comm| {
        let (grid, ghosts) = (Grid::closed(2, 2), Ghosts::all(1));
        Decomposition::tuned::<f64>(&comm, grid, ghosts, &[1], TransportKind::Measure)
    });
}
