//! The only module that touches `cust`. No type of `cust` leaves it, because safe code can corrupt
//! memory with several of them.
//!
//! From the bottom: `last_failure` and `symbols` reach the driver, `status` checks its results,
//! `lifecycle` guards against exit and fork, and `context` makes a GPU current. The rest builds a `Gpu`
//! and its `GpuStream`s on them.

mod chain;
mod context;
mod discovery;
mod event;
mod fault_slot;
mod gpu;
mod last_failure;
mod lifecycle;
mod memory;
mod modules;
mod ptx;
mod staging;
mod status;
mod stream;
#[cfg(feature = "foreign")]
mod survey;
mod symbols;

pub(crate) use gpu::Gpu;
#[cfg(feature = "foreign")]
pub(crate) use ptx::kernel_paths;
pub(crate) use stream::GpuStream;
#[cfg(feature = "foreign")]
pub use survey::survey;
