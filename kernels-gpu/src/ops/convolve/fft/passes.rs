//! Transforms too long for a block, in passes over `points`, which is (transforms, length).
//!
//! Each pass cuts every transform into 16 shorter ones, until they fit in a block. The first reads the
//! signal. The blocks then filter, and the passes are undone. The last of them writes the output.
//!
//! A signal's `marks` are its own, and then one for each transform that says whether it shrinks.

use super::super::number::RealSum;
use super::super::signal::{Extension, Signal};
use super::block::{Transform, cell_count, threads};
use super::butterfly::{Column, Points, RADIX, STAGES, twist};
use super::fused::{run_of, store_gains};
use super::segments::{Point, SHRINK, Segments, Transformed, scale, screen};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, from_fn};

/// Columns of a block of a pass.
pub const COLUMNS: usize = 128;

/// The transform of a block of the first or last pass, and its first column. The transforms count
/// faster, so that those of interleaved rows run together.
#[inline(always)]
fn outer_place(block: &Block<COLUMNS>, transforms: Divisor) -> (u32, usize) {
    let mut tile = block.index() as u32;
    (transforms.take_digit(&mut tile) as u32, tile as usize * COLUMNS)
}

#[inline(always)]
fn outer_column(index: usize, pitch: usize) -> Column {
    Column { index: index as u32, log2_pitch: pitch.trailing_zeros(), stages: STAGES }
}

#[inline(always)]
fn shrink_mark(segments: Segments, transform: u32) -> u32 {
    1 + segments.first + transform
}

const fn outer_blocks<T: Transformed>() -> usize {
    if size_of::<T::Real>() == 4 { 5 } else { 2 }
}

/// Reads the signal.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>], min_blocks = outer_blocks::<T>())]
pub fn first_pass<T: Transformed>(
    block: &mut Block<COLUMNS>,
    signal: Input<T, 3>,
    points: Output<Point<T>, 2>,
    marks: InOut<u64, 1>,
    extension: Extension,
    fill: T,
    segments: Segments,
    transforms: Divisor,
) {
    block.keep_loops_rolled();
    let (transform, first) = outer_place(block, transforms);
    let place = segments.place(transform, T::SEGMENTS);
    let signal = Signal { line: signal.at(place.group).at(place.row), extension, fill };
    let (points, pitch) = (points.at(transform), points.shape()[1] / RADIX);
    block.phase(|thread| {
        let column = first + thread.index();
        let mut own = segments.load((signal, place), [column, pitch], segments.folds::<T>());
        if screen::<T>(thread, &mut own, marks) & marks.contains(shrink_mark(segments, transform)) {
            marks.atomic_max(thread, shrink_mark(segments, transform), 1);
        }
        scale(&mut own, 1.0 / segments.room);
        if segments.folds::<T>() {
            twist(&mut own, [column as u32, pitch.trailing_zeros()], false);
        }
        outer_column(column, pitch).forward(&mut own);
        (0..RADIX).for_each(|i| points.write(thread, column + i * pitch, own[i]));
    });
}

/// Writes the output.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>], min_blocks = outer_blocks::<T>())]
pub fn last_pass<T: Transformed>(
    block: &mut Block<COLUMNS>,
    points: Input<Point<T>, 2>,
    output: Output<T, 3>,
    marks: InOut<u64, 1>,
    segments: Segments,
    transforms: Divisor,
) {
    let (transform, first) = outer_place(block, transforms);
    let place = segments.place(transform, T::SEGMENTS);
    let (points, pitch) = (points.at(transform), points.shape()[1] / RADIX);
    block.phase(|thread| {
        let column = first + thread.index();
        let is_shrunk = marks.read(thread, shrink_mark(segments, transform)) != 0;
        let mut own = from_fn(|i| points.read(column + i * pitch));
        outer_column(column, pitch).inverse(&mut own);
        if segments.folds::<T>() {
            twist(&mut own, [column as u32, pitch.trailing_zeros()], true);
        }
        let column = ([column, pitch], segments.folds::<T>());
        segments.store(thread, (output, place), column, (own, is_shrunk), marks);
    });
}

