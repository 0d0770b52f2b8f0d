//! Blocks, their phases and their threads.

use crate::hardware::{self, BlockContext, WARP};
use crate::value::Value;

/// One block of `THREADS` threads. A kernel is written for a whole block, as a series of phases.
///
/// Code outside a phase cannot tell which thread runs it, so all threads take the same path
/// through it and a barrier cannot diverge.
pub struct Block<'k, const THREADS: usize> {
    context: &'k BlockContext,
    needs_barrier: bool,
}

impl<'k, const THREADS: usize> Block<'k, THREADS> {
    #[doc(hidden)]
    pub const THREADS: usize = THREADS;

    /// # Safety
    /// The block was launched with `THREADS` threads, and has no other `Block`.
    #[inline(always)]
    pub(crate) unsafe fn new(context: &'k BlockContext) -> Self {
        Self { context, needs_barrier: false }
    }

    /// This block's place in the launch.
    #[inline(always)]
    pub fn index(&self) -> usize {
        self.context.block_index() as usize
    }

    /// The number of blocks in the launch.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.context.block_count() as usize
    }

    /// Gives each thread a value that it keeps from phase to phase, in registers on the GPU.
    #[inline(always)]
    pub fn per_thread<T: Copy + Send>(&self, initial: T) -> PerThread<T, THREADS> {
        PerThread(hardware::Registers::new(initial))
    }

    /// Like [`per_thread`](Self::per_thread), with a value that `make` computes from the thread's index.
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

    /// A phase that keeps what each thread returns.
    #[inline(always)]
    pub(crate) fn evaluate<T: Copy>(
        &mut self,
        body: impl Fn(Thread<'_>) -> T + Sync,
    ) -> PerThread<T, THREADS> {
        let first = self.begin_phase();
        // SAFETY: `new` was promised `THREADS` threads.
        PerThread(unsafe {
            hardware::Registers::from_index(
                self.context,
                #[inline(always)]
                |index| body(first.later_by(index)),
            )
        })
    }

    /// Replaces each thread's value, given the thread's index. It touches no memory, so it is no phase.
    #[inline(always)]
    pub(crate) fn change_each<T: Copy>(
        &self,
        values: &mut PerThread<T, THREADS>,
        change: impl Fn(usize, T) -> T,
    ) {
        // SAFETY: `new` was promised `THREADS` threads.
        unsafe { self.context.each_thread(&mut values.0, |index, own| *own = change(index, *own)) }
    }

    /// Replaces each thread's value, given that of the thread `distance` before it in its warp, if any.
    #[inline(always)]
    pub(crate) fn shuffle_up<T: Value>(
        &self,
        values: &mut PerThread<T, THREADS>,
        distance: usize,
        change: impl Fn(Option<T>, T) -> T,
    ) {
        // SAFETY: this is outside a phase, where all of the `THREADS` threads take one path.
        unsafe {
            values.0.shuffle_up(distance, |index, earlier, own| {
                change((index % WARP >= distance).then_some(earlier), own)
            })
        }
    }

    /// A barrier, after which every thread can get the value of the last thread of any warp. Before the
    /// next call, [`require_barrier`](Self::require_barrier) must see to another.
    #[inline(always)]
    pub(crate) fn last_of_each_warp<T: Value>(
        &mut self,
        values: &PerThread<T, THREADS>,
    ) -> impl Fn(usize) -> T + use<T, THREADS> {
        const { assert!(4 * T::WORDS <= hardware::VALUE_BYTES, "a collective's value is too large") };
        self.needs_barrier = false;
        // SAFETY: as for `shuffle_up`.
        unsafe { values.0.last_of_each_warp(self.context) }
    }

    /// A barrier that tells whether any thread's value is true.
    #[inline(always)]
    pub(crate) fn vote(&mut self, votes: &PerThread<bool, THREADS>) -> bool {
        self.needs_barrier = false;
        // SAFETY: as for `shuffle_up`.
        unsafe { votes.0.any(self.context) }
    }

    /// Makes the next phase begin with a barrier.
    #[inline(always)]
    pub(crate) fn require_barrier(&mut self) {
        self.needs_barrier = true;
    }

    /// Lets the next phase begin with no barrier.
    #[inline(always)]
    pub(crate) fn skip_barrier(&mut self) {
        self.needs_barrier = false;
    }

    /// Returns the block's first thread.
    #[inline(always)]
    pub(crate) fn begin_phase(&mut self) -> Thread<'k> {
        // The barrier comes before a phase, so that the last one pays for none.
        if core::mem::replace(&mut self.needs_barrier, true) {
            self.context.barrier();
        }
        Thread { context: self.context, index: 0, first: self.index() * THREADS, in_block: THREADS }
    }

    /// Stops the driver's compiler from unrolling the kernel's loops of unknown length, which saves
    /// registers. It holds for the whole kernel, wherever it is called.
    #[inline(always)]
    pub fn keep_loops_rolled(&self) {
        self.context.keep_loops_rolled();
    }

    /// Makes a group of the copies started since the last call, and waits until at most `pending`
    /// groups, up to 3, are still on their way. The next phase sees the others.
    #[inline(always)]
    pub(crate) fn await_copies(&mut self, pending: usize) {
        self.context.await_copies(pending.min(3));
        // A loop of phases then needs no flag for its first round.
        self.needs_barrier = true;
    }
}

/// A value for each thread of a block. See [`Block::per_thread`].
pub struct PerThread<T, const THREADS: usize>(hardware::Registers<T, THREADS>);

impl<T: Copy, const THREADS: usize> PerThread<T, THREADS> {
    /// The thread's own value.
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
    /// The number of threads.
    pub(crate) in_block: usize,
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
