//! The tiled backward pass in `f16` and `bf16`, on tensor cores.
//!
//! Each row of the other input adds a matrix product to each row of the gradient:
//! `gradient[channel, x] += partners[channel, x'] * band[x', x]`, summed over `x'`.

use super::bands::Bands;
use super::gradient_tile::{Arrays, GradientTile, Results};
use super::half_images::{HalfImages, Rows};
use super::staging::{COLUMNS, larger};
use super::tiling::{Footprint, Tiling};
use super::{DENSE, Family, Layer, NARROW, ROW, SMALL, SPARSE};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{InputGrids, OutputGrids, SharedSlice, SumBlock, WARP, from_fn};

/// The gradients that are not empty.
#[kernel(for T in [f16, bf16], for FAMILY in [DENSE, SMALL, NARROW, SPARSE, ROW], min_blocks = design(FAMILY).sizes.min_blocks)]
pub fn gradients_half<T: Half, const FAMILY: Family>(
    block: &mut Block<{ design(FAMILY).threads }>,
    a: InputGrids<T, 3>,
    b: InputGrids<T, 3>,
    upstream: InputGrids<T, 4>,
    gradient_a: OutputGrids<T, 3>,
    gradient_b: OutputGrids<T, 3>,
    layer: Layer,
    tiling: Tiling,
    cells: Shared<Quad<u32>, { design(FAMILY).shared_len }>,
) where
    Quad<T>: Element,
{
    const DESIGN: &Design = design(FAMILY);
    const HALO_ROWS: usize = DESIGN.sizes.halo_rows;
    block.keep_loops_rolled();
    let arrays = Arrays { images: [a, b], upstream, gradients: [gradient_a, gradient_b] };
    let tile = &GradientTile::new(block.index(), arrays, (layer, tiling), &DESIGN.footprint);
    let (Design { bands, images, halo, results, .. }, cells) = (DESIGN, cells.as_slice());
    let partners = cells.part(bands.len, DESIGN.shared_len - bands.len);
    let is_packed = tile.has_packed_channels();

    block.phase(|thread| bands.clear(thread, cells));
    let mut sums =
        block.per_warp([[SumBlock::ZERO; DESIGN.sizes.tile[0]]; DESIGN.sizes.of_warp / 16]);
    for sweep in tile.sweeps(HALO_ROWS) {
        let region = tile.partners(sweep.first);
        let shares = block.per_thread_from(|thread| {
            let of_partners =
                halo.share(thread, region, [is_packed, region.has_quads_along(COLUMNS)]);
            (of_partners, bands.weights.share(thread, tile, sweep.first))
        });
        block.pipeline::<1>(
            sweep.steps,
            |loader| {
                let (thread, later) = (loader.thread(), sweep.later(loader.step()));
                let (of_partners, of_weights) = shares.own(thread);
                images.load(
                    thread,
                    (halo, of_partners, is_packed),
                    tile.partner_shift(later),
                    partners,
                );
                let all = (cells, DESIGN.shared_len);
                bands.load::<T, HALO_ROWS>(thread, (tile, of_weights), [sweep.first, later], all);
            },
            |block, _| {
                // Each layout has code of its own, in which its pitches are constants.
                block.warp_phase(&mut sums, |warp, sums| match is_packed {
                    true => multiply::<T, _, _>(warp, DESIGN, (partners, true), cells, sums),
                    false => multiply::<T, _, _>(warp, DESIGN, (partners, false), cells, sums),
                })
            },
        );
    }

    block.warp_phase(&mut sums, |warp, sums| {
        let [first_channel, first_column] = DESIGN.corner(warp);
        warp.each_thread(|thread| {
            for k in 0..4 {
                let [channel, column] = SumBlock::positions(thread)[k];
                for (group, sums) in sums.iter().enumerate() {
                    for (row, sums) in sums.iter().enumerate() {
                        let index =
                            [first_channel + 16 * group + channel, row, first_column + column];
                        cells.split().write(
                            thread,
                            results.cell(index),
                            tile.scaled(sums.own(thread)[k]),
                        );
                    }
                }
            }
        });
    });
    tile.store(block, results, cells.split());
}

