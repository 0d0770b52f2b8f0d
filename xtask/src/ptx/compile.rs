//! Compiles a kernel crate with rustc's own NVPTX back end.
//!
//! This is the job of `cuda_builder`, whose published release needs a compiler from 2021. Nothing
//! outside this module knows how it is done.

use crate::{root, shell, tools};
use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::UNIX_EPOCH;
use std::{env, fs};
use xshell::{Shell, cmd};

/// The build uses unstable compiler features, so other versions may fail.
pub const RUSTC_VERSION: &str = "1.95.0";
const TARGET: &str = "nvptx64-nvidia-cuda";
/// Set while cargo runs this program as its rustc wrapper, to the folder for `cuda_std`'s copy.
const CUDA_STD_COPY: &str = "INBOUNDS_CUDA_STD_COPY";

/// What the expansion of `#[kernel]` needs in the crate that it stands in.
const FEATURES: &str = "-Zcrate-attr=feature(abi_ptx,asm_experimental_arch)";

const RUSTFLAGS: &[&str] = &[
    "-Ctarget-cpu=sm_75",
    "-Ctarget-feature=+ptx70",
    // A panic becomes a bare `trap`, and nothing else does. `finish` then turns each into a fault.
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
    "-Ztrap-unreachable=no",
    // `cuda_std::kernel` tests for a 32-bit target that rustc no longer has.
    "--check-cfg=cfg(target_arch, values(\"nvptx\"))",
    // The assembly is the product, so there is nothing to link.
    "-Clinker=true",
    // A fault jumps to a label of its entry, so everything must be inlined.
    "-Cllvm-args=-inline-threshold=1000000",
    "-Cllvm-args=-inline-cold-callsite-threshold=1000000",
    "-Cllvm-args=-inlinehint-threshold=1000000",
    "-Cllvm-args=-inlinecold-threshold=1000000",
    // Rust has no `#pragma unroll`. Loops of constant length unroll, which keeps their arrays in
    // registers, and no others do.
    "-Cllvm-args=-unroll-threshold=40000",
    "-Cllvm-args=-unroll-runtime=false",
    "-Cllvm-args=-unroll-allow-partial=false",
    "-Cllvm-args=-unroll-max-upperbound=0",
    "-Cllvm-args=-unroll-allow-peeling=false",
    // ptxas does these itself, and knows what they cost in registers.
    "-Cllvm-args=-opt-disable=licm",
    "-Cllvm-args=-disable-lsr",
    "-Cllvm-args=-disable-machine-licm",
];

/// Whether the bounds checks are compiled in.
#[derive(Clone, Copy, PartialEq)]
pub enum Checks {
    On,
    /// For the benchmark alone.
    Off,
}

/// A shell in which cargo builds for the GPU, into `folder`.
fn gpu_shell(folder: &Path, more_flags: &[&str]) -> Result<Shell> {
    let sh = shell()?;
    sh.set_var("RUSTC_BOOTSTRAP", "1");
    sh.set_var("CARGO_ENCODED_RUSTFLAGS", [RUSTFLAGS, more_flags].concat().join("\x1f"));
    sh.set_var("CARGO_TARGET_DIR", folder);
    for (setting, value) in
        [("LTO", "fat"), ("CODEGEN_UNITS", "1"), ("OPT_LEVEL", "3"), ("DEBUG", "0")]
    {
        sh.set_var(format!("CARGO_PROFILE_RELEASE_{setting}"), value);
    }
    Ok(sh)
}

/// `core` and `alloc` for the GPU. They are built once here, where cargo would build them again for each
/// workspace, and again for clippy.
fn sysroot() -> Result<PathBuf> {
    let key = Sha256::digest(format!("{} {RUSTFLAGS:?}", tools::rustc_version()?));
    let sysroot = root().join(format!("target/tools/gpu-sysroot-{key:.12x}"));
    if !sysroot.exists() {
        let source = shell()?.create_temp_dir()?;
        let (sh, draft) =
            (gpu_shell(&source.path().join("target"), &[])?, sysroot.with_extension("draft"));
        sh.change_dir(source.path());
        sh.write_file(
            "Cargo.toml",
            "[package]\nname = \"empty\"\nedition = \"2024\"\n[workspace]\n",
        )?;
        sh.write_file("src/lib.rs", "#![no_std]")?;
        cmd!(sh, "cargo build --quiet --release --target {TARGET} -Zbuild-std=core,alloc")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", tools::rust_src()?)
            .quiet()
            .run()
            .with_context(advice)?;
        let libraries = sh.create_dir(draft.join(format!("lib/rustlib/{TARGET}/lib")))?;
        for file in sh.read_dir(format!("target/{TARGET}/release/deps"))? {
            sh.copy_file(file, &libraries)?;
        }
        fs::rename(draft, &sysroot)?;
    }
    Ok(sysroot)
}

