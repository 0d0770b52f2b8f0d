//! The tiled forward pass in `f16` and `bf16`, on tensor cores.
//!
//! A matrix product sums the channels for every pair of 16 pixels of `b` and 8 pixels of `a`. The
//! volume is the band of those pairs that the window holds. The rest is wasted, and still cheap.

use super::half_images::{HalfImages, Rows};
use super::patch::Patch;
use super::staging::larger;
use super::tiling::{Footprint, Tiling};
use super::volume_tile::{ALONG_CHANNELS, Line, Lines, VolumeTile};
use super::{DENSE, Family, Layer, ROW, SPARSE};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{
    InputGrids, OutputGrids, SharedMatrix, SharedSlice, SumBlock, WARP, from_fn,
};

const TILE: [usize; 2] = [4, 32];
/// A warp takes 8 columns of the tile and half of the halo's rows. The lower half is the mirror image
/// of the upper: its warps count the rows of both from the bottom.
const THREADS: usize = WARP * (TILE[1] / 8) * 2;
/// Channels of a stage: the terms of one product.
const CHANNELS: usize = 16;
/// Quads from one column of the window to the next, which spreads a band over the banks.
const COLUMN_PITCH: usize = TILE[1] / 4 + 2;

#[derive(Clone, Copy)]
struct Sizes {
    /// See [`Footprint`]. With `lagging_rows`, every row of the tile meets every row of the halo.
    step: usize,
    window_rows: usize,
    lagging_rows: usize,
    /// Of 16 pixels, in a row of the halo, that 8 pixels meet.
    runs: usize,
    /// For planar and for packed images.
    stages: [usize; 2],
}

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    halo_rows: usize,
    sizes: Sizes,
    /// The halo of `b`, and then the tile of `a`.
    images: HalfImages,
    a: Rows,
    b: Rows,
    results: Lines,
}

