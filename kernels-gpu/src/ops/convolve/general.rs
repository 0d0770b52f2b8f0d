//! The direct method for any type, strides and boundary.
//!
//! Each lane stages its span in shared memory. A thread then slides a ring of registers along it, for an
//! odd number of adjacent outputs.

use super::lanes::{Lane, MAX_LANES, THREADS, Tile, Tiling};
use super::number::{Stored, Sum, SumOf};
use super::signal::{Extension, Signal};
use bytemuck::Zeroable;
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{SharedSlice, from_fn};

/// Places that are loaded together.
const IN_FLIGHT: usize = 4;

/// Outputs of a thread: enough to hide its two shared loads for each tap.
pub const fn outputs_per_thread<S>() -> usize {
    match size_of::<S>() {
        4 => 13,
        8 => 9,
        _ => 5,
    }
}

/// A span and a halo for each lane, and the gaps that put the lanes in distinct banks.
const fn sample_cells<S>() -> usize {
    (2 * outputs_per_thread::<S>() + 1) * THREADS + outputs_per_thread::<S>()
}

const fn tap_cells<S>() -> usize {
    outputs_per_thread::<S>() * (THREADS + 1) + MAX_LANES
}

/// A thread's lane, and where that keeps its samples and its taps.
#[derive(Clone, Copy)]
struct Staged {
    lane: Lane,
    first_sample: u32,
    first_tap: u32,
}

impl Staged {
    #[inline(always)]
    fn new<T: Stored>(tile: &Tile<T>, thread: usize) -> Self {
        let (lane, banks) = (tile.lane(thread), (128 / size_of::<T::Sum>()) as u32);
        let is_interleaved = tile.tiling.is_interleaved != 0;
        let gap =
            if is_interleaved { (banks >> tile.tiling.log2_lanes).max(1) } else { tile.width };
        Self {
            lane,
            first_sample: lane.index * (2 * tile.span + gap),
            first_tap: lane.index * (tile.span + 1),
        }
    }
}

/// With several parts it writes `partials`, (groups, rows, parts, outputs), and not `output`.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>, u8, u16, u32, u64], min_blocks = <T as Stored>::GENERAL_BLOCKS)]
pub fn convolve_general<T: Stored>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 3>,
    output: Output<T, 3>,
    partials: Output<T::Sum, 4>,
    extension: Extension,
    fill: T,
    tiling: Tiling,
    samples: Shared<T::Sum, { sample_cells::<SumOf<T>>() }>,
    taps: Shared<T::Sum, { tap_cells::<SumOf<T>>() }>,
) {
    const OUTPUTS: usize = outputs_per_thread::<SumOf<T>>();
    let tile =
        Tile::new(block.index() as u32, OUTPUTS, [signal, filter], (extension, fill, tiling));
    filter_tile::<_, OUTPUTS>(
        block,
        &tile,
        (output, partials),
        [samples.as_slice(), taps.as_slice()],
    );
}

#[inline_all]
fn filter_tile<T: Stored, const OUTPUTS: usize>(
    block: &mut Block<THREADS>,
    tile: &Tile<T>,
    (output, partials): (Output<T, 3>, Output<T::Sum, 4>),
    cells @ [samples, _]: [SharedSlice<T::Sum>; 2],
) {
    block.keep_loops_rolled();
    // To keep these from phase to phase would take more registers than there are.
    let place = |thread: Thread| Staged::new(tile, thread.index());
    let (mut sums, part_len) =
        (block.per_thread([T::Sum::zeroed(); OUTPUTS]), tile.tiling.part_len);
    let mut done = 0;
    loop {
        let count = (part_len - done).min(tile.span.into());
        block.phase(|thread| {
            let own = &place(thread);
            let (inputs, first_tap) = (tile.inputs(own.lane), tile.taps(own.lane).start + done);
            if done == 0 {
                tile.prefetch::<OUTPUTS>(own.lane, inputs[0]);
            }
            stage::<T, OUTPUTS>(thread, (tile, own), inputs, (first_tap, count as u32), cells);
        });
        block.phase_with(&mut sums, |thread, sums| {
            let own = &place(thread);
            let Range { start, end } = tile.taps(own.lane);
            let left = end - start - done;
            accumulate(thread, own, left.min(count).max(0) as u16, cells, sums);
        });
        done += i64::from(tile.span);
        if done >= part_len {
            break;
        }
    }

    // A thread's outputs are adjacent. They pass through shared memory so that the stores coalesce.
    block.phase_with(&mut sums, |thread, sums| {
        let own = &place(thread);
        samples.write_stepped(thread, own.first_sample + own.lane.slot * OUTPUTS as u32, 1, *sums);
    });
    block.phase(|thread| {
        let own @ &Staged { lane, .. } = &place(thread);
        if lane.is_spare {
            return;
        }
        drop_padded_terms(thread, tile, own, samples);
        let sums =
            samples.read_stepped::<OUTPUTS>(thread, own.first_sample + lane.slot, tile.width);
        if partials.shape()[0] == 0 {
            let values: [_; OUTPUTS] = from_fn(|i| T::from_sum(sums[i]));
            tile.store(thread, lane, output.at(tile.group).at(lane.row), values);
        } else {
            tile.store(thread, lane, partials.at(tile.group).at(lane.row).at(lane.part), sums);
        }
    });
}

