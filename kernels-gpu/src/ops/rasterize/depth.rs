//! Depth across a triangle, and the keys that order samples by it.
//!
//! Every operation here is rounded as IEEE 754 says, and none depends on who draws the sample. So both
//! devices give the same bits.

use super::Scene;
use super::triangle::{SUBPIXELS, Triangle};
use crate::Quad;
use crate::Real;

/// A row or a column as an `f64`. The GPU's own conversion is slower than this sum.
#[inline(always)]
pub fn widened(position: i32) -> f64 {
    const OFFSET: f64 = (1u64 << 52) as f64;
    f64::from_bits(OFFSET.to_bits() | u64::from(position as u32)) - OFFSET
}

/// `across * column + down * row + constant`.
#[derive(Clone, Copy)]
pub struct Linear {
    pub across: f64,
    pub down: f64,
    pub constant: f64,
}

impl Linear {
    /// The same function of pixels, where this one is of subpixels.
    #[inline(always)]
    pub fn over_pixels(self) -> Self {
        let scale = f64::from(SUBPIXELS);
        Self { across: self.across * scale, down: self.down * scale, ..self }
    }

    /// The value in column 0.
    #[inline(always)]
    pub fn of_row(self, row: i32) -> f64 {
        Real::mul_add(self.down, widened(row), self.constant)
    }

    #[inline(always)]
    pub fn in_row(self, of_row: f64, column: f64) -> f64 {
        Real::mul_add(self.across, column, of_row)
    }
}

/// Each vertex's weight before it is scaled, over subpixels, and the scale that makes them add up to one.
#[inline(always)]
pub fn weights([a, b, c]: [[f64; 2]; 3]) -> ([Linear; 3], f64) {
    #[inline(always)]
    fn opposite([x0, y0]: [f64; 2], [x1, y1]: [f64; 2]) -> Linear {
        Linear { across: y0 - y1, down: x1 - x0, constant: Real::mul_add(x0, y1, -(x1 * y0)) }
    }
    let all = [opposite(b, c), opposite(c, a), opposite(a, b)];
    (all, 1.0 / (all[0].constant + all[1].constant + all[2].constant))
}

/// A triangle's nearness: its depth, negated where a smaller one is nearer.
#[derive(Clone, Copy)]
pub struct Plane {
    /// Scaled last, so that it is exact for small whole numbers, and a depth of zero is zero.
    pub sum: Linear,
    pub scale: f64,
    /// That of the vertices, which rounding cannot then leave. It is one value for a flat triangle.
    pub range: [f32; 2],
}

impl Plane {
    #[inline(always)]
    pub fn of<const IS_NEAR: bool>(triangle: Triangle, scene: Scene) -> Self {
        let ([a, b, c], scale) = weights(triangle.in_subpixels::<IS_NEAR>());
        let depths = triangle.depths();
        let z: [f64; 3] = [depths[0].into(), depths[1].into(), depths[2].into()];
        let mix = |a: f64, b: f64, c: f64| Real::mul_add(z[0], a, Real::mul_add(z[1], b, z[2] * c));
        let sum = Linear {
            across: mix(a.across, b.across, c.across),
            down: mix(a.down, b.down, c.down),
            constant: mix(a.constant, b.constant, c.constant),
        }
        .over_pixels();
        let [low, high] = if scene.is_flat == 0 {
            [depths[0].min(depths[1]).min(depths[2]), depths[0].max(depths[1]).max(depths[2])]
        } else {
            [((z[0] + z[1] + z[2]) * (1.0 / 3.0)) as f32; 2]
        };
        let [one, other] = [low * scene.nearer, high * scene.nearer];
        Self {
            sum,
            scale: scale * f64::from(scene.nearer),
            range: [one.min(other), one.max(other)],
        }
    }

    /// All but the range, for shared memory: what a row needs, and then what a sample needs.
    #[inline(always)]
    pub fn packed(self) -> [Quad<u32>; 2] {
        let halves = |one: f64, other: f64| {
            let [one, other] = [one.to_bits(), other.to_bits()];
            [one as u32, (one >> 32) as u32, other as u32, (other >> 32) as u32]
        };
        [halves(self.sum.down, self.sum.constant), halves(self.sum.across, self.scale)]
    }

    #[inline(always)]
    pub fn unpacked([[a, b, c, d], [e, f, g, h]]: [Quad<u32>; 2], [low, high]: [u32; 2]) -> Self {
        let join = |low: u32, high: u32| f64::from_bits(u64::from(high) << 32 | u64::from(low));
        let sum = Linear { down: join(a, b), constant: join(c, d), across: join(e, f) };
        Self { sum, scale: join(g, h), range: [f32::from_bits(low), f32::from_bits(high)] }
    }

    /// Larger for a nearer sample, and then for a lower triangle. It is never [`BACKGROUND`].
    #[inline(always)]
    pub fn key(self, of_row: f64, column: f64, triangle: u32) -> u64 {
        let nearness = (self.sum.in_row(of_row, column) * self.scale) as f32;
        // The sum makes the two zeros one.
        let bits = (nearness.max(self.range[0]).min(self.range[1]) + 0.0).to_bits();
        let ordered = bits ^ ((bits as i32 >> 31) as u32 | SIGN);
        u64::from(ordered) << 32 | u64::from(!triangle)
    }
}

const SIGN: u32 = 1 << 31;

/// The key of a pixel that nothing covers.
pub const BACKGROUND: u64 = 0;

#[inline(always)]
pub fn is_covered(key: u64) -> bool {
    key as u32 != 0
}

#[inline(always)]
pub fn triangle_of(key: u64, scene: Scene) -> i32 {
    if is_covered(key) { !key as i32 } else { scene.background }
}

#[inline(always)]
pub fn depth_of(key: u64, scene: Scene) -> f32 {
    let ordered = (key >> 32) as u32;
    let nearness = f32::from_bits(ordered ^ ((!ordered as i32 >> 31) as u32 | SIGN));
    crate::fma(if is_covered(key) { nearness } else { f32::NEG_INFINITY }, scene.nearer, 0.0)
}
