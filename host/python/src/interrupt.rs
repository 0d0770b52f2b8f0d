//! Lets Python's signal handlers run during a long call on the CPU, so that Ctrl-C ends it.

use crate::errors;
use pyo3::prelude::*;

/// Whether a handler raised an exception, which the call then raises.
pub fn is_interrupted() -> bool {
    // Only the main thread runs handlers. Another must not ask for the GIL here: see `exit`.
    // SAFETY: the call has no preconditions.
    let is_main =
        unsafe { libc::syscall(libc::SYS_gettid) } == libc::c_long::from(std::process::id());
    is_main && Python::attach(|py| py.check_signals().map_err(errors::set_aside).is_err())
}
