//! Work on another framework's arrays and streams. The Python package is its only user, so it is not
//! a stable interface.

use crate::buffer::Buffer;
use crate::cpu::ALIGNMENT;
use crate::driver::{self, GpuStream, Survey};
use crate::layout::Layout;
use crate::queue::Queue;
use crate::{Device, Element, Error, Result, Stream, View, ViewMut};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use crate::ops::convolve::{HostRows, Spectrum, Task, filter_in_pieces, spectrum_words};

/// The driver and its GPUs. It makes no context, and so takes no GPU memory.
pub fn survey() -> Result<Survey> {
    driver::survey()
}

/// The threads of the CPU device.
pub fn cpu_threads() -> usize {
    crate::cpu::thread_count()
}

/// A stream that launches on the framework's `CUstream`, and that does not wait when it is dropped.
/// Such streams of one GPU share a fault record: this fails if an earlier launch has left one there.
/// One that `is_awaited` has a record of its own for [`finish`]. Neither holds while it is being captured.
///
/// An operation takes its temporary arrays from the addresses in `scratch`. If those are too few, it
/// fails with the [`Error::OutOfMemory`] that says how many to call it again with.
///
/// # Safety
/// `handle` is null or a stream of that GPU's primary context, and outlives the result. The result is
/// used for nothing but operations on [`ForeignArray`]s. `scratch` is memory of that GPU, which nothing
/// else uses until their work ends.
pub unsafe fn stream(
    ordinal: usize,
    handle: usize,
    scratch: Range<usize>,
    is_awaited: bool,
) -> Result<Stream> {
    let gpu = driver::Gpu::open(ordinal)?;
    let mut lent = GpuStream::foreign(gpu, handle);
    if lent.has_fault() && !lent.is_captured()? {
        gpu.report_foreign_fault(false)?;
    }
    if is_awaited {
        lent.borrow_fault_record()?;
    }
    let mut queue = Queue::on(Device::of_gpu(gpu), Some(lent));
    queue.scratch = Some(Scratch::new(scratch));
    Ok(Stream { queue: Arc::new(queue) })
}

/// Waits for the stream and returns its fault, unless it leaves faults to a later call.
pub fn finish(stream: &Stream) -> Result<()> {
    if stream.queue.gpu.as_ref().is_none_or(GpuStream::has_own_fault_record) {
        stream.wait()?;
    }
    Ok(())
}

/// Lent memory, which is handed out once from its start.
pub(crate) struct Scratch {
    start: usize,
    capacity: usize,
    wanted: AtomicUsize,
}

impl Scratch {
    /// That of CUDA's own allocations, which keeps a warp's accesses within their cache lines.
    const ALIGNMENT: usize = 256;

    fn new(addresses: Range<usize>) -> Self {
        let start = addresses.start.next_multiple_of(Self::ALIGNMENT);
        Self { start, capacity: addresses.end.saturating_sub(start), wanted: AtomicUsize::new(0) }
    }

    /// The address may lie past the end. No work is submitted from then on, so all of a call's arrays
    /// are counted before it fails.
    pub fn take(&self, bytes: usize) -> usize {
        let bytes = bytes.next_multiple_of(Self::ALIGNMENT);
        let before = self.wanted.update(Relaxed, Relaxed, |wanted| wanted.saturating_add(bytes));
        self.start + before.min(self.capacity)
    }

    pub fn ensure_suffices(&self, device: Device) -> Result<()> {
        match self.wanted.load(Relaxed) {
            wanted if wanted <= self.capacity => Ok(()),
            wanted => {
                Err(Error::OutOfMemory { bytes: wanted.saturating_add(Self::ALIGNMENT), device })
            }
        }
    }
}

/// Fails if a launch on a foreign stream of `device` has left a fault.
pub fn report_fault(device: Device) -> Result<()> {
    device.gpu().map_or(Ok(()), |gpu| gpu.report_foreign_fault(false))
}

/// Waits for every GPU that is open, and returns the first fault.
pub fn synchronize() -> Result<()> {
    driver::Gpu::opened()?.into_iter().try_for_each(|gpu| gpu.report_foreign_fault(true))
}

/// Memory that another framework owns.
pub struct ForeignArray<T, const N: usize> {
    buffer: Buffer,
    layout: Layout<N>,
    marker: PhantomData<T>,
}

impl<T: Element, const N: usize> ForeignArray<T, N> {
    /// `address` is that of the element at index zero, and `strides` are in elements.
    ///
    /// # Safety
    /// Each element is a `T` on the stream's device that the stream may use, and that stays valid
    /// until its work ends. One that is written through [`view_mut`](Self::view_mut) is writable and
    /// belongs to no other argument of that call.
    pub unsafe fn new(
        stream: &Stream,
        argument: &'static str,
        address: usize,
        shape: [usize; N],
        strides: [isize; N],
    ) -> Result<Self> {
        let is_empty = shape.contains(&0);
        if !is_empty && (address == 0 || !address.is_multiple_of(size_of::<T>())) {
            return Err(Error::invalid(argument, "is not aligned to its elements"));
        }
        // As if it were part of a buffer at address zero, which like any other starts on a quad.
        let offset = if is_empty { 0 } else { address / size_of::<T>() };
        let all_memory = isize::MAX as usize / size_of::<T>();
        let layout = Layout { offset, shape, strides }.within(all_memory, size_of::<T>())?;
        Ok(Self {
            buffer: Buffer::foreign(&stream.queue, if is_empty { ALIGNMENT } else { 0 }),
            layout,
            marker: PhantomData,
        })
    }

    /// For reading.
    pub fn view(&self) -> View<'_, T, N> {
        View::new(&self.buffer, self.layout)
    }

    /// For writing. It fails where two indices could name one element.
    pub fn view_mut(&mut self, argument: &'static str) -> Result<ViewMut<'_, T, N>> {
        if !self.layout.has_distinct_elements() {
            return Err(Error::invalid(argument, "has strides that could write an element twice"));
        }
        Ok(ViewMut { view: self.view(), is_whole: true })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scratch_asks_for_enough_at_any_alignment() {
        let take_all = |scratch: &Scratch| [1, 256, 1000].map(|bytes| (scratch.take(bytes), bytes));
        let empty = Scratch::new(0..0);
        take_all(&empty);
        let Err(Error::OutOfMemory { bytes, .. }) = empty.ensure_suffices(Device::cpu()) else {
            panic!("no memory sufficed");
        };
        for start in [4096, 4097, 4351] {
            let (scratch, mut free) = (Scratch::new(start..start + bytes), start);
            for (address, len) in take_all(&scratch) {
                assert!(address >= free && address.is_multiple_of(16));
                free = address + len;
            }
            assert!(free <= start + bytes && scratch.ensure_suffices(Device::cpu()).is_ok());
            scratch.take(257);
            assert!(scratch.ensure_suffices(Device::cpu()).is_err());
        }
    }
}
