//! The one form into which every call is put: on each axis, output `i` and tap `j` meet sample `i + j - pad`.

use super::super::shape::own_axis;
use super::super::task::Task;
use crate::array::{Batch, Batches, Strided};
use crate::common::{Error, Result};
use crate::runtime::Buffer;
use inbounds_kernels::Element;
use inbounds_kernels::ops::convolve::nd::window::{AXES, Terms};
use inbounds_kernels::ops::convolve::signal::Rule;

/// An axis. Strides are in elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    pub samples: usize,
    pub taps: usize,
    pub outputs: usize,
    pub pad: i64,
    pub sample_stride: isize,
    pub tap_stride: isize,
    /// From one output's filter to the next one's.
    pub filter_stride: isize,
    pub output_stride: isize,
}

impl Span {
    pub const SINGLE: Self = Self::of_batch(Batch::SINGLE);

    const fn of_batch(Batch { len, strides }: Batch<3>) -> Self {
        let [sample_stride, filter_stride, output_stride] = strides;
        Self {
            samples: len,
            taps: 1,
            outputs: len,
            pad: 0,
            sample_stride,
            tap_stride: 0,
            filter_stride,
            output_stride,
        }
    }

    pub fn as_batch(&self) -> Batch<3> {
        Batch {
            len: self.outputs,
            strides: [self.sample_stride, self.filter_stride, self.output_stride],
        }
    }

    /// The samples of all the windows.
    pub fn padded(&self) -> usize {
        self.outputs + self.taps - 1
    }
}

#[derive(Clone, Debug)]
pub struct Problem<W> {
    /// In the order of the arrays' axes. There is at least one.
    pub(super) filtered: Vec<Span>,
    /// The axes that only count images, from the closest in memory.
    pub(super) batch: Vec<Span>,
    /// Of index zero in the signal, the filter and the output.
    pub(super) offsets: [usize; 3],
    pub(super) rule: Rule,
    pub(super) fill: W,
    pub(super) terms: Terms,
    /// Whether the caller's filter is now the signal, and its signal the filter.
    is_swapped: bool,
}

fn moved(offset: &mut usize, steps: i64, stride: isize) {
    *offset = offset.wrapping_add_signed(steps as isize * stride);
}

impl<W: Element> Problem<W> {
    /// `arrays` are the signal, the filter and the output, none of which is empty. `firsts` has the first lag on
    /// each axis of the output, or `None` where the inputs are broadcast.
    pub(super) fn new(
        arrays: [Strided; 3],
        firsts: &[Option<i64>],
        task: Task<W>,
        has_gaps: bool,
    ) -> Result<Self> {
        let (rank, line) = (firsts.len(), firsts.iter().rposition(Option::is_some).unwrap_or(0));
        let (mut offsets, mut filtered, mut batch) =
            (arrays.map(|array| array.offset), Vec::new(), Vec::new());
        for (axis, first) in firsts.iter().enumerate() {
            let [(samples, sample_stride), (taps, mut tap_stride), (outputs, output_stride)] =
                arrays.map(|array| match own_axis(array.shape.len(), [rank, line], axis) {
                    Some(own) if array.shape[own] != 1 => (array.shape[own], array.strides[own]),
                    _ => (1, 0),
                });
            let Some(first) = *first else {
                batch.push(Batch {
                    len: outputs,
                    strides: [sample_stride, tap_stride, output_stride],
                });
                continue;
            };
            let task = Task { first, ..task };
            task.check(samples, taps, outputs)?;
            if task.is_convolution {
                moved(&mut offsets[1], taps as i64 - 1, tap_stride);
                tap_stride = -tap_stride;
            }
            let (pad, filter_stride) = (-task.window_start(taps), 0);
            let span = Span {
                samples,
                taps,
                outputs,
                pad,
                sample_stride,
                tap_stride,
                filter_stride,
                output_stride,
            };
            // Where each output has one term, the axis only counts images.
            if taps == 1 && pad <= 0 && outputs as i64 - pad <= samples as i64 {
                moved(&mut offsets[0], -pad, sample_stride);
                batch.push(span.as_batch());
            } else if samples == 1
                && task.boundary.is_none()
                && (outputs as i64 - 1..taps as i64).contains(&pad)
            {
                moved(&mut offsets[1], pad, tap_stride);
                batch.push(Batch { len: outputs, strides: [0, -tap_stride, output_stride] });
            } else {
                filtered.push(span);
            }
        }
        if filtered.len() > AXES + 1 {
            let what = format!("a filter along {} axes", filtered.len());
            return Err(Error::TooLarge { what, limit: AXES as u64 + 1 });
        }
        let terms = Terms {
            divisor: 1.0,
            has_gaps: has_gaps.into(),
            is_filter_conjugated: (!task.is_convolution).into(),
            ..Terms::default()
        };
        let (rule, fill) = (task.rule(), task.fill());
        let mut problem =
            Self { filtered, batch: Vec::new(), offsets, rule, fill, terms, is_swapped: false };
        let product = |len: fn(&Span) -> usize| problem.filtered.iter().map(len).product::<usize>();
        if rule == Rule::ABSENT
            && !has_gaps
            && product(|span| span.taps) > product(|span| span.samples)
        {
            problem.swap_inputs();
            batch.iter_mut().for_each(|axis| axis.strides.swap(0, 1));
        }
        let ([longest, closest], others) = Batches::split(batch.into_iter());
        let merged = [closest, longest].into_iter().chain(others.0.into_iter().rev());
        problem.batch = merged.filter(|axis| axis.len > 1).map(Span::of_batch).collect();
        if problem.filtered.is_empty() {
            let is_shared = problem.batch.first().is_some_and(|span| span.filter_stride == 0);
            problem.filtered.push(if is_shared { problem.batch.remove(0) } else { Span::SINGLE });
        }
        Ok(problem)
    }

