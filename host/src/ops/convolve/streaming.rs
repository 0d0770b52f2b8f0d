//! A convolution whose signal arrives in chunks.

use super::options::{Convolution, Mode, Options};
use super::partitions::Partitions;
use super::pieces::{HostRows, filter_in_pieces};
use super::sample::Sample;
use super::task::{Method, Task};
use super::types::{Filtered, Route};
use crate::common::{Device, Error, Result, try_zeros};
use bytemuck::cast;
use inbounds_kernels::ops::convolve::number::{Stored, Sum};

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
    /// Frames of one tap, or of one for each channel.
    taps: Vec<T>,
    len: usize,
    channels: usize,
    how: Convolution,
    /// The samples that later outputs need.
    recent: Vec<T>,
    /// Frames before those.
    forgotten: usize,
    /// Frames of output so far.
    returned: usize,
    /// Made when first needed.
    partitions: Option<Partitions>,
}

impl<T: Sample> StreamingFilter<T> {
    /// Signal and output are frames of `channels` interleaved samples. Each channel is filtered alike.
    pub fn new(
        device: Device,
        taps: &[T],
        channels: usize,
        how: impl Into<Convolution>,
    ) -> Result<Self> {
        Self::with_frames(device, (taps, taps.len()), channels, how.into())
    }

    /// Like [`new`](Self::new), with a filter for each channel. `taps` are interleaved as the samples are.
    pub fn per_channel(
        device: Device,
        taps: &[T],
        channels: usize,
        how: impl Into<Convolution>,
    ) -> Result<Self> {
        if channels > 0 && !taps.len().is_multiple_of(channels) {
            let problem =
                format!("has {} taps, which {channels} channels cannot share equally", taps.len());
            return Err(Error::invalid("filter", problem));
        }
        Self::with_frames(device, (taps, taps.len() / channels.max(1)), channels, how.into())
    }

    fn with_frames(
        device: Device,
        (taps, len): (&[T], usize),
        channels: usize,
        how: Convolution,
    ) -> Result<Self> {
        Options::<T>::axis_within(&how, 1)?;
        Options::<T>::task(how, true, 0, len)?.0.check(0, len, 0)?;
        if channels == 0 {
            return Err(Error::invalid("channels", "is 0, but must be at least 1"));
        }
        let (taps, recent) = (taps.to_vec(), Vec::new());
        Ok(Self {
            device,
            taps,
            len,
            channels,
            how,
            recent,
            forgotten: 0,
            returned: 0,
            partitions: None,
        })
    }

    /// Takes the next samples, and returns the outputs that no later sample can change. A chunk may end
    /// within a frame. After an error the filter is as it was before the call.
    pub fn push(&mut self, chunk: &[T]) -> Result<Vec<T>> {
        let (before, taps) = (self.recent.len(), self.len);
        self.recent.extend_from_slice(chunk);
        let first = self.how.mode.first_lag(true, taps, taps);
        let most = if let Mode::Lags { count, .. } = self.how.mode { count } else { usize::MAX };
        let ready = (self.frames() as i64 - first).max(0) as usize;
        let output = self.outputs(first, ready.min(most)).inspect_err(|_| {
            self.recent.truncate(before);
            self.partitions = None;
        })?;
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
        let (task, count) = Options::<T>::task(self.how, true, self.frames(), self.len)?;
        self.outputs(task.first, count)
    }

    fn frames(&self) -> usize {
        self.forgotten + self.recent.len() / self.channels
    }

    /// Those of the `count` outputs from lag `first` that were not returned yet.
    fn outputs(&mut self, first: i64, count: usize) -> Result<Vec<T>> {
        let (shape, held) =
            ([1, count - self.returned, self.channels], self.frames() - self.forgotten);
        let (samples, lag) = (&self.recent[..held * self.channels], first + self.returned as i64);
        let filters = self.taps.len() / self.len;
        let is_partitioned = !self.device.is_gpu()
            && self.how.method != Method::Direct
            && T::Bits::ROUTE == Route::Itself
            && Partitions::suit(self.len, shape[1])
            && (0..=self.frames() as i64 - shape[1] as i64).contains(&lag);
        let mut tail = None;
        if is_partitioned {
            let partitions =
                self.partitions.get_or_insert_with(|| Partitions::new(&self.taps, filters));
            let wanted = lag as usize..lag as usize + shape[1];
            tail = partitions.tail((samples, self.forgotten), self.channels, wanted);
        }
        let taps = if tail.is_some() { Partitions::block_len(self.len) } else { self.len };
        let signal = HostRows { values: samples, shape: [1, held, self.channels] };
        let filter = HostRows { values: &self.taps[..taps * filters], shape: [1, taps, filters] };
        let task = Task::new(true, lag - self.forgotten as i64, self.how.method);
        let mut output = try_zeros(shape[1].saturating_mul(self.channels))?;
        filter_in_pieces(self.device, [signal, filter], task, &mut output, shape)?;
        for (sum, late) in output.iter_mut().zip(tail.into_iter().flatten()) {
            *sum = cast(T::Bits::from_sum(
                cast::<T, T::Bits>(*sum).to_sum().plus(cast::<T, T::Bits>(late).to_sum()),
            ));
        }
        self.returned = count;
        Ok(output)
    }
}
