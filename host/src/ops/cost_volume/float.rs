//! The element types.

use super::boxed::Boxed;
use super::kernels::{Backward, Forward, Kernels};
use super::layer::CostVolume;
use super::passes;
use crate::common::Result;
use crate::runtime::Stream;
use inbounds_kernels::{Element, bf16, f16};

/// The element types of the correlation layer: `f32`, `f64`, [`f16`](struct@f16) and [`bf16`]. The
/// last two are summed in `f32`.
pub trait Float: Element + Widening {}

/// The functions that need the kernel language's `Float`, whose methods must not come with ours.
pub trait Widening: Kernels {
    const BOXED_FORWARD: fn(&Boxed, &Stream, Forward<Self>) -> Result<()>;
    const BOXED_BACKWARD: fn(&Boxed, &Stream, Backward<Self>) -> Result<()>;
    const REPAIR_GRADIENTS: fn(&Stream, &CostVolume, Backward<Self>) -> Result<()>;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Float for $float {}

        impl Widening for $float {
            const BOXED_FORWARD: fn(&Boxed, &Stream, Forward<Self>) -> Result<()> = Boxed::forward;
            const BOXED_BACKWARD: fn(&Boxed, &Stream, Backward<Self>) -> Result<()> = Boxed::backward;
            const REPAIR_GRADIENTS: fn(&Stream, &CostVolume, Backward<Self>) -> Result<()> = passes::repair;
        }
    )*};
}

floats!(f32, f64, f16, bf16);
