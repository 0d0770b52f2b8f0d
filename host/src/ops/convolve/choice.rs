//! Chooses the method, and the length of the transform, by an estimate of each one's time.

use super::cpu;
use super::digits::digits_of;
use super::direct_plan::DirectPlan;
use super::fft_plan::{FftPlan, HOP_MULTIPLE, MAX_LOG2_LEN, block_len};
use super::rows::Sizes;
use super::task::Method;
use super::types::{Filtered, Route};
use crate::common::{Error, Result};
use inbounds_kernels::ops::convolve::fft::segments::Point;

/// Times in microseconds, fitted to the benchmark's sweep with each method forced.
pub(super) struct Rates {
    /// Whether the device runs the kernels in [`cpu`].
    pub is_cpu: bool,
    launch: f64,
    /// To read or write one byte.
    byte: f64,
    /// Of `f32`, in the contiguous kernel or the CPU's own, and in the general one.
    products: [f64; 2],
    /// What an output costs beside its taps, in products.
    extra_taps: [f64; 2],
    /// How many times slower a block is by itself than its share of a full device.
    lone_block: f64,
    /// To transform a block's points and back, in `f32` and in `f64`.
    transforms: [f64; 2],
    /// To read and write the bytes of a block's points in a pass.
    pass: f64,
    /// What the FFT adds for a sample or an output that has a sector to itself.
    strided: f64,
    /// The same for an output of the direct method.
    pub scattered: f64,
}

/// Between those of an H100 and an H200.
const GPU: Rates = Rates {
    is_cpu: false,
    launch: 3.5,
    byte: 1.0 / 3.5e6,
    products: [1.0 / 29e6, 1.0 / 22e6],
    extra_taps: [42.0, 40.0],
    lone_block: 200.0,
    transforms: [0.024, 0.022],
    pass: 0.02,
    strided: 8e-6,
    scattered: 2e-5,
};

/// On one core with AVX2.
const CPU: Rates = Rates {
    is_cpu: true,
    launch: 10.0,
    byte: 1.0 / 1e4,
    products: [1.0 / 16e3, 1.0 / 3e3],
    extra_taps: [20.0, 50.0],
    lone_block: 1.0,
    transforms: [44.0, 38.0],
    pass: 10.0,
    strided: 1e-3,
    scattered: 2e-2,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Choice {
    Direct(DirectPlan),
    Fft(FftPlan),
}

impl Rates {
    pub fn of(is_gpu: bool) -> &'static Self {
        if is_gpu { &GPU } else { &CPU }
    }

    /// The fastest plan that `method` allows, and its time.
    pub fn choose<T: Filtered>(
        &self,
        sizes: &Sizes,
        has_boundary: bool,
        method: Method,
    ) -> Result<(Choice, f64)> {
        let direct = DirectPlan::new::<T>(sizes, has_boundary);
        let direct = direct.map(|plan| (Choice::Direct(plan), self.direct::<T>(sizes, &plan)));
        // Spares a small call the search.
        let is_quick = |time: f64| time < 5.0 * self.launch;
        // The bound on the errors of integers' digits is that of a plain transform.
        let may_fold = T::ROUTE != Route::Exact;
        match (method, direct) {
            (Method::Direct, direct) => direct,
            (Method::Auto, Ok(direct)) if is_quick(direct.1) => Ok(direct),
            (method, direct) => match (self.best_fft::<T>(sizes, may_fold), direct) {
                (Ok((_, time)), Ok(direct)) if method == Method::Auto && direct.1 <= time => {
                    Ok(direct)
                }
                (Err(_), Ok(direct)) if method == Method::Auto && sizes.outputs < HOP_MULTIPLE => {
                    Ok(direct)
                }
                (fft, _) => fft.map(|(plan, time)| (Choice::Fft(plan), time)),
            },
        }
    }

    pub fn best_fft<T: Filtered>(&self, sizes: &Sizes, may_fold: bool) -> Result<(FftPlan, f64)> {
        let shortest = sizes.taps.max(block_len::<T::Transformed>()).next_power_of_two().ilog2();
        // Beyond this, the overlap that is saved is less than a hundredth.
        let lens = (shortest - 1..=MAX_LOG2_LEN.min(shortest + 7)).map(|log2| 1 << log2);
        let plans = lens.filter_map(|len| FftPlan::new::<T::Transformed>(sizes, len, may_fold));
        let timed = plans.map(|plan| (plan, self.fft::<T>(sizes, &plan, sizes.filter_count())));
        timed.min_by(|one, other| one.1.total_cmp(&other.1)).ok_or_else(|| {
            let most_taps = (1 << MAX_LOG2_LEN) + 1 - HOP_MULTIPLE as u64;
            let (what, limit) = match sizes.taps {
                taps if taps as u64 > most_taps => (format!("an FFT with {taps} taps"), most_taps),
                _ => {
                    let outputs = output_count(sizes);
                    (format!("the number of transforms for {outputs} outputs"), i32::MAX as u64)
                }
            };
            Error::TooLarge { what, limit }
        })
    }

    /// Of a launch of `blocks` that each take as long as so many `products`, and that moves `bytes`.
    pub fn launch(&self, blocks: usize, products: f64, bytes: f64) -> f64 {
        let work = products * self.products[1] * self.lone_block.max(blocks as f64);
        self.launch + work.max(bytes * self.byte)
    }

    /// Of all the launches of a call, by the kernel for scattered rows.
    pub fn one_by_one(&self, sizes: &Sizes) -> f64 {
        let products = sizes.repeats as f64 * output_count(sizes) * (45 + 16 * sizes.taps) as f64;
        self.launch + products * self.products[1]
    }

    /// Of the CPU's own kernels, where each output has so many `products`, and `copies` into a buffer.
    pub fn in_buffers(&self, outputs: f64, products: f64, copies: f64) -> f64 {
        self.launch + outputs * (products + copies * self.extra_taps[0]) * self.products[0]
    }

    fn direct<T: Filtered>(&self, sizes: &Sizes, plan: &DirectPlan) -> f64 {
        if self.is_cpu {
            let products = sizes.taps as f64 * T::PRODUCT_COST;
            return self.in_buffers(cpu::computed_outputs::<T>(sizes), products, 1.0);
        }
        let kernel = usize::from(plan.is_general());
        let taps = plan.part_len as f64 * T::PRODUCT_COST + self.extra_taps[kernel];
        let block = plan.tile() as f64 * taps * self.products[kernel];
        let launches = if plan.parts > 1 { 2.0 } else { 1.0 };
        let memory = 2.0 * self.byte * output_count(sizes) * size_of::<T>() as f64;
        launches * self.launch + memory.max(block * self.lone_block.max(plan.blocks as f64))
    }

    /// With the spectra of `filters` filters still to be made.
    pub fn fft<T: Filtered>(&self, sizes: &Sizes, plan: &FftPlan, filters: usize) -> f64 {
        let is_wide = size_of::<Point<T::Transformed>>() == 16;
        let (blocks, passes) =
            ((plan.len / block_len::<T::Transformed>()) as f64, f64::from(plan.passes));
        let block = self.transforms[usize::from(is_wide)] + 2.0 * passes * self.pass;
        let is_emulated = self.is_cpu && plan.len > cpu::MAX_TRANSFORM;
        let block = if is_emulated { 5.0 * block } else { block };
        // A spectrum is half of a transform and its inverse.
        let work = blocks * block * (plan.transforms as f64 + 0.5 * filters as f64);
        let batches = plan.transforms.div_ceil(plan.batch) as f64;
        let of_spectrum = if filters > 0 { passes + 2.0 } else { 0.0 };
        let launches = 3.0 + of_spectrum + batches * (2.0 * passes + 1.0);
        let one = work + launches * self.launch;

        let sectors =
            sizes.steps.map(|step| (step.saturating_sub(1) * size_of::<T>()).min(32) as f64 / 32.0);
        let strided = self.strided * (sectors[0] + sectors[1]) * output_count(sizes);
        if T::ROUTE != Route::Exact {
            return one + strided;
        }
        let (digits, bytes) =
            (f64::from(digits_of::<T>(plan).1), size_of::<T>() + size_of::<T::Transformed>());
        let conversions = 3.0 * self.launch + 2.0 * self.byte * output_count(sizes) * bytes as f64;
        digits * (digits + 1.0) / 2.0 * (one + strided + conversions)
    }
}

