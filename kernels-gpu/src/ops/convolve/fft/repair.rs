//! Corrects the outputs whose sums hold an outlier: a value that is not finite.
//!
//! Such a sum is an infinity or NaN, and the signs of its terms say which. So each input becomes [`Signs`],
//! and a thread finds those of 32 outputs at once. It passes over each stretch of outliers whose terms could
//! give it no new sign.
//!
//! This kernel and that of the signs follow every FFT, as the host does not wait to learn whether they are
//! needed. With no mark they end at once.

use super::super::number::Sum;
use super::super::signal::{Extension, Signal};
use super::segments::{OVERFLOW, Transformed};
use super::signs::{BITS, Search, Signs, THREADS, either, spread};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{from_fn, opaque};

/// The outputs of a block.
pub const TILE: usize = BITS * THREADS;

/// Also sums again the outputs of a transform that overflowed.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>])]
pub fn repair_outputs<T: Transformed>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 3>,
    signal_mark: Input<u64, 1>,
    filter_mark: Input<u64, 1>,
    signal_index: Input<Signs, 5>,
    filter_index: Input<Signs, 5>,
    output: InOut<T, 3>,
    extension: Extension,
    fill: T,
    search: Search,
    reached: Shared<u32, { 4 * THREADS }>,
) {
    block.keep_loops_rolled();
    let marks = [signal_mark.read(0), filter_mark.read(0)];
    if marks[0] | marks[1] == 0 {
        return;
    }
    let ([groups, rows, outputs], mut item) = (output.shape(), block.index());
    let (tiles, taps) = (outputs.div_ceil(TILE), filter.shape()[2] as i64);
    while item < groups * rows * tiles {
        let (group, row, tile) = (item / tiles / rows, item / tiles % rows, item % tiles);
        let output =
            output.at(group).at(row).window(tile * TILE, [TILE.min(outputs - tile * TILE)]);
        let indices = [signal_index.at(group).at(row), filter_index.at(group).at(row)];
        let is_reached = block.any(|thread| {
            let lag = (tile * TILE + thread.index() * BITS) as i64 + taps - 1;
            let count = output.len().saturating_sub(thread.index() * BITS).min(BITS);
            let wanted = ((1u64 << count) - 1) as u32;
            let signs = signs_of_sums::<T>((indices, search), marks, (lag, wanted));
            (0..4).for_each(|i| reached.write(thread, i * THREADS + thread.index(), signs[i]));
            (signs[0] | signs[1]) & wanted != 0
        });
        if is_reached | (marks[0] == OVERFLOW) {
            let signal = Signal { line: signal.at(group).at(row), extension, fill };
            let filter = Signal::plain(filter.at(group).at(row), search.is_filter_conjugated);
            let again = |at: usize| signal.slow_sum(filter, (tile * TILE + at) as i64, 0..taps);
            block.phase(|thread| {
                write_outputs(thread, output, reached, (marks[0] == OVERFLOW, again));
            });
        }
        item += search.blocks as usize;
    }
}

#[inline_all]
fn write_outputs<T: Transformed>(
    thread: Thread,
    output: InOut<T, 1>,
    reached: Shared<u32, { 4 * THREADS }>,
    (has_overflowed, sum_again): (bool, impl Fn(usize) -> T::Sum),
) {
    let mut at = thread.index();
    while at < output.len() {
        let has: [_; 4] =
            from_fn(|sign| reached.read(thread, sign * THREADS + at / BITS) >> (at % BITS) & 1);
        // With no branch, as the signs are as good as random.
        let infinity = |sign: usize| f32::from_bits(has[sign] * f32::INFINITY.to_bits());
        let part = |sign: usize| T::Real::from(infinity(sign) - infinity(sign + 1));
        if has[0] | has[1] != 0 {
            output.write(thread, at, T::from_sum(T::unpack(Complex::new(part(0), part(2)), 0)));
        } else if has_overflowed && !output.read(thread, at).to_sum().is_all_finite() {
            output.write(thread, at, T::from_sum(sum_again(at)));
        }
        at += THREADS;
    }
}

