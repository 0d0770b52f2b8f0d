//! Exponentials and powers.

use super::format::{approximate, limited, nearest_integer, power_of_two, scaled};
use super::pair::{LN_2, LOG2_E, Pair, parts};
use super::series::{self, EXP, EXP2};
use super::{Real, logarithm};
use crate::hardware::Approximation;

/// The integer nearest to `x`, within what [`scaled`] takes. Beyond, any result overflows or underflows.
#[inline(always)]
fn whole_part<R: Real>(x: R) -> (R, i32) {
    let limit = R::nearest(f64::from(2 * (R::LARGEST_EXPONENT - 2)));
    nearest_integer(x.max(-limit).min(limit))
}

/// `2^x` for `x` within 1/2 of zero. Further out it only keeps to the right side of 1.
#[inline(always)]
fn exp2_of_fraction<R: Real>(x: R) -> R {
    if R::IS_F32 {
        return approximate(Approximation::Exp2, x);
    }
    series::sum(limited(x, [(-1.0).into(), 1.0.into()]), &EXP2, 0, [1, 14])
}

/// `exp(x + correction) * 2^doublings`, with no overflow on the way.
#[inline(always)]
pub fn scaled_exp<R: Real>(x: R, correction: Option<R>, doublings: i32) -> R {
    let [high, low, _] = parts::<R>(LOG2_E);
    let (whole, exponent) = whole_part(x * high);
    let fraction = x.mul_add(low, x.mul_add(high, -whole));
    let fraction = correction.map_or(fraction, |small| small.mul_add(high, fraction));
    scaled(exp2_of_fraction(fraction), exponent + doublings)
}

#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    scaled_exp(x, None, 0)
}

#[inline(always)]
pub fn exp2<R: Real>(x: R) -> R {
    let (whole, exponent) = whole_part(x);
    scaled(exp2_of_fraction(x - whole), exponent)
}

#[inline(always)]
pub fn exp_m1<R: Real>(x: R) -> R {
    let most = R::nearest(f64::from(R::LARGEST_EXPONENT + 1) * LN_2[0] + 0.1);
    let (x, [high, low, _]) = (limited(x, [(-50.0).into(), most]), parts::<R>(LN_2));
    let (whole, exponent) = nearest_integer(x * R::nearest(LOG2_E[0]));
    let rest = whole.mul_add(-low, whole.mul_add(-high, x));
    let of_rest = series::sum(rest, &EXP, 2, [9, 15]).mul_add(rest * rest, rest);
    // By halves, as the power alone may overflow where the result does not.
    let half = power_of_two::<R>(exponent.wrapping_sub(1));
    let whole_result = half.mul_add(of_rest, half - 0.5.into()) * 2.0.into();
    if exponent == 0 { of_rest.copysign(x) } else { whole_result }
}

#[inline(always)]
pub fn powf<R: Real>(base: R, exponent: R) -> R {
    let (size, one) = (base.abs(), R::from(1.0));
    let Pair { high, low } = logarithm::precise_ln(size).times(Pair::exact(exponent));
    // Past this the result is zero or infinite, and the low part means nothing.
    let low = if high.abs() < 1000.0.into() { low } else { 0.0.into() };
    let power =
        if size == one && !exponent.is_nan() { one } else { scaled_exp(high, Some(low), 0) };

    let (half, is_whole) = (exponent * 0.5.into(), exponent.trunc() == exponent);
    if base == one || exponent == 0.0.into() {
        one
    } else if !is_whole && base < 0.0.into() && base.is_finite() {
        f32::NAN.into()
    } else if is_whole && half.trunc() != half {
        power.copysign(base)
    } else {
        power
    }
}
