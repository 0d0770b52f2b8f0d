//! Devices, streams, their memory, and the order and outcome of their work.

mod buffer;
mod cpu;
mod cpu_memory;
mod cpu_threads;
mod device;
mod doubts;
mod outcome;
mod queue;
mod scratch;
mod stream;
mod submit;

pub(crate) use buffer::Buffer;
pub(crate) use doubts::Doubts;
pub(crate) use scratch::scratch_bytes;
pub use stream::{Counters, Stream};
pub(crate) use submit::{Touch, Use};
#[cfg(feature = "foreign")]
pub use {cpu::CpuOptions, cpu::checked_kernels};
#[cfg(feature = "foreign")]
pub(crate) use {cpu_threads::thread_count, queue::Queue, scratch::Scratch};
