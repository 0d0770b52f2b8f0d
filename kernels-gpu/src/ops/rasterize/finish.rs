//! The last launch: a block for each tile, which adds the large triangles to its part of the canvas and
//! writes the results.

use super::bins::END;
use super::depth::BACKGROUND;
use super::images::{Images, OWN, THREADS, Tile};
use super::index::{Corners, report};
use super::large::{self, Room};
use super::mesh::Mesh;
use super::triangle::Vertex;
use super::{Scene, TILE};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{InputGrids, OutputGrids};

/// Where `marks` is not empty, only the tiles that it marks have a canvas. One block more than there are
/// tiles reports a bad index.
#[kernel(min_blocks = 7)]
pub fn finish_tiles(
    block: &mut Block<THREADS>,
    scene: Scene,
    canvas: InputGrids<u64, 2>,
    heads: Input<u32, 1>,
    marks: Input<u64, 1>,
    triangle: OutputGrids<i32, 2>,
    depth: OutputGrids<f32, 2>,
    mask: OutputGrids<u8, 2>,
    corners: Input<Corners, 1>,
    vertices: Input<Vertex, 1>,
    links: Input<Quad<u32>, 2>,
    given: Input<f32, 3>,
    keys: Shared<u64, { large::PITCH * TILE }>,
    edges: Shared<Quad<u32>, { 3 * THREADS }>,
    surfaces: SharedRecords<large::Surface, THREADS>,
    items_to_rows: Shared<i32, THREADS>,
    owners: Shared<u8, { THREADS * TILE }>,
    queue: Shared<u32, THREADS>,
    counters: Shared<u32, 2>,
) {
    block.keep_loops_rolled();
    let tile = Tile::numbered(scene, block.index());
    if tile.view == scene.views {
        let first_bad = !heads.read(heads.len() - 1);
        if first_bad != !END {
            report(
                first_bad % scene.triangles.max(1),
                corners.read(first_bad),
                scene.vertices as usize,
            );
        }
        return;
    }
    let has_lists = heads.read(scene.bins.has_lists(tile.view)) != 0;
    let has_canvas = marks.is_empty() || marks.read(block.index()) != 0;
    let mut own = block.per_thread_from(|thread| {
        if has_canvas { tile.read(thread, canvas) } else { [BACKGROUND; OWN] }
    });
    if has_lists {
        let mesh = Mesh { scene, corners, vertices };
        let room = Room { keys, edges, surfaces, items_to_rows, owners, queue, counters };
        large::draw(block, (mesh, tile), (heads, links, given), room, &mut own);
    }
    block.phase_with(&mut own, |thread, own| {
        Images { triangle, depth, mask }.write(thread, scene, tile, *own)
    });
}
