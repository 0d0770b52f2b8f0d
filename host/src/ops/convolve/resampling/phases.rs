//! Shares out the phases and the periods among blocks, by a count of instructions.

use super::super::rows::Sizes;
use crate::common::{Result, block_count};
use crate::ops::shared::divisor;
use inbounds_kernels::ops::convolve::BLOCKS_AHEAD;
use inbounds_kernels::ops::convolve::polyphase::Phases;
use inbounds_kernels::ops::convolve::polyphase::tiled::{THREADS, max_cells, max_taps, run_len};
use inbounds_kernels::tuning::WARP;

/// Of a chunk.
const MAX_HOPS: usize = 256;

/// What a block takes.
#[derive(Clone, Copy)]
struct Cut {
    phases: usize,
    runs: usize,
    /// Lines and hops.
    chunk: [usize; 2],
    lines: usize,
    pitch: usize,
}

/// Those that count faster than the positions, and those that count slower.
pub(super) fn near_and_far_rows(sizes: &Sizes) -> [usize; 2] {
    if sizes.is_interleaved { [sizes.rows, 1] } else { [1, sizes.rows] }
}

/// For samples of `T`, with the blocks of a launch and about the instructions of a row.
pub(super) fn phases_of<T>(
    sizes: &Sizes,
    [up, down]: [usize; 2],
    first: i64,
) -> Result<(Phases, usize, f64)> {
    let (mut common, mut rest) = (up, down);
    while rest > 0 {
        (common, rest) = (rest, common % rest);
    }
    let (period, hop, taps, run) =
        (up / common, down / common, sizes.taps.div_ceil(up), run_len::<T>());
    let (used, runs) = (period.min(sizes.outputs), sizes.outputs.div_ceil(period).div_ceil(run));
    let (own_lines, hops) = (hop.min(taps), taps.div_ceil(hop));

    let cut = |most_phases: usize, most_lines: usize| {
        let (phases, own) = (used.div_ceil(used.div_ceil(most_phases)), own_lines.min(most_lines));
        let lines = own + if phases > 1 { ((phases - 1) * down).div_ceil(up) + 1 } else { 0 };
        // Below a warp's width, the pitch spreads the lines that are loaded together over the banks.
        let (room, banks) = (max_cells::<T>() / lines, if lines < WARP { WARP } else { 2 });
        let fitting = (max_taps::<T>() / phases - 1) / own;
        let chunk_hops =
            Some(hops.min(MAX_HOPS).min(room / 4).min(fitting)).filter(|&own| own > 0)?;
        let runs = (room.checked_sub(chunk_hops + banks)? / run).min(THREADS / phases).min(runs);
        let (len, wanted) = (runs * run + chunk_hops - 1, banks.div_ceil(lines) | 1);
        let pitch = len + (wanted + banks - len % banks) % banks;
        (runs > 0 && lines <= THREADS).then_some(Cut {
            phases,
            runs,
            chunk: [own, chunk_hops],
            lines,
            pitch,
        })
    };
    let counts = |cut: &Cut| [used.div_ceil(cut.phases), runs.div_ceil(cut.runs)];
    let instructions = |cut: &Cut| {
        let [own, chunk_hops] = cut.chunk;
        let loading =
            cut.lines * (cut.runs * run + chunk_hops) * (8 + 32 / cut.lines.min(hop.max(8)));
        // Few warps leave the multiprocessor waiting.
        let threads = (cut.phases * cut.runs).next_multiple_of(WARP).max(2 * WARP);
        let step = loading
            + threads * own * (run + 20 + chunk_hops * (run + 4))
            + cut.phases * own * chunk_hops * 30
            + THREADS * 100;
        let steps = own_lines.div_ceil(own) as f64 * hops.div_ceil(chunk_hops) as f64;
        counts(cut)
            .iter()
            .fold(step as f64 * steps + (THREADS * 200) as f64, |all, &count| all * count as f64)
    };
    let cuts = [1, 2, 4, 8, 16, 21, 32, 42, 64].into_iter();
    let cuts =
        cuts.flat_map(|phases| [8, 16, 32, THREADS].map(|lines| cut(phases, lines))).flatten();
    let cut = cuts.min_by(|one, other| instructions(one).total_cmp(&instructions(other)));
    let cut = cut.expect("one phase with eight lines always fits");

    let [near, far] = near_and_far_rows(sizes);
    let [phase_groups, period_groups] = counts(&cut);
    let blocks = block_count(&[sizes.groups, sizes.rows, phase_groups, period_groups])?;
    // The groups of phases share their samples, so a block fetches them only where it has all.
    let (samples, is_alone) =
        (cut.runs * run * hop, near * phase_groups == 1 && sizes.steps[0] == 1);
    let ahead =
        [samples * BLOCKS_AHEAD / 2, samples].map(|count| u32::try_from(count).unwrap_or(0));
    let phases = Phases {
        ahead: if is_alone && samples <= max_cells::<T>() { ahead } else { [0; 2] },
        first_sample: first.div_euclid(up as i64),
        first_tap: first.rem_euclid(up as i64) as u32,
        up: divisor(up)?,
        down: down as u32,
        period: period as u32,
        hop: divisor(hop)?,
        taps: [sizes.taps / up, sizes.taps % up].map(|count| count as u32),
        counts: [divisor(near)?, divisor(phase_groups)?, divisor(period_groups)?, divisor(far)?],
        phases: divisor(cut.phases)?,
        runs: cut.runs as u32,
        chunk_lines: cut.chunk[0] as u32,
        chunk_hops: divisor(cut.chunk[1])?,
        tap_sharers: (THREADS / cut.phases) as u32,
        hops: (cut.runs * run + cut.chunk[1] - 1) as u32,
        lines: divisor(cut.lines)?,
        sharers: (THREADS / cut.lines) as u32,
        pitch: cut.pitch as u32,
    };
    Ok((phases, blocks, instructions(&cut)))
}
