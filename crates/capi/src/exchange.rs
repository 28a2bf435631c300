//! What halos, patterns, sums and redistributions have in common: they start, finish and run.

use std::ffi::{CString, c_char, c_int};

use bytemuck::Pod;
use commlayer::{Report, Result};

use crate::arguments::put;
use crate::array::{Array, Lent, lend_all};
use crate::cells::Rectangle;
use crate::handles::{self, Handled};
use crate::status::{call, invalid};

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Start,
    Finish,
    Whole,
}

/// A plan of the libraries, whatever its element type.
pub(crate) trait Plan {
    /// Collective. If the host's arrays were unsound, `arrays` is empty, and the plan refuses that
    /// in its own way. So the other ranks learn of the fault as they would from a Rust caller.
    fn act(&mut self, phase: Phase, arrays: Vec<Lent>) -> Result<()>;

    fn progress(&mut self) -> Result<()>;

    fn report(&self) -> &Report;
}

/// A planned halo update, broadcast, reduction, sum or redistribution.
pub struct Exchange {
    plan: Box<dyn Plan>,
    element: c_int,
    /// How many arrays each phase takes.
    counts: [usize; 3],
    transport: CString,
    /// The interior and the rim, if it is a halo.
    pub(crate) regions: Option<[Rectangle; 5]>,
}

impl Handled for Exchange {
    const NAME: &str = "halospec_exchange";
}

impl Exchange {
    pub(crate) fn new(plan: impl Plan + 'static, element: c_int, counts: [usize; 3]) -> Self {
        let transport = CString::new(plan.report().transport.to_string()).unwrap_or_default();
        Self { plan: Box::new(plan), element, counts, transport, regions: None }
    }
}

/// The values of the first `N` arrays. Those that are missing are empty.
pub(crate) fn first<'a, T: Pod, const N: usize>(arrays: Vec<Lent<'a>>) -> [&'a mut [T]; N] {
    let mut arrays = arrays.into_iter();
    std::array::from_fn(|_| arrays.next().unwrap_or_default().values())
}

/// # Safety
/// The pointers must be null or valid.
unsafe fn act(exchange: *mut Exchange, phase: Phase, arrays: *const Array, count: usize) -> c_int {
    call(|| {
        handles::with(exchange, |Exchange { plan, element, counts, .. }| {
            let lent = match counts[phase as usize] {
                // SAFETY: the caller makes the same promise.
                planned if planned == count => unsafe { lend_all(arrays, count, *element) },
                planned => invalid(format!("this call takes {planned} arrays, but got {count}")),
            };
            match lent {
                Ok(lent) => plan.act(phase, lent),
                Err(error) => {
                    _ = plan.act(phase, Vec::new());
                    Err(error)
                }
            }
        })
    })
}

/// Collective. Does the whole exchange. The function that planned it says which arrays it takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_run(
    exchange: *mut Exchange,
    arrays: *const Array,
    count: usize,
) -> c_int {
    // SAFETY: the host vouches for its pointers.
    unsafe { act(exchange, Phase::Whole, arrays, count) }
}

/// Collective. Sends what the other ranks need, and returns while the messages travel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_start(
    exchange: *mut Exchange,
    arrays: *const Array,
    count: usize,
) -> c_int {
    // SAFETY: the host vouches for its pointers.
    unsafe { act(exchange, Phase::Start, arrays, count) }
}

/// Collective. Waits for the messages of a started exchange, and writes them to the arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_finish(
    exchange: *mut Exchange,
    arrays: *const Array,
    count: usize,
) -> c_int {
    // SAFETY: the host vouches for its pointers.
    unsafe { act(exchange, Phase::Finish, arrays, count) }
}

/// Lets a started exchange advance; call it now and then during long work. Not collective.
#[unsafe(no_mangle)]
pub extern "C" fn halospec_progress(exchange: *mut Exchange) -> c_int {
    call(|| handles::with(exchange, |exchange| exchange.plan.progress()))
}

/// Names the transport that the exchange runs on. The text lasts as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_transport(
    exchange: *const Exchange,
    name: *mut *const c_char,
) -> c_int {
    // SAFETY: the host vouches for its pointer.
    call(|| handles::with(exchange, |own| unsafe { put("name", name, own.transport.as_ptr()) }))
}
