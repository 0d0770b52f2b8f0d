//! What the plans know of each type that has kernels.

use inbounds_kernels::ops::convolve::fft::segments::Transformed;
use inbounds_kernels::ops::convolve::number::Stored;
use inbounds_kernels::{Complex, bf16, f16};

/// How a type is summed and transformed.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Itself,
    /// In `f32`, and rounded at the end.
    Widened,
    /// In several digits, whose convolutions must round to their exact values.
    Exact,
}

pub trait Filtered: Stored {
    /// The time of a product, in those of `f32`.
    const PRODUCT_COST: f64;
    const ROUTE: Route;
    type Transformed: Transformed;
}

macro_rules! filtered {
    ($($stored:ty: $cost:literal, $route:ident $transformed:ty;)*) => {$(
        impl Filtered for $stored {
            const PRODUCT_COST: f64 = $cost;
            const ROUTE: Route = Route::$route;
            type Transformed = $transformed;
        }
    )*};
}

filtered! {
    f32: 1.0, Itself f32;
    f64: 2.0, Itself f64;
    Complex<f32>: 4.0, Itself Self;
    Complex<f64>: 8.0, Itself Self;
    f16: 1.0, Widened Self;
    bf16: 1.0, Widened Self;
    u8: 2.0, Exact f64;
    u16: 2.0, Exact f64;
    u32: 2.0, Exact f64;
    u64: 8.0, Exact f64;
}
