//! A kernel's code for the CPU. It is compiled once, in the kernel's own crate, and reached by pointer.

use super::BlockContext;
use crate::body::{self, Body};

/// Runs one block of a kernel on the `Slots` that it is given the address of.
#[derive(Debug)]
pub struct Runner(pub(super) unsafe fn(&BlockContext, *const u8));

impl Runner {
    pub(crate) const fn of<B: Body<THREADS>, const THREADS: usize>() -> Self {
        Self(B::run)
    }
}

/// rustc compiles a method with the module of its type, so the kernels compile in parallel. All
/// instances of a free function would share one unit.
trait Compiled<const THREADS: usize>: Body<THREADS> {
    /// # Safety
    /// As for [`body::run`], with the address of the slots.
    unsafe fn run(context: &BlockContext, slots: *const u8) {
        #[cfg(target_arch = "x86_64")]
        if std::is_x86_feature_detected!("avx2") && std::is_x86_feature_detected!("fma") {
            // SAFETY: the caller's promise, and both features were just detected.
            return unsafe { Self::run_with_fma(context, slots) };
        }
        // SAFETY: the caller's promise.
        unsafe { body::run::<Self, THREADS>(context, &*slots.cast()) }
    }

    /// A second copy. Without these features each fused multiply-add is a call.
    ///
    /// # Safety
    /// As for `run`, and the CPU has the features.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn run_with_fma(context: &BlockContext, slots: *const u8) {
        // SAFETY: the caller's promise.
        unsafe { body::run::<Self, THREADS>(context, &*slots.cast()) }
    }
}

impl<B: Body<THREADS>, const THREADS: usize> Compiled<THREADS> for B {}
