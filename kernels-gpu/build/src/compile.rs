//! Compiles one crate for the GPU, and for Python its library for the CPU.

use crate::explain::causes;
use crate::finish::{Finished, NotInlined, finish};
use crate::sysroot::{WRAPPER, sysroot};
use crate::toolchain::{self, RUSTFLAGS, TARGET, ask_rustc, output_of, set_profile};
use anyhow::{Context, Result, anyhow};
use regex_lite::Regex;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Tells the macros, and the crate's own build script, of a build for Python.
pub const FOR_PYTHON: &str = "INBOUNDS_IS_FOR_PYTHON";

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
    /// Whether Python will load it. Its kernels are then exported, and it embeds no PTX.
    pub is_for_python: bool,
    /// Whether the crate itself may use `unsafe`. Its dependencies always may.
    pub allows_unsafe: bool,
}

/// What a build has read.
pub struct Inputs {
    /// The crate's name.
    pub name: String,
    /// The sources of the crate and of its local dependencies.
    pub files: Vec<PathBuf>,
    /// The variables of the environment that the crate's own source reads.
    pub variables: Vec<String>,
}

impl KernelCrate {
    /// With its default features.
    pub fn new(folder: PathBuf, target_dir: PathBuf) -> Self {
        let rust_src = env::var_os("RUST_SRC_PATH").map(Into::into);
        let (has_checks, is_for_python, allows_unsafe) = (true, false, true);
        Self {
            folder,
            target_dir,
            features: None,
            rust_src,
            has_checks,
            is_for_python,
            allows_unsafe,
        }
    }

    /// Cargo's `subcommand` for the GPU.
    pub fn cargo(&self, subcommand: &str) -> Result<Command> {
        let sysroot = sysroot(self.rust_src.as_deref())?;
        let flags = [&format!("--sysroot={}", sysroot.display()), "--cfg=inbounds_unchecked"];
        let flags = &flags[..if self.has_checks { 1 } else { 2 }];
        let mut cargo = self.plain_cargo(subcommand, TARGET, &[RUSTFLAGS, flags].concat())?;
        cargo.env("RUSTC_WRAPPER", sysroot.join(WRAPPER)).env("CUDA_ARCH", "750");
        set_profile(&mut cargo, &[("LTO", "fat"), ("CODEGEN_UNITS", "1")]);
        Ok(cargo)
    }

    fn plain_cargo(&self, subcommand: &str, target: &str, flags: &[&str]) -> Result<Command> {
        let mut cargo = toolchain::cargo(subcommand, &self.folder, &self.target_dir, flags)?;
        cargo.args(["--target", target]);
        if self.is_for_python {
            // Crates share a target folder, so a date does not tell whether a dependency is the same.
            cargo.env(FOR_PYTHON, "1").arg("-Zchecksum-freshness");
        }
        if let Some(features) = &self.features {
            cargo.args(["--no-default-features", "--features", features]);
        }
        Ok(cargo)
    }

    /// `scratch` is a folder that no other build uses.
    pub fn compile(&self, scratch: &Path) -> Result<(Finished, Inputs)> {
        let assembly = scratch.join("compiled.ptx");
        let emitted = self.emit(self.cargo("rustc")?, "asm", &assembly, &[]);
        let compiled = emitted.with_context(toolchain::failure).and_then(|messages| {
            Ok((finish(&fs::read_to_string(&assembly)?)?, self.inputs(&messages, TARGET)?))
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

    /// Writes the shared library with the kernels' declarations and their code for the CPU.
    pub fn compile_for_cpu(&self, library: &Path) -> Result<Inputs> {
        let target = ask_rustc("--print=host-tuple")?;
        let mut cargo = self.plain_cargo("rustc", &target, &[])?;
        cargo.env("RUSTC_WRAPPER", "");
        // A fault stops its block by unwinding.
        set_profile(&mut cargo, &[("PANIC", "unwind"), ("LTO", "false"), ("STRIP", "symbols")]);
        let messages = self.emit(cargo, "link", library, &[]).context("the build failed")?;
        self.inputs(&messages, &target)
    }

    /// Gives cargo's messages in JSON, or the compiler's errors.
    fn emit(&self, mut cargo: Command, kind: &str, file: &Path, flags: &[&str]) -> Result<String> {
        // Cargo misses its usual output, and so compiles the crate again whatever its files' dates say.
        _ = fs::remove_file(file);
        cargo.args(["--quiet", "--message-format=json-render-diagnostics", "--crate-type=cdylib"]);
        cargo.args(["--", &format!("--emit={kind}={}", file.display())]).args(flags);
        output_of(cargo.args((!self.allows_unsafe).then_some("-Funsafe-code")))
    }

    fn causes(&self, scratch: &Path) -> Result<Vec<String>> {
        let file = scratch.join("compiled.ll");
        // The file is written before the back end fails.
        _ = self.emit(self.cargo("rustc")?, "llvm-ir", &file, &["-Cdebuginfo=line-tables-only"]);
        causes(&fs::read_to_string(file)?)
    }

    /// Cargo lists the files in a Makefile rule, named as the last crate. rustc's own list has the variables.
    fn inputs(&self, messages: &str, target: &str) -> Result<Inputs> {
        let names = Regex::new(r#""crate_types":\["cdylib"\],"name":"([^"]+)""#)?;
        let name = &names.captures_iter(messages).last().context("cargo built nothing")?[1];
        let read = |start: &str| {
            let list = self.target_dir.join(format!("{target}/release/{start}{name}.d"));
            fs::read_to_string(&list).with_context(|| format!("cannot read {}", list.display()))
        };
        let (rule, own) = (read(if target == TARGET { "" } else { "lib" })?, read("deps/")?);
        let words = Regex::new(r"(?:\\ |\S)+")?;
        let files = words.find_iter(&rule).skip(1).map(|word| word.as_str().replace("\\ ", " "));
        let variables =
            own.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
        Ok(Inputs {
            name: name.into(),
            files: files.map(Into::into).collect(),
            variables: variables.map(Into::into).collect(),
        })
    }
}
