//! The functions on slices.

use super::float::Float;
use super::layer::CostVolume;
use crate::array::upload_named as upload;
use crate::common::Result;
use crate::ops::shared::default_stream;

/// [`Stream::cost_volume`](crate::Stream::cost_volume) on row-major slices of `shape`. The result's shape is
/// [`CostVolume::output_shape`].
pub fn cost_volume<T: Float>(
    a: &[T],
    b: &[T],
    shape: [usize; 4],
    layer: &CostVolume,
) -> Result<Vec<T>> {
    layer.output_shape(shape)?;
    let stream = default_stream()?;
    let (a, b) = (upload(&stream, "a", a, shape)?, upload(&stream, "b", b, shape)?);
    stream.download(&stream.cost_volume(&a, &b, layer)?)
}

/// [`Stream::cost_volume_backward`](crate::Stream::cost_volume_backward) on row-major slices, where `shape` is that of `a` and `b`.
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
