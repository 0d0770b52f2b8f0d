//! The tiled backward pass in `f16` and `bf16`, on tensor cores.
//!
//! For 8 pixels and one row of the other input, the weights form a band in a matrix of zeros. The
//! gradient is the product of that row's channels with the matrix.

use super::gradient_tile::{Arrays, GradientTile, Results, Stage};
use super::half_images::{HalfImages, Rows};
use super::staging::{COLUMNS, larger};
use super::tiling::{Footprint, Tiling};
use super::weights::Weights;
use super::{DENSE, Family, Layer, NARROW, ROW, SMALL, SPARSE};
use crate::tiles::{Half, InputGrids, Operand, OutputGrids, Span, SumBlock, WARP, Warp};
use crate::{Block, Element, Quad, Shared, bf16, f16, kernel};
use core::array::from_fn;

/// The most rows of a tile.
const MOST_ROWS: usize = 4;

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    threads: usize,
    /// A warp takes 8 columns of the tile, and this many times 16 channels.
    groups: usize,
    /// Runs of 16 partners in a row that 8 pixels meet.
    runs: usize,
    /// Rows of the halo in a stage.
    rows: usize,
    /// Lines from one pixel's row of the matrix to the next one's.
    band_pitch: usize,
    /// Lines of the matrices for one row of the tile.
    band_len: usize,
    images: HalfImages,
    partners: Rows,
    weights: Weights,
    results: Results,
}

impl Design {
    /// A block takes `channels` of a tile, and a warp `own` of them.
    const fn new(
        [step, runs]: [usize; 2],
        (tile, channels): ([usize; 2], usize),
        own: usize,
        rows: usize,
    ) -> Self {
        let footprint = Footprint::of_gradient([step, (16 * runs - 8) / step], (tile, channels));
        let (threads, halo) =
            (WARP * (tile[1] / 8) * (channels / own), [rows, footprint.halo_columns()]);
        let images = HalfImages { channels, pixels: halo[0] * halo[1] };
        // Each pixel's band starts one value later than that of the pixel before.
        let band_pitch = 2 * runs + 1;
        let band_len = tile[1] * band_pitch + tile[1] / 8;
        Self {
            footprint,
            threads,
            groups: own / 16,
            runs,
            rows,
            band_pitch,
            band_len,
            images,
            partners: images.rows(threads, 0, halo, footprint.live_axes()),
            weights: Weights::new(threads, &footprint, [8 * band_len, step, 8 * band_pitch + 1]),
            results: Results::new::<f16>(threads, &footprint),
        }
    }

    /// Lines of the matrices for one row of the halo.
    const fn bands_len(&self) -> usize {
        self.footprint.tile[0] * self.band_len
    }

    /// The matrices come first, and then the partners.
    const fn shared_len(&self) -> usize {
        let images = larger(self.images.len::<false>(), self.images.len::<true>());
        larger(self.rows * self.bands_len() + images, self.results.len / 2)
    }

    /// A warp's first channel, and its first column of the tile.
    #[inline(always)]
    fn share(&self, warp: Warp) -> (usize, usize) {
        let across = self.footprint.tile[1] / 8;
        (warp.index() / across * 16 * self.groups, warp.index() % across * 8)
    }
}

/// The sizes of the kernel for `family`.
pub const fn design(family: Family) -> &'static Design {
    match family {
        DENSE => const { &Design::new([1, 1], ([4, 32], 32), 32, 2) },
        SMALL => const { &Design::new([1, 1], ([4, 16], 32), 16, 4) },
        NARROW => const { &Design::new([1, 1], ([4, 32], 16), 16, 2) },
        SPARSE => const { &Design::new([2, 3], ([4, 32], 128), 128, 1) },
        ROW => const { &Design::new([1, 3], ([1, 64], 32), 32, 1) },
        _ => panic!("no such kernel"),
    }
}

/// As many as fit with no spill.
const fn min_blocks(family: Family) -> usize {
    match family {
        DENSE => 5,
        SMALL => 4,
        NARROW => 7,
        SPARSE => 2,
        _ => 3,
    }
}

/// The gradients that are not empty.
#[kernel(for T in [f16, bf16], for FAMILY in [DENSE, SMALL, NARROW, SPARSE, ROW], min_blocks = min_blocks(FAMILY))]
pub fn gradients_half<T: Half, const FAMILY: Family>(
    block: &mut Block<{ design(FAMILY).threads }>,
    a: InputGrids<T, 3>,
    b: InputGrids<T, 3>,
    upstream: InputGrids<T, 4>,
    gradient_a: OutputGrids<T, 3>,
    gradient_b: OutputGrids<T, 3>,
    layer: Layer,
    tiling: Tiling,
    cells: Shared<Quad<u32>, { design(FAMILY).shared_len() }>,
) where
    Quad<T>: Element,
{
    const DESIGN: &Design = design(FAMILY);
    let arrays = Arrays { images: [a, b], upstream, gradients: [gradient_a, gradient_b] };
    let tile = GradientTile::new(block.index(), arrays, (layer, tiling), &DESIGN.footprint);
    backward::<_, _, { DESIGN.groups }, { DESIGN.rows }>(block, DESIGN, &tile, cells.span());
}

