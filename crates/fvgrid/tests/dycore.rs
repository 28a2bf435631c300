//! The dynamical core on several ranks.

use fvgrid::Result;
use fvgrid::commlayer::{Comm, Options, Threads};
use fvgrid::dycore::{Dycore, Initial, Settings};

use crate::common::{all_options, assert_refused, on_ranks};

/// Unbalanced air or water over a hill, blowing across the poles. The second tracer is constant.
struct Gale {
    column: f64,
    speed: f64,
}

const AIR: Gale = Gale { column: 1e5, speed: 30.0 };
const WATER: Gale = Gale { column: 4000.0, speed: 40.0 };

impl Initial for Gale {
    fn column(&self, lon: f64, lat: f64) -> f64 {
        self.column * (1.0 + 0.01 * lat.cos() * lon.sin())
    }

    fn wind(&self, lon: f64, lat: f64, pressure: f64) -> [f64; 2] {
        let speed = self.speed * (1.0 - pressure / 3e5);
        [speed * (0.3 * lat.cos() + lat.sin() * lon.cos()), -speed * lon.sin()]
    }

    fn temperature(&self, _: f64, lat: f64, pressure: f64) -> f64 {
        220.0 + 60.0 * pressure / 1e5 + 10.0 * lat.cos()
    }

    fn tracer(&self, index: usize, lon: f64, lat: f64, pressure: f64) -> f64 {
        if index == 1 { 0.3 } else { f64::from(lon.cos() * lat.cos() + pressure / 1e5 > 0.5) }
    }

    fn orography(&self, lon: f64, lat: f64) -> f64 {
        100.0 * lat.cos() * lon.cos()
    }
}

fn models() -> [(Settings, Gale); 2] {
    let mut both =
        [(Settings::hydrostatic(28, 19, 3), AIR), (Settings::shallow_water(28, 19), WATER)];
    both.iter_mut().for_each(|(settings, _)| settings.tracers = 2);
    both
}

fn advance(model: &mut Dycore, steps: usize) -> Result<()> {
    (0..steps).try_for_each(|_| model.step())?;
    model.check()
}

fn checksums(model: &mut Dycore) -> Result<Vec<u64>> {
    let cells = model.decomposition().clone();
    let winds = model.winds()?.map(|wind| cells.checksum(&wind));
    model.with_state(|_, fields| {
        fields.iter().map(|field| cells.checksum(field)).chain(winds).collect()
    })?
}

/// Of both models, after two steps.
pub fn fingerprint(comm: &Comm, options: Options, threads: usize) -> Result<Vec<Vec<u64>>> {
    let comm = comm.with_threads(Threads::new(threads)?)?;
    let run = |(mut settings, gale): (Settings, Gale)| {
        settings.options = options;
        let mut model = Dycore::new(&comm, settings, &gale)?;
        advance(&mut model, 2)?;
        checksums(&mut model)
    };
    models().into_iter().map(run).collect()
}

#[test]
fn ranks_threads_transports_and_overlap_change_no_bit() -> Result<()> {
    let expected = fingerprint(&Comm::solo(), Options::default(), 1)?;
    for (index, options) in all_options(false).into_iter().enumerate() {
        let (ranks, threads) = [(2, 1), (1, 3), (6, 1), (2, 2), (3, 1)][index % 5];
        let found = on_ranks(ranks, |comm| fingerprint(&comm, options, threads));
        assert_eq!(found[0], expected, "{ranks} ranks of {threads} threads, {options:?}");
    }
    Ok(())
}

