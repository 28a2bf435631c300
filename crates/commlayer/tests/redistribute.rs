//! Redistributions between seeded random layouts, against the value that each index must have.

use crate::{assert_says, strictly, transports};
use commlayer::{
    ArrayLayout, Comm, Element, InProcess, Mapping, Options, Overlap, ProcessGrid, Redistribute,
    Shape, Threads, TransportKind, TransposeAlgorithm, measure::Tuning,
};
use fastrand::Rng;
use std::array::from_fn;
use std::fmt::Debug;
use std::time::Duration;

/// Cuts the array at random places until each rank has a box. Some boxes are empty.
fn random_layout<const N: usize>(comm: &Comm, shape: [usize; N], dice: &mut Rng) -> ArrayLayout<N> {
    let mut boxes = vec![shape.map(|len| 0..len)];
    while boxes.len() < comm.size() {
        let (which, axis) = (dice.usize(..boxes.len()), dice.usize(..N));
        let mut second = boxes[which].clone();
        let cut = dice.usize(second[axis].start..=second[axis].end);
        (boxes[which][axis].end, second[axis].start) = (cut, cut);
        boxes.push(second);
    }
    dice.shuffle(&mut boxes);
    let mut order = from_fn(|axis| axis);
    if dice.bool() {
        dice.shuffle(&mut order);
    }
    let ghosts = from_fn(|_| usize::from(dice.u8(..6) == 0));
    ArrayLayout::new(shape, boxes[comm.rank()].clone()).with_order(order).with_ghosts(ghosts)
}

/// A rank's part of the whole array, with `value(0)` in its ghosts.
fn filled<T: Element, const N: usize>(
    layout: &ArrayLayout<N>,
    turn: usize,
    value: fn(usize) -> T,
) -> Vec<T> {
    let mut array = vec![value(0); layout.len()];
    for place in 0..layout.shape().iter().product() {
        let mut rest = place;
        let index = layout.shape().map(|len| {
            let index = rest % len;
            rest /= len;
            index
        });
        if let Some(offset) = layout.offset(index) {
            array[offset] = value(1 + turn + place);
        }
    }
    array
}

fn check<T: Element + PartialEq + Debug, const N: usize>(
    comm: &Comm,
    [from, to]: [ArrayLayout<N>; 2],
    (algorithm, options): (TransposeAlgorithm, Options),
    value: fn(usize) -> T,
) {
    let mut plan = Redistribute::with_method(comm, &from, &to, algorithm, options).unwrap();
    let mut after = vec![value(0); to.len()];
    for turn in 0..3 {
        let mut before = filled(&from, turn, value);
        plan.start(&before, &mut after).unwrap();
        before.fill(value(0));
        plan.progress().unwrap();
        plan.finish(&mut after).unwrap();
        assert!(after == filled(&to, turn, value), "{from:?} to {to:?}, {algorithm}, {options:?}");
    }
}

fn check_random<T: Element + PartialEq + Debug, const N: usize>(
    comm: &Comm,
    longest: usize,
    method: (TransposeAlgorithm, Options),
    dice: &mut Rng,
    value: fn(usize) -> T,
) {
    let shape: [usize; N] = from_fn(|_| dice.usize(1..=longest));
    check(comm, [(); 2].map(|()| random_layout(comm, shape, dice)), method, value);
}

/// One case of one of several numbers of axes and sizes of elements.
fn check_any(comm: &Comm, method: (TransposeAlgorithm, Options), dice: &mut Rng) {
    match dice.u8(..6) {
        0 => check_random::<_, 1>(comm, 3000, method, dice, |n| [n as u8, (n >> 8) as u8, 3]),
        1 => check_random::<_, 2>(comm, 150, method, dice, |n| n as f64),
        2 => check_random::<_, 3>(comm, 24, method, dice, |n| n as u32),
        3 => check_random::<_, 4>(comm, 9, method, dice, |n| [n, !n]),
        4 => check_random::<_, 5>(comm, 5, method, dice, |n| (n % 251) as u8),
        _ => check_random::<_, 6>(comm, 5, method, dice, |n| n as u16),
    }
}

fn check_every_method(comm: Comm) {
    let mut dice = Rng::with_seed(comm.size() as u64);
    for kind in transports(&comm) {
        for &algorithm in TransposeAlgorithm::ALL {
            let options = Options::new(kind).with_overlap(Overlap::ALL[dice.usize(..3)]);
            // MPI's own collectives ignore the transport, so a few cases of those are enough.
            if !algorithm.is_native() || dice.u8(..4) == 0 {
                check_any(&comm, (algorithm, options), &mut dice);
            }
        }
    }
}

#[test]
fn random_layouts_arrive_by_every_method_in_process() {
    [2, 5].into_iter().for_each(|ranks| strictly(ranks, check_every_method));
}

#[cfg(feature = "mpi")]
#[test]
fn random_layouts_arrive_by_every_method_on_mpi() {
    crate::on_mpi(&[2], check_every_method);
}

#[test]
fn many_random_layouts_arrive() {
    for ranks in [1, 3] {
        strictly(ranks, |comm| {
            let mut dice = Rng::with_seed(7);
            (0..150).for_each(|_| check_any(&comm, Default::default(), &mut dice));
        });
    }
}

