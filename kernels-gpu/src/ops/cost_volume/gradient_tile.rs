//! What the tiled backward kernels share: where a block's work lies, the loading of the upstream
//! gradient, and the store of the results.
//!
//! Each pixel gathers its gradient in a fixed order, so results repeat bit for bit. A pixel of `b`
//! sees the window turned round, and finds each weight at its partner's pixel rather than at its own.
//! Loading the weights undoes that difference, so one kernel gives both gradients.

use super::staging::{PLANES, Planar, Region, copy_walk};
use super::tiling::{Footprint, Tiling};
use super::{Layer, take_side};
use crate::float::Float;
use crate::tiles::{Grid, Span};
use crate::view::access::{Read, Write};
use crate::{Block, Element, Input, Output, Quad, Thread, fma};
use core::array::from_fn;
use core::ops::Range;

/// The arrays of a backward kernel.
pub struct Arrays<'k, T> {
    pub images: [Input<'k, T, 4>; 2],
    pub upstream: Input<'k, T, 5>,
    pub gradients: [Output<'k, T, 4>; 2],
}

/// One block's part of one gradient.
pub struct GradientTile<'k, T> {
    /// The other input.
    partner: Grid<'k, T, 3, Read>,
    upstream: Grid<'k, T, 4, Read>,
    gradient: Grid<'k, T, 3, Write>,
    layer: Layer,
    pub tiling: Tiling,
    is_of_b: bool,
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

/// Where weights go in shared memory.
pub struct Weights<F> {
    pub threads: usize,
    /// From a column of the window, a row and a column of the tile, to an index. It is linear in the
    /// first, and in multiples of 8 of the last.
    pub slot: F,
    /// Whether a row of the tile that does not meet the halo's row gets zeros, or is left as it is.
    pub clears_idle_rows: bool,
}

/// A block's results in shared memory.
#[derive(Clone, Copy)]
pub struct Results {
    /// Quads of a channel, and from one to the next.
    quads: usize,
    pub plane: usize,
    pub len: usize,
    planar: Planar,
}

impl Results {
    pub const fn new<T>(threads: usize, footprint: &Footprint) -> Self {
        let Footprint { tile: [rows, columns], channels, .. } = *footprint;
        let quads = rows * columns / 4;
        let plane = quads + 16 / size_of::<[T; 4]>();
        let planar =
            Planar::new::<T>(threads, [channels, rows, columns], [plane, columns / 4], PLANES);
        Self { quads, plane, len: channels * plane, planar }
    }
}

/// Where a block has more threads than pixels, this many share out the weights of one.
pub const fn weight_parts(threads: usize, footprint: &Footprint) -> usize {
    threads.div_ceil(footprint.tile[0] * footprint.tile[1])
}

impl<'k, T: Float<Wide = f32>> GradientTile<'k, T>
where
    Quad<T>: Element,
{
    #[inline(always)]
    pub fn new(
        block: usize,
        Arrays { images: [a, b], upstream, gradients: [of_a, of_b] }: Arrays<'k, T>,
        (layer, tiling): (Layer, Tiling),
        footprint: &Footprint,
    ) -> Self {
        // Channels vary fast, so that the blocks that share an upstream gradient find it in the cache.
        let mut index = block as u32;
        let is_of_b = take_side(&mut index, of_a, of_b);
        let first_channel =
            tiling.channel_groups.take_digit(&mut index) * footprint.channels as i32;
        let origin = tiling.take_origin(&mut index, footprint.tile);
        let [_, rows, columns, ..] = upstream.shape().map(|len| len as i32);
        let turned = [-layer.y.displacement(rows - 1), -layer.x.displacement(columns - 1)];
        let (partner, gradient, first, lead) = match is_of_b {
            true => (a, of_b, turned, tiling.leads[1]),
            false => (b, of_a, [layer.y.first, layer.x.first], tiling.leads[0]),
        };
        let (partner, upstream, gradient) =
            (partner.at(index).grid(), upstream.at(index).grid(), gradient.at(index).grid());
        Self {
            partner,
            upstream,
            gradient,
            layer,
            tiling,
            is_of_b,
            first_channel,
            origin,
            first,
            lead,
        }
    }

    /// Channels of the image from the block's first on.
    #[inline(always)]
    pub fn channels_left(&self) -> i32 {
        self.gradient.shape()[0] - self.first_channel
    }

    /// The rows of the halo that lie in the image.
    #[inline(always)]
    pub fn halo_rows(&self, footprint: &Footprint) -> Range<i32> {
        let (top, step) = (self.origin[0] + self.first[0], self.tiling.spacing[0]);
        let rows_before = |y: i32| {
            let mut distance = (y - top).max(0) as u32 + step.get() - 1;
            step.take_digit(&mut distance);
            distance as i32
        };
        let all = self.upstream.shape()[0] + footprint.tile[0] as i32 - 1;
        let end = rows_before(self.partner.shape()[1]).min(all);
        rows_before(0).min(end)..end
    }

    /// Whether `row` of the tile meets `halo_row`.
    #[inline(always)]
    pub fn meets(&self, row: usize, halo_row: i32) -> bool {
        ((halo_row - row as i32) as u32) < self.upstream.shape()[0] as u32
    }

    #[inline(always)]
    fn first_v(&self, stage: Stage, footprint: &Footprint) -> i32 {
        stage.group * footprint.window_pitch as i32 - self.lead
    }

    /// The partner of pixel `[y, x]` at `[u, v]` of the window, as the pixel sees it.
    #[inline(always)]
    fn partner_of(&self, [u, v]: [i32; 2], [y, x]: [i32; 2]) -> [i32; 2] {
        [y + self.first[0] + u * self.layer.y.step, x + self.first[1] + v * self.layer.x.step]
    }

    /// Where the upstream gradient holds the weight of that partner.
    #[inline(always)]
    fn weight_of(&self, [u, v]: [i32; 2], pixel: [i32; 2]) -> [i32; 4] {
        let [rows, columns, ..] = self.upstream.shape();
        let ([u, v], [y, x]) = match self.is_of_b {
            true => ([rows - 1 - u, columns - 1 - v], self.partner_of([u, v], pixel)),
            false => ([u, v], pixel),
        };
        [u, v, y + self.layer.y.padding, x + self.layer.x.padding]
    }

    /// The same for column `v` of `stage`, and a row and a column of the tile.
    #[inline(always)]
    fn weight_in(&self, stage: Stage, footprint: &Footprint, [v, row, x]: [usize; 3]) -> [i32; 4] {
        let at = [stage.halo_row - row as i32, self.first_v(stage, footprint) + v as i32];
        self.weight_of(at, self.tiling.pixel(self.origin, row, x))
    }

    /// Where the partners of `stage` begin.
    #[inline(always)]
    pub fn partners(&self, stage: Stage, footprint: &Footprint) -> Region<'k, T, Read> {
        let origin = self.partner_of([stage.halo_row, self.first_v(stage, footprint)], self.origin);
        Region::new(self.partner, self.first_channel, origin, &self.tiling)
    }

    /// Starts to copy the weights of `stage` into `cells`.
    #[inline(always)]
    pub fn load_weights(
        &self,
        thread: Thread,
        (stage, footprint): (Stage, &Footprint),
        Weights { threads, slot, clears_idle_rows }: Weights<impl Fn(usize, usize, usize) -> usize>,
        cells: Span<T>,
    ) {
        let ([rows, width], columns) = (footprint.tile, footprint.window_columns());
        let is_first_group = stage.group == 0;
        if self.upstream.is_closer_along(1) {
            // Neighbouring threads take the window's columns, at pixels whose weights lie together.
            let step = [None, None, None, Some(8 * self.tiling.spacing[1].get() as i32)];
            let mut index = thread.index();
            while index < 8 * columns {
                let (v, lag) = (index % columns, usize::from(self.is_of_b) * footprint.step);
                let x = (index / columns).wrapping_sub(v * lag) % 8;
                let (pitch, count) = (slot(0, 0, 8) - slot(0, 0, 0), width / 8);
                for row in 0..rows {
                    if clears_idle_rows || self.meets(row, stage.halo_row) {
                        let own = cells.part(slot(v, row, x), (count - 1) * pitch + 1);
                        let walk =
                            self.upstream.walk(self.weight_in(stage, footprint, [v, row, x]), step);
                        copy_walk(thread, (own, pitch), count, |k| {
                            walk.at(k).only_if(is_first_group | (v > 0))
                        });
                    }
                }
                index += threads;
            }
            return;
        }
        let (parts, pixels) = (weight_parts(threads, footprint), rows * width);
        let (pitch, count) = (slot(1, 0, 0) - slot(0, 0, 0), columns.div_ceil(parts));
        let mut index = thread.index();
        while index < parts * pixels {
            let [v, row, x] = [index / pixels * count, index % pixels / width, index % width];
            index += threads;
            if !clears_idle_rows && !self.meets(row, stage.halo_row) {
                continue;
            }
            let own = cells.part(slot(v, row, x), (count - 1) * pitch + 1);
            let start = self.weight_in(stage, footprint, [v, row, x]);
            let skipped = usize::from(!is_first_group & (v == 0));
            if self.is_of_b {
                let walk =
                    self.upstream.walk(start, [None, Some(-1), None, Some(self.layer.x.step)]);
                copy_walk(thread, (own, pitch), count, |k| walk.at(k).only_if(k >= skipped));
            } else {
                let walk = self.upstream.walk(start, [None, Some(1), None, None]);
                copy_walk(thread, (own, pitch), count, |k| walk.at(k).only_if(k >= skipped));
            }
        }
    }

    /// Stores the results that an earlier phase has put into `cells`.
    #[inline(always)]
    pub fn store<const THREADS: usize>(
        &self,
        block: &mut Block<THREADS>,
        (results, footprint): (&Results, &Footprint),
        cells: Span<Quad<T>>,
    ) {
        // A zero that stands for padding, times a value that is not finite, gives a NaN that does not
        // belong. So each NaN is summed again without them.
        block.phase(
            #[inline(always)]
            |thread| {
                let (first, planes) = (thread.index() / results.quads, THREADS / results.quads);
                let (quad, count) = (thread.index() % results.quads, footprint.channels / planes);
                let pitch = planes * results.plane;
                let own = cells.part(first * results.plane + quad, (count - 1) * pitch + 1);
                let total = (0..count).fold([0.0; 4], |total: Quad, k| {
                    let values = own.read(thread, k * pitch);
                    from_fn(|i| total[i] + values[i].widen())
                });
                if !total.iter().sum::<f32>().is_nan() {
                    return;
                }
                let channels = (self.channels_left() as usize).min(footprint.channels);
                let (values, width) = (cells.split::<T>(), footprint.tile[1]);
                let mut element = 4 * first;
                while element < 4 * channels {
                    let (channel, pixel) = (element / 4, 4 * quad + element % 4);
                    element += if element % 4 == 3 { 4 * planes - 3 } else { 1 };
                    let index = 4 * channel * results.plane + pixel;
                    if values.read(thread, index).widen().is_nan() {
                        let pixel = self.tiling.pixel(self.origin, pixel / width, pixel % width);
                        values.write(thread, index, self.gather(channel as i32, pixel));
                    }
                }
            },
        );
        block.phase(
            #[inline(always)]
            |thread| {
                let target =
                    Region::new(self.gradient, self.first_channel, self.origin, &self.tiling);
                results.planar.store(thread, target, cells);
            },
        );
    }

    /// One element of the gradient, from the terms that lie in the image alone.
    #[inline(always)]
    fn gather(&self, channel: i32, pixel: [i32; 2]) -> T {
        let ([rows, columns, ..], mut sum) = (self.upstream.shape(), 0.0);
        for u in 0..rows {
            for v in 0..columns {
                let ([y, x], weight) =
                    (self.partner_of([u, v], pixel), self.weight_of([u, v], pixel));
                let partner = self.partner.place([self.first_channel + channel, y, x]);
                let weight = self.upstream.place(weight);
                if partner.is_inside() & weight.is_inside() {
                    sum = fma(weight.read_or_zero().widen(), partner.read_or_zero().widen(), sum);
                }
            }
        }
        self.scaled(sum)
    }

    #[inline(always)]
    pub fn scaled(&self, sum: f32) -> T {
        T::narrow(sum * self.layer.scale as f32)
    }

    /// Whether the partners' channels can be loaded in quads.
    #[inline(always)]
    pub fn has_packed_channels(&self) -> bool {
        self.partner.quads_along(PLANES).is_some()
    }
}
