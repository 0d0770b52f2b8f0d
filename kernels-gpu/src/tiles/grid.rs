//! Views that are indexed in 32 bits, where an element costs a comparison and a multiplication.

use crate::block::Thread;
use crate::element::{Element, Quad};
use crate::fault::Site;
use crate::hardware;
use crate::view::View;
use crate::view::access::{Access, Read, Writable};
use core::array::from_fn;
use core::hint::select_unpredictable;
use core::marker::PhantomData;

/// A view whose lengths and strides fit an `i32`.
#[derive(Clone, Copy)]
pub struct Grid<'k, T, const N: usize, A> {
    /// Invariant: these three describe the elements of a view with access `A`.
    address: usize,
    lens: [i32; N],
    strides: [i32; N],
    /// Invariant: where true, [`View::quads_along`] accepts that axis.
    has_quads: [bool; N],
    site: Site,
    marker: PhantomData<(&'k T, A)>,
}

/// An element of a grid, or a position outside it.
#[derive(Clone, Copy)]
pub struct Place<'k, T, A> {
    /// Invariant: where `is_inside`, this is the address of an element of a view with access `A`.
    pub(super) address: usize,
    pub(super) is_inside: bool,
    site: Site,
    marker: PhantomData<(&'k T, A)>,
}

impl<'k, T: Element, const N: usize, A: Access> View<'k, T, N, A> {
    /// The same elements. It panics where a length, or a stride in bytes, does not fit an `i32`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn grid(self) -> Grid<'k, T, N, A>
    where
        Quad<T>: Element,
    {
        let (raw, site) = self.parts();
        let (lens, strides) =
            (raw.shape.map(|len| len as i32), raw.strides.map(|bytes| bytes as i32));
        let fits = |axis: usize| {
            let is_exact = strides[axis] as isize == raw.strides[axis];
            (raw.shape[axis] <= i32::MAX as usize) & (is_exact | (lens[axis] <= 1))
        };
        assert!((0..N).fold(true, |all, axis| all & fits(axis)), "a grid is indexed in 32 bits");
        let has_quads = from_fn(|axis| self.quads_along(axis).is_some());
        Grid { address: raw.address, lens, strides, has_quads, site, marker: PhantomData }
    }
}

impl<'k, T: Element, const N: usize, A: Access> Grid<'k, T, N, A> {
    /// The length of each axis.
    #[inline(always)]
    pub fn shape(self) -> [i32; N] {
        self.lens
    }

    /// The same memory in quads along `axis`, if every line along it is contiguous, aligned and a
    /// whole number of them.
    #[inline(always)]
    pub fn quads_along(self, axis: usize) -> Option<Grid<'k, Quad<T>, N, A>> {
        let Self { address, lens, strides, site, .. } = self;
        // Assigning to one element would leave the arrays in local memory.
        let lens = from_fn(|i| if i == axis { lens[i] >> 2 } else { lens[i] });
        let strides = from_fn(|i| if i == axis { size_of::<Quad<T>>() as i32 } else { strides[i] });
        let quads =
            Grid { address, lens, strides, has_quads: [false; N], site, marker: PhantomData };
        self.has_quads[axis].then_some(quads)
    }

    /// One of two grids. A plain `if` would choose between their addresses, in local memory.
    #[inline(always)]
    pub fn either(is_first: bool, first: Self, second: Self) -> Self {
        macro_rules! choose {
            ($($field:tt)*) => {
                select_unpredictable(is_first, first.$($field)*, second.$($field)*)
            };
        }
        Self {
            address: choose!(address),
            lens: from_fn(|axis| choose!(lens[axis])),
            strides: from_fn(|axis| choose!(strides[axis])),
            has_quads: from_fn(|axis| choose!(has_quads[axis])),
            site: choose!(site),
            marker: PhantomData,
        }
    }

    /// Whether neighbours on `axis` lie closer in memory than those on the last axis.
    #[inline(always)]
    pub fn is_closer_along(self, axis: usize) -> bool {
        let [along, last] = [axis, N - 1].map(|axis| self.strides[axis].unsigned_abs());
        (self.lens[axis] > 1) & (along != 0) & (along < last)
    }

    /// Moves `from`, whose coordinates on the chosen axes are zero, to `index` on them.
    #[inline(always)]
    fn moved(self, from: Place<'k, T, A>, index: [i32; N], axes: [bool; N]) -> Place<'k, T, A> {
        let mut place = from;
        for axis in 0..N {
            if axes[axis] {
                place.address = hardware::offset(place.address, index[axis], self.strides[axis]);
                place.is_inside &= (index[axis] as u32) < self.lens[axis] as u32;
            }
        }
        place
    }

    /// Not a valid place until it has been moved on every axis.
    #[inline(always)]
    fn corner(self) -> Place<'k, T, A> {
        Place { address: self.address, is_inside: true, site: self.site, marker: PhantomData }
    }

    /// The place at `index`.
    #[inline(always)]
    pub fn place(self, index: [i32; N]) -> Place<'k, T, A> {
        self.moved(self.corner(), index, [true; N])
    }

    /// The places at `start + k * step`. The axes without a step cost nothing for each.
    #[inline(always)]
    pub fn walk(self, start: [i32; N], step: [Option<i32>; N]) -> Walk<'k, T, N, A> {
        let line = self.moved(self.corner(), start, step.map(|step| step.is_none()));
        Walk { grid: self, line, start, step }
    }
}

/// See [`Grid::walk`].
#[derive(Clone, Copy)]
pub struct Walk<'k, T, const N: usize, A> {
    grid: Grid<'k, T, N, A>,
    /// Invariant: it has been moved on just the axes without a step.
    line: Place<'k, T, A>,
    start: [i32; N],
    step: [Option<i32>; N],
}

impl<'k, T: Element, const N: usize, A: Access> Walk<'k, T, N, A> {
    /// The place after `k` steps.
    #[inline(always)]
    pub fn at(&self, k: usize) -> Place<'k, T, A> {
        let along = |axis: usize| (k as i32).wrapping_mul(self.step[axis].unwrap_or(0));
        let index = from_fn(|axis| self.start[axis].wrapping_add(along(axis)));
        self.grid.moved(self.line, index, self.step.map(|step| step.is_some()))
    }
}

impl<T, A> Place<'_, T, A> {
    /// Whether this is an element.
    #[inline(always)]
    pub fn is_inside(self) -> bool {
        self.is_inside
    }

    /// The same place, which counts as outside unless `is_wanted`.
    #[inline(always)]
    pub fn only_if(self, is_wanted: bool) -> Self {
        Self { is_inside: self.is_inside & is_wanted, ..self }
    }
}

impl<T: Element> Place<'_, T, Read> {
    /// The element, or zero outside the grid.
    #[inline(always)]
    pub fn read_or_zero(self) -> T {
        // SAFETY: the invariant, and nothing writes an input.
        unsafe { hardware::load_constant_or_zero(self.address, self.is_inside) }
    }
}

impl<T: Element, A: Writable> Place<'_, T, A> {
    /// Sets the element, or does nothing outside the grid.
    #[inline(always)]
    pub fn write_clipped(self, thread: Thread<'_>, value: T) {
        // SAFETY: the invariant, and the host gave the launch the right to write there.
        unsafe { thread.context.store_if(self.address, value, self.is_inside, self.site) }
    }
}
