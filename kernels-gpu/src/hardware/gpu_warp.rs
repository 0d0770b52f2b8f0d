//! Warps, collectives and tensor cores on the GPU.
//!
//! An instruction that needs several threads is an intrinsic wherever there is one, for the same reason as
//! [`BlockContext::barrier`].

use super::gpu::thread_index;
use super::{BlockContext, Lines, Registers, SharedOffset, VALUE_BYTES, WARP};
use crate::fault::Site;
use crate::tiles::Half;
use crate::value::Value;
use core::arch::asm;
use cuda_std::thread;

unsafe extern "C" {
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    fn ballot(lanes: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.up.i32"]
    fn shuffle_up(lanes: u32, word: u32, distance: u32, first_lane: u32) -> u32;
    // The aligned forms, which also bring each warp together again. `synccheck` refuses the others.
    #[link_name = "llvm.nvvm.barrier.cta.red.popc.aligned.all"]
    fn barrier_count(barrier: u32, vote: bool) -> u32;
}

/// Brings the warp's threads together, and stops them if one has stopped. That one has recorded its
/// fault, so this panic is never seen.
///
/// LLVM does not know that the `asm!` below must not be copied into divergent branches. It does know
/// that of this intrinsic, which stands between every such branch and them.
#[inline(always)]
fn converge() {
    // SAFETY: every thread of the warp that has not exited comes here.
    assert!(unsafe { ballot(u32::MAX, true) } == u32::MAX);
}

/// A barrier that stops the block if a thread has stopped, or the others could loop for ever on a result
/// that lacks its part. That thread has recorded its fault, so this panic is never seen.
///
/// # Safety
/// All of the block's threads that have not exited come here.
#[inline(always)]
unsafe fn meet<const THREADS: usize>() {
    // SAFETY: the caller's promise.
    assert!(unsafe { barrier_count(0, true) } == THREADS as u32);
}

#[inline(always)]
fn lane() -> usize {
    thread::thread_idx_x() as usize % WARP
}

impl<T: Value, const THREADS: usize> Registers<T, THREADS> {
    /// # Safety
    /// The block has `THREADS` threads, and all that have not exited come here.
    #[inline(always)]
    pub unsafe fn shuffle_up(&mut self, distance: usize, change: impl Fn(usize, T, T) -> T) {
        // SAFETY: the caller's promise. A thread that has exited gives an arbitrary word.
        unsafe {
            let index = thread_index::<THREADS>();
            let is_whole = THREADS.is_multiple_of(WARP) || index < THREADS / WARP * WARP;
            let lanes = if is_whole { u32::MAX } else { (1 << (THREADS % WARP)) - 1 };
            let earlier =
                T::map_words(self.0, &mut |word| shuffle_up(lanes, word, distance as u32, 0));
            self.0 = change(index, earlier, self.0);
        }
    }

    /// The values pass through an array that the PTX build declares, with `VALUE_BYTES` for each warp.
    ///
    /// # Safety
    /// As for [`shuffle_up`](Self::shuffle_up), and a `T` has at most `VALUE_BYTES` of words.
    #[inline(always)]
    pub unsafe fn last_of_each_warp(
        &self,
        context: &BlockContext,
    ) -> impl Fn(usize) -> T + use<T, THREADS> {
        let (template, site) = (self.0, Site::of_parameter(0));
        let start: SharedOffset;
        // SAFETY: takes an address and touches nothing.
        unsafe {
            asm!("mov.b32 {}, inbounds_totals;", out(reg32) start, options(nostack, pure, nomem))
        };
        let words_of = move |warp: usize| {
            const { assert!(4 * T::WORDS <= VALUE_BYTES) };
            let mut next = start + (warp % THREADS.div_ceil(WARP) * 4 * T::WORDS) as SharedOffset;
            move || {
                next += 4;
                next - 4
            }
        };
        // SAFETY: the caller's promise, and the offsets lie in the array.
        unsafe {
            let index = thread_index::<THREADS>();
            let (mut offset, is_last) =
                (words_of(index / WARP), (index % WARP == WARP - 1) | (index == THREADS - 1));
            T::map_words(self.0, &mut |word| {
                context.store_shared_if(offset(), word, is_last.into(), site);
                word
            });
            meet::<THREADS>();
        }
        move |warp| {
            let mut offset = words_of(warp);
            // SAFETY: the offsets lie in the array, which nothing writes before the next barrier.
            T::map_words(template, &mut |_| unsafe {
                BlockContext::RUNNING.load_shared(offset(), site)
            })
        }
    }
}

impl<const THREADS: usize> Registers<bool, THREADS> {
    /// # Safety
    /// All of the block's threads that have not exited come here.
    #[inline(always)]
    pub unsafe fn any(&self, _: &BlockContext) -> bool {
        // SAFETY: the caller's promise. Every thread gets the same count, so all take the same branch.
        unsafe {
            let is_none = barrier_count(0, !self.0) == THREADS as u32;
            if !is_none {
                // The vote that is missing may be that of a thread that has stopped.
                meet::<THREADS>();
            }
            !is_none
        }
    }
}

pub struct WarpRegisters<T>(T);

impl<T> WarpRegisters<T> {
    #[inline(always)]
    pub fn new(initial: T, _warps: usize) -> Self {
        Self(initial)
    }
}

/// This thread's two values of each block.
#[derive(Clone, Copy)]
pub struct Fragment<const BLOCKS: usize>([u32; 4]);

#[derive(Clone, Copy)]
pub struct Accumulator([f32; 4]);

impl BlockContext {
    /// # Safety
    /// The block has `THREADS` threads.
    #[inline(always)]
    pub(crate) unsafe fn each_warp<T, const THREADS: usize>(
        &self,
        state: &mut WarpRegisters<T>,
        body: impl Fn(usize, &mut T),
    ) {
        converge();
        // SAFETY: the caller's promise.
        body(unsafe { thread_index::<THREADS>() } / WARP, &mut state.0);
    }

    #[inline(always)]
    pub(crate) fn each_lane(&self, body: impl Fn(usize)) {
        body(lane());
        converge();
    }

    /// # Safety
    /// The warp's threads run this together, and all the lines lie in shared memory.
    #[inline(always)]
    #[allow(clippy::extra_unused_type_parameters, reason = "the CPU converts what it loads")]
    pub(crate) unsafe fn load_fragment<T: Half, const BLOCKS: usize>(
        &self,
        lines: Lines,
        _: Site,
    ) -> Fragment<BLOCKS> {
        let address: SharedOffset = lines.offset_of(lane());
        let [mut a, mut b, mut c, mut d] = [0u32; 4];
        macro_rules! load {
            ($shape:literal, $($register:ident),*) => {
                asm!(
                    concat!("ldmatrix.sync.aligned.m8n8", $shape, ", [{address}];"),
                    $(out(reg32) $register,)* address = in(reg32) address, options(nostack)
                )
            };
        }
        // SAFETY: the caller's promise.
        unsafe {
            match (BLOCKS, lines.is_transposed) {
                (2, false) => load!(".x2.shared.b16 {{{0}, {1}}}", a, b),
                (2, true) => load!(".x2.trans.shared.b16 {{{0}, {1}}}", a, b),
                (_, false) => load!(".x4.shared.b16 {{{0}, {1}, {2}, {3}}}", a, b, c, d),
                (_, true) => load!(".x4.trans.shared.b16 {{{0}, {1}, {2}, {3}}}", a, b, c, d),
            }
        }
        Fragment([a, b, c, d])
    }
}

impl Accumulator {
    pub const ZERO: Self = Self([0.0; 4]);

    #[inline(always)]
    pub fn own(&self, _positions: [[usize; 2]; 4]) -> [f32; 4] {
        self.0
    }

    /// # Safety
    /// The warp's threads run this together.
    #[inline(always)]
    pub unsafe fn add_product<T: Half>(&mut self, left: &Fragment<4>, right: &Fragment<2>) {
        let ([c0, c1, c2, c3], [a0, a1, a2, a3], [b0, b1, ..]) = (&mut self.0, left.0, right.0);
        macro_rules! multiply {
            ($older:expr, $types:literal) => {
                asm!(
                    concat!(
                        $older, " // sm_80: mma.sync.aligned.m16n8k16.row.col.f32.", $types, ".f32 ",
                        "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"
                    ),
                    inout(reg32) *c0, inout(reg32) *c1, inout(reg32) *c2, inout(reg32) *c3,
                    in(reg32) a0, in(reg32) a1, in(reg32) a2, in(reg32) a3, in(reg32) b0, in(reg32) b1,
                    options(nostack, nomem)
                )
            };
        }
        macro_rules! eight_terms {
            ($factors:literal) => {
                concat!(
                    "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {{{0}, {1}, {2}, {3}}}, ",
                    $factors,
                    ", {{{0}, {1}, {2}, {3}}};"
                )
            };
        }
        // SAFETY: the caller's promise. The PTX build turns the trap into a fault.
        unsafe {
            if T::IS_BF16 {
                multiply!("trap;", "bf16.bf16");
            } else {
                multiply!(
                    concat!(
                        eight_terms!("{{{4}, {5}}}, {{{8}}}"),
                        eight_terms!("{{{6}, {7}}}, {{{9}}}")
                    ),
                    "f16.f16"
                );
            }
        }
    }
}
