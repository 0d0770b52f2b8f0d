//! Transforms too long for a block, in passes over `points`, which is (transforms, length).
//!
//! Each pass cuts every transform into 16 shorter ones, until they fit in a block. The first reads the
//! signal. The blocks then filter, and the passes are undone. The last of them writes the output.

use super::block::{Transform, cell_count, threads};
use super::butterfly::{Column, Points, RADIX, STAGES};
use super::fused::{run_of, store_gains};
use super::segments::{Segments, Transformed};
use crate::ops::convolve::number::Real;
use crate::ops::convolve::signal::{Extension, Signal};
use crate::ops::divisor::Divisor;
use crate::{Block, Complex, InOut, Input, Output, Shared, Thread, kernel};
use core::array::from_fn;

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

macro_rules! outer_kernels {
    ($($spread:ident, $gather:ident: $stored:ty, $real:ty, $min_blocks:literal;)*) => {$(
        /// The first pass.
        #[kernel(min_blocks = $min_blocks)]
        pub fn $spread(
            block: &mut Block<COLUMNS>,
            signal: Input<$stored, 3>,
            points: Output<Complex<$real>, 2>,
            mark: InOut<u64, 1>,
            extension: Extension,
            fill: $stored,
            segments: Segments,
            transforms: Divisor,
        ) {
            block.keep_loops_rolled();
            let (transform, first) = outer_place(block, transforms);
            let place = segments.place(transform, <$stored>::SEGMENTS);
            let signal = Signal { line: signal.at(place.group).at(place.row), extension, fill };
            let (points, pitch) = (points.at(transform), points.shape()[1] / RADIX);
            block.phase(
                #[inline(always)]
                |thread| {
                    let column = first + thread.index();
                    let mut own = segments.load(thread, (signal, place), [column, pitch], mark);
                    outer_column(column, pitch).forward(&mut own);
                    (0..RADIX).for_each(|i| points.write(thread, column + i * pitch, own[i]));
                },
            );
        }

        /// The last pass.
        #[kernel(min_blocks = $min_blocks)]
        pub fn $gather(
            block: &mut Block<COLUMNS>,
            points: Input<Complex<$real>, 2>,
            output: Output<$stored, 3>,
            mark: InOut<u64, 1>,
            segments: Segments,
            transforms: Divisor,
        ) {
            let (transform, first) = outer_place(block, transforms);
            let place = segments.place(transform, <$stored>::SEGMENTS);
            let (points, pitch) = (points.at(transform), points.shape()[1] / RADIX);
            block.phase(
                #[inline(always)]
                |thread| {
                    let column = first + thread.index();
                    let mut own = from_fn(|i| points.read(column + i * pitch));
                    outer_column(column, pitch).inverse(&mut own);
                    segments.store(thread, (output, place), [column, pitch], own, mark);
                },
            );
        }
    )*};
}

outer_kernels! {
    spread_f32, gather_f32: f32, f32, 5;
    spread_f64, gather_f64: f64, f64, 2;
    spread_c32, gather_c32: Complex<f32>, f32, 5;
    spread_c64, gather_c64: Complex<f64>, f64, 2;
}

macro_rules! inner_kernels {
    ($($forward:ident, $inverse:ident, $spectrum:ident, $filter:ident: $real:ty;)*) => {$(
        /// A pass after the first, on transforms of `16 << log2_pitch` points that lie end to end.
        #[kernel]
        pub fn $forward(block: &mut Block<COLUMNS>, points: InOut<Complex<$real>, 1>, log2_pitch: u32) {
            inner_pass(block, points, log2_pitch, false);
        }

        /// Undoes such a pass.
        #[kernel]
        pub fn $inverse(block: &mut Block<COLUMNS>, points: InOut<Complex<$real>, 1>, log2_pitch: u32) {
            inner_pass(block, points, log2_pitch, true);
        }

        /// Ends the transforms of filters.
        #[kernel(min_blocks = 3)]
        pub fn $spectrum(
            block: &mut Block<{ threads::<$real>() }>,
            points: InOut<Complex<$real>, 1>,
            stages: u32,
            scale: $real,
            cells: Shared<Complex<$real>, { cell_count::<$real>() }>,
        ) {
            const THREADS: usize = threads::<$real>();
            let own = run_of(points, block.index() * RADIX * THREADS, RADIX * THREADS);
            Transform { cells: cells.span(), stages }.forward(
                block,
                #[inline(always)]
                |thread| load_run::<_, THREADS>(thread, own),
                #[inline(always)]
                |thread, gains| store_gains::<_, _, THREADS>(thread, own, gains, scale),
            );
        }

        /// Ends the transforms of segments, multiplies them by `spectrum`, and starts their inverses.
        #[kernel(min_blocks = 3)]
        pub fn $filter(
            block: &mut Block<{ threads::<$real>() }>,
            points: InOut<Complex<$real>, 2>,
            spectrum: Input<Complex<$real>, 3>,
            stages: u32,
            segments: Segments,
            transforms: Divisor,
            cells: Shared<Complex<$real>, { cell_count::<$real>() }>,
        ) {
            const THREADS: usize = threads::<$real>();
            // The transforms count faster, so that a part of the spectrum is fetched once.
            let mut run = block.index() as u32;
            let transform = transforms.take_digit(&mut run) as u32;
            let (place, start) = (segments.place(transform, 1), run as usize * RADIX * THREADS);
            let own = run_of(points.at(transform), start, RADIX * THREADS);
            let gains = run_of(spectrum.at(place.group).at(place.row), start, RADIX * THREADS);
            Transform { cells: cells.span(), stages }.filter(
                block,
                #[inline(always)]
                |thread| load_run::<_, THREADS>(thread, own),
                (|index| gains.read(index), segments.is_correlation != 0),
                #[inline(always)]
                |thread, points| {
                    (0..RADIX).for_each(|i| own.write(thread, i * THREADS + thread.index(), points[i]));
                },
            );
        }
    )*};
}

inner_kernels! {
    forward_pass_f32, inverse_pass_f32, finish_spectrum_f32, filter_runs_f32: f32;
    forward_pass_f64, inverse_pass_f64, finish_spectrum_f64, filter_runs_f64: f64;
}

#[inline(always)]
fn load_run<R: Real, const THREADS: usize>(thread: Thread, run: InOut<Complex<R>, 1>) -> Points<R> {
    from_fn(|i| run.read(thread, i * THREADS + thread.index()))
}

#[inline(always)]
fn inner_pass<R: Real>(
    block: &mut Block<COLUMNS>,
    points: InOut<Complex<R>, 1>,
    log2_pitch: u32,
    is_inverse: bool,
) {
    let pitch = 1usize << (log2_pitch % 32);
    let first_column = (block.index() * COLUMNS) & (pitch - 1);
    let start = (block.index() * COLUMNS - first_column) * RADIX + first_column;
    let points = run_of(points, start, (RADIX - 1) * pitch + COLUMNS);
    block.phase(
        #[inline(always)]
        |thread| {
            let mut own = from_fn(|i| points.read(thread, i * pitch + thread.index()));
            let index = (first_column + thread.index()) as u32;
            let column = Column { index, log2_pitch, stages: STAGES };
            if is_inverse {
                column.inverse(&mut own);
            } else {
                column.forward(&mut own);
            }
            (0..RADIX).for_each(|i| points.write(thread, i * pitch + thread.index(), own[i]));
        },
    );
}
