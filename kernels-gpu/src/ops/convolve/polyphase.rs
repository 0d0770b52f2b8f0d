//! Resampling: `y[i] = sum over j of signal[j] * filter[first + i * down - j * up]`.
//!
//! The outputs repeat their taps with a period, in which the signal moves on by a hop. So a thread takes one
//! phase, its place in the period, for a run of periods. Its samples that lie a hop apart are staged side by
//! side, and each such line is an ordinary filter that a window slides along.

use super::number::{Sum, add_products};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, Grid, InputGrids, Read, SharedSlice, from_fn, opaque};

type Taps<'k, T> = Grid<'k, T, 1, Read>;

/// Of a block.
pub const THREADS: usize = 256;
const IN_FLIGHT: usize = 8;

/// The periods of a thread. They are odd, so that the runs of a warp start in distinct banks.
pub const fn run_len<T>() -> usize {
    match size_of::<T>() {
        4 => 15,
        8 => 9,
        _ => 5,
    }
}

/// The most staged samples.
pub const fn max_cells<T>() -> usize {
    36 * 1024 / size_of::<T>()
}

/// How a launch shares out the work. A block takes some phases of some periods of one row. It stages the taps'
/// samples in chunks, of some lines and some hops.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Phases {
    /// The formula's `first`, divided by `up` and rounded down.
    pub first_sample: i64,
    /// The rest of that division.
    pub first_tap: u32,
    /// At most 2^30, as are `down` and the number of taps.
    pub up: Divisor,
    /// As in the formula.
    pub down: u32,
    /// In outputs.
    pub period: u32,
    /// In samples.
    pub hop: Divisor,
    /// The taps of the filter, as a multiple of `up` and the rest.
    pub taps: [u32; 2],
    /// Blocks count through rows that are interleaved, groups of phases, groups of periods, and other rows.
    pub counts: [Divisor; 4],
    /// Of a block.
    pub phases: Divisor,
    /// Of a block, for each phase.
    pub runs: u32,
    /// The lines and the hops of a chunk's taps.
    pub chunk: [u32; 2],
    /// A chunk's own lines, and those by which the block's phases differ.
    pub lines: Divisor,
    /// The threads that load one line.
    pub sharers: u32,
    /// From line to line.
    pub pitch: u32,
}

/// What a thread knows of its phase.
#[derive(Clone, Copy)]
struct Phase {
    /// The sample that its last tap meets in the first period.
    start: i64,
    /// That tap's index, if it has one.
    last_tap: u32,
    taps: u32,
}

#[inline_all]
impl Phases {
    fn phase(&self, index: u32) -> Phase {
        let (up, ahead) =
            (self.up.get(), u64::from(self.first_tap) + u64::from(index) * u64::from(self.down));
        let (whole, rest) = if ahead >> 31 == 0 {
            let mut whole = ahead as u32;
            let rest = self.up.take_digit(&mut whole) as u32;
            (whole.into(), rest)
        } else {
            (ahead / u64::from(up), (ahead % u64::from(up)) as u32)
        };
        let taps = self.taps[0] + u32::from(rest < self.taps[1]);
        let behind = i64::from(taps) - 1;
        Phase {
            start: self.first_sample + whole as i64 - behind,
            last_tap: rest + taps.saturating_sub(1) * up,
            taps,
        }
    }
}

/// Arrays of rank 3 are (groups, rows, positions). Terms beyond the signal are left out.
#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>], min_blocks = if size_of::<T>() == 4 { 3 } else { 2 })]
pub fn resample<T: Sum>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: InputGrids<T, 1>,
    output: Output<T, 3>,
    plan: Phases,
    cells: Shared<T, { max_cells::<T>() }>,
) {
    const RUN: usize = run_len::<T>();
    let mut group = block.index() as u32;
    let [near_row, phases, periods, far_row] =
        from_fn(|i| plan.counts[i].take_digit(&mut group) as u32);
    let (signal, output) =
        (signal.at(group).at(near_row + far_row), output.at(group).at(near_row + far_row));
    let corner =
        (phases * plan.phases.get(), i64::from(periods) * i64::from(plan.runs * RUN as u32));
    resample_tile::<T, RUN>(block, (signal, filter.at(0), output), &plan, corner, cells.as_slice());
}

