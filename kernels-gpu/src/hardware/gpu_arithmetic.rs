//! Arithmetic and conversions on the GPU.

use super::{Approximation, Instructions};
use core::arch::asm;
use core::intrinsics;
use half::{bf16, f16};

/// One instruction with one operand.
macro_rules! unary {
    ($instruction:expr, $class:ident, $x:expr) => {{
        let result;
        // SAFETY: touches only its registers.
        unsafe {
            asm!(
                concat!($instruction, " {}, {};"),
                out($class) result, in($class) $x, options(nostack, pure, nomem)
            )
        };
        result
    }};
}

macro_rules! instructions {
    ($($name:ident($($operand:ident),*) = $intrinsic:ident;)*) => {$(
        #[inline(always)]
        fn $name($($operand: Self),*) -> Self {
            intrinsics::$intrinsic($($operand),*)
        }
    )*};
    ($($real:ty, $class:ident, $truncate:literal: $fma:ident $sqrt:ident $floor:ident $ceil:ident $even:ident;)*) => {$(
        impl Instructions for $real {
            instructions! {
                fused(a, b, c) = $fma;
                square_root(x) = $sqrt;
                round_down(x) = $floor;
                round_up(x) = $ceil;
                round_to_even(x) = $even;
            }

            /// Not the intrinsic: the PTX build knows a `%` by the compiler's own spelling of this.
            #[inline(always)]
            fn round_towards_zero(x: Self) -> Self {
                unary!($truncate, $class, x)
            }
        }
    )*};
}

instructions! {
    f32, reg32, "cvt.rzi.f32.f32": fmaf32 sqrtf32 floorf32 ceilf32 round_ties_even_f32;
    f64, reg64, "cvt.rzi.f64.f64": fmaf64 sqrtf64 floorf64 ceilf64 round_ties_even_f64;
}

#[inline(always)]
pub fn approximate(function: Approximation, x: f32) -> f32 {
    match function {
        Approximation::Exp2 => unary!("ex2.approx.ftz.f32", reg32, x),
        Approximation::Log2 => unary!("lg2.approx.ftz.f32", reg32, x),
        Approximation::Sin => unary!("sin.approx.ftz.f32", reg32, x),
        Approximation::Cos => unary!("cos.approx.ftz.f32", reg32, x),
        Approximation::Recip => unary!("rcp.approx.ftz.f32", reg32, x),
        Approximation::Sqrt => unary!("sqrt.approx.ftz.f32", reg32, x),
    }
}

#[inline(always)]
pub fn widen_f16(value: f16) -> f32 {
    let wide;
    // SAFETY: touches only its registers.
    unsafe {
        asm!("cvt.f32.f16 {}, {};", out(reg32) wide, in(reg16) value.to_bits(), options(nostack, pure, nomem))
    };
    wide
}

#[inline(always)]
pub fn narrow_to_f16(wide: f32) -> f16 {
    let bits;
    // SAFETY: touches only its registers.
    unsafe {
        asm!("cvt.rn.f16.f32 {}, {};", out(reg16) bits, in(reg32) wide, options(nostack, pure, nomem))
    };
    f16::from_bits(bits)
}

#[inline(always)]
pub fn narrow_to_bf16(wide: f32) -> bf16 {
    let bits;
    // SAFETY: touches only its registers.
    unsafe {
        asm!(
            concat!(
                "{{ .reg .b32 word; .reg .pred is_nan; bfe.u32 word, {1}, 16, 1; add.u32 word, word, {1}; ",
                "add.u32 word, word, 0x7fff; shr.u32 word, word, 16; setp.nan.f32 is_nan, {1}, {1}; ",
                "selp.b32 word, 0x7fff, word, is_nan; cvt.u16.u32 {0}, word; }}",
                " // sm_80: cvt.rn.bf16.f32 {0}, {1};"
            ),
            out(reg16) bits, in(reg32) wide, options(nostack, pure, nomem)
        )
    };
    bf16::from_bits(bits)
}

/// `address + index * stride`, in one instruction. LLVM would often multiply in 64 bits.
#[inline(always)]
pub fn offset(address: usize, index: i32, stride: i32) -> usize {
    let sum;
    // SAFETY: touches only its registers.
    unsafe {
        asm!(
            "mad.wide.s32 {}, {}, {}, {};",
            out(reg64) sum, in(reg32) index, in(reg32) stride, in(reg64) address,
            options(nostack, pure, nomem)
        )
    };
    sum
}

/// `word`, of which LLVM then knows nothing, so that it cannot rearrange the code around it.
#[inline(always)]
pub fn opaque(word: u32) -> u32 {
    unary!("mov.b32", reg32, word)
}

/// `word`, which LLVM must compute here. It may otherwise wait for the first use, and keep every operand.
#[inline(always)]
pub fn computed_now(mut word: u32) -> u32 {
    // SAFETY: it changes nothing.
    unsafe { asm!("mov.b32 {0}, {0};", inout(reg32) word, options(nostack)) };
    word
}
