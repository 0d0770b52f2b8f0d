//! The direct method for rows of adjacent `f32`s, with one filter and nothing beyond their ends.
//!
//! A block stages a tile of the signal in shared memory. Each thread then slides a window of
//! registers along it, so that one 16-byte load feeds four taps of all its outputs.
//!
//! The tile starts where the output is aligned, and the taps are shifted by up to three places to
//! where the signal is aligned. So rows at any address use 16-byte accesses, and every output sums
//! its taps in the same order.

use super::BLOCKS_AHEAD;
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, from_fn};

const THREADS: usize = 128;
/// Quads of taps that are staged at once: at most one a thread, and whole turns of every window.
const CHUNK: usize = 120;

/// For work too small to fill the chip with larger tiles.
pub const SMALL: usize = 0;
/// For short filters, which are bound by memory.
pub const MEDIUM: usize = 1;
/// For filters that are bound by arithmetic.
pub const LARGE: usize = 2;
/// For more than [`MAX_SHORT_TAPS`] taps.
pub const LONG: usize = 3;

/// Quads of output for each thread. They are odd, so that a warp's windows start in distinct banks.
const fn quads(size: usize) -> usize {
    match size {
        SMALL => 1,
        LARGE => 5,
        _ => 3,
    }
}

const fn min_blocks(size: usize) -> usize {
    match size {
        MEDIUM => 8,
        LARGE => 7,
        LONG => 6,
        _ => 0,
    }
}

/// The outputs of a block.
pub const fn tile_len(size: usize) -> usize {
    4 * quads(size) * THREADS
}

/// How far before its row the first tile may start, to be aligned.
pub const MAX_LEAD: usize = 3;

/// The most taps that fit in one chunk, whatever their shift.
pub const MAX_SHORT_TAPS: usize = 4 * CHUNK - 3;

/// One row's work.
#[derive(Clone, Copy)]
struct Row<'k> {
    signal: Input<'k, f32, 1>,
    filter: Input<'k, f32, 1>,
    output: Output<'k, f32, 1>,
    pad: i64,
}

/// A block for each tile of each row.
#[kernel(for SIZE in [SMALL, MEDIUM, LARGE, LONG], min_blocks = min_blocks(SIZE))]
pub fn convolve_contiguous<const SIZE: usize>(
    block: &mut Block<THREADS>,
    signal: Input<f32, 2>,
    filter: Input<f32, 1>,
    output: Output<f32, 2>,
    pad: i64,
    tiles_per_row: Divisor,
    samples: Shared<Quad, { (quads(SIZE) + 1) * THREADS }>,
    taps: Shared<Quad, THREADS>,
) {
    const QUADS: usize = quads(SIZE);
    let mut row = block.index() as u32;
    let tile = tiles_per_row.take_digit(&mut row);
    let (signal, output) = (signal.at(row), output.at(row));
    let row = Row { signal, filter, output, pad };
    filter_tile::<QUADS, { QUADS + 1 }, _, { SIZE == LONG }>(
        block,
        row,
        tile as usize,
        samples,
        taps,
    );
}

/// The first block of a ragged row with `offset` outputs before it. Two spare blocks a row cover the
/// partial tiles at its ends, so a block finds its row by search and no table is needed.
#[inline(always)]
pub fn first_ragged_block(row: usize, offset: usize) -> usize {
    offset / tile_len(LONG) + 2 * row
}

/// Filters rows of different lengths. With `is_valid_mode`, a row's padding follows from its length.
#[kernel(min_blocks = 4)]
pub fn convolve_ragged(
    block: &mut Block<THREADS>,
    signals: RaggedInput<f32>,
    filter: Input<f32, 1>,
    outputs: RaggedOutput<f32>,
    pad: i64,
    is_valid_mode: u32,
    samples: Shared<Quad, { (quads(LONG) + 1) * THREADS }>,
    taps: Shared<Quad, THREADS>,
) {
    let first_block = |row: usize| first_ragged_block(row, outputs.offset(row));
    let (mut row, mut end) = (0, outputs.rows());
    while end - row > 1 {
        let middle = (row + end) / 2;
        *(if first_block(middle) <= block.index() { &mut row } else { &mut end }) = middle;
    }
    let tile = block.index() - first_block(row);
    let (signal, output) = (signals.at(row), outputs.at(row));
    let pad =
        if is_valid_mode != 0 { filter.len().saturating_sub(signal.len()) as i64 } else { pad };
    let row = Row { signal, filter, output, pad };
    filter_tile::<{ quads(LONG) }, { quads(LONG) + 1 }, _, true>(block, row, tile, samples, taps);
}

