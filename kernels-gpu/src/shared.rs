//! Checked shared memory.

use crate::atomic::{AtomicNumber, Update};
use crate::block::Thread;
use crate::element::{Element, Storable};
use crate::fault::Site;
use crate::hardware::{Owner, SharedOffset};
use crate::index::Coordinate;
use crate::param::Kind;
use crate::tiles::{Line, SharedRecords, SharedTile};
use crate::tuning::SharedSlice;
use bytemuck::Pod;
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

impl<'k, T: Storable, const LEN: usize> Shared<'k, T, LEN> {
    /// The element at `index`.
    #[inline(always)]
    pub fn read(self, thread: Thread<'_>, index: impl Coordinate) -> T {
        T::from_stored(self.stored().read(thread, index))
    }

    /// Sets the element at `index`.
    #[inline(always)]
    pub fn write(self, thread: Thread<'_>, index: impl Coordinate, value: T) {
        self.stored().write(thread, index, T::into_stored(value))
    }

    #[inline(always)]
    fn stored(self) -> SharedSlice<'k, T::InMemory> {
        // SAFETY: the two types have the same invariant.
        unsafe { SharedSlice::new(self.offset, LEN, self.owner, self.site) }
    }

    /// The `WIDTH` elements from `start`, checked once. Constant indices into them are then free.
    #[inline(always)]
    pub fn window<const WIDTH: usize>(self, start: impl Coordinate) -> Shared<'k, T, WIDTH> {
        let offset = self.stored().checked_offset(start, WIDTH);
        Shared { offset, owner: self.owner, site: self.site, marker: PhantomData }
    }
}

impl<'k, T: Element, const LEN: usize> Shared<'k, T, LEN> {
    /// The same elements, with their number as a value.
    #[inline(always)]
    pub fn as_slice(self) -> SharedSlice<'k, T> {
        self.stored()
    }
}

impl<T: AtomicNumber, const LEN: usize> Shared<'_, T, LEN> {
    #[inline(always)]
    pub(crate) fn update(
        self,
        thread: Thread<'_>,
        index: impl Coordinate,
        how: Update<T>,
        value: T,
    ) -> T {
        let offset = self.stored().checked_offset(index, 1);
        // SAFETY: the offset is checked.
        unsafe { thread.context.of(self.owner).update_shared(offset, how, value, self.site) }
    }
}

/// A type of parameter that is a part of the block's shared memory.
pub trait SharedParam {
    /// What the kernel receives.
    type Bound<'k>;
    /// What the memory holds.
    type Cell: Element;
    /// The number of cells.
    const LEN: usize;
    /// Identifies the type.
    const SIGNATURE: u64;

    /// The parameter that is made of `LEN` cells.
    fn bind(cells: SharedSlice<'_, Self::Cell>) -> Self::Bound<'_>;
}

impl<T: Storable, const LEN: usize> SharedParam for Shared<'static, T, LEN> {
    type Bound<'k> = Shared<'k, T, LEN>;
    type Cell = T::InMemory;
    const LEN: usize = LEN;
    const SIGNATURE: u64 = Kind::Shared.signature(&[T::TAG]);

    #[inline(always)]
    fn bind(cells: SharedSlice<'_, T::InMemory>) -> Shared<'_, T, LEN> {
        let offset = cells.checked_offset(0, LEN);
        Shared { offset, owner: cells.owner, site: cells.site, marker: PhantomData }
    }
}

impl<T: Element, const ROWS: usize, const COLUMNS: usize, const STAGES: usize> SharedParam
    for SharedTile<'static, T, ROWS, COLUMNS, STAGES>
{
    type Bound<'k> = SharedTile<'k, T, ROWS, COLUMNS, STAGES>;
    type Cell = Line;
    const LEN: usize = Self::LINES;
    const SIGNATURE: u64 = Kind::SharedTile.signature(&[T::TAG, ROWS as u64, COLUMNS as u64]);

    #[inline(always)]
    fn bind(cells: SharedSlice<'_, Line>) -> Self::Bound<'_> {
        SharedTile::new(cells)
    }
}

impl<R: Pod, const LEN: usize> SharedParam for SharedRecords<'static, R, LEN> {
    type Bound<'k> = SharedRecords<'k, R, LEN>;
    type Cell = Line;
    const LEN: usize = Self::LINES;
    const SIGNATURE: u64 = Kind::SharedRecords.signature(&[LEN as u64]);

    #[inline(always)]
    fn bind(cells: SharedSlice<'_, Line>) -> Self::Bound<'_> {
        SharedRecords::new(cells)
    }
}
