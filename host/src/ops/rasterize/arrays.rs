//! The methods on arrays.

use super::images::{RasterArrays, RasterViews};
use super::mesh::{Mesh, Triangles, VertexIndex};
use super::options::Rasterization;
use super::plan::Plan;
use super::run;
use crate::array::{Array, View, ViewMut};
use crate::common::Result;
use crate::runtime::Stream;

impl Stream {
    /// The nearest triangle at each pixel of each view, with its depth and the mask.
    ///
    /// `vertices` has shape `[B, V, 3]` and holds x, y and z. The pixel in row r and column c is sampled
    /// at x = c, y = r. `triangles` has shape `[T, 3]` or `[B, T, 3]`. `visible` has shape `[B, T]`, and hides
    /// a triangle with a 0. Any B may be 1 where another is not.
    ///
    /// Vertices of shape `[B, V, 4]` are homogeneous: (x, y, z, w) is seen at (x/w, y/w) with depth z/w. Only
    /// the part of a triangle with a positive w is drawn, and barycentrics are corrected for perspective.
    ///
    /// Coverage is exact, once x and y are snapped to 1/256 of a pixel: a sample on a shared edge
    /// belongs to one triangle, by the top-left rule. Of two equal depths the lower triangle wins. A
    /// triangle with no area, or with a vertex that is not finite, draws nothing.
    ///
    /// A bad index in a visible triangle is an [`VertexOutOfRange`](crate::Error::VertexOutOfRange) from the next wait or download.
    pub fn rasterize<'a, I: VertexIndex>(
        &self,
        vertices: impl Into<View<'a, f32, 3>>,
        triangles: impl Triangles<'a, I>,
        visible: Option<View<'a, u8, 2>>,
        how: impl Into<Rasterization>,
    ) -> Result<RasterArrays> {
        let (mesh, how) = (Mesh::new(self, vertices.into(), triangles, visible)?, how.into());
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
        triangles: impl Triangles<'a, I>,
        visible: Option<View<'a, u8, 2>>,
        how: impl Into<Rasterization>,
        images: RasterViews<'_>,
    ) -> Result<()> {
        self.draw(Mesh::new(self, vertices.into(), triangles, visible)?, how.into(), images)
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
        let mesh = Mesh::of_face_model(self, s2d.into(), tri.into(), visible.into())?;
        let how = Rasterization::of_face_model(img_size);
        let shape = how.image_shape(mesh.views())?;
        let (mut triangle, mut mask) = (self.unwritten(shape)?, self.unwritten(shape)?);
        self.draw(mesh, how, RasterViews::new(&mut triangle).depth(&mut mask))?;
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
        let how = Rasterization::of_face_model(img_size);
        self.draw(mesh, how, RasterViews::new(triangle).depth(mask))
    }

    fn draw<I: VertexIndex>(
        &self,
        mesh: Mesh<I>,
        how: Rasterization,
        images: RasterViews,
    ) -> Result<()> {
        let (vertices, triangles) = (mesh.vertices.shape()[1], mesh.triangles.shape()[1]);
        let plan = Plan::new(
            how.image_shape(mesh.views())?,
            vertices,
            triangles,
            mesh.has_own_triangles(),
        );
        run::rasterize(self, mesh, how, images, plan)
    }
}
