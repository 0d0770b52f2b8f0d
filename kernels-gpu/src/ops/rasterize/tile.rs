//! The last launch: a block for each tile of each view, which reads the canvas and writes the results.
//!
//! In a view with large triangles it first goes round until its lists end: it queues triangles, sets
//! each up with a thread, and then draws each row of each with a thread.

use super::bins::{Bin, Bins, END, LEVELS, LISTS};
use super::depth::{BACKGROUND, Plane, depth_of, is_covered, triangle_of};
use super::far_edge::FarEdge;
use super::index::{Corners, report};
use super::mesh::Mesh;
use super::near_edge::{self, MAX_STEPS, NearEdge, select};
use super::triangle::{Bounds, Triangle, Vertex};
use super::{Scene, TILE};
use crate::hardware::opaque;
use crate::ops::divisor::Divisor;
use crate::tiles::{InputGrids, OutputGrids};
use crate::{Block, Element, Input, Quad, Shared, Thread, kernel};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// One for each list of the bins above a tile. Also the triangles of one round.
const THREADS: usize = (LEVELS * LISTS) as usize;
/// Odd, so that the rows of one triangle start in different banks.
const PITCH: usize = TILE + 1;
/// The pixels that a thread reads and writes: these many rows of one column.
const OWN: usize = TILE * TILE / THREADS;
const _: () = assert!(2 * TILE <= MAX_STEPS && THREADS <= 1 << u8::BITS);

/// The quads of a triangle that is set up: three edges, two of its plane, and its details.
const PARTS: usize = 6;
/// Set in the index of a triangle whose edges are [`FarEdge`]s.
const FAR: u32 = 1 << 31;
/// The two counters.
const QUEUED: u32 = 0;
const ROWS: u32 = 1;

/// The tiles of a view. After those of the last view comes one block that reports a bad index.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tiles {
    /// In a row.
    pub across: Divisor,
    /// In a column.
    pub down: Divisor,
    /// Above them.
    pub bins: Bins,
}

impl Tiles {
    /// The view of a block's tile, and its first pixel.
    #[inline(always)]
    pub(super) fn of_block(&self, block: usize) -> (u32, [i32; 2]) {
        let mut view = block as u32;
        let place = [self.across.take_digit(&mut view), self.down.take_digit(&mut view)];
        (view, [place[0] * TILE as i32, place[1] * TILE as i32])
    }
}

#[derive(Clone, Copy)]
struct Tile<'k> {
    scene: Scene,
    bounds: Bounds,
    keys: Shared<'k, u64, { PITCH * TILE }>,
    /// By part, then by place in the queue.
    setups: Shared<'k, Quad<u32>, { PARTS * THREADS }>,
    /// For each row to draw, its triangle's place in the queue.
    owners: Shared<'k, u8, { THREADS * TILE }>,
    counters: Shared<'k, u32, 2>,
}

