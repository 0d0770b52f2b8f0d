//! The z-buffer and its preset, as other frameworks call them.

use super::images::RasterViews;
use super::mesh::{Mesh, VertexIndex, ensure_counts};
use super::options::{Depth, Nearest, Rasterization};
use super::plan::Plan;
use super::run;
use crate::array::{Layout, Length, View};
use crate::common::{Error, Result};
use crate::foreign::{
    Arrays, Call, Declaration, Dtype, Job, Operation, Reached, Spec, for_dtype, known,
};
use inbounds_kernels::Element;

pub const ALL: &[Declaration] = &[
    Declaration {
        name: "rasterize",
        inputs: &["vertices", "triangles", "visible"],
        required: 2,
        parse: |given| {
            let how = Rasterization::new([0; 2])
                .depth(if given.flag("is_flat")? { Depth::Flat } else { Depth::Interpolated })
                .nearest(if given.flag("is_larger_nearer")? { Nearest::Max } else { Nearest::Min })
                .barycentrics(given.flag("barycentrics")?);
            let size = [given.length("height")?, given.length("width")?];
            Ok(Box::new(ZBuffer {
                size,
                how,
                is_face_model: false,
                validate: given.flag("validate")?,
            }))
        },
    },
    Declaration {
        name: "zbuffertri",
        inputs: &["s2d", "tri", "visible"],
        required: 3,
        parse: |given| {
            let (side, how) = (given.length("img_size")?, Rasterization::of_face_model(0));
            let size = [side.clone(), side];
            Ok(Box::new(ZBuffer {
                size,
                how,
                is_face_model: true,
                validate: given.flag("validate")?,
            }))
        },
    },
];

/// What the CPU device spends, in the products that it could compute instead.
const PRODUCTS_A_PIXEL: f64 = 15.0;
const PRODUCTS_A_TRIANGLE: f64 = 150.0;

struct ZBuffer {
    size: [Length; 2],
    /// All but its size.
    how: Rasterization,
    is_face_model: bool,
    validate: bool,
}

/// An empty list has neither the shape nor the dtype of its items.
fn is_empty_list(array: &Spec) -> bool {
    array.shape == [0.into()]
}

fn real_dtype(array: &Spec) -> Result<Dtype> {
    let plain = array.dtype.map_or(array.label.clone(), |dtype| dtype.name().into());
    Spec { label: plain, ..array.clone() }.dtype_that(|dtype| !dtype.is_complex(), "must be real")
}

impl ZBuffer {
    /// The number of triples in an array that ends in `pair`.
    fn triples(&self, pair: &[Length]) -> Option<Length> {
        let [first, second] = pair else { return None };
        let (count, three) = if self.is_face_model { (second, first) } else { (first, second) };
        (*three == 3.into()).then(|| count.clone())
    }

    /// The views, if there is an axis for them, and the numbers of vertices and of triangles.
    fn counts(&self, vertices: &Spec, triangles: &Spec) -> Result<(Option<Length>, [Length; 2])> {
        let (of_vertices, of_triangles) = match self.is_face_model {
            true => ("but must be (3, V) or (B, 3, V)", "but must be (3, T)"),
            false => ("but must be (V, 3) or (B, V, 3)", "but must be (T, 3)"),
        };
        let count = |array: &Spec, pair, expected| match !self.is_face_model && is_empty_list(array)
        {
            true => Ok(0.into()),
            false => self.triples(pair).ok_or_else(|| array.wrong_shape(expected)),
        };
        let (views, pair) = vertices.shape.split_at(usize::from(vertices.shape.len() == 3));
        let counts = [
            count(vertices, pair, of_vertices)?,
            count(triangles, &triangles.shape, of_triangles)?,
        ];
        Ok((views.first().cloned(), counts))
    }

    fn ensure_index_dtype(&self, triangles: &Spec, count: &Length) -> Result<()> {
        let (dtype, argument) = (real_dtype(triangles)?, triangles.name);
        let expected = match self.is_face_model {
            true if dtype == Dtype::Bool => "must hold whole numbers",
            false if !dtype.is_integer() && *count != 0.into() => "must be of an integer type",
            _ => return Ok(()),
        };
        Err(Error::WrongDtype { argument, problem: format!("is {}, but {expected}", dtype.name()) })
    }
}

/// The views of the results, where the vertices have `own`.
fn views_with(
    visible: &Spec,
    (name, own): (&str, Option<Length>),
    triangles: &Length,
) -> Result<Option<Length>> {
    real_dtype(visible)?;
    let other = match &visible.shape[..] {
        [flags] if flags == triangles => None,
        [views, flags] if flags == triangles => Some(views.clone()),
        _ => {
            return Err(
                visible.wrong_shape(format_args!("but must be ({triangles},) or (B, {triangles})"))
            );
        }
    };
    match (own, other) {
        (Some(own), Some(other)) if own == 1.into() => Ok(Some(other)),
        (Some(own), Some(other)) if other != own && other != 1.into() => {
            Err(Error::invalid("visible", format!("has {other} views, but `{name}` has {own}")))
        }
        (own, other) => Ok(own.or(other)),
    }
}

