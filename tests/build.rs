//! Compiles the fake driver, which the tests embed so that they need no Rust where they run, and lists
//! the kernels that the PTX holds.

use std::collections::BTreeSet;
use std::env::var;
use std::fs;
use std::process::Command;

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

fn main() -> Result {
    compile_fake_driver()?;
    list_kernels()
}

fn compile_fake_driver() -> Result {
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

fn list_kernels() -> Result {
    const FOLDER: &str = "../kernels-gpu/ptx";
    println!("cargo::rerun-if-changed={FOLDER}");
    let mut instances = BTreeSet::new();
    for file in fs::read_dir(FOLDER)? {
        let text = fs::read_to_string(file?.path())?;
        let titles = text.lines().filter(|line| line.starts_with("// kernel "));
        let paths = titles.filter_map(|title| title.split(' ').next_back());
        instances.extend(paths.map(|path| format!("<{path}>::INSTANCES")));
    }
    let list = Vec::from_iter(instances).join(", ");
    Ok(fs::write(var("OUT_DIR")? + "/kernels.rs", format!("[{list}]"))?)
}