/// `RING` is `QUADS + 1`: the quads of samples that one quad of taps touches. Without `IS_LONG` the
/// taps are one chunk, and there is no loop around the sums to take up registers.
#[inline_all]
fn filter_tile<const QUADS: usize, const RING: usize, const LEN: usize, const IS_LONG: bool>(
    block: &mut Block<THREADS>,
    row: Row,
    tile: usize,
    samples: Shared<Quad, LEN>,
    taps: Shared<Quad, THREADS>,
) {
    const { assert!(RING == QUADS + 1 && CHUNK.is_multiple_of(RING) && CHUNK + QUADS <= THREADS) };
    let tile_len = (4 * QUADS * THREADS) as i64;
    let first_output = tile as i64 * tile_len - (-(row.output.aligned_quads().0 as i64) & 3);
    if first_output >= row.output.len() as i64 {
        return;
    }
    let shift = (first_output - row.pad - row.signal.aligned_quads().0 as i64) & 3;
    let first_sample = first_output - row.pad - shift;
    let (signal_len, shifted_taps) = (row.signal.len() as i64, row.filter.len() as i64 + shift);

    let mut sums = block.per_thread([[0.0; 4]; QUADS]);
    // Taps that meet only padding are left out, so a filter longer than the signal stays cheap.
    let mut first_tap = if IS_LONG { (-first_sample - tile_len).max(0) & !3 } else { 0 };
    let end_tap = if IS_LONG { shifted_taps.min(signal_len - first_sample) } else { shifted_taps };
    while !IS_LONG || first_tap < end_tap {
        let from = if first_tap == 0 { shift as u32 } else { 0 };
        let to = ((end_tap - first_tap) as u64).min(4 * CHUNK as u64) as u32;
        block.phase(|thread| {
            let own = padded_quad(row.filter, first_tap - shift + 4 * thread.index() as i64);
            stage::<QUADS, RING, LEN>(thread, row.signal, first_sample + first_tap, to, samples);
            taps.write(thread, thread.index(), own);
        });
        block.phase_with(&mut sums, |thread, sums| {
            accumulate::<QUADS, RING, LEN>(thread, samples, taps, from, to, sums)
        });
        if !IS_LONG {
            break;
        }
        first_tap += 4 * CHUNK as i64;
    }

    // A thread's outputs are adjacent. They pass through shared memory so that the stores coalesce.
    block.phase_with(&mut sums, |thread, sums| {
        for quad in 0..QUADS {
            samples.write(thread, QUADS * thread.index() + quad, sums[quad]);
        }
    });
    let meets_padding = first_sample < 0 || first_sample + tile_len + shifted_taps > signal_len;
    block.phase(|thread| store::<QUADS, LEN>(thread, row, first_output, meets_padding, samples));
}

#[inline(always)]
fn padded_quad(line: Input<f32, 1>, start: i64) -> Quad {
    from_fn(|lane| line.read_or_zero(start + lane as i64))
}

/// Copies the tile from `start`, which is aligned, and the halo that `taps` taps need.
#[inline(always)]
fn stage<const QUADS: usize, const RING: usize, const LEN: usize>(
    thread: Thread,
    signal: Input<f32, 1>,
    start: i64,
    taps: u32,
    samples: Shared<Quad, LEN>,
) {
    let (lead, middle) = signal.aligned_quads();
    let first = (start - lead as i64) >> 2;
    let count = QUADS * THREADS + taps.div_ceil(4) as usize;
    let quad = |step: usize| step * THREADS + thread.index();
    let put = |staged: [Quad; RING]| {
        for step in 0..RING {
            samples.write(thread, quad(step), staged[step]);
        }
    };
    if let Some(tile) = middle.try_window(first, [count]) {
        let staged = from_fn(|step| tile.read_or_zero(quad(step)));
        let later =
            middle.try_window(first + (BLOCKS_AHEAD * QUADS * THREADS) as i64, [QUADS * THREADS]);
        if let (Some(later), true) = (later, QUADS > SMALL) {
            (0..QUADS).for_each(|step| later.prefetch(quad(step)));
        }
        put(staged);
        return;
    }
    put(from_fn(|step| middle.read_or_zero(first + quad(step) as i64)));
    // The unaligned ends, or all of a strided signal.
    for step in 0..count.div_ceil(THREADS) {
        let own = quad(step % RING);
        if !middle.contains(first + own as i64) {
            samples.write(thread, own, padded_quad(signal, start + 4 * own as i64));
        }
    }
}

