//! The tiled backward pass in `f32`.
//!
//! A stage is one row of the other input, and the weights by which each row of the tile meets it:
//! `gradient[channel, row, x] += weights[v, row, x] * partners[channel, x + step * v]`, summed over `v`.
//!
//! A thread takes two quads of pixels, one above the other, in several channels. Of each four neighbouring
//! threads, two pairs read the same weights and two the same partners, which the hardware serves in half
//! the time.

use super::gradient_tile::{Arrays, GradientTile, Results};
use super::patch::{Partners, Patch, add_products, cell_of, quads_met};
use super::staging::{COLUMNS, Planar, banked, larger};
use super::tiling::{Footprint, Tiling};
use super::weights::Weights;
use super::{DENSE, Family, Layer, NARROW, ROW, SMALL, SPARSE};
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{InputGrids, OutputGrids, SharedSlice};

/// The most quads of a row of the other input that a thread reads.
const MOST_QUADS: usize = 11;

/// The gradients that are not empty.
#[kernel(for FAMILY in [DENSE, SMALL, NARROW, SPARSE, ROW], min_blocks = design(FAMILY).sizes.min_blocks)]
pub fn gradients_f32<const FAMILY: Family>(
    block: &mut Block<{ design(FAMILY).threads }>,
    a: InputGrids<f32, 3>,
    b: InputGrids<f32, 3>,
    upstream: InputGrids<f32, 4>,
    gradient_a: OutputGrids<f32, 3>,
    gradient_b: OutputGrids<f32, 3>,
    layer: Layer,
    tiling: Tiling,
    cells: Shared<Quad, { design(FAMILY).shared_len() }>,
) {
    const DESIGN: &Design = design(FAMILY);
    const OWN: [usize; 2] = DESIGN.sizes.own;
    block.keep_loops_rolled();
    let arrays = Arrays { images: [a, b], upstream, gradients: [gradient_a, gradient_b] };
    let tile = &GradientTile::new(block.index(), arrays, (layer, tiling), &DESIGN.footprint);
    let (Design { partners, weights, results, .. }, cells) = (DESIGN, cells.as_slice());

    let mut sums = block.per_thread([[[0.0; 4]; OWN[1]]; OWN[0]]);
    for sweep in tile.sweeps(1) {
        let region = tile.partners(sweep.first);
        let shares = block.per_thread_from(|thread| {
            let of_partners = partners.share(thread, region, region.has_quads_along(COLUMNS));
            (of_partners, weights.share(thread, tile, sweep.first))
        });
        block.pipeline::<{ DESIGN.sizes.stages }>(
            sweep.steps,
            |loader| {
                let (thread, later) = (loader.thread(), sweep.later(loader.step()));
                let ((of_partners, of_weights), stage) =
                    (shares.own(thread), DESIGN.stage(cells, loader.step()));
                weights
                    .load::<_, 1>(thread, (tile, of_weights), [sweep.first, later], |_| stage[0]);
                partners.load(thread, of_partners, tile.partner_shift(later), stage[1]);
            },
            |block, step| {
                block.phase_with(&mut sums, |thread, sums| {
                    if DESIGN.share(thread.index())[0] as i32 >= tile.channels_left() {
                        return;
                    }
                    let (stage, halo_row) =
                        (DESIGN.stage(cells, step), sweep.first.halo_row + step as i32);
                    let add = accumulate::<_, _, { DESIGN.sizes.held }>;
                    match DESIGN.row_gap {
                        2 if halo_row < 2 => add(thread, DESIGN, stage, 0..1, sums),
                        2 if halo_row > tile.upstream.shape()[0] => {
                            add(thread, DESIGN, stage, 1..2, sums)
                        }
                        _ => add(thread, DESIGN, stage, 0..OWN[1], sums),
                    }
                })
            },
        );
    }

    block.phase_with(&mut sums, |thread, sums| {
        let [channel, first_row, quad] = DESIGN.share(thread.index());
        let first = results.cell([channel, first_row, 4 * quad]) / 4;
        let pitches = [8 * results.plane, results.plane, DESIGN.row_gap * DESIGN.sizes.tile[1] / 4];
        let own = Patch::new(cells, first, [OWN[0] / 4, 4, OWN[1]], pitches);
        for c in 0..OWN[0] {
            for row in 0..OWN[1] {
                own.write(thread, [c / 4, c % 4, row], sums[c][row].map(|sum| tile.scaled(sum)));
            }
        }
    });
    tile.store(block, results, cells);
}

