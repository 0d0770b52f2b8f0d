//! The direct method for a few taps on rows of adjacent samples, each of which may have its own filter.
//!
//! A thread takes several quads of outputs, and the cache serves it the aligned quads of samples that they
//! meet. The taps are shifted to suit. The few outputs at the ends of a row are summed one by one.

use super::number::Stored;
use super::signal::{Extension, Signal};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, SharedSlice, from_fn, opaque};

const THREADS: usize = 64;
/// Past this, the general kernel repays its staging. With their shift, they have a thread each.
pub const MAX_TAPS: usize = 48;

/// Quads of outputs that a thread takes at a time: enough bytes in flight to keep the memory busy.
const fn rounds<T>() -> usize {
    8 / size_of::<T>()
}

/// The outputs that a block takes at a time.
pub const fn step_len<T>() -> usize {
    4 * rounds::<T>() * THREADS
}

/// Blocks count through the tiles of a row, the rows and the groups.
#[kernel(for T in [f16, bf16, f32], min_blocks = if size_of::<T>() < 4 { 10 } else { 12 })]
pub fn convolve_quads<T: Stored<Sum = f32>>(
    block: &mut Block<THREADS>,
    signal: Input<T, 3>,
    filter: Input<T, 3>,
    output: Output<T, 3>,
    extension: Extension,
    quads_of_a_tile: u32,
    counts: [Divisor; 2],
    taps: Shared<Quad, { THREADS / 4 }>,
) where
    Quad<T>: Element,
{
    const ROUNDS: usize = rounds::<T>();
    block.keep_loops_rolled();
    let mut group = block.index() as u32;
    let (tile, row) = (counts[0].take_digit(&mut group), counts[1].take_digit(&mut group));
    let signal = Signal { line: signal.at(group).at(row), extension, fill: T::zeroed() };
    let (filter, output) = (filter.at(group).at(row), output.at(group).at(row));
    let own = [tile, tile + 1].map(|tile| i64::from(tile) * i64::from(quads_of_a_tile));
    filter_tile::<T, ROUNDS>(
        block,
        (signal, Signal::plain(filter, 0), output),
        own,
        taps.as_slice(),
    );
}

/// `own` is a range of the output's aligned quads.
#[inline_all]
fn filter_tile<T: Stored<Sum = f32>, const ROUNDS: usize>(
    block: &mut Block<THREADS>,
    (signal, filter, output): (Signal<T>, Signal<T>, Output<T, 1>),
    own: [i64; 2],
    taps: SharedSlice<Quad>,
) where
    Quad<T>: Element,
{
    let ((skipped, samples), (lead, results)) =
        (signal.line.aligned_quads(), output.aligned_quads());
    // With the windows starting one sample into a quad, each quad of taps meets just two quads of samples.
    let start = lead as i64 - signal.extension.pad - skipped as i64 - 1;
    let (offset, shift, len) =
        (start >> 2, (start & 3) as u32, filter.line.len().min(MAX_TAPS) as u32);
    // Were its bound known, the loop over it would be unrolled.
    let last_taps = opaque((shift + len).saturating_sub(1) / 4);
    // The quads whose samples all lie in aligned quads.
    let first = own[0].max(-offset);
    let end = own[1]
        .min(results.len() as i64)
        .min(samples.len() as i64 - i64::from(last_taps) - 1 - offset);
    let count = (end - first).max(0) as u32;
    block.phase(|thread| {
        // A cache line for each thread, so that all of a tile is on its way, and not only its first step.
        let ahead = (thread.index() * 128 / size_of::<Quad<T>>()) as u32;
        if (size_of::<T>() < 4) & (count > 0) {
            samples.prefetch(first + offset + i64::from(ahead.min(count - 1)));
        }
        let tap = filter.inside(thread.index() as i64 - i64::from(shift));
        taps.split().write(thread, thread.index(), tap);
    });
    block.phase(|thread| {
        if let Some(last) = count.checked_sub(1) {
            let (reach, taps) = (last_taps as usize + 2, taps.part(0, last_taps as usize + 1));
            let samples = samples.window(first + offset, [last as usize + reach]);
            let (results, mut done) = (results.window(first, [count as usize]), 0);
            while done < count {
                let quad = |round: usize| done + (round * THREADS + thread.index()) as u32;
                let met = from_fn(|round| samples.window(quad(round).min(last), [reach]));
                let sums: [Quad; ROUNDS] =
                    sum_quads(met, |index| taps.read(thread, index), [shift, len, last_taps]);
                for round in 0..ROUNDS {
                    results.write_clipped(
                        thread,
                        quad(round),
                        in_words(sums[round].map(T::from_sum)),
                    );
                }
                done += (ROUNDS * THREADS) as u32;
            }
        }

        let (position, done) = (|quad: i64| lead as i64 + 4 * quad, 4 * i64::from(count));
        let mut at = thread.index() as i64 + if own[0] == 0 { 0 } else { position(own[0]) };
        while at + done < position(own[1]).min(output.len() as i64) {
            let index = if at < position(first) { at } else { at + done };
            output.write(thread, index, T::from_sum(signal.slow_sum(filter, index, 0..len.into())));
            at += THREADS as i64;
        }
    });
}

/// The filter is `len` of the `taps` from `shift` on, and ends in their quad `last`.
#[inline_all]
fn sum_quads<T: Stored<Sum = f32>, const ROUNDS: usize>(
    met: [Input<Quad<T>, 1>; ROUNDS],
    taps: impl Fn(u32) -> Quad,
    [shift, len, last]: [u32; 3],
) -> [Quad; ROUNDS]
where
    Quad<T>: Element,
{
    let read = |index: usize| -> [Quad; ROUNDS] {
        from_fn(|round| in_words(met[round].read(index)).map(T::to_sum))
    };
    let (mut sums, mut earlier, mut index) = ([[0.0; 4]; ROUNDS], read(0), 0);
    loop {
        let later = read(index as usize + 1);
        let is_wanted = |tap: usize| (4 * index + tap as u32).wrapping_sub(shift) < len;
        add_taps(&mut sums, [earlier, later], taps(index), is_wanted);
        if index >= last {
            return sums;
        }
        (earlier, index) = (later, index + 1);
    }
}

/// To multiply the taps that are not wanted as zeros would spread a NaN further than the filter reaches.
#[inline_all]
fn add_taps<const ROUNDS: usize>(
    sums: &mut [Quad; ROUNDS],
    samples: [[Quad; ROUNDS]; 2],
    taps: Quad,
    is_wanted: impl Fn(usize) -> bool,
) {
    let mut add = |tap: usize| {
        let sample = |round: usize, at: usize| samples[at / 4][round][at % 4];
        *sums = from_fn(|round| {
            from_fn(|i| fma(sample(round, 1 + tap + i), taps[tap], sums[round][i]))
        });
    };
    if is_wanted(0) & is_wanted(3) {
        return (0..4).for_each(add);
    }
    for tap in 0..4 {
        if is_wanted(tap) {
            add(tap);
        }
    }
}

/// The same quad. To cut its halves from one 64-bit word, or shift them into one, would take more instructions.
#[inline(always)]
fn in_words<T: Element>(mut quad: Quad<T>) -> Quad<T> {
    if size_of::<T>() == 2 {
        quad = bytemuck::cast(bytemuck::cast::<_, [u32; 2]>(quad).map(opaque));
    }
    quad
}
