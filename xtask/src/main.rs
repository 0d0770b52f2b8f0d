//! The project's tasks: `cargo xtask --help`.

mod bundle;
#[cfg(test)]
mod house_rules;
mod installs;
mod ptx;
mod python;
mod tasks;
mod tools;

use anyhow::Result;
use clap::Parser;
use ptx::KernelCrate;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use xshell::Shell;

/// The kernel crates of the tests, the benchmark and the example.
const OTHER_KERNEL_CRATES: &[&str] = &["tests/kernels", "host/bench", "docs/examples", USER_CRATE];
/// The example of a user's crate, which is outside the workspace.
const USER_CRATE: &str = "docs/particles";
/// The crate of the guide to writing kernels, as it was first released.
const RELEASED_CRATE: &str = "tests/released/blur";

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile the kernels to PTX.
    BuildPtx {
        /// Build this kernel crate instead of the project's, into its ptx/sm_75.ptx.
        #[arg(long = "crate", value_name = "PATH")]
        folder: Option<PathBuf>,
        /// Build nothing, and fail if the PTX is older than its source.
        #[arg(long)]
        check: bool,
    },
    /// Assemble the PTX with ptxas, print each kernel's registers, and fail on local memory.
    Assemble,
    /// Run every test: on the CPU, and on the GPU where there is one.
    Test,
    /// Build the Python wheel into dist/, for glibc 2.28 and later.
    Wheel,
    /// Install the library by each documented route, outside the checkout, and run the docs' examples.
    /// Run the Python tests on the oldest versions that the wheel supports.
    TestInstalls,
    /// Run rustfmt, clippy for the host and the GPU, ruff and mypy.
    Lint,
    /// Verify and time the standard workloads.
    Bench {
        /// For the benchmark itself: try `-- --help`.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Build the tests, examples, benchmark and wheel into bundle/, for a GPU machine with no Rust.
    Bundle,
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// A shell at the root of the workspace.
fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    Ok(sh)
}

/// The files under `folder` with this extension, in a fixed order, without build outputs.
fn source_files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != "target")
        .filter_map(|entry| Some(entry.ok()?.into_path()))
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect()
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    match Task::parse() {
        Task::BuildPtx { folder, check } => {
            let crates = match folder {
                Some(folder) => vec![KernelCrate::at(&folder)?],
                None => KernelCrate::all()?,
            };
            crates.iter().try_for_each(if check {
                KernelCrate::ensure_fresh
            } else {
                KernelCrate::build
            })?;
        }
        Task::Assemble => {
            let crates = KernelCrate::all()?;
            crates
                .iter()
                .flat_map(|each| &each.files)
                .try_for_each(|file| ptx::assemble(&file.path))?
        }
        Task::Test => tasks::test()?,
        Task::Wheel => _ = python::wheel(&shell()?, "release", &root().join("dist"))?,
        Task::TestInstalls => installs::test()?,
        Task::Lint => tasks::lint()?,
        Task::Bench { arguments } => tasks::bench(&arguments)?,
        Task::Bundle => bundle::bundle()?,
    }
    Ok(())
}
