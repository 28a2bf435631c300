//! Packing and the three models on one core, beside that core's memory bandwidth and arithmetic.

use std::hint::black_box;
use std::time::Duration;

use commlayer::simd::{Cpu, Vector, dispatch};
use commlayer::{Comm, Mapping, Options, ProcessGrid, Shape, Threads};
use criterion::{Criterion, Throughput};
use fvgrid::advect::{self, Advection, Case, Limiter};
use fvgrid::pop::{self, Solver, Step};
use fvgrid::{Decomposition, Ghosts, Grid, Halo, dycore};
use halospec::models::fvcore::{self, Fvcore};
use halospec::models::pop::{Case as Ocean, Pop};
use halospec::run::{Planet, Simulation};

fn one_core() -> Comm {
    Comm::solo().with_threads(Threads::serial()).unwrap()
}

/// STREAM's triad on arrays far larger than a cache. As there, two reads and a write are counted.
fn memory(criterion: &mut Criterion) {
    const VALUES: usize = 1 << 24;
    let mut group = criterion.benchmark_group("memory");
    group.throughput(Throughput::BytesDecimal(3 * 8 * VALUES as u64));
    group.bench_function("triad", |bencher| {
        let (mut a, b, c) = (vec![0.5; VALUES], vec![1.0; VALUES], vec![2.0; VALUES]);
        bencher.iter(|| {
            a.iter_mut().zip(&b).zip(&c).for_each(|((a, b), c)| *a = b + 3.0 * c);
            black_box(&mut a);
        });
    });
}

/// Independent multiply-adds in registers. Elements are operations on one value.
fn arithmetic(criterion: &mut Criterion) {
    const CHAINS: usize = 12;
    const ROUNDS: usize = 10_000;
    let mut group = criterion.benchmark_group("arithmetic");
    group.throughput(Throughput::Elements((CHAINS * ROUNDS * Cpu::detect().lanes()) as u64));
    group.bench_function("multiply-add", |bencher| {
        bencher.iter(|| {
            dispatch!(Cpu::detect(), V => {
                let (mut sums, half) = (black_box([V::zero(); CHAINS]), black_box(V::splat(0.5)));
                for _ in 0..ROUNDS {
                    for sum in &mut sums {
                        *sum = sum.mul_add(half, half);
                    }
                }
                black_box(&{ sums });
            })
        });
    });
}

/// One rank is its own neighbour, so an update is a pack and an unpack. Bytes are those of the
/// ghost cells.
fn packing(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("packing");
    for (name, grid, ghosts) in [
        ("rows", Grid::torus(576, 45), Ghosts::north_south(3)),
        ("rows-across-poles", Grid::sphere(576, 45), Ghosts::north_south(3)),
        ("columns", Grid::torus(576, 45), Ghosts::new(3, 3, 0, 0)),
        ("all-round", Grid::torus(80, 96), Ghosts::all(1).with_corners()),
    ] {
        let cells = Decomposition::by_latitude(&one_core(), grid).unwrap();
        let mut field = cells.filled(55, ghosts, 1.0).unwrap();
        let mut halo = Halo::new(&cells, ghosts, &[&field], Options::default()).unwrap();
        group.throughput(Throughput::BytesDecimal(
            8 * (field.len() - ghosts.owned(&field).len()) as u64,
        ));
        group.bench_function(name, |bencher| {
            bencher.iter(|| halo.update(&mut [&mut field]).unwrap())
        });
    }
}

/// Elements are cell updates.
fn advection(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("advect");
    for ((nlon, nlat, levels), case, limiter) in [
        ((144, 91, 55), Case::CosineBell, Limiter::Monotone),
        ((576, 361, 32), Case::CosineBell, Limiter::Monotone),
        ((576, 361, 32), Case::CosineBell, Limiter::None),
        ((576, 361, 32), Case::Deformation, Limiter::Monotone),
    ] {
        let mut settings = advect::Settings::new(nlon, nlat, levels);
        (settings.case, settings.limiter) = (case, limiter);
        group.throughput(Throughput::Elements((nlon * nlat * levels) as u64));
        group.bench_function(format!("{nlon}x{nlat}x{levels}/{case}/{limiter}"), |bencher| {
            let mut advection = Advection::new(&one_core(), settings).unwrap();
            bencher.iter(|| advection.step().unwrap());
        });
    }
}

/// Elements are cells times small steps. The time includes the tracer and the remapping.
fn dynamics(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fvcore");
    for (settings, case) in [
        (dycore::Settings::hydrostatic(144, 91, 26), fvcore::Case::JwWave),
        (dycore::Settings::shallow_water(288, 181), fvcore::Case::Williamson2),
    ] {
        let dycore::Settings { nlon, nlat, levels, split, .. } = settings;
        group.throughput(Throughput::Elements((nlon * nlat * levels * split) as u64));
        let mut model = Fvcore::of_case(&one_core(), settings, case, 45f64.to_radians()).unwrap();
        group.bench_function(format!("{nlon}x{nlat}x{levels}/{case}"), |bencher| {
            bencher.iter(|| model.core.step().unwrap());
        });
    }
}

/// Elements are cell updates: of a step of the 3-D phase, or of one iteration of the solver.
fn ocean(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pop");
    let baroclinic: fn(Step) -> f64 = |step| step.baroclinic_seconds;
    let iteration: fn(Step) -> f64 = |step| step.barotropic_seconds / step.iterations as f64;
    for (name, levels, solver, seconds) in [
        ("baroclinic", 40, Solver::Cg, baroclinic),
        ("cg", 1, Solver::Cg, iteration),
        ("single-reduction", 1, Solver::SingleReduction, iteration),
    ] {
        let mut settings = pop::Settings::new(1800.0);
        settings.solver = solver;
        group.throughput(Throughput::Elements(320 * 384 * levels as u64));
        let mut model = None;
        group.bench_function(name, |bencher| {
            let pop = model.get_or_insert_with(|| {
                let ranks = ProcessGrid::new(&one_core(), Shape::new(1, 1), Mapping::Row).unwrap();
                let problem = (Ocean::Global, [320, 384, levels]);
                Pop::new(&ranks, problem, Planet::EARTH, None, settings).unwrap()
            });
            let mut step = || {
                pop.step().unwrap();
                seconds(*pop.times().last().unwrap())
            };
            bencher.iter_custom(|steps| Duration::from_secs_f64((0..steps).map(|_| step()).sum()));
        });
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for benchmark in [memory, arithmetic, packing, advection, dynamics, ocean] {
        benchmark(&mut criterion);
    }
    criterion.final_summary();
}
