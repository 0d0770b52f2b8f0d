//! The axes of `K` arrays that a kernel has no room for, and that the host counts through.

use std::cmp::Reverse;

/// An axis that the arrays share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Batch<const K: usize> {
    pub len: usize,
    /// In elements, for each array.
    pub strides: [isize; K],
}

impl<const K: usize> Batch<K> {
    pub const SINGLE: Self = Self { len: 1, strides: [0; K] };
}

/// None is empty or single.
#[derive(Clone, Debug)]
pub(crate) struct Batches<const K: usize>(pub Vec<Batch<K>>);

impl<const K: usize> Batches<K> {
    /// Merges `axes`, none of which is empty, as far as their strides allow. Returns the two that suit a
    /// kernel, and the others. The second of the two is the one that lies closest in memory: in the first
    /// array, or in the last where the first repeats.
    pub fn split(axes: impl Iterator<Item = Batch<K>>) -> ([Batch<K>; 2], Self) {
        let mut axes: Vec<_> = axes.filter(|axis| axis.len > 1).collect();
        axes.sort_by_key(|Batch { strides, .. }| {
            Reverse(strides[if strides[0] != 0 { 0 } else { K - 1 }].unsigned_abs())
        });
        axes.dedup_by(|&mut Batch { len, strides }, outer| {
            let merges = outer.strides.map(Some) == strides.map(|s| s.checked_mul(len as isize));
            if merges {
                *outer = Batch { len: outer.len * len, strides };
            }
            merges
        });
        let closest = axes.pop().unwrap_or(Batch::SINGLE);
        axes.sort_by_key(|axis| axis.len);
        ([axes.pop().unwrap_or(Batch::SINGLE), closest], Self(axes))
    }

    /// The number of indices.
    pub fn count(&self) -> usize {
        self.0.iter().map(|axis| axis.len).product()
    }

    /// The offsets of the arrays at each index, from those at the first. It holds one at a time.
    pub fn offsets(&self, first: [usize; K]) -> impl Iterator<Item = [usize; K]> {
        (0..self.count()).map(move |mut rest| {
            self.0.iter().fold(first, |offsets, &Batch { len, strides }| {
                let index = (rest % len) as isize;
                rest /= len;
                std::array::from_fn(|i| offsets[i].wrapping_add_signed(index * strides[i]))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::layout::Layout;

    /// The two lengths of a launch, and the number of launches.
    fn launches<const N: usize>(
        pair: [Layout<N>; 2],
        skipped: Option<usize>,
    ) -> ([usize; 2], usize) {
        let axis = |i: usize| Batch { len: pair[0].shape[i], strides: pair.map(|l| l.strides[i]) };
        let (inner, outer) = Batches::split((0..N).filter(|&i| Some(i) != skipped).map(axis));
        (inner.map(|axis| axis.len), outer.count())
    }

    #[test]
    fn contiguous_arrays_need_one_launch() {
        let whole = Layout::contiguous([2, 3, 4]);
        assert_eq!(launches([whole; 2], None), ([1, 24], 1));
        let part = Layout::contiguous([2, 5, 4]).slice(1, 1..4).unwrap();
        assert_eq!(launches([whole, part], None), ([2, 12], 1));
    }

    #[test]
    fn any_axis_of_a_contiguous_array_needs_one_launch() {
        let whole = Layout::contiguous([2, 3, 4, 5]);
        assert_eq!(launches([whole; 2], Some(0)), ([1, 60], 1));
        assert_eq!(launches([whole; 2], Some(1)), ([2, 20], 1));
        assert_eq!(launches([whole; 2], Some(3)), ([1, 24], 1));
    }
}
