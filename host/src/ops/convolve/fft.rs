//! The FFT method: its temporary arrays and its launches.

use super::cpu;
use super::fft_plan::{FftPlan, block_len};
use super::rows::{Launches, POSITIONS, Rows, Sizes, distinct};
use crate::array::{Array, Layout, View, ViewMut};
use crate::common::{Error, Result, block_count};
use crate::ops::shared::{CHAINED, bytes_of, divisor, has_own_kernels};
use crate::runtime::Stream;
use inbounds_kernels::Element;
use inbounds_kernels::ops::convolve::fft::butterfly::RADIX;
use inbounds_kernels::ops::convolve::fft::fused::{fused_filter, fused_spectrum};
use inbounds_kernels::ops::convolve::fft::passes::{
    COLUMNS, filter_runs, finish_spectrum, first_pass, forward_pass, inverse_pass, last_pass,
};
use inbounds_kernels::ops::convolve::fft::repair::{self, repair_outputs};
use inbounds_kernels::ops::convolve::fft::segments::{Point, Segments, Transformed};
use inbounds_kernels::ops::convolve::fft::signs::{Search, Signs, find_signs};
use inbounds_kernels::ops::convolve::signal::{Extension, Rule};

/// About what a large GPU holds at once. More would only add to the cost where no repair is needed.
const MAX_REPAIR_BLOCKS: usize = 256;

/// The spectra of filters whose taps are row-major, whatever their type.
#[derive(Clone, Copy, Debug)]
pub struct Spectrum<'a> {
    /// A row of points for each filter. Their number gives the length of the transform.
    pub words: View<'a, u64, 2>,
    /// One word, which says whether a tap is not finite.
    pub mark: View<'a, u64, 1>,
}

fn no_spectrum() -> Error {
    Error::invalid("spectrum", "is not that of a prepared filter")
}

/// The points of a spectrum of so many words.
pub(super) fn transform_len<T: Transformed>(words: usize) -> Result<usize> {
    Some(words / (size_of::<Point<T>>() / 8))
        .filter(|len| len.is_power_of_two())
        .ok_or_else(no_spectrum)
}

/// `words` as the points of one group of filters.
pub(super) fn as_gains<T: Transformed>(words: View<'_, u64, 2>) -> Result<View<'_, Point<T>, 3>> {
    let (Layout { offset, shape: [filters, len], .. }, each) =
        (words.layout, size_of::<Point<T>>() / 8);
    if !words.layout.strided().is_row_major() || offset % each != 0 {
        return Err(no_spectrum());
    }
    let points = Layout::contiguous([1, filters, transform_len::<T>(len)?]);
    Ok(View::new(words.buffer, Layout { offset: offset / each, ..points }))
}

/// The gains for each row of `filter`, which lies `skipped` taps after the first that was prepared.
fn prepared_gains<'a, T: Transformed>(
    spectrum: Spectrum<'a>,
    (filter, skipped): (Layout<3>, usize),
) -> Result<View<'a, Point<T>, 3>> {
    let all = as_gains::<T>(spectrum.words)?;
    let ([groups, rows, taps], len) = (filter.shape, all.shape()[POSITIONS]);
    let [of_groups, of_rows, _] =
        filter.strides.map(|stride| stride / taps as isize * len as isize);
    let own = Layout {
        offset: skipped / taps * len,
        shape: [groups, rows, len],
        strides: [of_groups, of_rows, 1],
    };
    let own = own.within(all.layout.len(), size_of::<Point<T>>()).map_err(|_| no_spectrum())?;
    Ok(all.with_layout(Layout { offset: all.layout.offset + own.offset, ..own }))
}

/// The passes through global memory that start the transforms of `signal`, into contiguous `points`.
fn forward_passes<T: Transformed>(
    stream: &Stream,
    (signal, extension, fill): (View<T, 3>, Extension, T),
    (plan, segments): (&FftPlan, Segments),
    mut points: ViewMut<Point<T>, 2>,
    mark: ViewMut<u64, 1>,
) -> Result<()> {
    let whole = points.view.layout;
    let (blocks, transforms) = (whole.len() / (RADIX * COLUMNS), divisor(whole.shape[0])?);
    let arguments = (signal, points.piece(whole), mark, extension, fill, segments, transforms);
    stream.launch_with(CHAINED, first_pass::<T>, blocks, arguments)?;
    plan.inner_pitches().try_for_each(|pitch| {
        stream.launch_with(
            CHAINED,
            forward_pass::<T::Real>,
            blocks,
            (points.piece(in_line(whole)), pitch),
        )
    })
}

