//! The direct method for any type, strides and boundary.
//!
//! A block's threads form 1 to 16 lanes, each of which filters a span of one row. Several lanes keep
//! accesses together where the rows are interleaved, and keep threads busy where rows are short. A
//! filter that is long beside the output is cut into parts, which count as further rows.
//!
//! A thread slides a ring of registers along the staged samples, for an odd number of adjacent outputs.

use super::number::{Stored, Sum};
use super::signal::{Extension, Rule, Signal};
use crate::ops::divisor::Divisor;
use crate::tiles::Span;
use crate::{Block, Complex, Input, Output, Shared, Thread, bf16, f16, kernel};
use bytemuck::{Pod, Zeroable};
use core::array::from_fn;

/// Of a block.
pub const THREADS: usize = 128;
/// Leaves a lane 8 threads, whose accesses to one row fill a sector.
pub const MAX_LANES: usize = 16;
/// Rounds of the halo that are loaded together.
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

/// How a launch shares out the work. Blocks count through the groups of lanes, the spans of a row, and
/// the groups of rows.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Tiling {
    /// Taps of a part.
    pub part_len: i64,
    /// Of a group.
    pub rows: Divisor,
    /// The blocks that cover all parts of all rows of a group.
    pub lane_groups: Divisor,
    /// Of a row.
    pub spans: Divisor,
    /// Rows times parts.
    pub lane_count: u32,
    /// Of the lanes of a block.
    pub log2_lanes: u32,
    /// Whether neighbouring threads take neighbouring rows. Zero or one.
    pub is_interleaved: u32,
    /// Zero or one.
    pub is_filter_conjugated: u32,
    /// Unused, to leave no padding.
    pub spare: u32,
}

#[derive(Clone, Copy)]
struct Job<'k, T: Stored> {
    signal: Input<'k, T, 2>,
    filter: Input<'k, T, 2>,
    extension: Extension,
    fill: T,
    tiling: Tiling,
    first_lane: u32,
    first_output: i64,
}

/// What a thread works on.
#[derive(Clone, Copy)]
struct Lane<'k, T: Stored> {
    signal: Signal<'k, T>,
    filter: Signal<'k, T>,
    row: u32,
    part: u32,
    /// The last block's spare lanes repeat its last one.
    is_spare: bool,
    /// The thread's place in the lane.
    slot: u32,
    first_sample_cell: u32,
    first_tap_cell: u32,
}

impl<'k, T: Stored> Job<'k, T> {
    /// Threads of a lane.
    #[inline(always)]
    fn width(&self) -> u32 {
        THREADS as u32 >> (self.tiling.log2_lanes % 8)
    }

    #[inline(always)]
    fn lane<const OUTPUTS: usize>(&self, thread: Thread) -> Lane<'k, T> {
        let (index, log2_lanes) = (thread.index() as u32, self.tiling.log2_lanes % 8);
        let (width, banks) = (self.width(), (128 / size_of::<T::Sum>()) as u32);
        let (lane, slot, gap) = if self.tiling.is_interleaved != 0 {
            (index % (1 << log2_lanes), index >> log2_lanes, (banks >> log2_lanes).max(1))
        } else {
            (index >> (THREADS.ilog2() - log2_lanes), index & (width - 1), width)
        };
        let mut part = (self.first_lane + lane).min(self.tiling.lane_count - 1);
        let row = self.tiling.rows.take_digit(&mut part) as u32;
        let span = width * OUTPUTS as u32;
        Lane {
            signal: Signal {
                line: self.signal.at(row),
                extension: self.extension,
                fill: self.fill,
            },
            filter: Signal::plain(self.filter.at(row), self.tiling.is_filter_conjugated),
            row,
            part,
            is_spare: self.first_lane + lane >= self.tiling.lane_count,
            slot,
            first_sample_cell: lane * (2 * span + gap),
            first_tap_cell: lane * (span + 1),
        }
    }

    #[inline(always)]
    fn first_tap(&self, lane: &Lane<T>) -> i64 {
        i64::from(lane.part) * self.tiling.part_len
    }
}

