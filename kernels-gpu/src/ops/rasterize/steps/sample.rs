//! The point of a triangle that a pixel sees, and its derivatives.
//!
//! A vertex (x, y, z, w) lies at the offset (x - column * w, y - row * w) from the pixel's ray. The weights are
//! those that mix the three offsets to zero. Nothing is divided by a vertex's w, so it may lie behind the camera.

use super::super::triangle::SUBPIXELS;
use super::tile::Shown;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Grid, Read, from_fn};

/// The x, y, z and w of three vertices.
pub type Points<T> = [[T; 4]; 3];

/// The types of the steps.
pub trait Number: Real + Into<f64> {
    /// A triangle's vertices, if each can be loaded at once.
    #[inline(always)]
    fn in_quads(_: Grid<Self, 2, Read>, _: Shown) -> Option<Points<Self>> {
        None
    }
}

impl Number for f64 {}

impl Number for f32 {
    #[inline_all]
    fn in_quads(vertices: Grid<f32, 2, Read>, shown: Shown) -> Option<Points<f32>> {
        vertices.has_quads_along(1).then(|| {
            from_fn(|corner| vertices.quads_along(1).place([shown[corner], 0]).read_or_zero())
        })
    }
}

/// Vertices of three coordinates have a w of 1.
#[inline_all]
pub fn points<T: Number>(vertices: Grid<T, 2, Read>, shown: Shown) -> Points<T> {
    let missing = T::from(if vertices.shape()[1] == 3 { 1.0 } else { 0.0 });
    let point = |vertex: i32| {
        let mut point = [T::zeroed(); 4];
        vertices.walk([vertex, 0], [None, Some(1)], 4, |i, place| point[i] = place.read_or_zero());
        [point[0], point[1], point[2], point[3] + missing]
    };
    T::in_quads(vertices, shown).unwrap_or_else(|| from_fn(|corner| point(shown[corner])))
}

#[inline(always)]
pub fn dot<T: Real>(one: [T; 3], other: [T; 3]) -> T {
    one[0].mul_add(other[0], one[1].mul_add(other[1], one[2] * other[2]))
}

#[inline(always)]
fn along<T: Real>(points: Points<T>, axis: usize) -> [T; 3] {
    [points[0][axis], points[1][axis], points[2][axis]]
}

#[inline_all]
fn offsets<T: Real>(points: Points<T>, pixel: [i32; 2]) -> [[T; 3]; 2] {
    from_fn(|axis| {
        let back = T::from(-pixel[axis] as f32);
        from_fn(|corner| back.mul_add(points[corner][3], points[corner][axis]))
    })
}

/// The weights before they are scaled. No product is fused, so an edge gives both its triangles one size.
#[inline_all]
fn areas<T: Real>([x, y]: [[T; 3]; 2]) -> [T; 3] {
    from_fn(|i| x[(i + 1) % 3] * y[(i + 2) % 3] - y[(i + 1) % 3] * x[(i + 2) % 3])
}

#[inline(always)]
fn least<T: Real>([a, b, c]: [T; 3]) -> T {
    a.min(b).min(c)
}

/// Values that are all positive inside the triangle and in front of the camera, and their rates across and down.
#[inline_all]
fn edges<T: Real>(points: Points<T>, pixel: [i32; 2]) -> [[T; 3]; 3] {
    let (offsets @ [x, y], w) = (offsets(points, pixel), along(points, 3));
    let all = [areas(offsets), areas([y, w]), areas([w, x])];
    let sign = T::from(1.0).copysign(dot(all[0], w));
    from_fn(|i| from_fn(|corner| all[i][corner] * sign))
}

/// For each step from the pixel, whether it ends strictly inside the triangle.
#[inline_all]
pub fn covers<T: Real, const N: usize>(
    points: Points<T>,
    pixel: [i32; 2],
    steps: [[i32; 2]; N],
) -> [bool; N] {
    let [own, slopes @ ..] = edges(points, pixel);
    from_fn(|i| {
        let stepped = |value: T, corner: usize, axis: usize| match steps[i][axis] {
            0 => value,
            step => value + T::from(step as f32) * slopes[axis][corner],
        };
        least(from_fn(|k| stepped(stepped(own[k], k, 0), k, 1))) > T::zeroed()
    })
}

