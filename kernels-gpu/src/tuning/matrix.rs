//! Single matrix products on tensor cores.

use super::SharedSlice;
use crate::block::Thread;
use crate::element::Quad;
use crate::hardware::{self, Lines, WARP};
use crate::tiles::{Half, Warp};
use crate::tuning::from_fn;
use core::marker::PhantomData;

/// Shared memory as a matrix of `f16` or `bf16`, from which a warp loads the factors of a product.
///
/// Only the end of the memory is checked. So a row runs on into the next one, and rows may overlap.
#[derive(Clone, Copy)]
pub struct SharedMatrix<'k, T> {
    /// Each holds 8 values of a row.
    lines: SharedSlice<'k, Quad<u32>>,
    pitch: u16,
    is_transposed: bool,
    marker: PhantomData<T>,
}

/// The first factor of a product, in a warp's registers: 16 rows of 16 terms.
#[derive(Clone, Copy)]
pub struct LeftFactor<T>(hardware::Fragment<4>, PhantomData<T>);

/// The second factor: 16 terms of 8 columns.
#[derive(Clone, Copy)]
pub struct RightFactor<T>(hardware::Fragment<2>, PhantomData<T>);

impl<'k, T: Half> SharedMatrix<'k, T> {
    /// Each of the `lines` holds 8 values, and a row starts `pitch` lines after the one before. An odd
    /// pitch is the fastest.
    #[inline(always)]
    pub fn new(lines: SharedSlice<'k, Quad<u32>>, pitch: u16) -> Self {
        Self { lines, pitch, is_transposed: false, marker: PhantomData }
    }

    /// The same memory with rows and columns exchanged. It costs nothing.
    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    /// The 16 x 16 values from `corner`. It panics unless that is the first value of a line.
    #[inline(always)]
    pub fn left(self, warp: Warp<'_>, corner: [usize; 2]) -> LeftFactor<T> {
        LeftFactor(self.load(warp, corner, self.to_next_blocks(), self.is_transposed), PhantomData)
    }

    /// The 16 x 8 values from `corner`, as for [`left`](Self::left).
    #[inline(always)]
    pub fn right(self, warp: Warp<'_>, corner: [usize; 2]) -> RightFactor<T> {
        let [down, _] = self.to_next_blocks();
        RightFactor(self.load(warp, corner, [down, 0], !self.is_transposed), PhantomData)
    }

    /// The lines from a block of 8 x 8 values to the one below it, and to the one beside it.
    #[inline(always)]
    fn to_next_blocks(self) -> [usize; 2] {
        let eight_rows = 8 * usize::from(self.pitch);
        if self.is_transposed { [1, eight_rows] } else { [eight_rows, 1] }
    }

    /// `is_transposed` where a line holds one term of 8 sums, and not 8 terms of one.
    #[inline(always)]
    fn load<const BLOCKS: usize>(
        self,
        warp: Warp<'_>,
        [row, column]: [usize; 2],
        [second, third]: [usize; 2],
        is_transposed: bool,
    ) -> hardware::Fragment<BLOCKS> {
        let [row, column] = if self.is_transposed { [column, row] } else { [row, column] };
        assert!(column.is_multiple_of(8), "a factor starts at no multiple of 8 values in its row");
        let pitch = usize::from(self.pitch);
        // Shared memory ends long before the product could overflow, so a far index is reported as it is.
        let (line, far) = (column / 8, row.max(column / 8));
        let first = if far < 1 << 40 { row * pitch + line } else { far };
        let offset = self.lines.checked_offset(first, 7 * pitch + second + third + 1);
        let lines = Lines { offset, pitches: [pitch, second, third], is_transposed };
        // SAFETY: the last line is checked, and a `Warp` exists only where its threads run together.
        unsafe {
            warp.context().of(self.lines.owner).load_fragment::<T, BLOCKS>(lines, self.lines.site)
        }
    }
}

/// 16 x 8 sums in `f32`, in the registers of a warp.
#[derive(Clone, Copy)]
pub struct SumBlock(hardware::Accumulator);

impl SumBlock {
    /// All zeros.
    pub const ZERO: Self = Self(hardware::Accumulator::ZERO);

    /// Adds the product of two factors.
    #[inline(always)]
    pub fn add_product<T: Half>(
        &mut self,
        _: Warp<'_>,
        left: &LeftFactor<T>,
        right: &RightFactor<T>,
    ) {
        // SAFETY: a `Warp` exists only where its threads run together.
        unsafe { self.0.add_product::<T>(&left.0, &right.0) }
    }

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
