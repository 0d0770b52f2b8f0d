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
}

macro_rules! elements {
    ($($element:ty: $lane:ty),*) => {$(
        impl sealed::Sealed for $element {}
        impl Element for $element {
            const LANE_BYTES: usize = size_of::<$lane>();
        }
    )*};
}

elements!(u8: u8, i8: i8, u16: u16, i16: i16, u32: u32, i32: i32, u64: u64, i64: i64);
elements!(f16: f16, bf16: bf16, f32: f32, f64: f64);
elements!(Quad<f16>: f16, Quad<bf16>: bf16, Quad<f32>: f32, Quad<u32>: u32, Quad<i32>: i32);

impl<R: Wide> sealed::Sealed for Complex<R> {}
impl<R: Wide> Element for Complex<R> {
    const LANE_BYTES: usize = size_of::<R>();
}
