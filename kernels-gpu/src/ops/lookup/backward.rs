//! The gradients of the features.
//!
//! The upstream gradient gives a weight to each pair of a pixel and a cell. The gradient of `a` is the
//! product of those weights with the cells' features, and that of the pyramid the product with the pixels'.

use super::areas::{Area, each_area};
use super::tile::{Geometry, PIXELS, Patch, SAMPLES, SIDE, THREADS, Table, Tile, WINDOW};
use super::{Line, blend, rolled, take_digit, unpack};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Grid, InputGrids, Read, SharedSlice, WARP, from_fn};

/// The rows of features in one product.
const TERMS: usize = 16;
/// Those of them whose code is unrolled.
const RUN: usize = 4;
/// The rows of sums. Each warp has 8 of them.
const ROWS: usize = 32;

/// That one block takes.
pub const fn channels<T>() -> usize {
    if size_of::<T>() == 8 { 64 } else { 256 }
}

const fn lines<T>(values: usize) -> usize {
    values * size_of::<T>() / size_of::<Line>()
}

/// Of one term's weights.
const fn weight_lines<T: Float>() -> usize {
    lines::<T::Wide>(ROWS)
}

/// A thread's share of the sums: 8 rows, and every 32nd channel.
type Share<R> = [[R; 8]; 8];

/// A block takes one tile, on all levels.
#[kernel(for T in [f32, f64, f16, bf16], min_blocks = if size_of::<T>() == 8 { 3 } else { 4 })]
pub fn add_gradient_of_a<T: Float>(
    block: &mut Block<THREADS>,
    upstream: InputGrids<T::Wide, 3>,
    pyramid: InputGrids<Line, 2>,
    coords: Input<T::Wide, 4>,
    gradient: InOut<T::Wide, 3>,
    geometry: Geometry,
    features: Shared<Line, { 2 * TERMS * lines::<T>(channels::<T>()) }>,
    weights: Shared<Line, { 2 * TERMS * weight_lines::<T>() }>,
    table: Shared<T::Wide, { PIXELS * WINDOW }>,
    corners: Shared<Quad<u32>, PIXELS>,
) {
    block.keep_loops_rolled();
    let (mut item, [down, across]) = (block.index() as u32, geometry.tiles());
    let part = Channels::take::<T>(&mut item, gradient.shape()[2]);
    let tile = take_digit(&mut item, down * across);
    let (tile, pyramid) = (Tile::new(geometry, coords.at(item), tile), pyramid.at(item));
    let (features, weights) = (features.as_slice(), weights.as_slice());

    let mut sums = block.per_thread([[0.0.into(); 8]; 8]);
    for mut level in 0..geometry.pyramid.levels * geometry.patches() {
        let patch = take_digit(&mut level, geometry.patches());
        let patch = &tile.patch(level, patch);
        block.phase(|thread| spread_upstream(thread, patch, upstream.at(item), table));
        each_area(block, patch, corners, i32::MAX, |block, area| {
            block.pipeline::<2>(
                (area.len as usize).div_ceil(TERMS),
                |loader| {
                    let (thread, half) = (loader.thread(), loader.step() % 2);
                    let (row, index) =
                        (thread.index() / 8, loader.step() * TERMS + thread.index() / 8);
                    part.stage::<T>(thread, features, half, pyramid, area.cell(index as u32));
                    for pixel in [0, 8, 16, 24].map(|first| first + thread.index() % 8) {
                        let weight = weight_of(thread, area, table, pixel, index as u32);
                        weights.split().write(thread, (half * TERMS + row) * ROWS + pixel, weight);
                    }
                },
                |block, step| {
                    block.phase_with(&mut sums, |thread, sums| {
                        part.add_product::<T>(thread, sums, (weights, features), step % 2)
                    })
                },
            );
        });
    }
    block.phase_with(&mut sums, |thread, sums| {
        for (i, sums) in sums.iter().enumerate() {
            let cell = tile.cell(thread.index() / WARP * 8 + i);
            part.add_to::<T>(thread, gradient.at(item), cell, sums);
        }
    });
}

