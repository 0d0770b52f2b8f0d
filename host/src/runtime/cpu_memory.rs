//! The memory of the CPU device.

use crate::common::{Device, Error, Result};
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

/// That of the largest element.
pub(super) const ALIGNMENT: usize = 16;

static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

pub(super) fn memory_in_use() -> usize {
    BYTES_IN_USE.load(Ordering::Relaxed)
}

fn physical_bytes() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, size] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    usize::try_from(pages).map_or(usize::MAX, |pages| pages.saturating_mul(size as usize))
}

/// Zeroed memory. `bytes` is not zero.
pub(super) fn allocate(bytes: usize, device: Device) -> Result<usize> {
    static LIMIT: AtomicUsize = AtomicUsize::new(0);
    if LIMIT.load(Ordering::Relaxed) == 0 {
        LIMIT.store(physical_bytes(), Ordering::Relaxed);
    }
    // Linux would promise more than it has, and kill the process once the pages are touched.
    let total = BYTES_IN_USE.load(Ordering::Relaxed).saturating_add(bytes);
    let layout = Layout::from_size_align(bytes, ALIGNMENT).ok();
    let layout = layout.filter(|_| total <= LIMIT.load(Ordering::Relaxed));
    // SAFETY: the size is not zero.
    let start = layout.map_or(ptr::null_mut(), |layout| unsafe { alloc_zeroed(layout) });
    if start.is_null() {
        return Err(Error::OutOfMemory { bytes, device });
    }
    BYTES_IN_USE.fetch_add(bytes, Ordering::Relaxed);
    Ok(start.expose_provenance())
}

/// # Safety
/// `allocate(bytes)` returned `address`, and nothing uses it any more.
pub(super) unsafe fn free(address: usize, bytes: usize) {
    BYTES_IN_USE.fetch_sub(bytes, Ordering::Relaxed);
    let start = ptr::with_exposed_provenance_mut(address);
    // SAFETY: `allocate` made the same layout.
    unsafe { dealloc(start, Layout::from_size_align_unchecked(bytes, ALIGNMENT)) }
}
