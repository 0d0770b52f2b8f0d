//! Convolution and cross-correlation in one dimension.

mod choice;
mod digits;
mod direct;
mod fft;
mod fft_plan;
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
pub use options::{Boundary, Convolution, Convolution1d, Method, Mode};
pub(crate) use options::{Options, ensure_has_taps};
pub use pieces::{HostRows, filter_in_pieces};
pub use prepared::{PreparedFilter, Taps, spectrum_words};
pub use sample::Sample;
pub use streaming::StreamingFilter;
pub use task::Task;

use crate::error::ensure_shape;
use crate::layout::Layout;
use crate::{Array, Error, Result, Stream, View, ViewMut};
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
    fn new<const M: usize>(
        is_convolution: bool,
        signal: View<'a, T, N>,
        Taps { view, spectrum }: Taps<'a, T, M>,
        how: impl Options<T>,
    ) -> Result<Self> {
        let axis = how.axis_within(N)?;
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
        let (task, outputs) = how.task(is_convolution, signal.shape()[axis], layout.shape[axis])?;
        let shape = result_shape([signal.shape(), layout.shape], axis, outputs)?;
        Ok(Self { inputs: [signal, view.with_layout(layout)], spectrum, task, axis, shape })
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
        Call::new(true, signal.into(), filter.into(), how.into())?.allocate(self)
    }

    /// [`convolve`](Self::convolve) into a given array.
    pub fn convolve_into<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution>,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        Call::new(true, signal.into(), filter.into(), how.into())?.write(self, output.into())
    }

    /// Cross-correlates each row of `signal` with `filter`. This is [`convolve`](Self::convolve) with
    /// the filter reversed and conjugated.
    pub fn correlate<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution>,
    ) -> Result<Array<T, N>> {
        Call::new(false, signal.into(), filter.into(), how.into())?.allocate(self)
    }

    /// [`correlate`](Self::correlate) into a given array.
    pub fn correlate_into<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution>,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        Call::new(false, signal.into(), filter.into(), how.into())?.write(self, output.into())
    }

    /// Convolves each row as `scipy.ndimage.convolve1d` does, with an output for each sample. `how` is a
    /// [`Boundary`], or a [`Convolution1d`]. Filters are given as to [`convolve`](Self::convolve).
    pub fn convolve1d<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution1d<T>>,
    ) -> Result<Array<T, N>> {
        Call::new(true, signal.into(), filter.into(), how.into())?.allocate(self)
    }

    /// [`convolve1d`](Self::convolve1d) into a given array.
    pub fn convolve1d_into<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution1d<T>>,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        Call::new(true, signal.into(), filter.into(), how.into())?.write(self, output.into())
    }

    /// [`convolve1d`](Self::convolve1d) for cross-correlation, as `scipy.ndimage.correlate1d`.
    pub fn correlate1d<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution1d<T>>,
    ) -> Result<Array<T, N>> {
        Call::new(false, signal.into(), filter.into(), how.into())?.allocate(self)
    }

    /// [`correlate1d`](Self::correlate1d) into a given array.
    pub fn correlate1d_into<'a, T: Sample, const N: usize, const M: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<Taps<'a, T, M>>,
        how: impl Into<Convolution1d<T>>,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        Call::new(false, signal.into(), filter.into(), how.into())?.write(self, output.into())
    }
}