#[inline_all]
fn resample_tile<T: Sum, const RUN: usize>(
    block: &mut Block<THREADS>,
    (signal, filter, output): (Input<T, 1>, Taps<T>, Output<T, 1>),
    plan: &Phases,
    (first_phase, first_period): (u32, i64),
    cells: SharedSlice<T>,
) {
    block.keep_loops_rolled();
    let (hop, periods, leader) = (plan.hop.get(), plan.runs * RUN as u32, plan.phase(first_phase));
    let most_taps = plan.taps[0] + u32::from(plan.taps[1] > 0);
    // No phase of the block starts before this.
    let lowest = leader.start - i64::from(most_taps - leader.taps);
    let first_sample = lowest + first_period * i64::from(hop);
    let place = |index: u32| {
        let mut run = index;
        (plan.phases.take_digit(&mut run) as u32, run)
    };
    let mut sums = block.per_thread([T::zeroed(); RUN]);
    // Taps that meet only padding are left out, so a filter longer than the signal stays cheap.
    let mut idle = (-first_sample - THREADS as i64).clamp(0, most_taps.into()) as u32;
    plan.hop.take_digit(&mut idle);
    let (mut first_line, mut first_tap) = (0, idle.saturating_sub(periods) * hop);
    let end = (signal.len() as i64 - first_sample).clamp(0, most_taps.into()) as u32;
    while first_tap < end {
        let skipped = first_tap + first_line;
        let hops = periods + plan.chunk[1] - 1;
        block.phase(|thread| {
            stage(thread, signal, (first_sample + i64::from(skipped), hops), plan, cells)
        });
        block.phase_with(&mut sums, |thread, sums| {
            let (phase, run) = place(thread.index() as u32);
            if (run < plan.runs) & (first_phase + phase < plan.period) {
                let own = plan.phase(first_phase + phase);
                let cell = (own.start - lowest) as u32 * plan.pitch + run * RUN as u32;
                let lines = plan.chunk[0].min(hop - first_line);
                add_lines(thread, (filter, cells), plan, (own, cell), [skipped, lines], sums);
            }
        });
        first_line += plan.chunk[0];
        if first_line >= hop.min(most_taps) {
            (first_line, first_tap) = (0, first_tap + plan.chunk[1] * hop);
        }
    }

    // The outputs pass through shared memory so that the stores coalesce.
    block.phase_with(&mut sums, |thread, sums| {
        let ((phase, run), phases) = (place(thread.index() as u32), plan.phases.get());
        if run < plan.runs {
            cells.write_stepped(thread, run * RUN as u32 * phases + phase, phases, *sums);
        }
    });
    block.phase(|thread| {
        let ((phase, run), count) = (place(thread.index() as u32), plan.phases.get() * plan.runs);
        if (run >= plan.runs) | (first_phase + phase >= plan.period) {
            return;
        }
        let own = cells.read_stepped::<RUN>(thread, thread.index() as u32, count);
        let first = (first_period + i64::from(run)) * i64::from(plan.period)
            + i64::from(first_phase + phase);
        let step = i64::from(plan.runs) * i64::from(plan.period);
        let (mut at, mut total) = (first, T::zeroed());
        match output.try_stepped::<RUN>(first, step as u32).filter(|_| step >> 32 == 0) {
            Some(places) => (0..RUN).for_each(|i| places.write(thread, i, own[i])),
            None => {
                for i in 0..opaque(RUN as u32) {
                    output.write_clipped(
                        thread,
                        at,
                        cells.read(thread, thread.index() as u32 + i * count),
                    );
                    at += step;
                }
            }
        }
        (0..RUN).for_each(|i| total = total.plus(own[i]));
        if total.has_nan() {
            let (mut own, mut at) = (plan.phase(first_phase + phase), first);
            own.start += (first_period + i64::from(run)) * i64::from(hop);
            while (at < first + RUN as i64 * step) & output.contains(at) {
                if (own.start < 0) | (own.start + i64::from(own.taps) > signal.len() as i64) {
                    output.write(thread, at, unpadded_sum(signal, filter, own, plan.up.get()));
                }
                own.start += i64::from(plan.runs) * i64::from(hop);
                at += step;
            }
        }
    });
}

