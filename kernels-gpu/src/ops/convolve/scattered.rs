//! The direct method for many rows that are very short, or that lie along axes whose strides do not merge.
//!
//! The other kernels take two such axes in a launch. This one takes [`AXES`], with a thread for each
//! output. Its arrays have a row at every element from the lowest start of a real row to the highest.

use super::number::Stored;
use super::signal::{Extension, Signal};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// Outputs of a block.
pub const THREADS: usize = 256;
/// The most axes of a launch, beside the one that is filtered.
pub const AXES: usize = 16;

/// Which rows of the signal, the filter and the output belong together.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Places {
    /// The rows at index zero.
    pub first: [i64; 3],
    /// In rows.
    pub strides: [[i64; 3]; AXES],
    /// The length of each axis.
    pub lens: [Divisor; AXES],
    /// Of a row.
    pub outputs: Divisor,
    /// The outputs of all rows.
    pub count: u32,
    /// The axes that count.
    pub rank: u64,
}

/// One thread for each output.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>, u8, u16, u32, u64])]
pub fn convolve_scattered<T: Stored>(
    block: &mut Block<THREADS>,
    signal: Input<T, 2>,
    filter: Input<T, 2>,
    output: Output<T, 2>,
    extension: Extension,
    fill: T,
    is_filter_conjugated: u32,
    places: Places,
) {
    block.keep_loops_rolled();
    block.phase(|thread| {
        let (mut rest, mut rows) = (thread.global_index() as u32, places.first);
        if rest >= places.count {
            return;
        }
        let position = i64::from(places.outputs.take_digit(&mut rest));
        for axis in 0..AXES {
            if axis as u64 >= places.rank {
                break;
            }
            let index = i64::from(places.lens[axis].take_digit(&mut rest));
            (0..3).for_each(|array| rows[array] += index * places.strides[axis][array]);
        }
        let samples = Signal { line: signal.at(rows[0]), extension, fill };
        let taps = Signal::plain(filter.at(rows[1]), is_filter_conjugated);
        let sum = samples.slow_sum(taps, position, 0..taps.line.len() as i64);
        output.write(thread, [rows[2], position], T::from_sum(sum));
    });
}
