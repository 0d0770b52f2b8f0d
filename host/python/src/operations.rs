//! The operations on f32 alone, each into an output that the package has allocated.

use crate::call::{self, Call, Place};
use crate::errors::Failure;
use crate::operand::Operand;
use inbounds::{Mode, ViewMut};
use pyo3::prelude::*;

pub type Object<'py> = Bound<'py, PyAny>;

/// Arrays of any rank are padded to one of these: the usual, or NumPy's limit.
const SMALL_RANK: usize = 6;
const LARGE_RANK: usize = 64;

pub fn parse_mode(name: &str) -> Result<Mode, Failure> {
    match name {
        "full" => Ok(Mode::Full),
        "same" => Ok(Mode::Same),
        "valid" => Ok(Mode::Valid),
        _ => {
            Err(Failure::argument("mode", format!("is {name:?}, but must be full, same or valid")))
        }
    }
}

#[pyfunction]
pub fn filter(
    place: Place,
    x: &Object,
    h: &Object,
    out: &Object,
    mode: &str,
    is_convolution: bool,
) -> PyResult<()> {
    let operands = [&Operand::new(x)?, &Operand::new(h)?, &Operand::new(out)?];
    run_filter(x.py(), &place, operands, parse_mode(mode)?, is_convolution)
}

pub fn run_filter(
    py: Python<'_>,
    place: &Place,
    [x, h, out]: [&Operand; 3],
    mode: Mode,
    is_convolution: bool,
) -> PyResult<()> {
    fn at_rank<const N: usize>(
        call: &Call,
        out: &Operand,
        mode: Mode,
        is_convolution: bool,
    ) -> Result<(), Failure> {
        let (x, h) = (call.read::<f32, N>(0)?, call.read(1)?);
        call.write(out, |out| match is_convolution {
            true => call.stream.convolve_into(x.view(), h.view(), mode, out),
            false => call.stream.correlate_into(x.view(), h.view(), mode, out),
        })
    }
    let work =
        if x.shape.len() <= SMALL_RANK { at_rank::<SMALL_RANK> } else { at_rank::<LARGE_RANK> };
    call::run(py, place, &[("x", x), ("h", h)], out, |call| work(call, out, mode, is_convolution))
}

#[pyfunction]
pub fn lag_products(
    place: Place,
    x: &Object,
    upstream: &Object,
    out: &Object,
    mode: &str,
) -> PyResult<()> {
    let (py, mode) = (x.py(), parse_mode(mode)?);
    let (x, upstream, out) = (Operand::new(x)?, Operand::new(upstream)?, Operand::new(out)?);
    call::run(py, &place, &[("x", &x), ("upstream", &upstream)], &out, |call| {
        let (x, upstream) = (call.read(0)?, call.read(1)?);
        call.write(&out, |out| call.stream.lag_products_into(x.view(), upstream.view(), mode, out))
    })
}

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
