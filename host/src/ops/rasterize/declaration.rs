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
            let mut how = Rasterization::new([0; 2])
                .depth(if given.flag("is_flat")? { Depth::Flat } else { Depth::Interpolated })
                .nearest(if given.flag("is_larger_nearer")? { Nearest::Max } else { Nearest::Min })
                .barycentrics(given.flag("barycentrics")?);
            if given.has("near") {
                how = how.depth_range(given.float("near")? as f32, given.float("far")? as f32);
            }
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

/// The vertices or the triangles of a mesh.
pub(super) struct List {
    /// If there is an axis for them.
    pub views: Option<Length>,
    pub count: Length,
}

impl List {
    pub fn new(array: &Spec, takes: impl Fn(&Length) -> bool, expected: &str) -> Result<Self> {
        match &array.shape[..] {
            [views @ .., count, width] if views.len() <= 1 && takes(width) => {
                Ok(Self { views: views.first().cloned(), count: count.clone() })
            }
            _ => Err(array.wrong_shape(format_args!("but must be {expected}"))),
        }
    }

    /// An empty list has neither the shape nor the dtype of its items.
    fn bare(array: &Spec) -> Option<Result<Self>> {
        (array.shape == [0.into()]).then_some(Ok(Self { views: None, count: 0.into() }))
    }

    pub fn of_vertices(array: &Spec) -> Result<Self> {
        let takes = |width: &Length| *width == 3.into() || *width == 4.into();
        let expected = "(V, 3) or (B, V, 3), or end in 4 where they are homogeneous";
        Self::bare(array).unwrap_or_else(|| Self::new(array, takes, expected))
    }

    pub fn of_triangles(array: &Spec) -> Result<Self> {
        let takes = |width: &Length| *width == 3.into();
        Self::bare(array).unwrap_or_else(|| Self::new(array, takes, "(T, 3) or (B, T, 3)"))
    }
}

/// With its dtype's plain name.
fn plainly(array: &Spec) -> Spec {
    let label = array.dtype.map_or(array.label.clone(), |dtype| dtype.name().into());
    Spec { label, ..array.clone() }
}

fn real_dtype(array: &Spec) -> Result<Dtype> {
    plainly(array).dtype_that(|dtype| !dtype.is_complex(), "must be real")
}

impl ZBuffer {
    /// Of the vertices and of the triangles.
    fn lists(&self, vertices: &Spec, triangles: &Spec) -> Result<[List; 2]> {
        if !self.is_face_model {
            return Ok([List::of_vertices(vertices)?, List::of_triangles(triangles)?]);
        }
        let list = |array: &Spec, most_axes: usize, expected| match &array.shape[..] {
            [views @ .., three, count] if views.len() + 2 <= most_axes && *three == 3.into() => {
                Ok(List { views: views.first().cloned(), count: count.clone() })
            }
            _ => Err(array.wrong_shape(expected)),
        };
        Ok([
            list(vertices, 3, "but must be (3, V) or (B, 3, V)")?,
            list(triangles, 2, "but must be (3, T)")?,
        ])
    }
}

/// For a list of `count` triangles.
pub(super) fn ensure_indices(triangles: &Spec, count: &Length) -> Result<()> {
    let dtype = real_dtype(triangles)?;
    if dtype.is_integer() || *count == 0.into() {
        return Ok(());
    }
    Err(plainly(triangles).wrong_dtype("must be of an integer type"))
}

fn views_of_flags(visible: &Spec, triangles: &Length) -> Result<Option<Length>> {
    real_dtype(visible)?;
    match &visible.shape[..] {
        [flags] if flags == triangles => Ok(None),
        [views, flags] if flags == triangles => Ok(Some(views.clone())),
        _ => {
            Err(visible.wrong_shape(format_args!("but must be ({triangles},) or (B, {triangles})")))
        }
    }
}

