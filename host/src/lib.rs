//! GPU kernels in safe Rust that cannot corrupt memory: convolution, resampling, differentiable
//! rasterisation, depth masks, and the correlation layer and lookups of optical-flow networks.
//!
//! One line takes slices and runs on the GPU where there is one, else on the CPU:
//!
//! ```
//! let y = inbounds::convolve(&[1.0, 2.0, 3.0, 4.0], &[1.0, 10.0], inbounds::Mode::Same)?;
//! assert_eq!(y, [1.0, 12.0, 23.0, 34.0]);
//! # Ok::<(), inbounds::Error>(())
//! ```
//!
//! A [`Stream`] keeps [`Array`]s on the device between asynchronous calls:
//!
//! ```
//! use inbounds::{Device, Mode};
//!
//! let stream = Device::from_env()?.stream()?;
//! let rows = stream.upload([2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let filter = stream.upload([2], &[1.0, -1.0])?;
//! let slopes = stream.convolve(&rows, &filter, Mode::Valid)?;
//! assert_eq!(stream.download(&slopes)?, [1.0; 4]);
//! # Ok::<(), inbounds::Error>(())
//! ```

#![cfg_attr(target_os = "cuda", no_std)]
#![cfg(not(target_os = "cuda"))]
// What only the operations use is then left over.
#![cfg_attr(all(feature = "runtime-only", not(feature = "ops")), allow(dead_code, unused_imports))]

// Each layer imports only from those below it here.
#[cfg(any(feature = "ops", not(feature = "runtime-only")))]
mod ops;

#[cfg(feature = "foreign")]
#[doc(hidden)]
pub mod foreign;

mod array;

mod runtime;

mod driver;

mod common;

/// `#[kernel]` asks for it. The kernels of this crate are for the CPU alone.
#[cfg(any(feature = "ops", not(feature = "runtime-only")))]
static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;

pub use array::{
    Argument, Arguments, Array, FieldValue, FieldValues, RaggedArray, RecordArray, View, ViewMut,
};
pub use common::{Device, Error, Result};
pub use inbounds_kernels::{Complex, Element, Kernel, Record, Storable, bf16, f16};
#[cfg(any(feature = "ops", not(feature = "runtime-only")))]
pub use ops::*;
pub use runtime::{Counters, Stream};
