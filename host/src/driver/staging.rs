//! The pinned memory through which a stream's transfers pass.

use super::context::{Context, Handle, pinned};
use super::event::Event;
use super::status::Status;
use crate::common::Result;
use cust::sys;
use std::slice;

/// Large enough to keep the bus busy, and a multiple of every element's size.
const CHUNK_BYTES: usize = 4 << 20;

#[derive(Default)]
enum Activity {
    #[default]
    Idle,
    Until(Event),
    /// A copy may have been queued, but not its event.
    Unknown,
}

#[derive(Default)]
struct Chunk {
    memory: Option<Handle<*mut u8>>,
    activity: Activity,
}

impl Chunk {
    /// The memory, once no copy is using it.
    fn acquire(&mut self, context: Context, stream: Handle<sys::CUstream>) -> Result<*mut u8> {
        match &self.activity {
            Activity::Idle => {}
            Activity::Until(event) => event.wait()?,
            Activity::Unknown => {
                // SAFETY: the stream is live.
                context.with(|| unsafe { sys::cuStreamSynchronize(stream.0) }.check())?
            }
        }
        self.activity = Activity::Idle;
        match self.memory {
            Some(memory) => Ok(memory.0),
            None => context.with(|| Ok(self.memory.insert(pinned(CHUNK_BYTES, 0)?).0)),
        }
    }

    fn start(
        &mut self,
        context: Context,
        stream: Handle<sys::CUstream>,
        copy: impl FnOnce() -> sys::CUresult,
    ) -> Result<()> {
        self.activity = Activity::Unknown;
        context.with(|| copy().check())?;
        self.activity = Activity::Until(Event::after(context, stream, false)?);
        Ok(())
    }
}

/// Two chunks, so that the host fills or empties one while the other is on the bus.
#[derive(Default)]
pub(super) struct Staging {
    chunks: [Chunk; 2],
}

impl Staging {
    /// Returns once `source` has been read, which may be before the GPU has it.
    ///
    /// # Safety
    /// `stream` may write as many bytes at `target`.
    pub unsafe fn upload(
        &mut self,
        context: Context,
        stream: Handle<sys::CUstream>,
        source: &[u8],
        target: usize,
    ) -> Result<()> {
        for (index, part) in source.chunks(CHUNK_BYTES).enumerate() {
            self.chunks.swap(0, 1);
            let (chunk, address) = (&mut self.chunks[0], (target + index * CHUNK_BYTES) as u64);
            let memory = chunk.acquire(context, stream)?;
            // SAFETY: the chunk is idle and long enough, and the caller vouches for the target.
            unsafe {
                memory.copy_from_nonoverlapping(part.as_ptr(), part.len());
                chunk.start(context, stream, || {
                    sys::cuMemcpyHtoDAsync_v2(address, memory.cast(), part.len(), stream.0)
                })?;
            }
        }
        Ok(())
    }

    /// Gives `receive` the bytes in order, in aligned parts of whole elements.
    ///
    /// # Safety
    /// `stream` may read `bytes` bytes at `source`.
    pub unsafe fn download(
        &mut self,
        context: Context,
        stream: Handle<sys::CUstream>,
        (source, bytes): (usize, usize),
        mut receive: impl FnMut(&[u8]),
    ) -> Result<()> {
        let (mut requested, mut arriving) = (0, 0);
        while requested < bytes || arriving > 0 {
            self.chunks.swap(0, 1);
            let [next, previous] = &mut self.chunks;
            let len = CHUNK_BYTES.min(bytes - requested);
            if len > 0 {
                let (memory, address) =
                    (next.acquire(context, stream)?, (source + requested) as u64);
                // SAFETY: the chunk is idle and long enough, and the caller vouches for the source.
                next.start(context, stream, || unsafe {
                    sys::cuMemcpyDtoHAsync_v2(memory.cast(), address, len, stream.0)
                })?;
            }
            if arriving > 0 {
                let memory = previous.acquire(context, stream)?;
                // SAFETY: the copy of this many bytes into the chunk has ended.
                receive(unsafe { slice::from_raw_parts(memory, arriving) });
            }
            (requested, arriving) = (requested + len, len);
        }
        Ok(())
    }
}
