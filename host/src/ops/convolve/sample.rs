//! The types that can be filtered, and the kernels of each.

use super::digits::filter_digits;
use super::fft::{Spectrum, filter_by_fft};
use super::fft_plan::FftPlan;
use super::rows::Rows;
use crate::{Complex, Element, Kernel, Result, Stream, bf16, f16};
use inbounds_kernels::ops::convolve::digits::{self, Digits};
use inbounds_kernels::ops::convolve::fft::repair::{self, Search};
use inbounds_kernels::ops::convolve::fft::segments::{Segments, Transformed};
use inbounds_kernels::ops::convolve::fft::{fused, passes};
use inbounds_kernels::ops::convolve::lanes::Tiling;
use inbounds_kernels::ops::convolve::number::{Real, Stored};
use inbounds_kernels::ops::convolve::signal::Extension;
use inbounds_kernels::ops::convolve::{general, parts, short};
use inbounds_kernels::ops::divisor::Divisor;

type In<T, const N: usize> = inbounds_kernels::Input<'static, T, N>;
type Out<T, const N: usize> = inbounds_kernels::Output<'static, T, N>;
type InOut<T, const N: usize> = inbounds_kernels::InOut<'static, T, N>;
type Mark = InOut<u64, 1>;
pub(super) type Point<T> = Complex<<T as Transformed>::Real>;

/// A type that can be filtered: a float, a complex `f32` or `f64`, or an integer of up to 64 bits.
///
/// The half types are summed in `f32`. Sums of integers are exact, and wrap.
pub trait Sample: Element + Sealed {}

pub trait Sealed {
    /// The type with the same bits whose kernels it uses.
    type Bits: Filtered;
}

macro_rules! samples {
    ($($sample:ty: $bits:ty),*) => {$(
        impl Sample for $sample {}
        impl Sealed for $sample {
            type Bits = $bits;
        }
    )*};
}

samples!(f16: f16, bf16: bf16, f32: f32, f64: f64, Complex<f32>: Complex<f32>, Complex<f64>: Complex<f64>);
samples!(u8: u8, u16: u16, u32: u32, u64: u64, i8: u8, i16: u16, i32: u32, i64: u64);

/// How a type reaches the one in which it is transformed.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Itself,
    Widened,
    /// In several digits, whose convolutions must round to their exact values.
    Exact,
}

#[rustfmt::skip]
pub trait Filtered: Stored {
    /// The time of a product, in those of `f32`.
    const PRODUCT_COST: f64;
    const ROUTE: Route;
    type Transformed: FftKernels;
    type General: Kernel<Params = (
        In<Self, 3>, In<Self, 3>, Out<Self, 3>, Out<Self::Sum, 4>, Extension, Self, Tiling,
    )>;
    type Short: Kernel<Params = (In<Self, 3>, In<Self, 3>, Out<Self, 3>, Extension, Self, Tiling)>;
    type AddParts: Kernel<Params = (In<Self::Sum, 4>, Out<Self, 3>, u32, Divisor, Divisor)>;

    /// Filters each of `launches`, which have the same sizes.
    fn by_fft(
        stream: &Stream, launches: &[Rows<Self>], plan: &FftPlan, spectrum: Option<Spectrum>,
    ) -> Result<()>;
}

#[rustfmt::skip]
pub trait FftKernels: Transformed<Real: PointKernels> {
    type Spectrum: Kernel<Params = (In<Self, 3>, Out<Point<Self>, 3>, Mark, Divisor)>;
    type Fused: Kernel<Params = (
        In<Self, 3>, In<Point<Self>, 3>, Out<Self, 3>, Mark, Extension, Self, Segments,
    )>;
    type Spread: Kernel<Params = (
        In<Self, 3>, Out<Point<Self>, 2>, Mark, Extension, Self, Segments, Divisor,
    )>;
    type Gather: Kernel<Params = (In<Point<Self>, 2>, Out<Self, 3>, Mark, Segments, Divisor)>;
    type FindOutliers: Kernel<Params = (
        In<Self, 3>, In<Self, 3>, In<u64, 1>, In<u64, 1>, Out<u32, 3>, Out<u32, 3>,
        Extension, Self, Search,
    )>;
    type Repair: Kernel<Params = (
        In<Self, 3>, In<Self, 3>, In<u64, 1>, In<u64, 1>, In<u32, 3>, In<u32, 3>, InOut<Self, 3>,
        Extension, Self, Search,
    )>;
}

#[rustfmt::skip]
pub trait PointKernels: Real {
    type ForwardPass: Kernel<Params = (InOut<Complex<Self>, 1>, u32)>;
    type InversePass: Kernel<Params = (InOut<Complex<Self>, 1>, u32)>;
    type FinishSpectrum: Kernel<Params = (InOut<Complex<Self>, 1>, u32, Self)>;
    type FilterRuns: Kernel<Params = (
        InOut<Complex<Self>, 2>, In<Complex<Self>, 3>, u32, Segments, Divisor,
    )>;
}

