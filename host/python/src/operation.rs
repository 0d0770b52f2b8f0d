//! The one way into every operation.

use crate::arrays::{Object, exported};
use crate::errors::{detached, raised};
use crate::framework::{Framework, OutputSpec, Where, to_output};
use crate::values::{to_length, with_parameters};
use inbounds::DECLARATIONS;
use inbounds::foreign::{self, Arrays, Declaration, Dtype, Operand, Spec};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// From this many bytes of arrays on, a plan may be past a limit.
const LARGE_BYTES: f64 = (1u64 << 30) as f64;

/// The name of the dtype, the dtype as its framework prints it, the shape, and whether channels are last.
type GivenSpec<'py> = (String, String, Vec<Object<'py>>, bool);
/// The outputs, the dtype to cast each input to, the work in products, and the bytes of all the arrays.
type Description<'py> = (Vec<OutputSpec<'py>>, Vec<Option<&'static str>>, f64, f64);

fn bytes_of<'a>(arrays: impl IntoIterator<Item = &'a Spec>) -> f64 {
    arrays.into_iter().map(|spec| spec.elements() * spec.dtype.map_or(0, Dtype::bytes) as f64).sum()
}

/// One of the library's operations. Each method takes its inputs in order, and its parameters by name.
#[pyclass(frozen)]
pub struct Operation(&'static Declaration);

/// An operation whose arguments have been checked.
struct Checked {
    operation: Box<dyn foreign::Operation>,
    inputs: Vec<Spec>,
    outputs: Vec<Spec>,
}

impl Checked {
    /// The dtype to which each input must be cast, if it is not its own.
    fn casts(&self) -> impl Iterator<Item = Option<Dtype>> {
        let wanted = |(i, input): (_, &Spec)| {
            self.operation.read_as(i, input).filter(|&own| Some(own) != input.dtype)
        };
        self.inputs.iter().enumerate().map(wanted)
    }

    fn bytes(&self) -> f64 {
        bytes_of(self.inputs.iter().chain(&self.outputs))
    }

    /// `allocate` gives so many bytes of the arrays' framework, with the object that keeps them alive.
    fn run<'py>(
        &self,
        py: Python<'py>,
        (place, inputs, outputs): (Where, &[Operand], &[Operand]),
        allocate: impl FnOnce(usize) -> PyResult<(Object<'py>, Operand)>,
    ) -> PyResult<()> {
        let fits = |(output, spec): (&Operand, &Spec)| output.is_described_by(spec);
        if outputs.len() != self.outputs.len() || !outputs.iter().zip(&self.outputs).all(fits) {
            return Err(PyValueError::new_err("the outputs are not those of the operation"));
        }
        let (place, target) = place.resolve(outputs[0].gpu());
        let job = raised(self.operation.plan(Arrays { inputs, outputs, target }))?;
        let scratch = (job.scratch_bytes > 0).then(|| allocate(job.scratch_bytes)).transpose()?;
        let lent = scratch.as_ref().map(|(_, operand)| operand);
        // SAFETY: each array has been found within its storage, which the caller's frame keeps alive. A GPU
        // framework frees it in the order of its current stream, which is the place. The package passes only
        // writable outputs, and the scratch is new.
        detached(py, || unsafe { job.run(place, lent) })
    }
}

impl Operation {
    fn names(&self, count: usize) -> PyResult<impl Iterator<Item = &'static str>> {
        if !(self.0.required..=self.0.inputs.len()).contains(&count) {
            return Err(PyTypeError::new_err(format!(
                "{} does not take {count} arrays",
                self.0.name
            )));
        }
        Ok(self.0.inputs.iter().copied())
    }

    fn check(&self, inputs: Vec<Spec>, parameters: &Bound<PyDict>) -> PyResult<Checked> {
        with_parameters(parameters, |given| {
            let operation = (self.0.parse)(given)?;
            Ok(Checked { outputs: operation.outputs(&inputs)?, operation, inputs })
        })
    }

    fn check_specs(&self, specs: Vec<GivenSpec>, parameters: &Bound<PyDict>) -> PyResult<Checked> {
        let named = self.names(specs.len())?.zip(specs);
        let inputs = named.map(|(name, (dtype, label, shape, is_channels_last))| {
            let shape = shape.iter().map(to_length).collect();
            Spec { name, dtype: Dtype::named(&dtype), label: label.into(), shape, is_channels_last }
        });
        self.check(inputs.collect(), parameters)
    }

    fn check_arrays<'py>(
        &self,
        exports: impl ExactSizeIterator<Item = PyResult<Object<'py>>>,
        parameters: &Bound<PyDict>,
    ) -> PyResult<(Checked, Vec<Operand>)> {
        let named = self.names(exports.len())?.zip(exports);
        let inputs =
            named.map(|(name, each)| exported(name, &each?)).collect::<PyResult<Vec<_>>>()?;
        let checked = self.check(inputs.iter().map(Operand::spec).collect(), parameters)?;
        if checked.casts().any(|cast| cast.is_some()) {
            return Err(PyTypeError::new_err("an input has not been cast"));
        }
        Ok((checked, inputs))
    }
}

#[pymethods]
impl Operation {
    #[classattr]
    const LARGE_BYTES: f64 = LARGE_BYTES;

