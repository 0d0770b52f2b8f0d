//! The weights of each pixel's three vertices, from the finished triangle map.

use super::Scene;
use super::depth::weights;
use super::index::Corners;
use super::mesh::Mesh;
use super::triangle::Vertex;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// The columns and the rows of a block, with a thread for each pixel.
pub const SIZE: [usize; 2] = [32, 8];

/// `blocks` counts those across and down one view. A background pixel gets zeros.
#[kernel]
pub fn weigh_vertices(
    block: &mut Block<{ SIZE[0] * SIZE[1] }>,
    scene: Scene,
    blocks: [Divisor; 2],
    corners: Input<Corners, 1>,
    vertices: Input<Vertex, 1>,
    triangle: Input<i32, 3>,
    barycentrics: Output<f32, 4>,
) {
    let mut view = block.index() as u32;
    let place = [blocks[0].take_digit(&mut view), blocks[1].take_digit(&mut view)];
    block.phase(|thread| {
        let column = place[0] * SIZE[0] as i32 + (thread.index() % SIZE[0]) as i32;
        let row = place[1] * SIZE[1] as i32 + (thread.index() / SIZE[0]) as i32;
        if !triangle.at(view).contains([row, column]) {
            return;
        }
        let (index, mut own) = (triangle.at(view).read([row, column]), [0.0; 3]);
        if index >= 0 {
            let (all, scale) = weights(
                Mesh { scene, corners, vertices }
                    .triangle([index as u32, view])
                    .in_subpixels::<false>(),
            );
            for corner in 0..3 {
                let linear = all[corner].over_pixels();
                let weight = linear.at([column, row]) * scale;
                own[corner] = if weight > 0.0 { (weight as f32).min(1.0) } else { 0.0 };
            }
        }
        let pixel = barycentrics.at(view).at(row).at(column).window(0, [3]);
        for corner in 0..3 {
            pixel.write(thread, corner, own[corner]);
        }
    });
}
