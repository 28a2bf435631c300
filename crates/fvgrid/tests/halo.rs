//! Every ghost cell must name the cell that it mirrors.

use fvgrid::benchmarks::{Ghosting, Wallcraft};
use fvgrid::commlayer::{Comm, InProcess, Mapping, Options, Shape, Threads};
use fvgrid::ndarray::{Array2, Array3, Array4, ShapeBuilder, s};
use fvgrid::{Boundary, Decomposition, Ghosts, Grid, Halo, Region, Result, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::common::{all_options, assert_refused, blocks, label, on_ranks, process_grid};

const UNTOUCHED: i32 = -1;

/// What the cell at `(j, i)` of a haloed array holds before or after an update.
fn expected(
    cells: &Decomposition,
    ghosts: Ghosts,
    (level, j, i): (usize, usize, usize),
    vector: bool,
    updated: bool,
) -> i32 {
    let (grid, Region { lat, lon }) = (cells.grid(), cells.share());
    let (nlon, nlat) = (grid.nlon as isize, grid.nlat as isize);
    let j = (lat.start + j) as isize - ghosts.south as isize;
    let i = (lon.start + i) as isize - ghosts.west as isize;
    let outside = [!lat.contains(&(j as usize)), !lon.contains(&(i as usize))];
    let skipped =
        if updated { outside == [true; 2] && !ghosts.corners } else { outside != [false; 2] };
    if skipped || (grid.lon == Boundary::Closed && !(0..nlon).contains(&i)) {
        return UNTOUCHED;
    }
    let (j, across) = match grid.north {
        _ if (0..nlat).contains(&j) => (j, false),
        Boundary::Periodic => (j.rem_euclid(nlat), false),
        Boundary::Pole => (if j < 0 { -1 - j } else { 2 * nlat - 1 - j }, true),
        Boundary::PoleRow => (if j < 0 { -j } else { 2 * nlat - 2 - j }, true),
        _ => return UNTOUCHED,
    };
    let i = (i + if across { nlon / 2 } else { 0 }).rem_euclid(nlon);
    label(level, j as usize, i as usize) * if across && vector { -1 } else { 1 }
}

/// Updates a 2-D array, a 3-D vector component in column-major order and a strided 4-D view, three
/// times with new values.
pub fn check<T: Value + std::fmt::Debug>(
    cells: &Decomposition,
    ghosts: Ghosts,
    options: Options,
    convert: fn(i32) -> T,
) -> Result<()> {
    let (rows, columns) = cells.shape(ghosts);
    let arrays = |turn: usize, updated| {
        let cell = |level, j, i, vector| {
            convert(expected(cells, ghosts, (10 * turn + level, j, i), vector, updated))
        };
        (
            Array2::from_shape_fn((rows, columns), |(j, i)| cell(0, j, i, false)),
            Array3::from_shape_fn((2, rows, columns).f(), |(k, j, i)| cell(1 + k, j, i, true)),
            Array4::from_shape_fn((2, 3, rows, 2 * columns), |(t, k, j, i)| match i % 2 {
                0 => cell(3 + 3 * t + k, j, i / 2, false),
                _ => convert(0),
            }),
        )
    };
    let (a, b, c) = arrays(0, false);
    let halo = Halo::new(cells, ghosts, &[&a, &b, &c.slice(s![.., .., .., ..;2])], options)?;
    let mut halo = halo.with_vectors(&[1])?;
    for turn in 0..3 {
        let (mut a, mut b, mut c) = arrays(turn, false);
        let mut view = c.slice_mut(s![.., .., .., ..;2]);
        if turn == 1 {
            halo.update(&mut [&mut a, &mut b, &mut view])?;
        } else {
            halo.start(&[&a, &b, &view])?;
            halo.progress()?;
            halo.finish(&mut [&mut a, &mut b, &mut view])?;
        }
        assert_eq!((a, b, c), arrays(turn, true), "{cells:?} {ghosts:?} {options:?}");
    }
    check_regions(&halo, ghosts);
    check_adding(cells, ghosts, options)
}

/// Adding to the owners is the adjoint of an update: <update(x), y> = <x, add_to_owners(y)> for
/// any x without ghosts and any y. With random integers that holds exactly, and only if every ghost
/// cell is added once, with the right sign, to the right cell.
pub fn assert_adjoint(comm: &Comm, halo: &mut Halo<f64>, mut x: [Array3<f64>; 2]) -> Result<()> {
    let mut dice = fastrand::Rng::with_seed(comm.rank() as u64);
    let mut random = || f64::from(dice.i32(1..1000));
    x.iter_mut().for_each(|field| field.mapv_inplace(|is_own| is_own * random()));
    let y = x.clone().map(|field| field.mapv_into(|_| random()));
    let dot = |a: &[Array3<f64>; 2], b: &[Array3<f64>; 2]| {
        comm.reduce((&a[0] * &b[0]).sum() + (&a[1] * &b[1]).sum(), |a, b| a + b)
    };
    let (mut updated, mut added, mut split) = (x.clone(), y.clone(), y.clone());
    halo.update(&mut updated.each_mut().map(|field| field as _))?;
    halo.add_to_owners(&mut added.each_mut().map(|field| field as _))?;
    assert_eq!(dot(&updated, &y)?, dot(&x, &added)?);
    halo.start_adding(&[&y[0], &y[1]])?;
    halo.progress()?;
    halo.finish_adding(&mut split.each_mut().map(|field| field as _))?;
    assert_eq!(split, added);
    for field in 0..2 {
        let mut cells = x[field].iter().zip(&y[field]).zip(&added[field]);
        assert!(cells.all(|((&x, before), after)| x != 0.0 || before == after), "a ghost changed");
    }
    Ok(())
}

fn check_adding(cells: &Decomposition, ghosts: Ghosts, options: Options) -> Result<()> {
    let (rows, columns) = cells.shape(ghosts);
    let mut own = [false, true].map(|by_column| Array3::zeros((2, rows, columns).set_f(by_column)));
    own.iter_mut().for_each(|field| ghosts.owned_mut(field).fill(1.0));
    let mut halo = Halo::new(cells, ghosts, &[&own[0], &own[1]], options)?.with_vectors(&[1])?;
    assert_adjoint(cells.comm(), &mut halo, own)
}

fn check_regions<T: Value>(halo: &Halo<T>, ghosts: Ghosts) {
    let owned = halo.owned();
    let reaches_no_ghost = |&(j, i): &(usize, usize)| {
        [j - ghosts.south, j + ghosts.north].iter().all(|j| owned.lat.contains(j))
            && [i - ghosts.west, i + ghosts.east].iter().all(|i| owned.lon.contains(i))
    };
    let (interior, rim): (Vec<_>, Vec<_>) = owned.indices().partition(reaches_no_ghost);
    assert_eq!(halo.interior().indices().collect::<Vec<_>>(), interior);
    let mut sides: Vec<_> = halo.rim().flat_map(|side| side.indices()).collect();
    sides.sort();
    assert_eq!(sides, rim);
}

fn boundaries() -> impl Strategy<Value = (Boundary, Boundary)> {
    use Boundary::{Closed, Periodic, Pole, PoleRow};
    let pairs = [
        (Closed, Closed),
        (Closed, Periodic),
        (Periodic, Closed),
        (Periodic, Periodic),
        (Periodic, Pole),
        (Periodic, PoleRow),
    ];
    proptest::sample::select(pairs.to_vec())
}

/// Bands of rows, each cut at other longitudes than the last. Shares are at least `least` across.
fn bricks(comm: &Comm, px: usize, grid: Grid, least: usize) -> Result<Decomposition> {
    let (x, y) = (comm.rank() % px, comm.rank() / px);
    let lat = fvgrid::commlayer::share(grid.nlat, comm.size() / px, y);
    let spare = grid.nlon - px * least;
    let cut = |x| match x {
        0 => 0,
        _ if x == px => grid.nlon,
        _ => x * least + (3 * y) % (spare + 1),
    };
    Decomposition::from_share(comm, grid, Region { lat, lon: cut(x)..cut(x + 1) })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_ghost_cell_is_right(
        (px, py) in (1..4usize, 1..4usize),
        [west, east, south, north] in prop::array::uniform4(0..4usize),
        (more_lon, more_lat) in (0..14usize, 0..6usize),
        (lon, lat) in boundaries(),
        (corners, own_shares, element) in (any::<bool>(), any::<bool>(), 0..3),
        options in proptest::sample::select(all_options(false)),
        seed in any::<u64>(),
    ) {
        let mut ghosts = Ghosts::new(west, east, south, north);
        ghosts.corners = corners;
        let columns = west.max(east).max(1);
        let rows = south.max(north).max(1) + usize::from(lat == Boundary::PoleRow);
        let even = if matches!(lat, Boundary::Pole | Boundary::PoleRow) { 2 } else { 1 };
        let grid = Grid::new((px * columns + more_lon).next_multiple_of(even), py * rows + more_lat, lon, lat);
        let run = |comm: Comm| {
            let cells = if own_shares { bricks(&comm, px, grid, columns)? } else { blocks(&comm, px, grid)? };
            match element {
                0 => check(&cells, ghosts, options, f64::from),
                1 => check(&cells, ghosts, options, |label| label as f32),
                _ => check(&cells, ghosts, options, |label| label),
            }
        };
        InProcess::new(px * py).strict(seed).run(|comm| run(comm).unwrap()).unwrap();
    }
}

#[test]
fn large_messages_are_packed_by_threads() {
    on_ranks(2, |comm| {
        let cells =
            Decomposition::by_latitude(&comm.with_threads(Threads::new(3)?)?, Grid::sphere(96, 9))?;
        let ghosts = Ghosts::north_south(3);
        let (rows, columns) = cells.shape(ghosts);
        let field = |updated| {
            Array3::from_shape_fn((300, rows, columns), |cell| {
                f64::from(expected(&cells, ghosts, cell, false, updated))
            })
        };
        let mut array = field(false);
        Halo::new(&cells, ghosts, &[&array], Options::default())?.update(&mut [&mut array])?;
        assert_eq!(array, field(true));
        Ok(())
    });
}

#[test]
fn all_fields_share_one_message_per_neighbour() {
    let messages = on_ranks(9, |comm| {
        let cells = blocks(&comm, 3, Grid::torus(9, 9))?;
        let count = |ghosts| -> Result<usize> {
            let field = cells.filled(4, ghosts, 0.0)?;
            Ok(Halo::new(&cells, ghosts, &[&field, &field], Options::default())?.report().messages)
        };
        Ok([
            count(Ghosts::north_south(1))?,
            count(Ghosts::all(1))?,
            count(Ghosts::all(1).with_corners())?,
        ])
    });
    assert_eq!(messages, [[2, 4, 8]; 9]);
}

#[test]
fn a_halo_shows_and_saves_its_pattern() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("halo.csv");
    on_ranks(2, |comm| {
        let (cells, ghosts) =
            (Decomposition::by_latitude(&comm, Grid::channel(5, 6))?, Ghosts::all(1));
        let field = cells.filled(4, ghosts, 0.0_f32)?;
        let halo = Halo::new(&cells, ghosts, &[&field, &field], Options::default())?;
        let other = &halo.pattern().leaf_links()[1 - comm.rank()];
        assert!(other.indices.iter().eq([29..34, 1..6][comm.rank()].clone()));
        halo.save_csv(&path)
    });
    assert_eq!(std::fs::read_to_string(path).unwrap(), "source,target,bytes\n0,1,160\n1,0,160\n");
}

