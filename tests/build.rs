//! Compiles the fake driver, which the tests embed so that they need no Rust where they run.

use std::env::var;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=fake-cuda/src");
    let status = Command::new(var("RUSTC")?)
        .args([
            "fake-cuda/src/lib.rs",
            "--crate-name=fake_cuda",
            "--crate-type=cdylib",
            "--edition=2024",
        ])
        .args(["-Cstrip=symbols", "--target", &var("TARGET")?, "-o"])
        .arg(var("OUT_DIR")? + "/libcuda.so.1")
        .status()?;
    assert!(status.success(), "the fake driver did not compile");
    Ok(())
}
