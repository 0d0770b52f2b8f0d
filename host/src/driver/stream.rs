//! A stream of a GPU.

use super::chain;
use super::context::Handle;
#[cfg(feature = "foreign")]
use super::context::{despite_capture, pinned};
use super::event::Event;
use super::fault_slot::FaultSlot;
use super::gpu::{Gpu, Handles};
use super::lifecycle::Permit;
use super::staging::Staging;
use super::status::Status;
use crate::common::{Error, Launch, LaunchOptions, MAX_ARGUMENTS, Result, lock};
use cust::sys;
use inbounds_kernels::abi::LaunchRecord;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub(crate) struct GpuStream {
    gpu: &'static Gpu,
    handles: Handles,
    /// Whether another framework owns the stream.
    pub is_foreign: bool,
    /// An idle stream whose fault record this foreign one has for itself.
    lender: Option<Handles>,
    /// Whether it has launched a kernel since the last wait.
    may_fault: AtomicBool,
    staging: Mutex<Staging>,
    /// PTX to use instead of the library's. Only the benchmark sets it.
    pub substitute: Mutex<Option<&'static str>>,
}

impl Handles {
    fn idle_or_new(gpu: &Gpu) -> Result<Self> {
        if let Some(idle) = lock(&gpu.idle_streams).pop() {
            return Ok(idle);
        }
        let (mut stream, fault) = (null_mut(), FaultSlot::new()?);
        // `cust`'s own constructor drops this flag.
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the pointer is to a local.
        unsafe { sys::cuStreamCreate(&mut stream, flags) }.check()?;
        Ok(Self { stream: Handle(stream), fault })
    }
}

impl GpuStream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        gpu.context.with(|| {
            let handles = Handles::idle_or_new(gpu)?;
            let staging = Mutex::new(lock(&gpu.idle_staging).pop().unwrap_or_default());
            Ok(Self {
                gpu,
                handles,
                is_foreign: false,
                lender: None,
                may_fault: false.into(),
                staging,
                substitute: Mutex::default(),
            })
        })
    }

    /// Waits, and gives up the pinned memory, which arrays that outlive the stream would else hold.
    pub fn release_staging(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.call(|stream| unsafe { sys::cuStreamSynchronize(stream) })?;
        let staging = std::mem::take(&mut *lock(&self.staging));
        lock(&self.gpu.idle_staging).push(staging);
        Ok(())
    }

    pub fn ensure_usable(&self) -> Result<()> {
        Permit::take().map(drop)
    }

    fn call(&self, call: impl FnOnce(sys::CUstream) -> sys::CUresult) -> Result<()> {
        self.gpu.context.with(|| call(self.handles.stream.0).check())
    }

    /// Memory that this stream's later work may use. `bytes` is not zero.
    pub fn allocate(&self, bytes: usize) -> Result<usize> {
        let (Gpu { context, memory, total_bytes, .. }, stream) = (self.gpu, self.handles.stream.0);
        let fits = bytes <= *total_bytes;
        let address = if fits { context.with(|| memory.allocate(bytes, stream))? } else { None };
        address.ok_or(Error::OutOfMemory { bytes, device: self.gpu.device() })
    }

    /// # Safety
    /// `allocate(bytes)` returned `address`, and this stream comes after every use of it.
    pub unsafe fn free(&self, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.gpu
            .context
            .with(|| unsafe { self.gpu.memory.free(address, bytes, self.handles.stream.0) })
    }

    /// # Safety
    /// This stream may write the range.
    pub unsafe fn set_zero(&self, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|stream| unsafe { sys::cuMemsetD8Async(address as u64, 0, bytes, stream) })
    }

    /// # Safety
    /// This stream may read the one range and write the other.
    pub unsafe fn copy(&self, source: usize, target: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|stream| unsafe {
            sys::cuMemcpyDtoDAsync_v2(target as u64, source as u64, bytes, stream)
        })
    }

    /// # Safety
    /// This stream may write as many bytes at `target`.
    pub unsafe fn upload(&self, source: &[u8], target: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { lock(&self.staging).upload(self.gpu.context, self.handles.stream, source, target) }
    }

    /// # Safety
    /// This stream may read the range.
    pub unsafe fn download(
        &self,
        source: usize,
        bytes: usize,
        receive: impl FnMut(&[u8]),
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            lock(&self.staging).download(
                self.gpu.context,
                self.handles.stream,
                (source, bytes),
                receive,
            )
        }
    }

    /// # Safety
    /// Each slot meets `Param::bind`'s condition while this stream runs the kernel.
    pub unsafe fn launch(&self, launch: &Launch, ticket: u64) -> Result<()> {
        self.may_fault.store(true, Relaxed);
        let &Launch { kernel: declaration, blocks, each_slot, options, .. } = launch;
        let is_chained = options.is_chained && self.gpu.can_chain;
        self.gpu.context.with(|| {
            let (function, kernel) = self.gpu.modules.load(
                declaration,
                *lock(&self.substitute),
                (self.gpu.is_sm_80, self.gpu.shared_bytes),
                LaunchOptions { is_chained, ..options },
            )?;
            let record =
                LaunchRecord { fault_record: self.handles.fault.on_device, ticket, kernel };
            let mut pointers = [(&raw const record).cast::<u8>(); MAX_ARGUMENTS + 1];
            pointers[..each_slot.len()].copy_from_slice(each_slot);
            let (threads, shared) = (declaration.threads as u32, declaration.shared_bytes as u32);
            let (stream, arguments) = (self.handles.stream.0, pointers.as_mut_ptr().cast());
            if is_chained {
                // SAFETY: as below, and a chained module waits before anything else.
                return unsafe {
                    chain::launch(function, [blocks, threads, shared], stream, arguments)
                }
                .check();
            }
            // SAFETY: the entry has the declaration's signature, so these are its parameters, its
            // threads and its shared memory. The driver copies the arguments before it returns.
            unsafe {
                sys::cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared,
                    stream,
                    arguments,
                    null_mut(),
                )
            }
            .check()
        })
    }

    pub fn come_after(&self, other: &Self) -> Result<()> {
        Event::after(self.gpu.context, other.handles.stream, false)?.hold_back(self.handles.stream)
    }

    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let start = Event::after(self.gpu.context, self.handles.stream, true)?;
        work()?;
        Event::after(self.gpu.context, self.handles.stream, true)?.time_since(&start)
    }

    /// Waits for the stream and takes its fault, with the ticket. The caller keeps launches out meanwhile.
    pub fn wait(&self) -> Result<Option<(u64, Error)>> {
        // SAFETY: the stream is live.
        self.call(|stream| unsafe { sys::cuStreamSynchronize(stream) })?;
        self.may_fault.store(false, Relaxed);
        Ok(self.handles.fault.take(&self.gpu.modules))
    }
}

