//! Phases of whole warps, and their matrix products on tensor cores.
//!
//! These instructions need all 32 threads of a warp. A warp's code cannot tell which thread runs it,
//! so they all take one path; and a warp stops as a whole once any of its threads has.
//!
//! As with a block's phases, an atomic can carry a thread's index out and split the warp. No
//! instruction here writes memory, but the values are then arbitrary, and the GPU may hang or fail.

use super::Span;
use crate::block::{Block, Thread};
use crate::element::Quad;
use crate::float::Float;
use crate::hardware::{self, BlockContext, Lines, WARP};
use core::array::from_fn;
use core::marker::PhantomData;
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

/// Where a matrix lies in shared memory, as blocks of 8 x 8 values. A line of a block is 16 bytes,
/// which is the unit of all these fields.
#[derive(Clone, Copy)]
pub struct Operand {
    /// The first line.
    pub start: usize,
    /// From one line of a block to the next.
    pub line_pitch: u16,
    /// To the blocks of the last 8 terms.
    pub later_terms: u16,
    /// To the blocks of the last 8 rows of a left factor.
    pub later_rows: u16,
    /// Whether a line holds 8 terms of one row or column. Otherwise it holds one term of 8.
    pub is_line_of_terms: bool,
}

/// 16 rows of 16 terms.
#[derive(Clone, Copy)]
pub struct Left<T>(hardware::Fragment<4>, PhantomData<T>);

/// 8 columns of 16 terms.
#[derive(Clone, Copy)]
pub struct Right<T>(hardware::Fragment<2>, PhantomData<T>);

/// 16 rows and 8 columns.
#[derive(Clone, Copy)]
pub struct SumBlock(hardware::Accumulator);

impl SumBlock {
    /// All zeros.
    pub const ZERO: Self = Self(hardware::Accumulator::ZERO);

    /// The row and the column of each of the four sums that a thread holds.
    #[inline(always)]
    pub fn positions(thread: Thread<'_>) -> [[usize; 2]; 4] {
        let lane = thread.index() % WARP;
        from_fn(|k| [lane / 4 + k / 2 * 8, lane % 4 * 2 + k % 2])
    }

    /// The sums at those [`positions`](Self::positions).
    #[inline(always)]
    pub fn own(&self, thread: Thread<'_>) -> [f32; 4] {
        self.0.own(Self::positions(thread))
    }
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
    fn context(self) -> &'p BlockContext {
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

    #[inline(always)]
    fn load<T: Half, const BLOCKS: usize>(
        self,
        cells: Span<Quad<u32>>,
        operand: Operand,
        block_pitches: [u16; 2],
    ) -> hardware::Fragment<BLOCKS> {
        let pitches = [operand.line_pitch, block_pitches[0], block_pitches[1]].map(usize::from);
        let offset =
            cells.checked_offset(operand.start, 7 * pitches[0] + pitches[1] + pitches[2] + 1);
        let lines = Lines { offset, pitches, is_transposed: !operand.is_line_of_terms };
        // SAFETY: the last line is checked, and a `Warp` exists only where its threads run together.
        unsafe { self.context().of(cells.owner).load_fragment::<T, BLOCKS>(lines, cells.site) }
    }

    /// The left factor at `operand`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn left<T: Half>(self, cells: Span<Quad<u32>>, operand: Operand) -> Left<T> {
        Left(
            self.load::<T, 4>(cells, operand, [operand.later_rows, operand.later_terms]),
            PhantomData,
        )
    }

    /// The right factor at `operand`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn right<T: Half>(self, cells: Span<Quad<u32>>, operand: Operand) -> Right<T> {
        Right(self.load::<T, 2>(cells, operand, [operand.later_terms, 0]), PhantomData)
    }

    /// Adds the product of two factors to `sums`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn add_product<T: Half>(self, sums: &mut SumBlock, left: &Left<T>, right: &Right<T>) {
        // SAFETY: a `Warp` exists only where its threads run together.
        unsafe { sums.0.add_product::<T>(&left.0, &right.0) }
    }
}
