//! Shapes and strides, as plain data. All of the host's size arithmetic is checked here.

use crate::common::{Error, Result};
use std::cmp::Reverse;
use std::ops::Range;

/// The most bytes of one array, so that every offset fits an `isize`.
const MAX_BYTES: usize = isize::MAX as usize;

/// The number of elements in `shape`. Empty axes do not excuse an overflow in the others.
pub(crate) fn element_count(shape: &[usize], element_bytes: usize) -> Result<usize> {
    shape
        .iter()
        .try_fold(element_bytes, |bytes, &len| bytes.checked_mul(len.max(1)))
        .filter(|&bytes| bytes <= MAX_BYTES)
        .map(|_| shape.iter().product())
        .ok_or_else(|| Error::TooLarge {
            what: format!("the size in bytes of shape {shape:?}"),
            limit: MAX_BYTES as u64,
        })
}

/// Where the elements of a view lie in its buffer, in elements.
///
/// Invariant: every index within the shape lies in the buffer, and `element_count` accepts the shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Layout<const N: usize> {
    pub offset: usize,
    pub shape: [usize; N],
    pub strides: [isize; N],
}

/// A [`Layout`] whose rank is known only at run time.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a> {
    pub offset: usize,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}

impl Strided<'_> {
    /// Whether each axis steps past all that the smaller ones span, so that no element repeats.
    pub fn has_distinct_elements(self) -> bool {
        let axes = || (0..self.shape.len()).filter(|&axis| self.shape[axis] > 1);
        let step = |axis: usize| self.strides[axis].unsigned_abs();
        let spanned_below = |axis: usize| {
            let smaller = axes().filter(|&other| (step(other), other) < (step(axis), axis));
            smaller.map(|other| step(other) * (self.shape[other] - 1)).sum()
        };
        self.shape.contains(&0) || axes().all(|axis| step(axis) > spanned_below(axis))
    }

    pub fn is_row_major(self) -> bool {
        let dense = |axis: usize| self.shape[axis + 1..].iter().product::<usize>() as isize;
        let is_dense = |axis: usize| self.shape[axis] == 1 || self.strides[axis] == dense(axis);
        self.shape.contains(&0) || (0..self.shape.len()).all(is_dense)
    }

    /// Whether a kernel can take `steps` at once along `axis` of `T`s, with a stride of 32 bits.
    pub fn has_short_stride<T>(self, axis: usize, steps: usize) -> bool {
        let limit = i32::MAX as usize / size_of::<T>() / steps;
        self.shape[axis] <= 1 || self.strides[axis].unsigned_abs() <= limit
    }
}

impl<const N: usize> Layout<N> {
    /// Row-major. `element_count` has accepted the shape.
    pub fn contiguous(shape: [usize; N]) -> Self {
        let strides =
            std::array::from_fn(|axis| shape[axis + 1..].iter().product::<usize>() as isize);
        Self { offset: 0, shape, strides }
    }

    /// Accepts any layout that stays within `capacity` elements.
    pub fn within(mut self, capacity: usize, element_bytes: usize) -> Result<Self> {
        if element_count(&self.shape, element_bytes)? == 0 {
            return Ok(Self::contiguous(self.shape));
        }
        let (mut first, mut last) = (self.offset as i128, self.offset as i128);
        for (&len, stride) in self.shape.iter().zip(&mut self.strides) {
            if len == 1 {
                *stride = 0;
            }
            let end = if *stride < 0 { &mut first } else { &mut last };
            *end += (len as i128 - 1) * *stride as i128;
        }
        if first < 0 || last >= capacity as i128 {
            let problem = format!("reach elements {first} to {last} of an array of {capacity}");
            return Err(Error::invalid("strides", problem));
        }
        Ok(self)
    }

    pub fn strided(&self) -> Strided<'_> {
        Strided { offset: self.offset, shape: &self.shape, strides: &self.strides }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn slice(mut self, axis: usize, range: Range<usize>) -> Result<Self> {
        let Some(&len) = self.shape.get(axis) else {
            return Err(Error::invalid("axis", format!("is {axis}, but the array has rank {N}")));
        };
        if range.start > range.end || range.end > len {
            let problem = format!("is {range:?}, but axis {axis} has length {len}");
            return Err(Error::invalid("range", problem));
        }
        self.shape[axis] = range.len();
        if self.len() > 0 {
            self.offset =
                self.offset.wrapping_add_signed(range.start as isize * self.strides[axis]);
        }
        Ok(self)
    }

    /// Every `step`-th element on `axis`, from `start`, which lies within it.
    pub fn every(mut self, axis: usize, start: usize, step: usize) -> Result<Self> {
        self = self.slice(axis, start..self.shape[axis])?;
        self.shape[axis] = self.shape[axis].div_ceil(step);
        // A longer axis spans more than a step, so only here could the product overflow.
        self.strides[axis] *= if self.shape[axis] > 1 { step as isize } else { 0 };
        Ok(self)
    }

    /// The same elements, with the axes from the longest stride to the shortest.
    pub fn in_memory_order(self) -> Self {
        let mut axes: [usize; N] = std::array::from_fn(|axis| axis);
        axes.sort_by_key(|&axis| {
            (self.shape[axis] > 1, Reverse(self.strides[axis].unsigned_abs()))
        });
        Self { shape: axes.map(|i| self.shape[i]), strides: axes.map(|i| self.strides[i]), ..self }
    }

    /// Repeats each axis of length 1 to its length in `shape`, which `element_count` has accepted.
    pub fn broadcast(mut self, shape: [usize; N]) -> Self {
        for (axis, len) in shape.into_iter().enumerate() {
            if self.shape[axis] == 1 {
                (self.shape[axis], self.strides[axis]) = (len, 0);
            }
        }
        self
    }

    pub fn with_axes_swapped(mut self, one: usize, other: usize) -> Self {
        self.shape.swap(one, other);
        self.strides.swap(one, other);
        self
    }

    pub fn reversed(mut self, axis: usize) -> Self {
        if self.len() > 0 {
            let to_last = (self.shape[axis] - 1) as isize * self.strides[axis];
            self.offset = self.offset.wrapping_add_signed(to_last);
            self.strides[axis] = -self.strides[axis];
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_would_wrap_is_refused() {
        assert_eq!(element_count(&[3, 0, 5], 4), Ok(0));
        assert_eq!(element_count(&[1 << 30, 1 << 30], 4), Ok(1 << 60));
        for shape in [[1 << 32, 1 << 32, 1], [1 << 31, 1 << 30, 1], [0, usize::MAX, 2]] {
            assert!(matches!(element_count(&shape, 4), Err(Error::TooLarge { .. })), "{shape:?}");
        }
    }

    #[test]
    fn strides_must_stay_in_the_buffer() {
        let layout = |offset, strides| Layout { offset, shape: [2, 3], strides }.within(6, 4);
        assert!(layout(0, [3, 1]).is_ok() && layout(5, [-3, -1]).is_ok());
        assert!(layout(1, [3, 1]).is_err() && layout(4, [-3, -1]).is_err());
        assert!(layout(0, [isize::MAX, isize::MAX]).is_err());
        assert!(layout(usize::MAX, [1, 1]).is_err());
    }

    #[test]
    fn repeated_elements_are_found() {
        let distinct = |strides| {
            Layout { offset: 9, shape: [2, 3], strides }.strided().has_distinct_elements()
        };
        assert!(distinct([3, 1]) && distinct([1, 2]) && distinct([-3, 1]));
        assert!(!distinct([2, 1]) && !distinct([0, 1]));
    }
}
