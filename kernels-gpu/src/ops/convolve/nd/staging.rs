//! Brings a chunk of the filter, and the samples that it meets, into shared memory.
//!
//! The boundary rule is applied once to each row and column, into tables. So a tile at an edge, which is every
//! tile of a small image, loads as fast as any other.

use super::super::number::Sum;
use super::super::signal::Rule;
use super::pixel::Pixel;
use super::tiling::{Chunk, MAX_LINES, MAX_PLANES, ROWS_IN_FLIGHT, Tile, Tiling, max_cells};
use super::window::{Outer, Terms};
use bytemuck::Zeroable;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Grid, InputGrids, Place, Read, SharedSlice, from_fn};

/// Of [`Staged::lines`].
pub const LINE_QUADS: usize = 2 * MAX_LINES / 4;
/// Of [`Staged::planes`].
pub const PLANE_WORDS: usize = 2 * MAX_PLANES + 2;
const FILTER: usize = 2 * MAX_PLANES;
const IS_IRREGULAR: usize = FILTER + 1;

/// A block's inputs, and its shared memory.
pub struct Staged<'a, 'k, T: Pixel> {
    pub threads: u32,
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
        let plane = self.threads - 1 - own;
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
        while line < rows + tiling.loading.lanes.get() {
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
            line += self.threads;
        }
    }

    pub fn load(&self, thread: Thread, chunk: &Chunk) {
        let (tiling, mut index) = (self.tiling, thread.index() as u32);
        let has_fill = bytemuck::bytes_of(&self.fill).iter().any(|&byte| byte != 0);
        while let [plane, sharer, column] = tiling.loading.of(index)
            && plane < self.tile.planes
        {
            self.load_column(thread, [plane, sharer, column], has_fill);
            index += self.threads;
        }
        let (filter, mut index) =
            (self.filter.at(self.planes.read(thread, FILTER)), thread.index() as u32);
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
            index += self.threads;
        }
    }

    fn load_column(&self, thread: Thread, [plane, sharer, column]: [u32; 3], has_fill: bool) {
        let (tiling, item) = (self.tiling, self.planes.read(thread, plane));
        let (image, pitch) = (self.signal.at(item.max(0) as u32), tiling.pitches[1]);
        let source = self.lines.split::<i32>().read(thread, MAX_LINES as u32 + column);
        let source = if item < 0 { -1 } else { source };
        // These bounds let the compiler drop the checks in the loops.
        let groups = tiling.row_groups.min((MAX_LINES / ROWS_IN_FLIGHT) as u32);
        let (top, mut group) = (tiling.cell([plane, 0, column]), sharer);
        let is_copied = size_of::<T>() == size_of::<T::Weight>();
        if is_copied & !has_fill & (pitch == 1) {
            let cells = self.cells.part(top, groups as usize * ROWS_IN_FLIGHT);
            while group < groups {
                let (places, cells) = (
                    self.places(thread, (image, source), group),
                    cells.part(group as usize * ROWS_IN_FLIGHT, ROWS_IN_FLIGHT),
                );
                (0..ROWS_IN_FLIGHT).for_each(|i| T::copy(thread, cells, i as u32, places[i]));
                group += tiling.loading.runs.get();
            }
        }
        while group < groups {
            let (places, first) = (
                self.places(thread, (image, source), group),
                top + group * ROWS_IN_FLIGHT as u32 * pitch,
            );
            if is_copied && (!has_fill || (0..ROWS_IN_FLIGHT).all(|i| places[i].is_inside())) {
                let cell =
                    |i: usize| (first + i as u32 * pitch).min(max_cells::<T::Weight>() as u32 - 1);
                (0..ROWS_IN_FLIGHT).for_each(|i| T::copy(thread, self.cells, cell(i), places[i]));
            } else {
                let values: [_; ROWS_IN_FLIGHT] = from_fn(|i| {
                    let value = places[i].read_or_zero().to_weight();
                    if places[i].is_inside() { value } else { self.fill }
                });
                self.cells.write_stepped(thread, first, pitch, values);
            }
            group += tiling.loading.runs.get();
        }
    }

    /// Of a group of rows in column `source`.
    fn places(
        &self,
        thread: Thread,
        (image, source): (Grid<'k, T, 2, Read>, i32),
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
