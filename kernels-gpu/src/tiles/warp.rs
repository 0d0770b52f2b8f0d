//! Phases of whole warps.
//!
//! The instructions of tensor cores need all 32 threads of a warp. A warp's code cannot tell which thread runs it,
//! so they all take one path; and a warp stops as a whole once any of its threads has.
//!
//! As with a block's phases, an atomic can carry a thread's index out and split the warp. No
//! instruction here writes memory, but the values are then arbitrary, and the GPU may hang or fail.

use crate::block::{Block, Thread};
use crate::float::Float;
use crate::hardware::{self, BlockContext, WARP};
use half::{bf16, f16};

/// The types that tensor cores multiply. `bf16` needs compute capability 8.0, and panics without.
pub trait Half: Float<Wide = f32> {
    #[doc(hidden)]
    const IS_BF16: bool;
}

impl Half for f16 {
    const IS_BF16: bool = false;
}

impl Half for bf16 {
    const IS_BF16: bool = true;
}

/// A value for each warp of a block. See [`Block::per_warp`].
pub struct PerWarp<T, const THREADS: usize>(hardware::WarpRegisters<T>);

/// One warp within one phase.
#[derive(Clone, Copy)]
pub struct Warp<'p> {
    first_thread: Thread<'p>,
}

impl<const THREADS: usize> Block<'_, THREADS> {
    /// Gives each warp a value that it keeps from phase to phase.
    #[inline(always)]
    pub fn per_warp<T: Copy + Send>(&self, initial: T) -> PerWarp<T, THREADS> {
        PerWarp(hardware::WarpRegisters::new(initial, THREADS / WARP))
    }

    /// Runs `body` on every warp. Whatever earlier phases wrote is visible to all of them.
    #[inline(always)]
    pub fn warp_phase<T>(
        &mut self,
        state: &mut PerWarp<T, THREADS>,
        body: impl Fn(Warp<'_>, &mut T) + Sync,
    ) {
        const { assert!(THREADS.is_multiple_of(WARP), "a block holds whole warps") };
        let first = self.begin_phase();
        // SAFETY: the block has `THREADS` threads.
        unsafe {
            first.context.each_warp::<T, THREADS>(
                &mut state.0,
                #[inline(always)]
                |warp, own| body(Warp { first_thread: first.later_by(warp * WARP) }, own),
            )
        }
    }
}

impl<'p> Warp<'p> {
    #[inline(always)]
    pub(crate) fn context(self) -> &'p BlockContext {
        self.first_thread.context
    }

    /// This warp's place in its block.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.first_thread.index() / WARP
    }

    /// Runs `body` on each of the warp's threads. It orders nothing: only the next phase does.
    #[inline(always)]
    pub fn each_thread(self, body: impl Fn(Thread<'_>) + Sync) {
        self.context().each_lane(
            #[inline(always)]
            |lane| body(self.first_thread.later_by(lane)),
        );
    }
}
