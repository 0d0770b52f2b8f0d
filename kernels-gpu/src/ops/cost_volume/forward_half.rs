//! The tiled forward pass in `f16` and `bf16`, on tensor cores.
//!
//! A matrix product sums the channels for every pair of 16 pixels of `b` and 8 pixels of `a`. The
//! volume is the band of those pairs that the window holds. The rest is wasted, and still cheap.

use super::half_images::{HalfImages, Rows};
use super::staging::larger;
use super::tiling::{Footprint, Tiling, rounds};
use super::volume_tile::{ALONG_CHANNELS, Line, Lines, VolumeTile};
use super::{DENSE, Family, Layer, ROW, SPARSE};
use crate::tiles::{Half, InputGrids, OutputGrids, PerWarp, Span, SumBlock, WARP, Warp};
use crate::{Block, Element, Quad, Shared, Thread, bf16, f16, kernel};
use core::array::from_fn;

const TILE: [usize; 2] = [4, 32];
/// A warp takes 8 columns of the tile and half of the halo's rows. The lower half is the mirror image
/// of the upper: its warps count the rows of both from the bottom.
const THREADS: usize = WARP * (TILE[1] / 8) * 2;
/// Channels of a stage: the terms of one product.
const CHANNELS: usize = 16;
/// Quads from one column of the window to the next, which spreads a band over the banks.
const COLUMN_PITCH: usize = TILE[1] / 4 + 2;

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    halo_rows: usize,
    /// Runs of 16 pixels, in a row of the halo, that 8 pixels meet.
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
    /// With `lagging_rows`, every row of the tile meets every row of the halo.
    const fn new(
        [step, runs]: [usize; 2],
        [window_rows, lagging_rows]: [usize; 2],
        buffers: [usize; 2],
    ) -> Self {
        let footprint = Footprint {
            tile: TILE,
            step,
            window_rows,
            lagging_rows,
            window_pitch: (16 * runs - 8) / step,
            channels: 0,
            sweeps_groups: false,
        };
        let halo = [window_rows + TILE[0] - 1 - lagging_rows, footprint.halo_columns()];
        let images =
            HalfImages { channels: CHANNELS, pixels: halo[0] * halo[1] + TILE[0] * TILE[1] };
        let columns = footprint.window_columns();
        let in_flight = if window_rows * runs < 12 { 16 } else { 6 };
        Self {
            footprint,
            halo_rows: halo[0],
            runs,
            images,
            a: images
                .rows(THREADS, halo[0] * halo[1], TILE, ALONG_CHANNELS)
                .with_in_flight(in_flight),
            b: images.rows(THREADS, 0, halo, ALONG_CHANNELS).with_in_flight(in_flight),
            buffers,
            results: Lines {
                threads: THREADS,
                count: window_rows * TILE[0],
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

    /// Lines of one warp.
    const fn own_lines(&self) -> usize {
        self.results.count / 2
    }

    /// The row of the halo and of the tile for one of the lines of an upper warp.
    #[inline(always)]
    fn meeting(&self, line: usize) -> [usize; 2] {
        if self.footprint.lagging_rows > 0 {
            return [line / TILE[0], line % TILE[0]];
        }
        if self.footprint.window_rows == 1 {
            return [line, line];
        }
        // The first three rows of the halo meet one, two and three of the tile.
        let padded =
            line + 3 * usize::from(line >= 1) + 2 * usize::from(line >= 3) + usize::from(line >= 6);
        [padded / TILE[0], padded % TILE[0]]
    }

    #[inline(always)]
    fn mirrored(&self, [halo_row, row]: [usize; 2], is_lower: bool) -> [usize; 2] {
        if is_lower { [self.halo_rows - 1 - halo_row, TILE[0] - 1 - row] } else { [halo_row, row] }
    }
}

/// Whether a warp takes the lower half, and its first column of the tile.
#[inline(always)]
fn share(warp: Warp) -> (bool, usize) {
    (warp.index() >= 4, warp.index() % 4 * 8)
}

/// The sizes of the kernel for `family`.
pub const fn design(family: Family) -> &'static Design {
    match family {
        DENSE => const { &Design::new([1, 1], [9, 0], [3, 2]) },
        SPARSE => const { &Design::new([2, 3], [4, 3], [4, 3]) },
        ROW => const { &Design::new([1, 5], [1, 0], [3, 2]) },
        _ => panic!("no such kernel"),
    }
}

/// The volume.
#[kernel(for T in [f16, bf16], for FAMILY in [DENSE, SPARSE, ROW], min_blocks = 2)]
pub fn volume_half<T: Half, const FAMILY: Family>(
    block: &mut Block<THREADS>,
    a: InputGrids<T, 3>,
    b: InputGrids<T, 3>,
    volume: OutputGrids<T, 4>,
    layer: Layer,
    tiling: Tiling,
    cells: Shared<Quad<u32>, { design(FAMILY).shared_len() }>,
) where
    Quad<T>: Element,
{
    const DESIGN: &Design = design(FAMILY);
    let tile = VolumeTile::new(block.index(), ([a, b], volume), (layer, tiling), &DESIGN.footprint);
    forward::<_, { DESIGN.own_lines() }, { DESIGN.runs }>(block, DESIGN, &tile, cells.span());
}

#[inline(always)]
fn forward<T: Half, const LINES: usize, const RUNS: usize>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &VolumeTile<T>,
    cells: Span<Quad<u32>>,
) where
    Quad<T>: Element,
{
    block.keep_loops_rolled();
    // Each way to load has a loop of its own, in which it holds fewer registers.
    let mut sums = if tile.a.has_quads_along(0) & tile.b.has_quads_along(0) {
        sum_channels::<T, LINES, RUNS, true>(block, design, tile, true, cells)
    } else if tile.has_quads() {
        sum_channels::<T, LINES, RUNS, false>(block, design, tile, true, cells)
    } else {
        sum_channels::<T, LINES, RUNS, false>(block, design, tile, false, cells)
    };
    block.warp_phase(
        &mut sums,
        #[inline(always)]
        |warp, sums| {
            let share = share(warp);
            warp.each_thread(
                #[inline(always)]
                |thread| keep_band(thread, design, tile, (share, sums), cells.split()),
            );
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            tile.store_lines(thread, &design.results, cells.split(), |line| {
                let [halo_row, row] = design.mirrored(design.meeting(line % LINES), line >= LINES);
                Line { row, u: halo_row as i32 - row as i32, v: 0 }
            });
        },
    );
}

