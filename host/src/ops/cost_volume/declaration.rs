//! The correlation layer and its gradients, as other frameworks call them.
//!
//! With `is_flownet`, the volume has one axis for all the displacements, and holds means, not sums. Both
//! are done here: a compiled graph then does not fix the number of channels, and the result is not a view,
//! whose gradient autograd would copy after an activation in place.

use super::boxed::Boxed;
use super::float::Float;
use super::layer::CostVolume;
use super::plan::Pass;
use crate::array::{Layout, Length, View, ViewMut};
use crate::common::Result;
use crate::foreign::{
    Arrays, Call, Declaration, Dtype, Job, Operation, Parameters, Reached, Spec, for_dtype, known,
};
use inbounds_kernels::{bf16, f16};

pub const ALL: &[Declaration] = &[
    Declaration {
        name: "cost_volume",
        inputs: &["a", "b"],
        required: 2,
        parse: |given| Layer::parse(given, Wanted::Volume),
    },
    Declaration {
        name: "cost_volume_gradient",
        inputs: &["upstream", "partner"],
        required: 2,
        parse: |given| {
            let (is_of_b, is_channels_last) =
                (given.flag("is_of_b")?, given.flag("is_channels_last")?);
            Layer::parse(given, Wanted::Gradient { is_of_b, is_channels_last })
        },
    },
    Declaration {
        name: "cost_volume_gradients",
        inputs: &["upstream", "a", "b"],
        required: 3,
        parse: |given| Layer::parse(given, Wanted::Gradients),
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Volume,
    /// Of one input. It depends only on `partner`, the other.
    Gradient {
        is_of_b: bool,
        is_channels_last: bool,
    },
    /// Of both.
    Gradients,
}

struct Layer {
    layer: CostVolume,
    scale: f64,
    is_flownet: bool,
    wanted: Wanted,
}

impl Layer {
    fn parse(given: &Parameters, wanted: Wanted) -> Result<Box<dyn Operation>> {
        let signed = |name| given.pair(name).map(|pair| pair.map(|value| value as isize));
        let sizes = |name| given.pair(name).map(|pair| pair.map(|size| size.max(0) as usize));
        let (scale, is_flownet) = (given.float("scale")?, given.flag("is_flownet")?);
        let layer = CostVolume::new(sizes("window")?)
            .first_displacement(signed("first_displacement")?)
            .step(signed("step")?)
            .kernel_size(sizes("kernel_size")?)
            .stride(sizes("stride")?)
            .padding(signed("padding")?)
            .dilation(sizes("dilation")?)
            .scale(scale);
        layer.validate()?;
        Ok(Box::new(Self { layer, scale, is_flownet, wanted }))
    }

    /// The gradient of the volume, if this takes one, and the images.
    fn split<'a, T>(&self, inputs: &'a [T]) -> (Option<&'a T>, &'a [T]) {
        if self.wanted == Wanted::Volume { (None, inputs) } else { (inputs.first(), &inputs[1..]) }
    }

    fn with_window_axes<'a, T: Float>(&self, volume: &'a Reached) -> View<'a, T, 5> {
        let view = volume.view::<T, 5>();
        let (Layout { offset, shape, strides }, [rows, columns]) = (view.layout, self.layer.window);
        let row_stride = if rows == 1 { 0 } else { strides[2] * columns as isize };
        let unflattened = Layout {
            offset,
            shape: [shape[1], rows, columns, shape[3], shape[4]],
            strides: [strides[1], row_stride, strides[2], strides[3], strides[4]],
        };
        if self.is_flownet { view.with_layout(unflattened) } else { view }
    }
}

