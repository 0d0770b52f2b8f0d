//! The FFT method: both inputs are laid out as one line for each image, and filtered in one dimension.

use super::super::choice::Rates;
use super::super::plan::Plan;
use super::super::sample::ByFft;
use super::super::task::{Method, Task};
use super::outer::OuterAxes;
use super::problem::{Problem, Span};
use crate::array::{Array, Layout, Replaced, View, ViewMut, element_count};
use crate::common::Result;
use crate::ops::shared::bytes_of;
use crate::runtime::{Buffer, Stream, scratch_bytes};
use inbounds_kernels::ops::convolve::nd::flat::{
    THREADS, finish_rows, lay_out_rows, notes_shape, positions_per_thread,
};
use inbounds_kernels::ops::convolve::nd::window::{AXES, Terms, Window};
use inbounds_kernels::ops::convolve::number::Sum;
use inbounds_kernels::ops::convolve::signal::Rule;

/// The time of laying out a value or finishing an output, in products.
const COPY: f64 = 25.0;

/// A launch on rows.
struct Pass {
    axes: OuterAxes,
    line: Span,
    window: Window,
}

impl Pass {
    fn new<T>(spans: &[Span], rule: Rule, terms: Terms, is_gpu: bool) -> Result<Self> {
        // The CPU needs few threads, and pays for the start of each.
        let positions = positions_per_thread::<T>() * if is_gpu { 1 } else { 32 };
        let (line, axes) = (spans[0], OuterAxes::new(&spans[1..], rule)?);
        Ok(Self { window: axes.window(&line, positions, terms)?, axes, line })
    }

    /// Of its outputs.
    fn shape(&self) -> [usize; 2] {
        [self.axes.outer.items as usize, self.line.outputs]
    }

    fn blocks(&self) -> usize {
        (self.window.threads as usize).div_ceil(THREADS)
    }

    /// Pads the array at `offset` of `buffer`, and notes its outliers.
    fn lay_out<T: Sum>(
        &self,
        stream: &Stream,
        (buffer, offset): (&Buffer, usize),
        fill: T,
        into: &mut Padded<T>,
    ) -> Result<()> {
        let row = [(self.line.samples, self.line.sample_stride)];
        let values: View<T, 2> = self.axes.view(0, ([buffer; 3], [offset; 3]), &row);
        stream.set_zero(&mut into.notes)?;
        stream.launch(
            lay_out_rows::<T>,
            self.blocks(),
            (values, &mut into.values, &mut into.notes, self.window, fill),
        )
    }
}

struct Padded<T> {
    values: Array<T, 2>,
    notes: Array<u32, 2>,
}

pub(super) struct ByRows<T> {
    problem: Problem<T>,
    /// Of the signal, and of the filter.
    inputs: [Pass; 2],
    finish: Pass,
    lines: Plan<T>,
    /// An estimate, in microseconds.
    pub time: f64,
}

