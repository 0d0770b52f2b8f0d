//! Draws the large triangles of one tile, in shared memory.
//!
//! The block goes round until the lists above the tile end: it queues triangles, sets each up with a
//! thread, and then draws each row of each with a thread.

use super::bins::{Bin, END, LEVELS, LISTS};
use super::depth::Plane;
use super::far_edge::FarEdge;
use super::images::{Keys, OWN, THREADS, Tile};
use super::mesh::Mesh;
use super::near_edge::{self, MAX_STEPS, NearEdge, select};
use super::triangle::{Bounds, Triangle};
use super::{Scene, TILE};
use crate::hardware::opaque;
use crate::{Block, Input, PerThread, Quad, Shared, Thread};
use core::ops::Range;

const _: () = assert!(THREADS == (LEVELS * LISTS) as usize, "each thread walks one list");
const _: () = assert!(2 * TILE <= MAX_STEPS && THREADS <= 1 << u8::BITS);

/// Odd, so that the rows of one triangle start in different banks.
pub const PITCH: usize = TILE + 1;
/// The quads of a triangle that is set up: three edges, two of its plane, and its details.
pub const PARTS: usize = 6;
/// Set in the index of a triangle whose edges are [`FarEdge`]s.
const FAR: u32 = 1 << 31;
/// The two counters.
const QUEUED: u32 = 0;
const ROWS: u32 = 1;

#[derive(Clone, Copy)]
pub struct Room<'k> {
    pub keys: Shared<'k, u64, { PITCH * TILE }>,
    /// By part, then by place in the queue.
    pub setups: Shared<'k, Quad<u32>, { PARTS * THREADS }>,
    /// For each row to draw, its triangle's place in the queue.
    pub owners: Shared<'k, u8, { THREADS * TILE }>,
    pub queue: Shared<'k, u32, THREADS>,
    pub counters: Shared<'k, u32, 2>,
}

#[derive(Clone, Copy)]
struct Painter<'k> {
    scene: Scene,
    bounds: Bounds,
    room: Room<'k>,
}

/// Raises each thread's `own` keys.
#[inline(always)]
pub fn draw(
    block: &mut Block<THREADS>,
    (mesh @ Mesh { scene, .. }, Tile { view, first }): (Mesh, Tile),
    (heads, links): (Input<u32, 1>, Input<Quad<u32>, 2>),
    room @ Room { keys, queue, counters, .. }: Room,
    own: &mut PerThread<Keys, THREADS>,
) {
    let bounds = Bounds { first, last: [first[0] + TILE as i32 - 1, first[1] + TILE as i32 - 1] };
    let painter = Painter { scene, bounds, room };
    let bin_of = |thread: usize| Bin::of(first, thread as u32 / LISTS);
    let own_key =
        |thread: Thread, turn| (thread.index() / TILE * OWN + turn) * PITCH + thread.index() % TILE;
    // The next triangle on each thread's list.
    let mut cursors = block.per_thread_from(
        #[inline(always)]
        |thread| heads.read(scene.bins.head(view, bin_of(thread), thread as u32 % LISTS)),
    );
    block.phase_with(own, |thread, own| {
        painter.reset(thread, QUEUED);
        for turn in 0..OWN {
            keys.write(thread, own_key(thread, turn), own[turn]);
        }
    });
    while block.any_own(&cursors, |&cursor| cursor != END) {
        block.phase_with(
            &mut cursors,
            #[inline(always)]
            |thread, cursor| {
                painter.reset(thread, ROWS);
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
                    painter.set_up(thread, mesh.triangle([index, view]), index);
                }
            },
        );
        block.phase(
            #[inline(always)]
            |thread| painter.draw_rows(thread),
        );
    }
    block.phase_with(own, |thread, own| {
        for turn in 0..OWN {
            own[turn] = keys.read(thread, own_key(thread, turn));
        }
    });
}

impl Painter<'_> {
    #[inline(always)]
    fn reset(self, thread: Thread, counter: u32) {
        if thread.index() == 0 {
            self.room.counters.write(thread, counter, 0);
        }
    }

    /// Keeps what its rows need in the thread's place, and adds them to those to draw.
    #[inline(always)]
    fn set_up(self, thread: Thread, triangle: Triangle, index: u32) {
        let bounds = triangle.bounds(self.scene).within(self.bounds);
        if bounds.is_empty() {
            return;
        }
        let keep = |part: usize, quad| {
            self.room.setups.write(thread, part * THREADS + thread.index(), quad)
        };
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
            let first_item = self.room.counters.atomic_add(thread, ROWS, rows);
            for item in first_item..first_item + rows {
                self.room.owners.write(thread, item, thread.index() as u8);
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
        let items = self.room.counters.read(thread, ROWS);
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
        let owner = usize::from(self.room.owners.read(thread, item));
        let kept = |part: usize| self.room.setups.read(thread, part * THREADS + owner);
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
        let keys = self.room.keys.window::<TILE>(row as u32 * PITCH as u32);
        for column in columns.start as u32..columns.end.clamp(0, TILE as i32) as u32 {
            keys.atomic_max(thread, column, plane.key(of_row, x, marked_index & !FAR));
            x += 1.0;
        }
    }
}
