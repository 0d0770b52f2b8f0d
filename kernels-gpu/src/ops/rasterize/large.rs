//! Draws the large triangles of one tile, in shared memory.
//!
//! The block goes round until the lists above the tile end: it queues triangles, sets each up with a
//! thread, and then draws each row of each with a thread.

use super::bins::{Bin, END, HAS_SECOND_PIECE, LEVELS, LISTS};
use super::crossing::Crossing;
use super::depth::{self, Nearness, RowStarts};
use super::far_edge::FarEdge;
use super::images::{Keys, OWN, THREADS, Tile};
use super::items::Items;
use super::mesh::Mesh;
use super::near_edge::{MAX_STEPS, NearEdge, RowEdge, select};
use super::triangle::{Bounds, Triangle};
use super::{Scene, TILE};
use bytemuck::{Pod, Zeroable, cast};
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::opaque;

const _: () = assert!(THREADS == (LEVELS * LISTS) as usize, "each thread walks one list");
const _: () = assert!(2 * TILE <= MAX_STEPS && THREADS <= 1 << u8::BITS);

/// Odd, so that the rows of one triangle start in different banks.
pub const PITCH: usize = TILE + 1;
/// The two counters.
const QUEUED: u32 = 0;
const ROWS: u32 = 1;

/// What the rows of a triangle need, apart from its edges.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Surface {
    starts: RowStarts,
    nearness: Nearness,
    index: u32,
    /// Otherwise its edges are [`FarEdge`]s.
    is_near: u32,
}

#[derive(Clone, Copy)]
pub struct Room<'k> {
    pub keys: Shared<'k, u64, { PITCH * TILE }>,
    /// [`RowEdge`]s or [`FarEdge`]s: by side, then by place in the queue.
    pub edges: Shared<'k, Quad<u32>, { 3 * THREADS }>,
    pub surfaces: SharedRecords<'k, Surface, THREADS>,
    /// From the number of a triangle's row, among those to draw, to its place in the tile.
    pub items_to_rows: Shared<'k, i32, THREADS>,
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

/// Raises each thread's `own` keys. `given` has the caller's vertices.
#[inline_all]
pub fn draw(
    block: &mut Block<THREADS>,
    (mesh @ Mesh { scene, .. }, Tile { view, first }): (Mesh, Tile),
    (heads, links, given): (Input<u32, 1>, Input<Quad<u32>, 2>, Input<f32, 3>),
    room @ Room { keys, queue, counters, .. }: Room,
    own: &mut PerThread<Keys, THREADS>,
) {
    let bounds = Bounds { first, last: [first[0] + TILE as i32 - 1, first[1] + TILE as i32 - 1] };
    let painter = Painter { scene, bounds, room };
    let bin_of = |thread: usize| Bin::of(first, thread as u32 / LISTS);
    let own_key =
        |thread: Thread, turn| (thread.index() / TILE * OWN + turn) * PITCH + thread.index() % TILE;
    // The next triangle on each thread's list.
    let mut cursors = block.per_thread_from(|thread| {
        heads.read(scene.bins.head(view, bin_of(thread), thread as u32 % LISTS))
    });
    block.phase_with(own, |thread, own| {
        painter.reset(thread, QUEUED);
        for turn in 0..OWN {
            keys.write(thread, own_key(thread, turn), own[turn]);
        }
    });
    while block.any_own(&cursors, |&cursor| cursor != END) {
        block.phase_with(&mut cursors, |thread, cursor| {
            painter.reset(thread, ROWS);
            while *cursor != END {
                let place = counters.atomic_add(thread, QUEUED, 1);
                if place >= THREADS as u32 {
                    break;
                }
                queue.write(thread, place, *cursor - 1);
                *cursor = match cursor.checked_sub(HAS_SECOND_PIECE) {
                    Some(first_piece) => first_piece,
                    None => bin_of(thread.index()).follow(links.read([view, *cursor - 1])),
                };
            }
        });
        block.phase(|thread| {
            if (thread.index() as u32) < counters.read(thread, QUEUED) {
                let piece = queue.read(thread, thread.index());
                let names @ [index, _] = [piece & !HAS_SECOND_PIECE, view];
                let mut triangle = mesh.triangle_from(given.at(view), names);
                let is_crossing = triangle.is_crossing();
                if is_crossing {
                    let crossing = Crossing::new(given.at(view), mesh.corners_of(names), triangle);
                    painter.keep_surface(thread, index, crossing.plane(scene), false);
                    triangle = crossing.piece(piece != index);
                }
                let within = triangle.bounds(scene).within(bounds);
                if !within.is_empty() {
                    let is_near = triangle.is_near() & !is_crossing;
                    if !is_crossing {
                        let plane = depth::plane::<false>(triangle, scene);
                        painter.keep_surface(thread, index, plane, is_near);
                    }
                    painter.set_up(thread, triangle, within, is_near);
                }
            }
        });
        block.phase(|thread| painter.draw_rows(thread));
    }
    block.phase_with(own, |thread, own| {
        for turn in 0..OWN {
            own[turn] = keys.read(thread, own_key(thread, turn));
        }
    });
}

