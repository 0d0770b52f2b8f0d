//! The bits of a float.

use super::Real;
use crate::hardware::{self, Approximation, Instructions};

/// Its functions take no `self`, so that they are no methods of a user's generic value.
pub trait Format: Instructions {
    const IS_F32: bool;
    /// Of the fraction.
    const FRACTION_BITS: i32;
    /// The largest exponent, which is also the bias.
    const LARGEST_EXPONENT: i32;

    fn as_f64(value: Self) -> f64;
    /// The 32 bits that hold the sign and the exponent.
    fn high_word(value: Self) -> i32;
    fn with_high_word(value: Self, word: i32) -> Self;
    fn low_word(value: Self) -> i32;
}

impl Format for f32 {
    const IS_F32: bool = true;
    const FRACTION_BITS: i32 = 23;
    const LARGEST_EXPONENT: i32 = 127;

    #[inline(always)]
    fn as_f64(value: f32) -> f64 {
        value.into()
    }

    #[inline(always)]
    fn high_word(value: f32) -> i32 {
        value.to_bits() as i32
    }

    #[inline(always)]
    fn with_high_word(_: f32, word: i32) -> f32 {
        f32::from_bits(word as u32)
    }

    #[inline(always)]
    fn low_word(value: f32) -> i32 {
        value.to_bits() as i32
    }
}

impl Format for f64 {
    const IS_F32: bool = false;
    const FRACTION_BITS: i32 = 52;
    const LARGEST_EXPONENT: i32 = 1023;

    #[inline(always)]
    fn as_f64(value: f64) -> f64 {
        value
    }

    #[inline(always)]
    fn high_word(value: f64) -> i32 {
        (value.to_bits() >> 32) as i32
    }

    #[inline(always)]
    fn with_high_word(value: f64, word: i32) -> f64 {
        f64::from_bits(u64::from(word as u32) << 32 | u64::from(value.to_bits() as u32))
    }

    #[inline(always)]
    fn low_word(value: f64) -> i32 {
        value.to_bits() as i32
    }
}

/// The first for `f32`, and the second for `f64`.
#[inline(always)]
pub fn by_type<R: Real, T>(of_f32: T, of_f64: T) -> T {
    if R::IS_F32 { of_f32 } else { of_f64 }
}

/// The hardware's own approximation, which only `f32` has.
#[inline(always)]
pub fn approximate<R: Real>(function: Approximation, x: R) -> R {
    hardware::approximate(function, R::as_f64(x) as f32).into()
}

/// Where the exponent starts in the high word.
#[inline(always)]
fn exponent_shift<R: Real>() -> i32 {
    R::FRACTION_BITS % 32
}

/// `exponent` is that of a normal number.
#[inline(always)]
pub fn power_of_two<R: Real>(exponent: i32) -> R {
    let word = exponent.wrapping_add(R::LARGEST_EXPONENT) << exponent_shift::<R>();
    R::with_high_word(0.0.into(), word)
}

/// `x * 2^exponent`, for up to twice the exponents of normal numbers.
#[inline(always)]
pub fn scaled<R: Real>(x: R, exponent: i32) -> R {
    x * power_of_two(exponent >> 1) * power_of_two(exponent.wrapping_sub(exponent >> 1))
}

/// A positive normal `x` as `m * 2^exponent`, where `m` lies between the square roots of 1/2 and 2.
#[inline(always)]
pub fn split<R: Real>(x: R) -> (R, i32) {
    let (word, least) = (R::high_word(x), R::nearest(core::f64::consts::FRAC_1_SQRT_2));
    let exponent = word.wrapping_sub(R::high_word(least)) >> exponent_shift::<R>();
    (R::with_high_word(x, word.wrapping_sub(exponent << exponent_shift::<R>())), exponent)
}

/// The integer nearest to `x`, in both types, if it is below 2^22. The GPU adds several times faster than
/// it converts: a sum with no bits left for a fraction ends in the integer.
#[inline(always)]
pub fn nearest_integer<R: Real>(x: R) -> (R, i32) {
    let shift = R::from(1.5) * power_of_two(R::FRACTION_BITS);
    let sum = x + shift;
    (sum - shift, R::low_word(sum).wrapping_sub(R::low_word(shift)))
}

/// Like `clamp`, it keeps a NaN.
#[inline(always)]
pub fn limited<R: Real>(x: R, [least, most]: [R; 2]) -> R {
    let x = if x < least { least } else { x };
    if x > most { most } else { x }
}
