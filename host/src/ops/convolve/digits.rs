//! The FFT method for integers, by way of their digits.

use super::fft::{Spectrum, Workspace};
use super::fft_plan::FftPlan;
use super::rows::{Launches, Rows, Sizes, distinct};
use super::types::{Filtered, Route};
use crate::array::{Replaced, View, ViewMut};
use crate::common::{Result, block_count};
use crate::ops::shared::{bytes_of, divisor};
use crate::runtime::Stream;
use inbounds_kernels::ops::convolve::digits::{Digits, TILE, add_digit, take_digit};
use inbounds_kernels::tuning::Divisor;

/// The bits of a digit, and the digits of a `T`.
///
/// With digits of `b` bits and a transform of `L` points, the norms of the inputs multiply to at most
/// `2^(2b) * L * sqrt(2)`. The error is below `25 * log2(L) * 2^-53` of that, and must be below a half.
pub(super) fn digits_of<T: Filtered>(plan: &FftPlan) -> (u32, u32) {
    let (width, bits) = (8 * size_of::<T>() as u32, (41 - plan.len.ilog2()) / 2);
    (bits, width.div_ceil(bits))
}

fn tiling([groups, rows, len]: [usize; 3]) -> Result<(usize, [Divisor; 2])> {
    let tiles = len.div_ceil(TILE);
    Ok((block_count(&[groups, rows, tiles])?, [divisor(tiles)?, divisor(rows)?]))
}

/// Those of one digit of the signal, of the filter and of the output.
fn digit_shapes(sizes: &Sizes) -> [[usize; 3]; 3] {
    let [groups, rows] = sizes.filters;
    [sizes.signals, [groups, rows, sizes.taps], [sizes.groups, sizes.rows, sizes.outputs]]
}

/// Of the arrays that a type needs beside the FFT's own.
pub(super) fn digit_bytes<T: Filtered>(sizes: &Sizes) -> [usize; 3] {
    let bytes = digit_shapes(sizes).map(|shape| bytes_of::<T::Transformed>(&shape));
    if T::ROUTE == Route::Exact { bytes } else { [0; 3] }
}

pub(super) fn filter_digits<T: Filtered + Digits>(
    launches: &Launches<T>,
    plan: &FftPlan,
    spectrum: Option<Spectrum>,
) -> Result<()> {
    let (Launches { stream, sizes, .. }, (bits, count)) = (launches, digits_of::<T>(plan));
    let mut workspace = Workspace::<f64>::new(launches, plan, spectrum)?;
    let [samples, taps, sums] = digit_shapes(sizes).map(|shape| stream.unwritten::<f64, 3>(shape));
    let (mut samples, mut taps, sums) = (samples?, taps?, sums?);
    let (blocks, counts) = tiling(sums.shape())?;
    for job in launches.iter() {
        for of_signal in 0..count {
            cut(stream, job.signal, of_signal * bits, bits, samples.view_mut())?;
            // Higher products lie wholly past the type's bits.
            for of_filter in 0..count - of_signal {
                cut(stream, job.filter, of_filter * bits, bits, taps.view_mut())?;
                let of_digits = Rows {
                    signal: job.for_each_row(samples.view()),
                    filter: job.for_each_row(taps.view()),
                    output: sums.view(),
                    is_whole: true,
                    task: job.task.map(|fill| fill.digit(of_signal * bits, bits)),
                };
                workspace.filter(&of_digits)?;
                match (of_signal + of_filter) * bits {
                    0 => stream.launch(
                        add_digit::<T>,
                        blocks,
                        (&sums, Replaced(job.output()), 0, counts),
                    ),
                    shift => {
                        stream.launch(add_digit::<T>, blocks, (&sums, job.output(), shift, counts))
                    }
                }?;
            }
        }
    }
    Ok(())
}

fn cut<T: Digits>(
    stream: &Stream,
    values: View<T, 3>,
    shift: u32,
    bits: u32,
    digits: ViewMut<f64, 3>,
) -> Result<()> {
    let values = values.with_layout(distinct(values.layout));
    let (blocks, counts) = tiling(values.shape())?;
    stream.launch(take_digit::<T>, blocks, (values, digits, shift, bits, counts))
}
