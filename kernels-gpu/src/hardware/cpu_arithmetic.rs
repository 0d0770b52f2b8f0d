//! Arithmetic and conversions on the CPU.

use super::{Approximation, Instructions};
use half::{bf16, f16};

macro_rules! instructions {
    ($($name:ident($($operand:ident),*) = $method:ident;)*) => {$(
        #[inline(always)]
        fn $name($($operand: Self),*) -> Self {
            Self::$method($($operand),*)
        }
    )*};
    ($($real:ty),*) => {$(
        impl Instructions for $real {
            instructions! {
                fused(a, b, c) = mul_add;
                square_root(x) = sqrt;
                round_down(x) = floor;
                round_up(x) = ceil;
                round_towards_zero(x) = trunc;
                round_to_even(x) = round_ties_even;
            }
        }
    )*};
}

instructions!(f32, f64);

#[inline(always)]
pub fn approximate(function: Approximation, x: f32) -> f32 {
    let flushed = |x: f32| if x.is_subnormal() { 0f32.copysign(x) } else { x };
    flushed(match function {
        Approximation::Exp2 => x.exp2(),
        Approximation::Log2 => flushed(x).log2(),
        Approximation::Sin => x.sin(),
        Approximation::Cos => x.cos(),
        Approximation::Recip => flushed(x).recip(),
        Approximation::Sqrt => flushed(x).sqrt(),
    })
}

#[inline]
pub fn widen_f16(value: f16) -> f32 {
    value.to_f32()
}

#[inline]
pub fn narrow_to_f16(wide: f32) -> f16 {
    f16::from_f32(wide)
}

#[inline]
pub fn narrow_to_bf16(wide: f32) -> bf16 {
    bf16::from_f32(wide)
}

#[inline(always)]
pub fn offset(address: usize, index: i32, stride: i32) -> usize {
    address.wrapping_add_signed(index as isize * stride as isize)
}

#[inline(always)]
pub fn opaque(word: u32) -> u32 {
    word
}

#[inline(always)]
pub fn computed_now(word: u32) -> u32 {
    word
}
