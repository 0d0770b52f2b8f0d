//! Checked shared memory.

use crate::atomic::{Atomic, Update};
use crate::block::Thread;
use crate::element::Element;
use crate::fault::Site;
use crate::hardware::{BlockContext, Owner, SharedOffset};
use crate::index::Coordinate;
use crate::tiles::Span;
use core::marker::PhantomData;

/// `LEN` elements that the threads of a block share. A kernel asks for them with a parameter of this
/// type, for which the launch gives no argument. They hold arbitrary values until written.
///
/// `LEN` is a constant, so the compiler drops each check that it can prove.
#[derive(Clone, Copy)]
pub struct Shared<'k, T, const LEN: usize> {
    /// Invariant: `LEN` aligned elements from here lie in the shared memory of `owner`.
    offset: SharedOffset,
    owner: Owner,
    site: Site,
    marker: PhantomData<&'k T>,
}

impl<'k, T: Element, const LEN: usize> Shared<'k, T, LEN> {
    /// Rounded up, so that the next array is aligned for any element.
    pub(crate) const BYTES: usize = size_of::<[T; LEN]>().next_multiple_of(16);

    /// # Safety
    /// `offset` is a multiple of 16, and the block's shared memory has room for the array there.
    #[inline(always)]
    pub(crate) unsafe fn new(context: &'k BlockContext, offset: usize, site: Site) -> Self {
        let offset = context.shared_base() + offset as SharedOffset;
        Self { offset, owner: context.owner(), site, marker: PhantomData }
    }

    /// The element at `index`.
    #[inline(always)]
    pub fn read(self, thread: Thread<'_>, index: impl Coordinate) -> T {
        let offset = self.span().checked_offset(index, 1);
        // SAFETY: the offset is checked.
        unsafe { thread.context.of(self.owner).load_shared_once(offset, self.site) }
    }

    /// Sets the element at `index`.
    #[inline(always)]
    pub fn write(self, thread: Thread<'_>, index: impl Coordinate, value: T) {
        self.span().write(thread, index, value)
    }

    /// The same elements.
    #[doc(hidden)]
    #[inline(always)]
    pub fn span(self) -> Span<'k, T> {
        // SAFETY: the two types have the same invariant.
        unsafe { Span::new(self.offset, LEN, self.owner, self.site) }
    }

    /// The `WIDTH` elements from `start`, checked once. Constant indices into them are then free.
    #[inline(always)]
    pub fn window<const WIDTH: usize>(self, start: impl Coordinate) -> Shared<'k, T, WIDTH> {
        let offset = self.span().checked_offset(start, WIDTH);
        Shared { offset, owner: self.owner, site: self.site, marker: PhantomData }
    }
}

impl<T: Atomic, const LEN: usize> Shared<'_, T, LEN> {
    #[inline(always)]
    pub(crate) fn update(
        self,
        thread: Thread<'_>,
        index: impl Coordinate,
        how: Update,
        value: T,
    ) -> T {
        let offset = self.span().checked_offset(index, 1);
        // SAFETY: the offset is checked.
        unsafe { thread.context.of(self.owner).update_shared(offset, how, value, self.site) }
    }
}