    /// For a task in one dimension.
    pub(in super::super) fn along(
        arrays: [Strided; 3],
        task: Task<W>,
        axis: usize,
    ) -> Result<Self> {
        let firsts = (0..arrays[2].shape.len()).map(|own| (own == axis).then_some(task.first));
        Self::new(arrays, &firsts.collect::<Vec<_>>(), task, false)
    }

    /// With the sums of `scipy.ndimage.correlate1d`, divided by `divisor`. Only one axis is filtered.
    pub(in super::super) fn paired(self, divisor: f64) -> Self {
        Self { terms: Terms { divisor, is_paired: 1, ..self.terms }, ..self }
    }

    /// The same problem, where `U` is known to be `W`.
    pub(super) fn retyped<U: Element>(self) -> Problem<U> {
        let Self { filtered, batch, offsets, rule, fill, terms, is_swapped } = self;
        Problem { filtered, batch, offsets, rule, fill: bytemuck::cast(fill), terms, is_swapped }
    }

    /// Each input, reversed, takes the other's place.
    fn swap_inputs(&mut self) {
        for span in &mut self.filtered {
            let Span { samples, taps, pad, sample_stride, tap_stride, .. } = *span;
            moved(&mut self.offsets[0], samples as i64 - 1, sample_stride);
            moved(&mut self.offsets[1], taps as i64 - 1, tap_stride);
            (span.samples, span.taps, span.pad) =
                (taps, samples, pad + samples as i64 - taps as i64);
            (span.sample_stride, span.tap_stride) = (-tap_stride, -sample_stride);
        }
        self.offsets.swap(0, 1);
        let Terms { is_signal_conjugated, is_filter_conjugated, .. } = &mut self.terms;
        std::mem::swap(is_signal_conjugated, is_filter_conjugated);
        self.is_swapped = true;
    }

    /// The caller's buffers, in the order of this problem's arrays.
    pub(super) fn ordered<'a>(&self, [signal, filter, output]: [&'a Buffer; 3]) -> [&'a Buffer; 3] {
        if self.is_swapped { [filter, signal, output] } else { [signal, filter, output] }
    }

    /// For estimates.
    pub(super) fn count(&self, len: fn(&Span) -> usize) -> f64 {
        self.filtered.iter().chain(&self.batch).map(|span| len(span) as f64).product()
    }
}

impl<W> Problem<W> {
    /// The last filtered axis, and all the others from the one that varies fastest.
    pub(super) fn line_and_outer(&self) -> (Span, Vec<Span>) {
        let mut all = self.filtered.iter().rev().chain(&self.batch).copied();
        (all.next().unwrap_or(Span::SINGLE), all.collect())
    }
}
