//! Shapes and strides, as plain data. All of the host's size arithmetic is checked here.

use crate::{Error, Result};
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

    /// Whether each axis steps past all that the smaller ones span, so that no element repeats.
    pub fn has_distinct_elements(&self) -> bool {
        let mut axes: [_; N] =
            std::array::from_fn(|i| (self.strides[i].unsigned_abs(), self.shape[i]));
        axes.sort_unstable();
        let mut span = 0;
        self.len() == 0
            || axes.into_iter().filter(|&(_, len)| len > 1).all(|(stride, len)| {
                let clears = stride > span;
                span += stride * (len - 1);
                clears
            })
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

/// Cuts two arrays of one shape into as few pairs of matrices as their strides allow.
pub(crate) fn as_matrices<const N: usize>(
    pair: [Layout<N>; 2],
) -> impl Iterator<Item = [Layout<2>; 2]> {
    let mut axes: Vec<(usize, [isize; 2])> = Vec::new();
    for axis in (0..N).filter(|&axis| pair[0].shape[axis] != 1) {
        let (len, strides) = (pair[0].shape[axis], pair.map(|layout| layout.strides[axis]));
        match axes.last_mut() {
            Some(outer) if outer.1.map(Some) == strides.map(|s| s.checked_mul(len as isize)) => {
                *outer = (outer.0 * len, strides);
            }
            _ => axes.push((len, strides)),
        }
    }
    if pair[1].len() == 0 {
        axes = vec![(0, [0; 2])];
    }
    let (columns, column_strides) = axes.pop().unwrap_or((1, [1; 2]));
    axes.sort_by_key(|&(len, _)| len);
    let (rows, row_strides) = axes.pop().unwrap_or((1, [0; 2]));

    (0..axes.iter().map(|&(len, _)| len).product()).map(move |matrix: usize| {
        [0, 1].map(|side| {
            let (mut offset, mut rest) = (pair[side].offset, matrix);
            for &(len, strides) in &axes {
                offset = offset.wrapping_add_signed((rest % len) as isize * strides[side]);
                rest /= len;
            }
            Layout {
                offset,
                shape: [rows, columns],
                strides: [row_strides[side], column_strides[side]],
            }
        })
    })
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
        let distinct =
            |strides| Layout { offset: 9, shape: [2, 3], strides }.has_distinct_elements();
        assert!(distinct([3, 1]) && distinct([1, 2]) && distinct([-3, 1]));
        assert!(!distinct([2, 1]) && !distinct([0, 1]));
    }

    #[test]
    fn contiguous_arrays_need_one_launch() {
        let whole = Layout::contiguous([2, 3, 4]);
        let shapes = |pair| as_matrices(pair).map(|m| m[0].shape).collect::<Vec<_>>();
        assert_eq!(shapes([whole; 2]), [[1, 24]]);
        let part = Layout::contiguous([2, 5, 4]).slice(1, 1..4).unwrap();
        assert_eq!(shapes([part, whole]), [[2, 12]]);
    }
}
