//! Logarithms. With `s = f / (2 + f)`, `ln(1 + f)` is `2 * atanh(s)`, whose series is short.

use super::Real;
use super::format::{power_of_two, split};
use super::pair::{LN_2, LOG2_E, LOG10_E, Pair, TWO_THIRDS};
use super::series::{self, TWICE_ATANH};

/// A positive finite `x` as `(1 + f) * 2^exponent`, with `f` near zero.
#[inline(always)]
fn reduced<R: Real>(x: R) -> (R, R) {
    let is_subnormal = x < power_of_two(1 - R::LARGEST_EXPONENT);
    let (near_one, exponent) = split(if is_subnormal { x * power_of_two(64) } else { x });
    (near_one - 1.0.into(), R::nearest(f64::from(exponent - if is_subnormal { 64 } else { 0 })))
}

/// `ln(1 + f)`. It starts from `f` itself, so that an error in `s` counts for little.
#[inline(always)]
fn ln_near_one<R: Real>(f: R) -> R {
    let s = f * (f + 2.0.into()).fast_recip();
    let tail = series::sum(s * s, &TWICE_ATANH, 1, [5, 11]);
    s.mul_add(tail.mul_add(s * s, -f), f)
}

/// `result`, unless `x` has no finite logarithm.
#[inline(always)]
fn unless_special<R: Real>(x: R, result: R) -> R {
    let of_no_positive = if x == 0.0.into() { f32::NEG_INFINITY } else { f32::NAN };
    let of_positive = if x < f32::INFINITY.into() { result } else { x };
    if x > 0.0.into() { of_positive } else { of_no_positive.into() }
}

#[inline(always)]
pub fn ln<R: Real>(x: R) -> R {
    let (f, exponent) = reduced(x);
    unless_special(x, exponent.mul_add(R::nearest(LN_2[0]), ln_near_one(f)))
}

#[inline(always)]
pub fn ln_1p<R: Real>(x: R) -> R {
    let (sum, one) = (x + 1.0.into(), R::from(1.0));
    let ((near_one, exponent), lost) = (split(sum), x - (sum - one));
    let rest = lost.mul_add(sum.fast_recip(), ln_near_one(near_one - one));
    let result = R::nearest(exponent.into()).mul_add(R::nearest(LN_2[0]), rest);
    unless_special(sum, result.copysign(x))
}

#[inline(always)]
pub fn log2<R: Real>(x: R) -> R {
    let (f, exponent) = reduced(x);
    unless_special(x, ln_near_one(f).mul_add(R::nearest(LOG2_E[0]), exponent))
}

/// It is exact for the powers of ten.
#[inline(always)]
pub fn log10<R: Real>(x: R) -> R {
    let Pair { high, low } = precise_ln(x).times(Pair::of(LOG10_E));
    unless_special(x, high + low)
}

/// With the ten or so more bits that a power needs, as its exponent multiplies the error.
#[inline(always)]
pub fn precise_ln<R: Real>(x: R) -> Pair<R> {
    let ((f, exponent), two) = (reduced(x), R::from(2.0));
    let divisor = Pair::sum(two, f);
    let inverse = divisor.high.fast_recip();
    let high = f * inverse;
    let s = Pair::sum(high, high.mul_add(-divisor.low, high.mul_add(-divisor.high, f)) * inverse);
    let square = s.times(s);
    let tail = square.high * series::sum(square.high, &TWICE_ATANH, 2, [7, 13]);
    let cubic = s.times(square).times(Pair::of(TWO_THIRDS).plus(Pair::exact(tail)));
    let near_one = Pair { high: two * s.high, low: two * s.low }.plus(cubic);
    let Pair { high, low } = Pair::of(LN_2).times(Pair::exact(exponent)).plus(near_one);
    Pair { high: unless_special(x, high), low }
}
