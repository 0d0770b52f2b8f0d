//! GPU kernels in safe Rust that cannot corrupt memory: 1-D convolution, a triangle z-buffer, depth
//! masks and the correlation layer of optical-flow networks.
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

mod array;
mod buffer;
mod cpu;
mod device;
mod driver;
mod error;
#[doc(hidden)]
pub mod foreign;
mod launch;
mod layout;
#[cfg(feature = "ndarray")]
mod ndarray;
mod ops;
mod outcome;
mod ptx;
mod queue;
mod ragged;
mod records;
pub mod reference;
mod slices;
mod stream;
mod transfer;

pub use array::{Array, View, ViewMut};
pub use device::Device;
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use inbounds_kernels::{Complex, Element, Kernel, Record};
pub use launch::{Argument, Arguments};
pub use ops::{
    Boundary, Convolution, Convolution1d, CostVolume, Depth, Float, Method, Mode, Nearest,
    PreparedFilter, RasterArrays, RasterViews, Rasterization, Sample, StreamingFilter, Taps,
    VertexIndex,
};
pub use ragged::RaggedArray;
pub use records::{FieldValue, FieldValues, RecordArray};
pub use slices::{
    Raster, convolve, convolve1d, correlate, correlate1d, cost_volume, cost_volume_backward,
    depth_mask, rasterize, zbuffertri,
};
pub use stream::{Counters, Stream};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock of this crate guards anything that a panic could leave half-changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