macro_rules! general_kernels {
    ($($name:ident: $stored:ty => $sum:ty, $min_blocks:literal;)*) => {$(
        /// With several parts it writes `partials`, (groups, rows, parts, outputs), and not `output`.
        #[kernel(min_blocks = $min_blocks)]
        pub fn $name(
            block: &mut Block<THREADS>,
            signal: Input<$stored, 3>,
            filter: Input<$stored, 3>,
            output: Output<$stored, 3>,
            partials: Output<$sum, 4>,
            extension: Extension,
            fill: $stored,
            tiling: Tiling,
            samples: Shared<$sum, { sample_cells::<$sum>() }>,
            taps: Shared<$sum, { tap_cells::<$sum>() }>,
        ) {
            filter_span::<$stored, { outputs_per_thread::<$sum>() }>(
                block,
                ([signal, filter], output, partials),
                (extension, fill, tiling),
                [samples.span(), taps.span()],
            );
        }
    )*};
}

general_kernels! {
    general_f16: f16 => f32, 6;
    general_bf16: bf16 => f32, 6;
    general_f32: f32 => f32, 6;
    general_f64: f64 => f64, 5;
    general_c32: Complex<f32> => Complex<f32>, 5;
    general_c64: Complex<f64> => Complex<f64>, 4;
    general_u8: u8 => u32, 6;
    general_u16: u16 => u32, 6;
    general_u32: u32 => u32, 6;
    general_u64: u64 => u64, 5;
}

type Arrays<'k, T> = ([Input<'k, T, 3>; 2], Output<'k, T, 3>, Output<'k, <T as Stored>::Sum, 4>);

#[inline(always)]
fn filter_span<T: Stored, const OUTPUTS: usize>(
    block: &mut Block<THREADS>,
    ([signal, filter], output, partials): Arrays<T>,
    (extension, fill, tiling): (Extension, T, Tiling),
    cells @ [samples, _]: [Span<T::Sum>; 2],
) {
    block.keep_loops_rolled();
    let mut group = block.index() as u32;
    let first_lane = (tiling.lane_groups.take_digit(&mut group) as u32) << (tiling.log2_lanes % 8);
    let span = (OUTPUTS * THREADS) as i64 >> (tiling.log2_lanes % 8);
    let first_output = i64::from(tiling.spans.take_digit(&mut group)) * span;
    let (signal, filter) = (signal.at(group), filter.at(group));
    let job = Job { signal, filter, extension, fill, tiling, first_lane, first_output };

    let mut sums = block.per_thread([T::Sum::zeroed(); OUTPUTS]);
    let mut done = 0;
    while done < tiling.part_len {
        let count = (tiling.part_len - done).min(span);
        block.phase(
            #[inline(always)]
            |thread| stage::<T, OUTPUTS>(thread, &job, done, count as u32, cells),
        );
        block.phase_with(
            &mut sums,
            #[inline(always)]
            |thread, sums| {
                let lane = job.lane::<OUTPUTS>(thread);
                let left = filter.shape()[1] as i64 - job.first_tap(&lane) - done;
                accumulate(thread, &lane, left.min(count).max(0) as u32, cells, sums);
            },
        );
        done += span;
    }

    // A thread's outputs are adjacent. They pass through shared memory so that the stores coalesce.
    block.phase_with(
        &mut sums,
        #[inline(always)]
        |thread, sums| {
            let lane = job.lane::<OUTPUTS>(thread);
            let own = samples.part(lane.first_sample_cell + lane.slot * OUTPUTS as u32, OUTPUTS);
            (0..OUTPUTS).for_each(|i| own.write(thread, i, sums[i]));
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            let lane = job.lane::<OUTPUTS>(thread);
            if lane.is_spare {
                return;
            }
            drop_padded_terms::<T, OUTPUTS>(thread, &job, &lane, samples);
            let place = |round: usize| lane.slot + round as u32 * job.width();
            let sums: [_; OUTPUTS] =
                from_fn(|round| samples.read(thread, lane.first_sample_cell + place(round)));
            let index = |round: usize| first_output + i64::from(place(round));
            if partials.shape()[0] == 0 {
                let line = output.at(group).at(lane.row);
                (0..OUTPUTS)
                    .for_each(|i| line.write_clipped(thread, index(i), T::from_sum(sums[i])));
            } else {
                let line = partials.at(group).at(lane.row).at(lane.part);
                (0..OUTPUTS).for_each(|i| line.write_clipped(thread, index(i), sums[i]));
            }
        },
    );
}

