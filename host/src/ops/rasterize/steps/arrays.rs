//! The methods on arrays.

use super::super::mesh::{Triangles, VertexIndex, ensure_points, ensure_triples};
use super::MeshFloat;
use super::launches::{Step, corners_of, ensure_within_limits};
use crate::array::{Array, View};
use crate::common::{Result, ensure_shape};
use crate::runtime::Stream;

impl<'a, T: MeshFloat> Step<'a, T> {
    /// For images of this many `channels`.
    fn checked<I: VertexIndex>(
        stream: &'a Stream,
        (name, values): (&'static str, View<'a, T, 3>),
        (triangles, map): (View<I, 3>, View<'a, i32, 3>),
        channels: usize,
    ) -> Result<Self> {
        ensure_triples(triangles)?;
        for (name, shape @ [lists, count, width]) in
            [(name, values.shape()), ("triangles", triangles.shape())]
        {
            let views = if lists == 1 { 1 } else { map.shape()[0] };
            ensure_shape(
                (name, shape),
                ("a list for each view of the map", [views, count, width]),
            )?;
        }
        let ([lists, count, _], vertices) = (triangles.shape(), values.shape()[1]);
        ensure_within_limits(map.shape(), [lists, count], [vertices, channels])?;
        let corners = corners_of(stream, triangles, vertices)?;
        Ok(Self { stream, map, corners, values, is_deterministic: false })
    }

    fn of_vertices<I: VertexIndex>(
        stream: &'a Stream,
        vertices: View<'a, T, 3>,
        shown: (View<I, 3>, View<'a, i32, 3>),
        channels: usize,
    ) -> Result<Self> {
        ensure_points(vertices.shape())?;
        Self::checked(stream, ("vertices", vertices), shown, channels)
    }

    fn of_attributes<I: VertexIndex>(
        stream: &'a Stream,
        attributes: View<'a, T, 3>,
        shown: (View<I, 3>, View<'a, i32, 3>),
    ) -> Result<Self> {
        Self::checked(stream, ("attributes", attributes), shown, attributes.shape()[2])
    }

    fn image_shape(&self, channels: usize) -> [usize; 4] {
        let [views, height, width] = self.map.shape();
        [views, height, width, channels]
    }

    fn image<'b>(
        &self,
        name: &'static str,
        image: View<'b, T, 4>,
        channels: usize,
    ) -> Result<View<'b, T, 4>> {
        ensure_shape((name, image.shape()), ("an image of the map", self.image_shape(channels)))?;
        Ok(image)
    }
}

impl Stream {
    /// The weights of the vertices that each pixel shows, of shape `[B, H, W, 3]`, and its depth.
    ///
    /// `triangle_map` has shape `[B, H, W]`, and comes from [`rasterize`](Self::rasterize) on these `vertices` and
    /// `triangles`. Their B may be 1. The vertices are not snapped here, so the results are smooth in them. The
    /// background gets zeros.
    ///
    /// A bad index, in the map or in a triangle that it shows, is an error from the next wait or download. That holds
    /// for [`interpolate`](Self::interpolate) and the backward passes too.
    pub fn barycentrics<'a, T: MeshFloat, I: VertexIndex>(
        &self,
        vertices: impl Into<View<'a, T, 3>>,
        triangles: impl Triangles<'a, I>,
        triangle_map: impl Into<View<'a, i32, 3>>,
    ) -> Result<(Array<T, 4>, Array<T, 3>)> {
        let shown = (triangles.into_lists_of_triangles(), triangle_map.into());
        let step = Step::of_vertices(self, vertices.into(), shown, 3)?;
        let (mut weights, mut depth) =
            (self.unwritten(step.image_shape(3))?, self.unwritten(step.map.shape())?);
        step.barycentrics(weights.view_mut(), depth.view_mut())?;
        Ok((weights, depth))
    }

