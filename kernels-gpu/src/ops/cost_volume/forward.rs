//! The tiled forward pass, for kernel size 1 and stride 1.
//!
//! A block computes one patch of the window for a tile of 4 x 32 pixels. Shared-memory bandwidth is
//! the limit, so a thread takes two quads of pixels, one above the other, that meet the same row of
//! `b`: five 16-byte loads then feed 72 products. While it sums a few channels, the next few are on
//! their way from global memory.

use super::pixels::Packing;
use super::{HALO_QUADS, Layer, PATCH, TILE_QUADS, Tiling};
use crate::{Block, Input, Output, Quad, Shared, Thread, fma, kernel};
use core::array::from_fn;

/// Rows of a tile.
pub const TILE_ROWS: usize = 4;
const THREADS_PER_PATCH_ROW: usize = TILE_QUADS * (TILE_ROWS / 2);
/// A pair of rows meets one row of `b` more than a single row does.
const THREADS: usize = THREADS_PER_PATCH_ROW * (PATCH + 1);
/// Channels staged at once. More would not leave registers for three blocks on a multiprocessor.
const CHANNELS: usize = 4;
const B_QUADS: usize = (TILE_ROWS + PATCH - 1) * HALO_QUADS;
/// One channel in shared memory: `b` with its halo, then `a`.
const USED_QUADS: usize = B_QUADS + TILE_ROWS * TILE_QUADS;
/// Each thread stages one quad of a plane, used or not, which saves a branch.
const PLANE: usize = THREADS;
const STAGE: usize = CHANNELS * PLANE;
const _: () = assert!(USED_QUADS <= PLANE);

/// For each of a thread's two rows and each column of the patch, four pixels.
type Sums = [[Quad; PATCH]; 2];

