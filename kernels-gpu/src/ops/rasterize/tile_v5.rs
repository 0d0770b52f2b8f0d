//! The third launch: a block for each tile of each view.
//!
//! It goes round until its lists end: it queues triangles, sets each up with a thread, and then draws
//! each row of each with a thread.

use super::Scene;
use super::bins::{Bins, END};
use super::depth::{BACKGROUND, Linear, Plane, depth_of, is_covered, triangle_of};
use super::far_edge::FarEdge;
use super::index::{Corners, report};
use super::near_edge::{self, MAX_STEPS, NearEdge, select};
use super::triangle::{Bounds, Triangle, Vertex};
use crate::hardware::opaque;
use crate::tiles::{InputGrids, OutputGrids};
use crate::{Block, Element, Input, Quad, Shared, Thread, kernel};

/// Of a tile, in pixels.
pub const WIDTH: usize = 64;
/// Of a tile, in pixels.
pub const HEIGHT: usize = 32;
/// Of a block.
pub const THREADS: usize = 512;
/// Triangles of one round.
const BATCH: usize = 256;
const MIN_BLOCKS: usize = 2;
/// Odd, so that the rows of one triangle start in different banks.
const PITCH: usize = WIDTH + 1;
/// The runs of four pixels that a thread writes, which are `ROWS_APART` rows apart.
const RUNS: usize = WIDTH * HEIGHT / 4 / THREADS;
const ROWS_APART: usize = 4 * THREADS / WIDTH;
const _: () = assert!(WIDTH + HEIGHT <= MAX_STEPS && BATCH <= 1 << u8::BITS);

/// The quads of a triangle that is set up: three edges, two of its plane, and its details.
const PARTS: usize = 6;
/// Set in the index of a triangle whose edges are [`FarEdge`]s.
const FAR: u32 = 1 << 31;
/// The two counters.
const QUEUED: u32 = 0;
const ROWS: u32 = 1;

/// The tiles of a view. After those of the last view comes one block that reports a bad index.
use super::tile::Tiles;

#[derive(Clone, Copy)]
struct Tile<'k> {
    scene: Scene,
    bounds: Bounds,
    keys: Shared<'k, u64, { PITCH * HEIGHT }>,
    /// By part, then by place in the queue.
    setups: Shared<'k, Quad<u32>, { PARTS * BATCH }>,
    /// For each row to draw, its triangle's place in the queue.
    owners: Shared<'k, u8, { BATCH * HEIGHT }>,
    counters: Shared<'k, u32, 2>,
}

