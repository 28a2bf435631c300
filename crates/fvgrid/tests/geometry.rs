//! Staggered fields on folds, poles and cubes, against smooth functions of the place on the sphere.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use fastrand::Rng;
use fvgrid::Position::{Centre, East, North, NorthEast, South, SouthWest, West};
use fvgrid::commlayer::{Comm, Options, share};
use fvgrid::ndarray::{Array3, Array4, Axis, s};
use fvgrid::{
    Block, Blocks, Boundary, Contact, Decomposition, Edge, Ghosts, Grid, Halo, Mosaic, Position,
    Region, Result,
};

use crate::common::{all_options, assert_refused, blocks, on_ranks, process_grid};

const UNSET: f64 = 99.0;
const STAGGERINGS: [[Position; 2]; 7] = [
    [Centre, Centre],
    [East, North],
    [North, East],
    [NorthEast, NorthEast],
    [West, South],
    [South, West],
    [SouthWest, SouthWest],
];

/// Where a point lies in its cell.
fn offsets(position: Position) -> [f64; 2] {
    let x = [West, SouthWest, Centre, North, South, East, NorthEast];
    let y = [South, SouthWest, Centre, East, West, North, NorthEast];
    let share = [0.0, 0.0, 0.5, 0.5, 0.5, 1.0, 1.0];
    [x, y].map(|order| share[order.iter().position(|&other| other == position).unwrap()])
}

/// A grid, and where on the sphere each place in its tiles, or beyond them, lies.
#[derive(Clone, Copy, Debug)]
enum Globe {
    /// Latitudes and longitudes in the south, and in the north too unless it has a fold.
    Grid(Grid),
    Cube(usize),
}

impl Globe {
    fn mosaic(self) -> Mosaic {
        match self {
            Self::Grid(grid) => grid.into(),
            Self::Cube(cells) => Mosaic::cubed_sphere(cells).unwrap(),
        }
    }

    /// The unit vector at `[x, y]`, in cells. The formulas go on beyond the edges of a tile by
    /// themselves, and use no table of neighbours.
    fn point(self, tile: usize, [x, y]: [f64; 2]) -> [f64; 3] {
        let grid = match self {
            Self::Grid(grid) => grid,
            Self::Cube(cells) => return on_cube(tile, [x, y].map(|at| at / cells as f64)),
        };
        let half =
            |end| if matches!(end, Boundary::PoleRow | Boundary::FoldRow) { 0.5 } else { 0.0 };
        // A northern wall stays clear of the pole.
        let gap = if grid.north == Boundary::Closed { 3.0 } else { 0.0 };
        let (first, last) = (half(grid.south), grid.nlat as f64 - half(grid.north) + gap);
        let (lon, up) =
            (TAU * (x - half(grid.north)) / grid.nlon as f64, (y - first) / (last - first));
        // Elliptic coordinates on the sphere fold where `flat` is zero.
        let (flat, z) = match grid.north {
            Boundary::Fold | Boundary::FoldRow => ((FRAC_PI_2 * up).cos(), (PI * up).cos()),
            _ => ((PI * up).sin(), (PI * up).cos()),
        };
        let point = match grid.north {
            Boundary::Fold | Boundary::FoldRow => [lon.cos() * (2.0 - z), lon.sin() * flat, -z],
            _ => [lon.cos() * flat, lon.sin() * flat, -z],
        };
        point.map(|component| component / dot(point, point).sqrt())
    }

