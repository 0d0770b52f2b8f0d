//! The tiled backward pass in `f16` and `bf16`, on tensor cores.
//!
//! For 8 pixels and one row of the other input, the weights form a band in a matrix of zeros. The
//! gradient is the product of that row's channels with the matrix.

use super::Layer;
use super::gradient_tile::{Arrays, GradientTile, Results, Stage, Weights};
use super::half_images::{HalfImages, Rows};
use super::staging::{COLUMNS, PLANES, larger};
use super::tiling::{Footprint, Tiling};
use crate::tiles::{Half, Operand, PerWarp, Span, Sums, WARP};
use crate::{Block, Element, Input, Output, Quad, Shared, bf16, f16, kernel};
use core::array::from_fn;

const TILE: [usize; 2] = [4, 32];
/// A warp takes 8 columns of the tile.
const THREADS: usize = WARP * TILE[1] / 8;
/// Lines from one partner's weights, for all the tile's pixels, to the next one's.
const BAND_PITCH: usize = (TILE[0] * TILE[1] / 8) | 1;

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    /// Runs of 16 partners in a row that 8 pixels meet.
    runs: usize,
    /// Rows of the halo in a stage.
    rows: usize,
    images: HalfImages,
    partners: Rows,
    results: Results,
}

impl Design {
    const fn new(step: usize, runs: usize, rows: usize, channels: usize) -> Self {
        let window_pitch = (16 * runs - 8) / step;
        let footprint =
            Footprint { tile: TILE, step, window_rows: 0, lagging_rows: 0, window_pitch, channels };
        let images = HalfImages { channels, pixels: rows * footprint.halo_columns() };
        let partners = images.rows(THREADS, 0, [rows, footprint.halo_columns()], [PLANES, COLUMNS]);
        Self {
            footprint,
            runs,
            rows,
            images,
            partners,
            results: Results::new::<f16>(THREADS, &footprint),
        }
    }

    /// Lines of the matrices for one row of the halo.
    const fn band_len(&self) -> usize {
        16 * self.runs * BAND_PITCH
    }

    /// The matrices come first, and then the partners.
    const fn shared_len(&self) -> usize {
        let images = larger(self.images.len::<false>(), self.images.len::<true>());
        larger(self.rows * self.band_len() + images, self.results.len / 2)
    }
}

/// For 9 x 9.
pub const DENSE: Design = Design::new(1, 1, 4, 64);
/// For 9 x 9 with few channels or pixels.
pub const NARROW: Design = Design::new(1, 1, 4, 16);
/// For 21 x 21 at step 2.
pub const SPARSE: Design = Design::new(2, 3, 2, 64);
/// For one long row.
pub const ROW: Design = Design::new(1, 3, 2, 64);

macro_rules! kernels {
    ($($name:ident: $half:ty, $design:ident;)*) => {$(
        /// The gradients that are not empty.
        #[kernel(min_blocks = 3)]
        pub fn $name(
            block: &mut Block<THREADS>,
            a: Input<$half, 4>,
            b: Input<$half, 4>,
            upstream: Input<$half, 5>,
            gradient_a: Output<$half, 4>,
            gradient_b: Output<$half, 4>,
            layer: Layer,
            tiling: Tiling,
            cells: Shared<Quad<u32>, { $design.shared_len() }>,
        ) {
            let arrays = Arrays { images: [a, b], upstream, gradients: [gradient_a, gradient_b] };
            let tile = GradientTile::new(block.index(), arrays, (layer, tiling), &$design.footprint);
            backward::<_, { $design.footprint.channels / 16 }>(block, &$design, &tile, cells.span());
        }
    )*};
}

kernels! {
    gradients_dense_f16: f16, DENSE;
    gradients_narrow_f16: f16, NARROW;
    gradients_sparse_f16: f16, SPARSE;
    gradients_row_f16: f16, ROW;
    gradients_dense_bf16: bf16, DENSE;
    gradients_narrow_bf16: bf16, NARROW;
    gradients_sparse_bf16: bf16, SPARSE;
    gradients_row_bf16: bf16, ROW;
}

