//! Ghost points of any mesh.

use std::ffi::{c_char, c_int};
use std::ops::Add;

use commlayer::{
    Broadcast, Element, FieldShape, Options, Pattern, Reduce, Report, Result, combine,
};

use crate::arguments::list;
use crate::array::{HALOSPEC_F32, HALOSPEC_F64, HALOSPEC_I32, Lent, unfit};
use crate::comm::{Communicator, on_comm};
use crate::exchange::{Exchange, Phase, Plan};
use crate::handles::{self, Handled, create};
use crate::settings;
use crate::status::{call, invalid};

/// Copies each root to its leaves.
pub const HALOSPEC_BROADCAST: c_int = 0;
/// Adds each leaf to its root.
pub const HALOSPEC_SUM: c_int = 1;
/// Gives each root the least of itself and its leaves.
pub const HALOSPEC_MIN: c_int = 2;
/// Gives each root the greatest of itself and its leaves.
pub const HALOSPEC_MAX: c_int = 3;

/// The most arrays of one exchange.
const MOST_FIELDS: usize = 1 << 16;

/// Says which points, the leaves, are copies of which points of other ranks, the roots.
pub struct Mesh(Pattern);

impl Handled for Mesh {
    const NAME: &str = "halospec_pattern";
}

/// # Safety
/// As for [`list`].
unsafe fn numbers<T: TryFrom<i64>>(name: &str, start: *const i64, len: usize) -> Result<Vec<T>> {
    // SAFETY: the caller makes the same promise.
    let all = unsafe { list(name, start, len)? }.iter().map(|&number| T::try_from(number));
    all.collect::<Result<_, _>>().or_else(|_| invalid(format!("one of the {name} is too small")))
}

/// # Safety
/// As for [`list`].
unsafe fn leaf_places(start: *const i64, len: usize) -> Result<Vec<usize>> {
    if start.is_null() {
        return Ok((0..len).collect());
    }
    // SAFETY: the caller makes the same promise.
    unsafe { numbers("leaf indices", start, len) }
}

/// Collective. This rank owns `roots` points. Its leaf i lies at `leaf_indices[i]` of its arrays,
/// or at i if that is null, and mirrors the point `root_indices[i]` of the rank `root_ranks[i]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_pattern_from_indices(
    comm: *const Communicator,
    roots: usize,
    leaves: usize,
    leaf_indices: *const i64,
    root_ranks: *const i64,
    root_indices: *const i64,
    pattern: *mut *mut Mesh,
) -> c_int {
    // SAFETY: the host vouches for its pointers.
    on_comm(comm, |comm| unsafe {
        let arguments = || {
            let ranks = numbers("root ranks", root_ranks, leaves)?.into_iter();
            let mirrored = ranks.zip(numbers("root indices", root_indices, leaves)?);
            Ok(leaf_places(leaf_indices, leaves)?.into_iter().zip(mirrored))
        };
        let make = |leaves| Pattern::with_leaf_indices(comm, roots, leaves).map(Mesh);
        create(comm, pattern, arguments, make)
    })
}

/// Collective. As halospec_pattern_from_indices, but finds the roots by global ids that are not
/// negative: this rank's root i has the id `owned[i]`, and its leaf i mirrors the id `wanted[i]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_pattern_from_ids(
    comm: *const Communicator,
    roots: usize,
    owned: *const i64,
    leaves: usize,
    leaf_indices: *const i64,
    wanted: *const i64,
    pattern: *mut *mut Mesh,
) -> c_int {
    // SAFETY: the host vouches for its pointers.
    on_comm(comm, |comm| unsafe {
        let arguments = || {
            let wanted = numbers("wanted ids", wanted, leaves)?;
            let wanted = leaf_places(leaf_indices, leaves)?.into_iter().zip(wanted);
            Ok((numbers("owned ids", owned, roots)?, wanted))
        };
        create(comm, pattern, arguments, |(owned, wanted)| {
            Pattern::from_global_ids_with_leaf_indices(comm, &owned, wanted).map(Mesh)
        })
    })
}