fn plan(cells: &Decomposition, ghosts: Ghosts) -> Result<Halo<f64>> {
    Halo::new(cells, ghosts, &[&cells.filled(1, ghosts, 0.0)?], Options::default())
}

#[test]
fn a_halo_wider_than_a_neighbour_is_refused() {
    let on =
        |grid, ghosts| move |comm: Comm| plan(&Decomposition::by_latitude(&comm, grid)?, ghosts);
    let text = "wider than a neighbour's share";
    assert_refused(3, text, on(Grid::closed(8, 8), Ghosts::north_south(3)));
    assert_refused(1, text, on(Grid::torus(2, 8), Ghosts::all(3)));
    assert_refused(1, text, on(Grid::sphere(8, 2), Ghosts::all(3)));
    assert_refused(
        1,
        text,
        on(Grid::new(8, 3, Boundary::Periodic, Boundary::PoleRow), Ghosts::all(3)),
    );
    // Beyond a wall there is no neighbour.
    on_ranks(1, |comm| on(Grid::closed(2, 2), Ghosts::all(3))(comm).map(drop));
}

#[test]
fn a_wrong_array_on_one_rank_is_refused_on_all() {
    for (shape, text) in [
        ((2, 6, 9), "[2, 6, 9] on rank 2, but must have [2, 6, 10]"),
        ((3, 6, 10), "the same levels"),
    ] {
        assert_refused(4, text, |comm| {
            let cells = Decomposition::by_latitude(&comm, Grid::torus(8, 16))?;
            let field = Array3::<f32>::zeros(if comm.rank() == 2 { shape } else { (2, 6, 10) });
            Halo::new(&cells, Ghosts::all(1), &[&field], Options::default())
        });
    }
    assert_refused(2, "a halo's ghosts", |comm| {
        plan(&Decomposition::by_latitude(&comm, Grid::torus(8, 16))?, Ghosts::all(comm.rank()))
    });
    assert_refused(2, "the halo has 1 fields", |comm| {
        plan(&Decomposition::by_latitude(&comm, Grid::torus(8, 16))?, Ghosts::all(1))?
            .with_vectors(&[1])
    });
}