/// A block takes one level, and every `walkers`-th tile. With one walker, the sums have a fixed order.
#[kernel(for T in [f32, f64, f16, bf16], min_blocks = if size_of::<T>() == 8 { 3 } else { 4 })]
pub fn add_gradient_of_pyramid<T: Float>(
    block: &mut Block<THREADS>,
    upstream: InputGrids<T::Wide, 3>,
    a: InputGrids<Line, 2>,
    coords: Input<T::Wide, 4>,
    gradient: InOut<T::Wide, 3>,
    geometry: Geometry,
    walkers: u32,
    features: Shared<Line, { PIXELS * lines::<T>(channels::<T>()) }>,
    weights: Shared<Line, { PIXELS * weight_lines::<T>() }>,
    cells: Shared<i32, ROWS>,
    table: Shared<T::Wide, { PIXELS * WINDOW }>,
    corners: Shared<Quad<u32>, PIXELS>,
) {
    block.keep_loops_rolled();
    let (mut level, [down, across]) = (block.index() as u32, geometry.tiles());
    let part = Channels::take::<T>(&mut level, gradient.shape()[2]);
    let mut next = take_digit(&mut level, walkers);
    let item = take_digit(&mut level, geometry.items);
    let (features, weights, gradient) =
        (features.as_slice(), weights.as_slice(), gradient.at(item));

    while next < down * across {
        let tile = Tile::new(geometry, coords.at(item), next);
        let stage = |loader: Loader<1>| {
            for half in 0..2 {
                let cell = tile.cell(half * TERMS + loader.thread().index() / 8);
                part.stage::<T>(loader.thread(), features, half, a.at(item), cell);
            }
        };
        block.pipeline(1, stage, |_, _| {});
        for patch in 0..geometry.patches() {
            let patch = &tile.patch(level, patch);
            block.phase(|thread| spread_upstream(thread, patch, upstream.at(item), table));
            each_area(block, patch, corners, i32::MAX, |block, area| {
                for step in 0..area.len.div_ceil(ROWS as u32) {
                    block.phase(|thread| {
                        let (row, warp) = (thread.index() % ROWS, thread.index() / ROWS);
                        let index = step * ROWS as u32 + row as u32;
                        for pixel in from_fn::<_, 8>(|i| 8 * warp + i) {
                            let weight = weight_of(thread, area, table, pixel, index);
                            weights.split().write(thread, pixel * ROWS + row, weight);
                        }
                        if warp == 0 {
                            cells.write(thread, row, area.cell(index));
                        }
                    });
                    block.phase(|thread| {
                        let mut sums = [[0.0.into(); 8]; 8];
                        for half in rolled(2) {
                            part.add_product::<T>(thread, &mut sums, (weights, features), half);
                        }
                        for (i, sums) in sums.iter().enumerate() {
                            let cell = cells.read(thread, thread.index() / WARP * 8 + i);
                            part.add_to::<T>(thread, gradient, cell, sums);
                        }
                    });
                }
            });
        }
        next += walkers;
    }
}

#[inline_all]
fn weight_of<R: Real>(thread: Thread, area: &Area, table: Table<R>, pixel: usize, index: u32) -> R {
    let (corner, window) = area.window(thread, pixel, table);
    area.spot(index).within(corner).map_or(0.0.into(), |place| window.read(thread, place))
}

/// Fills `table` with the gradients of the windows' dot products. Each warp takes every fourth column.
#[inline_all]
fn spread_upstream<R: Real>(
    thread: Thread,
    patch: &Patch<R>,
    upstream: Grid<R, 3, Read>,
    table: Table<R>,
) {
    let (pixel, zero) = (thread.index() % PIXELS, R::from(0.0));
    let ([down, across], [y, x]) = (patch.window(pixel).weights, patch.tile.position(pixel));
    let samples = |column: i32| {
        let (mut values, exists) = ([zero; SIDE], (0..patch.samples[1]).contains(&column));
        upstream.walk(
            [patch.channel(column), y, x],
            [Some(1), None, None],
            SAMPLES as u8,
            |row, place| {
                values[row] =
                    place.only_if(exists & ((row as i32) < patch.samples[0])).read_or_zero();
            },
        );
        values
    };
    let mut column = thread.index() / PIXELS;
    while column < SIDE {
        let (own, before, mut above) = (samples(column as i32), samples(column as i32 - 1), zero);
        for row in 0..SIDE {
            let level = blend(across, own[row], before[row]);
            table.write(thread, pixel * WINDOW + row * SIDE + column, blend(down, level, above));
            above = level;
        }
        column += THREADS / PIXELS;
    }
}