impl Operation for ZBuffer {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let (mut views, [vertices, triangles]) = self.counts(&inputs[0], &inputs[1])?;
        real_dtype(&inputs[0])?;
        self.ensure_index_dtype(&inputs[1], &triangles)?;
        if let Some(visible) = inputs.get(2) {
            views = views_with(visible, (inputs[0].name, views), &triangles)?;
        }
        let counts = [views.clone().unwrap_or(1.into()), vertices, triangles];
        if let Some((counts, size)) = known(&counts).zip(known(&self.size)) {
            ensure_counts([counts[0], counts[1], counts[2]])?;
            Rasterization::new([size[0], size[1]]).image_shape(counts[0])?;
        }
        let shape: Vec<_> = views.into_iter().chain(self.size.clone()).collect();
        let image = |name, dtype| Spec::new(name, dtype, shape.clone());
        if self.is_face_model {
            return Ok(vec![image("triangle", Dtype::I32), image("mask", Dtype::F32)]);
        }
        let weights = if self.how.has_barycentrics {
            [&shape[..], &[3.into()]].concat()
        } else {
            vec![0.into()]
        };
        let weights = Spec::new("barycentrics", Dtype::F32, weights);
        Ok(vec![
            image("triangle", Dtype::I32),
            image("depth", Dtype::F32),
            image("mask", Dtype::Bool),
            weights,
        ])
    }

    fn read_as(&self, position: usize, input: &Spec) -> Option<Dtype> {
        match (position, input.dtype?) {
            (0, _) | (1, Dtype::Bool | Dtype::F16 | Dtype::Bf16) => Some(Dtype::F32),
            (1, _) => None,
            _ => Some(Dtype::Bool),
        }
    }

    fn products(&self, inputs: &[Spec], outputs: &[Spec]) -> f64 {
        let views = outputs[0].shape.iter().rev().nth(2).and_then(Length::size).unwrap_or(1) as f64;
        PRODUCTS_A_PIXEL * outputs[0].elements()
            + PRODUCTS_A_TRIANGLE * views * inputs[1].elements() / 3.0
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        let (mut shape, own) = ([1; 3], &arrays.outputs[0].shape);
        shape[3 - own.len()..].copy_from_slice(own);
        let (_, counts) = self.counts(&arrays.inputs[0].spec(), &arrays.inputs[1].spec())?;
        let [vertices, triangles] = counts.map(|count| count.size().unwrap_or_default());
        let plan = Plan::new(shape, vertices, triangles.saturating_sub(self.is_face_model.into()));
        let draw = for_dtype!(draw, arrays.inputs[1].dtype, I8 => i8, I16 => i16, I32 => i32, I64 => i64,
            U8 => u8, U16 => u16, U32 => u32, U64 => u64, F32 => f32, F64 => f64);
        let mut job = arrays.job(move |call| draw(self, call, plan));
        job.is_awaited = self.validate;
        Ok(job.with_scratch(plan.map_or(0, |plan| plan.scratch_bytes())))
    }
}

/// A list of triples, which may be a bare empty list.
fn triples<'a, T: Element, const N: usize>(array: &'a Reached) -> View<'a, T, N> {
    let (view, is_list) = (array.view::<T, N>(), array.parts::<T>().1.shape == [0]);
    let none = std::array::from_fn(|axis| [3, 0, 1][N - 1 - axis]);
    if is_list { view.with_layout(Layout::contiguous(none)) } else { view }
}

fn draw<I: VertexIndex>(own: &ZBuffer, call: &Call, plan: Option<Plan>) -> Result<()> {
    let Call { stream, inputs, outputs } = call;
    let (vertices, triangles) = (triples(&inputs[0]), triples::<I, 2>(&inputs[1]));
    let mut images = RasterViews::new(outputs[0].view_mut()).depth(outputs[1].view_mut());
    let mesh = if own.is_face_model {
        Mesh::of_face_model(stream, vertices, triangles, inputs[2].view())?
    } else {
        images = images.mask(outputs[2].view_mut());
        images.barycentrics = own.how.has_barycentrics.then(|| outputs[3].view_mut());
        Mesh::new(stream, vertices, triangles, inputs.get(2).map(Reached::view))?
    };
    let [_, height, width] = images.triangle.shape();
    run::rasterize(stream, mesh, Rasterization { size: [height, width], ..own.how }, images, plan)
}
