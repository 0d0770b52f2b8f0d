//! Opens a shared library of kernels.

use super::kernel::Kernel;
use crate::driver::kernel_paths;
use inbounds_kernels::abi::{ABI_VERSION, Exported, Ptx};
use libloading::Library;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The path of a new file in memory. The loader knows a library by its path, so no two are the same, even
/// where the program has closed the descriptor and its number comes again.
fn in_memory(bytes: &[u8]) -> io::Result<String> {
    static OPENED: AtomicU32 = AtomicU32::new(0);
    let number = OPENED.fetch_add(1, Relaxed);
    let detour: String = (0..32).map(|bit| ["./", ".//"][(number >> bit & 1) as usize]).collect();
    // SAFETY: the name ends in a zero.
    let mut file = match unsafe { libc::memfd_create(c"kernels".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: nothing else owns the new descriptor.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    file.write_all(bytes)?;
    Ok(format!("/proc/self/fd/{detour}{}", file.into_raw_fd()))
}

/// The kernels that are in both the library and `ptx`, or why it cannot be used. It is never closed.
///
/// # Safety
/// Both come from one build of `inbounds-build` for Python. This runs the library's code.
pub unsafe fn open(library: &[u8], ptx: String) -> Result<Vec<Kernel>, String> {
    let path = in_memory(library).map_err(|error| error.to_string())?;
    // SAFETY: the caller's promise.
    let library = unsafe { Library::new(path) }.map_err(|error| error.to_string())?;
    let (library, text) = (&*Box::leak(Box::new(library)), &*ptx.leak());
    // SAFETY: the caller's promise.
    let ptx = &*Box::leak(Box::new(unsafe { Ptx::new(vec![text].leak()) }));
    let found = kernel_paths(text).into_iter().map(|path| {
        // SAFETY: a symbol of this name is an `Exported` of some version, and so begins with that.
        let exported = unsafe {
            let symbol = library.get::<*const Exported>(format!("inbounds::{path}").as_bytes());
            let own = symbol.ok().filter(|found| found.cast::<u64>().read() == ABI_VERSION);
            &**own.ok_or("it was built with the `inbounds-kernels` of another release")?
        };
        let instances = exported.instances.iter().map(|each| each.with_ptx(ptx));
        let kernel = Kernel { path, exported, instances: instances.collect::<Vec<_>>().leak() };
        kernel.ensure_one_access().map(|()| kernel)
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use inbounds_kernels::abi::*;

    /// Files that were built before such a change must be refused.
    #[test]
    fn a_new_layout_needs_a_new_version() {
        let described = [size_of::<Exported>(), size_of::<Declaration>(), size_of::<Parameter>()];
        let passed = [size_of::<RawView<1>>(), size_of::<RawGrids<1>>(), size_of::<RawRagged>()];
        let run = [size_of::<CpuLaunch>(), size_of::<Stopped>(), size_of::<FaultRecord>()];
        assert_eq!(
            (ABI_VERSION, described, passed, run),
            (2, [72, 152, 64], [24, 40, 56], [40, 48, 48])
        );
    }
}
