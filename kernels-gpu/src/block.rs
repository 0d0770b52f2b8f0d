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
    #[inline(always)]
    pub(crate) unsafe fn new(context: &'k BlockContext) -> Self {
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

    /// Like [`per_thread`](Self::per_thread), from each thread's index.
    #[doc(hidden)]
    #[inline(always)]
    pub fn per_thread_from<T: Copy + Send>(
        &self,
        make: impl Fn(usize) -> T + Sync,
    ) -> PerThread<T, THREADS> {
        // SAFETY: `new` was promised `THREADS` threads.
        PerThread(unsafe { hardware::Registers::from_index(self.context, make) })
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
        let first = self.begin_phase();
        // SAFETY: `new` was promised `THREADS` threads.
        unsafe {
            first.context.each_thread(
                &mut state.0,
                // On the CPU, only what is inlined into the entry point gets its FMA.
                #[inline(always)]
                |index, own| body(first.later_by(index), own),
            )
        }
    }

    /// Whether any thread's part of `state` `holds`. It is the barrier before the next phase. Where
    /// `core::sync::atomic` has sent the threads down different paths, the GPU may hang here.
    #[doc(hidden)]
    #[inline(always)]
    pub fn any<T: Copy>(
        &mut self,
        state: &PerThread<T, THREADS>,
        holds: impl Fn(&T) -> bool + Sync,
    ) -> bool {
        self.has_run_a_phase = false;
        // SAFETY: this is outside a phase, and all threads get one answer, so they stay on one path.
        unsafe { state.0.any(self.context, holds) }
    }

    /// Returns the block's first thread.
    #[inline(always)]
    pub(crate) fn begin_phase(&mut self) -> Thread<'k> {
        // The barrier comes before a phase, so that the last one pays for none.
        if core::mem::replace(&mut self.has_run_a_phase, true) {
            self.context.barrier();
        }
        Thread { context: self.context, index: 0, first: self.index() * THREADS }
    }

    /// Stops the driver's compiler from unrolling the kernel's loops of unknown length.
    #[doc(hidden)]
    #[inline(always)]
    pub fn keep_loops_rolled(&self) {
        self.context.keep_loops_rolled();
    }

    /// Makes a group of the copies started since the last call, and waits until at most `pending`
    /// groups, up to 3, are still on their way. The next phase sees the others.
    #[doc(hidden)]
    #[inline(always)]
    pub fn await_copies(&mut self, pending: usize) {
        self.context.await_copies(pending.min(3));
        // A loop of phases then needs no flag for its first round.
        self.has_run_a_phase = true;
    }
}

/// A value for each thread of a block. See [`Block::per_thread`].
pub struct PerThread<T, const THREADS: usize>(hardware::Registers<T, THREADS>);

impl<T: Copy, const THREADS: usize> PerThread<T, THREADS> {
    /// The thread's own value.
    #[doc(hidden)]
    #[inline(always)]
    pub fn own(&self, thread: Thread<'_>) -> &T {
        self.0.own(thread.index)
    }
}

/// One thread within one phase. Every access to memory that can change asks for it.
#[derive(Clone, Copy)]
pub struct Thread<'p> {
    pub(crate) context: &'p BlockContext,
    index: usize,
    first: usize,
}

impl Thread<'_> {
    #[inline(always)]
    pub(crate) fn later_by(self, threads: usize) -> Self {
        Self { index: self.index + threads, ..self }
    }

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