/// A block has `GROUPS` times 16 channels.
#[inline(always)]
fn backward<T: Half, const GROUPS: usize>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &GradientTile<T>,
    cells: Span<Quad<u32>>,
) where
    Quad<T>: Element,
{
    block.keep_loops_rolled();
    block.phase(
        #[inline(always)]
        |thread| {
            for line in (thread.index()..design.rows * design.band_len()).step_by(THREADS) {
                cells.write(thread, line, [0; 4]);
            }
        },
    );
    let mut sums = block.per_warp([[Sums::ZERO; TILE[0]]; GROUPS]);
    let (halo_rows, is_packed) = (tile.halo_rows(&design.footprint), tile.has_packed_channels());
    let mut stage = Stage { halo_row: halo_rows.start, group: 0 };
    while stage.halo_row < halo_rows.end {
        let rows = ((halo_rows.end - stage.halo_row) as usize).min(design.rows);
        load(block, design, tile, (stage, rows, is_packed), cells);
        block.await_copies(0);
        if is_packed {
            multiply::<T, GROUPS, true>(block, design, tile, (stage, rows), cells, &mut sums);
        } else {
            multiply::<T, GROUPS, false>(block, design, tile, (stage, rows), cells, &mut sums);
        }
        stage.group += 1;
        if stage.group == tile.tiling.groups[1].get() as i32 {
            stage = Stage { halo_row: stage.halo_row + design.rows as i32, group: 0 };
        }
    }

    block.warp_phase(
        &mut sums,
        #[inline(always)]
        |warp, sums| {
            let (first_column, plane) = (8 * warp.index(), 4 * design.results.plane);
            let slot = |group: usize, row: usize| 16 * group * plane + row * TILE[1];
            warp.each_thread(
                #[inline(always)]
                |thread| {
                    for k in 0..4 {
                        let [channel, column] = Sums::positions(thread)[k];
                        let first = channel * plane + first_column + column;
                        let own = cells.split::<T>().part(first, slot(GROUPS - 1, TILE[0] - 1) + 1);
                        for group in 0..GROUPS {
                            for row in 0..TILE[0] {
                                let value = tile.scaled(sums[group][row].own(thread)[k]);
                                own.write(thread, slot(group, row), value);
                            }
                        }
                    }
                },
            );
        },
    );
    tile.store(block, (&design.results, &design.footprint), cells.split());
}

#[inline(always)]
fn load<T: Half>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &GradientTile<T>,
    (stage, rows, is_packed): (Stage, usize, bool),
    cells: Span<Quad<u32>>,
) where
    Quad<T>: Element,
{
    let (footprint, bands) = (&design.footprint, design.rows * design.band_len());
    block.phase(
        #[inline(always)]
        |thread| {
            let (images, source) = (design.images, tile.partners(stage, footprint));
            let partners = cells.part(bands, design.shared_len() - bands);
            if is_packed {
                images.load::<T, true>(thread, &design.partners, source, partners);
            } else {
                images.load::<T, false>(thread, &design.partners, source, partners);
            }
            for row in 0..rows {
                let layout = Weights {
                    threads: THREADS,
                    slot: |v, row, x| {
                        (x % 8 + v * footprint.step) * 8 * BAND_PITCH + row * TILE[1] + x
                    },
                    clears_idle_rows: false,
                };
                let stage = Stage { halo_row: stage.halo_row + row as i32, ..stage };
                let band = cells.part(row * design.band_len(), design.band_len());
                tile.load_weights(thread, (stage, footprint), layout, band.split());
            }
        },
    );
}

#[inline(always)]
fn multiply<T: Half, const GROUPS: usize, const IS_PACKED: bool>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &GradientTile<T>,
    (stage, rows): (Stage, usize),
    cells: Span<Quad<u32>>,
    sums: &mut PerWarp<[[Sums; TILE[0]]; GROUPS], THREADS>,
) where
    Quad<T>: Element,
{
    let bands = design.rows * design.band_len();
    let partners = cells.part(bands, design.images.len::<IS_PACKED>());
    block.warp_phase(
        sums,
        #[inline(always)]
        |warp, sums| {
            for halo_row in 0..rows {
                let band = cells.part(halo_row * design.band_len(), design.band_len());
                let first = halo_row * design.footprint.halo_columns() + 8 * warp.index();
                for run in 0..design.runs {
                    let at = |group| {
                        design.images.operand::<IS_PACKED>(16 * group, first + 16 * run, false)
                    };
                    let channels: [_; GROUPS] =
                        from_fn(|group| warp.left::<T>(partners, at(group)));
                    for row in 0..TILE[0] {
                        if !tile.meets(row, stage.halo_row + halo_row as i32) {
                            continue;
                        }
                        let operand = Operand {
                            start: 16 * run * BAND_PITCH + row * TILE[1] / 8 + warp.index(),
                            line_pitch: BAND_PITCH as u16,
                            later_terms: 8 * BAND_PITCH as u16,
                            later_rows: 0,
                            is_line_of_terms: false,
                        };
                        let weights = warp.right(band, operand);
                        for group in 0..GROUPS {
                            warp.add_product(&mut sums[group][row], &channels[group], &weights);
                        }
                    }
                }
            }
        },
    );
}
