//! The kernels of each element type.

use super::layer::CostVolume;
use super::plan::{Pass, Plan, Problem, Variant};
use crate::array::{Layout, OrEmpty, View, ViewMut};
use crate::common::{Device, Result};
use crate::runtime::Stream;
use inbounds_kernels::ops::cost_volume::backward::{self, gradients_f32};
use inbounds_kernels::ops::cost_volume::backward_half::{self, gradients_half};
use inbounds_kernels::ops::cost_volume::columns::{gradients_f64, volume_f64};
use inbounds_kernels::ops::cost_volume::forward::{self, volume_f32};
use inbounds_kernels::ops::cost_volume::forward_half::{self, volume_half};
use inbounds_kernels::ops::cost_volume::forward_small::{self, volume_small};
use inbounds_kernels::ops::cost_volume::general::{gradients_general, volume_general};
use inbounds_kernels::ops::cost_volume::thin::{gradients_thin, volume_thin};
use inbounds_kernels::ops::cost_volume::tiling::Footprint;
use inbounds_kernels::ops::cost_volume::{DENSE, Family, NARROW, ROW, SMALL, SPARSE};
use inbounds_kernels::{Element, bf16, f16};

type Image<'a, T> = View<'a, T, 4>;
pub type Forward<'a, T> = (Image<'a, T>, Image<'a, T>, ViewMut<'a, T, 5>);
pub type Backward<'a, 'b, T> =
    ([Image<'a, T>; 2], View<'a, T, 5>, &'a mut [Option<ViewMut<'b, T, 4>>; 2]);
