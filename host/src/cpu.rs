//! The CPU device: its memory, and the spreading of blocks over its cores.

use crate::error::array_name;
use crate::queue::Fault;
use crate::{Device, Error, Kernel, Result};
use inbounds_kernels::abi::{BlockContext, Declaration, Hazard, Slots, Stop};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::{panic, process, ptr, thread};

/// That of the largest element.
pub(crate) const ALIGNMENT: usize = 16;

static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn memory_in_use() -> usize {
    BYTES_IN_USE.load(Ordering::Relaxed)
}

fn physical_bytes() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, size] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    usize::try_from(pages).map_or(usize::MAX, |pages| pages.saturating_mul(size as usize))
}

/// Zeroed memory. `bytes` is not zero.
pub(crate) fn allocate(bytes: usize, device: Device) -> Result<usize> {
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
pub(crate) unsafe fn free(address: usize, bytes: usize) {
    BYTES_IN_USE.fetch_sub(bytes, Ordering::Relaxed);
    let start = ptr::with_exposed_provenance_mut(address);
    // SAFETY: `allocate` made the same layout.
    unsafe { dealloc(start, Layout::from_size_align_unchecked(bytes, ALIGNMENT)) }
}

/// This process's threads, or `None` if it may not start any. A child of `fork` inherits a pool with
/// no threads in it, and may inherit a held lock, so the pool is found by process and without one.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: AtomicPtr<(u32, ThreadPool)> = AtomicPtr::new(ptr::null_mut());
    loop {
        let current = POOL.load(Ordering::Acquire);
        // SAFETY: a pointer that was published below is never freed.
        let published = unsafe { current.as_ref() };
        if let Some((_, pool)) = published.filter(|(owner, _)| *owner == process::id()) {
            return Some(pool);
        }
        let pool =
            ThreadPoolBuilder::new().thread_name(|i| format!("inbounds-{i}")).build().ok()?;
        let fresh = Box::into_raw(Box::new((process::id(), pool)));
        if POOL.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: it was never published.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

pub(crate) fn thread_count() -> usize {
    pool().map_or(1, ThreadPool::current_num_threads)
}

/// Runs `blocks` blocks of `K`, and stops early at a fault.
///
/// # Safety
/// Each slot meets `Param::bind`'s condition for the duration of the call.
pub(crate) unsafe fn run<K: Kernel>(blocks: u32, slots: &Slots<K>, is_checking: bool) -> Fault {
    let new_context = || BlockContext::new(K::DECLARATION.shared_bytes, is_checking);
    let run_block = |context: &mut BlockContext, block: u32| {
        // SAFETY: the caller's promise, and the context has the declared shared memory.
        let outcome = unsafe { context.run::<K>(block, slots) };
        outcome.err().map(|(thread, stop)| describe(K::DECLARATION, block, thread, stop))
    };
    let on_this_core = || {
        let mut context = new_context();
        (0..blocks).find_map(|block| run_block(&mut context, block))
    };
    let Some(pool) = (blocks > 1 && !is_checking).then(pool).flatten() else {
        return on_this_core();
    };
    let on_all_cores = || {
        pool.install(|| {
            (0..blocks).into_par_iter().map_init(new_context, run_block).find_map_any(|fault| fault)
        })
    };
    if rayon::current_thread_index().is_none() {
        return on_all_cores();
    }
    // A worker of the caller's own pool would run other jobs while it waited, and one of them could
    // ask for a lock that this call holds. Joining a plain thread runs nothing.
    thread::scope(|scope| match thread::Builder::new().spawn_scoped(scope, on_all_cores) {
        Ok(waiter) => waiter.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
        Err(_) => on_this_core(),
    })
}

fn describe(declaration: &Declaration, block: u32, thread: u32, stop: Stop) -> Error {
    let kernel = declaration.name;
    match stop {
        Stop::OutOfBounds(site, index, len) => {
            Error::of_failed_check(declaration, site, (index, len), (block, thread))
        }
        Stop::Panic(message) => {
            Error::KernelPanic { kernel, message: Some(message), block, thread }
        }
        Stop::Hazard(site, hazard) => {
            let array = array_name(declaration, site);
            match hazard {
                Hazard::UnwrittenRead => Error::UnwrittenRead { kernel, array, block, thread },
                Hazard::Race(other) => {
                    let (other_block, other_thread) = (other.block, other.thread);
                    Error::DataRace { kernel, array, block, thread, other_block, other_thread }
                }
            }
        }
    }
}
