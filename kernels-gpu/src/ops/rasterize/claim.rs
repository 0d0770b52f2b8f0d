//! Marks the tiles of the canvas that will be drawn on, and clears only those.

use super::depth::BACKGROUND;
use super::index::Corners;
use super::mesh::{Mesh, Shares};
use super::sparse::MEDIUM;
use super::tile::Tiles;
use super::triangle::Vertex;
use super::{Scene, TILE};
use crate::tiles::OutputGrids;
use crate::{Block, InOut, Input, kernel};

/// Also the triangles, of all views, that a block takes.
pub const THREADS: usize = 128;
/// The words from one tile's mark to the next. Atomics on one sector would wait for each other.
pub const MARK_PITCH: usize = 8;

/// `marks` is by view, then by a tile's row and column.
#[kernel]
pub fn mark_tiles(
    block: &mut Block<THREADS>,
    scene: Scene,
    shares: Shares,
    corners: Input<Corners, 1>,
    vertices: Input<Vertex, 1>,
    marks: InOut<u32, 3>,
) {
    block.keep_loops_rolled();
    let own_block = block.index();
    block.phase(
        #[inline(always)]
        |thread| {
            let (names @ [index, view], _) = shares.of::<1>(scene, own_block, thread);
            let mesh = Mesh { scene, corners, vertices };
            if !mesh.has(index) {
                return;
            }
            let triangle = mesh.triangle(names);
            if !triangle.may_cover(scene) | !triangle.is_within(MEDIUM) {
                return;
            }
            let tile_of = |[x, y]: [i32; 2]| [x as u32 / TILE as u32, y as u32 / TILE as u32];
            let (bounds, marks) = (triangle.bounds(scene), marks.at(view));
            let (first, last) = (tile_of(bounds.first), tile_of(bounds.last));
            let [mut column, mut row] = first;
            while row <= last[1] {
                marks.atomic_max(thread, [row, column], 1);
                (column, row) =
                    if column == last[0] { (first[0], row + 1) } else { (column + 1, row) };
            }
        },
    );
}

/// A block for each tile, and a mark for each block.
#[kernel]
pub fn clear_tiles(
    block: &mut Block<{ 2 * TILE }>,
    tiles: Tiles,
    marks: Input<u32, 1>,
    canvas: OutputGrids<u64, 2>,
) {
    if marks.read(block.index()) == 0 {
        return;
    }
    let (view, [left, top]) = tiles.of_block(block.index());
    block.phase(
        #[inline(always)]
        |thread| {
            canvas.at(view).walk(
                [top + (thread.index() / TILE) as i32, left + (thread.index() % TILE) as i32],
                [Some(2), None],
                TILE / 2,
                #[inline(always)]
                |_, place| place.write_clipped(thread, BACKGROUND),
            );
        },
    );
}
