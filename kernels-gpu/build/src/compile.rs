//! Compiles one crate for the GPU.

use crate::explain::causes;
use crate::finish::{Finished, NotInlined, finish};
use crate::sysroot::{WRAPPER, sysroot};
use crate::toolchain::{self, output_of};
use anyhow::{Context, Result, anyhow};
use regex_lite::Regex;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// A crate of kernels, and how to build it. Not a stable interface.
pub struct KernelCrate {
    /// That of its Cargo.toml.
    pub folder: PathBuf,
    /// For cargo's outputs.
    pub target_dir: PathBuf,
    /// With commas between, in place of the default ones.
    pub features: Option<String>,
    /// The `library` folder, for a toolchain that lacks it.
    pub rust_src: Option<PathBuf>,
    /// Whether the bounds checks are compiled in. Only the benchmark leaves them out.
    pub has_checks: bool,
}

impl KernelCrate {
    /// With its default features.
    pub fn new(folder: PathBuf, target_dir: PathBuf) -> Self {
        let rust_src = env::var_os("RUST_SRC_PATH").map(Into::into);
        Self { folder, target_dir, features: None, rust_src, has_checks: true }
    }

    /// Cargo's `subcommand` for the GPU.
    pub fn cargo(&self, subcommand: &str) -> Result<Command> {
        let sysroot = sysroot(self.rust_src.as_deref())?;
        let flags = [&format!("--sysroot={}", sysroot.display()), "--cfg=inbounds_unchecked"];
        let flags = &flags[..if self.has_checks { 1 } else { 2 }];
        let mut cargo = toolchain::cargo(subcommand, &self.folder, &self.target_dir, flags);
        cargo.env("RUSTC_WRAPPER", sysroot.join(WRAPPER)).env("CUDA_ARCH", "750");
        if let Some(features) = &self.features {
            cargo.args(["--no-default-features", "--features", features]);
        }
        Ok(cargo)
    }

    /// The PTX, and the source files that it depends on. `scratch` is a folder that no other build uses.
    pub fn compile(&self, scratch: &Path) -> Result<(Finished, Vec<PathBuf>)> {
        let assembly = scratch.join("compiled.ptx");
        let compiled = self.emit("asm", &assembly, &[])?.and_then(|messages| {
            Ok((finish(&fs::read_to_string(&assembly)?)?, sources(&messages, &self.target_dir)?))
        });
        compiled.map_err(|error| {
            // These name no line of the source.
            let is_late = error.is::<NotInlined>() || format!("{error:#}").contains("LLVM ERROR");
            let found = is_late.then(|| self.causes(scratch).ok()).flatten();
            found
                .filter(|causes| !causes.is_empty())
                .map_or(error, |all| anyhow!(all.join("\n\nerror: ")))
        })
    }

    /// The inner result is the compiler's: cargo's messages in JSON, or its errors.
    fn emit(&self, kind: &str, file: &Path, flags: &[&str]) -> Result<Result<String>> {
        // Nothing is linked, so cargo always misses its output and compiles the crate again.
        _ = fs::remove_file(file);
        let mut cargo = self.cargo("rustc")?;
        cargo.args(["--quiet", "--message-format=json-render-diagnostics", "--crate-type=cdylib"]);
        cargo.args(["--", &format!("--emit={kind}={}", file.display())]).args(flags);
        Ok(output_of(&mut cargo).with_context(toolchain::failure))
    }

    fn causes(&self, scratch: &Path) -> Result<Vec<String>> {
        let file = scratch.join("compiled.ll");
        // The file is written before the back end fails.
        _ = self.emit("llvm-ir", &file, &["-Cdebuginfo=line-tables-only"])?;
        causes(&fs::read_to_string(file)?)
    }
}

/// Cargo lists those of the crate and of its local dependencies in a Makefile rule, named as the last crate.
fn sources(messages: &str, target_dir: &Path) -> Result<Vec<PathBuf>> {
    let names = Regex::new(r#""crate_types":\["cdylib"\],"name":"([^"]+)""#)?;
    let name = names.captures_iter(messages).last().context("cargo built nothing")?;
    let list = target_dir.join(format!("{}/release/{}.d", toolchain::TARGET, &name[1]));
    let rule =
        fs::read_to_string(&list).with_context(|| format!("cannot read {}", list.display()))?;
    let words = Regex::new(r"(?:\\ |\S)+")?;
    Ok(words
        .find_iter(&rule)
        .skip(1)
        .map(|word| word.as_str().replace("\\ ", " ").into())
        .collect())
}
