//! Arrays that are indexed in 32 bits, and whose alignment the host has worked out.

use crate::access::{Access, Read, Write};
use crate::element::{Element, Quad};
use crate::fault::Site;
use crate::index::Coordinate;
use crate::param::{ArrayForm, Form, Kind, Param};
use crate::tuning::from_fn;
use crate::view::RawView;
use core::hint::select_unpredictable;
use core::marker::PhantomData;

/// The longest axis. A [`Cursor`](super::Cursor) relies on the room above it.
const MAX_LEN: usize = 1 << 30;

/// A batch of grids that the kernel reads, and that nothing changes while it runs.
pub type InputGrids<'k, T, const N: usize> = Grids<'k, T, N, Read>;
/// A batch of grids whose contents the kernel replaces.
pub type OutputGrids<'k, T, const N: usize> = Grids<'k, T, N, Write>;

/// A batch as the host passes it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawGrids<const N: usize> {
    /// Compared in 32 bits, it comes through the same cache as the other parameters.
    count: u32,
    /// In bytes, like the other strides.
    stride: isize,
    first: RawGrid<N>,
}

/// Invariant: no length is negative or above [`MAX_LEN`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct RawGrid<const N: usize> {
    pub address: usize,
    pub lens: [i32; N],
    pub strides: [i32; N],
    /// Invariant: where bit `i` is set, every line along axis `i` is a whole number of aligned quads.
    quad_axes: u32,
}

impl<const N: usize> RawGrids<N> {
    /// The array with its first axis as the batch, unless a length or a stride is too large.
    pub fn new<const RANK: usize>(view: RawView<RANK>, element_bytes: usize) -> Option<Self> {
        const { assert!(RANK == N + 1 && N <= 32) };
        let (mut first, quad) = (
            RawGrid { address: view.address, lens: [0; N], strides: [0; N], quad_axes: 0 },
            4 * element_bytes,
        );
        let strides: [isize; RANK] =
            from_fn(|i| if view.shape[i] > 1 { view.strides[i] } else { 0 });
        for axis in 1..RANK {
            first.lens[axis - 1] = Some(view.shape[axis]).filter(|&len| len <= MAX_LEN)? as i32;
            first.strides[axis - 1] = strides[axis].try_into().ok()?;
            let others = (0..RANK).filter(|&other| other != axis);
            let starts = others.fold(view.address, |bits, other| bits | strides[other] as usize);
            let has_quads = starts.is_multiple_of(quad)
                && (strides[axis] == element_bytes as isize || view.shape[axis] == 0)
                && view.shape[axis].is_multiple_of(4);
            first.quad_axes |= u32::from(has_quads) << (axis - 1);
        }
        Some(Self { count: view.shape[0].try_into().ok()?, stride: strides[0], first })
    }

    /// What memory holds for it, in words of 32 bits, with zero for the padding after `count`.
    pub fn halves(self) -> impl Iterator<Item = u32> {
        let RawGrid { address, lens, strides, quad_axes } = self.first;
        let words = [self.count.into(), self.stride as u64, address as u64];
        let axes = lens.into_iter().chain(strides).map(i32::cast_unsigned);
        bytemuck::cast::<_, [u32; 6]>(words).into_iter().chain(axes).chain([quad_axes])
    }
}

/// An array of rank `N + 1` whose first axis is a batch. Use it as [`InputGrids`] or [`OutputGrids`], with
/// `N` from 1 to 4. It takes fewer registers and instructions than a [`View`](crate::View).
///
/// The launch fails unless the batch is shorter than 2^32, and each other axis has at most 2^30 elements
/// and a stride below 2^31 bytes.
#[derive(Clone, Copy)]
pub struct Grids<'k, T, const N: usize, A> {
    /// Invariant: every index within the shape addresses a live `T` that is aligned to its size.
    raw: RawGrids<N>,
    site: Site,
    marker: PhantomData<(&'k T, A)>,
}