fn in_line(points: Layout<2>) -> Layout<1> {
    Layout { offset: points.offset, ..Layout::contiguous([points.len()]) }
}

/// Writes the spectrum of each row of `filter` into `gains`, which is contiguous.
pub(super) fn transform_filters<T: Transformed>(
    stream: &Stream,
    filter: View<T, 3>,
    plan: &FftPlan,
    mut gains: ViewMut<Point<T>, 3>,
    mark: ViewMut<u64, 1>,
) -> Result<()> {
    let [groups, rows, _] = filter.shape();
    let count = block_count(&[groups, rows])?;
    if plan.passes == 0 {
        return stream.launch_with(
            CHAINED,
            fused_spectrum::<T>,
            count,
            (filter, gains, mark, divisor(rows)?),
        );
    }
    let taps = (filter, Extension { pad: 0, rule: Rule::ABSENT, is_conjugated: 0 }, T::zeroed());
    let by_filter =
        Layout { offset: gains.view.layout.offset, ..Layout::contiguous([count, plan.len]) };
    forward_passes(stream, taps, (plan, plan.of_filters(rows)?), gains.piece(by_filter), mark)?;
    let factor = plan.room() / plan.len as f32;
    let arguments = (gains.piece(in_line(by_filter)), plan.stages::<T>(), factor);
    stream.launch_with(
        CHAINED,
        finish_spectrum::<T::Real>,
        by_filter.len() / block_len::<T>(),
        arguments,
    )
}

/// The shapes of a [`Workspace`]'s arrays.
pub(super) struct Temporaries {
    /// That of the filter, and then those of the signal.
    marks: [usize; 1],
    /// Of the signal, and of the filter.
    indices: [[usize; 5]; 2],
    search: Search,
    gains: [usize; 3],
    points: [usize; 1],
}

impl Temporaries {
    pub fn new<T: Transformed>(sizes: &Sizes, plan: &FftPlan, is_prepared: bool) -> Self {
        let Sizes { groups, rows, outputs, taps, filters: [filter_groups, filter_rows], .. } =
            *sizes;
        let tiles = groups * rows * (outputs + taps).div_ceil(repair::TILE);
        let search = Search {
            blocks: tiles.min(MAX_REPAIR_BLOCKS) as u64,
            log2_words: Search::log2_words_for(taps),
            is_filter_conjugated: 0,
        };
        let inputs = [[groups, rows, outputs + taps - 1], [filter_groups, filter_rows, taps]];
        Self {
            marks: [2 + if plan.passes == 0 { 0 } else { plan.transforms }],
            indices: inputs.map(|shape| search.index_shape::<T>(shape)),
            search,
            gains: [filter_groups, filter_rows, if is_prepared { 0 } else { plan.len }],
            points: [if plan.passes == 0 { 0 } else { plan.batch * plan.len }],
        }
    }

    pub fn bytes<T: Transformed>(&self) -> [usize; 5] {
        let [of_signal, of_filter] = self.indices.map(|shape| bytes_of::<Signs>(&shape));
        let [gains, points] = [&self.gains[..], &self.points].map(bytes_of::<Point<T>>);
        [bytes_of::<u64>(&self.marks), of_signal, of_filter, gains, points]
    }
}

/// The filter's mark, or the signal's marks.
fn marks_of(is_filter: bool, marks: &mut Array<u64, 1>) -> Result<ViewMut<'_, u64, 1>> {
    let own = if is_filter { 0..1 } else { 1..marks.len() };
    marks.view_mut().slice(0, own)
}

/// The temporary arrays for launches of one size.
pub(super) struct Workspace<'a, T: Transformed> {
    stream: &'a Stream,
    sizes: Sizes,
    plan: FftPlan,
    prepared: Option<Spectrum<'a>>,
    /// The offset of the first launch's filter.
    first_filter: usize,
    marks: Array<u64, 1>,
    indices: [Array<Signs, 5>; 2],
    search: Search,
    gains: Array<Point<T>, 3>,
    points: Array<Point<T>, 1>,
}

impl<'a, T: Transformed> Workspace<'a, T> {
    pub fn new(
        Launches { stream, sizes, first, .. }: &Launches<'a, impl Element>,
        plan: &FftPlan,
        prepared: Option<Spectrum<'a>>,
    ) -> Result<Self> {
        let Temporaries { marks, indices, search, gains, points } =
            Temporaries::new::<T>(sizes, plan, prepared.is_some());
        Ok(Self {
            stream,
            sizes: *sizes,
            plan: *plan,
            prepared,
            first_filter: first.filter.layout.offset,
            marks: stream.unwritten(marks)?,
            indices: [stream.unwritten(indices[0])?, stream.unwritten(indices[1])?],
            search,
            gains: stream.unwritten(gains)?,
            points: stream.unwritten(points)?,
        })
    }

