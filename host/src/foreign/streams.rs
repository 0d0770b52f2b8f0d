//! Streams for work on another framework's arrays.

use crate::common::{Device, Error, Result};
use crate::driver::{Gpu, GpuStream};
use crate::runtime::{CpuOptions, Queue, Scratch, Stream, thread_count};
use std::ops::Range;
use std::sync::Arc;

/// Where a call runs.
pub enum Place {
    /// For arrays on a GPU: the `CUstream` that their framework has made current.
    Stream(usize),
    /// For arrays in host memory: the name of a device.
    Device(String, CpuOptions),
}

impl Place {
    /// The stream for arrays on `gpu`, or in host memory.
    ///
    /// # Safety
    /// As for [`lent_stream`] or `own_stream`.
    pub(super) unsafe fn open(
        self,
        gpu: Option<usize>,
        scratch: Range<usize>,
        is_awaited: bool,
    ) -> Result<Stream> {
        // SAFETY: the caller's promise.
        unsafe {
            match (self, gpu) {
                (Self::Stream(handle), Some(gpu)) => lent_stream(gpu, handle, scratch, is_awaited),
                (Self::Device(name, options), None) => own_stream(name.parse()?, options, scratch),
                _ => Err(Error::invalid("device", "does not match the arrays")),
            }
        }
    }
}

/// Waits for a stream from [`Place::open`], unless its fault is left for a later call to report.
pub(super) fn finish(stream: &Stream) -> Result<()> {
    let is_waited_for = stream.queue.gpu.as_ref().is_none_or(|gpu| gpu.has_own_fault_record());
    if is_waited_for { stream.wait() } else { Ok(()) }
}

/// The threads of the CPU device.
pub fn cpu_threads() -> usize {
    thread_count()
}

/// A stream that launches on the framework's `CUstream`, and that does not wait when it is dropped.
/// Such streams of one GPU share a fault record: this fails if an earlier launch has left one there.
/// One that `is_awaited` has a record of its own. Neither holds while it is being captured.
///
/// Temporary arrays are taken from the addresses in `scratch`.
///
/// # Safety
/// `handle` is null or a stream of that GPU's primary context, and outlives the result. The result is
/// used for nothing but one call. `scratch` is memory of that GPU, which nothing else uses until the
/// call ends.
pub unsafe fn lent_stream(
    ordinal: usize,
    handle: usize,
    scratch: Range<usize>,
    is_awaited: bool,
) -> Result<Stream> {
    let gpu = Gpu::open(ordinal)?;
    let mut lent = GpuStream::foreign(gpu, handle);
    if lent.has_fault() && !lent.is_captured()? {
        gpu.report_foreign_fault(false)?;
    }
    if is_awaited {
        lent.borrow_fault_record()?;
    }
    let mut queue = Queue::new(gpu.device(), Some(lent));
    queue.scratch = Some(Scratch::new(scratch));
    Ok(Stream { queue: Arc::new(queue) })
}

/// A stream of ours, for arrays in host memory. It fails if a launch on a lent stream of that device has
/// left a fault.
///
/// # Safety
/// For the CPU, `scratch` is host memory that nothing else uses while the stream lives.
unsafe fn own_stream(device: Device, options: CpuOptions, scratch: Range<usize>) -> Result<Stream> {
    if let Some(gpu) = device.gpu() {
        return gpu.report_foreign_fault(false).and_then(|()| device.stream());
    }
    let mut queue = Queue::new(device, None);
    (queue.scratch, queue.cpu.options) = (Some(Scratch::new(scratch)), options);
    Ok(Stream { queue: Arc::new(queue) })
}

/// Waits for every GPU that is open, and returns the first fault.
pub fn synchronize() -> Result<()> {
    Gpu::opened().try_for_each(|gpu| gpu.report_foreign_fault(true))
}
