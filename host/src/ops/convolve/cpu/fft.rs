//! Overlap-save with `rustfft`, which takes a whole transform at once.

use super::super::fft_plan::FftPlan;
use super::super::rows::Rows;
use super::lines::{read_line, read_signal, write_line};
use super::{options_for, piece};
use crate::array::{View, ViewMut};
use crate::common::{Result, block_count};
use crate::runtime::Stream;
use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use inbounds_kernels::ops::convolve::fft::segments::{
    OVERFLOW, Point, SHRINK, Segments, Transformed, has_overflowed, is_large, scale, screen,
};
use inbounds_kernels::ops::convolve::number::{RealSum, Sum};
use inbounds_kernels::ops::convolve::signal::{Extension, Signal};
use inbounds_kernels::prelude::*;
use rustfft::{Fft, FftNum, FftPlanner};
use std::f64::consts::FRAC_PI_2;
use std::sync::{Arc, OnceLock};

/// A longer transform would keep too large a table, and hold one core for too long.
pub const MAX_TRANSFORM: usize = 1 << 22;

/// One for each power of two.
type Plans<R> = [OnceLock<Arc<dyn Fft<R>>>; MAX_TRANSFORM.ilog2() as usize + 1];

/// Transforms the first `len` of `points`. The rest is room to work in.
fn transform<R: RealSum>(points: &mut Vec<Complex<R>>, len: usize) {
    static SINGLE: Plans<f32> = [const { OnceLock::new() }; _];
    static DOUBLE: Plans<f64> = [const { OnceLock::new() }; _];

    fn with<F: FftNum + Element, R: RealSum>(
        plans: &Plans<F>,
        points: &mut Vec<Complex<R>>,
        len: usize,
    ) {
        let slot = &plans[len.ilog2() as usize];
        // Planned outside the slot's lock, which a child of `fork` could inherit.
        if slot.get().is_none() {
            _ = slot.set(FftPlanner::new().plan_fft_forward(len));
        }
        points.resize(len + slot.wait().get_inplace_scratch_len(), Zeroable::zeroed());
        let (points, room) = cast_slice_mut(points).split_at_mut(len);
        slot.wait().process_with_scratch(points, room);
    }
    if size_of::<R>() == 4 { with(&SINGLE, points, len) } else { with(&DOUBLE, points, len) }
}

/// Turns each point by its share of a right angle. A circular convolution of such points is that of
/// a real segment whose halves are their two parts.
#[inline(always)]
fn twist<R: RealSum>(points: &mut [Complex<R>]) {
    let step = FRAC_PI_2 / points.len() as f64;
    let root = |index: usize| {
        let (sin, cos) = (step * index as f64).sin_cos();
        Complex::new(R::nearest(cos), R::nearest(sin))
    };
    let times = |one, other| Complex::zeroed().plus_product(one, other);
    let fine: Vec<_> = (0..1 << (points.len().ilog2() / 2)).map(root).collect();
    for (index, run) in points.chunks_exact_mut(fine.len()).enumerate() {
        let coarse = root(index * fine.len());
        for i in 0..fine.len() {
            run[i] = times(run[i], times(coarse, fine[i]));
        }
    }
}

/// Whether `test` holds for any part of a point.
#[inline(always)]
fn any_part<R: RealSum>(points: &[Complex<R>], test: impl Fn(R) -> bool) -> bool {
    let mut holds = false;
    for &part in cast_slice(points) {
        holds |= test(part);
    }
    holds
}

/// The `len` values of `signal` from each of `firsts` without their outliers, and whether they are large.
#[inline(always)]
fn points_of<T: Transformed>(
    (thread, mark): (Thread, InOut<u64, 1>),
    (signal, firsts): (Signal<T>, &[i64]),
    len: usize,
) -> (Vec<Point<T>>, bool) {
    let mut points = Vec::with_capacity(2 * len);
    points.resize(len, Point::<T>::zeroed());
    read_signal((signal, firsts[0]), &mut points, |point, own| {
        *point = T::pack(own, Zeroable::zeroed())
    });
    if let Some(&first) = firsts.get(1) {
        let add = |point: &mut _, own| *point = T::pack(T::unpack(*point, 0), own);
        read_signal((signal, first), &mut points, add);
    }
    let mut is_any_large = false;
    if any_part(&points, |part| is_large(part.abs())) {
        for run in points.as_chunks_mut().0 {
            is_any_large |= screen::<T>(thread, run, mark);
        }
    }
    (points, is_any_large)
}