/// Which of the `wanted` outputs from `lag` have a positive and a negative outlier among the terms of their
/// real part, and then of their imaginary part.
#[inline_all]
fn signs_of_sums<T: Transformed>(
    ([mut outliers, mut factors], Search { log2_words, .. }): ([Input<Signs, 3>; 2], Search),
    [mut mark, mut other_mark]: [u64; 2],
    (lag, wanted): (i64, u32),
) -> [u32; 4] {
    let (parts, mut all) = (2 / T::SEGMENTS as u32, [!wanted; 4]);
    for round in 0..opaque(2 * parts * parts) {
        let [own, other] = [round / 2 % parts, round / 2 / parts];
        if mark != 0 {
            let outliers = Index { all: outliers.at(own), log2_words };
            let factors = Index { all: factors.at(other), log2_words };
            // The product of two imaginary parts is real, with the other sign.
            let [a, b, c, d] = all;
            let before = if own != other {
                [c, d]
            } else if own == 0 {
                [a, b]
            } else {
                [b, a]
            };
            let [up, down] = outliers.add_terms(factors, lag, before);
            all = if own != other {
                [a, b, up, down]
            } else if own == 0 {
                [up, down, c, d]
            } else {
                [down, up, c, d]
            };
        }
        (mark, other_mark, outliers, factors) = (other_mark, mark, factors, outliers);
    }
    all
}

/// The signs of the products of the `outliers` with `factors`.
#[inline(always)]
fn products([.., up, down]: Signs, [positive, negative, ..]: Signs) -> [u32; 2] {
    [up & positive | down & negative, up & negative | down & positive]
}

/// That of one part of one row.
#[derive(Clone, Copy)]
struct Index<'k> {
    all: Input<'k, Signs, 2>,
    log2_words: u32,
}

#[inline_all]
impl Index<'_> {
    fn word(self, word: i64) -> Signs {
        self.all.read_or_zero([word >> self.log2_words, word & ((1 << self.log2_words) - 1)])
    }

    fn stretch(self, stretch: i64) -> Signs {
        self.all.read_or_zero([stretch, 1 << self.log2_words])
    }

    /// Those of the 32 positions from `first`.
    fn signs_from(self, first: i64) -> Signs {
        let [low, high] = [self.word(first >> 5), self.word((first >> 5) + 1)];
        from_fn(|i| ((u64::from(high[i]) << 32 | u64::from(low[i])) >> (first & 31)) as u32)
    }

    /// Adds to `signs` those of its outliers' products with `factors`, in the 32 sums from `lag`.
    fn add_terms(self, factors: Self, lag: i64, mut signs: [u32; 2]) -> [u32; 2] {
        let log2_len = self.log2_words + BITS.ilog2();
        let [own, others] = [self, factors].map(|index| index.all.shape()[0] as i64);
        let last = (lag + BITS as i64 - 1) >> log2_len;
        for stretch in ((lag >> log2_len) - others).max(0)..own.min(last + 1) {
            let outliers = self.stretch(stretch);
            if outliers[2] | outliers[3] == 0 {
                continue;
            }
            let met =
                (0..3).fold([0; 4], |all, i| either(all, factors.stretch(last - stretch - i)));
            let (possible, mut word) = (products(outliers, met), stretch << self.log2_words);
            while (either(signs, possible) != signs) & (word >> self.log2_words == stretch) {
                let [.., up, down] = self.word(word);
                let mut left = up | down;
                while left != 0 {
                    let bit = left.trailing_zeros();
                    let outlier = [0, 0, spread(up >> bit & 1 != 0), spread(down >> bit & 1 != 0)];
                    let met = factors.signs_from(lag - word * BITS as i64 - i64::from(bit));
                    signs = either(signs, products(outlier, met));
                    left &= left - 1;
                }
                word += 1;
            }
            if signs[0] & signs[1] == u32::MAX {
                break;
            }
        }
        signs
    }
}
