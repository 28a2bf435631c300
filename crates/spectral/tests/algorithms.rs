//! Every parallel algorithm against the serial run, and against the papers' message counts.

use commlayer::{Comm, InProcess, Mapping, Overlap, Protocol, Threads, TransportKind};
use spectral::{
    Algorithm, FftAlgorithm as Fft, LegendreAlgorithm as Legendre, Problem, Settings, Simd,
};

use crate::common::{Outcome, assert_close, on_grid, problem, run, start};

const GRIDS: [(usize, usize); 8] = [(2, 2), (4, 2), (3, 2), (2, 3), (1, 5), (1, 7), (3, 1), (8, 1)];

fn serial(problem: Problem) -> Outcome {
    run(&Comm::solo(), problem, &Settings::default())
}

fn is_transpose(legendre: Legendre) -> bool {
    matches!(
        legendre,
        Legendre::Srtrans | Legendre::Swtrans | Legendre::Logtrans | Legendre::Alltoallv
    )
}

/// Collective. Transposes must give the serial run's very bits.
fn compare(comm: &Comm, problem: Problem, settings: &Settings, serial: &Outcome) {
    let (found, what) = (run(comm, problem, settings), format!("{problem} with {settings:?}"));
    assert_eq!(found.levels.len(), if comm.rank() == 0 { problem.levels() } else { 0 });
    for (found, serial) in found.levels.iter().zip(&serial.levels) {
        assert_close(&found.height, &serial.height, 1e-12, &what);
        assert_close(&found.u, &serial.u, 1e-12, &what);
        assert_close(&found.v, &serial.v, 1e-12, &what);
    }
    if settings.fft != Fft::Dfft && is_transpose(settings.legendre) {
        assert_eq!(found.checksum, serial.checksum, "{what}");
    }
}

/// Every pair of algorithms that differs on a process grid, with and without overlap.
fn pairs(px: usize, py: usize) -> Vec<Settings> {
    let mut all = Vec::new();
    for &fft in &Fft::ALL[..if px == 1 { 1 } else { Fft::ALL.len() }] {
        for &legendre in &Legendre::ALL[..if py == 1 { 1 } else { Legendre::ALL.len() }] {
            for overlap in [Overlap::None, Overlap::Compute] {
                let mut settings = on_grid(px, py);
                (settings.fft, settings.legendre, settings.overlap) = (fft, legendre, overlap);
                all.extend((fft != Fft::Dfft || px.is_power_of_two()).then_some(settings));
            }
        }
    }
    all
}

/// The pairs take the transports in turn. Strict ranks never buffer and shake the order.
#[test]
fn every_pair_of_algorithms_agrees_with_the_serial_run() {
    let problem = problem("T10L5");
    let transports: Vec<_> =
        TransportKind::ALL.iter().copied().filter(|kind| !kind.transport().needs_mpi()).collect();
    let serial = serial(problem);
    for (seed, (px, py)) in GRIDS.into_iter().enumerate() {
        let check = |comm: Comm| {
            for (index, mut settings) in pairs(px, py).into_iter().enumerate() {
                settings.transport = transports[(index + seed) % transports.len()];
                compare(&comm, problem, &settings, &serial);
            }
        };
        InProcess::new(px * py).strict(seed as u64).run(check).unwrap();
    }
}

#[test]
fn the_checksum_does_not_depend_on_batch_threads_mapping_or_tables() {
    let problem = problem("T21L7");
    let serial = serial(problem);
    for (px, py) in [(1, 1), (1, 3), (3, 1), (2, 2)] {
        let check = |comm: Comm| {
            for (index, batch) in [1, 2, 3, 4, 7, 100].into_iter().enumerate() {
                let comm = comm.with_threads(Threads::new(1 + index % 3).unwrap()).unwrap();
                let mut settings = on_grid(px, py);
                settings.batch = Some(batch);
                settings.fft = [Fft::Srtrans, Fft::DoubleLogtrans][index / 3];
                settings.mapping = Mapping::ALL[index % Mapping::ALL.len()];
                settings.overlap = Overlap::ALL[(index / 2) % Overlap::ALL.len()];
                settings.table_limit = (index % 2 == 1).then_some(0);
                compare(&comm, problem, &settings, &serial);
            }
        };
        InProcess::new(px * py).run(check).unwrap();
    }
}

