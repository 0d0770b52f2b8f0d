//! A whole call on a framework's arrays in one step, as the checks in Python would cost a small call
//! more than its launch. Anything unusual gives `None`, and is left to them.

use crate::call::Place;
use crate::correlation::{Geometry, Layer};
use crate::filter::{Request, parse_method};
use crate::operand::Operand;
use crate::operations::Object;
use inbounds::Mode;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// Four functions of one framework.
#[pyclass(frozen)]
pub struct Shortcut {
    /// From an array to its DLPack capsule.
    export: Py<PyAny>,
    /// From an array and a shape to a new array like it.
    allocate: Py<PyAny>,
    /// From an array and a count to a new array of so many bytes beside it.
    scratch: Py<PyAny>,
    /// From a GPU's ordinal to the handle of its current stream.
    current_stream: Py<PyAny>,
}

fn parse_mode(lags: &Object) -> Option<Mode> {
    match lags.extract::<&str>() {
        Ok("full") => Some(Mode::Full),
        Ok("same") => Some(Mode::Same),
        Ok("valid") => Some(Mode::Valid),
        Ok(_) => None,
        Err(_) => lags.extract().ok().map(|(first, count)| Mode::Lags { first, count }),
    }
}

impl Shortcut {
    fn operand(&self, array: &Object) -> Option<Operand> {
        let operand = Operand::new(&self.export.bind(array.py()).call1((array,)).ok()?).ok()?;
        operand.address.is_multiple_of(operand.dtype.bytes()).then_some(operand)
    }

    fn run<'py>(
        &self,
        [first, second]: [&Object<'py>; 2],
        shape: impl FnOnce(&Operand, &Operand) -> Option<Vec<usize>>,
        operation: impl FnOnce(&Place, [&Operand; 2], Operand) -> PyResult<()>,
    ) -> PyResult<Option<Object<'py>>> {
        let (py, like) = (first.py(), first);
        let Some((first, second)) = self.operand(first).zip(self.operand(second)) else {
            return Ok(None);
        };
        let is_alike = (first.gpu, first.dtype) == (second.gpu, second.dtype);
        let Some(shape) = shape(&first, &second).filter(|_| is_alike) else {
            return Ok(None);
        };
        let result = self.allocate.bind(py).call1((like, PyTuple::new(py, shape)?))?;
        let Some(out) = self.operand(&result).filter(|out| out.gpu == first.gpu) else {
            return Ok(None);
        };
        let place = match out.gpu {
            Some(gpu) => Place::Stream(self.current_stream.bind(py).call1((gpu,))?.extract()?),
            None => Place::Device("cpu".to_owned()),
        };
        operation(&place, [&first, &second], out).map(|()| Some(result))
    }
}

#[pymethods]
impl Shortcut {
    #[new]
    fn new(
        export: Py<PyAny>,
        allocate: Py<PyAny>,
        scratch: Py<PyAny>,
        current_stream: Py<PyAny>,
    ) -> Self {
        Self { export, allocate, scratch, current_stream }
    }

    /// Along the last axis, with one filter. `lags` is a mode, or the first lag and their number.
    fn filter<'py>(
        &self,
        x: &Object<'py>,
        h: &Object<'py>,
        lags: &Object<'py>,
        is_convolution: bool,
        method: &Object<'py>,
    ) -> PyResult<Option<Object<'py>>> {
        let method = method.extract().ok().and_then(|name| parse_method(name).ok());
        let Some((mode, method)) = parse_mode(lags).zip(method) else { return Ok(None) };
        // The signs of integers, which decide the result's dtype, are not known here.
        let shape = |x: &Operand, h: &Operand| match (&x.shape[..], &h.shape[..]) {
            ([batch @ .., samples], &[taps]) if !x.dtype.is_integer() => {
                Some([batch, &[mode.output_len(*samples, taps).ok()?]].concat())
            }
            _ => None,
        };
        let py = x.py();
        let allocate =
            |bytes: usize| self.export.bind(py).call1((self.scratch.bind(py).call1((x, bytes))?,));
        self.run([x, h], shape, |place, [signal, filter], out| {
            let first =
                mode.first_lag(is_convolution, signal.shape[signal.shape.len() - 1], filter.len());
            let request = Request {
                first,
                after: 0,
                is_convolution,
                method,
                is_ordered: false,
                beyond: None,
            };
            request.run(py, place, ([signal, filter, &out], &[]), allocate)
        })
    }

    fn cost_volume<'py>(
        &self,
        a: &Object<'py>,
        b: &Object<'py>,
        geometry: Geometry,
        scale: f64,
        is_flat: bool,
    ) -> PyResult<Option<Object<'py>>> {
        let layer = Layer::new(geometry, scale);
        let shape = |a: &Operand, b: &Operand| {
            let image = a.shape[..]
                .try_into()
                .ok()
                .filter(|_| a.shape == b.shape && a.dtype.is_real_float())?;
            layer.volume_shape(image, is_flat).ok()
        };
        self.run([a, b], shape, |place, images, out| layer.forward(a.py(), place, images, out))
    }
}
