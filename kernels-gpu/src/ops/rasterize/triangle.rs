//! Snapped vertices, and the triangles between them.
//!
//! A snapped position is an `i32` that counts the `f32` on the grid of subpixels. Up to twice
//! [`MAX_SIDE`] pixels that is the number of subpixels itself, and beyond it keeps their order.

use super::Scene;
use core::hint::select_unpredictable;
use inbounds_kernels::prelude::*;

/// The snapped `x` and `y`, the bits of the depth, and flags. Those below `BEHIND` tell which sides of the
/// image a homogeneous vertex lies beyond.
pub type Vertex = Quad<i32>;

/// The flag of a vertex that is not in front of the camera, and so has no position.
pub const BEHIND: i32 = 16;
/// A vertex whose triangles are not drawn.
pub const UNDRAWN: Vertex = [0, 0, 0, 2 * BEHIND];

pub const SUBPIXEL_BITS: u32 = 8;
pub const SUBPIXELS: i32 = 1 << SUBPIXEL_BITS;
/// The longest side of an image. From here up, every `f32` is a whole number of subpixels.
pub const MAX_SIDE: usize = 1 << (23 - SUBPIXEL_BITS);
const COARSE: f32 = MAX_SIDE as f32;
const COARSE_SUBPIXELS: i32 = MAX_SIDE as i32 * SUBPIXELS;

/// To the nearest subpixel, and to the even one in a tie.
#[inline(always)]
pub fn snap(position: f32) -> i32 {
    let size = position.abs();
    // The sum's last bits count the subpixels.
    let (shifted, skipped) =
        if size < COARSE { (size + COARSE, 0) } else { (size, COARSE_SUBPIXELS) };
    let count = shifted.to_bits() as i32 - COARSE.to_bits() as i32 + skipped;
    if position < 0.0 { -count } else { count }
}

#[inline(always)]
fn pixels(snapped: i32) -> f32 {
    let coarse =
        f32::from_bits(snapped.unsigned_abs() + (COARSE.to_bits() - COARSE_SUBPIXELS as u32));
    let is_fine = snapped.abs() < COARSE_SUBPIXELS;
    select_unpredictable(
        is_fine,
        snapped as f32 / SUBPIXELS as f32,
        coarse.copysign(snapped as f32),
    )
}

/// The first and the last sample of a rectangle.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub first: [i32; 2],
    pub last: [i32; 2],
}

#[inline_all]
impl Bounds {
    pub fn size(self) -> [i32; 2] {
        [self.last[0] - self.first[0] + 1, self.last[1] - self.first[1] + 1]
    }

    pub fn is_empty(self) -> bool {
        (self.last[0] < self.first[0]) | (self.last[1] < self.first[1])
    }

    pub fn within(self, other: Self) -> Self {
        Self {
            first: [self.first[0].max(other.first[0]), self.first[1].max(other.first[1])],
            last: [self.last[0].min(other.last[0]), self.last[1].min(other.last[1])],
        }
    }
}

#[derive(Clone, Copy)]
pub struct Triangle(pub [Vertex; 3]);

#[inline_all]
impl Triangle {
    fn map_points<T>(self, convert: impl Fn(i32) -> T) -> [[T; 2]; 3] {
        let [a, b, c] = self.0;
        [
            [convert(a[0]), convert(a[1])],
            [convert(b[0]), convert(b[1])],
            [convert(c[0]), convert(c[1])],
        ]
    }

    pub fn in_pixels(self) -> [[f32; 2]; 3] {
        self.map_points(pixels)
    }

    /// `IS_NEAR` is faster, for a triangle that [`is_near`](Self::is_near).
    pub fn in_subpixels<const IS_NEAR: bool>(self) -> [[f64; 2]; 3] {
        self.map_points(|at| {
            if IS_NEAR { at.into() } else { f64::from(pixels(at)) * f64::from(SUBPIXELS) }
        })
    }

    pub fn depths(self) -> [f32; 3] {
        let [a, b, c] = self.0;
        [f32::from_bits(a[2] as u32), f32::from_bits(b[2] as u32), f32::from_bits(c[2] as u32)]
    }

    /// For one that lies in front of the camera. It is false for any other.
    pub fn may_cover(self, scene: Scene) -> bool {
        (self.0[0][3] | self.0[1][3] | self.0[2][3] < BEHIND) & !self.bounds(scene).is_empty()
    }

    /// Whether it crosses the camera plane, and may cover a sample.
    pub fn is_crossing(self) -> bool {
        let [a, b, c] = [self.0[0][3], self.0[1][3], self.0[2][3]];
        ((a | b | c) & -BEHIND == BEHIND) & (a & b & c == 0)
    }

    fn range(self, axis: usize) -> [i32; 2] {
        let [a, b, c] = [self.0[0][axis], self.0[1][axis], self.0[2][axis]];
        [a.min(b).min(c), a.max(b).max(c)]
    }

    /// Its width and its height, which are in subpixels if it [`is_near`](Self::is_near).
    fn extent(self) -> [i32; 2] {
        [self.range(0)[1] - self.range(0)[0], self.range(1)[1] - self.range(1)[0]]
    }

    /// Whether it spans less than this power of two of pixels.
    pub fn is_within(self, pixels: usize) -> bool {
        self.extent()[0] | self.extent()[1] < pixels as i32 * SUBPIXELS
    }

    /// For a triangle whose bounds are not empty: whether its positions all count subpixels.
    pub fn is_near(self) -> bool {
        self.is_within(MAX_SIDE)
    }

    /// The samples of the image that it may cover. A horizontal edge excludes none of them.
    pub fn bounds(self, scene: Scene) -> Bounds {
        let mut bounds = Bounds { first: [0; 2], last: [0; 2] };
        for axis in 0..2 {
            let [low, high] = self.range(axis);
            bounds.first[axis] = ((low + SUBPIXELS - 1) >> SUBPIXEL_BITS).max(0);
            bounds.last[axis] =
                ((high - scene.has_open_edges) >> SUBPIXEL_BITS).min(scene.size[axis] - 1);
        }
        bounds
    }
}
