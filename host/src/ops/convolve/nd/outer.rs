//! The axes that a kernel's arrays lack, and the views through which it reaches them.

use super::problem::Span;
use crate::array::{Batches, Layout, View};
use crate::common::{Error, Result};
use crate::ops::shared::divisor;
use crate::runtime::Buffer;
use bytemuck::Zeroable;
use inbounds_kernels::Element;
use inbounds_kernels::ops::convolve::nd::window::{AXES, Axis, Outer, Terms, Window};
use inbounds_kernels::ops::convolve::signal::Rule;

#[derive(Clone, Debug)]
pub(super) struct OuterAxes {
    pub outer: Outer,
    /// The length of the first axis of the signal's, the filter's and the output's view.
    pub lens: [usize; 3],
    /// Those for which a launch has no room.
    pub others: Batches<3>,
}

/// The kernels count these in 31 bits.
fn counted(what: &str, lens: impl Iterator<Item = usize>) -> Result<u32> {
    let count = lens.fold(1, usize::saturating_mul);
    let limit = i32::MAX as u64 - 1024;
    let too_large = || Error::TooLarge { what: format!("a filter with {count} {what}"), limit };
    if count as u64 <= limit { Ok(count as u32) } else { Err(too_large()) }
}

impl OuterAxes {
    /// The filtered axes of `spans` come first, or at least within the first [`AXES`].
    pub fn new(spans: &[Span], rule: Rule) -> Result<Self> {
        let (own, others) = spans.split_at(spans.len().min(AXES));
        let mut outer = Outer {
            rank: own.len() as u32,
            items: counted("rows of outputs", own.iter().map(|span| span.outputs))?,
            taps: counted("rows of taps", own.iter().map(|span| span.taps))?,
            rule,
            ..Outer::zeroed()
        };
        let (mut lens, mut padded_rows) = ([1; 3], 1usize);
        for (axis, span) in outer.axes.iter_mut().zip(own) {
            *axis = Axis {
                outputs: divisor(span.outputs)?,
                taps: divisor(span.taps)?,
                samples: span.samples as i64,
                pad: span.pad,
                sample_stride: span.sample_stride as i64,
                tap_stride: span.tap_stride as i64,
                filter_stride: span.filter_stride as i64,
                output_stride: span.output_stride as i64,
                padded_stride: padded_rows as i64,
            };
            padded_rows = padded_rows.saturating_mul(span.padded()).min(1 << 31);
            let reaches = [
                (0, span.samples, span.sample_stride),
                (1, span.taps, span.tap_stride),
                (1, span.outputs, span.filter_stride),
                (2, span.outputs, span.output_stride),
            ];
            for (array, len, stride) in reaches {
                let reach = (len - 1) * stride.unsigned_abs();
                lens[array] += reach;
                outer.first[array] += if stride < 0 { reach as i64 } else { 0 };
            }
        }
        Ok(Self { outer, lens, others: Batches(others.iter().map(Span::as_batch).collect()) })
    }

    /// One of the three arrays, given its offset and its own axes. The items between the real ones lie within
    /// the same buffer, and the kernel touches none.
    pub fn view<'a, T: Element, const N: usize>(
        &self,
        array: usize,
        (buffers, offsets): ([&'a Buffer; 3], [usize; 3]),
        axes: &[(usize, isize)],
    ) -> View<'a, T, N> {
        let axis = |i: usize| if i == 0 { (self.lens[array], 1) } else { axes[i - 1] };
        let layout = Layout {
            offset: offsets[array] - self.outer.first[array] as usize,
            shape: std::array::from_fn(|i| axis(i).0),
            strides: std::array::from_fn(|i| axis(i).1),
        };
        View::new(buffers[array], layout)
    }

    /// The signal, the filter and the output, with rows along `line`.
    pub fn rows<'a, T: Element, W: Element>(
        &self,
        place: ([&'a Buffer; 3], [usize; 3]),
        line: &Span,
    ) -> (View<'a, T, 2>, View<'a, W, 2>, View<'a, T, 2>) {
        (
            self.view(0, place, &[(line.samples, line.sample_stride)]),
            self.view(1, place, &[(line.taps, line.tap_stride)]),
            self.view(2, place, &[(line.outputs, line.output_stride)]),
        )
    }

    /// For a kernel whose threads take `each` positions of `line`.
    pub fn window(&self, line: &Span, each: usize, terms: Terms) -> Result<Window> {
        let slots = line.outputs.div_ceil(each);
        let what = if each == 1 { "outputs" } else { "runs of outputs" };
        let threads = counted(what, [slots, self.outer.items as usize].into_iter())?;
        Ok(Window { outer: self.outer, terms, pad: line.pad, slots: divisor(slots)?, threads })
    }
}
