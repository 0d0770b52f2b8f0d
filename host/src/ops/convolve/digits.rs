//! The FFT method for half and integer types, by way of a type that has one.

use super::fft::{Spectrum, Workspace};
use super::fft_plan::FftPlan;
use super::rows::{Rows, distinct};
use super::sample::{DigitKernels, Filtered, Route};
use crate::launch::{Replaced, block_count};
use crate::ops::divisor;
use crate::{Result, Stream, View, ViewMut};
use inbounds_kernels::ops::convolve::digits::TILE;
use inbounds_kernels::ops::divisor::Divisor;

/// The bits of a digit, and the digits of a `T`.
///
/// With digits of `b` bits and a transform of `L` points, the norms of the inputs multiply to at most
/// `2^(2b) * L * sqrt(2)`. The error is below `25 * log2(L) * 2^-53` of that, and must be below a half.
pub(super) fn digits_of<T: Filtered>(plan: &FftPlan) -> (u32, u32) {
    let (width, bits) = (8 * size_of::<T>() as u32, (41 - plan.len.ilog2()) / 2);
    if T::ROUTE == Route::Exact { (bits, width.div_ceil(bits)) } else { (width, 1) }
}

fn tiling([groups, rows, len]: [usize; 3]) -> Result<(usize, [Divisor; 2])> {
    let tiles = len.div_ceil(TILE);
    Ok((block_count(&[groups, rows, tiles])?, [divisor(tiles)?, divisor(rows)?]))
}

/// Filters each of `launches`, which have the same sizes.
pub(super) fn filter_digits<T: DigitKernels>(
    stream: &Stream,
    launches: &[Rows<T>],
    plan: &FftPlan,
    spectrum: Option<Spectrum>,
) -> Result<()> {
    let (like, (bits, count)) = (&launches[0], digits_of::<T>(plan));
    let mut workspace = Workspace::<T::Digit>::new(stream, like, plan, spectrum)?;
    let room_for = |view: View<T, 3>| stream.unwritten::<T::Digit, 3>(distinct(view).shape());
    let (mut samples, mut taps, sums) =
        (room_for(like.signal)?, room_for(like.filter)?, room_for(like.output)?);
    let (blocks, counts) = tiling(sums.shape())?;
    for job in launches {
        for of_signal in 0..count {
            take_digit(stream, distinct(job.signal), of_signal * bits, bits, samples.view_mut())?;
            // Higher products lie wholly past the type's bits.
            for of_filter in 0..count - of_signal {
                take_digit(stream, distinct(job.filter), of_filter * bits, bits, taps.view_mut())?;
                let of_digits = Rows {
                    signal: job.for_each_row(samples.view()),
                    filter: job.for_each_row(taps.view()),
                    output: sums.view(),
                    is_whole: true,
                    task: job.task.map(|fill| fill.digit(of_signal * bits, bits)),
                };
                workspace.filter(&of_digits)?;
                if T::ROUTE != Route::Exact {
                    workspace.repair(&of_digits)?;
                }
                match (of_signal + of_filter) * bits {
                    0 => stream
                        .launch_as::<T::Add>(blocks, (&sums, Replaced(job.output()), 0, counts)),
                    shift => {
                        stream.launch_as::<T::Add>(blocks, (&sums, job.output(), shift, counts))
                    }
                }?;
            }
        }
    }
    Ok(())
}

fn take_digit<T: DigitKernels>(
    stream: &Stream,
    values: View<T, 3>,
    shift: u32,
    bits: u32,
    digits: ViewMut<T::Digit, 3>,
) -> Result<()> {
    let (blocks, counts) = tiling(values.shape())?;
    stream.launch_as::<T::Take>(blocks, (values, digits, shift, bits, counts))
}
