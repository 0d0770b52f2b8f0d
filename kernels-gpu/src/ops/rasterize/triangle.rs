//! Snapped vertices, and the triangles between them.

use super::Scene;
use super::index::Corners;
use crate::hardware::truncate;
use crate::{Input, Quad};

/// `x` and `y` in pixels, on the grid of subpixels; `z`; and 1 if its triangles are not drawn.
pub type Vertex = Quad<f32>;
pub type Point = [f32; 2];

pub const SUBPIXEL_BITS: u32 = 8;
/// From here up, every `f32` is a whole number of subpixels.
const COARSE: f32 = (1 << (23 - SUBPIXEL_BITS)) as f32;
/// Within this many pixels of the origin, an edge's function fits an `i32` across a tile.
const NEAR: f32 = COARSE / 2.0;

/// The nearest subpixel, and the even one in a tie.
#[inline(always)]
pub fn snap(position: f32) -> f32 {
    let size = position.abs();
    if size < COARSE { (size + COARSE - COARSE).copysign(position) } else { position }
}

/// Of a snapped position that is [`NEAR`]. The sum's last bits count them.
#[inline(always)]
pub fn subpixels(position: f32) -> i32 {
    const ZERO: f32 = COARSE + NEAR;
    (position + ZERO).to_bits() as i32 - ZERO.to_bits() as i32
}

/// The first and the last sample of a rectangle.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub first: [i32; 2],
    pub last: [i32; 2],
}

impl Bounds {
    #[inline(always)]
    pub fn size(self) -> [i32; 2] {
        [self.last[0] - self.first[0] + 1, self.last[1] - self.first[1] + 1]
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        (self.last[0] < self.first[0]) | (self.last[1] < self.first[1])
    }

    #[inline(always)]
    pub fn within(self, other: Self) -> Self {
        Self {
            first: [self.first[0].max(other.first[0]), self.first[1].max(other.first[1])],
            last: [self.last[0].min(other.last[0]), self.last[1].min(other.last[1])],
        }
    }
}

#[derive(Clone, Copy)]
pub struct Triangle([Vertex; 3]);

impl Triangle {
    #[inline(always)]
    pub fn load(
        scene: Scene,
        vertices: Input<Vertex, 1>,
        view: u32,
        [a, b, c, _]: Corners,
    ) -> Self {
        let [a, b, c] = [
            scene.place_of_vertex(view, a),
            scene.place_of_vertex(view, b),
            scene.place_of_vertex(view, c),
        ];
        Self([vertices.read(a), vertices.read(b), vertices.read(c)])
    }

    #[inline(always)]
    pub fn points(self) -> [Point; 3] {
        let [a, b, c] = self.0;
        [[a[0], a[1]], [b[0], b[1]], [c[0], c[1]]]
    }

    #[inline(always)]
    pub fn depths(self) -> [f32; 3] {
        [self.0[0][2], self.0[1][2], self.0[2][2]]
    }

    #[inline(always)]
    pub fn is_drawn(self) -> bool {
        self.0[0][3] + self.0[1][3] + self.0[2][3] == 0.0
    }

    /// The least and the greatest value of a coordinate.
    #[inline(always)]
    pub fn range(self, axis: usize) -> [f32; 2] {
        let [a, b, c] = [self.0[0][axis], self.0[1][axis], self.0[2][axis]];
        [a.min(b).min(c), a.max(b).max(c)]
    }

    #[inline(always)]
    pub fn is_near(self) -> bool {
        let [[left, right], [top, bottom]] = [self.range(0), self.range(1)];
        (left.min(top) > -NEAR) & (right.max(bottom) < NEAR)
    }

    /// Its width or its height, whichever is larger.
    #[inline(always)]
    pub fn extent(self) -> f32 {
        let [[left, right], [top, bottom]] = [self.range(0), self.range(1)];
        (right - left).max(bottom - top)
    }

    /// The samples of the image that it may cover. A horizontal edge excludes none of them.
    #[inline(always)]
    pub fn bounds(self, scene: Scene) -> Bounds {
        const SCALE: i32 = 1 << SUBPIXEL_BITS;
        let mut bounds = Bounds { first: [0; 2], last: [0; 2] };
        for axis in 0..2 {
            let ([low, high], size) = (self.range(axis), scene.size[axis]);
            let low = truncate(low.max(0.0).min(size) * SCALE as f32);
            let high = truncate(high.max(-1.0).min(size - 0.5) * SCALE as f32);
            bounds.first[axis] = (low + SCALE - 1) >> SUBPIXEL_BITS;
            bounds.last[axis] = (high - scene.has_open_edges as i32) >> SUBPIXEL_BITS;
        }
        bounds
    }
}
