//! Gives each triangle of each view work of its own width.
//!
//! A thread for each finds its size. Those that will be drawn are then queued, because in a dense mesh
//! most cover no sample, and would leave most lanes of the later steps idle.

use super::bins::Bins;
use super::depth::Plane;
use super::index::{BAD, Corners};
use super::near_edge::{self, MAX_STEPS, NearEdge};
use super::triangle::{Bounds, SUBPIXEL_BITS, Triangle, Vertex};
use super::{STRIP, Scene, Shares};
use crate::{Block, InOut, Input, Output, Quad, Shared, Thread, kernel};

/// Also the most triangles that a block takes.
pub const THREADS: usize = 128;
const MIN_BLOCKS: usize = 10;
/// The longest side of a small triangle's bounds, whose samples are the bits of a `u64`.
const SMALL: i32 = 8;
/// A triangle that spans fewer pixels is drawn here.
pub(super) const MEDIUM: usize = 64;
const _: () = assert!(MEDIUM <= MAX_STEPS && THREADS <= 1 << u8::BITS);

/// The quads of a place in the queue. First it holds three vertices and the triangle's names. For the
/// rows of a medium triangle, it then holds three edges, the plane and the details.
const PARTS: usize = 7;
/// The two counters.
const QUEUED: u32 = 0;
const ROWS: u32 = 1;

#[derive(Clone, Copy)]
struct Painter<'k> {
    scene: Scene,
    canvas: InOut<'k, u64, 1>,
    /// By part, then by place.
    queue: Shared<'k, Quad<u32>, { PARTS * THREADS }>,
    /// For each row to draw, its triangle's place in the queue.
    owners: Shared<'k, u8, { MEDIUM * THREADS }>,
    counters: Shared<'k, u32, 2>,
}