/// The views of the results, from those of each input that has an axis for them.
fn common_views(inputs: &[Spec], each: [Option<Length>; 3]) -> Result<Option<Length>> {
    let mut found: Option<(&str, Length)> = None;
    for (input, own) in inputs.iter().zip(each) {
        match (&found, own) {
            (_, None) => {}
            (Some((name, views)), Some(own)) if *views != 1.into() => {
                if own != *views && own != 1.into() {
                    let problem = format!("has {own} views, but `{name}` has {views}");
                    return Err(Error::invalid(input.name, problem));
                }
            }
            (_, Some(own)) => found = Some((input.name, own)),
        }
    }
    Ok(found.map(|(_, views)| views))
}

impl Operation for ZBuffer {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let [vertices, triangles] = self.lists(&inputs[0], &inputs[1])?;
        real_dtype(&inputs[0])?;
        if !self.is_face_model {
            ensure_indices(&inputs[1], &triangles.count)?;
        } else if real_dtype(&inputs[1])? == Dtype::Bool {
            return Err(plainly(&inputs[1]).wrong_dtype("must hold whole numbers"));
        }
        let of_flags =
            inputs.get(2).map_or(Ok(None), |flags| views_of_flags(flags, &triangles.count))?;
        let views = common_views(inputs, [vertices.views, triangles.views, of_flags])?;
        let counts = [views.clone().unwrap_or(1.into()), vertices.count, triangles.count];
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
        let lists =
            if inputs[1].shape.len() == 3 { inputs[1].shape[0].size().unwrap_or(1) } else { 1 };
        PRODUCTS_A_PIXEL * outputs[0].elements()
            + PRODUCTS_A_TRIANGLE * views * inputs[1].elements() / (3 * lists.max(1)) as f64
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        let (mut shape, own) = ([1; 3], &arrays.outputs[0].shape);
        shape[3 - own.len()..].copy_from_slice(own);
        let lists = self.lists(&arrays.inputs[0].spec(), &arrays.inputs[1].spec())?;
        let has_own_triangles = lists[1].views.as_ref().is_some_and(|views| *views != 1.into());
        let [vertices, triangles] = lists.map(|list| list.count.size().unwrap_or_default());
        let triangles = triangles.saturating_sub(self.is_face_model.into());
        let plan = Plan::new(shape, vertices, triangles, has_own_triangles);
        let draw = for_dtype!(draw, arrays.inputs[1].dtype, I8 => i8, I16 => i16, I32 => i32, I64 => i64,
            U8 => u8, U16 => u16, U32 => u32, U64 => u64, F32 => f32, F64 => f64);
        let mut job = arrays.job(move |call| draw(self, call, plan));
        job.is_awaited = self.validate;
        Ok(job.with_scratch(plan.map_or(0, |plan| plan.scratch_bytes())))
    }
}

/// A list of triples, which may be a bare empty list.
pub(super) fn triples<'a, T: Element>(array: &'a Reached) -> View<'a, T, 3> {
    let (view, is_list) = (array.view(), array.parts::<T>().1.shape == [0]);
    if is_list { view.with_layout(Layout::contiguous([1, 0, 3])) } else { view }
}

fn draw<I: VertexIndex>(own: &ZBuffer, call: &Call, plan: Option<Plan>) -> Result<()> {
    let Call { stream, inputs, outputs } = call;
    let vertices = triples(&inputs[0]);
    let mut images = RasterViews::new(outputs[0].view_mut()).depth(outputs[1].view_mut());
    let mesh = if own.is_face_model {
        Mesh::of_face_model(stream, vertices, inputs[1].view::<I, 2>(), inputs[2].view())?
    } else {
        images = images.mask(outputs[2].view_mut());
        images.barycentrics = own.how.has_barycentrics.then(|| outputs[3].view_mut());
        Mesh::new(stream, vertices, triples::<I>(&inputs[1]), inputs.get(2).map(Reached::view))?
    };
    let [_, height, width] = images.triangle.shape();
    run::rasterize(stream, mesh, own.how.with_size([height, width]), images, plan)
}
