//! The steps and their gradients, as other frameworks call them.
//!
//! Each takes the mesh's values, its triangles and the triangle map, and then some images.

use super::super::declaration::{List, ensure_indices, triples};
use super::super::mesh::VertexIndex;
use super::MeshFloat;
use super::launches::{Step, corners_of, ensure_within_limits};
use crate::array::{Array, Length};
use crate::common::{Error, Result};
use crate::foreign::{
    Arrays, Call, Declaration, Dtype, Job, Operation, Parameters, Spec, for_dtype, known,
};
use crate::runtime::scratch_bytes;
use inbounds_kernels::ops::rasterize::index::Corners;

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Barycentrics,
    BarycentricsBackward,
    Interpolate,
    /// Whether the gradients of the attributes and of the weights are wanted. One that is not is empty.
    InterpolateBackward([bool; 2]),
    Copy,
    EdgeGradients,
}

macro_rules! declarations {
    ($given:ident; $($name:literal [$values:literal $(, $image:literal)*] $pass:expr;)*) => {
        &[$({
            const INPUTS: &[&str] = &[$values, "triangles", "triangle_map", $($image),*];
            let parse = |$given: &Parameters| Declared::parse($given, $pass);
            Declaration { name: $name, inputs: INPUTS, required: INPUTS.len(), parse }
        }),*]
    };
}

pub const ALL: &[Declaration] = declarations! { given;
    "barycentrics" ["vertices"] Pass::Barycentrics;
    "barycentrics_gradient" ["vertices", "of_weights", "of_depth"] Pass::BarycentricsBackward;
    "interpolate" ["attributes", "weights"] Pass::Interpolate;
    "interpolate_gradients" ["attributes", "weights", "upstream"] {
        Pass::InterpolateBackward([given.flag("of_attributes")?, given.flag("of_weights")?])
    };
    "with_edge_gradients" ["vertices", "image"] Pass::Copy;
    "edge_gradients" ["vertices", "image", "upstream"] Pass::EdgeGradients;
};

struct Declared {
    pass: Pass,
    validate: bool,
    is_deterministic: bool,
}

impl Declared {
    fn parse(given: &Parameters, pass: Pass) -> Result<Box<dyn Operation>> {
        let is_forward = matches!(pass, Pass::Barycentrics | Pass::Interpolate | Pass::Copy);
        let validate = is_forward && given.flag("validate")?;
        let is_deterministic = !is_forward && given.flag("is_deterministic")?;
        Ok(Box::new(Self { pass, validate, is_deterministic }))
    }

    /// The vertices or the attributes, and the channels of the images.
    fn values(&self, inputs: &[Spec]) -> Result<(List, Length)> {
        let last = |array: &Spec| array.shape.last().cloned().unwrap_or(0.into());
        Ok(match self.pass {
            Pass::Interpolate | Pass::InterpolateBackward(_) => {
                (List::new(&inputs[0], |_| true, "(V, C) or (B, V, C)")?, last(&inputs[0]))
            }
            Pass::Copy | Pass::EdgeGradients => (List::of_vertices(&inputs[0])?, last(&inputs[3])),
            _ => (List::of_vertices(&inputs[0])?, 3.into()),
        })
    }
}

/// The map's views, height and width, after checking that the lists are for all its views or for each.
fn shape_of_map(inputs: &[Spec], lists: [&List; 2]) -> Result<[Length; 3]> {
    let map = &inputs[2];
    map.dtype_that(|dtype| dtype == Dtype::I32, "must be int32")?;
    let shape = match &map.shape[..] {
        [height, width] => [&1.into(), height, width].map(Length::clone),
        [views, height, width] => [views, height, width].map(Length::clone),
        _ => return Err(map.wrong_shape("but must be (H, W) or (B, H, W)")),
    };
    for (input, list) in inputs.iter().zip(lists) {
        if let Some(views) = list.views.as_ref().filter(|&own| *own != shape[0] && *own != 1.into())
        {
            let problem = format!("has {views} views, but `triangle_map` has {}", shape[0]);
            return Err(Error::invalid(input.name, problem));
        }
    }
    Ok(shape)
}

