//! What the tiled backward kernels share: where a block's work lies, and the store of its results.
//!
//! Each pixel gathers its gradient in a fixed order, so results repeat bit for bit. A pixel of `b`
//! sees the window turned round, and finds each weight at its partner's pixel rather than at its own.
//! Loading the weights undoes that difference, so one kernel gives both gradients.

use super::patch::Patch;
use super::staging::{PLANES, Planar, Region};
use super::tiling::{Footprint, Tiling};
use super::{Layer, take_side};
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{
    Grid, Grids, InputGrids, OutputGrids, Read, SharedSlice, Write, from_fn, opaque,
};

/// The arrays of a backward kernel.
pub struct Arrays<'k, T> {
    pub images: [InputGrids<'k, T, 3>; 2],
    pub upstream: InputGrids<'k, T, 4>,
    pub gradients: [OutputGrids<'k, T, 3>; 2],
}

/// One block's part of one gradient.
pub struct GradientTile<'k, T> {
    /// The other input.
    partner: Grid<'k, T, 3, Read>,
    pub upstream: Grid<'k, T, 4, Read>,
    /// The choice between them waits for the store, so that it holds no registers before.
    gradients: [OutputGrids<'k, T, 3>; 2],
    item: u32,
    layer: Layer,
    pub tiling: Tiling,
    pub footprint: Footprint,
    pub is_of_b: bool,
    first_channel: i32,
    origin: [i32; 2],
    /// The first displacement to a partner.
    first: [i32; 2],
    lead: i32,
}

/// A row of the halo, and a group of the window's columns.
#[derive(Clone, Copy)]
pub struct Stage {
    pub halo_row: i32,
    pub group: i32,
}

/// The stages of one pipeline: down the halo, or across the groups of the window's columns.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub first: Stage,
    pub steps: usize,
    stride: Stage,
}

impl Sweep {
    /// How far `step` lies past the first.
    #[inline(always)]
    pub fn later(self, step: usize) -> Stage {
        Stage {
            halo_row: step as i32 * self.stride.halo_row,
            group: step as i32 * self.stride.group,
        }
    }
}

/// A block's results in shared memory.
#[derive(Clone, Copy)]
pub struct Results {
    /// Quads of a channel, and from one to the next.
    quads: usize,
    pub plane: usize,
    pub len: usize,
    columns: usize,
    planar: Planar,
}

impl Results {
    pub const fn new<T>(threads: usize, footprint: &Footprint) -> Self {
        let Footprint { tile: [rows, columns], channels, .. } = *footprint;
        let quads = rows * columns / 4;
        let plane = quads + 16 / size_of::<[T; 4]>();
        let planar = Planar::new(
            threads,
            [channels, rows, columns],
            [plane, columns / 4],
            [true, false, false],
        );
        Self { quads, plane, len: channels * plane, columns, planar }
    }

    /// The place of a single value.
    #[inline(always)]
    pub fn cell(&self, [channel, row, column]: [usize; 3]) -> usize {
        4 * channel * self.plane + row * self.columns + column
    }
}

