//! The kernels of each element type.

use super::plan::{Family, Pass, Plan, Variant};
use crate::launch::OrEmpty;
use crate::{Element, Result, Stream, View, ViewMut, bf16, f16};
use inbounds_kernels::ops::cost_volume::tiling::Footprint;
use inbounds_kernels::ops::cost_volume::{
    backward, backward_half, forward, forward_half, forward_small, general,
};

/// The element types of the correlation layer: `f32`, `f64`, [`f16`](struct@f16) and [`bf16`]. The
/// last two are summed in `f32`.
pub trait Float: Element + Kernels {}

type Image<'a, T> = View<'a, T, 4>;
type Forward<'a, T> = (Image<'a, T>, Image<'a, T>, ViewMut<'a, T, 5>);
type Backward<'a, T> =
    (Image<'a, T>, Image<'a, T>, View<'a, T, 5>, OrEmpty<'a, T, 4>, OrEmpty<'a, T, 4>);

pub trait Kernels: Sized {
    /// Whether the tiled kernels need compute capability 8.0.
    const NEEDS_SM_80: bool;

    /// That of the tiled kernel, if this type has one.
    fn footprint(pass: Pass, family: Family) -> Option<Footprint>;
    fn forward(stream: &Stream, plan: &Plan, arrays: Forward<Self>) -> Result<()>;
    fn backward(stream: &Stream, plan: &Plan, arrays: Backward<Self>) -> Result<()>;
}

macro_rules! launch {
    ($stream:ident, $plan:ident, $arrays:tt, $general:ident, $($family:ident $kernel:path),*) => {
        match $plan.variant {
            Variant::General(split) => launch!($stream, $plan, $arrays, general::$general; split),
            $(Variant::Tiled(Family::$family, tiling) => launch!($stream, $plan, $arrays, $kernel; tiling),)*
            #[allow(unreachable_patterns)]
            Variant::Tiled(..) => unreachable!("a plan names only a kernel that has a footprint"),
        }
    };
    ($stream:ident, $plan:ident, ($($array:ident),*), $kernel:path; $last:ident) => {
        $stream.launch($kernel, $plan.blocks, ($($array,)* $plan.layer, $last))
    };
}

macro_rules! floats {
    ($($float:ty, needs_sm_80: $needs:literal {
        $volume:ident: $($family:ident $kernel:path, $footprint:expr;)* =>
        $gradients:ident: $($back_family:ident $back_kernel:path, $back_footprint:expr;)*
    })*) => {$(
        impl Float for $float {}

        impl Kernels for $float {
            const NEEDS_SM_80: bool = $needs;

            fn footprint(pass: Pass, family: Family) -> Option<Footprint> {
                match (pass, family) {
                    $((Pass::Forward, Family::$family) => Some($footprint),)*
                    $((Pass::Backward, Family::$back_family) => Some($back_footprint),)*
                    #[allow(unreachable_patterns)]
                    _ => None,
                }
            }

            fn forward(stream: &Stream, plan: &Plan, (a, b, volume): Forward<Self>) -> Result<()> {
                launch!(stream, plan, (a, b, volume), $volume, $($family $kernel),*)
            }

            fn backward(stream: &Stream, plan: &Plan, arrays: Backward<Self>) -> Result<()> {
                let (a, b, upstream, of_a, of_b) = arrays;
                launch!(stream, plan, (a, b, upstream, of_a, of_b), $gradients, $($back_family $back_kernel),*)
            }
        }
    )*};
}

floats! {
    f32, needs_sm_80: false {
        volume_general_f32:
            Dense forward::volume_dense_f32, forward::DENSE.footprint;
            Small forward_small::volume_small_f32, forward_small::FOOTPRINT;
            Sparse forward::volume_sparse_f32, forward::SPARSE.footprint;
            Row forward::volume_row_f32, forward::ROW.footprint;
        => gradients_general_f32:
            Dense backward::gradients_dense_f32, backward::DENSE.footprint;
            Small backward::gradients_small_f32, backward::SMALL.footprint;
            Narrow backward::gradients_narrow_f32, backward::NARROW.footprint;
            Sparse backward::gradients_sparse_f32, backward::SPARSE.footprint;
            Row backward::gradients_row_f32, backward::ROW.footprint;
    }
    f16, needs_sm_80: false {
        volume_general_f16:
            Dense forward_half::volume_dense_f16, forward_half::DENSE.footprint;
            Small forward_small::volume_small_f16, forward_small::FOOTPRINT;
            Sparse forward_half::volume_sparse_f16, forward_half::SPARSE.footprint;
            Row forward_half::volume_row_f16, forward_half::ROW.footprint;
        => gradients_general_f16:
            Dense backward_half::gradients_dense_f16, backward_half::DENSE.footprint;
            Small backward_half::gradients_small_f16, backward_half::SMALL.footprint;
            Narrow backward_half::gradients_narrow_f16, backward_half::NARROW.footprint;
            Sparse backward_half::gradients_sparse_f16, backward_half::SPARSE.footprint;
            Row backward_half::gradients_row_f16, backward_half::ROW.footprint;
    }
    bf16, needs_sm_80: true {
        volume_general_bf16:
            Dense forward_half::volume_dense_bf16, forward_half::DENSE.footprint;
            Small forward_small::volume_small_bf16, forward_small::FOOTPRINT;
            Sparse forward_half::volume_sparse_bf16, forward_half::SPARSE.footprint;
            Row forward_half::volume_row_bf16, forward_half::ROW.footprint;
        => gradients_general_bf16:
            Dense backward_half::gradients_dense_bf16, backward_half::DENSE.footprint;
            Small backward_half::gradients_small_bf16, backward_half::SMALL.footprint;
            Narrow backward_half::gradients_narrow_bf16, backward_half::NARROW.footprint;
            Sparse backward_half::gradients_sparse_bf16, backward_half::SPARSE.footprint;
            Row backward_half::gradients_row_bf16, backward_half::ROW.footprint;
    }
    f64, needs_sm_80: false {
        volume_general_f64: => gradients_general_f64:
    }
}
