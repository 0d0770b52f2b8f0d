//! Builds, tests and lints the Python package.

use crate::{root, shell, source_files, tools};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

const MODULE: &str = "inbounds/_native.abi3.so";

/// A wheel that loads on glibc 2.28 and later, whatever this machine has.
pub fn wheel(sh: &Shell, profile: &str, folder: &Path) -> Result<PathBuf> {
    // Python ends a daemon thread by unwinding it with libgcc. Zig would link an unwinder of its own,
    // which crashes on libgcc's frames.
    let unwinder = cmd!(sh, "cc -print-file-name=libgcc_s.so.1").read()?;
    let build = ["build", "--profile", profile, "--zig", "--compatibility=manylinux_2_28"];
    package(sh, &build, &["--", &format!("-Clink-arg={unwinder}")], "whl", folder)
}

pub fn source_archive(folder: &Path) -> Result<PathBuf> {
    package(&shell()?, &["sdist"], &[], "gz", folder)
}

fn package(
    sh: &Shell,
    arguments: &[&str],
    for_rustc: &[&str],
    extension: &str,
    folder: &Path,
) -> Result<PathBuf> {
    let (_root, bin) = (sh.push_dir(root()), tools::python_environment(tools::NEWEST)?);
    source_files(folder, extension).iter().try_for_each(|old| sh.remove_path(old))?;
    cmd!(sh, "{bin}/maturin {arguments...} --out {folder} {for_rustc...}")
        .env("CARGO_ZIGBUILD_PYTHON_PATH", bin.join("python"))
        .run()?;
    source_files(folder, extension).pop().context("maturin built nothing")
}

/// Builds `tests/fake-cuda`, for the Python tests.
pub fn fake_driver() -> Result<PathBuf> {
    let (sh, folder) = (shell()?, root().join("target/fake-cuda"));
    cmd!(sh, "cargo build --quiet --release --package fake-cuda --target-dir {folder}").run()?;
    Ok(folder.join("release/libfake_cuda.so"))
}

/// Installs `wheel` into the folder `site`.
fn install(bin: &Path, wheel: &Path, site: &Path) -> Result<()> {
    let sh = shell()?;
    Ok(cmd!(sh, "{bin}/python -m pip install --quiet --no-deps --target {site} {wheel}").run()?)
}

/// Builds each source into its file, as a user of `wheel` would.
pub fn build_kernels(wheel: &Path, sources: &[(&str, PathBuf)]) -> Result<()> {
    let (sh, bin) = (shell()?, tools::python_environment(tools::NEWEST)?);
    let site = sh.create_temp_dir()?;
    install(&bin, wheel, site.path())?;
    sh.set_var("PYTHONPATH", site.path());
    sh.set_var("RUST_SRC_PATH", tools::rust_src()?);
    for (source, file) in sources {
        cmd!(sh, "{bin}/python -m inbounds build {source} -o {file}").run()?;
    }
    Ok(())
}

fn pytest(bin: &Path, site: &Path, arguments: &[&str]) -> Result<()> {
    let sh = shell()?;
    Ok(cmd!(sh, "{bin}/python -m pytest -q -rs -n auto host/python/tests {arguments...}")
        .env("PYTHONPATH", site)
        // The compiler of conda-forge's PyTorch 2.7 expects an environment that is activated.
        .env("CONDA_PREFIX", bin.join(".."))
        // Otherwise the idle threads of one worker spin on the other's core.
        .env("OMP_WAIT_POLICY", "PASSIVE")
        .env("INBOUNDS_FAKE_DRIVER", fake_driver()?)
        .env("RUST_SRC_PATH", tools::rust_src()?)
        .run()?)
}

/// Tests the package in the checkout, with the native module that cargo left in `built`.
pub fn test(built: &Path) -> Result<()> {
    let (sh, site) = (shell()?, root().join("host/python"));
    let module = site.join(MODULE);
    sh.copy_file(built.join("lib_native.so"), &module)?;
    let outcome = pytest(&tools::python_environment(tools::NEWEST)?, &site, &[]);
    sh.remove_path(module)?;
    outcome
}

/// Tests `wheel` on the oldest glibc, Python, NumPy and PyTorch that it promises to work with. It need not
/// be optimised: the native module in `built` stands in for its own where the linker cannot matter.
pub fn test_oldest(wheel: &Path, built: &Path) -> Result<()> {
    let (sh, bin) = (shell()?, tools::python_environment(tools::OLDEST)?);
    let scratch = sh.create_temp_dir()?;
    let site = scratch.path();
    install(&bin, wheel, site)?;
    let glibc = bin.join("../x86_64-conda-linux-gnu/sysroot/lib64");
    let script = "import inbounds, os; print(os.confstr('CS_GNU_LIBC_VERSION'), inbounds.convolve([2], [3]))";
    let printed =
        cmd!(sh, "{glibc}/ld-linux-x86-64.so.2 --library-path {glibc} {bin}/python -c {script}")
            .env("PYTHONPATH", site)
            .read()?;
    ensure!(printed == "glibc 2.28 [6]", "it printed {printed:?}");
    let of_wheel = "outlasts_the_hold or self_check or test_the_readme";
    pytest(&bin, site, &["-k", of_wheel])?;
    sh.copy_file(built.join("lib_native.so"), site.join(MODULE))?;
    // The first is the newest SciPy's, which needs a newer NumPy. The others are slow, and depend on
    // none of these versions.
    let left_out = ["scipy_suite", "building", "docs", "random_signatures"]
        .map(|name| format!("--ignore=host/python/tests/test_{name}.py"));
    let others = ["-k", &format!("not ({of_wheel})")];
    pytest(&bin, site, &[&others[..], &left_out.each_ref().map(String::as_str)].concat())
}

pub fn lint() -> Result<()> {
    let (sh, bin) = (shell()?, tools::python_environment(tools::NEWEST)?);
    cmd!(sh, "{bin}/ruff check").run()?;
    cmd!(sh, "{bin}/ruff format --check").run()?;
    Ok(cmd!(sh, "{bin}/python -m mypy").run()?)
}
