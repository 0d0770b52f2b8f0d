//! The values that threads can hand to each other.

use half::{bf16, f16};
use num_complex::Complex;

mod sealed {
    /// It takes no `self`, so that it is no method of a user's generic value.
    pub trait Words: Sized {
        const WORDS: usize;

        /// Replaces each of its 32-bit words in turn. Any words make a valid value.
        fn map_words(value: Self, replace: &mut impl FnMut(u32) -> u32) -> Self;
    }
}
pub(crate) use sealed::Words;

/// What a collective, such as [`Block::reduce`](crate::Block::reduce), can combine: a number, a `bool`, or
/// an array or a tuple of up to four such values. Each takes at least 4 bytes, and the whole at most 32.
pub trait Value: Words + Copy + Send + Sync {}

impl<T: Words + Copy + Send + Sync> Value for T {}

macro_rules! values {
    ($([$($generics:tt)*] $type:ty, $words:expr, |$value:pat_param, $replace:ident| $mapped:expr;)*) => {$(
        impl<$($generics)*> Words for $type {
            const WORDS: usize = $words;

            #[inline(always)]
            fn map_words($value: Self, $replace: &mut impl FnMut(u32) -> u32) -> Self {
                $mapped
            }
        }
    )*};
}

macro_rules! numbers {
    ($($narrow:ty),*; $($wide:ty),*; $($float:ty),*) => {values! {
        $([] $narrow, 1, |value, replace| replace(value as u32) as Self;)*
        $([] $wide, 2, |value, replace| {
            let low = u64::from(replace(value as u32));
            (u64::from(replace((value >> 32) as u32)) << 32 | low) as Self
        };)*
        $([] $float, size_of::<Self>().div_ceil(4), |value, replace| {
            Self::from_bits(Words::map_words(value.to_bits(), replace))
        };)*
    }};
}

numbers!(u8, i8, u16, i16, u32, i32; u64, i64, usize, isize; f16, bf16, f32, f64);

macro_rules! tuples {
    ($(($($type:ident $part:ident),*)),*) => {values! {$(
        [$($type: Words),*] ($($type,)*), 0 $(+ $type::WORDS)*,
            |($($part,)*), replace| ($(Words::map_words($part, replace),)*);
    )*}};
}

tuples!((A a, B b), (A a, B b, C c), (A a, B b, C c, D d));

values! {
    [] bool, 1, |value, replace| replace(value.into()) != 0;
    [T: Words, const N: usize] [T; N], N * T::WORDS,
        |parts, replace| parts.map(|part| Words::map_words(part, replace));
    [T: Words] Complex<T>, 2 * T::WORDS, |Complex { re, im }, replace| {
        Complex { re: Words::map_words(re, replace), im: Words::map_words(im, replace) }
    };
}
