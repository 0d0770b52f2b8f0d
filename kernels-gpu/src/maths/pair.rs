//! Numbers of twice the precision, as the sum of two floats.

use super::Real;
use core::f64::consts;

/// A constant, as the sum of these.
pub type Constant = [f64; 3];

pub const LN_2: Constant = [consts::LN_2, 2.319_046_813_846_299_6e-17, 0.0];
pub const LOG2_E: Constant = [consts::LOG2_E, 2.035_527_374_093_103_3e-17, 0.0];
pub const LOG10_E: Constant = [consts::LOG10_E, 1.098_319_650_216_765e-17, 0.0];
pub const TWO_THIRDS: Constant = [2.0 / 3.0, f64::EPSILON / 6.0, 0.0];
pub const QUARTER_TURN: Constant =
    [consts::FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// The same constant as the sum of three `R`s, largest first.
#[inline(always)]
pub fn parts<R: Real>([high, middle, low]: Constant) -> [R; 3] {
    let first = R::nearest(high);
    let rest = high - R::as_f64(first);
    let second = R::nearest(rest + middle);
    [first, second, R::nearest(rest - R::as_f64(second) + middle + low)]
}

#[derive(Clone, Copy)]
pub struct Pair<R> {
    pub high: R,
    pub low: R,
}

impl<R: Real> Pair<R> {
    #[inline(always)]
    pub fn of(constant: Constant) -> Self {
        let [high, low, _] = parts(constant);
        Self { high, low }
    }

    #[inline(always)]
    pub fn exact(high: R) -> Self {
        Self { high, low: 0.0.into() }
    }

    /// `larger` is zero, or no smaller in magnitude.
    #[inline(always)]
    pub fn sum(larger: R, smaller: R) -> Self {
        let high = larger + smaller;
        Self { high, low: larger - high + smaller }
    }

    /// With the same condition as [`sum`](Self::sum).
    #[inline(always)]
    pub fn plus(self, smaller: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, smaller.high);
        Self::sum(high, low + (self.low + smaller.low))
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        let high = self.high * other.high;
        let lost = self.high.mul_add(other.high, -high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, lost)) }
    }
}
