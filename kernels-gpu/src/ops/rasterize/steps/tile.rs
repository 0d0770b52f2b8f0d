//! A block's part of the images, and the checked triangles that its pixels show.

use super::super::index::{BAD, Corners, report};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, Grid, InputGrids, OutputGrids, Read, from_fn, opaque};

/// Of a tile.
pub const WIDTH: usize = 32;
/// Of a tile.
pub const HEIGHT: usize = 16;
pub const PIXELS: usize = WIDTH * HEIGHT;
pub const THREADS: usize = 128;
/// A thread's pixels: these many rows of one column.
pub const OWN: usize = PIXELS / THREADS;

/// The code of a fault whose numbers are a bad index in the map, and the count of triangles.
pub const NO_SUCH_TRIANGLE: u8 = u8::MAX;

/// What a pixel shows: three vertices, and then their triangle. For the background all are -1, which reads as
/// zero in any array.
pub type Shown = Quad<i32>;

#[inline(always)]
pub fn is_covered(shown: Shown) -> bool {
    shown[3] >= 0
}

#[inline(always)]
pub fn any_covered(shown: [Shown; OWN]) -> bool {
    (0..OWN).fold(-1, |all, i| all & shown[i][3]) >= 0
}

/// What all the kernels of a step know.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Frame {
    /// Of one view, across and down.
    pub tiles: [Divisor; 2],
    /// Of one view.
    pub vertices: u32,
    /// The values of a vertex, or of a pixel.
    pub channels: Divisor,
}

/// Pixels are named by their column and their row within it.
#[derive(Clone, Copy)]
pub struct Tile<'k> {
    pub frame: Frame,
    pub view: u32,
    first: [i32; 2],
    map: Grid<'k, i32, 2, Read>,
    corners: Grid<'k, Corners, 1, Read>,
}

#[inline(always)]
pub fn own_pixels(thread: Thread) -> [[i32; 2]; OWN] {
    from_fn(|turn| [(thread.index() % WIDTH) as i32, (thread.index() / WIDTH * OWN + turn) as i32])
}

/// Gives `visit` each of the thread's pixels with what it has [staged](Tile::stage). Unrolled, it would take too many registers.
#[inline(always)]
pub fn each_own(
    thread: Thread,
    shown: Shared<Shown, PIXELS>,
    mut visit: impl FnMut([i32; 2], Shown),
) {
    let [column, row] = own_pixels(thread)[0];
    for turn in 0..opaque(OWN as u32) as i32 {
        visit([column, row + turn], shown.read(thread, number_of([column, row + turn])));
    }
}

/// A pixel's place in row-major order.
#[inline(always)]
pub fn number_of([column, row]: [i32; 2]) -> usize {
    row as usize % HEIGHT * WIDTH + column as usize % WIDTH
}

#[inline_all]
impl<'k> Tile<'k> {
    /// Tiles are numbered by view, then by row, then by column.
    pub fn numbered(
        number: usize,
        frame: Frame,
        map: InputGrids<'k, i32, 2>,
        corners: InputGrids<'k, Corners, 1>,
    ) -> Self {
        let mut view = number as u32;
        let place = [frame.tiles[0].take_digit(&mut view), frame.tiles[1].take_digit(&mut view)];
        let first = [place[0] * WIDTH as i32, place[1] * HEIGHT as i32];
        Self { frame, view, first, map: map.at(view), corners: corners.at(view) }
    }

    /// Its column and its row in the image.
    pub fn in_image(self, pixel: [i32; 2]) -> [i32; 2] {
        [self.first[0] + pixel[0], self.first[1] + pixel[1]]
    }

    /// One channel of a pixel. It is zero outside the image, and unless it `is_wanted`.
    pub fn read<T: Element>(
        self,
        images: InputGrids<T, 3>,
        (pixel, channel): ([i32; 2], i32),
        is_wanted: bool,
    ) -> T {
        let [column, row] = self.in_image(pixel);
        images.at(self.view).place([row, column, channel]).only_if(is_wanted).read_or_zero()
    }

