//! The first launch: it checks the indices, snaps the vertices, and clears the lists.

use super::Scene;
use super::bins::END;
use super::depth::BACKGROUND;
use super::index::{Corners, Index, read_corners};
use super::mesh::Shares;
use super::triangle::{UNDRAWN, Vertex, read_vertices};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// Also the triangles, or the vertices of all views, that a block takes.
pub const THREADS: usize = 256;
/// Elements that a block clears.
pub const CLEARED: usize = 8 * THREADS;

/// Which blocks do what. The last ones clear the canvas, or else the marks of its tiles.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Jobs {
    /// Where the blocks end that take triangles, vertices and heads.
    pub ends: [u32; 3],
    /// Of one view.
    pub triangles: Divisor,
    /// Of the vertices.
    pub shares: Shares,
}

#[inline(always)]
fn clear<T: Element>(thread: Thread, array: Output<T, 1>, block: u32, value: T) {
    for turn in 0..CLEARED / THREADS {
        array.write_clipped(
            thread,
            block as usize * CLEARED + turn * THREADS + thread.index(),
            value,
        );
    }
}

/// Makes `snapped_vertices` and `corners` from the mesh, and clears `heads` and `canvas_or_marks`.
#[kernel(for I in [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64])]
pub fn prepare_mesh<I: Index>(
    block: &mut Block<THREADS>,
    scene: Scene,
    jobs: Jobs,
    vertices: Input<f32, 3>,
    triangles: Input<I, 3>,
    snapped_vertices: Output<Vertex, 1>,
    corners: Output<Corners, 1>,
    heads: Output<u32, 1>,
    canvas_or_marks: Output<u64, 1>,
) {
    let job = block.index() as u32;
    block.phase(|thread| {
        if job < jobs.ends[0] {
            let place = thread.global_index();
            if place < corners.len() {
                let mut view = place as u32;
                let triangle = jobs.triangles.take_digit(&mut view);
                corners.write(thread, place, read_corners(triangles.at(view).at(triangle), scene));
            }
        } else if job < jobs.ends[1] {
            let ([vertex, view], _) =
                jobs.shares.of::<1>(scene, (job - jobs.ends[0]) as usize, thread);
            if vertex < scene.vertices {
                let mut value = UNDRAWN;
                if vertices.contains([view, vertex, 0]) {
                    [value] = read_vertices(vertices.at(view), [vertex], scene);
                }
                snapped_vertices.write(thread, scene.place_of_vertex(view, vertex), value);
            }
        } else if job < jobs.ends[2] {
            clear(thread, heads, job - jobs.ends[1], END);
        } else {
            clear(thread, canvas_or_marks, job - jobs.ends[2], BACKGROUND);
        }
    });
}
