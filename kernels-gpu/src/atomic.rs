//! Checked atomic updates of global and shared memory.

use crate::element::Element;
use crate::float::Float;
use crate::index::{Coordinate, Index};
use crate::{InOut, Shared, Thread};
use half::{bf16, f16};

/// The numbers that can be added to and swapped atomically: the floats, and the [`Atomic`] integers.
///
/// Atomic updates of one element do not race with each other, in any phase or block. They order no
/// other access, and they do race with a plain read or write of that element.
pub trait AtomicNumber: Element {
    #[doc(hidden)]
    const ENCODING: Encoding;

    /// What the CPU stores for an update with `value`.
    #[doc(hidden)]
    fn updated(old: Self, how: Update<Self>, value: Self) -> Self;
}

/// The integers of 32 and 64 bits, which also have an atomic minimum and maximum.
pub trait Atomic: AtomicNumber + Ord {}

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Unsigned,
    Signed,
    Float,
    Bfloat,
}

#[derive(Clone, Copy)]
pub enum Update<T> {
    Add,
    Min,
    Max,
    Swap,
    /// Where the element has these bits.
    SwapIf(T),
}

macro_rules! numbers {
    ($sum:expr; $($number:ty: $encoding:ident),*) => {$(
        impl AtomicNumber for $number {
            const ENCODING: Encoding = Encoding::$encoding;

            #[inline(always)]
            fn updated(old: Self, how: Update<Self>, value: Self) -> Self {
                let sum: fn(Self, Self) -> Self = $sum;
                match how {
                    Update::Add => sum(old, value),
                    Update::Min if old < value => old,
                    Update::Max if old > value => old,
                    Update::SwapIf(expected) if old.to_ne_bytes() != expected.to_ne_bytes() => old,
                    _ => value,
                }
            }
        }
    )*};
}

numbers!(Self::wrapping_add; u32: Unsigned, i32: Signed, u64: Unsigned, i64: Signed);
numbers!(|a, b| Self::narrow(a.widen() + b.widen()); f16: Float, bf16: Bfloat, f32: Float, f64: Float);

impl Atomic for u32 {}
impl Atomic for i32 {}
impl Atomic for u64 {}
impl Atomic for i64 {}

macro_rules! updates {
    ($memory:ident<$len:ident>, $index:path) => {
        impl<T: AtomicNumber, const $len: usize> $memory<'_, T, $len> {
            updates! { $index;
                /// Adds `value` to the element at `index`, and returns what it held. An integer wraps.
                atomic_add() Update::Add;
                /// Sets the element at `index`, and returns what it held.
                atomic_swap() Update::Swap;
                /// Sets the element at `index` if it has the bits of `expected`, and returns what it held.
                atomic_compare_swap(expected) Update::SwapIf(expected);
            }
        }

        impl<T: Atomic, const $len: usize> $memory<'_, T, $len> {
            updates! { $index;
                /// Lowers the element at `index` to at most `value`, and returns what it held.
                atomic_min() Update::Min;
                /// Raises the element at `index` to at least `value`, and returns what it held.
                atomic_max() Update::Max;
            }
        }
    };
    ($index:path; $(#[$doc:meta] $name:ident($($more:ident)?) $update:expr;)*) => {$(
        #[$doc]
        #[inline(always)]
        pub fn $name(self, thread: Thread<'_>, index: impl $index, $($more: T,)? value: T) -> T {
            self.update(thread, index, $update, value)
        }
    )*};
}

updates!(InOut<N>, Index<N>);
updates!(Shared<LEN>, Coordinate);
