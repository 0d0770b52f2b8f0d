//! Hyperbolic functions and their inverses, in forms that neither cancel near zero nor overflow early.

use super::Real;
use super::exponential::scaled_exp;
use super::format::limited;
use core::f64::consts::LN_2;

/// From here on, 1 is nothing beside a number's square.
const LARGE: f32 = 1e18;

#[inline(always)]
pub fn sinh<R: Real>(x: R) -> R {
    let size = if x.abs() < 10.0.into() {
        let grown = x.abs().exp_m1();
        (grown + grown / (grown + 1.0.into())) * 0.5.into()
    } else {
        let half = scaled_exp(x.abs(), None, -1);
        half.fast_recip().mul_add((-0.25).into(), half)
    };
    size.copysign(x)
}

#[inline(always)]
pub fn cosh<R: Real>(x: R) -> R {
    let half = scaled_exp(x.abs(), None, -1);
    half.fast_recip().mul_add(0.25.into(), half)
}

#[inline(always)]
pub fn tanh<R: Real>(x: R) -> R {
    let grown = limited(x.abs() * 2.0.into(), [0.0.into(), 50.0.into()]).exp_m1();
    (grown / (grown + 2.0.into())).copysign(x)
}

/// `ln(1 + x + excess)`, where the excess of a large `x` is `x` again.
#[inline(always)]
fn ln_1p_of_sum<R: Real>(x: R, excess: R) -> R {
    let (sum, doubling) = if x > LARGE.into() { (x, LN_2) } else { (x + excess, 0.0) };
    sum.ln_1p() + R::nearest(doubling)
}

#[inline(always)]
pub fn asinh<R: Real>(x: R) -> R {
    let one = R::from(1.0);
    ln_1p_of_sum(x.abs(), x * x / (x.mul_add(x, one).sqrt() + one)).copysign(x)
}

#[inline(always)]
pub fn acosh<R: Real>(x: R) -> R {
    let above = x - 1.0.into();
    let result = ln_1p_of_sum(above, above.mul_add(above, above + above).sqrt());
    if above < 0.0.into() { f32::NAN.into() } else { result }
}

#[inline(always)]
pub fn atanh<R: Real>(x: R) -> R {
    let size = x.abs();
    let result = ((size + size) / (R::from(1.0) - size)).ln_1p() * 0.5.into();
    result.copysign(x)
}