impl Operation for Layer {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let (upstream, images) = self.split(inputs);
        let (first, last) = (&images[0], &images[images.len() - 1]);
        let is_float = |dtype| matches!(dtype, Dtype::F16 | Dtype::Bf16 | Dtype::F32 | Dtype::F64);
        let dtype =
            first.dtype_that(is_float, "must be one of float16, bfloat16, float32, float64")?;
        [last].into_iter().chain(upstream).try_for_each(|other| other.ensure_dtype_of(first))?;
        let [batch, _, height, width] = &first.shape[..] else {
            return Err(first.wrong_shape("but must be (N, C, H, W)"));
        };
        last.ensure_shape("`a`", &first.shape)?;
        known(&first.shape).map_or(Ok(()), |shape| CostVolume::ensure_within_limits(&shape))?;

        let [rows, columns] = self.layer.window;
        let window = if self.is_flownet { &[rows * columns][..] } else { &[rows, columns] };
        let mut volume = vec![batch.clone()];
        volume.extend(window.iter().map(|&len| Length::from(len)));
        volume.extend(self.layer.output_sides([height.clone(), width.clone()], self.is_flownet)?);
        upstream.map_or(Ok(()), |upstream| upstream.ensure_shape("the volume", &volume))?;
        let gradient = |name, is_channels_last| Spec {
            is_channels_last,
            ..Spec::new(name, dtype, first.shape.clone())
        };
        Ok(match self.wanted {
            Wanted::Volume => vec![Spec::new("volume", dtype, volume)],
            Wanted::Gradient { is_channels_last, .. } => {
                vec![gradient("gradient", is_channels_last)]
            }
            Wanted::Gradients => {
                vec![
                    gradient("of_a", first.is_channels_last),
                    gradient("of_b", last.is_channels_last),
                ]
            }
        })
    }

    fn products(&self, inputs: &[Spec], outputs: &[Spec]) -> f64 {
        let ((upstream, images), [down, across]) = (self.split(inputs), self.layer.kernel_size);
        let terms = images[0].shape[1].size().unwrap_or(1) as f64 * (down * across) as f64;
        upstream.unwrap_or(&outputs[0]).elements() * terms * outputs.len() as f64
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        for_dtype!(plan, arrays.inputs[0].dtype, F16 => f16, Bf16 => bf16, F32 => f32, F64 => f64)(
            self, arrays,
        )
    }
}

fn plan<'a, T: Float>(own: &'a Layer, arrays: Arrays<'a>) -> Result<Job<'a>> {
    let (upstream, images) = own.split(arrays.inputs);
    let (pass, gradients) = if upstream.is_some() {
        (Pass::Backward, arrays.outputs.len())
    } else {
        (Pass::Forward, 0)
    };
    let image = images[0].strided().shape.try_into().expect("`outputs` has checked the rank");
    let scratch = Boxed::new::<T>(pass, image, &own.layer)
        .map_or(0, |boxed| boxed.scratch_bytes::<T>(gradients));
    Ok(arrays.job(move |call| run::<T>(own, call)).with_scratch(scratch))
}

fn run<T: Float>(own: &Layer, Call { stream, inputs, outputs }: &Call) -> Result<()> {
    let (upstream, images) = own.split(inputs);
    let [a, b] = [0, images.len() - 1].map(|i| images[i].view::<T, 4>());
    let terms = a.shape()[1] as f64 * own.layer.kernel_size.iter().product::<usize>() as f64;
    let layer = &own.layer.scale(own.scale / if own.is_flownet { terms.max(1.0) } else { 1.0 });
    let Some(upstream) = upstream else {
        let volume = ViewMut { view: own.with_window_axes(&outputs[0]), is_whole: true };
        return stream.cost_volume_into(a, b, layer, volume);
    };
    let [first, second] = [0, 1].map(|i| outputs.get(i).map(Reached::view_mut));
    let is_of_b = matches!(own.wanted, Wanted::Gradient { is_of_b: true, .. });
    let (of_a, of_b) = if is_of_b { (None, first) } else { (first, second) };
    stream.cost_volume_backward_into(a, b, own.with_window_axes(upstream), layer, of_a, of_b)
}
