//! From the library's errors to Python's.

use crate::exit;
use inbounds::Error;
use pyo3::create_exception;
use pyo3::exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use std::fmt::Display;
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

/// A Python exception that can be made without the GIL.
pub struct Failure(PyErr, Option<usize>);

impl Failure {
    pub fn argument(name: &str, problem: impl Display) -> Self {
        Self(PyValueError::new_err(format!("`{name}` {problem}")), None)
    }

    /// The bytes of an allocation that failed.
    pub fn missing_bytes(&self) -> Option<usize> {
        self.1
    }

    pub fn dtype(name: &str) -> Self {
        Self(
            PyTypeError::new_err(format!("`{name}` does not have the dtype of the operation")),
            None,
        )
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        let missing_bytes =
            if let Error::OutOfMemory { bytes, .. } = error { Some(bytes) } else { None };
        let exception = match error {
            Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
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
        };
        Self(exception, missing_bytes)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

/// Runs `work` without the GIL. A panic, which would be a bug here, becomes an ordinary exception.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Failure> + Send,
) -> PyResult<T> {
    match py.detach(|| exit::guarded(|| catch_unwind(AssertUnwindSafe(work)))) {
        Ok(result) => Ok(result?),
        Err(_) => {
            Err(PyRuntimeError::new_err("inbounds has a bug, which is described on standard error"))
        }
    }
}
