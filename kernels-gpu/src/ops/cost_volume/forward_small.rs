//! The forward pass for maps that are too small to fill the chip with tiles.
//!
//! Latency is the limit. A block takes few results and asks for 128 channels at once, and 32 threads
//! sum a slice of the channels each.

use super::Layer;
use super::staging::{banked, larger};
use super::tiling::{Footprint, Tiling};
use super::volume_tile::{Line, VolumeTile};
use crate::Float;
use crate::tiles::{Grid, InputGrids, OutputGrids, Place, Span};
use crate::{Block, Element, Quad, Shared, Thread, bf16, f16, fma, kernel};
use core::array::from_fn;

/// What a block covers.
pub const FOOTPRINT: Footprint = Footprint {
    tile: [1, 4 * QUADS],
    step: 1,
    window_rows: ROWS,
    lagging_rows: 0,
    window_pitch: COLUMNS - 1,
    channels: 0,
    sweeps_groups: false,
};
/// Channels of a stage.
pub const CHANNELS: usize = 128;

const QUADS: usize = 4;
const ROWS: usize = 3;
const COLUMNS: usize = 9;
const SLICES: usize = 32;
/// Quads of pixels and rows of the window.
const OWNERS: usize = QUADS * ROWS;
const THREADS: usize = OWNERS * SLICES;
const HALO: usize = FOOTPRINT.halo_columns();
/// A channel holds the halo of `b` and then the tile of `a`.
const PIXELS: usize = ROWS * HALO + 4 * QUADS;
const PLANE: usize = banked(PIXELS / 4, 7);
/// Channels that one thread loads.
const RUN: usize = CHANNELS / (THREADS / PIXELS);
const PARTIAL_PITCH: usize = SLICES + 1;

/// For small maps.
#[kernel(for T in [f32, f16, bf16], min_blocks = 2)]
pub fn volume_small<T: Float<Wide = f32>>(
    block: &mut Block<THREADS>,
    a: InputGrids<T, 3>,
    b: InputGrids<T, 3>,
    volume: OutputGrids<T, 4>,
    layer: Layer,
    tiling: Tiling,
    cells: Shared<Quad, { larger(CHANNELS * PLANE, COLUMNS * OWNERS * PARTIAL_PITCH) }>,
) where
    Quad<T>: Element,
{
    let tile = VolumeTile::new(block.index(), ([a, b], volume), (layer, tiling), &FOOTPRINT);
    forward(block, &tile, cells.span());
}

#[inline(always)]
fn forward<T: Float<Wide = f32>>(
    block: &mut Block<THREADS>,
    tile: &VolumeTile<T>,
    cells: Span<Quad>,
) where
    Quad<T>: Element,
{
    block.keep_loops_rolled();
    let mut sums = block.per_thread([[0.0; 4]; COLUMNS]);
    for stage in 0..tile.stages(CHANNELS, ROWS) {
        let first = stage * CHANNELS as i32;
        let rounds = ((tile.a.shape()[0] - first) as usize).div_ceil(SLICES).min(CHANNELS / SLICES);
        block.phase(
            #[inline(always)]
            |thread| load(thread, tile, first, cells.split()),
        );
        block.await_copies(0);
        block.phase_with(
            &mut sums,
            #[inline(always)]
            |thread, sums| {
                let (owner, slice) = (thread.index() / SLICES, thread.index() % SLICES);
                let (row, quad) = (owner / QUADS, owner % QUADS);
                for round in 0..rounds {
                    let own =
                        cells.part((round * SLICES + slice) * PLANE + quad, ROWS * HALO / 4 + 1);
                    let a = own.read(thread, ROWS * HALO / 4);
                    let b: [Quad; 3] = from_fn(|k| own.read(thread, row * (HALO / 4) + k));
                    for v in 0..COLUMNS {
                        sums[v] = from_fn(|i| fma(a[i], b.as_flattened()[i + v], sums[v][i]));
                    }
                }
            },
        );
    }

    block.phase_with(
        &mut sums,
        #[inline(always)]
        |thread, sums| {
            let (owner, slice) = (thread.index() / SLICES, thread.index() % SLICES);
            for v in 0..COLUMNS {
                cells.write(thread, (v * OWNERS + owner) * PARTIAL_PITCH + slice, sums[v]);
            }
        },
    );
    block.phase(
        #[inline(always)]
        |thread| {
            if thread.index() < COLUMNS * OWNERS {
                store(thread, tile, cells.part(thread.index() * PARTIAL_PITCH, SLICES));
            }
        },
    );
}

/// A thread loads many channels of one pixel, all in flight at once.
#[inline(always)]
fn load<T: Float<Wide = f32>>(thread: Thread, tile: &VolumeTile<T>, first: i32, cells: Span<f32>)
where
    Quad<T>: Element,
{
    let (pixel, channel) = (thread.index() % PIXELS, thread.index() / PIXELS * RUN);
    if channel >= CHANNELS {
        return;
    }
    let is_halo = pixel < ROWS * HALO;
    let image = Grid::either(is_halo, tile.b, tile.a);
    let origin = from_fn(|axis| if is_halo { tile.b_origin[axis] } else { tile.a_origin[axis] });
    let [y, x] = tile.tiling.pixel(origin, pixel / HALO % ROWS, pixel % HALO);
    let own = cells.part(channel * 4 * PLANE + pixel, (RUN - 1) * 4 * PLANE + 1);
    let (first, mut values) = (first + channel as i32, [[T::zeroed(); 4]; RUN / 4]);
    let step = [Some(1), None, None];
    if image.has_quads_along(0) {
        let quads = image.quads_along(0);
        quads.walk([first / 4, y, x], step, RUN / 4, |k, place| values[k] = place.read_or_zero());
    } else if size_of::<T>() == size_of::<f32>() {
        let copy = |k: usize, place: Place<T, _>| own.split().copy(thread, k * 4 * PLANE, place);
        return image.walk([first, y, x], step, RUN, copy);
    } else {
        image
            .walk([first, y, x], step, RUN, |k, place| values[k / 4][k % 4] = place.read_or_zero());
    }
    for k in 0..RUN {
        own.write(thread, k * 4 * PLANE, values[k / 4][k % 4].widen());
    }
}

/// Adds up the slices of one quad of results.
#[inline(always)]
fn store<T: Float<Wide = f32>>(thread: Thread, tile: &VolumeTile<T>, partial: Span<Quad>)
where
    Quad<T>: Element,
{
    let (v, owner) = (thread.index() / OWNERS, thread.index() % OWNERS);
    let line = Line { row: 0, u: (owner / QUADS) as i32, v };
    let total = (0..SLICES).fold([0.0; 4], |total: Quad, slice| {
        let sum = partial.read(thread, slice);
        from_fn(|i| total[i] + sum[i])
    });
    let [y, x] = tile.tiling.pixel(tile.origin, 0, owner % QUADS * 4);
    let start = [tile.first_u + line.u, tile.first_v + v as i32, y, x];
    tile.volume.walk(
        start,
        [None, None, None, Some(tile.tiling.spacing[1].get() as i32)],
        4,
        #[inline(always)]
        |i, place| {
            let column = owner % QUADS * 4 + i;
            let counts = tile.is_in_a(0, 0)
                & tile.is_in_a(1, column)
                & tile.is_in_b(0, owner / QUADS)
                & tile.is_in_b(1, column + v);
            let value = tile.result(total[i], counts);
            place.only_if(tile.is_first_group | (v > 0)).write_clipped(thread, value);
        },
    );
}
