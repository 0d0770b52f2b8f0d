//! Covers the windows of a tile with a few rectangles.

use super::tile::{PIXELS, Patch, SIDE, THREADS, Table, WINDOW};
use super::{FAR, Level};
use inbounds_kernels::prelude::*;

/// An area of up to so many cells is never worth splitting.
const COMPACT: i64 = 384;
/// What one more area costs, in cells.
const OVERHEAD: i64 = 64;
/// Windows up to so many cells from the first one are tried as a group.
const REACH: i32 = 8;

/// The top, left, bottom and right of some windows within the map, and their number.
type Bounds = [i32; 5];
const NONE: Bounds = [FAR, FAR, 0, 0, 0];

#[inline_all]
fn union(a: Bounds, b: Bounds) -> Bounds {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3]), a[4] + b[4]]
}

#[inline_all]
fn is_within(a: Bounds, b: Bounds, margin: i32) -> bool {
    (a[0] >= b[0] - margin)
        & (a[1] >= b[1] - margin)
        & (a[2] <= b[2] + margin)
        & (a[3] <= b[3] + margin)
}

#[inline_all]
fn cells([top, left, bottom, right, _]: Bounds) -> i64 {
    ((bottom - top) * (right - left)).into()
}

/// A rectangle of a level, whose cells are numbered row by row.
#[derive(Clone, Copy)]
pub struct Area<'k> {
    level: Level,
    corner: [i32; 2],
    width: u32,
    pub len: u32,
    /// The corner of each pixel's window, or a far one if another area serves that pixel.
    corners: Corners<'k>,
}

pub type Corners<'k> = Shared<'k, Quad<u32>, PIXELS>;

/// A position in an area, in the form in which a window finds it soonest: its column, and its place if
/// rows were as long as the window's. Both wrap.
#[derive(Clone, Copy)]
pub struct Spot(u32, u32);

#[inline_all]
impl Spot {
    fn new([y, x]: [i32; 2]) -> Self {
        Self(x as u32, (y as u32).wrapping_mul(SIDE as u32).wrapping_add(x as u32))
    }

    /// Its place in the window that has this `corner`.
    pub fn within(self, corner: Self) -> Option<u32> {
        let (column, place) = (self.0.wrapping_sub(corner.0), self.1.wrapping_sub(corner.1));
        ((column < SIDE as u32) & (place < (SIDE * SIDE) as u32)).then_some(place)
    }
}

#[inline_all]
impl Area<'_> {
    fn position(&self, index: u32) -> [i32; 2] {
        [(index / self.width) as i32, (index % self.width) as i32]
    }

    /// Past the last cell, it is in no window.
    pub fn spot(&self, index: u32) -> Spot {
        let [y, x] = self.position(index);
        Spot::new([y, if index < self.len { x } else { FAR }])
    }

    /// A cell's place in the pyramid, or -1 past the last one.
    pub fn cell(&self, index: u32) -> i32 {
        let [y, x] = self.position(index);
        if index < self.len {
            self.level.cell([self.corner[0] + y, self.corner[1] + x])
        } else {
            -1
        }
    }

    /// The corner of a pixel's window, and that window's part of `table`.
    pub fn window<'t, R: Real>(
        &self,
        thread: Thread,
        pixel: usize,
        table: Table<'t, R>,
    ) -> (Spot, Shared<'t, R, WINDOW>) {
        let [column, place, ..] = self.corners.read(thread, pixel);
        (Spot(column, place), table.window(pixel * WINDOW))
    }
}

/// Visits areas such that exactly one serves each pixel whose window meets the map. Where the flow is smooth
/// there is one. At worst each pixel gets its own, so the work never grows with the size of the map.
///
/// If the windows spread over more cells than `limit`, it visits none and returns false.
#[inline_all]
pub fn each_area<'k, R: Real>(
    block: &mut Block<THREADS>,
    patch: &Patch<R>,
    corners: Corners<'k>,
    limit: i32,
    mut visit: impl FnMut(&mut Block<THREADS>, &Area<'k>),
) -> bool {
    // The corner of each window that no area has served.
    let mut waiting = block.per_thread_from(|index| patch.window(index % PIXELS).corner);
    let bounds = |[y, x]: [i32; 2]| {
        let ([rows, columns], [height, width]) = (patch.window_shape(), patch.level.sides);
        let own = [y.max(0), x.max(0), (y + rows).min(height), (x + columns).min(width), 1];
        if (own[0] < own[2]) & (own[1] < own[3]) { own } else { NONE }
    };
    loop {
        let all = block.reduce(|thread| bounds(*waiting.own(thread)), union);
        if all[4] == 0 || cells(all) > limit.into() {
            return all[4] == 0;
        }
        let mut chosen = all;
        if cells(all) > COMPACT {
            let first = block
                .reduce(|thread| bounds(*waiting.own(thread)), |a, b| if a[4] > 0 { a } else { b });
            let if_near = |own| if is_within(own, first, REACH) { own } else { NONE };
            let near = block.reduce(|thread| if_near(bounds(*waiting.own(thread))), union);
            if (cells(near) + OVERHEAD) * i64::from(all[4]) < cells(all) * i64::from(near[4]) {
                chosen = near;
            }
        }
        block.phase_with(&mut waiting, |thread, [y, x]| {
            let own = bounds([*y, *x]);
            let is_served = (own[4] > 0) & is_within(own, chosen, 0);
            if thread.index() < PIXELS {
                let corner = if is_served { [*y - chosen[0], *x - chosen[1]] } else { [0, -FAR] };
                let Spot(column, place) = Spot::new(corner);
                corners.write(thread, thread.index(), [column, place, 0, 0]);
            }
            if is_served {
                *y = -FAR;
            }
        });
        let ([top, left, _, right, count], len) = (chosen, cells(chosen) as u32);
        let (level, width) = (patch.level, (right - left) as u32);
        visit(block, &Area { level, corner: [top, left], width, len, corners });
        if count == all[4] {
            return true;
        }
    }
}
