//! The threads that a rank computes with.

use crate::{Error, Result};
use rayon::{Scope, ThreadPool, ThreadPoolBuilder};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a thread polls for the others at the end of a loop, before it may sleep. Waking it again
/// would cost more than the last item of a well-divided loop.
const PATIENCE: Duration = Duration::from_millis(1);

/// A rayon pool, and how many threads share a loop.
///
/// The calling thread takes part in every loop, so MPI stays on it. With one thread, rayon is never
/// entered. Nothing here is collective.
#[derive(Clone, Debug)]
pub struct Threads {
    pool: Option<Arc<ThreadPool>>,
    count: usize,
}

impl Threads {
    /// The calling thread alone.
    pub fn serial() -> Self {
        Self { pool: None, count: 1 }
    }

    /// The caller's current rayon pool: the global one, unless called inside another.
    pub fn global() -> Self {
        Self { pool: None, count: rayon::current_num_threads() }
    }

    /// The calling thread and a new pool of `count - 1` more.
    pub fn new(count: usize) -> Result<Self> {
        let workers = match count {
            0 => return Err(Error::Invalid("a rank needs at least 1 thread".into())),
            1 => return Ok(Self::serial()),
            _ => count - 1,
        };
        let pool = ThreadPoolBuilder::new().num_threads(workers).build().map_err(|cause| {
            Error::Unavailable(format!("cannot start {count} threads ({cause}); ask for fewer"))
        })?;
        Ok(Self { pool: Some(Arc::new(pool)), count })
    }

    /// A pool of the caller's.
    pub fn pool(pool: Arc<ThreadPool>) -> Self {
        Self { count: pool.current_num_threads(), pool: Some(pool) }
    }

    /// How many threads share a loop, the caller included.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `work` on every item; each thread takes the next item when it is free.
    pub fn for_each<I>(&self, items: I, work: impl Fn(I::Item) + Sync)
    where
        I: Iterator<Item: Send> + Send,
    {
        self.for_each_with(&mut vec![(); self.count], items, |(), item| work(item));
    }

    /// As [`Self::for_each`], but each thread also gets one element of `scratch`. At most
    /// `scratch.len()` threads work.
    ///
    /// # Panics
    /// If `scratch` is empty.
    pub fn for_each_with<S: Send, I>(
        &self,
        scratch: &mut [S],
        items: I,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) where
        I: Iterator<Item: Send> + Send,
    {
        let most = items.size_hint().1.unwrap_or(usize::MAX).max(1);
        let count = self.count.min(scratch.len()).min(most);
        if count == 1 {
            return items.for_each(|item| work(&mut scratch[0], item));
        }
        let items = Mutex::new(items);
        let scratch = Mutex::new(scratch.iter_mut());
        self.on_each(count, &|| {
            let scratch = take(&scratch).expect("scratch has an element for each thread");
            while let Some(item) = take(&items) {
                work(scratch, item);
            }
        });
    }

    /// As [`Self::for_each_with`], for items that come in `shares`. Each thread starts on a share of
    /// its own, and then helps with the others.
    ///
    /// With [`Self::new`], a thread starts on the same share in every call. If successive loops
    /// divide their data in the same way, most of the data therefore stays in one core's cache. In
    /// another pool, any of the workers may be the one that stays idle.
    ///
    /// # Panics
    /// If `scratch` is empty.
    pub fn for_each_in_shares<S: Send, I>(
        &self,
        scratch: &mut [S],
        shares: impl Iterator<Item = I>,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) where
        I: Iterator<Item: Send> + Send,
    {
        let count = self.count.min(scratch.len());
        if count <= 1 {
            return shares.flatten().for_each(|item| work(&mut scratch[0], item));
        }
        let shares: Vec<_> = shares.map(Mutex::new).collect();
        let scratch: Vec<_> = scratch.chunks_mut(1).map(<[S]>::iter_mut).map(Mutex::new).collect();
        let caller = std::thread::current().id();
        self.on_each(count, &|| {
            let is_worker = std::thread::current().id() != caller;
            let worker = rayon::current_thread_index().filter(|_| is_worker);
            let own = worker.map_or(0, |index| index + 1);
            let scratch = starting_at(own, &scratch).find_map(take);
            let scratch = scratch.expect("scratch has an element for each thread");
            for share in starting_at(own, &shares) {
                while let Some(item) = take(share) {
                    work(scratch, item);
                }
            }
        });
    }