/// An output that is empty is not wanted, and `coverage` is the mask in floats. Where `marks` is not
/// empty, only the tiles that it marks have a canvas.
#[kernel(min_blocks = 7)]
pub fn finish_tiles(
    block: &mut Block<THREADS>,
    scene: Scene,
    tiles: Tiles,
    canvas: InputGrids<u64, 2>,
    heads: Input<u32, 1>,
    marks: Input<u32, 1>,
    triangle: OutputGrids<i32, 2>,
    depth: OutputGrids<f32, 2>,
    mask: OutputGrids<u8, 2>,
    coverage: OutputGrids<f32, 2>,
    corners: Input<Corners, 1>,
    vertices: Input<Vertex, 1>,
    links: Input<Quad<u32>, 2>,
    keys: Shared<u64, { PITCH * TILE }>,
    setups: Shared<Quad<u32>, { PARTS * THREADS }>,
    owners: Shared<u8, { THREADS * TILE }>,
    queue: Shared<u32, THREADS>,
    counters: Shared<u32, 2>,
) {
    block.keep_loops_rolled();
    let (view, first) = tiles.of_block(block.index());
    if view == scene.views {
        let first_bad = !heads.read(heads.len() - 1);
        if first_bad != !END {
            report(first_bad, corners.read(first_bad), scene.vertices as usize);
        }
        return;
    }
    let bounds = Bounds { first, last: [first[0] + TILE as i32 - 1, first[1] + TILE as i32 - 1] };
    let tile = Tile { scene, bounds, keys, setups, owners, counters };
    let has_lists = heads.read(tiles.bins.has_lists(view));
    let has_canvas = marks.is_empty() || marks.read(block.index()) != 0;
    let mut own = block.per_thread_from(
        #[inline(always)]
        |thread| if has_canvas { tile.read(thread, canvas, view) } else { [BACKGROUND; OWN] },
    );
    if has_lists != 0 {
        let bin_of = |thread: usize| Bin::of(first, thread as u32 / LISTS);
        // The next triangle on each thread's list.
        let mut cursors = block.per_thread_from(
            #[inline(always)]
            |thread| heads.read(tiles.bins.head(view, bin_of(thread), thread as u32 % LISTS)),
        );
        block.phase_with(&mut own, |thread, own| {
            tile.reset(thread, QUEUED);
            for turn in 0..OWN {
                keys.write(thread, own_key(thread, turn), own[turn]);
            }
        });
        while block.any(&cursors, |&cursor| cursor != END) {
            block.phase_with(
                &mut cursors,
                #[inline(always)]
                |thread, cursor| {
                    tile.reset(thread, ROWS);
                    while *cursor != END {
                        let place = counters.atomic_add(thread, QUEUED, 1);
                        if place >= THREADS as u32 {
                            break;
                        }
                        queue.write(thread, place, *cursor - 1);
                        *cursor = bin_of(thread.index()).follow(links.read([view, *cursor - 1]));
                    }
                },
            );
            block.phase(
                #[inline(always)]
                |thread| {
                    if (thread.index() as u32) < counters.read(thread, QUEUED) {
                        let index = queue.read(thread, thread.index());
                        tile.set_up(
                            thread,
                            Mesh { scene, corners, vertices }.triangle([index, view]),
                            index,
                        );
                    }
                },
            );
            block.phase(
                #[inline(always)]
                |thread| tile.draw_rows(thread),
            );
        }
        block.phase_with(&mut own, |thread, own| {
            for turn in 0..OWN {
                own[turn] = keys.read(thread, own_key(thread, turn));
            }
        });
    }
    block.phase_with(
        &mut own,
        #[inline(always)]
        |thread, own| {
            tile.write(thread, triangle, view, own, |key| triangle_of(key, scene));
            tile.write(thread, depth, view, own, |key| depth_of(key, scene));
            tile.write(thread, mask, view, own, |key| is_covered(key).into());
            tile.write(thread, coverage, view, own, |key| is_covered(key).into());
        },
    );
}

#[inline(always)]
fn own_key(thread: Thread, turn: usize) -> usize {
    (thread.index() / TILE * OWN + turn) * PITCH + thread.index() % TILE
}

