//! The gradient of a filter: `sum over i of upstream[i] * signal[i + lag - pad]` for each lag.

use super::divisor::Divisor;
use crate::{Block, Input, Output, fma, kernel};

/// Lags of one block. A warp reads them in one coalesced access.
pub const LAGS: usize = 32;

/// Sums one segment of one row into `partials[row, segment, lag]`, so that the caller can add them up
/// in a fixed order. Terms outside the signal are left out.
#[kernel]
pub fn lag_products(
    block: &mut Block<LAGS>,
    signal: Input<f32, 2>,
    upstream: Input<f32, 2>,
    partials: Output<f32, 3>,
    pad: u64,
    segment_len: u64,
    groups: Divisor,
    segments: Divisor,
) {
    let mut row = block.index() as u32;
    let first_lag = groups.take_digit(&mut row) as usize * LAGS;
    let segment = segments.take_digit(&mut row);
    let (signal, upstream, partials) =
        (signal.at(row), upstream.at(row), partials.at(row).at(segment));
    let start = i64::from(segment) * segment_len as i64;
    block.phase(
        #[inline(always)]
        |thread| {
            let lag = first_lag + thread.index();
            let shift = lag as i64 - pad as i64;
            let end = (start + segment_len as i64).min(upstream.len() as i64);
            let (mut i, end) = (start.max(-shift), end.min(signal.len() as i64 - shift));
            let mut sum = 0.0;
            // Eight loads of each in flight.
            while i + 8 <= end {
                let (weights, samples) = (upstream.window(i, [8]), signal.window(i + shift, [8]));
                sum = (0..8).fold(sum, |sum, k| fma(weights.read(k), samples.read(k), sum));
                i += 8;
            }
            sum = (i..end).fold(sum, |sum, i| fma(upstream.read(i), signal.read(i + shift), sum));
            partials.write_clipped(thread, lag, sum);
        },
    );
}
