//! Work on another framework's arrays and streams. The Python package is its only user, so it is not
//! a stable interface.

use crate::buffer::Buffer;
use crate::cpu::ALIGNMENT;
use crate::driver::{self, GpuStream, Survey};
use crate::layout::Layout;
use crate::queue::Queue;
use crate::{Device, Element, Error, Result, Stream, View, ViewMut};
use std::marker::PhantomData;
use std::sync::Arc;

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
///
/// # Safety
/// `handle` is null or a stream of that GPU's primary context, and outlives the result. The result is
/// used for nothing but launches on [`ForeignArray`]s.
pub unsafe fn stream(ordinal: usize, handle: usize) -> Result<Stream> {
    let gpu = driver::Gpu::open(ordinal)?;
    gpu.report_foreign_fault(false)?;
    let queue = Queue::on(Device::of_gpu(gpu), Some(GpuStream::foreign(gpu, handle)));
    Ok(Stream { queue: Arc::new(queue) })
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
