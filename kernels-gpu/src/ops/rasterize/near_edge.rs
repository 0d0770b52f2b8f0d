//! Exact coverage in 32-bit integers, for triangles that are not huge.

use super::Scene;
use super::triangle::{SUBPIXEL_BITS, Triangle};
use bytemuck::{Pod, Zeroable};
use core::hint::select_unpredictable;
use core::ops::Range;
use inbounds_kernels::prelude::*;

/// A step is below 2^23, so this many of them cannot bring a value back from [`SATURATED`].
pub const MAX_STEPS: usize = 127;
const SATURATED: i32 = 1 << 30;

/// Covers the samples where `value + steps · [column, row]`, from some origin, is not negative.
#[derive(Clone, Copy)]
pub struct NearEdge {
    pub steps: [i32; 2],
    pub value: i32,
}

#[inline_all]
impl NearEdge {
    /// The edges of a near triangle, and twice its area. `IS_SMALL` saves the products in 64 bits,
    /// where every vertex is within [`MAX_STEPS`] pixels of the others and of `origin`.
    pub fn of<const IS_SMALL: bool>(
        triangle: Triangle,
        scene: Scene,
        origin: [i32; 2],
    ) -> ([Self; 3], i64) {
        let mut points = [[0; 2]; 3];
        for corner in 0..3 {
            for axis in 0..2 {
                points[corner][axis] = triangle.0[corner][axis] - (origin[axis] << SUBPIXEL_BITS);
            }
        }
        let [a, b, c] = points;
        let area = cross([b[0] - a[0], b[1] - a[1]], [c[0] - a[0], c[1] - a[1]]);
        let area = if IS_SMALL { (area as i32).into() } else { area };
        let [b, c] = [select(area > 0, b, c), select(area > 0, c, b)];
        let open = scene.has_open_edges;
        (
            [
                Self::new::<IS_SMALL>(a, b, open),
                Self::new::<IS_SMALL>(b, c, open),
                Self::new::<IS_SMALL>(c, a, open),
            ],
            area.abs(),
        )
    }

    fn new<const IS_SMALL: bool>(from: [i32; 2], to: [i32; 2], has_open_edges: i32) -> Self {
        let steps = [from[1] - to[1], to[0] - from[0]];
        let is_top_left = steps[0] + i32::from(steps[1] > 0) > 0;
        let scaled = cross(from, to) - i64::from(has_open_edges & i32::from(!is_top_left));
        // Samples are whole pixels apart, so the bits that this drops never decide.
        let value = if IS_SMALL {
            scaled as i32 >> SUBPIXEL_BITS
        } else {
            (scaled >> SUBPIXEL_BITS).clamp((-SATURATED).into(), SATURATED.into()) as i32
        };
        Self { steps, value }
    }

    /// Whether it covers any sample from the origin to `last`.
    pub fn reaches(self, last: [i32; 2]) -> bool {
        self.value + self.steps[0].max(0) * last[0] + self.steps[1].max(0) * last[1] >= 0
    }

    /// A horizontal edge, which the triangle's bounds stand for, then covers everything.
    pub fn for_rows(self) -> RowEdge {
        let [across, down] = self.steps;
        let value = select_unpredictable(across == 0, SATURATED, self.value);
        RowEdge { across, down, value, reciprocal: 1.0 / across.abs().max(1) as f32 }
    }
}

/// A [`NearEdge`] that is ready to clip whole rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RowEdge {
    across: i32,
    down: i32,
    value: i32,
    reciprocal: f32,
}

impl RowEdge {
    /// The part of `columns` that it covers in `row`.
    #[inline(always)]
    pub fn clip(self, columns: Range<i32>, row: i32) -> Range<i32> {
        /// Added to a small float, it leaves the nearest integer in the last bits.
        const ROUND: f32 = (3 << 22) as f32;
        const LIMIT: f32 = MAX_STEPS as f32;
        let (across, value) = (self.across, self.value + self.down * row);
        #[allow(
            clippy::manual_clamp,
            reason = "`clamp` takes twice the instructions, to keep a NaN"
        )]
        let estimate = (value as f32 * self.reciprocal).max(-LIMIT).min(LIMIT);
        let nearest = (estimate + ROUND).to_bits() as i32 - ROUND.to_bits() as i32;
        let floor = nearest + ((value - nearest * across.abs()) >> 31);
        select_unpredictable(across > 0, columns.start.max(-floor), columns.start)
            ..select_unpredictable(across > 0, columns.end, columns.end.min(floor + 1))
    }
}

#[inline(always)]
fn cross(one: [i32; 2], other: [i32; 2]) -> i64 {
    i64::from(one[0]) * i64::from(other[1]) - i64::from(one[1]) * i64::from(other[0])
}

#[inline(always)]
pub fn select<T: Copy>(is_first: bool, one: [T; 2], other: [T; 2]) -> [T; 2] {
    [
        select_unpredictable(is_first, one[0], other[0]),
        select_unpredictable(is_first, one[1], other[1]),
    ]
}
