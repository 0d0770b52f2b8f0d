//! The tiled backward pass, for kernel size 1 and stride 1.
//!
//! Each pixel gathers its gradient, in a fixed order, so results repeat bit for bit. A block stages
//! 16 channels of the other input around a tile of 8 x 32 pixels. A thread holds a row of the
//! window's upstream gradient in registers and applies it to 8 channels of 4 pixels.
//!
//! The two gradients differ in direction: that of `b` runs through the window backwards, and reads
//! the upstream gradient at the partner's pixel rather than at its own.

use super::general::gradient_at;
use super::pixels::Packing;
use super::{HALO_QUADS, Layer, PATCH, TILE_QUADS, Tiling};
use crate::{Block, Input, Output, Quad, Shared, Thread, fma, kernel};
use core::array::from_fn;

/// Rows of a tile.
pub const TILE_ROWS: usize = 8;
/// Channels of a block. With the halo they take 40 KiB of shared memory.
pub const TILE_CHANNELS: usize = 16;
const OWN_CHANNELS: usize = 8;
const THREADS: usize = TILE_QUADS * TILE_ROWS * (TILE_CHANNELS / OWN_CHANNELS);
const PLANE: usize = (TILE_ROWS + PATCH - 1) * HALO_QUADS;
/// From a thread's three quads in its first channel to those in its last.
const OWN_ROWS: usize = (OWN_CHANNELS - 1) * PLANE + 3;

type Planes<'k> = Shared<'k, Quad, { TILE_CHANNELS * PLANE }>;

