//! The types that can be filtered, and the way of each to the FFT.

use super::cpu::patches::Patched;
use super::digits::filter_digits;
use super::fft::{Spectrum, filter_by_fft};
use super::fft_plan::FftPlan;
use super::rows::Launches;
use super::types::Filtered;
use crate::common::Result;
use inbounds_kernels::ops::convolve::number::Sum;
use inbounds_kernels::{Complex, Element, bf16, f16};

/// A type that can be filtered: a float, a complex `f32` or `f64`, or an integer of up to 64 bits.
///
/// The half types are summed in `f32`. Sums of integers are exact, and wrap.
pub trait Sample: Element + Sealed {}

/// `f32`, `f64`, or a complex number of either: what is resampled, or filtered along several axes.
pub trait FloatSample: Sample + Sealed<Bits = Self> + ByFft + Sum + Patched<Weight = Self> {}

impl FloatSample for f32 {}
impl FloatSample for f64 {}
impl FloatSample for Complex<f32> {}
impl FloatSample for Complex<f64> {}

pub trait Sealed {
    /// The type with the same bits whose kernels it uses.
    type Bits: ByFft;
}

pub trait ByFft: Filtered {
    const BY_FFT: fn(&Launches<Self>, &FftPlan, Option<Spectrum>) -> Result<()>;
}

macro_rules! samples {
    ($($by_fft:ident: $($bits:ty $(| $signed:ty)?),*;)*) => {$($(
        impl ByFft for $bits {
            const BY_FFT: fn(&Launches<Self>, &FftPlan, Option<Spectrum>) -> Result<()> = $by_fft;
        }
        samples!($bits => $bits);
        $(samples!($signed => $bits);)?
    )*)*};
    ($sample:ty => $bits:ty) => {
        impl Sample for $sample {}
        impl Sealed for $sample {
            type Bits = $bits;
        }
    };
}

samples! {
    filter_by_fft: f16, bf16, f32, f64, Complex<f32>, Complex<f64>;
    filter_digits: u8 | i8, u16 | i16, u32 | i32, u64 | i64;
}
