//! Shares out the phases and the periods among blocks, by a count of instructions.

use super::super::rows::{POSITIONS, RowLayouts};
use super::super::task::{Method, Task};
use crate::array::{Layout, Length, Strided, View, ViewMut};
use crate::common::{Error, Result, block_count};
use crate::ops::shared::divisor;
use crate::runtime::{Buffer, Stream};
use inbounds_kernels::ops::convolve::number::Sum;
use inbounds_kernels::ops::convolve::polyphase::{Phases, THREADS, max_cells, resample, run_len};
use inbounds_kernels::tuning::WARP;

/// Of each factor, and of the taps.
const MAX_LEN: usize = 1 << 30;
/// Of a chunk.
const MAX_HOPS: usize = 256;

/// The outputs `y[i] = sum over j of x[j] * h[first + i * down - j * up]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rate {
    pub up: usize,
    pub down: usize,
    pub first: i64,
}

impl Rate {
    pub fn new(up: i128, down: i128, first: i64) -> Result<Self> {
        let factor = |name: &'static str, value: i128| match (1..=MAX_LEN as i128).contains(&value)
        {
            true => Ok(value as usize),
            false => Err(Error::invalid(name, format!("is {value}, but must be from 1 to 2^30"))),
        };
        Ok(Self { up: factor("up", up)?, down: factor("down", down)?, first })
    }

    /// The outputs up to the last with a term, when `first` is zero. It may be negative with no samples.
    pub fn outputs(&self, samples: Length, taps: Length) -> Length {
        ((samples - 1) * self.up + taps - 1) / self.down + 1
    }
}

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

pub(super) struct Plan<T> {
    rows: RowLayouts<T>,
    phases: Phases,
    blocks: usize,
}

impl<T: Sum> Plan<T> {
    /// `arrays` are the signal, a filter of rank 1 and the output, none of which is empty.
    pub fn new(arrays: [Strided; 3], rate: Rate, axis: usize) -> Result<Self> {
        let (Rate { up, down, first }, task) = (rate, Task::new(true, rate.first, Method::Direct));
        let rows = RowLayouts::new(arrays, task, axis)?;
        let sizes = rows.sizes();
        task.check(
            sizes.signals[POSITIONS],
            sizes.taps,
            sizes.outputs.saturating_mul(down.div_ceil(up)),
        )?;
        if sizes.taps > MAX_LEN {
            let what = format!("a resampling filter of {} taps", sizes.taps);
            return Err(Error::TooLarge { what, limit: MAX_LEN as u64 });
        }
        let (mut common, mut rest) = (up, down);
        while rest > 0 {
            (common, rest) = (rest, common % rest);
        }
        let (period, hop, taps, run) =
            (up / common, down / common, sizes.taps.div_ceil(up), run_len::<T>());
        let (used, runs) =
            (period.min(sizes.outputs), sizes.outputs.div_ceil(period).div_ceil(run));
        let (own_lines, hops) = (hop.min(taps), taps.div_ceil(hop));

        let cut = |most_phases: usize, most_lines: usize| {
            let (phases, own) =
                (used.div_ceil(used.div_ceil(most_phases)), own_lines.min(most_lines));
            let lines = own + if phases > 1 { ((phases - 1) * down).div_ceil(up) + 1 } else { 0 };
            // Below a warp's width, the pitch spreads the lines that are loaded together over the banks.
            let (room, banks) = (max_cells::<T>() / lines, if lines < WARP { WARP } else { 2 });
            let chunk_hops = hops.min(MAX_HOPS).min(room / 4).max(1);
            let runs =
                (room.checked_sub(chunk_hops + banks)? / run).min(THREADS / phases).min(runs);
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
            let step =
                loading + threads * own * (2 * run + 20 + chunk_hops * (run + 7)) + THREADS * 100;
            let steps = own_lines.div_ceil(own) as f64 * hops.div_ceil(chunk_hops) as f64;
            counts(cut).iter().fold(step as f64 * steps + (THREADS * 200) as f64, |all, &count| {
                all * count as f64
            })
        };
        let cuts = [1, 4, 16, 32, 42, 64, 85, 128, THREADS].into_iter();
        let cuts =
            cuts.flat_map(|phases| [8, 32, THREADS].map(|lines| cut(phases, lines))).flatten();
        let cut = cuts.min_by(|one, other| instructions(one).total_cmp(&instructions(other)));
        let cut = cut.expect("one phase with eight lines always fits");

        let [near, far] = if sizes.is_interleaved { [sizes.rows, 1] } else { [1, sizes.rows] };
        let [phase_groups, period_groups] = counts(&cut);
        let blocks = block_count(&[sizes.groups, sizes.rows, phase_groups, period_groups])?;
        let phases = Phases {
            first_sample: first.div_euclid(up as i64),
            first_tap: first.rem_euclid(up as i64) as u32,
            up: divisor(up)?,
            down: down as u32,
            period: period as u32,
            hop: divisor(hop)?,
            taps: [sizes.taps / up, sizes.taps % up].map(|count| count as u32),
            counts: [
                divisor(near)?,
                divisor(phase_groups)?,
                divisor(period_groups)?,
                divisor(far)?,
            ],
            phases: divisor(cut.phases)?,
            runs: cut.runs as u32,
            chunk: cut.chunk.map(|len| len as u32),
            lines: divisor(cut.lines)?,
            sharers: (THREADS / cut.lines) as u32,
            pitch: cut.pitch as u32,
        };
        Ok(Self { rows, phases, blocks })
    }

    /// `buffers` hold the arrays that the plan was made for. The output's is held to be written.
    pub fn launch(&self, stream: &Stream, buffers: [&Buffer; 3], is_whole: bool) -> Result<()> {
        let RowLayouts { first: [signal, filter, output], others, .. } = &self.rows;
        let Layout { offset, shape: [.., taps], strides: [.., step] } = *filter;
        let taps =
            View::<T, 2>::new(buffers[1], Layout { offset, shape: [1, taps], strides: [0, step] });
        others.offsets([signal.offset, offset, output.offset]).try_for_each(|offsets| {
            let signal = View::<T, 3>::new(buffers[0], Layout { offset: offsets[0], ..*signal });
            let view = View::<T, 3>::new(buffers[2], Layout { offset: offsets[2], ..*output });
            stream.launch(
                resample::<T>,
                self.blocks,
                (signal, taps, ViewMut { view, is_whole }, self.phases),
            )
        })
    }
}
