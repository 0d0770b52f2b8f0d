//! Clears the tiles of the canvas that will be drawn on. The first triangle to mark one clears it.

use super::depth::BACKGROUND;
use super::draw::MEDIUM;
use super::index::{BAD, Corners};
use super::triangle::{Triangle, Vertex};
use super::{STRIP, Scene, Shares, TILE};
use crate::{Block, InOut, Input, Output, Shared, kernel};

/// A strip of a tile has a key for each.
pub const THREADS: usize = TILE * STRIP;
/// The words from one tile's mark to the next. Atomics on one sector would wait for each other.
pub const MARK_PITCH: usize = 8;
/// The most tiles that a triangle on the canvas meets.
const MOST: usize = (MEDIUM / TILE + 1).pow(2);

/// `marks` is by view, then by a tile's row and column. `canvas` is by view, then by strip.
#[kernel]
pub fn claim_tiles(
    block: &mut Block<THREADS>,
    scene: Scene,
    shares: Shares,
    vertices: Input<Vertex, 1>,
    corners: Input<Corners, 1>,
    marks: InOut<u32, 3>,
    canvas: Output<u64, 3>,
    claimed: Shared<u64, { MOST * THREADS }>,
    count: Shared<u32, 1>,
) {
    block.keep_loops_rolled();
    let own_block = block.index() as u32;
    block.phase(|thread| {
        if thread.index() == 0 {
            count.write(thread, 0, 0);
        }
    });
    block.phase(
        #[inline(always)]
        |thread| {
            let ([index, view], is_used) = shares.of(scene, own_block, thread.index());
            if !is_used | !corners.contains(index) || corners.read(index)[0] == BAD {
                return;
            }
            let triangle = Triangle::load(scene, vertices, view, corners.read(index));
            let bounds = triangle.bounds(scene);
            if !triangle.is_drawn() | bounds.is_empty() | !triangle.is_within(MEDIUM) {
                return;
            }
            let tile_of = |[x, y]: [i32; 2]| [x as u32 / TILE as u32, y as u32 / TILE as u32];
            let (first, last, marks) =
                (tile_of(bounds.first), tile_of(bounds.last), marks.at(view));
            let [mut column, mut row] = first;
            while row <= last[1] {
                if marks.atomic_swap(thread, [row, column], 1) == 0 {
                    let tile = u64::from(view) << 32 | u64::from(row << 16 | column);
                    claimed.write(thread, count.atomic_add(thread, 0, 1), tile);
                }
                (column, row) =
                    if column == last[0] { (first[0], row + 1) } else { (column + 1, row) };
            }
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            for place in 0..count.read(thread, 0) {
                let tile = claimed.read(thread, place);
                let [view, row, column] = [tile >> 32, tile >> 16 & 0xffff, tile & 0xffff];
                let strips =
                    canvas.at(view).line_or_empty(column as usize * THREADS + thread.index());
                for strip in 0..TILE / STRIP {
                    strips.write_clipped(thread, row as usize * (TILE / STRIP) + strip, BACKGROUND);
                }
            }
        },
    );
}
