//! The vectors of [`commlayer::simd`], and complex arithmetic on them.

mod split;

pub use commlayer::simd::Simd;
pub(crate) use commlayer::simd::{Cpu, MAX_LANES, Vector, dispatch, finish_streaming, prefetch};
pub(crate) use split::Split;

#[cfg(test)]
mod tests {
    use commlayer::{Comm, InProcess};

    use crate::cases::{Case, Flow};
    use crate::{Algorithm, Model, Settings, Simd, Transform};

    #[test]
    fn the_widest_vectors_agree_with_plain_arithmetic() {
        let height = |comm: Comm, settings: &Settings| {
            let (flow, problem) = (Flow::new(Case::Williamson5), "T47L2".parse().unwrap());
            let transform = Transform::new(&comm, problem, settings).unwrap();
            let mut model = Model::new(transform, flow.parameters(47)).unwrap();
            model.set_every_level(|lon, lat| flow.initial(lon, lat)).unwrap();
            model.step().unwrap();
            model.gather_level(0, 1).unwrap().map(|fields| fields.height)
        };
        let mut settings = Settings { simd: Some(Simd::Scalar), ..Settings::default() };
        let narrow = height(Comm::solo(), &settings).unwrap();
        settings.simd = Some(Simd::detect());
        for (grid, pair) in [
            ("1x1", None),
            ("1x2", None),
            ("2x2", Some(Algorithm::Dr)),
            ("2x3", Some(Algorithm::Dth)),
        ] {
            settings.process_grid = grid.parse().ok();
            (settings.fft, settings.legendre) = pair.map(Algorithm::stages).unwrap_or_default();
            let ranks = InProcess::new(settings.process_grid.unwrap().ranks());
            let wide = ranks.run(|comm| height(comm, &settings)).unwrap().remove(0).unwrap();
            assert!((wide - &narrow).iter().all(|error| error.abs() < 1e-9), "{grid}");
        }
    }
}
