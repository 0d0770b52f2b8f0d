//! Parts of shared memory whose type and length a generic function can compute.

use super::Place;
use crate::access::Read;
use crate::block::Thread;
use crate::element::Element;
use crate::fault::Site;
use crate::hardware::{self, Owner, SharedOffset};
use crate::index::Coordinate;
use crate::tuning::from_fn;
use core::marker::PhantomData;

/// A part of a [`Shared`](crate::Shared) array, whose length is a value and not part of its type. Where that
/// value is a constant after inlining, the checks cost the same. An index in an error counts from the
/// start of the part.
#[derive(Clone, Copy)]
pub struct SharedSlice<'k, T> {
    /// Invariant: `len` aligned elements from here lie in the shared memory of `owner`.
    offset: SharedOffset,
    len: usize,
    pub(crate) owner: Owner,
    pub(crate) site: Site,
    marker: PhantomData<&'k T>,
}

impl<'k, T: Element> SharedSlice<'k, T> {
    /// # Safety
    /// The invariant holds.
    #[inline(always)]
    pub(crate) unsafe fn new(offset: SharedOffset, len: usize, owner: Owner, site: Site) -> Self {
        Self { offset, len, owner, site, marker: PhantomData }
    }

    /// The offset of the `count` elements from `start`, all of which exist.
    #[inline(always)]
    pub(crate) fn checked_offset(self, start: impl Coordinate, count: usize) -> SharedOffset {
        let start = start.widen();
        self.site.check_span(start, count, self.len);
        self.offset + start as SharedOffset * size_of::<T>() as SharedOffset
    }

    /// The `len` elements from `start`, checked once.
    #[inline(always)]
    pub fn part(self, start: impl Coordinate, len: usize) -> Self {
        Self { offset: self.checked_offset(start, len), len, ..self }
    }

