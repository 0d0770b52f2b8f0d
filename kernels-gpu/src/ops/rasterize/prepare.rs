//! The first launch: it checks the indices, snaps the vertices, and clears the lists.

use super::Scene;
use super::bins::END;
use super::depth::BACKGROUND;
use super::index::{Corners, Index, checked};
use super::mesh::Shares;
use super::triangle::{UNDRAWN, Vertex, snap};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;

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
    /// Of the vertices.
    pub shares: Shares,
    /// 1 where a vertex holds its row before its column.
    pub is_row_first: u32,
    /// A vertex is drawn only if its `x` and `y` lie strictly between these.
    pub drawn_between: [f32; 2],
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

#[inline(always)]
fn snapped([first, second, z]: [f32; 3], jobs: Jobs) -> Vertex {
    let [x, y] = if jobs.is_row_first == 0 { [first, second] } else { [second, first] };
    let [low, high] = jobs.drawn_between;
    let is_drawn = (low < x) & (x < high) & (low < y) & (y < high) & z.is_finite();
    if is_drawn { [snap(x), snap(y), z.to_bits() as i32, 0] } else { UNDRAWN }
}

/// Makes `snapped_vertices` and `corners` from the mesh, and clears `heads` and `canvas_or_marks`.
#[kernel(for I in [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64])]
pub fn prepare_mesh<I: Index>(
    block: &mut Block<THREADS>,
    scene: Scene,
    jobs: Jobs,
    vertices: Input<f32, 3>,
    triangles: Input<I, 2>,
    snapped_vertices: Output<Vertex, 1>,
    corners: Output<Corners, 1>,
    heads: Output<u32, 1>,
    canvas_or_marks: Output<u64, 1>,
) {
    let (job, vertex_count) = (block.index() as u32, vertices.shape()[1]);
    block.phase(|thread| {
        if job < jobs.ends[0] {
            let triangle = thread.global_index();
            if triangle < corners.len() {
                let indices = triangles.at(triangle).window(0, [3]);
                let indices = [indices.read(0), indices.read(1), indices.read(2)];
                corners.write(thread, triangle, checked(indices, vertex_count));
            }
        } else if job < jobs.ends[1] {
            let ([vertex, view], _) =
                jobs.shares.of::<1>(scene, (job - jobs.ends[0]) as usize, thread);
            if vertex < scene.vertices {
                let mut value = UNDRAWN;
                if vertices.contains([view, vertex, 0]) {
                    let given = vertices.at(view).at(vertex).window(0, [3]);
                    value = snapped([given.read(0), given.read(1), given.read(2)], jobs);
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
