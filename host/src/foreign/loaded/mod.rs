//! A user's kernels from a shared library, launched on arguments whose types are known only at run time.
//!
//! A caller [`open`]s the library, asks a [`Kernel`] to check some [`Argument`]s, lends the resulting
//! [`Plan`] its scratch memory, and runs it.

mod argument;
mod kernel;
mod library;
mod plan;
mod slots;
mod values;

pub use argument::Argument;
pub use inbounds_kernels::abi::{ABI_VERSION, Form};
pub use kernel::Kernel;
pub use library::open;
pub use plan::Plan;