#[test]
fn a_wrong_array_in_an_update_reaches_the_neighbours_and_spoils_nothing() {
    on_ranks(3, |comm| {
        let (cells, ghosts) =
            (Decomposition::by_latitude(&comm, Grid::torus(8, 9))?, Ghosts::all(1));
        let mut halo = plan(&cells, ghosts)?;
        let mut field = cells.filled(1 + usize::from(comm.rank() == 1), ghosts, 5.0)?;
        let error = halo.update(&mut [&mut field]).unwrap_err().to_string();
        assert!(
            error.contains(if comm.rank() == 1 { "[2, 5, 10]" } else { "rank 1 started" }),
            "{error}"
        );
        assert!(field.iter().all(|&value| value == 5.0));
        assert!(halo.update(&mut []).is_err());
        halo.update(&mut [&mut cells.filled(1, ghosts, 0.0)?])
    });
}

#[test]
fn bad_decompositions_are_refused() {
    let own = |lat: [std::ops::Range<usize>; 2]| {
        move |comm: Comm| {
            Decomposition::from_share(
                &comm,
                Grid::closed(4, 6),
                Region { lat: lat[comm.rank()].clone(), lon: 0..4 },
            )
        }
    };
    assert_refused(2, "claim the same cells", own([0..4, 3..5]));
    assert_refused(2, "every cell needs an owner", own([0..2, 3..6]));
    assert_refused(2, "beyond the 4x6 grid", own([0..2, 2..7]));
    assert_refused(3, "fewer ranks along latitude", |comm| {
        Decomposition::by_latitude(&comm, Grid::closed(4, 2))
    });
    assert_refused(2, "even number", |comm| Decomposition::by_latitude(&comm, Grid::sphere(5, 4)));
}

