//! Triangles that cross the camera plane.
//!
//! An edge from a vertex in front to one behind is seen as a ray, and is cut at a point very far along it. That
//! point depends on the edge alone, so the cut mesh has no cracks. A triangle leaves one piece or two, which
//! are drawn like any others.

use super::Scene;
use super::depth::{Linear, Nearness, RowStarts, plane_of};
use super::index::Corners;
use super::triangle::{BEHIND, Triangle, Vertex, snap};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{from_fn, opaque};

/// How far along a ray it is cut, in pixels.
const FAR: f64 = (1u128 << 120) as f64;

/// The x, y, z and w of three vertices, as they were given.
#[derive(Clone, Copy)]
pub struct Points(pub [[f32; 4]; 3]);

#[inline_all]
impl Points {
    /// `given` is one view's homogeneous vertices.
    pub fn of(given: Input<f32, 2>, corners: Corners) -> Self {
        Self(from_fn(|corner| {
            let point = given.at(corners[corner]).window(0, [4]);
            from_fn(|axis| point.read(axis))
        }))
    }

    /// The weight of one vertex over the pixels, before it is scaled.
    pub fn weight(self, corner: usize) -> Linear {
        let [one, other] = [self.0[(corner + 1) % 3], self.0[(corner + 2) % 3]];
        let cross = |i: usize, j: usize| {
            Real::mul_add(one[i].into(), other[j].into(), -f64::from(one[j]) * f64::from(other[i]))
        };
        Linear { across: cross(1, 3), down: cross(3, 0), constant: cross(0, 1) }
    }

    /// The sum of those weights times each z, and that with each w, which is the same at every pixel.
    pub fn weighted_z_and_w(mut self) -> (Linear, f64) {
        let (mut z, mut w) = (Linear { across: 0.0, down: 0.0, constant: 0.0 }, 0.0);
        // Unrolled, it would take too many registers.
        for _ in 0..opaque(3) {
            let (weight, [first, second, third]) = (self.weight(0), self.0);
            z = weight.times_plus(first[2].into(), z);
            w = Real::mul_add(first[3].into(), weight.constant, w);
            self.0 = [second, third, first];
        }
        (z, w)
    }
}

/// A triangle that [crosses](Triangle::is_crossing), turned so that its first vertex is in front and its
/// last behind.
#[derive(Clone, Copy)]
pub struct Crossing {
    snapped: Triangle,
    points: Points,
}

#[inline_all]
impl Crossing {
    pub fn new(
        given: Input<f32, 2>,
        mut corners: Corners,
        Triangle(mut snapped): Triangle,
    ) -> Self {
        while (snapped[0][3] | !snapped[2][3]) & BEHIND != 0 {
            snapped = [snapped[1], snapped[2], snapped[0]];
            corners = [corners[1], corners[2], corners[0], 0];
        }
        Self { snapped: Triangle(snapped), points: Points::of(given, corners) }
    }

    fn has_two_in_front(self) -> bool {
        self.snapped.0[1][3] & BEHIND == 0
    }

    /// The two ends of the edge that crosses after the second vertex, or at it.
    fn middle_edge(self) -> [[f32; 4]; 2] {
        let [a, b, c] = self.points.0;
        let pick = |one: [f32; 4], other: [f32; 4]| {
            from_fn(|i| if self.has_two_in_front() { one[i] } else { other[i] })
        };
        [pick(b, a), pick(c, b)]
    }

    /// The second piece is empty where only one vertex is in front.
    pub fn piece(self, is_second: bool) -> Triangle {
        let ([a, b, _], [first, _, last]) = (self.snapped.0, self.points.0);
        let (middle, end) = (far_point(self.middle_edge()), far_point([first, last]));
        let second = if self.has_two_in_front() { b } else { a };
        Triangle([a, middle, from_fn(|i| if is_second { second[i] } else { end[i] })])
    }

    /// That of both pieces. A flat one has the mean depth of the vertices in front.
    pub fn plane(self, scene: Scene) -> (RowStarts, Nearness) {
        let (points, [one, other, _]) = (self.points, self.snapped.depths());
        let other = if self.has_two_in_front() { other } else { one };
        let rises =
            [at_infinity(self.middle_edge(), 2), at_infinity([points.0[0], points.0[2]], 2)];
        let range = if scene.is_flat == 0 {
            [
                if rises[0].min(rises[1]) < 0.0 { f32::MIN } else { one.min(other) },
                if rises[0].max(rises[1]) > 0.0 { f32::MAX } else { one.max(other) },
            ]
        } else {
            [((f64::from(one) + f64::from(other)) * 0.5) as f32; 2]
        };
        let (z, w) = points.weighted_z_and_w();
        plane_of(z, 1.0 / w, range, scene)
    }
}

/// A coordinate of the point at which an edge has a w of zero.
#[inline(always)]
fn at_infinity([front, behind]: [[f32; 4]; 2], axis: usize) -> f64 {
    let ratio = f64::from(behind[3]) / f64::from(front[3]);
    Real::mul_add(-ratio, front[axis].into(), behind[axis].into())
}

#[inline_all]
fn far_point(edge: [[f32; 4]; 2]) -> Vertex {
    let [x, y] = [at_infinity(edge, 0), at_infinity(edge, 1)];
    // An edge through the camera itself has no direction, and ends where it starts.
    let scale = FAR / x.abs().max(y.abs()).max(1.0 / (FAR * FAR * FAR));
    let along = |axis: usize, direction: f64| {
        let far = Real::mul_add(direction, scale, (edge[0][axis] / edge[0][3]).into());
        snap((far as f32).clamp(f32::MIN, f32::MAX))
    };
    [along(0, x), along(1, y), 0, 0]
}
