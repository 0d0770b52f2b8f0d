//! What a kernel is built from where [`SharedTile`](crate::SharedTile) and [`Sums`](crate::Sums) do not fit,
//! or are not fast enough. All of it is as safe as the rest.
//!
//! | | |
//! | --- | --- |
//! | [`SharedSlice`] | shared memory in a layout of your own |
//! | [`InputGrids`], [`OutputGrids`] | arrays that are indexed in 32 bits |
//! | [`Cursor`] | the elements that a thread moves in each step of a loop, checked before it |
//! | [`SharedMatrix`], [`SumBlock`] | single products on tensor cores |
//! | [`Divisor`] | division by a number that the host knows |

mod cursor;
mod divisor;
pub(crate) mod grid;
mod matrix;
mod slice;

pub use crate::access::{Access, Read, ReadWrite, Readable, Writable, Write};
pub use crate::hardware::WARP;
pub use cursor::{Cursor, Pattern, Place};
pub use divisor::Divisor;
pub use grid::{Grid, Grids, InputGrids, OutputGrids};
pub use matrix::{LeftFactor, RightFactor, SharedMatrix, SumBlock};
pub use slice::SharedSlice;

/// [`core::array::from_fn`], always inlined. On the CPU the original often stays a call, which puts the array
/// in memory and makes each fused multiply-add in `make` a call too.
#[inline(always)]
pub fn from_fn<T: Copy, const N: usize>(make: impl FnMut(usize) -> T) -> [T; N] {
    crate::hardware::from_fn(make)
}

/// Returns `word`, and on the GPU hides its value from the Rust compiler. That can stop a loop from being
/// unrolled, or a value from being kept in a register. It is a hint: the driver's compiler still sees it.
#[inline(always)]
pub fn opaque(word: u32) -> u32 {
    crate::hardware::opaque(word)
}
