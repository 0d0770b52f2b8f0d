//! The one way into a user's kernel.

use crate::arrays::{Object, exported};
use crate::errors::{BuildError, detached, raised};
use crate::framework::{Framework, Where};
use inbounds::Complex;
use inbounds::foreign::loaded::{self, Argument, Form, Plan};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyComplex, PyFloat, PyInt, PyString, PyTuple};
use std::sync::LazyLock;

/// CUDA's own switch, with which every launch waits. Ours then report their faults at once.
static IS_BLOCKING: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"));

/// A name, what it takes, whether it is written, and a record's fields.
#[derive(IntoPyObject)]
pub struct Described(&'static str, &'static str, bool, Vec<Described>);

fn describe((name, form): (&'static str, Form)) -> Described {
    match form {
        Form::Value(..) | Form::Flag => Described(name, "value", false, Vec::new()),
        Form::View(form) | Form::Grids(form) => {
            Described(name, "array", form.is_written, Vec::new())
        }
        Form::Ragged(form) | Form::List(form) => {
            Described(name, "list", form.is_written, Vec::new())
        }
        Form::Records(names, fields) => {
            let named =
                names.iter().zip(fields.iter()).map(|(name, field)| (name.get(), field.form));
            Described(name, "records", false, named.map(describe).collect())
        }
    }
}

/// From one of Python's own types, to which the package has converted any other.
fn to_value(name: &str, value: &Object) -> PyResult<Argument> {
    Ok(if let Ok(float) = value.cast::<PyFloat>() {
        Argument::Float(float.value())
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Argument::Flag(flag.is_true())
    } else if value.is_instance_of::<PyInt>() {
        let too_large = |_| PyValueError::new_err(format!("`{name}` has more than 127 bits"));
        Argument::Integer(value.extract().map_err(too_large)?)
    } else if let Ok(number) = value.cast::<PyComplex>() {
        Argument::Complex(Complex::new(number.real(), number.imag()))
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        Argument::Bytes(bytes.as_bytes().into())
    } else if let Ok(text) = value.cast::<PyString>() {
        Argument::Text(text.to_string_lossy().into())
    } else {
        each_of(value, |item| to_value(name, item))?
    })
}

fn each_of<'py>(
    items: &Object<'py>,
    mut read: impl FnMut(&Object<'py>) -> PyResult<Argument>,
) -> PyResult<Argument> {
    items
        .cast::<PyTuple>()?
        .iter()
        .map(|item| read(&item))
        .collect::<PyResult<_>>()
        .map(Argument::Items)
}

/// `array` reads one array.
fn to_argument<'py>(
    (name, form): (&'static str, Form),
    value: &Object<'py>,
    array: &mut dyn FnMut(&'static str, &Object<'py>) -> PyResult<Argument>,
) -> PyResult<Argument> {
    match form {
        Form::Value(..) | Form::Flag => to_value(name, value),
        Form::View(_) | Form::Grids(_) => array(name, value),
        Form::Ragged(_) | Form::List(_) => each_of(value, |item| array(name, item)),
        Form::Records(_, fields) => each_of(value, |record| {
            let values = fields.iter().enumerate();
            let values = values
                .map(|(i, field)| to_argument((name, field.form), &record.get_item(i)?, array));
            values.collect::<PyResult<_>>().map(Argument::Items)
        }),
    }
}

/// A kernel of a library. Each launch takes a tuple of its arguments in order, in which every list and
/// record is a tuple too, and the generic parameters that the caller gave, each with its position.
#[pyclass(frozen)]
pub struct Kernel(loaded::Kernel);

type Generics<'py> = Vec<(usize, Object<'py>)>;

/// The kernels of a library and its PTX, which `inbounds-build` has made.
#[pyfunction]
pub fn open_kernels(library: &[u8], ptx: String) -> PyResult<Vec<Kernel>> {
    // SAFETY: the package has checked that the two are whole. `load` says that it trusts the file.
    let kernels = unsafe { loaded::open(library, ptx) }.map_err(BuildError::new_err)?;
    Ok(kernels.into_iter().map(Kernel).collect())
}

