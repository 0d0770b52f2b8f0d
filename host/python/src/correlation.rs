//! The correlation layer, into outputs that the package has allocated.
//!
//! A volume, or its gradient, may be flat: of rank 4, with one axis for all the displacements.

use crate::call::{self, Call, Place};
use crate::dtype::{Typed, for_float};
use crate::errors::Failure;
use crate::operand::Operand;
use crate::operations::Object;
use inbounds::{CostVolume, Float};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// Rows and columns of the window, first displacement, step, kernel size, stride, padding, dilation.
pub type Geometry = [isize; 14];

pub struct Layer {
    parameters: CostVolume,
    window: [usize; 2],
}

impl Layer {
    pub fn new(geometry: Geometry, scale: f64) -> Self {
        let signed = |pair: usize| [geometry[2 * pair], geometry[2 * pair + 1]];
        let sizes = |pair: usize| signed(pair).map(|size| size.max(0) as usize);
        let parameters = CostVolume::new(sizes(0))
            .first_displacement(signed(1))
            .step(signed(2))
            .kernel_size(sizes(3))
            .stride(sizes(4))
            .padding(signed(5))
            .dilation(sizes(6))
            .scale(scale);
        Self { parameters, window: sizes(0) }
    }

    pub fn volume_shape(&self, image: [usize; 4], is_flat: bool) -> inbounds::Result<Vec<usize>> {
        let shape @ [batch, rows, columns, height, width] = self.parameters.output_shape(image)?;
        Ok(if is_flat { vec![batch, rows * columns, height, width] } else { shape.to_vec() })
    }

    fn unflattened(&self, mut volume: Operand) -> Operand {
        let [rows, columns] = self.window;
        if volume.shape.len() == 4 && rows.checked_mul(columns) == Some(volume.shape[1]) {
            let row_stride = if rows == 1 { 0 } else { volume.strides[1] * columns as isize };
            volume.shape.splice(1..2, self.window);
            volume.strides.insert(1, row_stride);
        }
        volume
    }

    pub fn forward(
        &self,
        py: Python<'_>,
        place: &Place,
        [a, b]: [&Operand; 2],
        out: Operand,
    ) -> PyResult<()> {
        fn typed<T: Typed + Float>(
            call: &Call,
            layer: &CostVolume,
            out: &Operand,
        ) -> Result<(), Failure> {
            let (a, b) = (call.read::<T, 4>(0)?, call.read(1)?);
            call.write(out, |out| call.stream.cost_volume_into(a.view(), b.view(), layer, out))
        }
        let (work, out) = (for_float!(typed, a.dtype), self.unflattened(out));
        call::run(py, place, &[("a", a), ("b", b)], &out, |call| work(call, &self.parameters, &out))
    }
}

#[pyfunction]
pub fn cost_volume_shape<'py>(
    py: Python<'py>,
    shape: [usize; 4],
    geometry: Geometry,
    scale: f64,
    is_flat: bool,
) -> PyResult<Bound<'py, PyTuple>> {
    let shape = Layer::new(geometry, scale).volume_shape(shape, is_flat).map_err(Failure::from)?;
    PyTuple::new(py, shape)
}

#[pyfunction]
pub fn cost_volume(
    place: Place,
    a: &Object,
    b: &Object,
    out: &Object,
    geometry: Geometry,
    scale: f64,
) -> PyResult<()> {
    let images = [&Operand::new(a)?, &Operand::new(b)?];
    Layer::new(geometry, scale).forward(a.py(), &place, images, Operand::new(out)?)
}

/// The gradient of one input, which depends only on `partner`, the other.
#[pyfunction]
pub fn cost_volume_gradient(
    place: Place,
    upstream: &Object,
    partner: &Object,
    out: &Object,
    geometry: Geometry,
    scale: f64,
    is_of_b: bool,
) -> PyResult<()> {
    fn typed<T: Typed + Float>(
        call: &Call,
        layer: &CostVolume,
        out: &Operand,
        is_of_b: bool,
    ) -> Result<(), Failure> {
        let (upstream, partner) = (call.read::<T, 5>(0)?, call.read(1)?);
        call.write(out, |out| {
            let (upstream, partner) = (upstream.view(), partner.view());
            let (of_a, of_b) = if is_of_b { (None, Some(out)) } else { (Some(out), None) };
            call.stream.cost_volume_backward_into(partner, partner, upstream, layer, of_a, of_b)
        })
    }
    let (py, layer) = (out.py(), Layer::new(geometry, scale));
    let upstream = layer.unflattened(Operand::new(upstream)?);
    let (partner, out) = (Operand::new(partner)?, Operand::new(out)?);
    let work = for_float!(typed, partner.dtype);
    call::run(py, &place, &[("upstream", &upstream), ("partner", &partner)], &out, |call| {
        work(call, &layer.parameters, &out, is_of_b)
    })
}

/// The gradients of both inputs, in one launch.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "every native function takes its arrays one by one")]
pub fn cost_volume_gradients(
    place: Place,
    upstream: &Object,
    a: &Object,
    b: &Object,
    of_a: &Object,
    of_b: &Object,
    geometry: Geometry,
    scale: f64,
) -> PyResult<()> {
    fn typed<T: Typed + Float>(
        call: &Call,
        layer: &CostVolume,
        [of_a, of_b]: [&Operand; 2],
    ) -> Result<(), Failure> {
        if of_a.may_overlap(of_b) {
            return Err(Failure::argument("of_a", "overlaps `of_b`"));
        }
        let (upstream, a, b) = (call.read::<T, 5>(0)?, call.read(1)?, call.read(2)?);
        call.write(of_a, |of_a| {
            call.write(of_b, |of_b| {
                let (upstream, a, b) = (upstream.view(), a.view(), b.view());
                call.stream.cost_volume_backward_into(a, b, upstream, layer, Some(of_a), Some(of_b))
            })
        })
    }
    let (py, layer) = (a.py(), Layer::new(geometry, scale));
    let upstream = layer.unflattened(Operand::new(upstream)?);
    let (a, b) = (Operand::new(a)?, Operand::new(b)?);
    let (of_a, of_b) = (Operand::new(of_a)?, Operand::new(of_b)?);
    let work = for_float!(typed, a.dtype);
    call::run(py, &place, &[("upstream", &upstream), ("a", &a), ("b", &b)], &of_a, |call| {
        work(call, &layer.parameters, [&of_a, &of_b])
    })
}
