//! The triangle z-buffer. All drawing is an atomic maximum of a [`depth`] key, in any order.
//!
//! 1. [`prepare`] snaps the vertices, checks the indices and clears what the others update.
//! 2. [`claim`] clears only the tiles of the canvas that will be drawn on. It runs where that saves time.
//! 3. [`draw`] draws onto the canvas: a small triangle with one thread, and a medium one with a thread
//!    for each row. It puts a large one on the lists of at most four [`bins`].
//! 4. [`tile`] gives each tile of the image a block, which draws its bins' triangles in shared memory
//!    and writes the results.

pub mod barycentrics;
pub mod bins;
pub mod claim;
mod depth;
pub mod draw;
mod far_edge;
pub mod index;
mod near_edge;
pub mod prepare;
pub mod tile;
mod triangle;

pub use triangle::{MAX_SIDE, Vertex};

use crate::ops::divisor::Divisor;
use bytemuck::{Pod, Zeroable};

/// The side of a tile, in pixels.
pub const TILE: usize = 32;
/// The canvas is made of strips of this many rows, each stored column by column. A column of a strip is
/// then one 32-byte sector, which the threads of neighbouring rows update at the price of one atomic.
pub const STRIP: usize = 4;

/// What all the kernels of a call know. Pairs are `[x, y]` throughout these modules.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Scene {
    /// The image's width and height.
    pub size: [i32; 2],
    /// Of one view's canvas.
    pub strips: u32,
    /// The images of this launch.
    pub views: u32,
    /// Of one view.
    pub vertices: u32,
    /// The snapped vertices of `1 << group_shift` views lie side by side, so that a mesh's scattered
    /// reads fill whole cache lines.
    pub group_shift: u32,
    /// 1 under the top-left rule. 0 where every edge holds its samples.
    pub has_open_edges: i32,
    /// 1 where a triangle has the mean depth of its vertices.
    pub is_flat: u32,
    /// 1 where a larger depth is nearer, else -1.
    pub nearer: f32,
    /// The triangle of a background pixel.
    pub background: i32,
}

impl Scene {
    #[inline(always)]
    fn place_in_group(&self, view: u32) -> u32 {
        view & ((1 << self.group_shift) - 1)
    }

    /// Snapped vertices lie by group of views, then by vertex, then by view.
    #[inline(always)]
    fn place_of_vertex(&self, view: u32, vertex: u32) -> u32 {
        let place = self.place_in_group(view);
        (view - place) * self.vertices + place + (vertex << self.group_shift)
    }

    #[inline(always)]
    fn place_on_canvas(&self, view: u32, [column, row]: [i32; 2]) -> u32 {
        let strip = view * self.strips + row as u32 / STRIP as u32;
        (strip * self.size[0] as u32 + column as u32) * STRIP as u32 + row as u32 % STRIP as u32
    }
}

/// How the vertices or the triangles of all views are shared out among threads.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Shares {
    /// The blocks of one group of views.
    pub blocks: Divisor,
    /// What a block takes of each view of its group.
    pub items: u32,
}

impl Shares {
    /// The item and the view of a thread, and whether it is one of those that the block uses.
    #[inline(always)]
    fn of(&self, scene: Scene, mut block: u32, thread: usize) -> ([u32; 2], bool) {
        let (in_group, in_block) =
            (self.blocks.take_digit(&mut block) as u32, thread as u32 >> scene.group_shift);
        let view = (block << scene.group_shift) + scene.place_in_group(thread as u32);
        ([in_group * self.items + in_block, view], (in_block < self.items) & (view < scene.views))
    }
}
