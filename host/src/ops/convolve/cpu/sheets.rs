//! The rows and outputs of a block, and their copies in a buffer, where the rows count faster.

use super::lines::{read_extended, read_line, write_line};
use super::take_piece;
use crate::common::{Result, block_count};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::ops::convolve::signal::Extension;
use inbounds_kernels::prelude::*;
use std::ops::Range;

/// The outputs of a sheet, and the taps that it takes at a time. They fit in the nearest cache.
pub const TILE: usize = 4096;
/// Rows shorter than this, or so many interleaved ones, are filtered side by side.
pub const SHORT: usize = 32;
/// Of a block, unless one run of sums has more. Ctrl-C must wait for the blocks that have begun.
pub const MOST_PRODUCTS: usize = 1 << 28;

/// Blocks count through the rows first, and then through the spans of a row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cut {
    /// Of a block.
    rows: u32,
    /// The outputs of one row in a block, and in one of its sheets.
    span: u32,
    step: u32,
    /// Whether a block's rows lie side by side in its buffers. Zero or one.
    is_across: u32,
}

/// What one block does.
pub struct Share {
    cut: Cut,
    rows: Range<usize>,
    outputs: Range<usize>,
    /// The block's index on the other axes.
    pub rest: usize,
}

impl Share {
    /// The first row and output of each sheet, and its shape.
    #[inline(always)]
    pub fn sheets(&self) -> impl Iterator<Item = [[usize; 2]; 2]> {
        let (Self { cut, rows, outputs, .. }, step) = (self, self.cut.step as usize);
        let together = if cut.is_across != 0 { rows.len() } else { 1 };
        rows.clone().step_by(together).flat_map(move |row| {
            let sheet = move |first| [[row, first], [together, step.min(outputs.end - first)]];
            outputs.clone().step_by(step).map(sheet)
        })
    }
}

impl Cut {
    /// A sheet has about `wanted` outputs. Rows that share a filter `may_cross`.
    pub fn new(
        [rows, outputs, taps]: [usize; 3],
        is_interleaved: bool,
        may_cross: bool,
        wanted: usize,
    ) -> Self {
        let is_across = may_cross && (outputs < SHORT || (is_interleaved && rows >= SHORT));
        let most_outputs = (MOST_PRODUCTS / taps).max(SHORT);
        // Few outputs beside the taps would spend the time in copying samples.
        let step = match (is_across, is_interleaved) {
            (true, _) => (4 * taps).clamp(SHORT, TILE / 8).min(most_outputs / SHORT),
            (false, true) => TILE / 8,
            (false, false) => (16 * taps).clamp(TILE / 4, TILE),
        };
        // With few taps, it takes several sheets to repay the making of the buffers.
        let sheets = if is_interleaved || is_across { 1 } else { (128 / taps).clamp(1, 16) };
        let span = (sheets * step).min(outputs).min(most_outputs);
        let rows = (sheets * wanted / span).max(if is_interleaved { SHORT } else { 1 });
        let rows = rows.min(most_outputs / span);
        Self {
            rows: rows as u32,
            span: span as u32,
            step: step as u32,
            is_across: is_across.into(),
        }
    }

    pub fn blocks(self, [outer, inner]: [usize; 2], [rows, outputs]: [usize; 2]) -> Result<usize> {
        let spans = outputs.div_ceil(self.span as usize);
        block_count(&[outer, inner, spans, rows.div_ceil(self.rows as usize)])
    }

    #[inline(always)]
    pub fn share(self, block: usize, [rows, outputs]: [usize; 2]) -> Share {
        let mut rest = block;
        let rows = take_piece(&mut rest, self.rows as usize, rows);
        let outputs = take_piece(&mut rest, self.span as usize, outputs);
        Share { cut: self, rows, outputs, rest }
    }
}

/// Fills `cells` from position `first` of the rows' windows. `value` gets `None` where no sample stands.
#[inline(always)]
pub fn read_sheet<T: Element, S: Copy>(
    (signal, extension, first): (Input<T, 2>, Extension, i64),
    cells: &mut [S],
    value: impl Fn(Option<T>) -> S,
) {
    let [rows, len] = signal.shape();
    if rows == 1 {
        return read_extended((signal.at(0), extension, first), cells, |cell, own| {
            *cell = value(own)
        });
    }
    for (index, cells) in (first..).zip(cells.chunks_mut(rows)) {
        match extension.rule.find(index - extension.pad, len as i64) {
            Some(source) => {
                read_line(signal.line_or_empty(source), cells, |cell, own| *cell = value(Some(own)))
            }
            None => cells.fill(value(None)),
        }
    }
}

#[inline(always)]
pub fn write_sheet<U: Element, S: Copy>(
    thread: Thread,
    output: Output<U, 2>,
    sums: &[S],
    get: impl Fn(S) -> U,
) {
    let [rows, outputs] = output.shape();
    if rows == 1 {
        return write_line(thread, output.at(0), &sums[..outputs], |&sum| get(sum));
    }
    for (index, sums) in sums.chunks(rows).take(outputs).enumerate() {
        write_line(thread, output.line_or_empty(index), sums, |&sum| get(sum));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_of_a_long_filter_is_soon_done() {
        for (is_interleaved, may_cross) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            for outputs in [1, 16, 1 << 24] {
                for taps in [3, 1 << 17, 1 << 23] {
                    let cut = Cut::new([64, outputs, taps], is_interleaved, may_cross, TILE);
                    let products = (cut.rows * cut.span) as usize * taps;
                    assert!((1..=1 << 28).contains(&products), "{outputs} outputs, {taps} taps");
                }
            }
        }
    }
}
