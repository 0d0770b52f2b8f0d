//! The direct method in tiles of two axes.
//!
//! The threads of a warp take neighbouring columns, so loads and stores coalesce at any alignment, and a tap's
//! neighbour may lie several channels on. In `f32`, each thread slides its run of outputs down each column of
//! the filter. Sums in `f64` take their taps one by one, in [SciPy's order](super::ordered).

use super::super::number::{Sum, add_products};
use super::ordered::paired_sums;
use super::pixel::{Pixel, WeightOf};
use super::staging::{LINE_QUADS, PLANE_WORDS, Staged};
use super::tiling::{BAND, Chunk, MAX_TAPS, THREADS, Tiling, max_cells, run_len};
use super::window::{Outer, Terms};
use bytemuck::Zeroable;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{InputGrids, OutputGrids, opaque};

/// A block for each tile of each group of planes. `signal` has its columns before its rows.
#[kernel(for T in [f32, f64, u8, u16], min_blocks = 4)]
pub fn filter_tiles<T: Pixel>(
    block: &mut Block<THREADS>,
    signal: InputGrids<T, 2>,
    filter: Input<T::Weight, 3>,
    output: OutputGrids<T, 2>,
    outer: Outer,
    tiling: Tiling,
    terms: Terms,
    fill: T::Weight,
    cells: Shared<T::Weight, { max_cells::<WeightOf<T>>() }>,
    taps: Shared<T::Weight, MAX_TAPS>,
    lines: Shared<Quad<i32>, LINE_QUADS>,
    planes: Shared<i64, PLANE_WORDS>,
) {
    let tile = tiling.tile_of(block.index() as u32, outer.items);
    let (cells, taps, lines) = (cells.as_slice(), taps.as_slice(), lines.as_slice());
    let (outer, tiling) = (&outer, &tiling);
    let staged =
        Staged { signal, filter, outer, tiling, terms, fill, tile, cells, taps, lines, planes };
    filter_tile::<_, { run_len::<WeightOf<T>>() }>(block, &staged, output);
}

#[inline_all]
fn filter_tile<T: Pixel, const RUN: usize>(
    block: &mut Block<THREADS>,
    staged: &Staged<T>,
    output: OutputGrids<T, 2>,
) {
    block.keep_loops_rolled();
    let (Staged { tiling, tile, cells, terms, .. }, is_single) =
        (staged, size_of::<T::Weight>() == 4);
    let (mut sums, mut slides, mut step) =
        (block.per_thread([T::Weight::zeroed(); RUN]), is_single, opaque(0));
    loop {
        let chunk = &tiling.chunk_of(step, staged.filter.shape());
        block.phase(|thread| staged.write_tables(thread, chunk, step == 0));
        block.pipeline::<1>(
            1,
            |loader| {
                if (step == 0) & (tiling.ahead[0] | tiling.ahead[1] != 0) {
                    staged.prefetch::<RUN>(loader.thread());
                }
                staged.load(loader.thread(), chunk);
            },
            |block, _| {
                block.phase_with(&mut sums, |thread, sums| {
                    // Spare threads repeat the last plane, as a branch around the slide would slow it.
                    let [plane, row, column] = tiling.computed_by::<RUN>(thread);
                    let mut is_redone = false;
                    if slides {
                        slide_columns(
                            thread,
                            staged,
                            chunk,
                            [plane.min(tile.planes - 1), row, column],
                            sums,
                        );
                        is_redone = tiling.steps == 1 && is_doubtful(thread, staged, sums);
                    }
                    if (is_redone | !slides) & (plane < tile.planes) {
                        if is_redone {
                            *sums = [T::Weight::zeroed(); RUN];
                        }
                        add_terms(thread, staged, chunk, [plane, row, column], sums);
                    }
                })
            },
        );
        step += 1;
        if step < tiling.steps {
            continue;
        }
        let may_restart = slides & (tiling.steps > 1);
        if !may_restart || !block.any(|thread| is_doubtful(thread, staged, sums.own(thread))) {
            break;
        }
        (sums, slides, step) = (block.per_thread([T::Weight::zeroed(); RUN]), false, 0);
    }

    let is_along_rows = is_single & (tiling.is_along_rows != 0);
    if is_along_rows {
        block.phase_with(&mut sums, |thread, sums| {
            let place @ [plane, ..] = tiling.computed_by::<RUN>(thread);
            if plane < tile.planes {
                cells.write_stepped(thread, tiling.cell(place), 1, *sums);
            }
        });
    }
    block.phase_with(&mut sums, |thread, sums| {
        let [plane, run, column] = tiling.storing.of(thread.index() as u32);
        if plane >= tile.planes {
            return;
        }
        let (row, mut sums) = (run * RUN as u32, *sums);
        if is_along_rows {
            sums = cells.read_stepped(thread, tiling.cell([plane, row, column]), tiling.pitches[1]);
        }
        if !is_single && terms.divisor != 1.0 {
            (0..RUN).for_each(|i| sums[i] /= T::Weight::nearest(terms.divisor));
        }
        let first = [tile.corner[0] + row as i32, tile.corner[1] + column as i32];
        let image = output.at(staged.output_item(thread, plane) as u32);
        image.walk(first, [Some(1), None], RUN as u8, |i, place| {
            place.write_clipped(thread, T::from_weight(sums[i]))
        });
    });
}

