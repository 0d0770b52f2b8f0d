//! The z-buffer and the depth mask.

use crate::Auto;
use inbounds::{
    Array, Depth, Element, Nearest, Raster, RasterArrays, RasterViews, Rasterization, Result,
    Stream, VertexIndex, View, ViewMut, reference,
};
use std::fmt::Debug;

fn indices<I: VertexIndex>() {
    implements!(I => Element);
    implements!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64 => VertexIndex);
}

fn options(nearest: Nearest) {
    implements!(Depth, Nearest, Rasterization => Auto + Copy + Debug + Eq);
    implements!(Depth, Nearest => Default);
    let _: [Depth; _] = [Depth::Interpolated, Depth::Flat];
    // Users may match this one exhaustively.
    let (Nearest::Min | Nearest::Max) = nearest;
    let _: [fn([usize; 2]) -> Rasterization; _] = [Rasterization::new, Rasterization::from];
    let _: fn(Rasterization, Depth) -> Rasterization = Rasterization::depth;
    let _: fn(Rasterization, Nearest) -> Rasterization = Rasterization::nearest;
    let _: fn(Rasterization, bool) -> Rasterization = Rasterization::barycentrics;
}

fn raster(raster: Raster) -> (Vec<i32>, Vec<f32>, Vec<u8>, Option<Vec<f32>>) {
    implements!(Raster => Auto + Clone + Debug + PartialEq);
    (raster.triangle, raster.depth, raster.mask, raster.barycentrics)
}

fn arrays(
    arrays: RasterArrays,
) -> (Array<i32, 3>, Array<f32, 3>, Array<u8, 3>, Option<Array<f32, 4>>) {
    implements!(RasterArrays => Auto + Debug);
    (arrays.triangle, arrays.depth, arrays.mask, arrays.barycentrics)
}

fn views<'a>(
    triangle: impl Into<ViewMut<'a, i32, 3>>,
    depth: impl Into<ViewMut<'a, f32, 3>>,
    mask: impl Into<ViewMut<'a, u8, 3>>,
    barycentrics: impl Into<ViewMut<'a, f32, 4>>,
) -> RasterViews<'a> {
    implements!(RasterViews<'a> => Auto + Debug);
    let views: RasterViews<'a> = RasterViews::new(triangle);
    let views: RasterViews<'a> = views.depth(depth);
    let views: RasterViews<'a> = views.mask(mask);
    views.barycentrics(barycentrics)
}

fn on_slices<I: VertexIndex, O: Into<Rasterization>>() {
    let _: fn(&[[f32; 3]], &[[I; 3]], O) -> Result<Raster> = inbounds::rasterize::<I>;
    let _: fn(&[f32], &[I], &[u8], usize) -> Result<(Vec<i32>, Vec<f32>)> =
        inbounds::zbuffertri::<I>;
    let _: fn(&[[f32; 3]], &[[i32; 3]], O) -> Result<Vec<(i32, f64)>> = reference::rasterize;
}

fn on_a_stream<'a, I: VertexIndex, V, F, S, O, Y, Z>()
where
    V: Into<View<'a, f32, 3>>,
    F: Into<View<'a, I, 2>>,
    S: Into<View<'a, u8, 2>>,
    O: Into<Rasterization>,
    Y: Into<ViewMut<'a, i32, 3>>,
    Z: Into<ViewMut<'a, f32, 3>>,
{
    let _: fn(&Stream, V, F, Option<View<'a, u8, 2>>, O) -> Result<RasterArrays> =
        Stream::rasterize::<I>;
    let _: fn(&Stream, V, F, Option<View<'a, u8, 2>>, O, RasterViews) -> Result<()> =
        Stream::rasterize_into::<I>;
    let _: fn(&Stream, V, F, S, usize) -> Result<(Array<i32, 3>, Array<f32, 3>)> =
        Stream::zbuffertri::<I>;
    let _: fn(&Stream, V, F, S, usize, Y, Z) -> Result<()> = Stream::zbuffertri_into::<I>;
}

/// A new conversion could leave these calls ambiguous, which the generic ones above would not show.
fn inferred(stream: &Stream, vertices: &Array<f32, 3>, triangles: &Array<u32, 2>) -> Result<()> {
    stream.rasterize(vertices, triangles, None, [4, 4])?;
    stream.rasterize(vertices.view(), triangles.view(), None, Rasterization::new([4, 4]))?;
    inbounds::rasterize(&[[0.0; 3]], &[[0; 3]], [4, 4])?;
    Ok(())
}

fn depth_mask<'a, const N: usize, X: Into<View<'a, f32, N>>, Y: Into<ViewMut<'a, f32, N>>>() {
    let _: fn(&[f32]) -> Result<Vec<f32>> = inbounds::depth_mask;
    let _: fn(&[f32]) -> Vec<f64> = reference::depth_mask;
    let _: fn(&Stream, X) -> Result<Array<f32, N>> = Stream::depth_mask::<N>;
    let _: fn(&Stream, X, Y) -> Result<()> = Stream::depth_mask_into::<N>;
    let _: fn(&Stream, Y) -> Result<()> = Stream::depth_mask_in_place::<N>;
}
