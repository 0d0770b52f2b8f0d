//! A kernel's code for the CPU. It is compiled once, in the kernel's own crate, and reached through a
//! function of the C ABI, behind which all unwinding ends.

use super::{BlockContext, Stop};
use crate::body::{self, Body};
use core::ffi::c_void;
use core::sync::atomic::AtomicBool;
use std::string::String;

/// A launch, as each core sees it.
#[repr(C)]
pub struct CpuLaunch<'a> {
    /// Of the whole launch.
    pub blocks: u32,
    /// Of a block.
    pub shared_bytes: usize,
    /// The address of the kernel's `Slots`.
    pub slots: *const u8,
    /// Whether to report hazards among all the blocks that this core runs.
    pub is_checking: bool,
    /// Once it is set, a block stops within 32 threads.
    pub is_cancelled: &'a AtomicBool,
}

/// A thread that stopped.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stopped {
    /// Its block.
    pub block: u32,
    /// Its index in the block.
    pub thread: u32,
    /// Why.
    pub reason: Stop,
}

/// The calls that the kernel's code makes back, each with `state` first.
#[repr(C)]
struct Caller {
    state: *mut c_void,
    /// Gives a number past the last block to end the run.
    next_block: unsafe extern "C" fn(*mut c_void) -> u32,
    /// With a panic's message in UTF-8, and its length.
    report: unsafe extern "C" fn(*mut c_void, &Stopped, *const u8, usize),
}

/// Runs blocks of a kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Runner {
    run_blocks: unsafe extern "C" fn(&Runner, &CpuLaunch, &Caller),
    /// Only `run_blocks`, from the same compiler, calls this.
    run_block: unsafe fn(&BlockContext, *const u8),
}

impl Runner {
    pub(crate) const fn of<B: Body<THREADS>, const THREADS: usize>() -> Self {
        Self { run_blocks, run_block: B::run }
    }

    /// Runs the blocks that `next_block` gives, on this core, until one stops. A panic comes with its
    /// message.
    ///
    /// # Safety
    /// The launch has the kernel's shared memory, and each of its slots meets `Param::bind`'s condition.
    pub unsafe fn run(
        &self,
        launch: &CpuLaunch,
        next_block: &mut dyn FnMut() -> Option<u32>,
    ) -> Option<(Stopped, String)> {
        type State<'a> = (&'a mut dyn FnMut() -> Option<u32>, Option<(Stopped, String)>);

        unsafe extern "C" fn next(state: *mut c_void) -> u32 {
            // SAFETY: this is the state below, which nothing else uses during the run.
            unsafe { (*state.cast::<State>()).0() }.unwrap_or(u32::MAX)
        }

        unsafe extern "C" fn report(state: *mut c_void, at: &Stopped, text: *const u8, len: usize) {
            // SAFETY: as above, and the text lives until this returns.
            unsafe {
                let message = String::from_utf8_lossy(core::slice::from_raw_parts(text, len));
                (*state.cast::<State>()).1 = Some((*at, message.into_owned()));
            }
        }

        let mut state: State = (next_block, None);
        let caller = Caller { state: (&raw mut state).cast(), next_block: next, report };
        // SAFETY: the caller's promise, and both functions take this state.
        unsafe { (self.run_blocks)(self, launch, &caller) };
        state.1
    }
}

/// # Safety
/// As for [`Runner::run`], and the caller's functions take its state.
unsafe extern "C" fn run_blocks(runner: &Runner, launch: &CpuLaunch, caller: &Caller) {
    // SAFETY: the caller's promise, and the context ends before the launch.
    unsafe {
        let context = BlockContext::new(launch);
        while let block = (caller.next_block)(caller.state)
            && block < launch.blocks
        {
            let run = || (runner.run_block)(&context, launch.slots);
            if let Err((stopped, message)) = context.catch_stop(block, run) {
                return (caller.report)(caller.state, &stopped, message.as_ptr(), message.len());
            }
        }
    }
}

/// rustc compiles a method with the module of its type, so the kernels compile in parallel. All
/// instances of a free function would share one unit.
trait Compiled<const THREADS: usize>: Body<THREADS> {
    /// # Safety
    /// As for [`body::run`], with the address of the slots.
    unsafe fn run(context: &BlockContext, slots: *const u8) {
        #[cfg(target_arch = "x86_64")]
        if std::is_x86_feature_detected!("avx2")
            && std::is_x86_feature_detected!("fma")
            && !context.is_checking()
        {
            // SAFETY: the caller's promise, and the rest was just tested.
            return unsafe { Self::run_with_fma(context, slots) };
        }
        // SAFETY: the caller's promise.
        unsafe { body::run::<Self, THREADS>(context, &*slots.cast()) }
    }

    /// A second copy. Without these features each fused multiply-add is a call, and with the checking
    /// mode's test at each access no loop is vectorised.
    ///
    /// # Safety
    /// As for `run`, the CPU has the features, and the context is not checking.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn run_with_fma(context: &BlockContext, slots: *const u8) {
        // SAFETY: the caller's promise.
        unsafe {
            core::hint::assert_unchecked(!context.is_checking());
            body::run::<Self, THREADS>(context, &*slots.cast())
        }
    }
}

impl<B: Body<THREADS>, const THREADS: usize> Compiled<THREADS> for B {}
