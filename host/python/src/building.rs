//! The compiler's part in `inbounds.load`. The package decides when to build, and where.

use crate::errors::{BuildError, detached};
use inbounds_build::{Inputs, KernelCrate};
use pyo3::prelude::*;
use std::path::PathBuf;

/// What a build made, and the files and the variables of the environment that it read.
type Built = (Vec<u8>, Vec<PathBuf>, Vec<String>);

/// The archive from `build.rs`.
#[pyfunction]
pub fn workspace() -> &'static [u8] {
    include_bytes!(concat!(env!("OUT_DIR"), "/workspace.zip"))
}

#[pyfunction]
pub fn cache_folder() -> PyResult<PathBuf> {
    inbounds_build::cache().map_err(|error| BuildError::new_err(error.to_string()))
}

/// The compiler's whole version, if there is one.
#[pyfunction]
pub fn compiler(py: Python<'_>) -> PyResult<Option<String>> {
    detached(py, || Ok(inbounds_build::ask_rustc("-vV").ok()))
}

/// The PTX of the crate in `folder`, or its library for the CPU. No other build uses `target_dir` meanwhile.
#[pyfunction]
pub fn compile(
    py: Python<'_>,
    folder: PathBuf,
    target_dir: PathBuf,
    is_for_gpu: bool,
    allows_unsafe: bool,
) -> PyResult<Built> {
    let plain = KernelCrate::new(folder, target_dir.clone());
    let kernels = KernelCrate { is_for_python: true, allows_unsafe, ..plain };
    let build = || -> anyhow::Result<(Vec<u8>, Inputs)> {
        if is_for_gpu {
            let (finished, inputs) = kernels.compile(&target_dir)?;
            return Ok((finished.text_of(&format!("{}::", inputs.name)).into(), inputs));
        }
        let library = target_dir.join("kernels.so");
        let inputs = kernels.compile_for_cpu(&library)?;
        Ok((std::fs::read(library)?, inputs))
    };
    let built = detached(py, || Ok(build()))?;
    let (made, inputs) = built.map_err(|error| BuildError::new_err(format!("{error:#}")))?;
    Ok((made, inputs.files, inputs.variables))
}
