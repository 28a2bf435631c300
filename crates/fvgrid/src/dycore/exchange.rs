//! The updates of ghost rows. Fields that are ready together share a message.

use commlayer::{Options, Report, Result};
use ndarray::ArrayViewMut3;

use super::field::{Field, GHOST_ROWS};
use super::{State, Work};
use crate::{Decomposition, FieldMut, Ghosts, Halo};

/// What an update carries.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exchange {
    /// The winds, the mass and theta, after they were set or remapped.
    State,
    /// The D grid's winds.
    Winds,
    /// The mass and theta after the half step.
    HalfStep,
    /// The C grid's winds.
    CWinds,
    /// The mass and theta after the full step.
    Mass,
    /// The same in the last small step, with the tracers and the sums that move them.
    MassAndTracers,
}

/// The most fields in an update.
const MOST: usize = 6;

impl Exchange {
    /// One of each shape: [`CWinds`](Self::CWinds) use the plan of [`Winds`](Self::Winds).
    const PLANNED: [Self; 5] =
        [Self::State, Self::Winds, Self::HalfStep, Self::Mass, Self::MassAndTracers];

    fn plan(self) -> usize {
        let shape = if self == Self::CWinds { Self::Winds } else { self };
        Self::PLANNED.iter().position(|&planned| planned == shape).expect("every shape is planned")
    }

    fn rows(self) -> usize {
        if self == Self::HalfStep { 1 } else { GHOST_ROWS }
    }

    /// Its fields, but for those that the model lacks.
    fn fields<'a>(
        self,
        state: &'a mut State,
        work: &'a mut Work,
    ) -> impl Iterator<Item = &'a mut Field> {
        fn list<const N: usize>(fields: [&mut Field; N]) -> [Option<&mut Field>; MOST] {
            let mut fields = fields.into_iter();
            [(); MOST].map(|()| fields.next())
        }
        let State { mass, theta, u, v, tracers } = state;
        let [u_sum, v_sum, _, north_sum] = &mut work.sums;
        let fields = match self {
            Self::State => list([u, v, mass, theta]),
            Self::Winds => list([u, v]),
            Self::HalfStep => list([&mut work.mass, &mut work.theta]),
            Self::CWinds => list(work.c_winds.each_mut()),
            Self::Mass => list([mass, theta]),
            Self::MassAndTracers => list([mass, theta, tracers, u_sum, v_sum, north_sum]),
        };
        fields.into_iter().flatten().filter(|field| field.levels() > 0)
    }

    /// Lends its fields as a halo takes them.
    fn with_cells<R>(
        self,
        state: &mut State,
        work: &mut Work,
        call: impl FnOnce(&mut [ArrayViewMut3<f64>; MOST], usize) -> R,
    ) -> R {
        let mut views =
            [(); MOST].map(|()| ArrayViewMut3::from_shape((0, 0, 0), &mut []).expect("empty"));
        let places = views.iter_mut().zip(self.fields(state, work));
        let count = places.map(|(view, field)| *view = field.cells_mut(self.rows())).count();
        call(&mut views, count)
    }
}

/// The plans of all updates.
pub(super) struct Halos(Vec<Halo<f64>>);

impl Halos {
    /// Collective.
    pub fn new(
        cells: &Decomposition,
        options: Options,
        state: &mut State,
        work: &mut Work,
    ) -> Result<Self> {
        let plan = |exchange: Exchange| {
            exchange.with_cells(state, work, |views, count| {
                let fields = views.each_ref().map(|view| view as &dyn crate::Field<f64>);
                Halo::new(cells, Ghosts::north_south(exchange.rows()), &fields[..count], options)
            })
        };
        Exchange::PLANNED.into_iter().map(plan).collect::<Result<_>>().map(Self)
    }

    /// Collective.
    pub fn start(&mut self, exchange: Exchange, state: &mut State, work: &mut Work) -> Result<()> {
        exchange.with_cells(state, work, |views, count| {
            let fields = views.each_ref().map(|view| view as &dyn crate::Field<f64>);
            self.0[exchange.plan()].start(&fields[..count])
        })
    }

    pub fn progress(&mut self, exchange: Exchange) -> Result<()> {
        self.0[exchange.plan()].progress()
    }

    /// Collective.
    pub fn finish(&mut self, exchange: Exchange, state: &mut State, work: &mut Work) -> Result<()> {
        exchange.with_cells(state, work, |views, count| {
            let mut fields = views.each_mut().map(|view| view as &mut dyn FieldMut<f64>);
            self.0[exchange.plan()].finish(&mut fields[..count])
        })?;
        for field in exchange.fields(state, work) {
            let (own, all) = (field.rows(0), field.rows(exchange.rows()));
            field.wrap(all.start..own.start);
            field.wrap(own.end..all.end);
        }
        Ok(())
    }

    /// The transport in use, and the sums of what `exchanges` send.
    pub fn report(&self, exchanges: impl Iterator<Item = Exchange>) -> Report {
        let mut total = self.0[Exchange::Winds.plan()].report().clone();
        (total.messages, total.shared_messages, total.bytes) = (0, 0, 0);
        total.buffer_bytes = self.0.iter().map(|halo| halo.report().buffer_bytes).sum();
        for report in exchanges.map(|exchange| self.0[exchange.plan()].report()) {
            total.messages += report.messages;
            total.shared_messages += report.shared_messages;
            total.bytes += report.bytes;
        }
        total
    }
}
