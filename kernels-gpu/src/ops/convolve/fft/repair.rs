//! Adds the terms that the transforms left out: those with an outlier, a value that is not finite.
//!
//! Such a term is not finite either, so the order of the sum does not matter. Both kernels follow every
//! FFT, as the host does not wait to learn whether they are needed. With no mark they end at once.
//!
//! An index holds where the first outlier of each stretch lies, so that an output finds its own in about
//! the square root of the filter's length.

use super::super::signal::{Extension, Signal};
use super::segments::{OVERFLOW, Transformed};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use inbounds_kernels::prelude::*;

/// Of a block.
pub const THREADS: usize = 256;
/// Outputs that are passed over together where no outlier is near.
pub const TILE: usize = 16 * THREADS;

/// What both kernels must know.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Search {
    /// Of the launch. Each takes every so many items.
    pub blocks: u64,
    /// Of the positions of a stretch.
    pub log2_stretch: u32,
    /// Zero or one.
    pub is_filter_conjugated: u32,
}

/// Writes the index of each input that has a mark.
#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>])]
pub fn find_outliers<T: Transformed>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 3>,
    signal_mark: Input<u64, 1>,
    filter_mark: Input<u64, 1>,
    signal_index: Output<u32, 3>,
    filter_index: Output<u32, 3>,
    extension: Extension,
    fill: T,
    search: Search,
) {
    block.keep_loops_rolled();
    let marks = [signal_mark.read(0), filter_mark.read(0)];
    block.phase(|thread| {
        if marks[0] != 0 {
            let extended = |line| Signal { line, extension, fill };
            write_index(thread, (signal, extended), signal_index, search);
        }
        if marks[1] != 0 {
            let plain = |line| Signal::plain(line, 0);
            write_index(thread, (filter, plain), filter_index, search);
        }
    });
}

/// Corrects the outputs whose sums hold an outlier, and sums again those that overflowed.
#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>])]
pub fn repair_outputs<T: Transformed>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 3>,
    signal_mark: Input<u64, 1>,
    filter_mark: Input<u64, 1>,
    signal_index: Input<u32, 3>,
    filter_index: Input<u32, 3>,
    output: InOut<T, 3>,
    extension: Extension,
    fill: T,
    search: Search,
) {
    block.keep_loops_rolled();
    let marks = [signal_mark.read(0), filter_mark.read(0)];
    if marks[0] | marks[1] == 0 {
        return;
    }
    let ([groups, rows, outputs], mut item) = (output.shape(), block.index());
    let tiles = outputs.div_ceil(TILE);
    while item < groups * rows * tiles {
        let (group, row, tile) = (item / tiles / rows, item / tiles % rows, item % tiles);
        let index = |all, mark| Index::of(all, [group, row], search, mark);
        let row = Row {
            signal: Signal { line: signal.at(group).at(row), extension, fill },
            filter: Signal::plain(filter.at(group).at(row), search.is_filter_conjugated),
            indices: [index(signal_index, marks[0]), index(filter_index, marks[1])],
            output: output.at(group).at(row),
        };
        block.phase(|thread| row.repair_tile(thread, tile * TILE, marks[0] == OVERFLOW));
        item += search.blocks as usize;
    }
}

/// A stretch with no outlier gets its own length.
#[inline(always)]
fn write_index<'k, T: Transformed>(
    thread: Thread,
    (values, extended): (Input<'k, T, 3>, impl Fn(Input<'k, T, 1>) -> Signal<'k, T>),
    index: Output<u32, 3>,
    search: Search,
) {
    let ([groups, rows, stretches], mut item) = (index.shape(), thread.global_index());
    while item < groups * rows * stretches {
        let place @ [group, row, stretch] =
            [item / stretches / rows, item / stretches % rows, item % stretches];
        let (line, len) = (extended(values.at(group).at(row)), 1 << search.log2_stretch);
        let first = (0..len).find(|&i| !line.get(stretch as i64 * len + i).is_all_finite());
        index.write(thread, place, first.unwrap_or(len) as u32);
        item += search.blocks as usize * THREADS;
    }
}

#[derive(Clone, Copy)]
struct Index<'k> {
    firsts: Input<'k, u32, 1>,
    log2_stretch: u32,
    is_written: bool,
}

#[inline_all]
impl Index<'_> {
    fn of(all: Input<u32, 3>, [group, row]: [usize; 2], search: Search, mark: u64) -> Index {
        Index {
            firsts: all.at(group).at(row),
            log2_stretch: search.log2_stretch,
            is_written: mark != 0,
        }
    }

    /// The first of `positions` that could be an outlier, or else one past them.
    fn next(self, positions: Range<i64>) -> i64 {
        let mut position = if self.is_written { positions.start } else { positions.end };
        while position < positions.end {
            let stretch = position >> self.log2_stretch;
            let first = i64::from(self.firsts.read(stretch));
            position = position.max((stretch << self.log2_stretch) + first);
            if first >> self.log2_stretch == 0 {
                break;
            }
        }
        position
    }
}

#[derive(Clone, Copy)]
struct Row<'k, T> {
    signal: Signal<'k, T>,
    filter: Signal<'k, T>,
    /// Of the signal, and of the filter.
    indices: [Index<'k>; 2],
    output: InOut<'k, T, 1>,
}

#[inline_all]
impl<T: Transformed> Row<'_, T> {
    fn repair_tile(&self, thread: Thread, first: usize, has_overflowed: bool) {
        let (taps, [of_signal, of_filter]) = (self.filter.line.len() as i64, self.indices);
        let (first, end) = (first as i64, self.output.len().min(first + TILE) as i64);
        let (sample, tap) = (of_signal.next(first..end + taps - 1), of_filter.next(0..taps));
        if !has_overflowed & (sample >= end + taps - 1) & (tap >= taps) {
            return;
        }
        let mut output = first + thread.index() as i64;
        while output < end {
            let mut sum = self.output.read(thread, output);
            if sum.is_all_finite() {
                let Range { start, end } = self.signal.terms(output, 0..taps);
                sum = self.plus_outliers(
                    sum,
                    output,
                    (of_signal, output),
                    start.max(sample - output)..end,
                );
                sum = self.plus_outliers(sum, output, (of_filter, 0), start.max(tap)..end);
            } else {
                sum = self.signal.slow_sum(self.filter, output, 0..taps);
            }
            self.output.write(thread, output, sum);
            output += THREADS as i64;
        }
    }

    /// Adds those of `taps` whose terms hold an outlier. `index` has tap zero at `origin`. To add a term
    /// that is not finite a second time changes nothing.
    fn plus_outliers(
        &self,
        mut sum: T,
        output: i64,
        (index, origin): (Index, i64),
        taps: Range<i64>,
    ) -> T {
        let mut tap = taps.start;
        while !sum.is_all_nan() {
            tap = index.next(origin + tap..origin + taps.end) - origin;
            if tap >= taps.end {
                break;
            }
            let (sample, weight) = (self.signal.get(output + tap), self.filter.inside(tap));
            if !(sample.is_all_finite() & weight.is_all_finite()) {
                sum = sum.plus_product(sample, weight);
            }
            tap += 1;
        }
        sum
    }
}
