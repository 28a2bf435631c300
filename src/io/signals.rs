//! The signals that ask a run to save its state and stop.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, PoisonError};

use signal_hook::consts::{SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::flag;

/// Handlers belong to the process, which in-process ranks share.
static HANDLERS: Mutex<Option<Handlers>> = Mutex::new(None);

struct Handlers {
    requested: Arc<AtomicBool>,
    /// While this is set, the signals end the process as they would with no handler.
    unheard: Arc<AtomicBool>,
    listeners: usize,
}

impl Handlers {
    fn install() -> io::Result<Self> {
        let (requested, unheard) = (Arc::default(), Arc::new(AtomicBool::new(false)));
        for signal in [SIGUSR1, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&unheard))?;
            flag::register(signal, Arc::clone(&requested))?;
        }
        Ok(Self { requested, unheard, listeners: 0 })
    }
}

/// While one is alive, SIGUSR1 and SIGTERM only set a flag.
pub struct StopRequests(Arc<AtomicBool>);

impl StopRequests {
    pub fn listen() -> io::Result<Self> {
        let mut slot = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        let handlers = slot.take().map_or_else(Handlers::install, Ok)?;
        let handlers = slot.insert(handlers);
        handlers.listeners += 1;
        handlers.unheard.store(false, Ordering::SeqCst);
        Ok(Self(Arc::clone(&handlers.requested)))
    }

    /// Whether this process has had one of the signals.
    pub fn received(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

impl Drop for StopRequests {
    fn drop(&mut self) {
        if let Some(handlers) = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner).as_mut() {
            handlers.listeners -= 1;
            handlers.unheard.store(handlers.listeners == 0, Ordering::SeqCst);
        }
    }
}

/// Makes a write beyond `ulimit -f` fail, where it would kill the process without a word.
pub fn survive_size_limit() {
    static HANDLED: Once = Once::new();
    HANDLED.call_once(|| drop(flag::register(SIGXFSZ, Arc::default())));
}