pub fn check_wallcraft(comm: &Comm, px: usize, options: Options) -> Result<()> {
    let mut exchange = Wallcraft::new(&process_grid(comm, px)?, 5, options)?;
    for _ in 0..3 {
        assert!(!exchange.is_correct());
        exchange.update()?;
        assert!(exchange.is_correct(), "{options:?}");
        exchange.rewrite();
    }
    Ok(())
}

#[test]
fn wallcrafts_halo_delivers_on_every_torus() {
    for (ranks, px) in [(1, 1), (2, 1), (2, 2), (6, 3)] {
        on_ranks(ranks, |comm| {
            all_options(false)
                .into_iter()
                .try_for_each(|options| check_wallcraft(&comm, px, options))
        });
    }
}

#[test]
fn the_ghosting_experiment_knows_stale_ghosts_from_fresh_ones() {
    for (px, py, pz) in [(1, 2, 1), (2, 1, 1), (1, 3, 1), (3, 2, 1), (1, 1, 3), (2, 2, 2)] {
        on_ranks(px * py * pz, |comm| {
            let (shape, options) = ((Shape::new(px, py), pz), Options::default());
            let (size, width) = if pz == 1 { ([10, 11, 2], 3) } else { ([10, 11, 7], 2) };
            let mut ghosting =
                Ghosting::on_boxes(&comm, shape, Mapping::Row, size, width, 2, options)?;
            for _ in 0..3 {
                ghosting.start()?;
                assert!(!ghosting.is_correct());
                ghosting.finish()?;
                assert!(ghosting.is_correct());
                ghosting.rewrite();
            }
            Ok(())
        });
    }
}

#[test]
fn an_update_allocates_nothing() {
    InProcess::new(4)
        .run(|comm| {
            let (cells, ghosts) = (blocks(&comm, 2, Grid::sphere(16, 9)).unwrap(), Ghosts::all(2));
            let mut field = cells.filled(3, ghosts, 0.0).unwrap();
            let mut halo = Halo::new(&cells, ghosts, &[&field], Options::default()).unwrap();
            let mut update = || halo.update(&mut [&mut field]).unwrap();
            update();
            assert_eq!(
                allocation_counter::measure(|| (0..20).for_each(|_| update())).count_total,
                0
            );
        })
        .unwrap();
}
