//! The tiled backward pass in `f32`.
//!
//! A stage is one row of the other input, and the weights by which each row of the tile meets it. A
//! thread applies them to two quads of pixels, one above the other, in several channels. Of each four
//! neighbouring threads, two pairs read the same weights and two the same partners, which the
//! hardware serves in half the time.

use super::gradient_tile::{Arrays, GradientTile, Results, Stage};
use super::staging::{COLUMNS, Planar, banked, larger};
use super::tiling::{Footprint, Tiling, rounds};
use super::weights::Weights;
use super::{DENSE, Family, Layer, NARROW, ROW, SMALL, SPARSE};
use crate::tiles::{InputGrids, OutputGrids, Span};
use crate::{Block, Quad, Shared, Thread, fma, kernel};
use core::array::from_fn;
use core::ops::Range;

/// The most quads of a row of the other input that a thread reads.
const MAX_REACH: usize = 11;

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    own_channels: usize,
    /// Columns of the window whose weights a thread holds at once.
    held: usize,
    /// Threads down the tile.
    row_groups: usize,
    /// From a thread's upper row to its lower one.
    row_gap: usize,
    threads: usize,
    buffers: usize,
    /// Quads from one channel of the partners to the next, and between columns of the window.
    plane: usize,
    weight_plane: usize,
    weight_row: usize,
    partners: Planar,
    weights: Weights,
    results: Results,
}

impl Design {
    /// A block takes `channels` of a tile, and a thread `own` rows and channels.
    const fn new(
        [step, window_pitch]: [usize; 2],
        (tile, channels): ([usize; 2], usize),
        own: [usize; 2],
        held: usize,
        buffers: usize,
    ) -> Self {
        let footprint = Footprint::of_gradient([step, window_pitch], (tile, channels));
        let (row_groups, halo) = (tile[0] / own[0], footprint.halo_columns());
        let threads = row_groups * (tile[1] / 4) * (channels / own[1]);
        // Odd pitches spread the loads of arrays with channels last over the banks.
        let plane = (halo / 4) | 1;
        // With a gap, all upper or all lower rows are idle in a third of a short window's stages.
        let row_gap = if window_pitch == 8 { 2 } else { 1 };
        // The rows of neighbouring threads lie half the banks apart.
        let weight_row = if row_gap == 2 { banked(tile[1] / 4, 4) } else { tile[1] / 4 + 2 };
        let weight_plane = ((tile[0] - 1) * weight_row + tile[1] / 4) | 1;
        Self {
            footprint,
            own_channels: own[1],
            held,
            row_groups,
            row_gap,
            threads,
            buffers,
            plane,
            weight_plane,
            weight_row,
            partners: Planar::new(threads, [channels, 1, halo], [plane, 0], footprint.live_axes()),
            weights: Weights::new(threads, &footprint, [4 * weight_row, 4 * weight_plane, 1]),
            results: Results::new::<f32>(threads, &footprint),
        }
    }

    const fn partners_len(&self) -> usize {
        self.footprint.channels * self.plane
    }

    /// A stage holds the weights and then the partners.
    const fn weights_len(&self) -> usize {
        self.footprint.window_columns() * self.weight_plane
    }

    const fn shared_len(&self) -> usize {
        larger(self.buffers * (self.partners_len() + self.weights_len()), self.results.len)
    }

    /// A thread's first channel, its first row and its quad.
    #[inline(always)]
    fn share(&self, thread: usize) -> [usize; 3] {
        let (row, rest) = (thread % self.row_groups * (2 / self.row_gap), thread / self.row_groups);
        let (quads, half, rest) = (self.footprint.tile[1] / 4, rest % 2, rest / 2);
        [rest / quads * 2 * self.own_channels + 4 * half, row, rest % quads]
    }
}

/// Two neighbouring threads take four channels in turn, which lie half the banks apart.
const fn own_channel(index: usize) -> usize {
    index / 4 * 8 + index % 4
}

/// The sizes of the kernel for `family`.
pub const fn design(family: Family) -> &'static Design {
    match family {
        DENSE => const { &Design::new([1, 8], ([4, 32], 32), [2, 8], 5, 2) },
        SMALL => const { &Design::new([1, 8], ([4, 16], 32), [2, 4], 5, 4) },
        NARROW => const { &Design::new([1, 8], ([4, 32], 8), [2, 4], 9, 2) },
        SPARSE => const { &Design::new([2, 20], ([4, 32], 64), [2, 8], 7, 2) },
        ROW => const { &Design::new([1, 32], ([1, 64], 32), [1, 4], 11, 2) },
        _ => panic!("no such kernel"),
    }
}

/// As many as fit with no spill.
const fn min_blocks(family: Family) -> usize {
    match family {
        DENSE => 6,
        SMALL => 8,
        NARROW => 12,
        SPARSE => 3,
        _ => 4,
    }
}

/// The gradients that are not empty.
#[kernel(for FAMILY in [DENSE, SMALL, NARROW, SPARSE, ROW], min_blocks = min_blocks(FAMILY))]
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
    const ROWS: usize = DESIGN.footprint.tile[0] / DESIGN.row_groups;
    let arrays = Arrays { images: [a, b], upstream, gradients: [gradient_a, gradient_b] };
    let tile = GradientTile::new(block.index(), arrays, (layer, tiling), &DESIGN.footprint);
    backward::<_, ROWS, { DESIGN.own_channels }, { DESIGN.held }>(
        block,
        DESIGN,
        &tile,
        cells.span(),
    );
}

#[inline(always)]
fn backward<
    const THREADS: usize,
    const OWN_ROWS: usize,
    const OWN_CHANNELS: usize,
    const HELD: usize,