/// Whether the pixel lies inside the triangle however that is snapped.
#[inline_all]
pub fn is_well_inside<T: Real>(points: Points<T>, pixel: [i32; 2]) -> bool {
    let [own, across, down] = edges(points, pixel);
    least(from_fn(|k| own[k] * T::from(SUBPIXELS as f32) - across[k].abs() - down[k].abs()))
        > T::zeroed()
}

#[derive(Clone, Copy)]
pub struct Sample<T> {
    pub weights: [T; 3],
    pub depth: T,
    pixel: [i32; 2],
    /// How the weights fall as the point's offset grows, along x and along y.
    rates: [[T; 3]; 2],
    /// How the depth rises with each weight, times the point's w.
    rises: [T; 3],
    /// Of the point's w.
    inverse: T,
}

#[inline_all]
impl<T: Real> Sample<T> {
    pub fn new(points: Points<T>, pixel: [i32; 2]) -> Self {
        let (offsets @ [x, y], z, w) = (offsets(points, pixel), along(points, 2), along(points, 3));
        let areas = areas(offsets);
        let scale = (areas[0] + areas[1] + areas[2]).recip();
        let mut weights = from_fn(|i| areas[i] * scale);
        let mut rates = [
            from_fn(|i| (y[(i + 1) % 3] - y[(i + 2) % 3]) * scale),
            from_fn(|i| (x[(i + 2) % 3] - x[(i + 1) % 3]) * scale),
        ];
        let is_finite = (weights[0] + weights[1] + weights[2]).is_finite();
        if !is_finite | (least(weights) < T::zeroed())
            && (!is_finite | is_sliver(rates, weights, w))
        {
            (weights, rates) = (on_the_rim(areas, w), [[T::zeroed(); 3]; 2]);
        }
        let inverse = Some(dot(weights, w).recip()).filter(|inverse| inverse.is_finite());
        let inverse = inverse.unwrap_or(T::zeroed());
        let depth = dot(weights, z) * inverse;
        let rises = from_fn(|i| (-depth).mul_add(w[i], z[i]));
        Self { weights, depth, pixel, rates, rises, inverse }
    }

    /// Of the depth, for each pixel across and down.
    pub fn slopes(self) -> [T; 2] {
        [dot(self.rises, self.rates[0]), dot(self.rises, self.rates[1])]
    }

    /// The gradient of the point's x, y, z and w, from those of the pixel's weights and depth.
    pub fn gradient(self, of_weights: [T; 3], of_depth: T) -> [T; 4] {
        let of_z = of_depth * self.inverse;
        let all = from_fn(|i| of_z.mul_add(self.rises[i], of_weights[i]));
        self.with_w([-dot(all, self.rates[0]), -dot(all, self.rates[1]), of_z])
    }

    /// The same, from those of the point's own column, row and depth.
    pub fn gradient_of_motion(self, on_screen: [T; 3]) -> [T; 4] {
        self.with_w(from_fn(|i| on_screen[i] * self.inverse))
    }

    /// To scale all four coordinates changes nothing.
    fn with_w(self, gradient @ [x, y, z]: [T; 3]) -> [T; 4] {
        let [column, row] = [T::from(self.pixel[0] as f32), T::from(self.pixel[1] as f32)];
        [x, y, z, -dot(gradient, [column, row, self.depth])]
    }
}

/// Whether it is thinner than a subpixel. It was drawn snapped, and its own weights may then be of any size.
#[inline_all]
fn is_sliver<T: Real>(rates: [[T; 3]; 2], weights: [T; 3], w: [T; 3]) -> bool {
    let steepest = -least(from_fn(|i| -(rates[0][i].abs() + rates[1][i].abs())));
    steepest * dot(weights, w).abs() > T::from(SUBPIXELS as f32)
}

/// The weights with none below zero. They are equal where the triangle has no area.
#[inline_all]
fn on_the_rim<T: Real>(areas: [T; 3], w: [T; 3]) -> [T; 3] {
    let sign = T::from(1.0).copysign(dot(areas, w));
    let kept: [T; 3] = from_fn(|i| (areas[i] * sign).max(T::zeroed()));
    let sum = kept[0] + kept[1] + kept[2];
    let scale = sum.recip();
    let is_usable = sum.is_finite() & scale.is_finite();
    from_fn(|i| if is_usable { kept[i] * scale } else { T::nearest(1.0 / 3.0) })
}
