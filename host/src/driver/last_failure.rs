//! The raw code of the driver call that failed last.
//!
//! `cust` holds a status in an enum from CUDA 11.4, for which a newer code is undefined behaviour,
//! and it merges many others into one. So the raw code is set aside before `cust` sees it.

use std::cell::Cell;

pub(super) const OUT_OF_MEMORY: u32 = 2;
pub(super) const NOT_FOUND: u32 = 500;
pub(super) const NOT_SUPPORTED: u32 = 801;
pub(super) const UNKNOWN: u32 = 999;

thread_local! {
    /// Has no destructor, so it still works while a thread's other locals are dropped.
    pub(super) static LAST_FAILURE: Cell<(&'static str, u32)> = const { Cell::new(("the driver", UNKNOWN)) };
}

/// Remembers a failure, and returns a code that `cust`'s enum has.
pub(super) fn pass_to_cust(call: &'static str, code: u32) -> u32 {
    if code != 0 {
        LAST_FAILURE.set((call, code));
    }
    match code {
        0..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500 | 600 => code,
        700..=705 | 708..=720 | 800..=809 | 900..=911 => code,
        _ => UNKNOWN,
    }
}
