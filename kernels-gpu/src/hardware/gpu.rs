//! Threads, barriers and faults on the GPU.

use crate::body::{self, Body};
use crate::declaration::Declaration;
use crate::fault::{FaultRecord, LaunchRecord, Site};
use crate::param::Slots;
use core::arch::{asm, nvptx};
use core::marker::PhantomData;
use core::mem::offset_of;
use cuda_std::thread;

pub use core::array::from_fn;

pub const HAS_WIDE_REGISTERS: bool = false;

/// The symbols that `cuda_std` expects its own code generator to supply.
mod nvvm {
    use super::nvptx;

    #[unsafe(no_mangle)]
    unsafe extern "C" fn __nvvm_thread_idx_x() -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_thread_idx_x() as u32 }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn __nvvm_block_idx_x() -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_block_idx_x() as u32 }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn __nvvm_grid_dim_x() -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_grid_dim_x() as u32 }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn __nvvm_trap() -> ! {
        core::intrinsics::abort()
    }
}

/// The block that is running. The hardware holds all of its state.
pub struct BlockContext(PhantomData<*const ()>);

/// The GPU's build has no code for the CPU.
#[derive(Clone, Copy, Debug)]
pub struct Runner;

impl Runner {
    #[allow(clippy::extra_unused_type_parameters, reason = "the CPU's depends on them")]
    pub(crate) const fn of<B: Body<THREADS>, const THREADS: usize>() -> Self {
        Self
    }
}

pub struct Registers<T, const THREADS: usize>(pub(super) T);

impl<T: Copy, const THREADS: usize> Registers<T, THREADS> {
    #[inline(always)]
    pub fn new(initial: T) -> Self {
        Self(initial)
    }

    /// # Safety
    /// The block has `THREADS` threads.
    #[inline(always)]
    pub unsafe fn from_index(_: &BlockContext, make: impl Fn(usize) -> T) -> Self {
        // SAFETY: the caller's promise.
        Self(make(unsafe { thread_index::<THREADS>() }))
    }

    #[inline(always)]
    pub fn own(&self, _thread: usize) -> &T {
        &self.0
    }
}

/// # Safety
/// The block has `THREADS` threads.
#[inline(always)]
pub(super) unsafe fn thread_index<const THREADS: usize>() -> usize {
    let index = thread::thread_idx_x();
    // SAFETY: the caller's promise. It lets the compiler prove most shared-memory checks.
    unsafe { core::hint::assert_unchecked(index < THREADS as u32) };
    index as usize
}

impl BlockContext {
    pub(super) const RUNNING: Self = Self(PhantomData);

    #[inline(always)]
    pub(crate) fn block_index(&self) -> u32 {
        thread::block_idx_x()
    }

    #[inline(always)]
    pub(crate) fn block_count(&self) -> u32 {
        thread::grid_dim_x()
    }

    /// The intrinsic itself: behind `cuda_std`'s call, which is inlined only at link time, or in
    /// `asm!`, LLVM does not know that a barrier must not be copied into divergent branches.
    #[inline(always)]
    pub(crate) fn barrier(&self) {
        // SAFETY: `Block` calls this only between phases, where all threads take the same path.
        unsafe { nvptx::_syncthreads() }
    }

    /// The PTX build turns this note into a pragma.
    #[inline(always)]
    pub(crate) fn keep_loops_rolled(&self) {
        // SAFETY: a comment.
        unsafe { asm!("// inbounds-rolled", options(nostack, nomem)) }
    }

    /// # Safety
    /// The block has `THREADS` threads.
    #[inline(always)]
    pub(crate) unsafe fn each_thread<T, const THREADS: usize>(
        &self,
        state: &mut Registers<T, THREADS>,
        body: impl Fn(usize, &mut T),
    ) {
        // SAFETY: the caller's promise.
        body(unsafe { thread_index::<THREADS>() }, &mut state.0);
    }
}

