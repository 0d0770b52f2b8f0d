//! One GPU: its context and its pool of memory.

use super::lifecycle::{self, Permit};
use super::modules::Modules;
use super::staging::Staging;
use super::status::Status;
use super::stream::Handles;
use super::{Handle, symbols};
use crate::{Error, Result, lock};
use cust::device::{Device, DeviceAttribute};
use cust::sys::{self, CUmemPool_attribute};
use cust::{CudaApiVersion, CudaFlags};
use std::ptr::null_mut;
use std::sync::Mutex;

/// Memory pools report their use from CUDA 11.3 on.
const OLDEST_DRIVER: (i32, i32) = (11, 3);
/// The target of the embedded PTX.
const OLDEST_CAPABILITY: (i32, i32) = (7, 5);
/// The pool keeps this share of the card between waits, and returns the rest to other users.
const KEPT_SHARE: usize = 8;

/// Never dropped. Its context is the primary one, which PyTorch shares: releasing it could reset it.
pub(crate) struct Gpu {
    pub ordinal: usize,
    pub name: String,
    pub(super) total_bytes: usize,
    context: Handle<sys::CUcontext>,
    pub(super) pool: Handle<sys::CUmemoryPool>,
    pub(super) modules: Modules,
    /// Streams are reused rather than destroyed, as freeing their pinned memory would stall the GPU.
    pub(super) idle_streams: Mutex<Vec<Handles>>,
    pub(super) idle_staging: Mutex<Vec<Staging>>,
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Eq for Gpu {}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPENED: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
        let unavailable = |reason| Error::DeviceUnavailable { ordinal, reason };
        let _permit = Permit::take()?;
        if let Err(reason) = symbols::library() {
            return Err(unavailable(format!("no NVIDIA driver was found ({reason})")));
        }
        lifecycle::watch_fork();
        let mut opened = lock(&OPENED);
        if let Some(gpu) = opened.iter().find(|gpu| gpu.ordinal == ordinal) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::initialise(ordinal).map_err(|error| match error {
            Error::Driver { .. } => unavailable(error.to_string()),
            other => other,
        })?));
        lifecycle::watch_exit();
        opened.push(gpu);
        Ok(gpu)
    }

    fn find_device(ordinal: usize) -> Result<Device> {
        let unavailable = |reason| Err(Error::DeviceUnavailable { ordinal, reason });
        let version = CudaApiVersion::get().check()?;
        let (found, needed) = ((version.major(), version.minor()), OLDEST_DRIVER);
        if found < needed {
            let ((major, minor), (least_major, least_minor)) = (found, needed);
            return unavailable(format!(
                "the driver supports CUDA {major}.{minor}, and {least_major}.{least_minor} is needed"
            ));
        }
        cust::init(CudaFlags::empty()).check()?;
        let count = Device::num_devices().check()?;
        if ordinal >= count as usize {
            return unavailable(format!("the number of GPUs is {count}"));
        }
        let device = Device::get_device(ordinal as u32).check()?;
        let major = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor).check()?;
        let minor = device.get_attribute(DeviceAttribute::ComputeCapabilityMinor).check()?;
        if (major, minor) < OLDEST_CAPABILITY {
            let (least_major, least_minor) = OLDEST_CAPABILITY;
            return unavailable(format!(
                "its compute capability is {major}.{minor}, and {least_major}.{least_minor} is needed"
            ));
        }
        Ok(device)
    }

    fn initialise(ordinal: usize) -> Result<Self> {
        let device = Self::find_device(ordinal)?;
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
        // SAFETY: the pointers are to locals, and the attribute is a `u64`.
        within(context, || unsafe {
            sys::cuMemPoolCreate(&mut pool, &properties).check()?;
            sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut kept_bytes).cast()).check()
        })?;
        let (context, pool) = (Handle(context), Handle(pool));
        let (modules, idle_streams, idle_staging) = Default::default();
        Ok(Self { ordinal, name, total_bytes, context, pool, modules, idle_streams, idle_staging })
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
