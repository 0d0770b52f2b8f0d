//! Turns the driver's status codes into errors.

use super::last_failure::{LAST_FAILURE, UNKNOWN};
use super::symbols;
use crate::common::{Error, Result};
use cust::error::CudaResult;
use cust::sys::CUresult;
use std::ffi::{CStr, c_char};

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
