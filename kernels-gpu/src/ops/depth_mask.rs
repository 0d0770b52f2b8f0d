//! The depth mask: 0 where the depth is minus infinity, else 1.

use crate::{Block, InOut, Input, Output, Thread, kernel};

const THREADS: usize = 256;
/// Elements of one block: a quad a thread. Larger tiles are up to 5 % slower, on an H200.
pub const TILE: usize = 4 * THREADS;

#[inline(always)]
fn mask_of(depth: f32) -> f32 {
    if depth == f32::NEG_INFINITY { 0.0 } else { 1.0 }
}

/// Visits a thread's elements of a tile that is partial, unaligned or strided.
/// Tiles run on from row to row.
#[inline(always)]
fn each_element(thread: Thread, start: usize, shape: [usize; 2], visit: impl Fn([usize; 2])) {
    let [rows, columns] = shape;
    let end = (start + TILE).min(rows * columns);
    let mut i = start + thread.index();
    while i < end {
        visit(if rows == 1 { [0, i] } else { [i / columns, i % columns] });
        i += THREADS;
    }
}

/// Writes the mask of `depth`. A contiguous array is fastest as a single row.
#[kernel]
pub fn depth_mask(block: &mut Block<THREADS>, depth: Input<f32, 2>, mask: Output<f32, 2>) {
    let start = block.index() * TILE;
    let source = depth.at(0).try_window(start, [TILE]).and_then(Input::quads);
    let target = mask.at(0).try_window(start, [TILE]).and_then(Output::quads);
    block.phase(|thread| match source.zip(target) {
        Some((source, target)) => {
            target.write(thread, thread.index(), source.read(thread.index()).map(mask_of));
        }
        None => each_element(thread, start, mask.shape(), |at| {
            mask.write(thread, at, mask_of(depth.read(at)));
        }),
    });
}

/// Replaces `depth` with its mask.
#[kernel]
pub fn depth_mask_in_place(block: &mut Block<THREADS>, depth: InOut<f32, 2>) {
    let start = block.index() * TILE;
    let tile = depth.at(0).try_window(start, [TILE]).and_then(InOut::quads);
    block.phase(|thread| match tile {
        Some(tile) => {
            tile.write(thread, thread.index(), tile.read(thread, thread.index()).map(mask_of));
        }
        None => each_element(thread, start, depth.shape(), |at| {
            depth.write(thread, at, mask_of(depth.read(thread, at)));
        }),
    });
}
