//! From the library's errors to Python's.

use crate::exit;
use inbounds::Error;
use pyo3::create_exception;
use pyo3::exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

create_exception!(
    inbounds,
    KernelError,
    PyRuntimeError,
    "A kernel went out of range or panicked. The device still works."
);
create_exception!(
    inbounds,
    DeviceError,
    PyRuntimeError,
    "A GPU cannot be used, or its driver failed."
);
create_exception!(
    inbounds,
    BuildError,
    PyRuntimeError,
    "Kernels did not compile, or a file of built kernels cannot be used."
);

thread_local! {
    static SET_ASIDE: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Keeps an exception from Python code that the library called, for [`raised`]. The first one counts.
pub fn set_aside(error: PyErr) {
    SET_ASIDE.set(SET_ASIDE.take().or(Some(error)));
}

/// The result of a call into the library, as Python's.
pub fn raised<T>(result: inbounds::Result<T>) -> PyResult<T> {
    SET_ASIDE.try_with(Cell::take).ok().flatten().map_or(Ok(()), Err)?;
    result.map_err(|error| {
        let message = error.to_string();
        match error {
            _ if error.is_out_of_memory() => PyMemoryError::new_err(message),
            Error::WrongDtype { .. } | Error::Mismatch { is_of_type: true, .. } => {
                PyTypeError::new_err(message)
            }
            Error::VertexOutOfRange { .. }
            | Error::NotAVertexIndex { .. }
            | Error::TriangleOutOfRange { .. } => PyIndexError::new_err(message),
            Error::DeviceUnavailable { .. }
            | Error::Driver { .. }
            | Error::Forked
            | Error::Exiting => DeviceError::new_err(message),
            Error::InvalidArgument { .. }
            | Error::Mismatch { .. }
            | Error::ShapeMismatch { .. }
            | Error::WrongDevice { .. }
            | Error::Overlap { .. }
            | Error::TooLarge { .. } => PyValueError::new_err(message),
            _ => Python::attach(|py| kernel_error(py, error).unwrap_or_else(|failure| failure)),
        }
    })
}

/// With the attributes that the error has. The others are `None`.
fn kernel_error(py: Python<'_>, error: Error) -> PyResult<PyErr> {
    let exception = KernelError::new_err(error.to_string());
    let (kernel, parameter, place) = match error {
        Error::OutOfBounds { kernel, array, index, len, .. } => {
            (Some(kernel), Some(array), Some((index, len)))
        }
        Error::DataRace { kernel, array, .. } | Error::UnwrittenRead { kernel, array, .. } => {
            (Some(kernel), Some(array), None)
        }
        Error::Rejected { kernel, .. } | Error::KernelPanic { kernel, .. } => {
            (Some(kernel), None, None)
        }
        _ => (None, None, None),
    };
    let (value, (index, length)) = (exception.value(py), place.unzip());
    value.setattr("kernel", kernel)?;
    value.setattr("parameter", parameter)?;
    value.setattr("index", index)?;
    value.setattr("length", length)?;
    Ok(exception)
}

/// Runs `work` without the GIL. A panic, which would be a bug here, becomes an ordinary exception.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> inbounds::Result<T> + Send,
) -> PyResult<T> {
    match py.detach(|| exit::guarded(|| catch_unwind(AssertUnwindSafe(work)))) {
        Ok(result) => raised(result),
        Err(_) => {
            Err(PyRuntimeError::new_err("inbounds has a bug, which is described on standard error"))
        }
    }
}
