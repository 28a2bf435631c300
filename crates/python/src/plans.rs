//! The transforms behind one Python object.
//!
//! A `Transform` has a fixed number of levels and one precision, and belongs to one thread. So each
//! thread keeps its own for the arrays that it has seen lately, and threads never wait for each other.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use spectral::commlayer::{Comm, Threads};
use spectral::{Precision, Problem, Result, Rings, Settings, Transform};

/// How many transforms a thread keeps for one object.
const KEPT: usize = 4;

/// What the user asked for.
pub struct Request {
    pub truncation: usize,
    pub rings: Rings,
    pub radius: f64,
    pub threads: usize,
    pub iterations: usize,
}

struct Kept {
    request: Weak<Request>,
    /// The threads of a pool do not survive a fork.
    process: u32,
    transform: Transform,
}

thread_local! {
    /// The one that was used last comes last.
    static PLANS: RefCell<Vec<Kept>> = RefCell::default();
}

/// Frees this thread's transforms of objects that are gone.
pub fn collect() {
    _ = PLANS.try_with(|plans| {
        let mut plans = plans.borrow_mut();
        let process = std::process::id();
        plans.extract_if(.., |kept| kept.process != process).for_each(std::mem::forget);
        plans.retain(|kept| kept.request.strong_count() > 0);
    });
}

/// Calls `work` with a transform of `levels` levels.
pub fn with<R>(
    request: &Arc<Request>,
    levels: usize,
    precision: Precision,
    work: impl FnOnce(&mut Transform) -> Result<R>,
) -> Result<R> {
    collect();
    PLANS.with_borrow_mut(|plans| {
        let is_own = |kept: &Kept| kept.request.as_ptr() == Arc::as_ptr(request);
        let fits = |Kept { transform, .. }: &Kept| {
            transform.problem().levels() == levels && transform.settings().precision == precision
        };
        let mut kept = match plans.iter().position(|kept| is_own(kept) && fits(kept)) {
            Some(index) => plans.remove(index),
            None => {
                if plans.iter().filter(|kept| is_own(kept)).count() == KEPT {
                    plans.iter().position(is_own).map(|oldest| plans.remove(oldest));
                }
                let transform = plan(request, levels, precision)?;
                Kept { request: Arc::downgrade(request), process: std::process::id(), transform }
            }
        };
        let outcome = work(&mut kept.transform);
        plans.push(kept);
        outcome
    })
}

fn plan(request: &Request, levels: usize, precision: Precision) -> Result<Transform> {
    let comm = Comm::solo().with_threads(Threads::new(request.threads)?)?;
    let mut settings = Settings::default();
    (settings.precision, settings.iterations) = (precision, request.iterations);
    let problem = Problem::new(request.truncation, levels)?;
    Transform::on_rings(&comm, problem, &request.rings, &settings, request.radius)
}
