//! Keeps calls away from a driver that is gone: after `fork`, and once the process is exiting.

use crate::common::{Error, Result};
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long exit waits for calls in progress, and how long other threads wait for exit to end them.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

static IS_FORKED: AtomicBool = AtomicBool::new(false);
static HAS_GPU: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static THREADS_IN_DRIVER: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static HAS_SEEN_EXIT: Cell<bool> = const { Cell::new(false) };
}

/// The right to call the driver. Exit waits until no other thread holds one.
pub(super) struct Permit(PhantomData<*const ()>);

impl Permit {
    pub fn take() -> Result<Self> {
        if IS_FORKED.load(SeqCst) {
            return Err(Error::Forked);
        }
        if DEPTH.get() == 0 {
            THREADS_IN_DRIVER.fetch_add(1, SeqCst);
            if IS_EXITING.load(SeqCst) {
                THREADS_IN_DRIVER.fetch_sub(1, SeqCst);
                // The process is about to end this thread, and an error now would only be printed.
                // The wait is bounded, in case an exit handler joins the thread.
                if !HAS_SEEN_EXIT.replace(true) {
                    sleep(EXIT_PATIENCE);
                }
                return Err(Error::Exiting);
            }
        }
        DEPTH.set(DEPTH.get() + 1);
        Ok(Self(PhantomData))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
        if DEPTH.get() == 0 {
            THREADS_IN_DRIVER.fetch_sub(1, SeqCst);
        }
    }
}

extern "C" fn in_forked_child() {
    // A parent that only looked for a GPU, and found none, leaves its child free to look again.
    if HAS_GPU.load(SeqCst) || THREADS_IN_DRIVER.load(SeqCst) > 0 {
        IS_FORKED.store(true, SeqCst);
    }
}

extern "C" fn at_exit() {
    HAS_SEEN_EXIT.set(true);
    if IS_EXITING.swap(true, SeqCst) || IS_FORKED.load(SeqCst) {
        return;
    }
    let (start, own) = (Instant::now(), usize::from(DEPTH.get() > 0));
    while THREADS_IN_DRIVER.load(SeqCst) > own && start.elapsed() < EXIT_PATIENCE {
        sleep(Duration::from_micros(200));
    }
}

/// Call before the driver is initialised.
pub(super) fn watch_fork() {
    static ONCE: Once = Once::new();
    // SAFETY: the handler only uses atomics.
    ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) });
}

/// Call once a GPU is open, and after anything that may load more of the driver.
/// Exit handlers run last to first, and ours
/// must come before all of the driver's.
pub(super) fn watch_exit() {
    HAS_GPU.store(true, SeqCst);
    // SAFETY: the handler does not unwind, and may run any number of times.
    unsafe { libc::atexit(at_exit) };
}
