//! A large filter as one of one dimension: the padded rows of each input lie end to end, and the FFT
//! filters that line.
//!
//! The taps between the filter's rows are zeros, through which a NaN would spread. So an outlier, a value that
//! is not finite or is huge, is laid out as zero and noted, and its terms are added afterwards.

use super::super::number::Sum;
use super::window::Window;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::from_fn;

/// Of a block.
pub const THREADS: usize = 256;

/// The positions that a thread takes at a time, which lie [`Window::slots`] apart in one row.
pub const fn positions_per_thread<T>() -> usize {
    if size_of::<T>() < 16 { 8 } else { 4 }
}

/// The shape of the notes on `rows` of `len` values. Each row has a flag and then a bit for each value, and one
/// more row has the flag for them all.
pub fn notes_shape([rows, len]: [usize; 2]) -> [usize; 2] {
    [rows + 1, 1 + len.div_ceil(32)]
}

/// Fills `padded` with `values` and what lies beyond their ends. The window has one tap, and `notes` are zero.
#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>, u32, u64])]
pub fn lay_out_rows<T: Sum>(
    block: &mut Block<THREADS>,
    values: Input<T, 2>,
    padded: Output<T, 2>,
    notes: InOut<u32, 2>,
    window: Window,
    fill: T,
) {
    const COUNT: usize = positions_per_thread::<T>();
    block.keep_loops_rolled();
    let (slots, terms) = (window.slots.get(), window.terms);
    let plain = |value: T| {
        let own = value.conjugate_if(terms.is_signal_conjugated != 0);
        if own.is_moderate() & !terms.is_gap(own) { own } else { T::zeroed() }
    };
    let has_outlier = block.any(|thread| {
        let Some((row, mut first)) = window.place(thread) else { return false };
        let (found, line, mut has_outlier) = (window.outer.find(row, 0), padded.at(row), false);
        while line.contains(first) {
            if found.signal >= 0
                && let Some(own) =
                    ordinary::<T, COUNT>((values.at(found.signal), first - window.pad), slots)
                && let Some(target) = line.try_stepped::<COUNT>(first, slots)
            {
                (0..COUNT).for_each(|i| target.write(thread, i, plain(own[i])));
                first += COUNT as i64 * i64::from(slots);
                continue;
            }
            let position = |i: usize| first + i as i64 * i64::from(slots);
            let mut left = (1 << COUNT) - 1u32;
            if found.signal >= 0 {
                let source = values.at(found.signal);
                let own: [T; COUNT] = from_fn(|i| source.read_or_zero(position(i) - window.pad));
                for i in 0..COUNT {
                    if source.contains(position(i) - window.pad) & own[i].is_moderate() {
                        line.write_clipped(thread, position(i), plain(own[i]));
                        left ^= 1 << i;
                    }
                }
            }
            while left != 0
                && let at = position(left.trailing_zeros() as usize)
                && line.contains(at)
            {
                let value = window.sample(values, found, at).unwrap_or(fill);
                line.write(thread, at, plain(value));
                if !value.is_moderate() {
                    notes.atomic_add(thread, [row.into(), 1 + at / 32], 1 << (at % 32));
                    has_outlier = true;
                }
                left &= left - 1;
            }
            first = position(COUNT);
        }
        if has_outlier {
            notes.atomic_max(thread, [row, 0], 1);
        }
        has_outlier
    });
    if has_outlier {
        block.phase(|thread| {
            if thread.index() == 0 {
                notes.atomic_max(thread, [padded.shape()[0], 0], 1);
            }
        });
    }
}

/// Takes each output from the FFT's `sums`, and adds the terms of the signal's outliers. It sums term by term
/// where the filter has one, where the FFT overflowed, and everywhere if `sums` has no rows.
#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>, u32, u64], min_blocks = 2)]
pub fn finish_rows<T: Sum>(
    block: &mut Block<THREADS>,
    signal: Input<T, 2>,
    filter: Input<T, 2>,
    output: InOut<T, 2>,
    sums: Input<T, 2>,
    signal_notes: Input<u32, 2>,
    filter_notes: Input<u32, 2>,
    window: Window,
    fill: T,
) {
    const COUNT: usize = positions_per_thread::<T>();
    block.keep_loops_rolled();
    let is_noted = |notes: Input<u32, 2>| notes.read_or_zero([notes.shape()[0] as i64 - 1, 0]) != 0;
    let (slots, terms) = (window.slots.get(), window.terms);
    let add = |sum: T, sample: Option<T>, tap: T| {
        let tap = tap.conjugate_if(terms.is_filter_conjugated != 0);
        let sample = sample.unwrap_or(fill).conjugate_if(terms.is_signal_conjugated != 0);
        if terms.is_gap(tap) { sum } else { sum.plus_product(sample, tap) }
    };
    block.phase(|thread| {
        let Some((item, first)) = window.place(thread) else { return };
        let found = window.outer.find(item, 0);
        let (line, mut at) = (output.at(found.output), first);
        let mut is_done = (sums.shape()[0] > 0) & !is_noted(filter_notes);
        while is_done & line.contains(at) {
            let (source, position) = (sums.at(found.padded), |i| at + i as i64 * i64::from(slots));
            if let Some(target) = line.try_stepped::<COUNT>(at, slots)
                && let Some(own) = ordinary::<T, COUNT>((source, at), slots)
            {
                (0..COUNT).for_each(|i| target.write(thread, i, own[i]));
                at = position(COUNT);
                continue;
            }
            let own: [T; COUNT] = from_fn(|i| {
                source.read_or_zero(if line.contains(position(i)) { position(i) } else { -1 })
            });
            for i in 0..COUNT {
                line.write_clipped(thread, position(i), own[i]);
                is_done &= own[i].is_all_finite();
            }
            at = position(COUNT);
        }
        let mut at = first;
        while !is_done & line.contains(at) {
            line.write(thread, at, window.sum((signal, filter), (item, at), add));
            at += i64::from(slots);
        }
        for row in 0..if is_done & is_noted(signal_notes) { window.outer.taps } else { 0 } {
            let found = window.outer.find(item, row);
            let (notes, taps, mut at) =
                (signal_notes.at(found.padded), filter.at(found.filter), first);
            while (notes.read(0) != 0) & line.contains(at) {
                let (mut sum, mut tap) = (line.read(thread, at), 0);
                while !sum.is_all_nan()
                    && let Some(next) = next_outlier(notes, at + tap, at + taps.len() as i64)
                {
                    sum = add(sum, window.sample(signal, found, next), taps.read(next - at));
                    line.write(thread, at, sum);
                    tap = next - at + 1;
                }
                at += i64::from(slots);
            }
        }
    });
}

/// The values `step` apart from `first`, unless one lies beyond an end or is an outlier.
#[inline(always)]
fn ordinary<T: Sum, const COUNT: usize>(
    (line, first): (Input<T, 1>, i64),
    step: u32,
) -> Option<[T; COUNT]> {
    let source = line.try_stepped::<COUNT>(first, step)?;
    let own: [T; COUNT] = from_fn(|i| source.read(i));
    (0..COUNT).fold(true, |all, i| all & own[i].is_moderate()).then_some(own)
}

/// The first of a row's outliers from `position` and before `end`.
#[inline(always)]
fn next_outlier(notes: Input<u32, 1>, mut position: i64, end: i64) -> Option<i64> {
    while position < end {
        let bits = notes.read(1 + (position >> 5)) >> (position & 31);
        if bits != 0 {
            return Some(position + i64::from(bits.trailing_zeros())).filter(|&next| next < end);
        }
        position = (position | 31) + 1;
    }
    None
}
