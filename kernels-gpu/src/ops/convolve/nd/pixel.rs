//! The types that are filtered in tiles, or in SciPy's order.

use super::super::number::RealSum;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Place, Read, SharedSlice, from_fn};

/// `T::Weight`, as a constant expression of a kernel can name it.
pub type WeightOf<T> = <T as Pixel>::Weight;

/// Of an image and its result. An integer one is filtered in `f64`, and truncated.
pub trait Pixel: Element {
    /// The type of the taps and of the sums.
    type Weight: RealSum;

    /// The same value.
    fn to_weight(self) -> Self::Weight;

    /// For an integer, the low bits of the whole part.
    fn from_weight(sum: Self::Weight) -> Self;

    /// Sets cells `pitch` apart to what `places` hold: in the background, if that needs no conversion.
    #[inline(always)]
    fn copy<const N: usize>(
        thread: Thread,
        cells: SharedSlice<Self::Weight>,
        pitch: u32,
        places: [Place<Self, Read>; N],
    ) {
        let values: [_; N] = from_fn(
            #[inline(always)]
            |i| places[i].read_or_zero().to_weight(),
        );
        cells.write_stepped(thread, 0, pitch, values);
    }
}

macro_rules! pixels {
    ($($real:ty),*; $($integer:ty),*) => {
        $(#[inline_all]
        impl Pixel for $real {
            type Weight = Self;

            fn to_weight(self) -> Self {
                self
            }

            fn from_weight(sum: Self) -> Self {
                sum
            }

            fn copy<const N: usize>(thread: Thread, cells: SharedSlice<Self>, pitch: u32, places: [Place<Self, Read>; N]) {
                for i in 0..N {
                    cells.copy(thread, i as u32 * pitch, places[i]);
                }
            }
        })*
        $(#[inline_all]
        impl Pixel for $integer {
            type Weight = f64;

            fn to_weight(self) -> f64 {
                self.into()
            }

            fn from_weight(sum: f64) -> Self {
                sum as i64 as Self
            }
        })*
    };
}

pixels!(f32, f64; u8, u16);
