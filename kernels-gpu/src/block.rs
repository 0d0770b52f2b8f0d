//! Blocks, their phases and their threads.

use crate::hardware::{self, BlockContext};

/// One block of `THREADS` threads. A kernel is written for a whole block, as a series of phases.
///
/// Code outside a phase cannot tell which thread runs it, so all threads take the same path
/// through it and a barrier cannot diverge.
pub struct Block<'k, const THREADS: usize> {
    context: &'k BlockContext,
    has_run_a_phase: bool,
}

impl<'k, const THREADS: usize> Block<'k, THREADS> {
    #[doc(hidden)]
    pub const THREADS: usize = THREADS;

    /// # Safety
    /// The block was launched with `THREADS` threads, and has no other `Block`.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(context: &'k BlockContext) -> Self {
        Self { context, has_run_a_phase: false }
    }

    /// This block's place in the launch.
    #[inline(always)]
    pub fn index(&self) -> usize {
        self.context.block_index() as usize
    }

    /// Gives each thread a value that it keeps from phase to phase, in registers on the GPU.
    #[inline(always)]
    pub fn per_thread<T: Copy + Send>(&self, initial: T) -> PerThread<T, THREADS> {
        PerThread(hardware::Registers::new(initial))
    }

    /// Runs `body` on every thread. Whatever earlier phases wrote is visible to all of them.
    #[inline(always)]
    pub fn phase(&mut self, body: impl Fn(Thread<'_>) + Sync) {
        self.phase_with(
            &mut self.per_thread(()),
            #[inline(always)]
            |thread, ()| body(thread),
        );
    }

    /// Like [`phase`](Self::phase), and each thread gets its own part of `state`.
    #[inline(always)]
    pub fn phase_with<T>(
        &mut self,
        state: &mut PerThread<T, THREADS>,
        body: impl Fn(Thread<'_>, &mut T) + Sync,
    ) {
        let context = self.context;
        // The barrier comes before a phase, so that the last one pays for none.
        if core::mem::replace(&mut self.has_run_a_phase, true) {
            context.barrier();
        }
        let first = self.index() * THREADS;
        // SAFETY: `new` was promised `THREADS` threads.
        unsafe {
            context.each_thread(
                &mut state.0,
                // On the CPU, only what is inlined into the entry point gets its FMA.
                #[inline(always)]
                |index, own| body(Thread { context, index, first }, own),
            )
        }
    }
}

/// A value for each thread of a block. See [`Block::per_thread`].
pub struct PerThread<T, const THREADS: usize>(hardware::Registers<T, THREADS>);

/// One thread within one phase. Every access to memory that can change asks for it.
#[derive(Clone, Copy)]
pub struct Thread<'p> {
    pub(crate) context: &'p BlockContext,
    index: usize,
    first: usize,
}

impl Thread<'_> {
    /// This thread's place in its block.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// This thread's place in the launch.
    #[inline(always)]
    pub fn global_index(self) -> usize {
        self.first + self.index
    }
}
