//! The results of a rasterisation.

use crate::array::{Array, ViewMut};
use crate::common::{Error, Result, ensure_shape};
use crate::runtime::Stream;
use inbounds_kernels::Element;

/// The results of [`Stream::rasterize`], each of shape `[B, height, width]`.
#[derive(Debug)]
#[non_exhaustive]
pub struct RasterArrays {
    /// The nearest triangle at each pixel, or -1.
    pub triangle: Array<i32, 3>,
    /// Its depth there, or the infinity that is farthest.
    pub depth: Array<f32, 3>,
    /// 1 where there is a triangle, else 0.
    pub mask: Array<u8, 3>,
    /// If asked for, the weights of its vertices on a last axis of 3, or zeros.
    pub barycentrics: Option<Array<f32, 4>>,
}

/// Where [`Stream::rasterize_into`] puts the fields of [`RasterArrays`]. One with no view is not
/// computed.
#[derive(Debug)]
#[must_use]
pub struct RasterViews<'a> {
    pub(super) triangle: ViewMut<'a, i32, 3>,
    pub(super) depth: Option<ViewMut<'a, f32, 3>>,
    pub(super) mask: Option<ViewMut<'a, u8, 3>>,
    pub(super) barycentrics: Option<ViewMut<'a, f32, 4>>,
}

impl<'a> RasterViews<'a> {
    /// Only the triangle map.
    pub fn new(triangle: impl Into<ViewMut<'a, i32, 3>>) -> Self {
        Self { triangle: triangle.into(), depth: None, mask: None, barycentrics: None }
    }

    /// Adds the depth.
    pub fn depth(self, depth: impl Into<ViewMut<'a, f32, 3>>) -> Self {
        Self { depth: Some(depth.into()), ..self }
    }

    /// Adds the mask.
    pub fn mask(self, mask: impl Into<ViewMut<'a, u8, 3>>) -> Self {
        Self { mask: Some(mask.into()), ..self }
    }

    /// Adds the barycentrics.
    pub fn barycentrics(self, barycentrics: impl Into<ViewMut<'a, f32, 4>>) -> Self {
        Self { barycentrics: Some(barycentrics.into()), ..self }
    }

    /// Fails unless the kernels can write images of `shape` here. `depth_name` is what errors call the depth.
    pub(super) fn ensure_fit(
        &self,
        stream: &Stream,
        shape: [usize; 3],
        depth_name: &'static str,
    ) -> Result<()> {
        let [views, height, width] = shape;
        ensure_fits(stream, "triangle", Some(&self.triangle), shape)?;
        ensure_fits(stream, depth_name, self.depth.as_ref(), shape)?;
        ensure_fits(stream, "mask", self.mask.as_ref(), shape)?;
        ensure_fits(stream, "barycentrics", self.barycentrics.as_ref(), [views, height, width, 3])
    }
}

fn ensure_fits<T: Element, const N: usize>(
    stream: &Stream,
    name: &'static str,
    image: Option<&ViewMut<T, N>>,
    shape: [usize; N],
) -> Result<()> {
    let Some(ViewMut { view, .. }) = image else { return Ok(()) };
    ensure_shape((name, view.shape()), ("the result", shape))?;
    if let Some(axis) = (1..3).find(|&axis| !view.layout.strided().has_short_stride::<T>(axis, 1)) {
        let what = format!("the stride in bytes of axis {axis} of `{name}`");
        return Err(Error::TooLarge { what, limit: i32::MAX as u64 });
    }
    stream.queue.ensure_is_local(name, view.buffer)
}
