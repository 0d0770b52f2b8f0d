//! One GPU: its context and its pool of memory.

use super::fault_slot::FaultSlot;
use super::lifecycle::{self, Permit};
use super::modules::Modules;
use super::staging::Staging;
use super::status::Status;
use super::stream::Handles;
use super::{Handle, discovery};
use crate::{Result, lock};
use cust::sys::{self, CUmemPool_attribute};
use std::ptr::null_mut;
use std::sync::Mutex;

/// The pool keeps this share of the card between waits, and returns the rest to other users.
const KEPT_SHARE: usize = 8;

/// Never dropped. Its context is the primary one, which PyTorch shares: releasing it could reset it.
pub(crate) struct Gpu {
    pub ordinal: usize,
    pub name: String,
    /// Whether it has asynchronous copies, and tensor cores for `bf16`.
    pub is_sm_80: bool,
    /// Whether it can set a kernel up while the last one runs.
    pub(super) can_chain: bool,
    pub(super) total_bytes: usize,
    context: Handle<sys::CUcontext>,
    pub(super) pool: Handle<sys::CUmemoryPool>,
    pub(super) modules: Modules,
    /// Streams are reused rather than destroyed, as freeing their pinned memory would stall the GPU.
    pub(super) idle_streams: Mutex<Vec<Handles>>,
    pub(super) idle_staging: Mutex<Vec<Staging>>,
    /// For launches on all the streams of other frameworks.
    pub(super) foreign_fault: FaultSlot,
}

static OPENED: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Eq for Gpu {}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        let _permit = Permit::take()?;
        lifecycle::watch_fork();
        let mut opened = lock(&OPENED);
        if let Some(gpu) = opened.iter().find(|gpu| gpu.ordinal == ordinal) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(discovery::explained(ordinal, || Self::initialise(ordinal))?));
        lifecycle::watch_exit();
        opened.push(gpu);
        Ok(gpu)
    }

    pub fn opened() -> Result<Vec<&'static Self>> {
        Permit::take().map(|_permit| lock(&OPENED).clone())
    }

    fn initialise(ordinal: usize) -> Result<Self> {
        let device = discovery::find(ordinal)?;
        let (name, total_bytes) = (device.name().check()?, device.total_memory().check()?);
        let (mut context, mut pool) = (null_mut(), null_mut());
        // SAFETY: the pointer is to a local. `cust`'s own `Context` would replace the thread's.
        unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device.as_raw()) }.check()?;
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: device.as_raw(),
            },
            win32SecurityAttributes: null_mut(),
            reserved: [0; 64],
        };
        let mut kept_bytes = (total_bytes / KEPT_SHARE) as u64;
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let foreign_fault = within(context, || {
            despite_capture(|| {
                // SAFETY: the pointers are to locals, and the attribute is a `u64`.
                unsafe {
                    sys::cuMemPoolCreate(&mut pool, &properties).check()?;
                    sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut kept_bytes).cast())
                        .check()?;
                }
                FaultSlot::new()
            })
        })?;
        let (context, pool) = (Handle(context), Handle(pool));
        let (modules, idle_streams, idle_staging) = Default::default();
        Ok(Self {
            ordinal,
            name,
            is_sm_80: discovery::is_sm_80(device)?,
            can_chain: discovery::can_chain(device)?,
            total_bytes,
            context,
            pool,
            modules,
            idle_streams,
            idle_staging,
            foreign_fault,
        })
    }

    /// Fails with the fault of a launch on another framework's stream. It waits for the whole GPU if
    /// there is one, or if `must_wait`.
    pub fn report_foreign_fault(&self, must_wait: bool) -> Result<()> {
        if must_wait || self.foreign_fault.is_claimed() {
            // SAFETY: a wait has no preconditions.
            self.with(|| unsafe { sys::cuCtxSynchronize() }.check())?;
            return self.foreign_fault.take(self).map_or(Ok(()), |(_, error)| Err(error));
        }
        Ok(())
    }

    /// Runs `calls` with this GPU's context current, and leaves the thread's own as it was.
    pub(super) fn with<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        within(self.context.0, calls)
    }

    pub fn memory_in_use(&self) -> Result<usize> {
        let (mut bytes, used) = (0u64, CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
        self.with(|| {
            // SAFETY: the attribute is a `u64`.
            unsafe { sys::cuMemPoolGetAttribute(self.pool.0, used, (&raw mut bytes).cast()) }
                .check()
        })?;
        Ok(bytes as usize)
    }
}

fn within<T>(context: sys::CUcontext, calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let _permit = Permit::take()?;
    // SAFETY: the context is retained for ever.
    unsafe { sys::cuCtxPushCurrent_v2(context) }.check()?;
    let result = calls();
    // SAFETY: this undoes the push.
    let popped = unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) }.check();
    result.and_then(|value| popped.map(|()| value))
}

/// Runs one-time set-up, which the driver would refuse while any thread captures a graph.
pub(super) fn despite_capture<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the pointer is to a local. The second call puts the thread's mode back.
    let mut exchange = || unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.check();
    exchange()?;
    let result = calls();
    exchange().and(result)
}
