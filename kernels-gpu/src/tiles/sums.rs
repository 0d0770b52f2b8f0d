//! A warp's part of a matrix product.

use super::{Half, SharedTile, Warp};
use crate::block::Thread;
use crate::tuning::SumBlock;

/// They take 128 registers of each thread.
const MOST_BLOCKS: usize = 32;

/// A matrix of `f32` in the registers of a warp, to which tensor cores add products.
///
/// `ROWS` is a multiple of 16 and `COLUMNS` of 8, and there are at most 4,096 sums.
#[derive(Clone, Copy)]
pub struct Sums<const ROWS: usize, const COLUMNS: usize>([SumBlock; MOST_BLOCKS]);

impl<const ROWS: usize, const COLUMNS: usize> Sums<ROWS, COLUMNS> {
    /// All zeros.
    pub const ZERO: Self = {
        assert!(ROWS.is_multiple_of(16) && COLUMNS.is_multiple_of(8), "sums come in 16 x 8");
        assert!(ROWS * COLUMNS <= 16 * 8 * MOST_BLOCKS, "a warp holds at most 4,096 sums");
        Self([SumBlock::ZERO; MOST_BLOCKS])
    };

    /// Adds the part of the product of `left` and `right` that begins at `corner`, whose column is a
    /// multiple of 8. `TERMS` is a multiple of 16.
    #[inline(always)]
    pub fn add_product<T: Half, const HEIGHT: usize, const TERMS: usize, const WIDTH: usize>(
        &mut self,
        warp: Warp<'_>,
        left: SharedTile<'_, T, HEIGHT, TERMS>,
        right: SharedTile<'_, T, TERMS, WIDTH>,
        [top, side]: [usize; 2],
    ) {
        const { assert!(TERMS.is_multiple_of(16), "tensor cores take 16 terms at once") };
        for term in 0..TERMS / 16 {
            let mut columns = [None; MOST_BLOCKS];
            for (j, column) in columns[..COLUMNS / 8].iter_mut().enumerate() {
                let corner = [16 * term, side.wrapping_add(8 * j)];
                *column = Some(right.holding(corner, [16, 8]).right(warp, corner));
            }
            for i in 0..ROWS / 16 {
                let corner = [top.wrapping_add(16 * i), 16 * term];
                let rows = left.holding(corner, [16, 16]).left(warp, corner);
                for (j, column) in columns[..COLUMNS / 8].iter().enumerate() {
                    if let Some(column) = column {
                        self.0[i * (COLUMNS / 8) + j].add_product(warp, &rows, column);
                    }
                }
            }
        }
    }

    /// Visits the sums that `thread` holds, each with its row and column. Between them, the threads of
    /// the warp hold each sum once.
    #[inline(always)]
    pub fn each(&self, thread: Thread<'_>, mut visit: impl FnMut([usize; 2], f32)) {
        for i in 0..ROWS / 16 {
            for j in 0..COLUMNS / 8 {
                let own = self.0[i * (COLUMNS / 8) + j].own(thread);
                for (k, [row, column]) in SumBlock::positions(thread).into_iter().enumerate() {
                    visit([16 * i + row, 8 * j + column], own[k]);
                }
            }
        }
    }
}
