//! The triangle z-buffer.

mod mesh;
mod options;
mod plan;
mod run;

pub use mesh::VertexIndex;
pub use options::{Depth, Nearest, Rasterization};

use crate::error::ensure_shape;
use crate::layout::Layout;
use crate::{Array, Element, Error, Result, Stream, View, ViewMut};
use mesh::Mesh;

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
    triangle: ViewMut<'a, i32, 3>,
    depth: Option<ViewMut<'a, f32, 3>>,
    mask: Option<ViewMut<'a, u8, 3>>,
    barycentrics: Option<ViewMut<'a, f32, 4>>,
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
}

impl Stream {
    /// The nearest triangle at each pixel of each view, with its depth and the mask.
    ///
    /// `vertices` has shape `[B, V, 3]` and holds x, y and z. The pixel in row r and column c is sampled
    /// at x = c, y = r. `triangles` has shape `[T, 3]`. `visible` has shape `[B, T]`, and hides a triangle
    /// with a 0. Either B may be 1 where the other is not.
    ///
    /// Coverage is exact, once x and y are snapped to 1/256 of a pixel: a sample on a shared edge
    /// belongs to one triangle, by the top-left rule. Of two equal depths the lower triangle wins. A
    /// triangle with no area, or with a vertex that is not finite, draws nothing.
    ///
    /// A bad index in a visible triangle is an [`Error::VertexOutOfRange`] from the next wait or download.
    pub fn rasterize<'a, I: VertexIndex>(
        &self,
        vertices: impl Into<View<'a, f32, 3>>,
        triangles: impl Into<View<'a, I, 2>>,
        visible: Option<View<'a, u8, 2>>,
        how: impl Into<Rasterization>,
    ) -> Result<RasterArrays> {
        let (mesh, how) =
            (Mesh::new(self, vertices.into(), triangles.into(), visible)?, how.into());
        let shape @ [views, height, width] = how.image_shape(mesh.views())?;
        let mut all = RasterArrays {
            triangle: self.unwritten(shape)?,
            depth: self.unwritten(shape)?,
            mask: self.unwritten(shape)?,
            barycentrics: how
                .has_barycentrics
                .then(|| self.unwritten([views, height, width, 3]))
                .transpose()?,
        };
        let mut images =
            RasterViews::new(&mut all.triangle).depth(&mut all.depth).mask(&mut all.mask);
        images.barycentrics = all.barycentrics.as_mut().map(Array::view_mut);
        self.draw(mesh, how, images)?;
        Ok(all)
    }

    /// [`rasterize`](Self::rasterize) into given arrays.
    pub fn rasterize_into<'a, I: VertexIndex>(
        &self,
        vertices: impl Into<View<'a, f32, 3>>,
        triangles: impl Into<View<'a, I, 2>>,
        visible: Option<View<'a, u8, 2>>,
        how: impl Into<Rasterization>,
        images: RasterViews<'_>,
    ) -> Result<()> {
        self.draw(Mesh::new(self, vertices.into(), triangles.into(), visible)?, how.into(), images)
    }

    /// The z-buffer of 3-D face models. It returns the triangle map and a mask of ones and zeros, each
    /// of shape `[B, img_size, img_size]`. It differs from [`rasterize`](Self::rasterize) in these ways:
    ///
    /// - `s2d` has shape `[B, 3, V]` and holds row, column and z. `tri` has shape `[3, T]`.
    /// - Depth is flat, and larger is nearer. A sample on any edge is inside.
    /// - A triangle is dropped unless all its rows and columns lie strictly between -1 and `img_size`.
    /// - The last triangle is a dummy, whose indices are not read. Background pixels hold its index.
    pub fn zbuffertri<'a, I: VertexIndex>(
        &self,
        s2d: impl Into<View<'a, f32, 3>>,
        tri: impl Into<View<'a, I, 2>>,
        visible: impl Into<View<'a, u8, 2>>,
        img_size: usize,
    ) -> Result<(Array<i32, 3>, Array<f32, 3>)> {
        let (s2d, tri, visible) = (s2d.into(), tri.into(), visible.into());
        let views = Mesh::of_face_model(self, s2d, tri, visible)?.views();
        let shape = Rasterization::new([img_size; 2]).image_shape(views)?;
        let (mut triangle, mut mask) = (self.unwritten(shape)?, self.unwritten(shape)?);
        self.zbuffertri_into(s2d, tri, visible, img_size, &mut triangle, &mut mask)?;
        Ok((triangle, mask))
    }

    /// [`zbuffertri`](Self::zbuffertri) into given arrays.
    pub fn zbuffertri_into<'a, I: VertexIndex>(
        &self,
        s2d: impl Into<View<'a, f32, 3>>,
        tri: impl Into<View<'a, I, 2>>,
        visible: impl Into<View<'a, u8, 2>>,
        img_size: usize,
        triangle: impl Into<ViewMut<'a, i32, 3>>,
        mask: impl Into<ViewMut<'a, f32, 3>>,
    ) -> Result<()> {
        let mesh = Mesh::of_face_model(self, s2d.into(), tri.into(), visible.into())?;
        let how = Rasterization::new([img_size; 2]).depth(Depth::Flat).nearest(Nearest::Max);
        self.draw(mesh, how, RasterViews::new(triangle).depth(mask))
    }

    fn draw<I: VertexIndex>(
        &self,
        mesh: Mesh<I>,
        how: Rasterization,
        images: RasterViews,
    ) -> Result<()> {
        let shape @ [views, height, width] = how.image_shape(mesh.views())?;
        self.ensure_fits("triangle", Some(&images.triangle), shape)?;
        self.ensure_fits(
            if mesh.is_face_model { "mask" } else { "depth" },
            images.depth.as_ref(),
            shape,
        )?;
        self.ensure_fits("mask", images.mask.as_ref(), shape)?;
        self.ensure_fits("barycentrics", images.barycentrics.as_ref(), [views, height, width, 3])?;
        if how.has_barycentrics && images.barycentrics.is_none() {
            return Err(Error::invalid(
                "images",
                "has no view for the barycentrics that `how` asks for",
            ));
        }
        run::rasterize(self, mesh, how, images)
    }

    fn ensure_fits<T: Element, const N: usize>(
        &self,
        name: &'static str,
        image: Option<&ViewMut<T, N>>,
        shape: [usize; N],
    ) -> Result<()> {
        image.map_or(Ok(()), |image| {
            ensure_shape((name, image.shape()), ("the result", shape))?;
            let Layout { strides, .. } = image.view.layout;
            if let Some(axis) = (1..3).find(|&axis| {
                shape[axis] > 1 && i32::try_from(strides[axis] * size_of::<T>() as isize).is_err()
            }) {
                let what = format!("the stride in bytes of axis {axis} of `{name}`");
                return Err(Error::TooLarge { what, limit: i32::MAX as u64 });
            }
            self.queue.ensure_is_local(name, image.view.buffer)
        })
    }
}
