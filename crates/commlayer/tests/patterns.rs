//! Patterns against a serial reference, and the sparse exchange that sets them up.

use crate::{all_options, assert_says, is_crowded, options, strictly};
use commlayer::{Comm, FieldShape, Options, Pattern, combine};
use fastrand::Rng;

const FIELDS: [FieldShape; 3] = [FieldShape::block(1), FieldShape::block(3), FieldShape::new(2, 2)];
/// The points in every array, of roots or of leaves.
const POINTS: usize = 96;

/// By rank: each `(leaf, (owner, root))`.
type Forest = Vec<Vec<(usize, (usize, usize))>>;

/// Some ranks have no leaves, some own nothing that is wanted, and roots repeat.
fn random_forest(ranks: usize, seed: u64) -> Forest {
    let mut dice = Rng::with_seed(seed);
    let owners = dice.usize(1..=ranks);
    let mut leaves_of_a_rank = |_| {
        let mut leaves: Vec<_> = (0..POINTS).collect();
        if dice.bool() {
            dice.shuffle(&mut leaves);
        }
        leaves.truncate(if dice.u8(..4) == 0 { 0 } else { dice.usize(..=POINTS) });
        let mut roots = Vec::new();
        while roots.len() < leaves.len() {
            let (owner, start, stride) = (dice.usize(..owners), dice.usize(..30), dice.usize(..3));
            let len = if dice.u8(..4) == 0 { 20 } else { 1 };
            roots.extend((0..len).map(|at| (owner, start + at * stride)));
        }
        leaves.into_iter().zip(roots).collect()
    };
    (0..ranks).map(&mut leaves_of_a_rank).collect()
}

/// A rank's fields. Their sizes differ so much that any other order of a sum would show.
fn random_fields(rank: usize, seed: u64) -> [Vec<f64>; 3] {
    let mut dice = Rng::with_seed(seed * 1000 + rank as u64);
    let mut value = |_| (dice.f64() - 0.5) * 10_f64.powi(dice.i32(-6..6));
    FIELDS.map(|shape| (0..shape.layers * POINTS * shape.block).map(&mut value).collect())
}

/// The field and the position of every value of a point.
fn places(point: usize) -> impl Iterator<Item = (usize, usize)> {
    FIELDS.into_iter().enumerate().flat_map(move |(field, FieldShape { layers, block, .. })| {
        let starts = (0..layers).map(move |layer| (layer * POINTS + point) * block);
        starts.flat_map(move |start| (start..start + block).map(move |at| (field, at)))
    })
}

fn compare_with_reference(comm: &Comm, options: Options, seed: u64) {
    let (rank, forest) = (comm.rank(), random_forest(comm.size(), seed));
    let pattern = Pattern::with_leaf_indices(comm, POINTS, forest[rank].clone()).unwrap();
    let mut broadcast = pattern.broadcast(&FIELDS, options).unwrap();
    let mut reduce = pattern.reduce(&FIELDS, options).unwrap();
    let operations: [fn(f64, f64) -> f64; 4] =
        [combine::sum, combine::min, combine::max, combine::replace];
    let references: [fn(f64, f64) -> f64; 4] = [|a, b| a + b, f64::min, f64::max, |_, b| b];
    for turn in 0..4 {
        let all: Vec<_> =
            (0..comm.size()).map(|rank| random_fields(rank, seed + turn as u64)).collect();
        let [mut leaves, mut roots, mut expected_leaves, mut expected_roots] =
            [(); 4].map(|()| all[rank].clone());
        for (holder, edges) in forest.iter().enumerate() {
            for &(leaf, (owner, root)) in std::collections::BTreeSet::from_iter(edges) {
                for ((field, leaf), (_, root)) in places(leaf).zip(places(root)) {
                    if holder == rank {
                        expected_leaves[field][leaf] = all[owner][field][root];
                    }
                    if owner == rank {
                        let value = &mut expected_roots[field][root];
                        *value = references[turn](*value, all[holder][field][leaf]);
                    }
                }
            }
        }
        let given = all[rank].each_ref().map(Vec::as_slice);
        broadcast.start(&given).unwrap();
        reduce.start(&given).unwrap();
        broadcast.finish(&mut leaves.each_mut().map(Vec::as_mut_slice)).unwrap();
        reduce.finish(&mut roots.each_mut().map(Vec::as_mut_slice), operations[turn]).unwrap();
        assert!(leaves == expected_leaves, "broadcast on {options:?}, seed {seed}");
        assert!(roots == expected_roots, "reduction {turn} on {options:?}, seed {seed}");
    }
}

fn random_patterns_agree(comm: Comm) {
    let every = if is_crowded(&comm) { 16 } else { 1 };
    for (seed, options) in all_options(&comm).enumerate().step_by(every) {
        compare_with_reference(&comm, options, (seed + 100 * comm.size()) as u64);
    }
}

