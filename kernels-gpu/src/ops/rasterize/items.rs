//! Numbers the items of many owners, such as the rows of triangles, so that each item can have a thread.

use inbounds_kernels::prelude::*;

/// Room for `MOST` items of up to 256 owners.
#[derive(Clone, Copy)]
pub struct Items<'k, const MOST: usize> {
    pub counter: Shared<'k, u32, 1>,
    pub owners: Shared<'k, u8, MOST>,
}

#[inline_all]
impl<const MOST: usize> Items<'_, MOST> {
    /// Adds `count` items, and gives `keep` the number of the first. The counter may run on from round to
    /// round: `earlier` is what it held before this one.
    pub fn add(
        self,
        thread: Thread,
        owner: usize,
        [count, earlier]: [u32; 2],
        keep: impl FnOnce(u32),
    ) {
        let first = self.counter.atomic_add(thread, 0, count) - earlier;
        keep(first);
        let own = self.owners.as_slice().part(first, count as usize);
        for item in 0..count {
            own.write(thread, item, owner as u8);
        }
    }

    /// Of all rounds.
    pub fn count(self, thread: Thread) -> u32 {
        self.counter.read(thread, 0)
    }

    pub fn owner_of(self, thread: Thread, item: u32) -> usize {
        self.owners.read(thread, item).into()
    }
}