#[test]
fn sums_and_dfft_give_one_checksum_on_every_transport_and_thread_count() {
    let check = |comm: Comm| {
        for stages in
            [Algorithm::Dth.stages(), Algorithm::Dr.stages(), (Fft::Srtrans, Legendre::Ringsum)]
        {
            let kinds = TransportKind::ALL.iter().filter(|kind| !kind.transport().needs_mpi());
            let mut checksums = kinds.enumerate().map(|(index, &transport)| {
                let comm = comm.with_threads(Threads::new(1 + index % 3).unwrap()).unwrap();
                let mut settings = on_grid(2, 3);
                (settings.fft, settings.legendre, settings.transport) =
                    (stages.0, stages.1, transport);
                run(&comm, problem("T10L3"), &settings).checksum
            });
            let first = checksums.next().unwrap();
            checksums.for_each(|checksum| assert_eq!(checksum, first, "{stages:?}"));
        }
    };
    InProcess::new(6).run(check).unwrap();
}

#[test]
fn threads_that_take_whole_batches_give_the_same_bits() {
    let (problem, comm) =
        (problem("T21L8"), Comm::solo().with_threads(Threads::new(2).unwrap()).unwrap());
    compare(&comm, problem, &Settings::default(), &serial(problem));
}

/// At this size, analysis is prefetched, has several chunks, and is written past the caches.
#[test]
fn large_batches_give_the_same_bits_as_small_ones() {
    let (problem, mut settings) = (problem("T170L5"), Settings::default());
    settings.batch = Some(1);
    let serial = run(&Comm::solo(), problem, &settings);
    settings.batch = Some(5);
    for ranks in [1, 3] {
        InProcess::new(ranks).run(|comm| compare(&comm, problem, &settings, &serial)).unwrap();
    }
}

#[test]
fn odd_grids_and_idle_ranks_change_nothing() {
    // One level for three columns; more ranks in a column than it has wavenumbers; an equator.
    for (text, px, py) in
        [("T10L1", 3, 2), ("T3L2@16x15", 2, 7), ("T9L3@31x17", 3, 3), ("T7L2@24x13", 8, 1)]
    {
        let (problem, serial) = (problem(text), serial(problem(text)));
        let chosen = |settings: &Settings| {
            [Fft::Srtrans, Fft::DoubleSwtrans, Fft::Dfft].contains(&settings.fft)
                && [Legendre::Srtrans, Legendre::Halfsum, Legendre::Ringpipe]
                    .contains(&settings.legendre)
        };
        let all: Vec<_> = pairs(px, py).into_iter().filter(chosen).collect();
        let check =
            |comm: Comm| all.iter().for_each(|settings| compare(&comm, problem, settings, &serial));
        InProcess::new(px * py).run(check).unwrap();
    }
}

#[test]
fn every_instruction_set_of_this_cpu_agrees() {
    let (problem, mut settings) = (problem("T21L2"), Settings::default());
    let best = serial(problem);
    for simd in Simd::ALL.iter().copied().filter(|simd| simd.is_available()) {
        settings.simd = Some(simd);
        for (found, best) in run(&Comm::solo(), problem, &settings).levels.iter().zip(&best.levels)
        {
            assert_close(&found.u, &best.u, 1e-12, simd.name());
        }
    }
}

#[test]
fn sixty_four_ranks_run_the_papers_problem() {
    let (problem, serial) = (problem("T42L16"), serial(problem("T42L16")));
    let check = |comm: Comm| {
        for stages in
            [Algorithm::Dth.stages(), Algorithm::Dr.stages(), (Fft::Srtrans, Legendre::Logtrans)]
        {
            let mut settings = on_grid(8, 8);
            (settings.fft, settings.legendre, settings.batch) = (stages.0, stages.1, Some(16));
            compare(&comm, problem, &settings, &serial);
        }
    };
    InProcess::new(64).run(check).unwrap();
}

