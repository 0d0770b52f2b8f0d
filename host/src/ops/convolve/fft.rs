//! The FFT method: its temporary arrays and its launches.

use super::fft_plan::{FftPlan, block_len};
use super::rows::{POSITIONS, Rows, distinct};
use super::sample::{FftKernels, Point, PointKernels};
use crate::launch::block_count;
use crate::layout::Layout;
use crate::ops::divisor;
use crate::{Array, Element, Error, Result, Stream, View, ViewMut};
use inbounds_kernels::float::Wide;
use inbounds_kernels::ops::convolve::fft::butterfly::RADIX;
use inbounds_kernels::ops::convolve::fft::passes::COLUMNS;
use inbounds_kernels::ops::convolve::fft::repair::{self, Search};
use inbounds_kernels::ops::convolve::fft::segments::Transformed;
use inbounds_kernels::ops::convolve::signal::{Extension, Rule};

/// Enough to fill a GPU, and few enough to cost nothing where no repair is needed.
const MAX_REPAIR_BLOCKS: usize = 512;

/// The spectrum of one filter, whatever its type.
#[derive(Clone, Copy, Debug)]
pub struct Spectrum<'a> {
    /// Its points. Their number gives the length of the transform.
    pub words: View<'a, u64, 1>,
    /// One word, which says whether a tap is not finite.
    pub mark: View<'a, u64, 1>,
}

/// `words` as the points of one filter.
pub(super) fn as_gains<T: FftKernels>(words: View<'_, u64, 1>) -> Result<View<'_, Point<T>, 3>> {
    let (Layout { offset, shape: [len], strides }, each) =
        (words.layout, size_of::<Point<T>>() / 8);
    if strides != [1] || offset % each != 0 || !(len / each).is_power_of_two() {
        return Err(Error::invalid("spectrum", "is not that of a prepared filter"));
    }
    Ok(View::new(
        words.buffer,
        Layout { offset: offset / each, ..Layout::contiguous([1, 1, len / each]) },
    ))
}

/// Writes the spectrum of each row of `filter` into `gains`, which is contiguous.
pub(super) fn transform_filters<T: FftKernels>(
    stream: &Stream,
    filter: View<T, 3>,
    plan: &FftPlan,
    mut gains: ViewMut<Point<T>, 3>,
    mark: ViewMut<u64, 1>,
) -> Result<()> {
    let [groups, rows, _] = filter.shape();
    let count = block_count(&[groups, rows])?;
    if plan.passes == 0 {
        return stream.launch_as::<T::Spectrum>(count, (filter, gains, mark, divisor(rows)?));
    }
    let segments = plan.of_filters(rows)?;
    let extension = Extension { pad: 0, rule: Rule::ABSENT, is_conjugated: 0 };
    let (offset, total) = (gains.view.layout.offset, count * plan.len);
    let (by_filter, in_line) = (
        Layout { offset, ..Layout::contiguous([count, plan.len]) },
        Layout { offset, ..Layout::contiguous([total]) },
    );
    let arguments =
        (filter, gains.piece(by_filter), mark, extension, T::zeroed(), segments, divisor(count)?);
    stream.launch_as::<T::Spread>(total / (RADIX * COLUMNS), arguments)?;
    for pitch in plan.inner_pitches() {
        stream.launch_as::<ForwardPass<T>>(
            total / (RADIX * COLUMNS),
            (gains.piece(in_line), pitch),
        )?;
    }
    let arguments =
        (gains.piece(in_line), plan.stages::<T>(), T::Real::nearest(1.0 / plan.len as f64));
    stream
        .launch_as::<<T::Real as PointKernels>::FinishSpectrum>(total / block_len::<T>(), arguments)
}

type ForwardPass<T> = <<T as Transformed>::Real as PointKernels>::ForwardPass;
type InversePass<T> = <<T as Transformed>::Real as PointKernels>::InversePass;
type FilterRuns<T> = <<T as Transformed>::Real as PointKernels>::FilterRuns;

/// The temporary arrays for launches of one size.
pub(super) struct Workspace<'a, T: FftKernels> {
    stream: &'a Stream,
    plan: FftPlan,
    prepared: Option<Spectrum<'a>>,
    /// Of the signal, and of the filter.
    marks: Array<u64, 1>,
    indices: [Array<u32, 3>; 2],
    log2_stretch: u32,
    gains: Array<Point<T>, 3>,
    points: Array<Point<T>, 1>,
}

