//! A thread for each output, where the rows are too short to fill a tile.

use super::super::number::Sum;
use super::Phases;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, from_fn};

/// Of a block.
pub const THREADS: usize = 256;

/// By `counts`, the threads go through rows that are interleaved, outputs, and other rows.
#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>])]
pub fn resample_plainly<T: Sum>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 1>,
    output: Output<T, 3>,
    plan: Phases,
    counts: [Divisor; 3],
) {
    block.keep_loops_rolled();
    block.phase(|thread| {
        let mut group = thread.global_index() as u32;
        let [near_row, index, far_row] = from_fn(|i| counts[i].take_digit(&mut group) as u32);
        if (group as usize) < output.shape()[0] {
            let row = near_row + far_row;
            let sum = plan.unpadded_sum([signal.at(group).at(row), filter], plan.phase(index));
            output.write(thread, [group, row, index], sum);
        }
    });
}
