//! Collectives, and the loops over all of an array's elements.

use crate::THREADS;
use inbounds_kernels::prelude::*;

/// Applying one of the functions `x -> a x + b` after another is associative, and does not commute.
pub fn compose([a, b]: [u64; 2], [c, d]: [u64; 2]) -> [u64; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

/// Each thread writes what every collective gave it for its block's row of `values`.
#[kernel(for SIZE in [1, 33, 64, 1024])]
pub fn every_collective<const SIZE: usize>(
    block: &mut Block<SIZE>,
    values: Input<i32, 2>,
    results: Output<i64, 3>,
) {
    let row = block.index();
    let own = |thread: Thread<'_>| values.read([row, thread.index()]);
    let sum = block.sum(|thread| i64::from(own(thread)));
    let (least, most) = (block.min(own), block.max(|thread| f64::from(own(thread))));
    let has_zero = block.any(|thread| own(thread) == 0);
    let composed = block.reduce(|thread| [own(thread) as u64 | 1, 7], compose);
    let (before, total) = block.prefix_sums(|thread| i64::from(own(thread)));
    let blocks = block.count();
    block.phase(|thread| {
        let shared = [sum, least.into(), most as i64, has_zero.into(), composed[1] as i64, total];
        for (i, result) in shared.into_iter().enumerate() {
            results.write(thread, [row, thread.index(), i], result);
        }
        results.write(thread, [row, thread.index(), 6], *before.own(thread));
        results.write(thread, [row, thread.index(), 7], blocks as i64);
    });
}

/// Halves `values` until the greatest is below 1, and writes how often that was, the least and the sum.
#[kernel]
pub fn halve(block: &mut Block<THREADS>, values: InOut<f32, 1>, results: Output<f32, 1>) {
    let own = |thread: Thread<'_>| values.read(thread, thread.index());
    let mut steps = 0.0;
    while block.max(own) >= 1.0 {
        block.phase(|thread| values.write(thread, thread.index(), own(thread) / 2.0));
        steps += 1.0;
    }
    let found = [steps, block.min(own), block.sum(own)];
    block.phase(|thread| {
        for (i, result) in found.into_iter().enumerate() {
            if thread.index() == 17 * i {
                results.write(thread, i, result);
            }
        }
    });
}

/// Writes the place of the first zero, for which one thread looks.
#[kernel]
pub fn find_zero(block: &mut Block<THREADS>, values: Input<u32, 1>, found: Output<u32, 1>) {
    let mut place = 0;
    while !block.any(|thread| thread.index() == 0 && values.read(place) == 0) {
        place += 1;
    }
    block.phase(|thread| {
        if thread.index() == 0 {
            found.write(thread, 0, place);
        }
    });
}

/// `x` where `is_chosen` equals `choice`, and elsewhere `y`.
#[kernel(for T in [f16, bf16, f32, f64])]
pub fn choose<T: Float>(
    block: &mut Block<THREADS>,
    choice: bool,
    is_chosen: Input<bool, 2>,
    x: Input<T, 2>,
    y: InOut<T, 2>,
) {
    block.map((is_chosen, x, y), y, |(is_chosen, x, y)| {
        T::narrow(if is_chosen == choice { x.widen() } else { y.widen() })
    });
}

/// Marks the elements that are above the mean of their row.
#[kernel]
pub fn above_mean(block: &mut Block<THREADS>, rows: Input<f32, 2>, is_above: Output<bool, 2>) {
    let (row, marks) = (rows.at(block.index()), is_above.at(block.index()));
    let sum = block.sum(|thread| thread.fold(row, 0.0, |sum, x| sum + x));
    block.phase(|thread| thread.map(row, marks, |x| x * row.len() as f32 > sum));
}
