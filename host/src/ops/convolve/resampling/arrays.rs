//! The methods on arrays.

use super::super::options::checked_axis;
use super::super::sample::FloatSample;
use super::super::task::ensure_has_taps;
use super::plan::{Plan, Rate};
use crate::array::{Array, Layout, View, ViewMut, element_count};
use crate::common::{Result, ensure_shape};
use crate::runtime::Stream;

/// The factors of [`Stream::upfirdn`], and its axis.
///
/// ```
/// use inbounds::{Device, Resampling};
///
/// let stream = Device::from_env()?.stream()?;
/// let (signal, filter) = (stream.upload([3], &[1.0, 2.0, 3.0])?, stream.upload([3], &[1.0; 3])?);
/// let resampled = stream.upfirdn(&signal, &filter, Resampling::new(3, 2))?;
/// assert_eq!(stream.download(&resampled)?, [1.0, 1.0, 2.0, 3.0, 3.0]);
/// # Ok::<(), inbounds::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resampling {
    up: usize,
    down: usize,
    axis: Option<usize>,
}

impl Resampling {
    /// Along the last axis. Each factor is from 1 to 2^30.
    pub fn new(up: usize, down: usize) -> Self {
        Self { up, down, axis: None }
    }

    /// Resamples along `axis`.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// The rate, the axis, and the shape of the result.
    fn checked<T, const N: usize>(
        self,
        mut shape: [usize; N],
        [taps]: [usize; 1],
    ) -> Result<(Rate, usize, [usize; N])> {
        let rate = Rate::new(self.up as i128, self.down as i128, 0)?;
        let axis = checked_axis(self.axis.unwrap_or(N.saturating_sub(1)), N)?;
        ensure_has_taps(taps)?;
        if shape[axis] > 0 {
            shape[axis] =
                rate.outputs(shape[axis].into(), taps.into()).size().unwrap_or(usize::MAX);
        }
        element_count(&shape, size_of::<T>()).map(|_| (rate, axis, shape))
    }
}

impl Stream {
    /// Puts `up - 1` zeros between the samples of each row, convolves with `filter`, and keeps every `down`-th
    /// output, as `scipy.signal.upfirdn` does. N samples and M taps give `((N - 1) * up + M - 1) / down + 1`
    /// outputs, and an empty signal none.
    pub fn upfirdn<'a, T: FloatSample, const N: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<View<'a, T, 1>>,
        how: Resampling,
    ) -> Result<Array<T, N>> {
        let (signal, filter) = (signal.into(), filter.into());
        let mut output = self.unwritten(how.checked::<T, N>(signal.shape(), filter.shape())?.2)?;
        self.upfirdn_into(signal, filter, how, &mut output).map(|()| output)
    }

    /// [`upfirdn`](Self::upfirdn) into a given array.
    pub fn upfirdn_into<'a, T: FloatSample, const N: usize>(
        &self,
        signal: impl Into<View<'a, T, N>>,
        filter: impl Into<View<'a, T, 1>>,
        how: Resampling,
        output: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        let (signal, filter, ViewMut { view, is_whole }) =
            (signal.into(), filter.into(), output.into());
        let (rate, axis, shape) = how.checked::<T, N>(signal.shape(), filter.shape())?;
        ensure_shape(("output", view.shape()), ("the result", shape))?;
        if view.layout.len() == 0 {
            return Ok(());
        }
        let arrays =
            [signal.layout.strided(), Layout::strided(&filter.layout), view.layout.strided()];
        Plan::<T>::new(arrays, rate, axis)?.launch(
            self,
            [signal.buffer, filter.buffer, view.buffer],
            is_whole,
        )
    }
}
