//! Draws a mesh with about as many triangles as pixels, or more: a thread for each small triangle.
//!
//! Many of them lie between the samples. The others are queued first, so that no lane idles for those.

use super::Scene;
use super::bins::Bins;
use super::depth::Plane;
use super::index::Corners;
use super::mesh::{Mesh, Shares, is_visible};
use super::near_edge::{MAX_STEPS, NearEdge};
use super::triangle::{Triangle, Vertex};
use crate::tiles::Span;
use crate::{Block, InOut, Input, Output, Quad, Shared, Thread, kernel};

const THREADS: usize = 128;
/// The triangles, of all views, that a block of [`draw_dense_few`] takes.
pub const FEW: usize = THREADS;
/// The same for [`draw_dense_many`].
pub const MANY: usize = TURNS * THREADS;
const TURNS: usize = 4;
const MIN_BLOCKS: usize = 7;
/// The most samples that a thread tests, and the pixels that their triangle spans less than.
const SMALL: usize = 128;
const _: () = assert!(SMALL / 2 <= MAX_STEPS);

#[derive(Clone, Copy)]
struct Targets<'k> {
    scene: Scene,
    canvas: InOut<'k, u64, 1>,
    bins: Bins,
    heads: InOut<'k, u32, 1>,
    links: Output<'k, Quad<u32>, 2>,
}

/// `queue` has three quads for each triangle: its vertices, with its index and its view in place of
/// their flags.
#[inline(always)]
fn draw_dense<const TURNS: usize>(
    block: &mut Block<THREADS>,
    (shares, mesh, visible): (Shares, Mesh, Input<u8, 2>),
    targets @ Targets { scene, .. }: Targets,
    (queue, queued): (Span<Vertex>, Shared<u32, 1>),
) {
    block.keep_loops_rolled();
    let (own_block, room) = (block.index(), TURNS * THREADS);
    block.phase(|thread| {
        if thread.index() == 0 {
            queued.write(thread, 0, 0);
        }
    });
    block.phase(
        #[inline(always)]
        |thread| {
            let (names @ [index, first_view], _) = shares.of::<TURNS>(scene, own_block, thread);
            let view_of = |turn: usize| first_view + turn as u32 * scene.view_step::<TURNS>();
            let mut is_drawn = [true; TURNS];
            if visible.shape()[0] != 0 {
                for turn in 0..TURNS {
                    is_drawn[turn] = is_visible(visible, [index, view_of(turn)]);
                }
            }
            if !mesh.has(index) {
                if (0..TURNS).fold(false, |any, turn| any | is_drawn[turn]) {
                    mesh.note_if_bad(thread, targets.heads, index);
                }
                return;
            }
            let (triangles, mut count) = (mesh.in_views::<TURNS>(names), 0);
            for turn in 0..TURNS {
                is_drawn[turn] &= triangles[turn].may_cover(scene);
                count += u32::from(is_drawn[turn]);
            }
            let mut place = queued.atomic_add(thread, 0, count) as usize;
            for turn in 0..TURNS {
                let Triangle(mut vertices) = triangles[turn];
                [vertices[0][3], vertices[1][3]] = [index as i32, view_of(turn) as i32];
                for corner in 0..3 {
                    queue.write_if(
                        thread,
                        corner * room + place % room,
                        vertices[corner],
                        is_drawn[turn],
                    );
                }
                place += usize::from(is_drawn[turn]);
            }
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            let (mut place, count) =
                (thread.index() as u32, queued.read(thread, 0).min(room as u32));
            while place < count {
                let [a, b, c] = queue.read_stepped(thread, place, room as u32);
                targets.draw(thread, Triangle([a, b, c]), [a[3] as u32, b[3] as u32]);
                place += THREADS as u32;
            }
        },
    );
}

impl Targets<'_> {
    #[inline(always)]
    fn draw(self, thread: Thread, triangle: Triangle, names @ [index, view]: [u32; 2]) {
        let (scene, bounds) = (self.scene, triangle.bounds(self.scene));
        let [width, height] = bounds.size();
        if !triangle.is_within(SMALL / 2) || width * height > SMALL as i32 {
            return self.links.write(
                thread,
                [view, index],
                self.bins.add(thread, self.heads, names, bounds),
            );
        }
        let (edges, area) = NearEdge::of::<true>(triangle, scene, bounds.first);
        if area == 0 {
            return;
        }
        let plane = Plane::of::<true>(triangle, scene);
        let (mut across, mut down) = (0, 0);
        let is_covered = |across: i32, down: i32| {
            let value = |edge: NearEdge| edge.value + edge.steps[0] * across + edge.steps[1] * down;
            value(edges[0]) | value(edges[1]) | value(edges[2]) >= 0
        };
        // One loop, so that a warp takes as many turns as its largest triangle has samples.
        while down < height {
            if is_covered(across, down) {
                let pixel @ [column, row] = [bounds.first[0] + across, bounds.first[1] + down];
                let key = plane.key(plane.sum.of_row(row), column.into(), index);
                self.canvas.atomic_max(thread, scene.place_on_canvas(view, pixel), key);
            }
            (across, down) = if across + 1 == width { (0, down + 1) } else { (across + 1, down) };
        }
    }
}

macro_rules! kernels {
    ($($name:ident: $room:ident,)*) => {$(
        /// `visible` is empty where all triangles are.
        #[kernel(min_blocks = MIN_BLOCKS)]
        pub fn $name(
            block: &mut Block<THREADS>,
            scene: Scene,
            shares: Shares,
            corners: Input<Corners, 1>,
            vertices: Input<Vertex, 1>,
            canvas: InOut<u64, 1>,
            visible: Input<u8, 2>,
            bins: Bins,
            heads: InOut<u32, 1>,
            links: Output<Quad<u32>, 2>,
            queue: Shared<Vertex, { 3 * $room }>,
            queued: Shared<u32, 1>,
        ) {
            let (mesh, targets) = (Mesh { scene, corners, vertices }, Targets { scene, canvas, bins, heads, links });
            draw_dense::<{ $room / THREADS }>(block, (shares, mesh, visible), targets, (queue.span(), queued));
        }
    )*};
}

kernels! {
    draw_dense_few: FEW,
    draw_dense_many: MANY,
}