/// An output that is empty is not wanted. `coverage` is the mask in floats.
#[kernel(min_blocks = MIN_BLOCKS)]
pub fn draw_tiles_v5(
    block: &mut Block<THREADS>,
    scene: Scene,
    bins: Bins,
    tiles: Tiles,
    vertices: Input<Vertex, 1>,
    corners: Input<Corners, 1>,
    canvas: InputGrids<u64, 2>,
    heads: Input<u32, 1>,
    links: Input<Quad<u32>, 2>,
    triangle: OutputGrids<i32, 2>,
    depth: OutputGrids<f32, 2>,
    mask: OutputGrids<u8, 2>,
    coverage: OutputGrids<f32, 2>,
    keys: Shared<u64, { PITCH * HEIGHT }>,
    setups: Shared<Quad<u32>, { PARTS * BATCH }>,
    owners: Shared<u8, { BATCH * HEIGHT }>,
    queue: Shared<u32, BATCH>,
    counters: Shared<u32, 2>,
) {
    block.keep_loops_rolled();
    let mut view = block.index() as u32;
    let place =
        [tiles.across.take_digit(&mut view) as u32, tiles.down.take_digit(&mut view) as u32];
    if view == scene.views {
        let first_bad = !heads.read(heads.len() - 1);
        if first_bad != !END {
            report(first_bad, corners.read(first_bad), scene.vertices as usize);
        }
        return;
    }
    let first = [place[0] as i32 * WIDTH as i32, place[1] as i32 * HEIGHT as i32];
    let bounds =
        Bounds { first, last: [first[0] + WIDTH as i32 - 1, first[1] + HEIGHT as i32 - 1] };
    let tile = Tile { scene, bounds, keys, setups, owners, counters };

    // The next triangle on each thread's list.
    let mut cursors = block.per_thread(END);
    block.phase_with(
        &mut cursors,
        #[inline(always)]
        |thread, cursor| {
            let (bin, list, exists) = bins.walked_by(thread.index() as u32, place);
            if exists {
                *cursor = heads.read(bins.head(view, bin, list));
            }
            tile.start(thread, canvas, view);
        },
    );
    while block.any(&cursors, |&cursor| cursor != END) {
        block.phase_with(
            &mut cursors,
            #[inline(always)]
            |thread, cursor| {
                let link = bins.walked_by(thread.index() as u32, place).0.link();
                tile.reset(thread, ROWS);
                while *cursor != END {
                    let slot = counters.atomic_add(thread, QUEUED, 1);
                    if slot >= BATCH as u32 {
                        break;
                    }
                    queue.write(thread, slot, *cursor - 1);
                    let [a, b, c, d] = links.read([view, *cursor - 1]);
                    let [even, odd] = select(link < 2, [a, b], [c, d]);
                    *cursor = if link % 2 == 0 { even } else { odd };
                }
            },
        );
        block.phase(
            #[inline(always)]
            |thread| {
                if thread.index() < BATCH && (thread.index() as u32) < counters.read(thread, QUEUED)
                {
                    let index = queue.read(thread, thread.index());
                    tile.set_up(
                        thread,
                        Triangle::load(scene, vertices, view, corners.read(index)),
                        index,
                    );
                }
            },
        );
        block.phase(
            #[inline(always)]
            |thread| {
                tile.reset(thread, QUEUED);
                let (mut item, items) = (thread.index() as u32, counters.read(thread, ROWS));
                while item < items {
                    tile.draw_row(thread, item);
                    item += THREADS as u32;
                }
            },
        );
    }
    block.phase(
        #[inline(always)]
        |thread| {
            let ([column, row], mut own) = (Tile::first_run(thread), [[BACKGROUND; 4]; RUNS]);
            for run in 0..RUNS {
                for pixel in 0..4 {
                    own[run][pixel] =
                        keys.read(thread, (row + run * ROWS_APART) * PITCH + column + pixel);
                }
            }
            tile.write(thread, triangle, view, own, |key| triangle_of(key, scene));
            tile.write(thread, depth, view, own, |key| depth_of(key, scene));
            tile.write(thread, mask, view, own, |key| is_covered(key).into());
            tile.write(thread, coverage, view, own, |key| is_covered(key).into());
        },
    );
}

