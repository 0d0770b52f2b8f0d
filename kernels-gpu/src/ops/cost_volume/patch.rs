//! The parts of shared memory that one thread uses, and the products that it makes of them.

use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{SharedSlice, from_fn};

/// A box of cells. It is checked once, so a constant index into it costs nothing.
#[derive(Clone, Copy)]
pub struct Patch<'k, T, const N: usize> {
    cells: SharedSlice<'k, T>,
    pitches: [usize; N],
}

#[inline_all]
impl<'k, T: Element, const N: usize> Patch<'k, T, N> {
    /// It starts at cell `first`, and `pitches` are the cells between neighbours on each axis.
    pub fn new(
        cells: SharedSlice<'k, T>,
        first: usize,
        shape: [usize; N],
        pitches: [usize; N],
    ) -> Self {
        let last = cell_of(from_fn(|axis| shape[axis] - 1), pitches);
        Self { cells: cells.part(first, last + 1), pitches }
    }

    pub fn read(self, thread: Thread, index: [usize; N]) -> T {
        self.cells.read(thread, cell_of(index, self.pitches))
    }

    pub fn write(self, thread: Thread, index: [usize; N], value: T) {
        self.cells.write(thread, cell_of(index, self.pitches), value);
    }

    pub fn write_if(self, thread: Thread, index: [usize; N], value: T, is_wanted: bool) {
        self.cells.write_if(thread, cell_of(index, self.pitches), value, is_wanted);
    }
}

#[inline_all]
pub fn cell_of<const N: usize>(index: [usize; N], pitches: [usize; N]) -> usize {
    (0..N).fold(0, |cell, axis| cell + index[axis] * pitches[axis])
}

/// The partners of a quad of pixels, for one column of the window after another. It reads each quad of
/// their row at its first use, so that the quad holds no registers before.
// To shift a window of two quads instead makes rustc 1.95 emit wrong code for x86.
#[derive(Clone, Copy)]
pub struct Partners<const QUADS: usize>(pub [Quad; QUADS]);

/// The quads of a row that a quad of pixels meets, in `columns` of the window that lie `step` apart.
pub const fn quads_met(columns: usize, step: usize) -> usize {
    (step * (columns - 1)).div_ceil(4) + 1
}

#[inline_all]
impl<const QUADS: usize> Partners<QUADS> {
    pub const UNREAD: Self = Self([[0.0; 4]; QUADS]);

    /// `v` counts up from 0, and the window's columns lie `step` pixels apart.
    pub fn at(&mut self, v: usize, step: usize, read: impl Fn(usize) -> Quad) -> Quad {
        let last = quads_met(v + 1, step) - 1;
        if v == 0 || last == quads_met(v, step) {
            self.0[last] = read(last);
        }
        from_fn(|i| self.0.as_flattened()[i + step * v])
    }
}

/// `a * b + sums`, for each of four pixels.
#[inline_all]
pub fn add_products(sums: &mut Quad, a: Quad, b: Quad) {
    *sums = from_fn(|i| fma(a[i], b[i], sums[i]));
}
