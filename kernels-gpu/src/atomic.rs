//! Checked atomic updates of global and shared memory.

use crate::element::Element;
use crate::index::{Coordinate, Index};
use crate::{InOut, Shared, Thread};

/// The integers that can be updated atomically: those of 32 and 64 bits.
///
/// Atomic updates of one element do not race with each other, in any phase or block. They order no
/// other access, and they do race with a plain read or write of that element.
pub trait Atomic: Element + Ord {
    #[doc(hidden)]
    const IS_SIGNED: bool;

    #[doc(hidden)]
    fn wrapping_sum(self, other: Self) -> Self;
}

macro_rules! atomics {
    ($($integer:ty),*) => {$(
        impl Atomic for $integer {
            const IS_SIGNED: bool = <$integer>::MIN != 0;

            #[inline(always)]
            fn wrapping_sum(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
        }
    )*};
}

atomics!(u32, i32, u64, i64);

#[derive(Clone, Copy)]
pub enum Update {
    Add,
    Min,
    Max,
    Swap,
}

macro_rules! updates {
    ($index:path) => {
        updates! { $index;
            /// Adds `value` to the element at `index`, wrapping, and returns what it held.
            atomic_add Add
            /// Lowers the element at `index` to at most `value`, and returns what it held.
            atomic_min Min
            /// Raises the element at `index` to at least `value`, and returns what it held.
            atomic_max Max
            /// Sets the element at `index`, and returns what it held.
            atomic_swap Swap
        }
    };
    ($index:path; $(#[$doc:meta] $name:ident $update:ident)*) => {$(
        #[$doc]
        #[inline(always)]
        pub fn $name(self, thread: Thread<'_>, index: impl $index, value: T) -> T {
            self.update(thread, index, Update::$update, value)
        }
    )*};
}

impl<T: Atomic, const N: usize> InOut<'_, T, N> {
    updates!(Index<N>);
}

impl<T: Atomic, const LEN: usize> Shared<'_, T, LEN> {
    updates!(Coordinate);
}