/// A block for each row of `filter`. The gains are divided by their number.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>])]
fn whole_spectrum<T: Transformed>(
    block: &mut Block<1>,
    filter: Input<T, 3>,
    spectrum: Output<Point<T>, 3>,
    mark: InOut<u64, 1>,
    is_folded: bool,
) {
    let [_, rows, len] = spectrum.shape();
    let (group, row) = (block.index() / rows, block.index() % rows);
    block.phase(|thread| {
        let taps = Signal::plain(filter.at(group).at(row), 0);
        let firsts = &[0, len as i64][..1 + usize::from(is_folded)];
        let (mut points, _) = points_of((thread, mark), (taps, firsts), len);
        if is_folded {
            twist(&mut points);
        }
        transform(&mut points, len);
        scale(&mut points[..len], 1.0 / len as f32);
        write_line(thread, spectrum.at(group).at(row), &points[..len], |&point| point);
    });
}

/// A block for each transform.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>])]
fn whole_filter<T: Transformed>(
    block: &mut Block<1>,
    signal: Input<T, 3>,
    spectrum: Input<Point<T>, 3>,
    output: Output<T, 3>,
    mark: InOut<u64, 1>,
    extension: Extension,
    fill: T,
    segments: Segments,
) {
    let place = segments.place(block.index() as u32, T::SEGMENTS);
    let signal = Signal { line: signal.at(place.group).at(place.row), extension, fill };
    let (gains, output) =
        (spectrum.at(place.group).at(place.row), output.at(place.group).at(place.row));
    let (len, hop) = (gains.len(), segments.hop as usize);
    let (is_folded, skip) = (segments.is_folded != 0, segments.skip as usize);
    // The points of each part that are outputs, and how far the second part lies beyond the first.
    let (kept, distance) = match is_folded {
        true => (
            [
                piece(skip, 2 * hop, len),
                skip.saturating_sub(len)..(skip + 2 * hop).saturating_sub(len),
            ],
            len,
        ),
        false => ([skip..skip + hop, skip..skip + hop], hop),
    };
    let first = place.first_output as usize;
    let outputs = [0, 1].map(|i| piece(first + i * kept[0].len(), kept[i].len(), output.len()));
    let firsts = [0, distance as i64].map(|i| place.first_output + i - i64::from(segments.lead));
    let count = if outputs[1].is_empty() && !is_folded { 1 } else { T::SEGMENTS };
    block.phase(|thread| {
        let (mut points, is_shrunk) = points_of((thread, mark), (signal, &firsts[..count]), len);
        if is_shrunk {
            scale(&mut points, SHRINK);
        }
        if is_folded {
            twist(&mut points);
        }
        transform(&mut points, len);
        // Between two conjugations, the forward transform is the inverse.
        read_line(gains, &mut points[..len], |point, gain| {
            let gain = gain.conjugate_if(segments.is_correlation != 0);
            *point = Point::<T>::zeroed().plus_product(*point, gain).conjugate_if(true);
        });
        transform(&mut points, len);
        if is_folded {
            // The points are still conjugated, so this turns them back.
            twist(&mut points[..len]);
        }
        if any_part(&points[..len], |part| has_overflowed(part.abs(), is_shrunk)) {
            mark.atomic_max(thread, 0, OVERFLOW);
        }
        if is_shrunk {
            scale(&mut points[..len], 1.0 / SHRINK);
        }
        let write = |segment: usize| {
            let own = &outputs[segment];
            write_line(
                thread,
                output.window(own.start, [own.len()]),
                &points[kept[segment].start..][..own.len()],
                |point| T::from_sum(T::unpack(point.conjugate_if(true), segment)),
            );
        };
        write(0);
        if count == 2 {
            write(1);
        }
    });
}

/// The gains are in the natural order.
pub(in super::super) fn transform_filters<T: Transformed>(
    stream: &Stream,
    filter: View<T, 3>,
    plan: &FftPlan,
    gains: ViewMut<Point<T>, 3>,
    mark: ViewMut<u64, 1>,
) -> Result<()> {
    stream.launch(
        whole_spectrum::<T>,
        block_count(&filter.shape()[..2])?,
        (filter, gains, mark, plan.is_folded),
    )
}

pub fn filter_segments<T: Transformed>(
    stream: &Stream,
    (job, gains): (&Rows<T>, View<Point<T>, 3>),
    (transforms, segments): (usize, Segments),
    mark: ViewMut<u64, 1>,
) -> Result<()> {
    let (extension, fill) = (job.task.extension(job.taps()), job.task.fill());
    let arguments = (job.signal, gains, job.output(), mark, extension, fill, segments);
    let options = options_for(150.0 * transforms as f64 * gains.shape()[2] as f64);
    stream.launch_with(options, whole_filter::<T>, transforms, arguments)
}
