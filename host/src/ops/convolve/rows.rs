//! Arrays of any rank as the kernels take them: groups, rows and positions.

use super::Task;
use crate::layout::Layout;
use crate::{Element, Result, View, ViewMut};
use std::cmp::Reverse;

pub(super) const POSITIONS: usize = 2;

/// The arrays of one launch. They agree in their groups and rows.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub(super) signal: View<'a, T, 3>,
    pub(super) filter: View<'a, T, 3>,
    /// Comes from a [`ViewMut`].
    pub(super) output: View<'a, T, 3>,
    pub(super) is_whole: bool,
    pub(super) task: Task<T>,
}

/// The sizes on which a plan depends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sizes {
    pub(super) groups: usize,
    pub(super) rows: usize,
    /// How many launches of this size the call has.
    pub(super) repeats: usize,
    /// The distinct filters of a launch.
    pub(super) filters: usize,
    pub(super) outputs: usize,
    pub(super) taps: usize,
    /// The steps along a row of the signal and of the output, in elements.
    pub(super) steps: [usize; 2],
    /// Whether neighbouring rows lie closer together than neighbouring samples.
    pub(super) is_interleaved: bool,
}

impl Sizes {
    /// One contiguous row.
    pub(super) fn line(outputs: usize, taps: usize) -> Self {
        Self {
            groups: 1,
            rows: 1,
            repeats: 1,
            filters: 1,
            outputs,
            taps,
            steps: [1; 2],
            is_interleaved: false,
        }
    }
}

/// Without the repeats of a broadcast.
pub(super) fn distinct<T: Element>(view: View<'_, T, 3>) -> View<'_, T, 3> {
    let mut layout = view.layout;
    for axis in (0..POSITIONS).filter(|&axis| layout.strides[axis] == 0) {
        layout.shape[axis] = 1;
    }
    view.with_layout(layout)
}

impl<'a, T: Element> Rows<'a, T> {
    pub(super) fn taps(&self) -> usize {
        self.filter.shape()[POSITIONS]
    }

    pub(super) fn output(&self) -> ViewMut<'a, T, 3> {
        ViewMut { view: self.output, is_whole: self.is_whole }
    }

    /// The taps in the order of the samples that they meet.
    pub(super) fn sliding_filter(&self) -> View<'a, T, 3> {
        match self.task.is_convolution {
            true => self.filter.with_layout(self.filter.layout.reversed(POSITIONS)),
            false => self.filter,
        }
    }

    /// `view`, whose groups and rows may be single, for each of these rows.
    pub(super) fn for_each_row<'v, U: Element>(&self, view: View<'v, U, 3>) -> View<'v, U, 3> {
        let [groups, rows, _] = self.output.shape();
        view.with_layout(view.layout.broadcast([groups, rows, view.shape()[POSITIONS]]))
    }

    /// The same work, less what no output needs.
    pub(super) fn narrowed(self) -> Result<Self> {
        let [samples, outputs] = [self.signal, self.output].map(|view| view.shape()[POSITIONS]);
        let needed = self.task.narrowed(samples, self.taps(), outputs);
        let signal = self.signal.slice(POSITIONS, needed.samples)?;
        let mut filter = self.filter.slice(POSITIONS, needed.taps)?;
        if needed.reverses_taps {
            filter.layout = filter.layout.reversed(POSITIONS);
        }
        let (signal, filter) = if needed.is_swapped { (filter, signal) } else { (signal, filter) };
        Ok(Self { signal, filter, task: needed.task, ..self })
    }

    pub(super) fn sizes(&self, repeats: usize) -> Sizes {
        let ([groups, rows, outputs], taps) = (self.output.shape(), self.taps());
        let strides =
            [self.signal, self.output].map(|view| view.layout.strides.map(isize::unsigned_abs));
        let is_interleaved =
            rows > 1 && strides.iter().any(|&[_, row, step]| (1..step).contains(&row));
        let (filters, steps) =
            (distinct(self.filter).layout.len() / taps, strides.map(|[.., step]| step));
        Sizes { groups, rows, repeats, filters, outputs, taps, steps, is_interleaved }
    }
}

/// Cuts a signal, a filter and an output, which differ only along `axis` and are not empty elsewhere,
/// into as few launches as their strides allow.
pub(super) fn as_rows<const N: usize>(
    arrays: [Layout<N>; 3],
    axis: usize,
) -> impl ExactSizeIterator<Item = [Layout<3>; 3]> {
    let shape = arrays[2].shape;
    let batch = (0..N).filter(|&other| other != axis && shape[other] > 1);
    let mut axes: Vec<_> =
        batch.map(|i| (shape[i], arrays.map(|layout| layout.strides[i]))).collect();
    axes.sort_by_key(|&(_, [signal, _, output])| {
        Reverse(if signal != 0 { signal } else { output }.unsigned_abs())
    });
    axes.dedup_by(|&mut (len, strides), outer| {
        let merges = outer.1.map(Some) == strides.map(|stride| stride.checked_mul(len as isize));
        if merges {
            *outer = (outer.0 * len, strides);
        }
        merges
    });
    let rows = axes.pop().unwrap_or((1, [0; 3]));
    axes.sort_by_key(|&(len, _)| len);
    let groups = axes.pop().unwrap_or((1, [0; 3]));

    (0..axes.iter().map(|&(len, _)| len).product()).map(move |launch: usize| {
        [0, 1, 2].map(|i| {
            let (mut offset, mut rest) = (arrays[i].offset, launch);
            for &(len, strides) in axes.iter().filter(|_| arrays[i].shape[axis] > 0) {
                offset = offset.wrapping_add_signed((rest % len) as isize * strides[i]);
                rest /= len;
            }
            let shape = [groups.0, rows.0, arrays[i].shape[axis]];
            Layout { offset, shape, strides: [groups.1[i], rows.1[i], arrays[i].strides[axis]] }
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_axis_of_a_contiguous_array_needs_one_launch() {
        let whole = Layout::contiguous([2, 3, 4, 5]);
        let shapes = |axis| as_rows([whole; 3], axis).map(|[.., to]| to.shape).collect::<Vec<_>>();
        assert_eq!(shapes(0), [[1, 60, 2]]);
        assert_eq!(shapes(1), [[2, 20, 3]]);
        assert_eq!(shapes(3), [[1, 24, 5]]);
    }
}