/// `sums` is by group of 16 channels, then by row of the tile.
#[inline_all]
fn multiply<T: Half, const GROUPS: usize, const ROWS: usize>(
    warp: Warp,
    design: &Design,
    (partners, is_packed): (SharedSlice<Quad<u32>>, bool),
    bands: SharedSlice<Quad<u32>>,
    sums: &mut [[SumBlock; ROWS]; GROUPS],
) {
    let ([channel, x], partners) =
        (design.corner(warp), design.images.matrix::<T>(partners, is_packed));
    for halo_row in 0..design.sizes.halo_rows {
        for run in 0..design.sizes.runs {
            let column = x + 16 * run;
            let pixel = halo_row * design.footprint.halo_columns() + column;
            let channels: [_; GROUPS] =
                from_fn(|group| partners.left(warp, [channel + 16 * group, pixel]));
            for row in 0..ROWS {
                let band = design.bands.matrix(bands, [halo_row, row]).right(warp, [column, x]);
                for group in 0..GROUPS {
                    sums[group][row].add_product(warp, &channels[group], &band);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Sizes {
    /// See [`Footprint`].
    step: usize,
    tile: [usize; 2],
    /// Of 16 partners in a row, that 8 pixels meet.
    runs: usize,
    /// The channels of a block, and those of a warp, which takes 8 columns of the tile.
    channels: usize,
    of_warp: usize,
    /// Of a stage.
    halo_rows: usize,
    /// As many as fit with no spill.
    min_blocks: usize,
}

const USUAL: Sizes = Sizes {
    step: 1,
    tile: [4, 32],
    runs: 1,
    channels: 32,
    of_warp: 32,
    halo_rows: 2,
    min_blocks: 5,
};

/// The sizes of the kernel for `family`.
pub const fn design(family: Family) -> &'static Design {
    const FOR_SMALL: Sizes =
        Sizes { tile: [4, 16], of_warp: 16, halo_rows: 4, min_blocks: 4, ..USUAL };
    const FOR_NARROW: Sizes = Sizes { channels: 16, of_warp: 16, min_blocks: 7, ..USUAL };
    const FOR_ROW: Sizes = Sizes { tile: [1, 64], runs: 3, halo_rows: 1, min_blocks: 3, ..USUAL };
    const FOR_SPARSE: Sizes = Sizes {
        step: 2,
        runs: 3,
        channels: 128,
        of_warp: 128,
        halo_rows: 1,
        min_blocks: 2,
        ..USUAL
    };
    match family {
        DENSE => const { &Design::new(USUAL) },
        SMALL => const { &Design::new(FOR_SMALL) },
        NARROW => const { &Design::new(FOR_NARROW) },
        SPARSE => const { &Design::new(FOR_SPARSE) },
        ROW => const { &Design::new(FOR_ROW) },
        _ => panic!("no such kernel"),
    }
}

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    sizes: Sizes,
    threads: usize,
    bands: Bands,
    /// The partners, which follow the bands in shared memory, and how threads load them.
    images: HalfImages,
    halo: Rows,
    results: Results,
    shared_len: usize,
}

impl Design {
    const fn new(sizes @ Sizes { step, tile, runs, channels, halo_rows, .. }: Sizes) -> Self {
        let footprint = Footprint::of_gradient(tile, step, (16 * runs - 8) / step, channels);
        let threads = WARP * (tile[1] / 8) * (channels / sizes.of_warp);
        let images = HalfImages { channels, pixels: halo_rows * footprint.halo_columns() };
        let halo =
            images.rows(threads, 0, [halo_rows, footprint.halo_columns()], footprint.live_axes());
        let bands = Bands::new(threads, &footprint, runs, halo_rows);
        let results = Results::new::<f16>(threads, &footprint);
        let stage_len = bands.len + larger(images.len(false), images.len(true));
        let shared_len = larger(stage_len, results.len / 2);
        Self { footprint, sizes, threads, bands, images, halo, results, shared_len }
    }

    /// A warp's first channel, and its first column of the tile.
    #[inline(always)]
    fn corner(&self, warp: Warp) -> [usize; 2] {
        let across = self.sizes.tile[1] / 8;
        [warp.index() / across * self.sizes.of_warp, warp.index() % across * 8]
    }
}
