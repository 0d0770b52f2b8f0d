//! A GPU's memory. Its context is current in each call.

use super::context::{Handle, despite_capture};
use super::last_failure::{NOT_SUPPORTED, OUT_OF_MEMORY};
use super::status::Status;
use crate::common::{Error, Result};
use cust::device::Device;
use cust::sys::{self, CUmemPool_attribute, CUstream};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The pool keeps this share of the card between waits, and returns the rest to other users.
const KEPT_SHARE: usize = 8;

pub(super) enum Memory {
    /// Allocates and frees in the order of a stream.
    Pool(Handle<sys::CUmemoryPool>),
    /// Some virtual GPUs have no pools. A free there waits for its stream.
    Plain { bytes_in_use: AtomicUsize },
}

impl Memory {
    pub fn new(device: Device, total_bytes: usize) -> Result<Self> {
        let mut pool = null_mut();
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
        // SAFETY: the pointers are to locals.
        match unsafe { sys::cuMemPoolCreate(&mut pool, &properties) }.check() {
            Err(Error::Driver { code: NOT_SUPPORTED, .. }) => {
                return Ok(Self::Plain { bytes_in_use: 0.into() });
            }
            created => created?,
        }
        // SAFETY: the pool is live, and the attribute is a `u64`.
        unsafe { sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut kept_bytes).cast()) }
            .check()?;
        Ok(Self::Pool(Handle(pool)))
    }

    /// Memory that the later work of `stream` may use, unless there is too little. `bytes` is not zero.
    pub fn allocate(&self, bytes: usize, stream: CUstream) -> Result<Option<usize>> {
        let mut address = 0;
        let mut attempt = || {
            let status = match self {
                Self::Pool(pool) => {
                    // SAFETY: the pointer is to a local, and the handles are live.
                    unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool.0, stream) }
                        .check()
                }
                Self::Plain { .. } => {
                    // SAFETY: the pointer is to a local.
                    despite_capture(|| unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }.check())
                }
            };
            match status {
                Err(Error::Driver { code: OUT_OF_MEMORY, .. }) => Ok(None),
                other => other.map(|()| Some(address as usize)),
            }
        };
        match (attempt()?, self) {
            (Some(address), Self::Plain { bytes_in_use }) => {
                bytes_in_use.fetch_add(bytes, Relaxed);
                Ok(Some(address))
            }
            (None, Self::Pool(pool)) => {
                // SAFETY: the pool is live. It gives back only what is not in use.
                let trim = || unsafe { sys::cuMemPoolTrimTo(pool.0, 0) }.check();
                // SAFETY: a wait has no preconditions. Frees that other streams have queued may make room.
                unsafe { sys::cuCtxSynchronize() }.check().and_then(|()| trim())?;
                // A failed attempt can leave the pool holding all that it found.
                attempt()?.map_or_else(|| trim().map(|()| None), |address| Ok(Some(address)))
            }
            (found, _) => Ok(found),
        }
    }

    /// # Safety
    /// `allocate(bytes)` returned `address`, and `stream` comes after every use of it.
    pub unsafe fn free(&self, address: usize, bytes: usize, stream: CUstream) -> Result<()> {
        let Self::Plain { bytes_in_use } = self else {
            // SAFETY: the caller's promise.
            return unsafe { sys::cuMemFreeAsync(address as u64, stream) }.check();
        };
        // SAFETY: the caller's promise, and after the wait every use is over.
        despite_capture(|| unsafe {
            sys::cuStreamSynchronize(stream).check()?;
            sys::cuMemFree_v2(address as u64).check()
        })?;
        bytes_in_use.fetch_sub(bytes, Relaxed);
        Ok(())
    }

    pub fn bytes_in_use(&self) -> Result<usize> {
        let (mut bytes, used) = (0u64, CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
        match self {
            Self::Pool(pool) => {
                // SAFETY: the attribute is a `u64`.
                unsafe { sys::cuMemPoolGetAttribute(pool.0, used, (&raw mut bytes).cast()) }
                    .check()?;
                Ok(bytes as usize)
            }
            Self::Plain { bytes_in_use } => Ok(bytes_in_use.load(Relaxed)),
        }
    }
}
