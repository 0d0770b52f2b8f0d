//! What every layer names: devices, errors and launches, all as plain data.

mod device;
mod error;
mod launch;

pub use device::Device;
pub(crate) use device::Kind;
pub use error::{Error, Result};
pub(crate) use error::{ensure_shape, try_vec, try_zeros};
pub(crate) use launch::{Launch, LaunchOptions, MAX_ARGUMENTS, array_name, block_count, describe};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock of this crate guards anything that a panic could leave half-changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
