//! Right and wrong uses of the building blocks of tiled kernels.

use crate::THREADS;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{InputGrids, OutputGrids, Pattern, SharedMatrix, SumBlock};

/// Each loop moves on two axes.
pub const MOVES: [[bool; 3]; 3] = [[true, true, false], [false, true, true], [true, false, true]];
const PATTERN: Pattern<3> = Pattern::new([2, 3, 4], MOVES, [true, false, false]);

/// Writes what a cursor finds at each place.
#[kernel]
pub fn gather(
    block: &mut Block<1>,
    source: InputGrids<f32, 3>,
    start: [i32; 3],
    steps: [[i16; 3]; 3],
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

/// Each way to reach a slice or a grid.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    Read,
    Write,
    WriteIf,
    Copy,
    /// A window of 3 over 5 places.
    Slide,
    Item,
    /// The whole warp of the culprit loads 9 lines.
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
    let (lines, is) = (cells.as_slice(), |kind: Access| access == kind as u32);
    let (words, ones) = (lines.split::<f32>(), f32::from_bits(0x3c00_3c00));
    block.phase(|thread| words.write(thread, thread.index(), ones));
    let access = |thread: Thread| match thread.index() {
        CULPRIT if is(Access::Read) => sums.write(thread, CULPRIT, words.read(thread, index)),
        CULPRIT if is(Access::Write) => words.write(thread, index, ones),
        CULPRIT if is(Access::WriteIf) => words.write_if(thread, index, ones, true),
        CULPRIT if is(Access::Copy) => words.copy(thread, index, source.at(0).place([0; 3])),
        CULPRIT if is(Access::Slide) => {
            // A start has 32 bits, so the others are left to `read`.
            let start = u32::try_from(index).unwrap_or_else(|_| words.read(thread, index) as u32);
            words.slide::<3>(thread, (start, 5), |_, [.., last]| sums.write(thread, CULPRIT, last))
        }
        CULPRIT if is(Access::Item) => words.copy(thread, 0, source.at(index).place([0; 3])),
        _ => {}
    };
    block.pipeline::<1>(1, |loader| access(loader.thread()), |_, _| {});
    block.warp_phase(&mut block.per_warp(SumBlock::ZERO), |warp, product| {
        let start = if is(Access::Matrix) && warp.index() == 1 { index as usize } else { 0 };
        let (same_rows, rows) = (SharedMatrix::<f16>::new(lines, 0), SharedMatrix::new(lines, 1));
        let (left, right) =
            (same_rows.left(warp, [0, 0]), rows.transposed().right(warp, [0, start]));
        product.add_product(warp, &left, &right);
        warp.each_thread(|thread| sums.write(thread, thread.index(), product.own(thread)[3]));
    });
}

/// Reads a copy that a pipeline has waited for, or else one that nothing has.
#[kernel]
pub fn early_read(
    block: &mut Block<THREADS>,
    is_early: bool,
    source: InputGrids<f32, 3>,
    output: Output<f32, 1>,
    tile: Shared<f32, THREADS>,
) {
    let copy =
        |thread: Thread| tile.as_slice().copy(thread, thread.index(), source.at(0).place([0; 3]));
    match is_early {
        true => block.phase(copy),
        false => block.pipeline::<1>(1, |loader| copy(loader.thread()), |_, _| {}),
    }
    block.phase(|thread| {
        output.write(thread, thread.index(), tile.read(thread, THREADS - 1 - thread.index()))
    });
}

/// Doubles each row, and rejects a negative value with its row and column.
#[kernel]
pub fn double_rows(
    block: &mut Block<THREADS>,
    source: InputGrids<i32, 1>,
    target: OutputGrids<i32, 1>,
) {
    let row = block.index();
    block.phase(|thread| {
        let column = [thread.index() as i32];
        let value = source.at(row).place(column).read_or_zero();
        if value < 0 {
            reject(7, [row as u64, u64::MAX - thread.index() as u64]);
        }
        target.at(row).place(column).write_clipped(thread, 2 * value);
    });
}

/// Loads a factor from `row` of a matrix whose rows take two lines.
#[kernel]
pub fn far_factor(block: &mut Block<THREADS>, row: u64, cells: Shared<Quad<u32>, LINES>) {
    block.phase(|thread| cells.as_slice().split().write(thread, thread.index(), 0u32));
    block.warp_phase(&mut block.per_warp(SumBlock::ZERO), |warp, _| {
        SharedMatrix::<f16>::new(cells.as_slice(), 2).transposed().right(warp, [0, row as usize]);
    });
}

/// Counts the quads of a row.
#[kernel]
pub fn count_quads(block: &mut Block<1>, source: InputGrids<f32, 1>, count: Output<i32, 1>) {
    block.phase(|thread| count.write(thread, 0, source.at(0).quads_along(0).shape()[0]));
}
