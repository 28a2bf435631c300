//! Where a rank's time goes, and how much it sends.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::{Add, Sub};
use std::rc::Rc;
use std::time::Instant;

/// A trace keeps this many events, about 32 MB.
const MAX_EVENTS: usize = 1 << 20;

/// What a [`Profiler`] records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfileMode {
    /// Nothing; no clock is read.
    #[default]
    Off,
    /// Seconds by name.
    Totals,
    /// Also every span.
    Trace,
}

/// One finished span.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// The span's name.
    pub name: &'static str,
    /// Seconds from [`Profiler::set_mode`] to its start.
    pub start: f64,
    /// Its length, nested spans included.
    pub seconds: f64,
}

/// What a [`Profiler`] has recorded.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// Seconds by name. The time of a nested span counts only for that span, not for its parent.
    pub totals: Vec<(&'static str, f64)>,
    /// The spans in the order in which they ended; at most 2^20.
    pub events: Vec<Event>,
    /// How many more spans there were.
    pub dropped_events: u64,
}

impl Profile {
    /// The total of one name.
    pub fn seconds(&self, name: &str) -> f64 {
        self.totals.iter().find(|total| total.0 == name).map_or(0.0, |total| total.1)
    }

    fn charge(&mut self, name: &'static str, seconds: f64) {
        match self.totals.iter_mut().find(|total| total.0 == name) {
            Some(total) => total.1 += seconds,
            None => self.totals.push((name, seconds)),
        }
    }
}

/// Messages sent to other ranks. Empty messages and handshakes do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// How many.
    pub messages: u64,
    /// Their payload.
    pub bytes: u64,
    /// How many messages went to other nodes, counting messages that were joined as one.
    pub internode_messages: u64,
}

impl Add for Traffic {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            messages: self.messages + other.messages,
            bytes: self.bytes + other.bytes,
            internode_messages: self.internode_messages + other.internode_messages,
        }
    }
}

impl Sub for Traffic {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            messages: self.messages - earlier.messages,
            bytes: self.bytes - earlier.bytes,
            internode_messages: self.internode_messages - earlier.internode_messages,
        }
    }
}

#[derive(Debug, Default)]
struct Log {
    origin: Option<Instant>,
    /// The open spans' names and starts, innermost last.
    open: Vec<(&'static str, f64)>,
    /// Up to when time has been charged.
    charged: f64,
    profile: Profile,
}

impl Log {
    /// Charges the time since the last call to the innermost open span, and returns the time.
    fn tick(&mut self) -> f64 {
        let now = self.origin.map_or(0.0, |origin| origin.elapsed().as_secs_f64());
        if let Some(&(name, _)) = self.open.last() {
            self.profile.charge(name, now - self.charged);
        }
        self.charged = now;
        now
    }
}

#[derive(Debug, Default)]
struct State {
    mode: Cell<ProfileMode>,
    traffic: Cell<Traffic>,
    log: RefCell<Log>,
}

/// One rank's stopwatch and message counter. Nothing here is collective.
///
/// Plans open the span `pack` around the caller's closures and `wait` around the transport.
#[derive(Clone, Debug, Default)]
pub struct Profiler(Rc<State>);

impl Profiler {
    /// Chooses what to record from now on, and restarts the clock of [`Event::start`].
    pub fn set_mode(&self, mode: ProfileMode) {
        self.0.mode.set(mode);
        let mut log = self.0.log.borrow_mut();
        log.open.clear();
        log.origin = (mode != ProfileMode::Off).then(Instant::now);
    }

    /// What is being recorded.
    #[inline]
    pub fn mode(&self) -> ProfileMode {
        self.0.mode.get()
    }

    /// Moves up to `seconds` from one total to another, for a span whose parts were timed on other threads.
    #[doc(hidden)]
    pub fn reassign(&self, from: &'static str, to: &'static str, seconds: f64) {
        if self.mode() != ProfileMode::Off {
            let profile = &mut self.0.log.borrow_mut().profile;
            let seconds = seconds.min(profile.seconds(from));
            profile.charge(from, -seconds);
            profile.charge(to, seconds);
        }
    }

    /// Charges time to `name` until the guard is dropped.
    #[inline]
    pub fn span(&self, name: &'static str) -> Span {
        Span((self.0.mode.get() != ProfileMode::Off).then(|| self.open(name)))
    }

    /// Returns what has been recorded, and forgets it.
    pub fn take(&self) -> Profile {
        std::mem::take(&mut self.0.log.borrow_mut().profile)
    }

    /// All that this rank has sent through plans, transposes and sums, in any mode.
    pub fn traffic(&self) -> Traffic {
        self.0.traffic.get()
    }

    /// Records and counts nothing until the guard is dropped.
    pub(crate) fn suspend(&self) -> Suspension {
        let (mode, traffic) = (self.0.mode.replace(ProfileMode::Off), self.traffic());
        Suspension { profiler: self.clone(), mode, traffic }
    }

    /// A span that the compiler removes unless `ON`.
    #[inline(always)]
    pub(crate) fn span_if<const ON: bool>(&self, name: &'static str) -> SpanIf<ON> {
        SpanIf(ManuallyDrop::new(ON.then(|| self.span(name))))
    }

    #[inline]
    pub(crate) fn count(&self, traffic: Traffic) {
        self.0.traffic.set(self.0.traffic.get() + traffic);
    }

    #[cold]
    fn open(&self, name: &'static str) -> Self {
        let mut log = self.0.log.borrow_mut();
        let now = log.tick();
        log.open.push((name, now));
        self.clone()
    }

    #[cold]
    fn close(&self) {
        let mut log = self.0.log.borrow_mut();
        let now = log.tick();
        let Some((name, start)) = log.open.pop() else { return };
        if self.0.mode.get() != ProfileMode::Trace {
            return;
        }
        if log.profile.events.len() < MAX_EVENTS {
            log.profile.events.push(Event { name, start, seconds: now - start });
        } else {
            log.profile.dropped_events += 1;
        }
    }
}

/// Gives a profiler back its mode and its counts when dropped.
pub(crate) struct Suspension {
    profiler: Profiler,
    mode: ProfileMode,
    traffic: Traffic,
}

impl Drop for Suspension {
    fn drop(&mut self) {
        self.profiler.0.mode.set(self.mode);
        self.profiler.0.traffic.set(self.traffic);
    }
}

/// Ends a span when dropped. Spans end in the reverse order of their starts.
#[derive(Debug)]
#[must_use = "the span ends when this is dropped"]
pub struct Span(Option<Profiler>);

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        if let Some(profiler) = &self.0 {
            profiler.close();
        }
    }
}

/// A [`Span`] only if `ON`. A plain `Option` would still be tested at run time when it is dropped.
pub(crate) struct SpanIf<const ON: bool>(ManuallyDrop<Option<Span>>);

impl<const ON: bool> Drop for SpanIf<ON> {
    #[inline(always)]
    fn drop(&mut self) {
        if ON {
            self.0.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_time_counts_once() {
        let profiler = Profiler::default();
        drop(profiler.span("unseen"));
        profiler.set_mode(ProfileMode::Trace);
        {
            let _outer = profiler.span("outer");
            let _inner = profiler.span("inner");
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        let profile = profiler.take();
        let [inner, outer] = profile.events[..] else { panic!("{profile:?}") };
        assert!(inner.seconds >= 0.002 && inner.seconds == profile.seconds("inner"));
        assert!((profile.seconds("outer") + inner.seconds - outer.seconds).abs() < 1e-12);
        assert_eq!(profiler.take(), Profile::default());
    }
}
