//! The only module that touches `cust`. No type of `cust` leaves it, because safe code can corrupt
//! memory with several of them.
//!
//! From the bottom: `symbols` opens the driver, `status` checks its results, `lifecycle` guards
//! against exit and fork, and the rest builds a `Gpu` and its `GpuStream`s on them.

mod chain;
mod discovery;
mod event;
mod fault_slot;
mod gpu;
mod lifecycle;
mod modules;
mod staging;
mod status;
mod stream;
mod symbols;

pub(crate) use discovery::{Survey, survey};
pub(crate) use gpu::Gpu;
pub(crate) use stream::GpuStream;

/// A handle of the driver, which any thread may use.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: the driver API is thread-safe, and each call pushes its context first.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}
