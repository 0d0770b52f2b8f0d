//! The correlation layer.

use crate::Auto;
use inbounds::{
    Array, CostVolume, Element, Float, Result, Stream, View, ViewMut, bf16, f16, reference,
};
use std::fmt::Debug;

fn floats<T: Float>() {
    implements!(T => Element);
    implements!(f16, bf16, f32, f64 => Float);
}

fn layer() {
    implements!(CostVolume => Auto + Copy + Debug + PartialEq);
    let _: fn([usize; 2]) -> CostVolume = CostVolume::new;
    let _: fn(usize, usize, usize, usize, usize) -> Result<CostVolume> = CostVolume::flownet;
    let _: fn([usize; 2], [usize; 2]) -> CostVolume = CostVolume::sampler;
    let _: fn(usize, usize) -> CostVolume = CostVolume::mmcv;
    let _: fn(isize, isize) -> CostVolume = CostVolume::stereo;
    let _: [fn(CostVolume, [isize; 2]) -> CostVolume; _] =
        [CostVolume::first_displacement, CostVolume::step, CostVolume::padding];
    let _: [fn(CostVolume, [usize; 2]) -> CostVolume; _] =
        [CostVolume::kernel_size, CostVolume::stride, CostVolume::dilation];
    let _: fn(CostVolume, f64) -> CostVolume = CostVolume::scale;
    let _: fn(&CostVolume, [usize; 4]) -> Result<[usize; 5]> = CostVolume::output_shape;
}

fn on_slices<T: Float>() {
    let _: fn(&[T], &[T], [usize; 4], &CostVolume) -> Result<Vec<T>> = inbounds::cost_volume::<T>;
    let _: fn(&[T], &[T], &[T], [usize; 4], &CostVolume) -> Result<(Vec<T>, Vec<T>)> =
        inbounds::cost_volume_backward::<T>;
}

fn on_a_stream<'a, T: Float, A, B, G, Y>()
where
    A: Into<View<'a, T, 4>>,
    B: Into<View<'a, T, 4>>,
    G: Into<View<'a, T, 5>>,
    Y: Into<ViewMut<'a, T, 5>>,
{
    type Wanted<'a, T> = Option<ViewMut<'a, T, 4>>;
    let _: fn(&Stream, A, B, &CostVolume) -> Result<Array<T, 5>> = Stream::cost_volume::<T>;
    let _: fn(&Stream, A, B, &CostVolume, Y) -> Result<()> = Stream::cost_volume_into::<T>;
    let _: fn(&Stream, A, B, G, &CostVolume) -> Result<(Array<T, 4>, Array<T, 4>)> =
        Stream::cost_volume_backward::<T>;
    let _: fn(&Stream, A, B, G, &CostVolume, Wanted<'a, T>, Wanted<'a, T>) -> Result<()> =
        Stream::cost_volume_backward_into::<T>;
}

fn references<T: Copy + Into<f64>>() {
    let _: fn(&[T], &[T], [usize; 4], &CostVolume) -> Result<Vec<f64>> =
        reference::cost_volume::<T>;
    let _: fn(&[T], &[T], &[T], [usize; 4], &CostVolume) -> Result<(Vec<f64>, Vec<f64>)> =
        reference::cost_volume_backward::<T>;
}