    /// The gradient of the vertices, from those of the results of [`barycentrics`](Self::barycentrics). If it
    /// `is_deterministic` it repeats bit for bit, and takes longer.
    pub fn barycentrics_backward<'a, T: MeshFloat, I: VertexIndex>(
        &self,
        vertices: impl Into<View<'a, T, 3>>,
        triangles: impl Triangles<'a, I>,
        triangle_map: impl Into<View<'a, i32, 3>>,
        of_weights: impl Into<View<'a, T, 4>>,
        of_depth: Option<View<'a, T, 3>>,
        is_deterministic: bool,
    ) -> Result<Array<T, 3>> {
        let shown = (triangles.into_lists_of_triangles(), triangle_map.into());
        let step = Step { is_deterministic, ..Step::of_vertices(self, vertices.into(), shown, 3)? };
        let of_weights = step.image("of_weights", of_weights.into(), 3)?;
        if let Some(of_depth) = of_depth {
            ensure_shape(("of_depth", of_depth.shape()), ("`triangle_map`", step.map.shape()))?;
        }
        let mut gradient = self.unwritten(step.values.shape())?;
        step.barycentrics_backward(of_weights, of_depth, gradient.view_mut())?;
        Ok(gradient)
    }

    /// An image of shape `[B, H, W, C]`: the `attributes` of each pixel's vertices, mixed by its `weights`.
    ///
    /// `attributes` has shape `[B, V, C]` or `[1, V, C]`. `triangles` index them, and may differ from those that
    /// were drawn, as for texture coordinates. The background gets zeros.
    pub fn interpolate<'a, T: MeshFloat, I: VertexIndex>(
        &self,
        attributes: impl Into<View<'a, T, 3>>,
        triangles: impl Triangles<'a, I>,
        triangle_map: impl Into<View<'a, i32, 3>>,
        weights: impl Into<View<'a, T, 4>>,
    ) -> Result<Array<T, 4>> {
        let shown = (triangles.into_lists_of_triangles(), triangle_map.into());
        let step = Step::of_attributes(self, attributes.into(), shown)?;
        let weights = step.image("weights", weights.into(), 3)?;
        let mut image = self.unwritten(step.image_shape(step.values.shape()[2]))?;
        step.interpolate(weights, image.view_mut())?;
        Ok(image)
    }

    /// The gradients of the attributes and of the weights, given `upstream`, that of the result of
    /// [`interpolate`](Self::interpolate). The rest is as for [`barycentrics_backward`](Self::barycentrics_backward).
    pub fn interpolate_backward<'a, T: MeshFloat, I: VertexIndex>(
        &self,
        attributes: impl Into<View<'a, T, 3>>,
        triangles: impl Triangles<'a, I>,
        triangle_map: impl Into<View<'a, i32, 3>>,
        weights: impl Into<View<'a, T, 4>>,
        upstream: impl Into<View<'a, T, 4>>,
        is_deterministic: bool,
    ) -> Result<(Array<T, 3>, Array<T, 4>)> {
        let shown = (triangles.into_lists_of_triangles(), triangle_map.into());
        let step =
            Step { is_deterministic, ..Step::of_attributes(self, attributes.into(), shown)? };
        let shape = step.values.shape();
        let images = [
            step.image("weights", weights.into(), 3)?,
            step.image("upstream", upstream.into(), shape[2])?,
        ];
        let (mut of_attributes, mut of_weights) =
            (self.unwritten(shape)?, self.unwritten(step.image_shape(3))?);
        step.interpolate_backward(images, of_attributes.view_mut(), of_weights.view_mut())?;
        Ok((of_attributes, of_weights))
    }

    /// A copy of an `image` of shape `[B, H, W, C]`, for which the indices have been checked. The step's use is in its
    /// [backward pass](Self::with_edge_gradients_backward), which needs no call of this.
    pub fn with_edge_gradients<'a, T: MeshFloat, I: VertexIndex>(
        &self,
        image: impl Into<View<'a, T, 4>>,
        vertices: impl Into<View<'a, T, 3>>,
        triangles: impl Triangles<'a, I>,
        triangle_map: impl Into<View<'a, i32, 3>>,
    ) -> Result<Array<T, 4>> {
        let (image, shown) =
            (image.into(), (triangles.into_lists_of_triangles(), triangle_map.into()));
        let step = Step::of_vertices(self, vertices.into(), shown, image.shape()[3])?;
        let (image, mut copy) =
            (step.image("image", image, image.shape()[3])?, self.unwritten(image.shape())?);
        step.copy_image(image, copy.view_mut())?;
        Ok(copy)
    }

    /// The gradient of the vertices through the edges that hide something in the `image`, given `upstream`, the image's
    /// own gradient. Add it to that from [`barycentrics_backward`](Self::barycentrics_backward), whose other
    /// arguments it shares.
    pub fn with_edge_gradients_backward<'a, T: MeshFloat, I: VertexIndex>(
        &self,
        image: impl Into<View<'a, T, 4>>,
        vertices: impl Into<View<'a, T, 3>>,
        triangles: impl Triangles<'a, I>,
        triangle_map: impl Into<View<'a, i32, 3>>,
        upstream: impl Into<View<'a, T, 4>>,
        is_deterministic: bool,
    ) -> Result<Array<T, 3>> {
        let (image, shown) =
            (image.into(), (triangles.into_lists_of_triangles(), triangle_map.into()));
        let step = Step { is_deterministic, ..Step::of_vertices(self, vertices.into(), shown, 3)? };
        let channels = image.shape()[3];
        let images = [
            step.image("image", image, channels)?,
            step.image("upstream", upstream.into(), channels)?,
        ];
        let mut gradient = self.unwritten(step.values.shape())?;
        step.edge_gradients(images, gradient.view_mut())?;
        Ok(gradient)
    }
}