    /// Has each worker run `job` once, as soon as it is free.
    pub(crate) fn tell_workers(&self, job: impl Fn() + Send + Sync + 'static) {
        match &self.pool {
            _ if self.count == 1 => {}
            Some(pool) => pool.spawn_broadcast(move |_| job()),
            None => rayon::spawn_broadcast(move |_| job()),
        }
    }

    /// Runs `job` on the calling thread and `count - 1` workers.
    fn on_each(&self, count: usize, job: &(dyn Fn() + Sync)) {
        let counts = Counts { busy: AtomicUsize::new(1), left: AtomicUsize::new(count - 1) };
        match &self.pool {
            Some(pool) => pool.in_place_scope(|scope| share_job(scope, count, job, &counts)),
            None => rayon::in_place_scope(|scope| share_job(scope, count, job, &counts)),
        }
    }
}

/// All of `list`, going round from the `first`.
fn starting_at<T>(first: usize, list: &[T]) -> impl Iterator<Item = &T> {
    (first..first + list.len()).map(|index| &list[index % list.len()])
}

fn take<I: Iterator>(items: &Mutex<I>) -> Option<I::Item> {
    items.lock().unwrap_or_else(PoisonError::into_inner).next()
}

/// How far a loop has got. It only decides how long threads poll, so it orders no memory.
struct Counts {
    /// The threads that are at work.
    busy: AtomicUsize,
    /// The workers that have not ended yet.
    left: AtomicUsize,
}

fn share_job<'a>(scope: &Scope<'a>, count: usize, job: &'a (dyn Fn() + Sync), counts: &'a Counts) {
    for _ in 1..count {
        scope.spawn(move |_| {
            counts.busy.fetch_add(1, Ordering::Relaxed);
            job();
            counts.busy.fetch_sub(1, Ordering::Relaxed);
            // A worker that stays until the loop ends is still awake for the next one.
            poll_for_zero(&counts.busy);
            counts.left.fetch_sub(1, Ordering::Relaxed);
        });
    }
    job();
    counts.busy.fetch_sub(1, Ordering::Relaxed);
    poll_for_zero(&counts.left);
}

fn poll_for_zero(count: &AtomicUsize) {
    let since = Instant::now();
    while count.load(Ordering::Relaxed) > 0 && since.elapsed() < PATIENCE {
        std::thread::yield_now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn every_item_is_done_once() {
        let own = Threads::pool(Arc::new(ThreadPoolBuilder::new().num_threads(2).build().unwrap()));
        assert_eq!(own.count(), 2);
        for threads in (1..=3).map(|count| Threads::new(count).unwrap()).chain([own]) {
            let mut values = vec![0; 100];
            let items = values.iter_mut().enumerate();
            threads.for_each(items, |(index, value)| *value += index);
            assert!(values.into_iter().eq(0..100));
        }
    }

    #[test]
    fn all_threads_take_part_with_their_own_scratch() {
        let meeting = Barrier::new(3);
        let mut taken = [0; 3];
        Threads::new(3).unwrap().for_each_with(&mut taken, 0..3, |taken, _| {
            meeting.wait();
            *taken += 1;
        });
        assert_eq!(taken, [1; 3]);
    }

    #[test]
    fn every_item_of_any_number_of_shares_is_done_once() {
        for (count, len) in [(1, 30), (2, 100), (3, 7), (3, 50)] {
            let mut values = vec![0; 100];
            let shares = values.chunks_mut(len).map(<[i32]>::iter_mut);
            let threads = Threads::new(count).unwrap();
            threads.for_each_in_shares(&mut [(); 3], shares, |(), value| *value += 1);
            assert_eq!(values, [1; 100]);
        }
    }

    #[test]
    fn a_thread_keeps_its_share_and_its_scratch() {
        let (threads, meeting) = (Threads::new(3).unwrap(), Barrier::new(3));
        let mut seen = [(); 3].map(|()| Vec::new());
        for _ in 0..20 {
            threads.for_each_in_shares(&mut seen, (0..3).map(std::iter::once), |seen, share| {
                meeting.wait();
                seen.push((share, std::thread::current().id()));
            });
        }
        for (share, seen) in seen.iter().enumerate() {
            assert_eq!(seen, &[(share, seen[0].1); 20]);
        }
    }
}
