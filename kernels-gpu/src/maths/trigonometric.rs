//! Sines, cosines, tangents and their inverses.

use super::Real;
use super::format::{by_type, nearest_integer};
use super::pair::{QUARTER_TURN, parts};
use super::series::{self, ATAN, COS, SIN};
use core::f64::consts::{FRAC_PI_2, SQRT_2};

/// The bits of 2 / pi, after 64 zeros.
static QUARTERS_A_RADIAN: [u64; 20] = [
    0x0000_0000_0000_0000,
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];

/// [`reduced`] for a finite `x` above 1, by Payne and Hanek's method. The early bits of 2 / pi only add
/// whole turns to the product, and the late ones too little to count, so 192 of them are enough.
#[inline(always)]
fn reduced_exactly(x: f64) -> (f64, i32) {
    let significand = u128::from(x.to_bits() & (u64::MAX >> 12) | 1 << 52);
    // `x` is `significand * 2^(field - 1075)`. The window starts at the bit that is then worth two quarters.
    let start = (x.to_bits() >> 52) as usize + 62 - 1075;
    let product = |word: usize| {
        let [high, low] =
            [0, 1].map(|next| u128::from(QUARTERS_A_RADIAN[start / 64 + word + next]));
        significand * u128::from(((high << 64 | low) << (start % 64) >> 64) as u64)
    };
    let turns = (product(0) << 64).wrapping_add(product(1)).wrapping_add(product(2) >> 64);
    let (quarters, rest) = (turns.wrapping_add(1 << 125) >> 126, (turns << 2) as i128);
    let [high, low] = [64, 0].map(|shift| (rest.unsigned_abs() >> shift) as u64 as f64);
    let unit = FRAC_PI_2 / (1u128 << 64) as f64;
    let size = Real::mul_add(high, unit, low * (unit / (1u128 << 64) as f64));
    (if rest < 0 { -size } else { size }, quarters as i32)
}

/// An `x` that is not negative, as an angle within an eighth of a turn and some quarter turns.
#[inline(always)]
fn reduced<R: Real>(x: R) -> (R, i32) {
    if x > by_type::<R, _>(1e5, 1e9).into() && x.is_finite() {
        core::hint::cold_path();
        let (angle, quarters) = reduced_exactly(R::as_f64(x));
        return (R::nearest(angle), quarters);
    }
    let (whole, quarters) = nearest_integer(x * R::nearest(1.0 / FRAC_PI_2));
    let [high, middle, low] = parts::<R>(QUARTER_TURN);
    (whole.mul_add(-low, whole.mul_add(-middle, whole.mul_add(-high, x))), quarters)
}

#[inline(always)]
pub fn sin_cos<R: Real>(x: R) -> (R, R) {
    let (angle, quarters) = reduced(x.abs());
    let square = angle * angle;
    let sine = series::sum(square, &SIN, 1, [5, 9]).mul_add(square * angle, angle);
    let cosine = series::sum(square, &COS, 0, [6, 9]);
    let (sine, cosine) = if quarters & 1 == 0 { (sine, cosine) } else { (cosine, -sine) };
    let sign = R::from(if quarters & 2 == 0 { 1.0 } else { -1.0 });
    (sine * sign * R::from(1.0).copysign(x), cosine * sign)
}

#[inline(always)]
pub fn tan<R: Real>(x: R) -> R {
    let (sine, cosine) = sin_cos(x);
    sine / cosine
}

/// Of a right triangle whose hypotenuse is 1.
#[inline(always)]
pub fn other_leg<R: Real>(leg: R) -> R {
    leg.mul_add(-leg, 1.0.into()).sqrt()
}

#[inline(always)]
pub fn atan2<R: Real>(y: R, x: R) -> R {
    let (zero, one) = (R::from(0.0), R::from(1.0));
    let is_steep = y.abs() > x.abs();
    let (short, long) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let of_equals = if long == zero { zero } else { one };
    let slope = if short == long { of_equals } else { short / long };
    // Past a sixteenth of a turn, the angle is measured from the diagonal.
    let is_diagonal = slope > R::nearest(SQRT_2 - 1.0);
    let t = if is_diagonal { (slope - one) / (slope + one) } else { slope };
    let mut angle = series::sum(t * t, &ATAN, 1, [10, 21]).mul_add(t * t * t, t);
    let mut quarters = if is_diagonal { 0.5.into() } else { zero };
    if is_steep {
        (quarters, angle) = (one - quarters, -angle);
    }
    if R::high_word(x) < 0 {
        (quarters, angle) = (one + one - quarters, -angle);
    }
    let [high, low, _] = parts::<R>(QUARTER_TURN);
    quarters.mul_add(high, quarters.mul_add(low, angle)).copysign(y)
}
