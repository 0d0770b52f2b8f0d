//! The threads of the CPU device.

use crate::common::lock;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cell::Cell;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, process, ptr, thread};

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

struct Threads {
    process: u32,
    /// For a call that asks for no number.
    usual: usize,
    most: usize,
    /// Replaced when a call needs a larger one.
    pool: Mutex<Option<Arc<ThreadPool>>>,
}

/// OpenMP allows a list, whose first number is for the outermost level.
fn count_in(variable: &str) -> Option<usize> {
    env::var(variable).ok()?.split(',').next()?.trim().parse().ok().filter(|&count| count > 0)
}

impl Threads {
    /// A child of `fork` inherits a pool with no threads in it, and may inherit a held lock. So this is
    /// found by process, and without one.
    fn of_this_process() -> &'static Self {
        static LATEST: AtomicPtr<Threads> = AtomicPtr::new(ptr::null_mut());
        loop {
            let latest = LATEST.load(Ordering::Acquire);
            // SAFETY: a pointer that was published below is never freed.
            if let Some(own) = unsafe { latest.as_ref() }.filter(|all| all.process == process::id())
            {
                return own;
            }
            let (cores, limit) = (thread::available_parallelism(), count_in("RAYON_NUM_THREADS"));
            let most = limit.unwrap_or(cores.map_or(1, usize::from));
            let usual = count_in("OMP_NUM_THREADS").map_or(most, |count| count.min(most));
            let fresh = Self { process: process::id(), usual, most, pool: Mutex::default() };
            let fresh = Box::into_raw(Box::new(fresh));
            if LATEST.compare_exchange(latest, fresh, Ordering::AcqRel, Ordering::Acquire).is_err()
            {
                // SAFETY: it was never published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

/// The threads of a call that asks for no number.
pub(crate) fn thread_count() -> usize {
    Threads::of_this_process().usual
}

/// How many threads a call gets, and a pool that has them. `None` if none may be started, or if this
/// thread is one of them, which must not wait for the others.
pub(super) fn pool_for(wanted: Option<usize>) -> Option<(usize, Arc<ThreadPool>)> {
    if IS_WORKER.get() {
        return None;
    }
    let threads = Threads::of_this_process();
    let count = wanted.map_or(threads.usual, |wanted| wanted.clamp(1, threads.most));
    let mut pool = lock(&threads.pool);
    if pool.as_ref().is_none_or(|pool| pool.current_num_threads() < count) {
        let builder = ThreadPoolBuilder::new().num_threads(count);
        let named = builder.thread_name(|i| format!("inbounds-{i}"));
        *pool = Some(Arc::new(named.start_handler(|_| IS_WORKER.set(true)).build().ok()?));
    }
    Some((count, pool.clone()?))
}