/// Sliding multiplies every sample with every tap, so a NaN may not belong.
#[inline_all]
fn is_doubtful<T: Pixel>(thread: Thread, staged: &Staged<T>, sums: &[T::Weight]) -> bool {
    staged.is_irregular(thread) && sums.iter().any(|sum| sum.has_nan())
}

#[inline_all]
fn slide_columns<T: Pixel, const RUN: usize>(
    thread: Thread,
    staged: &Staged<T>,
    chunk: &Chunk,
    place: [u32; 3],
    sums: &mut [T::Weight; RUN],
) {
    let (tiling, [height, width]) = (staged.tiling, chunk.len);
    let (count, lines) = if tiling.is_along_rows != 0 { (width, 1) } else { (height, width) };
    // With no branch among a band's taps, the driver's compiler orders them so that few registers' banks conflict.
    let (mut first, mut own) = (0, *sums);
    while first < count {
        let (band, own) = ([tiling.cell(place) + first, first, lines], &mut own);
        match count - first {
            1 => slide_band(thread, staged, 1, band, own),
            2 => slide_band(thread, staged, 2, band, own),
            3 => slide_band(thread, staged, 3, band, own),
            4 => slide_band(thread, staged, 4, band, own),
            5 => slide_band(thread, staged, 5, band, own),
            6 => slide_band(thread, staged, 6, band, own),
            7 => slide_band(thread, staged, 7, band, own),
            8 => slide_band(thread, staged, 8, band, own),
            _ => slide_band(thread, staged, BAND, band, own),
        }
        first += BAND;
    }
    *sums = own;
}

/// Adds `count` taps of each of the chunk's `lines`.
#[inline_all]
fn slide_band<T: Pixel, const RUN: usize>(
    thread: Thread,
    staged: &Staged<T>,
    count: u32,
    [mut cell, mut tap, lines]: [u32; 3],
    sums: &mut [T::Weight; RUN],
) {
    let tiling = staged.tiling;
    for _ in 0..lines {
        let taps = staged.taps.part(tap, count as usize);
        staged.cells.slide(thread, (cell, count), |i, samples| {
            add_products(sums, samples, taps.read(thread, i))
        });
        cell += tiling.channels.get() * tiling.pitches[2];
        tap += tiling.chunk[0].get();
    }
}

/// Adds only what are terms: in `f32` in the order of sliding, and otherwise in row-major order.
#[inline_all]
fn add_terms<T: Pixel, const RUN: usize>(
    thread: Thread,
    staged: &Staged<T>,
    chunk: &Chunk,
    place: [u32; 3],
    sums: &mut [T::Weight; RUN],
) {
    let (tiling, [height, width], is_single) =
        (staged.tiling, chunk.len, size_of::<T::Weight>() == 4);
    if !is_single && staged.terms.is_paired != 0 {
        let (first, step) = (
            tiling.cell(place),
            if height > 1 { 1 } else { tiling.channels.get() * tiling.pitches[2] },
        );
        *sums = paired_sums(
            height * width,
            |tap| staged.taps.read(thread, tap),
            |tap| staged.cells.read_stepped(thread, first + tap * step, 1),
        );
        return;
    }
    // With the body of these loops in a function of its own, the kernel takes 120 registers for 95.
    let (mut own, band) = (*sums, if is_single { BAND } else { 1 });
    for top in (0..height.div_ceil(band)).map(|index| index * band) {
        for column in 0..width {
            for row in top..top + (height - top).clamp(1, band) {
                let tap = staged.taps.read(thread, column * tiling.chunk[0].get() + row);
                if staged.terms.is_gap(tap) {
                    continue;
                }
                let first @ [plane, row, column] =
                    [place[0], place[1] + row, place[2] + column * tiling.channels.get()];
                let (values, before) =
                    (staged.cells.read_stepped::<RUN>(thread, tiling.cell(first), 1), own);
                for i in 0..RUN {
                    own[i] = if is_single {
                        own[i].plus_product(values[i], tap)
                    } else {
                        own[i] + values[i] * tap
                    };
                }
                if staged.must_skip_padding(tap) {
                    let (across, mut padding) = (tiling.is_along_rows, 0u32);
                    for i in 0..opaque(RUN as u32) {
                        let place = [plane, row + i * (1 - across), column + i * across];
                        padding |= u32::from(staged.is_padding(thread, place)) << i;
                    }
                    (0..RUN).for_each(|i| {
                        own[i] = if padding >> i & 1 == 1 { before[i] } else { own[i] }
                    });
                }
            }
        }
    }
    *sums = own;
}
