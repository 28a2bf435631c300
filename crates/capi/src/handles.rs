//! The objects behind the handles.
//!
//! A handle is a number that is never given out twice, and not an address. So a null, freed or
//! mistyped handle is an error instead of a crash.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use commlayer::{Comm, Error, Result};

use crate::arguments::put;
use crate::status::{call, invalid};

thread_local! {
    /// Never dropped, so that the host's exit handlers can still free their handles.
    static LIVE: ManuallyDrop<RefCell<BTreeMap<usize, Rc<dyn Any>>>> = ManuallyDrop::default();
}

/// A type that C knows by a handle.
pub(crate) trait Handled: 'static {
    /// Its name in the header.
    const NAME: &str;
}

/// Calls `work` with the object behind `handle`.
pub(crate) fn with<T: Handled, R>(
    handle: *const T,
    work: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    let object = LIVE.with(|live| live.borrow().get(&handle.addr()).cloned());
    let object = object.ok_or_else(|| not_alive(T::NAME, handle.is_null()))?;
    match object.downcast::<RefCell<T>>() {
        Ok(object) => work(&mut object.borrow_mut()),
        Err(_) => invalid(format!("a {} is needed, but the handle is of another kind", T::NAME)),
    }
}

fn not_alive(name: &str, is_null: bool) -> Error {
    Error::Invalid(match is_null {
        true => format!("the {name} is null; create it first"),
        false => format!("the {name} has been freed, or was created by another thread"),
    })
}

/// Collective. Converts the `arguments`, and has all ranks fail if one does. Then it writes to `out`
/// the handle of what `make` returns, or else null.
///
/// # Safety
/// `out` must be null or valid.
pub(crate) unsafe fn create<A, T: Handled>(
    comm: &Comm,
    out: *mut *mut T,
    arguments: impl FnOnce() -> Result<A>,
    make: impl FnOnce(A) -> Result<T>,
) -> Result<()> {
    static LATEST: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the caller vouches for `out`.
    let give = |id| unsafe { put(T::NAME, out, std::ptr::without_provenance_mut(id)) };
    let object = make(comm.agree(give(0).and_then(|()| arguments()))?)?;
    let id = LATEST.fetch_add(1, Ordering::Relaxed) + 1;
    LIVE.with(|live| live.borrow_mut().insert(id, Rc::new(RefCell::new(object))));
    give(id)
}

/// Frees a handle of any kind; null is ignored. Not collective, and allowed after MPI_Finalize.
/// What was made from the handle stays usable. A plan's memory comes back when all ranks have freed
/// it and next make a plan, or when MPI is finalized.
#[unsafe(no_mangle)]
pub extern "C" fn halospec_free(handle: *mut c_void) -> c_int {
    call(|| match LIVE.with(|live| live.borrow_mut().remove(&handle.addr())) {
        None if !handle.is_null() => Err(not_alive("handle", false)),
        _ => Ok(()),
    })
}