impl Tile<'_> {
    #[inline(always)]
    fn first_run(thread: Thread) -> [usize; 2] {
        [4 * thread.index() % WIDTH, 4 * thread.index() / WIDTH]
    }

    #[inline(always)]
    fn reset(self, thread: Thread, counter: u32) {
        if thread.index() == 0 {
            self.counters.write(thread, counter, 0);
        }
    }

    #[inline(always)]
    fn start(self, thread: Thread, canvas: InputGrids<u64, 2>, view: u32) {
        const STEP: usize = THREADS / WIDTH;
        let ([left, top], mut own) = (self.bounds.first, [BACKGROUND; HEIGHT / STEP]);
        let [column, row] = [thread.index() % WIDTH, thread.index() / WIDTH];
        if canvas.count() != 0 {
            canvas.at(view).walk(
                [top + row as i32, left + column as i32],
                [Some(STEP as i32), None],
                HEIGHT / STEP,
                #[inline(always)]
                |turn, place| own[turn] = place.read_or_zero(),
            );
        }
        for turn in 0..HEIGHT / STEP {
            self.keys.write(thread, (row + turn * STEP) * PITCH + column, own[turn]);
        }
        self.reset(thread, QUEUED);
    }

    #[inline(always)]
    fn write<T: Element>(
        self,
        thread: Thread,
        images: OutputGrids<T, 2>,
        view: u32,
        own: [[u64; 4]; RUNS],
        value: impl Fn(u64) -> T,
    ) where
        Quad<T>: Element,
    {
        if images.count() == 0 {
            return;
        }
        let (image, [column, row]) = (images.at(view), Self::first_run(thread));
        let column = self.bounds.first[0] + column as i32;
        for run in 0..RUNS {
            let (row, [a, b, c, d]) =
                (self.bounds.first[1] + (row + run * ROWS_APART) as i32, own[run]);
            let values = [value(a), value(b), value(c), value(d)];
            if image.has_quads_along(1) {
                image.quads_along(1).place([row, column >> 2]).write_clipped(thread, values);
            } else {
                for pixel in 0..4 {
                    image.place([row, column + pixel as i32]).write_clipped(thread, values[pixel]);
                }
            }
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
            |part: usize, quad| self.setups.write(thread, part * BATCH + thread.index(), quad);
        let Plane { sum, scale, range } = Plane::of(triangle, self.scene);
        keep(3, packed([sum.across, sum.down]));
        keep(4, packed([sum.constant, scale]));
        let mut is_seen;
        let is_near = triangle.is_near();
        if is_near {
            let edges;
            (edges, is_seen) = NearEdge::of::<false>(triangle, self.scene, self.bounds.first);
            for part in 0..3 {
                is_seen &= edges[part].reaches([WIDTH as i32 - 1, HEIGHT as i32 - 1]);
                keep(part, edges[part].packed());
            }
        } else {
            let [mut from, to, third] = triangle.points();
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
                    range[0].to_bits(),
                    range[1].to_bits(),
                ],
            );
        }
    }

    #[inline(always)]
    fn draw_row(self, thread: Thread, item: u32) {
        let owner = usize::from(self.owners.read(thread, item));
        let kept = |part: usize| self.setups.read(thread, part * BATCH + owner);
        let [marked_index, item_to_row, low, high] = kept(5);
        let (row, [left, top]) = (item.wrapping_add(item_to_row) as i32, self.bounds.first);
        let mut columns = 0..WIDTH as i32;
        if marked_index & FAR == 0 {
            for part in 0..3 {
                columns = near_edge::clip(columns, kept(part), row);
            }
        } else {
            columns = left..left + WIDTH as i32;
            for part in 0..opaque(3) {
                columns =
                    FarEdge::unpacked(kept(part as usize)).clip(columns, top + row, self.scene);
            }
            columns = columns.start - left..columns.end - left;
        }
        let ([across, down], [constant, scale]) = (unpacked(kept(3)), unpacked(kept(4)));
        let plane = Plane {
            sum: Linear { across, down, constant },
            scale,
            range: [f32::from_bits(low), f32::from_bits(high)],
        };
        let (of_row, mut x) = (plane.sum.of_row(top + row), f64::from(left + columns.start));
        let keys = self.keys.window::<WIDTH>(row as u32 * PITCH as u32);
        for column in columns.start as u32..columns.end.clamp(0, WIDTH as i32) as u32 {
            keys.atomic_max(thread, column, plane.key(of_row, x, marked_index & !FAR));
            x += 1.0;
        }
    }
}

#[inline(always)]
fn packed([one, other]: [f64; 2]) -> Quad<u32> {
    let [one, other] = [one.to_bits(), other.to_bits()];
    [one as u32, (one >> 32) as u32, other as u32, (other >> 32) as u32]
}

#[inline(always)]
fn unpacked([a, b, c, d]: Quad<u32>) -> [f64; 2] {
    let join = |low: u32, high: u32| f64::from_bits(u64::from(high) << 32 | u64::from(low));
    [join(a, b), join(c, d)]
}