/// Adds one stage to the thread's `rows`.
#[inline_all]
fn accumulate<const CHANNELS: usize, const ROWS: usize, const HELD: usize>(
    thread: Thread,
    design: &Design,
    stage: [SharedSlice<Quad>; 2],
    rows: Range<usize>,
    totals: &mut [[Quad; ROWS]; CHANNELS],
) {
    let (weights, halo) = design.factors(thread, stage);
    let (mut sums, mut carried) = (*totals, [[0.0; 4]; CHANNELS]);
    let (columns, step) = (design.footprint.window_columns(), design.sizes.step);
    // Each run ends with a whole quad of the partners, which alone is carried into the next.
    let end = |run: usize| (run * (HELD - 1) + 1).min(columns);
    assert!(end(5) == columns && (step * (HELD - 1)).is_multiple_of(4));
    for_each_of_five(|run| {
        let first = if run == 0 { 0 } else { end(run) };
        let count = end(run + 1) - first;
        let mut held = [[[0.0; 4]; ROWS]; HELD];
        for k in 0..count {
            for row in rows.clone() {
                held[k][row] = weights.read(thread, [first + k, row]);
            }
        }
        for c in 0..CHANNELS {
            let mut partners = Partners::<MOST_QUADS>::UNREAD;
            partners.0[step * first / 4] = carried[c];
            for k in 0..count {
                let met =
                    partners.at(first + k, step, |quad| halo.read(thread, [c / 4, c % 4, quad]));
                for row in rows.clone() {
                    add_products(&mut sums[c][row], held[k][row], met);
                }
            }
            carried[c] = partners.0[step * end(run + 1) / 4];
        }
    });
    *totals = sums;
}

/// A loop that is unrolled on the CPU too, where its arrays would otherwise stay in memory.
#[inline(always)]
fn for_each_of_five(mut body: impl FnMut(usize)) {
    body(0);
    body(1);
    body(2);
    body(3);
    body(4);
}

#[derive(Clone, Copy)]
struct Sizes {
    /// See [`Footprint`].
    step: usize,
    window_pitch: usize,
    tile: [usize; 2],
    channels: usize,
    /// A thread's channels and rows. Two neighbours take four channels in turn, which lie half the banks apart.
    own: [usize; 2],
    /// Columns of the window whose weights a thread holds at once.
    held: usize,
    stages: usize,
    /// As many as fit with no spill.
    min_blocks: usize,
}

const USUAL: Sizes = Sizes {
    step: 1,
    window_pitch: 8,
    tile: [4, 32],
    channels: 32,
    own: [8, 2],
    held: 5,
    stages: 2,
    min_blocks: 6,
};

/// The sizes of the kernel for `family`.
pub const fn design(family: Family) -> &'static Design {
    const FOR_SMALL: Sizes = Sizes { tile: [4, 16], own: [4, 2], stages: 4, ..USUAL };
    const FOR_NARROW: Sizes = Sizes { channels: 8, own: [4, 2], held: 9, min_blocks: 16, ..USUAL };
    const FOR_SPARSE: Sizes =
        Sizes { step: 2, window_pitch: 20, channels: 64, held: 7, min_blocks: 3, ..USUAL };
    const FOR_ROW: Sizes =
        Sizes { window_pitch: 32, tile: [1, 64], own: [4, 1], held: 9, min_blocks: 5, ..USUAL };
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
    /// From a thread's upper row to its lower one.
    row_gap: usize,
    /// Quads from one channel of the partners to the next.
    plane: usize,
    /// The same for the weights, between columns of the window and between rows.
    weight_pitches: [usize; 2],
    partners: Planar,
    weights: Weights,
    results: Results,
}

