//! A convolution whose signal arrives in chunks.

use super::options::{Convolution, Mode, Options};
use super::pieces::{HostRows, filter_in_pieces};
use super::sample::Sample;
use super::task::Task;
use crate::common::{Device, Error, Result, try_zeros};

/// Convolves a signal in host memory that arrives in chunks of any size. What [`push`](Self::push) and
/// [`finish`](Self::finish) return is, end to end, the result of one call on the whole signal.
///
/// ```
/// use inbounds::{Device, Mode, StreamingFilter};
///
/// let mut filter = StreamingFilter::new(Device::from_env()?, &[1.0, 10.0], 1, Mode::Full)?;
/// assert_eq!(filter.push(&[1.0, 2.0])?, [1.0, 12.0]);
/// assert_eq!(filter.push(&[3.0])?, [23.0]);
/// assert_eq!(filter.finish()?, [30.0]);
/// # Ok::<(), inbounds::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StreamingFilter<T> {
    device: Device,
    taps: Vec<T>,
    channels: usize,
    how: Convolution,
    /// The samples that later outputs need.
    recent: Vec<T>,
    /// Frames before those.
    forgotten: usize,
    /// Frames of output so far.
    returned: usize,
}

impl<T: Sample> StreamingFilter<T> {
    /// Signal and output are frames of `channels` interleaved samples. Each channel is filtered alike.
    pub fn new(
        device: Device,
        taps: &[T],
        channels: usize,
        how: impl Into<Convolution>,
    ) -> Result<Self> {
        let how = how.into();
        Options::<T>::axis_within(&how, 1)?;
        Options::<T>::task(how, true, 0, taps.len())?.0.check(0, taps.len(), 0)?;
        if channels == 0 {
            return Err(Error::invalid("channels", "is 0, but must be at least 1"));
        }
        Ok(Self {
            device,
            taps: taps.to_vec(),
            channels,
            how,
            recent: Vec::new(),
            forgotten: 0,
            returned: 0,
        })
    }

    /// Takes the next samples, and returns the outputs that no later sample can change. A chunk may end
    /// within a frame. After an error the filter is as it was before the call.
    pub fn push(&mut self, chunk: &[T]) -> Result<Vec<T>> {
        let (before, taps) = (self.recent.len(), self.taps.len());
        self.recent.extend_from_slice(chunk);
        let first = self.how.mode.first_lag(true, taps, taps);
        let most = if let Mode::Lags { count, .. } = self.how.mode { count } else { usize::MAX };
        let ready = (self.frames() as i64 - first).max(0) as usize;
        let output =
            self.outputs(first, ready.min(most)).inspect_err(|_| self.recent.truncate(before))?;
        let stale = (self.recent.len() / self.channels).saturating_sub(taps - 1);
        self.recent.drain(..stale * self.channels);
        self.forgotten += stale;
        Ok(output)
    }

    /// Ends the signal, and returns the remaining outputs.
    pub fn finish(mut self) -> Result<Vec<T>> {
        let spare = self.recent.len() % self.channels;
        if spare > 0 {
            let problem = format!("ends with {spare} of a frame's {} samples", self.channels);
            return Err(Error::invalid("signal", problem));
        }
        let (task, count) = Options::<T>::task(self.how, true, self.frames(), self.taps.len())?;
        self.outputs(task.first, count)
    }

    fn frames(&self) -> usize {
        self.forgotten + self.recent.len() / self.channels
    }

    /// Those of the `count` outputs from lag `first` that were not returned yet.
    fn outputs(&mut self, first: i64, count: usize) -> Result<Vec<T>> {
        let (shape, held) =
            ([1, count - self.returned, self.channels], self.frames() - self.forgotten);
        let signal = HostRows {
            values: &self.recent[..held * self.channels],
            shape: [1, held, self.channels],
        };
        let filter = HostRows { values: &self.taps, shape: [1, self.taps.len(), 1] };
        let task =
            Task::new(true, first + self.returned as i64 - self.forgotten as i64, self.how.method);
        let mut output = try_zeros(shape[1].saturating_mul(self.channels))?;
        filter_in_pieces(self.device, [signal, filter], task, &mut output, shape)?;
        self.returned = count;
        Ok(output)
    }
}
