//! The functions on slices.

use super::options::{Convolution, Convolution1d, Options};
use super::pieces::{HostRows, filter_in_pieces};
use super::sample::Sample;
use crate::common::{Device, Result, try_zeros};

fn filter_slice<T: Sample>(
    is_convolution: bool,
    signal: &[T],
    filter: &[T],
    how: impl Options<T>,
) -> Result<Vec<T>> {
    how.axis_within(1)?;
    let (task, outputs) = how.task(is_convolution, signal.len(), filter.len())?;
    task.check(signal.len(), filter.len(), outputs)?;
    let mut output = try_zeros(outputs)?;
    let inputs = [signal, filter].map(|values| HostRows { values, shape: [1, values.len(), 1] });
    filter_in_pieces(Device::from_env()?, inputs, task, &mut output, [1, outputs, 1])?;
    Ok(output)
}

/// [`Stream::convolve`](crate::Stream::convolve) on slices. A signal of any length passes through the device in pieces.
pub fn convolve<T: Sample>(
    signal: &[T],
    filter: &[T],
    how: impl Into<Convolution>,
) -> Result<Vec<T>> {
    filter_slice(true, signal, filter, how.into())
}

/// [`Stream::correlate`](crate::Stream::correlate) on slices, in pieces.
pub fn correlate<T: Sample>(
    signal: &[T],
    filter: &[T],
    how: impl Into<Convolution>,
) -> Result<Vec<T>> {
    filter_slice(false, signal, filter, how.into())
}

/// [`Stream::convolve1d`](crate::Stream::convolve1d) on slices, in pieces.
pub fn convolve1d<T: Sample>(
    signal: &[T],
    filter: &[T],
    how: impl Into<Convolution1d<T>>,
) -> Result<Vec<T>> {
    filter_slice(true, signal, filter, how.into())
}

/// [`Stream::correlate1d`](crate::Stream::correlate1d) on slices, in pieces.
pub fn correlate1d<T: Sample>(
    signal: &[T],
    filter: &[T],
    how: impl Into<Convolution1d<T>>,
) -> Result<Vec<T>> {
    filter_slice(false, signal, filter, how.into())
}
