//! The lookup in a stored volume of shape (N, G, D, H, W), whose levels are averaged as they are read.

use super::{Sampling, blend, locate, power_of_half, take_digit};
use inbounds_kernels::prelude::*;

/// A thread takes one pixel.
pub const THREADS: usize = 128;
/// The disparities whose gradient one thread writes.
pub const RUN: usize = 16;

/// Takes the pixels off a block's `index`, and gives each thread's row and column. They may lie outside.
#[inline_all]
fn take_pixels(
    index: &mut u32,
    height: usize,
    width: usize,
) -> impl Fn(Thread) -> [u32; 2] + use<> {
    let first = take_digit(index, (height * width).div_ceil(THREADS) as u32) * THREADS as u32;
    move |thread| {
        let pixel = first + thread.index() as u32;
        [pixel / width as u32, pixel % width as u32]
    }
}

/// A block takes one level of one group.
#[kernel(for T in [f32, f64, f16, bf16])]
pub fn look_up_volume<T: Float>(
    block: &mut Block<THREADS>,
    volume: Input<T, 5>,
    disp: Input<T::Wide, 4>,
    out: Output<T::Wide, 4>,
    levels: u32,
    sampling: Sampling,
) {
    let ([_, groups, depth, height, width], mut item) = (volume.shape(), block.index() as u32);
    let level = levels - 1 - take_digit(&mut item, levels);
    let position = take_pixels(&mut item, height, width);
    let group = take_digit(&mut item, groups as u32) as usize;
    let (samples, weight) = (2 * sampling.radius as usize + 1, power_of_half::<T::Wide>(level));
    block.phase(|thread| {
        let pixel = position(thread);
        let (values, out) =
            (volume.at(item).at(group).line_or_empty(pixel), out.at(item).line_or_empty(pixel));
        let (centre, weights) =
            locate(disp.at(item).at(0).read_or_zero(pixel), level, sampling.slope == 0);
        let (first, mut before) = ((level as usize * groups + group) * samples, 0.0.into());
        // Five cells at a time, so that their loads are in flight together.
        for run in 0..(samples + 1).div_ceil(5) {
            let mut means = [T::Wide::from(0.0); 5];
            for offset in 0..1 << level {
                for k in 0..5 {
                    let cell = (centre - sampling.radius + (5 * run + k) as i32) as u32;
                    let index = if cell < (depth >> level) as u32 {
                        (cell << level) + offset
                    } else {
                        u32::MAX
                    };
                    means[k] = weight.mul_add(values.read_or_zero(index).widen(), means[k]);
                }
            }
            for k in 0..5 {
                if (1..=samples).contains(&(5 * run + k)) {
                    out.write_clipped(
                        thread,
                        first + 5 * run + k - 1,
                        blend(weights, before, means[k]),
                    );
                }
                before = means[k];
            }
        }
    });
}

/// A block takes a run of one group's disparities, on all levels. Only one pixel reads each, so no sum is shared.
/// If the gradient `is_added` to an earlier one, a run that no sample reads is left alone.
#[kernel(for T in [f32, f64, f16, bf16])]
pub fn gradient_of_volume<T: Float>(
    block: &mut Block<THREADS>,
    upstream: Input<T::Wide, 4>,
    disp: Input<T::Wide, 4>,
    gradient: InOut<T, 5>,
    levels: u32,
    radius: i32,
    is_added: bool,
) {
    let ([_, groups, depth, height, width], mut item) = (gradient.shape(), block.index() as u32);
    let start = take_digit(&mut item, depth.div_ceil(RUN) as u32) as i32 * RUN as i32;
    let position = take_pixels(&mut item, height, width);
    let group = take_digit(&mut item, groups as u32) as usize;
    let samples = 2 * radius + 1;
    block.phase(|thread| {
        let (pixel, mut sums) = (position(thread), [T::Wide::from(0.0); RUN]);
        let Some(coordinate) = disp.at(item).at(0).try_window(pixel, [1, 1]) else { return };
        let upstream = upstream.at(item).line_or_empty(pixel);
        let mut is_read = false;
        for level in 0..levels {
            let (centre, weights) = locate(coordinate.read([0, 0]), level, false);
            let (first, cells) = (centre - radius, (depth >> level) as i32);
            if (start + RUN as i32 - 1) >> level < first || start >> level > first + samples {
                continue;
            }
            is_read = true;
            let own = upstream
                .window((level as usize * groups + group) * samples as usize, [samples as usize]);
            for k in 0..RUN {
                let cell = (start + k as i32) >> level;
                let sample = if cell < cells { cell - first } else { -1 };
                let value = blend(weights, own.read_or_zero(sample), own.read_or_zero(sample - 1));
                sums[k] = value.mul_add(power_of_half(level), sums[k]);
            }
        }
        let line = gradient.at(item).at(group).line_or_empty(pixel);
        if is_added && !is_read {
            return;
        }
        if is_added {
            let earlier = |k: usize| line.read(thread, (start as usize + k).min(depth - 1)).widen();
            sums = core::array::from_fn(|k| sums[k] + earlier(k));
        }
        (0..RUN).for_each(|k| line.write_clipped(thread, start + k as i32, T::narrow(sums[k])));
    });
}

/// The gradient of one channel of any lookup's coordinates, from the results' `slopes` along it.
#[kernel(for R in [f32, f64])]
pub fn gradient_of_coordinate<R: Real>(
    block: &mut Block<THREADS>,
    upstream: Input<R, 4>,
    slopes: Input<R, 4>,
    gradient: Output<R, 4>,
) {
    let ([_, _, height, width], mut item) = (gradient.shape(), block.index() as u32);
    let position = take_pixels(&mut item, height, width);
    block.phase(|thread| {
        let pixel = position(thread);
        let (upstream, slopes) =
            (upstream.at(item).line_or_empty(pixel), slopes.at(item).line_or_empty(pixel));
        let sum = (0..slopes.len())
            .fold(0.0.into(), |sum, k| upstream.read(k).mul_add(slopes.read(k), sum));
        gradient.at(item).at(0).write_clipped(thread, pixel, sum);
    });
}
