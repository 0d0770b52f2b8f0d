//! Transforms that fit in a block, so that the signal is read once and the output written once.

use super::block::{Transform, cell_count, threads};
use super::butterfly::{Points, RADIX, STAGES};
use super::segments::{Segments, Transformed, pack};
use crate::float::Wide;
use crate::ops::convolve::number::Real;
use crate::ops::convolve::signal::{Extension, Signal};
use crate::ops::divisor::Divisor;
use crate::view::access::{Access, Writable};
use crate::{Block, Complex, Element, InOut, Input, Output, Shared, Thread, View, kernel};
use core::array::from_fn;

/// The `len` points from `start` of an array that the host made, and that is therefore contiguous.
#[inline(always)]
pub(super) fn run_of<T: Element, A: Access>(
    line: View<T, 1, A>,
    start: usize,
    len: usize,
) -> View<T, 1, A> {
    line.window(start, [len]).contiguous().expect("points are adjacent")
}

/// Stores a thread's part of a spectrum, divided by the length of the transform.
#[inline(always)]
pub(super) fn store_gains<R: Real, A: Writable, const THREADS: usize>(
    thread: Thread,
    gains: View<Complex<R>, 1, A>,
    points: Points<R>,
    scale: R,
) {
    for (i, point) in points.into_iter().enumerate() {
        let gain = Complex::new(point.re * scale, point.im * scale);
        gains.write(thread, i * THREADS + thread.index(), gain);
    }
}

macro_rules! fused_kernels {
    ($($spectrum:ident, $filter:ident: $stored:ty, $real:ty;)*) => {$(
        /// A block for each row of `filter`.
        #[kernel(min_blocks = 3)]
        pub fn $spectrum(
            block: &mut Block<{ threads::<$real>() }>,
            filter: Input<$stored, 3>,
            spectrum: Output<Complex<$real>, 3>,
            mark: InOut<u64, 1>,
            rows: Divisor,
            cells: Shared<Complex<$real>, { cell_count::<$real>() }>,
        ) {
            let transform = Transform { cells: cells.span(), stages: STAGES };
            transform_filter(block, transform, (filter, spectrum, mark), rows);
        }

        /// A block for each transform.
        #[kernel(min_blocks = 3)]
        pub fn $filter(
            block: &mut Block<{ threads::<$real>() }>,
            signal: Input<$stored, 3>,
            spectrum: Input<Complex<$real>, 3>,
            output: Output<$stored, 3>,
            mark: InOut<u64, 1>,
            extension: Extension,
            fill: $stored,
            segments: Segments,
            cells: Shared<Complex<$real>, { cell_count::<$real>() }>,
        ) {
            let transform = Transform { cells: cells.span(), stages: STAGES };
            let arrays = (signal, spectrum, output, mark);
            filter_segments(block, transform, arrays, (extension, fill, segments));
        }
    )*};
}

fused_kernels! {
    spectrum_f32, fused_f32: f32, f32;
    spectrum_f64, fused_f64: f64, f64;
    spectrum_c32, fused_c32: Complex<f32>, f32;
    spectrum_c64, fused_c64: Complex<f64>, f64;
}

type Point<T> = Complex<<T as Transformed>::Real>;

#[inline(always)]
fn transform_filter<T: Transformed, const THREADS: usize>(
    block: &mut Block<THREADS>,
    transform: Transform<T::Real, THREADS>,
    (filter, spectrum, mark): (Input<T, 3>, Output<Point<T>, 3>, InOut<u64, 1>),
    rows: Divisor,
) {
    let (mut group, len) = (block.index() as u32, RADIX * THREADS);
    let row = rows.take_digit(&mut group);
    let (taps, gains) = (filter.at(group).at(row), run_of(spectrum.at(group).at(row), 0, len));
    let scale = T::Real::nearest(1.0 / len as f64);
    transform.forward(
        block,
        #[inline(always)]
        |thread| {
            let own = from_fn(|i| taps.read_or_zero(i * THREADS + thread.index()));
            pack(thread, [own, [T::zeroed(); RADIX]], mark)
        },
        #[inline(always)]
        |thread, points| store_gains::<_, _, THREADS>(thread, gains, points, scale),
    );
}

type Arrays<'k, T> = (Input<'k, T, 3>, Input<'k, Point<T>, 3>, Output<'k, T, 3>, InOut<'k, u64, 1>);

#[inline(always)]
fn filter_segments<T: Transformed, const THREADS: usize>(
    block: &mut Block<THREADS>,
    transform: Transform<T::Real, THREADS>,
    (signal, spectrum, output, mark): Arrays<T>,
    (extension, fill, segments): (Extension, T, Segments),
) {
    block.keep_loops_rolled();
    let place = segments.place(block.index() as u32, T::SEGMENTS);
    let signal = Signal { line: signal.at(place.group).at(place.row), extension, fill };
    let gains = run_of(spectrum.at(place.group).at(place.row), 0, RADIX * THREADS);
    transform.filter(
        block,
        #[inline(always)]
        |thread| segments.load(thread, (signal, place), [thread.index(), THREADS], mark),
        (|index| gains.read(index), segments.is_correlation != 0),
        #[inline(always)]
        |thread, points| {
            segments.store(thread, (output, place), [thread.index(), THREADS], points, mark);
        },
    );
}
