//! The operations on f32 alone, each into an output that the package has allocated.

use crate::call::{self, Call, Place};
use crate::errors::Failure;
use crate::operand::Operand;
use inbounds::ViewMut;
use pyo3::prelude::*;

pub type Object<'py> = Bound<'py, PyAny>;

/// Arrays of any rank are padded to one of these: the usual, or NumPy's limit.
pub const SMALL_RANK: usize = 6;
pub const LARGE_RANK: usize = 64;

#[pyfunction]
pub fn depth_mask(place: Place, depth: &Object, out: &Object) -> PyResult<()> {
    fn at_rank<const N: usize>(
        call: &Call,
        out: &Operand,
        is_in_place: bool,
    ) -> Result<(), Failure> {
        if is_in_place {
            return call.write(out, |out: ViewMut<f32, N>| call.stream.depth_mask_in_place(out));
        }
        let depth = call.read::<f32, N>(0)?;
        call.write(out, |out| call.stream.depth_mask_into(depth.view(), out))
    }
    let (py, depth, out) = (depth.py(), Operand::new(depth)?, Operand::new(out)?);
    let work =
        if depth.shape.len() <= SMALL_RANK { at_rank::<SMALL_RANK> } else { at_rank::<LARGE_RANK> };
    let inputs: &[_] = if depth == out { &[] } else { &[("depth", &depth)] };
    call::run(py, &place, inputs, &out, |call| work(call, &out, inputs.is_empty()))
}

/// Reads one element past the end of `values`, for the self-check.
#[pyfunction]
pub fn read_past_end(place: Place, values: &Object, out: &Object) -> PyResult<()> {
    use inbounds_kernels::ops::read_at::read_at;
    let (py, values, out) = (values.py(), Operand::new(values)?, Operand::new(out)?);
    call::run(py, &place, &[("values", &values)], &out, |call| {
        let (index, values) = (values.len() as i64, call.read::<f32, 1>(0)?);
        call.write(&out, |out: ViewMut<f32, 1>| {
            call.stream.launch(read_at, 1, (values.view(), index, out))
        })
    })
}
