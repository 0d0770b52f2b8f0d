//! Pixels of half-precision images in shared memory, laid out for tensor cores.

use super::staging::{Cover, PLANES, Planar, PlanarShare, Region, in_quads};
use crate::tiles::{Half, Operand, Span};
use crate::view::access::Read;
use crate::{Element, Quad, Thread};

/// Some channels of some pixels. If `IS_PACKED` a pixel's channels lie side by side, as they do in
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

impl HalfImages {
    const fn pitch<const IS_PACKED: bool>(self) -> usize {
        ((if IS_PACKED { self.channels } else { self.pixels }) / 8) | 1
    }

    pub const fn len<const IS_PACKED: bool>(self) -> usize {
        self.pitch::<IS_PACKED>() * if IS_PACKED { self.pixels } else { self.channels }
    }

    const fn line<const IS_PACKED: bool>(self, channel: usize, pixel: usize) -> usize {
        let (outer, inner) = if IS_PACKED { (pixel, channel) } else { (channel, pixel) };
        outer * self.pitch::<IS_PACKED>() + inner / 8
    }

    /// They may be shifted on the `live` axes of the image.
    pub const fn rows(
        self,
        threads: usize,
        first_pixel: usize,
        [rows, columns]: [usize; 2],
        live: [bool; 3],
    ) -> Rows {
        let (plane, pixel) = (2 * self.pitch::<false>(), 2 * self.pitch::<true>());
        let (shape, packed) = ([self.channels, rows, columns], [self.channels / 4, rows, columns]);
        Rows {
            first_pixel,
            planar: Planar::new(threads, shape, [plane, columns / 4], live),
            packed: Cover::new(threads, [packed, [1, columns * pixel, pixel]], [4, 1, 1], live),
        }
    }

    /// Starts to fill `rows`.
    #[inline(always)]
    pub fn load<T: Half, const IS_PACKED: bool>(
        self,
        thread: Thread,
        (rows, share): (&Rows, &PlanarShare<T, Read>),
        shift: [i32; 3],
        cells: Span<Quad<u32>>,
    ) where
        Quad<T>: Element,
    {
        let first = self.line::<IS_PACKED>(0, rows.first_pixel);
        let cells = cells.part(first, self.len::<IS_PACKED>() - first).split::<Quad<T>>();
        match share {
            _ if !IS_PACKED => rows.planar.load(thread, share, shift, cells),
            PlanarShare::Quads(share) => {
                rows.packed.load(thread, share, in_quads(shift, PLANES), cells)
            }
            PlanarShare::Scalars(_) => unreachable!("a packed share holds quads"),
        }
    }

    /// The factor that starts at `channel` and `pixel`. Its terms are channels, or else pixels.
    #[inline(always)]
    pub fn operand<const IS_PACKED: bool>(
        self,
        channel: usize,
        pixel: usize,
        sums_channels: bool,
    ) -> Operand {
        let (channels, pixels) = (self.line::<IS_PACKED>(8, 0), self.line::<IS_PACKED>(0, 8));
        let (terms, rows) = if sums_channels { (channels, pixels) } else { (pixels, channels) };
        Operand {
            start: self.line::<IS_PACKED>(channel, pixel),
            line_pitch: self.pitch::<IS_PACKED>() as u16,
            later_terms: terms as u16,
            later_rows: rows as u16,
            is_line_of_terms: sums_channels == IS_PACKED,
        }
    }
}