/// The channels of one block.
#[derive(Clone, Copy)]
struct Channels {
    first: usize,
    /// Whether any lies in the second half of what a block can take.
    is_wide: bool,
}

#[inline_all]
impl Channels {
    fn take<T>(index: &mut u32, all: usize) -> Self {
        let first =
            take_digit(index, all.div_ceil(channels::<T>()) as u32) as usize * channels::<T>();
        Self { first, is_wide: all - first > channels::<T>() / 2 }
    }

    /// Eight threads copy a `cell` to a row of one `half` of `features`.
    fn stage<T>(
        self,
        thread: Thread,
        features: SharedSlice<Line>,
        half: usize,
        source: Grid<Line, 2, Read>,
        cell: i32,
    ) {
        let (pitch, column) = (lines::<T>(channels::<T>()), thread.index() % 8);
        let first = (half * TERMS + thread.index() / 8) * pitch + column;
        let start = [cell, (lines::<T>(self.first) + column) as i32];
        source.walk(start, [None, Some(8)], (pitch / 8) as u8, |k, place| {
            features.copy(thread, first + 8 * k, place)
        });
    }

    /// For each of the terms in one `half` of both, adds a row of weights times a row of features.
    fn add_product<T: Float>(
        self,
        thread: Thread,
        sums: &mut Share<T::Wide>,
        (weights, features): (SharedSlice<Line>, SharedSlice<Line>),
        half: usize,
    ) {
        let (pitch, own) = (weight_lines::<T>(), lines::<T::Wide>(8));
        let weights = weights
            .part(half * TERMS * pitch + thread.index() / WARP * own, (TERMS - 1) * pitch + own);
        let first = half * TERMS * channels::<T>() + thread.index() % WARP;
        let features = features.split::<T>().part(first, TERMS * channels::<T>() - WARP + 1);
        if self.is_wide {
            add_terms(thread, sums, weights, features, channels::<T>() / WARP)
        } else {
            add_terms(thread, sums, weights, features, channels::<T>() / WARP / 2)
        }
    }

    fn add_to<T: Float>(
        self,
        thread: Thread,
        gradient: InOut<T::Wide, 2>,
        cell: i32,
        sums: &[T::Wide; 8],
    ) {
        // Where the flow is rough, many cells of an area are in no window.
        if cell < 0 || sums.iter().fold(true, |all, &sum| all & (sum == 0.0.into())) {
            return;
        }
        let Some(line) = gradient.at(cell).contiguous() else { unreachable!() };
        let (first, each) = (self.first + thread.index() % WARP, channels::<T>() / WARP / 2);
        for half in 0..2 {
            let start = first + half * each * WARP;
            if let Some(whole) = line.try_window(start, [(each - 1) * WARP + 1]) {
                (0..each)
                    .for_each(|j| _ = whole.atomic_add(thread, j * WARP, sums[half * each + j]));
            } else if start < line.len() {
                for j in 0..each - 1 {
                    if start + j * WARP < line.len() {
                        line.atomic_add(thread, start + j * WARP, sums[half * each + j]);
                    }
                }
            }
        }
    }
}

#[inline_all]
fn add_terms<T: Float>(
    thread: Thread,
    sums: &mut Share<T::Wide>,
    weights: SharedSlice<Line>,
    features: SharedSlice<T>,
    columns: usize,
) {
    let per_line = size_of::<Line>() / size_of::<T::Wide>();
    for run in rolled(TERMS / RUN) {
        for term in from_fn::<_, RUN>(|k| run * RUN + k) {
            let mut row = [0.0.into(); 8];
            for line in 0..8 / per_line {
                let values =
                    unpack::<T::Wide>(weights.read(thread, term * weight_lines::<T>() + line));
                (0..per_line).for_each(|k| row[line * per_line + k] = values[k]);
            }
            for j in 0..columns {
                let feature = features.read(thread, term * channels::<T>() + j * WARP).widen();
                for i in 0..8 {
                    sums[i][j] = row[i].mul_add(feature, sums[i][j]);
                }
            }
        }
    }
}
