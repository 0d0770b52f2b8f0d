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

fn micromamba(prefix: &Path, arguments: &[&str]) -> Result<()> {
    let sh = shell()?;
    sh.remove_path(prefix)?;
    let options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"];
    Ok(cmd!(sh, "micromamba create {options...} --prefix {prefix} {arguments...}").run()?)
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
        micromamba(prefix, &["--no-deps", package])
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

/// The `bin` folder of a Python environment for the tests and lints. Its PyTorch is conda-forge's CPU
/// build where micromamba is on the PATH, else PyPI's, which is several gigabytes with CUDA.
pub fn python_environment() -> Result<PathBuf> {
    const TORCH_VERSION: &str = "2.13";
    const REQUIREMENTS: [&str; 7] = [
        "maturin==1.16.0",
        "mypy==2.5.0",
        "ruff==0.17.8",
        "hypothesis",
        "numpy",
        "pytest",
        "scipy==1.18.1",
    ];
    let (sh, prefix) = (shell()?, folder("python"));
    let (stamp, wanted) =
        (prefix.join("requirements"), format!("{TORCH_VERSION} {REQUIREMENTS:?}"));
    if !sh.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        let mut from_pypi = REQUIREMENTS.map(String::from).to_vec();
        if on_path("micromamba").is_some() {
            micromamba(&prefix, &["python=3.12", "pip", &format!("pytorch-cpu={TORCH_VERSION}")])?;
        } else {
            cmd!(sh, "python3 -m venv --clear {prefix}").run()?;
            from_pypi.push(format!("torch=={TORCH_VERSION}.*"));
        }
        cmd!(sh, "{prefix}/bin/python -m pip install --quiet {from_pypi...}").run()?;
        sh.write_file(stamp, wanted)?;
    }
    Ok(prefix.join("bin"))
}