#[inline_all]
impl Design {
    const fn new(sizes @ Sizes { step, window_pitch, tile, channels, own, .. }: Sizes) -> Self {
        let footprint = Footprint::of_gradient(tile, step, window_pitch, channels);
        let (halo, quads) = (footprint.halo_columns(), tile[1] / 4);
        let threads = (channels / own[0]) * (tile[0] / own[1]) * quads;
        // Odd pitches spread the loads of arrays with channels last over the banks.
        let plane = (halo / 4) | 1;
        // With a gap, all upper or all lower rows are idle in a third of a short window's stages.
        let row_gap = if window_pitch == 8 { 2 } else { 1 };
        // The rows of neighbouring threads lie half the banks apart.
        let weight_row = if row_gap == 2 { banked(quads, 4) } else { quads + 2 };
        let weight_plane = ((tile[0] - 1) * weight_row + quads) | 1;
        Self {
            footprint,
            sizes,
            threads,
            row_gap,
            plane,
            weight_pitches: [weight_plane, weight_row],
            partners: Planar::new(threads, [channels, 1, halo], [plane, 0], footprint.live_axes()),
            weights: Weights::new(threads, &footprint, [4 * weight_row, 4 * weight_plane, 1]),
            results: Results::new::<f32>(threads, &footprint),
        }
    }

    /// Of a stage's weights, and of the partners that follow them.
    const fn stage_lens(&self) -> [usize; 2] {
        [self.footprint.window_columns() * self.weight_pitches[0], self.sizes.channels * self.plane]
    }

    const fn shared_len(&self) -> usize {
        larger(self.sizes.stages * (self.stage_lens()[0] + self.stage_lens()[1]), self.results.len)
    }

    /// The cells from the weights of `step` on, and those of its partners.
    fn stage<'k>(&self, cells: SharedSlice<'k, Quad>, step: usize) -> [SharedSlice<'k, Quad>; 2] {
        let [weights, partners] = self.stage_lens();
        let stage = cells.part(step % self.sizes.stages * (weights + partners), weights + partners);
        [stage, stage.part(weights, partners)]
    }

    /// A thread's first channel, its first row and its quad.
    fn share(&self, thread: usize) -> [usize; 3] {
        let Sizes { tile, own, .. } = self.sizes;
        let (row_groups, quads) = (tile[0] / own[1], tile[1] / 4);
        let (row, rest) = (thread % row_groups * (2 / self.row_gap), thread / row_groups);
        [rest / 2 / quads * 2 * own[0] + rest % 2 * 4, row, rest / 2 % quads]
    }

    /// A thread's weights by column of the window and row, and its partners by four channels, channel and quad.
    fn factors<'k>(
        &self,
        thread: Thread,
        [weights, partners]: [SharedSlice<'k, Quad>; 2],
    ) -> (Patch<'k, Quad, 2>, Patch<'k, Quad, 3>) {
        let ([by_column, by_row], [channels, rows]) = (self.weight_pitches, self.sizes.own);
        // The last thread's start is the largest. Saying so proves the check.
        let start = |pitches| {
            cell_of(self.share(thread.index()), pitches)
                .min(cell_of(self.share(self.threads - 1), pitches))
        };
        let columns = self.footprint.window_columns();
        let shape = [channels / 4, 4, quads_met(columns, self.footprint.step)];
        (
            Patch::new(
                weights,
                start([0, by_row, 1]),
                [columns, rows],
                [by_column, self.row_gap * by_row],
            ),
            Patch::new(partners, start([self.plane, 0, 1]), shape, [8 * self.plane, self.plane, 1]),
        )
    }
}