/// `visible` is empty where all triangles are. One thread draws up to `most_samples`.
#[kernel(min_blocks = MIN_BLOCKS)]
pub fn draw_triangles(
    block: &mut Block<THREADS>,
    scene: Scene,
    shares: Shares,
    most_samples: i32,
    corners: Input<Corners, 1>,
    vertices: Input<Vertex, 1>,
    canvas: InOut<u64, 1>,
    visible: Input<u8, 2>,
    bins: Bins,
    heads: InOut<u32, 1>,
    links: Output<Quad<u32>, 2>,
    queue: Shared<Quad<u32>, { PARTS * THREADS }>,
    owners: Shared<u8, { MEDIUM * THREADS }>,
    counters: Shared<u32, 2>,
) {
    block.keep_loops_rolled();
    let (own_block, painter) =
        (block.index() as u32, Painter { scene, canvas, queue, owners, counters });
    block.phase(|thread| {
        if thread.index() < 2 {
            counters.write(thread, thread.index(), 0);
        }
    });
    block.phase(
        #[inline(always)]
        |thread| {
            let (names @ [index, view], is_used) = shares.of(scene, own_block, thread.index());
            if !is_used | !corners.contains(index) {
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
            if !triangle.is_within(MEDIUM) {
                return links.write(thread, [view, index], bins.add(thread, heads, names, bounds));
            }
            let [width, height] = bounds.size();
            let is_small = ((width - 1) | (height - 1) < SMALL) & (width * height <= most_samples);
            let samples = if is_small { covered_samples(triangle, scene, bounds) } else { 0 };
            if !is_small | (samples != 0) {
                painter.enqueue(thread, triangle, names, samples);
            }
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            if (thread.index() as u32) < counters.read(thread, QUEUED) {
                painter.draw_or_set_up(thread);
            }
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            let (mut item, items) = (thread.index() as u32, counters.read(thread, ROWS));
            while item < items {
                painter.draw_row(thread, item);
                item += THREADS as u32;
            }
        },
    );
}

/// A bit for each, in rows of [`SMALL`].
#[inline(always)]
fn covered_samples(triangle: Triangle, scene: Scene, bounds: Bounds) -> u64 {
    let ([a, b, c], area) = NearEdge::of::<true>(triangle, scene, bounds.first);
    let ([width, height], mut samples) = (bounds.size(), 0);
    let (mut column, mut row) = (0, 0);
    // One loop, so that a warp takes as many turns as its largest triangle has samples.
    while row < height {
        let value = |edge: NearEdge| edge.value + edge.steps[0] * column + edge.steps[1] * row;
        samples |= u64::from(value(a) | value(b) | value(c) >= 0) << (row * SMALL + column);
        (column, row) = if column + 1 == width { (0, row + 1) } else { (column + 1, row) };
    }
    if area == 0 { 0 } else { samples }
}

impl Painter<'_> {
    /// `samples` is zero for a medium triangle.
    #[inline(always)]
    fn enqueue(
        self,
        thread: Thread,
        Triangle(vertices): Triangle,
        [index, view]: [u32; 2],
        samples: u64,
    ) {
        let place = self.counters.atomic_add(thread, QUEUED, 1) as usize % THREADS;
        for part in 0..3 {
            self.queue.write(thread, part * THREADS + place, bytemuck::cast(vertices[part]));
        }
        self.queue.write(
            thread,
            3 * THREADS + place,
            [index, view, samples as u32, (samples >> 32) as u32],
        );
    }

    #[inline(always)]
    fn draw_or_set_up(self, thread: Thread) {
        let queued = |part: usize| self.queue.read(thread, part * THREADS + thread.index());
        let triangle = Triangle([
            bytemuck::cast(queued(0)),
            bytemuck::cast(queued(1)),
            bytemuck::cast(queued(2)),
        ]);
        let [index, view, low, high] = queued(3);
        let (plane, bounds) =
            (Plane::of::<true>(triangle, self.scene), triangle.bounds(self.scene));
        let mut samples = u64::from(high) << 32 | u64::from(low);
        if samples == 0 {
            return self.set_up_rows(thread, (triangle, plane, bounds), [index, view]);
        }
        while samples != 0 {
            let bit = samples.ilog2() as i32;
            samples ^= 1 << bit;
            let pixel @ [column, row] =
                [bounds.first[0] + bit % SMALL, bounds.first[1] + bit / SMALL];
            let key = plane.key(plane.sum.of_row(row), column.into(), index);
            self.canvas.atomic_max(thread, self.scene.place_on_canvas(view, pixel), key);
        }
    }

    #[inline(always)]
    fn set_up_rows(
        self,
        thread: Thread,
        (triangle, plane, bounds): (Triangle, Plane, Bounds),
        [index, view]: [u32; 2],
    ) {
        let (edges, area) = NearEdge::of::<true>(triangle, self.scene, bounds.first);
        if area == 0 {
            return;
        }
        let [width, rows] = [bounds.size()[0] as u32, bounds.size()[1] as u32];
        let first_item = self.counters.atomic_add(thread, ROWS, rows);
        for item in first_item..first_item + rows {
            self.owners.write(thread, item, thread.index() as u8);
        }
        let longest_chord = area as u32 / (triangle.extent()[1] as u32).max(1);
        let period = (longest_chord >> SUBPIXEL_BITS).min(width) + 1;
        let ([slopes, offsets], [left, top]) = (plane.packed(), bounds.first);
        let parts = [
            edges[0].packed(),
            edges[1].packed(),
            edges[2].packed(),
            slopes,
            offsets,
            [index, view, plane.range[0].to_bits(), plane.range[1].to_bits()],
            [
                (top << 16 | left) as u32,
                first_item,
                width << 16 | period,
                u32::from(u16::MAX) / period + 1,
            ],
        ];
        for part in 0..PARTS {
            self.queue.write(thread, part * THREADS + thread.index(), parts[part]);
        }
    }

    #[inline(always)]
    fn draw_row(self, thread: Thread, item: u32) {
        let owner = usize::from(self.owners.read(thread, item)) % THREADS;
        let kept = |part: usize| self.queue.read(thread, part * THREADS + owner);
        let ([index, view, low, high], [corner, first_item, sizes, reciprocal]) =
            (kept(5), kept(6));
        let (down, period) = ((item - first_item) as i32, (sizes & 0xffff) as i32);
        let (left, row) = ((corner & 0xffff) as i32, (corner >> 16) as i32 + down);
        let mut columns = 0..(sizes >> 16) as i32;
        for part in 0..3 {
            columns = near_edge::clip(columns, kept(part), down);
        }
        let plane = Plane::unpacked([kept(3), kept(4)], [low, high]);
        let (of_row, first_cell) =
            (plane.sum.of_row(row), self.scene.place_on_canvas(view, [0, row]));
        // No row is longer than the period. Each takes its columns in the order of their remainders, so
        // that rows which share a column reach it in the same turn.
        let mut turn = left + ((columns.start * reciprocal as i32) >> 16) * period;
        let (last_turn, start, end) = (turn + period, left + columns.start, left + columns.end);
        while turn < last_turn {
            let column = if turn < start { turn + period } else { turn };
            if column < end {
                let key = plane.key(of_row, column.into(), index);
                self.canvas.atomic_max(thread, first_cell + column as u32 * STRIP as u32, key);
            }
            turn += 1;
        }
    }
}