#[inline(always)]
fn sum_channels<T: Half, const LINES: usize, const RUNS: usize, const IS_PACKED: bool>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &VolumeTile<T>,
    in_quads: bool,
    cells: Span<Quad<u32>>,
) -> PerWarp<[[SumBlock; RUNS]; LINES], THREADS>
where
    Quad<T>: Element,
{
    // Single values are not copied in the background, so more buffers would gain them nothing.
    let buffers = if in_quads { design.buffers[usize::from(IS_PACKED)] } else { 2 };
    let images = design.images;
    let buffer =
        |index: usize| cells.part(index * images.len::<IS_PACKED>(), images.len::<IS_PACKED>());
    let [a, b] = tile.regions();
    let shares = block.per_thread_from(
        #[inline(always)]
        |thread| {
            [
                design.a.share(thread, a, [IS_PACKED, in_quads]),
                design.b.share(thread, b, [IS_PACKED, in_quads]),
            ]
        },
    );
    let mut sums = block.per_warp([[SumBlock::ZERO; RUNS]; LINES]);
    for round in rounds(tile.stages(CHANNELS, design.halo_rows), buffers) {
        block.await_copies(buffers - 2);
        block.warp_phase(
            &mut sums,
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
                if round.sums {
                    multiply::<T, LINES, RUNS, IS_PACKED>(warp, design, buffer(round.source), sums);
                }
            },
        );
    }
    sums
}

#[inline(always)]
fn multiply<T: Half, const LINES: usize, const RUNS: usize, const IS_PACKED: bool>(
    warp: Warp,
    design: &Design,
    stage: Span<Quad<u32>>,
    sums: &mut [[SumBlock; RUNS]; LINES],
) {
    let ((is_lower, column), halo_columns) = (share(warp), design.footprint.halo_columns());
    let at = |pixel: usize| design.images.operand::<IS_PACKED>(0, pixel + column, true);
    let own_rows = design.footprint.window_rows.next_multiple_of(2).min(TILE[0]);
    let a: [_; TILE[0]] = from_fn(|row| {
        let [_, mirrored] = design.mirrored([0, row], is_lower);
        (row < own_rows).then(|| {
            warp.right::<T>(stage, at(design.halo_rows * halo_columns + mirrored * TILE[1]))
        })
    });
    for halo_row in 0..design.halo_rows / 2 {
        let [mirrored, _] = design.mirrored([halo_row, 0], is_lower);
        for run in 0..RUNS {
            let b = warp.left(stage, at(mirrored * halo_columns + 16 * run));
            for line in 0..LINES {
                let [meets, row] = design.meeting(line);
                if let (true, Some(a)) = (meets == halo_row, &a[row]) {
                    warp.add_product(&mut sums[line][run], &b, a);
                }
            }
        }
    }
}

/// Puts those of a thread's sums that belong to the window into the block's lines.
#[inline(always)]
fn keep_band<T: Half, const LINES: usize, const RUNS: usize>(
    thread: Thread,
    design: &Design,
    tile: &VolumeTile<T>,
    ((is_lower, first_column), sums): ((bool, usize), &[[SumBlock; RUNS]; LINES]),
    cells: Span<T>,
) where
    Quad<T>: Element,
{
    let (step, line_pitch) = (design.footprint.step, 4 * design.results.line_pitch);
    let (last, first_line) = (step * design.footprint.window_pitch, usize::from(is_lower) * LINES);
    for run in 0..RUNS {
        for k in 0..4 {
            let [partner, pixel] = SumBlock::positions(thread)[k];
            let (distance, column) =
                ((16 * run + partner).wrapping_sub(pixel), first_column + pixel);
            let is_kept = (distance <= last) & distance.is_multiple_of(step);
            let counts = tile.is_in_a(1, column) & tile.is_in_b(1, column + distance.min(last));
            let first =
                first_line * line_pitch + distance.min(last) / step * 4 * COLUMN_PITCH + column;
            let own = cells.part(first, (LINES - 1) * line_pitch + 1);
            for line in 0..LINES {
                let value = tile.result(sums[line][run].own(thread)[k], counts);
                own.write_if(thread, line * line_pitch, value, is_kept);
            }
        }
    }
}
