//! The kernels of each element type.

use super::plan::Plan;
use crate::launch::OrEmpty;
use crate::{Element, Result, Stream, View, ViewMut, bf16, f16};
use inbounds_kernels::ops::cost_volume::general;

/// The element types of the correlation layer: `f32`, `f64`, [`f16`](struct@f16) and [`bf16`]. The
/// last two are summed in `f32`.
pub trait Float: Element + Kernels {}

type Image<'a, T> = View<'a, T, 4>;
type Forward<'a, T> = (Image<'a, T>, Image<'a, T>, ViewMut<'a, T, 5>);
type Backward<'a, T> =
    (Image<'a, T>, Image<'a, T>, View<'a, T, 5>, OrEmpty<'a, T, 4>, OrEmpty<'a, T, 4>);

pub trait Kernels: Sized {
    fn forward(stream: &Stream, plan: Plan, arrays: Forward<Self>) -> Result<()>;
    fn backward(stream: &Stream, plan: Plan, arrays: Backward<Self>) -> Result<()>;
}

macro_rules! floats {
    ($($float:ty: $forward:ident, $backward:ident;)*) => {$(
        impl Float for $float {}
        impl Kernels for $float {
            fn forward(stream: &Stream, plan: Plan, (a, b, volume): Forward<Self>) -> Result<()> {
                stream.launch(general::$forward, plan.blocks, (a, b, volume, plan.layer, plan.split))
            }
            fn backward(stream: &Stream, plan: Plan, (a, b, g, x, y): Backward<Self>) -> Result<()> {
                stream.launch(general::$backward, plan.blocks, (a, b, g, x, y, plan.layer, plan.split))
            }
        }
    )*};
}

floats! {
    f32: volume_general_f32, gradients_general_f32;
    f64: volume_general_f64, gradients_general_f64;
    f16: volume_general_f16, gradients_general_f16;
    bf16: volume_general_bf16, gradients_general_bf16;
}
