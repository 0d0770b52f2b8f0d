//! How the tiled kernel shares out images, and lays them out in shared memory. Pairs are rows and columns.

use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// The rows of a column that a thread loads together.
pub const ROWS_IN_FLIGHT: usize = 8;
/// The pitches of rows that load fastest, beside 1.
pub const ROW_PITCHES: [u32; 2] = [65, 257];
/// The most taps of a column that are added from one load of their samples.
pub const BAND: u32 = 9;
/// The most images of a block.
pub const MAX_PLANES: usize = 32;
/// The most staged rows, and the most staged columns.
pub const MAX_LINES: usize = 384;
/// The most taps that are staged at once.
pub const MAX_TAPS: usize = 512;

/// Of a block.
pub const THREADS: usize = 128;

/// The outputs of a thread, for sums of `S`. They lie in one column, or for a filter of one row in one row.
pub const fn run_len<S>() -> usize {
    128 / size_of::<S>()
}

/// The most staged samples.
pub const fn max_cells<S>() -> usize {
    36 * 1024 / size_of::<S>()
}

/// Threads count through lanes, then runs, then planes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Share {
    pub lanes: Divisor,
    pub runs: Divisor,
}

#[inline_all]
impl Share {
    /// The plane, the run and the lane.
    pub(super) fn of(&self, mut index: u32) -> [u32; 3] {
        let lane = self.lanes.take_digit(&mut index) as u32;
        let run = self.runs.take_digit(&mut index) as u32;
        [index, run, lane]
    }
}

/// A block takes the same tile of several images, its planes. It stages the filter in chunks, each with the
/// samples that it meets.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tiling {
    /// Of an image.
    pub tiles: [Divisor; 2],
    /// The outputs of a tile.
    pub tile: [u32; 2],
    /// Of a block.
    pub planes: u32,
    /// The groups of planes, where they vary faster than the tiles. Otherwise one.
    pub interleaved: Divisor,
    /// The columns of an image that make one pixel. Taps lie a pixel apart.
    pub channels: Divisor,
    /// The pixels of a row of the signal.
    pub width: u32,
    /// How far before the first pixel the first output's window starts.
    pub pad: [i32; 2],
    /// Of a filter's two axes.
    pub chunks: [Divisor; 2],
    /// The taps of a chunk.
    pub chunk: [Divisor; 2],
    /// The chunks of all outer taps.
    pub steps: u32,
    /// The staged columns.
    pub columns: u32,
    /// Who loads the first columns, in one round. A column's runs share its rows.
    pub loading: Share,
    /// Who loads the other columns.
    pub halo: Share,
    /// The staged rows that are needed.
    pub rows: u32,
    /// The groups of [`ROWS_IN_FLIGHT`] that hold them.
    pub row_groups: u32,
    /// Of the staged samples: from plane to plane, row to row and column to column.
    pub pitches: [u32; 3],
    /// Who computes what.
    pub computing: Share,
    /// Who stores what: lanes are columns.
    pub storing: Share,
    /// How many elements of the first axis on, and how many rows, lie the samples that a block fetches for a later one.
    pub ahead: [i32; 2],
    /// Whether a thread computes a run of a row. Zero or one.
    pub is_along_rows: u32,
}

/// A block's place.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub first_item: u32,
    /// Those that have an item.
    pub planes: u32,
    pub corner: [i32; 2],
}

/// One step's part of the filter.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub outer_tap: u32,
    pub first: [u32; 2],
    pub len: [u32; 2],
}

#[inline_all]
impl Tiling {
    pub(super) fn tile_of(&self, mut block: u32, items: u32) -> Tile {
        let group = self.interleaved.take_digit(&mut block) as u32;
        let left = self.tiles[1].take_digit(&mut block) * self.tile[1] as i32;
        let top = self.tiles[0].take_digit(&mut block) * self.tile[0] as i32;
        let first_item = (group + block) * self.planes;
        Tile { first_item, planes: self.planes.min(items - first_item), corner: [top, left] }
    }

    pub(super) fn chunk_of(&self, mut step: u32, [_, rows, columns]: [usize; 3]) -> Chunk {
        let [height, width] = [self.chunk[0].get(), self.chunk[1].get()];
        let left = self.chunks[1].take_digit(&mut step) as u32 * width;
        let top = self.chunks[0].take_digit(&mut step) as u32 * height;
        let len = [height.min(rows as u32 - top), width.min(columns as u32 - left)];
        Chunk { outer_tap: step, first: [top, left], len }
    }

    /// The plane, the row and the column of the first output that a thread computes.
    pub(super) fn computed_by<const RUN: usize>(&self, thread: Thread) -> [u32; 3] {
        let [plane, run, lane] = self.computing.of(thread.index() as u32);
        let along = run * RUN as u32;
        if self.is_along_rows != 0 { [plane, lane, along] } else { [plane, along, lane] }
    }

    pub(super) fn cell(&self, [plane, row, column]: [u32; 3]) -> u32 {
        plane * self.pitches[0] + row * self.pitches[1] + column * self.pitches[2]
    }
}
