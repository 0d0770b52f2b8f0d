//! Turns the driver's status codes into errors.
//!
//! `cust` holds a status in an enum from CUDA 11.4, for which a newer code is undefined behaviour,
//! and it merges many others into one. So the raw code is set aside before `cust` sees it.

use super::symbols;
use crate::{Error, Result};
use cust::error::CudaResult;
use cust::sys::CUresult;
use std::cell::Cell;
use std::ffi::{CStr, c_char};

pub(super) const OUT_OF_MEMORY: u32 = 2;
pub(super) const NOT_FOUND: u32 = 500;
const UNKNOWN: u32 = 999;

thread_local! {
    /// Has no destructor, so it still works while a thread's other locals are dropped.
    static LAST_FAILURE: Cell<(&'static str, u32)> = const { Cell::new(("the driver", UNKNOWN)) };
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

/// Whether the driver has shut down, or will return this code from every later call.
fn is_fatal(code: u32) -> bool {
    matches!(
        code,
        4 | 214 | 220 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721 | 810 | 911 | UNKNOWN
    )
}

fn describe(code: u32) -> String {
    let text = |function: &str| {
        let mut text = std::ptr::null();
        // SAFETY: both functions have this type, and give a static string or none.
        unsafe {
            let function =
                symbols::find::<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>(function)?;
            (function(code, &mut text) == 0 && !text.is_null())
                .then(|| CStr::from_ptr(text).to_string_lossy())
        }
    };
    match (text("cuGetErrorName"), text("cuGetErrorString")) {
        (Some(name), Some(meaning)) => format!("{name}: {meaning}"),
        _ => "unknown to this driver".to_owned(),
    }
}

/// This thread's latest failure.
pub(super) fn last_error(log: String) -> Error {
    let (call, code) = LAST_FAILURE.get();
    Error::Driver { call, code, description: describe(code), log, fatal: is_fatal(code) }
}

/// The result of a call through `cust` or `cust::sys`.
pub(super) trait Status<T> {
    fn check(self) -> Result<T>;
}

impl Status<()> for CUresult {
    fn check(self) -> Result<()> {
        if self == Self::CUDA_SUCCESS { Ok(()) } else { Err(last_error(String::new())) }
    }
}

impl<T> Status<T> for CudaResult<T> {
    fn check(self) -> Result<T> {
        self.map_err(|_| last_error(String::new()))
    }
}
