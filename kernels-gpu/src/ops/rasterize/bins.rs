//! Where the triangles of each part of the image are listed.
//!
//! The finest bins are the tiles, each level's are four times as wide as the last one's, and the
//! coarsest is the whole image. A triangle goes to the finest level at which it meets at most 2 x 2
//! bins. It brings a link for each of them, so no bin can overflow. A bin has many lists, which
//! spreads the atomics and lets as many threads walk them.

use super::triangle::Bounds;
use bytemuck::{Pod, Zeroable};
use core::hint::select_unpredictable;

const LEVELS: u32 = 5;

/// A link or a head holds a triangle's index plus one, or this.
pub(super) const END: u32 = 0;

/// The place of each list's head. The heads of all views are followed by one more word, in which the
/// complement of the first bad triangle is kept.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Bins {
    tile_shift: [u32; 2],
    last_tile_column: u32,
    /// Of the number of lists in a tile.
    fine_bits: u32,
    coarse_bits: u32,
    /// Where each level's heads end.
    ends: [u32; LEVELS as usize],
}

/// A bin: its level, and its place among that level's.
#[derive(Clone, Copy)]
pub(super) struct Bin {
    pub level: u32,
    pub place: [u32; 2],
}

#[inline(always)]
fn shift_of(level: u32) -> u32 {
    select_unpredictable(level == LEVELS - 1, 31, 2 * level)
}

impl Bin {
    #[inline(always)]
    fn above(tile: [u32; 2], level: u32) -> Self {
        Self { level, place: [tile[0] >> shift_of(level), tile[1] >> shift_of(level)] }
    }

    /// Which of a triangle's four links this bin uses. Neighbours differ.
    #[inline(always)]
    pub fn link(self) -> u32 {
        self.place[0] % 2 + self.place[1] % 2 * 2
    }
}

impl Bins {
    /// For `tiles` across and down, with room to spare for the lists of this many `triangles`.
    pub fn new(
        tiles: [u32; 2],
        triangles: usize,
        tile_shift: [u32; 2],
        threads: u32,
        spare: usize,
    ) -> Self {
        let wanted = (spare * triangles).div_ceil(tiles[0] as usize * tiles[1] as usize);
        let coarse_bits = (threads / 8).ilog2();
        let fine_bits = wanted.next_power_of_two().ilog2().clamp(4, (threads / 2).ilog2());
        let mut bins = Self {
            tile_shift,
            last_tile_column: tiles[0] - 1,
            fine_bits,
            coarse_bits,
            ends: [0; LEVELS as usize],
        };
        let mut end = 0;
        for level in 0..LEVELS {
            let [column, row] = Bin::above(tiles.map(|count| count - 1), level).place;
            end += ((column + 1) * (row + 1)) << bins.list_bits(level);
            bins.ends[level as usize] = end;
        }
        bins
    }

    /// The heads of one view.
    #[inline(always)]
    pub fn heads(self) -> usize {
        self.ends[LEVELS as usize - 1] as usize
    }

    #[inline(always)]
    fn list_bits(self, level: u32) -> u32 {
        select_unpredictable(level == 0, self.fine_bits, self.coarse_bits)
    }

    /// The first and the last of the bins that list a triangle.
    #[inline(always)]
    pub(super) fn around(self, Bounds { first, last }: Bounds) -> [Bin; 2] {
        let tile =
            |[x, y]: [i32; 2]| [x as u32 >> self.tile_shift[0], y as u32 >> self.tile_shift[1]];
        let mut level = 0;
        loop {
            let [first, last] = [Bin::above(tile(first), level), Bin::above(tile(last), level)];
            if (last.place[0] - first.place[0]) | (last.place[1] - first.place[1]) <= 1 {
                return [first, last];
            }
            level += 1;
        }
    }

    /// Hashed, so that the rows of a regular grid do not all fall on the same lists.
    #[inline(always)]
    pub(super) fn list_for(self, triangle: u32, level: u32) -> u32 {
        triangle.wrapping_mul(0x9e37_79b1) >> (32 - self.list_bits(level))
    }

    /// The bin and the list that a thread of a tile's block walks, and whether there is such a list.
    #[inline(always)]
    pub(super) fn walked_by(self, thread: u32, tile: [u32; 2]) -> (Bin, u32, bool) {
        let coarse_lists = (LEVELS - 1) << self.coarse_bits;
        let is_coarse = thread < coarse_lists;
        let level = select_unpredictable(is_coarse, 1 + (thread >> self.coarse_bits), 0);
        let list = select_unpredictable(
            is_coarse,
            thread & ((1 << self.coarse_bits) - 1),
            thread.wrapping_sub(coarse_lists),
        );
        (Bin::above(tile, level), list, list >> self.list_bits(level) == 0)
    }

    #[inline(always)]
    pub(super) fn head(self, view: u32, Bin { level, place }: Bin, list: u32) -> usize {
        let mut start = 0;
        for finer in 0..LEVELS - 1 {
            start = select_unpredictable(level > finer, self.ends[finer as usize], start);
        }
        let bin = place[1] * ((self.last_tile_column >> shift_of(level)) + 1) + place[0];
        view as usize * self.heads() + (start + (bin << self.list_bits(level)) + list) as usize
    }
}
