//! One allocation, and what has been done to it.

use super::cpu_memory;
use super::doubts::Doubts;
use super::queue::Queue;
use crate::common::{Device, Result, lock};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

/// Bytes on a device, aligned for any element.
pub(crate) struct Buffer {
    device: Device,
    address: usize,
    bytes: usize,
    /// Whether dropping it frees the bytes.
    is_owned: bool,
    /// Held, to read or to write as the work does, while work on the buffer is submitted.
    pub history: RwLock<History>,
}

/// The work that later work must come after.
pub(crate) struct History {
    /// The queue that last wrote the buffer, or made it.
    writer: Arc<Queue>,
    /// The other queues that have read it since. Each has waited for the writer.
    readers: Mutex<Vec<Arc<Queue>>>,
    /// The launches that the contents come from, and that may yet turn out to have failed.
    pub doubts: Doubts,
}

/// The address of an empty buffer: aligned, and never dereferenced.
const NOWHERE: usize = cpu_memory::ALIGNMENT;

impl Buffer {
    /// The contents are arbitrary, and on the CPU they are zero unless they are a caller's scratch.
    pub fn new(queue: &Arc<Queue>, bytes: usize) -> Result<Self> {
        let device = queue.device;
        let address = match &queue.gpu {
            _ if bytes == 0 => return Ok(Self::foreign(queue, NOWHERE)),
            _ if let Some(scratch) = &queue.scratch => scratch.take(bytes)?,
            Some(gpu) => gpu.allocate(bytes)?,
            None => cpu_memory::allocate(bytes, device)?,
        };
        queue.allocations.fetch_add(1, Relaxed);
        let mut buffer = Self::foreign(queue, address);
        (buffer.bytes, buffer.is_owned) = (bytes, queue.scratch.is_none());
        Ok(buffer)
    }

    /// Owns no bytes, and so frees none.
    pub fn foreign(queue: &Arc<Queue>, address: usize) -> Self {
        let history =
            History { writer: queue.clone(), readers: Mutex::default(), doubts: Doubts::default() };
        Self {
            device: queue.device,
            address,
            bytes: 0,
            is_owned: false,
            history: RwLock::new(history),
        }
    }

    /// For an array with no elements.
    #[cfg(feature = "foreign")]
    pub fn empty(queue: &Arc<Queue>) -> Self {
        Self::foreign(queue, NOWHERE)
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl History {
    /// Makes `queue` wait until it may read the buffer.
    pub fn before_read(&self, queue: &Arc<Queue>) -> Result<()> {
        if Arc::ptr_eq(queue, &self.writer) {
            return Ok(());
        }
        let mut readers = lock(&self.readers);
        if !readers.iter().any(|reader| Arc::ptr_eq(reader, queue)) {
            queue.come_after(&self.writer)?;
            readers.retain(|reader| !reader.is_finished());
            readers.push(queue.clone());
        }
        Ok(())
    }

    /// Makes `queue` wait until it may write the buffer.
    pub fn before_write(&mut self, queue: &Arc<Queue>) -> Result<()> {
        let readers = self.readers.get_mut().unwrap_or_else(PoisonError::into_inner);
        readers.iter().chain([&self.writer]).try_for_each(|user| queue.come_after(user))?;
        readers.clear();
        self.writer = queue.clone();
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.is_owned {
            return;
        }
        let history = self.history.get_mut().unwrap_or_else(PoisonError::into_inner);
        let queue = history.writer.clone();
        let Some(gpu) = &queue.gpu else {
            // SAFETY: `new` allocated it, and the CPU's work ends within the call that borrows it.
            return unsafe { cpu_memory::free(self.address, self.bytes) };
        };
        // A free is a write. If it cannot be ordered, the memory is leaked rather than reused.
        let freed = history.before_write(&queue).and_then(|()| {
            // SAFETY: `new` allocated it, and this queue now comes after every use.
            unsafe { gpu.free(self.address, self.bytes) }
        });
        if let Err(error) = freed {
            queue.report_later(error);
        }
    }
}
