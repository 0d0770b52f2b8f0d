//! Splitting a block's index into coordinates without dividing, which the GPU does slowly.

use bytemuck::{Pod, Zeroable};

/// A divisor with its reciprocal in fixed point, exact for dividends below 2^31. The host makes it, and
/// passes it to the kernel as a plain value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Divisor {
    divisor: u32,
    reciprocal: u32,
    shift: u32,
}

impl Divisor {
    /// `None` unless `divisor` lies in `1..2^31`.
    pub fn new(divisor: usize) -> Option<Self> {
        let divisor = i32::try_from(divisor).ok().filter(|&divisor| divisor > 0)? as u32;
        let shift = divisor.next_power_of_two().ilog2();
        let reciprocal = (1u64 << (31 + shift)).div_ceil(divisor.into()) as u32;
        Some(Self { divisor, reciprocal, shift })
    }

    /// The divisor itself.
    #[inline(always)]
    pub fn get(self) -> u32 {
        self.divisor
    }

    /// Divides `index` in place, and returns the remainder. From 2^31, which no block's index reaches, it
    /// overflows like any arithmetic: it panics in a debug build for the CPU, and else the results are wrong.
    ///
    /// ```
    /// # use inbounds_kernels::tuning::Divisor;
    /// let (columns, mut row) = (Divisor::new(10).unwrap(), 47);
    /// let column = columns.take_digit(&mut row);
    /// assert_eq!((row, column), (4, 7));
    /// ```
    #[inline(always)]
    pub fn take_digit(self, index: &mut u32) -> i32 {
        let high = ((u64::from(*index * 2) * u64::from(self.reciprocal)) >> 32) as u32;
        let quotient = high >> self.shift;
        (core::mem::replace(index, quotient) - quotient * self.divisor) as i32
    }
}
