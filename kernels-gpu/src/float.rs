//! The floating-point types, and the types in which they are summed.

use crate::element::Element;
use crate::hardware;
use core::ops::{Add, Mul};
use half::{bf16, f16};

/// `f32`, `f64`, `f16` or `bf16`.
pub trait Float: Element {
    /// The type of sums and products.
    type Wide: Wide;

    /// The same value.
    fn widen(self) -> Self::Wide;

    /// The nearest value, with ties to even.
    fn narrow(wide: Self::Wide) -> Self;
}

/// `f32` or `f64`.
pub trait Wide: Element + PartialEq + Add<Output = Self> + Mul<Output = Self> {
    /// The nearest value.
    fn nearest(value: f64) -> Self;

    /// `a * b + self`, rounded once.
    fn add_product(self, a: Self, b: Self) -> Self;
}

macro_rules! floats {
    ($($float:ty => $wide:ty, $widen:path, $narrow:path;)*) => {$(
        impl Float for $float {
            type Wide = $wide;

            #[inline(always)]
            fn widen(self) -> $wide {
                $widen(self)
            }

            #[inline(always)]
            fn narrow(wide: $wide) -> Self {
                $narrow(wide)
            }
        }
    )*};
}

floats! {
    f32 => f32, f32::from, f32::from;
    f64 => f64, f64::from, f64::from;
    f16 => f32, hardware::widen_f16, hardware::narrow_to_f16;
    bf16 => f32, widen_bf16, hardware::narrow_to_bf16;
}

/// `half`'s own conversion branches, to quieten a NaN.
#[inline(always)]
fn widen_bf16(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

impl Wide for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> f32 {
        value as f32
    }

    #[inline(always)]
    fn add_product(self, a: f32, b: f32) -> f32 {
        hardware::fma(a, b, self)
    }
}

impl Wide for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> f64 {
        value
    }

    #[inline(always)]
    fn add_product(self, a: f64, b: f64) -> f64 {
        hardware::fma_f64(a, b, self)
    }
}
