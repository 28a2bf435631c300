//! What changes when there are several nodes.

use crate::{assert_says, options, strictly};
use commlayer::conformance::Suite;
use commlayer::{
    Comm, Mapping, Options, Overlap, Plan, ProcessGrid, Report, Schedule, Shape, Sum, SumAlgorithm,
    Transpose, TransposeAlgorithm,
};

/// Collective.
fn internode_messages(comm: &Comm, report: &Report) -> usize {
    comm.reduce(report.internode_messages, |a, b| a + b).unwrap()
}

fn check_conformance(comm: Comm) {
    for nodes in [2, 3] {
        let comm = comm.with_nodes(nodes.min(comm.size())).unwrap();
        for (seed, name) in (nodes as u64 * 10..).zip(["shared", "aggregate", "aggregate", "auto"])
        {
            let options = options(name).with_overlap(Overlap::ALL[seed as usize % 3]);
            Suite::new(seed).with_effort(3, 40).check(&comm, options).unwrap();
        }
    }
}

#[test]
fn transports_conform_across_nodes_in_strict_mode() {
    [2, 5, 8].into_iter().for_each(|ranks| strictly(ranks, check_conformance));
}

#[cfg(feature = "mpi")]
#[test]
fn transports_conform_across_nodes_on_mpi() {
    let ranks = if commlayer::testing::oversubscribes_well() { 5 } else { 2 };
    crate::on_mpi(&[ranks], check_conformance);
}

#[test]
fn pretended_nodes_hold_consecutive_ranks_and_are_inherited() {
    strictly(5, |comm| {
        assert_says(comm.with_nodes(6), "choose from 1 to 5");
        let comm = comm.with_nodes(2).unwrap();
        assert_eq!(comm.placement().unwrap().node_of, [0, 0, 0, 1, 1]);
        let nodes = comm.nodes().unwrap();
        let expected = if comm.rank() < 3 { (0, 0, 3) } else { (1, 3, 2) };
        assert_eq!((nodes.index, nodes.ranks_before, nodes.within.size()), expected);
        assert_eq!((nodes.count, nodes.smallest, nodes.largest), (2, 2, 3));
        let half = comm.split(comm.rank() % 2, 0).unwrap().placement().unwrap();
        assert_eq!(half.node_of, [&[0, 0, 1][..], &[0, 1]][comm.rank() % 2]);
    });
}

#[test]
fn aggregate_sends_one_message_for_each_pair_of_nodes() {
    strictly(9, |comm| {
        let comm = comm.with_nodes(3).unwrap();
        let transpose = |len: usize, options: Options| {
            let counts = [len; 9];
            let made =
                Transpose::<u8>::new(&comm, TransposeAlgorithm::Srtrans, &counts, &counts, options);
            made.unwrap().report().clone()
        };
        assert_eq!(internode_messages(&comm, &transpose(8, options("shared"))), 9 * 6);
        let joined = transpose(8, options("aggregate"));
        assert_eq!(internode_messages(&comm, &joined), 3 * 2);
        assert!(joined.internode_messages <= 1, "a node's ranks share its two links");

        // `auto` joins only many short messages, and only if nothing is to overlap them.
        assert_eq!(transpose(8, options("auto")).transport, "aggregate");
        assert_eq!(transpose(1 << 16, options("auto")).transport, "shared");
        let overlapped = options("auto").with_overlap(Overlap::Compute);
        assert_eq!(transpose(8, overlapped).transport, "shared");
        let ring = Schedule::send_receive((comm.rank() + 1) % 9, (comm.rank() + 8) % 9, 1);
        let plan = Plan::<u8>::new(&comm, &ring, options("auto")).unwrap();
        assert_eq!(plan.report().transport, "shared");
    });
}

#[test]
fn nodesum_is_right_and_sends_little_between_nodes() {
    // With the longest vector, a node has several owners, which halve their slices.
    for (ranks, nodes, len, messages) in
        [(8, 2, 1, 2), (8, 4, 100, 8), (7, 3, 5, 4), (3, 3, 2, 4), (4, 1, 9, 0), (9, 4, 9001, 32)]
    {
        strictly(ranks, |comm| {
            let comm = comm.with_nodes(nodes).unwrap();
            for transport in ["shared", "p2p:ordered-sync"] {
                let mut sum =
                    Sum::new(&comm, SumAlgorithm::Nodesum, len, options(transport)).unwrap();
                let mut values = Vec::from_iter((0..len).map(|at| (at + comm.rank()) as f64));
                sum.run(&mut values).unwrap();
                let exact = (0..len).map(|at| (at * ranks + ranks * (ranks - 1) / 2) as f64);
                assert!(values.into_iter().eq(exact), "{ranks} ranks on {nodes} nodes");
                assert_eq!(internode_messages(&comm, sum.report()), messages);
            }
        });
    }
}

#[test]
fn blocked_gives_each_node_a_compact_block() {
    let node_at_each_place = |shape: Shape, nodes: usize, expected: &[usize]| {
        strictly(shape.ranks(), |comm| {
            let comm = comm.with_nodes(nodes).unwrap();
            let node_of = comm.placement().unwrap().node_of;
            let grid = ProcessGrid::new(&comm, shape, Mapping::Blocked).unwrap();
            let places = (0..shape.ranks()).map(|at| grid.rank_at(at % shape.px, at / shape.px));
            assert_eq!(Vec::from_iter(places.map(|rank| node_of[rank])), expected);
            assert_eq!(grid.rank_at(grid.x(), grid.y()), comm.rank());
        });
    };
    node_at_each_place(Shape::new(4, 4), 4, &[0, 0, 2, 2, 0, 0, 2, 2, 1, 1, 3, 3, 1, 1, 3, 3]);
    node_at_each_place(Shape::new(4, 2), 2, &[0, 0, 1, 1, 0, 0, 1, 1]);
    node_at_each_place(Shape::new(3, 3), 2, &[0, 0, 0, 0, 0, 1, 1, 1, 1]);
}
