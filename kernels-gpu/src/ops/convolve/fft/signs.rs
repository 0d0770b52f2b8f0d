//! The signs of a filter's inputs as bits, for the [`repair`](super::repair) of its outputs.

use super::super::signal::{Extension, Rule, Signal};
use super::segments::Transformed;
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{from_fn, opaque};

/// Of a block.
pub const THREADS: usize = 256;
/// The positions of a word.
pub(super) const BITS: usize = 32;
/// The threads that share a stretch.
const SHARERS: usize = 32;

/// A bit for each position of a word: whether it is positive, whether it is negative, and the same for
/// outliers alone. Zero and NaN have both signs, and so give NaN with any outlier. Where no sample stands
/// there is neither.
pub type Signs = Quad<u32>;

/// What this kernel and the repair must know.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Search {
    /// Of the launch. Each takes every so many items.
    pub blocks: u64,
    /// Of the words of a stretch.
    pub log2_words: u32,
    /// Zero or one.
    pub is_filter_conjugated: u32,
}

#[inline_all]
impl Search {
    /// It balances the stretches that a thread passes over against the words of those that it does not.
    pub fn log2_words_for(taps: usize) -> u32 {
        (taps.div_ceil(BITS).ilog2() / 2).max(SHARERS.ilog2())
    }

    /// The shape of the index of rows of `len` values: for each real part, every stretch has its words and
    /// then one that says which signs they have at all.
    pub fn index_shape<T: Transformed>(self, [groups, rows, len]: [usize; 3]) -> [usize; 5] {
        let words = 1 << self.log2_words;
        [groups, rows, 2 / T::SEGMENTS, len.div_ceil(BITS * words), words + 1]
    }
}

/// Writes the index of both inputs. That of the filter runs backwards, as in a convolution.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>])]
pub fn find_signs<T: Transformed>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    reversed_filter: Input<T, 3>,
    signal_mark: Input<u64, 1>,
    filter_mark: Input<u64, 1>,
    signal_index: Output<Signs, 5>,
    filter_index: Output<Signs, 5>,
    extension: Extension,
    fill: T,
    search: Search,
    found: Shared<Signs, THREADS>,
) {
    block.keep_loops_rolled();
    if signal_mark.read(0) | filter_mark.read(0) == 0 {
        return;
    }
    let of_taps =
        Extension { pad: 0, rule: Rule::ABSENT, is_conjugated: search.is_filter_conjugated };
    for input in 0..opaque(2) {
        let (values, extension, index) = match input {
            0 => (signal, extension, signal_index),
            _ => (reversed_filter, of_taps, filter_index),
        };
        let ([groups, rows, parts, stretches, _], mut item) = (index.shape(), block.index());
        let tiles = stretches.div_ceil(THREADS / SHARERS);
        while item < groups * rows * parts * tiles {
            let (line, tile) = (item / tiles, item % tiles);
            let (group, row, part) = (line / parts / rows, line / parts % rows, line % parts);
            let values = Signal { line: values.at(group).at(row), extension, fill };
            write_index(block, (values, part), (index.at(group).at(row).at(part), tile), found);
            item += search.blocks as usize;
        }
    }
}

#[inline_all]
fn write_index<T: Transformed>(
    block: &mut Block<THREADS>,
    (values, part): (Signal<T>, usize),
    (index, tile): (Output<Signs, 2>, usize),
    found: Shared<Signs, THREADS>,
) {
    let ([stretches, words], stretch) = (index.shape(), |own| (tile * THREADS + own) / SHARERS);
    let words = words - 1;
    block.phase(|thread| {
        let (stretch, mut word, mut all) =
            (stretch(thread.index()), thread.index() % SHARERS, [0; 4]);
        while (word < words) & (stretch < stretches) {
            let signs = signs_of(values, part, ((stretch * words + word) * BITS) as i64);
            index.write(thread, [stretch, word], signs);
            all = either(all, signs);
            word += SHARERS;
        }
        found.write(thread, thread.index(), all);
    });
    block.phase(|thread| {
        let first = thread.index();
        if first.is_multiple_of(SHARERS) {
            let all =
                (0..SHARERS).fold([0; 4], |all, i| either(all, found.read(thread, first + i)));
            index.write_clipped(thread, [stretch(first), words], from_fn(|i| spread(all[i] != 0)));
        }
    });
}

#[inline_all]
fn signs_of<T: Transformed>(values: Signal<T>, part: usize, first: i64) -> Signs {
    let ([mut below, mut above, mut finite], zero) = ([0; 3], T::Real::zeroed());
    for bit in 0..opaque(BITS as u32) {
        let point = T::pack(values.get(first + i64::from(bit)), Zeroable::zeroed());
        let value = if part == 0 { point.re } else { point.im };
        below |= u32::from(value < zero) << bit;
        above |= u32::from(value > zero) << bit;
        finite |= u32::from(value.is_finite()) << bit;
    }
    let before = |bit: i64| ((1u64 << bit.clamp(0, BITS as i64)) - 1) as u32;
    let terms = values.terms(first, 0..BITS as i64);
    let own = before(terms.end) & !before(terms.start);
    let [positive, negative] = [own & !below, own & !above];
    [positive, negative, positive & !finite, negative & !finite]
}

#[inline(always)]
pub(super) fn spread(bit: bool) -> u32 {
    u32::from(bit).wrapping_neg()
}

#[inline(always)]
pub(super) fn either<const N: usize>(one: [u32; N], other: [u32; N]) -> [u32; N] {
    from_fn(|i| one[i] | other[i])
}
