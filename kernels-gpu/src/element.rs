//! The types that arrays hold.

use crate::float::Wide;
use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex;

/// Four values that move in one access.
pub type Quad<T = f32> = [T; 4];

mod sealed {
    pub trait Sealed {}
}

/// A value that one instruction loads or stores, and for which every bit pattern is valid.
pub trait Element: sealed::Sealed + Pod + Send + Sync {
    /// The size of one scalar in it. A race can mix scalars, but cannot tear one.
    #[doc(hidden)]
    const LANE_BYTES: usize;
    /// Differs between any two element types.
    #[doc(hidden)]
    const TAG: u64;
}

macro_rules! scalars {
    ($($scalar:ty: $tag:literal),*) => {$(
        impl sealed::Sealed for $scalar {}
        impl Element for $scalar {
            const LANE_BYTES: usize = size_of::<$scalar>();
            const TAG: u64 = $tag;
        }
    )*};
}

scalars!(u8: 1, i8: 2, u16: 3, i16: 4, u32: 5, i32: 6, u64: 7, i64: 8);
scalars!(f16: 9, bf16: 10, f32: 11, f64: 12);

macro_rules! quads {
    ($($lane:ty),*) => {$(
        impl sealed::Sealed for Quad<$lane> {}
        impl Element for Quad<$lane> {
            const LANE_BYTES: usize = size_of::<$lane>();
            const TAG: u64 = 0x400 | <$lane>::TAG;
        }
    )*};
}

quads!(f16, bf16, f32, u32, i32);

impl<R: Wide> sealed::Sealed for Complex<R> {}
impl<R: Wide> Element for Complex<R> {
    const LANE_BYTES: usize = size_of::<R>();
    const TAG: u64 = 0x200 | R::TAG;
}
