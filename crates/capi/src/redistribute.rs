//! Moves an array from one layout of boxes to another.

use std::ffi::{c_char, c_int};

use commlayer::{ArrayLayout, Comm, Element, Redistribute, Report, Result, TransposeAlgorithm};

use crate::arguments::{given, list};
use crate::array::{self, Lent, unfit};
use crate::comm::{Communicator, on_comm};
use crate::exchange::{Exchange, Phase, Plan, first};
use crate::handles::create;
use crate::settings::{self, Method};
use crate::status::invalid;

/// The most axes of an array that is redistributed.
pub const HALOSPEC_MOST_AXES: usize = 6;

/// The box of a distributed array that one rank holds. Entries beyond the array's axes are ignored.
#[repr(C)]
#[derive(Default)]
pub struct Layout {
    pub begin: [usize; HALOSPEC_MOST_AXES],
    pub end: [usize; HALOSPEC_MOST_AXES],
    /// The axes in memory, from the slowest to the contiguous one. All zeros stand for C's order.
    pub order: [usize; HALOSPEC_MOST_AXES],
    /// How many more cells the rank's array has at both ends of each axis. They are left alone.
    pub ghosts: [usize; HALOSPEC_MOST_AXES],
}

impl<const N: usize> From<&ArrayLayout<N>> for Layout {
    fn from(own: &ArrayLayout<N>) -> Self {
        let mut layout = Self::default();
        for (axis, range) in own.ranges().iter().enumerate() {
            (layout.begin[axis], layout.end[axis]) = (range.start, range.end);
        }
        layout.order[..N].copy_from_slice(&own.order());
        layout
    }
}

impl Layout {
    /// The same with axes of length one in front, up to six.
    fn padded(&self, shape: &[usize]) -> ArrayLayout<HALOSPEC_MOST_AXES> {
        use std::array::from_fn;
        let own = |axis: usize| (axis + shape.len()).checked_sub(HALOSPEC_MOST_AXES);
        let is_ordered = self.order[..shape.len()].iter().any(|&axis| axis > 0);
        let moved = |at: usize| self.order[at].saturating_add(HALOSPEC_MOST_AXES - shape.len());
        let ranges = from_fn(|axis| own(axis).map_or(0..1, |at| self.begin[at]..self.end[at]));
        ArrayLayout::new(from_fn(|axis| own(axis).map_or(1, |at| shape[at])), ranges)
            .with_order(from_fn(|axis| own(axis).filter(|_| is_ordered).map_or(axis, moved)))
            .with_ghosts(from_fn(|axis| own(axis).map_or(0, |at| self.ghosts[at])))
    }
}

impl<T: Element> Plan for Redistribute<T> {
    fn act(&mut self, phase: Phase, arrays: Vec<Lent>) -> Result<()> {
        let [one, other] = first(arrays);
        match phase {
            Phase::Start => self.start(one, other),
            Phase::Finish => self.finish(one),
            Phase::Whole => self.run(one, other),
        }
    }

    fn progress(&mut self) -> Result<()> {
        self.progress()
    }

    fn report(&self) -> &Report {
        self.report()
    }
}

/// Collective.
fn plan<T: Element>(
    comm: &Comm,
    [from, to]: &[ArrayLayout<HALOSPEC_MOST_AXES>; 2],
    method: &Method,
    element: c_int,
) -> Result<Exchange> {
    let plan = match method.algorithm.as_deref() {
        Some("measure") => Redistribute::<T>::tuned(comm, from, to)?.0,
        name => {
            let algorithm = name.map_or(Ok(TransposeAlgorithm::Srtrans), str::parse)?;
            Redistribute::with_method(comm, from, to, algorithm, method.options())?
        }
    };
    Ok(Exchange::new(plan, element, [2, 1, 2]))
}

/// Collective. Plans the move of an array of `element`, with `axes` extents in `shape`, from one
/// layout to another. In each layout, every element must belong to exactly one rank.
///
/// halospec_run and halospec_start take the source and the target, and halospec_finish the target.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_plan_redistribute(
    comm: *const Communicator,
    element: c_int,
    axes: usize,
    shape: *const usize,
    from: Option<&Layout>,
    to: Option<&Layout>,
    settings: *const c_char,
    exchange: *mut *mut Exchange,
) -> c_int {
    // SAFETY: the host vouches for its pointers.
    on_comm(comm, |comm| unsafe {
        let method = settings::read(comm, settings)?;
        comm.require_same("a redistribution's element type", &element)?;
        let layouts = || {
            if !(1..=HALOSPEC_MOST_AXES).contains(&axes) {
                return invalid(format!("an array has 1 to {HALOSPEC_MOST_AXES} axes, not {axes}"));
            }
            let shape = list("shape", shape, axes)?;
            Ok([given("layout", from)?.padded(shape), given("layout", to)?.padded(shape)])
        };
        // Only the size of an element matters.
        create(comm, exchange, layouts, |layouts| match element {
            array::HALOSPEC_F32 | array::HALOSPEC_I32 => {
                plan::<u32>(comm, &layouts, &method, element)
            }
            array::HALOSPEC_F64 => plan::<u64>(comm, &layouts, &method, element),
            array::HALOSPEC_COMPLEX_F32 => plan::<[u32; 2]>(comm, &layouts, &method, element),
            array::HALOSPEC_COMPLEX_F64 => plan::<[u64; 2]>(comm, &layouts, &method, element),
            _ => unfit("a redistribution", element),
        })
    })
}