/// Copies `hops` samples of each line. The first line starts at sample `first`.
#[inline_all]
fn stage<T: Sum>(
    thread: Thread,
    signal: Input<T, 1>,
    (first, hops): (i64, u32),
    plan: &Phases,
    cells: SharedSlice<T>,
) {
    let (mut at, sharers) = (thread.index() as u32, plan.sharers);
    let line = plan.lines.take_digit(&mut at) as u32;
    if at >= sharers {
        return;
    }
    let (hop, cells) = (i64::from(plan.hop.get()), cells.part(line * plan.pitch, hops as usize));
    while at < hops {
        let (start, step) =
            (first + i64::from(line) + i64::from(at) * hop, i64::from(sharers) * hop);
        let is_whole = (at + (IN_FLIGHT as u32 - 1) * sharers < hops) & (step >> 32 == 0);
        if is_whole && let Some(inside) = signal.try_stepped::<IN_FLIGHT>(start, step as u32) {
            cells.write_stepped::<IN_FLIGHT>(thread, at, sharers, from_fn(|i| inside.read(i)));
        } else {
            let place = |i: usize| at + i as u32 * sharers;
            let values: [T; IN_FLIGHT] = from_fn(|i| {
                signal.read_or_zero(if place(i) < hops { start + i as i64 * step } else { -1 })
            });
            (0..IN_FLIGHT).for_each(|i| {
                cells.write_if(thread, place(i).min(hops - 1), values[i], place(i) < hops)
            });
        }
        at += IN_FLIGHT as u32 * sharers;
    }
}

/// Adds a chunk's terms, which follow the first `skipped` of the phase.
#[inline_all]
fn add_lines<T: Sum, const RUN: usize>(
    thread: Thread,
    (filter, cells): (Taps<T>, SharedSlice<T>),
    plan: &Phases,
    (phase, mut cell): (Phase, u32),
    [skipped, lines]: [u32; 2],
    sums: &mut [T; RUN],
) {
    let (left, up) = (phase.taps.saturating_sub(skipped), plan.up.get());
    // The first `longer` lines have one tap more.
    let mut hops = left;
    let longer = plan.hop.take_digit(&mut hops) as u32;
    let (mut tap, step, mut own) = (
        phase.last_tap.wrapping_sub(skipped.wrapping_mul(up)),
        up.wrapping_mul(plan.hop.get()),
        *sums,
    );
    for line in 0..lines.min(left) {
        let count = (hops + u32::from(line < longer)).min(plan.chunk[1]);
        cells.slide(thread, (cell, count), |i, samples| {
            add_products(&mut own, samples, filter.place([(tap - i * step) as i32]).read_or_zero())
        });
        (cell, tap) = (cell + plan.pitch, tap.wrapping_sub(up));
    }
    *sums = own;
}

/// Padding times a tap that is not finite gave a NaN that does not belong.
#[inline_all]
fn unpadded_sum<T: Sum>(signal: Input<T, 1>, filter: Taps<T>, phase: Phase, up: u32) -> T {
    let (mut sum, mut at) = (T::zeroed(), phase.start.max(0));
    while (at < (phase.start + i64::from(phase.taps)).min(signal.len() as i64)) & !sum.is_all_nan()
    {
        let tap = filter.place([(phase.last_tap - (at - phase.start) as u32 * up) as i32]);
        sum = sum.plus_product(signal.read(at), tap.read_or_zero());
        at += 1;
    }
    sum
}