#[inline_all]
impl<'k, T: Float<Wide = f32>> GradientTile<'k, T>
where
    Quad<T>: Element,
{
    pub fn new(
        block: usize,
        Arrays { images: [a, b], upstream, gradients: [of_a, of_b] }: Arrays<'k, T>,
        (layer, tiling): (Layer, Tiling),
        footprint: &Footprint,
    ) -> Self {
        // Channels vary fast, so that the blocks that share an upstream gradient find it in the cache.
        let mut index = block as u32;
        let is_of_b = take_side(&mut index, [of_a.count(), of_b.count()]);
        let first_channel =
            tiling.channel_groups.take_digit(&mut index) * footprint.channels as i32;
        let origin = tiling.take_origin(&mut index, footprint.tile);
        let upstream = upstream.at(index);
        let [rows, columns, ..] = upstream.shape();
        let turned = [-layer.y.displacement(rows - 1), -layer.x.displacement(columns - 1)];
        Self {
            partner: Grids::either(is_of_b, a, b).at(index),
            upstream,
            gradients: [of_a, of_b],
            item: index,
            layer,
            tiling,
            footprint: *footprint,
            is_of_b,
            first_channel,
            origin,
            first: from_fn(|i| if is_of_b { turned[i] } else { [layer.y.first, layer.x.first][i] }),
            lead: if is_of_b { tiling.leads[1] } else { tiling.leads[0] },
        }
    }

    /// Channels of the image from the block's first on.
    pub fn channels_left(&self) -> i32 {
        self.partner.shape()[0] - self.first_channel
    }

    /// The rows of the halo that lie in the image.
    fn halo_rows(&self) -> Range<i32> {
        let (top, step) = (self.origin[0] + self.first[0], self.tiling.spacing[0]);
        let rows_before = |y: i32| {
            let mut distance = (y - top).max(0) as u32 + step.get() - 1;
            step.take_digit(&mut distance);
            distance as i32
        };
        let all = self.upstream.shape()[0] + self.footprint.tile[0] as i32 - 1;
        let end = rows_before(self.partner.shape()[1]).min(all);
        rows_before(0).min(end)..end
    }

    fn first_v(&self, stage: Stage) -> i32 {
        stage.group * self.footprint.window_pitch as i32 - self.lead
    }

    /// The partner of pixel `[y, x]` at `[u, v]` of the window, as the pixel sees it.
    fn partner_of(&self, [u, v]: [i32; 2], [y, x]: [i32; 2]) -> [i32; 2] {
        [y + self.first[0] + u * self.layer.y.step, x + self.first[1] + v * self.layer.x.step]
    }

    /// Where the upstream gradient holds the weight of that partner.
    fn weight_of(&self, [u, v]: [i32; 2], pixel: [i32; 2]) -> [i32; 4] {
        let [rows, columns, ..] = self.upstream.shape();
        let ([u, v], [y, x]) = match self.is_of_b {
            true => ([rows - 1 - u, columns - 1 - v], self.partner_of([u, v], pixel)),
            false => ([u, v], pixel),
        };
        [u, v, y + self.layer.y.padding, x + self.layer.x.padding]
    }

    /// How far that moves for a step in the window, and one of rows and columns in the tile.
    pub fn weight_step(&self, [u, v]: [i32; 2], [rows, columns]: [i32; 2]) -> [i32; 4] {
        let (turn, shear) = if self.is_of_b { (-1, 1) } else { (1, 0) };
        let [down, across] = self.tiling.spacing.map(|spacing| spacing.get() as i32);
        let x = (columns + shear * v * self.footprint.step as i32) * across;
        [turn * u, turn * v, (rows + shear * u) * down, x]
    }

    /// The weight of `stage` for a row of the tile, a column of the window and a column of the tile.
    pub fn weight_in(&self, stage: Stage, [row, v, x]: [usize; 3]) -> [i32; 4] {
        let at = [stage.halo_row - row as i32, self.first_v(stage) + v as i32];
        self.weight_of(at, self.tiling.pixel(self.origin, row, x))
    }

    /// Where the partners of `stage` begin.
    pub fn partners(&self, stage: Stage) -> Region<'k, T, Read> {
        let origin = self.partner_of([stage.halo_row, self.first_v(stage)], self.origin);
        Region::new(self.partner, self.first_channel, origin, &self.tiling)
    }

    /// How far they move in the stage that lies `later`.
    pub fn partner_shift(&self, later: Stage) -> [i32; 3] {
        let v = later.group * self.footprint.window_pitch as i32;
        [0, later.halo_row * self.layer.y.step, v * self.layer.x.step]
    }

    /// The sweeps that cover the window, in stages of `rows` halo rows.
    pub fn sweeps(&self, rows: usize) -> impl Iterator<Item = Sweep> {
        let (Range { start, end }, groups) = (self.halo_rows(), self.tiling.groups[1].get());
        let (down, is_across) =
            (((end - start) as u32).div_ceil(rows as u32), self.footprint.sweeps_groups);
        let stage = move |along: i32, between: i32| match is_across {
            true => Stage { halo_row: between * rows as i32, group: along },
            false => Stage { halo_row: along * rows as i32, group: between },
        };
        let (count, steps) = if is_across { (down, groups) } else { (groups, down) };
        (0..count as i32).map(move |sweep| {
            let Stage { halo_row, group } = stage(0, sweep);
            Sweep {
                first: Stage { halo_row: start + halo_row, group },
                steps: steps as usize,
                stride: stage(1, 0),
            }
        })
    }

    /// Stores the results that an earlier phase has put into `cells`.
    pub fn store<const THREADS: usize>(
        &self,
        block: &mut Block<THREADS>,
        results: &Results,
        cells: SharedSlice<Quad<T>>,
    ) {
        let footprint = &self.footprint;
        // A zero that stands for padding, times a value that is not finite, gives a NaN that does not
        // belong. So each NaN is summed again without them.
        block.phase(|thread| {
            let (first, planes) = (thread.index() / results.quads, THREADS / results.quads);
            let (quad, count) = (thread.index() % results.quads, footprint.channels / planes);
            let own =
                Patch::new(cells, first * results.plane + quad, [count], [planes * results.plane]);
            let total = (0..count).fold([0.0; 4], |total: Quad, k| {
                let values = own.read(thread, [k]);
                from_fn(|i| total[i] + values[i].widen())
            });
            if !total.iter().sum::<f32>().is_nan() {
                return;
            }
            let channels = (self.channels_left() as usize).min(footprint.channels);
            let (values, width) = (cells.split::<T>(), footprint.tile[1]);
            for place in 4 * quad..4 * quad + opaque(4) as usize {
                let pixel = self.tiling.pixel(self.origin, place / width, place % width);
                let mut channel = if self.is_settled(pixel) { channels } else { first };
                while channel < channels {
                    let index = results.cell([channel, 0, place]);
                    if values.read(thread, index).widen().is_nan() {
                        values.write(thread, index, self.gather(channel as i32, pixel));
                    }
                    channel += planes;
                }
            }
        });
        block.phase(|thread| {
            let target =
                Region::new(self.gradient(), self.first_channel, self.origin, &self.tiling);
            results.planar.store(thread, target, cells);
        });
    }

    /// The weight and the partner at `[u, v]` of the window, if both lie in the image.
    fn term(&self, channel: i32, pixel: [i32; 2], at: [i32; 2]) -> Option<[f32; 2]> {
        let ([y, x], weight) = (self.partner_of(at, pixel), self.weight_of(at, pixel));
        let places =
            [self.upstream.place(weight), self.partner.place([self.first_channel + channel, y, x])];
        (places[0].is_inside() & places[1].is_inside())
            .then(|| from_fn(|i| places[i].read_or_zero().widen()))
    }

    /// Whether a pixel lies outside the image, or has a weight that makes all its channels NaN, as after an
    /// overflow in mixed precision.
    fn is_settled(&self, pixel @ [y, x]: [i32; 2]) -> bool {
        let [rows, columns, ..] = self.upstream.shape();
        !self.gradient().place([0, y, x]).is_inside()
            | self
                .term(0, pixel, [rows / 2, columns / 2])
                .is_some_and(|[weight, _]| weight.is_nan())
    }

    fn gradient(&self) -> Grid<'k, T, 3, Write> {
        Grids::either(self.is_of_b, self.gradients[1], self.gradients[0]).at(self.item)
    }

    /// One element of the gradient, from the terms that lie in the image alone.
    fn gather(&self, channel: i32, pixel: [i32; 2]) -> T {
        let ([rows, columns, ..], mut sum) = (self.upstream.shape(), 0.0f32);
        for u in 0..rows {
            for v in 0..columns {
                if let Some([weight, partner]) = self.term(channel, pixel, [u, v]) {
                    sum = fma(weight, partner, sum);
                }
                if sum.is_nan() {
                    return self.scaled(sum);
                }
            }
        }
        self.scaled(sum)
    }

    pub fn scaled(&self, sum: f32) -> T {
        T::narrow(sum * self.layer.scale as f32)
    }

    /// Whether the partners' channels can be loaded in quads.
    pub fn has_packed_channels(&self) -> bool {
        self.partner.has_quads_along(PLANES)
    }
}
