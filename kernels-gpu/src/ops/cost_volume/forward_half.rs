//! The tiled forward pass in `f16` and `bf16`, on tensor cores.
//!
//! A matrix product sums the channels for every pair of 16 pixels of `b` and 8 pixels of `a`. The
//! volume is the band of those pairs that the window holds. The rest is wasted, and still cheap.

use super::Layer;
use super::half_images::{HalfImages, Rows};
use super::staging::larger;
use super::tiling::{Footprint, Tiling, rounds};
use super::volume_tile::{ALONG_CHANNELS, Line, Lines, VolumeTile};
use crate::tiles::{Half, InputGrids, OutputGrids, PerWarp, Span, Sums, WARP, Warp};
use crate::{Block, Element, Quad, Shared, Thread, bf16, f16, kernel};
use core::array::from_fn;

const TILE: [usize; 2] = [4, 32];
/// A warp takes 8 columns of the tile and half of the halo's rows.
const THREADS: usize = WARP * (TILE[1] / 8) * 2;
/// Runs of 16 pixels of `b` that a warp takes. Their sums hold 96 registers.
const RUNS: usize = 6;
/// The most of them in one row of the halo.
const MOST_RUNS: usize = 3;
/// Channels of a stage: the terms of one product.
const CHANNELS: usize = 16;
/// Quads from one column of the window to the next, which spreads a band over the banks.
const COLUMN_PITCH: usize = TILE[1] / 4 + 2;

type WarpSums = [[Sums; TILE[0]]; RUNS];

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    /// Runs in a row of the halo that 8 pixels meet.
    runs: usize,
    /// The halo of `b`, and then the tile of `a`.
    images: HalfImages,
    a: Rows,
    b: Rows,
    /// For planar and for packed images.
    buffers: [usize; 2],
    results: Lines,
}

impl Design {
    const fn new(step: usize, runs: usize, buffers: [usize; 2]) -> Self {
        let rows = 2 * RUNS / runs;
        let footprint = Footprint {
            tile: TILE,
            step,
            window_rows: rows,
            lagging_rows: TILE[0] - 1,
            window_pitch: (16 * runs - 8) / step,
            channels: 0,
            sweeps_groups: false,
        };
        let (halo, columns) = ([rows, footprint.halo_columns()], footprint.window_columns());
        let images =
            HalfImages { channels: CHANNELS, pixels: halo[0] * halo[1] + TILE[0] * TILE[1] };
        Self {
            footprint,
            runs,
            images,
            a: images.rows(THREADS, halo[0] * halo[1], TILE, ALONG_CHANNELS),
            b: images.rows(THREADS, 0, halo, ALONG_CHANNELS),
            buffers,
            results: Lines {
                threads: THREADS,
                count: rows * TILE[0],
                columns,
                column_pitch: COLUMN_PITCH,
                line_pitch: columns * COLUMN_PITCH,
            },
        }
    }

    const fn shared_len(&self) -> usize {
        let planar = self.buffers[0] * self.images.len::<false>();
        let packed = self.buffers[1] * self.images.len::<true>();
        larger(larger(planar, packed), self.results.count * self.results.line_pitch / 2)
    }

    /// A warp's first row of the halo, and its first column of the tile.
    #[inline(always)]
    fn share(&self, warp: Warp) -> (usize, usize) {
        (warp.index() / 4 * (RUNS / self.runs), warp.index() % 4 * 8)
    }
}

/// For 9 x 9.
pub const DENSE: Design = Design::new(1, 1, [3, 2]);
/// For 21 x 21 at step 2.
pub const SPARSE: Design = Design::new(2, 3, [4, 3]);
/// For one long row.
pub const ROW: Design = Design::new(1, 3, [4, 3]);

macro_rules! kernels {
    ($($name:ident: $half:ty, $design:ident;)*) => {$(
        /// The volume.
        #[kernel(min_blocks = 2)]
        pub fn $name(
            block: &mut Block<THREADS>,
            a: InputGrids<$half, 3>,
            b: InputGrids<$half, 3>,
            volume: OutputGrids<$half, 4>,
            layer: Layer,
            tiling: Tiling,
            cells: Shared<Quad<u32>, { $design.shared_len() }>,
        ) {
            let tile =
                VolumeTile::new(block.index(), ([a, b], volume), (layer, tiling), &$design.footprint);
            forward(block, &$design, &tile, layer.scale as f32, cells.span());
        }
    )*};
}

kernels! {
    volume_dense_f16: f16, DENSE;
    volume_sparse_f16: f16, SPARSE;
    volume_row_f16: f16, ROW;
    volume_dense_bf16: bf16, DENSE;
    volume_sparse_bf16: bf16, SPARSE;
    volume_row_bf16: bf16, ROW;
}

