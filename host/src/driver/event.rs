//! Events. `cust`'s own can be recorded only on `cust`'s streams, which always block.

use super::context::{Context, Handle};
use super::status::Status;
use crate::common::Result;
use cust::sys::{self, CUevent_flags};
use std::ptr::null_mut;
use std::time::Duration;

pub(super) struct Event {
    context: Context,
    handle: Handle<sys::CUevent>,
}

impl Event {
    /// Marks the end of the work that `stream` has been given.
    pub fn after(context: Context, stream: Handle<sys::CUstream>, is_timed: bool) -> Result<Self> {
        let flags = if is_timed {
            CUevent_flags::CU_EVENT_DEFAULT
        } else {
            CUevent_flags::CU_EVENT_DISABLE_TIMING
        };
        context.with(|| {
            let mut handle = null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { sys::cuEventCreate(&mut handle, flags as u32) }.check()?;
            let event = Self { context, handle: Handle(handle) };
            // SAFETY: both handles are live.
            unsafe { sys::cuEventRecord(handle, stream.0) }.check().map(|()| event)
        })
    }

    /// Makes the later work of `stream` wait for this event.
    pub fn hold_back(&self, stream: Handle<sys::CUstream>) -> Result<()> {
        // SAFETY: both handles are live.
        self.context.with(|| unsafe { sys::cuStreamWaitEvent(stream.0, self.handle.0, 0) }.check())
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the handle is live.
        self.context.with(|| unsafe { sys::cuEventSynchronize(self.handle.0) }.check())
    }

    pub fn time_since(&self, start: &Self) -> Result<Duration> {
        self.wait()?;
        let mut milliseconds = 0.0;
        self.context.with(|| {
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
        _ = self.context.with(|| unsafe { sys::cuEventDestroy_v2(self.handle.0) }.check());
    }
}
