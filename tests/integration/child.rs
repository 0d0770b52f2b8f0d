//! Runs a scenario as the `main` of a child process, with the real driver or the fake one.

use anyhow::{Result, ensure};
use std::process::{Command, ExitCode, Output};
use tempfile::TempDir;

const VARIABLE: &str = "INBOUNDS_TEST_SCENARIO";

pub struct Scenario(pub &'static str, pub fn() -> Result<()>);

inventory::collect!(Scenario);

pub fn run_if_asked() -> Option<ExitCode> {
    let name = std::env::var(VARIABLE).ok()?;
    let scenario = inventory::iter::<Scenario>.into_iter().find(|scenario| scenario.0 == name);
    Some(match scenario.expect("the scenario is registered").1() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    })
}

pub fn scenario(name: &str, device: impl ToString) -> Command {
    let mut command = Command::new(std::env::current_exe().expect("the test has a path"));
    command
        .env(VARIABLE, name)
        .env("INBOUNDS_DEVICE", device.to_string())
        .env("RUST_BACKTRACE", "0");
    command
}

/// What a child printed, after checking that it succeeded and that its standard error is empty.
pub fn printed(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = command.output()?;
    ensure!(
        status.success() && stderr.is_empty(),
        "{status}: {}",
        String::from_utf8_lossy(&stderr)
    );
    Ok(String::from_utf8(stdout)?.trim_end().to_owned())
}

/// A folder that holds the fake `libcuda.so.1`.
pub struct FakeDriver(TempDir);

impl FakeDriver {
    pub fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        std::fs::write(
            folder.path().join("libcuda.so.1"),
            include_bytes!(concat!(env!("OUT_DIR"), "/libcuda.so.1")),
        )?;
        Ok(Self(folder))
    }

    pub fn scenario(&self, name: &str, device: &str, settings: &str) -> Command {
        let mut command = scenario(name, device);
        command.env("LD_LIBRARY_PATH", self.0.path()).env("FAKE_CUDA", settings);
        command
    }
}