macro_rules! gradient_kernel {
    ($(#[$attribute:meta])* $name:ident, $packing:ty, $of_b:literal) => {
        $(#[$attribute])*
        pub fn $name(
            block: &mut Block<THREADS>,
            upstream: Input<f32, 5>,
            partner: Input<f32, 4>,
            gradient: Output<f32, 4>,
            layer: Layer,
            tiling: Tiling,
            planes: Shared<Quad, { TILE_CHANNELS * PLANE }>,
        ) {
            backward::<$packing, $of_b>(block, upstream, partner, gradient, layer, tiling, planes);
        }
    };
}

gradient_kernel! {
    /// The gradient of `a`, with 16-byte accesses. The partner is `b`.
    #[kernel(min_blocks = 3)]
    cost_volume_gradient_a_quads, Quad, false
}
gradient_kernel! {
    /// The gradient of `b`, with 16-byte accesses. The partner is `a`.
    #[kernel(min_blocks = 3)]
    cost_volume_gradient_b_quads, Quad, true
}
gradient_kernel! {
    /// The gradient of `a`, for any strides, width and step.
    #[kernel(min_blocks = 2)]
    cost_volume_gradient_a_scalars, f32, false
}
gradient_kernel! {
    /// The gradient of `b`, for any strides, width and step.
    #[kernel(min_blocks = 2)]
    cost_volume_gradient_b_scalars, f32, true
}

/// A thread's quad, its row, and the first of its channels in the tile.
#[inline(always)]
fn share(thread: Thread) -> (usize, usize, usize) {
    let (quad, rest) = (thread.index() % TILE_QUADS, thread.index() / TILE_QUADS);
    (quad, rest % TILE_ROWS, rest / TILE_ROWS * OWN_CHANNELS)
}

/// Where the `k`-th displacement of a patch lies in the halo.
#[inline(always)]
fn halo_offset<const OF_B: bool>(k: usize) -> usize {
    // `k` is never larger. Saying so proves a check whose exit would make LLVM unroll the rows.
    let k = k.min(PATCH - 1);
    if OF_B { PATCH - 1 - k } else { k }
}

#[inline(always)]
fn backward<P: Packing, const OF_B: bool>(
    block: &mut Block<THREADS>,
    upstream: Input<f32, 5>,
    partner: Input<f32, 4>,
    gradient: Output<f32, 4>,
    layer: Layer,
    tiling: Tiling,
    planes: Planes,
) {
    let (down, across) = (layer.y, layer.x);
    let channels = gradient.shape()[1] as i32;
    let mut index = block.index() as u32;
    // Channels vary fastest, so that the blocks that share an upstream gradient find it in the cache.
    let first_channel = tiling.channel_groups.take_digit(&mut index) * TILE_CHANNELS as i32;
    let [top, left] = tiling.take_origin(&mut index, TILE_ROWS);
    let (upstream, partner, gradient) = (upstream.at(index), partner.at(index), gradient.at(index));
    let (packed_upstream, packed_partner) = (P::pack(upstream), P::pack(partner));
    let position = |[y, x]: [i32; 2], row: usize, quad: usize| {
        [y + row as i32 * down.step, x + 4 * quad as i32 * across.step]
    };

    let mut sums = block.per_thread([[0.0; 4]; OWN_CHANNELS]);
    for mut patch in 0..tiling.patches[0].get() * tiling.patches[1].get() {
        let [first_u, first_v] = tiling.take_patch(&mut patch);
        let patch_rows = (upstream.shape()[0] as i32 - first_u).min(PATCH as i32) as usize;
        let last = PATCH as i32 - 1;
        let origin = if OF_B {
            [top - down.displacement(first_u + last), left - across.displacement(first_v + last)]
        } else {
            [top + down.displacement(first_u), left + across.displacement(first_v)]
        };

        block.phase(
            #[inline(always)]
            |thread| {
                // Half planes share out more evenly among the threads than whole ones.
                let needs_both_halves = channels - first_channel > OWN_CHANNELS as i32;
                for pass in 0..(2 * PLANE).div_ceil(THREADS) {
                    let slot = pass * THREADS + thread.index();
                    if slot >= 2 * PLANE || (slot >= PLANE && !needs_both_halves) {
                        break;
                    }
                    let (first, place) =
                        if slot < PLANE { (0, slot) } else { (OWN_CHANNELS, slot - PLANE) };
                    let [y, x] = position(origin, place / HALO_QUADS, place % HALO_QUADS);
                    let source = P::pixels(packed_partner, y, x, across.step);
                    let fetched: [Quad; OWN_CHANNELS] =
                        from_fn(|c| P::read(source, i64::from(first_channel) + (first + c) as i64));
                    for c in 0..OWN_CHANNELS {
                        planes.write(thread, (first + c) * PLANE + place, fetched[c]);
                    }
                }
            },
        );
        block.phase_with(
            &mut sums,
            #[inline(always)]
            |thread, sums| {
                let (quad, row, first) = share(thread);
                if first_channel + first as i32 >= channels {
                    return;
                }
                for k in 0..patch_rows {
                    let halo_row = row + halo_offset::<OF_B>(k);
                    let [y, x] = if OF_B {
                        position(origin, halo_row, quad)
                    } else {
                        position([top, left], row, quad)
                    };
                    let window_row = packed_upstream.at(first_u + k as i32);
                    let at = [y + down.padding, x + across.padding];
                    let weights = weights::<P, OF_B>(window_row, at, first_v, across.step);
                    let own = planes.window::<{ OWN_ROWS + (PATCH - 1) * HALO_QUADS }>(
                        first * PLANE + row * HALO_QUADS + quad,
                    );
                    accumulate::<OF_B>(
                        thread,
                        own.window(halo_offset::<OF_B>(k) * HALO_QUADS),
                        &weights,
                        sums,
                    );
                }
            },
        );
    }

    block.phase_with(
        &mut sums,
        #[inline(always)]
        |thread, sums| {
            let (quad, row, first) = share(thread);
            let ([y, x], first) = (position([top, left], row, quad), first_channel + first as i32);
            if !sums.as_flattened().iter().sum::<f32>().is_nan() {
                let target = P::pixels(P::pack(gradient), y, x, across.step);
                for c in 0..OWN_CHANNELS {
                    P::write(
                        target,
                        thread,
                        i64::from(first) + c as i64,
                        sums[c].map(|sum| sum * layer.scale),
                    );
                }
                return;
            }
            // Padding times a value that is not finite gives a NaN that does not belong.
            for element in 0..4 * (channels - first).min(OWN_CHANNELS as i32) {
                let (c, x) = (first + element / 4, x + element % 4 * across.step);
                if gradient.contains([c, y, x]) {
                    let value = gradient_at::<OF_B>(upstream, partner.at(c), layer, [y, x]);
                    gradient.write(thread, [c, y, x], value);
                }
            }
        },
    );
}

/// The upstream gradient that each column of one row of a patch gives to four pixels.
#[inline(always)]
fn weights<P: Packing, const OF_B: bool>(
    window_row: Input<P, 3>,
    [y, x]: [i32; 2],
    first_v: i32,
    step: i32,
) -> [Quad; PATCH] {
    let pixels: [_; 3] = from_fn(|quad| P::pixels(window_row, y, x + 4 * quad as i32 * step, step));
    from_fn(|k| {
        // Loads whose lanes go unused are dropped by the compiler.
        let quads: [Quad; 3] = from_fn(|quad| P::read(pixels[quad], i64::from(first_v) + k as i64));
        let offset = if OF_B { halo_offset::<OF_B>(k) } else { 0 };
        from_fn(|i| quads[(offset + i) / 4][(offset + i) % 4])
    })
}

#[inline(always)]
fn accumulate<const OF_B: bool>(
    thread: Thread,
    rows: Shared<Quad, OWN_ROWS>,
    weights: &[Quad; PATCH],
    sums: &mut [Quad; OWN_CHANNELS],
) {
    for c in 0..OWN_CHANNELS {
        let row: [Quad; 3] = from_fn(|quad| rows.read(thread, c * PLANE + quad));
        for k in 0..PATCH {
            for i in 0..4 {
                let column = i + halo_offset::<OF_B>(k);
                sums[c][i] = fma(weights[k][i], row[column / 4][column % 4], sums[c][i]);
            }
        }
    }
}