/// Rows this long make each band several pieces high, and the rims of an overlap whole pieces.
#[test]
fn bands_of_several_pieces_change_no_bit() -> Result<()> {
    let run = |comm: &Comm, threads: usize| {
        let mut settings = Settings::hydrostatic(256, 130, 16);
        (settings.dt, settings.split) = (30.0, 1);
        let mut model = Dycore::new(&comm.with_threads(Threads::new(threads)?)?, settings, &AIR)?;
        advance(&mut model, 1)?;
        checksums(&mut model)
    };
    let expected = run(&Comm::solo(), 1)?;
    for (ranks, threads) in [(2, 2), (3, 1), (1, 3)] {
        let found = on_ranks(ranks, |comm| run(&comm, threads));
        assert_eq!(found[0], expected, "{ranks} ranks of {threads} threads");
    }
    Ok(())
}

#[test]
fn masses_are_kept_and_a_constant_tracer_stays_constant() -> Result<()> {
    for (settings, gale) in models() {
        let mut model = Dycore::new(&Comm::solo(), settings, &gale)?;
        let (first, tracer) = (model.masses()?, model.tracer(0).to_owned());
        advance(&mut model, 30)?;
        for (now, first) in model.masses()?.into_iter().zip(first) {
            assert!((now / first - 1.0).abs() < 1e-14, "{now} from {first}");
        }
        assert!(model.tracer(1).iter().all(|ratio| (ratio - 0.3).abs() < 1e-14));
        assert!((tracer - model.tracer(0)).iter().any(|change| change.abs() > 0.5));
    }
    Ok(())
}

#[test]
fn a_state_moves_to_other_ranks_and_goes_on_with_the_same_bits() -> Result<()> {
    for (settings, gale) in models() {
        let mut whole = Dycore::new(&Comm::solo(), settings, &gale)?;
        advance(&mut whole, 2)?;
        let saved = whole.with_state(|_, fields| fields.map(|field| field.to_owned()))?;
        advance(&mut whole, 2)?;
        let found = on_ranks(3, |comm| {
            let mut model = Dycore::new(&comm, settings, &gale)?;
            let rows = model.decomposition().share().lat.clone();
            model.with_state(|_, fields| {
                for (mut field, saved) in fields.into_iter().zip(&saved) {
                    field.assign(&saved.slice(fvgrid::ndarray::s![.., rows.clone(), ..]));
                }
            })?;
            advance(&mut model, 2)?;
            checksums(&mut model)
        });
        assert_eq!(found[0], checksums(&mut whole)?);
    }
    Ok(())
}

#[test]
fn a_step_allocates_nothing() -> Result<()> {
    let comm = Comm::solo().with_threads(Threads::serial())?;
    let mut model = Dycore::new(&comm, Settings::hydrostatic(16, 9, 3), &AIR)?;
    model.step()?;
    assert_eq!(allocation_counter::measure(|| model.step().unwrap()).count_total, 0);
    Ok(())
}

#[test]
fn what_cannot_work_is_explained_on_all_ranks() {
    let run = |ranks, text, settings: Settings, gale: Gale| {
        assert_refused(ranks, text, |comm| advance(&mut Dycore::new(&comm, settings, &gale)?, 20));
    };
    let (air, water) = (Settings::hydrostatic(28, 19, 6), Settings::shallow_water(28, 19));
    let longer = |mut settings: Settings, times: f64, split| {
        (settings.dt, settings.split) = (settings.small_step() * times * split as f64, split);
        settings
    };
    run(7, "use at most 6 ranks", air, AIR);
    run(1, "even number of longitudes", Settings::shallow_water(27, 19), WATER);
    run(2, "positive depth", water, Gale { column: -1.0, ..WATER });
    run(2, "not finite", water, Gale { speed: f64::NAN, ..WATER });
    run(2, "the wind passed more than a row", longer(water, 30.0, 1), WATER);
    run(2, "use a dt shorter than 9000 s", longer(water, 4.0, 1), WATER);
    let mut still = longer(water, 1.0, 20);
    (still.rotation, still.tracers) = (0.0, 1);
    run(2, "too long for the tracers", still, WATER);
    run(2, "layers crossed", longer(air, 3.0, 1), AIR);
}
