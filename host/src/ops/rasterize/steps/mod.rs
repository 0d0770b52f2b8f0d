//! The differentiable steps, which start from a finished triangle map.

mod arrays;
#[cfg(feature = "foreign")]
pub mod declaration;
mod launches;

use inbounds_kernels::ops::rasterize::steps::Number;

/// The types of the differentiable steps of rendering: `f32` and `f64`.
pub trait MeshFloat: Number {}

impl MeshFloat for f32 {}
impl MeshFloat for f64 {}
