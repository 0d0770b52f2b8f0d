//! A thread's regular pattern of places in a grid.

use super::Grid;
use crate::access::{Access, Read, Writable};
use crate::block::Thread;
use crate::element::Element;
use crate::fault::Site;
use crate::hardware::{self, opaque};
use crate::tuning::from_fn;
use core::marker::PhantomData;

const MASK_WORDS: usize = 3;

/// Three nested loops of places in a grid. Make it a constant, so that the loops unroll.
#[derive(Clone, Copy)]
pub struct Pattern<const N: usize> {
    /// Invariant: the product of the masked counts is at most the bits of a cursor's mask.
    counts: [u8; 3],
    moves: [[bool; N]; 3],
    live: [bool; N],
}

impl<const N: usize> Pattern<N> {
    /// `counts` has the length of each loop, from the outermost, and `moves` the axes on which each may move.
    /// The pattern can be shifted on the `live` axes, which are therefore checked at each use.
    ///
    /// It panics if the loops that move on any other axis have more than 96 places between them.
    #[inline(always)]
    pub const fn new(counts: [u8; 3], moves: [[bool; N]; 3], live: [bool; N]) -> Self {
        let pattern = Self { counts, moves, live };
        let [outer, middle, inner] = pattern.masked_counts();
        assert!(outer * middle * inner <= 32 * MASK_WORDS, "a pattern has too many places");
        pattern
    }

    /// The length of each loop.
    #[inline(always)]
    pub const fn counts(&self) -> [usize; 3] {
        [self.counts[0] as usize, self.counts[1] as usize, self.counts[2] as usize]
    }

    /// Differs for any two patterns.
    #[inline(always)]
    fn identity(&self) -> u64 {
        const { assert!(N <= 8) };
        let bits = |flags: [bool; N]| (0..N).fold(0, |bits, i| bits | u8::from(flags[i]) << i);
        let ([a, b, c], [d, e, f]) = (self.counts, self.moves.map(bits));
        u64::from_le_bytes([a, b, c, d, e, f, bits(self.live), 0])
    }

    /// The counts, with 1 for a loop that moves only on live axes.
    #[inline(always)]
    const fn masked_counts(&self) -> [usize; 3] {
        let (mut counts, mut next) = ([1; 3], 0);
        while next < 3 * N {
            let (m, axis) = (next / N, next % N);
            if self.moves[m][axis] && !self.live[axis] {
                counts[m] = self.counts[m] as usize;
            }
            next += 1;
        }
        counts
    }
}

/// The places of a [`Pattern`] in a [`Grid`], compared with the grid's edges ahead of a loop.
///
/// Each round of the loop shifts the pattern along its live axes, and only those are compared again. A
/// place then costs about an addition and the test of a bit.
// Addresses move in 64 bits and positions in 32. A pattern spans less than 2^25 and no axis is longer
// than 2^30, so a position that has wrapped lies outside, and one that is inside has its true address.
#[derive(Clone, Copy)]
pub struct Cursor<'k, T, const N: usize, A> {
    /// Of the first place, but with zero on the live axes.
    address: usize,
    /// Which places lie inside on the other axes.
    mask: [u32; MASK_WORDS],
    start: [i32; N],
    steps: [[i32; N]; 3],
    /// The steps in bytes.
    advances: [usize; 3],
    grid: Grid<'k, T, N, A>,
    pattern: u64,
}

impl<'k, T: Element, const N: usize, A: Access> Grid<'k, T, N, A> {
    /// The places at `start` plus multiples of the three `steps`, one for each loop. A step counts as
    /// zero on an axis on which its loop does not move.
    #[inline(always)]
    pub fn cursor(
        self,
        pattern: &Pattern<N>,
        start: [i32; N],
        steps: [[i16; N]; 3],
    ) -> Cursor<'k, T, N, A> {
        let steps: [[i32; N]; 3] = from_fn(|m| {
            from_fn(|axis| if pattern.moves[m][axis] { steps[m][axis].into() } else { 0 })
        });
        let (fixed, counts) = (pattern.live.map(|is_live| !is_live), pattern.masked_counts());
        let mut mask = [0; MASK_WORDS];
        for bit in 0..counts[0] * counts[1] * counts[2] {
            let index = [bit / counts[2] / counts[1], bit / counts[2] % counts[1], bit % counts[2]];
            mask[bit / 32] |=
                u32::from(self.is_inside_on(fixed, position(start, &steps, index))) << (bit % 32);
        }
        Cursor {
            address: self.moved_on(fixed, self.raw.address, start),
            mask,
            start,
            steps,
            advances: from_fn(|m| self.moved_on(pattern.moves[m], 0, steps[m])),
            grid: self,
            pattern: pattern.identity(),
        }
    }

    /// Visits the `count` places at `start + k * step`, each with its `k`. The step is `None` on the axes on
    /// which they do not move.
    #[inline(always)]
    pub fn walk(
        self,
        start: [i32; N],
        step: [Option<i16>; N],
        count: u8,
        mut visit: impl FnMut(usize, Place<'k, T, A>),
    ) {
        let moves = step.map(|step| step.is_some());
        let pattern = Pattern::new([1, 1, count], [[false; N], [false; N], moves], moves);
        self.cursor(&pattern, start, [[0; N], [0; N], step.map(|step| step.unwrap_or(0))]).each(
            &pattern,
            [0; N],
            #[inline(always)]
            |[.., k], place| visit(k, place),
        );
    }

    /// The place at `index`.
    #[inline(always)]
    pub fn place(self, index: [i32; N]) -> Place<'k, T, A> {
        let address = self.moved_on([true; N], self.raw.address, index);
        Place {
            address,
            flag: self.is_inside_on([true; N], index).into(),
            site: self.site,
            marker: PhantomData,
        }
    }

    #[inline(always)]
    fn is_inside_on(self, axes: [bool; N], index: [i32; N]) -> bool {
        (0..N).fold(true, |all, i| all & (!axes[i] | ((index[i] as u32) < self.raw.lens[i] as u32)))
    }

    #[inline(always)]
    fn moved_on(self, axes: [bool; N], address: usize, by: [i32; N]) -> usize {
        let moved = |address, i: usize| hardware::offset(address, by[i], self.raw.strides[i]);
        (0..N).fold(address, |address, i| if axes[i] { moved(address, i) } else { address })
    }
}

