//! The functions on slices.

use super::mesh::VertexIndex;
use super::options::Rasterization;
use crate::array::upload_named as upload;
use crate::common::Result;
use crate::ops::shared::default_stream;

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

/// [`Stream::rasterize`](crate::Stream::rasterize) on slices, for one view in which every triangle is visible.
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

/// [`Stream::zbuffertri`](crate::Stream::zbuffertri) on row-major slices, for one view: `s2d` is `[3, V]` and `tri` is `[3, T]`.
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
