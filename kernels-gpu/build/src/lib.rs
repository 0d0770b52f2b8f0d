//! Compiles a crate of kernels to PTX with rustc's own NVPTX back end. The crate's `build.rs` is:
//!
//! ```no_run
//! # #[allow(clippy::needless_doctest_main)]
//! fn main() {
//!     inbounds_build::compile_kernels();
//! }
//! ```
//!
//! This is the job of `cuda_builder`, whose published release needs a compiler from 2021.

mod compile;
mod explain;
mod finish;
mod remainder;
mod sysroot;
mod toolchain;

#[doc(hidden)]
pub use {
    compile::Inputs, compile::KernelCrate, finish::Finished, sysroot::cache, toolchain::ask_rustc,
};

use anyhow::{Context, Result};
use std::path::PathBuf;
use std::{env, fs, process};

/// Compiles the library of the package for the GPU, where `embed_ptx!` finds the result. Cargo runs it
/// again whenever a source of the kernels changes. On an error it prints the cause and fails the build.
///
/// It needs the source of Rust's standard library: the toolchain's `rust-src`, or the `library` folder that
/// `RUST_SRC_PATH` names. From that it builds `core` once for each compiler, in `~/.cache/inbounds` or under
/// `XDG_CACHE_HOME`.
pub fn compile_kernels() {
    if let Err(error) = compile_package() {
        eprintln!("error: {error:#}");
        process::exit(1);
    }
}

fn given(name: &str) -> Result<String> {
    env::var(name)
        .with_context(|| format!("cargo sets {name} for a build script, and this lacks it"))
}

fn compile_package() -> Result<()> {
    let (folder, out) = (given("CARGO_MANIFEST_DIR")?, PathBuf::from(given("OUT_DIR")?));
    println!("cargo::rerun-if-changed={folder}/Cargo.toml");
    // The GPU's build runs this script too, and Python makes the PTX itself.
    if given("TARGET")? == toolchain::TARGET || env::var_os(compile::FOR_PYTHON).is_some() {
        return Ok(());
    }
    // OUT_DIR is `target/PROFILE/build/PACKAGE/out`. All profiles and packages share the dependencies.
    let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("inbounds-gpu");
    let features = Some(given("CARGO_CFG_FEATURE")?);
    let kernels = KernelCrate { features, ..KernelCrate::new(folder.clone().into(), target_dir) };
    let (finished, inputs) = kernels.compile(&out)?;
    fs::write(out.join("kernels.ptx"), finished.text_of(""))?;

    let lock_file = kernels.folder.ancestors().map(|each| each.join("Cargo.lock"));
    for source in inputs.files.into_iter().chain(lock_file.filter(|file| file.exists()).take(1)) {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    println!("cargo::rustc-env=INBOUNDS_BUILT_PACKAGE={folder}");
    Ok(())
}