/// The body of every entry point.
///
/// It opens with the kernel's one fault handler, to which each failed check jumps: a check then
/// costs a comparison and a branch that is never taken. The first thread to arrive fills in the
/// record. All of them exit, and a barrier does not wait for threads that have exited.
///
/// # Safety
/// As for `body::run`. It must be the first thing that an entry point does.
#[inline(always)]
#[allow(named_asm_labels, reason = "PTX labels are local to their entry")]
pub unsafe fn enter<B: Body<THREADS>, const THREADS: usize>(
    launch: LaunchRecord,
    slots: &Slots<B::Kernel>,
) {
    // SAFETY: the handler writes only the record, which the stream keeps for ever. The PTX build
    // refuses code with calls, so each jump stays within this entry.
    unsafe {
        asm!(
            "// inbounds-entry {threads} {min_blocks} {shared_bytes} {signature}",
            ".reg .b32 %fault_site, %fault_word;",
            ".reg .b64 %fault_index, %fault_len, %fault_record, %fault_ticket, %fault_kernel;",
            ".reg .pred %fault_is_later;",
            "mov.b64 %fault_record, {record};",
            "mov.b64 %fault_ticket, {ticket};",
            "mov.b64 %fault_kernel, {kernel};",
            "bra.uni $L__start;",
            "$L__fault:",
            "atom.global.cas.b32 %fault_word, [%fault_record+{claimed_at}], 0, 1;",
            "setp.ne.b32 %fault_is_later, %fault_word, 0;",
            "@%fault_is_later exit;",
            "st.global.b32 [%fault_record+{site_at}], %fault_site;",
            "st.global.b64 [%fault_record+{index_at}], %fault_index;",
            "st.global.b64 [%fault_record+{len_at}], %fault_len;",
            "st.global.b64 [%fault_record+{ticket_at}], %fault_ticket;",
            "st.global.b64 [%fault_record+{kernel_at}], %fault_kernel;",
            "mov.b32 %fault_word, %ctaid.x;",
            "st.global.b32 [%fault_record+{block_at}], %fault_word;",
            "mov.b32 %fault_word, %tid.x;",
            "st.global.b32 [%fault_record+{thread_at}], %fault_word;",
            "exit;",
            "$L__start:",
            record = in(reg64) launch.fault_record,
            ticket = in(reg64) launch.ticket,
            kernel = in(reg64) launch.kernel,
            threads = const THREADS,
            min_blocks = const B::SOURCE.min_blocks,
            shared_bytes = const Declaration::of::<B, THREADS>().shared_bytes,
            signature = const Declaration::of::<B, THREADS>().signature,
            claimed_at = const offset_of!(FaultRecord, claimed),
            site_at = const offset_of!(FaultRecord, site),
            index_at = const offset_of!(FaultRecord, index),
            len_at = const offset_of!(FaultRecord, len),
            ticket_at = const offset_of!(FaultRecord, ticket),
            kernel_at = const offset_of!(FaultRecord, kernel),
            block_at = const offset_of!(FaultRecord, block),
            thread_at = const offset_of!(FaultRecord, thread),
            options(nostack),
        );
        body::run::<B, THREADS>(&BlockContext::RUNNING, slots);
    }
}

/// Records a failed check and stops this thread.
#[inline(always)]
pub fn fault(site: Site, index: i64, len: usize) -> ! {
    core::hint::cold_path();
    // SAFETY: `enter` declared these registers and the label, and the handler does not return.
    unsafe {
        asm!(
            "mov.b32 %fault_site, {}; mov.b64 %fault_index, {}; mov.b64 %fault_len, {}; bra $L__fault;",
            in(reg32) site.0,
            in(reg64) index,
            in(reg64) len,
            options(noreturn, nostack),
        )
    }
}

/// Only the CPU prints.
#[inline(always)]
pub fn print_line(_: core::fmt::Arguments<'_>) {}
