//! The lookup itself. A block takes one patch of one tile.

use super::areas::{Area, Corners, Spot, each_area};
use super::scattered::multiply_each;
use super::tile::{Geometry, PIXELS, Patch, SAMPLES, SIDE, THREADS, Table, Tile, WINDOW};
use super::{Line, blend, rolled, take_digit, unpack};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{
    Grid, InputGrids, OutputGrids, Read, SharedMatrix, SharedSlice, SumBlock, WARP, from_fn,
};

/// Cells are multiplied in groups of this many.
const GROUP: usize = 32;
/// The most groups that one pass over the channels takes.
const GROUPS: usize = 6;
/// Of each cell in one step.
const LINES: usize = 4;
const PITCH: usize = LINES + 1;
/// A stage holds the tile's pixels, and then the pass's cells.
const STAGE: usize = (PIXELS + GROUPS * GROUP) * PITCH;

/// With multiply-adds.
#[kernel(for T in [f32, f64, bf16], min_blocks = if size_of::<T>() == 4 { 4 } else { 2 })]
pub fn look_up<T: Float>(
    block: &mut Block<THREADS>,
    a: InputGrids<Line, 1>,
    pyramid: InputGrids<Line, 1>,
    coords: Input<T::Wide, 4>,
    out: OutputGrids<T::Wide, 3>,
    geometry: Geometry,
    stages: Shared<Line, { 2 * STAGE }>,
    dots: Shared<T::Wide, { PIXELS * WINDOW }>,
    corners: Shared<Quad<u32>, PIXELS>,
) {
    let shared = (stages.as_slice(), dots, corners);
    // Each number of groups gets a loop of its own, with no test in it.
    with_passes::<T>(block, [a, pyramid], (coords, out), geometry, shared, |block, pass| {
        match (pass.groups, size_of::<T>()) {
            (..=2, 4) => multiply::<T, 2>(block, pass),
            (3, 4) => multiply::<T, 3>(block, pass),
            (4, 4) => multiply::<T, 4>(block, pass),
            (5, 4) => multiply::<T, 5>(block, pass),
            _ => multiply::<T, GROUPS>(block, pass),
        }
    });
}

/// A thread sums 8 pixels for one cell of each group.
#[inline_all]
fn multiply<T: Float, const COUNT: usize>(block: &mut Block<THREADS>, pass: &Pass<T::Wide>) {
    // Shared memory serves a warp twice as fast where pairs of lanes, 1 or 2 apart, read the same line.
    let first_pixel = |thread: usize| (thread >> 1 & 1) | (thread >> 3 & 2);
    let first_cell = |thread: usize| (thread & 1) | (thread >> 1 & 6) | (thread / WARP * 8);
    let mut sums = block.per_thread([[T::Wide::from(0.0); 8]; COUNT]);
    pass.each_step::<COUNT>(block, |block, stage| {
        block.phase_with(&mut sums, |thread, sums| {
            let [pixels, cells] =
                [first_pixel(thread.index()), PIXELS + first_cell(thread.index())];
            for line in rolled(LINES) {
                let a: [_; 8] =
                    from_fn(|i| unpack(stage.read(thread, (pixels + 4 * i) * PITCH + line)));
                for group in 0..COUNT {
                    let cell = unpack(stage.read(thread, (cells + group * GROUP) * PITCH + line));
                    add_products::<T>(&mut sums[group], &a, cell);
                }
            }
        })
    });
    block.phase_with(&mut sums, |thread, sums| {
        let spots = pass.spots::<COUNT>(first_cell(thread.index()));
        for i in 0..8 {
            pass.keep(thread, first_pixel(thread.index()) + 4 * i, &spots, |group| sums[group][i]);
        }
    });
}

#[inline_all]
fn add_products<T: Float>(sums: &mut [T::Wide; 8], pixels: &[[T; 8]; 8], cell: [T; 8]) {
    for channel in 0..size_of::<Line>() / size_of::<T>() {
        for i in 0..8 {
            sums[i] = pixels[i][channel].widen().mul_add(cell[channel].widen(), sums[i]);
        }
    }
}