    /// What the map holds, unchecked. Outside the image it is `otherwise`.
    pub fn triangle(self, pixel: [i32; 2], otherwise: i32) -> i32 {
        let [column, row] = self.in_image(pixel);
        let place = self.map.place([row, column]);
        let triangle = place.read_or_zero();
        if place.is_inside() { triangle } else { otherwise }
    }

    /// One check follows all the loads, so that they overlap.
    pub fn shown<const N: usize>(self, pixels: [[i32; 2]; N]) -> [Shown; N] {
        let triangles: [i32; N] = from_fn(|i| self.triangle(pixels[i], -1));
        let corners: [Corners; N] = from_fn(|i| self.corners.place([triangles[i]]).read_or_zero());
        let ([count], mut bad) = (self.corners.shape(), -1);
        for i in 0..N {
            let is_bad =
                (triangles[i].wrapping_add(1) as u32 > count as u32) | (corners[i][0] == BAD);
            bad = if is_bad { triangles[i] } else { bad };
        }
        if bad != -1 {
            let place = self.corners.place([bad]);
            if place.is_inside() {
                report(bad as u32, place.read_or_zero(), self.frame.vertices as usize);
            }
            reject(NO_SUCH_TRIANGLE, [bad as u64, count as u64]);
        }
        from_fn(|i| {
            let ([a, b, c, _], background) = (corners[i], triangles[i] >> 31);
            [a as i32 | background, b as i32 | background, c as i32 | background, triangles[i]]
        })
    }

    /// What the thread's pixels show, which it also puts in shared memory.
    pub fn stage(self, thread: Thread, staged: Shared<Shown, PIXELS>) -> [Shown; OWN] {
        let (pixels, shown) = (own_pixels(thread), self.shown(own_pixels(thread)));
        (0..OWN).for_each(|i| staged.write(thread, number_of(pixels[i]), shown[i]));
        shown
    }

    /// Sets each channel of each pixel to its `value`. The rows of `images` are pixel after pixel, and
    /// neighbouring threads write neighbouring elements.
    pub fn fill<T: Element>(
        self,
        thread: Thread,
        images: OutputGrids<T, 2>,
        value: impl Fn([i32; 2], i32) -> T,
    ) {
        let ([lane, row], channels) = (own_pixels(thread)[0], self.frame.channels);
        for turn in 0..channels.get() as i32 {
            let element = turn * WIDTH as i32 + lane;
            let mut column = element as u32;
            let channel = channels.take_digit(&mut column);
            let values: [T; OWN] = from_fn(|i| value([column as i32, row + i as i32], channel));
            let start = [self.first[1] + row, self.first[0] * channels.get() as i32 + element];
            images.at(self.view).walk(start, [Some(1), None], OWN as u8, |i, place| {
                place.write_clipped(thread, values[i])
            });
        }
    }

    /// Like [`fill`](Self::fill), with three values for each pixel from shared memory.
    pub fn store<T: Element>(self, thread: Thread, triples: Triples<T>, images: OutputGrids<T, 2>) {
        let [lane, row] = own_pixels(thread)[0];
        let own = triples.0.window::<{ 3 * WIDTH * (OWN - 1) + 2 * WIDTH + 1 }>(
            3 * number_of([0, row]) + lane as usize,
        );
        for turn in 0..3 {
            let start = [self.first[1] + row, 3 * self.first[0] + (turn * WIDTH) as i32 + lane];
            images.at(self.view).walk(start, [Some(1), None], OWN as u8, |i, place| {
                place.write_clipped(thread, own.read(thread, (3 * i + turn) * WIDTH))
            });
        }
    }
}

/// Three values for each pixel of a tile.
#[derive(Clone, Copy)]
pub struct Triples<'k, T>(pub Shared<'k, T, { 3 * PIXELS }>);

#[inline_all]
impl<T: Element> Triples<'_, T> {
    pub fn read(self, thread: Thread, pixel: [i32; 2]) -> [T; 3] {
        from_fn(|i| self.0.read(thread, 3 * number_of(pixel) + i))
    }

    pub fn write(self, thread: Thread, pixel: [i32; 2], values: [T; 3]) {
        (0..3).for_each(|i| self.0.write(thread, 3 * number_of(pixel) + i, values[i]));
    }
}
