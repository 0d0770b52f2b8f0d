//! How the direct kernels for any strides share out their rows.
//!
//! A block's threads form 1 to 16 lanes, each of which filters a span of one row. Several lanes keep
//! accesses together where the rows are interleaved, and keep threads busy where rows are short. A
//! filter that is long beside the output is cut into parts, which count as further rows.

use super::number::Stored;
use super::signal::{Extension, Rule, Signal};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// Of a block.
pub const THREADS: usize = 128;
/// Leaves a lane 8 threads, whose accesses to one row fill a sector.
pub const MAX_LANES: usize = 16;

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
    /// How many positions on lie the samples that a block fetches for a later one, or zero.
    pub lookahead: u32,
}

/// What a block works on.
#[derive(Clone, Copy)]
pub(super) struct Tile<'k, T> {
    signal: Input<'k, T, 2>,
    filter: Input<'k, T, 2>,
    extension: Extension,
    fill: T,
    pub tiling: Tiling,
    pub group: u32,
    first_lane: u32,
    pub first_output: i64,
    /// Threads of a lane.
    pub width: u32,
    /// Outputs of a lane.
    pub span: u32,
}

/// What a thread works on.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    /// Its place in the block.
    pub index: u32,
    pub row: u32,
    pub part: u32,
    /// The last block's spare lanes repeat its last one.
    pub is_spare: bool,
    /// The thread's place in the lane.
    pub slot: u32,
}

#[inline_all]
impl<'k, T: Stored> Tile<'k, T> {
    /// For block `group` of the launch, whose threads have `outputs` each.
    pub fn new(
        mut group: u32,
        outputs: usize,
        [signal, filter]: [Input<'k, T, 3>; 2],
        (extension, fill, mut tiling): (Extension, T, Tiling),
    ) -> Self {
        tiling.log2_lanes = tiling.log2_lanes.min(MAX_LANES.ilog2());
        let first_lane = (tiling.lane_groups.take_digit(&mut group) as u32) << tiling.log2_lanes;
        let width = THREADS as u32 >> tiling.log2_lanes;
        let span = outputs as u32 * width;
        let first_output = i64::from(tiling.spans.take_digit(&mut group)) * i64::from(span);
        let (signal, filter) = (signal.at(group), filter.at(group));
        Self {
            signal,
            filter,
            extension,
            fill,
            tiling,
            group,
            first_lane,
            first_output,
            width,
            span,
        }
    }

    pub fn lane(&self, thread: usize) -> Lane {
        let (thread, Tiling { log2_lanes, lane_count, .. }) = (thread as u32, self.tiling);
        let (index, slot) = if self.tiling.is_interleaved != 0 {
            (thread % (1 << log2_lanes), thread >> log2_lanes)
        } else {
            (thread >> (THREADS.ilog2() - log2_lanes), thread & (self.width - 1))
        };
        let mut part = (self.first_lane + index).min(lane_count - 1);
        let row = self.tiling.rows.take_digit(&mut part) as u32;
        Lane { index, row, part, is_spare: self.first_lane + index >= lane_count, slot }
    }

    /// The lane's signal and filter. That takes two checks, so only a phase that reads them asks.
    pub fn inputs(&self, Lane { row, .. }: Lane) -> [Signal<'k, T>; 2] {
        [
            Signal { line: self.signal.at(row), extension: self.extension, fill: self.fill },
            Signal::plain(self.filter.at(row), self.tiling.is_filter_conjugated),
        ]
    }

    /// The taps of the lane's part.
    pub fn taps(&self, lane: Lane) -> Range<i64> {
        let first = i64::from(lane.part) * self.tiling.part_len;
        first..(first + self.tiling.part_len).min(self.filter.shape()[1] as i64)
    }

    /// Whether the span's windows reach beyond an end with these `taps`, where no sample stands.
    pub fn meets_padding(&self, taps: Range<i64>) -> bool {
        let (first, len) = (self.first_output - self.extension.pad, self.signal.shape()[1] as i64);
        let overhangs = (first + taps.start < 0) | (first + i64::from(self.span) + taps.end >= len);
        overhangs & (self.extension.rule == Rule::ABSENT)
    }

    /// Spares a later block the wait for memory, without the registers that loads of its own would take.
    pub fn prefetch<const OUTPUTS: usize>(&self, lane: Lane, signal: Signal<T>) {
        let first =
            self.first_output - self.extension.pad + i64::from(self.tiling.lookahead + lane.slot);
        if self.tiling.lookahead > 0
            && let Some(later) = signal.line.try_stepped::<OUTPUTS>(first, self.width)
        {
            (0..OUTPUTS).for_each(|i| later.prefetch(i));
        }
    }

    /// Stores the thread's outputs, which lie a lane's width apart, as far as `line` reaches.
    pub fn store<U: Element, const OUTPUTS: usize>(
        &self,
        thread: Thread,
        lane: Lane,
        line: Output<U, 1>,
        values: [U; OUTPUTS],
    ) {
        let first = self.first_output + i64::from(lane.slot);
        if let Some(own) = line.try_stepped::<OUTPUTS>(first, self.width) {
            return (0..OUTPUTS).for_each(|i| own.write(thread, i, values[i]));
        }
        for i in 0..OUTPUTS {
            line.write_clipped(thread, first + i64::from(i as u32 * self.width), values[i]);
        }
    }
}
