//! Where the large triangles of each part of the image are listed.
//!
//! Each level's bins are four times as wide as the last one's, and the coarsest is the whole image. A
//! triangle goes to the finest level at which it meets at most 2 x 2 bins. It brings a link for each of
//! them, so no bin can overflow. A bin has many lists, which spreads the atomics and lets as many
//! threads walk them.

use super::triangle::Bounds;
use bytemuck::{Pod, Zeroable};
use core::hint::select_unpredictable;
use inbounds_kernels::prelude::*;

pub(super) const LEVELS: u32 = 4;
/// Of a bin.
pub(super) const LISTS: u32 = 32;
/// The finest bins are 128 pixels wide: twice the smallest triangle that is listed.
const FINEST_SHIFT: u32 = 7;

/// A link or a head holds a triangle's index plus one, or this.
pub(super) const END: u32 = 0;
/// Is added to that for a triangle that crosses the camera plane, as it has two pieces.
pub(super) const HAS_SECOND_PIECE: u32 = 1 << 31;

/// The heads, and the links by view and triangle.
pub(super) type Lists<'k> = (InOut<'k, u32, 1>, Output<'k, Quad<u32>, 2>);

/// The layout of the array of heads. A view's words are its lists' heads, and then one that tells
/// whether it has any list. The array's last word holds the complement of the first bad triangle's place.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Bins {
    last_column: u32,
    /// Where each level's heads end.
    ends: [u32; LEVELS as usize],
}

/// A bin: its level, and its place among that level's.
#[derive(Clone, Copy)]
pub(super) struct Bin {
    level: u32,
    place: [u32; 2],
}

#[inline(always)]
fn shift_of(level: u32) -> u32 {
    select_unpredictable(level == LEVELS - 1, 31, FINEST_SHIFT + 2 * level)
}

#[inline_all]
impl Bin {
    pub fn of([x, y]: [i32; 2], level: u32) -> Self {
        Self { level, place: [x as u32 >> shift_of(level), y as u32 >> shift_of(level)] }
    }

    /// The one of a triangle's links that this bin uses. Neighbours use different ones.
    pub fn follow(self, [a, b, c, d]: Quad<u32>) -> u32 {
        let [is_left, is_top] = [self.place[0] & 1 == 0, self.place[1] & 1 == 0];
        select_unpredictable(
            is_top,
            select_unpredictable(is_left, a, b),
            select_unpredictable(is_left, c, d),
        )
    }
}

impl Bins {
    /// For an image of this width and height.
    pub fn new(size: [i32; 2]) -> Self {
        let mut end = 0;
        let ends = core::array::from_fn(|level| {
            let [column, row] = Bin::of(size.map(|side| side - 1), level as u32).place;
            end += (column + 1) * (row + 1) * LISTS;
            end
        });
        Self { last_column: size[0] as u32 - 1, ends }
    }

    /// The words of one view.
    #[inline(always)]
    pub fn words(&self) -> u32 {
        self.ends[LEVELS as usize - 1] + 1
    }

    #[inline(always)]
    pub(super) fn has_lists(&self, view: u32) -> u32 {
        (view + 1) * self.words() - 1
    }

    #[inline(always)]
    pub(super) fn head(&self, view: u32, Bin { level, place }: Bin, list: u32) -> u32 {
        let mut start = 0;
        for finer in 0..LEVELS - 1 {
            start = select_unpredictable(level > finer, self.ends[finer as usize], start);
        }
        let bin = place[1] * ((self.last_column >> shift_of(level)) + 1) + place[0];
        view * self.words() + start + bin * LISTS + list
    }

    /// Puts a triangle first on a list of each of its bins.
    #[inline(always)]
    pub(super) fn add(&self, thread: Thread, lists: Lists, names: [u32; 2], bounds: Bounds) {
        let mut level = 0;
        let places = loop {
            let [first, last] =
                [Bin::of(bounds.first, level).place, Bin::of(bounds.last, level).place];
            if (last[0] - first[0]) | (last[1] - first[1]) <= 1 {
                break [first, last];
            }
            level += 1;
        };
        self.link(thread, lists, names, (level, places), 0);
    }

    /// Lists a triangle that crosses the camera plane for the whole image.
    #[inline(always)]
    pub(super) fn add_crossing(&self, thread: Thread, lists: Lists, names: [u32; 2]) {
        self.link(thread, lists, names, (LEVELS - 1, [[0; 2]; 2]), HAS_SECOND_PIECE);
    }

    #[inline(always)]
    fn link(
        &self,
        thread: Thread,
        (heads, all_links): Lists,
        [index, view]: [u32; 2],
        (level, [first, last]): (u32, [[u32; 2]; 2]),
        flag: u32,
    ) {
        // Hashed, so that the rows of a regular grid do not all fall on the same lists.
        let list = index.wrapping_mul(0x9e37_79b1) >> (32 - LISTS.ilog2());
        let mut links = [!END; 4];
        for link in 0..4 {
            // The bin that uses each link lies at the first even or odd place.
            let place = [first[0] + (first[0] + link) % 2, first[1] + (first[1] + link / 2) % 2];
            if (place[0] <= last[0]) & (place[1] <= last[1]) {
                links[link as usize] = heads.atomic_swap(
                    thread,
                    self.head(view, Bin { level, place }, list),
                    index + 1 + flag,
                );
            }
        }
        // Some triangle is the first on its list, and the others need not queue for this word.
        if links[0].min(links[1]).min(links[2]).min(links[3]) == END {
            heads.atomic_max(thread, self.has_lists(view), 1);
        }
        all_links.write(thread, [view, index], links);
    }
}