    #[new]
    fn new(name: &str) -> PyResult<Self> {
        let found = DECLARATIONS.iter().copied().flatten().find(|each| each.name == name);
        found
            .map(Self)
            .ok_or_else(|| PyValueError::new_err(format!("no operation is named {name}")))
    }

    #[getter]
    fn inputs(&self) -> Vec<&'static str> {
        self.0.inputs.into()
    }

    /// Checks the dtypes and shapes, whose lengths may be symbolic.
    fn describe<'py>(
        &self,
        specs: Vec<GivenSpec>,
        parameters: &Bound<'py, PyDict>,
    ) -> PyResult<Description<'py>> {
        let checked = self.check_specs(specs, parameters)?;
        let outputs = checked.outputs.iter().map(|spec| to_output(parameters.py(), spec));
        let casts = checked.casts().map(|cast| cast.map(Dtype::name)).collect();
        let products = checked.operation.products(&checked.inputs, &checked.outputs);
        Ok((outputs.collect::<PyResult<_>>()?, casts, products, checked.bytes()))
    }

    /// Plans the call for row-major arrays, which need not exist.
    fn check_limits(
        &self,
        specs: Vec<GivenSpec>,
        parameters: &Bound<PyDict>,
        place: Where,
        is_on_gpu: bool,
    ) -> PyResult<()> {
        let checked = self.check_specs(specs, parameters)?;
        let (_, target) = place.resolve(is_on_gpu.then_some(0));
        let imagined = |(spec, cast): (&Spec, Option<Dtype>)| {
            let shape = spec.shape.iter().map(|len| len.size().unwrap_or(usize::MAX)).collect();
            let dtype = cast.or(spec.dtype).unwrap_or(Dtype::U8);
            raised(Operand::new(spec.name, (dtype.bytes(), None), dtype, shape, None))
        };
        let inputs = checked
            .inputs
            .iter()
            .zip(checked.casts())
            .map(imagined)
            .collect::<PyResult<Vec<_>>>()?;
        let outputs = checked
            .outputs
            .iter()
            .map(|spec| imagined((spec, None)))
            .collect::<PyResult<Vec<_>>>()?;
        raised(
            checked.operation.plan(Arrays { inputs: &inputs, outputs: &outputs, target }).map(drop),
        )
    }

    /// Runs on exported arrays. `allocate` exports a new array of so many bytes.
    fn launch<'py>(
        &self,
        place: Where,
        inputs: Vec<Object<'py>>,
        outputs: Vec<Object<'py>>,
        parameters: &Bound<'py, PyDict>,
        allocate: &Object<'py>,
    ) -> PyResult<()> {
        let (checked, inputs) = self.check_arrays(inputs.iter().cloned().map(Ok), parameters)?;
        let named = checked.outputs.iter().zip(&outputs);
        let outputs =
            named.map(|(spec, each)| exported(spec.name, each)).collect::<PyResult<Vec<_>>>()?;
        checked.run(allocate.py(), (place, &inputs, &outputs), |bytes| {
            let array = allocate.call1((bytes,))?;
            exported("scratch", &array).map(|operand| (array, operand))
        })
    }

    /// All of a call in one step, as Python's part would cost a small call more than its launch. Anything
    /// unusual gives `None`, and is left to the other methods. So does a call for whose products and bytes
    /// `stays` is false.
    #[pyo3(signature = (framework, arrays, parameters, stays = None))]
    fn shortcut<'py>(
        &self,
        framework: &Framework,
        arrays: &Bound<'py, PyTuple>,
        parameters: &Bound<'py, PyDict>,
        stays: Option<&Object<'py>>,
    ) -> PyResult<Option<Object<'py>>> {
        let py = arrays.py();
        let exports = arrays.iter().map(|array| framework.export.bind(py).call1((array,)));
        let (checked, inputs) = match self.check_arrays(exports, parameters) {
            Err(error) if error.is_instance_of::<pyo3::exceptions::PyException>(py) => {
                return Ok(None);
            }
            found => found?,
        };
        let (first, gpu) = (arrays.get_item(0)?, inputs[0].gpu());
        let is_usual = |input: &Operand| input.gpu() == gpu && input.is_aligned();
        if checked.bytes() >= LARGE_BYTES || !inputs.iter().all(is_usual) {
            return Ok(None);
        }
        if let Some(stays) = stays {
            let products = checked.operation.products(&checked.inputs, &checked.outputs);
            if !stays.call1((products, checked.bytes()))?.is_truthy()? {
                return Ok(None);
            }
        }
        let like = (&first, inputs[0].dtype());
        let allocated = checked.outputs.iter().map(|spec| framework.allocate(like, spec));
        let (mut results, outputs): (Vec<_>, Vec<_>) = allocated.collect::<PyResult<_>>()?;
        if outputs.iter().any(|output| output.gpu() != gpu) {
            return Ok(None);
        }
        let place = match gpu {
            Some(gpu) => framework.current_stream.bind(py).call1((gpu,))?,
            None => framework.cpu_threads.bind(py).call0()?,
        };
        checked.run(py, (Where::Number(place.extract()?), &inputs, &outputs), |bytes| {
            framework.scratch(&first, bytes)
        })?;
        Ok(if results.len() == 1 {
            results.pop()
        } else {
            Some(PyTuple::new(py, results)?.into_any())
        })
    }
}
