//! Resampling: `y[i] = sum over j of signal[j] * filter[first + i * down - j * up]`.
//!
//! The outputs repeat their taps with a period, in which the signal moves on by a hop. An output's phase is its
//! place in the period.

pub mod plain;
pub mod tiled;

use super::number::Sum;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// How the [`tiled`] kernel shares out the work. A block takes some phases of some periods of one row. It stages the taps'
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
    /// The lines of a chunk's taps.
    pub chunk_lines: u32,
    /// The taps of each of those lines.
    pub chunk_hops: Divisor,
    /// A chunk's own lines, and those by which the block's phases differ.
    pub lines: Divisor,
    /// The threads that load one line.
    pub sharers: u32,
    /// The threads that load one phase's taps.
    pub tap_sharers: u32,
    /// The samples that a block loads for each line.
    pub hops: u32,
    /// From line to line.
    pub pitch: u32,
    /// How many samples on lie those that a block fetches for a later one, and their number.
    pub ahead: [u32; 2],
}

/// What a thread knows of its phase.
#[derive(Clone, Copy)]
pub struct Phase {
    /// The sample that its last tap meets.
    pub start: i64,
    /// That tap's index, if it has one.
    pub last_tap: u32,
    /// How many it has.
    pub taps: u32,
}

impl Phase {
    /// Whether a tap meets the padding of a signal of `len` samples.
    #[inline(always)]
    pub fn overhangs(self, len: usize) -> bool {
        (self.start < 0) | (self.start + i64::from(self.taps) > len as i64)
    }
}

#[inline_all]
impl Phases {
    /// Of a phase.
    pub fn most_taps(&self) -> u32 {
        self.taps[0] + u32::from(self.taps[1] > 0)
    }

    /// Otherwise the order of a sum's terms depends on its block.
    pub fn has_one_order(&self) -> bool {
        let (chunk, hop) = (self.chunk_hops.get(), self.hop.get());
        chunk == 1 || hop == 1 || self.most_taps().div_ceil(hop) <= chunk
    }

    /// That of output `index`.
    pub fn phase(&self, index: u32) -> Phase {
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

    /// Gives `add` the taps of `phase` that meet the samples at these `distances` from its start, each after its
    /// distance, until that returns false. The order is that of the tiles, where they [have one](Self::has_one_order).
    pub fn for_each_term<T: Sum>(
        &self,
        (filter, phase): (Input<T, 1>, Phase),
        Range { start, end }: Range<u32>,
        mut add: impl FnMut(u32, T) -> bool,
    ) {
        let (spacing, own_line) = match self.chunk_hops.get() {
            1 => (1, 0),
            _ => (self.hop.get(), self.hop.take_digit(&mut { start }) as u32),
        };
        // The lines start at the first distances, and take turns from the one at a multiple of the spacing.
        let (mut line, lines_end) = (start + spacing - own_line, end.min(start + spacing));
        let mut at = end;
        for _ in start..end {
            if at >= end {
                at = if line < lines_end { line } else { start };
                line = at + 1;
            }
            if !add(at, filter.read(phase.last_tap - at * self.up.get())) {
                break;
            }
            at += spacing;
        }
    }

    /// An output with no term for the padding, which times a tap that is not finite would give a NaN.
    pub fn unpadded_sum<T: Sum>(&self, [signal, filter]: [Input<T, 1>; 2], phase: Phase) -> T {
        let distance = |sample: i64| (sample - phase.start).clamp(0, phase.taps.into()) as u32;
        let mut sum = T::zeroed();
        self.for_each_term(
            (filter, phase),
            distance(0)..distance(signal.len() as i64),
            |at, tap| {
                sum = sum.plus_product(signal.read(phase.start + i64::from(at)), tap);
                !sum.is_all_nan()
            },
        );
        with_positive_zero(sum)
    }
}

/// The sign of a sum that underflows would otherwise tell whether a kernel has terms for the padding.
#[inline(always)]
pub fn with_positive_zero<T: Sum>(sum: T) -> T {
    sum.plus(T::zeroed())
}