#[inline(always)]
fn backward<T: Half, const THREADS: usize, const GROUPS: usize, const ROWS: usize>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &GradientTile<T>,
    cells: Span<Quad<u32>>,
) where
    Quad<T>: Element,
{
    block.keep_loops_rolled();
    let (bands_len, [rows, width]) = (ROWS * design.bands_len(), design.footprint.tile);
    let (bands, partners) =
        (cells.part(0, bands_len), cells.part(bands_len, design.shared_len() - bands_len));
    block.phase(
        #[inline(always)]
        |thread| {
            for pass in 0..bands_len.div_ceil(THREADS) {
                let line = pass * THREADS + thread.index();
                bands.write_if(thread, line.min(bands_len - 1), [0; 4], line < bands_len);
            }
        },
    );

    let mut sums = block.per_warp([[SumBlock::ZERO; MOST_ROWS]; GROUPS]);
    let (halo_rows, is_packed, (sweeps, groups)) =
        (tile.halo_rows(), tile.has_packed_channels(), tile.sweeps());
    for sweep in 0..sweeps {
        let first = Stage { halo_row: halo_rows.start, group: sweep };
        let region = tile.partners(first);
        let shares = block.per_thread_from(
            #[inline(always)]
            |thread| {
                let of_partners = design.partners.share(
                    thread,
                    region,
                    [is_packed, region.has_quads_along(COLUMNS)],
                );
                (of_partners, design.weights.share(thread, tile, first))
            },
        );
        let mut later = Stage { halo_row: 0, group: 0 };
        while first.halo_row + later.halo_row < halo_rows.end {
            block.phase(
                #[inline(always)]
                |thread| {
                    let (of_partners, of_weights) = shares.own(thread);
                    let (source, shift) =
                        ((&design.partners, of_partners), tile.partner_shift(later));
                    if is_packed {
                        design.images.load::<T, true>(thread, source, shift, partners);
                    } else {
                        design.images.load::<T, false>(thread, source, shift, partners);
                    }
                    let band = |row: usize| {
                        cells
                            .part(
                                row * design.bands_len(),
                                design.shared_len() - row * design.bands_len(),
                            )
                            .split()
                    };
                    design.weights.load::<T, ROWS>(
                        thread,
                        (tile, of_weights),
                        [first, later],
                        band,
                    );
                },
            );
            block.await_copies(0);
            block.warp_phase(
                &mut sums,
                #[inline(always)]
                |warp, sums| {
                    if is_packed {
                        multiply::<T, GROUPS, true>(warp, design, [bands, partners], sums);
                    } else {
                        multiply::<T, GROUPS, false>(warp, design, [bands, partners], sums);
                    }
                },
            );
            later = later.next(groups, ROWS);
        }
    }

    block.warp_phase(
        &mut sums,
        #[inline(always)]
        |warp, sums| {
            let ((first_channel, first_column), plane) =
                (design.share(warp), 4 * design.results.plane);
            let slot = |group: usize, row: usize| 16 * group * plane + row * width;
            warp.each_thread(
                #[inline(always)]
                |thread| {
                    for k in 0..4 {
                        let [channel, column] = SumBlock::positions(thread)[k];
                        let first = (first_channel + channel) * plane + first_column + column;
                        let own = cells.split::<T>().part(first, slot(GROUPS - 1, rows - 1) + 1);
                        for group in 0..GROUPS {
                            for row in 0..rows {
                                let value = tile.scaled(sums[group][row].own(thread)[k]);
                                own.write(thread, slot(group, row), value);
                            }
                        }
                    }
                },
            );
        },
    );
    tile.store(block, &design.results, cells.split());
}

#[inline(always)]
fn multiply<T: Half, const GROUPS: usize, const IS_PACKED: bool>(
    warp: Warp,
    design: &Design,
    [bands, partners]: [Span<Quad<u32>>; 2],
    sums: &mut [[SumBlock; MOST_ROWS]; GROUPS],
) {
    let (channel, column) = design.share(warp);
    for halo_row in 0..design.rows {
        for run in 0..design.runs {
            let pixel = halo_row * design.footprint.halo_columns() + column + 16 * run;
            let at = |group: usize| {
                design.images.operand::<IS_PACKED>(channel + 16 * group, pixel, false)
            };
            let channels: [_; GROUPS] = from_fn(|group| warp.left::<T>(partners, at(group)));
            for row in 0..design.footprint.tile[0] {
                let matrix = halo_row * design.bands_len() + row * design.band_len;
                let operand = Operand {
                    start: matrix + column * design.band_pitch + column / 8 + 2 * run,
                    line_pitch: design.band_pitch as u16,
                    later_terms: 1,
                    later_rows: 0,
                    is_line_of_terms: true,
                };
                let weights = warp.right(bands, operand);
                for group in 0..GROUPS {
                    warp.add_product(&mut sums[group][row], &channels[group], &weights);
                }
            }
        }
    }
}
