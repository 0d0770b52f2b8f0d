//! The integers that index a view.

/// A position on one axis. Signed types let -1 be reported as -1 and be read as padding.
pub trait Coordinate: Copy {
    /// The same position in 64 bits. An unsigned value that wrapped below zero becomes negative.
    fn widen(self) -> i64;
}

/// A position in a view of rank `N`: an array of `N` coordinates, or a bare one where `N` is 1.
pub trait Index<const N: usize>: Copy {
    /// The position on each axis.
    fn coordinates(self) -> [i64; N];
}

impl<C: Coordinate, const N: usize> Index<N> for [C; N] {
    #[inline(always)]
    fn coordinates(self) -> [i64; N] {
        core::array::from_fn(|axis| self[axis].widen())
    }
}

macro_rules! coordinates {
    ($($integer:ty),*) => {$(
        impl Coordinate for $integer {
            #[inline(always)]
            fn widen(self) -> i64 {
                self as i64
            }
        }

        impl Index<1> for $integer {
            #[inline(always)]
            fn coordinates(self) -> [i64; 1] {
                [self as i64]
            }
        }
    )*};
}

coordinates!(i32, u32, i64, u64, isize, usize);

/// Whether `0 <= index < len`. No length exceeds `i64::MAX`, so one comparison covers both ends.
#[inline(always)]
pub(crate) fn is_inside(index: i64, len: usize) -> bool {
    (index as u64) < len as u64
}

/// Whether the `count` positions from `start` all lie in `0..len`.
#[inline(always)]
pub(crate) fn span_is_inside(start: i64, count: usize, len: usize) -> bool {
    (count <= len) & (start as u64 <= len.wrapping_sub(count) as u64)
}

/// Only a shape with an axis of length 0 can make the product wrap on its way.
#[inline(always)]
pub(crate) fn element_count<const N: usize>(shape: [usize; N]) -> usize {
    (0..N).fold(1, |count: usize, axis| count.wrapping_mul(shape[axis]))
}