pub trait DigitKernels: Filtered + Digits<Digit: FftKernels> {
    type Take: Kernel<Params = (In<Self, 3>, Out<Self::Digit, 3>, u32, u32, [Divisor; 2])>;
    type Add: Kernel<Params = (In<Self::Digit, 3>, InOut<Self, 3>, u32, [Divisor; 2])>;
}

macro_rules! filtered {
    ($($stored:ty: $cost:literal, $route:ident $transformed:ty, $by_fft:ident, $short:ident, $general:ident, $parts:ident;)*) => {$(
        impl Filtered for $stored {
            const PRODUCT_COST: f64 = $cost;
            const ROUTE: Route = Route::$route;
            type Transformed = $transformed;
            type Short = short::$short;
            type General = general::$general;
            type AddParts = parts::$parts;

            fn by_fft(
                stream: &Stream,
                launches: &[Rows<Self>],
                plan: &FftPlan,
                spectrum: Option<Spectrum>,
            ) -> Result<()> {
                $by_fft(stream, launches, plan, spectrum)
            }
        }
    )*};
}

filtered! {
    f32: 1.0, Itself f32, filter_by_fft, short_f32, general_f32, add_parts_f32;
    f64: 2.0, Itself f64, filter_by_fft, short_f64, general_f64, add_parts_f64;
    Complex<f32>: 4.0, Itself Self, filter_by_fft, short_c32, general_c32, add_parts_c32;
    Complex<f64>: 8.0, Itself Self, filter_by_fft, short_c64, general_c64, add_parts_c64;
    f16: 1.0, Widened f32, filter_digits, short_f16, general_f16, add_parts_f16;
    bf16: 1.0, Widened f32, filter_digits, short_bf16, general_bf16, add_parts_bf16;
    u8: 2.0, Exact f64, filter_digits, short_u8, general_u8, add_parts_u8;
    u16: 2.0, Exact f64, filter_digits, short_u16, general_u16, add_parts_u16;
    u32: 2.0, Exact f64, filter_digits, short_u32, general_u32, add_parts_u32;
    u64: 8.0, Exact f64, filter_digits, short_u64, general_u64, add_parts_u64;
}

/// Names the kernels of `$family` for each type.
macro_rules! kernels {
    ($family:ident; $($element:ty { $($role:ident: $kernel:ty),* })*) => {$(
        impl $family for $element {
            $(type $role = $kernel;)*
        }
    )*};
}

kernels! {
    FftKernels;
    f32 {
        Spectrum: fused::spectrum_f32, Fused: fused::fused_f32,
        Spread: passes::spread_f32, Gather: passes::gather_f32,
        FindOutliers: repair::find_outliers_f32, Repair: repair::repair_f32
    }
    f64 {
        Spectrum: fused::spectrum_f64, Fused: fused::fused_f64,
        Spread: passes::spread_f64, Gather: passes::gather_f64,
        FindOutliers: repair::find_outliers_f64, Repair: repair::repair_f64
    }
    Complex<f32> {
        Spectrum: fused::spectrum_c32, Fused: fused::fused_c32,
        Spread: passes::spread_c32, Gather: passes::gather_c32,
        FindOutliers: repair::find_outliers_c32, Repair: repair::repair_c32
    }
    Complex<f64> {
        Spectrum: fused::spectrum_c64, Fused: fused::fused_c64,
        Spread: passes::spread_c64, Gather: passes::gather_c64,
        FindOutliers: repair::find_outliers_c64, Repair: repair::repair_c64
    }
}

kernels! {
    PointKernels;
    f32 {
        ForwardPass: passes::forward_pass_f32, InversePass: passes::inverse_pass_f32,
        FinishSpectrum: passes::finish_spectrum_f32, FilterRuns: passes::filter_runs_f32
    }
    f64 {
        ForwardPass: passes::forward_pass_f64, InversePass: passes::inverse_pass_f64,
        FinishSpectrum: passes::finish_spectrum_f64, FilterRuns: passes::filter_runs_f64
    }
}

kernels! {
    DigitKernels;
    f16 { Take: digits::take_digit_f16, Add: digits::add_digit_f16 }
    bf16 { Take: digits::take_digit_bf16, Add: digits::add_digit_bf16 }
    u8 { Take: digits::take_digit_u8, Add: digits::add_digit_u8 }
    u16 { Take: digits::take_digit_u16, Add: digits::add_digit_u16 }
    u32 { Take: digits::take_digit_u32, Add: digits::add_digit_u32 }
    u64 { Take: digits::take_digit_u64, Add: digits::add_digit_u64 }
}