impl<T: ByFft + Sum> ByRows<T> {
    pub fn new(problem: Problem<T>, is_gpu: bool) -> Result<Self> {
        let (line, outer) = problem.line_and_outer();
        let (spans, terms) = ([&[line], &outer[..]].concat(), problem.terms);
        let finish = Pass::new::<T>(&spans, problem.rule, terms, is_gpu)?;
        let (filtered, batch) = spans[..spans.len().min(AXES + 1)].split_at(problem.filtered.len());
        let images = batch.iter().map(|span| span.outputs).product();
        let filters = if batch.iter().any(|span| span.filter_stride != 0) { batch } else { &[] };

        let copy = |span: &Span, outputs: usize| Span {
            outputs,
            taps: 1,
            filter_stride: 0,
            output_stride: 0,
            ..*span
        };
        let of_signal: Vec<_> =
            filtered.iter().chain(batch).map(|span| copy(span, span.padded())).collect();
        let taps = filtered.iter().enumerate().map(|(axis, span)| {
            let len = if axis + 1 < filtered.len() { span.padded() } else { span.taps };
            Span { samples: span.taps, pad: 0, sample_stride: span.tap_stride, ..copy(span, len) }
        });
        let each = filters
            .iter()
            .map(|span| Span { sample_stride: span.filter_stride, ..copy(span, span.outputs) });
        let of_taps = Terms { is_signal_conjugated: terms.is_filter_conjugated, ..terms };
        let inputs = [
            Pass::new::<T>(&of_signal, problem.rule, Terms { has_gaps: 0, ..terms }, is_gpu)?,
            Pass::new::<T>(&taps.chain(each).collect::<Vec<_>>(), Rule::ABSENT, of_taps, is_gpu)?,
        ];

        let [samples, taps] = [0, 1].map(|i| element_count(&inputs[i].shape(), size_of::<T>()));
        let (samples, filters) = (samples? / images, if filters.is_empty() { 1 } else { images });
        let last_tap =
            filtered.iter().rev().fold(0, |last, span| last * span.padded() + span.taps - 1);
        // The taps are conjugated already, so they are convolved in reverse.
        let layouts = [
            Layout::contiguous([images, samples]),
            Layout::contiguous([filters, taps? / filters]).slice(1, 0..last_tap + 1)?.reversed(1),
            Layout::contiguous([images, samples]).slice(1, 0..samples - last_tap)?,
        ];
        let task = Task { repairs_itself: true, ..Task::new(true, last_tap as i64, Method::Fft) };
        let lines = Plan::new(is_gpu, layouts.each_ref().map(Layout::strided), None, (task, 1))?;

        let passes = inputs.iter().chain([&finish]).map(|pass| {
            let values = pass.shape().map(|len| len as f64).iter().product::<f64>();
            let products = COPY * values / pass.blocks() as f64;
            Rates::of(is_gpu).launch(pass.blocks(), products, 2.0 * size_of::<T>() as f64 * values)
        });
        let time = finish.axes.others.count() as f64 * (lines.time + passes.sum::<f64>());
        Ok(Self { problem, inputs, finish, lines, time })
    }

    #[cfg_attr(not(feature = "foreign"), expect(dead_code))]
    pub fn scratch_bytes(&self) -> usize {
        let [signal, filter] = self.inputs.each_ref().map(Pass::shape);
        let values = [signal, signal, filter].map(|shape| bytes_of::<T>(&shape));
        let notes = [signal, filter].map(|shape| bytes_of::<u32>(&notes_shape(shape)));
        let of_lines = self.lines.scratch_bytes().saturating_mul(self.finish.axes.others.count());
        scratch_bytes(values.into_iter().chain(notes)).saturating_add(of_lines)
    }

    /// `buffers` hold the arrays that the plan was made for. The output's is held to be written.
    pub fn launch(&self, stream: &Stream, buffers: [&Buffer; 3], is_whole: bool) -> Result<()> {
        let Self { problem, inputs, finish, .. } = self;
        let [signal, filter] = inputs.each_ref().map(|pass| -> Result<Padded<T>> {
            Ok(Padded {
                values: stream.unwritten(pass.shape())?,
                notes: stream.unwritten(notes_shape(pass.shape()))?,
            })
        });
        let (mut signal, mut filter, buffers) = (signal?, filter?, problem.ordered(buffers));
        let sums = stream.unwritten::<T, 2>(inputs[0].shape())?;
        finish.axes.others.offsets(problem.offsets).try_for_each(|offsets| {
            inputs[0].lay_out(stream, (buffers[0], offsets[0]), problem.fill, &mut signal)?;
            inputs[1].lay_out(stream, (buffers[1], offsets[1]), T::zeroed(), &mut filter)?;
            self.lines.launch(
                stream,
                [&signal.values.buffer, &filter.values.buffer, &sums.buffer],
                None,
                true,
            )?;
            let (samples, taps, view) = finish.axes.rows::<T, T>((buffers, offsets), &finish.line);
            let output = Replaced(ViewMut { view, is_whole });
            let arguments = (
                samples,
                taps,
                output,
                &sums,
                &signal.notes,
                &filter.notes,
                finish.window,
                problem.fill,
            );
            stream.launch(finish_rows::<T>, finish.blocks(), arguments)
        })
    }
}
