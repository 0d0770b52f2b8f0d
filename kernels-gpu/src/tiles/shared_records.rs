//! Structs in shared memory.

use super::Span;
use crate::block::Thread;
use crate::index::Coordinate;
use bytemuck::{Pod, bytes_of, bytes_of_mut};
use core::marker::PhantomData;

/// Like [`Shared`](crate::Shared), for any `bytemuck::Pod` type whose size is a multiple of four bytes.
///
/// The same word of all the records lies together, so neighbouring threads use different banks. A race
/// can mix the words of two records.
#[derive(Clone, Copy)]
pub struct SharedRecords<'k, R, const LEN: usize> {
    words: Span<'k, u32>,
    marker: PhantomData<R>,
}

impl<'k, R: Pod, const LEN: usize> SharedRecords<'k, R, LEN> {
    pub(crate) const WORDS: usize = {
        assert!(size_of::<R>().is_multiple_of(4), "a shared record is a whole number of words");
        size_of::<R>() / 4 * LEN
    };

    #[inline(always)]
    pub(crate) fn new(words: Span<'k, u32>) -> Self {
        Self { words, marker: PhantomData }
    }

    #[inline(always)]
    fn checked(self, index: impl Coordinate) -> usize {
        let index = index.widen();
        self.words.site.check(index, LEN);
        index as usize
    }

    /// The record at `index`.
    #[inline(always)]
    pub fn read(self, thread: Thread<'_>, index: impl Coordinate) -> R {
        let (index, mut record) = (self.checked(index), R::zeroed());
        for (i, word) in bytes_of_mut(&mut record).as_chunks_mut().0.iter_mut().enumerate() {
            *word = self.words.read_once(thread, i * LEN + index).to_ne_bytes();
        }
        record
    }

    /// Sets the record at `index`.
    #[inline(always)]
    pub fn write(self, thread: Thread<'_>, index: impl Coordinate, record: R) {
        let index = self.checked(index);
        for (i, &word) in bytes_of(&record).as_chunks().0.iter().enumerate() {
            self.words.write(thread, i * LEN + index, u32::from_ne_bytes(word));
        }
    }
}
