//! One-line calls on slices. Each uploads to [`Device::from_env`], runs, and downloads.

use crate::array::ensure_fills;
use crate::ops::convolve::{HostRows, Options, filter_in_pieces};
use crate::transfer::try_zeros;
use crate::{
    Array, Convolution, Convolution1d, CostVolume, Device, Element, Float, Rasterization, Result,
    Sample, Stream, VertexIndex,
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

/// One rasterised image, row by row. The fields are those of [`RasterArrays`](crate::RasterArrays).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`RasterArrays` describes them")]
pub struct Raster {
    pub triangle: Vec<i32>,
    pub depth: Vec<f32>,
    pub mask: Vec<u8>,
    pub barycentrics: Option<Vec<f32>>,
}

/// [`Stream::rasterize`] on slices, for one view in which every triangle is visible.
///
/// ```
/// let vertices = [[0.0, 0.0, 1.0], [3.0, 0.0, 4.0], [0.0, 3.0, 1.0]];
/// let image = inbounds::rasterize(&vertices, &[[0, 1, 2]], [2, 3])?;
/// assert_eq!(image.triangle, [0, 0, 0, 0, 0, -1]);
/// assert_eq!(image.depth, [1.0, 2.0, 3.0, 1.0, 2.0, f32::INFINITY]);
/// # Ok::<(), inbounds::Error>(())
/// ```
pub fn rasterize<I: VertexIndex>(
    vertices: &[[f32; 3]],
    triangles: &[[I; 3]],
    how: impl Into<Rasterization>,
) -> Result<Raster> {
    let stream = default_stream()?;
    let vertices = stream.upload([1, vertices.len(), 3], vertices.as_flattened())?;
    let triangles = stream.upload([triangles.len(), 3], triangles.as_flattened())?;
    let images = stream.rasterize(&vertices, &triangles, None, how)?;
    Ok(Raster {
        triangle: stream.download(&images.triangle)?,
        depth: stream.download(&images.depth)?,
        mask: stream.download(&images.mask)?,
        barycentrics: images.barycentrics.map(|weights| stream.download(&weights)).transpose()?,
    })
}

/// [`Stream::zbuffertri`] on row-major slices, for one view: `s2d` is `[3, V]` and `tri` is `[3, T]`.
pub fn zbuffertri<I: VertexIndex>(
    s2d: &[f32],
    tri: &[I],
    visible: &[u8],
    img_size: usize,
) -> Result<(Vec<i32>, Vec<f32>)> {
    let stream = default_stream()?;
    let s2d = upload(&stream, "s2d", s2d, [1, 3, s2d.len() / 3])?;
    let tri = upload(&stream, "tri", tri, [3, tri.len() / 3])?;
    let visible = stream.upload([1, visible.len()], visible)?;
    let (triangle, mask) = stream.zbuffertri(&s2d, &tri, &visible, img_size)?;
    Ok((stream.download(&triangle)?, stream.download(&mask)?))
}