impl Operation for Declared {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let [values, triangles, map, images @ ..] = inputs else { unreachable!() };
        let is_wide = |dtype| matches!(dtype, Dtype::F32 | Dtype::F64);
        let dtype = values.dtype_that(is_wide, "must be float32 or float64")?;
        let ((points, channels), list) = (self.values(inputs)?, List::of_triangles(triangles)?);
        ensure_indices(triangles, &list.count)?;
        let [views, height, width] = shape_of_map(inputs, [&points, &list])?;
        let lists = list.views.unwrap_or(1.into());
        let sizes = [views, height, width, lists, list.count, points.count, channels.clone()];
        if let Some(&[views, height, width, lists, triangles, vertices, channels]) =
            known(&sizes).as_deref()
        {
            ensure_within_limits([views, height, width], [lists, triangles], [vertices, channels])?;
        }
        let with = |last: Length| [&map.shape[..], &[last]].concat();
        let (weights, image) = (with(3.into()), with(channels));
        for own in images {
            own.ensure_dtype_of(values)?;
            let shape = match own.name {
                "weights" | "of_weights" => &weights,
                "of_depth" => &map.shape,
                _ => &image,
            };
            own.ensure_shape("one for this `triangle_map`", shape)?;
        }
        let gradient = Spec::new("gradient", dtype, values.shape.clone());
        let weights = Spec::new("weights", dtype, weights);
        let or_empty = |spec: Spec, is_wanted: bool| match is_wanted {
            true => spec,
            false => Spec { shape: vec![0.into(); 3], ..spec },
        };
        Ok(match self.pass {
            Pass::Barycentrics => vec![weights, Spec::new("depth", dtype, map.shape.clone())],
            Pass::Interpolate | Pass::Copy => vec![Spec::new("out", dtype, image)],
            Pass::InterpolateBackward(wanted) => {
                vec![or_empty(gradient, wanted[0]), or_empty(weights, wanted[1])]
            }
            Pass::BarycentricsBackward | Pass::EdgeGradients => vec![gradient],
        })
    }

    fn read_as(&self, position: usize, input: &Spec) -> Option<Dtype> {
        (position == 1 && !input.dtype?.is_integer()).then_some(Dtype::I32)
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        let corners = for_dtype!(corners, arrays.inputs[1].dtype, I8 => i8, I16 => i16, I32 => i32,
            I64 => i64, U8 => u8, U16 => u16, U32 => u32, U64 => u64);
        let run = for_dtype!(run, arrays.inputs[0].dtype, F32 => f32, F64 => f64);
        let elements = |operand: &crate::foreign::Operand| operand.shape.iter().product::<usize>();
        let exact = if self.is_deterministic { elements(&arrays.outputs[0]) } else { 0 };
        let triangles = elements(&arrays.inputs[1]) / 3;
        let mut job = arrays.job(move |call| run(self, call, corners));
        job.is_awaited = self.validate;
        let sizes = [
            (triangles, size_of::<Corners>()),
            (exact, size_of::<u32>()),
            (exact, size_of::<i64>()),
        ];
        Ok(job.with_scratch(scratch_bytes(sizes.map(|(count, bytes)| count.saturating_mul(bytes)))))
    }
}

type FindCorners = fn(&Call, usize) -> Result<Array<Corners, 2>>;

fn corners<I: VertexIndex>(call: &Call, vertices: usize) -> Result<Array<Corners, 2>> {
    corners_of(call.stream, triples::<I>(&call.inputs[1]), vertices)
}

fn run<T: MeshFloat>(own: &Declared, call: &Call, corners: FindCorners) -> Result<()> {
    let (Call { stream, inputs, outputs }, is_deterministic) = (call, own.is_deterministic);
    let values = triples::<T>(&inputs[0]);
    let corners = corners(call, values.shape()[1])?;
    let step = Step { stream, map: inputs[2].view(), corners, values, is_deterministic };
    let (images, out) = (|| [inputs[3].view(), inputs[4].view()], &outputs[0]);
    match own.pass {
        Pass::Barycentrics => step.barycentrics(out.view_mut(), outputs[1].view_mut()),
        Pass::BarycentricsBackward => {
            step.barycentrics_backward(inputs[3].view(), Some(inputs[4].view()), out.view_mut())
        }
        Pass::Interpolate => step.interpolate(inputs[3].view(), out.view_mut()),
        Pass::InterpolateBackward(_) => {
            step.interpolate_backward(images(), out.view_mut(), outputs[1].view_mut())
        }
        Pass::Copy => step.copy_image(inputs[3].view(), out.view_mut()),
        Pass::EdgeGradients => step.edge_gradients(images(), out.view_mut()),
    }
}
