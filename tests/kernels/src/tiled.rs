//! Right and wrong uses of the building blocks of tiled kernels.

use crate::THREADS;
use inbounds_kernels::tiles::{InputGrids, Operand, Pattern, SumBlock};
use inbounds_kernels::{Block, Output, Quad, Shared, f16, kernel};

/// Each loop moves on two axes, and the first axis is live.
pub const PATTERN: Pattern<3> = Pattern {
    counts: [2, 3, 4],
    moves: [[true, true, false], [false, true, true], [true, false, true]],
    live: [true, false, false],
};

/// Writes what a cursor finds at each place.
#[kernel]
pub fn gather(
    block: &mut Block<1>,
    source: InputGrids<f32, 3>,
    start: [i32; 3],
    steps: [[i32; 3]; 3],
    shift: i32,
    found: Output<f32, 3>,
) {
    block.phase(|thread| {
        let cursor = source.at(0).cursor(&PATTERN, start, steps);
        cursor.each(&PATTERN, [shift, 0, 0], |index, place| {
            found.write(thread, index, place.read_or_zero())
        });
    });
}

/// Each way to reach a span or a grid.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    Read,
    Write,
    WriteIf,
    Copy,
    Item,
    /// The whole warp of the culprit loads 8 lines.
    Matrix,
}

/// The thread that goes wrong.
pub const CULPRIT: usize = 37;
pub const LINES: usize = 16;

/// Makes one access at `index`, after which every warp multiplies matrices of ones.
#[kernel]
pub fn stray_then_multiply(
    block: &mut Block<THREADS>,
    access: u32,
    index: i64,
    source: InputGrids<f32, 3>,
    sums: Output<f32, 1>,
    cells: Shared<Quad<u32>, LINES>,
) {
    let (lines, is) = (cells.span(), |kind: Access| access == kind as u32);
    let (words, ones) = (lines.split::<f32>(), f32::from_bits(0x3c00_3c00));
    block.phase(|thread| words.write(thread, thread.index(), ones));
    block.phase(|thread| match thread.index() {
        CULPRIT if is(Access::Read) => sums.write(thread, CULPRIT, words.read(thread, index)),
        CULPRIT if is(Access::Write) => words.write(thread, index, ones),
        CULPRIT if is(Access::WriteIf) => words.write_if(thread, index, ones, true),
        CULPRIT if is(Access::Copy) => words.copy(thread, index, source.at(0).place([0; 3])),
        CULPRIT if is(Access::Item) => words.copy(thread, 0, source.at(index).place([0; 3])),
        _ => {}
    });
    block.await_copies(0);
    block.warp_phase(&mut block.per_warp(SumBlock::ZERO), |warp, product| {
        let start = if is(Access::Matrix) && warp.index() == 1 { index as usize } else { 0 };
        let operand =
            Operand { start, line_pitch: 1, later_terms: 0, later_rows: 0, is_line_of_terms: true };
        warp.add_product(product, &warp.left::<f16>(lines, operand), &warp.right(lines, operand));
        warp.each_thread(|thread| sums.write(thread, thread.index(), product.own(thread)[3]));
    });
}

/// Reads a copy while `pending` groups may still be on their way.
#[kernel]
pub fn early_read(
    block: &mut Block<THREADS>,
    pending: u32,
    source: InputGrids<f32, 3>,
    output: Output<f32, 1>,
    tile: Shared<f32, THREADS>,
) {
    block.phase(|thread| tile.span().copy(thread, thread.index(), source.at(0).place([0; 3])));
    block.await_copies(pending as usize);
    block.phase(|thread| {
        output.write(thread, thread.index(), tile.read(thread, THREADS - 1 - thread.index()))
    });
}
