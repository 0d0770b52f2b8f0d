//! Brings a chunk of the filter, and the samples that it meets, into shared memory.
//!
//! The boundary rule is applied once to each row and column, into tables. So a tile at an edge, which is every
//! tile of a small image, loads as fast as any other.

use super::super::number::Sum;
use super::super::signal::Rule;
use super::pixel::Pixel;
use super::tiling::{
    Chunk, MAX_LINES, MAX_PLANES, ROW_PITCHES, ROWS_IN_FLIGHT, THREADS, Tile, Tiling,
};
use super::window::{Outer, Terms};
use bytemuck::Zeroable;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Grid, InputGrids, Place, Read, SharedSlice, from_fn, opaque};

/// Of [`Staged::lines`].
pub const LINE_QUADS: usize = 2 * MAX_LINES / 4;
/// Of [`Staged::planes`].
pub const PLANE_WORDS: usize = 2 * MAX_PLANES + 2;
const FILTER: usize = 2 * MAX_PLANES;
const IS_IRREGULAR: usize = FILTER + 1;

/// An image, and the index of a column.
type Column<'k, T> = (Grid<'k, T, 2, Read>, i32);

/// A block's inputs, and its shared memory.
pub struct Staged<'a, 'k, T: Pixel> {
    /// Columns come before rows, so that a thread's column is added to the address once.
    pub signal: InputGrids<'k, T, 2>,
    pub filter: Input<'k, T::Weight, 3>,
    pub outer: &'a Outer,
    pub tiling: &'a Tiling,
    pub terms: Terms,
    pub fill: T::Weight,
    pub tile: Tile,
    pub cells: SharedSlice<'k, T::Weight>,
    /// Column by column.
    pub taps: SharedSlice<'k, T::Weight>,
    /// The signal's row for each staged row, and then its column for each staged column. Negative for none.
    pub lines: SharedSlice<'k, Quad<i32>>,
    /// The signal's item for each plane, then the output's, then the filter's, and then a flag.
    pub planes: Shared<'k, i64, PLANE_WORDS>,
}

