//! Finds the tools that are not part of a Rust installation, or installs them under `target/tools`.

use crate::{root, shell};
use anyhow::{Context, Result, bail};
use std::env;
use std::path::{Path, PathBuf};
use xshell::cmd;

const CUDA_VERSION: &str = "13.0";

fn folder(name: &str) -> PathBuf {
    root().join("target/tools").join(name)
}

fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

/// Returns `prefix/inside`, after installing `package` from conda-forge if it is not there.
fn from_conda_forge(
    package: &str,
    prefix: &Path,
    inside: &str,
    otherwise: &str,
) -> Result<PathBuf> {
    let wanted = prefix.join(inside);
    if !wanted.exists() {
        if on_path("micromamba").is_none() {
            bail!(
                "{package} is missing. {otherwise}, or put micromamba on the PATH to get it from conda-forge."
            );
        }
        let sh = shell()?;
        sh.remove_path(prefix)?;
        cmd!(sh, "micromamba create --yes --quiet --prefix {prefix} --override-channels --channel conda-forge --no-deps {package}")
            .run()
            .with_context(|| format!("conda-forge did not supply {package}. {otherwise}."))?;
    }
    Ok(wanted)
}

/// Such as "1.95.0".
pub fn rustc_version() -> Result<String> {
    let sh = shell()?;
    let line = cmd!(sh, "rustc --version").read()?;
    Ok(line.split(' ').nth(1).context("rustc printed no version")?.to_owned())
}

/// The source of this rustc's standard library, from which `core` is built for the GPU.
pub fn rust_src() -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let sh = shell()?;
    let own = Path::new(&cmd!(sh, "rustc --print sysroot").read()?).join(LIBRARY);
    if own.exists() {
        return Ok(own);
    }
    let version = rustc_version()?;
    let advice = "Add the `rust-src` component to your Rust toolchain";
    from_conda_forge(
        &format!("rust-src={version}"),
        &folder(&format!("rust-src-{version}")),
        LIBRARY,
        advice,
    )
}

/// NVIDIA's PTX assembler, which needs no GPU.
pub fn ptxas() -> Result<PathBuf> {
    on_path("ptxas").map(Ok).unwrap_or_else(|| {
        let package = format!("cuda-nvcc-tools={CUDA_VERSION}");
        from_conda_forge(
            &package,
            &folder("cuda"),
            "bin/ptxas",
            "Install a CUDA toolkit for `ptxas`",
        )
    })
}

/// The `bin` folder of a Python environment that holds `requirements`.
pub fn python_environment(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    let (sh, prefix) = (shell()?, folder(name));
    let (stamp, wanted) = (prefix.join("requirements"), requirements.join("\n"));
    if !sh.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        cmd!(sh, "python3 -m venv --clear {prefix}").run()?;
        cmd!(sh, "{prefix}/bin/python -m pip install --quiet {requirements...}").run()?;
        sh.write_file(stamp, wanted)?;
    }
    Ok(prefix.join("bin"))
}