/// On tensor cores.
#[kernel(for T in [f16, bf16], min_blocks = 4)]
pub fn look_up_half<T: Half>(
    block: &mut Block<THREADS>,
    a: InputGrids<Line, 1>,
    pyramid: InputGrids<Line, 1>,
    coords: Input<f32, 4>,
    out: OutputGrids<f32, 3>,
    geometry: Geometry,
    stages: Shared<Line, { 2 * STAGE }>,
    dots: Shared<f32, { PIXELS * WINDOW }>,
    corners: Shared<Quad<u32>, PIXELS>,
) {
    let shared = (stages.as_slice(), dots, corners);
    with_passes::<T>(
        block,
        [a, pyramid],
        (coords, out),
        geometry,
        shared,
        |block, pass| match pass.groups {
            ..=4 => multiply_half::<T, 4>(block, pass),
            _ => multiply_half::<T, GROUPS>(block, pass),
        },
    );
}

/// A warp sums all the pixels for 8 cells of each group.
#[inline_all]
fn multiply_half<T: Half, const COUNT: usize>(block: &mut Block<THREADS>, pass: &Pass<f32>) {
    let mut sums = block.per_warp([[SumBlock::ZERO; 2]; COUNT]);
    pass.each_step::<COUNT>(block, |block, stage| {
        block.warp_phase(&mut sums, |warp, sums| {
            let rows = SharedMatrix::<T>::new(stage, PITCH as u16);
            for term in [0, 16] {
                let a = [rows.left(warp, [0, term]), rows.left(warp, [16, term])];
                for group in 0..COUNT {
                    let first = PIXELS + group * GROUP + 8 * warp.index();
                    let cells = rows.transposed().right(warp, [term, first]);
                    sums[group][0].add_product(warp, &a[0], &cells);
                    sums[group][1].add_product(warp, &a[1], &cells);
                }
            }
        })
    });
    block.warp_phase(&mut sums, |warp, sums| {
        warp.each_thread(|thread| {
            for (k, [row, column]) in SumBlock::positions(thread).into_iter().enumerate() {
                let spots = pass.spots::<COUNT>(thread.index() / WARP * 8 + column);
                for half in 0..2 {
                    let sum = |group: usize| sums[group][half].own(thread)[k];
                    pass.keep(thread, 16 * half + row, &spots, sum);
                }
            }
        })
    });
}

/// Some groups of an area's cells, to be multiplied with the tile's pixels.
struct Pass<'a, 'k, R> {
    features: [Grid<'k, Line, 1, Read>; 2],
    /// Of each cell.
    lines: i32,
    tile: &'a Tile<'k, R>,
    area: &'a Area<'k>,
    first: u32,
    groups: usize,
    stages: SharedSlice<'k, Line>,
    dots: Table<'k, R>,
}

#[inline_all]
impl<'k, R: Real> Pass<'_, 'k, R> {
    /// The number in the area of one cell of a group. It is past the last one beyond this pass.
    fn index(&self, group: usize, cell: usize) -> u32 {
        if group < self.groups { self.first + (group * GROUP + cell) as u32 } else { self.area.len }
    }

