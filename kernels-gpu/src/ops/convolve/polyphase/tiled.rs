//! A thread takes one phase for a run of periods. Its samples that lie a hop apart are staged side by side, and
//! each such line is an ordinary filter that a window slides along.

use super::super::number::{Sum, add_products};
use super::{Phase, Phases, with_positive_zero};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{SharedSlice, from_fn, opaque};

/// Of a block.
pub const THREADS: usize = 128;
/// Samples that a thread loads together.
const IN_FLIGHT: usize = 12;

/// The periods of a thread. They are odd, so that the runs of a warp start in distinct banks.
pub const fn run_len<T>() -> usize {
    match size_of::<T>() {
        4 => 23,
        8 => 11,
        _ => 5,
    }
}

/// The most staged samples.
pub const fn max_cells<T>() -> usize {
    36 * 1024 / size_of::<T>()
}

/// The most staged taps.
pub const fn max_taps<T>() -> usize {
    4 * 1024 / size_of::<T>()
}

/// Terms beyond the signal are left out.
#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>], min_blocks = if size_of::<T>() == 4 { 5 } else { 4 })]
pub fn resample_tiles<T: Sum>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 1>,
    output: Output<T, 3>,
    plan: Phases,
    cells: Shared<T, { max_cells::<T>() }>,
    taps: Shared<T, { max_taps::<T>() }>,
) {
    const RUN: usize = run_len::<T>();
    let mut group = block.index() as u32;
    let [near_row, phases, periods, far_row] =
        from_fn(|i| plan.counts[i].take_digit(&mut group) as u32);
    let (signal, output) =
        (signal.at(group).at(near_row + far_row), output.at(group).at(near_row + far_row));
    let corner =
        (phases * plan.phases.get(), i64::from(periods) * i64::from(plan.runs * RUN as u32));
    resample_tile::<T, RUN>(
        block,
        (signal, filter, output),
        &plan,
        corner,
        [cells.as_slice(), taps.as_slice()],
    );
}

#[inline_all]
fn resample_tile<T: Sum, const RUN: usize>(
    block: &mut Block<THREADS>,
    (signal, filter, output): (Input<T, 1>, Input<T, 1>, Output<T, 1>),
    plan: &Phases,
    (first_phase, first_period): (u32, i64),
    [cells, taps]: [SharedSlice<T>; 2],
) {
    block.keep_loops_rolled();
    let (hop, periods, leader) = (plan.hop.get(), plan.runs * RUN as u32, plan.phase(first_phase));
    let most_taps = plan.most_taps();
    // No phase of the block starts before this.
    let is_alone = plan.phases.get() == 1;
    let lowest = leader.start - i64::from(if is_alone { 0 } else { most_taps - leader.taps });
    let first_sample = lowest + first_period * i64::from(hop);
    let place = |index: u32| {
        let mut run = index;
        (plan.phases.take_digit(&mut run) as u32, run)
    };
    let mut sums = block.per_thread([T::zeroed(); RUN]);
    let later =
        signal.try_window(first_sample + i64::from(plan.ahead[0]), [plan.ahead[1] as usize]);
    // Taps that meet only padding are left out, so a filter longer than the signal stays cheap.
    let mut idle = (-first_sample - THREADS as i64).clamp(0, most_taps.into()) as u32;
    plan.hop.take_digit(&mut idle);
    let (mut first_line, mut first_tap) = (0, idle.saturating_sub(periods) * hop);
    let end = (signal.len() as i64 - first_sample).clamp(0, most_taps.into()) as u32;
    while first_tap < end {
        let skipped = first_tap + first_line;
        let lines = plan.chunk_lines.min(hop - first_line);
        // A thread's phase, its run, and the phase's staged taps.
        let own = |thread: Thread| {
            let (phase, run) = place(thread.index() as u32);
            let count = plan.chunk_lines * plan.chunk_hops.get();
            let is_used = first_phase + phase < plan.period;
            is_used.then(|| {
                (
                    plan.phase(first_phase + phase),
                    run,
                    taps.part(phase * (count | 1), count as usize),
                )
            })
        };
        block.phase(|thread| {
            if let Some(later) = later.filter(|_| skipped == 0) {
                let mut at = thread.index() * (32 / size_of::<T>());
                while at < later.len() {
                    later.prefetch(at);
                    at += THREADS * (32 / size_of::<T>());
                }
            }
            if let Some((phase, run, taps)) = own(thread) {
                stage_taps(thread, (filter, taps), plan, phase, [skipped, run]);
            }
            stage_samples(
                thread,
                signal,
                (first_sample + i64::from(skipped), plan.hops),
                plan,
                cells,
            );
        });
        block.phase_with(&mut sums, |thread, sums| {
            if let Some((phase, run, taps)) = own(thread).filter(|&(_, run, _)| run < plan.runs) {
                let cell = (phase.start - lowest) as u32 * plan.pitch + run * RUN as u32;
                add_lines(
                    thread,
                    [cells, taps],
                    plan,
                    [cell, phase.taps.saturating_sub(skipped), lines],
                    sums,
                );
            }
        });
        first_line += plan.chunk_lines;
        if first_line >= hop.min(most_taps) {
            (first_line, first_tap) = (0, first_tap + plan.chunk_hops.get() * hop);
        }
    }

    // The outputs pass through shared memory so that the stores coalesce.
    block.phase_with(&mut sums, |thread, sums| {
        let ((phase, run), phases) = (place(thread.index() as u32), plan.phases.get());
        if run < plan.runs {
            let sums: [T; RUN] = from_fn(|i| with_positive_zero(sums[i]));
            cells.write_stepped(thread, run * RUN as u32 * phases + phase, phases, sums);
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
            let mut cell = thread.index() as u32;
            own.start += (first_period + i64::from(run)) * i64::from(hop);
            while (at < first + RUN as i64 * step) & output.contains(at) {
                if own.overhangs(signal.len()) & cells.read(thread, cell).has_nan() {
                    output.write(thread, at, plan.unpadded_sum([signal, filter], own));
                }
                cell += count;
                own.start += i64::from(plan.runs) * i64::from(hop);
                at += step;
            }
        }
    });
}

