//! Streams.

use super::queue::Queue;
use crate::common::{Device, Result};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A queue of work on one device, made by [`Device::stream`].
///
/// On a GPU a call returns once its work is queued. On the CPU the work runs within the call, on all
/// cores. On both, a fault in a kernel comes back from the next [`wait`](Self::wait) or
/// [`download`](Self::download). Dropping a stream waits for its work.
pub struct Stream {
    pub(crate) queue: Arc<Queue>,
}

/// What a stream has asked of its device so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Kernels launched.
    pub launches: u64,
    /// Blocks of device memory allocated.
    pub allocations: u64,
    /// Uploads, downloads and copies.
    pub copies: u64,
}

impl Stream {
    /// The device that does the work.
    pub fn device(&self) -> Device {
        self.queue.device
    }

    /// Waits for all work so far, and returns the first fault since the last wait.
    pub fn wait(&self) -> Result<()> {
        self.queue.wait()
    }

    /// How long the device takes over what `work` gives to this stream. It waits for the result.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let elapsed = match &self.queue.gpu {
            Some(gpu) => gpu.time(work)?,
            None => {
                let start = Instant::now();
                work().map(|()| start.elapsed())?
            }
        };
        self.wait().map(|()| elapsed)
    }

    /// Counts of the work so far.
    pub fn counters(&self) -> Counters {
        Counters {
            launches: self.queue.launches.load(Relaxed),
            allocations: self.queue.allocations.load(Relaxed),
            copies: self.queue.copies.load(Relaxed),
        }
    }

    /// Makes this stream take the library's kernels from `ptx`, or from the embedded PTX again.
    ///
    /// # Safety
    /// `ptx` comes from the PTX build. If it lacks the checks, no kernel may go out of range.
    #[cfg(feature = "unchecked-ptx")]
    #[doc(hidden)]
    pub unsafe fn substitute_ptx(&mut self, ptx: Option<&'static str>) {
        if let Some(gpu) = &self.queue.gpu {
            *crate::common::lock(&gpu.substitute) = ptx;
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.queue.finish();
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream on {}", self.device())
    }
}
