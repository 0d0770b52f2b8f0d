//! One-line calls on slices. Each uploads to [`Device::from_env`], runs, and downloads.

use crate::array::ensure_fills;
use crate::ops::convolve::{HostRows, Options, filter_in_pieces};
use crate::transfer::try_zeros;
use crate::{
    Array, Convolution, Convolution1d, CostVolume, Device, Element, Float, Result, Sample, Stream,
};

fn default_stream() -> Result<Stream> {
    Device::from_env()?.stream()
}

fn upload<T: Element, const N: usize>(
    stream: &Stream,
    argument: &'static str,
    values: &[T],
    shape: [usize; N],
) -> Result<Array<T, N>> {
    ensure_fills(argument, values, &shape)?;
    stream.upload(shape, values)
}

fn filter_slice<T: Sample>(
    is_convolution: bool,
    signal: &[T],
    filter: &[T],
    how: impl Options<T>,
) -> Result<Vec<T>> {
    how.axis_within(1)?;
    let (task, outputs) = how.task(is_convolution, signal.len(), filter.len())?;
    let mut output = try_zeros(outputs)?;
    let inputs = [signal, filter].map(|values| HostRows { values, shape: [1, values.len(), 1] });
    filter_in_pieces(Device::from_env()?, inputs, task, &mut output, [1, outputs, 1])?;
    Ok(output)
}

/// [`Stream::convolve`] on slices. A signal of any length passes through the device in pieces.
pub fn convolve<T: Sample>(
    signal: &[T],
    filter: &[T],
    how: impl Into<Convolution>,
) -> Result<Vec<T>> {
    filter_slice(true, signal, filter, how.into())
}

/// [`Stream::correlate`] on slices, in pieces.
pub fn correlate<T: Sample>(
    signal: &[T],
    filter: &[T],
    how: impl Into<Convolution>,
) -> Result<Vec<T>> {
    filter_slice(false, signal, filter, how.into())
}

/// [`Stream::convolve1d`] on slices, in pieces.
pub fn convolve1d<T: Sample>(
    signal: &[T],
    filter: &[T],
    how: impl Into<Convolution1d<T>>,
) -> Result<Vec<T>> {
    filter_slice(true, signal, filter, how.into())
}

/// [`Stream::correlate1d`] on slices, in pieces.
pub fn correlate1d<T: Sample>(
    signal: &[T],
    filter: &[T],
    how: impl Into<Convolution1d<T>>,
) -> Result<Vec<T>> {
    filter_slice(false, signal, filter, how.into())
}

/// [`Stream::depth_mask`] on a slice.
pub fn depth_mask(depth: &[f32]) -> Result<Vec<f32>> {
    let stream = default_stream()?;
    let mut values = stream.upload([depth.len()], depth)?;
    stream.depth_mask_in_place(&mut values)?;
    stream.download(&values)
}

/// [`Stream::cost_volume`] on row-major slices of `shape`. The result's shape is
/// [`CostVolume::output_shape`].
pub fn cost_volume<T: Float>(
    a: &[T],
    b: &[T],
    shape: [usize; 4],
    layer: &CostVolume,
) -> Result<Vec<T>> {
    let stream = default_stream()?;
    let (a, b) = (upload(&stream, "a", a, shape)?, upload(&stream, "b", b, shape)?);
    stream.download(&stream.cost_volume(&a, &b, layer)?)
}

/// [`Stream::cost_volume_backward`] on row-major slices, where `shape` is that of `a` and `b`.
pub fn cost_volume_backward<T: Float>(
    a: &[T],
    b: &[T],
    upstream: &[T],
    shape: [usize; 4],
    layer: &CostVolume,
) -> Result<(Vec<T>, Vec<T>)> {
    let stream = default_stream()?;
    let upstream = upload(&stream, "upstream", upstream, layer.output_shape(shape)?)?;
    let (a, b) = (upload(&stream, "a", a, shape)?, upload(&stream, "b", b, shape)?);
    let (of_a, of_b) = stream.cost_volume_backward(&a, &b, &upstream, layer)?;
    Ok((stream.download(&of_a)?, stream.download(&of_b)?))
}
