//! The forward pass for maps that are too small to fill the chip with tiles.
//!
//! Latency is the limit. A block takes few results and asks for 128 channels at once, and 32 threads
//! sum a slice of the channels each.

use super::Layer;
use super::patch::{Partners, add_products};
use super::staging::{banked, larger};
use super::tiling::{Footprint, Tiling};
use super::volume_tile::{Line, VolumeTile};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Grid, InputGrids, OutputGrids, SharedSlice, from_fn};

/// What a block covers.
pub const FOOTPRINT: Footprint = Footprint::of_volume([1, 4 * QUADS], 1, [ROWS, COLUMNS - 1], 0);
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
    block.keep_loops_rolled();
    let tile = &VolumeTile::new(block.index(), ([a, b], volume), (layer, tiling), &FOOTPRINT);
    let (cells, mut sums) = (cells.as_slice(), block.per_thread([[0.0; 4]; COLUMNS]));
    block.pipeline::<1>(
        tile.steps(CHANNELS, ROWS),
        |loader| load(loader.thread(), tile, (loader.step() * CHANNELS) as i32, cells.split()),
        |block, step| {
            let channels = (tile.a.shape()[0] - (step * CHANNELS) as i32) as usize;
            let rounds = channels.div_ceil(SLICES).min(CHANNELS / SLICES);
            block.phase_with(&mut sums, |thread, sums| {
                let (owner, slice) = (thread.index() / SLICES, thread.index() % SLICES);
                let (row, quad) = (owner / QUADS, owner % QUADS);
                for round in 0..rounds {
                    let own =
                        cells.part((round * SLICES + slice) * PLANE + quad, ROWS * HALO / 4 + 1);
                    let (a, mut b) = (own.read(thread, ROWS * HALO / 4), Partners::<3>::UNREAD);
                    for v in 0..COLUMNS {
                        add_products(
                            &mut sums[v],
                            a,
                            b.at(v, 1, |k| own.read(thread, row * (HALO / 4) + k)),
                        );
                    }
                }
            })
        },
    );

    block.phase_with(&mut sums, |thread, sums| {
        let (owner, slice) = (thread.index() / SLICES, thread.index() % SLICES);
        for v in 0..COLUMNS {
            cells.write(thread, (v * OWNERS + owner) * PARTIAL_PITCH + slice, sums[v]);
        }
    });
    block.phase(|thread| {
        if thread.index() < COLUMNS * OWNERS {
            store(thread, tile, cells.part(thread.index() * PARTIAL_PITCH, SLICES));
        }
    });
}

/// A thread loads many channels of one pixel, all in flight at once.
#[inline(always)]
fn load<T: Float<Wide = f32>>(
    thread: Thread,
    tile: &VolumeTile<T>,
    first: i32,
    cells: SharedSlice<f32>,
) where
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
    let (first, step) = (first + channel as i32, [Some(1), None, None]);
    let keep = |k: usize, value: T| own.write(thread, k * 4 * PLANE, value.widen());
    if image.has_quads_along(0) {
        let (quads, mut values) = (image.quads_along(0), [[T::zeroed(); 4]; RUN / 4]);
        quads.walk([first / 4, y, x], step, RUN as u8 / 4, |k, place| {
            values[k] = place.read_or_zero()
        });
        (0..RUN).for_each(|k| keep(k, values[k / 4][k % 4]));
    } else {
        image.walk([first, y, x], step, RUN as u8, |k, place| match size_of::<T>() {
            4 => own.split().copy(thread, k * 4 * PLANE, place),
            _ => keep(k, place.read_or_zero()),
        });
    }
}

/// Adds up the slices of one quad of results.
#[inline_all]
fn store<T: Float<Wide = f32>>(thread: Thread, tile: &VolumeTile<T>, partial: SharedSlice<Quad>)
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
        [None, None, None, Some(tile.tiling.spacing[1].get() as i16)],
        4,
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