/// Copies `hops` samples of each line. The first line starts at sample `first`.
#[inline_all]
fn stage_samples<T: Sum>(
    thread: Thread,
    signal: Input<T, 1>,
    (first, hops): (i64, u32),
    plan: &Phases,
    cells: SharedSlice<T>,
) {
    let (mut at, sharers, hop) = (thread.index() as u32, plan.sharers, plan.hop.get());
    let line = plan.lines.take_digit(&mut at) as u32;
    if at >= sharers {
        return;
    }
    let (cells, first) = (cells.part(line * plan.pitch, hops as usize), first + i64::from(line));
    let (reach, step) = ((IN_FLIGHT as u32 - 1) * sharers, u64::from(sharers) * u64::from(hop));
    if let Some(all) = signal.try_window(first, [(hops - 1) as usize * hop as usize + 1])
        && (at + reach < hops) & (step >> 32 == 0)
    {
        // The last round steps back, so that it is whole.
        let last = at + (hops - 1 - reach - at) / sharers * sharers;
        while at < hops
            && let Some(own) =
                all.try_stepped::<IN_FLIGHT>(i64::from(at.min(last)) * i64::from(hop), step as u32)
        {
            cells.write_stepped::<IN_FLIGHT>(
                thread,
                at.min(last),
                sharers,
                from_fn(|i| own.read(i)),
            );
            at += reach + sharers;
        }
    }
    while at < hops {
        let places: [u32; 4] =
            from_fn(|i| if at + i as u32 * sharers < hops { at + i as u32 * sharers } else { at });
        let values: [T; 4] =
            from_fn(|i| signal.read_or_zero(first + i64::from(places[i]) * i64::from(hop)));
        (0..4).for_each(|i| cells.write(thread, places[i], values[i]));
        at += 4 * sharers;
    }
}

/// Copies a thread's share of the taps that follow the first `skipped` of its phase, line by line.
#[inline_all]
fn stage_taps<T: Sum>(
    thread: Thread,
    (filter, taps): (Input<T, 1>, SharedSlice<T>),
    plan: &Phases,
    phase: Phase,
    [skipped, mut index]: [u32; 2],
) {
    let sharers = plan.tap_sharers;
    while (index < plan.chunk_lines * plan.chunk_hops.get())
        & ((thread.index() as u32) < sharers * plan.phases.get())
    {
        let mut line = index;
        let behind = plan.chunk_hops.take_digit(&mut line) as u32 * plan.hop.get() + line + skipped;
        let tap = i64::from(phase.last_tap) - i64::from(behind) * i64::from(plan.up.get());
        taps.write(thread, index, filter.read_or_zero(tap));
        index += sharers;
    }
}

/// Adds a chunk's `lines`, whose first starts at `cell`. The phase has `left` taps from there on.
#[inline_all]
fn add_lines<T: Sum, const RUN: usize>(
    thread: Thread,
    [cells, taps]: [SharedSlice<T>; 2],
    plan: &Phases,
    [mut cell, left, lines]: [u32; 3],
    sums: &mut [T; RUN],
) {
    // The first `longer` lines have one tap more.
    let (mut hops, most, mut own) =
        (left, plan.chunk_hops.get().min(max_taps::<T>() as u32), *sums);
    let (longer, lines) = (plan.hop.take_digit(&mut hops) as u32, lines.min(left));
    if most == 1 {
        let taps = taps.part(0, lines as usize);
        for line in 0..lines {
            add_products(&mut own, cells.read_stepped(thread, cell, 1), taps.read(thread, line));
            cell += plan.pitch;
        }
    } else {
        for line in 0..lines {
            let count = (hops + u32::from(line < longer)).min(most);
            let taps = taps.part(line * most, count as usize);
            cells.slide(thread, (cell, count), |i, samples| {
                add_products(&mut own, samples, taps.read(thread, i))
            });
            cell += plan.pitch;
        }
    }
    *sums = own;
}