#[cfg(feature = "foreign")]
impl GpuStream {
    pub fn foreign(gpu: &'static Gpu, handle: usize) -> Self {
        let stream = Handle(std::ptr::with_exposed_provenance_mut(handle));
        let (handles, (staging, substitute)) =
            (Handles { stream, fault: gpu.foreign_fault }, Default::default());
        Self {
            gpu,
            handles,
            is_foreign: true,
            lender: None,
            may_fault: false.into(),
            staging,
            substitute,
        }
    }

    /// Gives a foreign stream a fault record that no other thread's call can take a fault from, so that
    /// it can be waited for. A stream that is being captured cannot be, and is left as it is.
    pub fn borrow_fault_record(&mut self) -> Result<()> {
        if !self.is_captured()? {
            let lender = self.gpu.context.with(|| Handles::idle_or_new(self.gpu))?;
            (self.handles.fault, self.lender) = (lender.fault, Some(lender));
        }
        Ok(())
    }

    /// [`upload`](Self::upload) for a foreign stream, which has no pinned memory of its own.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn upload_foreign(&self, source: &[u8], target: usize) -> Result<()> {
        let (context, stream) = (self.gpu.context, self.handles.stream);
        if self.is_captured()? {
            // The graph copies from here at each replay, so this is never freed.
            let kept = context.with(|| despite_capture(|| pinned(source.len(), 0)))?.0;
            // SAFETY: the memory is new and as long as the source, and the caller vouches for the target.
            return self.call(|stream| unsafe {
                kept.copy_from_nonoverlapping(source.as_ptr(), source.len());
                sys::cuMemcpyHtoDAsync_v2(target as u64, kept.cast(), source.len(), stream)
            });
        }
        let mut staging = lock(&self.gpu.idle_staging).pop().unwrap_or_default();
        context.with(|| {
            // SAFETY: the caller's promise. Memory whose copy failed is not used again.
            despite_capture(|| unsafe { staging.upload(context, stream, source, target) })
        })?;
        lock(&self.gpu.idle_staging).push(staging);
        Ok(())
    }

    /// Whether its work goes into a graph. Nothing may wait for the GPU meanwhile.
    pub fn is_captured(&self) -> Result<bool> {
        let mut status = 0u32;
        // SAFETY: the stream is live, and the pointer is to a local of the status's size.
        self.call(|stream| unsafe { sys::cuStreamIsCapturing(stream, (&raw mut status).cast()) })?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE as u32)
    }

    /// Whether some kernel has begun to fill in its fault record.
    pub fn has_fault(&self) -> bool {
        self.handles.fault.is_claimed()
    }

    pub fn has_own_fault_record(&self) -> bool {
        !self.is_foreign || self.lender.is_some()
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        // A record is passed on only once it is empty, and no kernel can write it.
        let lender = self.lender.filter(|_| !self.may_fault.load(Relaxed) || self.wait().is_ok());
        if let Some(handles) = if self.is_foreign { lender } else { Some(self.handles) }
            && let Ok(_permit) = Permit::take()
        {
            lock(&self.gpu.idle_streams).push(handles);
        }
    }
}
