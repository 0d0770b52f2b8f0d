//! The direct method for a few lags of a long filter, such as the gradient of a short one.
//!
//! The threads of a lane share out the taps, and their sums are added in a fixed order. Nothing lies beyond
//! the ends of the signal.

use super::lanes::{Lane, THREADS, Tile, Tiling};
use super::number::{Stored, Sum, SumOf};
use super::signal::Extension;
use bytemuck::Zeroable;
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::from_fn;

/// Of a block.
pub const LANES: usize = 4;
/// Threads of a lane.
pub const WIDTH: usize = THREADS / LANES;
/// The outputs that are summed together.
pub const LAGS: usize = 4;
/// A lane prefetches for so many rounds later.
const ROUNDS_AHEAD: usize = 2;

/// Taps that a thread loads together.
const fn in_flight<S>() -> usize {
    32 / size_of::<S>()
}

/// With several parts it writes `partials`, (groups, rows, parts, outputs), and not `output`.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>, u8, u16, u32, u64], min_blocks = if size_of::<T>() == 1 { 4 } else { 5 })]
pub fn convolve_lags<T: Stored>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 3>,
    output: Output<T, 3>,
    partials: Output<T::Sum, 4>,
    extension: Extension,
    tiling: Tiling,
    shares: Shared<T::Sum, { LAGS * THREADS }>,
) {
    const COUNT: usize = in_flight::<SumOf<T>>();
    block.keep_loops_rolled();
    let tiling = Tiling { log2_lanes: LANES.ilog2(), ..tiling };
    let tile =
        Tile::new(block.index() as u32, 1, [signal, filter], (extension, T::zeroed(), tiling));
    let first = tile.first_output / (WIDTH / LAGS) as i64;
    let cell =
        |lane: Lane, slot: u32, lag: u32| (lane.index * WIDTH as u32 + slot) * LAGS as u32 + lag;
    block.phase(|thread| {
        let lane = tile.lane(thread.index());
        let sums = own_sums::<T, COUNT>(&tile, lane, first);
        (0..LAGS)
            .for_each(|lag| shares.write(thread, cell(lane, lane.slot, lag as u32), sums[lag]));
    });
    block.phase(|thread| {
        let lane = tile.lane(thread.index());
        if lane.is_spare | (lane.slot >= LAGS as u32) {
            return;
        }
        let each = (0..WIDTH as u32).map(|slot| shares.read(thread, cell(lane, slot, lane.slot)));
        let (sum, lag) = (each.fold(T::Sum::zeroed(), Sum::plus), first + i64::from(lane.slot));
        if partials.shape()[0] == 0 {
            output.at(tile.group).at(lane.row).write_clipped(thread, lag, T::from_sum(sum));
        } else {
            partials.at(tile.group).at(lane.row).at(lane.part).write_clipped(thread, lag, sum);
        }
    });
}

/// The thread's terms of the outputs from `first`.
#[inline_all]
fn own_sums<T: Stored, const COUNT: usize>(
    tile: &Tile<T>,
    lane: Lane,
    first: i64,
) -> [T::Sum; LAGS] {
    let ([signal, filter], mut sums) = (tile.inputs(lane), [T::Sum::zeroed(); LAGS]);
    let Range { start: mut tap, end } = tile.taps(lane);
    let (taps, reach) = (filter.line.window(0, [end as usize]), (COUNT - 1) * WIDTH + LAGS);
    tap += i64::from(lane.slot);
    while tap < end {
        // Too few loads fit in the registers to hide the wait for memory. Other types have none to spare for this.
        let later = tap + (ROUNDS_AHEAD * COUNT * WIDTH + (COUNT - 1) * lane.slot as usize) as i64;
        if matches!(size_of::<T>(), 2 | 4)
            & taps.contains(later)
            & !signal.overhangs(first + later, first + later)
        {
            taps.prefetch(later);
            signal.line.prefetch(first + later - signal.extension.pad);
        }
        if let Some(weights) = taps.try_stepped::<COUNT>(tap, WIDTH as u32)
            && let Some(samples) =
                signal.line.try_window(first + tap - signal.extension.pad, [reach])
        {
            let add = |sums: &mut [T::Sum; LAGS], samples: Input<T, 1>| {
                for i in 0..COUNT {
                    let (weight, met) =
                        (filter.value(weights.read(i)), |lag| samples.read(i * WIDTH + lag));
                    *sums = from_fn(|lag| sums[lag].plus_product(signal.value(met(lag)), weight));
                }
            };
            match samples.contiguous() {
                Some(adjacent) => add(&mut sums, adjacent),
                None => add(&mut sums, samples),
            }
        } else {
            for own in (0..COUNT).map(|i| tap + (i * WIDTH) as i64) {
                let weight = filter.value(taps.read_or_zero(own));
                sums = from_fn(|lag| {
                    let at = first + own + lag as i64;
                    let sum = sums[lag].plus_product(signal.inside(at), weight);
                    if signal.overhangs(at, at) | (own >= end) { sums[lag] } else { sum }
                });
            }
        }
        tap += (COUNT * WIDTH) as i64;
    }
    sums
}