macro_rules! forward_kernel {
    ($(#[$attribute:meta])* $name:ident, $packing:ty) => {
        $(#[$attribute])*
        pub fn $name(
            block: &mut Block<THREADS>,
            a: Input<f32, 4>,
            b: Input<f32, 4>,
            volume: Output<f32, 5>,
            layer: Layer,
            tiling: Tiling,
            stages: Shared<Quad, { 2 * STAGE }>,
        ) {
            forward::<$packing>(block, a, b, volume, layer, tiling, stages);
        }
    };
}

forward_kernel! {
    /// With 16-byte accesses.
    #[kernel(min_blocks = 3)]
    cost_volume_quads, Quad
}
forward_kernel! {
    /// For any strides, width and step.
    #[kernel(min_blocks = 1)]
    cost_volume_scalars, f32
}

/// A thread's share of a block.
struct Share {
    /// Its quad of the tile's rows.
    quad: usize,
    /// The upper of its two rows.
    row: usize,
    /// The patch row of the upper one. That of the lower one is one less.
    patch_row: usize,
}

impl Share {
    #[inline(always)]
    fn of(thread: Thread) -> Self {
        let (quad, rest) = (thread.index() % TILE_QUADS, thread.index() / TILE_QUADS);
        Self { quad, row: 2 * (rest % (TILE_ROWS / 2)), patch_row: rest / (TILE_ROWS / 2) }
    }
}

#[inline(always)]
fn forward<P: Packing>(
    block: &mut Block<THREADS>,
    a: Input<f32, 4>,
    b: Input<f32, 4>,
    volume: Output<f32, 5>,
    layer: Layer,
    tiling: Tiling,
    stages: Shared<Quad, { 2 * STAGE }>,
) {
    let (down, across) = (layer.y, layer.x);
    let mut index = block.index() as u32;
    let [first_u, first_v] = tiling.take_patch(&mut index);
    let [top, left] = tiling.take_origin(&mut index, TILE_ROWS);
    let [_, channels, height, width] = a.shape().map(|len| len as i32);
    let (a, b, volume) = (P::pack(a.at(index)), P::pack(b.at(index)), P::pack(volume.at(index)));
    let a_origin = [top - down.padding, left - across.padding];
    let b_origin =
        [a_origin[0] + down.displacement(first_u), a_origin[1] + across.displacement(first_v)];
    let patch_rows = (volume.shape()[0] as i32 - first_u).min(PATCH as i32);

    let mut state = block.per_thread((P::pixels(a, -1, 0, 0), [[[0.0; 4]; PATCH]; 2]));
    let fetch = |source, first: i32| -> [Quad; CHANNELS] {
        from_fn(|channel| P::read(source, i64::from(first) + channel as i64))
    };
    let put = |thread: Thread, stage: usize, fetched: [Quad; CHANNELS]| {
        for channel in 0..CHANNELS {
            stages.write(
                thread,
                stage * STAGE + channel * PLANE + thread.index(),
                fetched[channel],
            );
        }
    };
    block.phase_with(
        &mut state,
        #[inline(always)]
        |thread, (source, _)| {
            // The spare threads repeat the last quad, which costs no traffic.
            let slot = thread.index().min(USED_QUADS - 1);
            let (image, [y, x], row, quad) = match slot.checked_sub(B_QUADS) {
                None => (b, b_origin, slot / HALO_QUADS, slot % HALO_QUADS),
                Some(slot) => (a, a_origin, slot / TILE_QUADS, slot % TILE_QUADS),
            };
            let (y, x) = (y + row as i32 * down.step, x + 4 * quad as i32 * across.step);
            *source = P::pixels(image, y, x, across.step);
            put(thread, 0, fetch(*source, 0));
        },
    );

    let mut channel = 0;
    loop {
        let stage = (channel as usize / CHANNELS) % 2;
        channel += CHANNELS as i32;
        block.phase_with(
            &mut state,
            #[inline(always)]
            |thread, (source, sums)| {
                let next = fetch(*source, channel);
                // Threads are in order of patch row, so whole warps skip a short window.
                if (thread.index() as i32) < (patch_rows + 1) * THREADS_PER_PATCH_ROW as i32 {
                    accumulate(thread, &Share::of(thread), stages.window(stage * STAGE), sums);
                }
                put(thread, 1 - stage, next);
            },
        );
        if channel >= channels {
            break;
        }
    }

    block.phase_with(
        &mut state,
        #[inline(always)]
        |thread, (_, sums)| {
            let share = Share::of(thread);
            let column = 4 * share.quad as i32 * across.step;
            let is_inside = |[y, x]: [i32; 2], row: usize, i: usize| {
                ((y + row as i32 * down.step) as u32) < height as u32
                    && ((x + column + i as i32 * across.step) as u32) < width as u32
            };
            for lower in 0..2 {
                let (row, patch_row) = (share.row + lower, share.patch_row as i32 - lower as i32);
                if !(0..patch_rows).contains(&patch_row) {
                    continue;
                }
                let mut sums = sums[lower];
                // Padding times a value that is not finite gives a NaN that does not belong.
                if sums.as_flattened().iter().sum::<f32>().is_nan() {
                    for v in 0..PATCH {
                        for i in 0..4 {
                            let counts = is_inside(a_origin, row, i)
                                & is_inside(b_origin, share.row + share.patch_row, i + v);
                            sums[v][i] = if counts { sums[v][i] } else { 0.0 };
                        }
                    }
                }
                let (planes, y) = (volume.at(first_u + patch_row), top + row as i32 * down.step);
                let target = P::pixels(planes, y, left + column, across.step);
                for v in 0..PATCH {
                    let scaled = sums[v].map(|sum| sum * layer.scale);
                    P::write(target, thread, i64::from(first_v) + v as i64, scaled);
                }
            }
        },
    );
}

#[inline(always)]
fn accumulate(thread: Thread, share: &Share, stage: Shared<Quad, STAGE>, totals: &mut Sums) {
    let mut sums = *totals;
    for channel in 0..CHANNELS {
        let plane = stage.window::<PLANE>(channel * PLANE);
        let b_row = plane.window::<3>((share.row + share.patch_row) * HALO_QUADS + share.quad);
        let a_quads =
            plane.window::<{ TILE_QUADS + 1 }>(B_QUADS + share.row * TILE_QUADS + share.quad);
        let a: [Quad; 2] = from_fn(|lower| a_quads.read(thread, lower * TILE_QUADS));
        // A quad of `b` at a time, so that the others hold no registers.
        for quad in 0..3 {
            let b = b_row.read(thread, quad);
            for lane in 0..4 {
                for i in 0..4 {
                    if let Some(v) = usize::checked_sub(4 * quad + lane, i).filter(|&v| v < PATCH) {
                        for lower in 0..2 {
                            sums[lower][v][i] = fma(a[lower][i], b[lane], sums[lower][v][i]);
                        }
                    }
                }
            }
        }
    }
    *totals = sums;
}