// SAFETY: the signature holds all that the invariant and the access rules depend on.
unsafe impl<T: Element, const N: usize, A: Access> Param for Grids<'static, T, N, A> {
    type Raw = RawGrids<N>;
    type Bound<'k> = Grids<'k, T, N, A>;
    const SIGNATURE: u64 = Kind::Grids.signature(&[T::TAG, N as u64, A::SIGNATURE]);
    const FORM: Form = Form::Grids(ArrayForm::of::<T, A>(N + 1));

    #[inline(always)]
    unsafe fn bind<'k>(raw: &'k RawGrids<N>, site: Site) -> Grids<'k, T, N, A> {
        Grids { raw: *raw, site, marker: PhantomData }
    }
}

impl<'k, T: Element, const N: usize, A: Access> Grids<'k, T, N, A> {
    /// The length of the batch.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.raw.count as usize
    }

    /// The grid at `index` of the batch.
    #[inline(always)]
    pub fn at(self, index: impl Coordinate) -> Grid<'k, T, N, A> {
        let (index, RawGrids { count, stride, first }) = (index.widen(), self.raw);
        self.site.check(index, count as usize);
        let address = first.address.wrapping_add_signed((index as isize).wrapping_mul(stride));
        Grid { raw: RawGrid { address, ..first }, site: self.site, marker: PhantomData }
    }

    /// `one` if `is_first`, else `other`. A plain `if` would put both in slow local memory.
    #[inline(always)]
    pub fn either(is_first: bool, one: Self, other: Self) -> Self {
        let raw = RawGrids {
            count: select_unpredictable(is_first, one.raw.count, other.raw.count),
            stride: select_unpredictable(is_first, one.raw.stride, other.raw.stride),
            first: RawGrid::either(is_first, one.raw.first, other.raw.first),
        };
        Self { raw, site: select_unpredictable(is_first, one.site, other.site), ..one }
    }
}

impl<const N: usize> RawGrid<N> {
    #[inline(always)]
    fn either(is_first: bool, one: Self, other: Self) -> Self {
        Self {
            address: select_unpredictable(is_first, one.address, other.address),
            lens: from_fn(|i| select_unpredictable(is_first, one.lens[i], other.lens[i])),
            strides: from_fn(|i| select_unpredictable(is_first, one.strides[i], other.strides[i])),
            quad_axes: select_unpredictable(is_first, one.quad_axes, other.quad_axes),
        }
    }
}

/// One item of a batch. Its elements are reached through a [`Place`](super::Place).
#[derive(Clone, Copy)]
pub struct Grid<'k, T, const N: usize, A> {
    /// Invariant: as for [`Grids`].
    pub(super) raw: RawGrid<N>,
    pub(super) site: Site,
    marker: PhantomData<(&'k T, A)>,
}

impl<'k, T: Element, const N: usize, A: Access> Grid<'k, T, N, A> {
    /// The length of each axis.
    #[inline(always)]
    pub fn shape(self) -> [i32; N] {
        self.raw.lens
    }

    /// The bytes between neighbours on each axis, or zero where it has none.
    #[inline(always)]
    pub fn strides(self) -> [i32; N] {
        self.raw.strides
    }

    /// As for [`Grids::either`].
    #[inline(always)]
    pub fn either(is_first: bool, one: Self, other: Self) -> Self {
        let site = select_unpredictable(is_first, one.site, other.site);
        Self { raw: RawGrid::either(is_first, one.raw, other.raw), site, ..one }
    }

    /// Whether every line along `axis` is contiguous, aligned and a whole number of quads.
    #[inline(always)]
    pub fn has_quads_along(self, axis: usize) -> bool {
        axis < N && self.raw.quad_axes >> axis & 1 == 1
    }

    /// The same memory in quads along `axis`. It panics unless the grid has them.
    #[inline(always)]
    pub fn quads_along(self, axis: usize) -> Grid<'k, Quad<T>, N, A>
    where
        Quad<T>: Element,
    {
        assert!(self.has_quads_along(axis), "the grid is not aligned for quads");
        let RawGrid { address, lens, strides, .. } = self.raw;
        let lens = from_fn(|i| if i == axis { lens[i] >> 2 } else { lens[i] });
        let strides = from_fn(|i| if i == axis { size_of::<Quad<T>>() as i32 } else { strides[i] });
        Grid {
            raw: RawGrid { address, lens, strides, quad_axes: 0 },
            site: self.site,
            marker: PhantomData,
        }
    }
}