impl<'a, T: FftKernels> Workspace<'a, T> {
    pub fn new<U: Element>(
        stream: &'a Stream,
        like: &Rows<U>,
        plan: &FftPlan,
        prepared: Option<Spectrum<'a>>,
    ) -> Result<Self> {
        let ([groups, rows, outputs], [filter_groups, filter_rows, taps]) =
            (like.output.shape(), distinct(like.filter).shape());
        let log2_stretch = (taps.ilog2() / 2).max(6);
        let stretches = |len: usize| len.div_ceil(1 << log2_stretch);
        Ok(Self {
            stream,
            plan: *plan,
            prepared,
            marks: stream.unwritten([2])?,
            indices: [
                stream.unwritten([groups, rows, stretches(outputs + taps - 1)])?,
                stream.unwritten([filter_groups, filter_rows, stretches(taps)])?,
            ],
            log2_stretch,
            gains: stream.unwritten([
                filter_groups,
                filter_rows,
                if prepared.is_some() { 0 } else { plan.len },
            ])?,
            points: stream.unwritten([if plan.passes == 0 { 0 } else { plan.batch * plan.len }])?,
        })
    }

    pub fn filter(&mut self, job: &Rows<T>) -> Result<()> {
        let Self { stream, plan, marks, points, .. } = self;
        stream.set_zero(marks)?;
        let gains = job.for_each_row(match self.prepared {
            Some(spectrum) => as_gains::<T>(spectrum.words)?,
            None => {
                let (filter, mark) = (distinct(job.filter), marks.view_mut().slice(0, 1..2)?);
                transform_filters(stream, filter, plan, self.gains.view_mut(), mark)?;
                self.gains.view()
            }
        });
        let mut segments = plan.segments(&job.sizes(1), job.task.is_convolution)?;
        let (extension, fill) = (job.task.extension(job.taps()), job.task.fill());
        for first in (0..plan.transforms).step_by(plan.batch) {
            let count = plan.batch.min(plan.transforms - first);
            if plan.passes == 0 {
                let arguments =
                    (job.signal, gains, job.output(), marks.view_mut(), extension, fill, segments);
                stream.launch_as::<T::Fused>(count, arguments)?;
                continue;
            }
            segments.first = first as u32;
            let (total, transforms, mut points) =
                (count * plan.len, divisor(count)?, points.view_mut());
            let (by_transform, in_line) =
                (Layout::contiguous([count, plan.len]), Layout::contiguous([total]));
            let blocks = total / (RADIX * COLUMNS);
            let arguments = (
                job.signal,
                points.piece(by_transform),
                marks.view_mut(),
                extension,
                fill,
                segments,
                transforms,
            );
            stream.launch_as::<T::Spread>(blocks, arguments)?;
            for pitch in plan.inner_pitches() {
                stream.launch_as::<ForwardPass<T>>(blocks, (points.piece(in_line), pitch))?;
            }
            let arguments =
                (points.piece(by_transform), gains, plan.stages::<T>(), segments, transforms);
            stream.launch_as::<FilterRuns<T>>(total / block_len::<T>(), arguments)?;
            for pitch in plan.inner_pitches().rev() {
                stream.launch_as::<InversePass<T>>(blocks, (points.piece(in_line), pitch))?;
            }
            let arguments = (
                points.view.with_layout(by_transform),
                job.output(),
                marks.view_mut(),
                segments,
                transforms,
            );
            stream.launch_as::<T::Gather>(blocks, arguments)?;
        }
        Ok(())
    }

    /// Follows [`filter`](Self::filter) wherever a value may not be finite.
    pub fn repair(&mut self, job: &Rows<T>) -> Result<()> {
        let (stream, [of_signal, of_filter]) = (self.stream, &mut self.indices);
        let own_mark = self.marks.view().slice(0, 1..2)?;
        let marks = (self.marks.view(), self.prepared.map_or(own_mark, |spectrum| spectrum.mark));
        let [groups, rows, outputs] = job.output.shape();
        let tiles = groups * rows * (outputs + job.taps()).div_ceil(repair::TILE);
        let (blocks, filter) = (tiles.min(MAX_REPAIR_BLOCKS), job.sliding_filter());
        let search = Search {
            blocks: blocks as u64,
            log2_stretch: self.log2_stretch,
            is_filter_conjugated: (!job.task.is_convolution).into(),
        };
        let (extension, fill) = (job.task.extension(filter.shape()[POSITIONS]), job.task.fill());
        let (signal, found) = (job.signal, (&mut *of_signal, &mut *of_filter));
        let arguments =
            (signal, filter, marks.0, marks.1, found.0, found.1, extension, fill, search);
        stream.launch_as::<T::FindOutliers>(blocks, arguments)?;
        let found = (of_signal.view(), job.for_each_row(of_filter.view()));
        let arguments = (
            signal,
            filter,
            marks.0,
            marks.1,
            found.0,
            found.1,
            job.output(),
            extension,
            fill,
            search,
        );
        stream.launch_as::<T::Repair>(blocks, arguments)
    }
}

/// Filters each of `launches`, which have the same sizes.
pub(super) fn filter_by_fft<T: FftKernels>(
    stream: &Stream,
    launches: &[Rows<T>],
    plan: &FftPlan,
    spectrum: Option<Spectrum>,
) -> Result<()> {
    let mut workspace = Workspace::<T>::new(stream, &launches[0], plan, spectrum)?;
    launches.iter().try_for_each(|job| workspace.filter(job).and_then(|()| workspace.repair(job)))
}