/// Back to back, so that a rank that runs ahead would mix two exchanges up.
fn sparse_exchanges_deliver(comm: Comm) {
    let parts = |rank: usize, turn: u64| {
        let mut dice = Rng::with_seed(turn * 100 + rank as u64);
        let count = dice.usize(..4);
        let mut part = |at| (dice.usize(..comm.size()), vec![at + turn; dice.usize(..3) * 5000]);
        (0..count as u64).map(&mut part).collect::<Vec<_>>()
    };
    for turn in 0..if is_crowded(&comm) { 3 } else { 30 } {
        let expected = (0..comm.size()).flat_map(|source| {
            let here = parts(source, turn).into_iter().filter(|(to, _)| *to == comm.rank());
            here.map(move |(_, part)| (source, part))
        });
        assert!(comm.sparse_exchange(parts(comm.rank(), turn)).unwrap().into_iter().eq(expected));
    }
    let astray = (comm.rank() == 0).then(|| (comm.size(), vec![1_u8]));
    assert_says(comm.sparse_exchange(astray), "but the ranks are 0 to");
}

#[test]
fn random_patterns_agree_with_a_serial_reference() {
    for ranks in [1, 2, 5] {
        strictly(ranks, random_patterns_agree);
    }
}

#[test]
fn a_sparse_exchange_delivers_every_part_in_order() {
    for ranks in [1, 7] {
        strictly(ranks, sparse_exchanges_deliver);
    }
}

#[cfg(feature = "mpi")]
#[test]
fn patterns_and_sparse_exchanges_on_mpi() {
    crate::on_mpi(&[2, 3], |comm| {
        sparse_exchanges_deliver(comm.clone());
        random_patterns_agree(comm);
    });
}

#[test]
fn a_whole_broadcast_copies_its_own_runs_as_a_split_one_does() {
    strictly(2, |comm| {
        let own = (10..50).chain(20..40).map(|root| (comm.rank(), root));
        let leaves = own.chain([(1 - comm.rank(), 7), (comm.rank(), 3)]);
        let pattern = Pattern::new(&comm, POINTS, leaves).unwrap();
        let mut broadcast = pattern.broadcast(&FIELDS, Options::default()).unwrap();
        let (mut whole, mut split) = (random_fields(0, 2), random_fields(0, 2));
        let roots = random_fields(comm.rank(), 1);
        let roots = roots.each_ref().map(Vec::as_slice);
        broadcast.run(&roots, &mut whole.each_mut().map(Vec::as_mut_slice)).unwrap();
        broadcast.start(&roots).unwrap();
        broadcast.finish(&mut split.each_mut().map(Vec::as_mut_slice)).unwrap();
        assert!(whole == split && whole != random_fields(0, 2));
    });
}

#[test]
fn global_ids_find_their_owners() {
    strictly(4, |comm| {
        let id = |number: u64| number * 777 + (number % 2) * (1 << 60);
        // Rank 3 owns nothing, and rank 0 wants nothing.
        let owned: Vec<_> =
            (0..300).rev().filter(|n| n % 3 == comm.rank() as u64).map(id).collect();
        let mut dice = Rng::with_seed(comm.rank() as u64);
        let wanted: Vec<_> = (0..comm.rank() * 50).map(|_| id(dice.u64(..300))).collect();
        let pattern = Pattern::from_global_ids(&comm, &owned, &wanted).unwrap();
        let mut values = [owned.clone(), vec![0; wanted.len()]].concat();
        let pattern = pattern.with_leaf_offset(owned.len());
        pattern.broadcast(&[1], Options::default()).unwrap().update(&mut [&mut values]).unwrap();
        assert_eq!(values, [owned, wanted].concat());
    });
}

#[test]
fn a_wrong_index_on_one_rank_is_an_error_on_all() {
    strictly(3, |comm| {
        let on_rank_1 = |leaves: &[_]| {
            Pattern::with_leaf_indices(
                &comm,
                4,
                leaves.iter().copied().filter(|_| comm.rank() == 1),
            )
        };
        assert_says(on_rank_1(&[(0, (2, 4))]), "rank 1 names root 4 of rank 2, which has 4 roots");
        assert_says(on_rank_1(&[(5, (3, 0))]), "leaf 5 of rank 1 names rank 3");
        assert_says(on_rank_1(&[(5, (0, 0)), (5, (2, 0))]), "leaf 5 of rank 1 is listed twice");
        assert_says(on_rank_1(&[(usize::MAX, (0, 0))]), "beyond any array");
        let own = [comm.rank() as u64];
        assert_says(Pattern::from_global_ids(&comm, &own, &[own[0] + 1]), "id 3, which no rank");
        assert_says(Pattern::from_global_ids(&comm, &[own[0] / 2], &[]), "id 0 is both root");
        let pattern = on_rank_1(&[(0, (0, 0))]).unwrap();
        assert_says(pattern.broadcast::<u8>(&[comm.rank()], Options::default()), "the same on all");
        assert_says(pattern.reduce::<u8>(&[usize::MAX], Options::default()), "2 GiB");
    });
}

