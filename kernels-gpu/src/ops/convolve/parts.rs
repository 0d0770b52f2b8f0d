//! Adds up the parts of a filter that the general kernel was given, in a fixed order.

use super::number::{Stored, Sum};
use crate::ops::divisor::Divisor;
use crate::{Block, Complex, Input, Output, Shared, bf16, f16, kernel};
use bytemuck::Zeroable;
use core::array::from_fn;

/// Of a block.
pub const THREADS: usize = 256;
/// Parts that a thread loads together.
pub const IN_FLIGHT: usize = 8;

macro_rules! part_kernels {
    ($($name:ident: $stored:ty => $sum:ty;)*) => {$(
        /// A block takes `1 << log2_width` outputs, and its threads share out their parts.
        #[kernel]
        pub fn $name(
            block: &mut Block<THREADS>,
            partials: Input<$sum, 4>,
            output: Output<$stored, 3>,
            log2_width: u32,
            tiles: Divisor,
            rows: Divisor,
            sums: Shared<$sum, THREADS>,
        ) {
            add_parts(block, partials, output, log2_width, [tiles, rows], sums);
        }
    )*};
}

part_kernels! {
    add_parts_f16: f16 => f32;
    add_parts_bf16: bf16 => f32;
    add_parts_f32: f32 => f32;
    add_parts_f64: f64 => f64;
    add_parts_c32: Complex<f32> => Complex<f32>;
    add_parts_c64: Complex<f64> => Complex<f64>;
    add_parts_u8: u8 => u32;
    add_parts_u16: u16 => u32;
    add_parts_u32: u32 => u32;
    add_parts_u64: u64 => u64;
}

#[inline(always)]
fn add_parts<T: Stored>(
    block: &mut Block<THREADS>,
    partials: Input<T::Sum, 4>,
    output: Output<T, 3>,
    log2_width: u32,
    [tiles, rows]: [Divisor; 2],
    sums: Shared<T::Sum, THREADS>,
) {
    block.keep_loops_rolled();
    let mut group = block.index() as u32;
    let (width, sharers) = (1 << log2_width, THREADS >> log2_width);
    let first = tiles.take_digit(&mut group) as usize * width;
    let row = rows.take_digit(&mut group);
    let (partials, output) = (partials.at(group).at(row), output.at(group).at(row));
    block.phase(
        #[inline(always)]
        |thread| {
            let parts = partials.line_or_empty(first + (thread.index() & (width - 1)));
            let (mut sum, mut part) = (T::Sum::zeroed(), thread.index() >> log2_width);
            while part < parts.len() {
                let next: [_; IN_FLIGHT] = from_fn(|i| parts.read_or_zero(part + i * sharers));
                sum = next.into_iter().fold(sum, Sum::plus);
                part += IN_FLIGHT * sharers;
            }
            sums.write(thread, thread.index(), sum);
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            if thread.index() < width {
                let shares = (0..sharers).map(|i| sums.read(thread, thread.index() + i * width));
                let sum = shares.fold(T::Sum::zeroed(), Sum::plus);
                output.write_clipped(thread, first + thread.index(), T::from_sum(sum));
            }
        },
    );
}
