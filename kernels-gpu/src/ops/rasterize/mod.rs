//! The triangle z-buffer, in three launches.
//!
//! 1. [`prepare`] snaps the vertices, checks the indices and clears what the next one updates.
//! 2. [`sort`] gives each triangle a thread. In a dense mesh it draws a small one straight onto a
//!    canvas in global memory. It puts any other on the lists of at most four [`bins`].
//! 3. [`tile`] gives each tile of the image a block, which draws its bins' triangles in shared memory
//!    with a thread for each row of each, and writes the results once.
//!
//! All drawing is an atomic maximum of a [`depth`] key, so the order does not matter.

pub mod barycentrics;
pub mod bins;
mod depth;
mod far_edge;
pub mod index;
mod near_edge;
pub mod prepare;
pub mod sort;
pub mod tile;
pub mod tile_v1;
pub mod tile_v2;
pub mod tile_v3;
pub mod tile_v4;
pub mod tile_v5;
pub mod tile_v6;
pub mod tile_v7;
mod triangle;

use bytemuck::{Pod, Zeroable};

/// What all the kernels of a call know. Pairs are `[x, y]` throughout these modules.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Scene {
    /// The image's width and height.
    pub size: [f32; 2],
    /// The same in integers.
    pub sides: [u32; 2],
    /// The images of this launch.
    pub views: u32,
    /// Of one view.
    pub vertices: u32,
    /// The snapped vertices of `1 << group_shift` views lie side by side, so that a mesh's scattered
    /// reads fill whole cache lines.
    pub group_shift: u32,
    /// 1 under the top-left rule. 0 where every edge holds its samples.
    pub has_open_edges: u32,
    /// 1 where a triangle has the mean depth of its vertices.
    pub is_flat: u32,
    /// 1 where a larger depth is nearer, else -1.
    pub nearer: f32,
    /// The triangle of a background pixel.
    pub background: i32,
}

impl Scene {
    /// The item and the view of a thread, in a grid of groups of views by blocks of `THREADS` items.
    #[inline(always)]
    fn item_and_view<const THREADS: usize>(
        &self,
        [group, block]: [u32; 2],
        thread: usize,
    ) -> [u32; 2] {
        let (shift, thread) = (self.group_shift, thread as u32);
        [
            block * (THREADS as u32 >> shift) + (thread >> shift),
            (group << shift) + self.place_in_group(thread),
        ]
    }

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
}
