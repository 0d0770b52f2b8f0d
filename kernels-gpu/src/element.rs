//! The types that arrays hold.

use crate::maths::Real;
use bytemuck::{NoUninit, Pod, Zeroable};
use half::{bf16, f16};
use num_complex::Complex;

/// Four values that move in one access.
pub type Quad<T = f32> = [T; 4];

/// The most that one instruction moves.
pub(crate) const VECTOR_BYTES: usize = 16;

mod sealed {
    pub trait Sealed {}
}

/// What an array can hold: any [`Element`], or `bool`.
pub trait Storable: sealed::Sealed + NoUninit + Zeroable + Send + Sync {
    /// What memory holds for it, of the same size.
    #[doc(hidden)]
    type InMemory: Element;
    /// Differs between any two types.
    #[doc(hidden)]
    const TAG: u64;

    #[doc(hidden)]
    fn from_stored(stored: Self::InMemory) -> Self;
    #[doc(hidden)]
    fn into_stored(value: Self) -> Self::InMemory;
}

/// A value that one instruction loads or stores, and for which every bit pattern is valid.
pub trait Element: Storable<InMemory = Self> + Pod {
    /// The size of one scalar in it. A race can mix scalars, but cannot tear one.
    #[doc(hidden)]
    const LANE_BYTES: usize;
}

/// Adjacent elements. Only one of at most [`VECTOR_BYTES`] is ever loaded or stored.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Run<T, const LEN: usize>(pub [T; LEN]);

macro_rules! elements {
    ($([$($generics:tt)*] $element:ty, $lane_bytes:expr, $tag:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed for $element {}

        impl<$($generics)*> Storable for $element {
            type InMemory = Self;
            const TAG: u64 = $tag;

            #[inline(always)]
            fn from_stored(stored: Self) -> Self {
                stored
            }

            #[inline(always)]
            fn into_stored(value: Self) -> Self {
                value
            }
        }

        impl<$($generics)*> Element for $element {
            const LANE_BYTES: usize = $lane_bytes;
        }
    )*};
    ($($scalar:ty: $tag:literal),*; quads of $($lane:ty),*) => {elements! {
        $([] $scalar, size_of::<$scalar>(), $tag;)*
        $([] Quad<$lane>, size_of::<$lane>(), 0x400 | <$lane>::TAG;)*
    }};
}

elements!(
    u8: 1, i8: 2, u16: 3, i16: 4, u32: 5, i32: 6, u64: 7, i64: 8, f16: 9, bf16: 10, f32: 11, f64: 12;
    quads of f16, bf16, f32, u32, i32
);

elements! {
    [R: Real] Complex<R>, size_of::<R>(), 0x200 | R::TAG;
    [T: Element, const LEN: usize] Run<T, LEN>, T::LANE_BYTES, (LEN as u64) << 16 | T::TAG;
}

impl sealed::Sealed for bool {}

/// Any byte but zero is true, so whatever memory holds is a valid value.
impl Storable for bool {
    type InMemory = u8;
    const TAG: u64 = 13;

    #[inline(always)]
    fn from_stored(stored: u8) -> bool {
        stored != 0
    }

    #[inline(always)]
    fn into_stored(value: bool) -> u8 {
        value.into()
    }
}