    /// A scalar, and the x and y components of a vector. The vector is the scalar's gradient, so
    /// that its components are differences along the grid.
    fn values(self, tile: usize, [x, y]: [f64; 2]) -> [f64; 3] {
        let scalar = |x, y| {
            let [a, b, c] = self.point(tile, [x, y]);
            (a + 0.3).sin() + 2.0 * b * (1.0 + c) + 0.5 * c + 0.7 * a * b
        };
        let step = 1e-3;
        let along_x = (scalar(x + step, y) - scalar(x - step, y)) / step;
        let along_y = (scalar(x, y + step) - scalar(x, y - step)) / step;
        // Beyond a pole, x still runs east, but the grid's own east has turned round.
        let is_over = |end, over| over && matches!(end, Boundary::Pole | Boundary::PoleRow);
        match self {
            Self::Grid(Grid { nlat, south, north, .. }) => {
                let half = |end| if end == Boundary::PoleRow { 0.5 } else { 0.0 };
                let turned = is_over(south, y < half(south))
                    || is_over(north, y > nlat as f64 - half(north));
                [scalar(x, y), if turned { -along_x } else { along_x }, along_y]
            }
            Self::Cube(_) => [scalar(x, y), along_x, along_y],
        }
    }
}

/// Walks from a tile's centre to `place`, and tips over each edge of the cube that it passes.
fn on_cube(tile: usize, place: [f64; 2]) -> [f64; 3] {
    let mut centre = Mosaic::cube_point(tile, 0.5, 0.5);
    let mut axes = [[1.5, 0.5], [0.5, 1.5]].map(|[x, y]| Mosaic::cube_point(tile, x, y));
    let mut place = place.map(|at| at - 0.5);
    for axis in if place[0].abs() > place[1].abs() { [0, 1] } else { [1, 0] } {
        if place[axis].abs() > 0.5 {
            let sign = place[axis].signum();
            (centre, axes[axis]) = (axes[axis].map(|c| sign * c), centre.map(|c| -sign * c));
            place[axis] -= sign;
        }
    }
    let [a, b] = place.map(|at| (FRAC_PI_2 * at).tan());
    [0, 1, 2].map(|n| (centre[n] + a * axes[0][n] + b * axes[1][n]) / (1.0 + a * a + b * b).sqrt())
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn globes(dice: &mut Rng) -> Vec<Globe> {
    use Boundary::{Closed, Fold, FoldRow, Pole, PoleRow};
    let mut grid = |(south, north)| {
        let grid = Grid::channel(2 * dice.usize(3..7), dice.usize(4..9));
        Globe::Grid(grid.with_south(south).with_north(north))
    };
    let ends = [(Closed, Fold), (Closed, FoldRow), (Pole, PoleRow), (PoleRow, Closed)];
    let mut globes = ends.map(&mut grid).to_vec();
    globes.push(Globe::Cube(dice.usize(3..7)));
    globes
}

/// Cuts every tile at random, and gives each block to some rank but the last, or leaves it out.
fn random_blocks(
    mosaic: &Mosaic,
    ranks: usize,
    leaves_out: bool,
    dice: &mut Rng,
) -> Vec<Vec<Block>> {
    let whole = |(tile, [nlon, nlat]): (usize, [usize; 2])| Block {
        tile,
        cells: Region { lat: 0..nlat, lon: 0..nlon },
    };
    let mut all = Vec::from_iter(mosaic.tiles().enumerate().map(whole));
    for _ in 0..dice.usize(..12) {
        let (index, by_rows) = (dice.usize(..all.len()), dice.bool());
        let mut other = all[index].clone();
        let (first, second) = (&mut all[index].cells, &mut other.cells);
        let (first, second) = if by_rows {
            (&mut first.lat, &mut second.lat)
        } else {
            (&mut first.lon, &mut second.lon)
        };
        if first.len() > 1 {
            first.end = dice.usize(first.start + 1..first.end);
            second.start = first.end;
            all.push(other);
        }
    }
    let mut by_rank = vec![Vec::new(); ranks];
    for (index, block) in all.into_iter().enumerate() {
        if index == 0 || !leaves_out || dice.usize(..4) > 0 {
            by_rank[dice.usize(..ranks - 1)].push(block);
        }
    }
    by_rank
}

/// A scalar and a vector on some blocks, each with two levels.
struct Fields {
    globe: Globe,
    blocks: Blocks,
    ghosts: Ghosts,
    /// Of the scalar, and of the two components.
    positions: [Position; 3],
}

impl Fields {
    /// The tile and the place of an element, and whether it is an own cell; nothing for the rest
    /// of a plane, and for corners that the halo does not fill.
    fn place(
        &self,
        field: usize,
        (block, j, i): (usize, usize, usize),
    ) -> Option<(usize, [f64; 2], bool)> {
        let (Block { tile, cells }, Ghosts { west, east, south, north, corners, .. }) =
            (&self.blocks.own()[block], self.ghosts);
        let [x, y] = offsets(self.positions[field]);
        let place = [
            x + (cells.lon.start + i) as f64 - west as f64,
            y + (cells.lat.start + j) as f64 - south as f64,
        ];
        let own = [
            (south..south + cells.lat.len()).contains(&j),
            (west..west + cells.lon.len()).contains(&i),
        ];
        let in_halo = j < south + cells.lat.len() + north && i < west + cells.lon.len() + east;
        (in_halo && (corners || own != [false; 2])).then_some((*tile, place, own == [true; 2]))
    }

    /// The true values in the elements that `is_set` picks.
    fn arrays(&self, is_set: impl Fn(usize, usize, [f64; 2], bool) -> bool) -> [Array4<f64>; 3] {
        let (blocks, rows, columns) = self.blocks.shape(self.ghosts);
        [0, 1, 2].map(|field| {
            Array4::from_shape_fn((2, blocks, rows, columns + 1), |(k, block, j, i)| {
                match self.place(field, (block, j, i)) {
                    Some((tile, place, is_own)) if is_set(field, tile, place, is_own) => {
                        self.globe.values(tile, place)[field] * (k + 1) as f64
                    }
                    _ => UNSET,
                }
            })
        })
    }

    fn halo(&self, options: Options) -> Result<Halo<f64>> {
        let ([h, u, v], [at_h, at_u, at_v]) = (self.arrays(|_, _, _, _| false), self.positions);
        self.blocks.halo(self.ghosts).scalar(&h, at_h).vector((&u, at_u), (&v, at_v)).plan(options)
    }
}

/// Calls `check` for every geometry and staggering, on random blocks of four ranks.
fn on_every_geometry(
    leaves_out: bool,
    check: impl Fn(&Fields, &[Vec<Block>], Options) -> Result<()> + Sync,
) {
    on_ranks(4, |comm| {
        let (mut dice, options) = (Rng::with_seed(3 + u64::from(leaves_out)), all_options(false));
        for [at_u, at_v] in STAGGERINGS.repeat(2) {
            for globe in globes(&mut dice) {
                let by_rank = random_blocks(&globe.mosaic(), 4, leaves_out, &mut dice);
                let blocks = Blocks::new(&comm, globe.mosaic(), by_rank[comm.rank()].clone())?;
                let [west, east, south, north] = [(); 4].map(|()| dice.usize(1..3));
                let mut ghosts = Ghosts::new(west, east, south, north);
                ghosts.corners = dice.usize(..4) > 0;
                let at_h = match globe {
                    Globe::Cube(_) => [Centre, NorthEast, SouthWest][dice.usize(..3)],
                    Globe::Grid(_) => STAGGERINGS[dice.usize(..7)][0],
                };
                let fields = Fields { globe, blocks, ghosts, positions: [at_h, at_u, at_v] };
                check(&fields, &by_rank, options[dice.usize(..options.len())])?;
            }
        }
        Ok(())
    });
}

/// The points of all own cells at the positions of a field and of its partner. Those beyond a pole
/// or a fold through the middle of a row are only copies.
fn own_points(fields: &Fields, field: usize, by_rank: &[Vec<Block>]) -> Vec<[f64; 3]> {
    let mut places = Vec::new();
    for Block { tile, cells } in by_rank.iter().flatten() {
        for partner in if field == 0 { 0..1 } else { 1..3 } {
            let [x, y] = offsets(fields.positions[partner]);
            places.extend(cells.indices().map(|(j, i)| (*tile, [i as f64 + x, j as f64 + y])));
        }
    }
    if let Globe::Grid(Grid { south, north, nlat, .. }) = fields.globe {
        let cut =
            |end| if matches!(end, Boundary::PoleRow | Boundary::FoldRow) { 0.5 } else { 0.0 };
        places.retain(|(_, [_, y])| (cut(south)..=nlat as f64 - cut(north)).contains(y));
    }
    places.into_iter().map(|(tile, place)| fields.globe.point(tile, place)).collect()
}

fn is_same(a: [f64; 3], b: [f64; 3]) -> bool {
    dot(a, b) > 1.0 - 1e-12
}

#[test]
fn every_ghost_holds_its_true_value() {
    for leaves_out in [false, true] {
        on_every_geometry(leaves_out, |fields, by_rank, options| {
            let &Fields { globe, ghosts, positions, .. } = fields;
            let held = [0, 1, 2].map(|field| own_points(fields, field, by_rank));
            let is_held = |field: usize, tile, place| {
                held[field].iter().any(|&own| is_same(own, globe.point(tile, place)))
            };
            // Whether a point is none, or one whose components or name depend on the way there.
            let is_odd = |field: usize, tile, place: [f64; 2]| match globe {
                Globe::Cube(cells) => {
                    let beyond = place.map(|at| (-at).max(at - cells as f64));
                    beyond[0] > 0.0 && beyond[1] > 0.0 || field > 0 && beyond == [0.0; 2]
                }
                Globe::Grid(grid) => {
                    let is_pole = |end| matches!(end, Boundary::Pole | Boundary::PoleRow);
                    let [a, b, c] = globe.point(tile, place);
                    a.hypot(b) < 1e-9 && is_pole(if c < 0.0 { grid.south } else { grid.north })
                }
            };
            let is_beyond_wall = |[_, y]: [f64; 2]| match globe {
                Globe::Grid(Grid { south, north, nlat, .. }) => {
                    south == Boundary::Closed && y < 0.0
                        || north == Boundary::Closed && y > nlat as f64
                }
                Globe::Cube(_) => false,
            };
            let mut arrays = fields.arrays(|_, _, _, is_own| is_own);
            let expected = fields.arrays(|field, tile, place, is_own| {
                is_own || !is_beyond_wall(place) && is_held(field, tile, place)
            });
            let mut halo = fields.halo(options)?;
            halo.start(&arrays.each_ref().map(|array| array as _))?;
            halo.finish(&mut arrays.each_mut().map(|array| array as _))?;
            let mut wrong = Vec::new();
            for (field, (array, expected)) in arrays.iter().zip(&expected).enumerate() {
                for ((k, block, j, i), &value) in array.indexed_iter() {
                    let (place, expected) =
                        (fields.place(field, (block, j, i)), expected[[k, block, j, i]]);
                    // At an edge of the cube, the grid lines bend, which costs the differences digits.
                    let is_right = (value - expected).abs() < if field == 0 { 1e-12 } else { 2e-3 };
                    // Points that only ghost cells hold were not set, and may have changed sign.
                    let is_right = is_right || [value, expected] == [-UNSET, UNSET];
                    if !is_right
                        && !place.is_some_and(|(tile, place, _)| is_odd(field, tile, place))
                    {
                        wrong.push((field, place, value, expected));
                    }
                }
            }
            assert!(wrong.is_empty(), "{globe:?} {positions:?} {ghosts:?}: {wrong:?}");
            let ranks_with_blocks = by_rank.iter().filter(|own| !own.is_empty()).count();
            assert!(halo.report().messages < ranks_with_blocks, "one message for each neighbour");
            Ok(())
        });
    }
}

#[test]
fn the_reverse_update_is_the_adjoint_and_the_interior_needs_no_update() {
    on_every_geometry(true, |fields, _, options| {
        let (comm, mut halo) = (fields.blocks.comm(), fields.halo(options)?);
        let mut dice = Rng::with_seed(comm.rank() as u64);
        let mut random = || {
            fields
                .arrays(|_, _, _, _| false)
                .map(|array| array.mapv(|_| f64::from(dice.i32(1..1 << 20))))
        };
        let (mut x, y) = (random(), random());
        let (mut updated, mut added) = (x.clone(), y.clone());
        halo.update(&mut updated.each_mut().map(|array| array as _))?;
        halo.add_to_owners(&mut added.each_mut().map(|array| array as _))?;
        for (x, updated) in x.iter_mut().zip(&updated) {
            // What an update overwrites is no part of its input.
            x.zip_mut_with(updated, |x, updated| *x *= f64::from(x == updated));
            for block in 0..fields.blocks.own().len() {
                let (Region { lat, lon }, Ghosts { west, east, south, north, .. }) =
                    (halo.interior_of(block), fields.ghosts);
                let read = s![
                    ..,
                    block,
                    lat.start - south..lat.end + north,
                    lon.start - west..lon.end + east
                ];
                assert!(
                    lat.is_empty() || lon.is_empty() || x.slice(read).iter().all(|&x| x != 0.0)
                );
                let rim: usize = halo.rim_of(block).map(|side| side.cells()).sum();
                assert_eq!(rim + lat.len() * lon.len(), fields.blocks.own()[block].cells.cells());
            }
        }
        let dot = |a: &[Array4<f64>; 3], b: &[Array4<f64>; 3]| {
            let terms = a.iter().flatten().zip(b.iter().flatten());
            comm.reduce(terms.map(|(a, b)| (a * b) as i64).sum::<i64>(), |a, b| a + b)
        };
        assert_eq!(dot(&updated, &y)?, dot(&x, &added)?, "{:?}", fields.globe);
        Ok(())
    });
}

#[test]
fn a_doubled_point_gets_one_value_and_counts_once() {
    // The points of a 12x6 grid, less those that the fold doubles. A row on the fold has 12 points,
    // which are 6 pairs, or 5 pairs and the two poles.
    for (north, counts) in
        [(Boundary::Fold, [72, 72, 66, 67]), (Boundary::FoldRow, [67, 66, 60, 60])]
    {
        on_ranks(6, |comm| {
            let (cells, ghosts) =
                (blocks(&comm, 3, Grid::channel(12, 6).with_north(north))?, Ghosts::all(1));
            for (position, count) in [Centre, East, North, NorthEast].into_iter().zip(counts) {
                let mut field = cells.filled(1, ghosts, 1.0)?;
                assert_eq!(
                    cells.at(position).sum(&ghosts.owned(&field))?,
                    count as f64,
                    "{north:?} {position:?}"
                );
                ghosts
                    .owned_mut(&mut field)
                    .assign(&crate::common::labelled(&cells, 1).mapv(f64::from));
                let before = cells.at(position).checksum(&ghosts.owned(&field))?;
                cells
                    .halo(ghosts)
                    .scalar(&field, position)
                    .plan(Options::default())?
                    .update(&mut [&mut field])?;
                assert_eq!(cells.at(position).checksum(&ghosts.owned(&field))?, before);
                if let Some(whole) = cells.gather(0, &ghosts.owned(&field))? {
                    let distinct = std::collections::HashSet::<u64>::from_iter(
                        whole.iter().map(|value| value.to_bits()),
                    );
                    assert_eq!(distinct.len(), count, "{north:?} {position:?}");
                }
            }
            Ok(())
        });
    }
}

#[test]
fn blocks_scatter_gather_and_reduce() {
    on_every_geometry(true, |fields, by_rank, _| {
        let (blocks, ghosts) = (&fields.blocks, fields.ghosts);
        let tile = |(tile, [nlon, nlat]): (usize, [usize; 2])| {
            Array3::from_shape_fn((2, nlat, nlon), |(k, j, i)| {
                crate::common::label(10 * tile + k, j, i)
            })
        };
        let tiles = Vec::from_iter(blocks.mosaic().tiles().enumerate().map(tile));
        let mut kept = Vec::from_iter(tiles.iter().map(|tile| Array3::zeros(tile.dim())));
        for Block { tile, cells: Region { lat, lon } } in by_rank.iter().flatten().cloned() {
            let cells = s![.., lat, lon];
            kept[tile].slice_mut(cells).assign(&tiles[tile].slice(cells));
        }
        let mut field = blocks.filled(2, ghosts, -5)?;
        blocks.scatter(
            3,
            &Vec::from_iter(tiles.iter().map(|tile| tile.view())),
            &mut ghosts.owned_mut(&mut field),
        )?;
        let owned = ghosts.owned(&field);
        assert_eq!(blocks.gather(1, &owned, 0)?, (blocks.comm().rank() == 1).then(|| kept.clone()));
        if !matches!(fields.globe, Globe::Grid(Grid { north: Boundary::FoldRow, .. })) {
            let (centres, labels) =
                (blocks.at(Centre), || kept.iter().flatten().copied().filter(|&label| label > 0));
            let total: f64 = labels().map(f64::from).sum();
            assert_eq!((centres.sum(&owned)?, centres.exact_sum(&owned)?), (total, total));
            assert_eq!(
                (centres.min(&owned).ok(), centres.max(&owned).ok()),
                (labels().min(), labels().max())
            );
            let whole = Blocks::balanced(
                &process_grid(&Comm::solo(), 1)?,
                blocks.mosaic().clone(),
                [5, 4],
                |_| 1,
            )?;
            let mut same = whole.filled(2, Ghosts::default(), 7)?;
            whole.scatter(0, &Vec::from_iter(kept.iter().map(|tile| tile.view())), &mut same)?;
            assert_eq!(centres.checksum(&owned)?, whole.at(Centre).checksum(&same)?);
        }
        Ok(())
    });
}

#[test]
fn a_pair_changes_places_but_not_signs_and_the_cube_has_eight_corners() {
    on_ranks(2, |comm| {
        let cube =
            Blocks::balanced(&process_grid(&comm, 1)?, Mosaic::cubed_sphere(4)?, [4, 4], |_| 1)?;
        let ghosts = Ghosts::all(1).with_corners();
        let [mut dx, mut dy] = [cube.filled(1, ghosts, 1.0)?, cube.filled(1, ghosts, 2.0)?];
        let mut halo = cube.halo(ghosts).pair((&dy, East), (&dx, North)).plan(Options::default())?;
        halo.update(&mut [&mut dy, &mut dx])?;
        for (index, block) in cube.own().iter().enumerate() {
            let [east, north] = [[0, index, 2, 5], [0, index, 5, 2]].map(|cell| dx[cell]);
            assert_eq!([east, north], [[1.0, 2.0], [2.0, 1.0]][block.tile % 2]);
        }
        // Two corners of the cube are no cell's north-eastern corner. The first tile that has one
        // keeps it in a ghost cell, and an update takes it to the other two.
        let mut corners = cube.filled(1, ghosts, 0.0)?;
        for (mut plane, block) in corners.axis_iter_mut(Axis(1)).zip(cube.own()) {
            plane.fill(block.tile as f64);
        }
        cube.halo(ghosts)
            .scalar(&corners, NorthEast)
            .plan(Options::default())?
            .update(&mut [&mut corners])?;
        for (index, block) in cube.own().iter().enumerate() {
            let [j, i] = [[4, 0], [0, 4]][block.tile % 2];
            assert_eq!(corners[[0, index, j, i]], (block.tile % 2) as f64);
        }
        Ok(())
    });
}

#[test]
fn contacts_along_parts_of_edges_make_a_fold() {
    let contacts = [
        Contact::new((0, Edge::East), (0, Edge::West)),
        Contact::new((0, Edge::North), (0, Edge::North)).along(0..4, 4..8),
    ];
    on_ranks(2, |comm| {
        let update = |mosaic: Mosaic| -> Result<_> {
            let cells = Region { lat: 0..5, lon: share(8, 2, comm.rank()) };
            let (blocks, ghosts) = (
                Blocks::new(&comm, mosaic, vec![Block { tile: 0, cells }])?,
                Ghosts::all(2).with_corners(),
            );
            let mut dice = Rng::with_seed(comm.rank() as u64);
            let [mut u, mut v] =
                [(); 2].map(|()| blocks.filled(1, ghosts, 0.0).unwrap().mapv(|_| dice.f64()));
            blocks
                .halo(ghosts)
                .vector((&u, East), (&v, North))
                .plan(Options::default())?
                .update(&mut [&mut u, &mut v])?;
            Ok([u, v])
        };
        assert_eq!(
            update(Mosaic::new(&[[8, 5]], &contacts)?)?,
            update(Grid::tripolar(8, 5).into())?
        );
        Ok(())
    });
}

#[test]
fn blocks_are_shared_by_their_work() {
    // The western third has no work, and the northern half has three times as much as the rest.
    let work = |Block { cells, .. }: &Block| {
        u64::from(cells.lon.start >= 20) * [1, 3][cells.lat.start / 30]
    };
    for px in [1, 2, 4] {
        let shares = on_ranks(4, |comm| {
            let blocks =
                Blocks::balanced(&process_grid(&comm, px)?, Grid::closed(60, 60), [5, 5], work)?;
            Ok((blocks.count(), blocks.own().iter().map(work).sum::<u64>()))
        });
        assert_eq!(shares, [(96, 48); 4]);
    }
}

#[test]
fn bad_geometry_gets_one_clear_message() {
    let contact = || Contact::new((0, Edge::East), (1, Edge::North));
    for (contacts, text) in [
        (vec![contact()], "joins 4 cells of the eastern edge of tile 0 to 6 cells of the northern"),
        (vec![contact().along(0..4, 3..7)], "has the cells 0..6, and 3..7 is no part"),
        (vec![contact().along(0..2, 0..2), contact().along(1..3, 4..6)], "contact 1 of the mosaic"),
        (vec![Contact::new((0, Edge::North), (0, Edge::North))], "joined twice"),
        (vec![Contact::new((0, Edge::East), (2, Edge::West))], "the tiles are 0 to 1"),
    ] {
        assert_refused(1, text, |_| Mosaic::new(&[[5, 4], [6, 4]], &contacts));
    }
    let odd = "a fold needs an even number of columns, such as 10";
    assert_refused(2, odd, |comm| Decomposition::by_latitude(&comm, Grid::tripolar(9, 4)));
    let cut = |comm: Comm, mosaic: Mosaic| {
        Blocks::balanced(&process_grid(&comm, 1)?, mosaic, [3, 3], |_| 1)
    };
    assert_refused(2, odd, |comm| cut(comm, Grid::tripolar(9, 4).into()));
    assert_refused(2, "at both of its ends", |comm| {
        cut(comm, Grid::torus(8, 4).with_north(Boundary::Fold).into())
    });
    let claim = |lat: std::ops::Range<usize>| {
        move |comm: Comm| {
            Blocks::new(
                &comm,
                Grid::closed(4, 4),
                vec![Block { tile: 0, cells: Region { lat: lat.clone(), lon: 1..3 } }],
            )
        }
    };
    assert_refused(2, "both claim row 1, column 1 of tile 0", claim(1..2));
    assert_refused(2, "that tile has 4x4 cells", claim(1..5));
    assert_refused(2, "all blocks are left out", |comm| {
        Blocks::new(&comm, Grid::closed(4, 4), vec![])
    });
    for (at_v, text) in
        [(None, "as a `pair` or a `vector`"), (Some(South), "the partner of East is North")]
    {
        assert_refused(2, text, |comm| {
            let cube = cut(comm, Mosaic::cubed_sphere(3)?)?;
            let (list, u) = (cube.halo(Ghosts::all(1)), cube.filled(1, Ghosts::all(1), 0.0)?);
            match at_v {
                None => list.scalar(&u, East),
                Some(at_v) => list.vector((&u, East), (&u, at_v)),
            }
            .plan(Options::default())
        });
    }
}
