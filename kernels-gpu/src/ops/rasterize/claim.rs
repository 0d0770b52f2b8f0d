//! Marks the tiles of the canvas that will be drawn on, and clears only those.

use super::images::{THREADS, Tile};
use super::index::Corners;
use super::medium::MEDIUM;
use super::mesh::{Mesh, Shares};
use super::triangle::Vertex;
use super::{Scene, TILE};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::OutputGrids;

/// Of all views, that a block marks.
pub const TRIANGLES: usize = THREADS;
/// That a block clears.
pub const TILES: usize = 4;
/// The elements from one tile's mark to the next. Atomics on one cache line would wait for each other.
pub const MARK_PITCH: usize = 16;

/// `marks` is by view, then by a tile's row and column.
#[kernel]
pub fn mark_tiles(
    block: &mut Block<THREADS>,
    scene: Scene,
    shares: Shares,
    corners: Input<Corners, 1>,
    vertices: Input<Vertex, 1>,
    marks: InOut<u64, 3>,
) {
    block.keep_loops_rolled();
    let own_block = block.index();
    block.phase(|thread| {
        let (names @ [_, view], _) = shares.of::<1>(scene, own_block, thread);
        let mesh = Mesh { scene, corners, vertices };
        if !mesh.has(names) {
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
            (column, row) = if column == last[0] { (first[0], row + 1) } else { (column + 1, row) };
        }
    });
}

/// `marks` has one for each tile.
#[kernel]
pub fn clear_tiles(
    block: &mut Block<THREADS>,
    scene: Scene,
    marks: Input<u64, 1>,
    canvas: OutputGrids<u64, 2>,
) {
    let first = block.index() * TILES;
    let own_marks: [u64; TILES] = core::array::from_fn(|turn| marks.read_or_zero(first + turn));
    block.phase(|thread| {
        for turn in 0..TILES {
            if own_marks[turn] != 0 {
                Tile::numbered(scene, first + turn).clear(thread, canvas);
            }
        }
    });
}
