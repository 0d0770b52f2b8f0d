//! Warps, collectives and matrix products on the CPU, where a warp holds its matrices whole.

use super::{BlockContext, Lines, Registers, WARP};
use crate::element::Quad;
use crate::fault::Site;
use crate::tiles::Half;
use std::{vec, vec::Vec};

impl<T: Copy, const THREADS: usize> Registers<T, THREADS> {
    /// # Safety
    /// None on the CPU. On the GPU all of the block's threads must come here.
    #[inline(always)]
    pub unsafe fn shuffle_up(&mut self, distance: usize, change: impl Fn(usize, T, T) -> T) {
        for index in (0..THREADS).rev() {
            self.0[index] = change(index, self.0[index.saturating_sub(distance)], self.0[index]);
        }
    }

    /// # Safety
    /// As for [`shuffle_up`](Self::shuffle_up).
    #[inline(always)]
    pub unsafe fn last_of_each_warp(
        &self,
        context: &BlockContext,
    ) -> impl Fn(usize) -> T + use<T, THREADS> {
        context.barrier();
        let last: Vec<T> = self.0.chunks(WARP).map(|warp| warp[warp.len() - 1]).collect();
        move |warp| last[warp]
    }
}

impl<const THREADS: usize> Registers<bool, THREADS> {
    /// # Safety
    /// As for [`shuffle_up`](Self::shuffle_up).
    #[inline(always)]
    pub unsafe fn any(&self, context: &BlockContext) -> bool {
        context.barrier();
        self.0.contains(&true)
    }
}

pub struct WarpRegisters<T>(Vec<T>);

impl<T: Copy> WarpRegisters<T> {
    pub fn new(initial: T, warps: usize) -> Self {
        Self(vec![initial; warps])
    }
}

/// By block, then by term, then by row or column.
#[derive(Clone, Copy)]
pub struct Fragment<const BLOCKS: usize>([[[f32; 8]; 8]; BLOCKS]);

#[derive(Clone, Copy)]
pub struct Accumulator([[f32; 8]; 16]);

impl BlockContext {
    /// # Safety
    /// None on the CPU. On the GPU the block must have `THREADS` threads.
    #[inline(always)]
    pub(crate) unsafe fn each_warp<T, const THREADS: usize>(
        &self,
        state: &mut WarpRegisters<T>,
        body: impl Fn(usize, &mut T),
    ) {
        for (warp, own) in (0..THREADS / WARP).zip(&mut state.0) {
            self.as_thread(
                warp * WARP,
                #[inline(always)]
                || body(warp, own),
            );
        }
    }

    #[inline(always)]
    pub(crate) fn each_lane(&self, body: impl Fn(usize)) {
        let first = self.thread_index();
        for lane in 0..WARP {
            self.as_thread(
                first + lane,
                #[inline(always)]
                || body(lane),
            );
        }
    }

    /// # Safety
    /// All the lines lie in shared memory.
    pub(crate) unsafe fn load_fragment<T: Half, const BLOCKS: usize>(
        &self,
        lines: Lines,
        site: Site,
    ) -> Fragment<BLOCKS> {
        let (mut blocks, first) = ([[[0.0; 8]; 8]; BLOCKS], self.thread_index());
        for line in 0..8 * BLOCKS {
            // SAFETY: the caller's promise.
            let load = || unsafe { self.load_shared::<Quad<u32>>(lines.offset_of(line), site) };
            // Two threads read it, so that a write by any one of the warp is a race.
            let bits = [load(), self.as_thread(first + 1, load)][0];
            for (i, value) in bytemuck::cast_slice::<u32, T>(&bits).iter().enumerate() {
                let (term, other) = if lines.is_transposed { (line % 8, i) } else { (i, line % 8) };
                blocks[line / 8][term][other] = value.widen();
            }
        }
        Fragment(blocks)
    }
}

impl Accumulator {
    pub const ZERO: Self = Self([[0.0; 8]; 16]);

    #[inline(always)]
    pub fn own(&self, positions: [[usize; 2]; 4]) -> [f32; 4] {
        positions.map(|[row, column]| self.0[row][column])
    }

    /// # Safety
    /// None on the CPU. On the GPU the warp's threads must run this together.
    #[allow(clippy::extra_unused_type_parameters, reason = "the GPU's instruction depends on it")]
    pub unsafe fn add_product<T: Half>(&mut self, left: &Fragment<4>, right: &Fragment<2>) {
        for (row, sums) in self.0.iter_mut().enumerate() {
            for term in 0..16 {
                let factor = left.0[term / 8 * 2 + row / 8][term % 8][row % 8];
                // The product of two halves fits an `f32`, so an FMA would add nothing.
                for (sum, other) in sums.iter_mut().zip(right.0[term / 8][term % 8]) {
                    *sum += factor * other;
                }
            }
        }
    }
}
