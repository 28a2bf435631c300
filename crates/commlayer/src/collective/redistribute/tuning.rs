//! Chooses a redistribution's method by timing it on scratch arrays.

use super::mover::{Mover, Parts};
use crate::measure::{self, Findings};
use crate::{Buffer, Options, Overlap, Result, TransportKind, TransposeAlgorithm};

type Method = (TransposeAlgorithm, TransportKind);

impl Parts {
    /// Collective. Plans with this method, whose transport may be `measure`.
    pub fn plan_or_measure(
        &self,
        algorithm: TransposeAlgorithm,
        options: Options,
    ) -> Result<Mover> {
        self.comm.require_same("a redistribution's method", &(algorithm, options))?;
        if options.transport != TransportKind::Measure || algorithm.is_native() {
            return self.plan(algorithm, options);
        }
        let make = |options| self.plan(algorithm, options);
        measure::plan(&self.comm, &self.name, algorithm, options, make, self.rehearsal()?)
    }

    /// Collective. Searches the algorithms and the transports together.
    pub fn fastest(&self) -> Result<(Mover, Findings)> {
        let transports = measure::transports(&self.comm, Overlap::None)?;
        // MPI's own collectives ignore the transport, so each is only one candidate.
        let method = |algorithm: TransposeAlgorithm, transport| {
            (algorithm, if algorithm.is_native() { TransportKind::Auto } else { transport })
        };
        let other_algorithms = |&(_, transport): &Method| {
            let all = TransposeAlgorithm::ALL.iter().copied();
            let available = all.filter(|algorithm| self.comm.is_mpi() || !algorithm.is_native());
            available.map(|algorithm| method(algorithm, transport)).collect()
        };
        let other_transports = |&(algorithm, _): &Method| {
            transports.iter().map(|&transport| method(algorithm, transport)).collect()
        };
        let mut rehearse = self.rehearsal()?;
        let tuned = measure::search(
            &self.comm,
            &self.name,
            &[Method::default()],
            &[&other_algorithms, &other_transports],
            |&(algorithm, transport)| Ok(self.plan(algorithm, transport.into())?),
            |mover| Ok(rehearse(mover)?),
        )?;
        Ok((tuned.prepared, tuned.findings))
    }

    /// Collective. Returns a closure that does one whole move between two scratch arrays.
    fn rehearsal(&self) -> Result<impl FnMut(&mut Mover) -> Result<()> + use<>> {
        let [from, to] = self.bytes().map(Buffer::<u8>::new);
        let (mut from, mut to) = (self.comm.agree(from)?, self.comm.agree(to)?);
        // Pages that were never written are all the same page, which would stay in the cache.
        from.fill(1);
        Ok(move |mover: &mut Mover| {
            mover.start(&from, &mut to)?;
            mover.finish(&mut to)
        })
    }
}