#[test]
fn short_slices_fail_without_leaving_a_neighbour_waiting() {
    strictly(2, |comm| {
        let pattern = Pattern::new(&comm, 2, [(1 - comm.rank(), 1)]).unwrap();
        let mut broadcast = pattern.broadcast(&[1], Options::default()).unwrap();
        let (roots, mut leaves) = ([5, 6], [0]);
        let outcome = broadcast.run(&[&roots[comm.rank()..]], &mut [&mut leaves]);
        assert_says(outcome, ["rank 1 started an exchange", "must hold 2 roots"][comm.rank()]);
        assert_says(broadcast.run(&[&roots], &mut [&mut []]), "must hold 1 leaves");
        assert_says(broadcast.run(&[], &mut []), "planned for 1 fields, but was given 0");
        assert_eq!(leaves, [0]);
        broadcast.run(&[&roots], &mut [&mut leaves]).unwrap();
        assert_eq!(leaves, [6]);
    });
}

#[test]
fn exchanges_on_a_pattern_allocate_nothing() {
    strictly(2, |comm| {
        let leaves = random_forest(2, 3).swap_remove(comm.rank());
        let pattern = Pattern::with_leaf_indices(&comm, POINTS, leaves).unwrap();
        let mut broadcast = pattern.broadcast(&[1], Options::default()).unwrap();
        let mut reduce = pattern.reduce(&[1], Options::default()).unwrap();
        let mut values = [1.0; POINTS];
        let counted = allocation_counter::measure(|| {
            broadcast.update(&mut [&mut values]).unwrap();
            reduce.update(&mut [&mut values], combine::sum).unwrap();
        });
        assert_eq!(counted.count_total, 0);
    });
}

#[test]
fn a_nan_wins_a_minimum_and_a_maximum() {
    for (root, leaf) in [(f64::NAN, 1.0), (1.0, f64::NAN)] {
        assert!(combine::min(root, leaf).is_nan() && combine::max(root, leaf).is_nan());
    }
}

#[test]
fn a_pattern_saves_its_messages() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ring.csv");
    strictly(3, |comm| {
        let next = (0..=comm.rank()).map(|index| ((comm.rank() + 1) % 3, index));
        let pattern = Pattern::new(&comm, 3, next.chain([(comm.rank(), 0)])).unwrap();
        pattern.save_csv(&path, 8).unwrap();
        assert_says(pattern.save_csv(folder.path(), 8), "cannot write");
    });
    let saved = std::fs::read_to_string(path).unwrap();
    assert_eq!(saved, "source,target,bytes\n0,2,24\n1,0,8\n2,1,16\n");
}

/// The message is long enough to be sorted by regions, and to be copied tile by tile.
#[test]
fn a_large_irregular_pattern_copies_and_sums_as_a_plain_loop_does() {
    const POINTS: usize = 150_000;
    let roots_of = |rank: usize| {
        let mut dice = fastrand::Rng::with_seed(rank as u64);
        Vec::from_iter((0..POINTS).map(|_| dice.usize(..POINTS)))
    };
    let check = |comm: Comm| -> commlayer::Result<()> {
        let (own, theirs) = (roots_of(comm.rank()), roots_of(1 - comm.rank()));
        let pattern = Pattern::new(&comm, POINTS, own.iter().map(|&root| (1 - comm.rank(), root)))?;
        assert!(!pattern.leaf_links()[0].indices.iter().is_sorted());
        for block in [1, 3] {
            let values = Vec::from_iter((0..block * POINTS).map(|at| (at as f64).sin()));
            let (mut leaves, mut sums) = (vec![0.0; values.len()], vec![0.0; values.len()]);
            pattern.broadcast(&[block], options("auto"))?.run(&[&values], &mut [&mut leaves])?;
            let mut reduce = pattern.reduce(&[block], options("auto"))?;
            reduce.run(&[&values], &mut [&mut sums], commlayer::combine::sum)?;
            let mut expected = vec![0.0; values.len()];
            for at in 0..values.len() {
                assert_eq!(leaves[at], values[own[at / block] * block + at % block]);
                expected[theirs[at / block] * block + at % block] += values[at];
            }
            assert!(sums == expected);
        }
        Ok(())
    };
    commlayer::InProcess::new(2).try_run(check).unwrap();
}