/// A pass after the first, on transforms of `16 << log2_pitch` points that lie end to end.
#[kernel(for R in [f32, f64])]
pub fn forward_pass<R: RealSum>(
    block: &mut Block<COLUMNS>,
    points: InOut<Complex<R>, 1>,
    log2_pitch: u32,
) {
    inner_pass(block, points, log2_pitch, false);
}

/// Undoes such a pass.
#[kernel(for R in [f32, f64])]
pub fn inverse_pass<R: RealSum>(
    block: &mut Block<COLUMNS>,
    points: InOut<Complex<R>, 1>,
    log2_pitch: u32,
) {
    inner_pass(block, points, log2_pitch, true);
}

/// Ends the transforms of filters.
#[kernel(for R in [f32, f64], min_blocks = 3)]
pub fn finish_spectrum<R: RealSum>(
    block: &mut Block<{ threads::<R>() }>,
    points: InOut<Complex<R>, 1>,
    stages: u32,
    factor: f32,
    cells: Shared<Complex<R>, { cell_count::<R>() }>,
) {
    const THREADS: usize = threads::<R>();
    let own = run_of(points, block.index() * RADIX * THREADS, RADIX * THREADS);
    let transform = Transform { cells: cells.as_slice(), stages };
    block.phase(|thread| transform.begin(thread, load_run::<_, THREADS>(thread, own)));
    transform
        .forward(block, |thread, gains| store_gains::<_, _, THREADS>(thread, own, gains, factor));
}

/// Ends the transforms of segments, multiplies them by `spectrum`, and starts their inverses.
#[kernel(for R in [f32, f64], min_blocks = 3)]
pub fn filter_runs<R: RealSum>(
    block: &mut Block<{ threads::<R>() }>,
    points: InOut<Complex<R>, 2>,
    spectrum: Input<Complex<R>, 3>,
    marks: Input<u64, 1>,
    stages: u32,
    segments: Segments,
    transforms: Divisor,
    cells: Shared<Complex<R>, { cell_count::<R>() }>,
) {
    const THREADS: usize = threads::<R>();
    // The transforms count faster, so that a part of the spectrum is fetched once.
    let mut run = block.index() as u32;
    let transform = transforms.take_digit(&mut run) as u32;
    let (place, start) = (segments.place(transform, 1), run as usize * RADIX * THREADS);
    let own = run_of(points.at(transform), start, RADIX * THREADS);
    let gains = run_of(spectrum.at(place.group).at(place.row), start, RADIX * THREADS);
    let is_shrunk = marks.read(shrink_mark(segments, transform)) != 0;
    let transform = Transform { cells: cells.as_slice(), stages };
    block.phase(|thread| {
        let mut points = load_run::<_, THREADS>(thread, own);
        scale(&mut points, if is_shrunk { SHRINK } else { 1.0 } * segments.room);
        transform.begin(thread, points);
    });
    transform.filter(
        block,
        (|index| gains.read(index), segments.is_correlation != 0),
        |thread, points| {
            (0..RADIX).for_each(|i| own.write(thread, i * THREADS + thread.index(), points[i]));
        },
    );
}

#[inline(always)]
fn load_run<R: RealSum, const THREADS: usize>(
    thread: Thread,
    run: InOut<Complex<R>, 1>,
) -> Points<R> {
    from_fn(|i| run.read(thread, i * THREADS + thread.index()))
}

#[inline_all]
fn inner_pass<R: RealSum>(
    block: &mut Block<COLUMNS>,
    points: InOut<Complex<R>, 1>,
    log2_pitch: u32,
    is_inverse: bool,
) {
    let pitch = 1usize << (log2_pitch % 32);
    let first_column = (block.index() * COLUMNS) & (pitch - 1);
    let start = (block.index() * COLUMNS - first_column) * RADIX + first_column;
    let points = run_of(points, start, (RADIX - 1) * pitch + COLUMNS);
    block.phase(|thread| {
        let mut own = from_fn(|i| points.read(thread, i * pitch + thread.index()));
        let index = (first_column + thread.index()) as u32;
        let column = Column { index, log2_pitch, stages: STAGES };
        if is_inverse {
            column.inverse(&mut own);
        } else {
            column.forward(&mut own);
        }
        (0..RADIX).for_each(|i| points.write(thread, i * pitch + thread.index(), own[i]));
    });
}