#[inline_all]
impl<'k> Painter<'k> {
    fn rows(self) -> Items<'k, { THREADS * TILE }> {
        Items { counter: self.room.counters.window(ROWS), owners: self.room.owners }
    }

    fn reset(self, thread: Thread, counter: u32) {
        if thread.index() == 0 {
            self.room.counters.write(thread, counter, 0);
        }
    }

    fn keep_surface(
        self,
        thread: Thread,
        index: u32,
        (starts, nearness): (RowStarts, Nearness),
        is_near: bool,
    ) {
        let surface = Surface { starts, nearness, index, is_near: is_near.into() };
        self.room.surfaces.write(thread, thread.index(), surface);
    }

    /// Keeps its edges in the thread's place, and adds its rows within `bounds` to those to draw.
    fn set_up(self, thread: Thread, triangle: Triangle, bounds: Bounds, is_near: bool) {
        let keep = |side: usize, edge| {
            self.room.edges.write(thread, side * THREADS + thread.index(), edge)
        };
        let mut is_seen;
        if is_near {
            let (edges, area) = NearEdge::of::<false>(triangle, self.scene, self.bounds.first);
            is_seen = area != 0;
            for side in 0..3 {
                is_seen &= edges[side].reaches([TILE as i32 - 1, TILE as i32 - 1]);
                keep(side, cast(edges[side].for_rows()));
            }
        } else {
            let [mut from, to, third] = triangle.in_pixels();
            let area = FarEdge { from, to }.side(third);
            let [mut to, mut third] =
                [select(area > 0.0, to, third), select(area > 0.0, third, to)];
            is_seen = area != 0.0;
            for side in 0..opaque(3) {
                is_seen &= FarEdge { from, to }.reaches(bounds, self.scene);
                keep(side as usize, cast(FarEdge { from, to }));
                (from, to, third) = (to, third, from);
            }
        }
        if is_seen {
            self.rows().add(thread, thread.index(), [bounds.size()[1] as u32, 0], |first_item| {
                let item_to_row = bounds.first[1] - self.bounds.first[1] - first_item as i32;
                self.room.items_to_rows.write(thread, thread.index(), item_to_row);
            });
        }
    }

    /// Where there are few rows, as of two huge triangles, each is cut into pieces.
    fn draw_rows(self, thread: Thread) {
        self.reset(thread, QUEUED);
        let items = self.rows().count(thread);
        let cuts = u32::from(items <= THREADS as u32 / 2) + u32::from(items <= THREADS as u32 / 4);
        let (per_turn, width) = (THREADS as u32 >> cuts, TILE as i32 >> cuts);
        let start = (thread.index() as u32 >> (THREADS.ilog2() - cuts)) as i32 * width;
        let mut item = thread.index() as u32 & (per_turn - 1);
        while item < items {
            self.draw_row(thread, item, start..start + width);
            item += per_turn;
        }
    }

    fn draw_row(self, thread: Thread, item: u32, mut columns: Range<i32>) {
        let owner = self.rows().owner_of(thread, item);
        let edge = |side: usize| self.room.edges.read(thread, side * THREADS + owner);
        let Surface { starts, nearness, index, is_near } = self.room.surfaces.read(thread, owner);
        let item_to_row = self.room.items_to_rows.read(thread, owner);
        let (row, [left, top]) = (item as i32 + item_to_row, self.bounds.first);
        if is_near != 0 {
            for side in 0..3 {
                columns = cast::<_, RowEdge>(edge(side)).clip(columns, row);
            }
        } else {
            columns = left + columns.start..left + columns.end;
            for side in 0..opaque(3) {
                columns =
                    cast::<_, FarEdge>(edge(side as usize)).clip(columns, top + row, self.scene);
            }
            columns = columns.start - left..columns.end - left;
        }
        let (start, mut x) = (starts.of_row(top + row), f64::from(left + columns.start));
        let keys = self.room.keys.window::<TILE>(row as u32 * PITCH as u32);
        for column in columns.start as u32..columns.end.clamp(0, TILE as i32) as u32 {
            if let Some(key) = nearness.key(self.scene, start, x, index) {
                keys.atomic_max(thread, column, key);
            }
            x += 1.0;
        }
    }
}
