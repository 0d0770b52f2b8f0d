//! The operations. A call validates its arguments into a plan, which is plain data, and launches it.

pub(crate) mod convolve;
mod cost_volume;
mod depth_mask;
mod rasterize;

pub use convolve::{
    Boundary, Convolution, Convolution1d, Method, Mode, PreparedFilter, Sample, StreamingFilter,
    Taps,
};
pub use cost_volume::{CostVolume, Float};
pub use rasterize::{Depth, Nearest, RasterArrays, RasterViews, Rasterization, VertexIndex};

use crate::Result;
use crate::launch::block_count;
use inbounds_kernels::ops::divisor::Divisor;

/// A factor of a launch's blocks. Zero, with which nothing is launched, stands as one.
fn divisor(count: usize) -> Result<Divisor> {
    Ok(Divisor::new(block_count(&[count.max(1)])?).expect("a count of blocks is below 2^31"))
}
