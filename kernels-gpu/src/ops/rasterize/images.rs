//! The tiles of the images, and how a block of [`THREADS`] reads and writes one.

use super::depth::{BACKGROUND, depth_of, is_covered, triangle_of};
use super::{STRIP, Scene, TILE};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{InputGrids, OutputGrids};

pub const THREADS: usize = 128;
/// A thread's pixels: these many rows of one column.
pub const OWN: usize = TILE * TILE / THREADS;

pub type Keys = [u64; OWN];

#[derive(Clone, Copy)]
pub struct Tile {
    pub view: u32,
    /// Its first pixel.
    pub first: [i32; 2],
}

#[inline_all]
impl Tile {
    /// Tiles are numbered by view, then by row, then by column.
    pub fn numbered(scene: Scene, number: usize) -> Self {
        let mut view = number as u32;
        let place = [scene.tiles[0].take_digit(&mut view), scene.tiles[1].take_digit(&mut view)];
        Self { view, first: [place[0] * TILE as i32, place[1] * TILE as i32] }
    }

    /// As a row and a column.
    fn first_own(self, thread: usize) -> [i32; 2] {
        [self.first[1] + (thread / TILE * OWN) as i32, self.first[0] + (thread % TILE) as i32]
    }

    /// `canvas` is by view, then by strip.
    pub fn read(self, thread: usize, canvas: InputGrids<u64, 2>) -> Keys {
        let ([row, column], mut own) = (self.first_own(thread), [BACKGROUND; OWN]);
        for in_strip in 0..STRIP {
            canvas.at(self.view).walk(
                [(row as usize / STRIP) as i32, column * STRIP as i32 + in_strip as i32],
                [Some(1), None],
                (OWN / STRIP) as u8,
                |strip, place| own[strip * STRIP + in_strip] = place.read_or_zero(),
            );
        }
        own
    }

    pub fn clear(self, thread: Thread, canvas: OutputGrids<u64, 2>) {
        const KEYS: usize = TILE * STRIP;
        let (strip, key) = (
            self.first[1] as usize / STRIP + thread.index() / KEYS,
            self.first[0] as usize * STRIP + thread.index() % KEYS,
        );
        canvas.at(self.view).walk(
            [strip as i32, key as i32],
            [Some((THREADS / KEYS) as i16), None],
            OWN as u8,
            |_, place| place.write_clipped(thread, BACKGROUND),
        );
    }

    /// Does nothing where `images` is empty.
    fn write<T: Element>(
        self,
        thread: Thread,
        images: OutputGrids<T, 2>,
        value: impl Fn(usize) -> T,
    ) {
        if images.count() != 0 {
            images.at(self.view).walk(
                self.first_own(thread.index()),
                [Some(1), None],
                OWN as u8,
                |turn, place| place.write_clipped(thread, value(turn)),
            );
        }
    }
}

/// The results. One that is empty is not wanted.
#[derive(Clone, Copy)]
pub struct Images<'k> {
    pub triangle: OutputGrids<'k, i32, 2>,
    pub depth: OutputGrids<'k, f32, 2>,
    pub mask: OutputGrids<'k, u8, 2>,
}

impl Images<'_> {
    #[inline(always)]
    pub fn write(self, thread: Thread, scene: Scene, tile: Tile, own: Keys) {
        tile.write(thread, self.triangle, |turn| triangle_of(own[turn], scene));
        if scene.has_mask_for_depth == 0 {
            tile.write(thread, self.depth, |turn| depth_of(own[turn], scene));
        } else {
            tile.write(thread, self.depth, |turn| is_covered(own[turn]).into());
        }
        tile.write(thread, self.mask, |turn| is_covered(own[turn]).into());
    }
}