    pub fn filter(&mut self, job: &Rows<T>) -> Result<()> {
        let Self { stream, plan, marks, points, .. } = self;
        stream.set_zero(marks)?;
        let is_for_cpu = has_own_kernels(stream) && plan.len <= cpu::MAX_TRANSFORM;
        let gains = job.for_each_row(match self.prepared {
            Some(spectrum) => {
                let filter = job.filter.layout;
                prepared_gains::<T>(spectrum, (filter, filter.offset - self.first_filter))?
            }
            None => {
                let filter = job.filter.with_layout(distinct(job.filter.layout));
                let mark = marks_of(true, marks)?;
                match is_for_cpu {
                    true => {
                        cpu::transform_filters(stream, filter, plan, self.gains.view_mut(), mark)
                    }
                    false => transform_filters(stream, filter, plan, self.gains.view_mut(), mark),
                }?;
                self.gains.view()
            }
        });
        let mut segments = plan.segments(&self.sizes, job.task.is_convolution)?;
        let (extension, fill) = (job.task.extension(job.taps()), job.task.fill());
        if is_for_cpu {
            let mark = marks_of(false, marks)?;
            return cpu::filter_segments(stream, (job, gains), (plan.transforms, segments), mark);
        }
        if plan.passes == 0 {
            let mark = marks_of(false, marks)?;
            let arguments = (job.signal, gains, job.output(), mark, extension, fill, segments);
            return stream.launch_with(CHAINED, fused_filter::<T>, plan.transforms, arguments);
        }
        for first in (0..plan.transforms).step_by(plan.batch) {
            segments.first = first as u32;
            let (count, mut points) = (plan.batch.min(plan.transforms - first), points.view_mut());
            let (whole, transforms) = (Layout::contiguous([count, plan.len]), divisor(count)?);
            let (signal, blocks) = ((job.signal, extension, fill), whole.len() / (RADIX * COLUMNS));
            forward_passes(
                stream,
                signal,
                (plan, segments),
                points.piece(whole),
                marks_of(false, marks)?,
            )?;
            let (shrinks, stages) = (marks_of(false, marks)?.view, plan.stages::<T>());
            let arguments = (points.piece(whole), gains, shrinks, stages, segments, transforms);
            stream.launch_with(
                CHAINED,
                filter_runs::<T::Real>,
                whole.len() / block_len::<T>(),
                arguments,
            )?;
            for pitch in plan.inner_pitches().rev() {
                stream.launch_with(
                    CHAINED,
                    inverse_pass::<T::Real>,
                    blocks,
                    (points.piece(in_line(whole)), pitch),
                )?;
            }
            let arguments = (
                points.view.with_layout(whole),
                job.output(),
                marks_of(false, marks)?,
                segments,
                transforms,
            );
            stream.launch_with(CHAINED, last_pass::<T>, blocks, arguments)?;
        }
        Ok(())
    }

    /// Follows [`filter`](Self::filter) wherever a value may not be finite.
    pub fn repair(&mut self, job: &Rows<T>) -> Result<()> {
        if job.task.repairs_itself {
            return Ok(());
        }
        let (stream, [of_signal, of_filter]) = (self.stream, &mut self.indices);
        let [own_mark, of_samples] = [0, 1].map(|i| self.marks.view().slice(0, i..i + 1));
        let marks = (of_samples?, self.prepared.map_or(own_mark?, |spectrum| spectrum.mark));
        let search =
            Search { is_filter_conjugated: (!job.task.is_convolution).into(), ..self.search };
        let (signal, filter, blocks) = (job.signal, job.sliding_filter(), search.blocks as usize);
        let (extension, fill) = (job.task.extension(job.taps()), job.task.fill());
        let reversed = filter.with_layout(filter.layout.reversed(POSITIONS));
        let found = (&mut *of_signal, &mut *of_filter);
        let arguments =
            (signal, reversed, marks.0, marks.1, found.0, found.1, extension, fill, search);
        stream.launch_with(CHAINED, find_signs::<T>, blocks, arguments)?;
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
        stream.launch_with(CHAINED, repair_outputs::<T>, blocks, arguments)
    }
}

pub(super) fn filter_by_fft<T: Transformed>(
    launches: &Launches<T>,
    plan: &FftPlan,
    spectrum: Option<Spectrum>,
) -> Result<()> {
    let mut workspace = Workspace::<T>::new(launches, plan, spectrum)?;
    launches.iter().try_for_each(|job| workspace.filter(&job).and_then(|()| workspace.repair(&job)))
}