impl Kernel {
    fn arguments<'py>(
        &self,
        values: &Bound<'py, PyTuple>,
        array: &mut dyn FnMut(&'static str, &Object<'py>) -> PyResult<Argument>,
    ) -> PyResult<Vec<Argument>> {
        let parameters = self.0.parameters().enumerate();
        parameters
            .map(|(i, parameter)| to_argument(parameter, &values.get_item(i)?, array))
            .collect()
    }

    fn plan<'a>(
        &self,
        blocks: usize,
        arguments: &'a [Argument],
        generics: Generics,
    ) -> PyResult<Plan<'a>> {
        let names = self.0.exported.generics;
        let generics =
            generics.iter().map(|(i, value)| Ok((*i, to_value(names[*i].name.get(), value)?)));
        raised(self.0.plan(blocks, arguments, &generics.collect::<PyResult<Vec<_>>>()?))
    }
}

/// `allocate` exports a new array of so many bytes, beside the others.
fn run(plan: Plan, place: Where, allocate: &Object) -> PyResult<()> {
    let bytes = plan.scratch_bytes();
    let array = (bytes > 0).then(|| allocate.call1((bytes,))).transpose()?;
    let scratch = array.as_ref().map(|array| exported("scratch", array)).transpose()?;
    let (place, _) = place.resolve(plan.gpu());
    // SAFETY: each array has been found within its storage, which its export keeps alive. A GPU framework
    // frees it in the order of its current stream, which is the place. The package passes only writable
    // outputs, and the scratch is new.
    detached(allocate.py(), || unsafe { plan.run(place, scratch.as_ref(), *IS_BLOCKING) })
}

#[pymethods]
impl Kernel {
    #[getter]
    fn path(&self) -> &'static str {
        self.0.path
    }

    #[getter]
    fn doc(&self) -> &'static str {
        self.0.exported.doc.get()
    }

    #[getter]
    fn heading(&self) -> &'static str {
        self.0.exported.heading.get()
    }

    #[getter]
    fn parameters(&self) -> Vec<Described> {
        self.0.parameters().map(describe).collect()
    }

    /// The name of each, whether it is a type, and its values in words.
    #[getter]
    fn generics(&self) -> Vec<(&'static str, bool, String)> {
        let generics = self.0.exported.generics.iter().enumerate();
        generics.map(|(i, each)| (each.name.get(), each.is_type, self.0.values_of(i))).collect()
    }

    /// `exports` has one for each array among the values, in order.
    fn launch(
        &self,
        blocks: usize,
        values: &Bound<PyTuple>,
        generics: Generics,
        exports: &Object,
        place: Where,
        allocate: &Object,
    ) -> PyResult<()> {
        let mut positions = 0..;
        let arguments = self.arguments(values, &mut |name, _| {
            exported(name, &exports.get_item(positions.next())?).map(Argument::Array)
        })?;
        run(self.plan(blocks, &arguments, generics)?, place, allocate)
    }

    /// Runs on a framework's own arrays, in one step. Where one is unusual it gives `False`, and leaves the
    /// launch to the other method. Arrays in host memory run at `on_cpu`.
    fn shortcut<'py>(
        &self,
        framework: &Framework,
        blocks: usize,
        values: Bound<'py, PyTuple>,
        generics: Generics<'py>,
        on_cpu: &Object<'py>,
        allocate: &Object<'py>,
    ) -> PyResult<bool> {
        let (py, mut exports, mut is_usual, mut gpu) = (values.py(), Vec::new(), true, None);
        let found = self.arguments(&values, &mut |name, array| {
            exports.push(framework.export.bind(py).call1((array,))?);
            let operand = exported(name, &exports[exports.len() - 1])?;
            is_usual &= operand.is_aligned() && *gpu.get_or_insert(operand.gpu()) == operand.gpu();
            Ok(Argument::Array(operand))
        });
        let arguments = match found {
            Ok(arguments) if is_usual => arguments,
            Err(error) if !error.is_instance_of::<PyException>(py) => return Err(error),
            _ => return Ok(false),
        };
        let plan = self.plan(blocks, &arguments, generics)?;
        let place = match plan.gpu() {
            Some(gpu) => framework.current_stream.bind(py).call1((gpu,))?,
            None => on_cpu.call0()?,
        };
        run(plan, place.extract()?, allocate).map(|()| true)
    }
}
