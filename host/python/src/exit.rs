//! Holds daemon threads back while the interpreter exits.
//!
//! Python ends such a thread when it next asks for the GIL. If that is inside PyTorch, as when a
//! result is allocated or freed, the process aborts. So a thread that calls us at exit stays in the call.

use pyo3::prelude::*;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Bounded, because a program can run the `atexit` handlers itself and then go on.
const HOLD: Duration = Duration::from_secs(2);
/// How long exit waits for the threads that have called us to do so again.
const GATHER: Duration = Duration::from_millis(100);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLERS: AtomicUsize = AtomicUsize::new(0);
static CALLERS_INSIDE: AtomicUsize = AtomicUsize::new(0);

/// Counts its thread while that lives.
struct Caller {
    is_exempt: Cell<bool>,
}

impl Drop for Caller {
    fn drop(&mut self) {
        CALLERS.fetch_sub(1, SeqCst);
    }
}

thread_local! {
    static CALLER: Caller = {
        CALLERS.fetch_add(1, SeqCst);
        Caller { is_exempt: Cell::new(false) }
    };
}

/// Runs `work`, which does not unwind, while the GIL is released.
pub fn guarded<T>(work: impl FnOnce() -> T) -> T {
    _ = CALLER.try_with(|_| ());
    CALLERS_INSIDE.fetch_add(1, SeqCst);
    let result = work();
    if IS_EXITING.load(SeqCst)
        && CALLER.try_with(|caller| !caller.is_exempt.replace(true)) == Ok(true)
    {
        sleep(HOLD);
    }
    CALLERS_INSIDE.fetch_sub(1, SeqCst);
    result
}

/// Call after the last `atexit` handler, which might have needed a daemon thread.
#[pyfunction]
pub fn begin_exit(py: Python<'_>) {
    CALLER.with(|caller| caller.is_exempt.set(true));
    IS_EXITING.store(true, SeqCst);
    py.detach(|| {
        let start = Instant::now();
        while CALLERS_INSIDE.load(SeqCst) + 1 < CALLERS.load(SeqCst) && start.elapsed() < GATHER {
            sleep(Duration::from_millis(1));
        }
    });
}
