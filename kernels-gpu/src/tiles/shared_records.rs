//! Structs in shared memory.

use super::Line;
use crate::block::Thread;
use crate::element::Element;
use crate::index::Coordinate;
use crate::tuning::SharedSlice;
use bytemuck::{Pod, bytes_of, bytes_of_mut, pod_read_unaligned};
use core::marker::PhantomData;

/// Like [`Shared`](crate::Shared), for any `bytemuck::Pod` type whose size is a multiple of four bytes.
///
/// A record moves in parts of 16 bytes if its size is a multiple of that, and else of four. The same part
/// of all the records lies together, so neighbouring threads use different banks. A race can mix the
/// parts of two records.
#[derive(Clone, Copy)]
pub struct SharedRecords<'k, R, const LEN: usize> {
    lines: SharedSlice<'k, Line>,
    marker: PhantomData<R>,
}

impl<'k, R: Pod, const LEN: usize> SharedRecords<'k, R, LEN> {
    const IS_IN_LINES: bool = size_of::<R>().is_multiple_of(size_of::<Line>());
    pub(crate) const LINES: usize = {
        assert!(size_of::<R>() > 0, "a shared record is not empty");
        assert!(size_of::<R>().is_multiple_of(4), "a shared record is a whole number of words");
        (size_of::<R>() * LEN).div_ceil(size_of::<Line>())
    };

    #[inline(always)]
    pub(crate) fn new(lines: SharedSlice<'k, Line>) -> Self {
        Self { lines, marker: PhantomData }
    }

    #[inline(always)]
    fn checked(self, index: impl Coordinate) -> usize {
        let index = index.widen();
        self.lines.site.check(index, LEN);
        index as usize
    }

    /// The record at `index`.
    #[inline(always)]
    pub fn read(self, thread: Thread<'_>, index: impl Coordinate) -> R {
        match Self::IS_IN_LINES {
            true => self.read_in::<Line>(thread, self.checked(index)),
            false => self.read_in::<u32>(thread, self.checked(index)),
        }
    }

    /// Sets the record at `index`.
    #[inline(always)]
    pub fn write(self, thread: Thread<'_>, index: impl Coordinate, record: R) {
        match Self::IS_IN_LINES {
            true => self.write_in::<Line>(thread, self.checked(index), record),
            false => self.write_in::<u32>(thread, self.checked(index), record),
        }
    }

    #[inline(always)]
    fn read_in<P: Element>(self, thread: Thread<'_>, index: usize) -> R {
        let mut record = R::zeroed();
        for (i, bytes) in bytes_of_mut(&mut record).chunks_exact_mut(size_of::<P>()).enumerate() {
            bytes.copy_from_slice(bytes_of(&self.lines.split::<P>().read(thread, i * LEN + index)));
        }
        record
    }

    #[inline(always)]
    fn write_in<P: Element>(self, thread: Thread<'_>, index: usize, record: R) {
        for (i, bytes) in bytes_of(&record).chunks_exact(size_of::<P>()).enumerate() {
            self.lines.split::<P>().write(thread, i * LEN + index, pod_read_unaligned(bytes));
        }
    }
}