#[inline(always)]
fn position<const N: usize>(start: [i32; N], steps: &[[i32; N]; 3], index: [usize; 3]) -> [i32; N] {
    let along = |m: usize, axis: usize| (index[m] as i32).wrapping_mul(steps[m][axis]);
    from_fn(|i| {
        start[i].wrapping_add(along(0, i)).wrapping_add(along(1, i)).wrapping_add(along(2, i))
    })
}

impl<'k, T: Element, const N: usize, A: Access> Cursor<'k, T, N, A> {
    /// Visits each place with its index in the three loops, after a `shift` on the live axes. `pattern`
    /// is the cursor's own, given again so that it is a constant here. It panics if it is another.
    #[inline(always)]
    pub fn each(
        &self,
        pattern: &Pattern<N>,
        shift: [i32; N],
        mut visit: impl FnMut([usize; 3], Place<'k, T, A>),
    ) {
        assert!(pattern.identity() == self.pattern, "the cursor has another pattern");
        let (grid, masked) = (self.grid, pattern.masked_counts());
        let start = from_fn(|axis| self.start[axis].wrapping_add(shift[axis]));
        let steps =
            from_fn(|m| from_fn(|i| if pattern.moves[m][i] { self.steps[m][i] } else { 0 }));
        let mut outer = grid.moved_on(pattern.live, self.address, start);
        for i in 0..usize::from(pattern.counts[0]) {
            let mut middle = outer;
            for j in 0..usize::from(pattern.counts[1]) {
                let mut address = middle;
                for k in 0..usize::from(pattern.counts[2]) {
                    let bit =
                        (i % masked[0] * masked[1] + j % masked[1]) * masked[2] + k % masked[2];
                    let is_live =
                        grid.is_inside_on(pattern.live, position(start, &steps, [i, j, k]));
                    let flag = match masked {
                        [1, 1, 1] => u32::from(is_live & (self.mask[0] != 0)),
                        // Otherwise LLVM would hold a register for each bit, throughout the loop.
                        _ => {
                            opaque(if is_live { self.mask[bit / 32] } else { 0 }) & 1 << (bit % 32)
                        }
                    };
                    visit([i, j, k], Place { address, flag, site: grid.site, marker: PhantomData });
                    address = address.wrapping_add(self.advances[2]);
                }
                middle = middle.wrapping_add(self.advances[1]);
            }
            outer = outer.wrapping_add(self.advances[0]);
        }
    }
}

/// An element of a grid, or a position outside it.
#[derive(Clone, Copy)]
pub struct Place<'k, T, A> {
    /// Invariant: where `flag` is not zero, this is the address of an element of a grid with access `A`.
    pub(super) address: usize,
    /// To make a `bool` of a bit would cost two more instructions.
    pub(super) flag: u32,
    site: Site,
    marker: PhantomData<(&'k T, A)>,
}

impl<T, A> Place<'_, T, A> {
    /// # Safety
    /// If `is_inside`, `address` is that of an element of an array with access `A`.
    #[inline(always)]
    pub(crate) unsafe fn new(address: usize, is_inside: bool, site: Site) -> Self {
        Self { address, flag: is_inside.into(), site, marker: PhantomData }
    }

    /// Whether this is an element.
    #[inline(always)]
    pub fn is_inside(self) -> bool {
        self.flag != 0
    }

    /// The same place, which counts as outside unless `is_wanted`.
    #[inline(always)]
    pub fn only_if(self, is_wanted: bool) -> Self {
        Self { flag: if is_wanted { self.flag } else { 0 }, ..self }
    }
}

impl<T: Element> Place<'_, T, Read> {
    /// Starts to bring the element, if it is one, into the cache that all blocks share.
    #[inline(always)]
    pub fn prefetch(self) {
        if self.is_inside() {
            // SAFETY: the invariant.
            unsafe { hardware::prefetch(self.address) }
        }
    }

    /// The element, or zero outside the grid.
    #[inline(always)]
    pub fn read_or_zero(self) -> T {
        // SAFETY: the invariant, and nothing writes an input.
        unsafe { hardware::load_constant_or_zero(self.address, self.flag) }
    }
}

impl<T: Element, A: Writable> Place<'_, T, A> {
    /// Sets the element, or does nothing outside the grid.
    #[inline(always)]
    pub fn write_clipped(self, thread: Thread<'_>, value: T) {
        // SAFETY: the invariant, and the host gave the launch the right to write there.
        unsafe { thread.context.store_if(self.address, value, self.flag, self.site) }
    }
}
