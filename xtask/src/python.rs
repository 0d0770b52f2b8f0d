//! Builds, tests and lints the Python package.

use crate::{root, shell, source_files, tools};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use xshell::cmd;

/// `command` is `build` for a wheel or `sdist`. Returns the file that it left in `folder`.
pub fn package(command: &str, folder: &Path) -> Result<PathBuf> {
    let (sh, bin) = (shell()?, tools::python_environment()?);
    let (extension, options): (_, &[&str]) =
        if command == "sdist" { ("gz", &[]) } else { ("whl", &["--release"]) };
    source_files(folder, extension).iter().try_for_each(|old| sh.remove_path(old))?;
    cmd!(sh, "{bin}/maturin {command} {options...} --out {folder}")
        .env("PYO3_PYTHON", bin.join("python"))
        .run()?;
    source_files(folder, extension).pop().context("maturin built nothing")
}

/// Tests the package as a user gets it: installed from the wheel.
pub fn test() -> Result<()> {
    let (sh, bin) = (shell()?, tools::python_environment()?);
    let wheel = package("build", &root().join("target/wheels"))?;
    cmd!(sh, "{bin}/python -m pip install --quiet --no-deps --force-reinstall {wheel}").run()?;
    Ok(cmd!(sh, "{bin}/python -m pytest -q -rs host/python/tests").run()?)
}

pub fn lint() -> Result<()> {
    let (sh, bin) = (shell()?, tools::python_environment()?);
    cmd!(sh, "{bin}/ruff check").run()?;
    cmd!(sh, "{bin}/ruff format --check").run()?;
    Ok(cmd!(sh, "{bin}/python -m mypy").run()?)
}