#[inline(always)]
fn forward<T: Half>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &VolumeTile<T>,
    scale: f32,
    cells: Span<Quad<u32>>,
) where
    Quad<T>: Element,
{
    block.keep_loops_rolled();
    let mut sums = block.per_warp([[Sums::ZERO; TILE[0]]; RUNS]);
    if tile.a.has_quads_along(0) & tile.b.has_quads_along(0) {
        sum_channels::<T, true>(block, design, tile, cells, &mut sums);
    } else {
        sum_channels::<T, false>(block, design, tile, cells, &mut sums);
    }
    block.warp_phase(
        &mut sums,
        #[inline(always)]
        |warp, sums| {
            let share = design.share(warp);
            warp.each_thread(
                #[inline(always)]
                |thread| keep_band(thread, design, tile, (share, sums), scale, cells.split()),
            );
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            tile.store_lines(thread, &design.results, cells.split(), |line| {
                let (halo_row, row) = (line / TILE[0], line % TILE[0]);
                Line { row, u: halo_row as i32 - row as i32, v: 0 }
            });
        },
    );
}

#[inline(always)]
fn sum_channels<T: Half, const IS_PACKED: bool>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &VolumeTile<T>,
    cells: Span<Quad<u32>>,
    sums: &mut PerWarp<WarpSums, THREADS>,
) where
    Quad<T>: Element,
{
    let (images, buffers) = (design.images, design.buffers[usize::from(IS_PACKED)]);
    let (halo_rows, halo_columns) = (design.footprint.window_rows, design.footprint.halo_columns());
    let buffer =
        |index: usize| cells.part(index * images.len::<IS_PACKED>(), images.len::<IS_PACKED>());
    let [a, b] = tile.regions();
    let shares = block.per_thread_from(
        #[inline(always)]
        |thread| [design.a.share(thread, a, IS_PACKED), design.b.share(thread, b, IS_PACKED)],
    );
    for round in rounds(tile.stages(CHANNELS, halo_rows), buffers) {
        block.await_copies(buffers - 2);
        block.warp_phase(
            sums,
            #[inline(always)]
            |warp, sums| {
                if round.loads {
                    let (shift, cells) =
                        ([round.stage * CHANNELS as i32, 0, 0], buffer(round.target));
                    warp.each_thread(
                        #[inline(always)]
                        |thread| {
                            let [of_a, of_b] = shares.own(thread);
                            images.load::<T, IS_PACKED>(thread, (&design.b, of_b), shift, cells);
                            images.load::<T, IS_PACKED>(thread, (&design.a, of_a), shift, cells);
                        },
                    );
                }
                if !round.sums {
                    return;
                }
                let cells = buffer(round.source);
                let (first_row, column) = design.share(warp);
                let at = |pixel: usize| images.operand::<IS_PACKED>(0, pixel + column, true);
                let a: [_; TILE[0]] = from_fn(|row| {
                    warp.right::<T>(cells, at(halo_rows * halo_columns + row * TILE[1]))
                });
                for run in 0..RUNS {
                    let row = first_row + run / design.runs;
                    let b = warp.left(cells, at(row * halo_columns + run % design.runs * 16));
                    for row in 0..TILE[0] {
                        warp.add_product(&mut sums[run][row], &b, &a[row]);
                    }
                }
            },
        );
    }
}

/// Puts those of a thread's sums that belong to the window into the block's lines.
#[inline(always)]
fn keep_band<T: Half>(
    thread: Thread,
    design: &Design,
    tile: &VolumeTile<T>,
    ((first_row, first_column), sums): ((usize, usize), &WarpSums),
    scale: f32,
    cells: Span<T>,
) where
    Quad<T>: Element,
{
    let (step, own_rows) = (design.footprint.step, RUNS / design.runs);
    let line_pitch = 4 * design.results.line_pitch;
    let last = step * design.footprint.window_pitch;
    // For each sum of a row: whether the window holds it, whether the images do, and its cells.
    let places: [[_; 4]; MOST_RUNS] = from_fn(|run| {
        Sums::positions(thread).map(
            #[inline(always)]
            |[partner, pixel]| {
                let (distance, column) =
                    ((16 * run + partner).wrapping_sub(pixel), first_column + pixel);
                let is_kept = (distance <= last) & distance.is_multiple_of(step);
                let counts = tile.is_in_a(1, column) & tile.is_in_b(1, column + distance.min(last));
                let first =
                    first_row * TILE[0] * line_pitch + distance.min(last) / step * 4 * COLUMN_PITCH;
                (
                    is_kept,
                    counts,
                    cells.part(first + column, (own_rows * TILE[0] - 1) * line_pitch + 1),
                )
            },
        )
    });
    for halo_row in 0..own_rows {
        for row in 0..TILE[0] {
            if !tile.is_in_window((first_row + halo_row) as i32 - row as i32) {
                continue;
            }
            let rows_count = tile.is_in_a(0, row) & tile.is_in_b(0, first_row + halo_row);
            for run in 0..design.runs {
                let own = sums[halo_row * design.runs + run][row].own(thread);
                for k in 0..4 {
                    // Padding times a value that is not finite gives a NaN that does not belong.
                    let (is_kept, counts, cells) = places[run][k];
                    let value = T::narrow(if counts & rows_count { own[k] } else { 0.0 } * scale);
                    cells.write_if(thread, (halo_row * TILE[0] + row) * line_pitch, value, is_kept);
                }
            }
        }
    }
}