    /// Stages the channels a few at a time.
    fn each_step<const COUNT: usize>(
        &self,
        block: &mut Block<THREADS>,
        mut multiply: impl FnMut(&mut Block<THREADS>, SharedSlice<'k, Line>),
    ) {
        let ([a, pyramid], stage) =
            (self.features, |step| self.stages.part(step % 2 * STAGE, STAGE));
        // A sum of it and any line is still negative.
        const NOWHERE: i32 = i32::MIN / 2;
        let start = |cell: i32| if cell < 0 { NOWHERE } else { cell * self.lines };
        let starts = block.per_thread_from(|index| {
            let cells = from_fn(|group| start(self.area.cell(self.index(group, index / LINES))));
            (start(self.tile.cell(index / LINES)), cells as [_; COUNT])
        });
        block.pipeline::<2>(
            (self.lines as usize).div_ceil(LINES),
            |loader| {
                let (thread, stage) = (loader.thread(), stage(loader.step()));
                let (row, column) = (thread.index() / LINES, thread.index() % LINES);
                let ((pixel, cells), line) =
                    (starts.own(thread), (loader.step() * LINES + column) as i32);
                let line = if line < self.lines { line } else { NOWHERE };
                stage.copy(thread, row * PITCH + column, a.place([pixel + line]));
                for group in 0..COUNT {
                    let index = (PIXELS + group * GROUP + row) * PITCH + column;
                    stage.copy(thread, index, pyramid.place([cells[group] + line]));
                }
            },
            |block, step| multiply(block, stage(step)),
        );
    }

    /// Of one cell of each group.
    fn spots<const COUNT: usize>(&self, cell: usize) -> [Spot; COUNT] {
        from_fn(|group| self.area.spot(self.index(group, cell)))
    }

    /// Puts a pixel's dot products into its window, where they belong there.
    fn keep<const COUNT: usize>(
        &self,
        thread: Thread,
        pixel: usize,
        spots: &[Spot; COUNT],
        sum: impl Fn(usize) -> R,
    ) {
        let (corner, window) = self.area.window(thread, pixel, self.dots);
        for group in 0..COUNT {
            if let Some(place) = spots[group].within(corner) {
                window.write(thread, place, sum(group));
            }
        }
    }
}

/// A whole block's work, but for the products, which `multiply` keeps.
#[inline_all]
fn with_passes<'k, T: Float>(
    block: &mut Block<THREADS>,
    [a, pyramid]: [InputGrids<'k, Line, 1>; 2],
    (coords, out): (Input<'k, T::Wide, 4>, OutputGrids<T::Wide, 3>),
    geometry: Geometry,
    (stages, dots, corners): (SharedSlice<'k, Line>, Table<'k, T::Wide>, Corners<'k>),
    mut multiply: impl FnMut(&mut Block<THREADS>, &Pass<'_, 'k, T::Wide>),
) {
    block.keep_loops_rolled();
    // The first level's blocks take longest, so they start first.
    let (mut level, [down, across]) = (block.index() as u32, geometry.tiles());
    let patch = take_digit(&mut level, geometry.patches());
    let tile = take_digit(&mut level, down * across);
    let item = take_digit(&mut level, geometry.items);
    let tile = &Tile::new(geometry, coords.at(item), tile);
    let (patch, features) = (&tile.patch(level, patch), [a.at(item), pyramid.at(item)]);

    block.phase(|thread| {
        for i in 0..(PIXELS * WINDOW).div_ceil(THREADS) {
            let index = i * THREADS + thread.index();
            if index < PIXELS * WINDOW {
                dots.write(thread, index, 0.0.into());
            }
        }
    });
    // Measured: the cells of an area that cost as much as one row of every window does alone.
    let limit = patch.window_shape()[0] * if size_of::<T>() == 2 { 128 } else { 56 };
    let is_done = each_area(block, patch, corners, limit, |block, area| {
        let (mut done, all) = (0, area.len.div_ceil(GROUP as u32));
        let each = all.div_ceil(all.div_ceil(GROUPS as u32));
        while done < all {
            let (first, groups) = (done * GROUP as u32, each.min(all - done) as usize);
            multiply(
                block,
                &Pass { features, lines: geometry.lines, tile, area, first, groups, stages, dots },
            );
            done += each;
        }
    });
    if !is_done {
        multiply_each::<T>(block, patch, (features, geometry.lines), stages.split(), dots);
    }
    block.phase(|thread| write_samples(thread, patch, dots, out, item));
}

/// Each warp takes every fourth column of the samples.
#[inline_all]
fn write_samples<R: Real>(
    thread: Thread,
    patch: &Patch<R>,
    dots: Table<R>,
    out: OutputGrids<R, 3>,
    item: u32,
) {
    // Otherwise the weights would be computed at the start, and held in registers.
    let pixel = tuning::opaque(thread.index() as u32) as usize % PIXELS;
    let ([down, across], [y, x]) = (patch.window(pixel).weights, patch.tile.position(pixel));
    let mut column = thread.index() / PIXELS;
    while (column as i32) < patch.samples[1] {
        let own = dots.window::<{ SAMPLES * SIDE + 2 }>(pixel * WINDOW + column);
        let rows: [R; SIDE] = from_fn(|row| {
            blend(across, own.read(thread, row * SIDE), own.read(thread, row * SIDE + 1))
        });
        let start = [patch.channel(column as i32), y, x];
        out.at(item).walk(start, [Some(1), None, None], SAMPLES as u8, |row, place| {
            let value = blend(down, rows[row], rows[row + 1]);
            place.only_if((row as i32) < patch.samples[0]).write_clipped(thread, value);
        });
        column += THREADS / PIXELS;
    }
}
