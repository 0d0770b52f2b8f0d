//! Whether two strided arrays share a byte.

use super::operand::Operand;
use std::cmp::Reverse;

/// The search is exponential at worst. Slices of one array need a few steps.
const MOST_STEPS: u32 = 10_000;

/// Exact for arrays that interleave, such as two columns of a matrix. If the search is too long, it is true.
pub(super) fn overlap(one: &Operand, other: &Operand) -> bool {
    if !one.may_overlap(other) {
        return false;
    }
    // A byte lies some strides above the start of one, and some below the end of the other. So they meet
    // if the distance between those two is a sum of strides.
    let mut terms: Vec<(u128, u128)> = Vec::new();
    for array in [one, other] {
        let size = array.dtype.bytes();
        let strides = array.strides.iter().map(|stride| stride.unsigned_abs() * size);
        for (stride, len) in strides.zip(array.shape.iter().copied()).chain([(1, size)]) {
            match terms.iter_mut().find(|term| term.0 == stride as u128) {
                Some(term) => term.1 += len as u128 - 1,
                None if stride > 0 => terms.push((stride as u128, len as u128 - 1)),
                None => {}
            }
        }
    }
    terms.sort_by_key(|&term| Reverse(term));
    is_sum((other.span.end - 1 - one.span.start) as u128, &terms, &mut { MOST_STEPS })
}

/// Whether `total` is a sum of strides. Each term is a stride, and how often it may be taken.
fn is_sum(total: u128, terms: &[(u128, u128)], steps: &mut u32) -> bool {
    let [(stride, most), rest @ ..] = terms else { return total == 0 };
    let reach: u128 = rest.iter().map(|(stride, most)| stride * most).sum();
    (total.saturating_sub(reach).div_ceil(*stride)..=(total / stride).min(*most)).any(|count| {
        *steps = steps.saturating_sub(1);
        *steps == 0 || is_sum(total - count * stride, rest, steps)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::foreign::Dtype;
    use std::collections::BTreeSet;

    fn bytes(array: &Operand) -> BTreeSet<isize> {
        let size = array.dtype.bytes() as isize;
        let start = (0..size).map(|byte| array.address as isize + byte).collect();
        array.shape.iter().zip(&array.strides).fold(start, |all: BTreeSet<_>, (&len, stride)| {
            let moved = |i| all.iter().map(move |byte| byte + i * stride * size);
            (0..len as isize).flat_map(moved).collect()
        })
    }

    #[test]
    fn it_agrees_with_a_list_of_the_bytes() {
        let (mut random, mut interleaved) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let [one, other] = [(); 2].map(|()| {
                let (dtype, rank) = ([Dtype::U8, Dtype::F32][random.usize(..2)], random.usize(..4));
                let (shape, strides) =
                    (0..rank).map(|_| (random.usize(..5), random.isize(-20..=20))).unzip();
                let address = 4096 + 4 * random.usize(..20);
                Operand::new("x", (address, None), dtype, shape, Some(strides)).unwrap()
            });
            let wanted = !bytes(&one).is_disjoint(&bytes(&other));
            assert_eq!(overlap(&one, &other), wanted);
            interleaved += usize::from(one.may_overlap(&other) && !wanted);
        }
        assert!(interleaved > 500);
    }
}
