//! `inbounds._native`. The package checks kinds of array and allocates outputs; `_native.pyi` has
//! the signatures.

mod call;
mod correlation;
mod dtype;
mod errors;
mod exit;
mod filter;
mod operand;
mod operations;
mod rasterize;
mod shortcut;

use inbounds::{Device, Error, foreign};
use pyo3::prelude::*;

/// The driver's CUDA version, the name of each usable GPU by its device, and why others are not.
type Survey = (Option<(i32, i32)>, Vec<(String, String)>, Vec<String>);

#[pyfunction]
fn survey(py: Python<'_>) -> PyResult<Survey> {
    errors::detached(py, || {
        let (version, found) = foreign::survey()
            .map_or_else(|error| (None, vec![Err(error)]), |(v, gpus)| (Some(v), gpus));
        let (mut gpus, mut problems) = (Vec::new(), Vec::new());
        for (ordinal, name) in found.into_iter().enumerate() {
            match name {
                Ok(name) => gpus.push((format!("cuda:{ordinal}"), name)),
                Err(error) => problems.push(error.to_string()),
            }
        }
        Ok((version, gpus, problems))
    })
}

/// The library's default device. A forked child that did not ask for a GPU gets the CPU.
#[pyfunction]
fn default_device(py: Python<'_>, is_forced: bool) -> PyResult<String> {
    errors::detached(py, || match Device::from_env() {
        Err(Error::Forked) if !is_forced => Ok(Device::cpu().to_string()),
        found => Ok(found?.to_string()),
    })
}

#[pyfunction]
fn cpu_threads() -> usize {
    foreign::cpu_threads()
}

#[pyfunction]
fn synchronize(py: Python<'_>) -> PyResult<()> {
    errors::detached(py, || Ok(foreign::synchronize()?))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::correlation::{
        cost_volume, cost_volume_gradient, cost_volume_gradients, cost_volume_shape,
    };
    #[pymodule_export]
    use super::errors::{DeviceError, KernelError};
    #[pymodule_export]
    use super::filter::{filter, spectrum_into, spectrum_words};
    #[pymodule_export]
    use super::operations::{depth_mask, read_past_end};
    #[pymodule_export]
    use super::rasterize::rasterize;
    #[pymodule_export]
    use super::{cpu_threads, default_device, survey, synchronize};
    #[pymodule_export]
    use super::{exit::begin_exit, shortcut::Shortcut};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
