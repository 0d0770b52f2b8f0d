//! One-line calls on slices. Each uploads to [`Device::from_env`], runs, and downloads.

use crate::array::ensure_fills;
use crate::{Array, CostVolume, Device, Element, Float, Mode, Result, Stream};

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

fn upload_line(stream: &Stream, values: &[f32]) -> Result<Array<f32, 1>> {
    stream.upload([values.len()], values)
}

/// [`Stream::convolve`] on slices.
pub fn convolve(signal: &[f32], filter: &[f32], mode: Mode) -> Result<Vec<f32>> {
    let stream = default_stream()?;
    let (signal, filter) = (upload_line(&stream, signal)?, upload_line(&stream, filter)?);
    stream.download(&stream.convolve(&signal, &filter, mode)?)
}

/// [`Stream::correlate`] on slices.
pub fn correlate(signal: &[f32], filter: &[f32], mode: Mode) -> Result<Vec<f32>> {
    let stream = default_stream()?;
    let (signal, filter) = (upload_line(&stream, signal)?, upload_line(&stream, filter)?);
    stream.download(&stream.correlate(&signal, &filter, mode)?)
}

/// [`Stream::depth_mask`] on a slice.
pub fn depth_mask(depth: &[f32]) -> Result<Vec<f32>> {
    let stream = default_stream()?;
    let mut values = upload_line(&stream, depth)?;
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