/// The messages that each rank sends in a leapfrog step of one batch.
fn messages(mut settings: Settings) -> Vec<u64> {
    (settings.batch, settings.transport) = (Some(16), TransportKind::P2p(Protocol::IsendIrecv));
    let count = |comm: Comm| {
        let mut model = start(&comm, problem("T21L16"), &settings);
        model.step().unwrap();
        let before = comm.profiler().traffic();
        model.step().unwrap();
        (comm.profiler().traffic() - before).messages
    };
    InProcess::new(settings.process_grid.unwrap().ranks()).run(count).unwrap()
}

/// A step has one transform each way, on P = 8 ranks. Overlap doubles the messages.
#[test]
fn each_algorithm_sends_the_papers_number_of_messages() {
    const P: u64 = 8;
    const LOG_P: u64 = 3;
    for settings in pairs(8, 1) {
        let each_way = |x: usize| match settings.fft {
            Fft::Srtrans | Fft::Swtrans | Fft::Alltoallv => P - 1,
            Fft::DoubleSrtrans | Fft::DoubleSwtrans | Fft::DoubleAlltoallv => 2 * (P - 1),
            Fft::Logtrans => LOG_P,
            Fft::DoubleLogtrans => 2 * LOG_P,
            // Two ranks make the last swap with themselves.
            Fft::Dfft => LOG_P + u64::from(x >= 2),
            other => panic!("no count for {other}"),
        };
        let halves = if settings.overlap == Overlap::Compute { 2 } else { 1 };
        let expected: Vec<_> = (0..8).map(|x| 2 * halves * each_way(x)).collect();
        assert_eq!(messages(settings.clone()), expected, "{settings:?}");
    }
    for settings in pairs(1, 8) {
        let both_ways = match settings.legendre {
            Legendre::Srtrans | Legendre::Swtrans | Legendre::Alltoallv | Legendre::Ringpipe => {
                2 * (P - 1)
            }
            Legendre::Logtrans => 2 * LOG_P,
            // The sums need no messages for synthesis. In-process ranks do `allreduce` as `halfsum`.
            Legendre::Exchsum => LOG_P,
            Legendre::Halfsum | Legendre::Allreduce => 2 * LOG_P,
            Legendre::Ringsum => 2 * (P - 1),
            // Its counts differ from rank to rank; commlayer's tests have them.
            Legendre::Nodesum => continue,
            other => panic!("no count for {other}"),
        };
        let halves = if settings.overlap == Overlap::Compute { 2 } else { 1 };
        assert_eq!(messages(settings.clone()), [halves * both_ways; 8], "{settings:?}");
    }
}

#[cfg(feature = "mpi")]
#[test]
fn every_algorithm_and_transport_agrees_on_real_mpi() {
    use commlayer::{Shape, testing};
    let ranks: &[usize] = if testing::oversubscribes_well() { &[2, 4, 6] } else { &[2] };
    let check = |comm: Comm| {
        let (comm, problem) = (comm.with_threads(Threads::serial()).unwrap(), problem("T10L5"));
        let serial = serial(problem);
        for Shape { px, py } in Shape::all(comm.size()) {
            let all = pairs(px, py);
            // Every algorithm and every transport, in a stride that pairs them variously.
            let count = if comm.size() == 2 { 3 } else { 1 } * TransportKind::ALL.len();
            for index in 0..count {
                let mut settings = all[index * 7 % all.len()].clone();
                settings.transport = TransportKind::ALL[index % TransportKind::ALL.len()];
                settings.fft_transport = (index % 5 == 0).then(|| TransportKind::ALL[index / 5]);
                compare(&comm, problem, &settings, &serial);
            }
        }
    };
    testing::on_mpi(ranks, std::time::Duration::from_secs(300), check).unwrap();
}
