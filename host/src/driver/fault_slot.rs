//! The record in which a GPU's kernels leave their first fault.

use super::context::{Handle, pinned};
use super::modules::Modules;
use super::status::Status;
use crate::common::{Error, Result, describe};
use cust::sys;
use inbounds_kernels::abi::FaultRecord;

/// In mapped host memory, so that reading it costs no copy and no extra wait. It is never freed.
#[derive(Clone, Copy)]
pub(super) struct FaultSlot {
    record: Handle<*mut FaultRecord>,
    pub on_device: u64,
}

impl FaultSlot {
    /// The context is current.
    pub fn new() -> Result<Self> {
        let record = pinned(size_of::<FaultRecord>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)?.0;
        let mut on_device = 0;
        // SAFETY: the record was just allocated, and the other pointer is to a local.
        unsafe {
            record.write_bytes(0, size_of::<FaultRecord>());
            sys::cuMemHostGetDevicePointer_v2(&mut on_device, record.cast(), 0).check()?;
        }
        Ok(Self { record: Handle(record.cast()), on_device })
    }

    /// Whether a kernel has begun to fill in the record.
    pub fn is_claimed(self) -> bool {
        // SAFETY: the record is live, and any bits are valid.
        unsafe { (&raw const (*self.record.0).claimed).read_volatile() != 0 }
    }

    /// Empties the record, and returns the fault with its launch's ticket. The kernel must have ended,
    /// or the numbers may be incomplete.
    pub fn take(self, modules: &Modules) -> Option<(u64, Error)> {
        if !self.is_claimed() {
            return None;
        }
        // SAFETY: the record is live, and any bits are valid.
        let FaultRecord { site, index, len, ticket, kernel, block, thread, .. } = unsafe {
            let found = self.record.0.read_volatile();
            (&raw mut (*self.record.0).claimed).write_volatile(0);
            found
        };
        let error = match modules.kernel(kernel) {
            Some(kernel) => describe(kernel, site, (index, len as usize), (block, thread)),
            None => Error::KernelPanic { kernel: "?", message: None, block, thread },
        };
        Some((ticket, error))
    }
}
