//! How a mesh is rasterised, and the limits.

use crate::common::{Error, Result};
use inbounds_kernels::ops::rasterize::MAX_SIDE;

/// The depth within a triangle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Depth {
    /// Linear on the screen, between the vertices' depths.
    #[default]
    Interpolated,
    /// The mean depth of the vertices that are in front of the camera.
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
    /// As bits, for `Eq`.
    depth_range: [u32; 2],
}

impl Rasterization {
    /// Images of `[height, width]`, each at most 32,768.
    pub fn new(size: [usize; 2]) -> Self {
        Self {
            size,
            depth: Depth::default(),
            nearest: Nearest::default(),
            has_barycentrics: false,
            depth_range: [f32::NEG_INFINITY, f32::INFINITY].map(f32::to_bits),
        }
    }

    /// Sets the depth within a triangle.
    pub fn depth(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }

    /// Sets which depth hides the other.
    pub fn nearest(self, nearest: Nearest) -> Self {
        Self { nearest, ..self }
    }

    /// Draws only the samples whose depth is `near`, `far` or between them. Either may be the larger.
    pub fn depth_range(self, near: f32, far: f32) -> Self {
        Self { depth_range: [near, far].map(f32::to_bits), ..self }
    }

    /// Sets whether the weights of each pixel's vertices are returned too.
    pub fn barycentrics(self, has_barycentrics: bool) -> Self {
        Self { has_barycentrics, ..self }
    }

    /// Those of `zbuffertri`.
    pub(super) fn of_face_model(side: usize) -> Self {
        Self::new([side; 2]).depth(Depth::Flat).nearest(Nearest::Max)
    }

    #[cfg(feature = "foreign")]
    pub(super) fn with_size(self, size: [usize; 2]) -> Self {
        Self { size, ..self }
    }

    /// The factor that makes a nearer depth larger, and the least and the most such product that is drawn.
    pub(super) fn nearness(self) -> Result<(f32, [f32; 2])> {
        let [near, far] = self.depth_range.map(f32::from_bits);
        if near.is_nan() || far.is_nan() {
            return Err(Error::invalid(
                "depth_range",
                format!("is ({near}, {far}), but must be two numbers"),
            ));
        }
        let nearer = if self.nearest == Nearest::Max { 1.0 } else { -1.0 };
        let [one, other] = [near * nearer, far * nearer];
        Ok((nearer, [one.min(other), one.max(other)]))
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