#[inline_all]
impl Design {
    const fn new(sizes @ Sizes { step, runs, window_rows, lagging_rows, .. }: Sizes) -> Self {
        let footprint =
            Footprint::of_volume(TILE, step, [window_rows, (16 * runs - 8) / step], lagging_rows);
        let halo = [window_rows + TILE[0] - 1 - lagging_rows, footprint.halo_columns()];
        let images =
            HalfImages { channels: CHANNELS, pixels: halo[0] * halo[1] + TILE[0] * TILE[1] };
        let columns = footprint.window_columns();
        let in_flight = if window_rows * runs < 12 { 16 } else { 6 };
        Self {
            footprint,
            halo_rows: halo[0],
            sizes,
            images,
            a: images
                .rows(THREADS, halo[0] * halo[1], TILE, ALONG_CHANNELS)
                .with_in_flight(in_flight),
            b: images.rows(THREADS, 0, halo, ALONG_CHANNELS).with_in_flight(in_flight),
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
        let planar = self.sizes.stages[0] * self.images.len(false);
        let packed = self.sizes.stages[1] * self.images.len(true);
        larger(larger(planar, packed), self.results.count * self.results.line_pitch / 2)
    }

    /// The row of the halo and of the tile for one of the lines of an upper warp.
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
    const USUAL: Sizes =
        Sizes { step: 1, runs: 1, window_rows: 9, lagging_rows: 0, stages: [3, 2] };
    const FOR_SPARSE: Sizes =
        Sizes { step: 2, runs: 3, window_rows: 4, lagging_rows: 3, stages: [4, 3] };
    match family {
        DENSE => const { &Design::new(USUAL) },
        SPARSE => const { &Design::new(FOR_SPARSE) },
        ROW => const { &Design::new(Sizes { runs: 5, window_rows: 1, ..USUAL }) },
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
    const LINES: usize = DESIGN.results.count / 2;
    const RUNS: usize = DESIGN.sizes.runs;
    const STAGES: [usize; 2] = DESIGN.sizes.stages;
    block.keep_loops_rolled();
    let (design, cells) = (DESIGN, cells.as_slice());
    let tile =
        &VolumeTile::new(block.index(), ([a, b], volume), (layer, tiling), &DESIGN.footprint);
    // Each way to load has a loop of its own, in which it holds fewer registers. Single values are not
    // copied in the background, so more stages would gain them nothing.
    let mut sums = if tile.a.has_quads_along(0) & tile.b.has_quads_along(0) {
        sum_channels::<T, LINES, RUNS, { STAGES[1] }>(block, design, tile, [true; 2], cells)
    } else if tile.has_quads() {
        sum_channels::<T, LINES, RUNS, { STAGES[0] }>(block, design, tile, [false, true], cells)
    } else {
        sum_channels::<T, LINES, RUNS, 2>(block, design, tile, [false; 2], cells)
    };
    block.warp_phase(&mut sums, |warp, sums| {
        let share = share(warp);
        warp.each_thread(|thread| keep_band(thread, design, tile, (share, sums), cells.split()));
    });
    block.phase(|thread| {
        tile.store_lines(thread, &design.results, cells.split(), |line| {
            let [halo_row, row] = design.mirrored(design.meeting(line % LINES), line >= LINES);
            Line { row, u: halo_row as i32 - row as i32, v: 0 }
        });
    });
}

#[inline_all]
fn sum_channels<T: Half, const LINES: usize, const RUNS: usize, const STAGES: usize>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &VolumeTile<T>,
    how @ [is_packed, _]: [bool; 2],
    cells: SharedSlice<Quad<u32>>,
) -> PerWarp<[[SumBlock; RUNS]; LINES], THREADS>
where
    Quad<T>: Element,
{
    let (images, [a, b]) = (design.images, tile.regions());
    let stage =
        |step: usize| cells.part(step % STAGES * images.len(is_packed), images.len(is_packed));
    let shares = block
        .per_thread_from(|thread| [design.a.share(thread, a, how), design.b.share(thread, b, how)]);
    let mut sums = block.per_warp([[SumBlock::ZERO; RUNS]; LINES]);
    block.pipeline::<STAGES>(
        tile.steps(CHANNELS, design.halo_rows),
        |loader| {
            let (thread, step) = (loader.thread(), loader.step());
            let ([of_a, of_b], shift) = (shares.own(thread), [(step * CHANNELS) as i32, 0, 0]);
            images.load(thread, (&design.b, of_b, is_packed), shift, stage(step));
            images.load(thread, (&design.a, of_a, is_packed), shift, stage(step));
        },
        |block, step| {
            let pixels = images.matrix::<T>(stage(step), is_packed);
            block.warp_phase(&mut sums, |warp, sums| multiply(warp, design, pixels, sums))
        },
    );
    sums
}

/// `pixels` is by channel, then by pixel of the halo and of the tile.
#[inline(always)]
fn multiply<T: Half, const LINES: usize, const RUNS: usize>(
    warp: Warp,
    design: &Design,
    pixels: SharedMatrix<T>,
    sums: &mut [[SumBlock; RUNS]; LINES],
) {
    let ((is_lower, column), halo_columns) = (share(warp), design.footprint.halo_columns());
    let own_rows = design.footprint.window_rows.next_multiple_of(2).min(TILE[0]);
    let a: [_; TILE[0]] = from_fn(|row| {
        let [_, mirrored] = design.mirrored([0, row], is_lower);
        let pixel = design.halo_rows * halo_columns + mirrored * TILE[1] + column;
        (row < own_rows).then(|| pixels.right(warp, [0, pixel]))
    });
    for halo_row in 0..design.halo_rows / 2 {
        let [mirrored, _] = design.mirrored([halo_row, 0], is_lower);
        for run in 0..RUNS {
            let b =
                pixels.transposed().left(warp, [mirrored * halo_columns + column + 16 * run, 0]);
            for line in 0..LINES {
                let [meets, row] = design.meeting(line);
                if let (true, Some(a)) = (meets == halo_row, &a[row]) {
                    sums[line][run].add_product(warp, &b, a);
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
    cells: SharedSlice<T>,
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
            let own = Patch::new(cells, first, [LINES], [line_pitch]);
            for line in 0..LINES {
                let value = tile.result(sums[line][run].own(thread)[k], counts);
                own.write_if(thread, [line], value, is_kept);
            }
        }
    }
}