/// Copies `count` taps from `first_tap`, and the samples that they meet.
#[inline(always)]
fn stage<T: Stored, const OUTPUTS: usize>(
    thread: Thread,
    (&Tile { first_output, width, span, .. }, own): (&Tile<T>, &Staged),
    [signal, filter]: [Signal<T>; 2],
    (first_tap, count): (i64, u32),
    [samples, taps]: [SharedSlice<T::Sum>; 2],
) {
    let (slot, first) = (own.lane.slot, first_output + first_tap);
    let sample = |place: u32| signal.inside(first + i64::from(place));
    let halo = |place: u32| (sample(span + place), filter.inside(first_tap + i64::from(place)));
    let put_halo = |place: u32, (sample, tap)| {
        samples.write(thread, own.first_sample + span + place, sample);
        taps.write(thread, own.first_tap + place, tap);
    };

    let first_of_halo = halo(slot);
    if let Some(values) = signal.try_inside::<OUTPUTS>(first + i64::from(slot), width) {
        samples.write_stepped(thread, own.first_sample + slot, width, values);
    } else {
        let put = |place: u32, sample| samples.write(thread, own.first_sample + place, sample);
        copy_places([slot, slot + span - width, width], sample, put);
    }
    put_halo(slot, first_of_halo);
    let last = slot + ((count - 1) & !(width - 1));
    copy_places([slot + width, last, width], halo, put_halo);

    if signal.is_extended(first, first + i64::from(span + last)) {
        let mut place = slot;
        while place <= span + last {
            let index = first + i64::from(place);
            if signal.overhangs(index, index) {
                samples.write(thread, own.first_sample + place, signal.get(index));
            }
            place += width;
        }
    }
}

/// Every `step`-th place from `next` to `last`.
#[inline(always)]
fn copy_places<V: Copy>(
    [mut next, last, step]: [u32; 3],
    get: impl Fn(u32) -> V,
    put: impl Fn(u32, V),
) {
    while next <= last {
        let places: [_; IN_FLIGHT] = from_fn(|round| last.min(next + round as u32 * step));
        let values: [_; IN_FLIGHT] = from_fn(|round| get(places[round]));
        (0..IN_FLIGHT).for_each(|round| put(places[round], values[round]));
        next += IN_FLIGHT as u32 * step;
    }
}

/// Adds the first `count` staged taps, in order.
#[inline(always)]
fn accumulate<S: Sum, const OUTPUTS: usize>(
    thread: Thread,
    own: &Staged,
    count: u16,
    [samples, taps]: [SharedSlice<S>; 2],
    totals: &mut [S; OUTPUTS],
) {
    let (first, turn_len) = (own.first_sample + own.lane.slot * OUTPUTS as u32, OUTPUTS as u32);
    // The compiler can tell that every turn lies within these, as nothing here can overflow.
    let count = u32::from(count);
    let samples = samples.part(first, (count + 2 * turn_len) as usize);
    let taps = taps.part(own.first_tap, (count + turn_len) as usize);
    let (mut ring, mut sums) = (samples.read_stepped::<OUTPUTS>(thread, 0, 1), *totals);
    let turn = |done: u32| (samples.part(done + turn_len, OUTPUTS), taps.part(done, OUTPUTS));
    // A whole turn leaves the ring as it was, so it moves no registers.
    let mut done = 0;
    while done + turn_len <= count {
        let (ahead, weights) = turn(done);
        for step in 0..OUTPUTS {
            add_tap(&mut sums, &ring, step, weights.read(thread, step));
            ring[step] = ahead.read(thread, step);
        }
        done += turn_len;
    }
    let (ahead, weights) = turn(done.min(count));
    for step in 0..OUTPUTS - 1 {
        if done + (step as u32) < count {
            add_tap(&mut sums, &ring, step, weights.read(thread, step));
            ring[step] = ahead.read(thread, step);
        }
    }
    *totals = sums;
}

#[inline(always)]
fn add_tap<S: Sum, const OUTPUTS: usize>(
    sums: &mut [S; OUTPUTS],
    ring: &[S; OUTPUTS],
    step: usize,
    tap: S,
) {
    for output in 0..OUTPUTS {
        sums[output] = sums[output].plus_product(ring[(step + output) % OUTPUTS], tap);
    }
}

/// Padding times a tap that is not finite gave a NaN that does not belong, so it is summed again.
#[inline(always)]
fn drop_padded_terms<T: Stored>(
    thread: Thread,
    tile: &Tile<T>,
    own: &Staged,
    sums: SharedSlice<T::Sum>,
) {
    if tile.meets_padding(tile.taps(own.lane)) {
        let ([signal, filter], mut place) = (tile.inputs(own.lane), own.lane.slot);
        while place < tile.span {
            let (cell, output) = (own.first_sample + place, tile.first_output + i64::from(place));
            if sums.read(thread, cell).has_nan() {
                sums.write(thread, cell, signal.slow_sum(filter, output, tile.taps(own.lane)));
            }
            place += tile.width;
        }
    }
}
