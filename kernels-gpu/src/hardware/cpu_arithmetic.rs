//! Fused multiply-adds and conversions on the CPU.

use half::{bf16, f16};

/// `a * b + c`, rounded once. Rust never fuses these by itself.
#[inline(always)]
pub fn fma(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

#[inline(always)]
pub fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
    a.mul_add(b, c)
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