/// Copies `count` taps from `done` into the lane's part, and the samples that they meet.
#[inline(always)]
fn stage<T: Stored, const OUTPUTS: usize>(
    thread: Thread,
    job: &Job<T>,
    done: i64,
    count: u32,
    [samples, taps]: [Span<T::Sum>; 2],
) {
    let (lane, width) = (job.lane::<OUTPUTS>(thread), job.width());
    let (first_tap, span) = (job.first_tap(&lane) + done, OUTPUTS as u32 * width);
    let first_sample = job.first_output + first_tap;
    let sample = |place: u32| lane.signal.inside(first_sample + i64::from(place));
    let put = |place: u32, value| samples.write(thread, lane.first_sample_cell + place, value);
    let halo =
        |place: u32| (sample(span + place), lane.filter.inside(first_tap + i64::from(place)));
    let put_halo = |place: u32, (sample, tap)| {
        put(span + place, sample);
        taps.write(thread, lane.first_tap_cell + place, tap);
    };

    let own: [_; OUTPUTS] = from_fn(|round| sample(lane.slot + round as u32 * width));
    put_halo(lane.slot, halo(lane.slot));
    (0..OUTPUTS).for_each(|round| put(lane.slot + round as u32 * width, own[round]));
    let (mut next, last) = (lane.slot + width, lane.slot + ((count - 1) & !(width - 1)));
    while next <= last {
        let places: [_; IN_FLIGHT] = from_fn(|round| last.min(next + round as u32 * width));
        let values: [_; IN_FLIGHT] = from_fn(|round| halo(places[round]));
        (0..IN_FLIGHT).for_each(|round| put_halo(places[round], values[round]));
        next += IN_FLIGHT as u32 * width;
    }

    if lane.signal.is_extended(first_sample, first_sample + i64::from(span + last)) {
        let mut place = lane.slot;
        while place <= span + last {
            let index = first_sample + i64::from(place);
            if lane.signal.overhangs(index, index) {
                put(place, lane.signal.get(index));
            }
            place += width;
        }
    }
}

/// Adds the first `count` staged taps, in order.
#[inline(always)]
fn accumulate<T: Stored, const OUTPUTS: usize>(
    thread: Thread,
    lane: &Lane<T>,
    count: u32,
    [samples, taps]: [Span<T::Sum>; 2],
    totals: &mut [T::Sum; OUTPUTS],
) {
    let (own, turn_len) = (lane.first_sample_cell + lane.slot * OUTPUTS as u32, OUTPUTS as u32);
    let first = samples.part(own, OUTPUTS);
    let (mut ring, mut sums): ([_; OUTPUTS], _) = (from_fn(|i| first.read(thread, i)), *totals);
    // A whole turn leaves the ring as it was, so it moves no registers.
    let mut done = 0;
    while done + turn_len <= count {
        let ahead = samples.part(own + done + turn_len, OUTPUTS);
        let weights = taps.part(lane.first_tap_cell + done, OUTPUTS);
        for step in 0..OUTPUTS {
            add_tap(&mut sums, &ring, step, weights.read(thread, step));
            ring[step] = ahead.read(thread, step);
        }
        done += turn_len;
    }
    let ahead = samples.part(own + done + turn_len, OUTPUTS);
    let weights = taps.part(lane.first_tap_cell + done, OUTPUTS);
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
fn drop_padded_terms<T: Stored, const OUTPUTS: usize>(
    thread: Thread,
    job: &Job<T>,
    lane: &Lane<T>,
    sums: Span<T::Sum>,
) {
    let first_tap = job.first_tap(lane);
    let end_tap = (first_tap + job.tiling.part_len).min(lane.filter.line.len() as i64);
    let (first, span) = (job.first_output, OUTPUTS as u32 * job.width());
    let meets_padding = lane.signal.overhangs(first + first_tap, first + i64::from(span) + end_tap);
    if meets_padding & (job.extension.rule == Rule::ABSENT) {
        let mut place = lane.slot;
        while place < span {
            let (cell, output) = (lane.first_sample_cell + place, first + i64::from(place));
            if sums.read(thread, cell).has_nan() {
                let sum = lane.signal.slow_sum(lane.filter, output, first_tap..end_tap);
                sums.write(thread, cell, sum);
            }
            place += job.width();
        }
    }
}