#[inline_all]
impl<'k, T: Pixel> Staged<'_, 'k, T> {
    pub fn write_tables(&self, thread: Thread, chunk: &Chunk, is_first: bool) {
        let (Self { tiling, tile, outer, .. }, own) = (self, thread.index() as u32);
        // The last warp has the fewest lines.
        let plane = THREADS as u32 - 1 - own;
        if plane < tile.planes {
            let found = outer.find(tile.first_item + plane, chunk.outer_tap);
            self.planes.write(thread, plane, found.signal);
            self.planes.write(thread, MAX_PLANES as u32 + plane, found.output);
            if plane == 0 {
                self.planes.write(thread, FILTER, found.filter);
            }
            if (plane == 0) & is_first {
                self.planes.write(thread, IS_IRREGULAR, 0);
            }
        }
        let (rows, mut line) = (tiling.row_groups * ROWS_IN_FLIGHT as u32, own);
        let (height, channels) = (self.signal.at(0).shape()[1], tiling.channels.get() as i32);
        while line < rows + tiling.columns {
            let (cell, index, len, scale, channel) = if line < rows {
                let row = tile.corner[0] + (line + chunk.first[0]) as i32 - tiling.pad[0];
                (line, row, height, 1, 0)
            } else {
                let mut pixel = tile.corner[1] as u32 + line - rows;
                let channel = tiling.channels.take_digit(&mut pixel);
                let pixel = (pixel + chunk.first[1]) as i32 - tiling.pad[1];
                (MAX_LINES as u32 + line - rows, pixel, tiling.width as i32, channels, channel)
            };
            let source = outer.rule.find(index.into(), len.into());
            let source = source.filter(|_| !(tiling.rows..rows).contains(&line));
            let source = source.map_or(-1, |source| source as i32 * scale + channel);
            self.lines.split::<i32>().write(thread, cell, source);
            line += THREADS as u32;
        }
    }

    pub fn load(&self, thread: Thread, chunk: &Chunk) {
        let (tiling, own) = (self.tiling, thread.index() as u32);
        let (mut place, mut step, mut index) =
            (tiling.loading.of(own), tiling.loading.runs.get(), own);
        // One loop, so that its code exists once.
        for round in opaque(0).. {
            if place[0] < self.tile.planes {
                self.load_column(thread, place, step);
            } else if round > 0 {
                break;
            }
            if tiling.columns == tiling.loading.lanes.get() {
                break;
            }
            (place, step, index) =
                (tiling.halo.of(index), tiling.halo.runs.get(), index + THREADS as u32);
            place[2] += tiling.loading.lanes.get();
        }
        // The last warp has the least of the halo.
        let (filter, mut index) =
            (self.filter.at(self.planes.read(thread, FILTER)), THREADS as u32 - 1 - own);
        while index < tiling.chunk[0].get() * chunk.len[1] {
            let mut column = index;
            let row = tiling.chunk[0].take_digit(&mut column) as u32;
            if row < chunk.len[0] {
                let tap = filter.read([chunk.first[0] + row, chunk.first[1] + column]);
                let is_gap = self.terms.is_gap(tap);
                self.taps.write(thread, index, if is_gap { T::Weight::zeroed() } else { tap });
                if is_gap | self.must_skip_padding(tap) {
                    self.planes.atomic_max(thread, IS_IRREGULAR, 1);
                }
            }
            index += THREADS as u32;
        }
    }

    /// Spares a later block the wait for memory. Eight neighbouring threads take a sector of each of their rows.
    pub fn prefetch<const RUN: usize>(&self, thread: Thread) {
        let (Self { tiling, tile, .. }, [items, rows]) = (self, self.tiling.ahead);
        let [plane, run, column] = tiling.storing.of(thread.index() as u32);
        if plane < tile.planes
            && let item = self.planes.read(thread, plane) + i64::from(items)
            && (0..self.signal.count() as i64).contains(&item)
        {
            let first = [
                tile.corner[1] + column as i32,
                tile.corner[0] + rows + (run * RUN as u32 + column % 8) as i32,
            ];
            self.signal
                .at(item as u32)
                .walk(first, [None, Some(8)], RUN as u8 / 8, |_, place| place.prefetch());
        }
    }

    /// Every `step`-th group of its rows, from `group`.
    fn load_column(&self, thread: Thread, [plane, mut group, column]: [u32; 3], step: u32) {
        let (tiling, item, lines) =
            (self.tiling, self.planes.read(thread, plane), self.lines.split::<i32>());
        let source = if item < 0 { -1 } else { lines.read(thread, MAX_LINES as u32 + column) };
        let (line, top) =
            ((self.signal.at(item.max(0) as u32), source), tiling.cell([plane, 0, column]));
        // A copy gives zeros for padding.
        let has_fill = bytemuck::bytes_of(&self.fill).iter().any(|&byte| byte != 0);
        let is_filled =
            has_fill && source | lines.read(thread, 0) | lines.read(thread, tiling.rows - 1) < 0;
        let (pitch, is_single) = (tiling.pitches[1], size_of::<T::Weight>() == 4);
        if !is_filled & (pitch == 1) {
            return self.copy_column::<1>(thread, line, [top, group, step]);
        } else if is_single & !is_filled & (pitch == ROW_PITCHES[0]) {
            return self.copy_column::<{ ROW_PITCHES[0] }>(thread, line, [top, group, step]);
        } else if is_single & !is_filled & (pitch == ROW_PITCHES[1]) {
            return self.copy_column::<{ ROW_PITCHES[1] }>(thread, line, [top, group, step]);
        }
        while group < tiling.row_groups {
            let places = self.places(thread, line, group);
            let values: [_; ROWS_IN_FLIGHT] = from_fn(|i| {
                let value = places[i].read_or_zero().to_weight();
                if places[i].is_inside() { value } else { self.fill }
            });
            self.cells.write_stepped(
                thread,
                top + group * ROWS_IN_FLIGHT as u32 * pitch,
                pitch,
                values,
            );
            group += step;
        }
    }

    fn copy_column<const PITCH: u32>(
        &self,
        thread: Thread,
        line: Column<'k, T>,
        [top, mut group, step]: [u32; 3],
    ) {
        // This bound lets the compiler drop a check in the loop.
        while group < self.tiling.row_groups.min((MAX_LINES / ROWS_IN_FLIGHT) as u32) {
            let (places, first) =
                (self.places(thread, line, group), top + group * ROWS_IN_FLIGHT as u32 * PITCH);
            let cells = self.cells.part(first, (ROWS_IN_FLIGHT - 1) * PITCH as usize + 1);
            T::copy(thread, cells, PITCH, places);
            group += step;
        }
    }

    /// Of a group of rows in column `source`.
    fn places(
        &self,
        thread: Thread,
        (image, source): Column<'k, T>,
        group: u32,
    ) -> [Place<'k, T, Read>; ROWS_IN_FLIGHT] {
        let quads = self.lines.part(group * (ROWS_IN_FLIGHT / 4) as u32, ROWS_IN_FLIGHT / 4);
        let rows: [_; ROWS_IN_FLIGHT / 4] = from_fn(|i| quads.read(thread, i));
        from_fn(|i| image.place([source, rows[i / 4][i % 4]]))
    }

    /// Whether padding that should be left out would give a NaN with this tap.
    pub fn must_skip_padding(&self, tap: T::Weight) -> bool {
        (self.outer.rule == Rule::ABSENT) & !tap.is_all_finite()
    }

    /// Whether a tap so far has had samples under it that are no terms.
    pub fn is_irregular(&self, thread: Thread) -> bool {
        self.planes.read(thread, IS_IRREGULAR) != 0
    }

    pub fn is_padding(&self, thread: Thread, [plane, row, column]: [u32; 3]) -> bool {
        let lines = self.lines.split::<i32>();
        let sources = lines.read(thread, row) | lines.read(thread, MAX_LINES as u32 + column);
        (sources < 0) | (self.planes.read(thread, plane) < 0)
    }

    pub fn output_item(&self, thread: Thread, plane: u32) -> i64 {
        self.planes.read(thread, MAX_PLANES as u32 + plane)
    }
}
