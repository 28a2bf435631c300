//! The table of transports: from a name to its code.

use super::{Exchange, Options, Overlap, Protocol, Route, Transport, auto, mpi_collective};
use super::{one_sided, shared, two_sided};
use crate::choice::{find, normalize};
use crate::{Comm, Error, Result};
use std::hash::{Hash, Hasher};
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, str::FromStr};

/// Declares [`TransportKind`] from lines of `Variant => transport`.
macro_rules! transports {
    ($($(#[$doc:meta])* $variant:ident => $transport:expr,)+) => {
        /// Names a transport: a built-in one, or one that has been [registered](Self::register).
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum TransportKind {
            /// `auto`: `aggregate` where it joins many short messages between nodes, else `shared`
            /// where its window can be made, else `persistent`.
            #[default]
            Auto,
            /// `measure`: the plan times the [other transports](crate::measure::transports) on its
            /// own exchange when it is made, and takes the fastest. It is in neither [`Self::ALL`]
            /// nor [`Self::KNOWN`].
            Measure,
            /// `p2p:NAME`: two-sided messages.
            P2p(Protocol),
            $($(#[$doc])* $variant,)+
            /// A transport of the caller's.
            Registered(Registered),
        }

        impl TransportKind {
            const TABLE: &'static [Self] = &[$(Self::$variant),+];

            /// Its code. A transport of the caller's can build on this.
            pub fn transport(self) -> &'static (dyn Transport + Sync) {
                match self {
                    Self::Auto => &auto::Auto,
                    Self::Measure => &Measure,
                    Self::P2p(protocol) => &two_sided::P2p::ALL[protocol as usize],
                    $(Self::$variant => &$transport,)+
                    Self::Registered(registered) => &***registered.0,
                }
            }
        }
    };
}

transports! {
    /// `persistent`: requests made once and restarted.
    Persistent => two_sided::Persistent,
    /// `rma:fence`: puts between fences of the whole communicator.
    RmaFence => one_sided::PutWithFence,
    /// `rma:pscw`: puts, synchronising with neighbours only.
    RmaPscw => one_sided::PutWithPscw,
    /// `rma:signal`: passive-target puts, followed by an atomic flag.
    RmaSignal => one_sided::PutWithFlag(one_sided::RMA_SIGNAL),
    /// `rma:get`: an atomic flag, followed by passive-target gets.
    RmaGet => one_sided::GetOnFlag(one_sided::RMA_GET),
    /// `shared`: loads and stores in a shared window; `persistent` to other nodes.
    Shared => shared::Shared,
    /// `neighbor`: MPI's neighbourhood collective.
    Neighbor => mpi_collective::Neighbor,
    /// `aggregate`: as `shared`, but all that one node sends to another travels as one message.
    Aggregate => shared::Aggregate,
    // Those that need the feature `shmem` come last.
    /// `shmem:put`: as `rma:signal`, by OpenSHMEM.
    ShmemPut => one_sided::PutWithFlag(one_sided::SHMEM_PUT),
    /// `shmem:get`: as `rma:get`, by OpenSHMEM.
    ShmemGet => one_sided::GetOnFlag(one_sided::SHMEM_GET),
}

impl TransportKind {
    /// The built-in transports that this build has.
    pub const ALL: &'static [Self] = match Self::KNOWN {
        [others @ .., Self::ShmemPut, Self::ShmemGet] if !cfg!(feature = "shmem") => others,
        all => all,
    };

    /// All built-in transports. If this build lacks one of them, planning it gives an error that
    /// says how to enable it.
    pub const KNOWN: &'static [Self] = &{
        let mut all = [Self::Auto; 1 + Protocol::ALL.len() + Self::TABLE.len()];
        let mut index = 1;
        while index < all.len() {
            all[index] = match (index - 1).checked_sub(Protocol::ALL.len()) {
                None => Self::P2p(Protocol::ALL[index - 1]),
                Some(line) => Self::TABLE[line],
            };
            index += 1;
        }
        all
    };

    /// Makes your own transport usable like a built-in one: [`Options`] can name it, and its name
    /// can be parsed. Not collective, but every process must register it.
    ///
    /// The transport is kept until the process ends. Transports with the same name compare as
    /// equal, and parsing gives the one that was registered last. Fails if the name is empty or
    /// that of a built-in transport.
    pub fn register(transport: impl Transport + Send + Sync + 'static) -> Result<Self> {
        let name = transport.name();
        if name.trim().is_empty()
            || Options::from_worley(&name).is_some()
            || find("transport", &[Self::KNOWN, &[Self::Measure]].concat(), &name).is_ok()
        {
            return Err(Error::Invalid(format!(
                "a transport cannot be named `{name}`; give it a name that no built-in one has"
            )));
        }
        let entry: Box<Entry> = Box::new(AssertUnwindSafe(Box::new(transport)));
        let kind = Self::Registered(Registered(Box::leak(entry)));
        let mut registered = registered();
        registered.retain(|other| normalize(&other.to_string()) != normalize(&name));
        registered.push(kind);
        Ok(kind)
    }

    /// The transports that this process has registered.
    pub(crate) fn registered() -> Vec<Self> {
        registered().clone()
    }

    /// Whether it runs on OpenSHMEM; see [`Comm::start_shmem`](crate::Comm::start_shmem).
    pub fn needs_shmem(self) -> bool {
        matches!(self, Self::ShmemPut | Self::ShmemGet)
    }
}

/// Describes `measure`, which can become any transport. A plan resolves it before it has a route.
struct Measure;

impl Transport for Measure {
    fn name(&self) -> String {
        "measure".into()
    }

    fn plan(&self, _: &Comm, _: &Route) -> Result<Box<dyn Exchange>> {
        Err(Error::Invalid(
            "`measure` times whole plans, so it cannot carry a route; give it to `Plan::new`"
                .into(),
        ))
    }

    fn uses_put_threads(&self) -> bool {
        true
    }

    fn can_receive_ahead(&self) -> bool {
        true
    }
}

/// The wrapper keeps [`TransportKind`] usable across `catch_unwind`.
type Entry = AssertUnwindSafe<Box<dyn Transport + Send + Sync>>;

/// A transport that [`TransportKind::register`] has taken. It is known by its name.
#[derive(Clone, Copy)]
pub struct Registered(&'static Entry);

fn registered() -> MutexGuard<'static, Vec<TransportKind>> {
    static REGISTERED: Mutex<Vec<TransportKind>> = Mutex::new(Vec::new());
    REGISTERED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PartialEq for Registered {
    fn eq(&self, other: &Self) -> bool {
        self.0.name() == other.0.name()
    }
}

impl Eq for Registered {}

impl Hash for Registered {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.name().hash(state);
    }
}

impl fmt::Debug for Registered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0.name(), f)
    }
}

impl fmt::Display for TransportKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.transport().name())
    }
}

impl FromStr for TransportKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Options::from_worley(text) {
            Some(Options { transport, overlap: Overlap::None, .. }) => Ok(transport),
            Some(Options { transport, .. }) => Err(Error::Invalid(format!(
                "`{text}` is two settings; give transport `{transport}` and overlap `compute`"
            ))),
            None => {
                find("transport", &[Self::KNOWN, &[Self::Measure], &registered()].concat(), text)
            }
        }
    }
}

crate::serde_as_text!(TransportKind);
