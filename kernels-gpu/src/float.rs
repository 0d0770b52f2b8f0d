//! The floating-point types, and the types in which a kernel computes with them.

use crate::atomic::AtomicNumber;
use crate::hardware;
use crate::maths::Real;
use half::{bf16, f16};

/// `f32`, `f64`, `f16` or `bf16`. A kernel widens them, computes, and narrows the result.
pub trait Float: AtomicNumber {
    /// The type to compute in: `f64` for itself, and `f32` for the others.
    type Wide: Real;

    /// The same value.
    fn widen(self) -> Self::Wide;

    /// The nearest value, with ties to even.
    fn narrow(wide: Self::Wide) -> Self;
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
