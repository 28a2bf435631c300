//! Halos on process grids that cut the levels too.

use fvgrid::commlayer::{Comm, Mapping, Options, Shape};
use fvgrid::ndarray::Array3;
use fvgrid::{Boundary, Boxes, Ghosts, Grid, Halo, Levels, Result};

use crate::common::{assert_refused, label, on_ranks};
use crate::halo::assert_adjoint;

/// The ghost levels before and after a rank's own.
const VERTICAL: [usize; 2] = [1, 2];
const NLON: isize = 8;
const NLAT: isize = 6;

/// How many of a cell's three indices are a ghost's, and what it holds after an update.
fn expected(boxes: &Boxes, ghosts: Ghosts, (k, j, i): (usize, usize, usize)) -> (usize, f64) {
    let (share, count) = (boxes.slab().share(), boxes.levels().count as isize);
    let own = [boxes.own_levels(), share.lat.clone(), share.lon.clone()];
    let at = [(k, VERTICAL[0]), (j, ghosts.south), (i, ghosts.west)];
    let global = [0, 1, 2].map(|n| (own[n].start + at[n].0) as isize - at[n].1 as isize);
    let outside = (0..3).filter(|&n| !own[n].contains(&(global[n] as usize))).count();
    let [k, j, i] = global;
    let beyond_wall = boxes.levels().boundary == Boundary::Closed && !(0..count).contains(&k);
    let (j, i, sign) = match j {
        _ if beyond_wall || outside > 1 && !ghosts.corners => return (outside, 0.5),
        ..0 => (-1 - j, i + NLON / 2, -1),
        NLAT.. => (2 * NLAT - 1 - j, i + NLON / 2, -1),
        _ => (j, i, 1),
    };
    let value = label(k.rem_euclid(count) as usize, j as usize, i.rem_euclid(NLON) as usize);
    (outside, f64::from(sign * value))
}

fn check(comm: &Comm, shape: (Shape, usize), levels: Levels, ghosts: Ghosts) -> Result<()> {
    let grid = Grid::sphere(NLON as usize, NLAT as usize);
    let boxes = Boxes::new(comm, shape, Mapping::Column, grid, levels)?;
    let (rows, columns) = boxes.slab().shape(ghosts);
    let extents = (boxes.own_levels().len() + 3, rows, columns);
    let cells = Array3::from_shape_fn(extents, |cell| expected(&boxes, ghosts, cell));
    let mut vector = cells.mapv(|(outside, value)| if outside == 0 { value } else { 0.5 });
    let mut scalar = vector.clone();
    let halo = Halo::for_boxes(&boxes, ghosts, VERTICAL, &[&scalar, &vector], Options::default())?;
    let mut halo = halo.with_vectors(&[1])?;
    halo.update(&mut [&mut scalar, &mut vector])?;
    assert_eq!(vector, cells.mapv(|(_, value)| value));
    assert_eq!(scalar, cells.mapv(|(_, value)| value.abs()));
    assert_eq!(halo.interior_levels(), Some(2..2.max(extents.0 - 4)));
    let own = cells.mapv(|(outside, _)| f64::from(outside == 0));
    assert_adjoint(comm, &mut halo, [own.clone(), own])
}

#[test]
fn every_ghost_cell_of_a_box_is_right() {
    for (px, py, pz) in [(1, 1, 1), (2, 2, 2), (1, 2, 3), (2, 1, 5)] {
        on_ranks(px * py * pz, |comm| {
            let star = Ghosts::new(1, 2, 2, 1);
            for ghosts in [star, star.with_corners()] {
                for levels in [Levels::closed(7), Levels::periodic(7)] {
                    check(&comm, (Shape::new(px, py), pz), levels, ghosts)?;
                }
            }
            Ok(())
        });
    }
}

#[test]
fn boxes_that_do_not_fit_are_refused() {
    let boxes = |comm: &Comm, pz, levels| {
        let shape = (Shape::new(1, 2), pz);
        Boxes::new(comm, shape, Mapping::Row, Grid::torus(4, 4), Levels::closed(levels))
    };
    assert_refused(4, "1x2x3 needs 6 ranks", |comm| boxes(&comm, 3, 8));
    assert_refused(4, "fewer ranks along the levels", |comm| boxes(&comm, 2, 1));
    assert_refused(4, "has 4 levels on rank 2, but must have 3", |comm| {
        let (boxes, ghosts) = (boxes(&comm, 2, 3)?, Ghosts::all(1));
        let field = boxes.slab().filled(4, ghosts, 0.0)?;
        Halo::for_boxes(&boxes, ghosts, [1, 1], &[&field], Options::default())
    });
}
