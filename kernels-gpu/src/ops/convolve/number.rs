//! The types that can be filtered, and the types in which they are summed.

use inbounds_kernels::prelude::*;

/// `f32` or `f64`.
pub trait RealSum: Real + Sum {
    /// The largest finite value.
    const LARGEST: Self;

    /// The nearest value.
    fn from_integer(value: i32) -> Self;
}

/// A type of sums and products. Integers wrap.
pub trait Sum: Element {
    /// `self + sample * tap`.
    fn plus_product(self, sample: Self, tap: Self) -> Self;

    /// `self + other`.
    fn plus(self, other: Self) -> Self;

    /// The complex conjugate, where `is_wanted`.
    #[inline(always)]
    fn conjugate_if(self, _is_wanted: bool) -> Self {
        self
    }

    /// Whether no part is NaN or infinite.
    #[inline(always)]
    fn is_all_finite(self) -> bool {
        true
    }

    /// Whether no part is NaN, or so large that a transform could overflow.
    #[inline(always)]
    fn is_moderate(self) -> bool {
        true
    }

    /// Whether `scipy.ndimage` leaves such a weight out of a filter of several dimensions. A NaN is one.
    #[inline(always)]
    fn is_negligible(self) -> bool {
        false
    }

    /// Whether some part is NaN.
    #[inline(always)]
    fn has_nan(self) -> bool {
        false
    }

    /// Whether every part is NaN, so that no further term can change it.
    #[inline(always)]
    fn is_all_nan(self) -> bool {
        self.has_nan()
    }
}

/// Adds `tap` times each sample to its sum.
#[inline(always)]
pub(super) fn add_products<S: Sum, const RUN: usize>(
    sums: &mut [S; RUN],
    samples: [S; RUN],
    tap: S,
) {
    for i in 0..RUN {
        sums[i] = sums[i].plus_product(samples[i], tap);
    }
}

/// `T::Sum`, as a constant expression of a kernel can name it.
pub(super) type SumOf<T> = <T as Stored>::Sum;

/// A type that arrays hold. Signed integers stand as the unsigned ones with the same bits.
pub trait Stored: Element {
    /// The type of its sums.
    type Sum: Sum + Stored<Sum = Self::Sum>;
    /// As many blocks of the general kernel as fit on a multiprocessor with no spill.
    const GENERAL_BLOCKS: usize;

    /// The same value.
    fn to_sum(self) -> Self::Sum;

    /// The nearest value, or for an integer the low bits.
    fn from_sum(sum: Self::Sum) -> Self;
}

macro_rules! reals {
    ($($real:ty),*) => {$(
        impl RealSum for $real {
            const LARGEST: Self = Self::MAX;

            #[inline(always)]
            fn from_integer(value: i32) -> Self {
                value as Self
            }
        }

        impl Sum for $real {
            #[inline(always)]
            fn plus_product(self, sample: Self, tap: Self) -> Self {
                Real::mul_add(sample, tap, self)
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn is_all_finite(self) -> bool {
                <$real>::is_finite(self)
            }

            #[inline(always)]
            fn is_moderate(self) -> bool {
                <$real>::abs(self) < <$real>::MAX / 1e9
            }

            #[inline(always)]
            fn is_negligible(self) -> bool {
                (<$real>::abs(self) <= f64::EPSILON as $real) | self.is_nan()
            }

            #[inline(always)]
            fn has_nan(self) -> bool {
                self.is_nan()
            }
        }
    )*};
}

reals!(f32, f64);

macro_rules! integer_sums {
    ($($integer:ty),*) => {$(
        impl Sum for $integer {
            #[inline(always)]
            fn plus_product(self, sample: Self, tap: Self) -> Self {
                self.wrapping_add(sample.wrapping_mul(tap))
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
        }
    )*};
}

integer_sums!(u32, u64);

#[inline_all]
impl<R: RealSum> Sum for Complex<R> {
    fn plus_product(self, sample: Self, tap: Self) -> Self {
        Self::new(
            self.re.plus_product(sample.re, tap.re).plus_product(-sample.im, tap.im),
            self.im.plus_product(sample.re, tap.im).plus_product(sample.im, tap.re),
        )
    }

    fn plus(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }

    fn conjugate_if(self, is_wanted: bool) -> Self {
        Self::new(self.re, if is_wanted { -self.im } else { self.im })
    }

    fn is_all_finite(self) -> bool {
        self.re.is_all_finite() & self.im.is_all_finite()
    }

    fn is_moderate(self) -> bool {
        self.re.is_moderate() & self.im.is_moderate()
    }

    fn is_negligible(self) -> bool {
        self.re.is_negligible() & self.im.is_negligible()
    }

    fn has_nan(self) -> bool {
        self.re.has_nan() | self.im.has_nan()
    }

    fn is_all_nan(self) -> bool {
        self.re.has_nan() & self.im.has_nan()
    }
}

macro_rules! stored {
    ($($stored:ty => $sum:ty, $blocks:literal, |$value:ident| $to_sum:expr, $from_sum:expr;)*) => {$(
        impl Stored for $stored {
            type Sum = $sum;
            const GENERAL_BLOCKS: usize = $blocks;

            #[inline(always)]
            fn to_sum(self) -> $sum {
                let $value = self;
                $to_sum
            }

            #[inline(always)]
            fn from_sum($value: $sum) -> Self {
                $from_sum
            }
        }
    )*};
}

stored! {
    f16 => f32, 6, |value| value.widen(), Self::narrow(value);
    bf16 => f32, 6, |value| value.widen(), Self::narrow(value);
    f32 => f32, 6, |value| value, value;
    f64 => f64, 5, |value| value, value;
    Complex<f32> => Complex<f32>, 4, |value| value, value;
    Complex<f64> => Complex<f64>, 4, |value| value, value;
    u8 => u32, 5, |value| value.into(), value as u8;
    u16 => u32, 5, |value| value.into(), value as u16;
    u32 => u32, 5, |value| value, value;
    u64 => u64, 4, |value| value, value;
}
