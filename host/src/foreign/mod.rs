//! Operations on another framework's arrays and streams, chosen by name and dtype at run time. The
//! Python package is its only user, so it is not a stable interface.
//!
//! An operation is declared once, as an [`Operation`]. A caller parses its [`Parameters`], asks for the
//! [`Spec`]s of the outputs, allocates them, asks for a [`Job`], lends that its scratch memory, and runs it.
//! A user's own kernels are [`loaded`].

mod call;
mod dtype;
pub mod loaded;
mod operand;
mod operation;
mod overlap;
mod parameters;
mod spec;
mod streams;

pub(crate) use call::{Call, Reached};
pub use dtype::Dtype;
pub(crate) use dtype::for_dtype;
pub use operand::Operand;
pub use operation::{Arrays, Declaration, Job, Operation, Target};
pub use parameters::{Parameters, Value};
pub use spec::Spec;
pub(crate) use spec::{Shown, known};
pub use streams::{Place, cpu_threads, lent_stream, synchronize};

pub use crate::array::{Arithmetic, Length, Symbol};
pub use crate::driver::survey;
pub use crate::runtime::{CpuOptions, checked_kernels};