/// Adds the staged taps `from..to`. The others are skipped rather than multiplied as zeros, which
/// would spread a NaN further than the filter reaches.
#[inline(always)]
fn accumulate<const QUADS: usize, const RING: usize, const LEN: usize>(
    thread: Thread,
    samples: Shared<Quad, LEN>,
    taps: Shared<Quad, THREADS>,
    from: u32,
    to: u32,
    totals: &mut [Quad; QUADS],
) {
    // From here on the checks are the same for all threads, which keeps the warp's control uniform.
    let own = samples.window::<THREADS>(QUADS * thread.index());
    let mut sums = *totals;

    let mut group = 0;
    if from > 0 {
        add_group::<QUADS, RING>(thread, own, taps, 0, from..to, &mut sums);
        group = 1;
    }
    if 4 * (group + RING as u32) <= to {
        let mut ring = [[0.0; 4]; RING];
        for quad in 0..QUADS {
            ring[quad] = own.read(thread, group + quad as u32);
        }
        // A whole turn leaves the ring as it was, so it moves no registers.
        while 4 * (group + RING as u32) <= to {
            let ahead = own.window::<RING>(group + QUADS as u32);
            let next_taps = taps.window::<RING>(group);
            for turn in 0..RING {
                ring[(turn + QUADS) % RING] = ahead.read(thread, turn);
                let weights = next_taps.read(thread, turn);
                for lane in 0..4 {
                    add_tap(&mut sums, &ring, 4 * turn + lane, weights[lane]);
                }
            }
            group += RING as u32;
        }
    }
    while 4 * group < to {
        add_group::<QUADS, RING>(thread, own, taps, group, from..to, &mut sums);
        group += 1;
    }
    *totals = sums;
}

/// Adds the taps of one quad that lie in `wanted`.
#[inline(always)]
fn add_group<const QUADS: usize, const RING: usize>(
    thread: Thread,
    samples: Shared<Quad, THREADS>,
    taps: Shared<Quad, THREADS>,
    group: u32,
    wanted: Range<u32>,
    sums: &mut [Quad; QUADS],
) {
    let (window, weights) = (samples.window::<RING>(group), taps.read(thread, group));
    let ring: [Quad; RING] = from_fn(|quad| window.read(thread, quad));
    for lane in 0..4 {
        if wanted.contains(&(4 * group + lane as u32)) {
            add_tap(sums, &ring, lane, weights[lane]);
        }
    }
}

/// Adds `tap` times the samples that start `offset` places into the ring.
#[inline(always)]
fn add_tap<const QUADS: usize, const RING: usize>(
    sums: &mut [Quad; QUADS],
    ring: &[Quad; RING],
    offset: usize,
    tap: f32,
) {
    for (output, sum) in sums.as_flattened_mut().iter_mut().enumerate() {
        *sum = fma(ring.as_flattened()[(offset + output) % (4 * RING)], tap, *sum);
    }
}

#[inline(always)]
fn store<const QUADS: usize, const LEN: usize>(
    thread: Thread,
    row: Row,
    first_output: i64,
    meets_padding: bool,
    results: Shared<Quad, LEN>,
) {
    let (lead, middle) = row.output.aligned_quads();
    let first = (first_output - lead as i64) >> 2;
    if let (Some(tile), false) = (middle.try_window(first, [QUADS * THREADS]), meets_padding) {
        for step in 0..QUADS {
            let quad = step * THREADS + thread.index();
            tile.write(thread, quad, results.read(thread, quad));
        }
        return;
    }
    let end = (row.output.len() as i64 - first_output + 3) / 4;
    let mut quad = thread.index();
    while (quad as i64) < end.min((QUADS * THREADS) as i64) {
        let mut sums = results.read(thread, quad);
        if middle.contains(first + quad as i64) && !sums.iter().any(|sum| sum.is_nan()) {
            middle.write(thread, first + quad as i64, sums);
        } else {
            let start = first_output + 4 * quad as i64;
            for i in start..(start + 4).min(row.output.len() as i64) {
                // Padding times a tap that is not finite gave a NaN that does not belong.
                let sum =
                    if meets_padding && sums[0].is_nan() { unpadded_sum(row, i) } else { sums[0] };
                row.output.write_clipped(thread, i, sum);
                sums = from_fn(|lane| sums[(lane + 1) % 4]);
            }
        }
        quad += THREADS;
    }
}

/// Output `i`, from only the taps that meet the signal.
#[inline(always)]
fn unpadded_sum(row: Row, i: i64) -> f32 {
    let start = i - row.pad;
    let taps = (-start).max(0)..(row.signal.len() as i64 - start).min(row.filter.len() as i64);
    let mut sum = 0.0;
    for tap in taps {
        sum = fma(row.signal.read(start + tap), row.filter.read(tap), sum);
        if sum.is_nan() {
            break;
        }
    }
    sum
}
