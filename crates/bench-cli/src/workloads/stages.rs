//! What the spectral workloads share: how the transform's two stages communicate.

use commlayer::{Mapping, Overlap, Shape, TransportKind};
use spectral::{Algorithm, FftAlgorithm, LegendreAlgorithm, Problem, Resolved, Simd, Transform};

use super::prelude::*;

/// The papers' choices for someone who has measured nothing.
pub const REFERENCES: &[Reference] = &[
    Reference {
        name: "gen",
        settings: &[
            (key!(Stages.fft).name, "double-srtrans"),
            (key!(Stages.legendre).name, "halfsum"),
            (key!(Common.transport).name, "p2p:sendrecv"),
        ],
    },
    Reference {
        name: "coll",
        settings: &[
            (key!(Stages.fft).name, "double-alltoallv"),
            (key!(Stages.legendre).name, "allreduce"),
        ],
    },
];

settings! {
    /// The methods of a spectral transform.
    pub struct Stages {
        /// The parallel algorithm of the Fourier transform
        fft: FftAlgorithm = choice(FftAlgorithm::ALL).default("srtrans").method(),
        /// The parallel algorithm of the Legendre transform: a transpose or a distributed sum
        legendre: LegendreAlgorithm = choice(LegendreAlgorithm::ALL).default("srtrans").method(),
        /// A named pair of algorithms, which sets both --fft and --legendre
        algorithm: Option<Algorithm> = choice(Algorithm::ALL).method().untuned(),
        /// A transport for the Fourier stage alone
        fft_transport: Option<TransportKind> = transport().untuned(),
        /// A transport for the Legendre stage alone
        legendre_transport: Option<TransportKind> = transport().untuned(),
        /// The number of levels in each exchange [default: as many as fit the caches]
        batch: Option<usize> = count().method().tries([1, 2, 4, 8, 16, 32, 128]),
        /// The kernels' vector instructions [default: the widest that all ranks have]
        simd: Option<Simd> = choice(Simd::ALL).method().untuned(),
    }
}

impl Stages {
    /// The library's form of these settings.
    pub fn settings(&self, common: &Common) -> spectral::Settings {
        let mut settings = spectral::Settings::default();
        settings.process_grid = common.process_grid.map(|grid| grid.horizontal);
        settings.mapping = common.mapping;
        settings.fft = self.fft;
        settings.legendre = self.legendre;
        settings.transport = common.transport;
        settings.fft_transport = self.fft_transport;
        settings.legendre_transport = self.legendre_transport;
        settings.overlap = common.overlap;
        settings.put_threads = common.put_threads;
        settings.batch = self.batch;
        settings.simd = self.simd;
        settings
    }

    /// Picks the process grid, and gives whatever has no effect on that grid its default.
    pub fn resolve(
        &mut self,
        common: &mut Common,
        problem: Problem,
        site: &Site,
        given: &Given,
    ) -> Result<Resolved> {
        self.expand_algorithm(given)?;
        common.no_reuse();
        let mut settings = self.settings(common);
        let shape = common.choose_grid(site, |shape| {
            settings.process_grid = Some(shape);
            Ok(settings.resolve(problem, site.ranks).map(drop)?)
        })?;
        if shape.px == 1 {
            self.fft = FftAlgorithm::Srtrans;
        }
        if shape.py == 1 {
            self.legendre = LegendreAlgorithm::Srtrans;
        }
        if site.ranks == 1 || common.mapping == Mapping::Column && shape.px.min(shape.py) == 1 {
            common.mapping = Mapping::Row;
        }
        let transports = self.resolve_transports(common, shape);
        if !transports.iter().any(|kind| kind.transport().uses_put_threads()) {
            common.put_threads = 1;
        }
        let receives_ahead = transports.iter().any(|kind| kind.transport().can_receive_ahead());
        if transports.is_empty() || common.overlap == Overlap::RecvAhead && !receives_ahead {
            common.overlap = Overlap::None;
        }
        Ok(self.settings(common).resolve(problem, site.ranks)?)
    }

    fn expand_algorithm(&mut self, given: &Given) -> Result<()> {
        let Some(algorithm) = self.algorithm.take() else { return Ok(()) };
        let (fft, legendre) = algorithm.stages();
        if given.has(key!(Stages.fft)) || given.has(key!(Stages.legendre)) {
            return Err(Error::input(format!(
                "algorithm: {algorithm} already means fft {fft} and legendre {legendre}; give \
                 either algorithm or those two"
            )));
        }
        (self.fft, self.legendre) = (fft, legendre);
        Ok(())
    }

    /// Gives the transports that carry a stage, and drops the settings that no stage uses.
    fn resolve_transports(&mut self, common: &mut Common, shape: Shape) -> Vec<TransportKind> {
        let stages = [
            (shape.px > 1 && !self.fft.is_native(), &mut self.fft_transport),
            (shape.py > 1 && !self.legendre.is_native(), &mut self.legendre_transport),
        ];
        let (mut transports, mut needs_common) = (Vec::new(), false);
        for (has_transport, own) in stages {
            if has_transport {
                needs_common |= own.is_none();
                transports.push(own.unwrap_or(common.transport));
            } else {
                *own = None;
            }
        }
        if !needs_common {
            common.no_transport();
        }
        transports
    }
}

/// Records what the settings became.
pub fn report(transform: &Transform, overlap: Overlap, outcome: &mut Outcome) {
    match transform.transports() {
        (Some(fft), Some(legendre)) if fft != legendre => {
            outcome.set(metrics::TRANSPORT_USED, format!("{fft} (fft), {legendre} (legendre)"));
        }
        (Some(used), _) | (_, Some(used)) => outcome.set(metrics::TRANSPORT_USED, used.to_string()),
        (None, None) => {}
    }
    let resolved = transform.resolved();
    outcome.set(metrics::LEGENDRE_TABLES, resolved.tables);
    if overlap != Overlap::Compute {
        return;
    }
    if !resolved.overlaps {
        outcome.note(
            "no computation overlapped the messages, because that needs a batch of at \
                      least two levels",
        );
    }
    let mut used: Vec<_> = <[_; 2]>::from(transform.transports()).into_iter().flatten().collect();
    used.dedup();
    for kind in used.into_iter().filter_map(|name| name.parse::<TransportKind>().ok()) {
        if !kind.transport().can_split() {
            outcome.note(format!(
                "{kind} cannot be split into a start and a finish, so nothing \
                                  overlapped its messages"
            ));
        }
    }
}
