//! Convolution and cross-correlation in one dimension.

mod choice;
mod digits;
mod direct;
mod fft;
mod options;
mod pieces;
mod prepared;
mod ragged;
mod rows;
mod run;
mod sample;
mod streaming;
mod task;

pub use fft::Spectrum;
pub(crate) use options::ensure_has_taps;
pub use options::{Boundary, Convolution, Method, Mode};
pub use pieces::{HostRows, filter_in_pieces};
pub use prepared::{PreparedFilter, Taps, spectrum_words};
pub use sample::Sample;
pub use streaming::StreamingFilter;
pub use task::Task;

use crate::error::ensure_shape;
use crate::layout::Layout;
use crate::{Array, Error, Result, Stream, View, ViewMut};
use options::checked_axis;
use run::result_shape;

/// A call whose arguments fit together.
struct Call<'a, T, const N: usize> {
    inputs: [View<'a, T, N>; 2],
    spectrum: Option<Spectrum<'a>>,
    task: Task<T>,
    axis: usize,
    shape: [usize; N],
}

impl<'a, T: Sample, const N: usize> Call<'a, T, N> {
    /// `task` takes the numbers of samples and taps, and also gives that of the outputs.
    fn new<const M: usize>(
        signal: View<'a, T, N>,
        Taps { view, spectrum }: Taps<'a, T, M>,
        axis: usize,
        task: impl FnOnce(usize, usize) -> Result<(Task<T>, usize)>,
    ) -> Result<Self> {
        if M == 0 || M > N {
            return Err(Error::invalid(
                "filter",
                format!("has rank {M}, but must have 1 to the signal's {N}"),
            ));
        }
        let mut layout = Layout { offset: view.layout.offset, shape: [1; N], strides: [0; N] };
        let first = if M == 1 { axis } else { N - M };
        layout.shape[first..][..M].copy_from_slice(&view.layout.shape);
        layout.strides[first..][..M].copy_from_slice(&view.layout.strides);
        let (task, outputs) = task(signal.shape()[axis], layout.shape[axis])?;
        let shape = result_shape([signal.shape(), layout.shape], axis, outputs)?;
        Ok(Self { inputs: [signal, view.with_layout(layout)], spectrum, task, axis, shape })
    }

    fn sliding<const M: usize>(
        is_convolution: bool,
        signal: View<'a, T, N>,
        filter: Taps<'a, T, M>,
        how: Convolution,
    ) -> Result<Self> {
        Self::new(signal, filter, how.axis_within(N)?, |samples, taps| {
            how.task(is_convolution, samples, taps)
        })
    }

    fn centred<const M: usize>(
        is_convolution: bool,
        signal: View<'a, T, N>,
        filter: Taps<'a, T, M>,
        (axis, boundary, origin): (usize, Boundary<T>, isize),
    ) -> Result<Self> {
        Self::new(signal, filter, checked_axis(axis, N)?, |samples, taps| {
            Ok((Task::centred(is_convolution, taps, boundary, origin)?, samples))
        })
    }

    fn write(self, stream: &Stream, output: ViewMut<T, N>) -> Result<()> {
        ensure_shape(("output", output.shape()), ("the result", self.shape))?;
        stream.filter_into(self.inputs, self.spectrum, (self.task, self.axis), output)
    }

    fn allocate(self, stream: &Stream) -> Result<Array<T, N>> {
        let mut output = stream.unwritten(self.shape)?;
        self.write(stream, output.view_mut()).map(|()| output)
    }
}

impl Stream {
    /// Convolves each row of `signal` with `filter`, as `scipy.signal.convolve` does one row. `how` is a
    /// [`Mode`], or a [`Convolution`] for another axis than the last or a forced method.
    ///
    /// A filter of rank 1 serves every row. Any other is aligned with the signal's last axes, and the
    /// two are broadcast as in NumPy on all axes but the one that is filtered.
    pub fn convolve<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution>,
    ) -> Result<Array<T, N>> {
        Call::sliding(true, signal.into(), filter.into(), how.into())?.allocate(self)
    }

    /// [`convolve`](Self::convolve) into a given array.
    pub fn convolve_into<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution>,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        Call::sliding(true, signal.into(), filter.into(), how.into())?.write(self, output.into())
    }

    /// Cross-correlates each row of `signal` with `filter`. This is [`convolve`](Self::convolve) with
    /// the filter reversed and conjugated.
    pub fn correlate<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution>,
    ) -> Result<Array<T, N>> {
        Call::sliding(false, signal.into(), filter.into(), how.into())?.allocate(self)
    }

    /// [`correlate`](Self::correlate) into a given array.
    pub fn correlate_into<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution>,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        Call::sliding(false, signal.into(), filter.into(), how.into())?.write(self, output.into())
    }

    /// Convolves along `axis` as `scipy.ndimage.convolve1d` does: there is an output for each sample, on
    /// which tap `taps / 2 + origin` lies. Filters are given as to [`convolve`](Self::convolve).
    pub fn convolve1d<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        axis: usize,
        boundary: Boundary<T>,
        origin: isize,
    ) -> Result<Array<T, N>> {
        Call::centred(true, signal.into(), filter.into(), (axis, boundary, origin))?.allocate(self)
    }

    /// [`convolve1d`](Self::convolve1d) into a given array.
    pub fn convolve1d_into<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        axis: usize,
        boundary: Boundary<T>,
        origin: isize,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        Call::centred(true, signal.into(), filter.into(), (axis, boundary, origin))?
            .write(self, output.into())
    }

    /// [`convolve1d`](Self::convolve1d) for cross-correlation, as `scipy.ndimage.correlate1d`.
    pub fn correlate1d<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        axis: usize,
        boundary: Boundary<T>,
        origin: isize,
    ) -> Result<Array<T, N>> {
        Call::centred(false, signal.into(), filter.into(), (axis, boundary, origin))?.allocate(self)
    }

    /// [`correlate1d`](Self::correlate1d) into a given array.
    pub fn correlate1d_into<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        axis: usize,
        boundary: Boundary<T>,
        origin: isize,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        Call::centred(false, signal.into(), filter.into(), (axis, boundary, origin))?
            .write(self, output.into())
    }
}
