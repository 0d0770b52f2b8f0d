//! Pixels of half-precision images in shared memory, laid out for tensor cores.

use super::staging::{Cover, PLANES, Planar, PlanarShare, Region, in_quads};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Read, SharedMatrix, SharedSlice};

/// Some channels of some pixels. If `is_packed` a pixel's channels lie side by side, as they do in
/// the image, and otherwise a channel's pixels. Lengths and pitches are in lines of 8 values, and an
/// odd pitch spreads eight lines over all the banks.
#[derive(Clone, Copy)]
pub struct HalfImages {
    pub channels: usize,
    pub pixels: usize,
}

/// How threads fill some rows of those pixels.
#[derive(Clone, Copy)]
pub struct Rows {
    first_pixel: usize,
    planar: Planar,
    packed: Cover,
}

impl Rows {
    /// See [`Planar::with_in_flight`].
    pub const fn with_in_flight(self, in_flight: usize) -> Self {
        Self { planar: self.planar.with_in_flight(in_flight), ..self }
    }

    /// The region has quads along its channels if `is_packed`, else along its columns if `in_quads`.
    #[inline(always)]
    pub fn share<'k, T: Half>(
        &self,
        thread: usize,
        region: Region<'k, T, Read>,
        [is_packed, in_quads]: [bool; 2],
    ) -> PlanarShare<'k, T, Read>
    where
        Quad<T>: Element,
    {
        if is_packed {
            PlanarShare::Quads(self.packed.share(thread, region.quads_along(PLANES), true))
        } else {
            self.planar.share(thread, region, in_quads)
        }
    }
}

#[inline_all]
impl HalfImages {
    const fn pitch(self, is_packed: bool) -> usize {
        ((if is_packed { self.channels } else { self.pixels }) / 8) | 1
    }

    pub const fn len(self, is_packed: bool) -> usize {
        self.pitch(is_packed) * if is_packed { self.pixels } else { self.channels }
    }

    /// They may be shifted on the `live` axes of the image.
    pub const fn rows(
        self,
        threads: usize,
        first_pixel: usize,
        [rows, columns]: [usize; 2],
        live: [bool; 3],
    ) -> Rows {
        let (plane, pixel) = (2 * self.pitch(false), 2 * self.pitch(true));
        let (shape, packed) = ([self.channels, rows, columns], [self.channels / 4, rows, columns]);
        Rows {
            first_pixel,
            planar: Planar::new(threads, shape, [plane, columns / 4], live),
            packed: Cover::new(threads, [packed, [1, columns * pixel, pixel]], [4, 1, 1], live),
        }
    }

    /// Starts to fill `rows`.
    pub fn load<T: Half>(
        self,
        thread: Thread,
        (rows, share, is_packed): (&Rows, &PlanarShare<T, Read>, bool),
        shift: [i32; 3],
        cells: SharedSlice<Quad<u32>>,
    ) where
        Quad<T>: Element,
    {
        let first =
            if is_packed { rows.first_pixel * self.pitch(true) } else { rows.first_pixel / 8 };
        let cells = cells.part(first, self.len(is_packed) - first).split::<Quad<T>>();
        match share {
            _ if !is_packed => rows.planar.load(thread, share, shift, cells),
            PlanarShare::Quads(share) => {
                rows.packed.load(thread, share, in_quads(shift, PLANES), cells)
            }
            PlanarShare::Scalars(_) => unreachable!("a packed share holds quads"),
        }
    }

    /// By channel, then by pixel.
    pub fn matrix<'k, T: Half>(
        self,
        cells: SharedSlice<'k, Quad<u32>>,
        is_packed: bool,
    ) -> SharedMatrix<'k, T> {
        let stored = SharedMatrix::new(cells, self.pitch(is_packed) as u16);
        if is_packed { stored.transposed() } else { stored }
    }
}
