//! How a mesh is rasterised, and the limits.

use crate::common::{Error, Result};
use inbounds_kernels::ops::rasterize::MAX_SIDE;

/// The depth within a triangle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Depth {
    /// Linear on the screen, between the vertices' `z`.
    #[default]
    Interpolated,
    /// The mean of the three `z`.
    Flat,
}

/// Which depth hides the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Nearest {
    /// The smaller one. The background is at plus infinity.
    #[default]
    Min,
    /// The larger one. The background is at minus infinity.
    Max,
}

/// The parameters of [`Stream::rasterize`](crate::Stream::rasterize). A bare `[height, width]`
/// stands for the defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Rasterization {
    pub(super) size: [usize; 2],
    pub(super) depth: Depth,
    pub(super) nearest: Nearest,
    pub(super) has_barycentrics: bool,
}

impl Rasterization {
    /// Images of `[height, width]`, each at most 32,768.
    pub fn new(size: [usize; 2]) -> Self {
        Self { size, depth: Depth::default(), nearest: Nearest::default(), has_barycentrics: false }
    }

    /// Sets the depth within a triangle.
    pub fn depth(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }

    /// Sets which depth hides the other.
    pub fn nearest(self, nearest: Nearest) -> Self {
        Self { nearest, ..self }
    }

    /// Sets whether the weights of each pixel's vertices are returned too.
    pub fn barycentrics(self, has_barycentrics: bool) -> Self {
        Self { has_barycentrics, ..self }
    }

    /// Those of `zbuffertri`.
    pub(super) fn of_face_model(side: usize) -> Self {
        Self::new([side; 2]).depth(Depth::Flat).nearest(Nearest::Max)
    }

    pub(super) fn image_shape(self, views: usize) -> Result<[usize; 3]> {
        let [height, width] = self.size;
        if height.max(width) > MAX_SIDE {
            let what = format!("a side of an image of {height} x {width}");
            return Err(Error::TooLarge { what, limit: MAX_SIDE as u64 });
        }
        Ok([views, height, width])
    }
}

impl From<[usize; 2]> for Rasterization {
    fn from(size: [usize; 2]) -> Self {
        Self::new(size)
    }
}