enum Direction<T> {
    Broadcast(Broadcast<T>),
    Reduce(Reduce<T>, fn(T, T) -> T),
}

impl<T: Element> Plan for Direction<T> {
    fn act(&mut self, phase: Phase, arrays: Vec<Lent>) -> Result<()> {
        let mut fields = Vec::from_iter(arrays.into_iter().map(Lent::values::<T>));
        let read = Vec::from_iter(fields.iter().map(|field| &**field));
        match (self, phase) {
            (Self::Broadcast(plan), Phase::Start) => plan.start(&read),
            (Self::Broadcast(plan), Phase::Finish) => plan.finish(&mut fields),
            (Self::Broadcast(plan), Phase::Whole) => plan.update(&mut fields),
            (Self::Reduce(plan, _), Phase::Start) => plan.start(&read),
            (Self::Reduce(plan, combine), Phase::Finish) => plan.finish(&mut fields, *combine),
            (Self::Reduce(plan, combine), Phase::Whole) => plan.update(&mut fields, *combine),
        }
    }

    fn progress(&mut self) -> Result<()> {
        match self {
            Self::Broadcast(plan) => plan.progress(),
            Self::Reduce(plan, _) => plan.progress(),
        }
    }

    fn report(&self) -> &Report {
        match self {
            Self::Broadcast(plan) => plan.report(),
            Self::Reduce(plan, _) => plan.report(),
        }
    }
}

/// Collective.
fn plan<T: Element + PartialOrd + Add<Output = T>>(
    (pattern, options): (&Pattern, Options),
    (operation, element): (c_int, c_int),
    fields: &[FieldShape],
) -> Result<Exchange> {
    let direction = match operation {
        HALOSPEC_BROADCAST => Direction::<T>::Broadcast(pattern.broadcast(fields, options)?),
        HALOSPEC_SUM => Direction::Reduce(pattern.reduce(fields, options)?, combine::sum),
        HALOSPEC_MIN => Direction::Reduce(pattern.reduce(fields, options)?, combine::min),
        HALOSPEC_MAX => Direction::Reduce(pattern.reduce(fields, options)?, combine::max),
        _ => {
            return invalid(format!("{operation} is no operation; use a constant from halospec.h"));
        }
    };
    Ok(Exchange::new(direction, element, [fields.len(); 3]))
}

/// Collective. Plans an `operation` on `count` arrays of `element`. Each has `layers` layers of
/// points, and `block` consecutive values at each point.
///
/// halospec_run takes arrays that hold both the roots and the leaves. halospec_start takes the
/// arrays that are read, and halospec_finish those that are written, so these may differ.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_plan_pattern(
    pattern: *const Mesh,
    operation: c_int,
    element: c_int,
    count: usize,
    layers: usize,
    block: usize,
    settings: *const c_char,
    exchange: *mut *mut Exchange,
) -> c_int {
    call(|| {
        handles::with(pattern, |Mesh(pattern)| {
            let (comm, kind) = (pattern.comm(), (operation, element));
            // SAFETY: the host vouches for its pointer.
            let on = (&*pattern, unsafe { settings::read(comm, settings)? });
            comm.require_same("a pattern's operation and element type", &kind)?;
            let fields = || match count {
                ..=MOST_FIELDS => Ok(vec![FieldShape::new(layers, block); count]),
                _ => invalid(format!("an exchange takes at most {MOST_FIELDS} arrays")),
            };
            let make = |fields: Vec<_>| match element {
                HALOSPEC_F64 => plan::<f64>(on, kind, &fields),
                HALOSPEC_F32 => plan::<f32>(on, kind, &fields),
                HALOSPEC_I32 => plan::<i32>(on, kind, &fields),
                _ => unfit("a pattern", element),
            };
            // SAFETY: as above.
            unsafe { create(comm, exchange, fields, make) }
        })
    })
}
