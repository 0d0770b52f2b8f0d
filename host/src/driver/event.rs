//! Events. `cust`'s own can be recorded only on `cust`'s streams, which always block.

use super::status::Status;
use super::{Gpu, Handle};
use crate::Result;
use cust::sys::{self, CUevent_flags};
use std::ptr::null_mut;
use std::time::Duration;

pub(super) struct Event {
    gpu: &'static Gpu,
    handle: Handle<sys::CUevent>,
}

impl Event {
    /// Marks the end of the work that `stream` has been given.
    pub fn after(gpu: &'static Gpu, stream: Handle<sys::CUstream>, is_timed: bool) -> Result<Self> {
        let flags = if is_timed {
            CUevent_flags::CU_EVENT_DEFAULT
        } else {
            CUevent_flags::CU_EVENT_DISABLE_TIMING
        };
        gpu.with(|| {
            let mut handle = null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { sys::cuEventCreate(&mut handle, flags as u32) }.check()?;
            let event = Self { gpu, handle: Handle(handle) };
            // SAFETY: both handles are live.
            unsafe { sys::cuEventRecord(handle, stream.0) }.check().map(|()| event)
        })
    }

    /// Makes the later work of `stream` wait for this event.
    pub fn hold_back(&self, stream: Handle<sys::CUstream>) -> Result<()> {
        // SAFETY: both handles are live.
        self.gpu.with(|| unsafe { sys::cuStreamWaitEvent(stream.0, self.handle.0, 0) }.check())
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the handle is live.
        self.gpu.with(|| unsafe { sys::cuEventSynchronize(self.handle.0) }.check())
    }

    pub fn time_since(&self, start: &Self) -> Result<Duration> {
        self.wait()?;
        let mut milliseconds = 0.0;
        self.gpu.with(|| {
            // SAFETY: both handles are live, and the pointer is to a local.
            unsafe { sys::cuEventElapsedTime(&mut milliseconds, start.handle.0, self.handle.0) }
                .check()
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and the driver keeps a pending event until it has passed. This
        // fails only once the context is lost, which the next call reports.
        _ = self.gpu.with(|| unsafe { sys::cuEventDestroy_v2(self.handle.0) }.check());
    }
}