    /// The same memory as elements that are no larger, of at least two bytes.
    #[inline(always)]
    pub fn split<U: Element>(self) -> SharedSlice<'k, U> {
        // Sizes are powers of two, so the smaller elements are aligned as well.
        const { assert!(size_of::<T>().is_multiple_of(size_of::<U>()) && size_of::<U>() >= 2) };
        let len = self.len * (size_of::<T>() / size_of::<U>());
        SharedSlice {
            offset: self.offset,
            len,
            owner: self.owner,
            site: self.site,
            marker: PhantomData,
        }
    }

    /// The element at `index`.
    #[inline(always)]
    pub fn read(self, thread: Thread<'_>, index: impl Coordinate) -> T {
        // SAFETY: the offset is checked.
        unsafe {
            thread.context.of(self.owner).load_shared(self.checked_offset(index, 1), self.site)
        }
    }

    /// Sets the element at `index`.
    #[inline(always)]
    pub fn write(self, thread: Thread<'_>, index: impl Coordinate, value: T) {
        // SAFETY: the offset is checked.
        unsafe {
            thread.context.of(self.owner).store_shared(
                self.checked_offset(index, 1),
                value,
                self.site,
            )
        }
    }

    /// The `COUNT` elements `step` apart from `start`, checked once.
    #[inline(always)]
    pub fn read_stepped<const COUNT: usize>(
        self,
        thread: Thread<'_>,
        start: u32,
        step: u32,
    ) -> [T; COUNT] {
        let offset = self.stepped_offsets::<COUNT>(start, step);
        // SAFETY: the offsets are checked.
        from_fn(
            #[inline(always)]
            |i| unsafe { thread.context.of(self.owner).load_shared(offset(i), self.site) },
        )
    }

    /// Sets the elements `step` apart from `start`, checked once.
    #[inline(always)]
    pub fn write_stepped<const COUNT: usize>(
        self,
        thread: Thread<'_>,
        start: u32,
        step: u32,
        values: [T; COUNT],
    ) {
        let offset = self.stepped_offsets::<COUNT>(start, step);
        for (i, &value) in values.iter().enumerate() {
            // SAFETY: the offsets are checked.
            unsafe { thread.context.of(self.owner).store_shared(offset(i), value, self.site) }
        }
    }

    /// Slides a window of `WIDTH` elements from `start` over `count` places, and gives each to `visit` with its
    /// index. It is checked once, and the GPU loads each element once. A constant `count` gives code with no branch.
    #[inline(always)]
    pub fn slide<const WIDTH: usize>(
        self,
        thread: Thread<'_>,
        (start, count): (u32, u32),
        mut visit: impl FnMut(u32, [T; WIDTH]),
    ) {
        const { assert!(WIDTH > 0 && WIDTH <= 1 << 16) };
        if count == 0 {
            return;
        }
        let first = self.checked_offset(start, count as usize + WIDTH - 1);
        // SAFETY: in each read below, the two add up to a place below `count` and less than `WIDTH` more.
        let load = |place, ahead| unsafe { self.load_ahead(thread, first, place, ahead) };
        if hardware::HAS_WIDE_REGISTERS {
            for place in 0..count {
                visit(
                    place,
                    from_fn(
                        #[inline(always)]
                        |ahead| load(place, ahead),
                    ),
                );
            }
            return;
        }
        let mut ring: [T; WIDTH] =
            from_fn(|i| if i < WIDTH - 1 { load(0, i) } else { T::zeroed() });
        // A whole turn leaves the ring as it was, so it moves no registers.
        let mut done = 0;
        loop {
            for step in 0..WIDTH {
                if done + step as u32 >= count {
                    return;
                }
                ring[(step + WIDTH - 1) % WIDTH] = load(done, step + WIDTH - 1);
                visit(done + step as u32, from_fn(|i| ring[(step + i) % WIDTH]));
            }
            done += WIDTH as u32;
        }
    }

    /// # Safety
    /// The element `place + ahead` after offset `first` lies in this slice.
    #[inline(always)]
    unsafe fn load_ahead(
        self,
        thread: Thread<'_>,
        first: SharedOffset,
        place: u32,
        ahead: usize,
    ) -> T {
        let size = size_of::<T>() as SharedOffset;
        let offset = first + place as SharedOffset * size + ahead as SharedOffset * size;
        // SAFETY: the caller's promise.
        unsafe { thread.context.of(self.owner).load_shared(offset, self.site) }
    }

    /// For any index below `COUNT`, the offset of an element.
    #[inline(always)]
    fn stepped_offsets<const COUNT: usize>(
        self,
        start: u32,
        step: u32,
    ) -> impl Fn(usize) -> SharedOffset {
        const { assert!(COUNT > 0 && COUNT <= u32::MAX as usize) };
        let first = self.checked_offset(start, (COUNT - 1) * step as usize + 1);
        move |i| first + i as SharedOffset * step as SharedOffset * size_of::<T>() as SharedOffset
    }

    /// Sets the element at `index` where `is_wanted`, without a branch. The index is checked either way.
    #[inline(always)]
    pub fn write_if(self, thread: Thread<'_>, index: impl Coordinate, value: T, is_wanted: bool) {
        let offset = self.checked_offset(index, 1);
        // SAFETY: the offset is checked.
        unsafe {
            thread.context.of(self.owner).store_shared_if(
                offset,
                value,
                is_wanted.into(),
                self.site,
            )
        }
    }

    /// Starts to set the element at `index` to `source`, or to zero if that is outside its grid.
    ///
    /// Call it where a [`pipeline`](crate::Block::pipeline) loads a step. The value has arrived when that step
    /// is computed, and to touch the element earlier is a race.
    #[inline(always)]
    pub fn copy(self, thread: Thread<'_>, index: impl Coordinate, source: Place<'_, T, Read>) {
        let offset = self.checked_offset(index, 1);
        // SAFETY: the offset is checked, and a place that is inside is an element of an input.
        unsafe {
            thread.context.of(self.owner).copy_to_shared::<T>(
                offset,
                source.address,
                source.flag,
                self.site,
            )
        }
    }
}
