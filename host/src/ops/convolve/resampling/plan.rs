//! From a rate and arrays of any rank to launches.

use super::super::cpu::polyphase::{Pieces, resample_in_pieces};
use super::super::rows::{POSITIONS, RowLayouts, Sizes};
use super::super::task::{Method, Task};
use super::phases::{near_and_far_rows, phases_of};
use crate::array::{Layout, Length, Strided, View, ViewMut};
use crate::common::{Error, Result};
use crate::ops::shared::{divisor, has_own_kernels};
use crate::runtime::{Buffer, Stream};
use inbounds_kernels::ops::convolve::number::Sum;
use inbounds_kernels::ops::convolve::polyphase::{Phases, plain, tiled};
use inbounds_kernels::tuning::Divisor;

/// Of each factor, and of the taps.
const MAX_LEN: usize = 1 << 30;
/// The time of an output without tiles, and of each of its terms, in instructions of the tiles.
const PLAIN_OUTPUT: f64 = 110.0;
const PLAIN_TERM: f64 = 22.0;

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

/// The launch with a thread for each output.
#[derive(Clone, Copy)]
struct Plain {
    blocks: usize,
    counts: [Divisor; 3],
}

impl Plain {
    /// `None` unless it gives the bits of the tiles, and is faster than their `instructions` for a row.
    fn new(sizes: &Sizes, phases: &Phases, instructions: f64) -> Option<Self> {
        let terms = sizes.signals[POSITIONS].min(phases.most_taps() as usize);
        let own = sizes.outputs as f64 * (PLAIN_OUTPUT + PLAIN_TERM * terms as f64);
        let threads = i32::try_from(sizes.groups * sizes.rows * sizes.outputs).ok()?;
        let [near, far] = near_and_far_rows(sizes);
        (own < instructions && phases.has_one_order()).then_some(Self {
            blocks: (threads as usize).div_ceil(plain::THREADS),
            counts: [divisor(near).ok()?, divisor(sizes.outputs).ok()?, divisor(far).ok()?],
        })
    }
}

pub(super) struct Plan<T> {
    rows: RowLayouts<T>,
    phases: Phases,
    /// Of the tiles.
    blocks: usize,
    plain: Option<Plain>,
    /// Where the CPU has a kernel of its own.
    on_cpu: Option<Pieces>,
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
        let (phases, blocks, instructions) = phases_of::<T>(&sizes, [up, down], first)?;
        let plain = Plain::new(&sizes, &phases, instructions);
        Ok(Self { rows, phases, blocks, plain, on_cpu: Pieces::new::<T>(&sizes, &phases) })
    }

    /// `buffers` hold the arrays that the plan was made for. The output's is held to be written.
    pub fn launch(&self, stream: &Stream, buffers: [&Buffer; 3], is_whole: bool) -> Result<()> {
        let RowLayouts { first: [signal, filter, output], others, .. } = &self.rows;
        let Layout { offset, shape: [.., taps], strides: [.., step] } = *filter;
        let taps = View::<T, 1>::new(buffers[1], Layout { offset, shape: [taps], strides: [step] });
        others.offsets([signal.offset, offset, output.offset]).try_for_each(|offsets| {
            let signal = View::<T, 3>::new(buffers[0], Layout { offset: offsets[0], ..*signal });
            let view = View::<T, 3>::new(buffers[2], Layout { offset: offsets[2], ..*output });
            let output = ViewMut { view, is_whole };
            match (self.on_cpu.filter(|_| has_own_kernels(stream)), self.plain) {
                (Some(pieces), _) => {
                    resample_in_pieces(stream, (signal, taps, output), (self.phases, pieces))
                }
                (None, Some(Plain { blocks, counts })) => {
                    let arguments = (signal, taps, output, self.phases, counts);
                    stream.launch(plain::resample_plainly::<T>, blocks, arguments)
                }
                (None, None) => {
                    let arguments = (signal, taps, output, self.phases);
                    stream.launch(tiled::resample_tiles::<T>, self.blocks, arguments)
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_rows_get_a_thread_for_each_output() {
        for (samples, is_plain) in [(4, true), (32, true), (4096, false), (1 << 20, false)] {
            let [signal, output] =
                [samples, 3 * samples / 2].map(|len| Layout::contiguous([100, len]));
            let filter = Layout::contiguous([21]);
            let arrays = [signal.strided(), filter.strided(), output.strided()];
            let plan = Plan::<f32>::new(arrays, Rate { up: 3, down: 2, first: 0 }, 1).unwrap();
            assert_eq!(plan.plain.is_some(), is_plain, "{samples} samples");
        }
    }
}
