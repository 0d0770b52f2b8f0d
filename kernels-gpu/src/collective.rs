//! Phases whose threads combine their values.
//!
//! Each warp makes running totals of its threads' values with shuffles. Every thread then combines the
//! warps' totals, from the first to the last. The CPU keeps the same order, so it gives the same bits.

use crate::block::{Block, PerThread, Thread};
use crate::hardware::{WARP, computed_now};
use crate::value::Value;
use core::ops::Add;

/// A collective is a phase in which `value` runs on every thread, and whose result is the same in all of
/// them. So the code between phases may branch or loop on it.
impl<const THREADS: usize> Block<'_, THREADS> {
    /// The sum of all the threads' values.
    #[inline(always)]
    pub fn sum<T: Value + Add<Output = T>>(&mut self, value: impl Fn(Thread<'_>) -> T + Sync) -> T {
        self.reduce(value, T::add)
    }

    /// The least of the threads' values. Like `f32::min`, it passes over a NaN.
    #[inline(always)]
    pub fn min<T: Value + PartialOrd>(&mut self, value: impl Fn(Thread<'_>) -> T + Sync) -> T {
        self.reduce(value, |one, other| if other < one || is_nan(one) { other } else { one })
    }

    /// The greatest of the threads' values. Like `f32::max`, it passes over a NaN.
    #[inline(always)]
    pub fn max<T: Value + PartialOrd>(&mut self, value: impl Fn(Thread<'_>) -> T + Sync) -> T {
        self.reduce(value, |one, other| if other > one || is_nan(one) { other } else { one })
    }

    /// Whether `holds` is true in any thread.
    #[inline(always)]
    pub fn any(&mut self, holds: impl Fn(Thread<'_>) -> bool + Sync) -> bool {
        let votes = self.evaluate(holds);
        self.vote(&votes)
    }

    /// [`any`](Self::any) of the threads' own state. `holds` can read no memory that changes, which
    /// saves a barrier.
    #[inline(always)]
    pub fn any_own<T: Copy + Sync>(
        &mut self,
        state: &PerThread<T, THREADS>,
        holds: impl Fn(&T) -> bool + Sync,
    ) -> bool {
        self.skip_barrier();
        self.any(|thread| holds(state.own(thread)))
    }

    /// All the threads' values as one. `combine` must be associative. Its first argument always comes
    /// from earlier threads than its second.
    #[inline(always)]
    pub fn reduce<T: Value>(
        &mut self,
        value: impl Fn(Thread<'_>) -> T + Sync,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let running = self.running_in_warps(value, &combine);
        let of_warp = self.last_of_each_warp(&running);
        let later = 1..THREADS.div_ceil(WARP);
        settled(later.fold(of_warp(0), |total, warp| combine(total, of_warp(warp))))
    }

    /// For each thread, the sum of the values of the threads before it. The second result is the sum of
    /// them all.
    #[inline(always)]
    pub fn prefix_sums<T: Value + Default + Add<Output = T>>(
        &mut self,
        value: impl Fn(Thread<'_>) -> T + Sync,
    ) -> (PerThread<T, THREADS>, T) {
        let running = self.running_in_warps(value, &T::add);
        let (of_warp, mut before) = (self.last_of_each_warp(&running), running);
        self.shuffle_up(&mut before, 1, |earlier, _| earlier.unwrap_or_default());
        let mut total = of_warp(0);
        for warp in 1..THREADS.div_ceil(WARP) {
            self.change_each(
                &mut before,
                |thread, own| {
                    if thread / WARP == warp { total + own } else { own }
                },
            );
            total = total + of_warp(warp);
        }
        self.change_each(&mut before, |_, own| settled(own));
        (before, settled(total))
    }

    /// For each thread, its value combined with those of the earlier threads of its warp.
    #[inline(always)]
    fn running_in_warps<T: Value>(
        &mut self,
        value: impl Fn(Thread<'_>) -> T + Sync,
        combine: &impl Fn(T, T) -> T,
    ) -> PerThread<T, THREADS> {
        // Every thread must have read the totals of the collective before.
        self.require_barrier();
        let mut running = self.evaluate(value);
        for step in 0..WARP.ilog2() {
            self.shuffle_up(&mut running, 1 << step, |earlier, own| {
                earlier.map_or(own, |earlier| combine(earlier, own))
            });
        }
        running
    }
}

/// Frees the registers of the warps' totals, of which there can be more than a thread has.
#[inline(always)]
fn settled<T: Value>(result: T) -> T {
    T::map_words(result, &mut computed_now)
}

#[inline(always)]
fn is_nan<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}
