//! Fused multiply-adds and conversions on the GPU.

use core::arch::asm;
use half::{bf16, f16};

/// `a * b + c`, rounded once. Rust never fuses these by itself.
#[inline(always)]
pub fn fma(a: f32, b: f32, c: f32) -> f32 {
    core::intrinsics::fmaf32(a, b, c)
}

#[inline(always)]
pub fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
    core::intrinsics::fmaf64(a, b, c)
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
    let copy;
    // SAFETY: touches only its registers.
    unsafe {
        asm!("mov.b32 {}, {};", out(reg32) copy, in(reg32) word, options(nostack, pure, nomem))
    };
    copy
}
