//! Rounding, remainders, roots and whole powers.

use super::Real;
use super::format::power_of_two;

#[inline(always)]
pub fn round<R: Real>(x: R) -> R {
    // A whole half would carry the float just below it up to 1.
    let almost_half = R::from(0.5) - power_of_two(-R::FRACTION_BITS - 2);
    (x + almost_half.copysign(x)).trunc()
}

#[inline(always)]
pub fn div_euclid<R: Real>(x: R, divisor: R) -> R {
    let quotient = (x / divisor).trunc();
    if x % divisor < 0.0.into() { quotient - R::from(1.0).copysign(divisor) } else { quotient }
}

#[inline(always)]
pub fn rem_euclid<R: Real>(x: R, divisor: R) -> R {
    let rest = x % divisor;
    if rest < 0.0.into() { rest + divisor.abs() } else { rest }
}

#[inline(always)]
pub fn cbrt<R: Real>(x: R) -> R {
    let (size, third) = (x.abs(), R::nearest(1.0 / 3.0));
    let guess = (size.log2() * third).exp2();
    // One step of Newton's method doubles the right digits.
    let root = (size / (guess * guess) - guess).mul_add(third, guess);
    if x.is_finite() && x != 0.0.into() { root.copysign(x) } else { x }
}

#[inline(always)]
pub fn hypot<R: Real>(x: R, y: R) -> R {
    let (longer, far) = (x.abs().max(y.abs()), R::LARGEST_EXPONENT / 3);
    // Squares must neither overflow nor underflow.
    let shift =
        2 * far * (i32::from(longer < power_of_two(-far)) - i32::from(longer > power_of_two(far)));
    let (x, y) = (x * power_of_two(shift), y * power_of_two(shift));
    let length = x.mul_add(x, y * y).sqrt() * power_of_two(-shift);
    if longer == f32::INFINITY.into() { longer } else { length }
}

#[inline(always)]
pub fn powi<R: Real>(mut base: R, exponent: i32) -> R {
    let (mut power, mut bits) = (R::from(1.0), exponent.unsigned_abs());
    while bits > 0 {
        if bits % 2 == 1 {
            power *= base;
        }
        (base, bits) = (base * base, bits / 2);
    }
    if exponent < 0 { power.recip() } else { power }
}
