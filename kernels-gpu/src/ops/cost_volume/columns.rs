//! Both passes in `f64`, for kernel size 1 and stride 1, straight from global memory.
//!
//! A thread takes a few pixels of one column, a step of the window apart. So each pixel that it loads of the
//! other image serves several rows of the window.

use super::Layer;
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, Grid, Grids, InputGrids, OutputGrids, Read, from_fn};

/// Threads of a block.
pub const THREADS: usize = 128;
/// Threads that take neighbouring columns.
pub const LANES: usize = 32;
/// Of a thread.
pub const PIXELS: usize = 4;
/// Of the window, that a thread takes at once.
pub const ROWS: usize = 9;
/// Of a gradient, that a thread computes.
pub const CHANNELS: usize = 4;
const PARTNERS: usize = PIXELS + ROWS - 1;

/// How the pixels are shared out.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Columns {
    /// The digits of a warp's number. The first two are for the same pixels: the columns and the groups of rows of
    /// the window, or 1 and the groups of channels. Then come those across, within a step, and down.
    pub counts: [Divisor; 5],
}

impl Columns {
    /// A thread's item of the batch, its first two digits, and its first pixel.
    #[inline(always)]
    fn place(self, block: u32, thread: Thread, step: i32) -> (u32, [i32; 2], [i32; 2]) {
        let mut item = block * (THREADS / LANES) as u32 + (thread.index() / LANES) as u32;
        let [v, group, across, phase, down] = from_fn(|i| self.counts[i].take_digit(&mut item));
        let x = across * LANES as i32 + (thread.index() % LANES) as i32;
        (item, [v, group], [down * PIXELS as i32 * step + phase, x])
    }
}

/// The values down the last axis but one, or zeros.
#[inline(always)]
fn column<const COUNT: usize, const N: usize>(
    grid: Grid<f64, N, Read>,
    start: [i32; N],
    step: i32,
) -> [f64; COUNT] {
    let (mut values, steps) =
        ([0.0; COUNT], from_fn(|axis| (axis == N - 2).then_some(step as i16)));
    grid.walk(start, steps, COUNT as u8, |k, place| values[k] = place.read_or_zero());
    values
}

/// The volume.
#[kernel(min_blocks = 2)]
pub fn volume_f64(
    block: &mut Block<THREADS>,
    a: InputGrids<f64, 3>,
    b: InputGrids<f64, 3>,
    volume: OutputGrids<f64, 4>,
    layer: Layer,
    columns: Columns,
) {
    /// Channels in flight.
    const BATCH: usize = 3;
    block.keep_loops_rolled();
    let (own_block, step) = (block.index() as u32, layer.y.step);
    block.phase(|thread| {
        let (item, [v, group], [y, x]) = columns.place(own_block, thread, step);
        if item as usize >= volume.count() {
            return;
        }
        let (a, b, first_u) = (a.at(item), b.at(item), group * ROWS as i32);
        let own = [y - layer.y.padding, x - layer.x.padding];
        let other = [own[0] + layer.y.displacement(first_u), own[1] + layer.x.displacement(v)];
        let ([channels, a_height, a_width], [_, b_height, b_width]) = (a.shape(), b.shape());
        let (mut sums, mut first) = ([[0.0; PIXELS]; ROWS], 0);
        while first < channels {
            let loaded: [([f64; PIXELS], [f64; PARTNERS]); BATCH] = from_fn(|k| {
                let channel = first + k as i32;
                (
                    column(a, [channel, own[0], own[1]], step),
                    column(b, [channel, other[0], other[1]], step),
                )
            });
            for k in 0..BATCH {
                let (pixels, partners) = loaded[k];
                sums =
                    from_fn(|u| from_fn(|i| Real::mul_add(pixels[i], partners[i + u], sums[u][i])));
            }
            first += BATCH as i32;
        }
        let is_inside = |(height, width): (i32, i32), [y, x]: [i32; 2], steps: usize| {
            (((y + steps as i32 * step) as u32) < height as u32) & ((x as u32) < width as u32)
        };
        for u in 0..ROWS {
            let (start, steps) =
                ([first_u + u as i32, v, y, x], [None, None, Some(step as i16), None]);
            volume.at(item).walk(start, steps, PIXELS as u8, |i, place| {
                let counts = is_inside((a_height, a_width), own, i)
                    & is_inside((b_height, b_width), other, i + u);
                place.write_clipped(thread, if counts { sums[u][i] } else { 0.0 } * layer.scale);
            });
        }
    });
}

/// The gradients that are not empty. Blocks alternate between them.
///
/// A term that is left out has a factor of zero here, so a result that is not finite must be summed again.
#[kernel(min_blocks = 2)]
pub fn gradients_f64(
    block: &mut Block<THREADS>,
    a: InputGrids<f64, 3>,
    b: InputGrids<f64, 3>,
    upstream: InputGrids<f64, 4>,
    gradient_a: OutputGrids<f64, 3>,
    gradient_b: OutputGrids<f64, 3>,
    layer: Layer,
    columns: Columns,
) {
    block.keep_loops_rolled();
    let (mut own_block, step) = (block.index() as u32, layer.y.step);
    let is_of_b = super::take_side(&mut own_block, [gradient_a.count(), gradient_b.count()]);
    let (partner, sign) = (Grids::either(is_of_b, a, b), if is_of_b { -1 } else { 1 });
    let gradient = Grids::either(is_of_b, gradient_b, gradient_a);
    block.phase(|thread| {
        let (item, [_, group], [y, x]) = columns.place(own_block, thread, step);
        if item as usize >= gradient.count() {
            return;
        }
        let (partner, upstream) = (partner.at(item), upstream.at(item));
        let ([rows, window_columns, ..], first_channel) =
            (upstream.shape(), group * CHANNELS as i32);
        let (mut sums, mut first_u, mut v) = ([[0.0; PIXELS]; CHANNELS], 0, 0);
        while first_u < rows {
            // The row of the window whose partners lie highest.
            let top = if is_of_b { first_u + ROWS as i32 - 1 } else { first_u };
            let other = [y + sign * layer.y.displacement(top), x + sign * layer.x.displacement(v)];
            let weights: [[f64; PIXELS]; ROWS] = from_fn(|k| {
                let [y, x] = if is_of_b { [other[0] + k as i32 * step, other[1]] } else { [y, x] };
                column(
                    upstream,
                    [top + sign * k as i32, v, y + layer.y.padding, x + layer.x.padding],
                    step,
                )
            });
            for c in 0..CHANNELS {
                let partners: [f64; PARTNERS] =
                    column(partner, [first_channel + c as i32, other[0], other[1]], step);
                for k in 0..ROWS {
                    sums[c] =
                        from_fn(|i| Real::mul_add(weights[k][i], partners[i + k], sums[c][i]));
                }
            }
            (first_u, v) =
                if v + 1 == window_columns { (first_u + ROWS as i32, 0) } else { (first_u, v + 1) };
        }
        for c in 0..CHANNELS {
            let (start, steps) =
                ([first_channel + c as i32, y, x], [None, Some(step as i16), None]);
            gradient.at(item).walk(start, steps, PIXELS as u8, |i, place| {
                place.write_clipped(thread, sums[c][i] * layer.scale)
            });
        }
    });
}
