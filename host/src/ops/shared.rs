//! What more than one operation needs.

use crate::common::{Device, LaunchOptions, Result, block_count};
use crate::runtime::Stream;
use inbounds_kernels::tuning::Divisor;

/// For a launch that follows another of the same call.
pub(super) const CHAINED: LaunchOptions =
    LaunchOptions { is_chained: true, is_brief: false, has_brief_blocks: false, explain: None };

/// For the functions on slices, each of which uploads, runs and downloads.
pub(super) fn default_stream() -> Result<Stream> {
    Device::from_env()?.stream()
}

/// Whether the stream is the CPU's, for which an operation may have kernels of its own. The checking device
/// is there to run the GPU's kernels, by the GPU's plans.
pub(super) fn has_own_kernels(stream: &Stream) -> bool {
    stream.device() == Device::cpu()
}

/// A factor of a launch's blocks. Zero, with which nothing is launched, stands as one.
pub(super) fn divisor(count: usize) -> Result<Divisor> {
    Ok(Divisor::new(block_count(&[count.max(1)])?).expect("a count of blocks is below 2^31"))
}

/// Of a temporary array. One that is too large to count cannot be allocated either.
pub(super) fn bytes_of<T>(shape: &[usize]) -> usize {
    shape.iter().fold(size_of::<T>(), |bytes, &len| bytes.saturating_mul(len))
}
