//! The dot products of windows that lie too far apart to share their cells.

use super::tile::{PIXELS, Patch, SIDE, THREADS, Table, WINDOW};
use super::{Line, unpack};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Grid, Read, SharedSlice, from_fn};

/// Threads that share the channels of one row of a window. Together they read 128 adjacent bytes.
const LANES: usize = 8;
/// The rows that a block takes at once.
const ROWS: usize = THREADS / LANES;
const PITCH: usize = LANES + 1;

/// Fills `dots` straight from global memory. Each cell of `a` and `pyramid` has so many `lines`.
#[inline_all]
pub fn multiply_each<T: Float>(
    block: &mut Block<THREADS>,
    patch: &Patch<T::Wide>,
    ([a, pyramid], lines): ([Grid<Line, 1, Read>; 2], i32),
    partial: SharedSlice<T::Wide>,
    dots: Table<T::Wide>,
) {
    let ([height, width], rows) = (patch.level.sides, patch.window_shape()[0] as u32);
    for first in (0..PIXELS as u32 * rows).step_by(ROWS) {
        let owner = |slot: usize| ((first + slot as u32) / rows, (first + slot as u32) % rows);
        block.phase(|thread| {
            let (slot, lane) = (thread.index() / LANES, thread.index() % LANES);
            let ((pixel, row), mut sums) = (owner(slot), [T::Wide::from(0.0); SIDE]);
            let [top, left] = patch.window(pixel as usize).corner;
            let (y, x) = (top + row as i32, left.clamp(-(SIDE as i32), width));
            if (0..height).contains(&y) {
                let exists: [_; SIDE] = from_fn(|column| (0..width).contains(&(x + column as i32)));
                let (own, start) =
                    (patch.tile.cell(pixel as usize) * lines, patch.level.cell([y, x]));
                for line in (lane as i32..lines).step_by(LANES) {
                    let a = unpack::<T>(a.place([own + line]).read_or_zero());
                    let cells: [_; SIDE] = from_fn(|column| {
                        let place = pyramid.place([(start + column as i32) * lines + line]);
                        place.only_if(exists[column]).read_or_zero()
                    });
                    for column in 0..SIDE {
                        let b = unpack::<T>(cells[column]);
                        for k in 0..size_of::<Line>() / size_of::<T>() {
                            sums[column] = a[k].widen().mul_add(b[k].widen(), sums[column]);
                        }
                    }
                }
                sums = from_fn(|column| if exists[column] { sums[column] } else { 0.0.into() });
            }
            partial.write_stepped(
                thread,
                (slot * PITCH + lane) as u32,
                (ROWS * PITCH) as u32,
                sums,
            );
        });
        block.phase(|thread| {
            for index in [thread.index(), thread.index() + THREADS] {
                if index < ROWS * SIDE {
                    let ((pixel, row), column) = (owner(index % ROWS), index / ROWS);
                    let shares = partial.read_stepped::<LANES>(thread, (index * PITCH) as u32, 1);
                    let place = pixel as usize * WINDOW + row as usize * SIDE + column;
                    dots.write(thread, place, shares.iter().copied().sum());
                }
            }
        });
    }
}
