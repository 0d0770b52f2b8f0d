//! What the package tells this module of an array's framework, and of where a call runs.

use crate::arrays::{Object, of_new_array};
use crate::interrupt::is_interrupted;
use crate::values::to_python;
use inbounds::foreign::{CpuOptions, Dtype, Operand, Place, Spec, Target};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// The name of the dtype, the shape, and whether channels are last.
pub type OutputSpec<'py> = (&'static str, Bound<'py, PyTuple>, bool);

/// Where a call runs.
#[derive(FromPyObject)]
pub enum Where {
    /// For arrays on a GPU, the handle of their framework's current stream. For others, the CPU's threads.
    Number(usize),
    /// For arrays in host memory, a device's name.
    Name(String),
}

impl Where {
    pub fn resolve(self, gpu: Option<usize>) -> (Place, Target) {
        let options = |threads| CpuOptions { threads, is_interrupted: Some(is_interrupted) };
        match self {
            Self::Number(handle) if gpu.is_some() => (Place::Stream(handle), Target::Gpu),
            Self::Number(threads) => {
                (Place::Device("cpu".into(), options(Some(threads))), Target::Cpu)
            }
            Self::Name(name) => {
                let is_staged = name.to_lowercase().contains("cuda");
                (
                    Place::Device(name, options(None)),
                    if is_staged { Target::Staged } else { Target::Cpu },
                )
            }
        }
    }
}

/// What a call needs from a framework, so that it can be made in one step.
#[pyclass(frozen)]
pub struct Framework {
    /// From an input to what `exported` reads. It may fail for any that is unusual.
    pub export: Py<PyAny>,
    /// From a new array to its DLPack capsule.
    export_new: Py<PyAny>,
    /// From an array and lengths to a new array of its dtype beside it.
    empty_like: Py<PyAny>,
    /// The same, from an array and an `OutputSpec`.
    empty: Py<PyAny>,
    /// From an array and a count to so many bytes beside it, for one call's own use.
    scratch: Py<PyAny>,
    /// From a GPU's ordinal to the handle of its current stream.
    pub current_stream: Py<PyAny>,
    /// The threads for arrays in host memory.
    pub cpu_threads: Py<PyAny>,
}

#[pymethods]
impl Framework {
    #[new]
    fn new(
        export: Py<PyAny>,
        export_new: Py<PyAny>,
        empty_like: Py<PyAny>,
        empty: Py<PyAny>,
        scratch: Py<PyAny>,
        current_stream: Py<PyAny>,
        cpu_threads: Py<PyAny>,
    ) -> Self {
        Self { export, export_new, empty_like, empty, scratch, current_stream, cpu_threads }
    }
}

impl Framework {
    /// The array, and where it is.
    pub fn allocate<'py>(
        &self,
        like: (&Object<'py>, Dtype),
        spec: &Spec,
    ) -> PyResult<(Object<'py>, Operand)> {
        let py = like.0.py();
        let array =
            if spec.dtype == Some(like.1) && !spec.is_channels_last && !spec.shape.is_empty() {
                // PyTorch parses separate lengths half a microsecond sooner than a tuple.
                let mut arguments = Vec::with_capacity(1 + spec.shape.len());
                arguments.push(like.0.clone());
                for length in &spec.shape {
                    arguments.push(to_python(py, length)?);
                }
                self.empty_like.bind(py).call1(PyTuple::new(py, arguments)?)?
            } else {
                let (dtype, shape, is_channels_last) = to_output(py, spec)?;
                self.empty.bind(py).call1((like.0, dtype, shape, is_channels_last))?
            };
        self.located(spec.name, array)
    }

    pub fn scratch<'py>(
        &self,
        like: &Object<'py>,
        bytes: usize,
    ) -> PyResult<(Object<'py>, Operand)> {
        self.located("scratch", self.scratch.bind(like.py()).call1((like, bytes))?)
    }

    fn located<'py>(
        &self,
        name: &'static str,
        array: Object<'py>,
    ) -> PyResult<(Object<'py>, Operand)> {
        let operand = of_new_array(name, &self.export_new.bind(array.py()).call1((&array,))?)?;
        Ok((array, operand))
    }
}

pub fn to_output<'py>(py: Python<'py>, spec: &Spec) -> PyResult<OutputSpec<'py>> {
    let shape = spec.shape.iter().map(|len| to_python(py, len)).collect::<PyResult<Vec<_>>>()?;
    Ok((spec.dtype.map_or("", Dtype::name), PyTuple::new(py, shape)?, spec.is_channels_last))
}
