//! Finds the tools that are not part of a Rust installation, or installs them under `target/tools`.

use crate::{root, shell};
use anyhow::{Context, Result, bail};
use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use xshell::cmd;

const CUDA_VERSION: &str = "13.0";
const NEWEST_RUST: &str = "1.96";

fn folder(name: &str) -> PathBuf {
    root().join("target/tools").join(name)
}

/// Held while a tool is looked for or installed, since tasks may run side by side.
fn locked(prefix: &Path) -> Result<File> {
    fs::create_dir_all(folder(""))?;
    let lock = File::create(prefix.with_added_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}

fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

fn micromamba(prefix: &Path, arguments: &[&str]) -> Result<()> {
    let sh = shell()?;
    sh.remove_path(prefix)?;
    let _package_cache = locked(&folder("micromamba"))?;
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
    let (wanted, _lock) = (prefix.join(inside), locked(prefix)?);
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

/// The `bin` folder of the newest supported Rust, which has its own `rust-src`.
pub fn newest_rust() -> Result<PathBuf> {
    let prefix = folder(&format!("rust-{NEWEST_RUST}"));
    if !prefix.join("bin/cargo").exists() {
        let host = format!("rust-std-{}-unknown-linux-gnu", env::consts::ARCH);
        let [rust, std, source] =
            ["rust", &host, "rust-src"].map(|name| format!("{name}={NEWEST_RUST}"));
        micromamba(&prefix, &["--no-deps", &rust, &std, &source])?;
    }
    Ok(prefix.join("bin"))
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

/// Packages for the Python tests.
pub struct Environment {
    name: &'static str,
    torch: &'static str,
    from_conda_forge: &'static [&'static str],
    from_pypi: &'static [&'static str],
}

/// With the lints and the tools that build a wheel.
pub const NEWEST: Environment = Environment {
    name: "python",
    torch: "2.13",
    from_conda_forge: &["python=3.12", "torchvision"],
    from_pypi: &[
        "dask==2026.11.0",
        "maturin==1.16.0",
        "mypy==2.5.0",
        "onnxruntime==1.32.0",
        "onnxscript==0.7.2",
        "ruff==0.17.8",
        "scipy==1.18.1",
        "tqdm",
        "types-tqdm",
        "ziglang",
    ],
};

/// The oldest versions that pyproject.toml allows. It needs micromamba.
pub const OLDEST: Environment = Environment {
    name: "oldest",
    torch: "2.7",
    from_conda_forge: &["python=3.10", "numpy=1.23", "sysroot_linux-64=2.28"],
    from_pypi: &["numpy==1.23.*", "dask", "scipy"],
};

/// Returns its `bin` folder. PyTorch is conda-forge's CPU build where micromamba is on the PATH, else
/// PyPI's, which is several gigabytes with CUDA.
pub fn python_environment(environment: Environment) -> Result<PathBuf> {
    let Environment { name, torch, from_conda_forge, from_pypi } = environment;
    let (sh, prefix) = (shell()?, folder(name));
    let _lock = locked(&prefix)?;
    let (conda_torch, pypi_torch) = (format!("pytorch-cpu={torch}"), format!("torch=={torch}.*"));
    let from_conda_forge = [from_conda_forge, &["pip", &conda_torch]].concat();
    let mut from_pypi = [from_pypi, &["hypothesis", "pytest", "pytest-xdist"]].concat();
    let (stamp, wanted) =
        (prefix.join("requirements"), [&*from_conda_forge, &from_pypi].concat().join(" "));
    if !sh.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        if on_path("micromamba").is_some() || name == OLDEST.name {
            micromamba(&prefix, &from_conda_forge)?;
        } else {
            cmd!(sh, "python3 -m venv --clear {prefix}").run()?;
            from_pypi.extend([&pypi_torch, "torchvision"]);
        }
        cmd!(sh, "{prefix}/bin/python -m pip install --quiet {from_pypi...}").run()?;
        sh.write_file(stamp, wanted)?;
    }
    Ok(prefix.join("bin"))
}