impl Tile<'_> {
    #[inline(always)]
    fn first_own_pixel(self, thread: usize) -> [i32; 2] {
        let [left, top] = self.bounds.first;
        [left + (thread % TILE) as i32, top + (thread / TILE * OWN) as i32]
    }

    #[inline(always)]
    fn read(self, thread: usize, canvas: InputGrids<u64, 2>, view: u32) -> [u64; OWN] {
        let ([column, row], mut own) = (self.first_own_pixel(thread), [BACKGROUND; OWN]);
        canvas.at(view).walk(
            [row, column],
            [Some(1), None],
            OWN,
            #[inline(always)]
            |turn, place| own[turn] = place.read_or_zero(),
        );
        own
    }

    #[inline(always)]
    fn write<T: Element>(
        self,
        thread: Thread,
        images: OutputGrids<T, 2>,
        view: u32,
        own: &[u64; OWN],
        value: impl Fn(u64) -> T,
    ) {
        if images.count() != 0 {
            let [column, row] = self.first_own_pixel(thread.index());
            images.at(view).walk(
                [row, column],
                [Some(1), None],
                OWN,
                #[inline(always)]
                |turn, place| place.write_clipped(thread, value(own[turn])),
            );
        }
    }

    #[inline(always)]
    fn reset(self, thread: Thread, counter: u32) {
        if thread.index() == 0 {
            self.counters.write(thread, counter, 0);
        }
    }

    /// Keeps what its rows need in the thread's place, and adds them to those to draw.
    #[inline(always)]
    fn set_up(self, thread: Thread, triangle: Triangle, index: u32) {
        let bounds = triangle.bounds(self.scene).within(self.bounds);
        if bounds.is_empty() {
            return;
        }
        let keep =
            |part: usize, quad| self.setups.write(thread, part * THREADS + thread.index(), quad);
        let plane = Plane::of::<false>(triangle, self.scene);
        keep(3, plane.packed()[0]);
        keep(4, plane.packed()[1]);
        let mut is_seen;
        let is_near = triangle.is_near();
        if is_near {
            let (edges, area) = NearEdge::of::<false>(triangle, self.scene, self.bounds.first);
            is_seen = area != 0;
            for part in 0..3 {
                is_seen &= edges[part].reaches([TILE as i32 - 1, TILE as i32 - 1]);
                keep(part, edges[part].packed());
            }
        } else {
            let [mut from, to, third] = triangle.in_pixels();
            let area = FarEdge { from, to }.side(third);
            let [mut to, mut third] =
                [select(area > 0.0, to, third), select(area > 0.0, third, to)];
            is_seen = area != 0.0;
            for part in 0..opaque(3) {
                is_seen &= FarEdge { from, to }.reaches(bounds, self.scene);
                keep(part as usize, FarEdge { from, to }.packed());
                (from, to, third) = (to, third, from);
            }
        }
        if is_seen {
            let rows = bounds.size()[1] as u32;
            let first_item = self.counters.atomic_add(thread, ROWS, rows);
            for item in first_item..first_item + rows {
                self.owners.write(thread, item, thread.index() as u8);
            }
            let item_to_row = bounds.first[1] - self.bounds.first[1] - first_item as i32;
            keep(
                5,
                [
                    if is_near { index } else { index | FAR },
                    item_to_row as u32,
                    plane.range[0].to_bits(),
                    plane.range[1].to_bits(),
                ],
            );
        }
    }

    /// Where there are few rows, as of two huge triangles, each is cut into pieces.
    #[inline(always)]
    fn draw_rows(self, thread: Thread) {
        self.reset(thread, QUEUED);
        let items = self.counters.read(thread, ROWS);
        let cuts = u32::from(items <= THREADS as u32 / 2) + u32::from(items <= THREADS as u32 / 4);
        let (per_turn, width) = (THREADS as u32 >> cuts, TILE as i32 >> cuts);
        let start = (thread.index() as u32 >> (THREADS.ilog2() - cuts)) as i32 * width;
        let mut item = thread.index() as u32 & (per_turn - 1);
        while item < items {
            self.draw_row(thread, item, start..start + width);
            item += per_turn;
        }
    }

    #[inline(always)]
    fn draw_row(self, thread: Thread, item: u32, mut columns: Range<i32>) {
        let owner = usize::from(self.owners.read(thread, item));
        let kept = |part: usize| self.setups.read(thread, part * THREADS + owner);
        let [marked_index, item_to_row, low, high] = kept(5);
        let (row, [left, top]) = (item.wrapping_add(item_to_row) as i32, self.bounds.first);
        if marked_index & FAR == 0 {
            for part in 0..3 {
                columns = near_edge::clip(columns, kept(part), row);
            }
        } else {
            columns = left + columns.start..left + columns.end;
            for part in 0..opaque(3) {
                columns =
                    FarEdge::unpacked(kept(part as usize)).clip(columns, top + row, self.scene);
            }
            columns = columns.start - left..columns.end - left;
        }
        let plane = Plane::unpacked([kept(3), kept(4)], [low, high]);
        let (of_row, mut x) = (plane.sum.of_row(top + row), f64::from(left + columns.start));
        let keys = self.keys.window::<TILE>(row as u32 * PITCH as u32);
        for column in columns.start as u32..columns.end.clamp(0, TILE as i32) as u32 {
            keys.atomic_max(thread, column, plane.key(of_row, x, marked_index & !FAR));
            x += 1.0;
        }
    }
}