fn output_count(sizes: &Sizes) -> f64 {
    (sizes.groups * sizes.rows * sizes.outputs) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use inbounds_kernels::{Complex, f16};

    fn choose<T: Filtered>(rates: &Rates, outputs: usize, taps: usize) -> (Choice, f64) {
        rates.choose::<T>(&Sizes::line(outputs, taps), false, Method::Auto).unwrap()
    }

    #[test]
    fn short_filters_and_few_lags_are_direct() {
        for rates in [&GPU, &CPU] {
            assert!(matches!(choose::<f32>(rates, 1 << 26, 16).0, Choice::Direct(_)));
            assert!(matches!(choose::<f32>(rates, 21, 1 << 24).0, Choice::Direct(_)));
        }
        assert!(matches!(choose::<f32>(&GPU, 1 << 18, 100).0, Choice::Direct(_)));
    }

    #[test]
    fn no_long_filter_takes_quadratic_time() {
        fn check<T: Filtered>() {
            for (rates, log2) in
                [&GPU, &CPU].into_iter().flat_map(|r| (16..=30).map(move |n| (r, n)))
            {
                assert!(
                    matches!(choose::<T>(rates, 2 << log2.max(20), 1 << log2).0, Choice::Fft(_)),
                    "{log2}"
                );
            }
        }
        check::<f32>();
        check::<Complex<f64>>();
        check::<f16>();
        check::<u64>();
    }

    #[test]
    fn a_real_segment_is_folded_into_half_as_many_points() {
        let len_of = |(choice, _)| if let Choice::Fft(plan) = choice { plan.len } else { 0 };
        assert_eq!(len_of(choose::<f32>(&GPU, 1 << 24, 1 << 24)), 1 << 24);
        assert_eq!(len_of(choose::<Complex<f32>>(&GPU, 1 << 24, 1 << 24)), 1 << 25);
    }

    #[test]
    fn a_whole_row_needs_its_padding_only_once() {
        let full = Sizes {
            padding: (1 << 20) - 1,
            signals: [1, 1, 1 << 20],
            ..Sizes::line((2 << 20) - 1, 1 << 20)
        };
        let (plan, _) = GPU.best_fft::<f32>(&full, true).unwrap();
        assert_eq!((plan.len, plan.transforms), (1 << 20, 1));
    }

    #[test]
    fn a_filter_past_the_limit_is_refused() {
        let plan = GPU.choose::<f32>(&Sizes::line(1 << 32, 1 << 31), false, Method::Auto);
        assert!(matches!(plan, Err(Error::TooLarge { .. })));
    }
}