type OfKernel<'a, T> =
    (Image<'a, T>, Image<'a, T>, View<'a, T, 5>, OrEmpty<'a, T, 4>, OrEmpty<'a, T, 4>);

pub trait Kernels: Element {
    /// Whether the tiled kernels need compute capability 8.0.
    const NEEDS_SM_80: bool;

    /// That of the tiled kernel, if this type has one.
    fn footprint(pass: Pass, family: Family) -> Option<Footprint>;
    fn forward(stream: &Stream, plan: &Plan, arrays: Forward<Self>) -> Result<()>;
    fn backward(stream: &Stream, plan: &Plan, arrays: OfKernel<Self>) -> Result<()>;
}

/// `tiled` is the modules and the names of the type's tiled kernels, with the type where they take one.
macro_rules! floats {
    ($($float:ty, needs_sm_80: $needs:literal $(,
        tiled: $forward:ident::$volume:ident, $backward:ident::$gradients:ident<$($half:ty)?>)?
        $(=> columns: $by_columns:ident, $gradients_by_columns:ident)?;)*) => {$(
        impl Kernels for $float {
            const NEEDS_SM_80: bool = $needs;

            #[allow(unreachable_patterns, reason = "only f64 has no tiled kernels")]
            fn footprint(pass: Pass, family: Family) -> Option<Footprint> {
                match (pass, family) {
                    $(
                        (Pass::Forward, SMALL) => Some(forward_small::FOOTPRINT),
                        (Pass::Forward, _) => Some($forward::design(family).footprint),
                        (Pass::Backward, _) => Some($backward::design(family).footprint),
                    )?
                    _ => None,
                }
            }

            fn forward(stream: &Stream, plan: &Plan, (a, b, volume): Forward<Self>) -> Result<()> {
                let (blocks, layer) = (plan.blocks, plan.layer);
                match plan.variant {
                    Variant::General(split) => stream.launch(volume_general, blocks, (a, b, volume, layer, split)),
                    $(Variant::Tiled(family, tiling) => {
                        let arguments = (a, b, volume, layer, tiling);
                        match family {
                            DENSE => stream.launch($volume::<$($half,)? DENSE>, blocks, arguments),
                            SPARSE => stream.launch($volume::<$($half,)? SPARSE>, blocks, arguments),
                            ROW => stream.launch($volume::<$($half,)? ROW>, blocks, arguments),
                            _ => stream.launch(volume_small, blocks, arguments),
                        }
                    }
                    Variant::Thin(sizes) => stream.launch(volume_thin, blocks, (a, b, volume, layer, sizes)),)?
                    $(Variant::Columns(own) => stream.launch($by_columns, blocks, (a, b, volume, layer, own)),)?
                    _ => unreachable!("a plan names only a kernel of its type"),
                }
            }

            fn backward(stream: &Stream, plan: &Plan, arrays: OfKernel<Self>) -> Result<()> {
                let ((a, b, upstream, of_a, of_b), blocks, layer) = (arrays, plan.blocks, plan.layer);
                match plan.variant {
                    Variant::General(split) => {
                        stream.launch(gradients_general, blocks, (a, b, upstream, of_a, of_b, layer, split))
                    }
                    $(Variant::Tiled(family, tiling) => {
                        let arguments = (a, b, upstream, of_a, of_b, layer, tiling);
                        match family {
                            DENSE => stream.launch($gradients::<$($half,)? DENSE>, blocks, arguments),
                            SMALL => stream.launch($gradients::<$($half,)? SMALL>, blocks, arguments),
                            NARROW => stream.launch($gradients::<$($half,)? NARROW>, blocks, arguments),
                            SPARSE => stream.launch($gradients::<$($half,)? SPARSE>, blocks, arguments),
                            _ => stream.launch($gradients::<$($half,)? ROW>, blocks, arguments),
                        }
                    }
                    Variant::Thin(sizes) => {
                        stream.launch(gradients_thin, blocks, (a, b, upstream, of_a, of_b, layer, sizes))
                    })?
                    $(Variant::Columns(own) => {
                        stream.launch($gradients_by_columns, blocks, (a, b, upstream, of_a, of_b, layer, own))
                    })?
                    _ => unreachable!("a plan names only a kernel of its type"),
                }
            }
        }
    )*};
}

floats! {
    f32, needs_sm_80: false, tiled: forward::volume_f32, backward::gradients_f32<>;
    f16, needs_sm_80: false, tiled: forward_half::volume_half, backward_half::gradients_half<f16>;
    bf16, needs_sm_80: true, tiled: forward_half::volume_half, backward_half::gradients_half<bf16>;
    f64, needs_sm_80: false => columns: volume_f64, gradients_f64;
}

/// A call on `T`s, for the kernels that its device and strides allow. `others` are the layouts of its other
/// images.
pub(super) fn problem<T: Kernels>(
    device: Device,
    (image, others): (Layout<4>, &[Option<Layout<4>>]),
    volume: Layout<5>,
    layer: &CostVolume,
) -> Result<Problem> {
    let layer = layer.for_kernel::<T>(image.shape[1])?;
    let is_too_old = T::NEEDS_SM_80 && device.gpu().is_some_and(|gpu| !gpu.is_sm_80);
    let steps = [1, 1, layer.y.stride as usize, layer.x.stride as usize];
    let fits = (1..5).all(|axis| volume.strided().has_short_stride::<T>(axis, 1))
        && (others.iter().flatten().chain([&image])).all(|image| {
            (1..4).all(|axis| image.strided().has_short_stride::<T>(axis, steps[axis]))
        });
    let footprint = if fits && !is_too_old { T::footprint } else { |_, _| None };
    let has_columns = fits && size_of::<T>() == size_of::<f64>();
    Ok(Problem { image, volume: volume.shape, layer, footprint, has_columns })
}

#[cfg(test)]
mod tests {
    use super::*;

    const THIN: Family = Family::MAX;
    const COLUMNS: Family = THIN - 1;

    /// `None` stands for the general kernel.
    fn families<T: Kernels>(image: Layout<4>, layer: CostVolume) -> [Option<Family>; 2] {
        let volume = Layout::contiguous(layer.output_shape(image.shape).unwrap());
        let problem = problem::<T>(Device::cpu(), (image, &[]), volume, &layer).unwrap();
        [Pass::Forward, Pass::Backward].map(|pass| match problem.plan(pass, 1).unwrap().variant {
            Variant::Columns(_) => Some(COLUMNS),
            Variant::General(_) => None,
            Variant::Thin(_) => Some(THIN),
            Variant::Tiled(family, _) => Some(family),
        })
    }

    /// The integration test `every_kernel` relies on these.
    #[test]
    fn the_kernel_follows_the_window_and_the_size() {
        let square = CostVolume::new([9, 9]);
        for (shape, layer, want) in [
            ([1, 12, 9, 36], square, [DENSE, NARROW]),
            ([1, 36, 6, 20], square, [SMALL, SMALL]),
            ([64, 20, 5, 12], square, [DENSE, DENSE]),
            ([1, 20, 11, 40], CostVolume::mmcv(10, 2), [SPARSE, SPARSE]),
            ([1, 20, 5, 72], CostVolume::stereo(0, -99), [ROW, ROW]),
            ([2, 14, 5, 77], CostVolume::stereo(3, -69), [THIN, THIN]),
            ([1, 12, 13, 44], CostVolume::flownet(6, 1, 6, 2, 2).unwrap(), [DENSE, NARROW]),
        ] {
            let image = Layout::contiguous(shape);
            assert_eq!(families::<f32>(image, layer), want.map(Some), "{shape:?}");
            assert_eq!(families::<f16>(image, layer), want.map(Some), "{shape:?}");
        }
    }

    /// The integration test `doubles_by_columns` relies on these.
    #[test]
    fn doubles_leave_the_general_kernel_unless_they_are_small() {
        let square = CostVolume::new([9, 9]);
        for (shape, want) in [([1, 4, 9, 9], None), ([2, 5, 40, 50], Some(COLUMNS))] {
            assert_eq!(families::<f64>(Layout::contiguous(shape), square), [want; 2]);
        }
    }

    #[test]
    fn other_layers_take_the_general_kernel() {
        let (image, square) = (Layout::contiguous([2, 8, 48, 64]), CostVolume::new([9, 9]));
        for layer in [square.stride([2, 1]), square.kernel_size([1, 3]), square.step([100, 100])] {
            assert_eq!(families::<f32>(image, layer), [None; 2]);
        }
        let spread =
            |stride| families::<f32>(Layout { strides: [0, stride, 64, 1], ..image }, square);
        assert!(spread((1 << 29) - 1)[0].is_some() && spread(1 << 29) == [None; 2]);
    }
}
