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
            Error::WrongDtype { .. } => PyTypeError::new_err(message),
            Error::VertexOutOfRange { .. } | Error::NotAVertexIndex { .. } => {
                PyIndexError::new_err(message)
            }
            Error::DeviceUnavailable { .. }
            | Error::Driver { .. }
            | Error::Forked
            | Error::Exiting => DeviceError::new_err(message),
            Error::InvalidArgument { .. }
            | Error::ShapeMismatch { .. }
            | Error::WrongDevice { .. }
            | Error::Overlap { .. }
            | Error::TooLarge { .. } => PyValueError::new_err(message),
            _ => KernelError::new_err(message),
        }
    })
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
