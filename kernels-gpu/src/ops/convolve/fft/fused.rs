//! Transforms that fit in a block, so that the signal is read once and the output written once.

use super::super::number::RealSum;
use super::super::signal::{Extension, Signal};
use super::block::{Transform, cell_count, threads};
use super::butterfly::{Points, RADIX, STAGES};
use super::segments::{Point, RealOf, SHRINK, Segments, Transformed, scale, screen};
use bytemuck::Zeroable;
use inbounds_kernels::View;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Access, Divisor, Writable, from_fn};

/// The `len` points from `start` of an array that the host made, and that is therefore contiguous.
#[inline(always)]
pub(super) fn run_of<T: Element, A: Access>(
    line: View<T, 1, A>,
    start: usize,
    len: usize,
) -> View<T, 1, A> {
    line.window(start, [len]).contiguous().expect("points are adjacent")
}

/// Stores a thread's part of a spectrum, times `factor`.
#[inline(always)]
pub(super) fn store_gains<R: RealSum, A: Writable, const THREADS: usize>(
    thread: Thread,
    gains: View<Complex<R>, 1, A>,
    mut points: Points<R>,
    factor: f32,
) {
    scale(&mut points, factor);
    (0..RADIX).for_each(|i| gains.write(thread, i * THREADS + thread.index(), points[i]));
}

/// A block for each row of `filter`. The gains are divided by their number.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>], min_blocks = 3)]
pub fn fused_spectrum<T: Transformed>(
    block: &mut Block<{ threads::<RealOf<T>>() }>,
    filter: Input<T, 3>,
    spectrum: Output<Point<T>, 3>,
    mark: InOut<u64, 1>,
    rows: Divisor,
    cells: Shared<Point<T>, { cell_count::<RealOf<T>>() }>,
) {
    const THREADS: usize = threads::<RealOf<T>>();
    let transform = Transform { cells: cells.as_slice(), stages: STAGES };
    let (mut group, len) = (block.index() as u32, RADIX * THREADS);
    let row = rows.take_digit(&mut group);
    let (taps, gains) = (filter.at(group).at(row), run_of(spectrum.at(group).at(row), 0, len));
    block.phase(|thread| {
        let tap = |i: usize| taps.read_or_zero(i * THREADS + thread.index()).to_sum();
        let mut points = from_fn(|i| T::pack(tap(i), T::Sum::zeroed()));
        screen::<T>(thread, &mut points, mark);
        transform.begin(thread, points);
    });
    transform.forward(block, |thread, points| {
        store_gains::<_, _, THREADS>(thread, gains, points, 1.0 / len as f32);
    });
}

/// A block for each transform.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>], min_blocks = 3)]
pub fn fused_filter<T: Transformed>(
    block: &mut Block<{ threads::<RealOf<T>>() }>,
    signal: Input<T, 3>,
    spectrum: Input<Point<T>, 3>,
    output: Output<T, 3>,
    mark: InOut<u64, 1>,
    extension: Extension,
    fill: T,
    segments: Segments,
    cells: Shared<Point<T>, { cell_count::<RealOf<T>>() }>,
) {
    const THREADS: usize = threads::<RealOf<T>>();
    let transform = Transform { cells: cells.as_slice(), stages: STAGES };
    block.keep_loops_rolled();
    let place = segments.place(block.index() as u32, T::SEGMENTS);
    let signal = Signal { line: signal.at(place.group).at(place.row), extension, fill };
    let gains = run_of(spectrum.at(place.group).at(place.row), 0, RADIX * THREADS);
    let mut is_large = block.per_thread(false);
    block.phase_with(&mut is_large, |thread, is_large| {
        let mut points = segments.load((signal, place), [thread.index(), THREADS], false);
        if screen::<T>(thread, &mut points, mark) {
            scale(&mut points, SHRINK);
            *is_large = true;
        }
        transform.begin(thread, points);
    });
    let is_shrunk = block.any_own(&is_large, |&is_large| is_large);
    if is_shrunk {
        block.phase(|thread| {
            if !is_large.own(thread) {
                transform.rescale(thread, SHRINK);
            }
        });
    }
    transform.filter(
        block,
        (|index| gains.read(index), segments.is_correlation != 0),
        |thread, points| {
            let column = ([thread.index(), THREADS], false);
            segments.store(thread, (output, place), column, (points, is_shrunk), mark);
        },
    );
}
