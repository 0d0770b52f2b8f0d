//! Where the terms of an output lie.

use super::super::number::Sum;
use super::super::signal::Rule;
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// The most outer axes of a launch.
pub const AXES: usize = 7;

/// An outer axis. One that only counts images has a single tap. Strides are in elements.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Axis {
    pub outputs: Divisor,
    pub taps: Divisor,
    pub samples: i64,
    /// How far before the first sample the first output's window starts.
    pub pad: i64,
    pub sample_stride: i64,
    pub tap_stride: i64,
    /// From one output's filter to the next one's.
    pub filter_stride: i64,
    pub output_stride: i64,
    /// In rows of the padded signal that the FFT reads.
    pub padded_stride: i64,
}

/// The outer axes, from the one that varies fastest. An item is an index of the output on all of them.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Outer {
    /// The first `rank` count.
    pub axes: [Axis; AXES],
    /// Where index zero lies in the signal, the filter and the output.
    pub first: [i64; 3],
    /// At most [`AXES`].
    pub rank: u32,
    /// The product of the outputs on these axes.
    pub items: u32,
    /// The product of the taps on them.
    pub taps: u32,
    /// What lies beyond the ends of every axis.
    pub rule: Rule,
}

/// The indices on the arrays' first axes, for one item and one of its outer taps.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Found {
    /// Negative where no sample stands there.
    pub signal: i64,
    pub filter: i64,
    pub output: i64,
    pub padded: i64,
}

#[inline_all]
impl Outer {
    /// `tap` counts through the taps of all these axes.
    pub fn find(&self, mut item: u32, mut tap: u32) -> Found {
        let ([signal, filter, output], mut is_inside) = (self.first, true);
        let mut found = Found { signal, filter, output, padded: 0 };
        for axis in 0..AXES {
            if axis as u32 >= self.rank {
                break;
            }
            let axis = &self.axes[axis];
            let index = i64::from(axis.outputs.take_digit(&mut item));
            let step = i64::from(axis.taps.take_digit(&mut tap));
            let source = self.rule.find(index + step - axis.pad, axis.samples);
            is_inside &= source.is_some();
            found.signal += source.unwrap_or(0) * axis.sample_stride;
            found.filter += index * axis.filter_stride + step * axis.tap_stride;
            found.output += index * axis.output_stride;
            found.padded += (index + step) * axis.padded_stride;
        }
        Found { signal: if is_inside { found.signal } else { -1 }, ..found }
    }
}

/// How the samples and the taps make terms. Each flag is zero or one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Terms {
    /// What an integer result's sum is divided by.
    pub divisor: f64,
    pub is_signal_conjugated: u32,
    pub is_filter_conjugated: u32,
    /// Whether negligible taps are no terms.
    pub has_gaps: u32,
    /// Whether the order is that of `scipy.ndimage.correlate1d`.
    pub is_paired: u32,
}

#[inline_all]
impl Terms {
    /// Whether `tap` gives no term.
    pub fn is_gap<S: Sum>(&self, tap: S) -> bool {
        (self.has_gaps != 0) & tap.is_negligible()
    }
}

/// For the kernels whose arrays have rows along one axis.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Window {
    /// The other axes.
    pub outer: Outer,
    /// How the terms are made.
    pub terms: Terms,
    /// How far before its row the first output's window starts.
    pub pad: i64,
    /// The threads that share a row of outputs.
    pub slots: Divisor,
    /// The threads of all rows.
    pub threads: u32,
}

#[inline_all]
impl Window {
    /// The thread's item and its first position, unless it is spare.
    pub(super) fn place(&self, thread: Thread) -> Option<(u32, i64)> {
        let mut item = thread.global_index() as u32;
        let is_used = item < self.threads;
        let slot = self.slots.take_digit(&mut item);
        is_used.then_some((item, slot.into()))
    }

    /// The sample that `tap` meets for output `position` of row `found`. `None` beyond the ends.
    pub(super) fn sample<T: Element>(
        &self,
        signal: Input<T, 2>,
        found: Found,
        position: i64,
    ) -> Option<T> {
        let source = self.outer.rule.find(position - self.pad, signal.shape()[1] as i64)?;
        if found.signal < 0 { None } else { Some(signal.read([found.signal, source])) }
    }

    /// One output, by `add` of each sample and tap in row-major order. A sample is `None` for the constant.
    pub(super) fn sum<T: Element, W: Element, S: Sum>(
        &self,
        (signal, filter): (Input<T, 2>, Input<W, 2>),
        (item, position): (u32, i64),
        add: impl Fn(S, Option<T>, W) -> S,
    ) -> S {
        let (mut sum, mut row, is_absent) = (S::zeroed(), 0, self.outer.rule == Rule::ABSENT);
        let (mut start, mut end) = (0, filter.shape()[1] as i64);
        if is_absent {
            start = (self.pad - position).max(0);
            end = end.min(self.pad - position + signal.shape()[1] as i64);
        }
        while (row < self.outer.taps) & !sum.is_all_nan() {
            let found = self.outer.find(item, row);
            let (taps, mut tap) = (filter.at(found.filter), start);
            if found.signal >= 0
                && let Some(samples) =
                    signal.at(found.signal).try_window(position - self.pad, [taps.len()])
            {
                sum = (0..taps.len())
                    .fold(sum, |sum, tap| add(sum, Some(samples.read(tap)), taps.read(tap)));
                tap = end;
            }
            while (tap < end) & !(is_absent & (found.signal < 0)) {
                sum = add(sum, self.sample(signal, found, position + tap), taps.read(tap));
                tap += 1;
            }
            row += 1;
        }
        sum
    }
}
