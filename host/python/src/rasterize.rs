//! The z-buffer and its preset, into outputs that the package has allocated.

use crate::call::{self, Call, Named, Place};
use crate::dtype::Typed;
use crate::errors::Failure;
use crate::operand::Operand;
use crate::operations::Object;
use inbounds::{Depth, Nearest, RasterViews, Rasterization, VertexIndex, ViewMut};
use pyo3::prelude::*;

/// Whether depth is flat, and whether a larger one is nearer. `None` stands for `zbuffertri`.
type Rules = Option<(bool, bool)>;

/// `inputs` are the vertices, the triangles and perhaps the flags. `outputs` are the results in order.
#[pyfunction]
pub fn rasterize<'py>(
    place: Place,
    inputs: Vec<Object<'py>>,
    outputs: Vec<Object<'py>>,
    index_dtype: &str,
    rules: Rules,
    validate: bool,
    allocate: &Object<'py>,
) -> PyResult<()> {
    let operands =
        |arrays: &[Object]| arrays.iter().map(Operand::new).collect::<PyResult<Vec<_>>>();
    let (given, results) = (operands(&inputs)?, operands(&outputs)?);
    let names = if rules.is_some() {
        ["vertices", "triangles", "visible"]
    } else {
        ["s2d", "tri", "visible"]
    };
    let named: Vec<Named> = names.into_iter().zip(&given).collect();
    let are_apart =
        (1..results.len()).all(|i| !results[..i].iter().any(|one| one.may_overlap(&results[i])));
    if given.len() < 2 || results.is_empty() || !are_apart {
        return Err(Failure::argument("outputs", "do not match the inputs").into());
    }
    let draw = match index_dtype {
        "int8" => draw::<i8>,
        "int16" => draw::<i16>,
        "int32" => draw::<i32>,
        "int64" => draw::<i64>,
        "uint8" => draw::<u8>,
        "uint16" => draw::<u16>,
        "uint32" => draw::<u32>,
        "uint64" => draw::<u64>,
        "float32" => draw::<f32>,
        _ => draw::<f64>,
    };
    call::run_with_scratch(
        allocate.py(),
        &place.awaited_if(validate),
        (&named, &results[0]),
        |bytes| allocate.call1((bytes,)),
        |call| draw(call, named.len() > 2, &results, rules),
    )
}

fn draw<I: VertexIndex + Typed>(
    call: &Call,
    has_flags: bool,
    outputs: &[Operand],
    rules: Rules,
) -> Result<(), Failure> {
    let (vertices, triangles) = (call.read::<f32, 3>(0)?, call.read::<I, 2>(1)?);
    let flags = has_flags.then(|| call.read::<u8, 2>(2)).transpose()?;
    let (vertices, triangles, visible) =
        (vertices.view(), triangles.view(), flags.as_ref().map(|flags| flags.view()));
    call.write(&outputs[0], |triangle: ViewMut<i32, 3>| {
        let [_, height, width] = triangle.shape();
        match (rules, visible, &outputs[1..]) {
            (None, Some(visible), [mask]) => call.write(mask, |mask| {
                call.stream.zbuffertri_into(vertices, triangles, visible, height, triangle, mask)
            }),
            (Some((is_flat, is_larger_nearer)), _, [depth, mask, barycentrics @ ..]) => {
                let how = Rasterization::new([height, width])
                    .depth(if is_flat { Depth::Flat } else { Depth::Interpolated })
                    .nearest(if is_larger_nearer { Nearest::Max } else { Nearest::Min });
                let into = |images: RasterViews| {
                    call.stream.rasterize_into(vertices, triangles, visible, how, images)
                };
                call.write(depth, |depth| {
                    call.write(mask, |mask| {
                        let images = RasterViews::new(triangle).depth(depth).mask(mask);
                        match barycentrics {
                            [weights, ..] => {
                                call.write(weights, |weights| into(images.barycentrics(weights)))
                            }
                            [] => Ok(into(images)?),
                        }
                    })
                })
            }
            _ => Err(Failure::argument("outputs", "do not match the inputs")),
        }
    })
}
