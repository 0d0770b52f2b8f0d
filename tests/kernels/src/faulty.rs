//! Kernels in which one chosen thread goes wrong.

use crate::THREADS;
use crate::sound::Sample;
use inbounds_kernels::{Block, InOut, Input, Output, RaggedInput, Records, Shared, kernel};

/// The thread that goes wrong is this one of this block.
pub const CULPRIT: (u32, u32) = (2, 37);
pub const BLOCKS: usize = 4;
const CULPRIT_INDEX: usize = CULPRIT.0 as usize * THREADS + CULPRIT.1 as usize;

/// Each way to reach memory.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    Read,
    Write,
    UpdateRead,
    SharedRead,
    SharedWrite,
    /// Of two elements a side.
    Window,
    /// Of two elements.
    SharedWindow,
    /// `at` for each leading axis.
    Descend,
    QuadRead,
}

pub const TILE_LEN: usize = THREADS;

/// The culprit makes `access` at `index`. Shared memory takes the last coordinate. The other threads
/// carry on through two more barriers.
#[kernel]
pub fn stray(
    block: &mut Block<THREADS>,
    access: u32,
    index: [i64; 3],
    source: Input<f32, 3>,
    target: Output<f32, 3>,
    cells: InOut<f32, 3>,
    tile: Shared<f32, TILE_LEN>,
) {
    let is = |kind: Access| access == kind as u32;
    let [plane, row, column] = index;
    block.phase(|thread| tile.write(thread, thread.index(), 7.0));
    block.phase(|thread| {
        if thread.global_index() != CULPRIT_INDEX {
            return;
        }
        let value = if is(Access::Read) {
            source.read(index)
        } else if is(Access::Write) {
            target.write(thread, index, 7.0);
            7.0
        } else if is(Access::UpdateRead) {
            cells.read(thread, index)
        } else if is(Access::SharedRead) {
            tile.read(thread, column)
        } else if is(Access::SharedWrite) {
            tile.write(thread, column, 7.0);
            7.0
        } else if is(Access::Window) {
            source.window(index, [2; 3]).read([1; 3])
        } else if is(Access::SharedWindow) {
            tile.window::<2>(column).read(thread, 1)
        } else if is(Access::Descend) {
            source.at(plane).at(row).read(column)
        } else {
            source.quads().map_or(0.0, |quads| quads.read(index)[3])
        };
        cells.write(thread, [0; 3], value);
    });
    block.phase(|thread| _ = tile.read(thread, thread.index()));
    block.phase(|thread| tile.write(thread, thread.index(), 0.0));
}

/// `output[i] = input[i - 1]`, with the unsigned subtraction that wraps at zero.
#[kernel]
pub fn delay(block: &mut Block<THREADS>, input: Input<f32, 1>, output: Output<f32, 1>) {
    block.phase(|thread| {
        let i = thread.global_index();
        if i < output.len() {
            output.write(thread, i, input.read(i.wrapping_sub(1)));
        }
    });
}

/// The culprit asserts that `operands[0]` is positive, divides by `operands[1]`, and indexes a local
/// array with `operands[2]`. Barriers follow.
#[kernel]
pub fn panics(
    block: &mut Block<THREADS>,
    operands: [i32; 3],
    output: Output<i32, 1>,
    tile: Shared<i32, THREADS>,
) {
    let [positive, divisor, place] = operands;
    block.phase(|thread| {
        let mut value = 1;
        if thread.global_index() == CULPRIT_INDEX {
            assert!(positive > 0, "the operand is not positive");
            value = positive / divisor * [2, 3][place as usize];
        }
        tile.write(thread, thread.index(), value);
    });
    let mut seen = block.per_thread(0);
    block.phase_with(&mut seen, |thread, seen| *seen = tile.read(thread, CULPRIT.1));
    block.phase_with(&mut seen, |thread, seen| output.write(thread, thread.global_index(), *seen));
}

/// Reads `rows[index[0]][index[1]]`.
#[kernel]
pub fn ragged_element(
    block: &mut Block<1>,
    rows: RaggedInput<f32>,
    index: [i64; 2],
    output: Output<f32, 1>,
) {
    block.phase(|thread| output.write(thread, 0, rows.at(index[0]).read(index[1])));
}

/// Reads `samples[index[0]].parts[index[1]][index[2]] + samples[index[0]].grid[0, index[3]]`.
#[kernel]
pub fn nested_element(
    block: &mut Block<1>,
    samples: Records<Sample>,
    index: [i64; 4],
    output: Output<f32, 1>,
) {
    let sample = samples.at(index[0]);
    let part = sample.parts.at(index[1]).read(index[2]);
    let cell = sample.grid.read([0, index[3]]);
    block.phase(|thread| output.write(thread, 0, part + f32::from(cell)));
}
