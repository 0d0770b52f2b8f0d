//! How cargo and rustc are called.

use anyhow::{Context, Result, bail};
use std::env;
use std::path::Path;
use std::process::Command;

pub const TARGET: &str = "nvptx64-nvidia-cuda";
/// The build uses unstable features of the compiler, so other versions may fail.
const TESTED_VERSIONS: [&str; 2] = ["1.95", "1.96"];

pub const RUSTFLAGS: &[&str] = &[
    "-Ctarget-cpu=sm_75",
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
    // The GPU has no library for arithmetic in 128 bits.
    "-Cllvm-args=-expand-div-rem-bits=64",
    "-Cllvm-args=-expand-fp-convert-bits=64",
];

/// The program that cargo names in `variable`, else the one on the PATH.
fn program(variable: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| variable.to_lowercase().into()))
}

/// What `command` prints. An error holds its messages.
pub fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("cannot run {}", name.display()))?;
    if !output.status.success() {
        bail!("\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    }
    Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
}

/// What rustc prints for one option.
pub fn ask_rustc(option: &str) -> Result<String> {
    output_of(program("RUSTC").arg(option))
}

/// This one compiler, wherever it runs. In another folder, rustup could choose another.
pub fn rustc() -> Result<Command> {
    Ok(match env::var_os("RUSTC") {
        Some(named) => Command::new(named),
        None => Command::new(Path::new(&ask_rustc("--print=sysroot")?).join("bin/rustc")),
    })
}

/// Such as "1.95.0".
pub fn version() -> Result<String> {
    Ok(ask_rustc("--version")?.split(' ').nth(1).context("rustc printed no version")?.to_owned())
}

pub fn failure() -> String {
    match version() {
        Ok(own) if !TESTED_VERSIONS.iter().any(|tested| own.starts_with(tested)) => format!(
            "the build for the GPU failed. It is made for Rust {}, and this is {own}",
            TESTED_VERSIONS.join(" and ")
        ),
        _ => "the build for the GPU failed".to_owned(),
    }
}

/// Cargo's `subcommand` for the library in `folder`, optimised, and with no flags but `flags`.
pub fn cargo(
    subcommand: &str,
    folder: &Path,
    target_dir: &Path,
    flags: &[&str],
) -> Result<Command> {
    let mut cargo = program("CARGO");
    cargo.current_dir(folder).args([subcommand, "--lib", "--release"]);
    cargo.env("RUSTC", rustc()?.get_program()).env("RUSTC_BOOTSTRAP", "1");
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    // In a folder of the calling build, this would wait for that one's lock for ever.
    cargo.env("CARGO_TARGET_DIR", target_dir).env("CARGO_BUILD_BUILD_DIR", target_dir);
    let checks = [("DEBUG_ASSERTIONS", "false"), ("OVERFLOW_CHECKS", "false")];
    set_profile(&mut cargo, &[("OPT_LEVEL", "3"), ("DEBUG", "0")]);
    set_profile(&mut cargo, &checks);
    Ok(cargo)
}

pub fn set_profile(cargo: &mut Command, settings: &[(&str, &str)]) {
    cargo.envs(
        settings.iter().map(|(name, value)| (format!("CARGO_PROFILE_RELEASE_{name}"), value)),
    );
}
