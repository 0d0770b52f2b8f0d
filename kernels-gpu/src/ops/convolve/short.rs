//! The direct method for a few taps, of any type and strides.
//!
//! The cache serves each sample to the few outputs that need it, so nothing is staged and no thread
//! waits for another.

use super::lanes::{THREADS, Tile, Tiling};
use super::number::{Stored, Sum, SumOf};
use super::signal::Extension;
use bytemuck::Zeroable;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{from_fn, opaque};

/// Outputs of a thread: enough bytes in flight to keep the memory busy.
pub const fn outputs_per_thread<S>() -> usize {
    if size_of::<S>() < 16 { 8 } else { 4 }
}

/// A block for each tile. The filter is one part.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>, u8, u16, u32, u64], min_blocks = if size_of::<T>() < 16 { 8 } else { 7 })]
pub fn convolve_short<T: Stored>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 3>,
    output: Output<T, 3>,
    extension: Extension,
    fill: T,
    tiling: Tiling,
) {
    const OUTPUTS: usize = outputs_per_thread::<SumOf<T>>();
    let tile =
        Tile::new(block.index() as u32, OUTPUTS, [signal, filter], (extension, fill, tiling));
    filter_tile::<_, OUTPUTS>(block, &tile, output);
}

#[inline_all]
fn filter_tile<T: Stored, const OUTPUTS: usize>(
    block: &mut Block<THREADS>,
    tile: &Tile<T>,
    output: Output<T, 3>,
) {
    block.keep_loops_rolled();
    block.phase(|thread| {
        let lane = tile.lane(thread.index());
        if lane.is_spare {
            return;
        }
        let [signal, filter] = tile.inputs(lane);
        tile.prefetch::<OUTPUTS>(lane, signal);
        let (first, line) =
            (tile.first_output + i64::from(lane.slot), output.at(tile.group).at(lane.row));
        let (mut sums, mut tap, taps) = ([T::Sum::zeroed(); OUTPUTS], 0, filter.line.len());
        while tap < taps
            && let Some(samples) = signal.try_inside::<OUTPUTS>(first + tap as i64, tile.width)
        {
            let weight = filter.value(filter.line.read(tap));
            sums = from_fn(|i| sums[i].plus_product(samples[i], weight));
            tap += 1;
        }
        if tap == taps {
            return tile.store::<_, OUTPUTS>(thread, lane, line, from_fn(|i| T::from_sum(sums[i])));
        }
        // A window reaches beyond an end.
        for i in 0..opaque(OUTPUTS as u32) {
            let index = first + i64::from(i * tile.width);
            let sum = signal.slow_sum(filter, index, 0..taps as i64);
            line.write_clipped(thread, index, T::from_sum(sum));
        }
    });
}
