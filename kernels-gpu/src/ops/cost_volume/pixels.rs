//! Four pixels of a tile's row, through all the planes of an image.

use crate::view::access::{Access, Read, Write};
use crate::{Element, Quad, Thread, View};
use core::array::from_fn;

/// How the tiled kernels reach global memory: as [`Quad`]s where the arrays allow, else as `f32`s.
pub(super) trait Packing: Element {
    /// Pixels that were tested against the image's edges once, for all planes.
    type Pixels<'k, A: Access>: Copy + Send + Sync;

    fn pack<const N: usize, A: Access>(array: View<f32, N, A>) -> View<Self, N, A>;

    /// The pixels of row `y` at columns `x + i * step`.
    fn pixels<A: Access>(
        image: View<'_, Self, 3, A>,
        y: i32,
        x: i32,
        step: i32,
    ) -> Self::Pixels<'_, A>;

    /// Zero outside the image. With a 64-bit `plane`, neighbouring addresses come from additions.
    fn read(pixels: Self::Pixels<'_, Read>, plane: i64) -> Quad;

    /// Clipped to the image.
    fn write(pixels: Self::Pixels<'_, Write>, thread: Thread, plane: i64, values: Quad);
}

/// The same view. The compiler learns that its lengths fit an `i32`, and compares in 32 bits.
#[inline(always)]
fn narrowed<const N: usize, A: Access>(array: View<f32, N, A>) -> View<f32, N, A> {
    array.window([0; N], array.shape().map(|len| len & i32::MAX as usize))
}

impl Packing for Quad {
    type Pixels<'k, A: Access> = View<'k, Quad, 1, A>;

    #[inline(always)]
    fn pack<const N: usize, A: Access>(array: View<f32, N, A>) -> View<Quad, N, A> {
        narrowed(array).quads().expect("the plan chooses quads only for aligned arrays")
    }

    #[inline(always)]
    fn pixels<A: Access>(
        image: View<'_, Quad, 3, A>,
        y: i32,
        x: i32,
        _: i32,
    ) -> Self::Pixels<'_, A> {
        image.line_or_empty([y, x >> 2])
    }

    #[inline(always)]
    fn read(pixels: Self::Pixels<'_, Read>, plane: i64) -> Quad {
        pixels.read_or_zero(plane)
    }

    #[inline(always)]
    fn write(pixels: Self::Pixels<'_, Write>, thread: Thread, plane: i64, values: Quad) {
        pixels.write_clipped(thread, plane, values);
    }
}

impl Packing for f32 {
    type Pixels<'k, A: Access> = [View<'k, f32, 1, A>; 4];

    #[inline(always)]
    fn pack<const N: usize, A: Access>(array: View<f32, N, A>) -> View<f32, N, A> {
        narrowed(array)
    }

    #[inline(always)]
    fn pixels<A: Access>(
        image: View<'_, f32, 3, A>,
        y: i32,
        x: i32,
        step: i32,
    ) -> Self::Pixels<'_, A> {
        from_fn(|i| image.line_or_empty([y, x + i as i32 * step]))
    }

    #[inline(always)]
    fn read(pixels: Self::Pixels<'_, Read>, plane: i64) -> Quad {
        from_fn(|i| pixels[i].read_or_zero(plane))
    }

    #[inline(always)]
    fn write(pixels: Self::Pixels<'_, Write>, thread: Thread, plane: i64, values: Quad) {
        for i in 0..4 {
            pixels[i].write_clipped(thread, plane, values[i]);
        }
    }
}
