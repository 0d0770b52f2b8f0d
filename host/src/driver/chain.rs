//! Programmatic dependent launch, which is newer than `cust`'s bindings.

use cust::sys;
use std::ffi::c_void;

/// `CUlaunchAttribute` of cuda.h.
#[repr(C)]
struct Attribute {
    id: u32,
    value: [u64; 8],
}

/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, allowed.
static MAY_START_EARLY: Attribute = Attribute { id: 6, value: [1, 0, 0, 0, 0, 0, 0, 0] };

/// `CUlaunchConfig` of cuda.h.
#[repr(C)]
struct Config {
    blocks: [u32; 3],
    threads: [u32; 3],
    shared_bytes: u32,
    stream: sys::CUstream,
    attributes: *const Attribute,
    attribute_count: u32,
}

unsafe extern "C" {
    fn cuLaunchKernelEx(
        config: *const c_void,
        function: sys::CUfunction,
        arguments: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) -> sys::CUresult;
}

/// # Safety
/// As for `cuLaunchKernel`, and the function waits for earlier launches before it touches memory.
pub(super) unsafe fn launch(
    function: sys::CUfunction,
    [blocks, threads, shared_bytes]: [u32; 3],
    stream: sys::CUstream,
    arguments: *mut *mut c_void,
) -> sys::CUresult {
    let config = Config {
        blocks: [blocks, 1, 1],
        threads: [threads, 1, 1],
        shared_bytes,
        stream,
        attributes: &MAY_START_EARLY,
        attribute_count: 1,
    };
    // SAFETY: the caller's promise, and the structs have the layouts of cuda.h.
    unsafe {
        cuLaunchKernelEx((&raw const config).cast(), function, arguments, std::ptr::null_mut())
    }
}
