//! Adds up the parts of a filter that the general kernel was given, in a fixed order.

use super::number::{Stored, Sum};
use bytemuck::Zeroable;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, from_fn};

/// Of a block.
pub const THREADS: usize = 256;
/// Parts that a thread loads together.
pub const IN_FLIGHT: usize = 8;

/// A block for each `1 << log2_width` outputs of a row.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>, u8, u16, u32, u64])]
pub fn add_parts<T: Stored>(
    block: &mut Block<THREADS>,
    partials: Input<T::Sum, 4>,
    output: Output<T, 3>,
    log2_width: u32,
    tiles: Divisor,
    rows: Divisor,
    sums: Shared<T::Sum, THREADS>,
) {
    block.keep_loops_rolled();
    let mut group = block.index() as u32;
    let (width, sharers) = (1 << log2_width, THREADS >> log2_width);
    let first = tiles.take_digit(&mut group) as usize * width;
    let row = rows.take_digit(&mut group);
    let (partials, output) = (partials.at(group).at(row), output.at(group).at(row));
    block.phase(|thread| {
        let parts = partials.line_or_empty(first + (thread.index() & (width - 1)));
        let (mut sum, mut part) = (T::Sum::zeroed(), thread.index() >> log2_width);
        while part < parts.len() {
            let next: [_; IN_FLIGHT] = from_fn(|i| parts.read_or_zero(part + i * sharers));
            sum = next.into_iter().fold(sum, Sum::plus);
            part += IN_FLIGHT * sharers;
        }
        sums.write(thread, thread.index(), sum);
    });
    block.phase(|thread| {
        if thread.index() < width {
            let shares = (0..sharers).map(|i| sums.read(thread, thread.index() + i * width));
            let sum = shares.fold(T::Sum::zeroed(), Sum::plus);
            output.write_clipped(thread, first + thread.index(), T::from_sum(sum));
        }
    });
}