#[test]
fn threads_share_the_packing_of_large_arrays() {
    strictly(2, |comm| {
        let comm = comm.with_threads(Threads::new(3).unwrap()).unwrap();
        let slabs = |axis| ArrayLayout::slabs(&comm, [3, 301, 211], axis);
        for (axes, order) in [([1, 2], [0, 2, 1]), ([0, 1], [0, 1, 2]), ([2, 1], [1, 0, 2])] {
            let layouts = [slabs(axes[0]), slabs(axes[1]).with_order(order)];
            check(&comm, layouts, Default::default(), |n| n as u64);
        }
    });
}

#[test]
fn a_redistribution_tunes_itself_and_remembers_the_choice() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("choices");
    let tuning = || Tuning::saved_in(path).with_budget(Duration::from_millis(50));
    let tune = |comm: Comm| {
        let comm = comm.with_tuning(tuning());
        let layouts = |shape| [0, 1].map(|axis| ArrayLayout::slabs(&comm, shape, axis));
        let measure = (TransposeAlgorithm::Logtrans, TransportKind::Measure.into());
        check(&comm, layouts([9, 14]), measure, |n| n as u32);
        for (shape, was_saved) in [([9, 14], false), ([9, 14], true), ([14, 9], false)] {
            let [from, to] = layouts(shape);
            // A choice that a busy node left unsure would be measured again.
            if comm.rank() == 0 {
                let text = std::fs::read_to_string(path).unwrap();
                std::fs::write(path, text.replace("\"busy\":true", "\"busy\":false")).unwrap();
            }
            let comm = comm.with_tuning(tuning());
            let (mut plan, findings) = Redistribute::tuned(&comm, &from, &to).unwrap();
            assert_eq!((findings.was_saved, findings.timings.is_empty()), (was_saved, was_saved));
            let mut after = vec![0; to.len()];
            plan.run(&filled(&from, 0, |n| n), &mut after).unwrap();
            assert_eq!(after, filled(&to, 0, |n| n));
        }
    };
    InProcess::new(2).run(tune).unwrap();
}

#[test]
fn a_layout_says_where_its_elements_lie() {
    let layout = ArrayLayout::new([9, 9], [4..6, 1..4]).with_order([1, 0]);
    assert_eq!(Vec::from_iter(layout.indices()), [[4, 1], [5, 1], [4, 2], [5, 2], [4, 3], [5, 3]]);
    assert_eq!((layout.len(), layout.strides(), layout.offset([5, 2])), (6, [1, 2], Some(3)));
    let layout = layout.with_ghosts([1, 2]);
    assert_eq!((layout.len(), layout.strides(), layout.offset([5, 2])), (28, [1, 4], Some(14)));
    assert_eq!(layout.offset([3, 2]), None);
}

#[test]
fn pencils_exchange_only_within_their_row_or_column() {
    strictly(6, |comm| {
        let grid = ProcessGrid::new(&comm, Shape::new(3, 2), Mapping::Column).unwrap();
        let pencils = |axes| ArrayLayout::pencils(&grid, [7, 8, 9], axes);
        let method = (TransposeAlgorithm::Alltoall, Options::default());
        for (axes, messages) in [([2, 1], 2), ([0, 2], 1), ([0, 1], 0)] {
            let [from, to] = [pencils([0, 1]), pencils(axes)];
            let plan = Redistribute::<u32>::with_method(&comm, &from, &to, method.0, method.1);
            assert_eq!(plan.unwrap().report().messages, messages);
            check(&comm, [from, to], method, |n| n as u32);
        }
    });
}

#[test]
fn wrong_layouts_are_refused_on_all_ranks() {
    strictly(3, |comm| {
        let (rank, good) = (comm.rank(), ArrayLayout::slabs(&comm, [6, 4], 0));
        let rows = |rows: [_; 3]| ArrayLayout::new([6, 4], [Clone::clone(&rows[rank]), 0..4]);
        let plan = |from: &_, to: &_| Redistribute::<f64>::new(&comm, from, to);
        // The overlap is as large as the hole, so a count of the elements would not show it.
        let text = "source layout, ranks 1 and 2 both hold [3..4, 0..4]";
        assert_says(plan(&rows([0..2, 2..4, 3..5]), &good), text);
        let text = "target layout, no rank holds the element [3, 0]";
        assert_says(plan(&good, &rows([0..2, 2..3, 4..6])), text);
        assert_says(plan(&good, &rows([0..2, 2..4, 4..7])), "rank 2 has the ranges [4..7, 0..4]");
        assert_says(plan(&good, &ArrayLayout::slabs(&comm, [4, 6], 0)), "the same shape");
        let order = [[0, 1], [1, 0]][rank % 2];
        assert_says(plan(&good, &good.clone().with_order(order)), "the same on all ranks");
        let huge = ArrayLayout::slabs(&comm, [1 << 40; 2], 0);
        assert_says(plan(&huge, &huge), "too large");

        let mut plan = plan(&good, &good).unwrap();
        assert_says(plan.run(&[0.0; 7], &mut [0.0; 8]), "has 7 elements, but its layout has 8");
        assert_says(plan.finish(&mut [0.0; 8]), "call `start` first");
    });
}

#[test]
fn a_steady_redistribution_allocates_nothing() {
    let check = |comm: Comm| {
        let [from, to] = [0, 1].map(|axis| ArrayLayout::slabs(&comm, [20, 30], axis));
        let mut plan = Redistribute::new(&comm, &from, &to.clone().with_order([1, 0])).unwrap();
        let (before, mut after) = (vec![1.0; from.len()], vec![0.0; to.len()]);
        let mut run = || (0..4).for_each(|_| plan.run(&before, &mut after).unwrap());
        run();
        assert_eq!(allocation_counter::measure(run).count_total, 0);
    };
    InProcess::new(3).run(check).unwrap();
}
