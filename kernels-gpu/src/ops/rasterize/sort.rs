//! The second launch: a thread for each triangle of each view, which draws it or lists it.

use super::Scene;
use super::bins::{Bin, Bins, END};
use super::depth::Plane;
use super::index::{BAD, Corners};
use super::near_edge::{MAX_STEPS, NearEdge};
use super::triangle::{Bounds, Triangle, Vertex};
use crate::ops::divisor::Divisor;
use crate::{Block, InOut, Input, Output, Quad, Thread, kernel};

/// Also the triangles of all views that a block takes.
pub const THREADS: usize = 128;
/// The most samples in the bounds of a triangle that one thread draws.
const SMALL: usize = 64;
const _: () = assert!(SMALL <= MAX_STEPS);

/// `canvas` is empty unless the mesh is dense, and `visible` where all triangles are.
#[kernel]
pub fn sort_triangles(
    block: &mut Block<THREADS>,
    scene: Scene,
    bins: Bins,
    triangle_blocks: Divisor,
    vertices: Input<Vertex, 1>,
    corners: Input<Corners, 1>,
    visible: Input<u8, 2>,
    canvas: InOut<u64, 1>,
    heads: InOut<u32, 1>,
    links: Output<Quad<u32>, 2>,
) {
    block.keep_loops_rolled();
    let mut group = block.index() as u32;
    let in_group = triangle_blocks.take_digit(&mut group) as u32;
    let small = if canvas.is_empty() { 0 } else { SMALL as i32 };
    block.phase(
        #[inline(always)]
        |thread| {
            let [index, view] = scene.item_and_view::<THREADS>([group, in_group], thread.index());
            if !corners.contains(index) | (view >= scene.views) {
                return;
            }
            let indices = corners.read(index);
            if visible.shape()[0] != 0 && visible.read([view, index]) == 0 {
                return;
            }
            if indices[0] == BAD {
                heads.atomic_max(thread, heads.len() - 1, !index);
                return;
            }
            let triangle = Triangle::load(scene, vertices, view, indices);
            let bounds = triangle.bounds(scene);
            if !triangle.is_drawn() | bounds.is_empty() {
                return;
            }
            let [width, height] = bounds.size();
            if triangle.is_near() & (triangle.extent() < SMALL as f32) && width * height <= small {
                draw(thread, scene, (triangle, [view, index]), bounds, canvas);
            } else {
                links.write(
                    thread,
                    [view, index],
                    list(thread, bins, [view, index], bounds, heads),
                );
            }
        },
    );
}

#[inline(always)]
fn draw(
    thread: Thread,
    scene: Scene,
    (triangle, [view, index]): (Triangle, [u32; 2]),
    Bounds { first, last }: Bounds,
    canvas: InOut<u64, 1>,
) {
    let ([a, b, c], has_area) = NearEdge::of::<true>(triangle, scene, first);
    if !has_area {
        return;
    }
    let plane = Plane::of(triangle, scene);
    let (mut across, mut down) = (0, 0);
    // One loop, so that a warp takes as many turns as its largest triangle has samples.
    while down <= last[1] - first[1] {
        let value = |edge: NearEdge| edge.value + edge.steps[0] * across + edge.steps[1] * down;
        if value(a) | value(b) | value(c) >= 0 {
            let [column, row] = [first[0] + across, first[1] + down];
            canvas.atomic_max(
                thread,
                (view * scene.sides[1] + row as u32) * scene.sides[0] + column as u32,
                plane.key(plane.sum.of_row(row), column.into(), index),
            );
        }
        (across, down) =
            if across == last[0] - first[0] { (0, down + 1) } else { (across + 1, down) };
    }
}

/// Puts the triangle first on a list of each of its bins, and returns its links.
#[inline(always)]
fn list(
    thread: Thread,
    bins: Bins,
    [view, index]: [u32; 2],
    bounds: Bounds,
    heads: InOut<u32, 1>,
) -> Quad<u32> {
    let [first, last] = bins.around(bounds);
    let list = bins.list_for(index, first.level);
    let mut links = [END; 4];
    for link in 0..4 {
        // The bin that uses each link lies at the first even or odd place.
        let place = [
            first.place[0] + (first.place[0] + link) % 2,
            first.place[1] + (first.place[1] + link / 2) % 2,
        ];
        if (place[0] <= last.place[0]) & (place[1] <= last.place[1]) {
            links[link as usize] =
                heads.atomic_swap(thread, bins.head(view, Bin { place, ..first }, list), index + 1);
        }
    }
    links
}
