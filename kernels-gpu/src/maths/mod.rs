//! The functions of `f32` and `f64`, which `core` lacks.
//!
//! Each reduces its argument to a short range, and sums a series there. None uses local memory.

mod algebraic;
mod error_function;
mod exponential;
mod format;
mod hyperbolic;
mod logarithm;
mod pair;
mod series;
mod trigonometric;

use crate::atomic::AtomicNumber;
use crate::float::Float;
use crate::hardware::{Approximation, Instructions};
use crate::value::Value;
use core::f64::consts::{LN_2, LOG2_E};
use core::fmt::{Debug, Display};
use core::iter::Sum;
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, Sub, SubAssign};
use format::{Format, approximate};

/// Declares the methods that are `std`'s, each with its formula.
macro_rules! as_in_std {
    ($($name:ident($this:ident $(, $other:ident)*) = $formula:expr;)*) => {$(
        #[doc = concat!("As `f32::", stringify!($name), "`.")]
        #[inline(always)]
        fn $name($this $(, $other: Self)*) -> Self {
            $formula
        }
    )*};
}

/// Declares the methods that are one or two of the GPU's approximate instructions for `f32`.
macro_rules! fast {
    ($($name:ident($this:ident) for $accurate:ident = $formula:expr;)*) => {$(
        #[doc = concat!("A quick approximation of `", stringify!($accurate), "`. An `f64` gets that itself.")]
        #[inline(always)]
        fn $name($this) -> Self {
            if Self::IS_F32 { $formula } else { $this.$accurate() }
        }
    )*};
}

/// `f32` or `f64`, with the methods that `std` gives them.
///
/// Infinities, NaN and signed zeros give what `std` gives. "Maths" in docs/kernel-language.md has each
/// method's error. A constant of a generic type is written `0.5.into()`.
pub trait Real:
    Float<Wide = Self>
    + Format
    + AtomicNumber
    + Value
    + From<f32>
    + PartialOrd
    + Debug
    + Display
    + Sum
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
{
    /// The nearest value, as `as` gives it.
    fn nearest(value: f64) -> Self;
    /// As `f32::abs`.
    fn abs(self) -> Self;
    /// As `f32::copysign`.
    fn copysign(self, sign: Self) -> Self;
    /// As `f32::max`.
    fn max(self, other: Self) -> Self;
    /// As `f32::min`.
    fn min(self, other: Self) -> Self;
    /// As `f32::is_nan`.
    fn is_nan(self) -> bool;
    /// As `f32::is_finite`.
    fn is_finite(self) -> bool;

    as_in_std! {
        mul_add(self, factor, term) = Instructions::fused(self, factor, term);
        sqrt(self) = Instructions::square_root(self);
        floor(self) = Instructions::round_down(self);
        ceil(self) = Instructions::round_up(self);
        trunc(self) = Instructions::round_towards_zero(self);
        round_ties_even(self) = Instructions::round_to_even(self);
        round(self) = algebraic::round(self);
        fract(self) = self - self.trunc();
        recip(self) = Self::from(1.0) / self;
        div_euclid(self, divisor) = algebraic::div_euclid(self, divisor);
        rem_euclid(self, divisor) = algebraic::rem_euclid(self, divisor);
        cbrt(self) = algebraic::cbrt(self);
        hypot(self, other) = algebraic::hypot(self, other);

        exp(self) = exponential::exp(self);
        exp2(self) = exponential::exp2(self);
        exp_m1(self) = exponential::exp_m1(self);
        powf(self, exponent) = exponential::powf(self, exponent);
        ln(self) = logarithm::ln(self);
        ln_1p(self) = logarithm::ln_1p(self);
        log2(self) = logarithm::log2(self);
        log10(self) = logarithm::log10(self);
        log(self, base) = self.ln() / base.ln();

        sin(self) = self.sin_cos().0;
        cos(self) = self.sin_cos().1;
        tan(self) = trigonometric::tan(self);
        asin(self) = self.atan2(trigonometric::other_leg(self));
        acos(self) = trigonometric::other_leg(self).atan2(self);
        atan(self) = self.atan2(1.0.into());
        atan2(self, across) = trigonometric::atan2(self, across);

        sinh(self) = hyperbolic::sinh(self);
        cosh(self) = hyperbolic::cosh(self);
        tanh(self) = hyperbolic::tanh(self);
        asinh(self) = hyperbolic::asinh(self);
        acosh(self) = hyperbolic::acosh(self);
        atanh(self) = hyperbolic::atanh(self);
    }

    /// As `f32::sin_cos`.
    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        trigonometric::sin_cos(self)
    }

    /// As `f32::powi`.
    #[inline(always)]
    fn powi(self, exponent: i32) -> Self {
        algebraic::powi(self, exponent)
    }

    /// The error function.
    #[inline(always)]
    fn erf(self) -> Self {
        error_function::erf(self)
    }

    fast! {
        fast_exp(self) for exp = approximate(Approximation::Exp2, self * Self::nearest(LOG2_E));
        fast_ln(self) for ln = approximate(Approximation::Log2, self) * Self::nearest(LN_2);
        fast_sin(self) for sin = approximate(Approximation::Sin, self);
        fast_cos(self) for cos = approximate(Approximation::Cos, self);
        fast_recip(self) for recip = approximate(Approximation::Recip, self);
        fast_sqrt(self) for sqrt = approximate(Approximation::Sqrt, self);
    }
}

macro_rules! reals {
    ($($real:ty),*) => {$(
        impl Real for $real {
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }

            reals!(@core abs() -> Self, copysign(sign) -> Self, max(other) -> Self, min(other) -> Self);
            reals!(@core is_nan() -> bool, is_finite() -> bool);
        }
    )*};
    (@core $($name:ident($($other:ident)?) -> $result:ty),*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)?) -> $result {
            Self::$name(self $(, $other)?)
        }
    )*};
}

reals!(f32, f64);