>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &GradientTile<f32>,
    cells: Span<Quad>,
) {
    block.keep_loops_rolled();
    let (width, halo_rows) = (design.footprint.tile[1], tile.halo_rows());
    let buffer = |index: usize| {
        let (partners, weights) = (design.partners_len(), design.weights_len());
        let stage = cells.part(index * (partners + weights), partners + weights);
        [stage.part(weights, partners), stage]
    };

    let mut sums = block.per_thread([[[0.0; 4]; OWN_ROWS]; OWN_CHANNELS]);
    let (sweeps, groups) = tile.sweeps();
    for sweep in 0..sweeps {
        let first = Stage { halo_row: halo_rows.start, group: sweep };
        let partners = tile.partners(first);
        let shares = block.per_thread_from(
            #[inline(always)]
            |thread| {
                (
                    design.partners.share(thread, partners, partners.has_quads_along(COLUMNS)),
                    design.weights.share(thread, tile, first),
                )
            },
        );
        let mut later = Stage { halo_row: 0, group: 0 };
        for round in rounds((halo_rows.end - halo_rows.start) * groups, design.buffers) {
            block.await_copies(design.buffers - 2);
            block.phase_with(
                &mut sums,
                #[inline(always)]
                |thread, sums| {
                    if round.loads {
                        let ([partners, weights], (of_partners, of_weights)) =
                            (buffer(round.target), shares.own(thread));
                        design.weights.load::<_, 1>(
                            thread,
                            (tile, of_weights),
                            [first, later],
                            |_| weights,
                        );
                        design.partners.load(
                            thread,
                            of_partners,
                            tile.partner_shift(later),
                            partners,
                        );
                    }
                    let share = design.share(thread.index());
                    if !round.sums | (share[0] as i32 >= tile.channels_left()) {
                        return;
                    }
                    let halo_row = first.halo_row + round.stage + 1 - design.buffers as i32;
                    let (sum, cells) =
                        (accumulate::<OWN_ROWS, OWN_CHANNELS, HELD>, buffer(round.source));
                    match design.row_gap {
                        2 if halo_row < 2 => sum(thread, design, (share, 0..1), cells, sums),
                        2 if halo_row > tile.upstream.shape()[0] => {
                            sum(thread, design, (share, 1..2), cells, sums)
                        }
                        _ => sum(thread, design, (share, 0..OWN_ROWS), cells, sums),
                    }
                },
            );
            later = later.next(groups, 1);
        }
    }

    block.phase_with(
        &mut sums,
        #[inline(always)]
        |thread, sums| {
            let ([channel, row, quad], plane) =
                (design.share(thread.index()), design.results.plane);
            let slot = |c: usize, row: usize| own_channel(c) * plane + row * width / 4;
            let first = channel * plane + slot(0, row) + quad;
            let own =
                cells.part(first, slot(OWN_CHANNELS - 1, (OWN_ROWS - 1) * design.row_gap) + 1);
            for c in 0..OWN_CHANNELS {
                for row in 0..OWN_ROWS {
                    own.write(
                        thread,
                        slot(c, row * design.row_gap),
                        sums[c][row].map(|sum| tile.scaled(sum)),
                    );
                }
            }
        },
    );
    tile.store(block, &design.results, cells);
}

#[inline(always)]
fn accumulate<const OWN_ROWS: usize, const OWN_CHANNELS: usize, const HELD: usize>(
    thread: Thread,
    design: &Design,
    (share, rows): ([usize; 3], Range<usize>),
    [partners, weights]: [Span<Quad>; 2],
    totals: &mut [[Quad; OWN_ROWS]; OWN_CHANNELS],
) {
    let step = design.footprint.step;
    let (last, reach) = (design.footprint.window_pitch, |v: usize| (step * v).div_ceil(4));
    let weight_slot = |v: usize, row: usize| v * design.weight_plane + row * design.weight_row;
    // The last thread's starts are the largest. Saying so proves the checks.
    let starts = |[channel, row, quad]: [usize; 3]| {
        [weight_slot(0, row) + quad, channel * design.plane + quad]
    };
    let (own, most) = (starts(share), starts(design.share(design.threads - 1)));
    let weights =
        weights.part(own[0].min(most[0]), weight_slot(last, (OWN_ROWS - 1) * design.row_gap) + 1);
    let span = own_channel(OWN_CHANNELS - 1) * design.plane + reach(last) + 1;
    let partners = partners.part(own[1].min(most[1]), span);
    assert!(3 * HELD > last);
    let mut sums = *totals;
    for_each_of_three(
        #[inline(always)]
        |chunk| {
            let (first, count) = (chunk * HELD, (last + 1).saturating_sub(chunk * HELD).min(HELD));
            if count == 0 {
                return;
            }
            let mut held = [[[0.0; 4]; OWN_ROWS]; HELD];
            for k in 0..count {
                for row in rows.clone() {
                    held[k][row] =
                        weights.read(thread, weight_slot(first + k, row * design.row_gap));
                }
            }
            for c in 0..OWN_CHANNELS {
                let mut line = [[0.0; 4]; MAX_REACH];
                for quad in step * first / 4..reach(first + count - 1) + 1 {
                    line[quad] = partners.read(thread, own_channel(c) * design.plane + quad);
                }
                for k in 0..count {
                    let partners: Quad = from_fn(|i| line.as_flattened()[i + step * (first + k)]);
                    for row in rows.clone() {
                        sums[c][row] =
                            from_fn(|i| fma(held[k][row][i], partners[i], sums[c][row][i]));
                    }
                }
            }
        },
    );
    *totals = sums;
}

/// A loop that is unrolled on the CPU too, where its arrays would otherwise stay in memory.
#[inline(always)]
fn for_each_of_three(mut body: impl FnMut(usize)) {
    body(0);
    body(1);
    body(2);
}