/// A shell in which cargo builds for the GPU, and the arguments that select `folder` with `features`.
fn gpu_cargo(folder: &Path, features: &[&str], checks: Checks) -> Result<(Shell, Vec<OsString>)> {
    let sysroot = format!("--sysroot={}", sysroot()?.display());
    let (target, flags) = match checks {
        Checks::On => (root().join("target/ptx"), vec![&*sysroot]),
        Checks::Off => {
            (root().join("target/ptx-unchecked"), vec![&sysroot, "--cfg=inbounds_unchecked"])
        }
    };
    let sh = gpu_shell(&target, &flags)?;
    sh.set_var("RUSTC_WRAPPER", env::current_exe()?);
    sh.set_var(CUDA_STD_COPY, target.join("cuda_std"));
    sh.set_var("CUDA_ARCH", "750");
    let fixed = ["--lib", "--release", "--target", TARGET, "--manifest-path"];
    let mut arguments: Vec<OsString> = fixed.map(Into::into).into();
    arguments.push(folder.join("Cargo.toml").into());
    arguments.extend(features.iter().map(|name| format!("--features={name}").into()));
    Ok((sh, arguments))
}

fn advice() -> String {
    match tools::rustc_version() {
        Ok(version) if version != RUSTC_VERSION => {
            format!(
                "the GPU build failed. It is made for rustc {RUSTC_VERSION}, and this is {version}"
            )
        }
        _ => "the GPU build failed".to_owned(),
    }
}

/// The compiler's PTX for the crate in `folder`.
pub fn compile(folder: &Path, features: &[&str], checks: Checks) -> Result<String> {
    let (sh, arguments) = gpu_cargo(folder, features, checks)?;
    // A new path each time makes cargo compile the crate, so the file is never an old one.
    let scratch = sh.create_temp_dir()?;
    let assembly = scratch.path().join(format!("{}.ptx", UNIX_EPOCH.elapsed()?.as_nanos()));
    cmd!(sh, "cargo rustc {arguments...} --crate-type cdylib -- {FEATURES} --emit=asm={assembly}")
        .quiet()
        .run()
        .with_context(advice)?;
    Ok(sh.read_file(assembly)?)
}

/// Runs clippy on the GPU build of the crate in `folder`.
pub fn clippy(folder: &Path, features: &[&str]) -> Result<()> {
    let (sh, arguments) = gpu_cargo(folder, features, Checks::On)?;
    cmd!(sh, "cargo clippy --no-deps {arguments...} -- {FEATURES} -Aunused_features -Dwarnings")
        .run()
        .with_context(advice)
}

/// If cargo started this program as its rustc wrapper, runs rustc and returns its status.
pub fn act_as_rustc_wrapper() -> Option<Result<ExitCode>> {
    let copy = PathBuf::from(env::var_os(CUDA_STD_COPY)?);
    Some(run_rustc(env::args_os().skip(1).collect(), &copy))
}

fn run_rustc(mut command: Vec<OsString>, copy: &Path) -> Result<ExitCode> {
    if command.windows(2).any(|pair| pair[0] == "--crate-name" && pair[1] == "cuda_std") {
        let lib = command.iter_mut().find(|word| Path::new(word).ends_with("src/lib.rs"));
        let lib = lib.context("cargo named no source for cuda_std")?;
        mend_cuda_std(Path::new(lib).parent().context("cuda_std has no folder")?, copy)?;
        *lib = copy.join("lib.rs").into();
    }
    let status = Command::new(&command[0]).args(&command[1..]).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Copies the published `cuda_std` 0.2.2, with the five lines that today's rustc rejects edited.
fn mend_cuda_std(source: &Path, copy: &Path) -> Result<()> {
    const ASM: &str =
        "extern crate alloc; macro_rules! asm { ($($t:tt)*) => { core::arch::asm!($($t)*) } }";
    const EDITS: [(&str, &str, &str); 5] = [
        ("lib.rs", " register_attr,", ""),
        ("lib.rs", " asm,", ""),
        ("lib.rs", "register_attr(nvvm_internal)", ""),
        ("lib.rs", "extern crate alloc;", ASM),
        ("shared.rs", "#[nvvm_internal(addrspace(3))]", ""),
    ];
    for entry in walkdir::WalkDir::new(source) {
        let entry = entry?;
        let name = entry.path().strip_prefix(source)?;
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy.join(name))?;
            continue;
        }
        let mut text = fs::read_to_string(entry.path())?;
        for (_, old, new) in EDITS.iter().filter(|(file, ..)| name == Path::new(file)) {
            ensure!(text.contains(old), "cuda_std's {} lacks `{old}`", name.display());
            text = text.replace(old, new);
        }
        // The published file's time, or cargo would find the copy newer than its build.
        fs::write(copy.join(name), text)?;
        fs::File::options()
            .write(true)
            .open(copy.join(name))?
            .set_modified(entry.metadata()?.modified()?)?;
    }
    Ok(())
}
