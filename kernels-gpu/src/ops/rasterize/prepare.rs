//! The first launch: it checks the indices, snaps the vertices, and clears the lists.

use super::Scene;
use super::bins::END;
use super::depth::BACKGROUND;
use super::index::{Corners, Index, checked};
use super::mesh::Shares;
use super::triangle::{BEHIND, UNDRAWN, Vertex, snap};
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

#[inline(always)]
fn projected([x, y, z, w]: [f32; 4], scene: Scene) -> Vertex {
    // The sides lie a pixel beyond the samples, which is more than snapping moves a vertex.
    let beyond =
        |at: f32, size: i32| i32::from(at < -w) | i32::from(fma(-size as f32, w, at) > 0.0) << 1;
    let (sides, column, row) =
        (beyond(x, scene.size[0]) | beyond(y, scene.size[1]) << 2, x / w, y / w);
    if !(x.is_finite() & y.is_finite() & z.is_finite() & w.is_finite()) {
        UNDRAWN
    } else if (w > 0.0) & column.is_finite() & row.is_finite() {
        [snap(column), snap(row), (z / w).clamp(f32::MIN, f32::MAX).to_bits() as i32, sides]
    } else {
        [0, 0, 0, sides | BEHIND]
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
                let indices = triangles.at(view).at(triangle).window(0, [3]);
                let indices = [indices.read(0), indices.read(1), indices.read(2)];
                corners.write(thread, place, checked(indices, scene.vertices as usize));
            }
        } else if job < jobs.ends[1] {
            let ([vertex, view], _) =
                jobs.shares.of::<1>(scene, (job - jobs.ends[0]) as usize, thread);
            if vertex < scene.vertices {
                let mut value = UNDRAWN;
                if vertices.contains([view, vertex, 0]) {
                    let given = vertices.at(view).at(vertex);
                    let (first, w) = (given.window(0, [3]), given.read_or_zero(3));
                    let [x, y, z] = [first.read(0), first.read(1), first.read(2)];
                    value = match given.len() {
                        3 => snapped([x, y, z], jobs),
                        _ => projected([x, y, z, w], scene),
                    };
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
